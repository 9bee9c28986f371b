// SPDX-License-Identifier: MIT
#include <ftw.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "runtime/report/writer.h"

#define NAME_TARGET(name) { #name, fuzz_##name },
const struct named_target fuzz_targets[] = { FUZZ_TARGETS(NAME_TARGET){ 0 } };

void run_target(const struct named_target *target, const uint8_t *bytes, size_t size)
{
	char *copy = calloc(1, size + 1);
	require(copy);
	memcpy(copy, bytes, size);
	target->run((struct input){ copy, size });
	free(copy);
}

void report_broken(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

bool succeeded(enum rmt_status status, const struct rmt_error *err)
{
	if (!status)
		return true;
	require(status <= RMT_ERR_BUSY && err->status == status);
	require(*err->message && memchr(err->message, '\0', sizeof(err->message)));
	for (const char *next = err->message; *next; next += text_plain_length(next))
		require(text_plain_length(next));
	return false;
}

void require_json(const char *text)
{
	json_tokener *tokener = json_tokener_new();
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	json_object *document = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);
	require(document);
	json_object_put(document);
	json_tokener_free(tokener);
}

void require_printable_rows(struct invocation *call)
{
	for (enum report_format format = 0; report_format_names[format]; format++) {
		struct report report = call->report;
		char *text = NULL;
		size_t size = 0;
		report.format = format;
		report.stream = false;
		report.out = open_memory(&text, &size);
		require(report_write(&report, &call->rows, NULL) == RMT_OK);
		require(close_memory(report.out, &text));
		require(strlen(text) == size && !strchr(text, '\033'));
		if (format == FORMAT_JSON)
			require_json(text);
		free(text);
	}
}

static void drop_line(const char *line)
{
	(void)line;
}

const struct front silent_front = { .say = drop_line, .show_progress = drop_line };

const char *as_file(const void *bytes, size_t size)
{
	static char path[32];
	static int fd;
	if (!*path) {
		fd = memfd_create("input", MFD_CLOEXEC);
		text_format(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	require(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
	return path;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
	(void)facts, (void)kind, (void)place;
	return remove(path);
}

static void remove_scratch_folder(void)
{
	nftw(scratch_folder(), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
	static char path[] = "/tmp/rmtool-fuzz-XXXXXX";
	static bool exists;
	if (!exists) {
		exists = true;
		require(mkdtemp(path));
		setenv("XDG_CONFIG_HOME", path, 1);
		setenv("XDG_RUNTIME_DIR", path, 1);
		setenv("RMTOOL_STATE_DIR", path, 1);
		atexit(remove_scratch_folder);
	}
	return path;
}

char *take_first_line(struct input *input)
{
	char *line = input->bytes;
	char *end = memchr(line, '\n', input->size);
	size_t taken = end ? (size_t)(end - line) + 1 : input->size;
	if (end)
		*end = '\0';
	*input = (struct input){ line + taken, input->size - taken };
	return line;
}
