// SPDX-License-Identifier: MIT
/*
 * The driver refuses to open a GPU that is drained (nv.c, osapi.c), and leaves alone those who have
 * it open. The state outlasts its client, and ends when the GPU is unbound.
 */
#pragma once

#include "lib/rm/object.h"

/* Both use a client of their own, and start no GPU. Only an administrator may change the state. */
enum rmt_status rm_read_drain(uint32_t gpu_id, bool *is_drained, struct rmt_error *err);
enum rmt_status rm_set_drain(uint32_t gpu_id, bool drains, struct rmt_error *err);
