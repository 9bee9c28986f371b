// SPDX-License-Identifier: MIT
#include "features/mig/plan.h"

#include <string.h>
#include <strings.h>

#include "features/mig/placement.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define MIG_UUID_PREFIX "MIG-"

enum {
	ITEM_SIZE = 112
};

static struct mig_entry entry_without_device(const struct mig_layout *layout, size_t position,
					     const struct mig_instance *instance)
{
	const struct mig_profile *profile =
		mig_profile_by_id(&layout->gpu.profiles, instance->profile_id);
	struct mig_entry entry = { position, .placement = instance->placement };
	entry.device = (struct mig_device){ .gpu_instance = instance->id,
					    .compute_instance = NO_MIG_INSTANCE,
					    .memory.total = profile->memory_bytes,
					    .engines = profile->engines };
	text_copy(entry.device.profile, sizeof(entry.device.profile), profile->name);
	return entry;
}

size_t mig_list_entries(const struct mig_session *session, size_t position,
			struct mig_entry out[MIG_MAX_ENTRIES])
{
	const struct mig_layout *layout = &session->layouts[position];
	size_t count = 0;
	uint32_t listed = 0;
	for (size_t i = 0; i < layout->devices.count; i++) {
		const struct mig_device *device = &layout->devices.items[i];
		const struct mig_instance *instance =
			mig_instance_by_id(&layout->gpu, device->gpu_instance);
		out[count++] = (struct mig_entry){ position, true, *device,
						   instance ? instance->placement
							    : (struct nvml_placement){ 0 } };
		listed |= instance ? BIT(instance - layout->gpu.instances) : 0;
	}
	for (size_t i = 0; i < layout->gpu.count; i++)
		if (!(listed & BIT(i)))
			out[count++] =
				entry_without_device(layout, position, &layout->gpu.instances[i]);
	return count;
}

static struct mig_entry *add_entry(struct mig_plan *plan, struct mig_entry entry)
{
	entry.result = CHANGE_PLANNED;
	plan->entries[plan->entry_count] = entry;
	return &plan->entries[plan->entry_count++];
}

static void add_step(struct mig_plan *plan, struct mig_entry *entry, struct mig_step step)
{
	plan->steps[plan->step_count++] = (struct planned_step){ step, entry, CHANGE_NOT_TRIED };
}

/* The largest go first, since only some of a GPU's clusters of multiprocessors may suit them. */
static void add_creations(struct mig_plan *plan, struct mig_entry *entries,
			  const struct mig_instance *instances, size_t count)
{
	for (unsigned size = MIG_MAX_SLICES; size > 0; size--) {
		for (size_t i = 0; i < count; i++) {
			if (MAX(instances[i].placement.size, 1) != size)
				continue;
			struct mig_step compute = { true, .instance = instances[i] };
			compute.instance.profile_id = MIG_DEFAULT_PROFILE;
			compute.instance.placement = (struct nvml_placement){ 0 };
			add_step(plan, &entries[i],
				 (struct mig_step){ true, NO_MIG_INSTANCE, instances[i] });
			add_step(plan, &entries[i], compute);
		}
	}
}

enum rmt_status mig_plan_creation(const struct mig_session *session,
				  const struct mig_wishes *wishes, struct mig_plan *plan,
				  struct rmt_error *err)
{
	FOR_EACH_BIT(position, session->readable) {
		const struct mig_layout *layout = &session->layouts[position];
		struct mig_instance instances[MIG_MAX_WISHES];
		struct mig_entry *entries = &plan->entries[plan->entry_count];
		if (mig_require_mode(session, position, err) ||
		    mig_place(&layout->gpu, wishes, instances, err))
			return mig_blame(session, position, err);
		for (size_t i = 0; i < wishes->count; i++)
			add_entry(plan, entry_without_device(layout, position, &instances[i]));
		add_creations(plan, entries, instances, wishes->count);
	}
	return RMT_OK;
}

/* Copies the first item of a comma list without its spaces, and moves on. NULL ends the list. */
static const char *take_item(const char **list, char buffer[ITEM_SIZE])
{
	size_t length = strcspn(*list, ",");
	text_format(buffer, ITEM_SIZE, "%.*s", (int)MIN(length, ITEM_SIZE), *list);
	*list = (*list)[length] ? *list + length + 1 : NULL;
	return text_trim(buffer);
}

enum rmt_status mig_parse_ids(const char *text, uint64_t *ids, struct rmt_error *err)
{
	for (*ids = 0; text;) {
		char buffer[ITEM_SIZE];
		const char *item = take_item(&text, buffer);
		uint64_t id = 0;
		if (parse_integer(item, &id, NULL) || id >= 64)
			return fail(
				err, RMT_ERR_ARGUMENT,
				"'%s' is not the id of an instance, as rmtool mig list shows them",
				item);
		*ids |= BIT(id);
	}
	return RMT_OK;
}

bool mig_ids_have(uint64_t ids, uint32_t id)
{
	return id < 64 && (ids & BIT(id));
}

static bool has_uuid_prefix(const char *item)
{
	return strncasecmp(item, MIG_UUID_PREFIX, strlen(MIG_UUID_PREFIX)) == 0;
}

static bool is_uuid(const char *item)
{
	return has_uuid_prefix(item) || strchr(item + !!*item, '-');
}

bool mig_victims_name_their_gpus(const struct mig_victims *victims)
{
	char buffer[ITEM_SIZE];
	for (size_t i = 0; i < victims->device_lists; i++)
		for (const char *list = victims->devices[i]; list;)
			if (!is_uuid(take_item(&list, buffer)))
				return false;
	return victims->device_lists && !victims->gpu_instances;
}

/* Each GPU's entries, with a bit for each that is to go. */
struct choice {
	const struct mig_session *session;
	uint32_t marks[RMT_MAX_GPUS];
};

