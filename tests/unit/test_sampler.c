// SPDX-License-Identifier: MIT
/* The sampler as a server embeds it, with sources of its own and with no GPU. */
#include "unit.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "rmtool.h"

#define PATIENCE (60 * SECOND)

struct meter {
	int64_t power;
	_Atomic int status, reads;
	_Atomic bool blocks, is_blocked;
};

static enum rmt_status read_meter(void *context, struct rmt_reading *reading)
{
	struct meter *meter = context;
	meter->reads++;
	while (meter->blocks) {
		meter->is_blocked = true;
		usleep(1000);
	}
	meter->is_blocked = false;
	rmt_reading_set(reading, RMT_POWER_MW, meter->power);
	reading->gap[RMT_TEMPERATURE_C] = RMT_GAP_NO_PERMISSION;
	return meter->status;
}

static struct rmt_sampler *start(struct meter *meters, size_t count, int64_t interval,
				 int64_t deadline)
{
	char uuids[][8] = { "GPU-one", "GPU-two" };
	const struct rmt_source sources[] = { { uuids[0], read_meter, meters },
					      { uuids[1], read_meter, meters + 1 } };
	const struct rmt_sampler_options options = { .size = sizeof(options),
						     .interval_ns = interval,
						     .deadline_ns = deadline,
						     .sources = RMT_SOURCES_CALLER,
						     .own_sources = sources,
						     .own_source_count = count };
	struct rmt_sampler *sampler = NULL;
	assert_int_equal(rmt_sampler_start(&options, &sampler, NULL), RMT_OK);
	return sampler;
}

static struct rmt_reading await_power(struct rmt_sampler *sampler, size_t index, enum rmt_gap gap)
{
	struct rmt_reading reading;
	for (int64_t until = clock_now() + PATIENCE; clock_now() < until; usleep(1000)) {
		assert_int_equal(rmt_sampler_latest(sampler, index, &reading), RMT_OK);
		if (reading.gap[RMT_POWER_MW] == gap)
			return reading;
	}
	fail_msg("power never became %s", rmt_gap_name(gap));
	return (struct rmt_reading){ 0 };
}

TEST(each_own_source_is_a_gpu)
{
	struct meter meters[] = { { .power = 111 }, { .power = 222 } };
	int64_t began = clock_now();
	struct rmt_sampler *sampler = start(meters, 2, 3600 * SECOND, PATIENCE);
	rmt_sampler_wait(sampler);
	assert_int_equal(rmt_sampler_gpu_count(sampler), 2);
	struct rmt_reading reading;
	struct rmt_gpu_info info;
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(rmt_sampler_latest(sampler, i, &reading), RMT_OK);
		assert_int_equal(reading.gap[RMT_POWER_MW], RMT_GAP_NONE);
		assert_int_equal(reading.value[RMT_POWER_MW], meters[i].power);
		assert_int_equal(reading.origin[RMT_POWER_MW], RMT_FROM_CALLER);
		assert_in_range(reading.time_ns, began, clock_now());
		assert_int_equal(reading.gap[RMT_TEMPERATURE_C], RMT_GAP_NO_PERMISSION);
		assert_int_equal(reading.gap[RMT_SM_CLOCK_MHZ], RMT_GAP_NO_SOURCE);
		assert_int_equal(rmt_sampler_gpu(sampler, i, &info), RMT_OK);
		assert_string_equal(info.uuid, i ? "GPU-two" : "GPU-one");
		assert_int_equal(meters[i].reads, 1);
	}
	assert_int_equal(rmt_sampler_latest(sampler, 2, &reading), RMT_ERR_NOT_FOUND);
	assert_int_equal(rmt_sampler_gpu(sampler, 2, &info), RMT_ERR_NOT_FOUND);
	assert_int_equal(rmt_sampler_stop(sampler), RMT_OK);
}

TEST(a_failed_read_is_a_gap_and_is_counted)
{
	struct meter meter = { .power = 111 };
	struct rmt_sampler *sampler = start(&meter, 1, MILLISECOND, PATIENCE);
	assert_int_equal(await_power(sampler, 0, RMT_GAP_NONE).read_errors, 0);
	meter.status = RMT_ERR_FAILED;
	uint32_t errors = await_power(sampler, 0, RMT_GAP_READ_ERROR).read_errors;
	assert_true(errors > 0);
	meter.status = RMT_ERR_GPU_LOST;
	assert_int_equal(await_power(sampler, 0, RMT_GAP_LOST).state, RMT_STATE_LOST);
	meter.status = RMT_OK;
	struct rmt_reading reading = await_power(sampler, 0, RMT_GAP_NONE);
	assert_int_equal(reading.state, RMT_STATE_OK);
	assert_true(reading.read_errors > errors);
	assert_int_equal(rmt_sampler_stop(sampler), RMT_OK);
}

