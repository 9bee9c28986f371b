// SPDX-License-Identifier: MIT
/* The queries that list a GPU's accounted processes, retired pages or supported clocks. */
#include "commands/smi/smi_listing.h"
#include "commands/smi/smi_query.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/lists/accounting.h"
#include "lib/lists/retired_pages.h"
#include "lib/lists/supported_clocks.h"

struct gpu_list {
	struct question question;
	/* `answer` is NULL if there is a gap. */
	void (*add_rows)(struct smi_listing *listing, unsigned position, const void *answer,
			 enum rmt_gap gap);
};

static enum rmt_status take_round(struct smi_listing *listing, struct rmt_error *err)
{
	const struct gpu_list *list = listing->context;
	struct answers answers;
	enum rmt_status status = question_ask(&listing->call->caller, &listing->targets,
					      &list->question, NULL, &answers, err);
	FOR_EACH_BIT(position, status ? 0 : listing->targets.chosen)
		list->add_rows(listing, position, answers.of[position], answers.gaps[position]);
	answers_free(&answers);
	return status ? status : invocation_emit(listing->call, err);
}

static enum rmt_status answer_list(struct invocation *call, struct gpu_list list,
				   struct rmt_error *err)
{
	struct smi_listing listing = { call, take_round, &list, smi_interval(call) };
	return smi_listing_run(&listing, err);
}

