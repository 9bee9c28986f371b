// SPDX-License-Identifier: MIT
/* The engines and classes that a GPU has. */
#pragma once

#include "sim/rm/core/call.h"

/* Gives the type under which the engine is listed. Returns false if this driver has none for it. */
bool drv_engine_listed_type(const struct abi *abi, const struct sim_engine *engine, uint64_t *type);
/* Whether a value of NV2080_ENGINE_TYPE names the engine. */
bool drv_engine_has_type(const struct abi *abi, const struct sim_engine *engine, uint64_t type);
/* Whether call->gpu lists the class, and has hardware for it. */
bool drv_gpu_has_class(const struct drv_call *call, const struct abi_class *class);
