// SPDX-License-Identifier: MIT
#include "commands/diagnose/gsp_windows.h"

#include "command/gpu_rows.h"
#include "features/gsp/history_poll.h"
#include "features/gsp/profiling.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/rpc_profiler.h"
#include "runtime/worker/wakeup.h"

/* Each call costs kernel memory meanwhile, and reading them back takes time by their square. */
#define LONGEST_PROFILE (5 * SECOND)

const struct command_option window_option = {
	INTERVAL_OPTION,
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

struct window_run {
	struct invocation *call;
	const struct window_reader *reader;
	struct targets targets;
	int64_t length;
	uint64_t left; /* windows; 0 for no end */
	bool has_told_of_wrap;
	struct history_settings settings;
	struct worker_call pollers;
};

struct row *add_window_row(struct invocation *call, const struct window_view *view)
{
	if (view->gpu)
		return add_gpu_row(call, view->inventory, view->gpu, NULL);
	struct row *row = rows_add(&call->rows);
	row_set_text(&call->rows, row, "driver_version", view->inventory->driver_version);
	return row;
}

static void mark(const struct window_run *run)
{
	tap_answer(&(struct tap_event){ TAP_MOMENT }, 0);
	if (run->reader->mark)
		run->reader->mark(run->call, run->reader->context);
}

/* False once there is to be no further window. */
static bool emit(struct window_run *run, enum rmt_status *status, struct rmt_error *err)
{
	struct invocation *call = run->call;
	int64_t time = clock_wall();
	for (size_t i = 0; i < call->rows.count; i++)
		call->rows.items[i]->time = time;
	*status = invocation_emit(call, err);
	return !*status && !call->is_closed && --run->left != 0 && !wakeup_was_interrupted();
}

static enum rmt_status profile_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct window_run *run = args->context;
	return profile_rpcs(run->length, args->result, err);
}

static enum rmt_status profile_once(struct window_run *run, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { profile_in_worker,
						      sizeof(struct rpc_summary) };
	struct worker_call workers = { 0 };
	const struct time_limits limits = { run->length + run->call->caller.limits.answer };
	enum rmt_status status = worker_call_run(&workers, &kind, run, limits, err);
	if (!status) {
		const struct window_view view = { &run->targets.inventory, NULL,
						  worker_call_result(&workers, 0) };
		mark(run);
		run->reader->fill(run->call, &view, run->reader->context);
		if (!view.summary->all_calls.count && !run->call->report.stream)
			remark(run->call, NULL,
			       "the profiler saw no call: the GPUs are idle, or run no GSP "
			       "firmware; rmtool gsp firmware tells which");
	}
	worker_call_free(&workers);
	return status;
}

/* All GPUs add to one list, which has no lock. Those that we may not open count too. */
static bool profiler_is_safe(const struct window_run *run)
{
	return run->targets.inventory.count <= 1;
}

static enum rmt_status read_profiler(struct window_run *run, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (const struct field *field = gpu_fields; field->name; field++)
		if (run->call->report.format == FORMAT_TABLE)
			invocation_hide(run->call, field->name);
	if (!profiler_is_safe(run) && !argument(run->call, &force_profiler_option).given)
		return fail(
			err, RMT_ERR_NOT_SUPPORTED,
			"the driver's profiler can crash the kernel of a host with several "
			"GPUs, as this one has; run as root without --profiler, or add --force");
	mark(run);
	do
		status = profile_once(run, err);
	while (!status && emit(run, &status, err));
	return status;
}

static bool profiler_would_do(const struct window_run *run, enum rmt_status of_history)
{
	return profiler_is_safe(run) &&
	       (of_history == RMT_ERR_NO_PERMISSION || of_history == RMT_ERR_NOT_SUPPORTED) &&
	       rpc_profiler_exists(rm_abi_for(run->targets.inventory.driver_version));
}

