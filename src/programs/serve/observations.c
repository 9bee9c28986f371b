// SPDX-License-Identifier: MIT
#include "programs/serve/observations.h"

#include <pthread.h>
#include <stddef.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "programs/serve/metrics/dcgm.h"
#include "programs/serve/metrics/exposition.h"
#include "programs/serve/samplers.h"
#include "programs/serve/server.h"
#include "programs/serve/watchdog.h"
#include "programs/serve/xid_counts.h"
#include "runtime/monitor/version_check.h"

/* A review brings verdicts, Xids and jobs up to date. Readings are taken on every tick. */
#define REVIEW_PERIOD SECOND
#define SHORTEST_REVIEW_PERIOD (100 * MILLISECOND) /* however many workers end */
#define EAGER_PERIOD (20 * MILLISECOND)
#define LONGEST_PERIOD (500 * MILLISECOND)
#define STALE_AFTER (2 * SECOND)

const enum rmt_field window_fields[WINDOW_COUNT] = {
	RMT_POWER_MW,	  RMT_GPU_UTILIZATION_PERCENT, RMT_TEMPERATURE_C, RMT_MEM_USED_BYTES,
	RMT_SM_CLOCK_MHZ,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct observations seen;
static struct samplers samplers;
static struct monitor *const monitor = &samplers.monitor;
static struct version_check version_check;
static struct watchdog watchdog;
static struct xid_counts xids;
static int64_t interval, window_span, last_review, next_review;

static void free_labels(struct gpu_record *record)
{
	labels_free(record->labels);
	labels_free(record->description);
	labels_free(record->dcgm_labels);
}

static void relabel(const struct gpu_snapshot *known, struct gpu_record *record)
{
	const struct gpu *gpu = &known->gpu;
	char minor[16] = "";
	if (gpu->minor >= 0)
		text_format(minor, sizeof(minor), "%d", gpu->minor);
	free_labels(record);
	record->labels = labels_of(LABELS("gpu", formatted("%d", gpu->index).text, "uuid",
					  gpu->uuid, "pci_address", pci_name(gpu->address).text));
	record->description = labels_of(LABELS("name", gpu->name, "minor", minor, "driver_version",
					       seen.snapshot.driver_version, "vbios_version",
					       gpu->vbios, "serial", known->serial));
	record->dcgm_labels = dcgm_labels(gpu, seen.snapshot.driver_version);
}

static void swap_gpus(size_t a, size_t b)
{
	struct gpu_snapshot gpu = seen.snapshot.gpus[a];
	struct gpu_record record = seen.records[a];
	seen.snapshot.gpus[a] = seen.snapshot.gpus[b];
	seen.records[a] = seen.records[b];
	seen.snapshot.gpus[b] = gpu;
	seen.records[b] = record;
}

static void forget_gpu(size_t position)
{
	sayf("%s has gone", gpu_title(&seen.snapshot.gpus[position].gpu).text);
	swap_gpus(position, --seen.snapshot.gpu_count);
	struct gpu_record *record = &seen.records[seen.snapshot.gpu_count];
	free_labels(record);
	labels_free(record->health_labels);
	job_book_free(&record->jobs);
}

static bool is_in_store(const struct reading_store *store, const struct gpu *gpu)
{
	for (size_t i = 0; i < store->slot_count; i++)
		if (compare_pci_addresses(store->slots[i].gpu.address, gpu->address) == 0)
			return true;
	return false;
}

/*
 * Puts the GPUs in the order of a restarted monitor's slots. Those that stay keep their counters.
 */
static void follow_restart(const struct reading_store *store)
{
	struct snapshot *snapshot = &seen.snapshot;
	text_copy(snapshot->driver_version, sizeof(snapshot->driver_version),
		  store->inventory.driver_version);
	for (size_t i = snapshot->gpu_count; i-- > 0;)
		if (!is_in_store(store, &snapshot->gpus[i].gpu))
			forget_gpu(i);
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu *gpu = &store->slots[i].gpu;
		size_t found = i;
		while (found < snapshot->gpu_count &&
		       compare_pci_addresses(snapshot->gpus[found].gpu.address, gpu->address) != 0)
			found++;
		if (found == snapshot->gpu_count) {
			snapshot->gpus[found] =
				(struct gpu_snapshot){ *gpu, .state = STATE_STARTING };
			seen.records[snapshot->gpu_count++] =
				(struct gpu_record){ .jobs.may_miss_jobs = host_pid_namespace() !=
									   PID_NAMESPACE_FIRST };
		}
		swap_gpus(i, found);
		snapshot->gpus[i].gpu.index = gpu->index;
		snapshot->gpus[i].gpu.minor = gpu->minor;
		seen.records[i].earlier_read_errors = snapshot->gpus[i].reading.read_errors;
		relabel(&snapshot->gpus[i], &seen.records[i]);
	}
}

