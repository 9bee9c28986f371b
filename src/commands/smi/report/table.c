// SPDX-License-Identifier: MIT
/* Bare `smi`: the table of GPUs, and below it those of MIG devices and processes. */
#include "commands/smi/report/items.h"
#include "commands/smi/report/table_cells.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* The newest first. */
static const struct table_style styles[] = {
#define NEW_ENGINES "        Shared         ", " CE ENC  DEC  OFA  JPG "
#define OLD_ENGINES "      Shared           ", " CE ENC DEC OFA JPG    "
#define OLD_TITLES "Driver Version", "CUDA Version"
	{ { 610 },
	  2,
	  5,
	  16,
	  32,
	  0,
	  "Shared ",
	  NEW_ENGINES,
	  false,
	  "KMD Version",
	  "CUDA UMD Version" },
	{ { 580 }, 2, 5, 16, 32, 0, "Shared ", NEW_ENGINES, false, OLD_TITLES },
	{ { 570 }, 2, 5, 16, 32, 2, "", NEW_ENGINES, true, OLD_TITLES },
	{ { 555 }, 2, 5, 10, 38, 2, "", NEW_ENGINES, true, OLD_TITLES },
	{ { 550 }, 2, 5, 10, 38, 2, "", OLD_ENGINES, true, OLD_TITLES },
	{ { 0 }, 0, 4, 10, 38, 0, "", OLD_ENGINES, true, OLD_TITLES },
};

/* The fields that the table reads. */
static const char *const table_fields[] = {
	"name",
	"persistence_enabled",
	"display_active",
	"ecc_enabled",
	"ecc_enabled_pending",
	"ecc_uncorrected_volatile",
	"fan_speed_percent",
	"temperature_c",
	"pstate",
	"power_mw",
	"power_limit_mw",
	"mem_used_bytes",
	"mem_total_bytes",
	"gpu_utilization_percent",
	"compute_mode",
	"mig_enabled",
	"mig_enabled_pending",
	"inforom_corrupted",
};

static struct table_row gpu_row(const struct smi_snapshot *snapshot,
				const struct table_style *style, size_t gpu)
{
	return (struct table_row){ style, &snapshot->call->rows, snapshot->gpus[gpu].row,
				   snapshot->gpus[gpu].is_hung };
}

/* `ends` has the first and the last character. The widths end in 0. */
static void print_rule(const char *ends, char line, const int *widths)
{
	for (const int *width = widths; *width; width++) {
		putchar(width == widths ? ends[0] : '+');
		for (int i = 0; i < *width; i++)
			putchar(line);
	}
	printf("%c\n", ends[1]);
}

#define WIDTHS(...) ((const int[]){ __VA_ARGS__, 0 })
#define WHOLE(style) WIDTHS(WHOLE_WIDTH + (style)->spare)
#define GPU_WIDTHS(style) WIDTHS(LEFT_WIDTH, MIDDLE_WIDTH + (style)->spare, RIGHT_WIDTH)
#define MIG_WIDTHS(style) WIDTHS(18, MIG_MEMORY_WIDTH + (style)->spare, 11, 23)

static void print_line(const struct table_style *style, const char *text)
{
	printf("|%-*s|\n", WHOLE_WIDTH + style->spare, text);
}

static void print_head(struct table_row head)
{
	const struct table_style *style = head.style;
	struct value_text driver = table_cell(head, "driver_version", SMI_TEXT, "", "N/A");
	struct value_text cuda = table_cell(head, "cuda_version", SMI_TEXT, "", "N/A");
	int middle = MIDDLE_WIDTH + style->spare;
	int titles = (int)(strlen(style->driver_title) + strlen(style->cuda_title));
	printf("%s       \n", table_value(head, "time")->text);
	print_rule("++", '-', WHOLE(style));
	printf("| NVIDIA-SMI %-22s %s: %-*s %s: %-8s |\n", driver.text, style->driver_title,
	       38 + style->spare - titles, driver.text, style->cuda_title, cuda.text);
	print_rule(style->has_old_rules ? "|+" : "++", '-', GPU_WIDTHS(style));
	printf("| GPU  Name                 Persistence-M | Bus-Id%*s | Volatile Uncorr. ECC |\n",
	       middle - 8, "Disp.A");
	printf("| Fan  Temp   Perf          Pwr:Usage/Cap |%*s | GPU-Util  Compute M. |\n",
	       middle - 1, "Memory-Usage");
	printf("|%*s|%*s|%21s |\n", LEFT_WIDTH, "", middle, "", "MIG M.");
	print_rule("||", '=', GPU_WIDTHS(style));
}

