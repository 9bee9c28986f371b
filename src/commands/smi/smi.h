// SPDX-License-Identifier: MIT
/* What the parts of `smi` share. It prints nvidia-smi's formats, so it has writers of its own. */
#pragma once

#include "command/gpu_rows.h"
#include "commands/smi/smi_options.h"
#include "commands/smi/smi_spelling.h"
#include "lib/gpu/users.h"
#include "lib/host/process.h"

/* The columns of --query-gpu. The table ends in a NULL name. */
extern const struct smi_column smi_gpu_columns[];

enum {
	SMI_MAX_COLUMNS = 512,
};

struct smi_query {
	struct front front; /* first, so that its `emit` can find the query */
	size_t count;
	const struct smi_column *columns[SMI_MAX_COLUMNS];
	bool omits_header, omits_units;
};

/* Returns the column of this name or alias, in any case, or NULL. */
const struct smi_column *smi_column_named(const struct smi_column *known, const char *name);
/* Adds to the query the columns of `known` that a comma list of names or aliases chooses. */
enum rmt_status smi_choose_columns(struct smi_query *query, const struct smi_column *known,
				   const char *names, struct rmt_error *err);
/* Gives the invocation's rows these fields, and makes invocation_emit() print the query's CSV. */
enum rmt_status smi_begin_csv(struct invocation *call, struct smi_query *query,
			      const struct field *const *groups, struct rmt_error *err);

/* Prints a text with its control characters spelled out, or the words for its gap. */
void smi_print_text(const char *text, enum rmt_gap gap);

/* The fields from which the columns of --query-gpu are printed. */
extern const struct field *const smi_gpu_fields[];
/* Returns what a monitor has to read for the invocation's columns, at the pace of -l. */
struct store_settings smi_readings(const struct invocation *call);
/* Appends a row of those fields. */
void smi_add_gpu_row(struct invocation *call, const struct inventory *inventory,
		     const struct view *view);
/* Counts the GPUs that are here, chosen or not. */
size_t smi_count_gpus(const struct inventory *inventory);
/* Returns "C" for compute, "G" for graphics, or "C+G". */
const char *smi_type_of(const struct gpu_user *user);
/* Returns a process's first argument, as nvidia-smi shows it. The short name stands in for that. */
const char *smi_program_of(const struct host_process *process);
