// SPDX-License-Identifier: MIT
/* Writing the kernel's log and the driver's notices, and the faults that do only that. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "sim/machine/faults/fault.h"

#define MAX_REPEATS 100000
#define FIRST_BRANCH_WITH_RECOVERY_IN_KRC 590

uint64_t sim_uptime_ns(void)
{
	return sim_now_ns() + SIM_OLDEST_LINE_S * (uint64_t)SECOND;
}

/* The supervisor logs too, and must never wait for a lock that one of its processes holds. */
__attribute__((format(printf, 4, 5))) static void
log_line(struct sim_machine *machine, int priority, uint64_t age_ns, const char *format, ...)
{
	uint32_t position = machine->log.line_ring.count++;
	struct sim_line *line = &machine->log.lines[position % SIM_LOG_LENGTH];
	line->time_ns = sim_uptime_ns() - age_ns;
	line->priority = priority;
	va_list arguments;
	va_start(arguments, format);
	(void)vsnprintf(line->text, sizeof(line->text), format, arguments);
	va_end(arguments);
	machine->log.line_ring.numbers[position % SIM_LOG_LENGTH] = position + 1;
}

void sim_log(struct sim_machine *machine, const char *format, ...)
{
	char text[SIM_LINE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	text_vformat(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_line(machine, LOG_WARNING, 0, "%s", text);
}

void sim_log_at(struct sim_machine *machine, int priority, const char *text)
{
	log_line(machine, priority, 0, "%s", text);
}

void sim_post_notice(struct sim_machine *machine, struct sim_notice notice)
{
	uint32_t position = machine->log.notice_ring.count++;
	machine->log.notices[position % SIM_LOG_LENGTH] = notice;
	machine->log.notice_ring.numbers[position % SIM_LOG_LENGTH] = position + 1;
}

static const char *xid_detail(uint32_t code)
{
	switch (code) {
	case 13:
		return "Graphics Exception: ESR 0x504730=0xc000e 0x504734=0x20";
	case 31:
		return "Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 "
		       "faulted "
		       "@ 0x7f00_00000000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ";
	case 48:
		return "An uncorrectable double bit error (DBE) has been detected on GPU in the "
		       "framebuffer at partition 0, subpartition 0.";
	case 63:
		return "Row Remapper: New row marked for remapping, reset gpu to activate.";
	case SIM_XID_FALLEN_OFF_BUS:
		return "GPU has fallen off the bus.";
	case 94:
		return "Contained: SM (0x1). RST: No, D-RST: No";
	case 95:
		return "Uncontained: FBHUB. RST: Yes, D-RST: No";
	case 119:
		return "Timeout after 6s of waiting for RPC response from GPU0 GSP! Expected "
		       "function "
		       "76 (GSP_RM_CONTROL) (0x20800a4c 0x4).";
	default:
		return "Ch 00000008";
	}
}

bool sim_xid_name_process(struct sim_xid *xid)
{
	char path[48];
	text_format(path, sizeof(path), "/proc/%d/comm", xid->pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t length = read(fd, xid->process, sizeof(xid->process) - 1);
	close(fd);
	xid->process[MAX(length, 0)] = '\0';
	xid->process[strcspn(xid->process, "\n")] = '\0';
	return length > 0;
}

/* From 570 the driver leaves out a process that it does not know (kernel_rc.c). */
void sim_log_xid(struct sim_machine *machine, struct sim_xid xid)
{
	struct sim_gpu *gpu = &machine->gpus[xid.gpu];
	struct sim_pci_address address = gpu->address;
	char process[64] = "";
	if (xid.pid)
		text_format(process, sizeof(process), "pid=%d, name=%s, ", xid.pid, xid.process);
	else if (machine->driver_branch < 570)
		text_copy(process, sizeof(process), "pid='<unknown>', name=<unknown>, ");
	if (!xid.unlogged && !atomic_exchange(&gpu->state.uuid_logged, true))
		log_line(machine, LOG_WARNING, xid.age_ns, "NVRM: GPU at PCI:%04x:%02x:%02x: %s",
			 address.domain, address.bus, address.device, gpu->uuid);
	if (!xid.unlogged)
		log_line(machine, LOG_WARNING, xid.age_ns,
			 "NVRM: Xid (PCI:%04x:%02x:%02x%s): %u, %s%s", address.domain, address.bus,
			 address.device, xid.instance, xid.code, process,
			 xid.detail[0] ? xid.detail : xid_detail(xid.code));
	if (!xid.unposted)
		sim_post_notice(machine, (struct sim_notice){ SIM_NOTICE_XID, xid.gpu, xid.code });
}

/*
 * The line names the process in whose call the driver noticed (kernel_rc.c). Here that is the run's
 * last caller, or else one of the machine's own processes.
 */
static struct sim_xid describe_loss(const struct sim_gpu *gpu)
{
	struct sim_xid xid = { .gpu = gpu->index,
			       .code = SIM_XID_FALLEN_OFF_BUS,
			       .unposted = true,
			       .pid = gpu->state.last_caller };
	if (gpu->state.open_count && sim_xid_name_process(&xid))
		return xid;
	const struct sim_process *own = sim_skip_ended(gpu, sim_processes_begin(gpu));
	xid.pid = 0;
	if (own && own < gpu->processes + gpu->own_process_count) {
		const char *name = gpu->process_names[own - gpu->processes];
		const char *slash = strrchr(name, '/');
		xid.pid = (int32_t)own->pid;
		text_copy(xid.process, sizeof(xid.process), slash ? slash + 1 : name);
	}
	return xid;
}

/* (osinit.c) */
void sim_log_loss(struct sim_machine *machine, const struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE];
	sim_log_xid(machine, describe_loss(gpu));
	sim_post_notice(machine,
			(struct sim_notice){ SIM_NOTICE_LOST, gpu->index, SIM_XID_FALLEN_OFF_BUS });
	sim_log(machine, "NVRM: GPU %s: GPU has fallen off the bus.",
		sim_address_text(gpu->address, address));
	if (machine->driver_branch >= SIM_FIRST_RECOVERY_BRANCH && sim_gpu_has_gsp(machine, gpu))
		sim_log(machine,
			"NVRM: %sRcAndNotifyAllChannels_IMPL: RC all channels for critical error "
			"%d.",
			machine->driver_branch < FIRST_BRANCH_WITH_RECOVERY_IN_KRC ? "kgsp" : "krc",
			SIM_XID_FALLEN_OFF_BUS);
	sim_log(machine, "NVRM: A GPU crash dump has been created. If possible, please run\n"
			 "NVRM: nvidia-bug-report.sh as root to collect this data before\n"
			 "NVRM: the NVIDIA kernel module is unloaded.");
}

/* The first three lines are Linux's own, in Debian's form. */
static void log_missing_firmware(struct sim_machine *machine, const struct sim_gpu *gpu,
				 const char *address)
{
	/* Turing and GA100 share one file, and all later chips the other (nv-firmware.h). */
	bool early = gpu->chip.architecture == SIM_TURING || !strcmp(gpu->chip.name, "GA100");
	char file[80];
	text_format(file, sizeof(file), "nvidia/%s/gsp_%s.bin", machine->driver_version,
		    early ? "tu10x" : "ga10x");
	for (int i = 0; i < 2; i++)
		log_line(machine, LOG_ERR, 0, "nvidia %s: firmware: failed to load %s (-2)",
			 address, file);
	sim_log(machine, "nvidia %s: Direct firmware load for %s failed with error -2", address,
		file);
	sim_log(machine, "NVRM: RmFetchGspRmImages: No firmware image found");
}

/* Returns the stage that failed, its status, and a source line of 580.142 (osinit.c). */
static const char *log_cause(struct sim_machine *machine, const struct sim_gpu *gpu,
			     const char *address)
{
	enum sim_firmware_file file = machine->faults.firmware_file;
	if (gpu->state.init_fails || file == SIM_FIRMWARE_MATCHING)
		return "0x62:0x40:2015";
	if (file == SIM_FIRMWARE_MISSING) {
		log_missing_firmware(machine, gpu, address);
		return "0x61:0x56:1927";
	}
	/* (kernel_gsp.c) */
	if (file == SIM_FIRMWARE_STALE)
		sim_log(machine,
			"NVRM: _kgspFwContainerVerifyVersion: GSP firmware image version mismatch: "
			"got version " HOST_STALE_FIRMWARE ", expected version %s",
			machine->driver_version);
	sim_log(machine, "NVRM: RmInitAdapter: Cannot initialize GSP firmware RM");
	return "0x62:0x25:2028";
}

/* (osinit.c, nv.c) */
void sim_log_failed_start(struct sim_machine *machine, const struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE];
	sim_address_text(gpu->address, address);
	const char *cause = log_cause(machine, gpu, address);
	sim_log(machine, "NVRM: GPU %s: RmInitAdapter failed! (%s)", address, cause);
	sim_log(machine, "NVRM: GPU %s: rm_init_adapter failed, device minor number %u", address,
		gpu->minor);
}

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
		log_line(fault->machine, facility | LOG_WARNING, age_ns, "%s", text);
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
		log_line(fault->machine, LOG_INFO, age_ns, "%s", lines[i % COUNT(lines)]);
	return 0;
}
