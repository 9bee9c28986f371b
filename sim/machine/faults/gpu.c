// SPDX-License-Identifier: MIT
/* The faults of a GPU's health and load. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/faults/refresh.h"

static const char *lacks_heap(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return sim_has(gpu->memory.used) && sim_has(gpu->memory.free) ? NULL
								      : "has no video memory";
}

static void limit_heap(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.withheld_bytes = 0;
	int64_t surplus = sim_gpu_memory(gpu).free - (int64_t)(fault->numbers[KEY_MIB] * MIB);
	gpu->state.withheld_bytes = MAX(surplus, 0);
}

static const char *lacks_ecc(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return sim_gpu_ecc(gpu).enabled == 1 ? NULL : "has no ECC in use";
}

static void count_ecc_errors(struct sim_gpu *gpu, const struct fault *fault)
{
	bool corrected = fault->texts[KEY_CORRECTED], in_sram = fault->texts[KEY_SRAM];
	enum sim_notice_kind kind = corrected ? SIM_NOTICE_CORRECTED : SIM_NOTICE_UNCORRECTED;
	gpu->state.ecc_errors[in_sram][corrected] += fault->numbers[KEY_COUNT];
	gpu->state.volatile_ecc_errors[in_sram][corrected] += fault->numbers[KEY_COUNT];
	for (uint32_t i = 0; in_sram && !corrected && i < gpu->mig.instance_count; i++) {
		struct sim_mig_instance *device = &gpu->mig.instances[i];
		if (fault->texts[KEY_INSTANCE] &&
		    device->gpu_instance_id == fault->numbers[KEY_INSTANCE])
			device->sram_uncorrected =
				sim_or(device->sram_uncorrected, 0) + fault->numbers[KEY_COUNT];
	}
	if (fault->numbers[KEY_COUNT])
		sim_post_notice(fault->machine, (struct sim_notice){ kind, gpu->index });
}

static void heat(struct sim_gpu *gpu, const struct fault *fault)
{
	*(fault->texts[KEY_SOFTWARE] ? &gpu->state.hot : &gpu->state.overheated) = true;
}

static void hold_load(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.load_percent = fault->numbers[KEY_PERCENT];
}

static const char *const logged_actions[] = {
	[SIM_RECOVERY_NONE] = "None",
	[SIM_RECOVERY_RESET] = "GPU Reset Required",
	[SIM_RECOVERY_REBOOT] = "Node Reboot Required",
	[SIM_RECOVERY_DRAIN_P2P] = "Drain P2P",
	[SIM_RECOVERY_DRAIN_AND_RESET] = "Drain and Reset",
	[SIM_RECOVERY_BUS_RESET] = "Bus Reset",
};

/* Older drivers only mark the GPU for a reset, and tell nobody (gpu.c). */
static void change_recovery(const struct fault *fault, struct sim_gpu *gpu,
			    enum sim_recovery action)
{
	struct sim_machine *machine = fault->machine;
	sim_value before = sim_gpu_recovery(machine, gpu);
	gpu->state.recovery = action;
	sim_value after = sim_gpu_recovery(machine, gpu);
	if (before == after)
		return;
	enum sim_recovery old = (enum sim_recovery)before;
	action = (enum sim_recovery)after;
	struct sim_xid xid = { .gpu = gpu->index,
			       .code = SIM_XID_RECOVERY_CHANGED,
			       .unposted = true };
	text_format(xid.detail, sizeof(xid.detail),
		    "GPU recovery action changed from 0x%x (%s) to 0x%x (%s)", old,
		    logged_actions[old], action, logged_actions[action]);
	sim_post_notice(machine, (struct sim_notice){ SIM_NOTICE_RECOVERY, gpu->index, action });
	if (!fault->texts[KEY_NO_LOG])
		sim_log_xid(machine, xid);
}

/* A GPU that is cut off needs a reset (gpu.c). */
static void lose(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.asleep = false;
	if (atomic_exchange(&gpu->state.lost, true))
		return;
	sim_log_loss(fault->machine, gpu);
	if (sim_gpu_need(gpu) != SIM_RECOVERY_REBOOT)
		change_recovery(fault, gpu, SIM_RECOVERY_RESET);
}

static const char *lacks_call(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)gpu;
	return fault->texts[KEY_N] && !fault->texts[KEY_CALL]
		       ? "counts only the calls that 'call' names"
		       : NULL;
}

static void hang(struct sim_gpu *gpu, const struct fault *fault)
{
	if (fault->texts[KEY_CALL])
		return;
	gpu->state.ticks_while_hung = fault->texts[KEY_TICKING];
	gpu->state.hung = true;
}

static int set_recovery(const struct fault *fault, struct rmt_error *err)
{
	static const char *const words[] = { "none",	  "reset",	     "reboot",
					     "drain-p2p", "drain-and-reset", "bus-reset" };
	unsigned action = 0;
	if (fault_choice(fault, KEY_ACTION, "recovery action", words, COUNT(words), &action, err) <
	    0)
		return -1;
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++)
		change_recovery(fault, gpu,
				action > SIM_RECOVERY_DRAIN_AND_RESET ? SIM_RECOVERY_BUS_RESET
								      : action);
	return 0;
}

static const char *lacks_remapping(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return sim_has(gpu->row_remap.pending) ? NULL : "does not report row remapping";
}

