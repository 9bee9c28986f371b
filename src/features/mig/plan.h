// SPDX-License-Identifier: MIT
/* Turns a request into steps, with every check that can be made before the first of them. */
#pragma once

#include "features/mig/profile_list.h"
#include "features/mig/session.h"

enum {
	MIG_MAX_ENTRIES = 2 * MAX_MIG_DEVICES, /* of one GPU */
	MIG_MAX_STEPS = RMT_MAX_GPUS * 2 * MIG_MAX_WISHES,
};

/* A MIG device, or a GPU instance that has none: one row of a list or of a change. */
struct mig_entry {
	size_t position; /* of its GPU in the inventory */
	bool has_device; /* if not, `device` has only a profile, ids, and what the profile tells */
	struct mig_device device;
	struct nvml_placement placement; /* of the GPU instance; of size 0 if unknown */
	enum change_result result;
};

struct planned_step {
	struct mig_step step;
	struct mig_entry *entry;
	enum change_result result;
};

struct mig_plan {
	size_t entry_count, step_count;
	struct mig_entry entries[MIG_MAX_STEPS];
	struct planned_step steps[MIG_MAX_STEPS];
};

/* What to destroy. */
struct mig_victims {
	bool is_all;
	char *const *devices; /* comma lists of indexes and UUIDs */
	size_t device_lists;
	uint64_t gpu_instances; /* a bit for each id */
};

/* Lists a GPU's devices by index, and then its GPU instances that have none. Returns how many. */
size_t mig_list_entries(const struct mig_session *session, size_t position,
			struct mig_entry out[MIG_MAX_ENTRIES]);
/* Plans a GPU instance with one compute instance for each wish, on each chosen GPU. */
enum rmt_status mig_plan_creation(const struct mig_session *session,
				  const struct mig_wishes *wishes, struct mig_plan *plan,
				  struct rmt_error *err);
/* Plans to destroy these devices, and each GPU instance that is left without one. */
enum rmt_status mig_plan_destruction(const struct mig_session *session,
				     const struct mig_victims *victims, struct mig_plan *plan,
				     struct rmt_error *err);
/* Whether the victims are all named by UUID, which tells their GPU too. */
bool mig_victims_name_their_gpus(const struct mig_victims *victims);
/* Parses a comma list of instance ids into a bit for each. */
enum rmt_status mig_parse_ids(const char *text, uint64_t *ids, struct rmt_error *err);
/* Whether a set of ids has this one. */
bool mig_ids_have(uint64_t ids, uint32_t id);

/*
 * Takes all the steps, or undoes those taken after a failure or Ctrl-C. It complains through the
 * caller, says what it could not undo, and sets the result of each entry.
 */
void mig_plan_run(struct mig_session *session, struct mig_plan *plan);
