// SPDX-License-Identifier: MIT
/* Maps a GPU's page, settles its layout, and has the firmware poll it. */
#include <stdlib.h>
#include <string.h>

#include "lib/gpu/thermal.h"
#include "lib/telemetry/rm_source.h"

#define SECOND_OPINION_DELAY SECOND

enum {
	WORD = sizeof(uint64_t),
	MAX_PROOFS = 3, /* a proof is repeated while it lacks sections, as after a late write */
};

/* The state of a proof that waits for the firmware to write the page. */
struct page_trial {
	struct page_evidence evidence;
	uint64_t gpu_time; /* just after polling began; 0 if unknown */
	int64_t timer_asked;
	int64_t quiet_until; /* the last look that showed no round since `before` */
	int64_t due; /* when a proof that lacks sections is accepted; 0 until a round shows */
	unsigned proofs;
	uint64_t before[]; /* the page as it was, and then room for two more copies */
};

static enum rmt_status allocate(const struct rm_device *device, struct rm_mapping *mapping,
				struct rmt_error *err)
{
	*mapping = (struct rm_mapping){ .node = RM_CONTROL_NODE,
					.device = device->subdevice,
					.read_only = true };
	/* Polling is requested later, so that the stamps which we first note predate it. */
	struct rm_allocation allocation;
	rm_allocation_prepare(&allocation, &device->rm, "RM_USER_SHARED_DATA");
	return rm_allocate(&allocation, device->subdevice, &mapping->memory, err);
}

/* RM maps the struct's size and no byte more, so a search finds it. `expected` is tried first. */
static enum rmt_status map_whole(const struct rm *rm, struct rm_mapping *mapping, size_t expected,
				 struct rmt_error *err)
{
	size_t fits = 0;
	size_t too_long = PAGE_MAX_SIZE + 2;
	for (size_t length = expected + 1; length;) {
		rm_unmap(rm, mapping);
		mapping->length = length;
		enum rmt_status status = rm_map(rm, mapping, err);
		if (status && !rm_refused_with(rm, err, "NV_ERR_INVALID_LIMIT"))
			return status;
		*(status ? &too_long : &fits) = length;
		if (!status && too_long == fits + 1)
			return fits % WORD || fits > PAGE_MAX_SIZE ? RMT_ERR_NOT_FOUND : RMT_OK;
		bool is_settled = too_long == fits + 1;
		length = too_long == expected + 1 ? expected
			 : is_settled		  ? fits
						  : (fits + too_long) / 2;
	}
	return RMT_ERR_NOT_FOUND;
}

static enum rmt_status request_polling(const struct rm_source *source, uint64_t groups,
				       struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &source->device.rm,
						    "NV00DE_CTRL_CMD_REQUEST_DATA_POLL");
	abi_set(params, "polledDataMask", groups);
	return rm_control_send(&control, source->page_mapping.memory, err);
}

static uint64_t wanted_groups(const struct rm_source *source)
{
	uint64_t of_processes = 0;
	if (source->request.follows_processes)
		abi_find_const(source->map.abi, "NV00DE_RUSD_POLL_PROC_UTIL", &of_processes);
	return source->page.layout.poll_mask | of_processes;
}

static uint64_t all_groups(const struct abi *abi)
{
	uint64_t groups = 0;
	const struct abi_constant *group = NULL;
	while ((group = abi_next(abi, &abi->tables->constants, "NV00DE_RUSD_POLL_*", group)))
		groups |= group->value;
	return groups;
}

/* Whether the page's used and free parts add up to the same as those of a control. */
static bool has_the_same_total(struct rm_source *source, enum rmt_field used,
			       enum rmt_field free_part, struct rmt_reading *facts,
			       struct rmt_error *err)
{
	struct rmt_reading seen;
	field_set fields = field_bit(used) | field_bit(free_part);
	page_layout_find(&source->map, fields, &source->page.layout);
	page_attach(&source->page, source->page_mapping.address, clock_now());
	page_read(&source->page, clock_now(), &seen);
	if (seen.gap[used])
		return false;
	controls_read(source, fields, facts, err);
	return !facts->gap[used] && facts->value[used] + facts->value[free_part] ==
					    seen.value[used] + seen.value[free_part];
}

/* Leaves out the fields that the page would give wrongly on this GPU. */
static enum rmt_status choose_fields(struct rm_source *source, field_set *fields,
				     field_set *unsupported, struct rmt_error *err)
{
	struct rmt_reading facts;
	reading_clear(&facts, RMT_GAP_NO_SOURCE);
	if (source->mig != MIG_OFF)
		*fields &= ~(UTILIZATION_FIELDS | MEMORY_FIELDS | BAR1_FIELDS);
	/* The page counts only the allocator's part of the heap, which need not be all of it. */
	if (any_field(*fields & HEAP_FIELDS) &&
	    !has_the_same_total(source, RMT_MEM_USED_BYTES, RMT_MEM_FREE_BYTES, &facts, err))
		*fields &= ~HEAP_FIELDS;
	if (source->trial && any_field(*fields & BAR1_FIELDS) &&
	    !has_the_same_total(source, RMT_BAR1_USED_BYTES, RMT_BAR1_FREE_BYTES, &facts, err))
		*fields &= ~BAR1_FIELDS;
	/* Members have moved inside this section, and zeros prove nothing. A control has them. */
	if (source->trial)
		*fields &= ~REMAP_FIELDS;
	if (any_field(*fields & ECC_COUNT_FIELDS))
		controls_read(source, FIELD(ECC_ENABLED), &facts, err);
	if (!facts.gap[RMT_ECC_ENABLED] && !facts.value[RMT_ECC_ENABLED])
		*unsupported = *fields & ECC_COUNT_FIELDS;
	*fields &= ~*unsupported;
	return facts.state == RMT_STATE_OK ? RMT_OK : err->status;
}

