// SPDX-License-Identifier: MIT
#include "lib/health/xid.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

struct xid_entry {
	uint16_t codes[20]; /* ends in 0 */
	enum remedy remedy;
	const char *summary, *explanation;
};

#define NONE REMEDY_NONE
#define APPLICATION REMEDY_RESTART_APPLICATION
#define INVESTIGATE REMEDY_INVESTIGATE
#define RESET REMEDY_RESET_GPU
#define MACHINE REMEDY_RESTART_MACHINE

/*
 * The remedies are the immediate actions of NVIDIA's Xid catalogue. It covers Ampere and later, so
 * a code that it calls unused keeps the meaning that it has on older GPUs.
 */
/* clang-format off */
static const struct xid_entry gpu_entries[] = {
	{ { 1, 2, 3, 4, 6, 7, 11, 25 }, APPLICATION, "bad command stream",
	  "The GPU could not make sense of the commands that it was sent. Mostly old drivers log it." },
	{ { 8 }, APPLICATION, "work timed out",
	  "A channel made no progress, and the watchdog ended it. A kernel that runs for seconds on "
	  "a GPU with a display does this." },
	{ { 9, 12 }, INVESTIGATE, "driver fault",
	  "The driver went wrong while it set the GPU up or handled an exception." },
	{ { 13 }, APPLICATION, "graphics engine exception",
	  "A kernel or shader did something illegal, such as reading out of bounds. Suspect the GPU "
	  "only if different programs fail on this one alone." },
	{ { 14 }, NONE, "injected error", "Software raised this on purpose, to test recovery." },
	{ { 16, 19, 56, 81 }, INVESTIGATE, "display error",
	  "The display engine reported a fault or missed a deadline. Compute work is not affected." },
	{ { 18 }, INVESTIGATE, "bus mastering is off",
	  "The GPU's PCI configuration does not let it reach system memory." },
	{ { 20, 21, 22, 27, 28, 29, 33, 34, 35, 36, 42 }, APPLICATION, "video engine error",
	  "One of the video engines of older GPUs gave up on its work." },
	{ { 23, 87 }, NONE, "driver notice", "A note on the driver's own logging, not a fault." },
	{ { 24, 30 }, APPLICATION, "semaphore error",
	  "A channel waited too long for a semaphore, or could not reach it." },
	{ { 26, 57, 58 }, INVESTIGATE, "video memory is unstable",
	  "The memory interface failed to train or to answer. Undo any overclock, then suspect the "
	  "board." },
	{ { 31 }, APPLICATION, "GPU page fault",
	  "An engine touched an address that is not mapped, nearly always through a bad pointer in "
	  "the program. The GPU stays usable." },
	{ { 32 }, APPLICATION, "corrupt command stream",
	  "The unit that fetches commands got invalid ones. If it recurs, suspect the PCIe link or "
	  "system memory." },
	{ { 37, 38 }, NONE, "firmware error",
	  "The graphics engine's firmware refused a method, or missed its watchdog. Report it to "
	  "the vendor if it recurs." },
	{ { 59 }, INVESTIGATE, "firmware error", "The power management controller reported a fault." },
	{ { 39, 40, 41, 70, 71, 72, 75, 76, 77, 85 }, APPLICATION, "copy engine error",
	  "One of copy engines 0 to 9 refused or failed a transfer." },
	{ { 126, 127, 128, 129, 130, 131, 132, 133, 134, 135 }, APPLICATION, "copy engine error",
	  "One of copy engines 10 to 19 refused or failed a transfer." },
	{ { 43 }, NONE, "channel stopped",
	  "A program's own fault ended its channel. The GPU and other programs are fine." },
	{ { 44 }, NONE, "fault in a context switch",
	  "The graphics engine faulted while it changed from one context to another." },
	{ { 45 }, NONE, "channel cleaned up",
	  "The driver tore a channel down. Alone, it means that a program was killed or the GPU was "
	  "reset; if neither, restart Fabric Manager where it runs. After another Xid, that one is "
	  "the cause and decides the action." },
	{ { 46 }, RESET, "GPU stopped working", "The GPU timed out and no longer takes work." },
	{ { 47, 65, 73 }, APPLICATION, "video encoder error",
	  "An NVENC engine gave up on its work." },
	{ { 142 }, REMEDY_CONTACT_SUPPORT, "video encoder error",
	  "The fourth NVENC engine gave up on its work." },
	{ { 48 }, RESET, "uncorrectable memory error",
	  "ECC found two flipped bits, which it cannot repair, so data was lost. A reset lets the "
	  "GPU take the place out of use; Xid 63 or 64 tells whether it can." },
	{ { 54 }, REMEDY_CHECK_CABLES, "power cable missing",
	  "The board lacks its auxiliary power." },
	{ { 60 }, APPLICATION, "security engine error", "The SEC2 engine gave up on its work." },
	{ { 61 }, INVESTIGATE, "power controller warning",
	  "The power management controller hit a breakpoint. Reset the GPU if it turns slow." },
	{ { 62 }, RESET, "power controller halted",
	  "The power management controller stopped, and the GPU cannot work without it. A burst of "
	  "Xid 45 usually follows." },
	{ { 63 }, NONE, "memory row marked for replacement",
	  "The GPU recorded a bad row or page, and takes it out of use at its next reset." },
	{ { 64 }, RESET, "memory row could not be replaced",
	  "The GPU failed to record a bad row or page. If a reset does not cure it, have the board "
	  "replaced." },
	{ { 66, 67 }, NONE, "illegal access by the driver",
	  "The graphics engine's context switcher refused a register access." },
	{ { 68, 83, 84, 88, 89, 96, 97, 98 }, APPLICATION, "video decoder error",
	  "An NVDEC engine gave up on its work, often because of a damaged stream." },
	{ { 69 }, APPLICATION, "illegal graphics command",
	  "The graphics engine got a method or value that its class does not allow." },
	{ { 74 }, RESET, "NVLink error",
	  "A link to another GPU or a switch failed. The fault may lie at its other end, so look "
	  "at that device's errors too. It needs nothing if its registers hold only harmless bits." },
	{ { 78 }, REMEDY_UPDATE_SOFTWARE, "vGPU did not start",
	  "A virtual GPU failed to start, commonly as the host's and guest's drivers do not match." },
	{ { 79 }, MACHINE, "GPU has fallen off the bus",
	  "The GPU no longer answers over PCIe, so software cannot reset it. If it recurs, check "
	  "power, cooling, the riser and the seating of the card." },
	{ { 80 }, APPLICATION, "commands damaged in transit",
	  "A pushbuffer failed its checksum. If it recurs, suspect the PCIe link or system memory." },
	{ { 82, 99, 100, 101, 102, 103, 104, 105 }, APPLICATION, "JPEG decoder error",
	  "An NVJPG engine gave up on its work." },
	{ { 86, 139 }, APPLICATION, "optical flow engine error",
	  "An OFA engine gave up on its work." },
	{ { 90 }, RESET, "L2 cache error", "The GPU's second-level cache reported a fault." },
	{ { 91 }, INVESTIGATE, "reserved code",
	  "The driver sets this number aside, and does not say what for." },
	{ { 92 }, NONE, "many corrected memory errors",
	  "ECC is repairing single bits at a high rate. No data was lost." },
	{ { 93 }, NONE, "InfoROM write limit reached",
	  "The board's record store was written too often, and is spared further writes." },
	{ { 94 }, APPLICATION, "contained memory error",
	  "An uncorrectable error hit one program, which was stopped. The others are unharmed, "
	  "unless the line asks for a reset or names a fatal error of the GSP." },
	{ { 95 }, RESET, "uncontained memory error",
	  "An uncorrectable error could not be confined to one program, so no work on this GPU can "
	  "be trusted until it is reset." },
	{ { 106, 107 }, NONE, "test message", "The management bus was asked to log a test." },
	{ { 108, 137 }, NONE, "bad access over NVLink",
	  "A peer refused an access to its memory, usually through a program's bad address." },
	{ { 109 }, RESET, "context switch timed out",
	  "The GPU could not take a running context off an engine in time." },
	{ { 110 }, RESET, "security fault",
	  "The GPU's protection tripped and locked it. Undo recent hardware changes, and cut the "
	  "power if a reset does not cure it." },
	{ { 119 }, RESET, "firmware timed out",
	  "The GSP firmware did not answer the driver. Cut the power if a reset does not cure it." },
	{ { 120 }, RESET, "firmware error",
	  "The GSP firmware crashed or reported a fault. Cut the power if a reset does not cure it." },
	{ { 121 }, NONE, "corrected error on the CPU link",
	  "The chip-to-chip link to a Grace CPU repaired an error. No data was lost." },
	{ { 122, 123, 124, 125 }, INVESTIGATE, "InfoROM error",
	  "The flash that keeps the board's records could not be read or written, or is damaged." },
	{ { 136 }, RESET, "NVLink did not train", "A link failed to come up." },
	{ { 138 }, APPLICATION, "deep learning accelerator error",
	  "A DLA engine gave up on its work." },
	{ { 140 }, RESET, "unrecovered memory error",
	  "An uncorrectable error kept the driver from taking the bad place out of use." },
	{ { 141 }, NONE, "fast path error", "Work that was submitted on a fast path failed." },
	{ { 143 }, RESET, "GPU did not initialise", "The GPU failed in its own start-up." },
	{ { 144, 145, 146, 147, 148, 149, 150 }, RESET, "NVLink error",
	  "A unit of fifth-generation NVLink reported a fault. The line says Fatal, which needs a "
	  "reset, or Nonfatal, which needs nothing. Nor do subcodes 38 and 40 of Xid 149." },
	{ { 151 }, MACHINE, "key rotation failed",
	  "Confidential computing could not renew its keys. Restart the virtual machine." },
	{ { 152, 153 }, NONE, "deep learning accelerator error",
	  "A DLA engine had an address fault or timed out. Report it to the vendor if it recurs." },
	{ { 154 }, RESET, "recovery action changed",
	  "Not a fault of its own: the driver states what an earlier one calls for. The line names "
	  "the action, which may be anything from none to a restart of the machine." },
	{ { 155 }, RESET, "NVLink taken down", "Software reported a link as failed." },
	{ { 156 }, RESET, "part marked for replacement",
	  "A faulty unit stays in use until a reset exchanges it for a spare." },
	{ { 160 }, NONE, "part marked for replacement",
	  "A faulty memory channel will be exchanged for a spare at the next reset." },
	{ { 157, 161 }, NONE, "part could not be replaced",
	  "A faulty unit or memory channel has no spare, or could not be exchanged for it. Work can "
	  "go on, but report it to the vendor." },
	{ { 158, 167 }, RESET, "fatal timeout",
	  "An access inside the GPU or over PCIe never completed." },
	{ { 159 }, REMEDY_CHECK_UVM, "error on the CPU link",
	  "The coherent link to the CPU reported a failed request, often in the wake of another "
	  "error. Look for errors of the nvidia-uvm module beside it." },
	{ { 162 }, NONE, "power smoothing is back", "The circuit that evens out power draw resumed." },
	{ { 163 }, INVESTIGATE, "power smoothing is off",
	  "The circuit that evens out power draw stopped. Check the cooling." },
	{ { 164, 165 }, INVESTIGATE, "power smoothing is worn",
	  "The circuit that evens out power draw is near or at the end of its life." },
	{ { 166, 170 }, RESET, "secure NVLink error", "An encrypted link reported a fault." },
	{ { 168 }, INVESTIGATE, "less memory than usual",
	  "The GPU runs with part of its memory out of use." },
	{ { 169 }, RESET, "security engine halted", "The SEC2 controller stopped." },
	{ { 171 }, RESET, "uncorrectable error in video memory",
	  "It accompanies Xid 48, and places that error in DRAM." },
	{ { 172 }, RESET, "uncorrectable error on the chip",
	  "It accompanies Xid 48, and places that error in SRAM, which has no spare rows." },
	{ { 173 }, MACHINE, "CPU link failed", "The chip-to-chip link to the CPU went down." },
	{ { 174 }, APPLICATION, "process ended", "The driver reset a channel and ended its process." },
	{ { 175 }, RESET, "memory subsystem error", "The GPU's memory system reported a fault." },
	{ { 176 }, INVESTIGATE, "corrected PCIe errors",
	  "The PCIe link is repairing errors. Check the riser and the seating of the card." },
	{ { 177 }, INVESTIGATE, "memory bank remapped",
	  "The GPU reported the exchange of a bank of its memory for a spare." },
	{ { 178 }, INVESTIGATE, "bad data over NVLink",
	  "An access over NVLink met memory that is marked as damaged. Look for memory errors." },
};

