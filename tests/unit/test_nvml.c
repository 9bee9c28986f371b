// SPDX-License-Identifier: MIT
/* The NVML source, through the public calls and a caller's table of functions. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/util.h"
#include "rmtool.h"

/* NVML's return codes. */
enum {
	SUCCESS = 0,
	INVALID_ARGUMENT = 2,
	NOT_SUPPORTED = 3,
	NO_PERMISSION = 4,
	DRIVER_NOT_LOADED = 9,
	FUNCTION_NOT_FOUND = 13,
	GPU_IS_LOST = 15,
	RESET_REQUIRED = 16,
	DEPRECATED = 26,
	NOT_READY = 27,
	UNKNOWN = 999,
};

enum {
	LINK_DOWN = -1,
	LINK_UP = -2,
	TWELVE = 12
};

struct device {
	const char *uuid, *bus_id;
	unsigned power;
	int handle_result;
};

static struct {
	int init_result, power_result, old_temperature_result;
	int inits, shutdowns, power_calls, temperature_calls;
	int links[6]; /* LINK_DOWN, LINK_UP or a return code */
	struct device devices[2];
} fake;

static int init(void)
{
	fake.inits++;
	return fake.init_result;
}

static int shut_down(void)
{
	fake.shutdowns++;
	return SUCCESS;
}

static int get_handle(unsigned index, struct device **device)
{
	if (index >= COUNT(fake.devices))
		return INVALID_ARGUMENT;
	*device = &fake.devices[index];
	return (*device)->handle_result;
}

static int get_uuid(struct device *device, char *out, unsigned size)
{
	snprintf(out, size, "%s", device->uuid);
	return SUCCESS;
}

struct pci_info {
	char legacy[16];
	unsigned numbers[5];
	char bus_id[32];
};

static int get_pci(struct device *device, struct pci_info *pci)
{
	snprintf(pci->bus_id, sizeof(pci->bus_id), "%s", device->bus_id);
	return SUCCESS;
}

static int get_power(struct device *device, unsigned *milliwatts)
{
	fake.power_calls++;
	*milliwatts = device->power;
	return fake.power_result;
}

static int get_clock(__attribute__((unused)) void *device, unsigned type, unsigned *mhz)
{
	*mhz = 1000 + type;
	return SUCCESS;
}

static int get_temperature(__attribute__((unused)) void *device, unsigned sensor, unsigned *celsius)
{
	fake.temperature_calls++;
	*celsius = 61;
	return sensor ? INVALID_ARGUMENT : fake.old_temperature_result;
}

static int get_new_temperature(__attribute__((unused)) void *device, int words[3])
{
	fake.temperature_calls++;
	words[2] = -5;
	return words[0] != (1 << 24 | 12) || words[1] ? INVALID_ARGUMENT : SUCCESS;
}

static int get_throughput(__attribute__((unused)) void *device, unsigned counter, unsigned *kbps)
{
	*kbps = 70 + counter;
	return SUCCESS;
}

#define DEFINE_CONSTANT(name, constant)                                                  \
	static int name(__attribute__((unused)) void *device, unsigned long long *value) \
	{                                                                                \
		*value = (constant);                                                     \
		return SUCCESS;                                                          \
	}
DEFINE_CONSTANT(get_energy, 5000000000123)
DEFINE_CONSTANT(get_event_reasons, 0x44)
DEFINE_CONSTANT(get_throttle_reasons, 0x08)

struct memory {
	unsigned version;
	unsigned long long total, reserved, free, used;
};

static int get_memory(__attribute__((unused)) void *device, struct memory *memory)
{
	if (memory->version != (2 << 24 | sizeof(*memory)))
		return INVALID_ARGUMENT;
	*memory = (struct memory){ memory->version, 80 * GIB, GIB, 49 * GIB, 30 * GIB };
	return SUCCESS;
}

static int get_link(__attribute__((unused)) void *device, unsigned link, unsigned *is_active)
{
	if (link >= COUNT(fake.links))
		return INVALID_ARGUMENT;
	/* Whatever a failed call leaves here must not count. */
	*is_active = fake.links[link] != LINK_DOWN;
	return MAX(fake.links[link], SUCCESS);
}

