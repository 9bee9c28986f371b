// SPDX-License-Identifier: MIT
/* NVML and nvidia-smi as witnesses. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "features/selftest/comparison.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/nvml_source.h"
#include "runtime/worker/capture.h"

#define COMPARISON_TIME (30 * SECOND)

struct nvml_witness {
	struct nvml nvml;
	nvml_device device;
};

static enum rmt_status ask_nvml(const struct probe *probe, const void *context,
				struct rmt_reading *reading)
{
	const struct nvml_witness *witness = context;
	reading_clear(reading, RMT_GAP_NO_SOURCE);
	nvml_read_fields(&witness->nvml, witness->device, nvml_fields(),
			 &(struct nvml_lessons){ 0 }, reading);
	return reading->state == RMT_STATE_OK
		       ? RMT_OK
		       : fail(probe->err, RMT_ERR_GPU_LOST, "NVML has lost the GPU");
}

static void compare_labels(const struct probe *probe, const struct rm_source *source,
			   const struct nvml_witness *witness)
{
	struct labels ours;
	struct labels theirs;
	labels_clear(&ours, RMT_GAP_NO_SOURCE);
	labels_clear(&theirs, RMT_GAP_NO_SOURCE);
	labels_read(&source->device, source->is_vgpu_guest ? ~detail_labels : ALL_LABELS, &ours,
		    NULL);
	nvml_read_labels(&witness->nvml, witness->device, ALL_LABELS, &theirs);
	for (enum label label = 0; label < LABEL_COUNT; label++) {
		if (ours.gap[label] || theirs.gap[label] ||
		    strcasecmp(ours.text[label], theirs.text[label]) == 0)
			continue;
		bool is_private = private_labels & BIT(label);
		note(probe, "theirs.%s=\"%s\"", label_names[label],
		     is_private ? "another" : theirs.text[label]);
		if (probe->finding->result != CHECK_FAIL)
			conclude(probe, CHECK_FAIL, "RM and NVML differ on %s", label_names[label]);
	}
}

static enum rmt_status compare_with_nvml(const struct probe *probe, struct rm_source *source)
{
	struct nvml_witness witness;
	if (nvml_load(&witness.nvml, probe->err))
		return conclude(probe, CHECK_SKIP, "%s", probe->err->message);
	enum rmt_status status = nvml_start(&witness.nvml, probe->err);
	if (status)
		return status;
	status = nvml_find(&witness.nvml, NULL, &probe->gpu->address, &witness.device, probe->err);
	if (!status)
		status = compare_with(probe, source,
				      &(struct witness){ "NVML", ask_nvml, &witness });
	if (!status)
		compare_labels(probe, source, &witness);
	nvml_stop(&witness.nvml);
	return status;
}

const struct check nvml_agrees_check = { "nvml_agrees", .with_source = compare_with_nvml,
					 .duration = COMPARISON_TIME, .touches_all_gpus = true };

static const struct {
	const char *name;
	enum rmt_field field;
	double scale;
} smi_columns[] = {
#define SMI_COMPARED(name, factor) name, factor
#define ROW(field, name, smi_name, factor) { smi_name, field, factor },
#include "lib/telemetry/field_table.h"
};

static bool parse_smi_row(char *row, struct rmt_reading *reading)
{
	reading_clear(reading, RMT_GAP_NO_SOURCE);
	for (size_t i = 0; i < COUNT(smi_columns); i++) {
		char *cell = strsep(&row, ",");
		if (!cell)
			return false;
		char *start = text_trim(cell);
		char *end = NULL;
		start += *start == 'P'; /* of a P-state */
		double value = strtod(start, &end) * smi_columns[i].scale;
		if (end != start && !*end && value > -1e18 && value < 1e18)
			rmt_reading_set(reading, smi_columns[i].field,
					(int64_t)(value + (value < 0 ? -0.5 : 0.5)));
	}
	return !row;
}

static enum rmt_status ask_smi(const struct probe *probe, const void *context,
			       struct rmt_reading *reading)
{
	(void)context;
	const struct value_text address = pci_name(probe->gpu->address);
	char query[64 * COUNT(smi_columns)] = "--query-gpu=";
	char *output = NULL;
	for (size_t i = 0; i < COUNT(smi_columns); i++)
		text_append(query, sizeof(query), "%s%s", i ? "," : "", smi_columns[i].name);
	const char *const command[] = {
		probe->smi, "-i", address.text, query, "--format=csv,noheader,nounits", NULL
	};
	enum rmt_status status = capture_output(command, &output, probe->err);
	if (status == RMT_ERR_NOT_FOUND)
		return fail(probe->err, RMT_ERR_NOT_SUPPORTED, "%.200s is not installed",
			    probe->smi);
	if (!status && !parse_smi_row(output, reading))
		status = fail(probe->err, RMT_ERR_FAILED, "%.200s printed no row of %zu values",
			      probe->smi, COUNT(smi_columns));
	free(output);
	return status;
}

static enum rmt_status compare_with_smi(const struct probe *probe, struct rm_source *source)
{
	return compare_with(probe, source, &(struct witness){ "nvidia-smi", ask_smi, NULL, MIB });
}

/* Its help gives it away, whether it is a link, a copy or behind a script. */
static bool is_rmtool(const char *program)
{
	const char *const command[] = { program, "--help", NULL };
	char *output = NULL;
	bool is_ours =
		capture_output(command, &output, NULL) == RMT_OK && strstr(output, "Usage: rmtool");
	free(output);
	return is_ours;
}

static enum rmt_status check_smi(const struct probe *probe)
{
	if (!probe->smi)
		return conclude(probe, CHECK_SKIP, "nvidia-smi is licensed only for real GPUs");
	if (is_rmtool(probe->smi))
		return conclude(probe, CHECK_SKIP,
				"%.200s is rmtool itself; name the real one with --smi",
				probe->smi);
	return with_source(probe, compare_with_smi);
}

const struct check smi_agrees_check = { "smi_agrees", check_smi, COMPARISON_TIME, .needs_rm = true,
					.touches_all_gpus = true };
