// SPDX-License-Identifier: MIT
/* The files that exist while the kernel module is loaded. */
#pragma once

#include "sim/machine/host/tree.h"

#define HOST_MODULE_TEXT_SIZE 160

/* Writes the words with which the module introduces itself in the log and in /proc. */
void host_describe_module(const struct sim_machine *machine, char text[HOST_MODULE_TEXT_SIZE]);
void host_write_driver(struct sim_tree *tree);
/* Writes the driver's files as gVisor shows them. */
void host_write_proxied_driver(struct sim_tree *tree);
void host_write_module_lists(struct sim_tree *tree);
void host_remove_driver(struct sim_tree *tree);
void host_write_driver_gpu(struct sim_tree *tree, const struct sim_gpu *gpu);
void host_write_use_count(struct sim_tree *tree);
