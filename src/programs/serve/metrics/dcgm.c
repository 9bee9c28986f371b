// SPDX-License-Identifier: MIT
#include "programs/serve/metrics/dcgm.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/server.h"

#define DEVICE(name, help)                       \
	{                                        \
		"DCGM_FI_DEV_" name, help, false \
	}
#define DEVICE_COUNTER(name, help)              \
	{                                       \
		"DCGM_FI_DEV_" name, help, true \
	}

/* What DCGM takes from profiling counters is left out, but for PCIe traffic, which we measure. */
static const struct translation {
	struct family family;
	enum rmt_field field;
	enum field_unit unit; /* only for its factor */
	bool in_mebibytes;
} translations[] = {
	{ DEVICE("SM_CLOCK", "SM clock, in MHz"), RMT_SM_CLOCK_MHZ },
	{ DEVICE("MEM_CLOCK", "Memory clock, in MHz"), RMT_MEM_CLOCK_MHZ },
	{ DEVICE("GPU_TEMP", "Temperature of the GPU, in C"), RMT_TEMPERATURE_C },
	{ DEVICE("MEMORY_TEMP", "Temperature of the memory, in C"), RMT_MEM_TEMPERATURE_C },
	{ DEVICE("POWER_USAGE", "Power draw, in W"), RMT_POWER_MW, UNIT_MILLIWATTS },
	{ DEVICE_COUNTER("TOTAL_ENERGY_CONSUMPTION", "Energy since the driver was loaded, in mJ"),
	  RMT_ENERGY_COUNTER_MJ },
	{ DEVICE("GPU_UTIL", "Use of the GPU, in %"), RMT_GPU_UTILIZATION_PERCENT },
	{ DEVICE("MEM_COPY_UTIL", "Use of the memory, in %"), RMT_MEM_UTILIZATION_PERCENT },
	{ DEVICE("ENC_UTIL", "Use of the encoders, in %"), RMT_NVENC_UTILIZATION_PERCENT },
	{ DEVICE("DEC_UTIL", "Use of the decoders, in %"), RMT_NVDEC_UTILIZATION_PERCENT },
	{ DEVICE("FB_USED", "Video memory in use, in MiB"), RMT_MEM_USED_BYTES, UNIT_NONE, true },
	{ DEVICE("FB_FREE", "Free video memory, in MiB"), RMT_MEM_FREE_BYTES, UNIT_NONE, true },
	{ DEVICE("FB_RESERVED", "Reserved video memory, in MiB"), RMT_MEM_RESERVED_BYTES, UNIT_NONE,
	  true },
	{ DEVICE_COUNTER("PCIE_REPLAY_COUNTER", "PCIe packets sent again"), RMT_PCIE_REPLAYS },
	{ DEVICE_COUNTER("CORRECTABLE_REMAPPED_ROWS", "Rows replaced after corrected errors"),
	  RMT_REMAPPED_ROWS_CORRECTED },
	{ DEVICE_COUNTER("UNCORRECTABLE_REMAPPED_ROWS", "Rows replaced after uncorrected errors"),
	  RMT_REMAPPED_ROWS_UNCORRECTED },
	{ DEVICE("ROW_REMAP_FAILURE", "A row could not be replaced"), RMT_REMAP_FAILED },
	{ { "DCGM_FI_PROF_PCIE_TX_BYTES", "PCIe traffic from the GPU, in bytes a second" },
	  RMT_PCIE_TX_KBPS,
	  UNIT_KILOBYTES_PER_SECOND },
	{ { "DCGM_FI_PROF_PCIE_RX_BYTES", "PCIe traffic to the GPU, in bytes a second" },
	  RMT_PCIE_RX_KBPS,
	  UNIT_KILOBYTES_PER_SECOND },
};

struct label_list dcgm_labels(const struct gpu *gpu, const char *driver_version)
{
	char index[16];
	char bus_id[32];
	char device[24] = "";
	const char *host = server.host_name;
	text_format(index, sizeof(index), "%d", gpu->index);
	text_format(bus_id, sizeof(bus_id), "%08" PRIX32 ":%02X:%02X.%X", gpu->address.domain,
		    gpu->address.bus, gpu->address.device, gpu->address.function);
	if (gpu->minor >= 0)
		text_format(device, sizeof(device), "nvidia%d", gpu->minor);
	/* The host's label was renamed, and dashboards use either. */
	return labels_of(LABELS("gpu", index, "UUID", gpu->uuid, "pci_bus_id", bus_id, "device",
				device, "modelName", gpu->name, "Hostname", host, "hostname", host,
				"DCGM_FI_DRIVER_VERSION", driver_version));
}

/* A GPU's readings are a job's only while it has the GPU to itself, and likewise a container's. */
static struct label_list labels_of_owner(const struct job_book *book)
{
	const struct workload *owner = NULL;
	struct label_list labels = NO_LABELS;
	for (size_t i = 0; i < book->count; i++) {
		const struct workload *workload = &book->jobs[i].workload;
		if (!*workload->job && !*workload->pod)
			continue;
		if (owner && workload_compare_owners(owner, workload) != 0)
			return NO_LABELS;
		labels = book->jobs[i].dcgm_labels;
		const char *container = owner ? strstr(labels.text, ",container=\"") : NULL;
		if (container)
			labels.length = container + 1 - labels.text;
		owner = workload;
	}
	return labels;
}

static void put_last_xid(struct exposition *out, const struct gpu_snapshot *gpu,
			 struct label_list labels, struct label_list owner)
{
	const struct xid_count *last = NULL;
	for (const struct xid_count *xid = gpu->xids; xid < gpu->xids + gpu->xid_count; xid++)
		if (xid->count && (!last || xid->last_time >= last->last_time))
			last = xid;
	char code[16];
	char more[2048];
	text_format(code, sizeof(code), "%" PRIu32, last ? last->code : 0);
	struct label_list own = labels_of(LABELS(
		"err_code", code, "err_msg", last ? xid_meaning(last->code).summary : "No Error"));
	text_format(more, sizeof(more), "%s%.*s", own.text ? own.text : "", (int)owner.length,
		    owner.text);
	exposition_put(out, labels, SPELLED(more), UNIT_NONE, last ? last->code : 0);
	labels_free(own);
}

void dcgm_put(struct exposition *out, const struct observations *seen)
{
	const struct snapshot *snapshot = &seen->snapshot;
	struct label_list owners[RMT_MAX_GPUS] = { 0 };
	for (size_t i = 0; i < snapshot->gpu_count; i++)
		owners[i] = labels_of_owner(&seen->records[i].jobs);
	for (const struct translation *row = translations; row < translations + COUNT(translations);
	     row++) {
		const struct field field = { .type = FIELD_SIGNED, .unit = row->unit };
		exposition_begin(out, row->family);
		for (size_t i = 0; i < snapshot->gpu_count; i++) {
			const struct rmt_reading *reading = &snapshot->gpus[i].reading;
			int64_t value = reading->value[row->field];
			if (!reading->gap[row->field])
				exposition_put_field(
					out, seen->records[i].dcgm_labels, owners[i], &field,
					row->in_mebibytes ? value / (int64_t)MIB : value);
		}
	}
	exposition_begin(out, (struct family)DEVICE("XID_ERRORS", "The latest Xid, or 0"));
	for (size_t i = 0; snapshot->knows_xids && i < snapshot->gpu_count; i++)
		put_last_xid(out, &snapshot->gpus[i], seen->records[i].dcgm_labels, owners[i]);
}
