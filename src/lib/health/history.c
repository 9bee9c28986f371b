// SPDX-License-Identifier: MIT
#include "lib/health/history.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

void history_note(struct xid_history *history, struct pci_address address, enum gpu_event event,
		  int64_t time)
{
	size_t at = 0;
	while (at < history->gpu_count && !is_same_slot(history->gpus[at].address, address))
		at++;
	if (at == COUNT(history->gpus))
		return;
	if (at == history->gpu_count)
		history->gpus[history->gpu_count++] = (struct gpu_past){ address };
	int64_t *known = &history->gpus[at].times[event];
	/* The first is renewed at every look. */
	history->changes += event != EVENT_LISTED ? time > *known : !*known;
	*known = MAX(*known, time);
}

int64_t history_time_of(const struct xid_history *history, struct pci_address address,
			enum gpu_event event)
{
	for (size_t i = 0; i < history->gpu_count; i++)
		if (is_same_slot(history->gpus[i].address, address))
			return history->gpus[i].times[event];
	return 0;
}

int64_t history_end(const struct xid_history *history)
{
	int64_t latest = history->whole_from;
	for (size_t i = 0; i < history->count; i++)
		for (size_t remedy = 0; remedy < COUNT(history->tallies[i].by_remedy); remedy++)
			latest = MAX(latest, history->tallies[i].by_remedy[remedy].uptime);
	for (size_t i = 0; i < history->lines.count; i++)
		latest = MAX(latest, history->lines.items[i].uptime);
	return latest + 1;
}

int64_t history_acknowledged_until(const struct xid_history *history,
				   const struct pci_address *address)
{
	int64_t own = address ? history_time_of(history, *address, EVENT_ACKNOWLEDGED) : 0;
	return MAX(own, history->all_acknowledged);
}

int64_t history_cured_until(const struct xid_history *history, const struct pci_address *address)
{
	int64_t reset = address ? history_time_of(history, *address, EVENT_RESET) : 0;
	int64_t acknowledged = history_acknowledged_until(history, address);
	return MAX(MAX(reset, history->driver_loaded), acknowledged);
}

bool history_line_is_cured(const struct xid_history *history, const struct failure_line *line)
{
	int64_t cured = history_cured_until(history, line->has_address ? &line->address : NULL);
	/* It does not say which GPU to reset. One that still needs that shows it in other ways. */
	if (!line->has_address && failure_ends_with_reset(line->kind))
		for (size_t i = 0; i < history->gpu_count; i++)
			cured = MAX(cured, history->gpus[i].times[EVENT_RESET]);
	return line->uptime < cured;
}

bool history_has_expired(const struct xid_history *history, int64_t time, enum verdict verdict)
{
	if (history->since)
		return time < history->now - history->since;
	return verdict != VERDICT_FAIL && time < history->now - RECENT_XIDS;
}

enum verdict verdict_of_remedy(enum remedy remedy)
{
	if (remedy > REMEDY_INVESTIGATE)
		return VERDICT_FAIL;
	return remedy > REMEDY_RESTART_APPLICATION ? VERDICT_WARN : VERDICT_OK;
}

/* The tally of that code on the Xid's device; the count if there is none. */
static size_t find_tally(const struct xid_history *history, const struct xid *xid, uint32_t code)
{
	size_t at = 0;
	while (at < history->count && !(history->tallies[at].last.code == code &&
					xids_share_a_device(&history->tallies[at].last, xid)))
		at++;
	return at;
}

bool history_is_uncured(const struct xid_history *history, const struct xid_tally *tally,
			enum remedy remedy)
{
	const struct xid_sighting *sighting = &tally->by_remedy[remedy];
	const struct xid *last = &tally->last;
	int64_t cured =
		history_cured_until(history, last->kind == XID_OF_SWITCH ? NULL : &last->address);
	if (remedy < REMEDY_RESET_GPU)
		cured = MAX(cured, history_time_of(history, last->address, EVENT_PEERS_RECOVERED));
	/* The clean-up of a fault can go on after the last moment at which it was known uncured. */
	size_t cause =
		sighting->cause ? find_tally(history, last, sighting->cause) : history->count;
	bool has_cured_cause = cause < history->count && last->code == XID_CLEANUP &&
			       history->tallies[cause].last.uptime < cured;
	return sighting->was_seen && sighting->uptime >= cured && !has_cured_cause;
}

/* Xid 154 says "changed from 0x1 (GPU Reset Required) to 0x0 (None)". */
static enum gpu_event recovery_in(const struct xid *xid)
{
	bool was_of_peers = strstr(xid->message, "from 0x3") || strstr(xid->message, "from 0x5");
	return was_of_peers ? EVENT_PEERS_RECOVERED : EVENT_RESET;
}

