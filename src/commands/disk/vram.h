// SPDX-License-Identifier: MIT
/* The disk's handlers, from vram_handlers.c or, in a build without the disk, vram_absent.c. */
#pragma once

#include "command/invocation.h"

enum rmt_status vram_devices(struct invocation *call, struct rmt_error *err);
enum rmt_status vram_serve(struct invocation *call, struct rmt_error *err);
enum rmt_status vram_stats(struct invocation *call, struct rmt_error *err);
