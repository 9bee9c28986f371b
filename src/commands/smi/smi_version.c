// SPDX-License-Identifier: MIT
/* `--version`. We stand in for the nvidia-smi of the loaded driver, and so give its version. */
#include <string.h>

#include "commands/monitor/watch.h"
#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	FIRST_DRIVER_TO_SAY_KMD = 610
};

enum version {
	OF_NOTHING,
	OF_DRIVER,
	OF_NVML,
	OF_CUDA,
	VERSION_COUNT
};

static const struct {
	const char *name;
	enum version version;
	enum {
		ALWAYS,
		BEFORE_KMD,
		FROM_KMD
	} when;
	const char *successor;
} lines[] = {
	{ "NVIDIA-SMI version", OF_DRIVER },
	{ "NVML version", OF_NVML },
	{ "DRIVER version", OF_DRIVER, BEFORE_KMD },
	{ "CUDA Version", OF_CUDA, BEFORE_KMD },
	{ "DRIVER version", OF_NOTHING, FROM_KMD, "KMD version" },
	{ "CUDA version", OF_NOTHING, FROM_KMD, "CUDA UMD version" },
	{ "KMD version", OF_DRIVER, FROM_KMD },
	{ "CUDA UMD version", OF_CUDA, FROM_KMD },
};

/* NVML calls itself 13.590.48.01, of which nvidia-smi shows 590.48. */
static void shorten_nvml_version(const char *whole, char out[GPU_TEXT_SIZE])
{
	const char *start = whole + strcspn(whole, ".");
	start += *start == '.';
	size_t length = strcspn(start, ".");
	if (start[length])
		length += 1 + strcspn(start + length + 1, ".");
	text_format(out, GPU_TEXT_SIZE, "%.*s", (int)length, start);
}

/* The versions are the same for every GPU, so any that answers will do. */
static void read_versions(struct watch *watch, char versions[VERSION_COUNT][GPU_TEXT_SIZE])
{
	size_t count = watch_next(watch, NULL) ? watch->monitor.gpu_count : 0;
	for (size_t i = 0; i < count; i++) {
		struct view view;
		watch_view(watch, i, &view);
		if (!view.labels.gap[LABEL_NVML_VERSION])
			shorten_nvml_version(view.labels.text[LABEL_NVML_VERSION],
					     versions[OF_NVML]);
		if (!view.labels.gap[LABEL_CUDA_VERSION])
			text_copy(versions[OF_CUDA], GPU_TEXT_SIZE,
				  view.labels.text[LABEL_CUDA_VERSION]);
	}
	text_copy(versions[OF_DRIVER], GPU_TEXT_SIZE, watch->targets.inventory.driver_version);
}

static void print_versions(char versions[VERSION_COUNT][GPU_TEXT_SIZE])
{
	bool says_kmd = smi_branch_of(versions[OF_DRIVER]) >= FIRST_DRIVER_TO_SAY_KMD;
	for (size_t i = 0; i < COUNT(lines); i++) {
		const char *version = versions[lines[i].version];
		if (lines[i].when == (says_kmd ? BEFORE_KMD : FROM_KMD))
			continue;
		printf("%-20s: ", lines[i].name);
		if (lines[i].successor)
			printf("Deprecated, see \"%s\" instead", lines[i].successor);
		else
			smi_print_text(*version ? version : "N/A", RMT_GAP_NONE);
		putchar('\n');
	}
}

static enum rmt_status run_version(struct invocation *call, struct rmt_error *err)
{
	const struct monitor_settings settings = {
		{ .labels = BIT(LABEL_NVML_VERSION) | BIT(LABEL_CUDA_VERSION), .interval = SECOND },
	};
	char versions[VERSION_COUNT][GPU_TEXT_SIZE] = { 0 };
	struct watch watch;
	enum rmt_status status = watch_open(&watch, call, settings, 1, err);
	if (!status)
		read_versions(&watch, versions);
	monitor_close(&watch.monitor);
	if (status)
		return status;
	print_versions(versions);
	return smi_flush(call, err);
}

const struct command smi_version_request = {
	.name = "smi",
	.options = OPTIONS(OPTION("version", .selects = true,
				  .help = "The versions of the driver, NVML and CUDA"),
			   &smi_file_option, WAITING_OPTIONS),
	.run = run_version,
};
