// SPDX-License-Identifier: MIT
#include "lib/telemetry/nvml_source.h"

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/telemetry/nvml_query.h"

enum rmt_status nvml_status_of_read(int result)
{
	if (result == NVML_OK)
		return RMT_OK;
	bool is_absent = result == NVML_NO_FUNCTION || result == NVML_WITHDRAWN;
	return is_absent ? RMT_ERR_NVML_SYMBOL : nvml_status_of(result);
}

/* Defines a reader that calls the function with these arguments, and stores its `value`. */
#define DEFINE_READER(name, type, function, ...)                \
	static int name(const struct nvml_query *query)         \
	{                                                       \
		type value = 0;                                 \
		int result = ASK(query, function, __VA_ARGS__); \
		return put_answer(query, result, value);        \
	}
#define UNUSED (&(unsigned){ 0 })

#define FROM_NVML_ID(name, id) \
	enum {                 \
		name = (id)    \
	};
#define FROM_NVML_CALL(type, function, ...) \
	DEFINE_READER(call_##function, type, function, __VA_ARGS__)
#define ROW(field, name, definition) definition
#include "lib/telemetry/field_table.h"

DEFINE_READER(read_clock, unsigned, nvmlDeviceGetClockInfo, query->argument, &value)
DEFINE_READER(read_max_clock, unsigned, nvmlDeviceGetMaxClockInfo, query->argument, &value)
DEFINE_READER(read_applications_clock, unsigned, nvmlDeviceGetApplicationsClock, query->argument,
	      &value)
DEFINE_READER(read_default_clock, unsigned, nvmlDeviceGetDefaultApplicationsClock, query->argument,
	      &value)
DEFINE_READER(read_event_reasons, unsigned long long, nvmlDeviceGetCurrentClocksEventReasons,
	      &value)
DEFINE_READER(read_throttle_reasons, unsigned long long, nvmlDeviceGetCurrentClocksThrottleReasons,
	      &value)
DEFINE_READER(read_old_temperature, int, nvmlDeviceGetTemperature, NVML_GPU_SENSOR,
	      (unsigned *)&value)
DEFINE_READER(read_threshold, unsigned, nvmlDeviceGetTemperatureThreshold, query->argument, &value)
DEFINE_READER(read_throughput, unsigned, nvmlDeviceGetPcieThroughput, query->argument, &value)

/* The ECC fields come in fours: corrected and uncorrected, volatile and then aggregate. */
#define ECC_KIND(query) (((query)->field - RMT_ECC_CORRECTED_VOLATILE) % 4)
#define ECC_ARGUMENTS(query)                                     \
	ECC_KIND(query) % 2 ? NVML_UNCORRECTED : NVML_CORRECTED, \
		ECC_KIND(query) / 2 ? NVML_AGGREGATE : NVML_VOLATILE
DEFINE_READER(read_ecc_total, unsigned long long, nvmlDeviceGetTotalEccErrors, ECC_ARGUMENTS(query),
	      &value)
DEFINE_READER(read_ecc_place, unsigned long long, nvmlDeviceGetMemoryErrorCounter,
	      ECC_ARGUMENTS(query), query->argument, &value)

static int read_reasons(const struct nvml_query *query)
{
	int result = read_event_reasons(query);
	return result == NVML_NO_FUNCTION ? read_throttle_reasons(query) : result;
}

/* Every library so far has the deprecated call. Once it has been refused, it is not made again. */
static int read_temperature(const struct nvml_query *query)
{
	if (!query->lessons->lacks_old_temperature) {
		int result = read_old_temperature(query);
		if (result != NVML_NO_FUNCTION && result != NVML_WITHDRAWN)
			return result;
		query->lessons->lacks_old_temperature = true;
	}
	struct nvml_temperature temperature = { NVML_TEMPERATURE_VERSION, NVML_GPU_SENSOR };
	int result = ASK(query, nvmlDeviceGetTemperatureV, &temperature);
	return put_answer(query, result, temperature.celsius);
}

static int read_pstate(const struct nvml_query *query)
{
	unsigned state = NVML_NO_PSTATE;
	int result = ASK(query, nvmlDeviceGetPerformanceState, &state);
	return state == NVML_NO_PSTATE ? result : put_answer(query, result, state);
}

static int read_compute_capability(const struct nvml_query *query)
{
	int major = 0;
	int minor = 0;
	int result = ASK(query, nvmlDeviceGetCudaComputeCapability, &major, &minor);
	return major > 0 ? put_answer(query, result, major * 10LL + minor) : result;
}

static int read_limit_range(const struct nvml_query *query)
{
	unsigned range[2] = { 0 };
	int result = ASK(query, nvmlDeviceGetPowerManagementLimitConstraints, &range[0], &range[1]);
	return put_answers(query, result, range, COUNT(range));
}

static int read_ecc_modes(const struct nvml_query *query)
{
	unsigned current = 0;
	unsigned pending = 0;
	int result = ASK(query, nvmlDeviceGetEccMode, &current, &pending);
	if (result == NVML_OK)
		put(query, RMT_ECC_ENABLED_PENDING, pending);
	return put_answer(query, result, current);
}

static int read_mig_modes(const struct nvml_query *query)
{
	struct mig_mode mode;
	int result = mig_ask_nvml_for_mode(query->nvml, query->device, &mode);
	if (mode.is_supported) {
		put(query, RMT_MIG_ENABLED, mode.is_on);
		put(query, RMT_MIG_ENABLED_PENDING, mode.will_be_on);
	}
	return result;
}

int nvml_ask_for_field(const struct nvml_query *query, struct nvml_field_value *field)
{
	int result = ASK(query, nvmlDeviceGetFieldValues, 1, field);
	if (result != NVML_OK)
		return result;
	/* A library that is older than the id calls it a bad argument. */
	return field->result == NVML_BAD_ARGUMENT ? NVML_UNSUPPORTED : field->result;
}

long long nvml_field_number(const struct nvml_field_value *field)
{
	double real = field->value.as_double;
	bool fits = real > (double)-LARGEST_VALUE && real < (double)LARGEST_VALUE;
	return field->type == NVML_AS_DOUBLE	 ? (fits ? (long long)real : INT64_MAX)
	       : field->type == NVML_AS_UNSIGNED ? field->value.as_unsigned
	       : field->type == NVML_AS_SIGNED	 ? (long long)field->value.as_signed
	       : field->type == NVML_AS_SHORT	 ? field->value.as_short
						 : field->value.as_long;
}

int nvml_read_field_value(const struct nvml_query *query, unsigned id, unsigned scope,
			  long long *value)
{
	struct nvml_field_value field = { id, scope };
	int result = nvml_ask_for_field(query, &field);
	*value = nvml_field_number(&field);
	return result;
}

/*
 * Three ids have moved between drivers, and their numbers once meant other values. Returns the id
 * in this library, or 0 if that is unknown.
 */
static unsigned find_slowdown_id(const struct nvml_query *query, unsigned id)
{
	enum {
		FIRST_EARLIER_ID = 251
	};
	if (id < NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN)
		return id;
	if (!query->lessons->slowdown_ids) {
		char version[GPU_TEXT_SIZE + 1] = "";
		nvml_call(query->nvml, nvmlSystemGetDriverVersion, version, GPU_TEXT_SIZE);
		bool is_earlier = abi_compare_versions(version, "575") >= 0 &&
				  abi_compare_versions(version, "580.66") < 0;
		query->lessons->slowdown_ids = abi_compare_versions(version, "580.82") >= 0
						       ? SLOWDOWN_IDS_CURRENT
					       : is_earlier ? SLOWDOWN_IDS_EARLIER
							    : SLOWDOWN_IDS_UNKNOWN;
	}
	if (query->lessons->slowdown_ids == SLOWDOWN_IDS_EARLIER)
		return id - NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN + FIRST_EARLIER_ID;
	return query->lessons->slowdown_ids == SLOWDOWN_IDS_CURRENT ? id : 0;
}

/* Where those three had its present id, this one came five later. */
static int read_power_smoothing(const struct nvml_query *query)
{
	enum {
		EARLIER_ID = 256
	};
	unsigned moved = find_slowdown_id(query, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN);
	if (!moved)
		return NVML_NO_FUNCTION;
	unsigned id = moved == NVML_SMOOTHING_FIELD ? EARLIER_ID : NVML_SMOOTHING_FIELD;
	long long value = 0;
	int result = nvml_read_field_value(query, id, 0, &value);
	return put_answer(query, result, value != 0);
}

static int read_by_id(const struct nvml_query *query)
{
	bool is_time = has_field(SLOWDOWN_TIME_FIELDS, query->field);
	unsigned id = is_time ? find_slowdown_id(query, query->argument) : query->argument;
	long long value = 0;
	int result = id ? nvml_read_field_value(query, id, 0, &value) : NVML_NO_FUNCTION;
	/* Boards without a sensor answer 0 for it. */
	field_set sensors = FIELDS(POWER_AVERAGE_MW, POWER_INSTANT_MW) | FIELD(MEM_TEMPERATURE_C);
	if (result == NVML_OK && (value || !has_field(sensors, query->field)))
		put(query, query->field,
		    is_time ? (unsigned long long)value / MICROSECOND : (unsigned long long)value);
	return result;
}

/* A library calls a threshold that it does not know a bad argument. */
static int read_other_threshold(const struct nvml_query *query)
{
	int result = read_threshold(query);
	return result == NVML_BAD_ARGUMENT ? NVML_UNSUPPORTED : result;
}

/*
 * From Ada on, NVML is withdrawing the thresholds in degrees. What remains is the margin to
 * T.Limit, which falls as the GPU heats up, and the margin at which each threshold acts.
 */
static int read_gpu_threshold(const struct nvml_query *query)
{
	enum {
		MUCH_HOTTER_C = 15
	};
	int result = read_threshold(query);
	if (result != NVML_BAD_ARGUMENT && nvml_status_of(result) != RMT_ERR_NOT_SUPPORTED)
		return result;
	unsigned id = query->argument == NVML_SLOWDOWN_THRESHOLD ? NVML_SLOWDOWN_MARGIN_FIELD
								 : NVML_SHUTDOWN_MARGIN_FIELD;
	long long acts_at = 0;
	struct nvml_margin margin = { NVML_MARGIN_VERSION };
	if (nvml_read_field_value(query, id, 0, &acts_at) != NVML_OK ||
	    ASK(query, nvmlDeviceGetMarginTemperature, &margin) != NVML_OK)
		return result;
	result = read_temperature(query);
	if (result != NVML_OK)
		return result;
	int64_t celsius = query->reading->value[query->field];
	long long memory = 0;
	/* The margin belongs to the sensor nearest its limit, which may be a hot memory's. */
	if (nvml_read_field_value(query, NVML_FI_DEV_MEMORY_TEMP, 0, &memory) == NVML_OK &&
	    memory > celsius + MUCH_HOTTER_C)
		return NVML_UNSUPPORTED;
	put(query, query->field, celsius + margin.celsius - (int)acts_at);
	return NVML_OK;
}

static int read_memory(const struct nvml_query *query)
{
	struct nvml_memory_v2 memory = { .version = NVML_MEMORY_V2_VERSION };
	int result = ASK(query, nvmlDeviceGetMemoryInfo_v2, &memory);
	bool tells_reserved = result != NVML_NO_FUNCTION;
	if (!tells_reserved) {
		/* The nvidia-smi of such a driver also counts what is reserved as used. */
		struct nvml_memory plain = { 0 };
		result = ASK(query, nvmlDeviceGetMemoryInfo, &plain);
		memory.total = plain.total;
		memory.free = plain.free;
		memory.used = plain.used;
	}
	if (result != NVML_OK)
		return result;
	put(query, RMT_MEM_TOTAL_BYTES, memory.total);
	put(query, RMT_MEM_USED_BYTES, memory.used);
	put(query, RMT_MEM_FREE_BYTES, memory.free);
	if (tells_reserved)
		put(query, RMT_MEM_RESERVED_BYTES, memory.reserved);
	return result;
}

static int read_bar1(const struct nvml_query *query)
{
	struct nvml_memory bar1 = { 0 };
	int result = ASK(query, nvmlDeviceGetBAR1MemoryInfo, &bar1);
	unsigned long long values[] = { bar1.total, bar1.used, bar1.free };
	for (size_t i = 0; result == NVML_OK && i < COUNT(values); i++)
		put(query, query->field + i, values[i]);
	return result;
}

static int read_utilization(const struct nvml_query *query)
{
	struct nvml_utilization rates = { 0 };
	int result = ASK(query, nvmlDeviceGetUtilizationRates, &rates);
	if (result == NVML_OK) {
		put(query, query->field, rates.gpu);
		put(query, query->field + 1, rates.memory);
	}
	return result;
}

static int read_remapped_rows(const struct nvml_query *query)
{
	unsigned values[4] = { 0 };
	int result = ASK(query, nvmlDeviceGetRemappedRows, &values[0], &values[1], &values[2],
			 &values[3]);
	return put_answers(query, result, values, COUNT(values));
}

/* A link that does not answer is skipped, and is no read error, unless the GPU has gone. */
static int read_nvlinks(const struct nvml_query *query)
{
	unsigned answered = 0;
	unsigned active = 0;
	for (unsigned link = 0; link < NVML_LINK_LIMIT; link++) {
		unsigned is_active = 0;
		int result = ASK(query, nvmlDeviceGetNvLinkState, link, &is_active);
		if (result == NVML_NO_FUNCTION || result == NVML_LOST)
			return result;
		answered += result == NVML_OK;
		active += result == NVML_OK && is_active;
	}
	if (answered) {
		put(query, RMT_NVLINK_LINKS, answered);
		put(query, RMT_NVLINK_ACTIVE_LINKS, active);
	}
	return NVML_OK;
}

/* How NVML gives each field: by one call, or by a few that belong together. */
static const struct {
	int (*read)(const struct nvml_query *query);
	unsigned argument;
	bool reads_group; /* one call gives all the fields that have this `read` */
} readers[RMT_FIELD_COUNT] = {
#define FROM_NVML_ID(name, id) read_by_id, name
#define FROM_NVML_CALL(type, function, ...) call_##function
#define FROM_NVML(...) __VA_ARGS__
#define FROM_NVML_GROUP(reader) reader, .reads_group = true
#include "lib/telemetry/field_table.h"
};

static field_set fields_read_by(int (*read)(const struct nvml_query *query))
{
	field_set fields = NO_FIELDS;
	for (enum rmt_field field = 0; field < RMT_FIELD_COUNT; field++)
		if (readers[field].read == read)
			fields |= field_bit(field);
	return fields;
}

field_set nvml_fields(void)
{
	return ALL_FIELDS & ~fields_read_by(NULL);
}

field_set nvml_group_of(enum rmt_field field)
{
	return readers[field].read ? fields_read_by(readers[field].read) : field_bit(field);
}

int nvml_read_fields(const struct nvml *nvml, nvml_device device, field_set fields,
		     struct nvml_lessons *lessons, struct rmt_reading *reading)
{
	int diagnosis = NVML_OK;
	while (any_field(fields)) {
		/* PCIe throughput comes last, since each direction blocks for 20 ms. */
		field_set quick = fields & ~THROUGHPUT_FIELDS;
		enum rmt_field field = first_field(any_field(quick) ? quick : fields);
		field_set given =
			readers[field].reads_group ? nvml_group_of(field) : field_bit(field);
		fields &= ~given;
		if (!readers[field].read)
			continue;
		const struct nvml_query query = {
			nvml, device, reading, lessons, first_field(given), readers[field].argument
		};
		reading_set_gaps(reading, given, RMT_GAP_NOT_SUPPORTED);
		int result = readers[field].read(&query);
		if (result != NVML_OK)
			reading_fail(reading, given, nvml_status_of_read(result));
		if (result == NVML_WITHDRAWN)
			reading_set_gaps(reading, given & detail_set(), RMT_GAP_DEPRECATED);
		diagnosis = nvml_graver_diagnosis(diagnosis, result);
	}
	return diagnosis;
}
