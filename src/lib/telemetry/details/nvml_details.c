// SPDX-License-Identifier: MIT
/* NVML's calls that give only details, and more than one plain number. */
#include "lib/base/util.h"
#include "lib/telemetry/nvml_query.h"

/* The platform's number for a slot or tray that it does not know. */
enum {
	NO_PLACE = UINT8_MAX
};

int nvml_read_addressing_mode(const struct nvml_query *query)
{
	struct nvml_versioned mode = { NVML_ADDRESSING_VERSION };
	int result = ASK(query, nvmlDeviceGetAddressingMode, &mode);
	return put_answer(query, result, mode.value);
}

int nvml_read_heterogeneous_mode(const struct nvml_query *query)
{
	struct nvml_versioned mode = { NVML_HETEROGENEOUS_VERSION };
	int result = ASK(query, nvmlDeviceGetVgpuHeterogeneousMode, &mode);
	return put_answer(query, result, mode.value != 0);
}

int nvml_read_egm(const struct nvml_query *query)
{
	struct nvml_versioned capabilities = { NVML_CAPABILITIES_VERSION };
	int result = ASK(query, nvmlDeviceGetCapabilities, &capabilities);
	return put_answer(query, result, capabilities.value & NVML_HAS_EGM);
}

int nvml_ask_for_platform(const struct nvml_query *query, struct nvml_platform *platform)
{
	*platform = (struct nvml_platform){ NVML_PLATFORM_V2_VERSION };
	int result = ASK(query, nvmlDeviceGetPlatformInfo, platform);
	if (result != NVML_WRONG_VERSION)
		return result;
	*platform = (struct nvml_platform){ NVML_PLATFORM_V1_VERSION };
	return ASK(query, nvmlDeviceGetPlatformInfo, platform);
}

/* RM has a control for these too, but does not say whether it counts them from 0 or, as NVML,
 * from 1. */
int nvml_read_platform(const struct nvml_query *query)
{
	struct nvml_platform platform;
	int result = nvml_ask_for_platform(query, &platform);
	if (result == NVML_NO_FUNCTION || result == NVML_UNSUPPORTED) {
		unsigned module = 0;
		result = ASK(query, nvmlDeviceGetModuleId, &module);
		if (result == NVML_OK)
			put(query, RMT_MODULE_ID, module);
		return result;
	}
	/* In the order of the fields. */
	const unsigned values[] = { platform.slot, platform.tray, platform.host, platform.peer_type,
				    platform.module };
	for (size_t i = 0; result == NVML_OK && i < COUNT(values); i++)
		if (values[i] != NO_PLACE)
			put(query, query->field + i, values[i]);
	return result;
}

int nvml_read_gsp_mode(const struct nvml_query *query)
{
	unsigned modes[2] = { 0 };
	int result = ASK(query, nvmlDeviceGetGspFirmwareMode, &modes[0], &modes[1]);
	return put_answers(query, result, modes, COUNT(modes));
}

/* No header gives the unit of this time. Only one reading of it lies between 1973 and 5138. */
static unsigned long long in_milliseconds(unsigned long long time)
{
	const unsigned long long least = 100000000000;
	while (time < least)
		time *= 1000;
	while (time >= 1000 * least)
		time /= 1000;
	return time;
}

int nvml_read_bbx_flush(const struct nvml_query *query)
{
	unsigned long long time = 0;
	unsigned long duration = 0;
	int result = ASK(query, nvmlDeviceGetLastBBXFlushTime, &time, &duration);
	if (result == NVML_OK && time) {
		put(query, RMT_BBX_FLUSH_TIME_MS, in_milliseconds(time));
		put(query, RMT_BBX_FLUSH_DURATION_US, duration);
	}
	/* That is the answer until the first flush. */
	return result == NVML_NOT_READY ? NVML_UNSUPPORTED : result;
}

int nvml_read_protected_memory(const struct nvml_query *query)
{
	struct nvml_memory memory = { 0 };
	int result = ASK(query, nvmlDeviceGetConfComputeProtectedMemoryUsage, &memory);
	if (result == NVML_OK) {
		put(query, RMT_PROTECTED_MEM_USED_BYTES, memory.used);
		put(query, RMT_PROTECTED_MEM_FREE_BYTES, memory.free);
	}
	return put_answer(query, result, memory.total);
}

