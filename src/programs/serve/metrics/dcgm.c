// SPDX-License-Identifier: MIT
#include "programs/serve/metrics/dcgm.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/server.h"

/* What DCGM takes from profiling counters is left out, but for PCIe traffic, which we measure. */
static const struct translation {
	struct family family;
	enum rmt_field field;
	enum field_unit unit; /* only for its factor */
	bool in_mebibytes;
} translations[] = {
#define DCGM(...) __VA_ARGS__
#define ROW(field, name, position, metric, role, help, ...)                      \
	[position] = { { "DCGM_FI_" metric, help, ROLE_##role == ROLE_COUNTER }, \
		       field,                                                    \
		       __VA_ARGS__ },
#include "lib/telemetry/field_table.h"
};

struct label_list dcgm_labels(const struct gpu *gpu, const char *driver_version)
{
	char bus_id[32];
	char device[24] = "";
	const char *host = server.host_name;
	text_format(bus_id, sizeof(bus_id), "%08" PRIX32 ":%02X:%02X.%X", gpu->address.domain,
		    gpu->address.bus, gpu->address.device, gpu->address.function);
	if (gpu->minor >= 0)
		text_format(device, sizeof(device), "nvidia%d", gpu->minor);
	/* The host's label was renamed, and dashboards use either. */
	return labels_of(LABELS("gpu", formatted("%d", gpu->index).text, "UUID", gpu->uuid,
				"pci_bus_id", bus_id, "device", device, "modelName", gpu->name,
				"Hostname", host, "hostname", host, "DCGM_FI_DRIVER_VERSION",
				driver_version));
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
	exposition_begin(out, (struct family){ "DCGM_FI_DEV_XID_ERRORS", "The latest Xid, or 0" });
	for (size_t i = 0; snapshot->knows_xids && i < snapshot->gpu_count; i++)
		put_last_xid(out, &snapshot->gpus[i], seen->records[i].dcgm_labels, owners[i]);
}
