// SPDX-License-Identifier: MIT
#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/memory_room.h"

static char mount[] = "/tmp/rmtool-groups-XXXXXX";

static int make_groups(void **state)
{
	static const char *const files[][2] = {
		{ "job/memory.max", "1000\n" },
		{ "job/memory.current", "900\n" },
		{ "job/memory.stat", "anon 650\nfile 250\ninactive_file 30\nactive_file 200\n" },
		{ "job/step/memory.max", "max\n" },
		{ "job/step/memory.current", "800\n" },
		{ "job/over/memory.max", "10\n" },
		{ "job/over/memory.current", "20\n" },
		{ "memory/memory.limit_in_bytes", "500\n" },
		{ "memory/memory.usage_in_bytes", "400\n" },
		{ "memory/memory.stat", "cache 9\nactive_file 1\ntotal_active_file 7\n" },
	};
	(void)state;
	assert_non_null(mkdtemp(mount));
	for (size_t i = 0; i < COUNT(files); i++) {
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%s/%s", mount, files[i][0]);
		char *slash = strrchr(path, '/');
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
		FILE *file = fopen(path, "we");
		if (!file)
			return -1;
		(void)fputs(files[i][1], file);
		(void)fclose(file);
	}
	return 0;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
	(void)facts, (void)kind, (void)place;
	return remove(path);
}

static int remove_groups(void **state)
{
	(void)state;
	return nftw(mount, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

TEST(the_tightest_group_above_a_process_counts)
{
	static const struct {
		const char *groups;
		uint64_t room;
	} cases[] = {
		{ "0::/job/step", 330 },
		{ "0::/job/over\n", 0 },
		{ "0::/", UINT64_MAX },
		{ "0::/../job", UINT64_MAX },
		{ "", UINT64_MAX },
		{ "5:cpu,cpuacct:/job\n4:memory:/docker/unseen\n0::/", 107 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		char groups[64];
		text_copy(groups, sizeof(groups), cases[i].groups);
		assert_int_equal(cgroup_memory_room(mount, groups), cases[i].room);
	}
}

TEST(the_host_tells_its_room)
{
	assert_in_range(host_memory_room(), MIB, BIT(50));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_tightest_group_above_a_process_counts),
		cmocka_unit_test(the_host_tells_its_room),
	};
	return cmocka_run_group_tests(tests, make_groups, remove_groups);
}