static void print_gpu(struct table_row gpu)
{
	const struct table_style *style = gpu.style;
	bool knows_display = !table_value(gpu, "display_active")->gap;
	bool lacks_state = table_value(gpu, "pstate")->gap;
	printf("|%4s  ", number_cell(gpu, "index").text);
	table_print_name(gpu, PRODUCT_WIDTH, false);
	printf("%7s |%*s%4s |%21s |\n", switch_cell(gpu, "persistence_enabled", "On ").text,
	       17 + style->spare, table_cell(gpu, "pci_address", SMI_BUS_ID, "", "N/A").text,
	       knows_display ? switch_cell(gpu, "display_active", "On").text : "N/A",
	       ecc_cell(gpu).text);
	printf("|%4s%6s%*s%*s / %*s |%s|%8s%13s |\n",
	       table_cell(gpu, "fan_speed_percent", SMI_NUMBER, "%", "N/A").text,
	       table_cell(gpu, "temperature_c", SMI_NUMBER, "C", "N/A").text, 6 - lacks_state,
	       table_cell(gpu, "pstate", SMI_NAMED, "", "N/A").text,
	       21 - style->watts_width + lacks_state, watts_cell(gpu, "power_mw").text,
	       style->watts_width, watts_cell(gpu, "power_limit_mw").text, memory_cell(gpu).text,
	       table_cell(gpu, "gpu_utilization_percent", SMI_NUMBER, "%", "N/A").text,
	       compute_mode_cell(gpu).text);
	printf("|%*s|%*s|%21s |\n", LEFT_WIDTH, "", MIDDLE_WIDTH + style->spare, "",
	       mig_cell(gpu).text);
	print_rule("++", '-', GPU_WIDTHS(style));
}

static void print_mig_memory(struct table_row device, const char *used, const char *total,
			     int shift)
{
	struct value_text pair = value_text_of(
		"%*s / %8s", 19 + shift, table_cell(device, used, SMI_MEBIBYTES, "MiB", "N/A").text,
		table_cell(device, total, SMI_MEBIBYTES, "MiB", "N/A").text);
	printf("|%-*s|", MIG_MEMORY_WIDTH + device.style->spare, pair.text);
}

static void print_mig_device(struct table_row gpu, struct table_row device)
{
	const struct value *ecc = table_value(gpu, "ecc_enabled");
	struct value_text errors = !ecc->gap && !ecc->number ? value_text_of("N/A")
							     : number_cell(device, "sram_errors");
	printf("|%3s%5s%4s%4s  ", number_cell(gpu, "index").text,
	       number_cell(device, "gpu_instance").text,
	       number_cell(device, "compute_instance").text, number_cell(device, "index").text);
	print_mig_memory(device, "used", "total", 0);
	printf("%3s%7s |%3s%4s%5s%5s%5s |\n|%18s", number_cell(device, "multiprocessors").text,
	       errors.text, number_cell(device, "copy_engines").text,
	       number_cell(device, "encoders").text, number_cell(device, "decoders").text,
	       number_cell(device, "ofa_engines").text, number_cell(device, "jpeg_decoders").text,
	       "");
	print_mig_memory(device, "bar1_used", "bar1_total", device.style->bar1_shift);
	printf("%11s|%23s|\n", "", "");
	print_rule("++", '-', MIG_WIDTHS(device.style));
}

static void print_process(struct table_row gpu, struct table_row process)
{
	const struct table_style *style = gpu.style;
	printf("|%5s%6s%5s%*s%7s   ", number_cell(gpu, "index").text,
	       table_cell(process, "gpu_instance", SMI_NUMBER, " ", "N/A").text,
	       table_cell(process, "compute_instance", SMI_NUMBER, " ", "N/A").text,
	       style->pid_width, number_cell(process, "pid").text,
	       table_value(process, "type")->text);
	table_print_name(process, style->name_width, true);
	printf("%*s |\n", 12 + style->spare,
	       table_cell(process, "used", SMI_MEBIBYTES, "MiB", "N/A     ").text);
}

/*
 * A GPU also sleeps while programs such as Xorg have it open. Parsers of the table skip a line that
 * has "Not Supported".
 */
static void print_unknown_list(struct table_row gpu, enum rmt_gap gap)
{
	const char *why = gap == RMT_GAP_ASLEEP ? "Not Supported while it is asleep"
						: smi_bare_gap_words(gap);
	print_line(gpu.style, formatted("  GPU %s: %s", number_cell(gpu, "index").text, why).text);
}

/*
 * Prints each GPU's items, or a line for one whose list is unknown, which must not pass for empty.
 * Returns whether it ended with an item.
 */
