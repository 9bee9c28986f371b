// SPDX-License-Identifier: MIT
/* One measurement with the driver's RPC profiler, after which it is off whatever happens. */
#pragma once

#include "lib/gpu/rpc_tally.h"

/* Call it in a worker: it forks, sleeps for `duration`, and may hang. It opens no GPU. */
enum rmt_status profile_rpcs(int64_t duration, struct rpc_summary *out, struct rmt_error *err);
