// SPDX-License-Identifier: MIT
/* A model of NVIDIA's kernel driver, which answers from the simulated machine. */
#pragma once

#include "sim/machine/machine.h"
#include "sim/supervisor/driver.h"

/* Returns NULL if memory runs out. */
struct sim_driver *drv_model_create(struct sim_machine *machine);
