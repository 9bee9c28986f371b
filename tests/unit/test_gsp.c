// SPDX-License-Identifier: MIT
/* The readers of the RPC dump and of the firmware's file, and the sums made of a history. */
#include "unit.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "lib/gpu/rpc_tally.h"
#include "lib/host/firmware.h"
#include "lib/rm/driver.h"

/* These numbers are typed from the driver's headers, apart from abi/. */
enum {
	CONTROL = 76,
	DUMP = 78,
	FREE = 10,
	POST_EVENT = 0x1003,
	DEPTH = 128,
	MUTATIONS = 20000,
};

#define EPOCH UINT64_C(1700000000000000)

struct bytes {
	size_t size;
	uint8_t data[8192];
};

static void put_varint(struct bytes *out, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		out->data[out->size++] = (uint8_t)value | 0x80;
	out->data[out->size++] = value;
}

static void put_number(struct bytes *out, unsigned field, uint64_t value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

static void put_bytes(struct bytes *out, unsigned field, const void *data, size_t size)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, size);
	memcpy(out->data + out->size, data, size);
	out->size += size;
}

static void put_entry(struct bytes *out, unsigned field, struct rpc_entry entry)
{
	static struct bytes inner;
	inner.size = 0;
	put_number(&inner, 1, entry.function);
	put_number(&inner, 6, entry.sequence);
	put_number(&inner, 2, entry.start_us);
	put_number(&inner, 3, entry.end_us);
	put_number(&inner, 4, entry.data[0]);
	put_number(&inner, 5, entry.data[1]);
	put_bytes(&inner, 99, "later", 5);
	put_bytes(out, field, inner.data, inner.size);
}

static const struct rpc_entry sample_call = { CONTROL, 7, { 0x20803601, 72 }, EPOCH, EPOCH + 30 };
static const struct rpc_entry sample_event = { POST_EVENT, 0, { 37, 0 }, EPOCH + 5, 0 };

static struct bytes make_dump(size_t calls)
{
	struct bytes gsp = { 0 };
	struct bytes gpu = { .size = 14, .data = "\x3d....\x41........" }; /* fixed-size fields */
	struct bytes dump = { 0 };
	for (size_t i = 0; i < calls; i++)
		put_entry(&gsp, 1, sample_call);
	put_entry(&gsp, 2, sample_event);
	put_bytes(&gpu, 1, "\xff\xff\xff", 3);
	put_bytes(&gpu, 24, gsp.data, gsp.size);
	put_bytes(&dump, 3, gpu.data, gpu.size);
	return dump;
}

/* From a block of its exact size, so that ASan sees a read beyond it. */
static enum rmt_status decode(const struct bytes *dump, size_t size, struct rpc_history *history)
{
	uint8_t *copy = malloc(MAX(size, (size_t)1));
	assert_non_null(copy);
	memcpy(copy, dump->data, size);
	enum rmt_status status = rpc_dump_decode(rm_newest_abi(), copy, size, history, NULL);
	free(copy);
	return status;
}

static void mutate(uint8_t *bytes, size_t size, uint64_t *seed)
{
	for (uint64_t left = 1 + random_next(seed) % 4; left; left--) {
		uint64_t value = random_next(seed) % 4 ? random_magnitude(seed) : UINT64_MAX;
		size_t at = random_next(seed) % size;
		size_t width = (size_t)1 << random_next(seed) % 4;
		memcpy(bytes + at, &value, MIN(width, size - at));
	}
}

TEST(a_dump_is_decoded_past_unknown_fields)
{
	struct rpc_history history;
	struct bytes dump = make_dump(DEPTH);
	assert_int_equal(decode(&dump, dump.size, &history), RMT_OK);
	assert_int_equal(history.calls.count, DEPTH);
	assert_int_equal(history.events.count, 1);
	assert_memory_equal(&history.calls.entries[DEPTH - 1], &sample_call, sizeof(sample_call));
	assert_memory_equal(&history.events.entries[0], &sample_event, sizeof(sample_event));
}

TEST(a_dump_that_is_cut_anywhere_is_refused)
{
	struct rpc_history history;
	struct bytes dump = make_dump(8);
	assert_int_equal(decode(&dump, 0, &history), RMT_ERR_NOT_SUPPORTED);
	for (size_t size = 1; size < dump.size; size++)
		assert_int_equal(decode(&dump, size, &history), RMT_ERR_FAILED);
}

