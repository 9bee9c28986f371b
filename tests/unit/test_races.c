// SPDX-License-Identifier: MIT
/* A writer races readers, who must never see parts of two writes. */
#include "unit.h"

#include <pthread.h>
#include <sched.h>

#include "firmware.h"
#include "lib/base/cell.h"
#include "lib/base/util.h"

enum {
	READERS = 3,
	/* Each reader goes on until it has seen this many writes, and looked this often. */
	CHANGES = 100,
	LOOKS = 20000,
};

struct look {
	int64_t write; /* 0 if it got none */
	bool is_torn;
};

struct reader {
	struct look (*look)(struct reader *reader);
	pthread_t thread;
	struct page page;
	unsigned faults;
};

static _Atomic int readers_left;

static void *keep_looking(void *context)
{
	struct reader *reader = context;
	int64_t last = 0;
	for (int changes = 0, looks = 0; changes < CHANGES || looks < LOOKS; looks++) {
		struct look look = reader->look(reader);
		reader->faults += look.is_torn || (look.write && look.write < last);
		changes += look.write > last;
		last = MAX(last, look.write);
		/* On one core, the writer needs a turn. */
		if (looks % 256 == 0)
			sched_yield();
	}
	readers_left--;
	return NULL;
}

static struct firmware firmware;

static void race(struct look (*look)(struct reader *), void (*write)(int64_t number))
{
	static struct reader readers[READERS];
	readers_left = READERS;
	for (struct reader *reader = readers; reader < readers + READERS; reader++) {
		*reader = (struct reader){ .look = look };
		attach(&reader->page, &firmware, SECOND);
		assert_int_equal(pthread_create(&reader->thread, NULL, keep_looking, reader), 0);
	}
	for (int64_t number = 1; readers_left; number++) {
		write(number);
		if (number % 256 == 0)
			sched_yield();
	}
	for (struct reader *reader = readers; reader < readers + READERS; reader++) {
		pthread_join(reader->thread, NULL);
		assert_int_equal(reader->faults, 0);
	}
}

/* Its size is no multiple of a word. */
struct parcel {
	uint32_t numbers[101];
};

static CELL(struct parcel) cell;

static void write_cell(int64_t number)
{
	struct parcel parcel;
	for (size_t i = 0; i < COUNT(parcel.numbers); i++)
		parcel.numbers[i] = number;
	cell_publish(&cell, &parcel);
}

static struct look look_at_cell(__attribute__((unused)) struct reader *reader)
{
	struct parcel parcel;
	struct look look = { 0 };
	if (!cell_take(&cell, &parcel))
		return look;
	look.write = parcel.numbers[0];
	for (size_t i = 0; i < COUNT(parcel.numbers); i++)
		look.is_torn |= parcel.numbers[i] != look.write;
	return look;
}

TEST(a_cell_is_never_torn)
{
	assert_int_equal(look_at_cell(NULL).write, 0);
	race(look_at_cell, write_cell);
}

static void write_page(int64_t number)
{
	set_stamp(&firmware, CLOCKS, BEING_WRITTEN);
	for (size_t domain = 0; domain < 4; domain++)
		set_word(&firmware, CLOCKS, domain, number);
	set_stamp(&firmware, CLOCKS, number);
	set_stamp(&firmware, HEAP, KERNEL_COUNT + 2 * number - 1);
	set_heap(&firmware, 2 * number, number);
	set_stamp(&firmware, HEAP, KERNEL_COUNT + 2 * number);
}

static struct look look_at_page(struct reader *reader)
{
	struct rmt_reading reading;
	const int64_t *value = reading.value;
	struct look look = { 0 };
	page_read(&reader->page, SECOND, &reading);
	if (!reading.gap[RMT_GRAPHICS_CLOCK_MHZ]) {
		look.write = value[RMT_GRAPHICS_CLOCK_MHZ];
		look.is_torn = value[RMT_SM_CLOCK_MHZ] != look.write ||
			       value[RMT_MEM_CLOCK_MHZ] != look.write ||
			       value[RMT_VIDEO_CLOCK_MHZ] != look.write;
	}
	if (!reading.gap[RMT_MEM_USED_BYTES])
		look.is_torn |= value[RMT_MEM_USED_BYTES] != value[RMT_MEM_FREE_BYTES];
	return look;
}

TEST(a_section_of_the_page_is_never_torn)
{
	race(look_at_page, write_page);
}

static struct rmt_sampler *sampler;

static enum rmt_status count_up(void *context, struct rmt_reading *reading)
{
	int64_t number = ++*(int64_t *)context;
	for (enum rmt_field field = 0; field <= RMT_NVLINK_ACTIVE_LINKS; field++)
		rmt_reading_set(reading, field, number);
	return RMT_OK;
}

static struct look look_at_sampler(__attribute__((unused)) struct reader *reader)
{
	struct rmt_reading reading;
	struct look look = { 0 };
	rmt_sampler_latest(sampler, 0, &reading);
	for (enum rmt_field field = 0; field <= RMT_NVLINK_ACTIVE_LINKS; field++) {
		if (reading.gap[field])
			continue;
		look.is_torn |= look.write && reading.value[field] != look.write;
		look.write = reading.value[field];
	}
	return look;
}

/* The sampler has a writer of its own. */
static void describe_gpu(__attribute__((unused)) int64_t number)
{
	struct rmt_gpu_info info;
	assert_int_equal(rmt_sampler_gpu(sampler, 0, &info), RMT_OK);
	assert_string_equal(info.uuid, "GPU-own");
}

TEST(a_samplers_reading_is_never_torn)
{
	int64_t count = 0;
	const struct rmt_source source = { "GPU-own", count_up, &count };
	const struct rmt_sampler_options options = { .size = sizeof(options),
						     .interval_ns = MILLISECOND,
						     .deadline_ns = 60 * SECOND,
						     .sources = RMT_SOURCES_CALLER,
						     .own_sources = &source,
						     .own_source_count = 1 };
	assert_int_equal(rmt_sampler_start(&options, &sampler, NULL), RMT_OK);
	race(look_at_sampler, describe_gpu);
	assert_int_equal(rmt_sampler_stop(sampler), RMT_OK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cell_is_never_torn),
		cmocka_unit_test(a_section_of_the_page_is_never_torn),
		cmocka_unit_test(a_samplers_reading_is_never_torn),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
