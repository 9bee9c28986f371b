// SPDX-License-Identifier: MIT
/* The replay's ioctl entry. */
#pragma once

#include "sim/supervisor/driver.h"

int escapes_answer(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		   uint32_t number, uint64_t argument);
