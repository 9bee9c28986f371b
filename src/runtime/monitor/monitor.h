// SPDX-License-Identifier: MIT
/*
 * Watches GPUs for every front end: their readings and, if asked, their verdicts and processes.
 * Workers make the calls that may hang, and publish to a reading store in shared memory.
 *
 *	monitor_open(), monitor_start()
 *	while (monitor_wait())
 *		monitor_snapshot(), or monitor_view() for each GPU
 *	monitor_close()
 */
#pragma once

#include "lib/health/node.h"
#include "runtime/monitor/user_watch.h"
#include "runtime/worker/caller.h"

/*
 * Ctrl-Z stops the workers too. A front end that wakes this much too late waits as long again, or
 * their overdue calls would pass for hung.
 */
#define RESUME_GRACE (500 * MILLISECOND)

enum {
	NVML_WORKER = RMT_MAX_GPUS
};

enum verdict_scope {
	VERDICTS_NONE,
	VERDICTS_OF_GPUS, /* the monitor follows the kernel log for Xids */
	VERDICTS_OF_HOST, /* it also lists the PCI bus, once a minute */
};

/* What a front end wants. Nothing is started or allocated for what it leaves out. */
struct monitor_settings {
	struct store_settings readings; /* its `sources` and `wake` are taken from the caller */
	bool follows_processes;
	unsigned process_extras; /* with the processes: LIST_MIG_DEVICES and LIST_USAGE */
	enum verdict_scope verdicts;
	int64_t log_patience; /* the longest that one snapshot spends on the kernel log */
	int64_t fault_expiry; /* if not 0, a logged fault that is older than this does not count */
	size_t expected_gpus; /* the host fails with fewer; 0 for no such check */
};

/* The GPUs to watch. The monitor numbers them from 0, in the order of the inventory. */
struct monitor_gpus {
	const struct inventory *inventory;
	uint32_t chosen; /* a bit for each position in the inventory */
	const struct rmt_error *errors; /* by position: why a GPU is unreachable. May be NULL */
	const struct rmt_error *driver_error; /* why the inventory is poor. May be NULL */
};

/* A worker that has outlasted monitor_stop(). No other takes its place until it has ended. */
struct straggler {
	struct worker worker;
	bool is_nvml;
	struct pci_address address;
	int64_t overdue_since; /* 0 if its call was in time, as when it is closing its GPU */
};

struct monitor {
	struct monitor_settings settings; /* a change to `readings` counts from the next start */
	struct reading_store *store; /* NULL while the monitor is stopped */
	size_t gpu_count; /* 0 while it is stopped */
	struct node *node; /* gives the verdicts; NULL with VERDICTS_NONE */
	struct user_watch users; /* the processes; empty unless they are followed */

	const struct caller *caller;
	struct worker workers[RMT_MAX_GPUS + 1]; /* by GPU, and then NVML_WORKER */
	struct retries retries[RMT_MAX_GPUS + 1]; /* when each may start again after it has died */
	size_t straggler_count;
	struct straggler stragglers[2 * RMT_MAX_GPUS + 2];
	int64_t next_tick; /* what an unfinished monitor_wait() was waiting for, or 0 */
	int64_t last_survey; /* when the PCI bus was last listed, or 0 */
};

/* Makes a stopped monitor. It must not be moved from then on, and `caller` must outlive it. */
enum rmt_status monitor_open(struct monitor *monitor, const struct caller *caller,
			     const struct monitor_settings *settings, struct rmt_error *err);
/* Starts sampling these GPUs in place of any earlier ones. The history of faults is kept. */
enum rmt_status monitor_start(struct monitor *monitor, const struct monitor_gpus *gpus,
			      struct rmt_error *err);
/* Ends the workers, which closes the GPUs. Verdicts on earlier views can still be asked for. */
void monitor_stop(struct monitor *monitor);
/* Stops the monitor and saves the fault journal. Safe on a zeroed one, and after any failure. */
void monitor_close(struct monitor *monitor);

/*
 * Waits for the first reading after a start, and from then on for the next tick. Ticks that have
 * passed are skipped. Returns false at Ctrl-C, or as soon as `is_urgent` returns true. That may be
 * NULL, and is asked again after each signal.
 */
bool monitor_wait(struct monitor *monitor, bool (*is_urgent)(void));
/*
 * Replaces the workers that have died, but never a stuck one, and starts NVML's once it is needed.
 * A front end that does its own waiting calls this instead of monitor_wait(). Returns at once, with
 * the time of the next retry or NEVER. On a stopped monitor it only reaps stragglers.
 */
int64_t monitor_poll(struct monitor *monitor);
/* Starts the ticks now, at this interval. It does nothing if they already come at that one. */
void monitor_set_interval(struct monitor *monitor, int64_t interval);

/* Fills in what is known of one GPU at time `now`. It only reads memory. */
void monitor_view(const struct monitor *monitor, size_t gpu, int64_t now, struct view *view);
/*
 * Brings `node` and `users` up to date, so that verdicts can be asked for. `views` gets the view of
 * each GPU that they rest on, or is NULL.
 */
void monitor_snapshot(struct monitor *monitor, struct view *views);