static unsigned read_slot(size_t position, int64_t now, struct rmt_reading *reading)
{
	const struct reading_store *store = monitor->store;
	unsigned before = seen.snapshot.gpus[position].state;
	/* A GPU that was down stays down until it has answered again. */
	unsigned pending = state_is_down(before) ? before : STATE_STARTING;
	if (!store) {
		uint32_t read_errors = reading->read_errors;
		reading_clear(reading, RMT_GAP_STALE);
		reading->read_errors = read_errors;
		return samplers.is_released ? STATE_RELEASED : pending;
	}
	const struct gpu_slot *slot = &store->slots[position];
	bool is_pending = slot->state == STATE_PENDING;
	gpu_slot_read(store, slot, now, reading);
	reading->read_errors += seen.records[position].earlier_read_errors;
	if (slot->is_unbound || slot->is_aside)
		return STATE_RELEASED;
	if (watchdog.stalled & BIT(position)) {
		reading_set_gaps(reading, ALL_FIELDS, RMT_GAP_STALE);
		reading->state = RMT_STATE_OK;
		return STATE_STALLED;
	}
	/* A GPU's firmware may go on writing the page while a call never returns. */
	if (reading->state == RMT_STATE_OK &&
	    source_slot_response(store, slot, SOURCE_CONTROL, now) == RESPONSE_STUCK) {
		reading_set_gaps(reading, ALL_FIELDS, RMT_GAP_TIMEOUT);
		reading->state = RMT_STATE_HUNG;
	}
	if (reading->state != RMT_STATE_OK || !is_pending)
		return reading->state;
	/* The page may be read before the UUID is, which would start each series twice. */
	reading_set_gaps(reading, ALL_FIELDS, RMT_GAP_STALE);
	return pending;
}

static bool learn(char *known, size_t size, const struct labels *labels, enum label label)
{
	bool is_news = !labels->gap[label] && strncmp(known, labels->text[label], size - 1) != 0;
	if (is_news)
		text_copy(known, size, labels->text[label]);
	return is_news;
}

static void learn_labels(struct gpu_snapshot *gpu, struct gpu_record *record,
			 const struct labels *labels)
{
	bool has_news = learn(gpu->gpu.uuid, sizeof(gpu->gpu.uuid), labels, LABEL_UUID);
	has_news |= learn(gpu->gpu.name, sizeof(gpu->gpu.name), labels, LABEL_NAME);
	has_news |= learn(gpu->gpu.vbios, sizeof(gpu->gpu.vbios), labels, LABEL_VBIOS);
	has_news |= learn(gpu->serial, sizeof(gpu->serial), labels, LABEL_SERIAL);
	if (has_news)
		relabel(gpu, record);
}

static void set_health(struct health *health, struct label_list *labels, enum verdict verdict,
		       const char *cause)
{
	if (health->verdict == verdict && strcmp(health->cause, cause) == 0)
		return;
	health->verdict = verdict;
	text_copy(health->cause, sizeof(health->cause), cause);
	labels_free(*labels);
	*labels = labels_of(LABELS("verdict", verdict_name(verdict), "cause", cause));
}

