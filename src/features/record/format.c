// SPDX-License-Identifier: MIT
#include "features/record/format.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "lib/base/input_file.h"
#include "lib/base/text.h"

#define FIRST_WORDS "{\"recording\":\"rmtool\""
#define SUM_FORMAT ",\"sum\":\"%08lx\"}"

enum {
	SUM_LENGTH = sizeof(",\"sum\":\"12345678\"}") - 1,
	LONGEST_PATH = 1024,
	LONGEST_ZERO_RUN = 7, /* a shorter gap costs less than a new offset */
};

void recording_write_line(FILE *out, json_object *object)
{
	size_t length = 0;
	const char *text = json_object_to_json_string_length(object, RECORDING_JSON_STYLE, &length);
	fwrite(text, 1, length - 1, out);
	fprintf(out, SUM_FORMAT "\n", crc32_z(0, (const Bytef *)text, length - 1));
}

struct recording_reader {
	recording_visitor *visit;
	void *context;
	size_t line_number, entries;
	bool has_ended;
};

static enum rmt_status check_version(const char *line, struct rmt_error *err)
{
	static const char start[] = FIRST_WORDS ",\"version\":";
	long version = text_starts_with(line, start) ? strtol(line + strlen(start), NULL, 10) : 0;
	if (version < 1)
		return fail(err, RMT_ERR_ARGUMENT, "this is no recording; rmtool record makes one");
	if (version > RECORDING_VERSION)
		return fail(
			err, RMT_ERR_ARGUMENT,
			"its format is version %ld, and this rmtool reads up to %d; use a newer "
			"rmtool",
			version, RECORDING_VERSION);
	return RMT_OK;
}

static enum rmt_status take_object(struct recording_reader *reader, json_object *object,
				   struct rmt_error *err)
{
	json_object *end = NULL;
	if (reader->line_number == 1 || !json_object_object_get_ex(object, "end", &end)) {
		reader->entries += reader->line_number > 1;
		return reader->visit(object, reader->context, err);
	}
	reader->has_ended = true;
	if (json_object_is_type(end, json_type_int) &&
	    json_object_get_int64(end) == (int64_t)reader->entries)
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "it should have %lld entries but has %zu; lines were removed or added",
		    (long long)json_object_get_int64(end), reader->entries);
}

/* NULL unless the whole line is one value. */
static json_object *parse(const char *line, size_t length)
{
	json_tokener *tokener = json_tokener_new();
	if (!tokener)
		return NULL;
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	json_object *object = json_tokener_parse_ex(tokener, line, (int)length);
	if (json_tokener_get_parse_end(tokener) != length) {
		json_object_put(object);
		object = NULL;
	}
	json_tokener_free(tokener);
	return object;
}

static enum rmt_status take_line(struct recording_reader *reader, char *line, size_t length,
				 struct rmt_error *err)
{
	if (reader->line_number == 1 && check_version(line, err))
		return RMT_ERR_ARGUMENT;
	if (!length)
		return RMT_OK;
	if (reader->has_ended)
		return fail(err, RMT_ERR_ARGUMENT, "there is more after the recording's end");
	char sum[SUM_LENGTH + 1];
	size_t summed = length > SUM_LENGTH ? length - SUM_LENGTH : 0;
	text_format(sum, sizeof(sum), SUM_FORMAT, crc32_z(0, (const Bytef *)line, summed));
	if (strcmp(line + summed, sum) != 0)
		return fail(err, RMT_ERR_ARGUMENT, "this line was %s",
			    text_starts_with(line + summed, ",\"sum\":")
				    ? "changed: its checksum differs"
				    : "cut short or changed: it has no checksum");
	json_object *object = parse(line, length);
	enum rmt_status status =
		json_object_is_type(object, json_type_object)
			? take_object(reader, object, err)
			: fail(err, RMT_ERR_ARGUMENT, "this line is no JSON object");
	json_object_put(object);
	return status;
}

static enum rmt_status take_lines(struct recording_reader *reader, char *text,
				  struct rmt_error *err)
{
	/* Mail and editors add other line ends, trailing spaces and blank lines. */
	do {
		char *line = text_take_line(&text);
		size_t length = strlen(line);
		while (length && isspace((unsigned char)line[length - 1]))
			length--;
		line[length] = '\0';
		reader->line_number++;
		if (take_line(reader, line, length, err))
			return err->status;
	} while (*text);
	return reader->has_ended ? RMT_OK
				 : fail(err, RMT_ERR_ARGUMENT, "the recording is cut off here");
}

