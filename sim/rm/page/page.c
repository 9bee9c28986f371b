// SPDX-License-Identifier: MIT
/*
 * The telemetry page: its objects, its polling and its update protocol (gpu_user_shared_data.c,
 * cl00de.h). A file can only show its own memory, so each mapped file gets a copy of the GPU's
 * page, and every write goes to all of them while their readers run.
 */
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/condition.h"
#include "sim/machine/garble.h"
#include "sim/rm/core/values.h"
#include "sim/rm/page/layout.h"
#include "sim/rm/page/page.h"
#include "sim/rm/page/sections.h"

/* The firmware is still busy with itself after it has booted. */
#define FIRST_POLL_AFTER (300 * MILLISECOND)
#define STALE_AGE (3600 * SECOND)
#define FIRMWARE_AGE (24 * STALE_AGE)
/* Fills a section while it is marked as being written, so that a careless reader is found out. */
#define HALF_WRITTEN 0x5a

static struct abi_view page_view(const struct abi *abi, void *bytes)
{
	return abi_view(abi, abi_struct(abi, "NV00DE_SHARED_DATA"), bytes);
}

static void store_bytes(volatile uint8_t *to, const uint8_t *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		to[i] = from ? from[i] : HALF_WRITTEN;
}

/* A section that no stamp guards changes by whole words, so that no number in it is ever torn. */
static void store_words(_Atomic uint64_t *to, const uint8_t *from, size_t size)
{
	for (uint64_t word = 0; size; size -= sizeof(word), from += sizeof(word)) {
		memcpy(&word, from, sizeof(word));
		atomic_store_explicit(to++, word, memory_order_relaxed);
	}
}

/* A section starts with its stamp. The exchanges order the data between them. */
static void store_section(void *place, const uint8_t *draft, size_t size, uint64_t busy,
			  uint64_t done)
{
	_Atomic uint64_t *stamp = place;
	uint8_t *data = (uint8_t *)place + sizeof(*stamp);
	atomic_exchange(stamp, busy);
	if (busy) {
		store_bytes(data, NULL, size - sizeof(*stamp));
		store_bytes(data, draft + sizeof(*stamp), size - sizeof(*stamp));
	} else {
		store_words(stamp + 1, draft + sizeof(*stamp), size - sizeof(*stamp));
	}
	atomic_exchange(stamp, done);
}

/* A view of nothing if this driver lacks the section. */
static struct abi_view find_section(struct abi_view page, const struct drv_section *section)
{
	uint64_t index = 0;
	if (section->element && !abi_find_const(page.abi, section->element, &index))
		return abi_view(page.abi, NULL, NULL);
	return abi_at(page, section->member, index);
}

/* The foreign clock counts from when the firmware started, a day before the run. */
static uint64_t firmware_time_ns(const struct drv_model *model, uint64_t now_ns)
{
	if (model->machine->faults.foreign_stamps)
		return now_ns - model->machine->created_ns + FIRMWARE_AGE;
	return drv_timer_ns(model, now_ns);
}

enum stamp {
	BY_KERNEL,
	BY_FIRMWARE,
	UNSTAMPED
};

/* The firmware stamps the time. The kernel counts, with odd numbers while it writes. */
static void store_everywhere(struct drv_model *model, const struct drv_section_source *source,
			     size_t place, uint8_t *draft, size_t size, enum stamp stamp)
{
	struct drv_page *page = &drv_gpu_of(model, source->gpu)->page;
	uint64_t busy = 0, done = 0;
	if (!size)
		return;
	if (stamp == BY_FIRMWARE) {
		busy = abi_const(model->abi, "RUSD_TIMESTAMP_WRITE_IN_PROGRESS");
		done = firmware_time_ns(model, source->now_ns);
	} else if (stamp == BY_KERNEL) {
		memcpy(&done, page->bytes + place, sizeof(done));
		busy = MAX(done, abi_const(model->abi, "RUSD_SEQ_START")) + 1;
		done = busy + 1;
	}
	sim_garble(model->machine, draft, size);
	sim_garble(model->machine, &done, sizeof(done));
	store_section(page->bytes + place, draft, size, busy, done);
	const struct drv_file *file;
	LIST_FOREACH(file, &page->files, among_page_files)
		store_section(file->page_copy + place, draft, size, busy, done);
}