/* An SXid's thousands name the unit of the switch. */
static const struct xid_entry switch_entries[] = {
	{ { 10 }, INVESTIGATE, "NVSwitch host or thermal error",
	  "The switch's host interface, or its temperature watch, reported a fault." },
	{ { 11 }, INVESTIGATE, "NVSwitch ingress error",
	  "A port could not accept a packet. Wrong routing tables are one cause." },
	{ { 12 }, INVESTIGATE, "NVSwitch egress error", "A port could not send a packet on." },
	{ { 13, 14, 16, 21, 23, 24, 29, 30 }, INVESTIGATE, "NVSwitch internal error",
	  "A unit that tracks or carries packets inside the switch reported a fault." },
	{ { 15 }, INVESTIGATE, "NVSwitch routing error", "A packet could not be routed." },
	{ { 17, 18, 19, 20, 25 }, INVESTIGATE, "NVSwitch link error",
	  "A link of the switch reported a fault. The GPU at its other end may log Xid 74." },
	{ { 22 }, INVESTIGATE, "NVSwitch link controller error",
	  "The controller that trains the switch's links reported a fault." },
	{ { 26 }, INVESTIGATE, "NVSwitch firmware error",
	  "The switch's own processor reported a fault." },
	{ { 27, 28 }, INVESTIGATE, "NVSwitch cable error",
	  "A cable module of the switch reported a fault, or is too hot." },
};
/* clang-format on */