#define ENTRY(name, function)                    \
	{                                        \
		name, (void (*)(void))(function) \
	}
static unsigned long long flush_time;

static int get_flush(__attribute__((unused)) void *device, unsigned long long *time,
		     unsigned long *duration)
{
	*time = flush_time;
	*duration = 61655;
	return flush_time ? SUCCESS : NOT_READY;
}

static const struct rmt_nvml_function functions[] = {
	ENTRY("nvmlInit_v2", init),
	ENTRY("nvmlShutdown", shut_down),
	ENTRY("nvmlDeviceGetHandleByIndex_v2", get_handle),
	ENTRY("nvmlDeviceGetUUID", get_uuid),
	ENTRY("nvmlDeviceGetPciInfo_v3", get_pci),
	ENTRY("nvmlDeviceGetPowerUsage", get_power),
	ENTRY("nvmlDeviceGetTotalEnergyConsumption", get_energy),
	ENTRY("nvmlDeviceGetClockInfo", get_clock),
	ENTRY("nvmlDeviceGetTemperature", get_temperature),
	ENTRY("nvmlDeviceGetTemperatureV", get_new_temperature),
	ENTRY("nvmlDeviceGetCurrentClocksEventReasons", get_event_reasons),
	ENTRY("nvmlDeviceGetCurrentClocksThrottleReasons", get_throttle_reasons),
	ENTRY("nvmlDeviceGetMemoryInfo_v2", get_memory),
	ENTRY("nvmlDeviceGetPcieThroughput", get_throughput),
	ENTRY("nvmlDeviceGetNvLinkState", get_link),
	ENTRY("nvmlDeviceGetLastBBXFlushTime", get_flush),
	ENTRY("nvmlSomethingFromALaterRelease", init),
};

/* The twelve fields of the first device, and a part of the name of the function behind each. */
static const struct {
	int64_t value;
	const char *function;
} expected[TWELVE] = {
	[RMT_POWER_MW] = { 111000, "PowerUsage" },
	[RMT_ENERGY_COUNTER_MJ] = { 5000000000123, "Energy" },
	[RMT_GRAPHICS_CLOCK_MHZ] = { 1000, "ClockInfo" },
	[RMT_SM_CLOCK_MHZ] = { 1001, "ClockInfo" },
	[RMT_MEM_CLOCK_MHZ] = { 1002, "ClockInfo" },
	[RMT_TEMPERATURE_C] = { 61, "Temperature" },
	[RMT_CLOCKS_EVENT_REASONS] = { 0x44, "Reasons" },
	[RMT_MEM_USED_BYTES] = { 30 * GIB, "MemoryInfo" },
	[RMT_MEM_TOTAL_BYTES] = { 80 * GIB, "MemoryInfo" },
	[RMT_PCIE_TX_KBPS] = { 70, "Throughput" },
	[RMT_PCIE_RX_KBPS] = { 71, "Throughput" },
	[RMT_NVLINK_ACTIVE_LINKS] = { 2, "NvLink" },
};

static int reset_fake(__attribute__((unused)) void **state)
{
	fake = (__typeof__(fake)){
		.links = { LINK_UP, UNKNOWN, LINK_DOWN, NOT_SUPPORTED, LINK_UP, NO_PERMISSION },
		.devices = { { "GPU-bbbb", "00000000:B1:00.0", 111000 },
			     { "GPU-aaaa", "00000000:0A:00.0", 222000 } },
	};
	return 0;
}

/* Leaves out the functions whose names hold one of the two parts, if there are any. */
static enum rmt_status open_without(const char *part, const char *other_part,
				    struct rmt_nvml **nvml, struct rmt_error *err)
{
	struct rmt_nvml_function table[COUNT(functions) + 1] = { 0 };
	size_t count = 0;
	for (size_t i = 0; i < COUNT(functions); i++) {
		const char *name = functions[i].name;
		if (!(part && strstr(name, part)) && !(other_part && strstr(name, other_part)))
			table[count++] = functions[i];
	}
	return rmt_nvml_open(table, nvml, err);
}

