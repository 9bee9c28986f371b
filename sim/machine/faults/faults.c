// SPDX-License-Identifier: MIT
/* Applying and ending faults, and the kinds that have no file of their own. */
#include <string.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/faults.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/faults/refresh.h"
#include "sim/machine/host/host.h"
#include "sim/machine/host/libraries.h"
#include "sim/machine/host/module.h"
#include "sim/machine/wake.h"

static void set_flag(void *owner, size_t offset, bool value)
{
	if (offset)
		*(_Atomic bool *)((char *)owner + offset) = value;
}

static int update_libraries(const struct fault *fault, struct rmt_error *err)
{
	return sim_libraries_update(fault->machine, err);
}

/* Counts through the kinds of all tables, and returns NULL past the last. */
static const struct fault_kind *kind_at(size_t position);

/* Ending them */

static void clear_gpu(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	struct sim_gpu_state *state = &gpu->state;
	const struct fault_kind *kind = NULL;
	for (size_t i = 0; (kind = kind_at(i)); i++)
		set_flag(gpu, kind->gpu_flag, false);
	fault_restore_processes(gpu);
	state->init_fails = state->init_fails_after_bind = false;
	state->lost = state->hung = state->hot = state->overheated = false;
	state->slow_start_ms = state->slow_shutdown_ms = 0;
	state->stale_handles_ns = state->stale_inits_ns = 0;
	state->nvlinks_down = state->link_generation = state->link_width = 0;
	memset(state->ecc_errors, 0, sizeof(state->ecc_errors));
	memset(state->volatile_ecc_errors, 0, sizeof(state->volatile_ecc_errors));
	memset(state->remapped_rows, 0, sizeof(state->remapped_rows));
	state->restarted = state->was_reset = false;
	memset(state->retired_pages, 0, sizeof(state->retired_pages));
	memset(&state->link_errors, 0, sizeof(state->link_errors));
	memset(&state->fabric, 0, sizeof(state->fabric));
	state->nvlinks_unused = state->slot_generation = state->slot_width = 0;
	state->retirement_pending = state->ecc_off = state->has_other_vbios = false;
	state->power_limit_mw = 0;
	state->nvml_diagnosis = SIM_NVML_SOUND;
	state->recovery = gpu->recovery;
	state->withheld_bytes = 0;
	state->rpc_rate = state->rpc_burst = 0;
	state->held_by_daemon = false;
	/* The drain ends with the unbind, which this completes. */
	if (state->unbind_check_ns || !sim_gpu_bound(gpu))
		gpu->settings.draining = SIM_NA;
	state->unbind_check_ns = 0;
	state->binding = SIM_BOUND_TO_NVIDIA;
	state->node_left = state->persistence_off = false;
	if (gpu->suspend_after_ms == 0)
		state->asleep = false;
}

static int clear_machine(const struct fault *fault, struct rmt_error *err)
{
	struct sim_machine *machine = fault->machine;
	struct sim_faults *faults = &machine->faults;
	bool was_loaded = sim_module_loaded(machine);
	const struct fault_kind *kind = NULL;
	for (size_t i = 0; (kind = kind_at(i)); i++)
		set_flag(machine, kind->flag, false);
	if (!was_loaded)
		sim_log_module_load(machine);
	faults->calls_until_failure = faults->copies_until_failure = 0;
	faults->busy_dumps = faults->garble_percent = 0;
	faults->firmware_file = SIM_FIRMWARE_MATCHING;
	for (uint32_t i = 0; i < faults->rm_error_count; i++)
		faults->rm_errors[i].code = faults->rm_errors[i].delay_ms = 0;
	for (uint32_t i = 0; i < faults->call_fault_count; i++) {
		faults->call_faults[i].code = 0;
		faults->call_faults[i].delay_ms = 0;
		faults->call_faults[i].no_effect = false;
	}
	sim_locks_release(machine);
	fault_clear_cuda(&machine->cuda);
	sim_readings_change_pace(machine);
	return fault_update_host(fault, err) < 0 ? -1 : sim_libraries_update(machine, err);
}

