// SPDX-License-Identifier: MIT
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "features/selftest/check.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/telemetry/nvml_rule.h"
#include "runtime/worker/targets.h"

struct selftest {
	struct invocation *call;
	struct targets targets;
	const struct check *check;
	const char *smi;
	unsigned counts[CHECK_SKIP + 1];
	struct worker_call openers; /* of the check `open`, which hold the GPUs until the end */
};

static const char *next_name(const char *list)
{
	const char *comma = strchr(list, ',');
	return comma ? comma + 1 : NULL;
}

static bool names(const char *item, const struct check *check)
{
	size_t length = strcspn(item, ",");
	return strlen(check->name) == length && strncmp(item, check->name, length) == 0;
}

static enum rmt_status check_names(const char *list, struct rmt_error *err)
{
	for (; list; list = next_name(list)) {
		char name[64];
		text_format(name, sizeof(name), "%.*s", (int)strcspn(list, ","), list);
		struct text_nearest nearest = { .typed = name };
		const struct check *const *check = checks;
		for (; *check && !names(list, *check); check++)
			text_nearest_offer(&nearest, (*check)->name);
		if (!*check)
			return fail(
				err, RMT_ERR_ARGUMENT, "unknown check '%s'%s", name,
				text_suggestion(&nearest, "a run without --check shows them").text);
	}
	return RMT_OK;
}

static const struct command_option active_option = {
	.name = "active",
	.help = "Also create objects and run small jobs, and free them all",
};

static const struct command_option check_option = {
	.name = "check",
	TAKES_TEXT("A,B"),
	.check = check_names,
	.help = "Run only these checks",
};

static const struct command_option smi_option = {
	.name = "smi",
	TAKES_TEXT("PROGRAM"),
	.help = "The nvidia-smi to compare with, if not the one on the PATH",
};

static const struct field check_fields[] = {
	{ "check", NULL, "Name of the check", FIELD_TEXT, .role = ROLE_KEY },
	{ "index", "GPU", "The GPU; missing in a check of the host", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ "pci_address", NULL, "Its PCI address", FIELD_TEXT, .role = ROLE_KEY },
	{ "result", NULL, "pass, fail or skip", FIELD_TEXT, .role = ROLE_GAUGE },
	{ "why", NULL, "What was found, or why it was skipped", FIELD_TEXT },
	{ "evidence", NULL, "The raw figures, as name=value", FIELD_TEXT },
	{ 0 },
};

static void add_row(struct selftest *test, const struct gpu *gpu, enum check_result result,
		    const char *why, const char *evidence)
{
	static const char *const results[] = { "pass", "fail", "skip" };
	struct rows *rows = &test->call->rows;
	struct row *row = rows_add(rows);
	row_set_text(rows, row, "check", test->check->name);
	row_set_text(rows, row, "result", results[result]);
	row_set_text(rows, row, "why", why);
	row_set_text(rows, row, "evidence", evidence);
	if (gpu) {
		row_set(rows, row, "index", gpu->index);
		set_pci_fields(test->call, row, gpu->address);
	}
	test->counts[result]++;
}

static enum rmt_status check_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct selftest *test = args->context;
	const struct probe probe = { args->gpu,
				     args->device,
				     args->watch,
				     test->smi,
				     args->result,
				     err,
				     test->call->caller.allows_untested_driver,
				     &test->targets.inventory,
				     test->targets.chosen };
	return check_run(test->check, &probe);
}

/* Keeps what the check has opened until the self-test ends. */
static enum rmt_status check_and_hold(const struct worker_call_args *args, struct rmt_error *err)
{
	err->status = check_in_worker(args, err);
	worker_reply(args, err);
	worker_await_request(args, NEVER);
	return RMT_OK;
}

static void add_outcome(struct selftest *test, const struct gpu *checked,
			const struct worker_call *workers, size_t position)
{
	struct rmt_error error;
	const struct check_outcome *finding = worker_call_reply(workers, position, &error);
	enum rmt_status status = error.status;
	if (!status) {
		add_row(test, checked, finding->result, finding->why, finding->evidence);
		return;
	}
	bool cannot_run = status == RMT_ERR_NOT_SUPPORTED || rm_sandbox_refused(&error);
	add_row(test, checked, cannot_run ? CHECK_SKIP : CHECK_FAIL, error.message,
		finding ? finding->evidence : "");
	enum rmt_state state = state_of_status(status);
	/* A refused control fails one check, but a node that will not open stops them all. */
	if (state == RMT_STATE_OK || (state == RMT_STATE_DENIED && error.code))
		return;
	complain(test->call, checked, &error);
	for (size_t i = 0; i < test->targets.inventory.count; i++) {
		struct gpu *gpu = &test->targets.inventory.gpus[i];
		if (!checked || gpu == checked) {
			gpu->state = state;
			gpu->is_unreachable = true;
		}
	}
}