static const struct field account_fields[] = {
	{ "pid", NULL, "Id of the process", FIELD_UNSIGNED },
	{ "gpu_percent", NULL, "Share of its life in which it ran kernels", FIELD_UNSIGNED },
	{ "memory_percent", NULL, "Share of its life in which memory was busy", FIELD_UNSIGNED },
	{ "most_bytes", NULL, "The most video memory that it held", FIELD_UNSIGNED },
	{ "milliseconds", NULL, "How long it used the GPU, or 0 while it runs", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field *const account_groups[] = { gpu_fields, label_fields, account_fields,
						      NULL };

static const struct smi_column account_columns[] = {
	SMI_LISTING_COLUMNS,
	{ "vgpu_instance" },
	{ "pid", NULL, "pid", SMI_NUMBER },
	{ "gpu_utilization", "%", "gpu_percent", SMI_NUMBER, .alias = "gpu_util" },
	{ "mem_utilization", "%", "memory_percent", SMI_NUMBER, .alias = "mem_util" },
	{ "max_memory_usage", "MiB", "most_bytes", SMI_MEBIBYTES },
	{ "time", "ms", "milliseconds", SMI_NUMBER },
	{ 0 },
};

static enum rmt_status ask_accounts(const struct asking *asking, struct rmt_error *err)
{
	if (asking->device)
		return accounts_read(asking->device, &asking->progress, asking->answer, err);
	return accounts_read_nvml(asking->nvml, asking->handle, &asking->progress, asking->answer,
				  err);
}

static void add_accounts(struct smi_listing *listing, unsigned position, const void *answer,
			 enum rmt_gap gap)
{
	const struct accounts *accounts = answer;
	struct rows *rows = &listing->call->rows;
	for (size_t i = 0; !gap && i < accounts->count; i++) {
		const struct account *account = &accounts->items[i];
		struct row *row = smi_listing_add_row(listing, position);
		row_set(rows, row, "pid", account->pid);
		row_set_or_gap(rows, row, "gpu_percent", account->gpu_percent,
			       account->utilization_gap);
		row_set_or_gap(rows, row, "memory_percent", account->memory_percent,
			       account->utilization_gap);
		row_set_or_gap(rows, row, "most_bytes", account->most_bytes, account->memory_gap);
		row_set(rows, row, "milliseconds", account->milliseconds);
	}
}

static enum rmt_status list_accounts(struct invocation *call, struct rmt_error *err)
{
	const struct gpu_list list = { { ask_accounts, sizeof(struct accounts) }, add_accounts };
	return answer_list(call, list, err);
}

SMI_QUERY(accounted_apps, "query-accounted-apps", account_columns, account_groups, list_accounts,
	  "A row for each process that the driver has kept an account of");

static const struct field page_fields[] = {
	{ "address", NULL, "Hardware address of the page, as in Xid 63", FIELD_TEXT },
	{ "retired", NULL, "When it was retired, in seconds since 1970", FIELD_UNSIGNED },
	{ "cause", NULL, "The kind of ECC error for which it was retired", FIELD_TEXT },
	{ 0 },
};

static const struct field *const page_groups[] = { gpu_fields, label_fields, page_fields, NULL };

static const struct smi_column page_columns[] = {
	SMI_LISTING_COLUMNS,
	{ "retired_pages.address", NULL, "address", SMI_TEXT },
	{ "retired_pages.timestamp", NULL, "retired", SMI_NUMBER },
	{ "retired_pages.cause", NULL, "cause", SMI_TEXT },
	{ 0 },
};

static enum rmt_status ask_pages(const struct asking *asking, struct rmt_error *err)
{
	if (asking->device)
		return retired_pages_read(asking->device, asking->answer, err);
	return retired_pages_read_nvml(asking->nvml, asking->handle, asking->answer, err);
}

/* A GPU that gives no list has one row for each cause. */
static void add_pages(struct smi_listing *listing, unsigned position, const void *answer,
		      enum rmt_gap gap)
{
	static const char *const causes[] = { [RETIRED_FOR_SINGLE_BITS] = "Single Bit ECC",
					      [RETIRED_FOR_DOUBLE_BIT] = "Double Bit ECC" };
	static const struct page_list unknown = { .count = 1 };
	const struct retired_pages *pages = answer;
	struct rows *rows = &listing->call->rows;
	for (size_t cause = 0; cause < COUNT(causes); cause++) {
		const struct page_list *list = gap ? &unknown : &pages->by_cause[cause];
		for (size_t i = 0; i < list->count; i++) {
			struct row *row = smi_listing_add_row(listing, position);
			row_set_text_or_gap(rows, row, "address",
					    formatted("0x%016llx", list->addresses[i]).text, gap);
			row_set_or_gap(rows, row, "retired", list->times[i], gap);
			row_set_text(rows, row, "cause", causes[cause]);
		}
	}
}

static enum rmt_status list_pages(struct invocation *call, struct rmt_error *err)
{
	const struct gpu_list list = { { ask_pages, sizeof(struct retired_pages) }, add_pages };
	return answer_list(call, list, err);
}

SMI_QUERY(retired_pages, "query-retired-pages", page_columns, page_groups, list_pages,
	  "A row for each page that was taken out of use");

static const struct field clock_fields[] = {
	{ "memory_mhz", NULL, "A memory clock that can be set", FIELD_UNSIGNED },
	{ "graphics_mhz", NULL, "A graphics clock that can be set with it", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field *const clock_groups[] = { gpu_fields, label_fields, clock_fields, NULL };

static const struct smi_column clock_columns[] = {
	SMI_LISTING_COLUMNS,
	{ "memory", "MHz", "memory_mhz", SMI_NUMBER, .alias = "mem" },
	{ "graphics", "MHz", "graphics_mhz", SMI_NUMBER, .alias = "gr" },
	{ 0 },
};

static enum rmt_status ask_clocks(const struct asking *asking, struct rmt_error *err)
{
	return supported_clocks_read(asking->nvml, asking->handle, asking->answer, err);
}

/* Without the graphics clock among the columns, each memory clock has only one row. */
static void add_clocks(struct smi_listing *listing, unsigned position, const void *answer,
		       enum rmt_gap gap)
{
	const struct supported_clocks *clocks = answer;
	struct rows *rows = &listing->call->rows;
	bool wants_pairs = invocation_wants(listing->call, "graphics_mhz");
	if (gap)
		row_set_gaps(rows, smi_listing_add_row(listing, position), clock_fields, gap);
	for (size_t i = 0; !gap && i < clocks->count; i++) {
		const struct memory_clock *clock = &clocks->items[i];
		for (size_t j = 0; j < (wants_pairs ? clock->count : 1); j++) {
			struct row *row = smi_listing_add_row(listing, position);
			row_set(rows, row, "memory_mhz", clock->mhz);
			row_set(rows, row, "graphics_mhz", clock->graphics_mhz[j]);
		}
	}
}

static enum rmt_status list_clocks(struct invocation *call, struct rmt_error *err)
{
	const struct gpu_list list = { { ask_clocks, sizeof(struct supported_clocks), true },
				       add_clocks };
	return answer_list(call, list, err);
}

SMI_QUERY(supported_clocks, "query-supported-clocks", clock_columns, clock_groups, list_clocks,
	  "A row for each pair of memory and graphics clocks that can be set");
