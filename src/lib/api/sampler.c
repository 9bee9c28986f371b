// SPDX-License-Identifier: MIT
/* The public sampler: a reading store that threads of this process keep fresh. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/api/info.h"
#include "lib/base/forks.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "lib/telemetry/feed.h"
#include "lib/telemetry/sized_reading.h"
#include "lib/vendor/nvml.h"

#define DEFAULT_INTERVAL (100 * MILLISECOND)

struct sampler_thread {
	struct rmt_sampler *sampler;
	enum source_id feeds; /* the thread of SOURCE_CONTROL feeds SOURCE_PAGE too */
	struct gpu_slot *slot;
	struct rmt_source source;
	struct rmt_reading *sized; /* what an own source fills, in the caller's layout */
	pthread_t thread;
};

struct rmt_sampler {
	struct reading_store store;
	unsigned fork_depth; /* a forked child has none of the threads */
	size_t capacity; /* of the readings that own sources fill */
	bool has_nvml_table;
	struct nvml nvml_table;
	size_t task_count;
	struct sampler_thread tasks[2 * RMT_MAX_GPUS + 1];
	_Atomic size_t users; /* the caller, and each thread */
};

static void free_sampler(struct rmt_sampler *sampler)
{
	for (size_t i = 0; i < COUNT(sampler->tasks); i++)
		free(sampler->tasks[i].sized);
	free(sampler);
}

static void release(struct rmt_sampler *sampler)
{
	if (atomic_fetch_sub(&sampler->users, 1) == 1)
		free_sampler(sampler);
}

static void ask_caller(void *context, field_set fields, struct rmt_reading *reading)
{
	const struct sampler_thread *task = context;
	if (!any_field(fields))
		return;
	size_t capacity = task->sampler->capacity;
	reading_clear(reading, RMT_GAP_NO_SOURCE);
	sized_reading_copy(task->sized, capacity, reading, RMT_MAX_FIELDS);
	enum rmt_status status = task->source.read(task->source.context, task->sized);
	sized_reading_copy(reading, RMT_MAX_FIELDS, task->sized, capacity);
	if (reading->state > RMT_STATE_DENIED)
		reading->state = RMT_STATE_OK;
	if (status)
		reading_fail(reading, ALL_FIELDS, status);
	FOR_EACH_FIELD(field, ALL_FIELDS) {
		if (reading->gap[field] > RMT_GAP_READ_ERROR)
			reading->gap[field] = RMT_GAP_READ_ERROR;
		else if (!reading->gap[field] && !reading->measured_ns[field])
			rmt_reading_set(reading, field, reading->value[field]);
	}
}

static void *run_task(void *context)
{
	struct sampler_thread *task = context;
	struct rmt_sampler *sampler = task->sampler;
	struct reading_store *store = &sampler->store;
	if (task->feeds == SOURCE_CONTROL)
		rm_feed_run(store, task->slot, (struct poll_hook){ 0 });
	else if (task->feeds == SOURCE_NVML)
		nvml_feed_run(store, sampler->has_nvml_table ? &sampler->nvml_table : NULL);
	else
		source_serve(&(struct source_service){ .store = store,
						       .slot = task->slot,
						       .source = SOURCE_CALLER,
						       .read = ask_caller,
						       .context = task });
	release(sampler);
	return NULL;
}

static struct sampler_thread *add_task(struct rmt_sampler *sampler, enum source_id feeds,
				       struct gpu_slot *slot)
{
	struct sampler_thread *task = &sampler->tasks[sampler->task_count++];
	*task = (struct sampler_thread){ .sampler = sampler, .feeds = feeds, .slot = slot };
	return task;
}

static enum rmt_status check_time(const char *name, int64_t *time, int64_t otherwise,
				  struct rmt_error *err)
{
	if (!*time)
		*time = otherwise;
	if (*time < MILLISECOND || *time > DAY)
		return fail(err, RMT_ERR_ARGUMENT, "%s must be from 1 ms to a day", name);
	return RMT_OK;
}

/* The caller's struct rmt_source has `size` bytes, which may be fewer or more than ours. */
static struct rmt_source own_source(const struct rmt_sampler_options *options, size_t size,
				    size_t index)
{
	struct rmt_source source = { 0 };
	if (options->own_sources)
		memcpy(&source, (const char *)options->own_sources + index * size,
		       MIN(size, sizeof(source)));
	return source;
}