void xid_history_add(struct xid_history *history, const struct xid *xid)
{
	if (xid->code == XID_RECOVERY_ACTION && xid->remedy == REMEDY_NONE)
		history_note(history, xid->address, recovery_in(xid), xid->uptime + 1);
	size_t at = find_tally(history, xid, xid->code);
	if (at == HISTORY_SIZE) {
		history->left_out++;
		return;
	}
	history->count += at == history->count;
	struct xid_tally *tally = &history->tallies[at];
	if (!tally->count || xid->count)
		tally->last = *xid;
	tally->count += xid->count;
	struct xid_sighting *sighting = &tally->by_remedy[xid->remedy];
	if (sighting->was_seen && xid->uptime < sighting->uptime)
		return;
	history->changes += verdict_of_remedy(xid->remedy) == VERDICT_FAIL;
	*sighting = (struct xid_sighting){ true, xid->uptime, xid->cause };
}

void acknowledgement_format(char line[ACKNOWLEDGEMENT_SIZE], const struct pci_address *address)
{
	text_format(line, ACKNOWLEDGEMENT_SIZE, KERNEL_LOG_ACKNOWLEDGES "%s",
		    address ? pci_name(*address).text : "this host");
}

struct formatted reset_line(enum reset_line line, struct pci_address address)
{
	return formatted(KERNEL_LOG_RESETS "%s %s", pci_name(address).text,
			 line == RESET_LINE_MADE ? "was made" : "has left it working");
}

static void read_message(void *context, int64_t uptime, const char *message)
{
	struct xid_history *history = context;
	struct pci_address address;
	char expected[ACKNOWLEDGEMENT_SIZE];
	if (strstr(message, "Xid ("))
		return;
	bool has_address = message_find_address(message, &address);
	acknowledgement_format(expected, has_address ? &address : NULL);
	bool acknowledges = strcmp(message, expected) == 0;
	if (acknowledges && has_address) {
		history_note(history, address, EVENT_ACKNOWLEDGED, uptime);
	} else if (acknowledges) {
		history->changes += uptime > history->all_acknowledged;
		history->all_acknowledged = MAX(history->all_acknowledged, uptime);
	} else if (has_address && strcmp(message, reset_line(RESET_LINE_MADE, address).text) == 0) {
		history_note(history, address, EVENT_RESET_MADE, uptime);
	} else if (has_address && strcmp(message, reset_line(RESET_LINE_GOOD, address).text) == 0) {
		history_note(history, address, EVENT_RESET,
			     history_time_of(history, address, EVENT_RESET_MADE));
	} else if (has_address && text_starts_with(message, "pci ") &&
		   strstr(message, KERNEL_LOG_FINDS_NVIDIA)) {
		/* Its audio function and the switches have lines like that too. */
		if (strstr(message, "class 0x03"))
			history_note(history, address, EVENT_RESET, uptime);
	} else {
		history->changes += failure_lines_read(&history->lines, uptime, message);
	}
}

/* Xid 154 says "changed from 0x0 (None) to 0x1 (GPU Reset Required)", or 0x4 to drain it first. */
static bool asks_for_reset(const struct xid *xid)
{
	return xid->code == XID_RECOVERY_ACTION && xid->has_address &&
	       (strstr(xid->message, " to 0x1 (") || strstr(xid->message, " to 0x4 ("));
}

void xid_history_update(struct xid_history *history, struct log_reader *reader, int64_t until)
{
	struct kernel_log *log = log_reader_live(reader);
	struct xid xid;
	if (!log->listen) {
		log->next_sequence = history->next_sequence;
		log->whole_from = history->whole_from;
	}
	log->listen = read_message;
	log->listener = history;
	log_reader_follow(reader);
	history->error = (struct rmt_error){ 0 };
	while (log_reader_next(reader, &xid, &history->error) == RMT_OK) {
		xid_history_add(history, &xid);
		/* A line that root wrote to try an alert says nothing of the driver's state. */
		if (asks_for_reset(&xid) && !log->is_roots)
			history_note(history, xid.address, EVENT_ASKED_FOR_RESET, xid.uptime + 1);
		if (clock_now() > until) {
			error_set(&history->error, RMT_ERR_TIMEOUT,
				  "the kernel log grows faster than it can be read");
			break;
		}
	}
	int64_t loaded = log_reader_parser(reader)->driver_loaded;
	history->changes += loaded > history->driver_loaded;
	history->driver_loaded = MAX(history->driver_loaded, loaded);
	history->clock_lead = log->clock_lead;
	history->now = clock_now() + log->clock_lead;
	history->whole_from = log->whole_from;
	history->next_sequence = log->next_sequence;
}