static bool is_listed(const uint16_t *codes, uint32_t code)
{
	while (*codes && *codes != code)
		codes++;
	return *codes;
}

static const struct xid_entry *find(const struct xid_entry *entries, size_t count, uint32_t code)
{
	for (const struct xid_entry *entry = entries; entry < entries + count; entry++)
		if (is_listed(entry->codes, code))
			return entry;
	return NULL;
}

struct xid_meaning xid_meaning(uint32_t code)
{
	const struct xid_entry *entry =
		code < XID_FIRST_OF_SWITCH
			? find(gpu_entries, COUNT(gpu_entries), code)
			: find(switch_entries, COUNT(switch_entries), code / 1000);
	if (!entry)
		return (struct xid_meaning){ "unknown error",
					     "This release of rmtool does not know the code.",
					     REMEDY_INVESTIGATE, false };
	return (struct xid_meaning){ entry->summary, entry->explanation, entry->remedy, true };
}

static enum remedy stated_recovery(const char *message)
{
	const char *now = strstr(message, " to ");
	if (!now)
		return REMEDY_INVESTIGATE;
	if (strstr(now, "(None)"))
		return REMEDY_NONE;
	if (strstr(now, "Reboot"))
		return REMEDY_RESTART_MACHINE;
	/* From 610 the driver calls the usual reset "PF FLR". */
	if (strstr(now, "Reset") || strstr(now, "FLR"))
		return REMEDY_RESET_GPU;
	/* The driver withdraws this one by itself once the fabric is idle, with no reset. */
	if (strstr(now, "Drain P2P"))
		return REMEDY_DRAIN_PEERS;
	return strstr(now, "IMEX") ? REMEDY_RECOVER_IMEX : REMEDY_INVESTIGATE;
}

