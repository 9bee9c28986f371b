// SPDX-License-Identifier: MIT
#include "commands/diagnose/gsp_windows.h"

#include <stdlib.h>

#include "command/gpu_rows.h"
#include "features/gsp/profiling.h"
#include "features/gsp/rpc_watch.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/rpc_profiler.h"
#include "runtime/worker/wakeup.h"

/* Each call costs kernel memory meanwhile, and reading them back takes time by their square. */
#define LONGEST_PROFILE (5 * SECOND)

const struct command_option window_option = {
	.name = "interval",
	.key = 'i',
	.type = OPTION_DURATION,
	.least = 10 * MILLISECOND,
	.most = 60 * SECOND,
	.help = "Go on, with rows for each window of this length, such as 1s",
};

const struct command_option poll_option = {
	.name = "poll",
	.type = OPTION_DURATION,
	.initial = "500ms",
	.least = 5 * MILLISECOND,
	.most = 60 * SECOND,
	.help = "Mean time between reads of any GPU's history, each of which stalls all GPUs",
};

const struct command_option profiler_option = {
	.name = "profiler",
	.help = "Use the driver's profiler, on a host with one GPU",
};

const struct command_option force_profiler_option = {
	.name = "force",
	.is_local = true,
	.help = "Use it on a host with several GPUs too, where it can crash the kernel",
};

struct run {
	struct invocation *call;
	const struct window_reader *reader;
	struct targets targets;
	int64_t length;
	uint64_t left; /* windows; 0 for no end */
	bool has_told_of_wrap;
};

struct row *add_window_row(struct invocation *call, const struct window_view *view)
{
	if (view->gpu)
		return add_gpu_row(call, view->inventory, view->gpu, NULL);
	struct row *row = rows_add(&call->rows);
	row_set_text(&call->rows, row, "driver_version", view->inventory->driver_version);
	return row;
}

static void mark(const struct run *run)
{
	tap_answer(&(struct tap_event){ TAP_MOMENT }, 0);
	if (run->reader->mark)
		run->reader->mark(run->call, run->reader->context);
}

/* False once there is to be no further window. */
static bool emit(struct run *run, enum rmt_status *status, struct rmt_error *err)
{
	struct invocation *call = run->call;
	int64_t time = clock_wall();
	for (size_t i = 0; i < call->rows.count; i++)
		call->rows.items[i]->time = time;
	*status = invocation_emit(call, err);
	return !*status && !call->is_closed && --run->left != 0 && !wakeup_was_interrupted();
}

static enum rmt_status profile_kind(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct run *run = args->context;
	return profile_rpcs(run->length, args->result, err);
}

static enum rmt_status profile_once(struct run *run, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { profile_kind, sizeof(struct rpc_summary) };
	struct worker_calls calls = { .kind = &kind, .context = run, .count = 1 };
	int64_t deadline = run->length + (int64_t)argument(run->call, &deadline_option).number;
	enum rmt_status status = worker_calls_run(&calls, deadline, deadline, err);
	if (!status && calls.items[0].error.status) {
		*err = calls.items[0].error;
		status = err->status;
	}
	if (!status) {
		const struct window_view view = { &run->targets.inventory, NULL,
						  calls.items[0].result };
		mark(run);
		run->reader->fill(run->call, &view, run->reader->context);
		if (!view.summary->all_calls.count && !run->call->report.stream)
			remark(run->call, NULL,
			       "the profiler saw no call: the GPUs are idle, or run no GSP "
			       "firmware; rmtool gsp firmware tells which");
	}
	worker_calls_free(&calls);
	return status;
}

/* All GPUs add to one list, which has no lock. Those that we may not open count too. */
static bool profiler_is_safe(const struct run *run)
{
	return run->targets.inventory.count <= 1;
}

static enum rmt_status read_profiler(struct run *run, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (const struct field *field = gpu_fields; field->name; field++)
		if (run->call->report.format == FORMAT_TABLE)
			invocation_hide(run->call, field->name);
	if (!profiler_is_safe(run) && !argument(run->call, &force_profiler_option).given)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "the driver's profiler can crash the kernel of a host with several "
			    "GPUs, as "
			    "this one has; run as root without --profiler, or add --force");
	mark(run);
	do
		status = profile_once(run, err);
	while (!status && emit(run, &status, err));
	return status;
}

static bool profiler_would_do(const struct run *run, const struct rpc_follower *follower)
{
	const char *version = run->targets.inventory.driver_version;
	return profiler_is_safe(run) && follower->is_about_history &&
	       (follower->error.status == RMT_ERR_NO_PERMISSION ||
		follower->error.status == RMT_ERR_NOT_SUPPORTED) &&
	       rpc_profiler_exists(rm_abi_for(version));
}

/* Returns the positions of the GPUs that have failed since the last time. */
static uint32_t take_errors(struct run *run, const struct rpc_watch *watch)
{
	uint32_t failed = 0;
	for (const struct rpc_follower *follower = watch->followers;
	     follower < watch->followers + watch->count; follower++) {
		size_t position = follower->gpu - run->targets.inventory.gpus;
		struct rmt_error *error = &run->targets.errors[position];
		enum rmt_state state = state_of_status(follower->error.status);
		if (error->status)
			continue;
		*error = follower->error;
		bool is_only_refused = state == RMT_STATE_DENIED && follower->is_about_history;
		run->targets.inventory.gpus[position].state =
			is_only_refused ? RMT_STATE_OK : state;
		if (profiler_would_do(run, follower))
			text_append(error->message, sizeof(error->message),
				    "; --profiler, without -d, counts the calls in another way");
		failed |= error->status ? BIT(position) : 0;
	}
	return failed;
}