TEST(more_entries_than_there_is_room_for_are_dropped)
{
	struct rpc_history history;
	struct bytes gsp = { 0 };
	struct bytes gpu = { 0 };
	struct bytes dump = { 0 };
	for (size_t i = 0; i < RPC_RING_CAPACITY + 10; i++)
		put_bytes(&gsp, 1, "\x08\x0a\x10\x01", 4);
	put_bytes(&gpu, 24, gsp.data, gsp.size);
	put_bytes(&dump, 3, gpu.data, gpu.size);
	assert_int_equal(decode(&dump, dump.size, &history), RMT_OK);
	assert_int_equal(history.calls.count, RPC_RING_CAPACITY);
}

TEST(a_mutated_dump_is_refused_or_sums_up)
{
	const struct bytes sound = make_dump(6);
	struct rpc_history history;
	struct rpc_summary summary;
	struct rpc_tally tally = { 0 };
	uint64_t seed = 1;
	size_t accepted = 0;
	for (int round = 0; round < MUTATIONS; round++) {
		struct bytes dump = sound;
		mutate(dump.data, dump.size, &seed);
		if (decode(&dump, dump.size, &history))
			continue;
		accepted++;
		rpc_tally_add_history(&tally, rm_newest_abi(), &history);
		assert_int_equal(rpc_tally_sum_up(&tally, &summary, NULL), RMT_OK);
		assert_true(summary.all_calls.count <= history.calls.count);
		assert_true(summary.all_calls.p50_ns <= summary.all_calls.max_ns);
	}
	rpc_tally_free(&tally);
	assert_in_range(accepted, MUTATIONS / 50, MUTATIONS - MUTATIONS / 50);
}

/* A driver's ring, in which a call begins every 1000 us. */
struct driver {
	struct rpc_history history;
	uint64_t now_us;
};

static void make_call(struct driver *driver, uint32_t function, uint32_t data, uint64_t took_us)
{
	struct rpc_ring *ring = &driver->history.calls;
	driver->now_us += 1000;
	memmove(ring->entries + 1, ring->entries, DEPTH * sizeof(*ring->entries));
	ring->entries[0] = (struct rpc_entry){
		function, 0, { data }, driver->now_us, driver->now_us + took_us
	};
	ring->count = MIN(ring->count + 1, (size_t)DEPTH);
}

static void poll_and_sum(struct driver *driver, struct rpc_tally *tally, struct rpc_summary *out)
{
	make_call(driver, DUMP, 0, 0);
	rpc_tally_add_history(tally, rm_newest_abi(), &driver->history);
	assert_int_equal(rpc_tally_sum_up(tally, out, NULL), RMT_OK);
}

TEST(percentiles_are_by_nearest_rank_and_groups_by_time)
{
	struct driver driver = { .now_us = EPOCH };
	struct rpc_tally tally = { 0 };
	struct rpc_summary summary;
	make_call(&driver, CONTROL, 1, 7);
	make_call(&driver, FREE, 0x1234, 8);
	make_call(&driver, FREE, 0x5678, 0);
	driver.history.calls.entries[0].end_us = 0;
	for (unsigned i = 0; i < 100; i++)
		make_call(&driver, CONTROL, 2, 1 + i * 37 % 100);
	poll_and_sum(&driver, &tally, &summary);
	const struct rpc_group *group = summary.groups;
	assert_int_equal(summary.group_count, 3);
	assert_true(group->key.id == 2 && group->count == 100 && group->total_ns == 5050000);
	assert_true(group->p50_ns == 50000 && group->p90_ns == 90000 && group->p99_ns == 99000);
	assert_int_equal(group->max_ns, 100000);
	assert_true(group[1].key.function == FREE && group[1].count == 2 && group[1].timed == 1);
	assert_true(summary.all_calls.count == 103 && summary.all_calls.total_ns == 5065000);
	assert_true(summary.calls.covered_ns == 103000000 && !summary.calls.wrapped);
	rpc_tally_free(&tally);
}

TEST(each_call_counts_once_until_the_ring_wraps)
{
	struct driver driver = { .now_us = EPOCH };
	struct rpc_tally tally = { 0 };
	struct rpc_summary summary;
	poll_and_sum(&driver, &tally, &summary);
	for (unsigned calls = 0; calls < 2 * DEPTH; calls++) {
		for (unsigned i = 0; i < calls; i++)
			make_call(&driver, CONTROL, 1, 10);
		poll_and_sum(&driver, &tally, &summary);
		/* Two places are taken by the dumps' own calls, at either end. */
		assert_int_equal(summary.calls.wrapped, calls > DEPTH - 2);
		assert_int_equal(summary.all_calls.count, MIN(calls, DEPTH - 1U));
		assert_int_equal(summary.calls.covered_ns, MIN(calls + 1, DEPTH - 1U) * 1000000);
	}
	driver.now_us -= 3600000000;
	make_call(&driver, FREE, 0, 10);
	poll_and_sum(&driver, &tally, &summary);
	assert_true(summary.all_calls.count == 1 && !summary.calls.covered_ns);
	rpc_tally_free(&tally);
}