/*
 * "on link 6(0x1, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)". NVIDIA's workflow for Xid 74 ignores three bits
 * of the first register, and lets work go on after four of the fifth, which count corrected errors.
 */
static bool has_only_harmless_bits(const char *message)
{
	static const uint64_t harmless[7] = {
		[0] = BIT(0) | BIT(23) | BIT(30),
		[4] = BIT(20) | BIT(23) | BIT(26) | BIT(29),
	};
	char *at = strstr(message, "(0x");
	uint64_t seen = 0;
	for (size_t i = 0; i < COUNT(harmless); i++) {
		if (!at || *at != (i ? ',' : '('))
			return false;
		uint64_t bits = strtoull(at + 1, &at, 16);
		if (bits & ~harmless[i])
			return false;
		seen |= bits;
	}
	return seen && *at == ')';
}

/* "NETIR_LINK_EVT Fatal XC0 i0 Link 00 (0x026001c6 ...", with the subcode in bits 20 to 25. */
static bool is_harmless_link_event(const char *message)
{
	const char *registers = strstr(message, "(0x");
	uint64_t subcode = registers ? strtoull(registers + 1, NULL, 16) >> 20 & 0x3f : 0;
	return strstr(message, "NETIR_LINK_") && (subcode == 38 || subcode == 40);
}

