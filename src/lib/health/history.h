// SPDX-License-Identifier: MIT
/* The faults of this boot by device, and what has cured them, in fixed room. Times are uptimes. */
#pragma once

#include "lib/base/text.h"
#include "lib/health/failure_lines.h"
#include "lib/health/log_reader.h"

/* How long an Xid that only warns keeps counting, as in `health` without --since. */
#define RECENT_XIDS HOUR

struct xid_tally {
	uint64_t count; /* 0 if it is only remembered */
	struct xid last;
	/* The latest Xid for each remedy, since one code may call for several remedies. */
	struct xid_sighting {
		bool was_seen;
		int64_t uptime;
		uint32_t cause;
	} by_remedy[REMEDY_RESTART_MACHINE + 1];
};

/* When something last happened to a GPU; 0 if it never did. */
enum gpu_event {
	EVENT_LISTED, /* the driver had it */
	/* The driver still asked for a reset after all log lines before this time. */
	EVENT_ASKED_FOR_RESET,
	EVENT_PEERS_RECOVERED, /* this does not cure a fault that needs a reset */
	EVENT_RESET_MADE, /* by rmtool; it cures nothing until the GPU is found to work */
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
	int64_t clock_lead; /* how far the log's uptime is ahead of clock_now() */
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
/* Adds the live log's new lines to the history. A failure to read is kept in `history->error`. */
void xid_history_update(struct xid_history *history, struct log_reader *reader, int64_t until);
/*
 * Returns a time just after the last known line. The log's stamps drift, so no clock can tell it.
 */
int64_t history_end(const struct xid_history *history);
/* Notes the time of an event, unless the history has a later one for that event and GPU. */
void history_note(struct xid_history *history, struct pci_address address, enum gpu_event event,
		  int64_t time);
int64_t history_time_of(const struct xid_history *history, struct pci_address address,
			enum gpu_event event);

/* In the rest, a NULL address stands for the host and its switches. */

/*
 * Returns the time of the last reset, driver load or acknowledgement, which cures earlier faults.
 */
int64_t history_cured_until(const struct xid_history *history, const struct pci_address *address);
bool history_line_is_cured(const struct xid_history *history, const struct failure_line *line);
int64_t history_acknowledged_until(const struct xid_history *history,
				   const struct pci_address *address);
/* Whether a fault of that time and verdict is too old to count, even without a cure. */
bool history_has_expired(const struct xid_history *history, int64_t time, enum verdict verdict);
enum verdict verdict_of_remedy(enum remedy remedy);
/* Whether the tally has an Xid that called for `remedy` and has not been cured since. */
bool history_is_uncured(const struct xid_history *history, const struct xid_tally *tally,
			enum remedy remedy);

/* The line by which an administrator clears a GPU's faults, or with a NULL address all. */
enum {
	ACKNOWLEDGEMENT_SIZE = 80
};
void acknowledgement_format(char line[ACKNOWLEDGEMENT_SIZE], const struct pci_address *address);

/*
 * The two lines that a reset logs. The second cures the faults from before the first, so that one
 * which comes as the GPU starts again still counts.
 */
enum reset_line {
	RESET_LINE_MADE,
	RESET_LINE_GOOD,
};
struct formatted reset_line(enum reset_line line, struct pci_address address);