static enum rmt_status mark_uuid(struct choice *choice, const char *item, struct rmt_error *err)
{
	FOR_EACH_BIT(position, choice->session->enabled) {
		const struct mig_devices *devices = &choice->session->layouts[position].devices;
		for (size_t i = 0; i < devices->count; i++) {
			const char *uuid = devices->items[i].uuid;
			if (!has_uuid_prefix(item) && has_uuid_prefix(uuid))
				uuid += strlen(MIG_UUID_PREFIX);
			if (strcasecmp(item, uuid) == 0) {
				choice->marks[position] |= BIT(i);
				return RMT_OK;
			}
		}
	}
	return fail(err, RMT_ERR_NOT_FOUND,
		    "no MIG device has the UUID %s; rmtool mig list shows them", item);
}

/* Marks the entries of each GPU that have this device index, or else this GPU instance. */
static enum rmt_status mark_number(struct choice *choice, bool is_index, uint64_t number,
				   struct rmt_error *err)
{
	const struct mig_session *session = choice->session;
	FOR_EACH_BIT(position, session->readable) {
		struct mig_entry entries[MIG_MAX_ENTRIES];
		size_t count = mig_list_entries(session, position, entries);
		uint32_t found = 0;
		for (size_t i = 0; i < count; i++)
			if (is_index ? entries[i].has_device && entries[i].device.index == number
				     : entries[i].device.gpu_instance == number)
				found |= BIT(i);
		choice->marks[position] |= found;
		if (found)
			continue;
		if (mig_require_mode(session, position, err) == RMT_OK)
			error_set(err, RMT_ERR_NOT_FOUND,
				  "it has no %s %llu; rmtool mig list shows them",
				  is_index ? "MIG device" : "GPU instance",
				  (unsigned long long)number);
		return mig_blame(session, position, err);
	}
	return RMT_OK;
}

static enum rmt_status mark_device(struct choice *choice, const char *item, struct rmt_error *err)
{
	uint64_t index = 0;
	if (is_uuid(item))
		return mark_uuid(choice, item, err);
	if (parse_integer(item, &index, NULL))
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%s' is neither the index nor the UUID of a MIG device", item);
	return mark_number(choice, true, index, err);
}

static enum rmt_status mark_victims(struct choice *choice, const struct mig_victims *victims,
				    struct rmt_error *err)
{
	char buffer[ITEM_SIZE];
	if (victims->is_all)
		memset(choice->marks, 0xff, sizeof(choice->marks));
	for (size_t i = 0; i < victims->device_lists; i++)
		for (const char *list = victims->devices[i]; list;)
			if (mark_device(choice, take_item(&list, buffer), err))
				return err->status;
	for (unsigned id = 0; id < 64; id++)
		if (mig_ids_have(victims->gpu_instances, id) && mark_number(choice, false, id, err))
			return err->status;
	return RMT_OK;
}

/*
 * Adds the steps for one GPU instance. The highest compute instance goes first, so that undoing the
 * steps gives each its id again.
 */
static void add_destructions(struct mig_plan *plan, const struct mig_layout *layout, size_t place,
			     struct mig_entry *victims, size_t count)
{
	const struct mig_instance *parent = &layout->gpu.instances[place];
	const struct mig_level *level = &layout->compute[place];
	struct mig_entry *last = NULL;
	size_t left = level->count;
	for (uint32_t id = MIG_MAX_SLICES; id-- > 0;) {
		const struct mig_instance *instance = mig_instance_by_id(level, id);
		for (struct mig_entry *entry = victims; entry < victims + count; entry++) {
			if (entry->device.gpu_instance != parent->id ||
			    (entry->has_device && entry->device.compute_instance != id))
				continue;
			last = entry;
			left -= instance != NULL;
			if (instance)
				add_step(plan, entry,
					 (struct mig_step){ false, parent->id, *instance });
		}
	}
	if (last && !left)
		add_step(plan, last, (struct mig_step){ false, NO_MIG_INSTANCE, *parent });
}

enum rmt_status mig_plan_destruction(const struct mig_session *session,
				     const struct mig_victims *victims, struct mig_plan *plan,
				     struct rmt_error *err)
{
	struct choice choice = { session };
	if (!session->enabled) {
		size_t position = __builtin_ctz(session->readable);
		mig_require_mode(session, position, err);
		return mig_blame(session, position, err);
	}
	if (mark_victims(&choice, victims, err))
		return err->status;
	FOR_EACH_BIT(position, session->enabled) {
		const struct mig_layout *layout = &session->layouts[position];
		struct mig_entry entries[MIG_MAX_ENTRIES];
		size_t count = mig_list_entries(session, position, entries);
		size_t first = plan->entry_count;
		FOR_EACH_BIT(i, choice.marks[position] & (BIT(count) - 1)) {
			const struct mig_device *device = &add_entry(plan, entries[i])->device;
			if (!entries[i].has_device ||
			    (device->gpu_instance != NO_MIG_INSTANCE &&
			     mig_instance_by_id(mig_level_within(layout, device->gpu_instance),
						device->compute_instance)))
				continue;
			error_set(err, RMT_ERR_FAILED,
				  "NVML does not tell the instances of MIG device %u",
				  device->index);
			return mig_blame(session, position, err);
		}
		for (size_t i = 0; i < layout->gpu.count; i++)
			add_destructions(plan, layout, i, &plan->entries[first],
					 plan->entry_count - first);
	}
	for (const struct planned_step *step = plan->steps; step < plan->steps + plan->step_count;
	     step++)
		if (mig_require_unused(session, step->entry->position, &step->step, err))
			return mig_blame(session, step->entry->position, err);
	return RMT_OK;
}