enum remedy xid_remedy(const struct xid *xid)
{
	const char *message = xid->message;
	bool is_graded = xid->kind == XID_OF_SWITCH || (xid->code >= 144 && xid->code <= 150);
	if (is_graded && (strcasestr(message, "nonfatal") || strcasestr(message, "non-fatal") ||
			  strncmp(message, "Correctable", strlen("Correctable")) == 0))
		return REMEDY_NONE;
	/* A switch can be reset only together with every GPU behind it. */
	if (xid->kind == XID_OF_SWITCH)
		return strcasestr(message, "fatal") || strstr(message, "Severity 1")
			       ? REMEDY_RESTART_MACHINE
			       : REMEDY_INVESTIGATE;
	if (xid->code == XID_RECOVERY_ACTION)
		return stated_recovery(message);
	if ((xid->code == 74 && has_only_harmless_bits(message)) ||
	    (xid->code == 149 && is_harmless_link_event(message)))
		return REMEDY_NONE;
	/* Also in "D-RST: Yes", which asks for the reset once the other work has drained. */
	if (xid->code == 94 && strstr(message, "RST: Yes"))
		return REMEDY_RESET_GPU;
	/* Blackwell logs the death of its GSP as contained, but ends every channel. */
	if (xid->code == 94 && strstr(message, "GSP-RISCV") && strstr(message, "fatal error"))
		return REMEDY_RESET_GPU;
	return xid_meaning(xid->code).remedy;
}

enum remedy xid_presumed_remedy(uint32_t code)
{
	/*
	 * These end channels after nonfatal errors too, and a fatal one is followed by an Xid 154
	 * that asks for the reset. The nonfatal kinds of Xid 149 are only notices.
	 */
	return code >= 144 && code <= 148 ? REMEDY_RESTART_APPLICATION : xid_meaning(code).remedy;
}

/*
 * The driver names a channel's owner where the error has a channel, and else the current caller
 * (krcReportXid() in kernel_rc.c).
 */
bool xid_names_a_bystander(const struct xid *xid)
{
	/* The kernel module raises these itself, and passes no channel. */
	static const uint16_t of_the_module[] = { 16,  74,  78,	 79,  108, 110, 119,
						  120, 136, 140, 143, 154, 178, 0 };
	/* The firmware reports these of a link, a controller or the board. */
	static const uint16_t of_the_board[] = { 54,  61,  62,	63,  64,  92,  93,  121, 122, 123,
						 124, 125, 144, 145, 146, 147, 148, 149, 150, 155,
						 156, 157, 158, 160, 161, 162, 163, 164, 165, 166,
						 167, 168, 169, 170, 173, 176, 177, 0 };
	return is_listed(of_the_module, xid->code) || is_listed(of_the_board, xid->code) ||
	       strstr(xid->message, "GSP-RISCV");
}

bool xid_follows(uint32_t code, uint32_t earlier)
{
	switch (code) {
	case XID_RECOVERY_ACTION:
		return earlier != XID_CLEANUP && earlier != XID_RECOVERY_ACTION;
	case 43:
		return earlier == 13 || earlier == 31 || earlier == 32 || earlier == 69;
	case 63:
	case 64:
		return earlier == 48 || earlier == 92 || earlier == 94 || earlier == 95;
	case 94:
	case 95:
	case 171:
	case 172:
		return earlier == 48;
	case 119:
		return earlier == 120 || earlier == XID_OFF_THE_BUS;
	default:
		return false;
	}
}

const char *remedy_text(enum remedy remedy)
{
	static const char *const texts[] = {
		[REMEDY_NONE] = "none",
		[REMEDY_RESTART_APPLICATION] = "restart the application",
		[REMEDY_CHECK_UVM] = "check UVM",
		[REMEDY_UPDATE_SOFTWARE] = "update the software",
		[REMEDY_CONTACT_SUPPORT] = "contact support",
		[REMEDY_INVESTIGATE] = "investigate if it recurs",
		[REMEDY_CHECK_CABLES] = "check the power cables",
		[REMEDY_RECOVER_IMEX] = "recover the IMEX domain",
		[REMEDY_DRAIN_PEERS] = "stop all work that uses peer GPUs",
		[REMEDY_RESET_GPU] = "reset the GPU",
		[REMEDY_RESTART_MACHINE] = "restart the machine",
	};
	return texts[remedy];
}

bool xids_share_a_device(const struct xid *a, const struct xid *b)
{
	return a->has_address == b->has_address && is_same_slot(a->address, b->address) &&
	       strcmp(a->host, b->host) == 0;
}

int compare_slots(struct pci_address a, struct pci_address b)
{
	a.function = b.function = 0;
	return compare_pci_addresses(a, b);
}

bool is_same_slot(struct pci_address a, struct pci_address b)
{
	return compare_slots(a, b) == 0;
}