static void write_section(struct drv_model *model, const struct drv_section *section,
			  const struct drv_section_source *source)
{
	const struct abi *abi = model->abi;
	const struct drv_page_layout *layout = &model->page_layout;
	uint8_t *bytes = drv_gpu_of(model, source->gpu)->page.bytes;
	struct abi_view listed = find_section(page_view(abi, bytes), section);
	if (!listed.type)
		return;
	_Alignas(uint64_t) uint8_t draft[DRV_PAGE_SIZE];
	memset(draft, 0, listed.type->size);
	if (!section->fill(abi_view(abi, listed.type, draft), source))
		return;
	size_t offset = (size_t)(listed.bytes - bytes);
	size_t size = drv_page_reshape(layout, bytes, offset, draft, listed.type->size);
	enum stamp stamp = section->poll_group ? BY_FIRMWARE : BY_KERNEL;
	store_everywhere(model, source, drv_page_place(layout, offset), draft, size,
			 section->unstamped_branch == abi->branch ? UNSTAMPED : stamp);
}

static void poll_groups(struct drv_model *model, const struct drv_section_source *source,
			uint64_t mask)
{
	for (const struct drv_section *section = drv_sections; section->member; section++) {
		uint64_t group = 0;
		if (section->poll_group &&
		    drv_find_const(model->abi, "NV00DE_RUSD_POLL_", section->poll_group, &group) &&
		    mask & group)
			write_section(model, section, source);
	}
	uint8_t draft[DRV_PAGE_SIZE];
	size_t place = 0;
	size_t size = drv_page_made_up_section(
		&model->page_layout, drv_gpu_of(model, source->gpu)->page.bytes, &place, draft);
	store_everywhere(model, source, place, draft, size, BY_FIRMWARE);
}

/* Copies some members of the GPU's page to all who have mapped it. */
static void publish(const struct drv_page *page, struct abi_view view, const char *const *members)
{
	for (; *members; members++) {
		size_t size = 0;
		const uint8_t *bytes = abi_bytes(view, *members, &size);
		const struct drv_file *file;
		LIST_FOREACH(file, &page->files, among_page_files)
			if (bytes)
				store_bytes(file->page_copy + (bytes - page->bytes), bytes, size);
	}
	atomic_thread_fence(memory_order_seq_cst);
}

/* 550 counts the beginning and the end of a write each in its own base, and the first drivers by
 * ones. */
static void advance_sequence(const struct drv_page *page, struct abi_view view, const char *base)
{
	uint64_t step = 1;
	abi_find_const(view.abi, base, &step);
	abi_set(view, "seq", abi_get(view, "seq") + step);
	publish(page, view, (const char *const[]){ "seq", NULL });
}

static struct drv_heaps heaps_of(const struct sim_gpu *gpu)
{
	struct drv_heaps heaps = { .changes = gpu->state.heap_changes };
	heaps.free_bytes = sim_gpu_memory(gpu).free;
	for (uint32_t i = 0; i < gpu->mig.gpu_instance_count; i++)
		heaps.instance_free_bytes[i] =
			sim_instance_memory(gpu, &gpu->mig.gpu_instances[i]).free;
	return heaps;
}

static void follow_heaps(struct drv_page *page, const struct sim_gpu *gpu)
{
	struct drv_heaps heaps = heaps_of(gpu);
	for (uint32_t i = 0; i < gpu->mig.gpu_instance_count; i++)
		if (!page->ready ||
		    heaps.instance_free_bytes[i] != page->heaps.instance_free_bytes[i])
			page->shown_instance = i;
	page->heaps = heaps;
}

/* Other processes allocate and free without a call to this model. */
static bool heaps_have_changed(const struct drv_page *page, const struct sim_gpu *gpu)
{
	struct drv_heaps heaps = heaps_of(gpu);
	return memcmp(&heaps, &page->heaps, sizeof(heaps)) != 0;
}