static bool print_items(struct smi_snapshot *snapshot, const struct table_style *style,
			struct item_list list,
			void (*print_item)(struct table_row, struct table_row), const char *if_none)
{
	bool ends_with_item = false;
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		struct table_row gpu = gpu_row(snapshot, style, i);
		struct item_cursor cursor = { &snapshot->gpus[i], list };
		enum rmt_gap gap = items_gap(cursor.gpu, list);
		if (gap) {
			print_unknown_list(gpu, gap);
			if_none = NULL;
			ends_with_item = false;
		}
		while (!gap && items_next(snapshot, &cursor)) {
			print_item(gpu, (struct table_row){ style, &cursor.rows, cursor.row });
			if_none = NULL;
			ends_with_item = true;
		}
	}
	if (if_none)
		print_line(style, if_none);
	return ends_with_item;
}

static void print_mig_devices(struct smi_snapshot *snapshot, const struct table_style *style)
{
	int width = MIG_MEMORY_WIDTH + style->spare - 1;
	putchar('\n');
	print_rule("++", '-', WHOLE(style));
	print_line(style, " MIG devices:");
	print_rule("++", '-', MIG_WIDTHS(style));
	printf("| GPU  GI  CI  MIG |%*s |        Vol|%s|\n", width,
	       value_text_of("%sMemory-Usage", style->mig_prefix).text, style->engines_title);
	printf("|      ID  ID  Dev |%*s | SM     Unc|%s|\n", width,
	       value_text_of("%sBAR1-Usage", style->mig_prefix).text, style->engines);
	printf("|%18s|%*s |        ECC|%23s|\n", "", width, "", "");
	print_rule("||", '=', MIG_WIDTHS(style));
	if (!print_items(snapshot, style, (struct item_list){ ITEMS_MIG_DEVICES }, print_mig_device,
			 "  No MIG devices found"))
		print_rule("++", '-', WHOLE(style));
}

static void print_processes(struct smi_snapshot *snapshot, const struct table_style *style)
{
	printf("%*s\n", style->has_old_rules ? WHOLE_WIDTH + style->spare + 2 : 0, "");
	print_rule("++", '-', WHOLE(style));
	print_line(style, " Processes:");
	printf("|  GPU   GI   CI %*s   Type   %-*s%*s |\n", style->pid_width, "PID",
	       style->name_width, "Process name", 12 + style->spare, "GPU Memory");
	printf("|        ID   ID%*s      |\n", 66 + style->spare, "Usage");
	print_rule("||", '=', WHOLE(style));
	print_items(snapshot, style, (struct item_list){ ITEMS_PROCESSES }, print_process,
		    "  No running processes found");
	print_rule("++", '-', WHOLE(style));
}

static void print_warnings(const struct smi_snapshot *snapshot)
{
	const struct smi_gpu *gpu = snapshot->gpus;
	FOR_EACH_BIT(position, snapshot->watch.targets.chosen) {
		struct pci_address address =
			snapshot->watch.targets.inventory.gpus[position].address;
		if (gpu++->diagnosis == NVML_BAD_INFOROM)
			printf("WARNING: infoROM is corrupted at gpu %04X:%02X:%02X.%X\n",
			       address.domain, address.bus, address.device, address.function);
	}
}

static void print(struct smi_snapshot *snapshot, const void *context)
{
	(void)context;
	const struct table_style *style = styles;
	struct item_cursor head = { 0 };
	bool has_mig = false;
	while (!snapshot_driver_is_from(snapshot, style->since))
		style++;
	if (!items_get_head(snapshot, &head))
		return;
	print_head((struct table_row){ style, &head.rows, head.row });
	rows_clear(&head.rows);
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		struct table_row gpu = gpu_row(snapshot, style, i);
		print_gpu(gpu);
		has_mig |= table_is_on(gpu, "mig_enabled");
	}
	if (has_mig)
		print_mig_devices(snapshot, style);
	print_processes(snapshot, style);
	print_warnings(snapshot);
}

static enum rmt_status choose(struct smi_snapshot *snapshot, const void *context,
			      struct rmt_error *err)
{
	(void)context;
	items_want(snapshot, (struct item_list){ ITEMS_PROCESSES });
	items_want(snapshot, (struct item_list){ ITEMS_MIG_DEVICES });
	for (size_t i = 0; i < COUNT(table_fields); i++)
		if (invocation_add_column(snapshot->call, table_fields[i], err))
			return err->status;
	return RMT_OK;
}

static enum rmt_status run_table(struct invocation *call, struct rmt_error *err)
{
	return snapshot_show(call, (struct snapshot_form){ choose, print }, err);
}

const struct command smi_table_request = {
	.name = "smi",
	.options = OPTIONS(SMI_LOOP_OPTIONS, SMI_REPORT_OPTIONS),
	.run = run_table,
};
