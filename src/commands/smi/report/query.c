// SPDX-License-Identifier: MIT
/* The options of `smi -q`. */
#include <strings.h>

#include "commands/smi/report/walk.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define SECTION_NAME(name) [DISPLAY_##name] = #name,
static const char *const section_names[DISPLAY_COUNT] = { ALL_SECTIONS(SECTION_NAME) };

static enum rmt_status add_section(const char *name, uint32_t *sections, struct rmt_error *err)
{
	char all[320] = "";
	for (enum section section = DISPLAY_NONE + 1; section < DISPLAY_COUNT; section++) {
		if (strcasecmp(name, section_names[section]) == 0) {
			*sections |= BIT(section);
			return RMT_OK;
		}
		text_append(all, sizeof(all), "%s%s", *all ? ", " : "", section_names[section]);
	}
	return fail(err, RMT_ERR_ARGUMENT, "-d: '%s' is none of %s", name, all);
}

static enum rmt_status parse_sections(const char *list, uint32_t *sections, struct rmt_error *err)
{
	while (list) {
		char name[40];
		size_t length = strcspn(list, ",");
		text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), list);
		if (add_section(text_trim(name), sections, err))
			return RMT_ERR_ARGUMENT;
		list = list[length] ? list + length + 1 : NULL;
	}
	return RMT_OK;
}

static enum rmt_status run_query(struct invocation *call, struct rmt_error *err)
{
	struct report_choice choice = { argument_named(call, "xml-format").given };
	if (parse_sections(argument_named(call, "display").text, &choice.sections, err))
		return RMT_ERR_ARGUMENT;
	if (choice.is_xml && choice.sections)
		return fail(err, RMT_ERR_ARGUMENT,
			    "-d does not go with -x, which has every section");
	return snapshot_show(call, (struct snapshot_form){ walk_to_choose, walk_to_print, &choice },
			     err);
}

#define SECTION_IN_HELP(name) " " #name

const struct command smi_query_request = {
	.name = "smi",
	.options =
		OPTIONS(OPTION("query", .key = 'q', .selects = true,
			       .help = "Report all that is known of each GPU"),
			OPTION("all", .key = 'a', .selects = true, .help = "The same as -q"),
			OPTION("xml-format", .key = 'x', .help = "With -q: print XML"),
			TEXT_OPTION("display", "A,B", .key = 'd',
				    .help = "With -q: only these of" ALL_SECTIONS(SECTION_IN_HELP)),
			SMI_LOOP_OPTIONS, SMI_REPORT_OPTIONS),
	.run = run_query,
};