/* Logs why readings are missing. GPUs share most causes, so a recent one is not repeated. */
static void mention(const struct rmt_error *error)
{
	static char said[4][sizeof(error->message)];
	static size_t next;
	if (!error->status)
		return;
	for (size_t i = 0; i < COUNT(said); i++)
		if (strcmp(said[i], error->message) == 0)
			return;
	text_copy(said[next++ % COUNT(said)], sizeof(said[0]), error->message);
	say(error->message);
}

static void review_health(size_t position, bool has_changed, int64_t now)
{
	struct gpu_snapshot *gpu = &seen.snapshot.gpus[position];
	struct gpu_record *record = &seen.records[position];
	if (gpu->state >= STATE_STARTING) {
		set_health(&gpu->health, &record->health_labels, VERDICT_UNKNOWN,
			   snapshot_state_name(gpu->state));
		return;
	}
	if (!monitor->store)
		return;
	struct view view;
	monitor_view(monitor, position, now, &view);
	learn_labels(gpu, record, &view.labels);
	view.reading = gpu->reading;
	view.gpu.state = view.reading.state;
	if (gpu->state == STATE_STALLED)
		view.response = RESPONSE_PROMPT;
	struct finding finding = node_gpu_verdict(monitor->node, &view);
	if (gpu->state == STATE_STALLED && finding.verdict <= VERDICT_UNKNOWN)
		set_health(&gpu->health, &record->health_labels, VERDICT_UNKNOWN,
			   "its sampler has stopped");
	else
		set_health(&gpu->health, &record->health_labels, finding.verdict, finding.cause);
	bool has_gaps = gpu->state == RMT_STATE_OK &&
			(view.error.status || view.page_error.status || view.nvml_error.status);
	if (has_gaps && !record->has_said_gaps) {
		mention(&view.error);
		mention(&view.page_error);
		mention(&view.nvml_error);
	}
	record->has_said_gaps = has_gaps;
	if (has_changed)
		sayf("%s is %s%s%s", gpu_title(&gpu->gpu).text, snapshot_state_name(gpu->state),
		     view.error.status ? ": " : "", view.error.status ? view.error.message : "");
}

static void observe_gpu(size_t position, bool reviews, int64_t now)
{
	struct gpu_snapshot *gpu = &seen.snapshot.gpus[position];
	struct gpu_record *record = &seen.records[position];
	unsigned before = gpu->state;
	gpu->state = read_slot(position, now, &gpu->reading);
	gpu->gpu.state = gpu->reading.state;
	for (size_t i = 0; i < WINDOW_COUNT; i++) {
		window_advance(&record->windows[i], window_span, now);
		if (!gpu->reading.gap[window_fields[i]])
			window_add(&record->windows[i], gpu->reading.value[window_fields[i]]);
	}
	job_book_meter(&record->jobs, &gpu->reading, now);
	if (!reviews && gpu->state == before)
		return;
	review_health(position,
		      gpu->state != before && (state_is_down(before) || state_is_down(gpu->state)),
		      now);
	xid_counts_fill(&xids, &monitor->node->xids, gpu);
	bool knows_users =
		monitor->store && monitor->users.knows[position] && gpu->state == RMT_STATE_OK;
	job_book_update(&record->jobs, knows_users ? &monitor->users : NULL, gpu->gpu.index, now);
}

static void review_host(void)
{
	struct finding finding = { .verdict = VERDICT_UNKNOWN, .cause = "starting" };
	if (monitor->last_survey)
		finding = node_host_verdict(monitor->node);
	set_health(&seen.snapshot.host_health, &seen.host_health_labels, finding.verdict,
		   finding.cause);
}

