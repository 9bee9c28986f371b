// SPDX-License-Identifier: MIT
/* A GPU's users as NVML lists them, for where RM cannot be asked. */
#include <limits.h>

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/gpu/users.h"
#include "lib/vendor/nvml_call.h"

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
	struct mig_mode mode;
	mig_ask_nvml_for_mode(nvml, device, &mode);
	out->has_mig = mode.is_on;
	int result = add_compute_lists(nvml, device, out);
	if (result == NVML_DENIED && out->has_mig)
		result = add_lists_of_instances(nvml, device, out);
	if (result != NVML_OK)
		return nvml_list_failure(err, "processes", result);
	/* A GPU that cannot draw refuses this. */
	result = out->has_mig ? NVML_OK
			      : add_list(nvml->list_graphics_processes, device, false, out);
	return result == NVML_OK || result == NVML_UNSUPPORTED
		       ? RMT_OK
		       : nvml_list_failure(err, "processes", result);
}
