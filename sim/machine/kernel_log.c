// SPDX-License-Identifier: MIT
/* Writing the kernel's log and the driver's notices. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/processes.h"

#define FIRST_BRANCH_WITH_RECOVERY_IN_KRC 590

uint64_t sim_uptime_ns(void)
{
	return sim_now_ns() + SIM_OLDEST_LINE_S * (uint64_t)SECOND;
}

/* The supervisor logs too, and must never wait for a lock that one of its processes holds. */
void sim_log_aged(struct sim_machine *machine, int priority, uint64_t age_ns, const char *format,
		  ...)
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
	sim_log_aged(machine, LOG_WARNING, 0, "%s", text);
}

void sim_log_at(struct sim_machine *machine, int priority, const char *text)
{
	sim_log_aged(machine, priority, 0, "%s", text);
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
		sim_log_aged(machine, LOG_WARNING, xid.age_ns,
			     "NVRM: GPU at PCI:%04x:%02x:%02x: %s", address.domain, address.bus,
			     address.device, gpu->uuid);
	if (!xid.unlogged)
		sim_log_aged(machine, LOG_WARNING, xid.age_ns,
			     "NVRM: Xid (PCI:%04x:%02x:%02x%s): %u, %s%s", address.domain,
			     address.bus, address.device, xid.instance, xid.code, process,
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
		sim_log_aged(machine, LOG_ERR, 0, "nvidia %s: firmware: failed to load %s (-2)",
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
			"got version " SIM_STALE_FIRMWARE ", expected version %s",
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
