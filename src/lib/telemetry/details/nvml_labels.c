// SPDX-License-Identifier: MIT
/* The labels that NVML gives. A label that a reader leaves out is not supported. */
#include <limits.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/nvml_query.h"

/* Defines a reader that calls the function with these arguments, and stores its `text`. */
#define DEFINE_READER(name, label, call)                                       \
	static int name(const struct nvml_query *query, struct labels *labels) \
	{                                                                      \
		char text[GPU_TEXT_SIZE + 1] = "";                             \
		int result = call;                                             \
		labels_set(labels, label, text, RMT_FROM_NVML);                \
		return result;                                                 \
	}
#define INTO_TEXT text, GPU_TEXT_SIZE

DEFINE_READER(read_uuid, LABEL_UUID, ASK(query, nvmlDeviceGetUUID, INTO_TEXT))
DEFINE_READER(read_name, LABEL_NAME, ASK(query, nvmlDeviceGetName, INTO_TEXT))
DEFINE_READER(read_vbios, LABEL_VBIOS, ASK(query, nvmlDeviceGetVbiosVersion, INTO_TEXT))
DEFINE_READER(read_serial, LABEL_SERIAL, ASK(query, nvmlDeviceGetSerial, INTO_TEXT))
DEFINE_READER(read_part_number, LABEL_PART_NUMBER,
	      ASK(query, nvmlDeviceGetBoardPartNumber, INTO_TEXT))
DEFINE_READER(read_nvml_version, LABEL_NVML_VERSION,
	      nvml_call(query->nvml, nvmlSystemGetNVMLVersion, INTO_TEXT))
DEFINE_READER(read_inforom, LABEL_INFOROM_IMAGE,
	      ASK(query, nvmlDeviceGetInforomImageVersion, INTO_TEXT))
DEFINE_READER(read_oem_object, LABEL_INFOROM_OEM,
	      ASK(query, nvmlDeviceGetInforomVersion, NVML_OEM_OBJECT, INTO_TEXT))
DEFINE_READER(read_ecc_object, LABEL_INFOROM_ECC,
	      ASK(query, nvmlDeviceGetInforomVersion, NVML_ECC_OBJECT, INTO_TEXT))
DEFINE_READER(read_power_object, LABEL_INFOROM_POWER,
	      ASK(query, nvmlDeviceGetInforomVersion, NVML_POWER_OBJECT, INTO_TEXT))
/* This call takes no size, and writes at most 64 bytes. */
DEFINE_READER(read_gsp, LABEL_GSP_VERSION,
	      nvml_call_filling(query->nvml, nvmlDeviceGetGspFirmwareVersion, 1, GPU_TEXT_SIZE,
				query->device, text))

static void put_name(struct labels *labels, enum label label, const char *const *names,
		     size_t count, unsigned value)
{
	labels_set(labels, label, value < count && names[value] ? names[value] : "", RMT_FROM_NVML);
}

static int read_architecture(const struct nvml_query *query, struct labels *labels)
{
	static const char *const names[] = {
		[NVML_KEPLER] = "Kepler",	[NVML_MAXWELL] = "Maxwell",
		[NVML_PASCAL] = "Pascal",	[NVML_VOLTA] = "Volta",
		[NVML_TURING] = "Turing",	[NVML_AMPERE] = "Ampere",
		[NVML_ADA] = "Ada Lovelace",	[NVML_HOPPER] = "Hopper",
		[NVML_BLACKWELL] = "Blackwell", [NVML_RUBIN] = "Rubin",
	};
	unsigned value = UINT_MAX;
	int result = ASK(query, nvmlDeviceGetArchitecture, &value);
	put_name(labels, LABEL_ARCHITECTURE, names, COUNT(names), value);
	return result;
}

static int read_virtualization(const struct nvml_query *query, struct labels *labels)
{
	static const char *const names[] = {
		[NVML_BARE_METAL] = "none",	  [NVML_PASS_THROUGH] = "pass_through",
		[NVML_VGPU_GUEST] = "vgpu_guest", [NVML_VGPU_HOST] = "vgpu_host",
		[NVML_VSGA_HOST] = "vsga_host",
	};
	unsigned value = UINT_MAX;
	int result = ASK(query, nvmlDeviceGetVirtualizationMode, &value);
	put_name(labels, LABEL_VIRTUALIZATION, names, COUNT(names), value);
	return result;
}

