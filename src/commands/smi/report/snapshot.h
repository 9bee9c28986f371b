// SPDX-License-Identifier: MIT
/*
 * All that one table or report shows: a row of values for each GPU, and its lists. The monitor's
 * samplers read the values, while other workers list the processes and ask NVML for the rest.
 */
#pragma once

#include "commands/monitor/watch.h"
#include "commands/smi/report/nvml_lists.h"
#include "commands/smi/smi.h"
#include "runtime/monitor/process_list.h"

/* A driver's version, such as { 580, 126 }. */
struct driver_release {
	unsigned branch, minor;
};

/* Compute capabilities, in tenths. */
enum {
	TURING = 75,
	AMPERE = 80,
	BLACKWELL = 100,
};

struct smi_gpu {
	struct row *row; /* one of the invocation's */
	bool is_hung;
	int diagnosis; /* the fault that NVML names, as its code; or 0 */
	const struct gpu_process_list *processes; /* NULL unless they are wanted */
	const struct nvml_lists *lists; /* NULL if NVML was not asked, or did not answer */
	enum rmt_gap lists_gap; /* why not */
};

struct smi_snapshot {
	struct invocation *call;
	struct driver_release driver;
	bool wants_processes;
	uint32_t wanted_lists; /* a bit for each enum nvml_list */

	int64_t time; /* wall clock */
	size_t gpu_count;
	struct smi_gpu gpus[RMT_MAX_GPUS];

	struct watch watch;
	struct process_list *processes;
	uint32_t said; /* the positions whose listing has been complained of */
	struct worker_call nvml;
	uint32_t nvml_positions; /* the GPUs that have lists to ask it for */
	enum rmt_gap nvml_gap; /* why it gives none */
	struct rmt_error nvml_error;
	enum rmt_status said_of_nvml;
};

/* One way of showing snapshots. */
struct snapshot_form {
	/* Says what to read, with snapshot_want() and items_want(). `driver` is known by then. */
	enum rmt_status (*choose)(struct smi_snapshot *snapshot, const void *context,
				  struct rmt_error *err);
	void (*print)(struct smi_snapshot *snapshot, const void *context);
	const void *context;
};

/* Prints one snapshot of the chosen GPUs, or one at each turn of -l or -lms. */
enum rmt_status snapshot_show(struct invocation *call, struct snapshot_form form,
			      struct rmt_error *err);
/* Has this column read. */
enum rmt_status snapshot_want(struct smi_snapshot *snapshot, const struct smi_column *column,
			      struct rmt_error *err);
/* Whether the driver is this release or a later one. */
bool snapshot_driver_is_from(const struct smi_snapshot *snapshot, struct driver_release release);