static void remap_rows(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.remapped_rows[fault->texts[KEY_CORRECTED] != NULL] += fault->numbers[KEY_COUNT];
}

static const char *lacks_retirement(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return sim_has(gpu->retired_pages.pending) ? NULL : "does not retire pages";
}

static void retire_pages(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.retired_pages[fault->texts[KEY_CORRECTED] != NULL] += fault->numbers[KEY_COUNT];
	if (fault->texts[KEY_PENDING])
		gpu->state.retirement_pending = true;
}

static const char *lacks_sram_threshold(const struct sim_gpu *gpu, const struct fault *fault)
{
	return gpu->chip.architecture >= SIM_AMPERE ? lacks_ecc(gpu, fault)
						    : "has no threshold for errors in SRAM";
}

static const char *lacks_memory_sensor(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return sim_has(gpu->busy.memory_celsius) ? NULL : "gives no memory temperature";
}

static const char *cannot_differ(const struct sim_gpu *gpu, const struct fault *fault)
{
	const char *const *texts = fault->texts;
	if (!texts[KEY_ECC] && !texts[KEY_POWER_LIMIT] && !texts[KEY_VBIOS])
		return "needs 'ecc', 'power-limit' or 'vbios' to differ in";
	if (texts[KEY_ECC] && strcmp(texts[KEY_ECC], "off") != 0)
		return "can only have its ECC turned off; write ecc=off";
	if (texts[KEY_POWER_LIMIT] && !sim_has(gpu->power_enforced_mw))
		return "has no power limit";
	if (texts[KEY_VBIOS] && strlen(texts[KEY_VBIOS]) >= sizeof(gpu->state.other_vbios))
		return "has no room for a VBIOS version that long";
	return texts[KEY_ECC] && gpu->ecc.enabled != 1 ? "has no ECC in use" : NULL;
}

static void differ(struct sim_gpu *gpu, const struct fault *fault)
{
	struct sim_gpu_state *state = &gpu->state;
	if (fault->texts[KEY_ECC])
		state->ecc_off = true;
	if (fault->texts[KEY_POWER_LIMIT]) {
		state->power_limit_mw = fault->numbers[KEY_POWER_LIMIT] * 1000;
		gpu->settings.power_limit_mw = SIM_NA;
	}
	if (fault->texts[KEY_VBIOS]) {
		text_copy(state->other_vbios, sizeof(state->other_vbios), fault->texts[KEY_VBIOS]);
		state->has_other_vbios = true;
	}
}

const struct fault_kind fault_gpu_kinds[] = {
	{ "lost:gpu=N|all", "The GPU falls off the bus, and logs Xid 79", .change_gpu = lose },
	{ "hang:gpu=N|all[,ticking][,call=NAME][,n=N]",
	  "Calls on the GPU, or those of that name, do not return", .obstacle = lacks_call,
	  .change_gpu = hang, .change = fault_hang_call },
	{ "ecc:gpu=N,count=C[,corrected][,sram][,instance=I]", "The GPU has C more memory errors",
	  .obstacle = lacks_ecc, .change_gpu = count_ecc_errors },
	{ "remap-pending:gpu=N", "A row's remapping waits for a reset", .obstacle = lacks_remapping,
	  .gpu_flag = GPU_FLAG(remap_pending) },
	{ "remap-failed:gpu=N", "A row could not be remapped", .obstacle = lacks_remapping,
	  .gpu_flag = GPU_FLAG(remap_failed) },
	{ "remapped:gpu=N,count=C[,corrected]", "C more rows have been remapped",
	  .obstacle = lacks_remapping, .change_gpu = remap_rows },
	{ "retired:gpu=N,count=C[,corrected][,pending]", "C more pages have been retired",
	  .obstacle = lacks_retirement, .change_gpu = retire_pages },
	{ "sram-threshold:gpu=N", "Uncorrected errors in SRAM have passed the driver's threshold",
	  .obstacle = lacks_sram_threshold, .gpu_flag = GPU_FLAG(sram_threshold_exceeded) },
	{ "memory-hot:gpu=N", "The GPU's memory is above its operating limit",
	  .obstacle = lacks_memory_sensor, .gpu_flag = GPU_FLAG(memory_hot) },
	{ "thermal:gpu=N[,software]", "The GPU is hot, and is slowed", .change_gpu = heat,
	  .change = fault_change_pace },
	{ "power-cap:gpu=N", "The power limit slows the GPU", .gpu_flag = GPU_FLAG(power_capped),
	  .change = fault_change_pace },
	{ "power-brake:gpu=N", "The power supply slows the GPU", .gpu_flag = GPU_FLAG(braked),
	  .change = fault_change_pace },
	{ "differs:gpu=N[,ecc=off][,power-limit=W][,vbios=TEXT]",
	  "The GPU has another ECC mode, power limit or VBIOS", .obstacle = cannot_differ,
	  .change_gpu = differ },
	{ "load:percent=N[,gpu=N]", "The GPU stays that busy", .gpu_flag = GPU_FLAG(load_held),
	  .change_gpu = hold_load, .change = fault_change_pace },
	{ "recovery:gpu=N,action=ACTION[,no-log]",
	  "The driver asks for a reset, a reboot or a drain", .change = set_recovery },
	{ "vram-limit:mib=N[,gpu=N]", "Only N MiB of video memory are free", .obstacle = lacks_heap,
	  .change_gpu = limit_heap },
	{ 0 },
};
