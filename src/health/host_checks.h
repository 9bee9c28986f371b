// SPDX-License-Identifier: MIT
/* What is wrong with the machine rather than with one working GPU. */
#pragma once

#include "health/verdict.h"

/* A GPU on the bus that the driver does not list. */
struct stray_card {
	struct pci_address address;
	char driver[32]; /* empty if none is bound */
	bool fell_off; /* as the kernel log tells; then it may be gone from sysfs too */
};

struct host_facts {
	char driver_version[64];
	struct rmt_error driver_error; /* why the driver cannot be asked, or has no GPU */
	struct rmt_error access_error; /* why a GPU's node does not open */
	bool gpus_are_withheld; /* from this job, by its device rules */
	bool has_tried_nvml; /* it started, or its file has the module's version */
	struct rmt_error nvml_error;
	bool has_listed_bus;
	size_t stray_count;
	struct stray_card strays[RMT_MAX_GPUS];
};

/* Reads what sysfs has cached, and so wakes nothing. The only call here that is not pure. */
void host_find_strays(const struct inventory *inventory, const struct xid_history *xids,
		      struct host_facts *facts);
/* Adds what one GPU's view tells of the host. */
void host_learn(const struct view *view, struct host_facts *facts);

void stray_check(const struct stray_card *card, struct findings *out);
void host_check(const struct host_facts *facts, const struct xid_history *xids,
		struct findings *out);