static enum rmt_status take_options(const struct rmt_sampler_options *given, size_t source_size,
				    struct rmt_sampler_options *options, struct rmt_error *err)
{
	*options = (struct rmt_sampler_options){ 0 };
	if (given && given->size < sizeof(given->size))
		return fail(err, RMT_ERR_ARGUMENT, "set the options' size to that of their struct");
	if (given)
		memcpy(options, given, MIN(given->size, sizeof(*options)));
	if ((unsigned)options->sources > RMT_SOURCES_CALLER)
		return fail(err, RMT_ERR_ARGUMENT, "%d is no choice of sources", options->sources);
	for (size_t i = 0; i < options->own_source_count; i++) {
		struct rmt_source source = own_source(options, source_size, i);
		if (!source.uuid || !*source.uuid || !source.read ||
		    strlen(source.uuid) >= GPU_TEXT_SIZE)
			return fail(err, RMT_ERR_ARGUMENT,
				    "own source %zu needs a read function, and a UUID of 1 to %d "
				    "bytes",
				    i, GPU_TEXT_SIZE - 1);
	}
	if (check_time("interval_ns", &options->interval_ns, DEFAULT_INTERVAL, err) ||
	    check_time("deadline_ns", &options->deadline_ns, DEFAULT_DEADLINE, err) ||
	    check_time("start_deadline_ns", &options->start_deadline_ns, DEFAULT_START_DEADLINE,
		       err))
		return RMT_ERR_ARGUMENT;
	return RMT_OK;
}

static enum rmt_status add_gpus(struct rmt_sampler *sampler, bool has_own_sources,
				struct rmt_error *err)
{
	struct reading_store *store = &sampler->store;
	struct inventory *inventory = &store->inventory;
	enum rmt_status status = gpus_find(inventory, has_own_sources, err);
	if (status)
		return has_own_sources ? RMT_OK : status;
	if (!inventory->has_rm && store->settings.sources == RMT_SOURCES_RM)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "driver %s can be read only through NVML",
			    inventory->driver_version);
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->gpus[i].index >= 0)
			add_task(sampler, SOURCE_CONTROL,
				 reading_store_add(store, &inventory->gpus[i], true));
	if (reading_store_uses_nvml(store))
		add_task(sampler, SOURCE_NVML, NULL);
	return RMT_OK;
}

static enum rmt_status add_own_source(struct rmt_sampler *sampler, struct rmt_source source,
				      struct rmt_error *err)
{
	struct reading_store *store = &sampler->store;
	struct gpu_slot *slot = NULL;
	for (size_t i = 0; i < store->slot_count && !slot; i++)
		if (strcasecmp(store->slots[i].gpu.uuid, source.uuid) == 0)
			slot = &store->slots[i];
	if (slot && any_field(slot->sources[SOURCE_CALLER].covers))
		return fail(err, RMT_ERR_ARGUMENT, "two own sources have the UUID %s", source.uuid);
	struct gpu gpu = { .index = (int)store->slot_count, .minor = -1 };
	text_copy(gpu.uuid, sizeof(gpu.uuid), source.uuid);
	if (!slot)
		slot = reading_store_add(store, &gpu, false);
	if (!slot)
		return fail(err, RMT_ERR_ARGUMENT, "a sampler has at most %d GPUs", RMT_MAX_GPUS);
	slot->sources[SOURCE_CALLER].covers = slot->wanted;
	struct sampler_thread *task = add_task(sampler, SOURCE_CALLER, slot);
	task->source = source;
	task->sized = malloc(sized_reading_size(sampler->capacity));
	return task->sized ? RMT_OK : fail_no_memory(err);
}

static enum rmt_status plan(struct rmt_sampler *sampler, const struct rmt_sampler_options *options,
			    size_t source_size, struct rmt_error *err)
{
	struct reading_store *store = &sampler->store;
	store->settings = (struct store_settings){ .labels = BIT(LABEL_UUID) | BIT(LABEL_NAME),
						   .sources = options->sources,
						   .interval = options->interval_ns,
						   .wake = options->wake };
	sampler->has_nvml_table = options->nvml != NULL;
	if (options->nvml)
		nvml_bind(&sampler->nvml_table, options->nvml);
	enum rmt_status status =
		sized_reading_fields(sampler->capacity, options->fields, options->field_count,
				     CORE_FIELDS, &store->settings.fields, err);
	if (!status && !any_field(store->settings.fields))
		return fail(err, RMT_ERR_ARGUMENT,
			    "the list of fields names none that this library has");
	if (!status && options->sources != RMT_SOURCES_CALLER)
		status = add_gpus(sampler, options->own_source_count > 0, err);
	for (size_t i = 0; !status && i < options->own_source_count; i++)
		status = add_own_source(sampler, own_source(options, source_size, i), err);
	if (!status && !store->slot_count)
		return fail(err, RMT_ERR_NOT_FOUND, "there is no source to sample");
	deadlines_begin(&store->deadlines, options->deadline_ns, options->start_deadline_ns);
	store->first_tick = clock_now();
	return status;
}

