// SPDX-License-Identifier: MIT
/* What settings do to a GPU's readings, and when they end. */
#include "lib/base/util.h"
#include "sim/machine/gpu.h"

#define CLOCK_STEP_MHZ 15

/* Keeps a clock within a range, but never above the GPU's highest. Returns whether it fell. */
static bool confine(sim_value *mhz, struct sim_clock_range range, sim_value highest)
{
	sim_value before = *mhz;
	if (!sim_has(before) || !sim_has(range.max_mhz))
		return false;
	*mhz = MAX(before, MIN(range.min_mhz, sim_or(highest, range.min_mhz)));
	*mhz = MIN(*mhz, range.max_mhz);
	return *mhz < before;
}

static void add_reason(struct sim_reading *reading, enum sim_clock_reason reason)
{
	if (sim_has(reading->clock_reasons))
		reading->clock_reasons |= reason;
}

static void confine_graphics(const struct sim_gpu *gpu, struct sim_clock_range range,
			     struct sim_reading *reading)
{
	confine(&reading->clocks.sm_mhz, range, gpu->max_clocks.sm_mhz);
	if (confine(&reading->clocks.graphics_mhz, range, gpu->max_clocks.graphics_mhz))
		add_reason(reading, SIM_REASON_APPLICATION_CLOCKS);
}

/* The firmware decides how far the clock falls. Here it falls in proportion to the power. */
static void limit_power(int64_t limit_mw, struct sim_reading *reading)
{
	int64_t wanted_mw = sim_or(reading->power_instant_mw, sim_or(reading->power_average_mw, 0));
	reading->power_instant_mw = sim_at_most(reading->power_instant_mw, limit_mw);
	reading->power_average_mw = sim_at_most(reading->power_average_mw, limit_mw);
	if (wanted_mw <= limit_mw || !sim_has(reading->clocks.graphics_mhz))
		return;
	int64_t steps = reading->clocks.graphics_mhz * limit_mw / wanted_mw / CLOCK_STEP_MHZ;
	reading->clocks.graphics_mhz = steps * CLOCK_STEP_MHZ;
	reading->clocks.sm_mhz = sim_at_most(reading->clocks.sm_mhz, steps * CLOCK_STEP_MHZ);
	add_reason(reading, SIM_REASON_SW_POWER_CAP);
}

void sim_apply_settings(const struct sim_gpu *gpu, struct sim_reading *reading)
{
	struct sim_settings settings = gpu->settings;
	struct sim_clock_range graphics = settings.locked_graphics;
	/* At its default application clock, a GPU is free to boost. */
	if (!sim_has(graphics.max_mhz) &&
	    settings.application_graphics_mhz !=
		    gpu->details.default_application_clocks.graphics_mhz)
		graphics = (struct sim_clock_range){ 0, settings.application_graphics_mhz };
	confine_graphics(gpu, graphics, reading);
	confine(&reading->clocks.memory_mhz, settings.locked_memory, gpu->max_clocks.memory_mhz);
	if (sim_has(settings.power_limit_mw))
		limit_power(settings.power_limit_mw, reading);
}

void sim_set_persistence(struct sim_gpu *gpu, bool on)
{
	gpu->settings.persistence = on;
	if (on)
		gpu->state.persistence_off = false;
}

void sim_settings_end_with_gpu(struct sim_settings *settings)
{
	settings->power_limit_mw = settings->accounting = SIM_NA;
	settings->locked_graphics = settings->locked_memory =
		(struct sim_clock_range){ SIM_NA, SIM_NA };
	settings->application_graphics_mhz = settings->application_memory_mhz = SIM_NA;
}

/* The compute mode is in the GPU's registry, which outlives a stop (subdevice_ctrl_gpu_kernel.c).
 */
void sim_settings_end_with_driver(struct sim_settings *settings)
{
	sim_settings_end_with_gpu(settings);
	settings->compute_mode = settings->persistence = settings->draining = SIM_NA;
}
