// SPDX-License-Identifier: MIT
/* gsp firmware and gsp wpr. */
#include "lib/gpu/gsp.h"

#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/util.h"
#include "lib/host/firmware.h"
#include "runtime/worker/targets.h"

#define HEAP_COLUMNS                                                         \
	"heap_total_bytes,heap_used_bytes,heap_peak_bytes,heap_allocations," \
	"heap_largest_free_bytes"
#define FILE_COLUMNS "file,file_version,file_matches"
#define FIRMWARE_COLUMNS "firmware_version,features,on_by_default," HEAP_COLUMNS "," FILE_COLUMNS
#define WPR_COLUMNS "wpr1_start,wpr1_end,wpr1_bytes,wpr2_start,wpr2_end,wpr2_bytes,read_from"

/* A refusal stays in here, so that a sound GPU does not pass for a denied one. */
struct answer {
	struct rmt_error error, heap_error, file_error;
	struct gsp_features features;
	struct gsp_heap heap;
	struct firmware_file file;
	struct wpr wpr;
};

typedef void answer_filler(struct invocation *call, const struct gpu *gpu, struct row *row,
			   const struct answer *answer);

static enum rmt_status fail_if_sick(const struct rmt_error *error, struct rmt_error *err)
{
	if (!status_is_sickness(error->status))
		return RMT_OK;
	*err = *error;
	return err->status;
}

static enum rmt_status show(struct invocation *call, const struct worker_call_kind *kind,
			    answer_filler *fill, struct rmt_error *err)
{
	struct targets targets;
	struct worker_call workers = { 0 };
	struct caller *caller = &call->caller;
	if (targets_find(caller, &targets, err) || require_rm(&targets, err) ||
	    (wanted_labels(call) && targets_identify(caller, &targets, targets.chosen, err)) ||
	    targets_run(caller, &targets, targets.chosen, &workers, kind, call, err))
		return err->status;
	FOR_EACH_BIT(position, targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		const struct answer *answer = worker_call_result(&workers, position);
		struct row *row = add_gpu_row(call, &targets.inventory, gpu, NULL);
		if (answer)
			targets.errors[position] = answer->error;
		if (answer && !answer->error.status)
			fill(call, gpu, row, answer);
		else
			set_remaining_gaps(call, row, targets_gap(&targets, position));
		remark_asleep(caller, gpu);
	}
	targets_complain_briefly(caller, &targets);
	worker_call_free(&workers);
	return RMT_OK;
}

static const struct field firmware_fields[] = {
	{ "firmware_version", NULL, "Version of the firmware that runs", FIELD_TEXT },
	{ "features", NULL, "Its features, by name", FIELD_LIST },
	{ "on_by_default", NULL, "This GPU uses the GSP unless told not to", FIELD_BOOL },
	{ 0 },
};

static const struct field file_fields[] = {
	{ "file", NULL, "The file that the driver would load now", FIELD_TEXT },
	{ "file_version", NULL, "The version in that file", FIELD_TEXT },
	{ "file_matches", NULL, "It is the version that runs", FIELD_BOOL, .role = ROLE_GAUGE },
	{ 0 },
};

static const struct field heap_fields[] = {
	{ "heap_total_bytes", NULL, "Size of the firmware's own heap", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "heap_used_bytes", NULL, "In use", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "heap_peak_bytes", NULL, "The most that was ever in use", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "heap_allocations", NULL, "Blocks in use", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "heap_largest_free_bytes", NULL, "The largest free block; from driver 570",
	  FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ 0 },
};

static enum rmt_status firmware_in_worker(const struct worker_call_args *args,
					  struct rmt_error *err)
{
	const struct rm_device *device = args->device;
	struct answer *answer = args->result;
	const char *name = NULL;
	if (gsp_read_features(device, &answer->features, &answer->error))
		return fail_if_sick(&answer->error, err);
	if (invocation_wants_any(args->context, heap_fields))
		gsp_read_heap(device, &answer->heap, &answer->heap_error);
	if (invocation_wants_any(args->context, file_fields) &&
	    !gsp_file_name(device, &name, &answer->file_error))
		firmware_find(device->rm.version, name, &answer->file, &answer->file_error);
	return fail_if_sick(&answer->heap_error, err);
}

static void fill_heap(struct rows *rows, struct row *row, const struct answer *answer)
{
	const struct gsp_heap *heap = &answer->heap;
	if (answer->heap_error.status) {
		row_set_gaps(rows, row, heap_fields, gap_of_status(answer->heap_error.status));
		return;
	}
	row_set(rows, row, "heap_total_bytes", heap->total_bytes);
	row_set(rows, row, "heap_used_bytes", heap->used_bytes);
	row_set(rows, row, "heap_peak_bytes", heap->peak_bytes);
	row_set(rows, row, "heap_allocations", heap->allocations);
	if (heap->knows_largest_free)
		row_set(rows, row, "heap_largest_free_bytes", heap->largest_free_bytes);
}

/* Of several GPUs with the same file, only the first tells what is wrong with it. */
static bool is_first_with_file(const struct rows *rows, const char *path)
{
	for (size_t i = 0; i + 1 < rows->count; i++) {
		const struct value *file = row_value(rows, rows->items[i], "file");
		if (file->text
			    ? strcmp(file->text, path) == 0
			    : !*path && row_value(rows, rows->items[i], "firmware_version")->text)
			return false;
	}
	return true;
}

