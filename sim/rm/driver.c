// SPDX-License-Identifier: MIT
/* The entry points through which the supervisor calls the simulated driver. */
#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/drivers.h"
#include "sim/machine/host/module.h"
#include "sim/machine/host/power.h"
#include "sim/rm/close.h"
#include "sim/rm/controls/control.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/open.h"
#include "sim/rm/core/os_events.h"
#include "sim/rm/driver.h"
#include "sim/rm/escapes.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/objects/mapping.h"
#include "sim/rm/page/layout.h"
#include "sim/rm/page/page.h"
#include "sim/rm/stop.h"
#include "sim/rm/uvm.h"
#include "sim/rm/work/work.h"

static struct drv_model *model_of(struct sim_driver *driver)
{
	return (struct drv_model *)driver;
}

static struct drv_call start_call(struct sim_driver *driver, struct sim_caller *caller,
				  struct drv_file *file)
{
	struct drv_model *model = model_of(driver);
	return (struct drv_call){ .model = model,
				  .abi = model->abi,
				  .caller = caller,
				  .now_ns = sim_now_ns(),
				  .file = file };
}

static bool is_capability(const struct sim_file *file)
{
	return file->node.kind == SIM_NODE_MIG_CONFIG || file->node.kind == SIM_NODE_MIG_MONITOR;
}

static int on_open(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		   int flags)
{
	struct drv_call call = start_call(driver, caller, NULL);
	return drv_file_open(&call, file, flags);
}

/* The driver asks on every call, so a thread that has the capability can set it aside. */
static bool has_dropped_admin(const struct sim_caller *caller)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, caller->thread };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return !syscall(SYS_capget, &header, sets) &&
	       sets[0].permitted & ~sets[0].effective & BIT(CAP_SYS_ADMIN);
}

/* A capability's node can only be opened and closed (nv-caps.c). */
static int on_ioctl(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		    uint32_t request, uint64_t argument)
{
	struct drv_call call = start_call(driver, caller, file->state);
	if (is_capability(file))
		return -ENOTTY;
	caller->admin = caller->admin && !has_dropped_admin(caller);
	/* What happened before this call comes before it. */
	drv_firmware_follow(call.model, call.now_ns);
	drv_events_follow_log(call.model);
	drv_work_tick(call.model, call.now_ns);
	if (file->node.kind == SIM_NODE_UVM)
		return drv_uvm_ioctl(&call, request, argument);
	return drv_ioctl(&call, request, argument);
}

static int on_mmap(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		   const struct sim_mmap *request)
{
	struct drv_call call = start_call(driver, caller, file->state);
	return is_capability(file) ? -ENODEV : drv_mmap(&call, request);
}

static void on_close(struct sim_driver *driver, struct sim_file *file)
{
	drv_file_close(model_of(driver), file->state);
	drv_firmware_follow(model_of(driver), sim_now_ns());
}

static bool is_file_of(const char *path, const struct sim_gpu *gpu, const char *name)
{
	char address[SIM_ADDRESS_SIZE], ending[64];
	text_format(ending, sizeof(ending), "/gpus/%s/%s", sim_address_text(gpu->address, address),
		    name);
	return text_ends_with(path, ending);
}

/* Two of a GPU's files in /proc take RM's API lock, and one asks the GPU (nv-procfs.c). */
static int on_host_file(struct sim_driver *driver, struct sim_caller *caller, const char *path)
{
	struct drv_call call = start_call(driver, caller, NULL);
	struct sim_machine *machine = call.model->machine;
	for (uint32_t i = 0; strstr(path, "/gpus/") && i < machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &machine->gpus[i];
		bool asks_gpu = is_file_of(path, gpu, "information");
		if (!asks_gpu && !is_file_of(path, gpu, "power"))
			continue;
		if (drv_take_locks(&call, ABI_API_LOCK_WRITE, ABI_GPU_LOCKS_NONE, gpu) ||
		    (asks_gpu && gpu->state.hung))
			return drv_hold(&call);
	}
	sim_host_file_opened(machine, path);
	return 0;
}

static uint64_t on_tick(struct sim_driver *driver, uint64_t now_ns)
{
	drv_firmware_follow(model_of(driver), now_ns);
	drv_events_follow_log(model_of(driver));
	drv_os_events_tick(model_of(driver));
	uint64_t work_ns = drv_work_tick(model_of(driver), now_ns);
	uint64_t start_ns = drv_opens_tick(model_of(driver), now_ns);
	drv_gpus_tick(model_of(driver), now_ns);
	uint64_t poll_ns = drv_pages_tick(model_of(driver), now_ns);
	return MIN(work_ns, MIN(start_ns, poll_ns));
}

static void write_stats(struct sim_driver *driver, FILE *out)
{
	const struct drv_model *model = model_of(driver);
	const struct {
		const char *name;
		uint64_t count;
	} totals[] = {
		{ "module_loads", model->machine->stats.module_loads },
		{ "cold_starts", model->machine->stats.cold_starts },
		{ "wakeups", model->machine->stats.wakeups },
		{ "all_gpu_lock_calls", model->machine->stats.all_gpu_lock_calls },
		{ "unbinds_waiting", sim_unbinds_waiting(model->machine) },
		{ "refused_controls", model->refused_controls },
		{ "objects_left", model->object_count },
		{ "cpu_mappings", model->cpu_mapping_count },
		{ "gpu_mappings", model->gpu_mapping_count },
		{ "video_bytes", model->video_bytes },
		{ "system_bytes", model->system_bytes },
		{ "privileged_channels", model->privileged_channel_count },
		{ "fail_call_fired", model->machine->faults.call_failed },
		{ "doorbells", model->doorbell_count },
		{ "unordered_doorbells", model->unordered_doorbell_count },
		{ "copy_launches", model->copy_count },
		{ "copied_bytes", model->copied_bytes },
		{ "fail_copy_fired", model->machine->faults.copy_failed },
		{ "rpcs", model->rpc_count },
		{ "rpc_profiler_on", model->profiler.on },
		{ "rpc_profiler_entries", model->profiler.count },
		{ "rpc_profiler_races", model->profiler.races },
		{ "wpr_number_misused", model->wpr_number_misuses },
	};
	for (size_t i = 0; i < COUNT(totals); i++)
		(void)fprintf(out, ", \"%s\": %" PRIu64, totals[i].name, totals[i].count);
}

static void destroy(struct sim_driver *driver)
{
	if (model_of(driver)->store >= 0)
		close(model_of(driver)->store);
	free(model_of(driver)->routes);
	free(model_of(driver)->profiler.entries);
	free(driver);
}

struct sim_driver *drv_model_create(struct sim_machine *machine)
{
	struct drv_model *model = calloc(1, sizeof(*model));
	if (!model)
		return NULL;
	model->driver = (struct sim_driver){
		.open = on_open,
		.ioctl = on_ioctl,
		.mmap = on_mmap,
		.close = on_close,
		.read_host_file = on_host_file,
		.tick = on_tick,
		.write_stats = write_stats,
		.destroy = destroy,
	};
	model->machine = machine;
	machine->running = true;
	model->store = -1;
	model->timer_offset_ns = (uint64_t)clock_wall() - sim_now_ns();
	model->abi = sim_played_abi(machine);
	model->predates_tables = sim_driver_predates_tables(machine);
	model->page_layout = drv_page_lay_out(model->abi, machine->faults.page_insert);
	if (drv_routes_create(model))
		return &model->driver;
	free(model);
	return NULL;
}
