// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/clock_reasons.h"
#include "programs/top/canvas.h"
#include "programs/top/panels.h"

enum {
	/* What a line needs besides the name, two bars and the plot. */
	FIXED_WIDTH = 47,
	SLOWDOWN_WIDTH = 8,
	HEALTH_WIDTH = 7,
};

struct widths {
	int name, bar, plot;
};

const char *short_size(uint64_t bytes, char text[SHORT_SIZE])
{
	double gibibytes = (double)bytes / GIB;
	if (bytes < 1000 * MIB)
		text_format(text, SHORT_SIZE, "%" PRIu64 "M", (bytes + MIB - 1) / MIB);
	else
		text_format(text, SHORT_SIZE, "%.*fG", gibibytes < 99.95, gibibytes);
	return text;
}

static const char *figure(const struct rmt_reading *reading, enum rmt_field field, int64_t divisor,
			  const char *unit, char text[SHORT_SIZE])
{
	if (reading->gap[field])
		return "-";
	text_format(text, SHORT_SIZE, "%" PRId64 "%s",
		    (reading->value[field] + divisor / 2) / divisor, unit);
	return text;
}

static const char *size_figure(const struct rmt_reading *reading, enum rmt_field field,
			       char text[SHORT_SIZE])
{
	return reading->gap[field] ? "-" : short_size(reading->value[field], text);
}

static bool is_set(const struct rmt_reading *reading, enum rmt_field field)
{
	return !reading->gap[field] && reading->value[field];
}

static const char *short_name(const struct view *view)
{
	static const char *const brands[] = { "NVIDIA ", "GeForce " };
	const char *name = view->labels.gap[LABEL_NAME] ? "-" : view->labels.text[LABEL_NAME];
	for (size_t i = 0; i < COUNT(brands); i++)
		if (text_starts_with(name, brands[i]))
			name += strlen(brands[i]);
	return name;
}

static const char *slowdown(const struct rmt_reading *reading)
{
	const enum rmt_field field = RMT_CLOCKS_EVENT_REASONS;
	return reading->gap[field] ? "-" : clock_reasons_summary(reading->value[field]);
}

static enum style health_style(enum verdict verdict)
{
	static const enum style styles[] = { STYLE_GOOD, STYLE_PLAIN, STYLE_WARNING, STYLE_BAD };
	return styles[verdict];
}

/* Says why the GPU has no readings. Returns NULL if it has some. */
static const char *absence(const struct view *view)
{
	if (view->gpu.state != RMT_STATE_OK)
		return rmt_state_name(view->gpu.state);
	if (view->is_starting)
		return "starting";
	if (view->is_aside)
		return "let go while it is being changed";
	return view->is_resting ? "idle, and let go to fall asleep" : NULL;
}

static void draw_gauge(struct pen *pen, int width, int percent, const char *otherwise)
{
	if (percent == NO_PERCENT)
		draw_text(pen, width, STYLE_PLAIN, "%s", otherwise);
	else
		draw_bar(pen, width, percent, percent < 90 ? STYLE_GOOD : STYLE_WARNING);
}

static void draw_readings(struct pen *pen, const struct rmt_reading *reading, int bar)
{
	char text[SHORT_SIZE];
	draw_gauge(pen, bar, plot_percent(reading, PLOT_UTILIZATION),
		   is_set(reading, RMT_MIG_ENABLED) ? "MIG" : "");
	draw_text(pen, -4, STYLE_PLAIN, "%s",
		  figure(reading, RMT_GPU_UTILIZATION_PERCENT, 1, "%", text));
	draw_gauge(pen, bar, plot_percent(reading, PLOT_MEMORY),
		   is_set(reading, RMT_MEM_SHARED_WITH_SYSTEM) ? "shared" : "");
	draw_text(pen, -5, STYLE_PLAIN, "%s", size_figure(reading, RMT_MEM_USED_BYTES, text));
	draw_text(pen, -5, STYLE_PLAIN, "%s", figure(reading, RMT_POWER_MW, 1000, "W", text));
	draw_text(pen, -4, STYLE_PLAIN, "%s", figure(reading, RMT_TEMPERATURE_C, 1, "C", text));
}

