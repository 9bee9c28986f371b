// SPDX-License-Identifier: MIT
/* The faults that are in force on the whole machine. */
#pragma once

#include "sim/machine/gpu.h"

#define SIM_MAX_CALL_FAULTS 256
#define SIM_MAX_RM_ERRORS 256
#define SIM_ANY_GPU UINT32_MAX

#define SIM_USUAL_CODE (-1) /* NVML_ERROR_UNKNOWN, or EIO from sysfs */
#define SIM_ENDLESS_MS UINT32_MAX

/* Makes a function of NVML, or a write to sysfs, fail, take long or do nothing. */
struct sim_call_fault {
	char call[80];
	uint32_t gpu; /* or SIM_ANY_GPU, which also matches calls on no GPU */
	bool counts; /* it is from `fail-call` or `hang`, which choose calls by their position */
	bool late; /* the call has its effect, and then fails */
	uint64_t first, end; /* the positions that it strikes, counted from 0 */
	_Atomic uint64_t calls_seen;
	/* The fault `clear` sets these three to 0. */
	_Atomic int code;
	_Atomic uint32_t delay_ms;
	_Atomic bool no_effect;
};

struct sim_rm_call {
	enum {
		SIM_RM_NOTHING, /* a call that only other driver versions have */
		SIM_RM_ESCAPE,
		SIM_RM_CLASS,
		SIM_RM_CONTROL
	} kind;
	uint32_t number;
};

/* Makes a call to RM fail or take long. The fault `clear` sets `code` and `delay_ms` to 0. */
struct sim_rm_error {
	struct sim_rm_call call;
	uint32_t gpu;
	_Atomic uint32_t code, delay_ms;
};

static inline bool sim_names_gpu(uint32_t named, const struct sim_gpu *gpu)
{
	return named == SIM_ANY_GPU || (gpu && named == gpu->index);
}

enum sim_firmware_file {
	SIM_FIRMWARE_MATCHING,
	SIM_FIRMWARE_STALE,
	SIM_FIRMWARE_MISSING,
	SIM_FIRMWARE_CORRUPT
};

#define SIM_STALE_FIRMWARE "1.0" /* the version in a stale firmware file */

/* The `page-insert` fault. */
struct sim_page_insert {
	uint32_t offset, bytes; /* the offset is in the layout of the driver's table */
	bool grows, keeps_size;
};

/* Faults of the whole machine. Those of one GPU are in its `state`. */
struct sim_faults {
	_Atomic bool eperm; /* opening any /dev/nvidia* node fails with EPERM */
	_Atomic bool no_driver; /* no module: no nodes, nothing under /proc/driver/nvidia */
	_Atomic bool module_unloaded; /* its nodes are left, and opening one loads it */
	_Atomic bool probe_fails; /* the module does not stay loaded */
	_Atomic bool no_nodes; /* the module is loaded, but /dev has none of its nodes */
	_Atomic bool kmsg_denied, steady, host_pids, hidden_pids;
	_Atomic uint32_t
		stranger_pid; /* under `host-pids`, a local process that has a listed pid */
	_Atomic bool no_scrub; /* new memory is not cleared */
	_Atomic bool no_nvml, nvml_mismatch;
	_Atomic bool no_mig_monitor; /* the capability's node is missing */
	_Atomic bool mig_config; /* every user may open the node of that capability */
	_Atomic bool stale_page; /* the page starts with old values: see sim_read_stale() */
	struct sim_page_insert page_insert; /* set only before the run */
	_Atomic bool pcie_clear; /* someone else keeps clearing RM's PCIe counters */
	_Atomic bool foreign_stamps; /* the page's stamps are not the GPU's timer */
	_Atomic bool confidential; /* confidential computing is on */
	_Atomic bool protected_pcie; /* confidential computing is in its mode for several GPUs */
	_Atomic bool no_temperature_threshold; /* NVML has withdrawn that function */
	_Atomic bool nvml_skew; /* NVML's readings are far from the driver's */
	_Atomic uint32_t calls_until_failure; /* the `fail-call` fault; 0: none is to fail */
	_Atomic uint32_t copies_until_failure; /* the `fail-copy` fault; 0: none is to fail */
	_Atomic bool call_failed, copy_failed; /* `fail-call` or `fail-copy` has taken effect */
	_Atomic enum sim_firmware_file firmware_file;
	_Atomic uint32_t busy_dumps; /* the `dump-busy` fault */
	_Atomic uint32_t garble_percent;
	_Atomic uint64_t garble_position; /* the seed, and then one more for each reply */
	_Atomic uint32_t rm_error_count;
	struct sim_rm_error rm_errors[SIM_MAX_RM_ERRORS];
	_Atomic uint32_t call_fault_count;
	struct sim_call_fault call_faults[SIM_MAX_CALL_FAULTS];
};
