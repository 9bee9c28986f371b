// SPDX-License-Identifier: MIT
/* From text to words. docs/drive.md has the syntax. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/objects/method_names.h"
#include "lib/rm/driver.h"

#define SPACES " \t\v\f"

struct assembler {
	struct encoding encoding;
	uint32_t *words;
	size_t count;
	struct rmt_error *err;
};

static enum rmt_status emit(struct assembler *assembler, uint32_t word)
{
	if (assembler->count == RMT_MAX_PUSHBUFFER_WORDS)
		return fail(assembler->err, RMT_ERR_ARGUMENT, "a pushbuffer has at most 1 MiB");
	assembler->words[assembler->count++] = word;
	return RMT_OK;
}

static char *in_capitals(char *text)
{
	for (char *next = text; *next; next++)
		*next = (char)toupper((unsigned char)*next);
	return text;
}

/* A number, a half of one as hi(N) or lo(N), or a class's name. */
static enum rmt_status parse_number(char *text, uint64_t limit, uint32_t *word,
				    struct rmt_error *err)
{
	char name[METHOD_NAME_SIZE];
	text_copy(name, sizeof(name), text);
	const struct abi_class *class = abi_class(rm_newest_abi(), in_capitals(name));
	bool is_high = strncasecmp(text, "hi(", 3) == 0;
	bool is_half = (is_high || strncasecmp(text, "lo(", 3) == 0) && text_ends_with(text, ")");
	uint64_t number = class ? class->id : 0;
	if (is_half) {
		text[strlen(text) - 1] = '\0';
		text += 3;
	}
	if (!class && parse_integer(text, &number, NULL))
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%.60s' is no value; write a number, hi(N), lo(N) or FIELD=VALUE",
			    text);
	if (is_half)
		number = is_high ? number >> 32 : (uint32_t)number;
	if (number > limit)
		return fail(err, RMT_ERR_ARGUMENT, "%.60s is too large; the most is 0x%llx%s", text,
			    (unsigned long long)limit,
			    limit == UINT32_MAX ? ", and hi() and lo() split an address" : "");
	*word = number;
	return RMT_OK;
}

/* `given` has the bits of the fields so far. */
static enum rmt_status parse_field(const char *method, char *text, uint32_t *word, uint32_t *given,
				   struct rmt_error *err)
{
	const struct abi *abi = rm_newest_abi();
	char *name = in_capitals(strsep(&text, "="));
	struct text_nearest nearest = { .typed = name };
	const struct abi_bitfield *field = NULL;
	if (!method)
		return fail(err, RMT_ERR_ARGUMENT, "this word has no named fields; write a number");
	while ((field = method_next_field(method, field)) &&
	       strcmp(abi_text(abi, field->key.name) + strlen(method) + 1, name) != 0)
		text_nearest_offer(&nearest, abi_text(abi, field->key.name) + strlen(method) + 1);
	if (!field)
		return fail(err, RMT_ERR_ARGUMENT, "%s has no field '%.60s'%s",
			    method_without_class(method), name,
			    text_suggestion(&nearest, NULL).text);
	if (!text)
		return fail(err, RMT_ERR_ARGUMENT, "the field needs a value: write %s=VALUE", name);

	char choice[METHOD_NAME_SIZE];
	uint64_t named = 0;
	uint32_t value = 0;
	uint64_t limit = abi_bits_max(field);
	text_format(choice, sizeof(choice), "%s_%s", abi_text(abi, field->key.name), text);
	if (abi_find_const(abi, in_capitals(choice), &named) && named <= limit)
		value = named;
	else if (parse_number(text, limit, &value, err))
		return RMT_ERR_ARGUMENT;
	if ((*word ^ value << field->low) & *given & limit << field->low)
		return fail(err, RMT_ERR_ARGUMENT, "%s contradicts a field before it", name);
	*given |= limit << field->low;
	*word |= value << field->low;
	return RMT_OK;
}

static enum rmt_status parse_value(const char *method, char *text, uint32_t *word,
				   struct rmt_error *err)
{
	*word = 0;
	if (!strchr(text, '='))
		return parse_number(text, UINT32_MAX, word, err);
	for (uint32_t given = 0; text;)
		if (parse_field(method, strsep(&text, "|"), word, &given, err))
			return RMT_ERR_ARGUMENT;
	return RMT_OK;
}

