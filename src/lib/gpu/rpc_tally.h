// SPDX-License-Identifier: MIT
/* Counts the exchanges with the GSP in a window of time, and sums them up. Asks no driver. */
#pragma once

#include "lib/gpu/rpc_dump.h"

enum {
	RPC_MAX_GROUPS = 512
};

#define RPC_UNTIMED UINT64_MAX

struct rpc_key {
	bool is_event, has_id;
	uint32_t function;
	uint32_t id; /* the control's command, or the allocation's class */
};

struct rpc_sample {
	struct rpc_key key;
	uint64_t latency_ns; /* RPC_UNTIMED if it never ended, or the clock was set back */
};

struct rpc_group {
	struct rpc_key key;
	uint64_t count, timed;
	uint64_t total_ns, p50_ns, p90_ns, p99_ns, max_ns; /* of the timed ones, by nearest rank */
};

struct rpc_window {
	uint64_t covered_ns; /* the time in which none was missed */
	bool wrapped; /* the history lost some between two polls */
	bool lacks_missed; /* some were lost, and this driver does not number them */
	uint64_t missed; /* of the lost calls, those for which the driver waited */
};

/* Holds no pointers. */
struct rpc_summary {
	struct rpc_window calls, events;
	struct rpc_group all_calls;
	size_t group_count, groups_left_out;
	struct rpc_group groups[RPC_MAX_GROUPS]; /* calls and then events, most time first */
};

/* Start it zeroed. */
struct rpc_tally {
	bool by_function; /* the caller may set it: then no group has an id */
	struct rpc_window calls, events;
	struct rpc_sample *samples;
	size_t count, capacity;
	bool is_out_of_memory;

	uint64_t polled_us; /* when the last history was dumped; 0 before the first */
	struct rpc_entry newest_call, newest_event; /* in that history, or zeroed */
};

void rpc_tally_add(struct rpc_tally *tally, struct rpc_sample sample);
/*
 * Adds the entries that the previous history lacked, or all of the first history. It leaves out the
 * RPCs that the dumps themselves make.
 */
void rpc_tally_add_history(struct rpc_tally *tally, const struct abi *abi,
			   const struct rpc_history *history);
/* Sums up the current window in `out`, and begins the next. */
enum rmt_status rpc_tally_sum_up(struct rpc_tally *tally, struct rpc_summary *out,
				 struct rmt_error *err);
void rpc_tally_free(struct rpc_tally *tally);
