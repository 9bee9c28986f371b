// SPDX-License-Identifier: MIT
/* What the requests of `smi mig` share. As with nvidia-smi, their failures are told on stdout. */
#pragma once

#include "commands/smi/smi_options.h"
#include "features/mig/plan.h"

extern const struct command_option smi_gpu_instance_option, smi_compute_instance_option;

/* The instances that -gi and -ci choose, with a bit for each id. All are set without the option. */
struct smi_mig_filter {
	uint64_t gpu_instances, compute_instances;
};

enum rmt_status smi_mig_parse_filter(const struct invocation *call, struct smi_mig_filter *filter,
				     struct rmt_error *err);
/* Returns nvidia-smi's words for a failure, such as "Insufficient Resources". */
const char *smi_mig_cause(const struct rmt_error *error);
/* Prints "WHAT: CAUSE", and sets the exit status that nvidia-smi has for the failure. */
void smi_mig_fail(struct invocation *call, const char *what, const struct rmt_error *error);
/* Prints that there are no `things`, such as "GPU instances", and sets the exit status. */
void smi_mig_find_none(struct invocation *call, const char *things);
/* If no GPU has MIG on, prints that, sets the exit status, remarks why, and returns true. */
bool smi_mig_is_off(struct invocation *call, const struct mig_session *session);
