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
	bool has_program; /* which could write the same file meanwhile */
	bool keeps_older; /* set it before the commit if the new file may be worth less */
	struct stat older; /* zeroed if there was none */
	char path[PATH_MAX];
	char draft[PATH_MAX + 8]; /* empty while the draft has no name, or if there is none */
	char kept[PATH_MAX + 16]; /* where the commit has put the older file, if it kept one */
};

struct output_options {
	struct file_uses uses;
	/* An older file is overwritten, for readers that hold it open. Write it only when complete.
	 */
	bool in_place;
};

/*
 * "-" is stdout, and names such as /dev/stderr and /dev/fd/3 add to that descriptor. A link is
 * followed, and an older file's mode is kept. A file that is in use is refused.
 */
enum rmt_status output_file_open_with(struct output_file *file, const char *path,
				      struct output_options options, struct rmt_error *err);
enum rmt_status output_file_open(struct output_file *file, const char *path, struct rmt_error *err);
/* A pipe whose reader has gone is no failure. */
enum rmt_status output_file_commit(struct output_file *file, struct rmt_error *err);
/* Removes the draft, unless it was committed. */
void output_file_close(struct output_file *file);
