// SPDX-License-Identifier: MIT
#include "features/settings/steps.h"

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/lists/supported_clocks.h"
#include "lib/mig/devices.h"
#include "lib/vendor/nvml_call.h"

static enum rmt_status explain(int result, const char *verb, enum setting setting,
			       struct rmt_error *err)
{
	return nvml_explain(result,
			    formatted("cannot %s %s", verb, setting_facts[setting].noun).text, err);
}

static int ask_application_clocks(const struct nvml *nvml, nvml_device device,
				  struct setting_value *out)
{
	int result = nvml_call(nvml, nvmlDeviceGetApplicationsClock, device, NVML_MEMORY_CLOCK,
			       &out->first);
	return result ? result
		      : nvml_call(nvml, nvmlDeviceGetApplicationsClock, device, NVML_GRAPHICS_CLOCK,
				  &out->second);
}

static int ask_state(const struct nvml *nvml, nvml_device device, enum setting setting,
		     struct setting_state *state)
{
	unsigned *current = &state->current.first;
	switch (setting) {
	case SETTING_MIG:
		return nvml_call(nvml, nvmlDeviceGetMigMode, device, current,
				 &state->pending.first);
	case SETTING_ECC:
		return nvml_call(nvml, nvmlDeviceGetEccMode, device, current,
				 &state->pending.first);
	case SETTING_PERSISTENCE:
		return nvml_call(nvml, nvmlDeviceGetPersistenceMode, device, current);
	case SETTING_COMPUTE_MODE:
		return nvml_call(nvml, nvmlDeviceGetComputeMode, device, current);
	case SETTING_ACCOUNTING:
		return nvml_call(nvml, nvmlDeviceGetAccountingMode, device, current);
	case SETTING_POWER_LIMIT:
		return nvml_call(nvml, nvmlDeviceGetPowerManagementLimit, device, current);
	default:
		return ask_application_clocks(nvml, device, &state->current);
	}
}

enum rmt_status setting_read(const struct nvml *nvml, nvml_device device, void *data,
			     struct rmt_error *err)
{
	struct setting_change *change = data;
	struct setting_state *now = &change->now;
	*now = (struct setting_state){ 0 };
	int result = ask_state(nvml, device, change->setting, now);
	now->is_known = result == NVML_OK;
	if (!setting_facts[change->setting].may_be_pending)
		now->pending = now->current;
	return explain(result, "read", change->setting, err);
}

/* The other defaults are 0, or have no numbers. */
static int ask_default(const struct nvml *nvml, nvml_device device, enum setting setting,
		       struct setting_value *out)
{
	if (setting == SETTING_ECC)
		return nvml_call(nvml, nvmlDeviceGetDefaultEccMode, device, &out->first);
	if (setting == SETTING_POWER_LIMIT)
		return nvml_call(nvml, nvmlDeviceGetPowerManagementDefaultLimit, device,
				 &out->first);
	if (setting != SETTING_APPLICATION_CLOCKS)
		return NVML_OK;
	int result = nvml_call(nvml, nvmlDeviceGetDefaultApplicationsClock, device,
			       NVML_MEMORY_CLOCK, &out->first);
	return result ? result
		      : nvml_call(nvml, nvmlDeviceGetDefaultApplicationsClock, device,
				  NVML_GRAPHICS_CLOCK, &out->second);
}

static void widen_range(struct setting_change *change, unsigned clock)
{
	change->least = change->has_range ? MIN(change->least, clock) : clock;
	change->most = MAX(change->most, clock);
	change->has_range = true;
}

static enum rmt_status check_lock(const struct nvml *nvml, nvml_device device,
				  struct setting_change *change, struct rmt_error *err)
{
	bool is_memory = change->setting == SETTING_MEMORY_CLOCKS;
	struct supported_clocks clocks;
	unsigned architecture = 0;
	if (nvml_call(nvml, nvmlDeviceGetArchitecture, device, &architecture) == NVML_OK &&
	    architecture < (is_memory ? NVML_AMPERE : NVML_VOLTA))
		return fail(err, RMT_ERR_NOT_SUPPORTED, "%s needs %s or a later GPU",
			    setting_facts[change->setting].noun, is_memory ? "Ampere" : "Volta");
	if (change->wanted.is_default)
		return RMT_OK;
	/* Some GPUs that can be locked have no list of clocks. The driver then checks alone. */
	if (supported_clocks_read(nvml, device, &clocks, err))
		return err->status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : err->status;
	for (const struct memory_clock *item = clocks.items; item < clocks.items + clocks.count;
	     item++) {
		if (is_memory)
			widen_range(change, item->mhz);
		for (unsigned i = 0; !is_memory && i < item->count; i++)
			widen_range(change, item->graphics_mhz[i]);
	}
	return RMT_OK;
}