static void draw_gpu(const struct watched_gpu *gpu, bool is_chosen, int y, struct widths widths)
{
	const struct view *view = gpu->view;
	enum style health = health_style(gpu->health.verdict);
	/* Under MIG there is no utilisation to plot. */
	enum plot plot = is_set(&view->reading, RMT_MIG_ENABLED) ? PLOT_POWER : PLOT_UTILIZATION;
	struct pen pen = { y, 0 };
	draw_text(&pen, 3, STYLE_STRONG, "%c%2d", is_chosen ? '>' : ' ', view->gpu.index);
	draw_text(&pen, widths.name, is_chosen ? STYLE_STRONG : STYLE_PLAIN, "%s",
		  short_name(view));
	if (absence(view))
		draw_text(&pen, 2 * widths.bar + 23, health, "%s", absence(view));
	else
		draw_readings(&pen, &view->reading, widths.bar);
	draw_plot(&pen, widths.plot, 1, gpu->history[plot], PLOT_LENGTH);
	draw_text(&pen, SLOWDOWN_WIDTH, STYLE_WARNING, "%s", slowdown(&view->reading));
	draw_text(&pen, HEALTH_WIDTH, health, "%s", verdict_name(gpu->health.verdict));
}

static void draw_mig_device(const struct mig_device *device, int y, struct widths widths)
{
	char used[SHORT_SIZE];
	char total[SHORT_SIZE];
	struct pen pen = { y, 4 };
	draw_text(&pen, widths.name + widths.bar + 6, STYLE_PLAIN, "MIG %u %s", device->index,
		  device->profile);
	if (device->memory_gap || !device->memory.total)
		return;
	draw_gauge(&pen, widths.bar, (int)(100 * device->memory.used / device->memory.total), "");
	draw_text(&pen, -5, STYLE_PLAIN, "%s", short_size(device->memory.used, used));
	draw_text(&pen, 10, STYLE_PLAIN, "of %s", short_size(device->memory.total, total));
}

static int count_devices(const struct watched_gpu *gpu)
{
	return gpu->mig ? (int)gpu->mig->count : 0;
}

static int count_all_lines(const struct overview *overview)
{
	int lines = 0;
	for (size_t i = 0; i < overview->watch.monitor.gpu_count; i++)
		lines += 1 + count_devices(&overview->gpus[i]);
	return lines;
}

/* Where not all MIG devices fit, only those of the chosen GPU are shown. */
int count_gpu_lines(const struct overview *overview, size_t chosen, int room)
{
	int fewer = (int)overview->watch.monitor.gpu_count + count_devices(&overview->gpus[chosen]);
	return count_all_lines(overview) <= room ? count_all_lines(overview) : MIN(fewer, room);
}

