// SPDX-License-Identifier: MIT
/*
 * Each line is "WHAT DEVICE TIME [MORE...]", where DEVICE is a PCI address or "host", and TIME an
 * uptime in nanoseconds. The first line is "boot ID".
 */
#include "lib/health/fault_journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/state_folder.h"

#define JOURNAL "faults"

static const char *const event_names[EVENT_COUNT] = {
	[EVENT_LISTED] = "listed",
	[EVENT_ASKED_FOR_RESET] = "asked-for-reset",
	[EVENT_PEERS_RECOVERED] = "peers-recovered",
	[EVENT_RESET_MADE] = "reset-made",
	[EVENT_RESET] = "reset",
	[EVENT_ACKNOWLEDGED] = "acknowledged",
};

static void begin_line(FILE *out, const char *what, const struct pci_address *address, int64_t time)
{
	fprintf(out, "\n%s %s %" PRId64, what, address ? pci_name(*address).text : "host", time);
}

static void write_xids(FILE *out, const struct xid_tally *tally)
{
	const struct xid *last = &tally->last;
	for (enum remedy remedy = 0; remedy < COUNT(tally->by_remedy); remedy++) {
		const struct xid_sighting *sighting = &tally->by_remedy[remedy];
		if (!sighting->was_seen || verdict_of_remedy(remedy) == VERDICT_OK)
			continue;
		begin_line(out, last->kind == XID_OF_SWITCH ? "sxid" : "xid",
			   last->has_address ? &last->address : NULL, sighting->uptime);
		fprintf(out, " %" PRIu32 " %" PRIu32 " %s", last->code, sighting->cause,
			remedy_text(remedy));
	}
}

void fault_journal_write(FILE *out, const char *boot, const struct xid_history *history)
{
	fprintf(out, "boot %s", boot);
	begin_line(out, "loaded", NULL, history->driver_loaded);
	begin_line(out, event_names[EVENT_ACKNOWLEDGED], NULL, history->all_acknowledged);
	for (const struct gpu_past *gpu = history->gpus; gpu < history->gpus + history->gpu_count;
	     gpu++)
		for (enum gpu_event event = 0; event < EVENT_COUNT; event++)
			if (gpu->times[event])
				begin_line(out, event_names[event], &gpu->address,
					   gpu->times[event]);
	for (size_t i = 0; i < history->count; i++)
		write_xids(out, &history->tallies[i]);
	for (size_t i = 0; i < history->lines.count; i++) {
		const struct failure_line *line = &history->lines.items[i];
		begin_line(out, "line", line->has_address ? &line->address : NULL, line->uptime);
		fprintf(out, " %s %s", line->kind->name, line->text);
	}
	/* Last, so that a journal which was cut short does not vouch for the log. */
	begin_line(out, "read", NULL, history->whole_from);
	fprintf(out, " %" PRIu64 "\n", history->next_sequence);
}

static bool take_number(char **rest, uint64_t largest, uint64_t *number)
{
	const char *word = strsep(rest, " ");
	return word && parse_integer(word, number, NULL) == RMT_OK && *number <= largest;
}

static void read_xid(struct xid_history *history, struct xid *xid, char *rest)
{
	uint64_t code = 0;
	uint64_t cause = 0;
	if (!take_number(&rest, UINT32_MAX, &code) || !take_number(&rest, UINT32_MAX, &cause) ||
	    !rest)
		return;
	xid->code = code;
	xid->cause = cause;
	xid->count = 0;
	for (xid->remedy = REMEDY_NONE; xid->remedy <= REMEDY_RESTART_MACHINE; xid->remedy++)
		if (strcmp(remedy_text(xid->remedy), rest) == 0)
			xid_history_add(history, xid);
}

static void read_failure(struct xid_history *history, const struct xid *about, char *rest)
{
	const char *name = strsep(&rest, " ");
	struct failure_line line = { name ? failure_kind_named(name) : NULL, about->has_address,
				     about->address, about->uptime };
	text_copy(line.text, sizeof(line.text), rest ? rest : "");
	if (line.kind)
		failure_lines_add(&history->lines, &line);
}

static void read_line(struct xid_history *history, char *rest)
{
	const char *what = strsep(&rest, " ");
	const char *device = strsep(&rest, " ");
	struct xid about = xid_blank();
	uint64_t number = 0;
	if (!take_number(&rest, INT64_MAX / 2, &number))
		return;
	about.uptime = (int64_t)number;
	about.has_address = parse_pci_address(device, &about.address);
	about.kind = strcmp(what, "sxid") == 0 ? XID_OF_SWITCH : XID_OF_GPU;
	if (strcmp(what, "xid") == 0 || about.kind == XID_OF_SWITCH) {
		read_xid(history, &about, rest);
	} else if (strcmp(what, "line") == 0) {
		read_failure(history, &about, rest);
	} else if (about.has_address) {
		for (enum gpu_event event = 0; event < EVENT_COUNT; event++)
			if (strcmp(what, event_names[event]) == 0)
				history_note(history, about.address, event, about.uptime);
	} else if (strcmp(what, "loaded") == 0) {
		history->driver_loaded = MAX(history->driver_loaded, about.uptime);
	} else if (strcmp(what, event_names[EVENT_ACKNOWLEDGED]) == 0) {
		history->all_acknowledged = MAX(history->all_acknowledged, about.uptime);
	} else if (strcmp(what, "read") == 0 && take_number(&rest, INT64_MAX, &number) &&
		   !history->next_sequence) {
		history->whole_from = about.uptime;
		history->next_sequence = number;
	}
}

void fault_journal_read(FILE *in, const char *boot, struct xid_history *history)
{
	char line[512];
	char first[sizeof("boot \n") + BOOT_ID_SIZE];
	text_format(first, sizeof(first), "boot %s\n", boot);
	if (!fgets(line, sizeof(line), in) || strcmp(line, first) != 0)
		return;
	while (fgets(line, sizeof(line), in))
		if (text_ends_with(line, "\n"))
			read_line(history, text_trim(line));
}

static FILE *open_in(int folder, const char *name, int flags)
{
	int fd = state_file_open(folder, name, flags);
	FILE *file = fd < 0 ? NULL : fdopen(fd, flags == O_RDONLY ? "r" : "w");
	if (!file && fd >= 0)
		close(fd);
	return file;
}

void fault_journal_load(struct xid_history *history)
{
	char boot[BOOT_ID_SIZE];
	int folder = -1;
	host_boot_id(boot);
	if (!*boot || state_folder_open(false, &folder, NULL))
		return;
	FILE *in = open_in(folder, JOURNAL, O_RDONLY);
	close(folder);
	if (!in)
		return;
	fault_journal_read(in, boot, history);
	fclose(in);
}

void fault_journal_save(const struct xid_history *history)
{
	char boot[BOOT_ID_SIZE];
	char draft[32];
	int folder = -1;
	host_boot_id(boot);
	if (!*boot || state_folder_open(true, &folder, NULL))
		return;
	text_format(draft, sizeof(draft), JOURNAL ".%d", getpid());
	FILE *out = open_in(folder, draft, O_WRONLY | O_CREAT | O_TRUNC);
	if (out) {
		fault_journal_write(out, boot, history);
		if (fclose(out) != 0 || renameat(folder, draft, folder, JOURNAL) != 0)
			unlinkat(folder, draft, 0);
	}
	close(folder);
}