static enum rmt_status check_clock_pair(const struct nvml *nvml, nvml_device device,
					struct setting_value wanted, struct rmt_error *err)
{
	struct supported_clocks clocks;
	if (supported_clocks_read(nvml, device, &clocks, err))
		return err->status;
	for (const struct memory_clock *item = clocks.items; item < clocks.items + clocks.count;
	     item++)
		for (unsigned i = 0; item->mhz == wanted.first && i < item->count; i++)
			if (item->graphics_mhz[i] == wanted.second)
				return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "it has no memory clock of %u MHz with a graphics clock of %u MHz; rmtool smi "
		    "--query-supported-clocks=memory,graphics lists the pairs",
		    wanted.first, wanted.second);
}

static enum rmt_status check_no_mig_devices(const struct nvml *nvml, nvml_device device,
					    struct rmt_error *err)
{
	struct mig_devices devices;
	if (mig_devices_read(nvml, device, false, &devices, err))
		return err->status;
	if (!devices.count)
		return RMT_OK;
	return fail(
		err, RMT_ERR_BUSY,
		"MIG cannot be turned off while the GPU has MIG devices, and it has %zu; rmtool "
		"mig destroy removes them",
		devices.count);
}

enum rmt_status setting_check(const struct nvml *nvml, nvml_device device, void *data,
			      struct rmt_error *err)
{
	struct setting_change *change = data;
	enum setting setting = change->setting;
	if (!setting_is_readable(setting))
		return check_lock(nvml, device, change, err);
	if (setting_read(nvml, device, change, err))
		return err->status;
	change->old = change->now;
	if (setting == SETTING_MIG && change->old.current.first && !change->wanted.first)
		return check_no_mig_devices(nvml, device, err);
	if (change->wanted.is_default)
		return explain(ask_default(nvml, device, setting, &change->wanted),
			       "read the default of", setting, err);
	if (setting == SETTING_APPLICATION_CLOCKS)
		return check_clock_pair(nvml, device, change->wanted, err);
	if (setting != SETTING_POWER_LIMIT)
		return RMT_OK;
	int result = nvml_call(nvml, nvmlDeviceGetPowerManagementLimitConstraints, device,
			       &change->least, &change->most);
	change->has_range = result == NVML_OK;
	return explain(result, "read the range of", setting, err);
}

static int write_mig_mode(const struct nvml *nvml, nvml_device device,
			  struct setting_change *change)
{
	unsigned activation = NVML_OK;
	int result =
		nvml_call(nvml, nvmlDeviceSetMigMode, device, change->written.first, &activation);
	change->activation = (int)activation;
	return result;
}

static int write_value(const struct nvml *nvml, nvml_device device, struct setting_change *change)
{
	bool resets = change->written.is_default;
	unsigned first = change->written.first;
	unsigned second = change->written.second;
	switch (change->setting) {
	case SETTING_MIG:
		return write_mig_mode(nvml, device, change);
	case SETTING_PERSISTENCE:
		return nvml_call(nvml, nvmlDeviceSetPersistenceMode, device, first);
	case SETTING_COMPUTE_MODE:
		return nvml_call(nvml, nvmlDeviceSetComputeMode, device, first);
	case SETTING_POWER_LIMIT:
		return nvml_call(nvml, nvmlDeviceSetPowerManagementLimit, device, first);
	case SETTING_ECC:
		return nvml_call(nvml, nvmlDeviceSetEccMode, device, first);
	case SETTING_ACCOUNTING:
		return nvml_call(nvml, nvmlDeviceSetAccountingMode, device, first);
	case SETTING_APPLICATION_CLOCKS:
		if (resets)
			return nvml_call(nvml, nvmlDeviceResetApplicationsClocks, device);
		return nvml_call(nvml, nvmlDeviceSetApplicationsClocks, device, first, second);
	case SETTING_MEMORY_CLOCKS:
		if (resets)
			return nvml_call(nvml, nvmlDeviceResetMemoryLockedClocks, device);
		return nvml_call(nvml, nvmlDeviceSetMemoryLockedClocks, device, first, second);
	default:
		if (resets)
			return nvml_call(nvml, nvmlDeviceResetGpuLockedClocks, device);
		return nvml_call(nvml, nvmlDeviceSetGpuLockedClocks, device, first, second);
	}
}

enum rmt_status setting_write(const struct nvml *nvml, nvml_device device, void *data,
			      struct rmt_error *err)
{
	struct setting_change *change = data;
	return explain(write_value(nvml, device, change), "set", change->setting, err);
}
