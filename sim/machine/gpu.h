// SPDX-License-Identifier: MIT
/* One GPU of the simulated machine: what it is, and the state that faults and calls change. */
#pragma once

#include "sim/machine/chip.h"
#include "sim/machine/details.h"
#include "sim/machine/links.h"
#include "sim/machine/readings.h"
#include "sim/machine/settings.h"
#include "sim/machine/vgpu.h"

#define SIM_MAX_GPUS 32
#define SIM_MAX_MIG_INSTANCES 8
#define SIM_MIG_NAME_SIZE 24
#define SIM_MAX_OWN_PROCESSES 128
#define SIM_MAX_PROCESSES 950 /* on one GPU: as many as RM can list */
#define SIM_MAX_CUDA_PROCESSES 64
#define SIM_FIRST_CUDA_PROCESS (SIM_MAX_OWN_PROCESSES + SIM_MAX_PROCESSES)

struct sim_pci_address {
	uint32_t domain;
	uint8_t bus, device, function;
};

/* Sizes in bytes. `reserved` is SIM_NA in old files. For RM, the heap size is used + free. */
struct sim_memory {
	sim_value total, reserved, used, free;
};

struct sim_ecc_counts {
	sim_value sram_corrected, sram_uncorrected, dram_corrected, dram_uncorrected;
	sim_value total_corrected, total_uncorrected;
	sim_value sram_parity; /* those of sram_uncorrected that parity found, not SEC-DED */
};

static inline int64_t sim_sram_secded(const struct sim_ecc_counts *counts)
{
	return sim_or(counts->sram_uncorrected, 0) - sim_or(counts->sram_parity, 0);
}

/* Where the uncorrected errors in SRAM were, in the order that RM and NVML have. */
enum sim_sram_source {
	SIM_SRAM_L2,
	SIM_SRAM_SM,
	SIM_SRAM_PCIE,
	SIM_SRAM_MICROCONTROLLER,
	SIM_SRAM_OTHER,
	SIM_SRAM_SOURCES,
};

struct sim_ecc {
	sim_value enabled, pending_enabled; /* 0 or 1 */
	struct sim_ecc_counts since_load; /* "volatile" */
	struct sim_ecc_counts lifetime; /* "aggregate" */
	sim_value sram_sources[SIM_SRAM_SOURCES], sram_threshold_exceeded;
	sim_value channel_repair_pending, tpc_repair_pending, unrepairable;
};

/* Before Ampere, a GPU retires pages instead of remapping rows. */
struct sim_retired_pages {
	sim_value corrected, uncorrected, pending;
};

/* From Ada, thresholds are degrees below one limit, so that the hotter ones are negative. */
struct sim_t_limit {
	sim_value celsius;
	sim_value shutdown, slowdown, memory_max, gpu_max;
};

struct sim_row_remap {
	sim_value corrected, uncorrected, pending, failed;
	sim_value corrected_inactive, uncorrected_inactive; /* until the reset that remaps them */
	sim_value banks_max, banks_high, banks_partial, banks_low, banks_none;
};

/* A GPU instance, or a compute instance, which shares its GPU instance's memory and engines. */
struct sim_mig_instance {
	uint32_t gpu_instance_id, compute_instance_id;
	uint32_t slices; /* of the GPU instance */
	uint32_t compute_slices; /* 0 in a GPU instance */
	uint32_t sm_count;
	uint32_t engine_count[SIM_ENGINE_KINDS];
	struct sim_memory memory, bar1;
	sim_value sram_uncorrected; /* volatile errors */
	uint32_t profile_id;
	uint32_t start, size; /* its placement */
	char name[SIM_MIG_NAME_SIZE]; /* its profile's: "1c.3g.20gb" */
};

struct sim_mig {
	sim_value enabled, pending_enabled; /* SIM_NA where the GPU has no MIG */
	uint32_t gpu_instance_count, instance_count;
	struct sim_mig_instance gpu_instances[SIM_MAX_MIG_INSTANCES];
	/* The compute instances, which are the MIG devices, in NVML's order. */
	struct sim_mig_instance instances[SIM_MAX_MIG_INSTANCES];
};

enum sim_nvlink_peer {
	SIM_PEER_NONE,
	SIM_PEER_GPU,
	SIM_PEER_SWITCH
};

struct sim_nvlink {
	bool active;
	enum sim_nvlink_peer peer;
	struct sim_pci_address peer_address;
	uint16_t peer_device_id;
	uint32_t peer_link;
};