static const struct fault_kind other_kinds[] = {
	{ "process:gpu=N,pid=P,mib=M,util=U[,uid=N][,instance=I][,graphics][,clients=C]"
	  "[,mps][,mps-only][,cgroup=TEXT][,args=TEXT][,env=TEXT][,name=TEXT]",
	  "One more process uses the GPU", .obstacle = fault_process_obstacle,
	  .change_gpu = fault_add_process, .change = fault_show_new_processes },
	{ "processes:gpu=N,count=C", "C processes replace those on the GPU",
	  .obstacle = fault_process_obstacle, .change_gpu = fault_add_crowd,
	  .change = fault_show_new_processes },
	{ "exit:pid=P[,gpu=N]", "That process ends, or leaves that GPU",
	  .obstacle = fault_exit_obstacle, .change_gpu = fault_end_process,
	  .change = fault_show_processes },
	{ "no-processes[:gpu=N]", "The machine's own processes end",
	  .gpu_flag = GPU_FLAG(own_processes_gone), .change = fault_show_processes },
	{ "host-pids", "In a container, the driver gives the host's pids", .flag = FLAG(host_pids),
	  .change = fault_show_processes },
	{ "hidden-pids", "In a container, the driver leaves out the processes so far",
	  .flag = FLAG(hidden_pids), .change_gpu = fault_hide_processes,
	  .change = fault_show_processes },
	{ "xid:gpu=N,code=C[,count=C][,age=SECONDS][,kmsg-only][,event-only][,pid=P][,comm=NAME]"
	  "[,instance=I][,ci=I][,text=WORDS]",
	  "The driver logs an Xid", .change = fault_log_xid },
	{ "kmsg:text=LINE[,count=C][,age=SECONDS][,user]",
	  "The kernel logs that line; give the text last", .change = fault_log_line },
	{ "kmsg-noise:count=C[,age=SECONDS]", "The kernel logs ordinary lines",
	  .change = fault_log_noise },
	{ "kmsg-denied", "Only an administrator may read the kernel log", .flag = FLAG(kmsg_denied),
	  .change = fault_update_host },
	{ "no-nvml", "NVML is not installed", .flag = FLAG(no_nvml), .change = update_libraries },
	{ "nvml-mismatch", "NVML is newer than the loaded module", .flag = FLAG(nvml_mismatch),
	  .change = update_libraries },
	{ "nvml-skew", "NVML's readings are far from the driver's", .flag = FLAG(nvml_skew) },
	{ "no-temperature-threshold",
	  "From Ada, NVML gives thresholds only as offsets from T.Limit",
	  .flag = FLAG(no_temperature_threshold) },
	{ "no-cuda", "libcuda is not installed", .flag = CUDA_FLAG(no_cuda),
	  .change = update_libraries },
	{ "no-cupti", "CUPTI is not installed", .flag = CUDA_FLAG(no_cupti),
	  .change = update_libraries },
	{ "no-nvenc", "NVENC's library is not installed", .flag = CUDA_FLAG(no_nvenc),
	  .change = update_libraries },
	{ "cuda-error:call=NAME,code=N[,n=N][,count=C][,gpu=N]",
	  "A function of CUDA, CUPTI or NVENC returns that code", .change = fault_fail_cuda_call },
	{ "cuda-hang:call=NAME[,n=N][,late]", "Such a function does not return",
	  .change = fault_hang_cuda_call },
	{ "checkpoint-ruin:call=NAME", "That step of a checkpoint fails, and ruins the process",
	  .change = fault_ruin_checkpoint },
	{ "cupti-taken", "Another profiler has CUPTI", .flag = CUDA_FLAG(cupti_taken) },
	{ "cupti-always-flushes", "A flush succeeds although no client has registered",
	  .flag = CUDA_FLAG(cupti_always_flushes) },
	{ "cupti-drop:count=C", "CUPTI drops the next C records", .change = fault_drop_records },
	{ "cupti-untimed:count=C", "CUPTI's next C records have no times",
	  .change = fault_leave_records_untimed },
	{ "nvenc-limit:count=C", "Only C encoders may be open", .change = fault_limit_encoders },
	{ "pcie-clear", "Another program keeps clearing the PCIe counters",
	  .flag = FLAG(pcie_clear) },
	{ "steady", "Readings stand still, at the same values in every run", .flag = FLAG(steady),
	  .change = fault_change_pace },
	{ "clear", "Ends every fault", .change_gpu = clear_gpu, .change = clear_machine },
	{ 0 },
};

