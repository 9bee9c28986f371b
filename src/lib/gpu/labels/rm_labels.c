// SPDX-License-Identifier: MIT
/* The labels that RM's controls give. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/labels.h"

/* What a reader gets. A label that it leaves out is not supported. */
struct label_query {
	const struct rm_device *device;
	struct labels *labels;
	struct rmt_error *err;
};

static void put(const struct label_query *query, enum label label, const char *text)
{
	labels_set(query->labels, label, text, RMT_FROM_CONTROL);
}

static void put_member(const struct label_query *query, enum label label, struct abi_view params,
		       const char *member)
{
	char text[GPU_TEXT_SIZE];
	abi_get_text(params, member, text, sizeof(text));
	put(query, label, text);
}

/* Reads a control that gives a text. Its zeroed flags ask for ASCII. */
static enum rmt_status read_text(const struct label_query *query, enum label label,
				 const char *name, const char *member)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, query->device, name, query->err);
	if (!status)
		put_member(query, label, control.params, member);
	return status;
}

static enum rmt_status read_uuid(const struct label_query *query)
{
	return read_text(query, LABEL_UUID, "NV2080_CTRL_CMD_GPU_GET_GID_INFO", "data");
}

static enum rmt_status read_name(const struct label_query *query)
{
	return read_text(query, LABEL_NAME, "NV2080_CTRL_CMD_GPU_GET_NAME_STRING",
			 "gpuNameString.ascii");
}

static enum rmt_status read_gsp(const struct label_query *query)
{
	return read_text(query, LABEL_GSP_VERSION, "NV2080_CTRL_CMD_GSP_GET_FEATURES",
			 "firmwareVersion");
}

static enum rmt_status read_inforom(const struct label_query *query)
{
	return read_text(query, LABEL_INFOROM_IMAGE,
			 "NV2080_CTRL_CMD_GPU_GET_INFOROM_IMAGE_VERSION", "version");
}

static enum rmt_status read_board(const struct label_query *query)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, query->device,
					  "NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO", query->err);
	if (!status) {
		put_member(query, LABEL_SERIAL, control.params, "serialNumber");
		put_member(query, LABEL_PART_NUMBER, control.params, "productPartNumber");
	}
	return status;
}

static enum rmt_status read_vbios(const struct label_query *query)
{
	static const struct rm_info_control form = { "NV2080_CTRL_CMD_BIOS_GET_INFO_V2",
						     "biosInfoListSize", "biosInfoList" };
	static const char *const indices[] = { "NV2080_CTRL_BIOS_INFO_INDEX_REVISION",
					       "NV2080_CTRL_BIOS_INFO_INDEX_OEM_REVISION" };
	uint32_t words[COUNT(indices)];
	char text[GPU_TEXT_SIZE];
	enum rmt_status status =
		rm_get_info(query->device, &form, indices, COUNT(indices), words, query->err);
	if (status || !words[0])
		return status;
	text_format(text, sizeof(text), "%02X.%02X.%02X.%02X.%02X", words[0] >> 24,
		    words[0] >> 16 & 0xff, words[0] >> 8 & 0xff, words[0] & 0xff, words[1] & 0xff);
	put(query, LABEL_VBIOS, text);
	return RMT_OK;
}

/* A part number such as 2330-885-A1 is the PCI device id, the chip's SKU and its revision. */
static enum rmt_status read_chip(const struct label_query *query)
{
	struct rm_control control;
	char sku[16];
	char text[GPU_TEXT_SIZE];
	enum rmt_status status = rm_query(&control, query->device,
					  "NV2080_CTRL_CMD_GPU_GET_CHIP_DETAILS", query->err);
	if (status)
		return status;
	abi_get_text(control.params, "chipSku", sku, sizeof(sku));
	text_format(text, sizeof(text), "%04" PRIX64 "-%s-%" PRIX64 "%" PRIX64,
		    abi_get(control.params, "pciDevId"), sku, abi_get(control.params, "chipMajor"),
		    abi_get(control.params, "chipMinor"));
	put(query, LABEL_GPU_PART_NUMBER, *sku ? text : "");
	return RMT_OK;
}

