// SPDX-License-Identifier: MIT
/* Samples one GPU: opens it, reads it, lets it sleep, and tries it again after a failure. */
#include <string.h>

#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "lib/host/aside.h"
#include "lib/host/module.h"
#include "lib/host/pci.h"
#include "lib/telemetry/feed.h"

/* A call that times out holds RM's lock for seconds, which stalls the other GPUs. */
#define PAUSE_AFTER_TIMEOUT (10 * SECOND)
#define SLEEP_CHECK (500 * MILLISECOND)
#define IDLE_BEFORE_REST (2 * SECOND)
/* The driver suspends an unused GPU after about 10 s. */
#define REST (15 * SECOND)
#define PAGE_LEAD (2 * MILLISECOND)

struct feed {
	struct reading_store *store;
	struct gpu_slot *slot;
	struct note note;
	struct rm_source source;
	struct rmt_error read_error;
	struct retries retries;
	struct poll_hook poll_hook;
	bool has_run_poll_hook;
	int64_t busy_seen, next_unbind_check;
	int64_t heartbeat_pause, next_heartbeat; /* these back off while the driver refuses it */
	_Atomic bool closing;
};

static struct stopwatch *stopwatch(const struct feed *feed)
{
	return &feed->slot->sources[SOURCE_CONTROL].stopwatch;
}

static void publish(struct feed *feed, enum rmt_state state)
{
	note_publish(feed->store, feed->slot, SOURCE_CONTROL, &feed->note);
	gpu_slot_set_state(feed->store, feed->slot, state);
}

static void clear_sources(struct feed *feed, enum rmt_gap gap)
{
	source_slot_clear(feed->store, feed->slot, SOURCE_PAGE, gap);
	source_slot_clear(feed->store, feed->slot, SOURCE_CONTROL, gap);
}

static void give_up_on_labels(struct feed *feed)
{
	labels_replace_gaps(&feed->note.labels, GAP_PENDING, RMT_GAP_NO_SOURCE);
}

/* What procfs has cached is all that a GPU which cannot be opened still tells. */
static void identify(struct feed *feed)
{
	struct gpu *gpu = &feed->note.gpu;
	if (!gpu->identified && (feed->store->settings.wake || !gpu_is_asleep(gpu))) {
		source_slot_enter(feed->store, feed->slot, SOURCE_CONTROL);
		gpu_identify(gpu);
	}
	stopwatch_stop(stopwatch(feed));
	give_up_on_labels(feed);
}

static void report_failure(struct feed *feed)
{
	enum rmt_status status = feed->note.error.status;
	enum rmt_state state =
		status == RMT_ERR_NO_DRIVER ? RMT_STATE_LOST : state_of_status(status);
	clear_sources(feed, gap_of_status(status));
	publish(feed, state);
	if (state == RMT_STATE_HUNG)
		give_up_on_labels(feed);
	else
		identify(feed);
	publish(feed, state);
}

static void advance_trial(struct feed *feed)
{
	struct gpu_slot *slot = feed->slot;
	if (!feed->source.trial)
		return;
	source_slot_enter(feed->store, slot, SOURCE_PAGE);
	page_advance_trial(&feed->source);
	stopwatch_stop(&slot->sources[SOURCE_PAGE].stopwatch);
	cell_publish(&slot->page_error, &feed->source.page_error);
}

static void *watch_page(void *context)
{
	struct feed *feed = context;
	struct reading_store *store = feed->store;
	struct rmt_reading reading;
	reading_clear(&reading, RMT_GAP_NO_SOURCE);
	for (bool is_final = false;;) {
		uint32_t signals = eventcount_read(&store->eventcount);
		if (feed->closing)
			return NULL;
		advance_trial(feed);
		int64_t now = clock_now();
		page_read(&feed->source.page, now, &reading);
		feed->slot->doubts_reasons = any_field(page_unstamped_fields(&feed->source.page));
		feed->slot->firmware_seen = feed->source.page.last_change;
		if (!is_final)
			source_slot_publish(store, feed->slot, SOURCE_PAGE, &reading);
		bool is_pending = any_field(reading_fields_with(&reading, GAP_PENDING));
		is_final |=
			store->settings.keeps_first_values && !is_pending && !feed->source.trial;
		int64_t period = PAGE_LOOK_PERIOD * (store->settings.saves_wakeups ? 2 : 1);
		int64_t next = MIN(now + period, reading_store_next_turn(store, now, PAGE_LEAD));
		if (is_pending && !is_final)
			next = now + PAGE_EAGER_LOOK;
		eventcount_wait(&store->eventcount, signals, next);
	}
}