static void write_kernel_part(struct drv_model *model, const struct drv_section_source *source)
{
	static const char *const early_members[] = { "bar1Size", "bar1AvailSize", "totalPmaMemory",
						     "freePmaMemory", NULL };
	struct drv_page *page = &drv_gpu_of(model, source->gpu)->page;
	struct abi_view view = page_view(model->abi, page->bytes);
	follow_heaps(page, source->gpu);
	if (!abi_has(view, "pmaMemoryInfo")) {
		advance_sequence(page, view, "RUSD_SEQ_BASE0");
		drv_fill_early_header(view, source);
		for (const char *const *member = early_members; *member; member++) {
			size_t size = 0;
			uint8_t *bytes = abi_bytes(view, *member, &size);
			sim_garble(model->machine, bytes, bytes ? size : 0);
		}
		publish(page, view, early_members);
		advance_sequence(page, view, "RUSD_SEQ_BASE1");
	}
	for (const struct drv_section *section = drv_sections; section->member; section++)
		if (!section->poll_group)
			write_section(model, section, source);
	page->ready = true;
}

void drv_page_update_memory(struct drv_model *model, const struct sim_gpu *gpu)
{
	struct drv_section_source source = { .model = model, .gpu = gpu, .now_ns = sim_now_ns() };
	if (drv_gpu_of(model, gpu)->page.ready)
		write_kernel_part(model, &source);
}

struct demand {
	uint64_t mask;
	uint32_t interval_ms;
};

/* The firmware polls the union of all objects' masks, at the shortest of their intervals. */
static struct demand demand_on(const struct drv_model *model, const struct sim_gpu *gpu)
{
	struct demand demand = { .interval_ms = gpu->page_interval_ms };
	const struct drv_object *object;
	LIST_FOREACH(object, &model->gpus[gpu->index].page.objects, page.among_pages) {
		demand.mask |= object->page.poll_mask;
		if (object->page.interval_ms)
			demand.interval_ms = MIN(demand.interval_ms, object->page.interval_ms);
	}
	return demand;
}

/* Nothing is refreshed when polling is asked for: the first poll comes with the next interval. */
static void schedule(struct drv_model *model, const struct sim_gpu *gpu, uint32_t interval_ms,
		     uint64_t now_ns)
{
	uint64_t step_ns = sim_next_step_ns(model->machine, gpu, now_ns);
	uint64_t due_ns = MIN(step_ns, now_ns + interval_ms * (uint64_t)MILLISECOND);
	drv_gpu_of(model, gpu)->page.next_poll_ns =
		MAX(due_ns, gpu->state.cold_start_ns + FIRST_POLL_AFTER);
}

static void start_polling(struct drv_call *call, uint64_t mask)
{
	call->object->page.poll_mask = mask;
	if (mask && !drv_gpu_of(call->model, call->gpu)->page.next_poll_ns)
		schedule(call->model, call->gpu, demand_on(call->model, call->gpu).interval_ms,
			 call->now_ns);
}

static void poll_gpu(struct drv_model *model, const struct sim_gpu *gpu, uint64_t now_ns)
{
	struct demand demand = demand_on(model, gpu);
	if (!demand.mask) {
		drv_gpu_of(model, gpu)->page.next_poll_ns = 0;
		return;
	}
	schedule(model, gpu, demand.interval_ms, now_ns);
	bool stalled = gpu->state.hung && !gpu->state.ticks_while_hung;
	if (stalled || gpu->state.lost || gpu->state.asleep || gpu->state.page_frozen)
		return;
	struct drv_section_source source = { .model = model, .gpu = gpu, .now_ns = now_ns };
	sim_read(model->machine, gpu, now_ns, &source.reading);
	poll_groups(model, &source, demand.mask);
}

uint64_t drv_pages_tick(struct drv_model *model, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	for (uint32_t i = 0; i < model->machine->gpu_count; i++) {
		const struct drv_page *page = &model->gpus[i].page;
		if (page->ready && heaps_have_changed(page, &model->machine->gpus[i]))
			drv_page_update_memory(model, &model->machine->gpus[i]);
		if (page->next_poll_ns && page->next_poll_ns <= now_ns)
			poll_gpu(model, &model->machine->gpus[i], now_ns);
		if (page->next_poll_ns)
			next_ns = MIN(next_ns, page->next_poll_ns);
	}
	return next_ns;
}

static bool can_poll(const struct drv_call *call)
{
	return abi_control(call->abi, "NV00DE_CTRL_CMD_REQUEST_DATA_POLL");
}

/* The first drivers free the page with its last object. They also have no heap on it. */
static bool outlives_objects(const struct abi *abi)
{
	struct abi_view page = page_view(abi, NULL);
	return abi_has(page, "totalPmaMemory") || abi_has(page, "pmaMemoryInfo");
}

