// SPDX-License-Identifier: MIT
/*
 * Reads the text of `nvidia-smi -q` as the elements that `-x` would have printed. A line is
 * "LABEL : VALUE" or the label of a section, and belongs to the last section that is indented less.
 */
#include <strings.h>

#include "lib/base/util.h"
#include "lib/base/value.h"
#include "sim/machine/create/smi.h"

#define BANNER "=NVSMI LOG="
#define MAX_DEPTH 16
#define TAB_WIDTH 4

struct text_parse {
	struct smi_reader *reader;
	bool has_started; /* the banner or a GPU has been seen */
	size_t depth;
	struct {
		size_t indent, parent_length;
	} open[MAX_DEPTH];
	char path[1024];
	char item_label[64]; /* of the first line of each item, while a list is open */
};

/* The text prints the items of these lists one after the other, with nothing around them. */
static const struct {
	const char *list, *item;
} lists[] = {
	{ "gpu/processes", "process_info" },
	{ "gpu/compute_processes", "process_info" },
	{ "gpu/accounted_processes", "accounted_process_info" },
	{ "gpu/supported_clocks", "supported_mem_clock" },
};

/* The address in a line such as "GPU 00000000:3B:00.0", or NULL. */
static const char *address_in(const char *line)
{
	struct pci_address address;
	const char *rest = after(line, "GPU ");
	return rest && parse_pci_address(rest, &address) ? rest : NULL;
}

bool smi_is_text(const char *text)
{
	if (strstr(text, "<nvidia_smi_log"))
		return false;
	for (const char *at = text; (at = strstr(at, "GPU")); at++) {
		char line[32] = "";
		memcpy(line, at, strnlen(at, sizeof(line) - 1));
		line[strcspn(line, "\r\n")] = '\0';
		text_plain_spaces(line);
		if (address_in(text_trim(line)))
			return true;
	}
	return strstr(text, BANNER);
}

static bool open_element(struct text_parse *parse, size_t indent, const char *name, const char *id)
{
	if (parse->depth == MAX_DEPTH)
		return refuse(parse->reader, "sections are nested more than %d deep", MAX_DEPTH);
	size_t length = strlen(parse->path);
	parse->open[parse->depth].indent = indent;
	parse->open[parse->depth++].parent_length = length;
	text_append(parse->path, sizeof(parse->path), "%s%s", length ? "/" : "", name);
	return smi_enter(parse->reader, parse->path, id);
}

static bool close_element(struct text_parse *parse, const char *value)
{
	bool good = smi_leave(parse->reader, parse->path, value);
	parse->path[parse->open[--parse->depth].parent_length] = '\0';
	return good;
}

/* Ends the sections that a line with this indentation is outside of. */
static bool close_sections(struct text_parse *parse, size_t indent)
{
	while (parse->depth && parse->open[parse->depth - 1].indent >= indent)
		if (!close_element(parse, ""))
			return false;
	return true;
}

/* An item of a list starts wherever the list's first label comes again. */
static bool start_item(struct text_parse *parse, const char *label)
{
	for (size_t i = 0; i < COUNT(lists); i++) {
		const char *rest = after(parse->path, lists[i].list);
		if (!rest || (*rest && (*rest != '/' || !same(rest + 1, lists[i].item))))
			continue;
		if (*rest && strcasecmp(label, parse->item_label) != 0)
			return true;
		if (*rest && !close_element(parse, ""))
			return false;
		text_copy(parse->item_label, sizeof(parse->item_label), label);
		return open_element(parse, parse->open[parse->depth - 1].indent, lists[i].item, "");
	}
	return true;
}

static bool read_entry(struct text_parse *parse, size_t indent, char *line)
{
	char *colon = strchr(line, ':'), name[60];
	if (colon)
		*colon = '\0';
	const char *label = parse->reader->label = text_trim(line);
	if (!parse->depth && parse->reader->gpu && strcasecmp(label, "Product Name") == 0)
		return refuse(parse->reader, "the lines have lost their indentation, which says "
					     "what section each belongs to");
	/* What else stands between GPUs, such as a prompt, has no sections. */
	if (!parse->depth && !colon)
		return true;
	if (colon && !start_item(parse, label))
		return false;
	const char *slash = strrchr(parse->path, '/');
	smi_element_of(slash ? slash + 1 : parse->path, label, name, sizeof(name));
	if (!parse->depth && same(name, "gpu"))
		return true;
	return open_element(parse, indent, name, "") &&
	       (!colon || close_element(parse, text_trim(colon + 1)));
}

static bool read_line(struct text_parse *parse, char *line)
{
	text_plain_spaces(line);
	size_t indent = 0;
	for (; *line && strchr(" \t>", *line); line++) /* a quotation starts with ">" */
		indent += *line == '\t' ? TAB_WIDTH : 1;
	line = text_trim(line);
	if (!*line)
		return true;
	if (*line == '=' && strstr(line, BANNER)) {
		if (parse->has_started)
			return refuse(parse->reader,
				      "the file holds more than one report; keep one");
		parse->has_started = true;
		return true;
	}
	const char *address = address_in(line);
	if (!close_sections(parse, address ? 0 : indent))
		return false;
	parse->has_started |= address != NULL;
	return address ? open_element(parse, indent, "gpu", address)
		       : read_entry(parse, indent, line);
}

bool smi_read_text(struct smi_reader *reader, char *text, unsigned long *line)
{
	struct text_parse parse = { .reader = reader };
	while (*text) {
		++*line;
		if (!read_line(&parse, text_take_line(&text)))
			return false;
	}
	if (!reader->gpu)
		return refuse(reader, "the report has no line such as 'GPU 00000000:3B:00.0'");
	return close_sections(&parse, 0) && smi_finish(reader);
}
