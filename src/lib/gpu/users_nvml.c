// SPDX-License-Identifier: MIT
/* What only NVML tells of a GPU's users: MIG devices, and processes where RM cannot be asked. */
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/users.h"
#include "lib/vendor/nvml_call.h"

static enum rmt_status refusal(struct rmt_error *err, const char *what, int result)
{
	return fail(err, nvml_status_of(result), "NVML cannot list its %s: %s (code %d)", what,
		    nvml_result_name(result), result);
}

static int read_mig_mode(const struct nvml *nvml, nvml_device device, bool *has_mig)
{
	unsigned current = 0;
	unsigned pending = 0;
	int result = nvml_call(nvml, nvmlDeviceGetMigMode, device, &current, &pending);
	*has_mig = result == NVML_OK && current;
	return result == NVML_UNSUPPORTED || result == NVML_NO_FUNCTION ? NVML_OK : result;
}

static int add_list(nvml_process_lister *list, nvml_device device, bool is_compute,
		    struct gpu_users *users)
{
	struct nvml_process processes[MAX_PROCESSES];
	unsigned count = COUNT(processes);
	int result = list ? list(device, &count, processes) : NVML_NO_FUNCTION;
	size_t total = users->count;
	for (size_t i = 0; result == NVML_OK && i < MIN(count, COUNT(processes)); i++) {
		const struct nvml_process *process = &processes[i];
		bool knows_memory = process->memory != ULLONG_MAX;
		struct gpu_user *user = users_find(users, process->pid);
		if (!user && total == COUNT(users->items))
			continue;
		if (!user) {
			user = &users->items[total++];
			*user = (struct gpu_user){
				.pid = process->pid,
				.gpu_instance =
					users->has_mig ? process->gpu_instance : NO_MIG_INSTANCE,
				.compute_instance = users->has_mig ? process->compute_instance
								   : NO_MIG_INSTANCE,
				.memory_gap = knows_memory ? RMT_GAP_NONE : RMT_GAP_NOT_SUPPORTED,
				.memory_bytes = knows_memory ? process->memory : 0,
				.utilization_gap = RMT_GAP_NO_SOURCE,
			};
		}
		user->is_compute |= is_compute;
		user->is_graphics |= !is_compute;
	}
	users->count = total;
	users_sort(users);
	return result;
}

/* MPS's clients have a list of their own, which older GPUs lack. The rest are good without it. */
static int add_compute_lists(const struct nvml *nvml, nvml_device device, struct gpu_users *out)
{
	int result = add_list(nvml->list_compute_processes, device, true, out);
	if (result == NVML_OK)
		add_list(nvml->list_mps_clients, device, true, out);
	return result;
}

/* One who may not see the whole GPU may still see some of its instances. */
static int add_lists_of_instances(const struct nvml *nvml, nvml_device device,
				  struct gpu_users *out)
{
	int result = NVML_DENIED;
	for (unsigned index = 0; index < MAX_MIG_DEVICES; index++) {
		nvml_device handle = NULL;
		if (!nvml_call_unrecorded(nvml, nvmlDeviceGetMigDeviceHandleByIndex, device, index,
					  &handle) &&
		    !add_compute_lists(nvml, handle, out))
			result = NVML_OK;
	}
	return result;
}

enum rmt_status users_read_nvml(const struct nvml *nvml, nvml_device device, struct gpu_users *out,
				struct rmt_error *err)
{
	out->count = 0;
	out->origin = RMT_FROM_NVML;
	/* Without the mode, the processes are still worth having. */
	read_mig_mode(nvml, device, &out->has_mig);
	int result = add_compute_lists(nvml, device, out);
	if (result == NVML_DENIED && out->has_mig)
		result = add_lists_of_instances(nvml, device, out);
	if (result != NVML_OK)
		return refusal(err, "processes", result);
	/* A GPU that cannot draw refuses this. */
	result = out->has_mig ? NVML_OK
			      : add_list(nvml->list_graphics_processes, device, false, out);
	return result == NVML_OK || result == NVML_UNSUPPORTED ? RMT_OK
							       : refusal(err, "processes", result);
}

static void describe(const struct nvml *nvml, nvml_device handle, struct mig_device *out)
{
	static const char marker[] = "MIG ";
	char name[96] = "";
	struct nvml_memory memory = { 0 };
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetGpuInstanceId, handle, &out->gpu_instance))
		out->gpu_instance = NO_MIG_INSTANCE;
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetComputeInstanceId, handle,
				 &out->compute_instance))
		out->compute_instance = NO_MIG_INSTANCE;
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetUUID, handle, out->uuid, sizeof(out->uuid)))
		out->uuid[0] = '\0';
	out->uuid[sizeof(out->uuid) - 1] = '\0';
	/* As in "NVIDIA A100-SXM4-80GB MIG 1g.10gb". */
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetName, handle, name, sizeof(name)))
		name[0] = '\0';
	name[sizeof(name) - 1] = '\0';
	const char *profile = strstr(name, marker);
	text_copy(out->profile, sizeof(out->profile), profile ? profile + strlen(marker) : "");
	out->knows_memory =
		nvml_call_unrecorded(nvml, nvmlDeviceGetMemoryInfo, handle, &memory) == NVML_OK;
	out->used_bytes = memory.used;
	out->total_bytes = memory.total;
}

enum rmt_status mig_devices_read(const struct nvml *nvml, nvml_device device,
				 struct mig_devices *out, struct rmt_error *err)
{
	unsigned slots = 0;
	bool has_mig = false;
	out->count = 0;
	int result = read_mig_mode(nvml, device, &has_mig);
	if (has_mig)
		result = nvml_call_unrecorded(nvml, nvmlDeviceGetMaxMigDeviceCount, device, &slots);
	if (result != NVML_OK)
		return refusal(err, "MIG devices", result);
	for (unsigned index = 0; index < MIN(slots, COUNT(out->items)); index++) {
		nvml_device handle = NULL;
		result = nvml_call_unrecorded(nvml, nvmlDeviceGetMigDeviceHandleByIndex, device,
					      index, &handle);
		/* The slot is empty, or another container's. */
		if (result == NVML_NOT_FOUND || result == NVML_DENIED)
			continue;
		if (result != NVML_OK)
			return refusal(err, "MIG devices", result);
		out->items[out->count] = (struct mig_device){ .index = index };
		describe(nvml, handle, &out->items[out->count++]);
	}
	return RMT_OK;
}

const struct mig_device *mig_device_of(const struct mig_devices *devices,
				       const struct gpu_user *user)
{
	for (size_t i = 0; user->gpu_instance != NO_MIG_INSTANCE && i < devices->count; i++) {
		const struct mig_device *device = &devices->items[i];
		if (device->gpu_instance == user->gpu_instance &&
		    device->compute_instance == user->compute_instance)
			return device;
	}
	return NULL;
}
