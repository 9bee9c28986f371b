// SPDX-License-Identifier: MIT
/* What `resserve migrate`, `suspend` and `resume` learn about a process, and what they set aside.
 */
#pragma once

#include "command/invocation.h"
#include "features/migrate/checkpoint_call.h"
#include "features/migrate/journal.h"
#include "runtime/worker/targets.h"

#define ROOM_UNKNOWN UINT64_MAX

enum {
	MAX_INSTANCE_IDS = 32
};

/* What the last survey found on one GPU. */
struct sighting {
	bool was_surveyed, has_mig, has_process;
	bool is_unused; /* nobody holds memory on it */
	struct share share; /* the process's */
	uint64_t free_bytes; /* or ROOM_UNKNOWN */
	uint64_t others_bytes[MAX_INSTANCE_IDS]; /* under MIG, by GPU instance */
	const char *barrier; /* why its compute mode keeps the process out */
};

struct migration {
	struct invocation *call;
	int pid;
	struct targets targets;
	struct journal journal;
	struct worker_call checkpointer;
	struct placement now, before;
	struct sighting sightings[RMT_MAX_GPUS]; /* by position */

	const struct gpu *source, *target; /* NULL unless it is a move */
	uint64_t moved_bytes, reserved_bytes;
	int state; /* the driver's: CUDA_RUNNING and so on */
	bool is_rehearsal;
	bool is_forced; /* it takes risks that cannot be checked */
	char steps[128];
	int64_t locked_at, paused;
};

/* migrate_checks.c */

/* NULL if it is not there. */
const struct share *placement_find(const struct placement *placement, const struct gpu *gpu);
uint64_t placement_bytes(const struct placement *placement);
/* The GPUs' indices, with commas between. */
void placement_list(const struct migration *move, const struct placement *placement, char *out,
		    size_t size);
/* Learns where the process is now, and what room each GPU has. */
enum rmt_status migration_survey(struct migration *move, struct rmt_error *err);
/* `from` may be NULL. Leaves `source` NULL if the process is on the target and nowhere else. */
enum rmt_status migration_choose(struct migration *move, const char *from, const char *to,
				 struct rmt_error *err);
enum rmt_status migration_check_target(struct migration *move, struct rmt_error *err);
/* Whether each GPU that the process is to be restored on had room at the last survey. */
enum rmt_status migration_check_room(const struct migration *move, struct rmt_error *err);
enum rmt_status migration_check_host_memory(const struct migration *move, struct rmt_error *err);

/* migrate_reach.c */

/* The positions of the GPUs whose nodes are in the process's /dev. */
uint32_t migration_present_gpus(const struct migration *move);
/* Refuses a target that its container, device cgroup or CUDA_VISIBLE_DEVICES leaves out. */
enum rmt_status migration_check_reach(struct migration *move, struct rmt_error *err);

/* migrate_reservation.c */

/* A rehearsal only asks whether the target takes reservations. */
enum rmt_status migration_reserve(struct migration *move, int64_t lifetime, struct rmt_error *err);
/* Also what an earlier run left. A rehearsal only counts those in `reserved_bytes`. */
enum rmt_status migration_release(struct migration *move, struct rmt_error *err);

/* migrate_steps.c */

enum migration_goal {
	GOAL_RUNNING, /* on the target, if there is a source */
	GOAL_SUSPENDED,
};

/* CHECKPOINT_ASK sets `state`. */
enum rmt_status migration_call(struct migration *move, enum checkpoint_action action,
			       struct rmt_error *err);
/* Puts "cannot VERB process N" before the message. */
enum rmt_status migration_blame(const struct migration *move, const char *verb,
				struct rmt_error *err);
/* Ends the message with the process's state, and how to resume it. */
void migration_describe_state(struct migration *move, bool is_in_doubt, struct rmt_error *err);
enum rmt_status migration_secure_target(struct migration *move, struct rmt_error *err);
/* After a failure it puts the process back, as far as it can. */
enum rmt_status migration_perform(struct migration *move, enum migration_goal goal,
				  struct rmt_error *err);