static enum rmt_status parse_target(const struct encoding *encoding, char *text,
				    struct method_header *header, struct rmt_error *err)
{
	const char *target = strsep(&text, ".");
	header->subchannel = 0;
	while (header->subchannel < SUBCHANNEL_COUNT &&
	       strcasecmp(target, subchannel_names[header->subchannel]) != 0)
		header->subchannel++;
	if (!text || header->subchannel == SUBCHANNEL_COUNT)
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%.60s' starts no method; write host.NAME, copy.NAME or compute.NAME",
			    target);
	struct text_nearest nearest = { .typed = text };
	if (!isdigit((unsigned char)*text))
		return method_find(header->subchannel, in_capitals(text), &nearest, &header->offset)
			       ? RMT_OK
			       : fail(err, RMT_ERR_ARGUMENT, "%s has no method '%.60s'%s", target,
				      text, text_suggestion(&nearest, NULL).text);
	if (parse_number(text, 4 * (uint64_t)encoding->address.mask, &header->offset, err))
		return RMT_ERR_ARGUMENT;
	return header->offset % 4
		       ? fail(err, RMT_ERR_ARGUMENT, "a method's offset is a multiple of 4")
		       : RMT_OK;
}

static enum rmt_status take_method(struct assembler *assembler, struct method_header *header,
				   char **rest)
{
	const struct encoding *encoding = &assembler->encoding;
	struct rmt_error *err = assembler->err;
	size_t start = assembler->count;
	enum rmt_status status = emit(assembler, 0);
	uint32_t word = 0;
	for (char *text = NULL; !status && (text = strtok_r(NULL, SPACES, rest)); header->count++) {
		uint32_t offset = header_offset_at(encoding, header, header->count);
		status = parse_value(strchr(text, '=') ? method_at(header->subchannel, offset)
						       : NULL,
				     text, &word, err);
		if (!status && header->mode != MODE_IMMEDIATE)
			status = emit(assembler, word);
	}
	if (status)
		return status;
	bool is_immediate = header->mode == MODE_IMMEDIATE;
	if (is_immediate && (header->count != 1 || word > encoding->count.mask))
		return fail(err, RMT_ERR_ARGUMENT,
			    "an immediate method takes one value, up to 0x%x",
			    encoding->count.mask);
	if (!header->count || header->count > encoding->count.mask)
		return fail(err, RMT_ERR_ARGUMENT, "a method takes from 1 to %u values",
			    encoding->count.mask);
	assembler->words[start] =
		header_encode(encoding, header->mode, header->subchannel, header->offset,
			      is_immediate ? word : header->count);
	return RMT_OK;
}

static enum rmt_status take_line(struct assembler *assembler, char *line)
{
	char *rest = NULL;
	line[strcspn(line, "#")] = '\0';
	text_plain_spaces(line);
	char *first = strtok_r(line, SPACES, &rest);
	if (!first)
		return RMT_OK;
	if (strcasecmp(first, "words") == 0) {
		uint32_t word = 0;
		for (char *text = NULL; (text = strtok_r(NULL, SPACES, &rest));)
			if (parse_value(NULL, text, &word, assembler->err) || emit(assembler, word))
				return RMT_ERR_ARGUMENT;
		return RMT_OK;
	}
	struct method_header header = { .mode = MODE_INCREMENT };
	for (enum method_mode mode = 0; mode < MODE_NONE; mode++) {
		if (strcasecmp(first, mode_names[mode]) == 0 && rest[strspn(rest, SPACES)]) {
			header.mode = mode;
			first = strtok_r(NULL, SPACES, &rest);
			break;
		}
	}
	enum rmt_status status = parse_target(&assembler->encoding, first, &header, assembler->err);
	return status ? status : take_method(assembler, &header, &rest);
}

static enum rmt_status take_lines(struct assembler *assembler, char *text, struct rmt_error *err)
{
	for (size_t number = 1; *text; number++)
		if (take_line(assembler, text_take_line(&text)))
			return fail(err, RMT_ERR_ARGUMENT, "line %zu: %s", number,
				    assembler->err->message);
	return assembler->count ? RMT_OK : fail(err, RMT_ERR_ARGUMENT, "there is no method in it");
}

enum rmt_status rmt_pushbuffer_assemble(const char *text, uint32_t **words, size_t *count,
					struct rmt_error *err)
{
	struct rmt_error cause;
	char *copy = strdup(text);
	struct assembler assembler = { .words = malloc(RMT_MAX_PUSHBUFFER_WORDS * sizeof(**words)),
				       .err = &cause };
	encoding_look_up(&assembler.encoding);
	enum rmt_status status =
		copy && assembler.words ? take_lines(&assembler, copy, err) : fail_no_memory(err);
	free(copy);
	if (status) {
		free(assembler.words);
		return status;
	}
	*words = assembler.words;
	*count = assembler.count;
	return RMT_OK;
}
