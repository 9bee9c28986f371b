// SPDX-License-Identifier: MIT
/*
 * The driver's RPC profiler: one switch for all GPUs and users. While it is on, each call takes
 * kernel memory, and nothing in the driver turns it off. features/gsp/profiling.h uses it safely.
 */
#pragma once

#include "lib/gpu/rpc_tally.h"
#include "lib/rm/object.h"

bool rpc_profiler_exists(const struct abi *abi);
/* All calls below need rm_connect(), and may hang. */
enum rmt_status rpc_profiler_start(const struct rm *rm, struct rmt_error *err);
enum rmt_status rpc_profiler_stop(const struct rm *rm, struct rmt_error *err);
/* Stops the profiler, and frees what it has gathered. */
enum rmt_status rpc_profiler_clear(const struct rm *rm, struct rmt_error *err);
/*
 * Adds the profiler's calls to the tally. Call it after exactly one start and one stop, since the
 * driver adds to its elapsed time at every stop.
 */
enum rmt_status rpc_profiler_read(const struct rm *rm, struct rpc_tally *tally,
				  struct rmt_error *err);
