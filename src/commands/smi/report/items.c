// SPDX-License-Identifier: MIT
#include "commands/smi/report/items.h"

#include <time.h>

#include "lib/base/util.h"

/* An item sets only those of its own kind. */
static const struct field item_fields[] = {
	{ "driver_version", .type = FIELD_TEXT },
	{ "clock", .type = FIELD_UNSIGNED },
	{ "cuda_version", .type = FIELD_TEXT },
	{ "time", .type = FIELD_TEXT },
	{ "count", .type = FIELD_UNSIGNED },
	{ "index", .type = FIELD_UNSIGNED },
	{ "gpu_instance", .type = FIELD_UNSIGNED },
	{ "compute_instance", .type = FIELD_UNSIGNED },
	{ "pid", .type = FIELD_UNSIGNED },
	{ "type", .type = FIELD_TEXT },
	{ "name", .type = FIELD_TEXT },
	{ "name_or_nothing", .type = FIELD_TEXT },
	{ "multiprocessors", .type = FIELD_UNSIGNED },
	{ "copy_engines", .type = FIELD_UNSIGNED },
	{ "encoders", .type = FIELD_UNSIGNED },
	{ "decoders", .type = FIELD_UNSIGNED },
	{ "ofa_engines", .type = FIELD_UNSIGNED },
	{ "jpeg_decoders", .type = FIELD_UNSIGNED },
	{ "sram_errors", .type = FIELD_UNSIGNED },
	{ "total", .type = FIELD_UNSIGNED },
	{ "reserved", .type = FIELD_UNSIGNED },
	{ "used", .type = FIELD_UNSIGNED },
	{ "free", .type = FIELD_UNSIGNED },
	{ "bar1_total", .type = FIELD_UNSIGNED },
	{ "bar1_used", .type = FIELD_UNSIGNED },
	{ "bar1_free", .type = FIELD_UNSIGNED },
	{ "address", .type = FIELD_UNSIGNED },
	{ "gpu_percent", .type = FIELD_UNSIGNED },
	{ "memory_percent", .type = FIELD_UNSIGNED },
	{ "duration", .type = FIELD_UNSIGNED },
	{ "is_running", .type = FIELD_UNSIGNED },
	{ "max", .type = FIELD_UNSIGNED },
	{ "min", .type = FIELD_UNSIGNED },
	{ "mean", .type = FIELD_UNSIGNED },
	{ "register_file", .type = FIELD_UNSIGNED },
	{ "l1_cache", .type = FIELD_UNSIGNED },
	{ "l2_cache", .type = FIELD_UNSIGNED },
	{ "texture_memory", .type = FIELD_UNSIGNED },
	{ "texture_shared", .type = FIELD_UNSIGNED },
	{ "cbu", .type = FIELD_UNSIGNED },
	{ 0 },
};

static const struct field *const item_groups[] = { item_fields, NULL };

static enum nvml_list source_of(struct item_list list)
{
	static const enum nvml_list sources[] = {
		[ITEMS_MIG_DEVICES] = OF_MIG_DEVICES,
		[ITEMS_MEMORY_CLOCKS] = OF_SUPPORTED_CLOCKS,
		[ITEMS_GRAPHICS_CLOCKS] = OF_SUPPORTED_CLOCKS,
		[ITEMS_RETIRED_PAGES] = OF_RETIRED_PAGES,
		[ITEMS_ACCOUNTED] = OF_ACCOUNTS,
		[ITEMS_ECC_PLACES] = OF_ECC_PLACES,
	};
	return list.kind == ITEMS_SAMPLES ? OF_SAMPLES + list.which : sources[list.kind];
}

void items_want(struct smi_snapshot *snapshot, struct item_list list)
{
	/* Listing the processes also tells which GPUs have MIG on. */
	if (list.kind == ITEMS_PROCESSES || list.kind == ITEMS_MIG_DEVICES)
		snapshot->wants_processes = true;
	if (list.kind != ITEMS_PROCESSES)
		snapshot->wanted_lists |= BIT(source_of(list));
}

static enum rmt_gap gap_in_nvml(const struct smi_gpu *gpu, struct item_list list)
{
	return gpu->lists ? gpu->lists->gaps[source_of(list)] : gpu->lists_gap;
}

enum rmt_gap items_gap(const struct smi_gpu *gpu, struct item_list list)
{
	if (list.kind == ITEMS_PROCESSES ||
	    (list.kind == ITEMS_MIG_DEVICES && !gpu->processes->has_mig))
		return gpu->processes->users_gap;
	return list.kind >= ITEMS_SAMPLES ? RMT_GAP_NONE : gap_in_nvml(gpu, list);
}

