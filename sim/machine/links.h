// SPDX-License-Identifier: MIT
/* The state of a GPU's links beyond their wiring: the NVLink fabric, and counts of errors. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SIM_MAX_NVLINKS 18

struct sim_gpu;
struct sim_machine;

/* The fabric. RM and NVML use the same numbers for all of it but the status. */

enum sim_fabric_state {
	SIM_NO_FABRIC,
	SIM_FABRIC_NOT_STARTED,
	SIM_FABRIC_IN_PROGRESS,
	SIM_FABRIC_COMPLETED,
};

/* The parts of the health mask. Each but the configuration holds an enum sim_fabric_answer. */
enum sim_fabric_aspect {
	SIM_FABRIC_DEGRADED,
	SIM_FABRIC_ROUTE_RECOVERY,
	SIM_FABRIC_ROUTE_UNHEALTHY,
	SIM_FABRIC_ACCESS_TIMEOUT,
	SIM_FABRIC_CONFIGURATION,
	SIM_FABRIC_PARTITION_ASSIGNED,
	SIM_FABRIC_ASPECTS,
};

enum sim_fabric_answer {
	SIM_FABRIC_UNTOLD,
	SIM_FABRIC_TRUE,
	SIM_FABRIC_FALSE,
};

enum sim_fabric_summary {
	SIM_FABRIC_NO_SUMMARY,
	SIM_FABRIC_HEALTHY,
	SIM_FABRIC_UNHEALTHY,
	SIM_FABRIC_LIMITED,
};

struct sim_fabric {
	enum sim_fabric_state state;
	uint32_t rm_status, nvml_status;
	uint32_t clique;
	uint8_t cluster[16];
	uint8_t health[SIM_FABRIC_ASPECTS];
	enum sim_fabric_summary summary;
};

/* The `fabric` fault. */
struct sim_fabric_fault {
	_Atomic enum sim_fabric_state state; /* SIM_NO_FABRIC: none is in force */
	_Atomic uint32_t rm_status, nvml_status;
	_Atomic bool degraded;
};

/* Errors */

enum sim_pcie_error {
	SIM_PCIE_LINE_CODE,
	SIM_PCIE_CRC,
	SIM_PCIE_NAKS_RECEIVED,
	SIM_PCIE_FAILED_L0S_EXITS,
	SIM_PCIE_CORRECTABLE,
	SIM_PCIE_NONFATAL,
	SIM_PCIE_FATAL,
	SIM_PCIE_UNSUPPORTED,
	SIM_PCIE_ERROR_KINDS,
};

/* The status registers, which show an error until they are read. */
enum sim_pcie_register {
	SIM_PCIE_GPU_STATUS,
	SIM_PCIE_ROOT_STATUS,
	SIM_PCIE_AER_STATUS,
	SIM_PCIE_REGISTERS,
};

enum sim_nvlink_error {
	SIM_NVLINK_REPLAY,
	SIM_NVLINK_RECOVERY,
	SIM_NVLINK_CRC,
	SIM_NVLINK_ERROR_KINDS,
};

/* A count that may go on rising. */
struct sim_counter {
	_Atomic int64_t count; /* at since_ns */
	_Atomic uint64_t since_ns;
	_Atomic uint32_t per_second;
};

struct sim_link_errors {
	struct sim_counter pcie[SIM_PCIE_ERROR_KINDS], pcie_replays;
	/* What each count was when RM last cleared it, and when each register was last read. */
	_Atomic int64_t pcie_cleared[SIM_PCIE_ERROR_KINDS];
	_Atomic int64_t pcie_seen[SIM_PCIE_REGISTERS][SIM_PCIE_ERROR_KINDS];
	struct sim_counter nvlink[SIM_MAX_NVLINKS][SIM_NVLINK_ERROR_KINDS];
};

int64_t sim_counter_read(const struct sim_counter *counter);
/* Adds to the count, and sets how it rises from now on. */
void sim_counter_change(struct sim_counter *counter, int64_t more, uint32_t per_second);
/* Returns the GPU's own count of a PCIe error, which starts anew when it is cleared. */
int64_t sim_pcie_errors(const struct sim_gpu *gpu, enum sim_pcie_error kind);
/* Returns the count of PCIe replays, or SIM_NA if the GPU does not count them. */
int64_t sim_pcie_replays(const struct sim_gpu *gpu);
/* Puts what the GPU has counted back to 0. Linux's own counts stay. */
void sim_link_errors_restart(struct sim_gpu *gpu);
/* Returns the fabric's state. It has a clique, cluster and health only after a successful probe. */
struct sim_fabric sim_gpu_fabric(const struct sim_gpu *gpu);
/* Whether the board uses this link at all. */
bool sim_nvlink_used(const struct sim_gpu *gpu, uint32_t link);
bool sim_nvlink_active(const struct sim_gpu *gpu, uint32_t link);

/* NVLink 5's counts of traffic, in the order of NVML's fields. */
enum sim_nvlink_traffic {
	SIM_NVLINK_SENT_PACKETS,
	SIM_NVLINK_SENT_BYTES,
	SIM_NVLINK_RECEIVED_PACKETS,
	SIM_NVLINK_RECEIVED_BYTES,
	SIM_NVLINK_TRAFFIC_KINDS,
};

int64_t sim_nvlink_traffic(const struct sim_machine *machine, const struct sim_gpu *gpu,
			   uint32_t link, enum sim_nvlink_traffic kind);
/* Returns the bit error rate that goes with a count of errors, as RM and NVML encode it. */
int64_t sim_nvlink_error_rate(int64_t errors);

enum sim_peer_path {
	SIM_NO_PEER_PATH,
	SIM_PEER_LOOPBACK,
	SIM_PEER_BY_NVLINK, /* directly or through switches; the only path that carries atomics */
	SIM_PEER_BY_PCIE,
};

/* Returns how one GPU reaches the memory of another. */
enum sim_peer_path sim_peer_path(const struct sim_gpu *a, const struct sim_gpu *b);