static const uint8_t *section_named(const struct rm_source *source, const char *name)
{
	const struct page_place *place = page_map_named(&source->map, name);
	const uint8_t *bytes = source->page_mapping.address;
	return place && place->is_found ? bytes + place->offset : NULL;
}

/* Starts to read the sections that were found. None that `old` already has counts as fresh. */
static enum rmt_status attach(struct rm_source *source, const void *old, int64_t seen,
			      struct rmt_error *err)
{
	struct page *page = &source->page;
	field_set unsupported = NO_FIELDS;
	page_layout_find(&source->map, source->request.fields, &page->layout);
	field_set fields = page->layout.fields;
	enum rmt_status status = choose_fields(source, &fields, &unsupported, err);
	page_layout_find(&source->map, fields, &page->layout);
	page_attach(page, old, seen);
	page->bytes = source->page_mapping.address;
	page->guiding_stamp = source->trial ? section_named(source, "clkPublicDomainInfos") : NULL;
	FOR_EACH_FIELD(field, unsupported)
		page->gaps[field] = RMT_GAP_NOT_SUPPORTED;
	source->heap_section = section_named(source, "pmaMemoryInfo");
	source->process_section = section_named(source, "procUtil");
	return status;
}

static enum rmt_status use_known_layout(struct rm_source *source, struct rmt_error *err)
{
	if (attach(source, source->page_mapping.address, clock_now(), err) ||
	    request_polling(source, wanted_groups(source), err))
		return err->status;
	/* A round that came before our request says nothing about the sections that it skipped. */
	struct rmt_reading ignored;
	page_read(&source->page, clock_now(), &ignored);
	source->page.first_change = 0;
	page_expect(&source->page, clock_now());

	uint64_t gpu_time = 0;
	int64_t asked = clock_now();
	if (timer_read(&source->device, &gpu_time, NULL) == RMT_OK)
		page_date(&source->page, gpu_time, asked);
	return RMT_OK;
}

/* Every group is polled meanwhile, so that a section without a stamp is one that the GPU lacks. */
static enum rmt_status begin_trial(struct rm_source *source, field_set offered,
				   struct rmt_error *err)
{
	const char *index = "NV2080_CTRL_BUS_INFO_INDEX_PCIE_GEN_INFO";
	struct page_trial *trial = source->trial = calloc(1, sizeof(*trial) + 3 * source->map.size);
	if (!trial)
		return fail_no_memory(err);
	struct page_evidence *evidence = &trial->evidence;
	trial->quiet_until = clock_now();
	page_copy(trial->before, source->page_mapping.address, source->map.size);
	page_show_to_recorder(&source->page, trial->before, source->map.size);
	enum rmt_status status = request_polling(source, all_groups(source->map.abi), err);
	if (status)
		return status;
	trial->timer_asked = clock_now();
	if (timer_read(&source->device, &trial->gpu_time, NULL))
		trial->gpu_time = 0;
	evidence->has_pcie_word = rm_get_info(&source->device, &rm_bus_info, &index, 1,
					      &evidence->pcie_word, NULL) == RMT_OK &&
				  evidence->pcie_word;
	for (size_t i = 0; i < source->map.count; i++)
		source->map.places[i].is_found = false;
	page_expect(&source->page, clock_now());
	FOR_EACH_FIELD(field, offered & ~(HEAP_FIELDS | BAR1_FIELDS | REMAP_FIELDS))
		source->page.gaps[field] = GAP_PENDING;
	return RMT_OK;
}

enum rmt_status page_open(struct rm_source *source, struct rmt_error *err)
{
	const struct rm *rm = &source->device.rm;
	struct rm_mapping *mapping = &source->page_mapping;
	struct page *page = &source->page;
	if (!page_map_assume(rm->abi, &source->map))
		return fail(err, RMT_ERR_NOT_FOUND, "driver %s has no telemetry page", rm->version);
	if (!any_field(source->request.fields & page_fields()))
		return RMT_OK;
	enum rmt_status status = allocate(&source->device, mapping, err);
	if (!status)
		status = map_whole(rm, mapping, source->map.size, err);
	if (status == RMT_ERR_NOT_FOUND)
		return fail(
			err, status,
			"driver %s has a telemetry page of a size that rmtool cannot use; a newer "
			"rmtool may know it",
			rm->version);
	if (status)
		return status;
	if (page_map_choose(rm->abi, rm->tested, mapping->length, &source->map))
		return use_known_layout(source, err);
	page_layout_find(&source->map, source->request.fields, &page->layout);
	return begin_trial(source, page->layout.fields, err);
}

