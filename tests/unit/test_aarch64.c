// SPDX-License-Identifier: MIT
/* What only aarch64 needs, tried on every machine. UBSan reports an unaligned access. */
#include "lib/base/util.h"
#include "lib/objects/device_memory.h"
#include "lib/rm/object.h"
#include "unit.h"

enum {
	SIZE = 48,
	UNTOUCHED = 0xee,
};

static void check_transfers(size_t start, size_t size)
{
	_Alignas(uint64_t) uint8_t device[SIZE];
	uint8_t expected[SIZE];
	uint8_t host[SIZE];
	for (size_t i = 0; i < SIZE; i++)
		host[i] = (uint8_t)(i + 1);
	memset(device, UNTOUCHED, SIZE);
	memset(expected, UNTOUCHED, SIZE);

	device_write(device + start, host + 1, size);
	memcpy(expected + start, host + 1, size);
	assert_memory_equal(device, expected, SIZE);

	memset(host, UNTOUCHED, SIZE);
	device_read(host + 3, device + start, size);
	assert_memory_equal(host + 3, expected + start, size + 1);

	device_write(device + start, NULL, size);
	memset(expected + start, 0, size);
	assert_memory_equal(device, expected, SIZE);
}

static void device_memory_is_copied_at_any_offset_and_size(void **state)
{
	(void)state;
	for (size_t start = 0; start < 16; start++)
		for (size_t size = 0; size < 32; size++)
			check_transfers(start, size);
}

static void a_mapping_may_start_inside_a_large_host_page(void **state)
{
	(void)state;
	const struct rm_mapping mapping = { .cookie = 0x66000000f000, .length = 8 * KIB };
	struct rm_host_pages pages = rm_host_pages_of(&mapping, 64 * KIB);
	assert_int_equal(pages.lead, 60 * KIB);
	assert_int_equal(pages.size, 128 * KIB);

	pages = rm_host_pages_of(&mapping, 4 * KIB);
	assert_int_equal(pages.lead, 0);
	assert_int_equal(pages.size, 8 * KIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(device_memory_is_copied_at_any_offset_and_size),
		cmocka_unit_test(a_mapping_may_start_inside_a_large_host_page),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
