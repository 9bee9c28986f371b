// SPDX-License-Identifier: MIT
/* Whether the driver and the GPU answer at all, and how fast. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

#include "features/selftest/check.h"
#include "lib/base/privilege.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/engine.h"
#include "lib/gpu/labels.h"
#include "lib/gpu/mig.h"
#include "lib/host/files.h"

static enum rmt_status check_driver(const struct probe *probe)
{
	struct utsname system = { 0 };
	char text[512];
	uname(&system);
	host_read("/proc/driver/nvidia/version", text, sizeof(text));
	note(probe, "rmtool=" RMTOOL_VERSION " kernel=%s machine=%s", system.release,
	     system.machine);
	note(probe, "cap_sys_admin=%d open_module=%d", is_administrator(),
	     strstr(text, "Open Kernel Module") != NULL);
	struct rm rm;
	enum rmt_status status = rm_open(&rm, probe->err);
	if (status)
		return status;
	note(probe, "driver=%s table=%s", rm.version, rm.abi ? rm.abi->tag : "none");
	/* Any call to RM wakes a GPU that sleeps while it is open. */
	bool may_call = rm.abi;
	for (size_t i = 0; i < probe->inventory->count; i++)
		may_call &= probe->inventory->gpus[i].state != RMT_STATE_ASLEEP;
	status = may_call ? rm_connect(&rm, probe->err) : RMT_OK;
	rm_close(&rm);
	if (status)
		return status;
	if (!rm.abi)
		return conclude(probe, CHECK_PASS,
				"%s is older than every table; NVML alone serves", rm.version);
	return conclude(probe, CHECK_PASS, "%s, read with the table of %s%s", rm.version,
			rm.abi->tag, rm.tested ? "" : ", which is of another branch");
}

const struct check driver_check = { "driver", check_driver, .of_host = true };

static enum rmt_status check_listing(const struct probe *probe)
{
	struct gpu gpu = *probe->gpu;
	gpu_identify(&gpu);
	note(probe, "minor=%d gpu_id=0x%x pci_id=%04x:%04x can_suspend=%d has_uuid=%d", gpu.minor,
	     gpu.gpu_id, gpu.vendor_id, gpu.device_id, gpu.can_suspend, *gpu.uuid != '\0');
	enum rmt_status status = gpu_explain_state(&gpu, probe->err);
	return status ? status
		      : conclude(probe, CHECK_PASS, "%s is /dev/nvidia%d",
				 *gpu.name ? gpu.name : "it", gpu.minor);
}

const struct check listing_check = { "listing", check_listing };

/* The node stays open, since without persistence each later check would start the GPU anew. */
static enum rmt_status check_open(const struct probe *probe)
{
	const struct gpu *gpu = probe->gpu;
	bool was_running = rm_gpu_is_running(gpu->gpu_id);
	struct rm_device device;
	int64_t began = clock_now();
	enum rmt_status status =
		rm_device_open(&device, gpu->gpu_id, gpu->minor, probe->watch, probe->err);
	int64_t took = clock_now() - began;
	note(probe, "was_running=%d open_us=%" PRId64, was_running, took / MICROSECOND);
	if (status)
		return status;
	rm_close(&device.rm);
	return conclude(probe, CHECK_PASS, "%s in %.1f ms", was_running ? "opened" : "started",
			(double)took / MILLISECOND);
}

const struct check open_check = { "open", check_open, .needs_rm = true };

