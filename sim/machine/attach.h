// SPDX-License-Identifier: MIT
/* Finding the machine of a run, and looking things up in it. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"

/* Inside a run, this file holds the run directory (a final newline is allowed). */
#define SIM_RUN_FILE "/proc/rmtool-sim"
/* The machine is in this file of the run directory. */
#define SIM_MACHINE_FILE "/machine"
/* Starts that file. It includes the size, so builds with other layouts refuse each other's runs. */
#define SIM_MAGIC (UINT64_C(0x524d53494d) << 24 ^ sizeof(struct sim_machine))
#define SIM_ADDRESS_SIZE 20

/* Maps the machine of a run; with a NULL `run_dir`, that of the run we are in. */
int sim_machine_attach(const char *run_dir, struct sim_machine **out, struct rmt_error *err);
void sim_machine_detach(struct sim_machine *machine);
/* Keeps other processes from changing the machine. Returns a descriptor to close after, or -1. */
int sim_machine_lock(const struct sim_machine *machine, struct rmt_error *err);
/* Reads CLOCK_MONOTONIC, on which every time in the machine is. */
uint64_t sim_now_ns(void);
/* Writes "0000:3b:00.0", as sysfs and procfs do, and returns `text`. */
const char *sim_address_text(struct sim_pci_address address, char text[SIM_ADDRESS_SIZE]);
/* Appends "-" and the five groups of a UUID. */
void sim_append_uuid(char *text, size_t size, const uint8_t bytes[16]);
/* Gives the UUID of a MIG instance or, for NULL, of the whole GPU. */
void sim_uuid_bytes(const struct sim_gpu *gpu, const struct sim_mig_instance *instance,
		    uint8_t bytes[16]);
struct sim_gpu *sim_gpu_by_minor(struct sim_machine *machine, uint32_t minor); /* or NULL */
struct sim_gpu *sim_gpu_by_id(struct sim_machine *machine, uint32_t gpu_id); /* or NULL */
/* Returns the port above the GPU, or NULL on a root bus. */
const struct sim_pci_device *sim_gpu_port(const struct sim_machine *machine,
					  const struct sim_gpu *gpu);
bool sim_has_control_node(const struct sim_machine *machine);
bool sim_has_capability_nodes(const struct sim_machine *machine);
bool sim_gpu_has_node(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether the driver's list of cards has the GPU. */
bool sim_gpu_has_card(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Returns false if an open of the GPU's node fails with ENODEV. */
bool sim_gpu_takes_opens(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether the run has a node for the GPU, and neither a cgroup nor the driver refuses it. */
bool sim_gpu_reachable(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether an attempt to start the GPU would succeed. */
bool sim_gpu_can_start(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether persistence mode keeps the GPU running while nobody has it open. */
bool sim_gpu_persistent(const struct sim_gpu *gpu);
/* Writes the version of NVIDIA's libraries: the driver's, or a later one if `mismatched`. */
void sim_library_version(const struct sim_machine *machine, bool mismatched, char *text,
			 size_t size);
