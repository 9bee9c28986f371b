// SPDX-License-Identifier: MIT
/*
 * The simulated machine: one pointer-free struct in a file of the run directory, mapped shared by
 * the supervisor, the stand-in NVML and `rmtool-sim fault`. Only _Atomic members, the tables
 * that they count, and each GPU's settings, MIG and minor change after sim_machine_create().
 */
#pragma once

#include "sim/machine/cuda.h"
#include "sim/machine/fault_state.h"
#include "sim/machine/kernel_log.h"
#include "sim/machine/locks.h"

#define SIM_MAX_PCI_DEVICES 192
#define SIM_CYCLE_STEPS 600
#define SIM_PACES 4
#define SIM_PATH_SIZE 512
#define NS_PER_MS UINT64_C(1000000)

#define NVIDIA_VENDOR_ID 0x10de
#define SIM_GPU_MAJOR 195
/* The kernel picks these when the modules load. */
#define SIM_UVM_MAJOR 235
#define SIM_CAPS_MAJOR 236
#define SIM_NVLINK_MAJOR 244

enum sim_pci_kind {
	SIM_PCI_BRIDGE,
	SIM_PCI_GPU,
	SIM_PCI_NVSWITCH,
	SIM_PCI_NIC
};

struct sim_pci_device {
	enum sim_pci_kind kind;
	struct sim_pci_address address;
	int32_t parent; /* an earlier entry, or -1 on a root bus */
	uint32_t unit; /* which GPU, NVSwitch or NIC */
	uint16_t vendor_id, device_id;
	int32_t numa_node;
	uint32_t generation, width;
};

struct sim_stats {
	_Atomic uint64_t ioctls, gpu_opens; /* counted by the supervisor */
	_Atomic uint64_t nvml_calls, nvml_inits, nvml_shutdowns; /* counted by the stand-in */
	_Atomic uint64_t module_loads, cold_starts, wakeups, all_gpu_lock_calls;
};

/* A stretch of time in which readings either move or stand still. Private to readings.c. */
struct sim_pace {
	bool steady;
	sim_value loads[SIM_MAX_GPUS]; /* where the `load` fault holds one */
	uint64_t since_ns;
	struct sim_totals totals[SIM_MAX_GPUS];
	struct sim_throttling throttling[SIM_MAX_GPUS];
	/* Reasons that hold for the whole stretch, and those that come and go with the load. */
	int64_t lasting_reasons[SIM_MAX_GPUS], passing_reasons[SIM_MAX_GPUS];
};

struct sim_machine {
	uint64_t magic;
	char name[64]; /* a built-in's, or "file" */
	char run_dir[SIM_PATH_SIZE];
	char driver_version[32]; /* "580.142" */
	uint32_t driver_branch; /* 580 */
	uint32_t cuda_version; /* 13000 for 13.0 */
	uint64_t created_ns;
	int64_t created_wall_ns; /* the same moment by the wall clock */
	bool in_container; /* see sim_in_container() */
	bool in_gvisor;
	bool admin; /* the run's processes count as an administrator's */
	_Atomic bool running; /* false while the faults of the command line are applied */
	_Atomic uint32_t open_files; /* of the driver's nodes */
	uint32_t cpu_count, numa_node_count;
	uint32_t gpu_count;
	struct sim_gpu gpus[SIM_MAX_GPUS];
	uint32_t accounted_count;
	struct sim_accounted accounted[SIM_MAX_ACCOUNTED];
	uint32_t pci_device_count;
	struct sim_pci_device pci_devices[SIM_MAX_PCI_DEVICES];
	struct sim_faults faults;
	struct sim_locks locks;
	struct sim_log log;
	struct sim_stats stats;
	struct sim_cuda cuda;
	_Atomic uint32_t pace_index;
	struct sim_pace paces[SIM_PACES];
	/* Readings repeat; entry N sums the rates of a cycle's first N steps. */
	struct sim_totals cycle_sums[SIM_MAX_GPUS][SIM_CYCLE_STEPS + 1];
	char vendor_dir[SIM_PATH_SIZE]; /* empty until sim_libraries_prepare() */
};

/* Whether the run is in a PID namespace other than the host's. */
static inline bool sim_in_container(const struct sim_machine *machine)
{
	return machine->in_container || machine->faults.host_pids || machine->faults.hidden_pids;
}

/* gVisor makes every call itself, as the first process of a PID namespace (sandbox.go). */
static inline uint32_t sim_listed_pid(const struct sim_machine *machine, uint32_t pid)
{
	return machine->in_gvisor ? 1 : pid;
}

static inline bool sim_module_loaded(const struct sim_machine *machine)
{
	return !machine->faults.no_driver && !machine->faults.module_unloaded;
}

#define SIM_FIRST_FIRMWARE_BRANCH 510

static inline bool sim_gpu_has_gsp(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return machine->driver_branch >= SIM_FIRST_FIRMWARE_BRANCH &&
	       gpu->chip.architecture >= SIM_TURING && !sim_gpu_is_guest(gpu) && !gpu->state.no_gsp;
}
