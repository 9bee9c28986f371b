// SPDX-License-Identifier: MIT
/* The faults of this boot by device, and what has cured them, in fixed room. Times are uptimes. */
#pragma once

#include "lib/health/failure_lines.h"
#include "lib/health/log_reader.h"

/* How long an error that only calls for a look counts, as in `health` without --since. */
#define RECENT_XIDS (3600 * SECOND)

struct xid_tally {
	uint64_t count; /* 0 if it is only remembered */
	struct xid last;
	/* The latest that called for each remedy, since one code may call for several. */
	struct xid_sighting {
		bool was_seen;
		int64_t uptime;
		uint32_t cause;
	} by_remedy[REMEDY_RESTART_MACHINE + 1];
};

/* When something last happened to a GPU; 0 if it never did. */
enum gpu_event {
	EVENT_LISTED, /* the driver had it */
	EVENT_ASKED_FOR_RESET, /* the driver still did after the log's lines of before this time */
	EVENT_PEERS_RECOVERED, /* that cures no fault which needs a reset */
	EVENT_RESET,
	EVENT_ACKNOWLEDGED,
	EVENT_COUNT
};

struct gpu_past {
	struct pci_address address;
	int64_t times[EVENT_COUNT];
};

enum {
	HISTORY_SIZE = 512
};

/* Start it zeroed. It is too large for a small stack. */
struct xid_history {
	struct rmt_error error; /* why the log could not be read */
	int64_t since; /* if not 0, every fault that is older than this has expired */
	int64_t now; /* when the log was last read */
	int64_t clock_lead; /* of the log's uptime over clock_now() */
	int64_t whole_from; /* before this, the kernel overwrote lines that were never read */
	uint64_t next_sequence; /* of the first record that was not read yet */
	int64_t driver_loaded, all_acknowledged;
	uint64_t left_out; /* Xids that found no room */
	uint64_t changes; /* counts what the fault journal must not miss */
	size_t gpu_count, count;
	struct gpu_past gpus[2 * RMT_MAX_GPUS];
	struct failure_lines lines;
	struct xid_tally tallies[HISTORY_SIZE];
};

void xid_history_add(struct xid_history *history, const struct xid *xid);
/* Adds what the live log has gained to the history. A failure is kept in it. */
void xid_history_update(struct xid_history *history, struct log_reader *reader, int64_t until);
/* Just after all that is known of the log. Its stamps drift away from every clock. */
int64_t history_end(const struct xid_history *history);
/* Keeps the later of this time and the one that it has. */
void history_note(struct xid_history *history, struct pci_address address, enum gpu_event event,
		  int64_t time);
int64_t history_time_of(const struct xid_history *history, struct pci_address address,
			enum gpu_event event);

/* In the rest, a NULL address stands for the host and its switches. */

/* A fault from before this time is cured. */
int64_t history_cured_until(const struct xid_history *history, const struct pci_address *address);
bool history_line_is_cured(const struct xid_history *history, const struct failure_line *line);
int64_t history_acknowledged_until(const struct xid_history *history,
				   const struct pci_address *address);
/* Whether a fault of that time and verdict is too old to count, even without a cure. */
bool history_has_expired(const struct xid_history *history, int64_t time, enum verdict verdict);
enum verdict verdict_of_remedy(enum remedy remedy);
/* Whether that tally's error which called for `remedy` was seen, and is not cured. */
bool history_is_uncured(const struct xid_history *history, const struct xid_tally *tally,
			enum remedy remedy);

/* The line by which an administrator clears a GPU's faults, or with a NULL address all. */
enum {
	ACKNOWLEDGEMENT_SIZE = 80
};
void acknowledgement_format(char line[ACKNOWLEDGEMENT_SIZE], const struct pci_address *address);
