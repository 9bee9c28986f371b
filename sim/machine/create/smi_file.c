// SPDX-License-Identifier: MIT
/* Loads a saved report of `nvidia-smi -q`, and hands the elements of its XML to smi_values.c. */
#include <errno.h>
#include <expat.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/input_file.h"
#include "lib/base/util.h"
#include "sim/machine/create/create.h"
#include "sim/machine/create/smi.h"
#include "sim/machine/failure.h"

#define MAX_FILE_SIZE (16 * MIB)
#define MAX_DEPTH 16
#define ROOT "nvidia_smi_log"
#define NAME_START "<process_name>"
#define NAME_END "</process_name>"

/*
 * nvidia-smi prints names byte for byte, but XML has no way to hold control characters, invalid
 * UTF-8, a bare ampersand or angle brackets. Each such byte crosses the parser as the private-use
 * character U+F700 plus its value, whose UTF-8 form is EF 9C..9F xx.
 */
#define SMUGGLED_SIZE 3

struct parse {
	XML_Parser parser;
	struct smi_reader reader;
	bool stopped, finished;
	unsigned long first_line, problem_line;
	size_t depth, path_lengths[MAX_DEPTH];
	char path[512];
	char text[4096];
	size_t text_length;
};

static bool is_smuggled(const unsigned char *bytes)
{
	return bytes[0] == 0xef && (bytes[1] & 0xfc) == 0x9c && (bytes[2] & 0xc0) == 0x80;
}

static bool starts_reference(const char *text)
{
	static const char *const starts[] = { "&#", "&amp;", "&lt;", "&gt;", "&quot;", "&apos;" };
	for (size_t i = 0; i < COUNT(starts); i++)
		if (text_starts_with(text, starts[i]))
			return true;
	return false;
}

/* The length of the character at `text` if XML can hold it as it is, or 0. */
static size_t plain_length(const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;
	if (bytes[0] == '&')
		return starts_reference(text);
	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' || strchr("\t\r\n", bytes[0]);
	size_t length = text_utf8_length(text);
	bool noncharacter = length == 3 && bytes[0] == 0xef && bytes[1] == 0xbf && bytes[2] >= 0xbe;
	return noncharacter || (length == 3 && is_smuggled(bytes)) ? 0 : length;
}

