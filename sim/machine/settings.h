// SPDX-License-Identifier: MIT
/* What an administrator has set on a GPU during the run, and how long each setting lasts. */
#pragma once

#include "sim/machine/readings.h"

struct sim_clock_range {
	sim_value min_mhz, max_mhz;
};

/* A member is SIM_NA while the machine's own value holds. */
struct sim_settings {
	/* These last until the GPU stops. */
	sim_value power_limit_mw, accounting;
	struct sim_clock_range locked_graphics, locked_memory;
	sim_value application_graphics_mhz, application_memory_mhz;
	/* These last while the driver has the GPU. */
	sim_value compute_mode, persistence, draining;
	/* These are stored on the board. */
	sim_value ecc, pending_ecc;
	/* Linux keeps this: the PCI reset methods in order, a digit each, the first lowest. */
	sim_value reset_methods;
};

/* Changes a reading by the limits that have been set. */
void sim_apply_settings(const struct sim_gpu *gpu, struct sim_reading *reading);
void sim_set_persistence(struct sim_gpu *gpu, bool on);
/* Drops the settings that a GPU loses when it stops. */
void sim_settings_end_with_gpu(struct sim_settings *settings);
/* Drops those, and the ones that the driver keeps for a GPU that it has. */
void sim_settings_end_with_driver(struct sim_settings *settings);
