// SPDX-License-Identifier: MIT
#include "lib/telemetry/rm_source.h"

#include <string.h>

#include "lib/gpu/labels.h"
#include "lib/gpu/mig.h"

static enum rmt_status prepare_for_mig(struct rm_source *source, struct rmt_error *err)
{
	field_set needs_monitor = MEMORY_FIELDS | BAR1_FIELDS | FIELD(MEM_SHARED_WITH_SYSTEM);
	field_set wanted = source->request.fields;
	bool is_enabled = false;
	enum rmt_status status = RMT_OK;
	if (any_field(wanted & (needs_monitor | UTILIZATION_FIELDS |
				FIELDS(MIG_INSTANCES, COMPUTE_CAPABILITY))))
		status = mig_is_enabled(&source->device, &is_enabled, err);
	if (status && status != RMT_ERR_NOT_SUPPORTED)
		source->mig = MIG_UNKNOWN;
	else
		source->mig = is_enabled ? MIG_ON : MIG_OFF;
	if (!status_is_sickness(status) && source->mig != MIG_OFF &&
	    any_field(wanted & needs_monitor))
		status = mig_become_monitor(&source->device, err);
	return status_is_sickness(status) ? status : RMT_OK;
}

/* A vGPU guest has no page, so the driver is asked only if there is none. */
static bool is_vgpu_guest(const struct rm_source *source)
{
	bool matters = any_field(source->request.fields & (HOST_ONLY_FIELDS | detail_set())) ||
		       source->request.labels & detail_labels;
	return matters && !source->page_mapping.address &&
	       virtualization_is(&source->device, VGPU_GUEST);
}

enum rmt_status rm_source_open(struct rm_source *source, const struct gpu *gpu,
			       struct rm_request request, struct rmt_error *err)
{
	memset(source, 0, sizeof(*source));
	source->request = request;
	source->address = gpu->address;
	source->page.gpu_id = gpu->gpu_id;
	memset(source->page.gaps, RMT_GAP_NO_SOURCE, sizeof(source->page.gaps));
	enum rmt_status status =
		rm_device_open(&source->device, gpu->gpu_id, gpu->minor, request.watch, err);
	if (status)
		return status;
	struct rmt_error *failure = &source->page_error;
	status = prepare_for_mig(source, failure);
	if (!status)
		status = page_open(source, failure);
	failure->status = status;
	if (status)
		page_close(source);
	if (!status_is_sickness(status)) {
		source->is_vgpu_guest = is_vgpu_guest(source);
		return RMT_OK;
	}
	if (err)
		*err = *failure;
	rm_source_close(source);
	return status;
}

void rm_source_close(struct rm_source *source)
{
	page_close(source);
	rm_device_close(&source->device);
}