static void send_heartbeat(struct feed *feed, struct rmt_reading *reading)
{
	if (clock_now() < feed->next_heartbeat)
		return;
	enum rmt_status status = heartbeat_send(&feed->source.device, &feed->read_error);
	feed->heartbeat_pause = pause_after_gap(gap_of_status(status), feed->heartbeat_pause);
	feed->next_heartbeat = clock_now() + feed->heartbeat_pause;
	if (status_is_sickness(status))
		reading_fail(reading, NO_FIELDS, status);
}

static void read_controls(void *context, field_set fields, struct rmt_reading *reading)
{
	struct feed *feed = context;
	if (!any_field(fields))
		send_heartbeat(feed, reading);
	else if (any_field(fields & THROUGHPUT_FIELDS))
		throughput_read(&feed->source, reading, &feed->read_error);
	else
		controls_read(&feed->source, fields, reading, &feed->read_error);
}

static void run_poll_hook(void *context)
{
	struct feed *feed = context;
	feed->poll_hook.run(feed->poll_hook.context, feed->slot - feed->store->slots, &feed->source,
			    !feed->has_run_poll_hook);
	feed->has_run_poll_hook = true;
}

static void read_nothing(void *context, field_set fields, struct rmt_reading *reading)
{
	(void)context;
	reading_set_gaps(reading, fields, RMT_GAP_NO_SOURCE);
}

/* Returns whether to close an idle GPU. Each call keeps it awake, which drains a battery. */
static bool should_rest(struct feed *feed)
{
	const struct reading_store *store = feed->store;
	if (!feed->slot->gpu.can_suspend || store->settings.wake)
		return false;
	int64_t now = clock_now();
	int64_t busy = 0;
	if (!store->first_tick || !feed->busy_seen ||
	    (gpu_slot_peek(feed->slot, RMT_GPU_UTILIZATION_PERCENT, &busy) && busy))
		feed->busy_seen = now;
	if (now - feed->busy_seen <= IDLE_BEFORE_REST)
		return false;
	feed->slot->resting = true;
	/* NVML has to let go too. */
	eventcount_signal(&feed->store->eventcount);
	return true;
}

/* A single reading is soon over, and may be that of the command which asks. */
static bool should_step_aside(struct feed *feed)
{
	if (!feed->store->first_tick || !aside_is_asked(feed->slot->gpu.address))
		return false;
	feed->slot->is_aside = true;
	feed->slot->resting = true;
	eventcount_signal(&feed->store->eventcount);
	return true;
}

static bool should_yield(struct feed *feed)
{
	if (clock_now() >= feed->next_unbind_check && should_step_aside(feed))
		return true;
	feed->slot->is_unbound =
		gpu_check_binding(&feed->slot->gpu, &feed->next_unbind_check, &feed->note.error);
	return feed->slot->is_unbound;
}

static bool should_end(void *context)
{
	struct feed *feed = context;
	return (feed->store->first_tick && should_yield(feed)) || should_rest(feed);
}

static enum rmt_state serve(struct feed *feed, bool is_open)
{
	const struct source_service service = {
		.store = feed->store,
		.slot = feed->slot,
		.source = SOURCE_CONTROL,
		.read = is_open ? read_controls : read_nothing,
		.context = feed,
		.group_of = controls_group_of,
		.poll_hook = is_open && feed->poll_hook.run ? run_poll_hook : NULL,
		.should_end = should_end,
	};
	feed->busy_seen = 0;
	feed->note.error.status = RMT_OK;
	publish(feed, RMT_STATE_OK);
	return source_serve(&service);
}

static bool another_goes_first(const void *context)
{
	const struct reading_store *store = context;
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		if (slot->has_driver && slot->state == STATE_PENDING &&
		    !slot->sources[SOURCE_CONTROL].stopwatch.starting)
			return true;
	}
	return false;
}

static void note_start(void *context, bool starting)
{
	struct feed *feed = context;
	struct reading_store *store = feed->store;
	feed->slot->started = clock_now();
	stopwatch_starting(stopwatch(feed), &store->deadlines, starting);
	eventcount_signal(&store->eventcount);
	if (starting)
		deadlines_defer_start(&store->deadlines, &store->eventcount, another_goes_first,
				      store);
}

static bool is_in_store(const struct reading_store *store, const struct gpu *gpu)
{
	for (size_t i = 0; i < store->slot_count; i++)
		if (store->slots[i].gpu.gpu_id == gpu->gpu_id)
			return true;
	return false;
}