/* NULL if the check can run. */
static const char *reason_to_skip(const struct selftest *test, const struct gpu *gpu, char why[96])
{
	const struct check *check = test->check;
	const struct inventory *inventory = &test->targets.inventory;
	bool wakes = test->call->caller.wakes;
	if (check->is_active && !argument(test->call, &active_option).given)
		return "it creates objects; --active allows that";
	if (check->needs_one_gpu && inventory->count > 1 &&
	    !argument(test->call, &check_option).given)
		return "with several GPUs, a flaw in the driver lets it crash the kernel";
	if (!gpu)
		return NULL;
	if (gpu->state == RMT_STATE_ASLEEP && !wakes)
		return "the GPU is asleep; --wake wakes it";
	if (gpu->is_unreachable) {
		text_format(why, 96, "the GPU is %s", rmt_state_name(gpu->state));
		return why;
	}
	if (check_needs_rm(check) && !inventory->has_rm)
		return "this driver is too old for rmtool to ask it directly";
	enum rmt_state state = RMT_STATE_OK;
	const struct gpu *other =
		check->touches_all_gpus ? find_untouchable_gpu(inventory, wakes, &state) : NULL;
	if (other) {
		text_format(why, 96, "it would touch GPU %d, which is %s", other->index,
			    rmt_state_name(state));
		return why;
	}
	return NULL;
}

/* A check that is not shown runs for its effect, and gets a row only if it fails. */
static enum rmt_status run_check(struct selftest *test, bool is_shown, struct rmt_error *err)
{
	const struct check *check = test->check;
	bool holds = check == &open_check;
	const struct worker_call_kind kind = { holds ? check_and_hold : check_in_worker,
					       sizeof(struct check_outcome), check->opens_gpu };
	struct worker_call passing = { 0 };
	struct worker_call *workers = holds ? &test->openers : &passing;
	const struct gpu *gpus = check->of_host ? NULL : test->targets.inventory.gpus;
	uint32_t positions = gpus ? test->targets.chosen : BIT(0);
	uint32_t to_run = 0;
	const char *skips[RMT_MAX_GPUS] = { 0 };
	char why[RMT_MAX_GPUS][96];
	FOR_EACH_BIT(position, positions) {
		skips[position] =
			reason_to_skip(test, gpus ? &gpus[position] : NULL, why[position]);
		to_run |= skips[position] ? 0 : BIT(position);
	}
	struct time_limits limits = test->call->caller.limits;
	limits.answer += check->duration;
	limits.start += check->duration;
	if (worker_call_start_each(workers, &kind, test, gpus, to_run, limits, err))
		return RMT_ERR_FAILED;
	worker_call_wait(workers);
	FOR_EACH_BIT(position, positions) {
		const struct gpu *gpu = gpus ? &gpus[position] : NULL;
		if (!skips[position] && (is_shown || !worker_call_result(workers, position)))
			add_outcome(test, gpu, workers, position);
		else if (is_shown)
			add_row(test, gpu, CHECK_SKIP, skips[position], "");
	}
	worker_call_free(&passing);
	return RMT_OK;
}

static bool is_chosen(const struct invocation *call, const struct check *check)
{
	const char *list = argument(call, &check_option).text;
	if (!list)
		return !check->is_active || argument(call, &active_option).given;
	while (list && !names(list, check))
		list = next_name(list);
	return list != NULL;
}

/* One check alone starts a GPU only once anyway. */
static bool needs_gpus_held(const struct invocation *call)
{
	size_t count = 0;
	for (const struct check *const *check = checks; *check; check++)
		count += is_chosen(call, *check) && check_needs_rm(*check);
	return count > 1;
}

static enum rmt_status run_selftest(struct invocation *call, struct rmt_error *err)
{
	struct selftest test = { .call = call, .smi = argument(call, &smi_option).text };
	if (!test.smi && host_access(SIMULATOR_MARK) != 0)
		test.smi = "nvidia-smi";
	enum rmt_status status = targets_find(&call->caller, &test.targets, err);
	if (status == RMT_ERR_NO_DRIVER) {
		test.check = &driver_check;
		add_row(&test, NULL, CHECK_FAIL, err->message, "");
		complain(call, NULL, err);
		return RMT_OK;
	}
	for (const struct check *const *check = checks; !status && *check; check++) {
		test.check = *check;
		if (is_chosen(call, *check) || (*check == &open_check && needs_gpus_held(call)))
			status = run_check(&test, is_chosen(call, *check), err);
	}
	worker_call_free(&test.openers);
	if (!status)
		status = invocation_emit(call, err);
	if (status)
		return status;
	error_set(err, RMT_ERR_FAILED, "%u passed, %u failed, %u skipped", test.counts[CHECK_PASS],
		  test.counts[CHECK_FAIL], test.counts[CHECK_SKIP]);
	if (test.counts[CHECK_FAIL])
		complain(call, NULL, err);
	else
		remark(call, NULL, err->message);
	return RMT_OK;
}

const struct command selftest_command = {
	.name = "selftest",
	.summary = "Check that this driver and these GPUs behave as rmtool expects",
	.details = "It only reads, unless --active is given, and never changes a GPU's settings. "
		   "Formats other than the table include the raw evidence.",
	.example = "rmtool selftest -d 0 --format=json",
	.options = OPTIONS(&active_option, &check_option, &smi_option, &untested_driver_option,
			   &device_option, OUTPUT_OPTIONS, WAITING_OPTIONS),
	.subject = "selftest",
	.fields = FIELD_GROUPS(check_fields),
	.table_columns = "check,index,result,why",
	.run = run_selftest,
};