static const struct fault_kind *kind_at(size_t position)
{
	static const struct fault_kind *const tables[] = { fault_gpu_kinds,    fault_link_kinds,
							   fault_driver_kinds, fault_call_kinds,
							   fault_page_kinds,   other_kinds };
	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct fault_kind *kind = tables[i]; kind->usage; kind++)
			if (position-- == 0)
				return kind;
	return NULL;
}

struct sim_fault_help sim_fault_help(size_t position)
{
	const struct fault_kind *kind = kind_at(position);
	return kind ? (struct sim_fault_help){ kind->usage, kind->summary }
		    : (struct sim_fault_help){ 0 };
}

static int parse_kind(const char *name, struct fault *fault, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	char known[32], best[32];
	const struct fault_kind *kind = NULL;
	for (size_t i = 0; (kind = kind_at(i)); i++) {
		text_format(known, sizeof(known), "%.*s", (int)strcspn(kind->usage, ":["),
			    kind->usage);
		if (strcmp(name, known) == 0) {
			fault->kind = kind;
			return 0;
		}
		text_nearest_offer(&nearest, known);
		if (nearest.best == known) {
			text_copy(best, sizeof(best), known);
			nearest.best = best;
		}
	}
	sim_refuse_name("fault", &nearest, "see `rmtool sim faults`", err);
	return -1;
}

static int parse(const char *spec, struct fault *fault, struct rmt_error *err)
{
	if (strlen(spec) > FAULT_MAX_SPEC)
		return sim_fail(err, RMT_ERR_ARGUMENT, "a fault is at most %d bytes long",
				FAULT_MAX_SPEC);
	char *rest = fault->spec;
	text_copy(fault->spec, sizeof(fault->spec), spec);
	if (parse_kind(strsep(&rest, ":"), fault, err) < 0)
		return -1;
	return fault_parse_settings(rest, fault, err);
}

static int apply(const struct fault *fault, struct rmt_error *err)
{
	const struct fault_kind *kind = fault->kind;
	for (const struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++) {
		const char *obstacle = kind->obstacle ? kind->obstacle(gpu, fault) : NULL;
		if (obstacle)
			return sim_fail(err, RMT_ERR_ARGUMENT, "cannot apply %s: GPU %u %s",
					fault->spec, gpu->index, obstacle);
	}
	set_flag(fault->machine, kind->flag, true);
	bool changes_gpus = kind->gpu_flag || kind->change_gpu;
	for (struct sim_gpu *gpu = fault->first_gpu; changes_gpus && gpu < fault->end_gpu; gpu++) {
		set_flag(gpu, kind->gpu_flag, true);
		if (kind->change_gpu)
			kind->change_gpu(gpu, fault);
		sim_gpu_settle(gpu);
		sim_host_update_gpu(fault->machine, gpu);
	}
	return kind->change ? kind->change(fault, err) : 0;
}

int sim_fault_apply(struct sim_machine *machine, const char *spec, struct rmt_error *err)
{
	struct fault fault = { .machine = machine };
	if (parse(spec, &fault, err) < 0)
		return -1;

	/* Several processes of a run may set faults at once. */
	int lock = sim_machine_lock(machine, err);
	if (lock < 0)
		return -1;
	int result = apply(&fault, err);
	close(lock);
	return result;
}