int nvml_read_dram_encryption(const struct nvml_query *query)
{
	struct nvml_versioned current = { NVML_ENCRYPTION_VERSION };
	struct nvml_versioned pending = { NVML_ENCRYPTION_VERSION };
	int result = ASK(query, nvmlDeviceGetDramEncryptionMode, &current, &pending);
	const unsigned modes[] = { current.value != 0, pending.value != 0 };
	return put_answers(query, result, modes, COUNT(modes));
}

int nvml_read_encoder_stats(const struct nvml_query *query)
{
	unsigned values[3] = { 0 };
	int result = ASK(query, nvmlDeviceGetEncoderStats, &values[0], &values[1], &values[2]);
	return put_answers(query, result, values, COUNT(values));
}

int nvml_read_capture_stats(const struct nvml_query *query)
{
	struct nvml_capture_stats stats = { 0 };
	int result = ASK(query, nvmlDeviceGetFBCStats, &stats);
	const unsigned values[] = { stats.sessions, stats.fps, stats.latency };
	return put_answers(query, result, values, COUNT(values));
}

int nvml_read_pending_repairs(const struct nvml_query *query)
{
	struct nvml_repairs repairs = { NVML_REPAIRS_VERSION };
	int result = ASK(query, nvmlDeviceGetRepairStatus, &repairs);
	const unsigned flags[] = { repairs.awaits_channel != 0, repairs.awaits_tpc != 0 };
	return put_answers(query, result, flags, COUNT(flags));
}

int nvml_read_unrepairable(const struct nvml_query *query)
{
	struct nvml_unrepairable flag = { 0 };
	int result = ASK(query, nvmlDeviceGetUnrepairableMemoryFlag_v1, &flag);
	return put_answer(query, result, flag.is_set != 0);
}

int nvml_read_inactive_rows(const struct nvml_query *query)
{
	struct nvml_remapped_rows rows = { 0 };
	int result = ASK(query, nvmlDeviceGetRemappedRows_v2, &rows);
	const unsigned counts[] = { rows.corrected_inactive, rows.uncorrected_inactive };
	return put_answers(query, result, counts, COUNT(counts));
}

int nvml_read_spare_rows(const struct nvml_query *query)
{
	struct nvml_spare_rows banks = { 0 };
	int result = ASK(query, nvmlDeviceGetRowRemapperHistogram, &banks);
	const unsigned counts[] = { banks.max, banks.high, banks.partial, banks.low, banks.none };
	return put_answers(query, result, counts, COUNT(counts));
}

int nvml_read_margin(const struct nvml_query *query)
{
	struct nvml_margin margin = { NVML_MARGIN_VERSION };
	int result = ASK(query, nvmlDeviceGetMarginTemperature, &margin);
	return put_answer(query, result, margin.celsius);
}

int nvml_read_margin_threshold(const struct nvml_query *query)
{
	long long celsius = 0;
	int result = nvml_read_field_value(query, query->argument, 0, &celsius);
	/* It is negative for some thresholds, whatever type NVML gives it. */
	return put_answer(query, result, (int)celsius);
}

/* A board without that sensor or limit may answer 0. */
static int read_power_of(const struct nvml_query *query, unsigned scope)
{
	long long milliwatts = 0;
	int result = nvml_read_field_value(query, query->argument, scope, &milliwatts);
	return milliwatts ? put_answer(query, result, milliwatts) : result;
}

int nvml_read_memory_power(const struct nvml_query *query)
{
	return read_power_of(query, NVML_OF_MEMORY);
}

int nvml_read_module_power(const struct nvml_query *query)
{
	return read_power_of(query, NVML_OF_MODULE);
}

int nvml_read_edpp(const struct nvml_query *query)
{
	struct nvml_field_value percent = { NVML_EDPP_FIELD };
	int result = nvml_ask_for_field(query, &percent);
	if (percent.type != NVML_AS_DOUBLE)
		return put_answer(query, result, 100ULL * nvml_field_number(&percent));
	percent.value.as_double = 100 * percent.value.as_double + 0.5;
	return put_answer(query, result, nvml_field_number(&percent));
}

/* NVML numbers fewer than 32 profiles, so each mask's first word holds them all. */
int nvml_read_power_profiles(const struct nvml_query *query)
{
	struct nvml_power_profiles profiles = { NVML_POWER_PROFILES_VERSION };
	int result = ASK(query, nvmlDeviceWorkloadPowerProfileGetCurrentProfiles, &profiles);
	const unsigned masks[] = { profiles.requested[0], profiles.enforced[0] };
	return put_answers(query, result, masks, COUNT(masks));
}
