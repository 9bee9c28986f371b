// SPDX-License-Identifier: MIT
/* The driver's error reports: Xids of GPUs, SXids of NVSwitches, and what each means. */
#pragma once

#include "lib/base/value.h"

/* The first thing to do, in rising order of disruption. */
enum remedy {
	REMEDY_NONE,
	REMEDY_RESTART_APPLICATION,
	REMEDY_CHECK_UVM,
	REMEDY_UPDATE_SOFTWARE,
	REMEDY_CONTACT_SUPPORT,
	REMEDY_INVESTIGATE,
	REMEDY_CHECK_CABLES,
	REMEDY_RECOVER_IMEX,
	REMEDY_DRAIN_PEERS,
	REMEDY_RESET_GPU,
	REMEDY_RESTART_MACHINE,
};

enum xid_kind {
	XID_OF_GPU,
	XID_OF_SWITCH,
	XID_BUS_LOSS, /* logged with no number; it counts as XID_OFF_THE_BUS */
};

enum {
	XID_CLEANUP = 45,
	XID_OFF_THE_BUS = 79,
	XID_RECOVERY_ACTION = 154,
	XID_FIRST_OF_SWITCH = 10000,
};

/* What can be read of a date even without its year, or in an unknown language. */
struct day_time {
	int32_t second; /* of the day, or -1 */
	uint8_t day, month; /* from 1; 0 if unknown */
	uint16_t spelling; /* a hash of the date's words, which is the same all day */
};

/* The texts come last, so that a summary can store them packed. */
struct xid {
	enum xid_kind kind;
	uint32_t code;
	uint32_t cause; /* the Xid that this one follows from, or 0 */
	enum remedy remedy;
	bool has_address;
	struct pci_address address; /* an Xid line has no function, so that is 0 */
	int64_t gpu_instance, compute_instance, pid; /* -1 for none */
	int64_t uptime; /* the kernel's stamp, or -1 */
	int64_t wall_time; /* 0 if the log has no date */
	struct day_time day_time; /* unless the log has a whole date in numbers */
	uint32_t count; /* above 1 where syslog folded repeats into one line */
	char stamp[64]; /* as the log spells it */
	char host[64]; /* empty unless syslog names it */
	char process[64];
	char message[512];
};

struct xid_meaning {
	const char *summary;
	const char *explanation;
	enum remedy remedy; /* where the message and the errors before it say no more */
	bool is_known;
};

/* Returns what a code means. Codes from XID_FIRST_OF_SWITCH on are SXids. */
struct xid_meaning xid_meaning(uint32_t code);
/* Chooses the remedy from the Xid's code and message. */
enum remedy xid_remedy(const struct xid *xid);
/*
 * Returns the remedy for a clean-up that names this code as its cause, when the log lacks that Xid.
 */
enum remedy xid_presumed_remedy(uint32_t code);
/* Whether the process on its line is only the one in whose call the driver noticed the fault. */
bool xid_names_a_bystander(const struct xid *xid);
/* Whether the driver logs `code` in the wake of `earlier`. */
bool xid_follows(uint32_t code, uint32_t earlier);
const char *remedy_text(enum remedy remedy);
bool xids_share_a_device(const struct xid *a, const struct xid *b);
/* Orders two addresses as strcmp() does, ignoring their PCI functions. */
int compare_slots(struct pci_address a, struct pci_address b);
/* Whether two addresses name one card, whatever their functions. */
bool is_same_slot(struct pci_address a, struct pci_address b);
