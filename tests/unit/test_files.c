// SPDX-License-Identifier: MIT
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

static int read_back(const char *content, char *out, size_t size)
{
	char path[PATH_MAX];
	int fd = memfd_create("file", 0);
	assert_int_equal(write(fd, content, strlen(content)), strlen(content));
	text_format(path, sizeof(path), "/proc/self/fd/%d", fd);
	int result = host_read(path, out, size);
	close(fd);
	return result;
}

TEST(a_file_is_read_whole_or_refused)
{
	static const struct {
		const char *content, *text;
		int result;
	} cases[] = {
		{ "", "", 0 },
		{ "a\n", "a", 0 },
		{ "a\n\n", "a\n", 0 },
		{ "abc", "abc", 0 },
		{ "abc\n", "abc", 0 },
		{ "ab\n\n", "ab\n", 0 },
		{ "abcd", "abc", -EFBIG },
		{ "abc\nd", "abc", -EFBIG },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		char text[4];
		assert_int_equal(read_back(cases[i].content, text, sizeof(text)), cases[i].result);
		assert_string_equal(text, cases[i].text);
	}
}

TEST(failures_give_their_errno_and_no_text)
{
	char text[PATH_MAX] = "old";
	assert_int_equal(host_read("/proc/self/absent", text, sizeof(text)), -ENOENT);
	assert_string_equal(text, "");
	assert_int_equal(host_read("/proc/self", text, sizeof(text)), -EISDIR);
	assert_int_equal(host_resolve("/proc/self/absent", text), -ENOENT);
	assert_int_equal(host_list("/proc/self/absent", NULL, NULL), -ENOENT);
	assert_int_equal(host_access("/proc/self/absent"), -ENOENT);
	assert_int_equal(host_access("/proc/self"), 0);
}

enum {
	SEEN_SIZE = 32
};

static bool note_until_b(const char *name, void *seen)
{
	text_append(seen, SEEN_SIZE, "%s ", name);
	return strcmp(name, "b") != 0;
}

TEST(a_listing_is_sorted_and_stops_when_told)
{
	static const char *const names[] = { "c", "a", ".hidden", "b", "Z" };
	char folder[] = "/tmp/rmtool-test-XXXXXX";
	char seen[SEEN_SIZE] = "";
	assert_non_null(mkdtemp(folder));
	int fd = open(folder, O_DIRECTORY);
	for (size_t i = 0; i < COUNT(names); i++)
		assert_int_equal(symlinkat("nowhere", fd, names[i]), 0);
	int result = host_list(folder, note_until_b, seen);
	for (size_t i = 0; i < COUNT(names); i++)
		unlinkat(fd, names[i], 0);
	close(fd);
	rmdir(folder);
	assert_int_equal(result, 0);
	assert_string_equal(seen, "Z a b ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_read_whole_or_refused),
		cmocka_unit_test(failures_give_their_errno_and_no_text),
		cmocka_unit_test(a_listing_is_sorted_and_stops_when_told),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
