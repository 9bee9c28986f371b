// SPDX-License-Identifier: MIT
/* What the files of this folder contribute to the list of faults in faults.c. */
#pragma once

#include "sim/machine/faults/fault.h"

/* Each table has a file of its own, and ends with a NULL usage. */
extern const struct fault_kind fault_gpu_kinds[], fault_link_kinds[], fault_driver_kinds[],
	fault_call_kinds[], fault_page_kinds[];

/* calls.c */

/* Makes the call that the fault names wait until the fault is cleared. */
int fault_hang_call(const struct fault *fault, struct rmt_error *err);

/* cuda.c */

int fault_fail_cuda_call(const struct fault *fault, struct rmt_error *err);
int fault_hang_cuda_call(const struct fault *fault, struct rmt_error *err);
int fault_ruin_checkpoint(const struct fault *fault, struct rmt_error *err);
int fault_drop_records(const struct fault *fault, struct rmt_error *err);
int fault_leave_records_untimed(const struct fault *fault, struct rmt_error *err);
int fault_limit_encoders(const struct fault *fault, struct rmt_error *err);
void fault_clear_cuda(struct sim_cuda *cuda);

/* log.c */

int fault_log_xid(const struct fault *fault, struct rmt_error *err);
int fault_log_line(const struct fault *fault, struct rmt_error *err);
int fault_log_noise(const struct fault *fault, struct rmt_error *err);

/* processes.c */

const char *fault_process_obstacle(const struct sim_gpu *gpu, const struct fault *fault);
void fault_add_process(struct sim_gpu *gpu, const struct fault *fault);
void fault_add_crowd(struct sim_gpu *gpu, const struct fault *fault);
const char *fault_exit_obstacle(const struct sim_gpu *gpu, const struct fault *fault);
void fault_end_process(struct sim_gpu *gpu, const struct fault *fault);
void fault_hide_processes(struct sim_gpu *gpu, const struct fault *fault);
void fault_restore_processes(struct sim_gpu *gpu);
/* Brings /proc and the memory in use into line with the processes. */
int fault_show_processes(const struct fault *fault, struct rmt_error *err);
/* Writes the entries of the processes that the fault has added, and shows them. */
int fault_show_new_processes(const struct fault *fault, struct rmt_error *err);