enum rmt_status rmt_sampler_start_sized(const struct rmt_sampler_options *options, size_t capacity,
					size_t source_size, struct rmt_sampler **out,
					struct rmt_error *err)
{
	struct rmt_sampler_options complete;
	*out = NULL;
	enum rmt_status status = take_options(options, source_size, &complete, err);
	if (status)
		return status;
	struct rmt_sampler *sampler = calloc(1, sizeof(*sampler));
	if (!sampler)
		return fail_no_memory(err);
	sampler->users = 1;
	sampler->fork_depth = fork_depth();
	sampler->capacity = capacity;
	status = plan(sampler, &complete, source_size, err);
	size_t planned = sampler->task_count;
	sampler->task_count = 0;
	while (!status && sampler->task_count < planned) {
		struct sampler_thread *task = &sampler->tasks[sampler->task_count];
		sampler->users++;
		int errnum = thread_start(&task->thread, run_task, task);
		if (errnum) {
			sampler->users--;
			status = fail(err, RMT_ERR_FAILED, "cannot start a sampler thread: %s",
				      strerrorname_np(errnum));
		} else {
			sampler->task_count++;
		}
	}
	if (status)
		rmt_sampler_stop(sampler);
	else
		*out = sampler;
	return status;
}

enum rmt_status rmt_sampler_stop(struct rmt_sampler *sampler)
{
	enum rmt_status status = RMT_OK;
	if (!sampler)
		return status;
	if (refuse_inherited(sampler->fork_depth, NULL)) {
		free_sampler(sampler);
		return RMT_ERR_ARGUMENT;
	}
	reading_store_stop(&sampler->store);
	struct timespec until = clock_timespec(clock_wall() + sampler->store.deadlines.answer);
	for (size_t i = 0; i < sampler->task_count; i++) {
		if (pthread_timedjoin_np(sampler->tasks[i].thread, NULL, &until) != 0) {
			pthread_detach(sampler->tasks[i].thread);
			status = RMT_ERR_TIMEOUT;
		}
	}
	release(sampler);
	return status;
}

void rmt_sampler_wait(struct rmt_sampler *sampler)
{
	while (sampler && !refuse_inherited(sampler->fork_depth, NULL)) {
		uint32_t signals = eventcount_read(&sampler->store.eventcount);
		int64_t until = reading_store_unsettled_until(&sampler->store, clock_now());
		if (!until)
			return;
		eventcount_wait(&sampler->store.eventcount, signals, until);
	}
}

size_t rmt_sampler_gpu_count(const struct rmt_sampler *sampler)
{
	return sampler ? sampler->store.slot_count : 0;
}

static enum rmt_status check_gpu(const struct rmt_sampler *sampler, size_t index,
				 struct rmt_error *err)
{
	if (index >= rmt_sampler_gpu_count(sampler))
		return fail(err, RMT_ERR_NOT_FOUND, "the sampler has no GPU %zu", index);
	return refuse_inherited(sampler->fork_depth, err);
}

enum rmt_status rmt_sampler_gpu(const struct rmt_sampler *sampler, size_t index,
				struct rmt_gpu_info *info)
{
	enum rmt_status status = check_gpu(sampler, index, NULL);
	if (status)
		return status;
	const struct reading_store *store = &sampler->store;
	bool has_driver = store->slots[index].has_driver;
	struct view view;
	gpu_slot_view(store, &store->slots[index], clock_now(), &view);
	gpu_info_fill(info, &view.gpu, has_driver ? store->inventory.driver_version : "");
	text_copy(info->uuid, sizeof(info->uuid), view.labels.text[LABEL_UUID]);
	text_copy(info->name, sizeof(info->name), view.labels.text[LABEL_NAME]);
	if (!has_driver)
		*info->pci_address = '\0';
	return RMT_OK;
}

enum rmt_status rmt_sampler_latest_sized(const struct rmt_sampler *sampler, size_t index,
					 struct rmt_reading *reading, size_t capacity)
{
	struct rmt_reading own;
	struct rmt_reading *latest = capacity == RMT_MAX_FIELDS ? reading : &own;
	enum rmt_status status = check_gpu(sampler, index, NULL);
	if (status)
		reading_clear(latest, RMT_GAP_NO_SOURCE);
	else
		gpu_slot_read(&sampler->store, &sampler->store.slots[index], clock_now(), latest);
	if (latest != reading)
		sized_reading_copy(reading, capacity, latest, RMT_MAX_FIELDS);
	return status;
}

enum rmt_status rmt_sampler_nvml_status(const struct rmt_sampler *sampler, size_t index,
					struct rmt_error *err)
{
	enum rmt_status status = check_gpu(sampler, index, err);
	if (status)
		return status;
	struct view view;
	gpu_slot_view(&sampler->store, &sampler->store.slots[index], clock_now(), &view);
	if (err)
		*err = view.nvml_error;
	return view.nvml_error.status;
}
