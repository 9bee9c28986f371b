// SPDX-License-Identifier: MIT
/* The GSP's controls, and the vGPUs of a host that has any. */
#include "lib/host/firmware.h"

#include <inttypes.h>
#include <string.h>

#include "features/gsp/profiling.h"
#include "features/selftest/check.h"
#include "lib/base/util.h"
#include "lib/gpu/gsp.h"
#include "lib/gpu/vgpu_guests.h"

#define PROFILE_TIME (100 * MILLISECOND)
/* Between the driver's clock and our own. */
#define CLOCK_SLACK (10 * MILLISECOND)

static enum rmt_status check_gsp_firmware(const struct probe *probe)
{
	const struct rm_device *device = probe->device;
	struct gsp_features features;
	struct gsp_heap heap;
	struct firmware_file file;
	const char *name = NULL;
	if (gsp_read_features(device, &features, probe->err) ||
	    gsp_read_heap(device, &heap, probe->err) || gsp_file_name(device, &name, probe->err))
		return probe->err->status;
	note(probe, "version=%s features=%s heap_total=%" PRIu64 " heap_used=%" PRIu64,
	     features.version, features.names, heap.total_bytes, heap.used_bytes);
	if (!heap.used_bytes || heap.used_bytes > heap.total_bytes)
		return conclude(probe, CHECK_FAIL, "its heap's figures do not add up");
	if (strcmp(features.version, device->rm.version) != 0)
		return conclude(probe, CHECK_FAIL, "firmware %s runs under driver %s",
				features.version, device->rm.version);
	enum rmt_status status = firmware_find(device->rm.version, name, &file, probe->err);
	note(probe, "file=%s file_version=%s", file.path, file.version);
	if (status == RMT_ERR_NOT_FOUND || status == RMT_ERR_NOT_SUPPORTED ||
	    status == RMT_ERR_NO_PERMISSION)
		return conclude(probe, CHECK_PASS, "%s runs; %s cannot be read here",
				features.version, name);
	if (status)
		return status;
	bool matches = strcmp(features.version, file.version) == 0;
	return conclude(probe, matches ? CHECK_PASS : CHECK_FAIL, "%s runs, %s %s is %s",
			features.version, matches ? "and" : "but", name, file.version);
}

const struct check gsp_firmware_check = { "gsp_firmware", check_gsp_firmware, .opens_gpu = true };

static enum rmt_status skip_if_unprivileged(const struct probe *probe)
{
	if (probe->err->status == RMT_ERR_NO_PERMISSION)
		return conclude(probe, CHECK_SKIP, "it needs CAP_SYS_ADMIN");
	return probe->err->status;
}

static enum rmt_status check_gsp_history(const struct probe *probe)
{
	const struct abi *abi = probe->device->rm.abi;
	struct gsp_features features;
	struct rpc_history history;
	int64_t began = clock_wall();
	if (gsp_read_features(probe->device, &features, probe->err) ||
	    gsp_read_history(probe->device, &history, probe->err))
		return skip_if_unprivileged(probe);
	const struct rpc_ring *calls = &history.calls;
	note(probe, "calls=%zu events=%zu", calls->count, history.events.count);
	for (const struct rpc_entry *call = calls->entries; call < calls->entries + calls->count;
	     call++) {
		if (call->function != abi_const(abi, "NV_VGPU_MSG_FUNCTION_GSP_RM_CONTROL") ||
		    call->data[0] != abi_control(abi, "NV2080_CTRL_CMD_GSP_GET_FEATURES")->id)
			continue;
		note(probe, "newest_function=%u start_us=%" PRIu64 " ours_us=%" PRId64,
		     calls->entries[0].function, call->start_us, began / MICROSECOND);
		return conclude(probe, CHECK_PASS, "it shows our call, which took %" PRId64 " us",
				(int64_t)(call->end_us - call->start_us));
	}
	/* The driver may have answered from its cache, or others may have pushed the call out. */
	return calls->count ? conclude(probe, CHECK_PASS, "it holds %zu calls, but not ours",
				       calls->count)
			    : conclude(probe, CHECK_FAIL, "it is empty, though we have made calls");
}

const struct check gsp_history_check = { "gsp_history", check_gsp_history, .opens_gpu = true };

