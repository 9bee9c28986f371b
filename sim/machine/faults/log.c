// SPDX-License-Identifier: MIT
/* The faults that only write to the kernel's log. */
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/kinds.h"

#define MAX_REPEATS 100000

static int read_repeats(const struct fault *fault, uint32_t *count, uint64_t *age_ns,
			struct rmt_error *err)
{
	*count = 1;
	*age_ns = fault->numbers[KEY_AGE] * (uint64_t)SECOND;
	return fault->texts[KEY_COUNT] ? fault_number(fault, KEY_COUNT, 1, MAX_REPEATS, count, err)
				       : 0;
}

static int describe_xid(const struct fault *fault, struct sim_xid *xid, struct rmt_error *err)
{
	const char *const *texts = fault->texts;
	xid->unlogged = texts[KEY_EVENT_ONLY];
	/* An old error's event went to those who listened then. */
	xid->unposted = texts[KEY_KMSG_ONLY] || fault->numbers[KEY_AGE];
	if (xid->unlogged && xid->unposted)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"'event-only' cannot go with 'kmsg-only' or 'age'");
	if ((texts[KEY_COMM] && !texts[KEY_PID]) || (texts[KEY_CI] && !texts[KEY_INSTANCE]))
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"'comm' needs 'pid', and 'ci' needs 'instance'");
	xid->pid = (int32_t)fault->numbers[KEY_PID];
	text_copy(xid->process, sizeof(xid->process),
		  texts[KEY_COMM] ? texts[KEY_COMM] : "python3");
	text_copy(xid->detail, sizeof(xid->detail), texts[KEY_TEXT] ? texts[KEY_TEXT] : "");
	if (texts[KEY_INSTANCE])
		text_format(xid->instance, sizeof(xid->instance), " GPU-I:%02u",
			    fault->numbers[KEY_INSTANCE]);
	if (texts[KEY_CI])
		text_append(xid->instance, sizeof(xid->instance), " GPU-CI:%02u",
			    fault->numbers[KEY_CI]);
	return fault_number(fault, KEY_CODE, 1, 999, &xid->code, err);
}

/* The driver logs Xid 154 only as it takes on the action that the line names (gpu.c). */
static void follow_recovery_line(struct sim_gpu *gpu, const char *text)
{
	static const char before_action[] = ") to 0x";
	const char *action = strstr(text, before_action);
	unsigned long number = action ? strtoul(action + strlen(before_action), NULL, 16) : 0;
	if (action && number <= SIM_RECOVERY_DRAIN_AND_RESET)
		gpu->state.recovery = (enum sim_recovery)number;
}

int fault_log_xid(const struct fault *fault, struct rmt_error *err)
{
	struct sim_xid xid = { 0 };
	uint32_t count = 0;
	if (describe_xid(fault, &xid, err) < 0 || read_repeats(fault, &count, &xid.age_ns, err) < 0)
		return -1;
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++) {
		xid.gpu = gpu->index;
		if (xid.code == SIM_XID_RECOVERY_CHANGED)
			follow_recovery_line(gpu, xid.detail);
		for (uint32_t i = 0; i < count; i++)
			sim_log_xid(fault->machine, xid);
	}
	return 0;
}

int fault_log_line(const struct fault *fault, struct rmt_error *err)
{
	uint32_t count = 0;
	uint64_t age_ns = 0;
	if (read_repeats(fault, &count, &age_ns, err) < 0)
		return -1;
	/* Linux lets no program write with the kernel's facility (printk.c). */
	int facility = fault->texts[KEY_USER] ? LOG_USER : LOG_KERN;
	const char *text = fault->texts[KEY_TEXT];
	for (uint32_t i = 0; facility == LOG_KERN && i < fault->machine->gpu_count; i++) {
		struct sim_gpu *gpu = &fault->machine->gpus[i];
		char name[32];
		text_format(name, sizeof(name), "%04x:%02x:%02x", gpu->address.domain,
			    gpu->address.bus, gpu->address.device);
		if (text_starts_with(text, "NVRM") && strcasestr(text, name) &&
		    strstr(text, "): 154,"))
			follow_recovery_line(gpu, text);
	}
	for (uint32_t i = 0; i < count; i++)
		sim_log_aged(fault->machine, facility | LOG_WARNING, age_ns, "%s", text);
	return 0;
}

/* Some of these look a little like an Xid: a Realtek adapter has an "XID" too. */
int fault_log_noise(const struct fault *fault, struct rmt_error *err)
{
	static const char *const lines[] = {
		"IPv6: ADDRCONF(NETDEV_CHANGE): eth0: link becomes ready",
		"nvidia-nvswitch2: open (major=510)",
		"docker0: port 1(veth3c1f0a7) entered forwarding state",
		"r8169 0000:05:00.0 eth1: RTL8168h/8111h, 02:00:00:00:00:01, XID 541, IRQ 79",
		"EXT4-fs (nvme0n1p2): mounted filesystem with ordered data mode. Quota mode: none.",
		"nvidia-uvm: Loaded the UVM driver, major device number 235.",
		"NVRM: Persistence mode is deprecated and will be removed in a future release.",
	};
	uint32_t count = 0;
	uint64_t age_ns = 0;
	if (read_repeats(fault, &count, &age_ns, err) < 0)
		return -1;
	for (uint32_t i = 0; i < count; i++)
		sim_log_aged(fault->machine, LOG_INFO, age_ns, "%s", lines[i % COUNT(lines)]);
	return 0;
}