void draw_gpus(const struct overview *overview, size_t chosen, int y, int rows, int width)
{
	int spare = MAX(width - FIXED_WIDTH + 1, 14);
	struct widths widths = { .name = MIN(spare * 42 / 100, 24), .bar = MIN(spare / 5, 20) };
	widths.plot = spare - widths.name - 2 * widths.bar;
	struct pen pen = { y, 0 };
	draw_text(&pen, 3, STYLE_HEADING, "GPU");
	draw_text(&pen, widths.name, STYLE_HEADING, "NAME");
	draw_text(&pen, widths.bar + 5, STYLE_HEADING, "UTILISATION");
	draw_text(&pen, widths.bar + 6, STYLE_HEADING, "MEMORY");
	draw_text(&pen, 10, STYLE_HEADING, "POWER TEMP");
	draw_text(&pen, widths.plot, STYLE_HEADING, "HISTORY");
	draw_text(&pen, SLOWDOWN_WIDTH, STYLE_HEADING, "SLOWDOWN");
	draw_text(&pen, HEALTH_WIDTH, STYLE_HEADING, "HEALTH");
	bool shows_all = count_all_lines(overview) <= rows;
	int end_of_chosen = (int)chosen + 1 + count_devices(&overview->gpus[chosen]);
	size_t first = shows_all ? 0 : MIN((size_t)MAX(end_of_chosen - rows, 0), chosen);
	int last = y + rows;
	for (size_t i = first; i < overview->watch.monitor.gpu_count && y < last; i++) {
		const struct watched_gpu *gpu = &overview->gpus[i];
		int devices = shows_all || i == chosen ? count_devices(gpu) : 0;
		draw_gpu(gpu, i == chosen, ++y, widths);
		for (int device = 0; device < devices && y < last; device++)
			draw_mig_device(&gpu->mig->items[device], ++y, widths);
	}
}

/* Draws one line on what is wrong with the GPU, or else on its clock and slowdowns. */
static void draw_summary(const struct watched_gpu *gpu, int y, int width)
{
	const struct view *view = gpu->view;
	const struct rmt_reading *reading = &view->reading;
	char clock[SHORT_SIZE];
	char reasons[REASON_LIST_SIZE] = "";
	struct pen pen = { y, 0 };
	const struct value_text title = gpu_title(&view->gpu);
	draw_text(&pen, (int)strlen(title.text), STYLE_STRONG, "%s", title.text);
	int room = MAX(width - pen.x, 0);
	if (!reading->gap[RMT_CLOCKS_EVENT_REASONS])
		clock_reasons_list(reading->value[RMT_CLOCKS_EVENT_REASONS], ",", reasons);
	if (gpu->health.verdict >= VERDICT_WARN)
		draw_text(&pen, room, health_style(gpu->health.verdict), "%s: %s",
			  gpu->health.cause,
			  gpu->health.action ? gpu->health.action : gpu->health.evidence);
	else if (absence(view))
		draw_text(&pen, room, STYLE_PLAIN, "%s%s", absence(view),
			  view->is_starting && view->gpu.state == RMT_STATE_OK
				  ? ""
				  : "; --wake keeps reading it");
	else
		draw_text(&pen, room, STYLE_PLAIN, "%s  SM %s  %s%s%s", short_name(view),
			  figure(reading, RMT_SM_CLOCK_MHZ, 1, " MHz", clock), reasons,
			  *reasons ? "  " : "", gpu->health.cause);
}

void draw_details(const struct watched_gpu *gpu, int y, int height, int width)
{
	const struct rmt_reading *reading = &gpu->view->reading;
	int plot_width = MAX((width - PLOT_COUNT + 1) / PLOT_COUNT, 1);
	char part[SHORT_SIZE];
	char whole[SHORT_SIZE];
	draw_summary(gpu, y, width);
	if (!height)
		return;
	struct pen pen = { y + 1, 0 };
	draw_text(&pen, plot_width, STYLE_PLAIN, "Utilisation %s",
		  figure(reading, RMT_GPU_UTILIZATION_PERCENT, 1, "%", part));
	draw_text(&pen, plot_width, STYLE_PLAIN, "Memory %s of %s",
		  size_figure(reading, RMT_MEM_USED_BYTES, part),
		  size_figure(reading, RMT_MEM_TOTAL_BYTES, whole));
	draw_text(&pen, plot_width, STYLE_PLAIN, "Power %s of %s",
		  figure(reading, RMT_POWER_MW, 1000, "W", part),
		  figure(reading, RMT_POWER_LIMIT_MW, 1000, "W", whole));
	pen = (struct pen){ y + 2, 0 };
	for (enum plot plot = 0; plot < PLOT_COUNT; plot++)
		draw_plot(&pen, plot_width, height, gpu->history[plot], PLOT_LENGTH);
}