static void restore_bytes(char *text)
{
	unsigned char *out = (unsigned char *)text;
	for (const unsigned char *in = out; *in;) {
		if (is_smuggled(in)) {
			*out++ = (unsigned char)((in[1] & 3) << 6 | (in[2] & 0x3f));
			in += SMUGGLED_SIZE;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

static void stop(struct parse *parse, const char *problem)
{
	if (problem)
		text_copy(parse->reader.problem, sizeof(parse->reader.problem), problem);
	parse->stopped = true;
	parse->problem_line = XML_GetCurrentLineNumber(parse->parser);
	XML_StopParser(parse->parser, XML_FALSE);
}

static void on_start(void *data, const char *name, const char **attributes)
{
	struct parse *parse = data;
	if (parse->stopped)
		return;
	if (parse->depth == MAX_DEPTH) {
		stop(parse, "elements are nested more than 16 deep");
		return;
	}
	size_t length = strlen(parse->path);
	parse->path_lengths[parse->depth++] = length;
	parse->text_length = 0;
	if (parse->depth == 1) {
		if (strcmp(name, ROOT) != 0)
			stop(parse, "expected <" ROOT ">, as `nvidia-smi -q -x` writes");
		return;
	}
	text_append(parse->path, sizeof(parse->path), "%s%s", length ? "/" : "", name);
	const char *id = "";
	for (; attributes[0]; attributes += 2)
		if (strcmp(attributes[0], "id") == 0)
			id = attributes[1];
	if (!smi_enter(&parse->reader, parse->path, id))
		stop(parse, NULL);
}

static void on_end(void *data, const char *name)
{
	(void)name;
	struct parse *parse = data;
	if (parse->stopped)
		return;
	parse->text[parse->text_length] = '\0';
	parse->text_length = 0;
	restore_bytes(parse->text);
	bool good = parse->depth == 1
			    ? smi_finish(&parse->reader)
			    : smi_leave(&parse->reader, parse->path, text_trim(parse->text));
	parse->path[parse->path_lengths[--parse->depth]] = '\0';
	parse->finished = good && parse->depth == 0;
	if (!good || parse->finished)
		stop(parse, NULL);
}

/* Keeps the start of a long text, which is more than any field takes. */
static void on_text(void *data, const char *text, int length)
{
	struct parse *parse = data;
	size_t kept = MIN((size_t)length, sizeof(parse->text) - 1 - parse->text_length);
	memcpy(parse->text + parse->text_length, text, kept);
	parse->text_length += kept;
}

static void on_doctype(void *data, const char *name, const char *system_id, const char *public_id,
		       int has_internal_subset)
{
	(void)name, (void)system_id, (void)public_id;
	if (has_internal_subset)
		stop(data,
		     "the DOCTYPE has declarations of its own, which nvidia-smi never writes");
}

/* The length of the process name at `text`, or 0 unless it is plain text that ends on its line. */
static size_t name_length(const char *text)
{
	if (text_starts_with(text, "<![CDATA["))
		return 0;
	for (size_t i = 0; text[i] && text[i] != '\n' && !text_starts_with(text + i, NAME_START);
	     i++)
		if (text_starts_with(text + i, NAME_END))
			return i;
	return 0;
}

static void feed(XML_Parser parser, const char *text)
{
	char chunk[16384];
	size_t used = 0, name_from = 0, name_to = 0;
	for (size_t i = 0; text[i];) {
		if (text[i] == '<' && text_starts_with(text + i, NAME_START)) {
			name_from = i + strlen(NAME_START);
			name_to = name_from + name_length(text + name_from);
		}
		bool bracket = i >= name_from && i < name_to && (text[i] == '<' || text[i] == '>');
		size_t length = bracket ? 0 : plain_length(text + i);
		if (length) {
			memcpy(chunk + used, text + i, length);
			used += length;
			i += length;
		} else {
			unsigned char byte = (unsigned char)text[i++];
			chunk[used++] = (char)0xef;
			chunk[used++] = (char)(0x9c | byte >> 6);
			chunk[used++] = (char)(0x80 | (byte & 0x3f));
		}
		if (used > sizeof(chunk) - 4) {
			if (XML_Parse(parser, chunk, (int)used, XML_FALSE) != XML_STATUS_OK)
				return;
			used = 0;
		}
	}
	XML_Parse(parser, chunk, (int)used, XML_TRUE);
}

static int report(const struct parse *parse, const char *shown_path, struct rmt_error *err)
{
	unsigned long line = parse->problem_line;
	const char *problem = parse->reader.problem;
	char described[128];
	if (!parse->stopped) {
		enum XML_Error code = XML_GetErrorCode(parse->parser);
		bool cut_short = code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN;
		line = XML_GetCurrentLineNumber(parse->parser);
		if (parse->depth > 0 && cut_short)
			text_copy(described, sizeof(described), "the file ends before </" ROOT ">");
		else if (parse->depth == 0 && parse->reader.machine->gpu_count == 0)
			text_copy(described, sizeof(described),
				  "expected the XML that `nvidia-smi -q -x` writes, or the text of "
				  "`nvidia-smi -q`");
		else
			text_format(described, sizeof(described), "bad XML: %s",
				    XML_ErrorString(code));
		problem = described;
	}
	return sim_fail(err, RMT_ERR_ARGUMENT, "%s:%lu: %s", shown_path, parse->first_line + line,
			problem);
}

/* Copies from a terminal start with the command, or with complaints about a lost GPU. */
static size_t skip_to_markup(const char *text, unsigned long *lines)
{
	size_t start = 0;
	for (unsigned long skipped = 0;; skipped++) {
		start += strspn(text + start, " \t\r");
		if (text[start] == '<') {
			*lines = skipped;
			return start;
		}
		start += strcspn(text + start, "\n");
		if (!text[start++])
			return 0;
	}
}

static int parse_document(struct sim_machine *machine, const char *text, const char *shown_path,
			  struct rmt_error *err)
{
	const char *end = strstr(text, "</" ROOT ">");
	if (end && strstr(end, "<" ROOT ">"))
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"%s: the file holds more than one <" ROOT ">; keep one",
				shown_path);

	/* The bytes decide: a file that was converted still declares its old encoding. */
	struct parse parse = { .parser = XML_ParserCreate("UTF-8"), .reader.machine = machine };
	if (!parse.parser)
		return sim_fail_errno(err, ENOMEM, "cannot read %s", shown_path);
	XML_SetUserData(parse.parser, &parse);
	XML_SetElementHandler(parse.parser, on_start, on_end);
	XML_SetCharacterDataHandler(parse.parser, on_text);
	XML_SetStartDoctypeDeclHandler(parse.parser, on_doctype);

	size_t start = skip_to_markup(text, &parse.first_line);
	feed(parse.parser, text + start);
	int result = parse.finished ? 0 : report(&parse, shown_path, err);
	XML_ParserFree(parse.parser);
	return result;
}

static int parse_text(struct sim_machine *machine, char *text, const char *shown_path,
		      struct rmt_error *err)
{
	struct smi_reader reader = { .machine = machine };
	unsigned long line = 0;
	if (smi_read_text(&reader, text, &line))
		return 0;
	return sim_fail(err, RMT_ERR_ARGUMENT, "%s:%lu: %s", shown_path, line, reader.problem);
}

int sim_smi_load(struct sim_machine *machine, const char *path, struct rmt_error *err)
{
	char shown_path[160], *text = NULL;
	text_printable(shown_path, sizeof(shown_path), path);
	if (input_load_text(path, MAX_FILE_SIZE, &text, err))
		return -1;
	int result = smi_is_text(text) ? parse_text(machine, text, shown_path, err)
				       : parse_document(machine, text, shown_path, err);
	free(text);
	return result;
}