/* What started a process. Its cgroup shows this. */
enum sim_job {
	SIM_JOB_NONE,
	SIM_JOB_SLURM,
	SIM_JOB_POD,
	SIM_JOB_DOCKER,
	SIM_JOB_KINDS
};

struct sim_process {
	uint32_t pid;
	enum sim_job job;
	bool compute, graphics;
	bool mps, mps_only; /* in NVML's list of MPS clients, and then not in its compute list */
	bool ended; /* by `exit`; the entry stays, so that readers never see others move */
	bool hidden; /* outside the caller's PID namespace */
	bool real; /* a CUDA process of the run, with a real /proc; counted in `video_bytes` */
	bool has_percent; /* a process without one shares what the others leave of the load */
	uint8_t percent;
	uint8_t further_clients; /* of RM, beyond its first */
	sim_value memory_bytes, gpu_instance_id, compute_instance_id;
};

enum sim_virtualization {
	SIM_BARE_METAL,
	SIM_PASS_THROUGH,
	SIM_VGPU_GUEST,
	SIM_VGPU_HOST
};

enum sim_compute_mode {
	SIM_COMPUTE_DEFAULT,
	SIM_COMPUTE_EXCLUSIVE_THREAD,
	SIM_COMPUTE_PROHIBITED,
	SIM_COMPUTE_EXCLUSIVE_PROCESS,
};

/* What the driver asks of the operator. RM and NVML use the same numbers. */
enum sim_recovery {
	SIM_RECOVERY_NONE,
	SIM_RECOVERY_RESET,
	SIM_RECOVERY_REBOOT,
	SIM_RECOVERY_DRAIN_P2P,
	SIM_RECOVERY_DRAIN_AND_RESET,
	SIM_RECOVERY_BUS_RESET = 6,
};

/* How a built-in GPU's readings move. */
enum sim_workload {
	SIM_FIXED,
	SIM_TRAINING,
	SIM_INFERENCE,
	SIM_DESKTOP
};

enum sim_binding {
	SIM_BOUND_TO_NVIDIA,
	SIM_UNBOUND,
	SIM_BOUND_TO_NOUVEAU,
	SIM_BOUND_TO_VFIO
};

/* What NVML itself finds wrong with a GPU. */
enum sim_nvml_diagnosis {
	SIM_NVML_SOUND,
	SIM_NVML_INSUFFICIENT_POWER,
	SIM_NVML_IRQ_ISSUE,
	SIM_NVML_RESET_REQUIRED,
	SIM_NVML_NO_PERMISSION,
	SIM_NVML_CORRUPTED_INFOROM,
};

#define SIM_FIRST_RECOVERY_BRANCH 565