static void explain_missing_sections(struct rm_source *source)
{
	size_t found = page_map_count_found(&source->map);
	source->page_error.status = RMT_OK;
	if (found < source->map.count)
		error_set(
			&source->page_error, RMT_ERR_NOT_FOUND,
			"the layout of driver %s's telemetry page is not known, and checks confirm "
			"%zu of its %zu sections; a newer rmtool may know it",
			source->device.rm.version, found, source->map.count);
}

static void accept(struct rm_source *source, const struct page_map *map, const uint64_t *copy)
{
	struct page_trial *trial = source->trial;
	struct page *page = &source->page;
	struct rmt_error ignored;
	size_t found = page_map_count_found(map);
	if (found > page_map_count_found(&source->map)) {
		source->map = *map;
		attach(source, trial->before, trial->quiet_until, &ignored);
		page->first_change = trial->due ? trial->due - PAGE_ROUND_TIME : 0;
		if (trial->gpu_time)
			page_date(page, trial->gpu_time, trial->timer_asked);
	}
	explain_missing_sections(source);
	memcpy(trial->before, copy, map->size);
	trial->quiet_until = clock_now();
	trial->due = trial->quiet_until + SECOND_OPINION_DELAY;
	trial->gpu_time = 0;
	if (found < map->count && ++trial->proofs < MAX_PROOFS)
		return;
	request_polling(source, wanted_groups(source), NULL);
	free(trial);
	source->trial = NULL;
}

static bool has_all_ones(const uint64_t *words, size_t size)
{
	for (size_t i = 0; i < size / WORD; i++)
		if (words[i] == UINT64_MAX)
			return true;
	return false;
}

/* The known layout is accepted as soon as it fits, and another once the round must be over. */
static void try_proof(struct rm_source *source, int64_t now)
{
	struct page_trial *trial = source->trial;
	struct page_evidence *evidence = &trial->evidence;
	struct page_map map = source->map;
	uint64_t *copy = trial->before + map.size / WORD;
	uint64_t *again = copy + map.size / WORD;
	page_copy(copy, source->page_mapping.address, map.size);
	page_copy(again, source->page_mapping.address, map.size);
	if (memcmp(copy, again, map.size) != 0)
		return;
	page_show_to_recorder(&source->page, copy, map.size);
	if (!page_find_stamp(&map, trial->before, copy, 0))
		trial->quiet_until = now;
	else if (!trial->due)
		trial->due = now + PAGE_ROUND_TIME;
	evidence->words = copy;
	evidence->stamp = page_find_stamp(&map, trial->before, copy, trial->gpu_time);
	evidence->is_round_over = trial->due && now >= trial->due;
	evidence->has_temperature = false;
	if (!evidence->stamp)
		return;
	if (!page_map_confirm(&map, evidence)) {
		if (!evidence->is_round_over)
			return;
		/* All ones mark a write, but can be data, so they delay a proof only briefly. */
		if (has_all_ones(copy, map.size) && now < trial->due + PAGE_ROUND_TIME)
			return;
		evidence->has_temperature =
			thermal_read_gpu(&source->device, &evidence->temperature_c, NULL) == RMT_OK;
		page_map_prove(&map, evidence);
	}
	accept(source, &map, copy);
}

void page_advance_trial(struct rm_source *source)
{
	struct page *page = &source->page;
	int64_t now = clock_now();
	if (source->trial && (!source->trial->proofs || now >= source->trial->due))
		try_proof(source, now);
	if (page->bytes || !memchr(page->gaps, GAP_PENDING, sizeof(page->gaps)))
		return;
	bool has_failed = !source->trial || source->trial->proofs;
	if (!has_failed && now < page->wait_until)
		return;
	memset(page->gaps, RMT_GAP_NO_SOURCE, sizeof(page->gaps));
	if (!has_failed)
		error_set(&source->page_error, RMT_ERR_NOT_FOUND,
			  "the firmware has not written the telemetry page, so its layout on "
			  "driver %s "
			  "cannot be confirmed",
			  source->device.rm.version);
}

void page_await_trial(struct rm_source *source)
{
	for (;;) {
		page_advance_trial(source);
		if (!memchr(source->page.gaps, GAP_PENDING, sizeof(source->page.gaps)))
			return;
		clock_sleep_until(clock_now() + PAGE_EAGER_LOOK);
	}
}

void page_prove_anew(struct rm_source *source)
{
	free(source->trial);
	source->trial = NULL;
	source->page.bytes = NULL;
	if (begin_trial(source, page_fields(), NULL) == RMT_OK)
		page_await_trial(source);
}

void page_close(struct rm_source *source)
{
	rm_unmap(&source->device.rm, &source->page_mapping);
	free(source->trial);
	source->trial = NULL;
	source->page.bytes = NULL;
	source->heap_section = NULL;
	source->process_section = NULL;
	memset(source->page.gaps, RMT_GAP_NO_SOURCE, sizeof(source->page.gaps));
}
