// SPDX-License-Identifier: MIT
/* The names of RM's calls and statuses, and NVML's counterparts of the statuses. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"

/* Finds an escape, a class or a control by NVIDIA's name. */
int sim_rm_call_parse(const struct sim_machine *machine, const char *name, struct sim_rm_call *call,
		      struct rmt_error *err);
/* Parses a status of RM, given by name or by number. */
int sim_rm_status_parse(const struct sim_machine *machine, const char *text, uint32_t *code,
			struct rmt_error *err);
/* Returns the status of RM that means the same as one of NVML. */
uint32_t sim_rm_status_of(const struct sim_machine *machine, uint32_t nvml_status);
/* Returns the status of NVML that means the same as one of RM. */
uint32_t sim_nvml_status_of(const struct sim_machine *machine, uint32_t rm_status);
/* Returns the status of NVML that nvidia-smi prints as `text`. */
uint32_t sim_nvml_status_parse(const char *text);
