// SPDX-License-Identifier: MIT
#include "commands/smi/report/writer.h"

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	TEXT_INDENT = 4
};

/* The newest first. */
static const struct {
	struct driver_release since;
	unsigned dtd_version;
	int colon_column;
} styles[] = {
	{ { 580, 119 }, 13, 55 },
	{ { 580 }, 13, NARROW_COLON_COLUMN },
	{ { 525 }, 12, NARROW_COLON_COLUMN },
	{ { 450 }, 11, NARROW_COLON_COLUMN },
	{ { 0 }, 10, 36 },
};

static void indent(const struct writer *writer)
{
	for (int i = 0; i < writer->depth * (writer->is_xml ? 1 : TEXT_INDENT); i++)
		putchar(writer->is_xml ? '\t' : ' ');
}

/* XML cannot hold most control characters, U+FFFE or U+FFFF, even as references. */
static void print_as_xml(const char *text)
{
	while (*text) {
		bool is_forbidden = text_starts_with(text, "\xef\xbf\xbe") ||
				    text_starts_with(text, "\xef\xbf\xbf");
		size_t length = is_forbidden ? 0 : text_plain_length(text);
		if (strchr("<>&", *text))
			fputs(*text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;", stdout);
		else if (length)
			fwrite(text, 1, length, stdout);
		else
			printf("\\x%02x", (unsigned char)*text);
		text += MAX(length, 1U);
	}
}

void write_report_opening(struct writer *writer, const struct smi_snapshot *snapshot, bool is_xml)
{
	size_t style = 0;
	while (!snapshot_driver_is_from(snapshot, styles[style].since))
		style++;
	*writer = (struct writer){ is_xml, is_xml, styles[style].colon_column };
	if (is_xml)
		printf("<?xml version=\"1.0\" ?>\n"
		       "<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v%u.dtd\">\n"
		       "<nvidia_smi_log>\n",
		       styles[style].dtd_version);
	else
		puts("\n==============NVSMI LOG==============\n");
}

void write_report_closing(const struct writer *writer)
{
	if (writer->is_xml)
		puts("</nvidia_smi_log>");
}

void write_gpu_opening(struct writer *writer, const char *bus_id)
{
	write_opening(writer, formatted(writer->is_xml ? "gpu id=\"%s\"" : "GPU %s", bus_id).text);
}

void write_gpu_closing(struct writer *writer)
{
	write_closing(writer, "gpu");
	putchar('\n');
}

void write_opening(struct writer *writer, const char *name)
{
	if (!name)
		return;
	indent(writer);
	printf(writer->is_xml ? "<%s>\n" : "%s\n", name);
	writer->depth++;
}

void write_closing(struct writer *writer, const char *name)
{
	if (!name)
		return;
	writer->depth--;
	if (!writer->is_xml)
		return;
	indent(writer);
	printf("</%s>\n", name);
}

void write_leaf(const struct writer *writer, const char *name, const char *text, const char *suffix)
{
	if (!name)
		return;
	indent(writer);
	if (writer->is_xml) {
		printf("<%s>", name);
		print_as_xml(text);
		printf("%s</%s>\n", suffix, name);
		return;
	}
	printf("%-*s: ", writer->colon_column - writer->depth * TEXT_INDENT, name);
	smi_print_text(text, RMT_GAP_NONE);
	puts(suffix);
}

void write_xml_comment(const struct writer *writer, const char *text)
{
	if (!text || !writer->is_xml)
		return;
	indent(writer);
	printf("<!-- %s -->\n", text);
}

void write_empty_list(struct writer *writer, const char *name, const char *xml_words)
{
	if (!writer->is_xml) {
		write_leaf(writer, name, "None", "");
		return;
	}
	write_opening(writer, name);
	if (xml_words) {
		indent(writer);
		puts(xml_words);
	}
	write_closing(writer, name);
}