static struct rmt_reading read_without(const char *part, const char *which)
{
	struct rmt_nvml *nvml = NULL;
	struct rmt_reading reading;
	assert_int_equal(open_without(part, NULL, &nvml, NULL), RMT_OK);
	assert_int_equal(rmt_nvml_read(nvml, which, NULL, 0, &reading, NULL), RMT_OK);
	rmt_nvml_close(nvml);
	return reading;
}

TEST(a_missing_function_costs_only_its_fields)
{
	for (size_t missing = 0; missing < TWELVE; missing++) {
		struct rmt_reading reading = read_without(expected[missing].function, "GPU-bbbb");
		for (size_t field = 0; field < TWELVE; field++) {
			if (strcmp(expected[field].function, expected[missing].function) == 0) {
				assert_int_equal(reading.gap[field], RMT_GAP_NO_SOURCE);
				continue;
			}
			assert_int_equal(reading.gap[field], RMT_GAP_NONE);
			assert_int_equal(reading.origin[field], RMT_FROM_NVML);
			assert_int_equal(reading.value[field], expected[field].value);
		}
		assert_int_equal(reading.read_errors, 0);
	}
}

TEST(a_detail_is_read_only_if_it_is_listed)
{
	flush_time = 1787268780497;
	assert_int_equal(read_without(NULL, "0").gap[RMT_BBX_FLUSH_TIME_MS], RMT_GAP_NO_SOURCE);
}

TEST(the_time_of_a_flush_may_come_in_any_unit_or_not_yet)
{
	static const unsigned long long times[] = { 1787268780, 1787268780000, 1787268780000000,
						    1787268780000000000, 0 };
	const enum rmt_field field = RMT_BBX_FLUSH_TIME_MS;
	struct rmt_nvml *nvml = NULL;
	assert_int_equal(open_without(NULL, NULL, &nvml, NULL), RMT_OK);
	for (size_t i = 0; i < COUNT(times); i++) {
		struct rmt_reading reading;
		flush_time = times[i];
		assert_int_equal(rmt_nvml_read(nvml, "0", &field, 1, &reading, NULL), RMT_OK);
		assert_int_equal(reading.gap[field],
				 times[i] ? RMT_GAP_NONE : RMT_GAP_NOT_SUPPORTED);
		assert_int_equal(reading.value[field], times[i] ? 1787268780000 : 0);
		assert_int_equal(reading.read_errors, 0);
	}
	rmt_nvml_close(nvml);
}

TEST(three_functions_are_required)
{
	for (size_t i = 0; i < 3; i++) {
		struct rmt_nvml *nvml = NULL;
		struct rmt_error err;
		assert_int_equal(open_without(functions[i].name, NULL, &nvml, &err),
				 RMT_ERR_NVML_SYMBOL);
		assert_non_null(strstr(err.message, functions[i].name));
		assert_null(nvml);
	}
	assert_int_equal(fake.inits + fake.shutdowns, 0);
}

TEST(a_library_that_tells_no_identity_is_read_by_its_own_index)
{
	struct rmt_nvml *nvml = NULL;
	struct rmt_reading reading;
	assert_int_equal(open_without("UUID", "PciInfo", &nvml, NULL), RMT_OK);
	assert_int_equal(rmt_nvml_read(nvml, "1", NULL, 0, &reading, NULL), RMT_OK);
	assert_int_equal(reading.value[RMT_POWER_MW], 222000);
	assert_int_equal(rmt_nvml_read(nvml, "GPU-aaaa", NULL, 0, &reading, NULL),
			 RMT_ERR_NOT_FOUND);
	rmt_nvml_close(nvml);
}

TEST(the_older_reasons_call_stands_in)
{
	assert_int_equal(read_without("EventReasons", "0").value[RMT_CLOCKS_EVENT_REASONS], 0x08);
	assert_int_equal(read_without("ThrottleReasons", "0").value[RMT_CLOCKS_EVENT_REASONS],
			 0x44);
}