TEST(missed_calls_are_told_by_their_numbers)
{
	struct driver driver = { .now_us = EPOCH };
	struct rpc_tally tally = { 0 };
	struct rpc_summary summary;
	struct rpc_entry *newest = driver.history.calls.entries;
	/* The numbers wrap among the missed calls, and every other call has none. */
	uint32_t sequence = UINT32_MAX - 10;
	for (unsigned i = 0; i <= 400; i++) {
		make_call(&driver, i % 400 ? CONTROL : DUMP, 1, 10);
		newest->sequence = i % 2 ? 0 : sequence++;
		if (i % 400 == 0)
			rpc_tally_add_history(&tally, rm_newest_abi(), &driver.history);
	}
	assert_int_equal(rpc_tally_sum_up(&tally, &summary, NULL), RMT_OK);
	assert_true(summary.calls.wrapped && !summary.calls.lacks_missed);
	assert_int_equal(summary.calls.missed, (400 - DEPTH) / 2);
	rpc_tally_free(&tally);
}

struct image {
	Elf64_Ehdr header;
	char names[32], version[16];
	Elf64_Shdr sections[3];
};

static const struct image sound_image = {
	.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB },
		    .e_shoff = offsetof(struct image, sections),
		    .e_shentsize = sizeof(Elf64_Shdr),
		    .e_shnum = 3,
		    .e_shstrndx = 2 },
	.names = "\0.fwversion\0.shstrtab",
	.version = "580.142",
	.sections = { [1] = { 1, SHT_PROGBITS, .sh_offset = offsetof(struct image, version),
			      .sh_size = sizeof("580.142") },
		      [2] = { 12, SHT_STRTAB, .sh_offset = offsetof(struct image, names),
			      .sh_size = 22 } },
};

static const char *read_image(const struct image *image, size_t size,
			      char version[FIRMWARE_VERSION_SIZE])
{
	int fd = memfd_create("firmware", MFD_CLOEXEC);
	assert_int_equal(write(fd, image, size), size);
	const char *flaw = firmware_read_version(fd, version);
	close(fd);
	return flaw;
}

TEST(a_firmware_file_gives_its_version_only_if_it_is_whole)
{
	char version[FIRMWARE_VERSION_SIZE];
	struct image image = sound_image;
	assert_null(read_image(&image, sizeof(image), version));
	assert_string_equal(version, "580.142");
	for (size_t size = 0; size < sizeof(image); size++) {
		assert_non_null(read_image(&image, size, version));
		assert_string_equal(version, "");
	}
	image.sections[1].sh_size--;
	assert_non_null(strstr(read_image(&image, sizeof(image), version), "holds no version"));
	image.names[2] = 'x';
	assert_non_null(strstr(read_image(&image, sizeof(image), version), "has no section"));
}

TEST(a_mutated_firmware_file_is_refused_or_gives_plain_text)
{
	uint64_t seed = 2;
	size_t accepted = 0;
	for (int round = 0; round < MUTATIONS / 2; round++) {
		char version[FIRMWARE_VERSION_SIZE];
		struct image image = sound_image;
		mutate((uint8_t *)&image, sizeof(image), &seed);
		bool is_sound = !read_image(&image, sizeof(image), version);
		accepted += is_sound;
		assert_int_equal(*version != '\0', is_sound);
		for (const char *letter = version; *letter; letter++)
			assert_in_range(*letter, '!', '~');
	}
	assert_in_range(accepted, MUTATIONS / 50, MUTATIONS / 2 - MUTATIONS / 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dump_is_decoded_past_unknown_fields),
		cmocka_unit_test(a_dump_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(more_entries_than_there_is_room_for_are_dropped),
		cmocka_unit_test(a_mutated_dump_is_refused_or_sums_up),
		cmocka_unit_test(percentiles_are_by_nearest_rank_and_groups_by_time),
		cmocka_unit_test(each_call_counts_once_until_the_ring_wraps),
		cmocka_unit_test(missed_calls_are_told_by_their_numbers),
		cmocka_unit_test(a_firmware_file_gives_its_version_only_if_it_is_whole),
		cmocka_unit_test(a_mutated_firmware_file_is_refused_or_gives_plain_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