static int read_brand(const struct nvml_query *query, struct labels *labels)
{
	/* In the order of nvmlBrandType_t. */
	static const char *const brands[] = {
		"Unknown",
		"Quadro",
		"Tesla",
		"NVS",
		"GRID",
		"GeForce",
		"Titan",
		"NVIDIA Virtual Applications",
		"NVIDIA Virtual PC",
		"NVIDIA Virtual Compute Server",
		"NVIDIA RTX Virtual Workstation",
		"NVIDIA Cloud Gaming",
		"Quadro RTX",
		"NVIDIA RTX",
		"NVIDIA",
		"GeForce RTX",
		"Titan RTX",
	};
	unsigned value = UINT_MAX;
	int result = ASK(query, nvmlDeviceGetBrand, &value);
	put_name(labels, LABEL_BRAND, brands, COUNT(brands), value);
	return result;
}

/* NVML gives 13.1 as 13010. */
static int read_cuda_version(const struct nvml_query *query, struct labels *labels)
{
	int version = 0;
	char text[GPU_TEXT_SIZE];
	int result = nvml_call(query->nvml, nvmlSystemGetCudaDriverVersion_v2, &version);
	text_format(text, sizeof(text), "%d.%d", version / 1000, version % 1000 / 10);
	labels_set(labels, LABEL_CUDA_VERSION, version > 0 ? text : "", RMT_FROM_NVML);
	/* It asks libcuda, which a container may lack. */
	return result == NVML_NO_LIBRARY ? NVML_NO_FUNCTION : result;
}

static int read_pdi(const struct nvml_query *query, struct labels *labels)
{
	struct nvml_pdi pdi = { NVML_PDI_VERSION };
	char text[GPU_TEXT_SIZE];
	int result = ASK(query, nvmlDeviceGetPdi, &pdi);
	text_format(text, sizeof(text), "0x%016llx", pdi.value);
	labels_put(labels, LABEL_PDI, text, RMT_FROM_NVML);
	return result;
}

static int read_hostname(const struct nvml_query *query, struct labels *labels)
{
	struct nvml_hostname name = { 0 };
	char text[GPU_TEXT_SIZE];
	int result = ASK(query, nvmlDeviceGetHostname_v1, &name);
	text_format(text, sizeof(text), "%.*s", (int)sizeof(name.text), name.text);
	labels_set(labels, LABEL_HOSTNAME, text, RMT_FROM_NVML);
	return result;
}

static int read_platform(const struct nvml_query *query, struct labels *labels)
{
	enum {
		GUID_SIZE = 8
	};
	struct nvml_platform platform;
	char text[GPU_TEXT_SIZE] = "0x";
	int result = nvml_ask_for_platform(query, &platform);
	/* It is a little-endian number. */
	for (size_t i = GUID_SIZE; i--;)
		text_append(text, sizeof(text), "%02x", platform.guid[i]);
	labels_put(labels, LABEL_FABRIC_GUID, text, RMT_FROM_NVML);
	text_format(text, sizeof(text), "%.*s", (int)sizeof(platform.chassis_serial),
		    (const char *)platform.chassis_serial);
	labels_put(labels, LABEL_CHASSIS_SERIAL, text, RMT_FROM_NVML);
	return result;
}

static int read_cluster(const struct nvml_query *query, struct labels *labels)
{
	struct fabric_probe probe;
	unsigned char uuid[16];
	int result = nvml_ask_for_fabric(query, &probe, uuid);
	if (probe.state == NVML_FABRIC_COMPLETED && !probe.has_failed)
		labels_put_cluster(labels, uuid, RMT_FROM_NVML);
	return result;
}

static int (*const readers[LABEL_COUNT])(const struct nvml_query *query, struct labels *labels) = {
#define LABEL(enumerator, name, kind, privacy, section, rm_reader, reader, ...) reader,
#include "lib/gpu/label_table.h"
};

void nvml_read_labels(const struct nvml *nvml, nvml_device device, unsigned wanted,
		      struct labels *labels)
{
	const struct nvml_query query = { nvml, device };
	for (wanted &= ALL_LABELS; wanted;) {
		enum label first = __builtin_ctz(wanted);
		unsigned group = 0;
		for (enum label label = 0; label < LABEL_COUNT; label++)
			group |= readers[label] == readers[first] ? BIT(label) : 0;
		wanted &= ~group;
		labels_set_gaps(labels, group, RMT_GAP_NOT_SUPPORTED);
		int result = readers[first] ? readers[first](&query, labels) : NVML_NO_FUNCTION;
		if (result != NVML_OK)
			labels_set_gaps(labels, group, gap_of_status(nvml_status_of_read(result)));
	}
}
