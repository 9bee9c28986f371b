// SPDX-License-Identifier: MIT
/* What the parts of a migration share: what they have learnt of the process, and their calls. */
#pragma once

#include "features/migrate/checkpoint_call.h"
#include "features/migrate/journal.h"
#include "features/migrate/migrate.h"
#include "runtime/worker/targets.h"

#define ROOM_UNKNOWN UINT64_MAX

enum {
	MAX_INSTANCE_IDS = 32
};

/* What the last survey found on one GPU. */
struct sighting {
	bool was_surveyed, has_mig, has_process;
	bool is_unused; /* nobody holds memory on it */
	struct share share; /* what the process has on it */
	uint64_t free_bytes; /* or ROOM_UNKNOWN */
	uint64_t others_bytes[MAX_INSTANCE_IDS]; /* under MIG, by GPU instance */
	const char *barrier; /* why its compute mode keeps the process out, or NULL */
};

struct migration {
	const struct migration_request *request;
	struct caller *caller;
	int pid;
	struct targets targets;
	struct journal journal;
	struct worker_call checkpointer;
	struct placement now, before;
	struct sighting sightings[RMT_MAX_GPUS]; /* by position */

	const struct gpu *source, *target; /* NULL unless it is a move */
	uint64_t moved_bytes, reserved_bytes;
	int state; /* the driver's: CUDA_RUNNING and so on */
	char steps[MIGRATION_LIST_SIZE];
	int64_t locked_at, paused;
};

/* checks.c */

/* Returns what the process has on that GPU, or NULL if it is not there. */
const struct share *placement_find(const struct placement *placement, const struct gpu *gpu);
/* Returns the process's memory on all its GPUs together. */
uint64_t placement_bytes(const struct placement *placement);
/* Writes the indices of the process's GPUs, with commas between. */
void placement_list(const struct migration *move, const struct placement *placement, char *out,
		    size_t size);
/* Learns where the process is now, and what room each GPU has. */
enum rmt_status migration_survey(struct migration *move, struct rmt_error *err);
/* Sets `target` and `source`. It leaves `source` NULL if the process is on the target already. */
enum rmt_status migration_choose(struct migration *move, struct rmt_error *err);
/* Refuses a target that is sick, of another kind, out of the process's reach or too full. */
enum rmt_status migration_check_target(struct migration *move, struct rmt_error *err);
/* Fails unless each GPU that the process is to be restored on had room at the last survey. */
enum rmt_status migration_check_room(const struct migration *move, struct rmt_error *err);
/* Fails unless the host and the process's control group have room for the checkpoint. */
enum rmt_status migration_check_host_memory(const struct migration *move, struct rmt_error *err);

/* reach.c */

/* Returns a bit for the position of each GPU whose node is in the process's /dev. */
uint32_t migration_present_gpus(const struct migration *move);
/* Refuses a target that the process's container, device cgroup or CUDA_VISIBLE_DEVICES hides. */
enum rmt_status migration_check_reach(struct migration *move, struct rmt_error *err);

/* reservation.c */

/* Reserves the process's memory on the target. A dry run only checks that the GPU allows it. */
enum rmt_status migration_reserve(struct migration *move, int64_t lifetime, struct rmt_error *err);
/* Releases what this run or an earlier one reserved. A dry run only sums it in `reserved_bytes`. */
enum rmt_status migration_release(struct migration *move, struct rmt_error *err);

/* steps.c */

enum migration_goal {
	GOAL_RUNNING, /* on the target, if there is a source */
	GOAL_SUSPENDED,
};

/* Makes one checkpoint call on the process. CHECKPOINT_ASK also sets `state`. */
enum rmt_status migration_call(struct migration *move, enum checkpoint_action action,
			       struct rmt_error *err);
/* Puts "cannot VERB process N" before the error's message, and returns its status. */
enum rmt_status migration_blame(const struct migration *move, const char *verb,
				struct rmt_error *err);
/* Ends the error's message with the process's state, and how to resume it. */
void migration_describe_state(struct migration *move, bool is_in_doubt, struct rmt_error *err);
/* Takes the step that reserves the target's memory, for as long as the checkpoint may last. */
enum rmt_status migration_secure_target(struct migration *move, struct rmt_error *err);
/* Takes the remaining steps to the goal. After a failure it puts the process back if it can. */
enum rmt_status migration_perform(struct migration *move, enum migration_goal goal,
				  struct rmt_error *err);