static enum rmt_status check_gsp_wpr(const struct probe *probe)
{
	struct gsp_features features;
	struct wpr wpr;
	if (gsp_read_features(probe->device, &features, probe->err) ||
	    gsp_read_wpr(probe->device, &wpr, probe->err))
		return skip_if_unprivileged(probe);
	for (size_t i = wpr.is_from_registers ? 1 : 0; i < COUNT(wpr.regions); i++)
		note(probe, "wpr%zu=0x%" PRIx64 "-0x%" PRIx64, i + 1, wpr.regions[i].start,
		     wpr.regions[i].end);
	if (!wpr.regions[1].end)
		return conclude(probe, CHECK_FAIL, "firmware runs, but WPR2 reads as not set up");
	return conclude(probe, CHECK_PASS, "WPR2 has %s, by the %s",
			size_text(wpr.regions[1].end - wpr.regions[1].start).text,
			wpr.is_from_registers ? "registers" : "control");
}

const struct check gsp_wpr_check = { "gsp_wpr", check_gsp_wpr, .opens_gpu = true };

static enum rmt_status check_rpc_profiler(const struct probe *probe)
{
	struct rpc_summary summary;
	enum rmt_status status = profile_rpcs(PROFILE_TIME, &summary, probe->err);
	if (status == RMT_ERR_BUSY)
		return conclude(probe, CHECK_SKIP, "another rmtool is using it");
	if (status)
		return status;
	note(probe, "calls=%" PRIu64 " elapsed_ns=%" PRIu64, summary.all_calls.count,
	     summary.calls.covered_ns);
	if (summary.calls.covered_ns < PROFILE_TIME - CLOCK_SLACK)
		return conclude(probe, CHECK_FAIL, "it says that it ran for less than it did");
	return conclude(probe, CHECK_PASS, "it saw %" PRIu64 " calls in %" PRIu64 " ms, and is off",
			summary.all_calls.count, summary.calls.covered_ns / MILLISECOND);
}

const struct check rpc_profiler_check = {
	"rpc_profiler",	 check_rpc_profiler, PROFILE_TIME,
	.of_host = true, .is_active = true,  .needs_one_gpu = true
};

static enum rmt_status compare_vgpus(const struct probe *probe, const struct vgpu_layout *layout,
				     const struct nvml *nvml)
{
	struct vgpu_guests guests = { 0 };
	nvml_device device = NULL;
	if (nvml_find(nvml, probe->gpu->uuid, &probe->gpu->address, &device, probe->err) ||
	    vgpu_guests_read(nvml, device, &guests, probe->err))
		return probe->err->status;
	for (const struct vgpu_guest *guest = guests.items; guest < guests.items + guests.count;
	     guest++) {
		size_t i = 0;
		while (i < layout->device_count && layout->devices[i].type_id != guest->type_id)
			i++;
		note(probe, "guest.%u.type=%u", guest->instance, guest->type_id);
		if (i == layout->device_count)
			return conclude(probe, CHECK_FAIL,
					"NVML has a vGPU of type %u, and sysfs has none",
					guest->type_id);
	}
	return conclude(probe, CHECK_PASS, "sysfs has the type of each of NVML's %zu vGPUs",
			guests.count);
}

static enum rmt_status check_vgpu(const struct probe *probe)
{
	struct vgpu_layout layout = { 0 };
	struct nvml nvml;
	vgpu_read_layout(probe->gpu->address, &layout);
	note(probe, "functions=%u/%u devices=%zu creatable_types=%zu", layout.enabled_functions,
	     layout.total_functions, layout.device_count, layout.type_count);
	if (!layout.device_count)
		return conclude(probe, CHECK_SKIP, "it has no SR-IOV function or mediated device");
	if (nvml_load(&nvml, probe->err))
		return conclude(probe, CHECK_SKIP, "there is no NVML to compare sysfs with");
	probe->watch->notify(probe->watch->context, true);
	enum rmt_status status = nvml_start(&nvml, probe->err);
	probe->watch->notify(probe->watch->context, false);
	if (status)
		return status;
	status = compare_vgpus(probe, &layout, &nvml);
	nvml_stop(&nvml);
	return status;
}

const struct check vgpu_check = { "vgpu", check_vgpu, .touches_all_gpus = true };
