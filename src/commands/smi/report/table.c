// SPDX-License-Identifier: MIT
/* Bare `smi`: the table of GPUs, and below it those of MIG devices and processes. */
#include "commands/smi/report/items.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* What differs between drivers. The names of widths are those of the headings. */
static const struct table_style {
	struct release since;
	int spare; /* columns that the middle of each table has gained since driver 535 */
	int watts_width, pid_width, name_width;
	int bar1_shift; /* how far a MIG device's BAR1 stands to the right of its memory */
	const char *mig_prefix, *engines_title, *engines;
	bool has_old_rules; /* a rule starts with a bar, and the line above Processes has spaces */
	const char *driver_title, *cuda_title;
} styles[] = {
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

/* Widths between the bars, on driver 535. */
enum {
	WHOLE_WIDTH = 87,
	LEFT_WIDTH = 41,
	MIDDLE_WIDTH = 22,
	RIGHT_WIDTH = 22,
	MIG_MEMORY_WIDTH = 32,
	PRODUCT_WIDTH = 27,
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
};

/* One row of values, as the table shows them. */
struct source {
	const struct table_style *style;
	const struct rows *rows;
	struct row *row;
	bool is_hung;
};

static struct source source_of(const struct snapshot *snapshot, const struct table_style *style,
			       size_t gpu)
{
	return (struct source){ style, &snapshot->call->rows, snapshot->gpus[gpu].row,
				snapshot->gpus[gpu].is_hung };
}

static const struct value *value_of(struct source source, const char *field)
{
	return row_value(source.rows, source.row, field);
}

/*
 * Scripts take ERR! for a broken GPU, so a sound one has N/A where NVML was kept from starting. In
 * a column that is aligned to the right, `absent` has the spaces that follow N/A.
 */
static struct value_text gap_cell(struct source source, enum rmt_gap gap, const char *absent)
{
	bool is_failure = gap == RMT_GAP_LOST || gap == RMT_GAP_READ_ERROR ||
			  (source.is_hung && (gap == RMT_GAP_TIMEOUT || gap == RMT_GAP_STALE));
	return value_text_of("%s", is_failure ? "ERR!" : absent);
}

static struct value_text cell(struct source source, const char *field, enum smi_style style,
			      const char *suffix, const char *absent)
{
	struct smi_spelling value;
	smi_spell(&(struct smi_column){ .field = field, .style = style }, source.rows, source.row,
		  &value);
	return value.gap ? gap_cell(source, value.gap, absent)
			 : value_text_of("%s%s", value.text, suffix);
}

static struct value_text number_cell(struct source source, const char *field)
{
	return cell(source, field, SMI_NUMBER, "", "N/A");
}

static struct value_text switch_cell(struct source source, const char *field, const char *on)
{
	const struct value *value = value_of(source, field);
	return value->gap ? gap_cell(source, value->gap, "N/A")
			  : value_text_of("%s", value->number ? on : "Off");
}

static struct value_text watts_cell(struct source source, const char *field)
{
	const struct value *value = value_of(source, field);
	return value->gap ? gap_cell(source, value->gap, source.style->spare ? "N/A " : "N/A")
			  : value_text_of("%uW", (unsigned)(value->number / 1000));
}

/* Whether a mode is to change at the next reset, which the table marks with a star. */
static bool will_change(struct source source, const char *current, const char *pending)
{
	const struct value *now = value_of(source, current);
	const struct value *next = value_of(source, pending);
	return !now->gap && !next->gap && now->number != next->number;
}

static bool is_on(struct source source, const char *field)
{
	return !value_of(source, field)->gap && value_of(source, field)->number;
}

/* Under MIG the errors stand with each device. */
static struct value_text ecc_cell(struct source source)
{
	struct value_text state = is_on(source, "ecc_enabled") && !is_on(source, "mig_enabled")
					  ? number_cell(source, "ecc_uncorrected_volatile")
					  : switch_cell(source, "ecc_enabled", "On");
	return value_text_of("%s%s", state.text,
			     will_change(source, "ecc_enabled", "ecc_enabled_pending") ? "*" : "");
}

static struct value_text mig_cell(struct source source)
{
	if (will_change(source, "mig_enabled", "mig_enabled_pending"))
		return cell(source, "mig_enabled_pending", SMI_ENABLED, "*", "N/A");
	return cell(source, "mig_enabled", SMI_ENABLED, "", "N/A");
}

static struct value_text compute_mode_cell(struct source source)
{
	struct value_text mode = cell(source, "compute_mode", SMI_NAMED, "", "N/A");
	if (text_starts_with(mode.text, "Exclusive_"))
		return value_text_of("E. %s", mode.text + strlen("Exclusive_"));
	return mode;
}

/* Fills the width of the middle column. */
static struct value_text memory_cell(struct source source)
{
	int spare = source.style->spare;
	enum rmt_gap gap = value_of(source, "mem_used_bytes")->gap;
	if (gap == RMT_GAP_NOT_SUPPORTED)
		return value_text_of("%-*s", MIDDLE_WIDTH + spare, " Not Supported");
	if (gap)
		return value_text_of("%21s %*s", gap_cell(source, gap, "N/A").text, spare, "");
	return value_text_of("%*s / %*s ", 10 + spare / 2,
			     cell(source, "mem_used_bytes", SMI_MEBIBYTES, "MiB", "N/A").text,
			     8 + spare / 2,
			     cell(source, "mem_total_bytes", SMI_MEBIBYTES, "MiB", "N/A").text);
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Prints a name in `width` characters. One that is longer loses its start or its end to "...". */
static void print_name(struct source source, int width, bool keeps_end)
{
	const struct value *name = value_of(source, "name");
	char text[4 * sizeof((struct host_process){ 0 }.program)];
	int count = 0;
	text_printable(text, sizeof(text),
		       name->gap ? gap_cell(source, name->gap, "N/A").text : name->text);
	for (const char *byte = text; *byte; byte++)
		count += !is_continuation(*byte);
	if (count <= width) {
		printf("%s%*s", text, width - count, "");
		return;
	}
	int kept = width - (int)strlen("...");
	const char *cut = text;
	for (int passed = keeps_end ? count - kept : kept; passed;)
		passed -= !is_continuation(*++cut);
	if (keeps_end)
		printf("...%s", cut);
	else
		printf("%.*s...", (int)(cut - text), text);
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

static void print_head(struct source head)
{
	const struct table_style *style = head.style;
	struct value_text driver = cell(head, "driver_version", SMI_TEXT, "", "N/A");
	struct value_text cuda = cell(head, "cuda_version", SMI_TEXT, "", "N/A");
	int middle = MIDDLE_WIDTH + style->spare;
	int titles = (int)(strlen(style->driver_title) + strlen(style->cuda_title));
	printf("%s       \n", value_of(head, "time")->text);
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

static void print_gpu(struct source gpu)
{
	const struct table_style *style = gpu.style;
	bool lacks_state = value_of(gpu, "pstate")->gap;
	printf("|%4s  ", number_cell(gpu, "index").text);
	print_name(gpu, PRODUCT_WIDTH, false);
	printf("%7s |%*s%4s |%21s |\n", switch_cell(gpu, "persistence_enabled", "On ").text,
	       17 + style->spare, cell(gpu, "pci_address", SMI_BUS_ID, "", "N/A").text,
	       switch_cell(gpu, "display_active", "On").text, ecc_cell(gpu).text);
	printf("|%4s%6s%*s%*s / %*s |%s|%8s%13s |\n",
	       cell(gpu, "fan_speed_percent", SMI_NUMBER, "%", "N/A").text,
	       cell(gpu, "temperature_c", SMI_NUMBER, "C", "N/A").text, 6 - lacks_state,
	       cell(gpu, "pstate", SMI_NAMED, "", "N/A").text,
	       21 - style->watts_width + lacks_state, watts_cell(gpu, "power_mw").text,
	       style->watts_width, watts_cell(gpu, "power_limit_mw").text, memory_cell(gpu).text,
	       cell(gpu, "gpu_utilization_percent", SMI_NUMBER, "%", "N/A").text,
	       compute_mode_cell(gpu).text);
	printf("|%*s|%*s|%21s |\n", LEFT_WIDTH, "", MIDDLE_WIDTH + style->spare, "",
	       mig_cell(gpu).text);
	print_rule("++", '-', GPU_WIDTHS(style));
}

static void print_mig_memory(struct source device, const char *used, const char *total, int shift)
{
	struct value_text pair = value_text_of(
		"%*s / %8s", 19 + shift, cell(device, used, SMI_MEBIBYTES, "MiB", "N/A").text,
		cell(device, total, SMI_MEBIBYTES, "MiB", "N/A").text);
	printf("|%-*s|", MIG_MEMORY_WIDTH + device.style->spare, pair.text);
}

static void print_mig_device(struct source gpu, struct source device)
{
	printf("|%3s%5s%4s%4s  ", number_cell(gpu, "index").text,
	       number_cell(device, "gpu_instance").text,
	       number_cell(device, "compute_instance").text, number_cell(device, "index").text);
	print_mig_memory(device, "used", "total", 0);
	printf("%3s%7s |%3s%4s%5s%5s%5s |\n|%18s", number_cell(device, "multiprocessors").text,
	       number_cell(device, "sram_errors").text, number_cell(device, "copy_engines").text,
	       number_cell(device, "encoders").text, number_cell(device, "decoders").text,
	       number_cell(device, "ofa_engines").text, number_cell(device, "jpeg_decoders").text,
	       "");
	print_mig_memory(device, "bar1_used", "bar1_total", device.style->bar1_shift);
	printf("%11s|%23s|\n", "", "");
	print_rule("++", '-', MIG_WIDTHS(device.style));
}

static void print_process(struct source gpu, struct source process)
{
	const struct table_style *style = gpu.style;
	printf("|%5s%6s%5s%*s%7s   ", number_cell(gpu, "index").text,
	       cell(process, "gpu_instance", SMI_NUMBER, " ", "N/A").text,
	       cell(process, "compute_instance", SMI_NUMBER, " ", "N/A").text, style->pid_width,
	       number_cell(process, "pid").text, value_of(process, "type")->text);
	print_name(process, style->name_width, true);
	printf("%*s |\n", 12 + style->spare,
	       cell(process, "used", SMI_MEBIBYTES, "MiB", "N/A     ").text);
}

/*
 * Prints each GPU's items, or a line for one whose list is unknown, which must not pass for empty.
 * Returns whether it ended with an item.
 */
static bool print_items(struct snapshot *snapshot, const struct table_style *style,
			struct item_list list, void (*print_item)(struct source, struct source),
			const char *if_none)
{
	bool ends_with_item = false;
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		struct source gpu = source_of(snapshot, style, i);
		struct item_cursor cursor = { &snapshot->gpus[i], list };
		enum rmt_gap gap = items_gap(cursor.gpu, list);
		/* The driver lets go of a GPU only when nothing runs on it. */
		if (gap && gap != RMT_GAP_ASLEEP) {
			print_line(style, formatted("  GPU %s: %s", number_cell(gpu, "index").text,
						    smi_bare_gap_words(gap))
						  .text);
			if_none = NULL;
			ends_with_item = false;
		}
		while (!gap && items_next(snapshot, &cursor)) {
			print_item(gpu, (struct source){ style, &cursor.rows, cursor.row });
			if_none = NULL;
			ends_with_item = true;
		}
	}
	if (if_none)
		print_line(style, if_none);
	return ends_with_item;
}

static void print_mig_devices(struct snapshot *snapshot, const struct table_style *style)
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

static void print_processes(struct snapshot *snapshot, const struct table_style *style)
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

static void print(struct snapshot *snapshot, const void *context)
{
	(void)context;
	const struct table_style *style = styles;
	struct item_cursor head = { 0 };
	bool has_mig = false;
	while (!snapshot_driver_is_from(snapshot, style->since))
		style++;
	if (!items_get_head(snapshot, &head))
		return;
	print_head((struct source){ style, &head.rows, head.row });
	rows_clear(&head.rows);
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		struct source gpu = source_of(snapshot, style, i);
		print_gpu(gpu);
		has_mig |= is_on(gpu, "mig_enabled");
	}
	if (has_mig)
		print_mig_devices(snapshot, style);
	print_processes(snapshot, style);
}

static enum rmt_status choose(struct snapshot *snapshot, const void *context, struct rmt_error *err)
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