static size_t count_items(const struct item_cursor *cursor)
{
	const struct smi_gpu *gpu = cursor->gpu;
	switch (cursor->list.kind) {
	case ITEMS_PROCESSES:
		return gpu->processes->count;
	case ITEMS_MIG_DEVICES:
		return gpu->processes->has_mig ? gpu->lists->mig_devices.count : 0;
	case ITEMS_MEMORY_CLOCKS:
		return gpu->lists->clocks.count;
	case ITEMS_GRAPHICS_CLOCKS:
		return gpu->lists->clocks.items[cursor->outer - 1].count;
	case ITEMS_RETIRED_PAGES:
		return gpu->lists->retired_pages.by_cause[cursor->list.which].count;
	case ITEMS_ACCOUNTED:
		return gpu->lists->accounts.count;
	default:
		return 1;
	}
}

static void set_process(struct rows *rows, struct row *row, const struct task *task)
{
	const struct gpu_user *user = &task->user;
	set_mig_instances(rows, row, user->gpu_instance, user->compute_instance);
	row_set(rows, row, "pid", user->pid);
	row_set_text(rows, row, "type", smi_type_of(user));
	row_set_text(rows, row, "name", smi_program_of(task->process));
	row_set_text(rows, row, "name_or_nothing",
		     process_is_named(task->process) ? smi_program_of(task->process) : "");
	row_set_or_gap(rows, row, "used", user->memory_bytes, user->memory_gap);
}

static void set_mig_device(struct rows *rows, struct row *row, const struct mig_device *device)
{
	const struct nvml_engines *engines = &device->engines;
	set_mig_instances(rows, row, device->gpu_instance, device->compute_instance);
	row_set(rows, row, "index", device->index);
	row_set_or_gap(rows, row, "multiprocessors", engines->multiprocessors, device->engines_gap);
	row_set_or_gap(rows, row, "copy_engines", engines->copy_engines, device->engines_gap);
	row_set_or_gap(rows, row, "encoders", engines->encoders, device->engines_gap);
	row_set_or_gap(rows, row, "decoders", engines->decoders, device->engines_gap);
	row_set_or_gap(rows, row, "ofa_engines", engines->ofa_engines, device->engines_gap);
	row_set_or_gap(rows, row, "jpeg_decoders", engines->jpeg_decoders, device->engines_gap);
	row_set_or_gap(rows, row, "sram_errors", device->sram_errors, device->sram_errors_gap);
	row_set_or_gap(rows, row, "total", device->memory.total, device->memory_gap);
	row_set_or_gap(rows, row, "reserved", device->memory.reserved, device->memory_gap);
	row_set_or_gap(rows, row, "used", device->memory.used, device->memory_gap);
	row_set_or_gap(rows, row, "free", device->memory.free, device->memory_gap);
	row_set_or_gap(rows, row, "bar1_total", device->bar1.total, device->bar1_gap);
	row_set_or_gap(rows, row, "bar1_used", device->bar1.used, device->bar1_gap);
	row_set_or_gap(rows, row, "bar1_free", device->bar1.free, device->bar1_gap);
}

static void set_account(struct rows *rows, struct row *row, const struct account *account)
{
	row_set(rows, row, "pid", account->pid);
	row_set_or_gap(rows, row, "gpu_percent", account->gpu_percent, account->utilization_gap);
	row_set_or_gap(rows, row, "memory_percent", account->memory_percent,
		       account->utilization_gap);
	row_set_or_gap(rows, row, "used", account->most_bytes, account->memory_gap);
	row_set(rows, row, "duration", account->milliseconds);
	row_set(rows, row, "is_running", account->is_running);
}

/* The duration is in hundredths of a second. */
static void set_samples(struct rows *rows, struct row *row, const struct smi_gpu *gpu,
			struct item_list list)
{
	enum rmt_gap gap = gap_in_nvml(gpu, list);
	struct sample_summary samples = { 0 };
	if (!gap)
		samples = gpu->lists->samples[list.which];
	if (!gap && !samples.count)
		gap = RMT_GAP_STALE;
	row_set_or_gap(rows, row, "duration", samples.duration / (10 * MILLISECOND), gap);
	row_set_or_gap(rows, row, "count", samples.count, gap);
	row_set_or_gap(rows, row, "max", samples.most, gap);
	row_set_or_gap(rows, row, "min", samples.least, gap);
	row_set_or_gap(rows, row, "mean", samples.mean, gap);
}

