// SPDX-License-Identifier: MIT
#include "commands/smi/mig/mig.h"

#include "lib/base/text.h"
#include "lib/base/util.h"

const struct command_option smi_gpu_instance_option = {
	.name = "gpu-instance-id",
	.short_name = "gi",
	TAKES_TEXT("ID,ID"),
	.help = "Only these GPU instances",
};

const struct command_option smi_compute_instance_option = {
	.name = "compute-instance-id",
	.short_name = "ci",
	TAKES_TEXT("ID,ID"),
	.help = "Only these compute instances",
};

static enum rmt_status parse_ids(const struct invocation *call, const struct command_option *option,
				 uint64_t *ids, struct rmt_error *err)
{
	const char *text = argument(call, option).text;
	*ids = UINT64_MAX;
	return text ? mig_parse_ids(text, ids, err) : RMT_OK;
}

enum rmt_status smi_mig_parse_filter(const struct invocation *call, struct smi_mig_filter *filter,
				     struct rmt_error *err)
{
	if (parse_ids(call, &smi_gpu_instance_option, &filter->gpu_instances, err))
		return RMT_ERR_ARGUMENT;
	return parse_ids(call, &smi_compute_instance_option, &filter->compute_instances, err);
}

const char *smi_mig_cause(const struct rmt_error *error)
{
	return error->code == NVML_NO_RESOURCES ? "Insufficient Resources"
						: smi_reason_of(error->status);
}

void smi_mig_fail(struct invocation *call, const char *what, const struct rmt_error *error)
{
	printf("%s: %s\n", what, smi_mig_cause(error));
	fflush(stdout);
	/* nvidia-smi's statuses are NVML's codes, of which these two have none of ours. */
	bool is_nvmls = error->code == NVML_IN_USE || error->code == NVML_NO_RESOURCES;
	call->program_status = is_nvmls ? (int)error->code : exit_status_of(error->status);
}

void smi_mig_find_none(struct invocation *call, const char *things)
{
	smi_mig_fail(call, formatted("No %s found", things).text,
		     &(struct rmt_error){ RMT_ERR_NOT_FOUND });
}

bool smi_mig_is_off(struct invocation *call, const struct mig_session *session)
{
	if (session->enabled)
		return false;
	/* A GPU that could not be read may have MIG on, and has been complained of. */
	if (session->readable != session->targets.chosen)
		return true;
	puts("No MIG-enabled devices found.");
	call->program_status = exit_status_of(RMT_ERR_NOT_FOUND);
	FOR_EACH_BIT(position, session->readable) {
		struct rmt_error why;
		if (session->layouts[position].mode.is_supported &&
		    mig_require_mode(session, position, &why))
			remark(call, mig_session_gpu(session, position), why.message);
	}
	return true;
}