TEST(the_newer_temperature_call_stands_in_at_no_lasting_cost)
{
	static const struct {
		int old_result, celsius, calls;
	} cases[] = { { SUCCESS, 61, 3 }, { DEPRECATED, -5, 4 }, { FUNCTION_NOT_FOUND, -5, 4 } };
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct rmt_nvml *nvml = NULL;
		struct rmt_reading reading;
		fake.old_temperature_result = cases[i].old_result;
		fake.temperature_calls = 0;
		assert_int_equal(open_without(NULL, NULL, &nvml, NULL), RMT_OK);
		for (int tick = 0; tick < 3; tick++) {
			assert_int_equal(rmt_nvml_read(nvml, "0", NULL, 0, &reading, NULL), RMT_OK);
			assert_int_equal(reading.value[RMT_TEMPERATURE_C], cases[i].celsius);
		}
		assert_int_equal(fake.temperature_calls, cases[i].calls);
		rmt_nvml_close(nvml);
	}
}

TEST(only_unexpected_failures_count_as_read_errors)
{
	static const struct {
		int result;
		enum rmt_gap gap;
		unsigned errors;
	} cases[] = {
		{ NOT_SUPPORTED, RMT_GAP_NOT_SUPPORTED, 0 },
		{ NO_PERMISSION, RMT_GAP_NO_PERMISSION, 0 },
		{ DEPRECATED, RMT_GAP_NO_SOURCE, 0 },
		{ UNKNOWN, RMT_GAP_READ_ERROR, 1 },
		{ INVALID_ARGUMENT, RMT_GAP_READ_ERROR, 1 },
		{ GPU_IS_LOST, RMT_GAP_LOST, 1 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		fake.power_result = cases[i].result;
		struct rmt_reading reading = read_without(NULL, "0");
		assert_int_equal(reading.gap[RMT_POWER_MW], cases[i].gap);
		assert_int_equal(reading.read_errors, cases[i].errors);
		assert_int_equal(reading.gap[RMT_TEMPERATURE_C], RMT_GAP_NONE);
	}
}

TEST(read_errors_add_up_for_each_device)
{
	struct rmt_nvml *nvml = NULL;
	struct rmt_reading reading;
	assert_int_equal(open_without(NULL, NULL, &nvml, NULL), RMT_OK);
	fake.power_result = UNKNOWN;
	for (int i = 0; i < 3; i++)
		rmt_nvml_read(nvml, "GPU-bbbb", NULL, 0, &reading, NULL);
	fake.power_result = SUCCESS;
	rmt_nvml_read(nvml, "b1:00.0", NULL, 0, &reading, NULL);
	assert_int_equal(reading.read_errors, 3);
	assert_int_equal(reading.gap[RMT_POWER_MW], RMT_GAP_NONE);
	rmt_nvml_read(nvml, "GPU-aaaa", NULL, 0, &reading, NULL);
	assert_int_equal(reading.read_errors, 0);
	rmt_nvml_close(nvml);
}

TEST(a_failed_init_gives_its_code_and_no_shutdown)
{
	struct rmt_nvml *nvml = NULL;
	struct rmt_error err;
	fake.init_result = DRIVER_NOT_LOADED;
	assert_int_equal(open_without(NULL, NULL, &nvml, &err), RMT_ERR_NVML_INIT);
	assert_int_equal(err.code, DRIVER_NOT_LOADED);
	rmt_nvml_close(nvml);
	assert_int_equal(fake.shutdowns, 0);
}

TEST(a_failed_init_names_its_code)
{
	struct rmt_nvml *nvml = NULL;
	struct rmt_error err;
	fake.init_result = RESET_REQUIRED;
	assert_int_equal(open_without(NULL, NULL, &nvml, &err), RMT_ERR_NVML_INIT);
	assert_non_null(strstr(err.message, "NVML_ERROR_RESET_REQUIRED"));
}

TEST(each_init_has_one_shutdown)
{
	struct rmt_nvml *first = NULL;
	struct rmt_nvml *second = NULL;
	assert_int_equal(open_without(NULL, NULL, &first, NULL), RMT_OK);
	assert_int_equal(open_without(NULL, NULL, &second, NULL), RMT_OK);
	rmt_nvml_close(first);
	assert_int_equal(fake.shutdowns, 1);
	rmt_nvml_close(second);
	assert_int_equal(fake.inits, 2);
	assert_int_equal(fake.shutdowns, 2);
}

TEST(devices_are_found_by_identity)
{
	static const char *const names[] = { "GPU-aaaa", "gpu-AAAA", "0000:0a:00.0", "0A:00.0",
					     "1" };
	fake.devices[0].handle_result = GPU_IS_LOST;
	for (size_t i = 0; i < COUNT(names); i++)
		assert_int_equal(read_without(NULL, names[i]).value[RMT_POWER_MW], 222000);
}

TEST(no_such_device_leaves_no_value)
{
	static const char *const names[] = { "GPU-cccc", "GPU-aa", "0000:0b:00.0", "2", "", NULL };
	struct rmt_nvml *nvml = NULL;
	assert_int_equal(open_without(NULL, NULL, &nvml, NULL), RMT_OK);
	for (size_t i = 0; i < COUNT(names); i++) {
		struct rmt_reading reading = { 0 };
		assert_int_equal(rmt_nvml_read(nvml, names[i], NULL, 0, &reading, NULL),
				 RMT_ERR_NOT_FOUND);
		assert_int_equal(reading.gap[RMT_POWER_MW], RMT_GAP_NO_SOURCE);
	}
	rmt_nvml_close(nvml);
}

TEST(silent_links_are_skipped)
{
	struct rmt_reading reading = read_without(NULL, "0");
	assert_int_equal(reading.value[RMT_NVLINK_LINKS], 3);
	fake.links[0] = fake.links[4] = UNKNOWN;
	reading = read_without(NULL, "0");
	assert_int_equal(reading.gap[RMT_NVLINK_ACTIVE_LINKS], RMT_GAP_NONE);
	assert_int_equal(reading.value[RMT_NVLINK_ACTIVE_LINKS], 0);
	fake.links[2] = UNKNOWN;
	reading = read_without(NULL, "0");
	assert_int_equal(reading.gap[RMT_NVLINK_ACTIVE_LINKS], RMT_GAP_NOT_SUPPORTED);
	assert_int_equal(reading.read_errors, 0);
}

TEST(a_gpu_lost_among_its_links_has_no_count_of_them)
{
	fake.links[1] = GPU_IS_LOST;
	struct rmt_reading reading = read_without(NULL, "0");
	assert_int_equal(reading.gap[RMT_NVLINK_LINKS], RMT_GAP_LOST);
	assert_int_equal(reading.gap[RMT_NVLINK_ACTIVE_LINKS], RMT_GAP_LOST);
}

TEST(energy_is_the_counter_and_needs_no_power)
{
	const enum rmt_field field = RMT_ENERGY_COUNTER_MJ;
	struct rmt_nvml *nvml = NULL;
	struct rmt_reading reading;
	assert_int_equal(open_without(NULL, NULL, &nvml, NULL), RMT_OK);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(rmt_nvml_read(nvml, "0", &field, 1, &reading, NULL), RMT_OK);
		assert_int_equal(reading.value[field], expected[field].value);
	}
	assert_int_equal(fake.power_calls, 0);
	assert_int_equal(reading.gap[RMT_POWER_MW], RMT_GAP_NO_SOURCE);
	rmt_nvml_close(nvml);
}

#define FRESH(test) cmocka_unit_test_setup(test, reset_fake)

int main(void)
{
	const struct CMUnitTest tests[] = {
		FRESH(a_missing_function_costs_only_its_fields),
		FRESH(a_detail_is_read_only_if_it_is_listed),
		FRESH(the_time_of_a_flush_may_come_in_any_unit_or_not_yet),
		FRESH(three_functions_are_required),
		FRESH(a_library_that_tells_no_identity_is_read_by_its_own_index),
		FRESH(the_older_reasons_call_stands_in),
		FRESH(the_newer_temperature_call_stands_in_at_no_lasting_cost),
		FRESH(only_unexpected_failures_count_as_read_errors),
		FRESH(read_errors_add_up_for_each_device),
		FRESH(a_failed_init_gives_its_code_and_no_shutdown),
		FRESH(a_failed_init_names_its_code),
		FRESH(each_init_has_one_shutdown),
		FRESH(devices_are_found_by_identity),
		FRESH(no_such_device_leaves_no_value),
		FRESH(silent_links_are_skipped),
		FRESH(a_gpu_lost_among_its_links_has_no_count_of_them),
		FRESH(energy_is_the_counter_and_needs_no_power),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
