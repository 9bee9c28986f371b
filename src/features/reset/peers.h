// SPDX-License-Identifier: MIT
#pragma once

#include "lib/telemetry/reading_store.h"

/* Fails if the GPU has NVLinks of a generation whose two ends must be reset together. */
enum rmt_status reset_check_peers(const struct view *view, bool host_has_nvswitch,
				  struct rmt_error *err);
