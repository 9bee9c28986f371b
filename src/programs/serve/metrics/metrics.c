// SPDX-License-Identifier: MIT
#include "programs/serve/metrics/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/clock_reasons.h"
#include "programs/serve/http/access.h"
#include "programs/serve/metrics/dcgm.h"
#include "programs/serve/modules.h"
#include "programs/serve/observations.h"
#include "programs/serve/server.h"

/* Declares `at`, and runs the next statement for each GPU. */
#define FOR_EACH_GPU(seen)                                                \
	for (struct both at = { (seen)->snapshot.gpus, (seen)->records }; \
	     at.gpu < (seen)->snapshot.gpus + (seen)->snapshot.gpu_count; at.gpu++, at.record++)

struct both {
	const struct gpu_snapshot *gpu;
	const struct gpu_record *record;
};

static char reading_names[RMT_FIELD_COUNT][METRIC_NAME_SIZE];
static const struct field *readings[RMT_FIELD_COUNT];
static char window_names[WINDOW_COUNT][METRIC_NAME_SIZE];
static char window_helps[WINDOW_COUNT][192];
static char reason_labels[64][64];
static char state_labels[STATE_COUNT][24];
static bool has_dcgm_names;

void metrics_prepare(void)
{
	has_dcgm_names = server_argument("dcgm-names").given;
	FOR_EACH_FIELD(field, MONITORED_FIELDS) {
		readings[field] = reading_field(field);
		metric_name(reading_names[field], "gpu", readings[field]);
	}
	for (size_t i = 0; i < WINDOW_COUNT; i++) {
		text_format(window_names[i], METRIC_NAME_SIZE, "rmtool_gpu_window_%s",
			    reading_names[window_fields[i]] + strlen("rmtool_gpu_"));
		text_format(window_helps[i], sizeof(window_helps[i]), "%s, over the last %s",
			    readings[window_fields[i]]->help,
			    duration_text((int64_t)server_argument("window").number).text);
	}
	for (unsigned bit = 0; bit < COUNT(reason_labels); bit++) {
		char name[REASON_LIST_SIZE];
		clock_reasons_list(BIT(bit), ",", name);
		text_format(reason_labels[bit], sizeof(reason_labels[bit]),
			    "clocks_event_reason_names=\"%s\",", name);
	}
	for (unsigned state = 0; state < STATE_COUNT; state++)
		text_format(state_labels[state], sizeof(state_labels[state]), "state=\"%s\",",
			    snapshot_state_name(state));
}

static void put_one(struct exposition *out, struct family family, uint64_t number)
{
	exposition_begin(out, family);
	exposition_put(out, NO_LABELS, NO_LABELS, UNIT_NONE, number);
}

static void put_host(struct exposition *out, const struct observations *seen)
{
	const struct snapshot *snapshot = &seen->snapshot;
	exposition_begin(out, GAUGE("build_info", "Always 1; the label holds rmtool's version"));
	exposition_put(out, SPELLED("version=\"" RMTOOL_VERSION "\","), NO_LABELS, UNIT_NONE, 1);
	put_one(out, GAUGE("driver_up", "The driver has listed its GPUs"),
		snapshot->driver_answers);
	put_one(out, GAUGE("host_health", HEALTH_SCALE), snapshot->host_health.verdict);
	exposition_begin(out, GAUGE("host_health_cause", "Why the host's health is not ok"));
	if (snapshot->host_health.verdict != VERDICT_OK)
		exposition_put(out, seen->host_health_labels, NO_LABELS, UNIT_NONE, 1);
	put_one(out, GAUGE("kernel_log_up", "The kernel log can be read, so Xids are known"),
		snapshot->knows_xids);
	put_one(out, GAUGE("gpus", "GPUs that are served, up or down"), snapshot->gpu_count);
	exposition_begin(out, COUNTER("serve_refusals_total", "Requests and connections refused"));
	for (enum rebuff rebuff = 0; rebuff < REBUFF_COUNT; rebuff++)
		exposition_put(out, SPELLED(rebuff_labels[rebuff]), NO_LABELS, UNIT_NONE,
			       rebuff_count(rebuff));
	put_one(out,
		COUNTER("serve_log_dropped_lines_total",
			"Lines lost to a log that was not being read"),
		log_dropped_lines());
}