/* Returns when the next tick is due, which is just after the samplers have published. */
static int64_t next_tick(int64_t now)
{
	if (!samplers_have_settled(&samplers))
		return now + (samplers.is_released ? LONGEST_PERIOD : EAGER_PERIOD);
	return MIN(reading_store_next_turn(monitor->store, now, 0), now + LONGEST_PERIOD);
}

static void check_nvml(bool has_restarted, int64_t now)
{
	struct host_facts *host = &monitor->node->host;
	if (has_restarted)
		version_check.next_time = 0;
	/* A call that a signal has stopped says nothing about the library. */
	if (host->nvml_response && worker_is_stopped(&monitor->workers[NVML_WORKER]))
		host->nvml_response = RESPONSE_PROMPT;
	version_check_poll(&version_check, host, now);
}

int64_t observations_tick(int64_t now, bool has_news)
{
	if (has_news || user_watch_has_news(&monitor->users))
		next_review = MIN(next_review, last_review + SHORTEST_REVIEW_PERIOD);
	bool reviews = now >= next_review || !samplers_have_settled(&samplers);
	bool has_restarted = false;
	if (reviews) {
		last_review = now;
		next_review = now + REVIEW_PERIOD - MIN(interval, LONGEST_PERIOD) / 2;
		has_restarted = samplers_tend(&samplers, now);
		now = clock_now();
		if (has_restarted)
			watchdog = (struct watchdog){ 0 };
		if (monitor->store)
			watchdog_update(&watchdog, monitor, now);
		monitor_snapshot(monitor, NULL);
		xid_counts_update(&xids, monitor->node);
		check_nvml(has_restarted, now);
		process_table_name_pods(&monitor->users.table,
					server_argument("container-logs").text);
	}
	pthread_mutex_lock(&lock);
	if (has_restarted)
		follow_restart(monitor->store);
	seen.taken = now = clock_now();
	seen.is_released = samplers.is_released;
	seen.snapshot.time = clock_wall();
	seen.snapshot.driver_answers = samplers.driver_answers;
	seen.snapshot.knows_xids = xid_counts_are_known(monitor->node);
	for (size_t i = 0; i < seen.snapshot.gpu_count; i++)
		observe_gpu(i, reviews, now);
	if (reviews)
		review_host();
	pthread_mutex_unlock(&lock);
	return next_tick(now);
}

enum rmt_status observations_start(struct rmt_error *err)
{
	interval = (int64_t)server_argument("interval").number;
	window_span = (int64_t)server_argument("window").number;
	seen.snapshot.start_time = clock_wall();
	seen.snapshot.is_simulated = host_access(SIMULATOR_MARK) == 0;
	return samplers_open(&samplers, err);
}

bool observations_have_settled(void)
{
	return samplers_have_settled(&samplers) && !monitor->users.table.names.sought.items &&
	       !worker_call_is_busy(&version_check.worker);
}

void observations_release(bool is_released)
{
	/* No command may start once the log says that the GPUs are free. */
	pthread_mutex_lock(&lock);
	seen.is_released = is_released;
	pthread_mutex_unlock(&lock);
	samplers_release(&samplers, is_released);
}

void observations_stop(void)
{
	worker_call_free(&version_check.worker);
	samplers_close(&samplers);
}

const struct observations *observations_lock(void)
{
	pthread_mutex_lock(&lock);
	return &seen;
}

void observations_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

bool observations_are_fresh(const struct observations *observations)
{
	return clock_now() - observations->taken <= STALE_AFTER;
}

void observations_take_snapshot(struct snapshot *out)
{
	const struct snapshot *latest = &observations_lock()->snapshot;
	bool is_fresh = observations_are_fresh(&seen);
	memcpy(out, latest,
	       offsetof(struct snapshot, gpus) + latest->gpu_count * sizeof(latest->gpus[0]));
	observations_unlock();
	for (size_t i = 0; !is_fresh && i < out->gpu_count; i++)
		reading_set_gaps(&out->gpus[i].reading, ALL_FIELDS, RMT_GAP_STALE);
}
