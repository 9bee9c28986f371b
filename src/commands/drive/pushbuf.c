// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "lib/base/output_file.h"

/* Room for the disassembly of the longest pushbuffer. */
#define MAX_TEXT (128 * MIB)

static const struct command_option binary_option = {
	OUTPUT_FILE_OPTION,
	.required = true,
	.help = "Where to write the words",
};

static const struct command_option text_option = {
	OUTPUT_FILE_OPTION,
	.initial = "-",
	.help = "Where to write the text",
};

enum rmt_status pushbuffer_load(const char *path, bool will_run, struct input_file *file,
				uint32_t **words, struct rmt_error *err)
{
	struct encoding encoding;
	struct rmt_error cause;
	char *bytes = NULL;
	enum rmt_status status =
		input_file_open(file, path, RMT_MAX_PUSHBUFFER_WORDS * sizeof(**words), err);
	if (status)
		return status;
	size_t count = file->size / sizeof(**words);
	encoding_look_up(&encoding);
	status = input_file_load(file, &bytes, &cause);
	*words = (uint32_t *)bytes;
	if (!status && file->size % sizeof(**words))
		status = fail(&cause, RMT_ERR_ARGUMENT, "offset %zu: it ends inside a 4-byte word",
			      count * sizeof(**words));
	if (!status)
		status = pushbuffer_check(&encoding, *words, count, will_run, &cause);
	if (!status)
		return RMT_OK;
	free(bytes);
	/* Valid words can also be text, so this only explains a refusal. */
	bool is_text = !input_file_load_text(file, path, &bytes, NULL) && *bytes;
	free(bytes);
	close(file->fd);
	return fail(err, status, "%.180s: %s%s", path, cause.message,
		    is_text ? "; it looks like text, which rmtool pushbuf asm turns into words"
			    : "");
}

static enum rmt_status save(const char *path, const char *source, const void *bytes, size_t size,
			    struct rmt_error *err)
{
	struct output_file output;
	enum rmt_status status = output_file_open_with(
		&output, path, (struct output_options){ .uses.input = source }, err);
	if (status)
		return status;
	fwrite(bytes, 1, size, output.stream);
	status = output_file_commit(&output, err);
	output_file_close(&output);
	return status;
}

static enum rmt_status assemble(struct invocation *call, struct rmt_error *err)
{
	const char *path = call->operands[0];
	char *text = NULL;
	uint32_t *words = NULL;
	size_t count = 0;
	enum rmt_status status = input_load_text(path, MAX_TEXT, &text, err);
	if (!status && rmt_pushbuffer_assemble(text, &words, &count, err))
		status = fail(err, never_ok(err->status), "%.180s: %s", path, err->message);
	if (!status)
		status = save(argument(call, &binary_option).text, path, words,
			      count * sizeof(*words), err);
	free(text);
	free(words);
	return status;
}

static enum rmt_status disassemble(struct invocation *call, struct rmt_error *err)
{
	struct input_file input;
	uint32_t *words = NULL;
	char *text = NULL;
	if (pushbuffer_load(call->operands[0], false, &input, &words, err))
		return err->status;
	close(input.fd);
	enum rmt_status status =
		rmt_pushbuffer_disassemble(words, input.size / sizeof(*words), &text, err);
	free(words);
	if (status)
		return status;
	status =
		save(argument(call, &text_option).text, call->operands[0], text, strlen(text), err);
	free(text);
	return status;
}

const struct command pushbuf_asm_command = {
	.name = "pushbuf asm",
	.summary = "Turn methods by name into a pushbuffer",
	.details = "Each line is a method and its values, such as: copy.LINE_LENGTH_IN 4096. The "
		   "targets are host, copy and compute. A value is a number, hi(N), lo(N), or "
		   "FIELD=VALUE|FIELD=VALUE. Further values go to the following methods, unless "
		   "the line starts with same, once or immediate. A line that starts with words "
		   "holds raw words, and # starts a comment.",
	.example = "rmtool pushbuf asm work.txt -o work.bin",
	.options = OPTIONS(&binary_option),
	.operands = "FILE",
	.least_operands = 1,
	.most_operands = 1,
	.run = assemble,
};

const struct command pushbuf_disasm_command = {
	.name = "pushbuf disasm",
	.summary = "Turn a pushbuffer into text that assembles to the same words",
	.example = "rmtool pushbuf disasm work.bin",
	.options = OPTIONS(&text_option),
	.operands = "FILE",
	.least_operands = 1,
	.most_operands = 1,
	.run = disassemble,
};