struct sim_gpu_state {
	_Atomic bool lost, hung; /* this member and those down to `recovery` are set by faults */
	_Atomic bool remap_pending, remap_failed, init_fails;
	_Atomic bool overheated, hot, braked, power_capped;
	_Atomic bool ticks_while_hung; /* the firmware still writes the page */
	_Atomic int64_t ecc_errors[2][2]; /* by [in SRAM][corrected] */
	_Atomic int64_t volatile_ecc_errors[2][2]; /* since the last reset or reload */
	_Atomic uint32_t remapped_rows[2]; /* by [corrected] */
	/* A restart drops the machine's initial volatile counts; a reset, its pending repairs. */
	_Atomic bool restarted, was_reset;
	_Atomic uint32_t retired_pages[2]; /* by [corrected] */
	_Atomic bool retirement_pending, sram_threshold_exceeded, memory_hot;
	/* The `differs` fault. */
	_Atomic bool ecc_off, has_other_vbios;
	_Atomic uint32_t power_limit_mw; /* or 0 */
	char other_vbios[32];
	_Atomic enum sim_nvml_diagnosis nvml_diagnosis;
	struct sim_fabric_fault fabric;
	_Atomic uint32_t nvlinks_down, nvlinks_unused;
	_Atomic bool nvlinks_asleep, first_nvlink_disabled;
	_Atomic uint32_t link_generation, link_width; /* limits of a degraded link, or 0 */
	_Atomic uint32_t slot_generation, slot_width; /* limits of the port above, or 0 */
	struct sim_link_errors link_errors;
	_Atomic bool load_held;
	_Atomic uint32_t load_percent;
	_Atomic enum sim_recovery recovery;
	_Atomic bool own_processes_gone;
	_Atomic uint32_t added_process_count;
	_Atomic int64_t
		process_bytes; /* video memory of added processes, less that of ended ones */
	_Atomic enum sim_binding binding;
	_Atomic uint64_t unbind_check_ns; /* when a waiting unbind looks again; 0: none waits */
	_Atomic bool unbind_waits_for_processes; /* for the machine's invented ones too */
	/* What stands in the way of a reset, each by its fault. */
	_Atomic bool has_display, has_console, held_by_drm, held_in_kernel, has_second_function;
	_Atomic bool driver_overridden, no_reset, init_fails_after_bind;
	/* nvidia-persistenced serves it; has its node open; /proc does not show a change yet. */
	_Atomic bool has_daemon, held_by_daemon, daemon_changed;
	_Atomic bool node_left; /* the node outlives the binding */
	_Atomic bool persistence_off; /* by a fault, whatever the machine says */
	_Atomic bool vgpu_guest;
	_Atomic bool uuid_logged; /* the GPU's first Xid logs its UUID */
	_Atomic int32_t last_caller; /* the process of the run that last called RM about it */
	_Atomic int64_t withheld_bytes; /* of video memory, by `vram-limit` */
	_Atomic bool page_frozen; /* the `frozen-page` fault */
	_Atomic bool no_gsp;
	_Atomic uint32_t rpc_rate,
		rpc_burst; /* other programs' calls: per second, and in one burst */
	_Atomic bool asleep; /* runtime suspended */
	_Atomic bool woken; /* it has woken, and the host tree does not show that yet */
	_Atomic bool forced_to_sleep; /* the `asleep` fault: it suspends whenever it is idle */
	_Atomic bool started, ever_started;
	_Atomic uint32_t slow_start_ms, slow_shutdown_ms; /* the faults of those names */
	/* `nvml-stale-handle`: NVML's handles, or its starts, from before this time are stale. */
	_Atomic uint64_t stale_handles_ns, stale_inits_ns;
	_Atomic uint32_t open_count, channel_count;
	_Atomic uint64_t idle_since_ns, cold_start_ns;
	_Atomic uint32_t heap_changes; /* allocations and frees that no call to RM has made */
	_Atomic int64_t video_bytes, bar1_bytes; /* held by the run's own processes */
	_Atomic int64_t copied_tx_bytes, copied_rx_bytes; /* what their work has moved over PCIe */
};

struct sim_gpu {
	uint32_t index; /* position in sim_machine.gpus, which is in PCI order: a fault's gpu=N */
	uint32_t minor, gpu_id, device_instance;
	uint32_t nvml_rank; /* NVML lists the GPUs that it can open by rising rank */
	bool has_node; /* see sim_gpu_has_node() */
	bool denied; /* a device cgroup refuses its node */

	char name[128];
	char uuid[64]; /* "GPU-..." */
	uint8_t uuid_bytes[16];
	char serial[32], part_number[32];
	char vbios[32]; /* "96.00.74.00.0D" */
	struct sim_chip chip;
	bool data_center; /* Tesla-branded */
	enum sim_virtualization virtualization; /* see sim_gpu_virtualization() */
	sim_value compute_mode; /* enum sim_compute_mode */
	sim_value display_active;
	enum sim_recovery recovery; /* when the run starts; see sim_gpu_recovery() */

	struct sim_pci_address address;
	uint16_t vendor_id, device_id, subsystem_vendor_id, subsystem_id;
	uint32_t pci_class; /* 0x030200 */
	uint8_t revision;
	int32_t numa_node; /* -1: none */
	uint32_t irq;
	uint64_t bar0_address, bar0_bytes, bar1_address; /* BAR1's size is bar1.total */
	sim_value pcie_max_generation; /* what both ends can do */
	sim_value pcie_device_max_generation, pcie_max_width, pcie_replays;
	sim_value pcie_host_max_generation;
	sim_value c2c; /* 1: it reaches system memory over a chip-to-chip link, not over PCIe */

	struct sim_memory memory, bar1; /* all SIM_NA on a GPU that shares the system's memory */
	struct sim_clocks max_clocks;
	sim_value power_requested_mw, power_enforced_mw; /* limits, as are the next three */
	sim_value power_default_mw, power_min_mw, power_max_mw;
	sim_value shutdown_celsius, slowdown_celsius, gpu_max_celsius, memory_max_celsius;
	struct sim_t_limit t_limit;
	struct sim_ecc ecc;
	struct sim_row_remap row_remap;
	struct sim_retired_pages retired_pages;
	struct sim_throttling throttling; /* when the run starts, if a file says */
	struct sim_mig mig;
	struct sim_vgpus vgpus;