/* Waits for the summaries of a window. Returns the positions of the GPUs that have newly failed. */
static uint32_t await_window(struct window_run *run)
{
	uint32_t failed = 0;
	worker_call_wait(&run->pollers);
	FOR_EACH_BIT(position, run->pollers.positions) {
		struct rmt_error *error = &run->targets.errors[position];
		if (error->status)
			continue;
		const struct history_result *result =
			worker_call_reply(&run->pollers, position, error);
		bool is_about_history = result && result->has_gsp;
		enum rmt_state state = state_of_status(error->status);
		bool is_only_refused = state == RMT_STATE_DENIED && is_about_history;
		run->targets.inventory.gpus[position].state =
			is_only_refused ? RMT_STATE_OK : state;
		if (is_about_history && profiler_would_do(run, error->status))
			text_append(error->message, sizeof(error->message),
				    "; --profiler, without -d, counts the calls in another way");
		failed |= error->status ? BIT(position) : 0;
	}
	return failed;
}

/* Returns whether any GPU still answers. */
static bool fill_rows(struct window_run *run)
{
	bool has_answer = false;
	FOR_EACH_BIT(position, run->targets.chosen) {
		struct window_view view = { &run->targets.inventory,
					    &run->targets.inventory.gpus[position], NULL,
					    targets_gap(&run->targets, position) };
		const struct history_result *result = worker_call_result(&run->pollers, position);
		view.summary = result ? &result->summary : NULL;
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

static enum rmt_status follow_histories(struct window_run *run, struct rmt_error *err)
{
	struct targets *targets = &run->targets;
	enum rmt_status status = RMT_OK;
	bool has_answer = false;
	await_window(run);
	targets_complain_briefly(&run->call->caller, targets);
	FOR_EACH_BIT(position, targets->chosen)
		remark_asleep(&run->call->caller, &targets->inventory.gpus[position]);
	mark(run);
	FOR_EACH_BIT(position, targets->chosen)
		has_answer |= worker_call_result(&run->pollers, position) != NULL;
	/* With a mark, the reader has something of its own to measure. */
	if (!run->settings.keeps_polling || (!has_answer && !run->reader->mark)) {
		fill_rows(run);
		return invocation_emit(run->call, err);
	}
	int64_t tick = clock_now();
	do {
		/* Ticks that passed while the output was blocked are skipped, not made up. */
		tick += ((clock_now() - tick) / run->length + 1) * run->length;
		if (!wakeup_sleep_until(tick))
			break;
		worker_call_ask(&run->pollers, NULL, run->call->caller.limits);
		uint32_t failed = await_window(run);
		FOR_EACH_BIT(position, failed)
			complain(run->call, &targets->inventory.gpus[position],
				 &targets->errors[position]);
		mark(run);
		has_answer = fill_rows(run);
	} while (emit(run, &status, err) && (has_answer || run->reader->mark));
	return status;
}

/* A dump holds the driver's API lock, so all GPUs share one rate. Each window needs one of each. */
static void set_pace(struct window_run *run, int gpu_count)
{
	struct history_settings *settings = &run->settings;
	settings->poll_period =
		(int64_t)argument(run->call, &poll_option).number * MAX(gpu_count, 1);
	if (run->left != 1 && run->length < settings->poll_period) {
		run->length = settings->poll_period;
		remark(run->call, NULL,
		       formatted("each window lasts %s, since reading a history stalls the driver "
				 "for all "
				 "GPUs; a shorter --poll allows shorter ones",
				 duration_text(run->length).text)
			       .text);
	}
	settings->window = run->length;
}

static enum rmt_status read_histories(struct window_run *run, bool keeps_polling,
				      struct rmt_error *err)
{
	struct invocation *call = run->call;
	struct targets *targets = &run->targets;
	run->settings = (struct history_settings){ run->reader->by_function, keeps_polling };
	uint32_t positions = 0;
	if (wanted_labels(call) && targets_identify(&call->caller, targets, targets->chosen, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		if (can_be_asked(&call->caller, &targets->inventory.gpus[position], true))
			positions |= BIT(position);
	}
	set_pace(run, __builtin_popcount(positions));
	enum rmt_status status = worker_call_start_each(&run->pollers, &history_poll_kind,
							&run->settings, targets->inventory.gpus,
							positions, call->caller.limits, err);
	if (!status)
		status = follow_histories(run, err);
	worker_call_free(&run->pollers);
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
	struct window_run run = { .call = call,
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
	if (targets_find(&call->caller, &run.targets, err) || require_rm(&run.targets, err))
		return err->status;
	if (profiles)
		return run.targets.driver_answers ? read_profiler(&run, err) : RMT_OK;
	return read_histories(&run, repeats || reader->needs_a_window, err);
}