void drv_page_forget(struct drv_page *page)
{
	struct drv_file *file;
	LIST_FOREACH(file, &page->files, among_page_files)
		file->page_gpu = NULL;
	*page = (struct drv_page){ 0 };
}

static drv_status construct(struct drv_call *call)
{
	struct drv_model *model = call->model;
	/* A GPU computes confidentially only for a CPU that does, and then the page is never made.
	 */
	if (can_poll(call) && (sim_gpu_is_guest(call->gpu) || model->machine->faults.confidential))
		return DRV_NOT_SUPPORTED;
	struct drv_section_source source = { .model = model,
					     .gpu = call->gpu,
					     .now_ns = call->now_ns };
	if (!drv_gpu_of(model, call->gpu)->page.ready)
		write_kernel_part(model, &source);
	LIST_INSERT_HEAD(&drv_gpu_of(model, call->gpu)->page.objects, call->object,
			 page.among_pages);
	if (!can_poll(call))
		return DRV_OK;

	/* A page that outlives its objects holds whatever was polled last. */
	if (model->machine->faults.stale_page && outlives_objects(call->abi) &&
	    !demand_on(model, call->gpu).mask) {
		sim_read_stale(call->gpu, &source.reading);
		source.now_ns -= STALE_AGE;
		poll_groups(model, &source, UINT64_MAX);
	}
	start_polling(call, abi_get(call->params, "polledDataMask"));
	return DRV_OK;
}

static void destruct(struct drv_model *model, struct drv_object *object)
{
	if (!object->page.among_pages.le_prev)
		return;
	LIST_REMOVE(object, page.among_pages);
	struct drv_page *page = &drv_gpu_of(model, object->gpu)->page;
	if (LIST_EMPTY(&page->objects) && !outlives_objects(model->abi))
		drv_page_forget(page);
}

static uint64_t mappable_bytes(const struct drv_call *call)
{
	return call->model->page_layout.size;
}

static drv_status map(struct drv_call *call, struct drv_cpu_mapping *mapping)
{
	struct drv_page *page = &drv_gpu_of(call->model, call->gpu)->page;
	struct drv_file *file = mapping->file;
	/* Users can only read the page, whatever access they ask for (osapi.c). */
	file->page_copy = drv_file_share(file, DRV_PAGE_SIZE, true);
	if (!file->page_copy)
		return DRV_NO_MEMORY;
	memcpy(file->page_copy, page->bytes, DRV_PAGE_SIZE);
	file->page_gpu = call->gpu;
	file->mappable_bytes = (size_t)getpagesize();
	LIST_INSERT_HEAD(&page->files, file, among_page_files);
	return DRV_OK;
}

const struct drv_kind drv_page_kind = {
	.name = "GpuUserSharedData",
	.construct = construct,
	.destruct = destruct,
	.mappable_bytes = mappable_bytes,
	.map = map,
};

static drv_status request_poll(struct drv_call *call)
{
	start_polling(call, abi_get(call->params, "polledDataMask"));
	return DRV_OK;
}

static drv_status request_interval(struct drv_call *call)
{
	uint64_t interval_ms = abi_get(call->params, "pollingIntervalMs");
	if (interval_ms && interval_ms < abi_const(call->abi, "NV00DE_RUSD_POLLING_INTERVAL_MIN"))
		return DRV_INVALID_ARGUMENT;
	call->object->page.interval_ms = (uint32_t)interval_ms;
	return DRV_OK;
}

static drv_status get_features(struct drv_call *call)
{
	uint64_t features = abi_const(call->abi, "RUSD_FEATURE_NON_POLLING") |
			    abi_const(call->abi, "RUSD_FEATURE_POLLING");
	abi_set(call->params, "supportedFeatures", sim_gpu_is_guest(call->gpu) ? 0 : features);
	return DRV_OK;
}

const struct drv_control_handler drv_page_controls[] = {
	{ "NV00DE_CTRL_CMD_REQUEST_DATA_POLL", request_poll },
	{ "NV00DE_CTRL_CMD_REQUEST_POLL_INTERVAL", request_interval },
	{ "NV2080_CTRL_CMD_RUSD_GET_SUPPORTED_FEATURES", get_features },
	{ 0 },
};