/*
 * Outside the data centre, the firmware takes up to half a second to write a page that nobody has
 * polled. A single reading is quicker through NVML then, unless that would start another GPU.
 */
static bool should_hurry(const struct feed *feed)
{
	const struct reading_store *store = feed->store;
	const struct gpu_slot *slot = feed->slot;
	const struct page *page = &feed->source.page;
	field_set only_on_the_page = FIELD(FAN_SPEED_RPM) | FIELD(MEM_TEMPERATURE_C);
	bool is_polled = page->bytes && page->polled_groups == page->layout.poll_mask;
	if (!store->settings.is_single || !reading_store_uses_nvml(store) || is_polled ||
	    !feed->source.page_mapping.address || any_field(slot->wanted & only_on_the_page))
		return false;
	if (!slot->gpu.can_suspend && pci_is_3d_controller(slot->gpu.address))
		return false;
	for (size_t i = 0; i < store->inventory.count; i++) {
		const struct gpu *other = &store->inventory.gpus[i];
		if (other->index >= 0 && !is_in_store(store, other) &&
		    !rm_is_running(&feed->source.device.rm, other->gpu_id))
			return false;
	}
	return true;
}

static void serve_open_gpu(struct feed *feed)
{
	struct note *note = &feed->note;
	pthread_t watcher;
	feed->closing = false;
	feed->has_run_poll_hook = false;
	feed->heartbeat_pause = feed->next_heartbeat = 0;
	feed->slot->hurries = should_hurry(feed);
	memcpy(note->driver_version, feed->source.device.rm.version, sizeof(note->driver_version));
	struct rmt_error page_error = feed->source.page_error;
	bool is_watched = feed->source.page_mapping.address;
	cell_publish(&feed->slot->page_error, &page_error);
	int errnum = is_watched ? thread_start(&watcher, watch_page, feed) : 0;
	if (errnum) {
		is_watched = false;
		error_set_errno(&page_error, errnum, "cannot start a thread for the page");
		cell_publish(&feed->slot->page_error, &page_error);
	}
	if (!is_watched)
		source_slot_clear(feed->store, feed->slot, SOURCE_PAGE, RMT_GAP_NO_SOURCE);

	unsigned labels = feed->store->settings.labels;
	/* A vGPU guest logs each control that it refuses, so there the details are left to NVML. */
	unsigned left_out = feed->source.is_vgpu_guest ? detail_labels : 0;
	labels_set_gaps(&note->labels, left_out, RMT_GAP_NO_SOURCE);
	bool is_sick = labels_read(&feed->source.device, labels & ~left_out, &note->labels,
				   &feed->read_error) != RMT_OK;
	if (!is_sick && labels_lack_identity(&note->labels, labels))
		gpu_identify(&note->gpu);
	is_sick = is_sick || serve(feed, true) != RMT_STATE_OK;
	feed->closing = true;
	eventcount_signal(&feed->store->eventcount);
	/* A proof of the page's layout makes driver calls, so that thread can hang too. */
	source_slot_enter(feed->store, feed->slot, SOURCE_CONTROL);
	if (is_watched)
		pthread_join(watcher, NULL);
	feed->slot->firmware_seen = 0;
	if (is_sick) {
		note->error = feed->read_error;
		report_failure(feed);
	}
}

static int64_t pause_after_failure(struct feed *feed)
{
	retries_postpone(&feed->retries, clock_now());
	bool timed_out = feed->note.error.status == RMT_ERR_TIMEOUT;
	return MAX(feed->retries.pause, timed_out ? PAUSE_AFTER_TIMEOUT : 0);
}