/* Returns whether any GPU still answers. */
static bool fill_rows(struct run *run, const struct rpc_watch *watch)
{
	bool has_answer = false;
	FOR_EACH_BIT(position, run->targets.chosen) {
		struct window_view view = { &run->targets.inventory,
					    &run->targets.inventory.gpus[position], NULL,
					    targets_gap(&run->targets, position) };
		for (size_t i = 0; i < watch->count; i++)
			if (watch->followers[i].gpu == view.gpu)
				view.summary = watch->followers[i].summary;
		run->reader->fill(run->call, &view, run->reader->context);
		has_answer |= view.summary != NULL;
		if (view.summary && view.summary->calls.wrapped && !run->has_told_of_wrap) {
			remark(run->call, view.gpu,
			       "its history wrapped between two polls, so calls were missed; "
			       "rates are of the time in which none was, and --poll reads more "
			       "often");
			run->has_told_of_wrap = true;
		}
	}
	return has_answer;
}

static enum rmt_status follow_histories(struct run *run, struct rpc_watch *watch,
					struct rmt_error *err)
{
	struct targets *targets = &run->targets;
	enum rmt_status status = RMT_OK;
	bool has_answer = false;
	rpc_watch_collect(watch);
	take_errors(run, watch);
	targets_complain_briefly(run->call, targets);
	FOR_EACH_BIT(position, targets->chosen)
		remark_asleep(run->call, &targets->inventory.gpus[position]);
	mark(run);
	for (size_t i = 0; i < watch->count; i++)
		has_answer |= watch->followers[i].summary != NULL;
	/* With a mark, the reader has something of its own to measure. */
	if (!watch->keeps_polling || (!has_answer && !run->reader->mark)) {
		fill_rows(run, watch);
		return invocation_emit(run->call, err);
	}
	int64_t tick = clock_now();
	do {
		/* Ticks that passed while the output was blocked are skipped, not made up. */
		tick += ((clock_now() - tick) / run->length + 1) * run->length;
		if (!rpc_watch_sleep_until(watch, tick))
			break;
		rpc_watch_collect(watch);
		uint32_t failed = take_errors(run, watch);
		FOR_EACH_BIT(position, failed)
			complain(run->call, &targets->inventory.gpus[position],
				 &targets->errors[position]);
		mark(run);
		has_answer = fill_rows(run, watch);
	} while (emit(run, &status, err) && (has_answer || run->reader->mark));
	return status;
}

/* A dump holds the driver's API lock, so all GPUs share one rate. Each window needs one of each. */
static void set_pace(struct run *run, struct rpc_watch *watch)
{
	watch->poll_period =
		(int64_t)(argument(run->call, &poll_option).number * MAX(watch->count, 1));
	if (run->left != 1 && run->length < watch->poll_period) {
		char length[32];
		char line[160];
		run->length = watch->poll_period;
		format_duration(length, sizeof(length), run->length);
		text_format(
			line, sizeof(line),
			"each window lasts %s, since reading a history stalls the driver for all "
			"GPUs; a shorter --poll allows shorter ones",
			length);
		remark(run->call, NULL, line);
	}
	watch->window = run->length;
}

static enum rmt_status read_histories(struct run *run, bool keeps_polling, struct rmt_error *err)
{
	struct invocation *call = run->call;
	struct targets *targets = &run->targets;
	struct rpc_watch watch = { run->reader->by_function, keeps_polling };
	enum rmt_status status = wanted_labels(call)
					 ? targets_identify(call, targets, targets->chosen, err)
					 : RMT_OK;
	if (status)
		return status;
	FOR_EACH_BIT(position, targets->chosen) {
		if (can_be_asked(call, &targets->inventory.gpus[position], true))
			watch.followers[watch.count++].gpu = &targets->inventory.gpus[position];
	}
	set_pace(run, &watch);
	status = rpc_watch_start(&watch, (int64_t)argument(call, &deadline_option).number,
				 (int64_t)argument(call, &start_deadline_option).number, err);
	if (!status)
		status = follow_histories(run, &watch, err);
	rpc_watch_free(&watch);
	return status;
}

enum rmt_status read_windows(struct invocation *call, const struct window_reader *reader,
			     struct rmt_error *err)
{
	struct argument length = argument(call, &window_option);
	struct argument count = argument(call, &count_option);
	bool profiles = argument(call, &profiler_option).given;
	bool repeats = length.given || count.given;
	call->report.stream &= repeats;
	struct run run = { .call = call,
			   .reader = reader,
			   .length = length.given ? (int64_t)length.number : SECOND,
			   .left = call->report.stream ? count.number : 1 };
	if (profiles && argument(call, &device_option).given)
		return fail(err, RMT_ERR_ARGUMENT,
			    "--profiler cannot tell GPUs apart, so it does not go with --device");
	if (profiles && run.length > LONGEST_PROFILE)
		return fail(err, RMT_ERR_ARGUMENT,
			    "with --profiler, --interval is at most %d s, since each call takes "
			    "kernel memory meanwhile",
			    (int)(LONGEST_PROFILE / SECOND));
	if (call->report.stream)
		wakeup_catch_interrupts();
	enum rmt_status status = targets_find(call, &run.targets, err);
	if (!status)
		status = require_rm(&run.targets, err);
	if (status)
		return status;
	if (profiles)
		return run.targets.driver_answers ? read_profiler(&run, err) : RMT_OK;
	return read_histories(&run, repeats || reader->needs_a_window, err);
}
