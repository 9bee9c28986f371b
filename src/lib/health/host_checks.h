// SPDX-License-Identifier: MIT
/* What is wrong with the machine rather than with one working GPU. */
#pragma once

#include "lib/health/verdict.h"

/* A GPU that the driver does not list. */
struct stray_card {
	struct pci_address address;
	char driver[32]; /* empty if none is bound */
	bool is_on_bus; /* as sysfs tells */
	bool fell_off; /* as the kernel log tells */
	bool awaits_unbind;
};

struct host_facts {
	size_t expected; /* the least number of GPUs that the site wants; 0 if it does not say */

	/* From host_survey(). */
	char driver_version[64];
	struct rmt_error driver_error; /* why the driver cannot be asked, or has no GPU */
	bool gpus_are_withheld; /* from this job, by its device rules */
	bool nodes_are_missing; /* the driver is loaded, but /dev lacks its nodes */
	bool rules_deny_access; /* a refused node was refused by device rules, not by its mode */
	/*
	 * GPUs that the driver lacks count against this host; false in a container that was given
	 * only some.
	 */
	bool answers_for_strays;
	bool has_listed_bus;
	/* The GPUs that the driver lists, and those of them with a node here. */
	size_t listed_count, here_count;
	struct pci_address listed[RMT_MAX_GPUS];
	uint32_t lost_at_survey; /* a bit for each of them */
	size_t stray_count;
	struct stray_card strays[RMT_MAX_GPUS];

	/* From the GPUs' views. */
	uint32_t lost; /* a bit for each listed GPU with a node here */
	struct rmt_error access_error; /* why a GPU's node does not open */
	bool uses_nvml;
	bool has_tried_nvml; /* it started, or its file has the module's version */
	struct rmt_error nvml_error;
	enum response nvml_response, gpu_response; /* the worst of all */
};

/*
 * Gathers the facts that sysfs has cached, and so wakes nothing. `driver_error` is why the
 * inventory is incomplete, or NULL.
 */
void host_survey(const struct inventory *inventory, const struct rmt_error *driver_error,
		 struct host_facts *facts);
/* Adds the GPUs that this boot has had, and that are now gone from the bus. */
void host_find_vanished(const struct xid_history *xids, struct host_facts *facts);
/* Clears the facts that host_learn() added, before a new round of views. */
void host_forget_views(struct host_facts *facts, bool uses_nvml);
/* Adds what one GPU's view tells of the host. */
void host_learn(const struct view *view, struct host_facts *facts);
/* Adds the result of nvml_compare_versions(). Call it after host_learn() has had every view. */
void host_learn_library(const struct rmt_error *comparison, struct host_facts *facts);
/* How many GPUs are here and not lost, and how many there should be. */
size_t host_present_count(const struct host_facts *facts);
size_t host_wanted_count(const struct host_facts *facts);

void stray_check(const struct host_facts *facts, const struct stray_card *card,
		 const struct xid_history *xids, struct findings *out);
void host_check(const struct host_facts *facts, const struct xid_history *xids,
		struct findings *out);