/* Returns how long to leave the GPU alone afterwards. */
static int64_t visit(struct feed *feed)
{
	struct reading_store *store = feed->store;
	struct gpu_slot *slot = feed->slot;
	const struct rm_start_watch watch = { note_start, feed };
	if (!reading_store_uses_rm(store) || slot->gpu.index < 0) {
		identify(feed);
		serve(feed, false);
		return REST;
	}
	if (!feed->note.error.status)
		clear_sources(feed, GAP_PENDING);
	source_slot_enter(store, slot, SOURCE_CONTROL);
	/* Resuming from suspension takes as long as a start. */
	bool is_waking = slot->gpu.can_suspend && gpu_is_asleep(&slot->gpu);
	if (is_waking)
		note_start(feed, true);
	if (feed->note.error.status)
		gpu_find_node(&feed->note.gpu);
	const struct rm_request request = { slot->sources[SOURCE_PAGE].covers |
						    slot->sources[SOURCE_CONTROL].covers,
					    feed->poll_hook.run != NULL, &watch,
					    store->settings.labels };
	enum rmt_status status =
		rm_source_open(&feed->source, &feed->note.gpu, request, &feed->note.error);
	if (is_waking)
		note_start(feed, false);
	feed->next_unbind_check = 0;
	if (status == RMT_ERR_GPU_LOST && should_yield(feed))
		return 0;
	feed->note.gpu.loss = LOSS_OFF_THE_BUS;
	/* An error with a code is RM's own, about a GPU that had started. */
	if (status == RMT_ERR_GPU_LOST && !feed->note.error.code)
		gpu_find_loss(&feed->note.gpu);
	if (status) {
		report_failure(feed);
		return pause_after_failure(feed);
	}
	clear_sources(feed, GAP_PENDING);
	serve_open_gpu(feed);
	if (slot->resting)
		clear_sources(feed, RMT_GAP_STALE);
	/* Closing the last user of a GPU shuts it down, which takes as long as a start. */
	if (slot->is_unbound || slot->resting)
		stopwatch_starting(stopwatch(feed), &store->deadlines, true);
	rm_source_close(&feed->source);
	return slot->resting ? REST : pause_after_failure(feed);
}

/* Returns once the change is over. A reset may have cured the GPU, or given it another node. */
static void stay_aside(struct feed *feed)
{
	struct gpu_slot *slot = feed->slot;
	stopwatch_stop(stopwatch(feed));
	give_up_on_labels(feed);
	clear_sources(feed, RMT_GAP_STALE);
	feed->note.error = (struct rmt_error){ 0 };
	publish(feed, RMT_STATE_OK);
	while (reading_store_sleep_until(feed->store, clock_now() + ASIDE_RETURN_CHECK) &&
	       aside_is_asked(slot->gpu.address))
		slot->sources[SOURCE_CONTROL].heartbeats++;
	if (feed->store->stopped)
		return;
	source_slot_enter(feed->store, slot, SOURCE_CONTROL);
	gpu_find_node(&feed->note.gpu);
	stopwatch_stop(stopwatch(feed));
	feed->retries = (struct retries){ 0 };
	slot->resting = false;
	slot->is_aside = false;
}

/* Returns once the GPU is the driver's again. */
static void await_binding(struct feed *feed)
{
	struct gpu_slot *slot = feed->slot;
	give_up_on_labels(feed);
	clear_sources(feed, RMT_GAP_LOST);
	feed->note.gpu.loss = LOSS_UNBIND;
	publish(feed, RMT_STATE_LOST);
	while (reading_store_sleep_until(feed->store, clock_now() + UNBIND_CHECK) &&
	       (pci_is_unbound(slot->gpu.address) || module_find() == MODULE_ABSENT))
		continue;
	slot->is_unbound = false;
	feed->retries = (struct retries){ 0 };
}

void rm_feed_run(struct reading_store *store, struct gpu_slot *slot, struct poll_hook poll_hook)
{
	struct feed feed = { .store = store, .slot = slot, .poll_hook = poll_hook };
	note_take(slot, SOURCE_CONTROL, &feed.note);
	/* The note may still hold the error of a worker that died. */
	feed.note.error = (struct rmt_error){ 0 };
	int64_t next_visit = 0;
	if (gpu_explain_state(&slot->gpu, &feed.note.error)) {
		report_failure(&feed);
		next_visit = clock_now() + pause_after_failure(&feed);
	}
	do {
		slot->sources[SOURCE_CONTROL].heartbeats++;
		bool may_sleep = slot->gpu.can_suspend && !store->settings.wake;
		bool is_due = feed.note.error.status || (!may_sleep && clock_now() >= next_visit);
		if (slot->is_aside || (is_due && should_step_aside(&feed))) {
			stay_aside(&feed);
			next_visit = 0;
		} else if (may_sleep && !feed.note.error.status && gpu_is_asleep(&slot->gpu)) {
			stopwatch_stop(stopwatch(&feed));
			give_up_on_labels(&feed);
			if (slot->state != RMT_STATE_ASLEEP)
				publish(&feed, RMT_STATE_ASLEEP);
			next_visit = 0;
		} else if (clock_now() >= next_visit) {
			slot->resting = false;
			int64_t pause = visit(&feed);
			stopwatch_stop(stopwatch(&feed));
			next_visit = clock_now() + pause;
			if (slot->is_unbound) {
				await_binding(&feed);
				next_visit = 0;
			}
		}
	} while (reading_store_sleep_until(store, clock_now() + SLEEP_CHECK));
}