static void set_ecc_places(struct rows *rows, struct row *row, const struct smi_gpu *gpu,
			   struct item_list list)
{
	static const char *const names[ECC_PLACE_COUNT] = {
		[ECC_IN_REGISTERS] = "register_file",
		[ECC_IN_L1] = "l1_cache",
		[ECC_IN_L2] = "l2_cache",
		[ECC_IN_TEXTURE_MEMORY] = "texture_memory",
		[ECC_IN_TEXTURE_SHARED] = "texture_shared",
		[ECC_IN_CBU] = "cbu",
	};
	for (size_t place = 0; place < ECC_PLACE_COUNT; place++) {
		struct ecc_count count = { .gap = gap_in_nvml(gpu, list) };
		if (!count.gap)
			count = gpu->lists->ecc_places.counts[list.which][place];
		row_set_or_gap(rows, row, names[place], count.value, count.gap);
	}
}

static void set_item(struct item_cursor *cursor, size_t index)
{
	struct rows *rows = &cursor->rows;
	struct row *row = cursor->row;
	const struct nvml_lists *lists = cursor->gpu->lists;
	switch (cursor->list.kind) {
	case ITEMS_PROCESSES:
		set_process(rows, row, &cursor->gpu->processes->tasks[index]);
		break;
	case ITEMS_MIG_DEVICES:
		set_mig_device(rows, row, &lists->mig_devices.items[index]);
		break;
	case ITEMS_MEMORY_CLOCKS:
		row_set(rows, row, "clock", lists->clocks.items[index].mhz);
		break;
	case ITEMS_GRAPHICS_CLOCKS:
		row_set(rows, row, "clock",
			lists->clocks.items[cursor->outer - 1].graphics_mhz[index]);
		break;
	case ITEMS_RETIRED_PAGES:
		row_set(rows, row, "address",
			lists->retired_pages.by_cause[cursor->list.which].addresses[index]);
		break;
	case ITEMS_ACCOUNTED:
		set_account(rows, row, &lists->accounts.items[index]);
		break;
	case ITEMS_ECC_PLACES:
		set_ecc_places(rows, row, cursor->gpu, cursor->list);
		break;
	default:
		set_samples(rows, row, cursor->gpu, cursor->list);
	}
}

static void begin_row(const struct smi_snapshot *snapshot, struct item_cursor *cursor)
{
	static const struct field *fields[REPORT_MAX_FIELDS];
	static size_t count;
	if (!count)
		count = command_fields(&(struct command){ .fields = item_groups }, fields);
	cursor->rows = (struct rows){ fields, count };
	cursor->row = rows_add(&cursor->rows);
	row_set_unless_empty(&cursor->rows, cursor->row, "driver_version",
			     snapshot->watch.targets.inventory.driver_version);
}

/* Without memory it frees the row, and makes the report fail. */
static bool end_row(struct smi_snapshot *snapshot, struct item_cursor *cursor)
{
	if (!cursor->rows.out_of_memory)
		return true;
	snapshot->call->rows.out_of_memory = true;
	rows_clear(&cursor->rows);
	return false;
}

bool items_next(struct smi_snapshot *snapshot, struct item_cursor *cursor)
{
	rows_clear(&cursor->rows);
	if (cursor->given == count_items(cursor))
		return false;
	begin_row(snapshot, cursor);
	set_item(cursor, cursor->given++);
	return end_row(snapshot, cursor);
}

bool items_get_head(struct smi_snapshot *snapshot, struct item_cursor *cursor)
{
	const struct rows *gpus = &snapshot->call->rows;
	struct rows *rows = &cursor->rows;
	time_t seconds = snapshot->time / SECOND;
	struct tm local;
	char time[40] = "";
	if (localtime_r(&seconds, &local))
		strftime(time, sizeof(time), "%a %b %e %H:%M:%S %Y", &local);
	begin_row(snapshot, cursor);
	row_set_text(rows, cursor->row, "time", time);
	row_set(rows, cursor->row, "count", smi_count_gpus(&snapshot->watch.targets.inventory));
	/* Each GPU that NVML reaches tells the same version. */
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		const struct value *cuda = row_value(gpus, snapshot->gpus[i].row, "cuda_version");
		if (!cuda->gap)
			row_set_text(rows, cursor->row, "cuda_version", cuda->text);
	}
	return end_row(snapshot, cursor);
}
