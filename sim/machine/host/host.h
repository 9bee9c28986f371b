// SPDX-License-Identifier: MIT
/* The host tree as a whole: which paths it serves, and when its parts are written. */
#pragma once

#include "sim/machine/host/tree.h"

#define HOST_UPTIME "/proc/uptime"

/*
 * Whether an absolute path without "." or ".." belongs to the host tree, whether or not it exists
 * there: the driver's part of /proc, PCI, mdev and InfiniBand in /sys, the firmware,
 * SIM_RUN_FILE, and /proc/PID of the machine's processes.
 */
bool sim_host_redirects(const struct sim_machine *machine, const char *path);
void host_write_uptime(struct sim_tree *tree);
/* Writes the host tree of a new machine. */
int sim_host_create(struct sim_machine *machine, struct rmt_error *err);
/* Rewrites the files that faults can change. */
int sim_host_update(const struct sim_machine *machine, struct rmt_error *err);
/* Rewrites the files that change when a GPU starts, stops, sleeps or wakes. */
void sim_host_update_gpu(const struct sim_machine *machine, const struct sim_gpu *gpu);