static void put_states(struct exposition *out, const struct observations *seen)
{
	exposition_begin(out, GAUGE("gpu_info", "Always 1; the labels hold the description"));
	FOR_EACH_GPU(seen)
		exposition_put(out, at.record->labels, at.record->description, UNIT_NONE, 1);
	exposition_begin(out,
			 GAUGE("gpu_up",
			       "0 if the GPU is lost, hung or denied, or its sampler has stopped"));
	FOR_EACH_GPU(seen) {
		if (at.gpu->state < STATE_STARTING)
			exposition_put(out, at.record->labels, NO_LABELS, UNIT_NONE,
				       !state_is_down(at.gpu->state));
	}
	exposition_begin(out,
			 GAUGE("gpu_state",
			       "ok, asleep, lost, hung, denied, stalled, starting or released"));
	FOR_EACH_GPU(seen)
		exposition_put(out, at.record->labels, SPELLED(state_labels[at.gpu->state]),
			       UNIT_NONE, 1);
	exposition_begin(out, GAUGE("gpu_health", HEALTH_SCALE));
	FOR_EACH_GPU(seen)
		exposition_put(out, at.record->labels, NO_LABELS, UNIT_NONE,
			       at.gpu->health.verdict);
	exposition_begin(out, GAUGE("gpu_health_cause", "Why the GPU's health is not ok"));
	FOR_EACH_GPU(seen) {
		if (at.gpu->health.verdict != VERDICT_OK)
			exposition_put(out, at.record->labels, at.record->health_labels, UNIT_NONE,
				       1);
	}
}

static void put_readings(struct exposition *out, const struct observations *seen)
{
	FOR_EACH_FIELD(i, MONITORED_FIELDS) {
		const struct field *field = readings[i];
		exposition_begin(out, (struct family){ reading_names[i], field->help,
						       field->role == ROLE_COUNTER });
		FOR_EACH_GPU(seen) {
			if (!at.gpu->reading.gap[i])
				exposition_put_field(out, at.record->labels, NO_LABELS, field,
						     at.gpu->reading.value[i]);
		}
	}
	exposition_begin(out, GAUGE("gpu_clocks_event_reason_names",
				    "Why the clocks are held down, by name"));
	FOR_EACH_GPU(seen) {
		const struct rmt_reading *reading = &at.gpu->reading;
		uint64_t mask = reading->value[RMT_CLOCKS_EVENT_REASONS];
		for (; mask && !reading->gap[RMT_CLOCKS_EVENT_REASONS]; mask &= mask - 1)
			exposition_put(out, at.record->labels,
				       SPELLED(reason_labels[__builtin_ctzll(mask)]), UNIT_NONE, 1);
	}
	exposition_begin(out, COUNTER("gpu_read_errors_total",
				      "Failed reads so far; gaps and silent NVLinks do not count"));
	FOR_EACH_GPU(seen)
		exposition_put(out, at.record->labels, NO_LABELS, UNIT_NONE,
			       at.gpu->reading.read_errors);
}

static void put_windows(struct exposition *out, const struct observations *seen)
{
	for (size_t i = 0; i < WINDOW_COUNT; i++) {
		const struct field *field = readings[window_fields[i]];
		exposition_begin(out, (struct family){ window_names[i], window_helps[i] });
		FOR_EACH_GPU(seen) {
			struct label_list labels = at.record->labels;
			struct tally tally = window_sum_up(&at.record->windows[i]);
			/* The past of a GPU that has fallen silent would pass for its present. */
			if (!tally.count || at.gpu->reading.gap[window_fields[i]])
				continue;
			int64_t half = (tally.sum < 0 ? -tally.count : tally.count) / 2;
			exposition_put_field(out, labels, SPELLED("stat=\"min\","), field,
					     tally.least);
			exposition_put_field(out, labels, SPELLED("stat=\"mean\","), field,
					     (tally.sum + half) / tally.count);
			exposition_put_field(out, labels, SPELLED("stat=\"max\","), field,
					     tally.most);
		}
	}
}

static void put_xids(struct exposition *out, const struct observations *seen, bool as_times)
{
	FOR_EACH_GPU(seen) {
		for (size_t i = 0; i < at.gpu->xid_count; i++) {
			const struct xid_count *xid = &at.gpu->xids[i];
			char label[24];
			text_format(label, sizeof(label), "xid=\"%" PRIu32 "\",", xid->code);
			exposition_put(out, at.record->labels, SPELLED(label),
				       as_times ? UNIT_NANOSECONDS : UNIT_NONE,
				       as_times ? (uint64_t)xid->last_time : xid->count);
		}
	}
}

enum job_metric {
	JOB_PROCESSES,
	JOB_MEMORY,
	JOB_UTILIZATION,
	JOB_ENERGY,
};

