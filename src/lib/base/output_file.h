// SPDX-License-Identifier: MIT
/* A file that replaces an older one only once it is complete. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/files_in_use.h"

struct output_file {
	FILE *stream;
	bool is_stdout, is_nameless;
	bool is_in_place;
	bool has_program; /* the command runs a program, which could write the same file */
	bool keeps_older; /* set it before the commit if the new file may be worth less */
	struct stat older; /* zeroed if there was none */
	char path[PATH_MAX];
	char draft[PATH_MAX + 8]; /* empty while the draft has no name, or if there is none */
	char kept[PATH_MAX + 16]; /* where the commit has put the older file, if it kept one */
};

struct output_options {
	struct file_uses uses;
	/*
	 * Overwrites an older file instead of replacing it, for readers that hold it open. The
	 * caller should then write only once it has the whole output.
	 */
	bool in_place;
};

/*
 * Opens a draft that output_file_commit() will move to `path`. "-" is stdout, and names such as
 * /dev/stderr and /dev/fd/3 append to that descriptor. A link is followed, and an older file's mode
 * is kept. A file that is in use (see files_in_use.h) is refused.
 */
enum rmt_status output_file_open_with(struct output_file *file, const char *path,
				      struct output_options options, struct rmt_error *err);
enum rmt_status output_file_open(struct output_file *file, const char *path, struct rmt_error *err);
/* Flushes the draft and puts it in place. A pipe whose reader has gone is no failure. */
enum rmt_status output_file_commit(struct output_file *file, struct rmt_error *err);
/* Closes the file, and removes the draft unless it was committed. */
void output_file_close(struct output_file *file);
