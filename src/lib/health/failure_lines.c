// SPDX-License-Identifier: MIT
#include "lib/health/failure_lines.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/xid.h"

/* The lines of one failure are this close. A firmware boot that times out takes seconds. */
#define SAME_FAILURE (15 * SECOND)

#define INSTALL_FIRMWARE "install the firmware files of this driver version, also in the initramfs"
#define FIX_BOARD \
	"in the board's firmware settings, turn on Above 4G Decoding; or boot with pci=realloc"
#define RESET_OR_RESTART "reset the GPU, or else restart the machine"
#define READ_LOG "read the NVRM lines before it in the kernel log"
#define CHECK_CARD "check the card's power and seating, and restart the machine"
#define RESTART "restart the machine"

/*
 * From the open modules' nv.c, nv-pci.c, osinit.c, osapi.c, kernel_gsp*.c, kernel_nvlink*.c and
 * uvm_global.c, and from Linux's firmware loader and AER driver. Only the closed module
 * logs that it needs the open one. In each stage, the most telling
 * come first.
 */
static const struct failure_kind kinds[] = {
	{ "bar", "PCI I/O region assigned to your NVIDIA device is invalid", STAGE_PROBE,
	  VERDICT_OK, "the probe failed: a BAR was not assigned", FIX_BOARD },
	{ "bar-resize", "Fatal Error while attempting to resize PCIe BARs", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: a BAR could not be resized", FIX_BOARD },
	{ "bar-taken", "request_mem_region failed", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: another driver holds its registers",
	  "blacklist that module, such as nouveau, and restart the machine" },
	{ "no-irq", "Can't find an IRQ", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: it has no interrupt",
	  "in the board's firmware settings, assign an IRQ to the card" },
	{ "no-iommu", "since IOMMU is not present", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: a virtual function needs an IOMMU", "turn the IOMMU on" },
	{ "not-enabled", "pci_enable_device failed", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: the card could not be enabled", CHECK_CARD },
	{ "unsupported", "system is not supported by", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: this driver does not support the GPU",
	  "install a driver branch and a kind of module that support it" },
	{ "legacy", "ignoring the legacy GPU", STAGE_PROBE, VERDICT_OK,
	  "the probe failed: the GPU is too old for this driver",
	  "install the legacy driver branch that supports it" },
	{ "other-driver", "probe routine was not called", STAGE_PROBE, VERDICT_OK,
	  "another driver took the GPU first",
	  "blacklist that module, such as nouveau, and restart the machine" },
	{ "probe", "nvidia: probe of ", STAGE_PROBE, VERDICT_OK, "the probe failed", READ_LOG },
	{ "probe-6.9", "probe with driver nvidia failed", STAGE_PROBE, VERDICT_OK,
	  "the probe failed", READ_LOG },

	{ "firmware-file", "Direct firmware load for nvidia/", STAGE_START, VERDICT_OK,
	  "it cannot start: its firmware file is missing", INSTALL_FIRMWARE },
	{ "firmware-file-debian", "failed to load nvidia/", STAGE_START, VERDICT_OK,
	  "it cannot start: its firmware file is missing", INSTALL_FIRMWARE },
	{ "firmware", "No firmware image found", STAGE_START, VERDICT_OK,
	  "it cannot start: its firmware file is missing", INSTALL_FIRMWARE },
	{ "firmware-fetch", "RmInitAdapter failed! (0x61:", STAGE_START, VERDICT_WARN,
	  "it cannot start: its firmware file is missing", INSTALL_FIRMWARE },
	{ "firmware-version", "GSP firmware image version mismatch", STAGE_START, VERDICT_OK,
	  "it cannot start: its firmware is another driver's", INSTALL_FIRMWARE },
	{ "needs-open", "requires use of the NVIDIA open kernel modules", STAGE_START, VERDICT_OK,
	  "it cannot start: it needs the open kernel modules", "install the open kernel modules" },
	{ "power-cables", "does not have the necessary power cables", STAGE_START, VERDICT_FAIL,
	  "its power cables are not connected", "connect every power cable of the card" },
	{ "interrupts", "No interrupts of any type are available", STAGE_START, VERDICT_WARN,
	  "it cannot start: it gets no interrupt",
	  "allow MSI, or assign an IRQ in the board's firmware settings" },
	{ "irq", "request_irq() failed", STAGE_START, VERDICT_WARN,
	  "it cannot start: it gets no interrupt",
	  "allow MSI, or assign an IRQ in the board's firmware settings" },
	{ "wpr", "unexpected WPR2 already up", STAGE_START, VERDICT_OK,
	  "it cannot start: its last firmware was not shut down", RESET_OR_RESTART },
	{ "boot", "failed to wait for GFW boot complete", STAGE_START, VERDICT_OK,
	  "it cannot start: its boot firmware did not finish", RESET_OR_RESTART },
	{ "start", "RmInitAdapter failed", STAGE_START, VERDICT_WARN, "it cannot start",
	  RESET_OR_RESTART },
	{ "start-again", "rm_init_adapter failed", STAGE_START, VERDICT_OK, "it cannot start",
	  RESET_OR_RESTART },

	{ "nvlink-discovery", "postRxDetLinkMask failed", STAGE_RUN, VERDICT_FAIL,
	  "NVLink discovery failed", RESTART },
	{ "nvlink-detection", "Failed to update Rx Detect Link mask", STAGE_RUN, VERDICT_FAIL,
	  "NVLink discovery failed", RESTART },
	{ "uvm", "Encountered a global fatal error", STAGE_RUN, VERDICT_FAIL,
	  "unified memory has had a fatal error", RESTART },
	{ "uvm-reboot", "uvm encountered global fatal error", STAGE_RUN, VERDICT_FAIL,
	  "unified memory has had a fatal error", RESTART },
	{ "gsp-fatal", "NV_PGSP_FALCON_IRQSTAT_FATAL_ERROR ", STAGE_RUN, VERDICT_FAIL,
	  "a GPU's firmware processor has had a fatal error", RESET_OR_RESTART },
	{ "rpc-crypto", "Fatal error detected in RPC", STAGE_RUN, VERDICT_FAIL,
	  "the encrypted link to a GPU's firmware has failed", RESET_OR_RESTART },
	{ "nvlink-training", "ALI Error for GPU", STAGE_RUN, VERDICT_WARN,
	  "an NVLink failed to train", "check the fabric manager's log, and the links" },
	{ "fabric-probe", "Fabric Probe failed", STAGE_RUN, VERDICT_WARN,
	  "the fabric manager refused a GPU", "check the fabric manager's log" },
	{ "nvlink-degraded", "marked Degraded", STAGE_RUN, VERDICT_WARN,
	  "the driver has stopped using a GPU's NVLinks", RESET_OR_RESTART },
	/* Linux names the device's driver, and has spelt the severity in both ways. */
	{ "pcie-fatal", "severity=Uncorrected (Fatal)", STAGE_RUN, VERDICT_FAIL,
	  "its PCIe link has had a fatal error", CHECK_CARD },
	{ "pcie-fatal-too", "severity=Uncorrectable (Fatal)", STAGE_RUN, VERDICT_FAIL,
	  "its PCIe link has had a fatal error", CHECK_CARD },
	/* On some laptops that work, the heartbeat stays 0 from the start. */
	{ "heartbeat", "Heartbeat timed out", STAGE_RUN, VERDICT_WARN,
	  "a GPU's firmware missed its heartbeat", "reset the GPU if it recurs", " heartbeat 0 " },
	/* NV_ERR_GPU_NOT_FULL_POWER only says that the GPU was suspended. */
	{ "rpc-send", "rpcSendMessage failed", STAGE_RUN, VERDICT_WARN,
	  "a call did not reach a GPU's firmware", "reset the GPU if it recurs",
	  "status 0x00000011" },
	{ "watchdog", "GPU is probably locked", STAGE_RUN, VERDICT_WARN,
	  "the driver's watchdog found a GPU locked", "reset the GPU if it recurs" },
};

const struct failure_kind *failure_kind_named(const char *name)
{
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (strcmp(kinds[i].name, name) == 0)
			return &kinds[i];
	return NULL;
}

bool failure_ends_with_reset(const struct failure_kind *kind)
{
	return strcmp(kind->action, RESET_OR_RESTART) == 0;
}

bool message_find_address(const char *message, struct pci_address *address)
{
	for (const char *at = message; *at; at++) {
		if (at > message && isalnum((unsigned char)at[-1]))
			continue;
		char word[PCI_ADDRESS_SIZE];
		size_t length = strspn(at, "0123456789abcdef:.");
		while (length && strchr(":.", at[length - 1]))
			length--;
		text_copy(word, MIN(length + 1, sizeof(word)), at);
		if (length >= strlen("0000:00:00.0") && length < sizeof(word) &&
		    parse_pci_address(word, address))
			return true;
	}
	return false;
}

static bool is_about(const struct failure_line *line, struct pci_address address)
{
	return line->has_address && is_same_slot(line->address, address);
}

void failure_lines_add(struct failure_lines *lines, const struct failure_line *line)
{
	struct failure_line *oldest = lines->items;
	for (struct failure_line *item = lines->items; item < lines->items + lines->count; item++) {
		if (item->kind == line->kind &&
		    (line->has_address ? is_about(item, line->address) : !item->has_address)) {
			if (line->uptime >= item->uptime)
				*item = *line;
			return;
		}
		oldest = item->uptime < oldest->uptime ? item : oldest;
	}
	*(lines->count < COUNT(lines->items) ? &lines->items[lines->count++] : oldest) = *line;
}

static const struct failure_kind *kind_of(const char *message)
{
	/* The files for the firmware's own log are optional. */
	if (strstr(message, "gsp_log_") || strstr(message, "Xid ("))
		return NULL;
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (strstr(message, kinds[i].words))
			return kinds[i].harmless && strstr(message, kinds[i].harmless) ? NULL
										       : &kinds[i];
	return NULL;
}

bool failure_lines_read(struct failure_lines *lines, int64_t uptime, const char *message)
{
	struct failure_line line = { kind_of(message), .uptime = uptime };
	if (!line.kind)
		return false;
	line.has_address = message_find_address(message, &line.address);
	/* The kernel spells the line ends inside one record so. */
	static const char line_end[] = "\\x0aNVRM:";
	for (const char *end; (end = strstr(message, line_end)); message = end + strlen(line_end))
		text_append(line.text, sizeof(line.text), "%.*s", (int)(end - message), message);
	text_append(line.text, sizeof(line.text), "%s", message);
	failure_lines_add(lines, &line);
	return true;
}

const struct failure_line *failure_lines_explain(const struct failure_lines *lines,
						 enum failure_stage stage,
						 const struct pci_address *address)
{
	const struct failure_line *end = lines->items + lines->count;
	const struct failure_line *latest = NULL;
	for (const struct failure_line *line = lines->items; line < end; line++)
		if (line->kind->stage == stage && (!address || is_about(line, *address)) &&
		    (!latest || line->uptime > latest->uptime))
			latest = line;
	/* The line that tells the cause often names no GPU, and comes before one that does. */
	const struct failure_line *best = latest;
	for (const struct failure_line *line = lines->items; latest && line < end; line++)
		if (line->kind->stage == stage && line->kind < best->kind &&
		    (!address || !line->has_address || is_about(line, *address)) &&
		    line->uptime > latest->uptime - SAME_FAILURE &&
		    line->uptime < latest->uptime + SAME_FAILURE)
			best = line;
	return best;
}

void failure_line_conclude(const struct failure_line *line, enum verdict verdict,
			   struct finding *finding)
{
	enum rmt_status status = finding->status;
	finding_conclude(finding, verdict, line->kind->cause, line->kind->action);
	finding->status = status ? status : finding->status;
	*finding->evidence = '\0';
	finding_note(finding, "the kernel log said: %s", line->text);
}