static void put_job(struct exposition *out, const struct gpu_record *record,
		    const struct job_account *job, enum job_metric metric)
{
	struct label_list labels = record->labels;
	bool is_current = record->jobs.is_current;
	if (metric == JOB_PROCESSES && is_current)
		exposition_put(out, labels, job->labels, UNIT_NONE, job->processes);
	else if (metric == JOB_MEMORY && is_current && !job->lacks_memory)
		exposition_put(out, labels, job->labels, UNIT_BYTES, job->memory_bytes);
	else if (metric == JOB_UTILIZATION && is_current && !job->lacks_utilization)
		exposition_put(out, labels, job->labels, UNIT_PERCENT,
			       MIN(job->utilization_percent, 100));
	else if (metric == JOB_ENERGY && record->jobs.has_energy)
		exposition_put(out, labels, job->labels, UNIT_MILLIJOULES, job->energy_mj);
}

static void put_jobs(struct exposition *out, const struct observations *seen)
{
	const struct family families[] = {
		[JOB_PROCESSES] = GAUGE("job_processes", "The job's processes on this GPU"),
		[JOB_MEMORY] = GAUGE("job_mem_used_bytes", "Video memory that the job holds"),
		[JOB_UTILIZATION] = GAUGE("job_utilization_ratio",
					  "The job's share of the GPU's time, over about 10 s"),
		[JOB_ENERGY] = COUNTER("job_estimated_energy_joules_total",
				       "An estimate: the GPU's energy, split by utilisation"),
	};
	for (enum job_metric metric = 0; metric < COUNT(families); metric++) {
		exposition_begin(out, families[metric]);
		FOR_EACH_GPU(seen) {
			for (size_t i = 0; i < at.record->jobs.count; i++)
				put_job(out, at.record, &at.record->jobs.jobs[i], metric);
		}
	}
	exposition_begin(out, GAUGE("gpu_processes", "Processes that work on the GPU"));
	FOR_EACH_GPU(seen) {
		/* A GPU whose jobs are hidden must not pass for a free one. */
		const struct job_book *jobs = &at.record->jobs;
		if (jobs->is_current && (jobs->process_count || !jobs->may_miss_jobs))
			exposition_put(out, at.record->labels, NO_LABELS, UNIT_NONE,
				       jobs->process_count);
	}
}

static void put_energy(struct exposition *out, const struct observations *seen)
{
	exposition_begin(out, COUNTER("gpu_observed_energy_joules_total",
				      "Energy since the server started: the jobs' estimates and "
				      "the unassigned energy add up to it"));
	FOR_EACH_GPU(seen) {
		if (at.record->jobs.has_energy)
			exposition_put(out, at.record->labels, NO_LABELS, UNIT_MILLIJOULES,
				       at.record->jobs.observed_mj);
	}
	exposition_begin(
		out,
		COUNTER("gpu_unassigned_energy_joules_total",
			"Energy used while no visible job worked, or by jobs that have ended"));
	FOR_EACH_GPU(seen) {
		if (!at.record->jobs.has_energy)
			continue;
		const char *rest =
			at.record->jobs.may_miss_jobs ? "reason=\"unknown\"," : "reason=\"idle\",";
		exposition_put(out, at.record->labels, SPELLED(rest), UNIT_MILLIJOULES,
			       at.record->jobs.idle_mj);
		exposition_put(out, at.record->labels, SPELLED("reason=\"finished\","),
			       UNIT_MILLIJOULES, at.record->jobs.finished_mj);
	}
}

static void put_all(struct exposition *out, const struct observations *seen)
{
	put_host(out, seen);
	put_states(out, seen);
	put_readings(out, seen);
	put_windows(out, seen);
	exposition_begin(out, COUNTER("gpu_xid_errors_total", "Xids since the server started"));
	put_xids(out, seen, false);
	exposition_begin(out, GAUGE("gpu_xid_last_timestamp_seconds",
				    "When the kernel last logged this Xid"));
	put_xids(out, seen, true);
	put_jobs(out, seen);
	put_energy(out, seen);
	if (has_dcgm_names)
		dcgm_put(out, seen);
}

enum rmt_status metrics_render(struct body *out, struct rmt_error *err)
{
	static _Atomic size_t last_size;
	const struct observations *seen = observations_lock();
	bool is_fresh = observations_are_fresh(seen);
	struct exposition exposition = { .is_simulated = seen->snapshot.is_simulated,
					 .capacity = last_size + 4 * KIB };
	if (is_fresh)
		put_all(&exposition, seen);
	observations_unlock();
	modules_put_metrics(&exposition);
	if (!is_fresh || exposition.out_of_memory) {
		free(exposition.text);
		return fail(err, RMT_ERR_BUSY, is_fresh ? "out of memory" : "sampling has stalled");
	}
	last_size = exposition.length;
	*out = (struct body){ exposition.text, exposition.length };
	return RMT_OK;
}

void metrics_free(void *bytes)
{
	free(bytes);
}