static void fill_file(struct invocation *call, struct row *row, const struct answer *answer)
{
	struct rows *rows = &call->rows;
	const struct firmware_file *file = &answer->file;
	struct rmt_error trouble = answer->file_error;
	enum rmt_gap gap = gap_of_status(trouble.status);
	bool matches = strcmp(file->version, answer->features.version) == 0;
	if (*file->path)
		row_set_text(rows, row, "file", file->path);
	else
		row_set_gap(rows, row, "file", gap);
	row_set_text_or_gap(rows, row, "file_version", file->version, gap);
	row_set_or_gap(rows, row, "file_matches", matches, gap);
	if (!trouble.status && !matches)
		error_set(&trouble, RMT_ERR_FAILED,
			  "%s is version %s, but %s runs; the driver will refuse it when it next "
			  "starts a GPU, so install the driver again",
			  file->path, file->version, answer->features.version);
	if (trouble.status && is_first_with_file(rows, file->path))
		remark(call, NULL, trouble.message);
}

static void fill_firmware(struct invocation *call, const struct gpu *gpu, struct row *row,
			  const struct answer *answer)
{
	struct rows *rows = &call->rows;
	row_set_text(rows, row, "firmware_version", answer->features.version);
	row_set_text(rows, row, "features", answer->features.names);
	row_set(rows, row, "on_by_default", answer->features.is_default);
	fill_heap(rows, row, answer);
	if (answer->heap_error.status)
		remark(call, gpu, answer->heap_error.message);
	if (invocation_wants_any(call, file_fields))
		fill_file(call, row, answer);
}

static enum rmt_status show_firmware(struct invocation *call, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { firmware_in_worker, sizeof(struct answer),
						      true };
	return show(call, &kind, fill_firmware, err);
}

const struct command gsp_firmware_command = {
	.name = "gsp firmware",
	.summary = "Show the firmware that runs, its heap, and whether the file on disk matches",
	.details = "The driver does not publish the firmware's threads.",
	.example = "rmtool gsp firmware -d 0",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "gsp",
	.fields = FIELD_GROUPS(gpu_fields, firmware_fields, file_fields, heap_fields),
	.columns = GPU_COLUMNS "," FIRMWARE_COLUMNS,
	.table_columns = "index,name,state," FIRMWARE_COLUMNS,
	.vertical = true,
	.remote = REMOTE_READ,
	.run = show_firmware,
};

static const struct field wpr_fields[] = {
	{ "wpr1_start", NULL, "Where the first region starts in video memory", FIELD_HANDLE },
	{ "wpr1_end", NULL, "The first byte after it", FIELD_HANDLE },
	{ "wpr1_bytes", NULL, "Its size; 0 if it is not set up", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "wpr2_start", NULL, "Where the second, which holds the GSP's firmware, starts",
	  FIELD_HANDLE },
	{ "wpr2_end", NULL, "The first byte after it", FIELD_HANDLE },
	{ "wpr2_bytes", NULL, "Its size; 0 if it is not set up", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "read_from", NULL, "control, or registers, which tell only of the second", FIELD_TEXT },
	{ 0 },
};

static enum rmt_status wpr_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	struct answer *answer = args->result;
	if (!gsp_read_features(args->device, &answer->features, &answer->error))
		gsp_read_wpr(args->device, &answer->wpr, &answer->error);
	return fail_if_sick(&answer->error, err);
}

static void fill_wpr(struct invocation *call, const struct gpu *gpu, struct row *row,
		     const struct answer *answer)
{
	enum {
		START,
		END,
		SIZE,
		FIELDS_OF_A_REGION
	};
	const struct wpr *wpr = &answer->wpr;
	(void)gpu;
	for (size_t i = wpr->is_from_registers ? 1 : 0; i < COUNT(wpr->regions); i++) {
		const struct wpr_region *region = &wpr->regions[i];
		const struct field *fields = &wpr_fields[i * FIELDS_OF_A_REGION];
		row_set(&call->rows, row, fields[SIZE].name, region->end - region->start);
		if (region->end) {
			row_set(&call->rows, row, fields[START].name, region->start);
			row_set(&call->rows, row, fields[END].name, region->end);
		}
	}
	row_set_text(&call->rows, row, "read_from",
		     wpr->is_from_registers ? "registers" : "control");
}

static enum rmt_status show_wpr(struct invocation *call, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { wpr_in_worker, sizeof(struct answer), true };
	return show(call, &kind, fill_wpr, err);
}

const struct command gsp_wpr_command = {
	.name = "gsp wpr",
	.summary = "Show the write-protected regions of video memory, where firmware lives",
	.details = "It needs CAP_SYS_ADMIN.",
	.example = "rmtool gsp wpr -d 0",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "gsp_wpr",
	.fields = FIELD_GROUPS(gpu_fields, wpr_fields),
	.columns = GPU_COLUMNS "," WPR_COLUMNS,
	.table_columns = "index,state," WPR_COLUMNS,
	.remote = REMOTE_READ,
	.run = show_wpr,
};
