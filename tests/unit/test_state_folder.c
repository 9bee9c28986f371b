// SPDX-License-Identifier: MIT
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/host/state_folder.h"

enum {
	NOBODY = 65534
};

static char parent[PATH_MAX];

static int make_parent(void **state)
{
	(void)state;
	text_copy(parent, sizeof(parent), "/tmp/rmtool-test-XXXXXX");
	return !mkdtemp(parent) || setenv(STATE_DIR_VARIABLE, parent, 1) || chdir(parent);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *position)
{
	(void)facts, (void)kind, (void)position;
	return remove(path);
}

static int remove_parent(void **state)
{
	(void)state;
	return chdir("/") || nftw(parent, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const char *own_name(const char *suffix)
{
	static char name[64];
	text_format(name, sizeof(name), "rmtool-state-%u%s", geteuid(), suffix);
	return name;
}

static void assert_folder_is(const char *suffix, bool create)
{
	struct stat opened = { 0 }, named = { 0 };
	int folder = -1;
	assert_int_equal(state_folder_open(create, &folder, NULL), RMT_OK);
	assert_int_equal(fstat(folder, &opened) || lstat(own_name(suffix), &named), 0);
	assert_int_equal(opened.st_ino, named.st_ino);
	assert_int_equal(opened.st_mode & ACCESSPERMS, S_IRWXU);
	close(folder);
}

TEST(it_is_made_only_on_request_and_kept_private)
{
	int folder = -1;
	assert_int_equal(state_folder_open(false, &folder, NULL), RMT_ERR_NOT_FOUND);
	assert_folder_is("", true);
	assert_int_equal(chmod(own_name(""), 0755), 0);
	assert_folder_is("", false);
}

TEST(names_that_are_taken_are_passed_over_for_good)
{
	assert_int_equal(mkdir("elsewhere", S_IRWXU) || symlink("elsewhere", own_name("")), 0);
	assert_int_equal(mkfifo(own_name(".1"), S_IRWXU), 0);
	assert_int_equal(mkdir(own_name(".2"), S_IRWXU), 0);
	assert_int_equal(
		geteuid() ? chmod(own_name(".2"), 0777) : chown(own_name(".2"), NOBODY, NOBODY), 0);
	assert_int_equal(mkdir(own_name("0"), S_IRWXU), 0);
	assert_folder_is(".3", true);
	assert_int_equal(remove(own_name("")) || remove(own_name(".1")), 0);
	assert_folder_is(".3", true);
}

TEST(a_parent_that_cannot_be_written_is_named)
{
	struct rmt_error err;
	int folder = -1;
	setenv(STATE_DIR_VARIABLE, "/dev/null", 1);
	assert_int_equal(state_folder_open(true, &folder, &err), RMT_ERR_FAILED);
	assert_non_null(strstr(err.message, "/dev/null"));
}

TEST(only_plain_files_of_the_owner_open)
{
	uid_t user = geteuid() ? geteuid() : NOBODY;
	struct stat facts = { 0 };
	int folder = -1;
	assert_int_equal(state_folder_open_for(user, true, &folder, NULL), RMT_OK);
	assert_int_equal(state_file_open(folder, "file", O_RDONLY), -ENOENT);
	int file = state_file_open(folder, "file", O_RDWR | O_CREAT);
	assert_int_equal(write(file, "x", 1), 1);
	close(file);
	close(state_file_open(folder, "file", O_RDWR | O_CREAT));
	assert_int_equal(fstatat(folder, "file", &facts, 0), 0);
	assert_true(facts.st_uid == user && facts.st_size == 1 && facts.st_mode & S_ISVTX);
	assert_int_equal(symlinkat("file", folder, "link") || mkfifoat(folder, "pipe", 0600), 0);
	assert_int_equal(state_file_open(folder, "link", O_RDWR | O_CREAT), -ELOOP);
	assert_int_equal(state_file_open(folder, "pipe", O_RDONLY), -EPERM);
	close(folder);
}

#define IN_NEW_PARENT(test) cmocka_unit_test_setup_teardown(test, make_parent, remove_parent)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_NEW_PARENT(it_is_made_only_on_request_and_kept_private),
		IN_NEW_PARENT(names_that_are_taken_are_passed_over_for_good),
		IN_NEW_PARENT(a_parent_that_cannot_be_written_is_named),
		IN_NEW_PARENT(only_plain_files_of_the_owner_open),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