/* An object of the InfoROM has a name of three letters, with no terminator. */
static enum rmt_status read_object(const struct label_query *query, enum label label,
				   const char *name)
{
	struct rm_control control;
	char text[GPU_TEXT_SIZE];
	struct abi_view params = rm_control_prepare(
		&control, &query->device->rm, "NV2080_CTRL_CMD_GPU_GET_INFOROM_OBJECT_VERSION");
	for (size_t i = 0; name[i]; i++)
		abi_set_at(params, "objectType", i, (unsigned char)name[i]);
	enum rmt_status status = rm_control_send(&control, query->device->subdevice, query->err);
	if (status)
		return status;
	text_format(text, sizeof(text), "%" PRIu64 ".%" PRIu64, abi_get(params, "version"),
		    abi_get(params, "subversion"));
	put(query, label, text);
	return RMT_OK;
}

static enum rmt_status read_oem_object(const struct label_query *query)
{
	return read_object(query, LABEL_INFOROM_OEM, "OEM");
}

static enum rmt_status read_ecc_object(const struct label_query *query)
{
	return read_object(query, LABEL_INFOROM_ECC, "ECC");
}

static enum rmt_status read_power_object(const struct label_query *query)
{
	return read_object(query, LABEL_INFOROM_POWER, "PWR");
}

static enum rmt_status read_cluster(const struct label_query *query)
{
	struct rm_control control;
	size_t size = 0;
	enum rmt_status status = rm_query(&control, query->device,
					  "NV2080_CTRL_CMD_GET_GPU_FABRIC_PROBE_INFO", query->err);
	struct abi_view params = control.params;
	if (!status && !abi_get(params, "status") &&
	    abi_get(params, "state") ==
		    abi_const(rm_newest_abi(), "NV2080_CTRL_GPU_FABRIC_PROBE_STATE_COMPLETE"))
		labels_put_cluster(query->labels, abi_bytes(params, "clusterUuid", &size),
				   RMT_FROM_CONTROL);
	return status;
}

struct named_constant {
	const char *constant, *text;
};

/* Older tables lack the newer chips' names, although their drivers run those chips. */
static const char *name_of(const struct named_constant *names, size_t count, uint64_t value)
{
	for (size_t i = 0; i < count; i++)
		if (abi_const(rm_newest_abi(), names[i].constant) == value)
			return names[i].text;
	return "";
}

static enum rmt_status read_architecture(const struct label_query *query)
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
		rm_query(&control, query->device, "NV2080_CTRL_CMD_MC_GET_ARCH_INFO", query->err);
	put(query, LABEL_ARCHITECTURE,
	    name_of(names, COUNT(names), abi_get(control.params, "architecture")));
	return status;
}

static enum rmt_status read_virtualization(const struct label_query *query)
{
	static const struct named_constant names[] = {
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_NONE", "none" },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_NMOS", "pass_through" },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_VGX", VGPU_GUEST },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_HOST_VGPU", VGPU_HOST },
		{ "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_HOST_VSGA", "vsga_host" },
	};
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &query->device->rm,
						    "NV0080_CTRL_CMD_GPU_GET_VIRTUALIZATION_MODE");
	enum rmt_status status = rm_control_send(&control, query->device->device, query->err);
	put(query, LABEL_VIRTUALIZATION,
	    name_of(names, COUNT(names), abi_get(params, "virtualizationMode")));
	return status;
}

static enum rmt_status (*const readers[LABEL_COUNT])(const struct label_query *query) = {
#define LABEL(enumerator, name, kind, privacy, section, reader, ...) reader,
#include "lib/gpu/label_table.h"
};

enum rmt_status labels_read(const struct rm_device *device, unsigned wanted, struct labels *labels,
			    struct rmt_error *err)
{
	const struct label_query query = { device, labels, err };
	for (wanted &= ALL_LABELS; wanted;) {
		enum label first = __builtin_ctz(wanted);
		unsigned group = 0;
		for (enum label label = 0; label < LABEL_COUNT; label++)
			group |= readers[label] == readers[first] ? BIT(label) : 0;
		wanted &= ~group;
		labels_set_gaps(labels, group, RMT_GAP_NOT_SUPPORTED);
		enum rmt_status status =
			readers[first] ? readers[first](&query) : RMT_ERR_NOT_FOUND;
		if (status)
			labels_set_gaps(labels, group, gap_of_status(status));
		if (status_is_sickness(status))
			return status;
	}
	return RMT_OK;
}

bool virtualization_is(const struct rm_device *device, const char *mode)
{
	struct labels labels;
	labels_read(device, BIT(LABEL_VIRTUALIZATION), &labels, NULL);
	return strcmp(labels.text[LABEL_VIRTUALIZATION], mode) == 0;
}
