// SPDX-License-Identifier: MIT
#include "features/settings/change.h"

#include <strings.h>

#include "lib/base/privilege.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/rm/administrator.h"

bool names_all_gpus(const char *devices)
{
	struct formatted copy = formatted("%s", devices);
	return strcasecmp(text_trim(copy.text), ALL_GPUS) == 0;
}

enum rmt_status change_find_gpus(struct caller *caller, struct targets *targets,
				 struct rmt_error *err)
{
	struct caller finder = *caller;
	finder.needs_driver = true;
	if (caller->devices && names_all_gpus(caller->devices))
		finder.devices = NULL;
	if (targets_find(&finder, targets, err))
		return err->status;
	int count = __builtin_popcount(targets->chosen);
	if (!caller->devices && count > 1)
		return fail(err, RMT_ERR_ARGUMENT,
			    "there are %d GPUs; choose with -d, as in -d 0, -d 0,1 or -d " ALL_GPUS,
			    count);
	return RMT_OK;
}

static enum rmt_status ask_privilege(const struct worker_call_args *args, struct rmt_error *err)
{
	bool *is_allowed = args->result;
	struct rm rm;
	if (rm_open(&rm, err))
		return err->status;
	enum rmt_status status = RMT_OK;
	/* A driver that is older than every table cannot be asked. */
	if (!rm.abi)
		*is_allowed = is_administrator();
	else if (rm_connect(&rm, err) || rm_ask_if_administrator(&rm, is_allowed, err))
		status = err->status;
	rm_close(&rm);
	return status;
}

enum rmt_status change_check_privilege(const struct caller *caller, const char *what,
				       bool is_dry_run, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { ask_privilege, sizeof(bool) };
	struct worker_call worker = { 0 };
	enum rmt_status status = worker_call_run(&worker, &kind, NULL, caller->limits, err);
	bool is_allowed = !status && *(const bool *)worker_call_result(&worker, 0);
	worker_call_free(&worker);
	/* A sandbox refuses the question itself, and a dry run can do without the answer. */
	if (is_allowed || (status && status != RMT_ERR_NO_PERMISSION))
		return status;
	if (!is_dry_run)
		return fail(err, RMT_ERR_NO_PERMISSION,
			    "%s needs root (CAP_SYS_ADMIN on the host); use sudo, or --dry-run to "
			    "see what it would do",
			    what);
	caller_remark(
		caller, NULL,
		formatted("without --dry-run, %s needs root (CAP_SYS_ADMIN on the host)", what)
			.text);
	return RMT_OK;
}

struct time_limits change_time_limits(const struct caller *caller)
{
	struct time_limits limits = caller->limits;
	if (!caller->has_own_deadline)
		limits.answer = MAX(limits.answer, limits.start);
	return limits;
}

const char *change_result_name(enum change_result result)
{
	static const char *const names[] = {
		[CHANGE_NOT_TRIED] = "not_tried", [CHANGE_PLANNED] = "planned",
		[CHANGE_NEEDLESS] = "unchanged",  [CHANGE_DONE] = "changed",
		[CHANGE_ACCEPTED] = "accepted",	  [CHANGE_PENDING] = "pending",
		[CHANGE_FAILED] = "failed",	  [CHANGE_UNDONE] = "undone",
		[CHANGE_UNKNOWN] = "unknown",
	};
	return names[result];
}
