// SPDX-License-Identifier: MIT
#include "lib/gpu/labels.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

const char *const label_names[LABEL_COUNT] = {
	[LABEL_UUID] = "uuid",
	[LABEL_NAME] = "name",
	[LABEL_VBIOS] = "vbios_version",
	[LABEL_SERIAL] = "serial",
	[LABEL_PART_NUMBER] = "part_number",
	[LABEL_ARCHITECTURE] = "architecture",
	[LABEL_VIRTUALIZATION] = "virtualization",
};

void labels_clear(struct labels *labels, enum rmt_gap gap)
{
	memset(labels, 0, sizeof(*labels));
	memset(labels->gap, (int)gap, sizeof(labels->gap));
}

void labels_replace_gaps(struct labels *labels, enum rmt_gap before, enum rmt_gap after)
{
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (labels->gap[label] == before)
			labels->gap[label] = after;
}

void labels_set(struct labels *labels, enum label label, const char *text, enum rmt_origin origin)
{
	text_copy(labels->text[label], GPU_TEXT_SIZE, text);
	labels->gap[label] = *text ? RMT_GAP_NONE : RMT_GAP_NOT_SUPPORTED;
	labels->origin[label] = *text ? origin : RMT_FROM_NOWHERE;
}

void labels_add_identity(struct labels *labels, const struct gpu *gpu)
{
	const char *known[] = {
		[LABEL_UUID] = gpu->uuid, [LABEL_NAME] = gpu->name, [LABEL_VBIOS] = gpu->vbios
	};
	for (enum label label = 0; label < COUNT(known); label++)
		if (labels->gap[label] && *known[label])
			labels_set(labels, label, known[label], RMT_FROM_HOST);
}

bool labels_lack_identity(const struct labels *labels, unsigned wanted)
{
	FOR_EACH_BIT(label, wanted & (BIT(LABEL_UUID) | BIT(LABEL_NAME) | BIT(LABEL_VBIOS))) {
		if (labels->gap[label])
			return true;
	}
	return false;
}

/* The labels that a control gives as text. Its zeroed flags ask for ASCII. */
static const struct {
	const char *control, *member;
} text_sources[LABEL_COUNT] = {
	[LABEL_UUID] = { "NV2080_CTRL_CMD_GPU_GET_GID_INFO", "data" },
	[LABEL_NAME] = { "NV2080_CTRL_CMD_GPU_GET_NAME_STRING", "gpuNameString.ascii" },
	[LABEL_SERIAL] = { "NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO", "serialNumber" },
	[LABEL_PART_NUMBER] = { "NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO", "productPartNumber" },
};

static enum rmt_status read_vbios(const struct rm_device *device, char *out, struct rmt_error *err)
{
	static const struct rm_info_control form = { "NV2080_CTRL_CMD_BIOS_GET_INFO_V2",
						     "biosInfoListSize", "biosInfoList" };
	static const char *const indices[] = { "NV2080_CTRL_BIOS_INFO_INDEX_REVISION",
					       "NV2080_CTRL_BIOS_INFO_INDEX_OEM_REVISION" };
	uint32_t words[COUNT(indices)];
	enum rmt_status status = rm_get_info(device, &form, indices, COUNT(indices), words, err);
	if (!status && words[0])
		text_format(out, GPU_TEXT_SIZE, "%02X.%02X.%02X.%02X.%02X", words[0] >> 24,
			    words[0] >> 16 & 0xff, words[0] >> 8 & 0xff, words[0] & 0xff,
			    words[1] & 0xff);
	return status;
}

struct named_constant {
	const char *constant, *text;
};

/* Older tables lack the newer chips' names, although their drivers run those chips. */
static void name_value(const struct named_constant *names, size_t count, uint64_t value, char *out)
{
	for (size_t i = 0; i < count; i++)
		if (abi_const(rm_newest_abi(), names[i].constant) == value)
			text_copy(out, GPU_TEXT_SIZE, names[i].text);
}

static enum rmt_status read_architecture(const struct rm_device *device, char *out,
					 struct rmt_error *err)
{
	static const struct named_constant names[] = {
		{ "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_TU100", "Turing" },
		{ "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GA100", "Ampere" },
		{ "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_AD100", "Ada Lovelace" },
		{ "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GH100", "Hopper" },
		{ "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GB100", "Blackwell" },
		{ "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GB200", "Blackwell" },
	};
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_MC_GET_ARCH_INFO", err);
	name_value(names, COUNT(names), abi_get(control.params, "architecture"), out);
	return status;
}

static enum rmt_status read_virtualization(const struct rm_device *device, char *out,
					   struct rmt_error *err)
{
	static const struct named_constant names[] = {
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_NONE", "none" },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_NMOS", "pass_through" },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_VGX", VGPU_GUEST },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_HOST_VGPU", VGPU_HOST },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_HOST_VSGA", "vsga_host" },
	};
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm,
						    "NV0080_CTRL_CMD_GPU_GET_VIRTUALIZATION_MODE");
	enum rmt_status status = rm_control_send(&control, device->device, err);
	name_value(names, COUNT(names), abi_get(params, "virtualizationMode"), out);
	return status;
}

static enum rmt_status read_label(const struct rm_device *device, enum label label, char *out,
				  struct rmt_error *err)
{
	if (label == LABEL_VBIOS)
		return read_vbios(device, out, err);
	if (label == LABEL_ARCHITECTURE)
		return read_architecture(device, out, err);
	if (label == LABEL_VIRTUALIZATION)
		return read_virtualization(device, out, err);
	struct rm_control control;
	enum rmt_status status = rm_query(&control, device, text_sources[label].control, err);
	if (!status)
		abi_get_text(control.params, text_sources[label].member, out, GPU_TEXT_SIZE);
	return status;
}

enum rmt_status labels_read(const struct rm_device *device, unsigned wanted, struct labels *labels,
			    struct rmt_error *err)
{
	FOR_EACH_BIT(label, wanted & ALL_LABELS) {
		char text[GPU_TEXT_SIZE] = "";
		enum rmt_status status = read_label(device, label, text, err);
		if (status_is_sickness(status))
			return status;
		if (status)
			labels->gap[label] = gap_of_status(status);
		else
			labels_set(labels, label, text, RMT_FROM_CONTROL);
	}
	return RMT_OK;
}

bool virtualization_is(const struct rm_device *device, const char *mode)
{
	char text[GPU_TEXT_SIZE] = "";
	return read_virtualization(device, text, NULL) == RMT_OK && strcmp(text, mode) == 0;
}