	struct sim_details details;
	struct sim_detail_texts texts;
	struct sim_supported_clocks supported_clocks;
	struct sim_page_list page_lists[2]; /* by [uncorrected] */
	struct sim_accounted_range accounted;

	uint32_t nvlink_count, nvlink_version; /* version 4 on Hopper */
	uint32_t nvlink_mbytes_per_s; /* of one link, one way */
	struct sim_nvlink nvlinks[SIM_MAX_NVLINKS];
	struct sim_fabric fabric;
	/* The machine's own processes, then added ones, a gap, and the run's CUDA processes. */
	uint32_t own_process_count;
	struct sim_process processes[SIM_FIRST_CUDA_PROCESS + SIM_MAX_CUDA_PROCESSES];
	char process_names[SIM_MAX_OWN_PROCESSES][256];

	sim_value persistence; /* as configured; see sim_gpu_persistent() */
	uint32_t suspend_after_ms; /* 0: no runtime suspend */
	uint32_t page_interval_ms;

	enum sim_workload workload;
	struct sim_reading idle, busy; /* readings move between these; SIM_FIXED stays at `busy` */
	struct sim_settings settings;
	struct sim_gpu_state state;
};

static inline enum sim_virtualization sim_gpu_virtualization(const struct sim_gpu *gpu)
{
	return gpu->state.vgpu_guest ? SIM_VGPU_GUEST : gpu->virtualization;
}

static inline bool sim_gpu_is_guest(const struct sim_gpu *gpu)
{
	return sim_gpu_virtualization(gpu) == SIM_VGPU_GUEST;
}

/* Returns the PCIe generation that both ends of the link support, or SIM_NA. */
static inline sim_value sim_gpu_link_generation(const struct sim_gpu *gpu)
{
	return sim_at_most(gpu->pcie_max_generation, gpu->state.slot_generation);
}

/* Returns the link's highest PCIe generation, or the GPU's own if the link's is unknown. */
static inline sim_value sim_gpu_max_generation(const struct sim_gpu *gpu)
{
	return sim_at_most(sim_or(gpu->pcie_max_generation, gpu->pcie_device_max_generation),
			   gpu->state.slot_generation);
}

/* Returns the requested or enforced power limit `own_mw`, unless another has been set. */
static inline sim_value sim_gpu_power_limit(const struct sim_gpu *gpu, sim_value own_mw)
{
	int64_t set_mw = sim_or(gpu->settings.power_limit_mw, gpu->state.power_limit_mw);
	return set_mw && sim_has(own_mw) ? set_mw : own_mw;
}

static inline sim_value sim_gpu_compute_mode(const struct sim_gpu *gpu)
{
	return sim_has(gpu->compute_mode) ? sim_or(gpu->settings.compute_mode, gpu->compute_mode)
					  : SIM_NA;
}

/* Whether a file, or another module, has the GPU open. */
static inline bool sim_gpu_is_open(const struct sim_gpu *gpu)
{
	return gpu->state.open_count || gpu->state.held_in_kernel || gpu->state.has_display ||
	       gpu->state.held_by_drm || gpu->state.held_by_daemon;
}

static inline bool sim_gpu_drains(const struct sim_gpu *gpu)
{
	return gpu->settings.draining == 1;
}

static inline sim_value sim_gpu_accounting(const struct sim_gpu *gpu)
{
	return sim_or(gpu->settings.accounting, gpu->details.accounting);
}

static inline const char *sim_gpu_vbios(const struct sim_gpu *gpu)
{
	return gpu->state.has_other_vbios ? gpu->state.other_vbios : gpu->vbios;
}

static inline bool sim_mig_in_use(const struct sim_gpu *gpu)
{
	return gpu->mig.enabled == 1 && gpu->mig.gpu_instance_count;
}

static inline bool sim_gpu_can_sleep(const struct sim_gpu *gpu)
{
	return gpu->suspend_after_ms || gpu->state.forced_to_sleep;
}

static inline bool sim_gpu_bound(const struct sim_gpu *gpu)
{
	return gpu->state.binding == SIM_BOUND_TO_NVIDIA;
}

/* Whether the driver has the GPU and can start it. */
static inline bool sim_gpu_usable(const struct sim_gpu *gpu)
{
	return sim_gpu_bound(gpu) && !gpu->state.init_fails;
}