TEST(a_source_that_hangs_holds_up_nobody)
{
	static struct meter meters[] = { { .power = 111 }, { .power = 222 } };
	struct rmt_sampler *sampler = start(meters, 2, MILLISECOND, 200 * MILLISECOND);
	await_power(sampler, 0, RMT_GAP_NONE);
	meters[0].blocks = true;
	while (!meters[0].is_blocked)
		usleep(1000);
	assert_int_equal(await_power(sampler, 0, RMT_GAP_TIMEOUT).state, RMT_STATE_HUNG);
	assert_int_equal(await_power(sampler, 1, RMT_GAP_NONE).value[RMT_POWER_MW], 222);
	assert_int_equal(rmt_sampler_stop(sampler), RMT_ERR_TIMEOUT);

	/* The thread that stayed behind must still find its sampler, and then leave. */
	int reads = meters[0].reads;
	meters[0].blocks = false;
	while (meters[0].is_blocked)
		usleep(1000);
	usleep(50000);
	assert_int_equal(meters[0].reads, reads);
}

TEST(waiting_ends_when_the_first_read_hangs)
{
	struct meter meter = { .blocks = true };
	struct rmt_reading reading;
	struct rmt_sampler *sampler = start(&meter, 1, 0, 300 * MILLISECOND);
	rmt_sampler_wait(sampler);
	rmt_sampler_latest(sampler, 0, &reading);
	assert_int_equal(reading.gap[RMT_POWER_MW], RMT_GAP_TIMEOUT);
	meter.blocks = false;
	await_power(sampler, 0, RMT_GAP_NONE);
	rmt_sampler_stop(sampler);
}

TEST(no_gpu_is_a_status)
{
	if (access("/dev/nvidiactl", F_OK) == 0)
		skip();
	struct rmt_sampler *sampler = NULL;
	struct rmt_error err;
	struct rmt_reading reading;
	assert_int_equal(rmt_sampler_start(NULL, &sampler, &err), RMT_ERR_NO_DRIVER);
	assert_non_null(strstr(err.message, "/dev/nvidiactl"));
	assert_null(sampler);
	rmt_sampler_wait(sampler);
	assert_int_equal(rmt_sampler_gpu_count(sampler), 0);
	assert_int_equal(rmt_sampler_latest(sampler, 0, &reading), RMT_ERR_NOT_FOUND);
	assert_int_equal(reading.gap[RMT_POWER_MW], RMT_GAP_NO_SOURCE);
	assert_int_equal(rmt_sampler_stop(sampler), RMT_OK);

	struct meter meter = { .power = 111 };
	const struct rmt_source source = { "GPU-one", read_meter, &meter };
	const struct rmt_sampler_options options = { .size = sizeof(options),
						     .own_sources = &source,
						     .own_source_count = 1 };
	assert_int_equal(rmt_sampler_start(&options, &sampler, NULL), RMT_OK);
	assert_int_equal(await_power(sampler, 0, RMT_GAP_NONE).value[RMT_POWER_MW], 111);
	assert_int_equal(rmt_sampler_stop(sampler), RMT_OK);
}

TEST(wrong_options_are_refused)
{
	const size_t size = sizeof(struct rmt_sampler_options);
	const enum rmt_field no_field = RMT_MAX_FIELDS;
	const struct rmt_source twins[] = { { "GPU-a", read_meter }, { "gpu-A", read_meter } };
	const struct rmt_source nameless = { "", read_meter };
	const struct rmt_source unreadable = { "GPU-a" };
	const struct rmt_sampler_options cases[] = {
		{ 0 },
		{ size, .interval_ns = -SECOND },
		{ size, .interval_ns = 100 },
		{ size, .deadline_ns = INT64_MAX },
		{ size, .sources = RMT_SOURCES_CALLER + 1 },
		{ size, .fields = &no_field, .field_count = 1 },
		{ size, .fields = &no_field, .field_count = 0 },
		{ size, .own_source_count = 1 },
		{ size, .own_sources = &nameless, .own_source_count = 1 },
		{ size, .own_sources = &unreadable, .own_source_count = 1 },
		{ size, .sources = RMT_SOURCES_CALLER, .own_sources = twins,
		  .own_source_count = 2 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct rmt_sampler *sampler = NULL;
		struct rmt_error err = { 0 };
		if (rmt_sampler_start(&cases[i], &sampler, &err) != RMT_ERR_ARGUMENT || sampler ||
		    !*err.message)
			fail_msg("case %zu gave: %s", i, err.message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_own_source_is_a_gpu),
		cmocka_unit_test(a_failed_read_is_a_gap_and_is_counted),
		cmocka_unit_test(a_source_that_hangs_holds_up_nobody),
		cmocka_unit_test(waiting_ends_when_the_first_read_hangs),
		cmocka_unit_test(no_gpu_is_a_status),
		cmocka_unit_test(wrong_options_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
