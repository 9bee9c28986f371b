// SPDX-License-Identifier: MIT
/* One GPU's processes, summed by job, pod or container, and its energy shared among them. */
#pragma once

#include "programs/serve/metrics/exposition.h"
#include "runtime/monitor/energy_meter.h"
#include "runtime/monitor/user_watch.h"

struct job_account {
	bool is_unknown; /* of processes that /proc does not show */
	struct workload workload;
	struct label_list labels;
	struct label_list dcgm_labels; /* `container` is the last */
	uint32_t processes;
	bool lacks_memory, lacks_utilization;
	uint64_t memory_bytes, utilization_percent, energy_mj;
};

/* Start it zeroed. */
struct job_book {
	bool is_current; /* the processes are known; if false, only the energies are valid */
	bool may_miss_jobs; /* the driver hides those outside our PID namespace */
	size_t process_count;
	size_t count, capacity;
	struct job_account *jobs; /* in order, for a binary search */

	/* `observed_mj` is always the sum of the other two and of the jobs' shares. */
	uint64_t observed_mj, idle_mj, finished_mj;
	bool has_energy;

	int64_t last_current;
	struct energy_mark energy_mark;
	uint64_t memory_bytes, utilization_percent; /* of the whole GPU at the last reading, or 0 */
	double unshared_mj;
	bool has_waited;
};

/* Adds the energy that the GPU has used since its previous reading. Call it on every tick. */
void job_book_meter(struct job_book *book, const struct rmt_reading *reading, int64_t now);
/* Takes the tasks of the GPU with this index. `users` is NULL if they are unknown. */
void job_book_update(struct job_book *book, const struct user_watch *users, int gpu, int64_t now);
void job_book_free(struct job_book *book);
