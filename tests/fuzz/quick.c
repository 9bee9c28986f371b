// SPDX-License-Identifier: MIT
/*
 * Gives each target its stored inputs, and seeded mutations of them. It needs no libFuzzer, so it
 * runs in every build. The input at which it stops is left in the current folder.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/base/input_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define LAST_INPUT "fuzz-last-input"

enum {
	MUTATIONS = 300, /* for each target */
	LONGEST_INPUT = 16384,
};

struct sample {
	size_t size;
	uint8_t bytes[LONGEST_INPUT];
};

static size_t below(size_t limit)
{
	return limit ? (size_t)lrand48() % limit : 0;
}

static void insert(struct sample *sample, size_t at, const void *bytes, size_t size)
{
	uint8_t piece[LONGEST_INPUT];
	size = MIN(size, LONGEST_INPUT - sample->size);
	memcpy(piece, bytes, size);
	memmove(sample->bytes + at + size, sample->bytes + at, sample->size - at);
	memcpy(sample->bytes + at, piece, size);
	sample->size += size;
}

static void mutate(struct sample *sample)
{
	static const char *const pieces[] = { "-1", "4294967296", "99999999999999999999", "\r\n",
					      "\"", "\033[",	  "\xff\xff\xff\xff",	  "%s%n" };
	size_t at = below(sample->size);
	size_t length = below(MIN(sample->size - at, (size_t)64) + 1);
	const char *piece = pieces[below(COUNT(pieces))];
	switch (below(6)) {
	case 0:
		sample->bytes[at] = below(256);
		break;
	case 1:
		memset(sample->bytes + at, below(2) ? 0xff : 0, MIN(length, (size_t)8));
		break;
	case 2:
		sample->size -= length;
		memmove(sample->bytes + at, sample->bytes + at + length, sample->size - at);
		break;
	case 3:
		for (size_t copies = 1 + below(40); copies; copies--)
			insert(sample, at, sample->bytes + at, length);
		break;
	case 4:
		insert(sample, at, piece, strlen(piece));
		break;
	default:
		sample->size = at;
	}
}

static void load(const char *path, struct sample *sample)
{
	struct input_file file;
	require(input_file_open(&file, path, LONGEST_INPUT, NULL) == RMT_OK);
	require(input_file_read(&file, 0, sample->bytes, file.size, NULL) == RMT_OK);
	sample->size = file.size;
	close(file.fd);
}

static void try_target(const struct named_target *target, const char *folder, int last_input)
{
	char pattern[PATH_MAX];
	glob_t found;
	text_format(pattern, sizeof(pattern), "%s/*", target->name);
	require(chdir(folder) == 0 && glob(pattern, 0, NULL, &found) == 0);
	fprintf(stderr, "%s: %zu inputs\n", target->name, found.gl_pathc);
	srand48(1);
	for (size_t run = 0; run < found.gl_pathc + MUTATIONS; run++) {
		static struct sample sample;
		load(found.gl_pathv[run % found.gl_pathc], &sample);
		for (size_t changes = run < found.gl_pathc ? 0 : 1 + below(3); changes; changes--)
			mutate(&sample);
		require(pwrite(last_input, sample.bytes, sample.size, 0) == (ssize_t)sample.size);
		require(ftruncate(last_input, (off_t)sample.size) == 0);
		run_target(target, sample.bytes, sample.size);
	}
	globfree(&found);
}

/* fuzz-quick ABSOLUTE_FOLDER [TARGET] */
int main(int count, char **words)
{
	int last_input = open(LAST_INPUT, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	require(count >= 2 && last_input >= 0);
	for (const struct named_target *target = fuzz_targets; target->name; target++)
		if (count == 2 || strcmp(target->name, words[2]) == 0)
			try_target(target, words[1], last_input);
	return 0;
}