static enum rmt_status check_identity(const struct probe *probe)
{
	struct gpu gpu = *probe->gpu;
	struct labels labels;
	labels_clear(&labels, RMT_GAP_NO_SOURCE);
	if (labels_read(probe->device, ALL_LABELS & ~detail_labels, &labels, probe->err))
		return probe->err->status;
	gpu_identify(&gpu);
	const char *listed[LABEL_COUNT] = {
		[LABEL_UUID] = gpu.uuid, [LABEL_NAME] = gpu.name, [LABEL_VBIOS] = gpu.vbios
	};
	conclude(probe, CHECK_PASS, "RM and procfs give the same UUID, name and VBIOS");
	FOR_EACH_BIT(label, ALL_LABELS & ~detail_labels) {
		enum rmt_gap gap = labels.gap[label];
		bool is_private = private_labels & BIT(label);
		note(probe, "%s=\"%s\"", label_names[label],
		     gap	  ? rmt_gap_name(gap)
		     : is_private ? "present"
				  : labels.text[label]);
		if (gap == RMT_GAP_READ_ERROR || (gap && label == LABEL_UUID))
			conclude(probe, CHECK_FAIL, "RM gives no %s (%s)", label_names[label],
				 rmt_gap_name(gap));
		else if (!gap && listed[label] && *listed[label] &&
			 strcasecmp(listed[label], labels.text[label]) != 0)
			conclude(probe, CHECK_FAIL, "RM and procfs differ on the %s",
				 label_names[label]);
	}
	return RMT_OK;
}

const struct check identity_check = { "identity", check_identity, .opens_gpu = true };

static enum rmt_status time_control(const struct probe *probe, const char *name, int64_t *median)
{
	int64_t times[21];
	struct rm_control control;
	for (size_t i = 0; i < COUNT(times); i++) {
		rm_control_prepare(&control, &probe->device->rm, name);
		int64_t began = clock_now();
		enum rmt_status status =
			rm_control_send(&control, probe->device->subdevice, probe->err);
		times[i] = clock_now() - began;
		if (status)
			return status;
	}
	*median = median_of(times, COUNT(times));
	note(probe, "%s.least_ns=%" PRId64 " %s.median_ns=%" PRId64, name, times[0], name, *median);
	return RMT_OK;
}

static enum rmt_status check_control_times(const struct probe *probe)
{
	const char *routed = "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE";
	/* 535 lacks it. Like it, this one takes no input, and the kernel never caches its reply. */
	if (!abi_control(probe->device->rm.abi, routed))
		routed = "NV2080_CTRL_CMD_GSP_GET_RM_HEAP_STATS";
	int64_t kernel = 0;
	int64_t firmware = 0;
	if (time_control(probe, "NV2080_CTRL_CMD_GPU_GET_ID", &kernel) ||
	    time_control(probe, routed, &firmware))
		return probe->err->status;
	return conclude(probe, CHECK_PASS,
			"a control takes %.1f us in the kernel, and %.1f us in the firmware",
			(double)kernel / MICROSECOND, (double)firmware / MICROSECOND);
}

const struct check control_times_check = { "control_times", check_control_times, SECOND,
					   .opens_gpu = true };

static enum rmt_status check_engines(const struct probe *probe)
{
	struct engine engines[MAX_ENGINES];
	struct class_list classes;
	size_t count = 0;
	bool has_mig = false;
	mig_is_enabled(probe->device, &has_mig, NULL);
	if (gpu_classes(probe->device, &classes, probe->err))
		return probe->err->status;
	char list[1000] = "";
	for (size_t i = 0; i < classes.count; i++)
		text_append(list, sizeof(list), "%s%x", i ? "," : "", classes.ids[i]);
	note(probe, "mig=%d classes=%s", has_mig, list);
	if (has_mig)
		return conclude(probe, CHECK_SKIP,
				"MIG is on, and RM hides the instances' engines");
	enum rmt_status status = engines_list(probe->device, engines, &count, probe->err);
	for (size_t i = 0; !status && i < count; i++) {
		status = engine_classes(probe->device, &engines[i], &classes, probe->err);
		note(probe, "%s%d.classes=%zu", engine_kind_names[engines[i].kind],
		     engines[i].instance, classes.count);
	}
	if (status)
		return status;
	bool has_graphics = count && engines[0].kind == ENGINE_GR;
	return conclude(probe, has_graphics ? CHECK_PASS : CHECK_FAIL, "%zu engines%s", count,
			has_graphics ? "" : ", but no graphics engine");
}

const struct check engines_check = { "engines", check_engines, .opens_gpu = true };