enum rmt_status recording_read(const char *path, recording_visitor *visit, void *context,
			       struct rmt_error *err)
{
	struct recording_reader reader = { visit, context };
	struct rmt_error cause;
	char *text = NULL;
	enum rmt_status status = input_load_text(path, RECORDING_MAX_SIZE, &text, err);
	if (!status && take_lines(&reader, text, &cause))
		status = fail(err, never_ok(cause.status), "%.180s:%zu: %s", path,
			      reader.line_number, cause.message);
	free(text);
	return status;
}

static bool is_plain_path(const char *path)
{
	while (*path == '/') {
		size_t length = strcspn(++path, "/");
		if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
			return false;
		path += length;
	}
	return !*path;
}

/* Which processes run, and what they have open, is no business of a bug report. */
static bool admits_in_proc(const char *rest)
{
	const char *file = rest + strspn(rest, DIGITS);
	if (file == rest)
		return !text_starts_with(rest, "self") && !text_starts_with(rest, "thread-self");
	if (!text_starts_with(file, "/fd/"))
		return strcmp(file, "/comm") == 0;
	file += strlen("/fd/");
	return !file[strspn(file, DIGITS)];
}

/* A replay must not let a stranger's file stand in for a program, a library or its settings. */
bool recording_admits_path(const char *path)
{
	if (strlen(path) >= LONGEST_PATH || !is_plain_path(path))
		return false;
	if (text_starts_with(path, "/proc/"))
		return admits_in_proc(path + strlen("/proc/"));
	if (text_starts_with(path, "/lib/firmware/"))
		return strstr(path, "/nvidia/") && text_starts_with(basename(path), "gsp_");
	return text_starts_with(path, "/sys/") || text_starts_with(path, "/dev/nvidia") ||
	       strcmp(path, "/dev/kmsg") == 0;
}

/* Where the run that starts at `start` ends. */
static size_t run_end(const uint8_t *bytes, size_t start, size_t size)
{
	size_t end = start + 1;
	for (size_t i = end; i < size && i - end <= LONGEST_ZERO_RUN; i++)
		if (bytes[i])
			end = i + 1;
	return end;
}

json_object *recording_encode_bytes(const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	char *text = malloc(2 * size + 32);
	if (!text)
		return NULL;
	size_t length = 0;
	for (size_t i = 0; i < size; i++) {
		if (!bytes[i])
			continue;
		length += sprintf(text + length, "%s%zu:", length ? " " : "", i);
		for (size_t end = run_end(bytes, i, size); i < end; i++) {
			text[length++] = digits[bytes[i] >> 4];
			text[length++] = digits[bytes[i] & 0xf];
		}
	}
	json_object *runs = json_object_new_string_len(text, (int)length);
	free(text);
	return runs;
}

static int hex_value(char digit)
{
	return isdigit((unsigned char)digit) ? digit - '0' : (digit | ' ') - 'a' + 10;
}

bool recording_decode_bytes(const char *runs, uint8_t *bytes, size_t size)
{
	if (bytes)
		memset(bytes, 0, size);
	for (const char *next = runs; *next; next += *next == ' ') {
		char *colon = NULL;
		unsigned long offset = strtoul(next, &colon, 10);
		if (!isdigit((unsigned char)*next) || *colon != ':')
			return false;
		for (next = colon + 1; *next && *next != ' '; next += 2) {
			if (offset >= size || !isxdigit((unsigned char)next[0]) ||
			    !isxdigit((unsigned char)next[1]))
				return false;
			if (bytes)
				bytes[offset] = hex_value(next[0]) << 4 | hex_value(next[1]);
			offset++;
		}
	}
	return true;
}

json_object *recording_encode_text(const char *text, size_t length)
{
	char *utf8 = malloc(2 * length + 1);
	if (!utf8)
		return NULL;
	size_t size = 0;
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = text[i];
		if (byte >= 0x80)
			utf8[size++] = (char)(0xc0 | byte >> 6);
		utf8[size++] = (char)(byte >= 0x80 ? 0x80 | (byte & 0x3f) : byte);
	}
	json_object *string = json_object_new_string_len(utf8, (int)size);
	free(utf8);
	return string;
}

char *recording_decode_text(json_object *text, size_t *length)
{
	if (!json_object_is_type(text, json_type_string))
		return NULL;
	const uint8_t *utf8 = (const uint8_t *)json_object_get_string(text);
	size_t size = json_object_get_string_len(text);
	char *bytes = calloc(size + 1, 1);
	*length = 0;
	for (size_t i = 0; bytes && i < size; i++) {
		uint8_t byte = utf8[i];
		if (byte >= 0x80 && ((byte & 0xfe) != 0xc2 || i + 1 == size)) {
			free(bytes);
			return NULL;
		}
		bytes[(*length)++] = (char)(byte < 0x80 ? byte : byte << 6 | (utf8[++i] & 0x3f));
	}
	return bytes;
}
