// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "commands/diagnose/xid_context.h"
#include "features/xid/events.h"
#include "features/xid/summary.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "lib/health/finding.h"
#include "lib/health/log_reader.h"
#include "lib/host/kernel_log.h"
#include "lib/host/module.h"
#include "runtime/worker/targets.h"
#include "runtime/worker/wakeup.h"

#define LOOK_PERIOD (100 * MILLISECOND)

enum {
	BATCH_ROWS = 1000,
	LAST_SXID = 99999,
};

static const struct command_option log_option = {
	.name = "log",
	TAKES_TEXT("FILE"),
	.is_local = true,
	.help = "A saved log, or - for stdin, instead of the live kernel log",
};

static const struct command_option follow_option = {
	.name = "follow",
	.key = 'f',
	.is_local = true,
	.help = "Keep waiting for more; on the live log, also for the driver's events",
};

static const struct command_option summary_option = {
	.name = "summary",
	.help = "One row for each device and code: its count, and the latest of its gravest "
		"occurrences",
};

static const struct command_option since_option = {
	.name = "since",
	.type = OPTION_DURATION,
	.least = SECOND,
	.help = "Leave out Xids that are older than this; a saved log must have dates",
};

static const struct field meaning_fields[] = {
	{ "xid", NULL, "The error's number", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "kind", NULL, "xid, sxid for an NVSwitch, or bus_loss if it was logged with no number",
	  FIELD_TEXT },
	{ "summary", NULL, "What it is, in a few words", FIELD_TEXT },
	{ "action", NULL, "The first thing to do", FIELD_TEXT },
	{ "explanation", NULL, "What it means", FIELD_TEXT },
	{ "command", NULL, "The command for the action, if there is one", FIELD_TEXT },
	{ 0 },
};

static const struct field occurrence_fields[] = {
	{ "logged", NULL, "When, as the log spells it: a date, or seconds since boot", FIELD_TEXT },
	{ "occurred", NULL, "When, in UTC, if the log is live or has dates", FIELD_TEXT },
	{ "host", NULL, "The machine, where syslog names it", FIELD_TEXT, .role = ROLE_KEY },
	{ "pci_address", NULL, "PCI address, as in sysfs", FIELD_TEXT, .role = ROLE_KEY },
	{ "gpu_instance", NULL, "The MIG GPU instance", FIELD_UNSIGNED },
	{ "compute_instance", NULL, "The MIG compute instance", FIELD_UNSIGNED },
	{ "pid", NULL, "The process whose work failed; none for a fault of the GPU itself",
	  FIELD_UNSIGNED },
	{ "process", NULL, "Its name", FIELD_TEXT },
	{ "caused_by", "AFTER", "The Xid that this one follows from", FIELD_UNSIGNED },
	{ "source", NULL, "log, or event if only the driver's events had it", FIELD_TEXT },
	{ "message", NULL, "The driver's own text", FIELD_TEXT },
	{ "count", NULL, "With --summary, how often it occurred", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ 0 },
};

struct listing {
	struct invocation *call;
	struct log_reader *reader; /* NULL if only events can be had */
	struct xid_events *events;
	bool is_live, sums_up;
	struct xid_summary summary;
	struct xid_context context;
	int64_t began; /* by clock_now(); --since counts back from then */
	struct xid_causes events_causes; /* where there is no reader's */
	int64_t last_time;
	size_t device_count; /* 0 for all */
	struct pci_address devices[RMT_MAX_GPUS];
	bool has_several_hosts;
	char host[sizeof(((struct xid *)0)->host)];
};

static struct row *add_meaning(struct rows *rows, enum xid_kind kind, uint32_t code,
			       enum remedy remedy)
{
	static const char *const kinds[] = {
		[XID_OF_GPU] = "xid", [XID_OF_SWITCH] = "sxid", [XID_BUS_LOSS] = "bus_loss"
	};
	struct xid_meaning meaning = xid_meaning(code);
	struct row *row = rows_add(rows);
	row_set(rows, row, "xid", code);
	row_set_text(rows, row, "kind", kinds[kind]);
	row_set_text(rows, row, "summary", meaning.summary);
	row_set_text(rows, row, "explanation", meaning.explanation);
	row_set_text(rows, row, "action", remedy_text(remedy));
	row_set_text(rows, row, "command", action_command(remedy_text(remedy), NULL).text);
	return row;
}

static void set_number(struct rows *rows, struct row *row, const char *name, int64_t number)
{
	row_set_or_gap(rows, row, name, number, number >= 0 ? RMT_GAP_NONE : RMT_GAP_NO_SOURCE);
}

static void set_text(struct rows *rows, struct row *row, const char *name, const char *text)
{
	row_set_text_or_gap(rows, row, name, text, *text ? RMT_GAP_NONE : RMT_GAP_NO_SOURCE);
}

static void set_date(struct rows *rows, struct row *row, const char *name, int64_t wall_time)
{
	time_t seconds = wall_time / SECOND;
	struct tm parts;
	char text[32] = "";
	if (wall_time && gmtime_r(&seconds, &parts))
		strftime(text, sizeof(text), "%FT%TZ", &parts);
	set_text(rows, row, name, text);
}

static struct row *add_row(struct listing *listing, const struct xid *xid, const char *source)
{
	struct rows *rows = &listing->call->rows;
	struct row *row = add_meaning(rows, xid->kind, xid->code, xid->remedy);
	set_text(rows, row, "logged", xid->stamp);
	set_date(rows, row, "occurred", xid->wall_time);
	set_text(rows, row, "host", xid->host);
	listing->has_several_hosts |=
		*listing->host && *xid->host && strcmp(listing->host, xid->host) != 0;
	if (*xid->host)
		text_copy(listing->host, sizeof(listing->host), xid->host);
	set_text(rows, row, "pci_address", xid->has_address ? pci_name(xid->address).text : "");
	if (xid->has_address)
		row_set_text(rows, row, "command",
			     action_command(remedy_text(xid->remedy), &xid->address).text);
	set_number(rows, row, "gpu_instance", xid->gpu_instance);
	set_number(rows, row, "compute_instance", xid->compute_instance);
	set_number(rows, row, "pid", xid->pid);
	set_text(rows, row, "process", xid->process);
	set_number(rows, row, "caused_by", xid->cause ? (int64_t)xid->cause : -1);
	set_text(rows, row, "source", source);
	set_text(rows, row, "message", xid->message);
	row_set_gap(rows, row, "index", RMT_GAP_NO_SOURCE);
	row_set_gap(rows, row, "job", RMT_GAP_NO_SOURCE);
	if (listing->is_live)
		xid_set_index(&listing->context, listing->call, row, xid);
	/* Influx keeps one point for each time, so those of one second are set a little apart. */
	int64_t time = xid->wall_time ? xid->wall_time : clock_wall();
	bool is_taken = time <= listing->last_time && listing->last_time - time < MILLISECOND;
	listing->last_time = is_taken ? listing->last_time + 1 : time;
	if (row)
		row->time = listing->last_time;
	return row;
}

/* A table shows only the columns that say something about this log. */
static void narrow_table(const struct listing *listing)
{
	struct invocation *call = listing->call;
	if (!listing->has_several_hosts)
		invocation_hide(call, "host");
	/* A stream's rows start with their time anyway. */
	if (!listing->is_live || call->report.stream)
		invocation_hide(call, "occurred");
	if (listing->is_live) {
		invocation_hide(call, "logged");
	} else {
		invocation_hide(call, "index");
		invocation_hide(call, "job");
	}
}

static enum rmt_status flush(struct listing *listing, bool has_more, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	if (has_more && !call->rows.count)
		return RMT_OK;
	if (call->report.format == FORMAT_TABLE && !call->report.started)
		narrow_table(listing);
	struct rmt_error no_jobs;
	if (listing->is_live && xid_set_jobs(call, &no_jobs))
		complain(call, NULL, &no_jobs);
	call->report.has_more = has_more && !call->report.stream;
	return invocation_emit(call, err);
}

static bool is_chosen(const struct listing *listing, const struct xid *xid)
{
	for (size_t i = 0; i < listing->device_count; i++)
		if (xid->has_address && is_same_slot(listing->devices[i], xid->address))
			return true;
	return !listing->device_count;
}

/* The live log has a clock of its own, which in a replay is the recorded one. */
static int64_t wall_time_of_start(const struct listing *listing)
{
	if (!listing->is_live || !listing->reader)
		return clock_wall() - clock_now() + listing->began;
	const struct kernel_log *log = log_reader_live(listing->reader);
	return log->booted + log->clock_lead + listing->began;
}

/* Writes the rows so far if they fill a batch. Prometheus's format needs them all at once. */
static enum rmt_status make_room(struct listing *listing, struct rmt_error *err)
{
	const struct invocation *call = listing->call;
	bool is_full = call->rows.count >= BATCH_ROWS && call->report.format != FORMAT_PROMETHEUS;
	return is_full ? flush(listing, true, err) : RMT_OK;
}

static enum rmt_status take(struct listing *listing, const struct xid *xid, const char *source,
			    struct rmt_error *err)
{
	if (!is_chosen(listing, xid))
		return RMT_OK;
	struct argument since = argument(listing->call, &since_option);
	if (since.given && !xid->wall_time)
		return fail(err, RMT_ERR_ARGUMENT,
			    "--since needs dates, and none can be read for an Xid %" PRIu32
			    " (%s); save the log "
			    "with journalctl -k -o short-iso or dmesg --time-format=iso",
			    xid->code, *xid->stamp ? xid->stamp : "no stamp");
	if (since.given && wall_time_of_start(listing) - xid->wall_time > (int64_t)since.number)
		return RMT_OK;
	if (listing->sums_up)
		return xid_summary_add(&listing->summary, xid, err);
	enum rmt_status status = make_room(listing, err);
	add_row(listing, xid, source);
	return status;
}

/* Takes all that the log has for now. */
static enum rmt_status read_log(struct listing *listing, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	while (!status && !listing->call->is_closed && !wakeup_was_interrupted()) {
		struct xid xid;
		status = log_reader_next(listing->reader, &xid, err);
		if (!status && listing->events)
			xid_events_note_logged(listing->events, &xid);
		if (!status)
			status = take(listing, &xid, "log", err);
	}
	if (log_reader_is_empty(listing->reader))
		remark(listing->call, NULL, "the log is empty, so it tells nothing about Xids");
	if (log_reader_take_loss(listing->reader))
		remark(listing->call, NULL,
		       "the kernel overwrote some records before they were read");
	return status == RMT_ERR_BUSY ? RMT_OK : status;
}

static enum rmt_status read_events(struct listing *listing, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	struct xid xid;
	while (!status && xid_events_next(listing->events, &xid)) {
		xid_causes_add(listing->reader ? &log_reader_parser(listing->reader)->causes
					       : &listing->events_causes,
			       &xid);
		status = take(listing, &xid, "event", err);
	}
	return status;
}

static enum rmt_status read_all(struct listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	struct log_reader *reader = listing->reader;
	for (;;) {
		enum rmt_status status = reader ? read_log(listing, err) : RMT_OK;
		if (!status && listing->events)
			status = read_events(listing, err);
		if (!status && call->report.stream)
			status = flush(listing, true, err);
		if (status || call->is_closed || wakeup_was_interrupted() ||
		    (reader ? log_reader_has_ended(reader) : !listing->events))
			return status;
		if (reader)
			log_reader_wait(reader, LOOK_PERIOD);
		else
			clock_sleep_until(clock_now() + LOOK_PERIOD);
	}
}

/* A PCI address needs no driver, and may be that of a GPU which is gone. */
static enum rmt_status choose_devices(struct listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	const char *text = call->caller.devices;
	struct selector selector = { 0 };
	if (text && selector_parse(text, &selector, err))
		return RMT_ERR_ARGUMENT;
	for (size_t i = 0; i < selector.count; i++)
		if (selector.items[i].kind == SELECT_ADDRESS)
			listing->devices[listing->device_count++] = selector.items[i].address;
	if (listing->device_count == selector.count)
		return RMT_OK;
	if (!listing->is_live)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a saved log may be another machine's, so --device takes only PCI "
			    "addresses");
	struct targets targets;
	enum rmt_status status = targets_find(&call->caller, &targets, err);
	listing->device_count = 0;
	FOR_EACH_BIT(position, status ? 0 : targets.chosen)
		listing->devices[listing->device_count++] =
			targets.inventory.gpus[position].address;
	return status;
}

/* Following the live log, either it or the events will do. */
static enum rmt_status open_sources(struct listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	const char *path = argument(call, &log_option).text;
	enum rmt_status status = log_reader_open(path, &listing->reader, err);
	if (status && !path)
		error_set(err, status,
			  "Xids are unknown: %s; run as root, or give a saved log to --log",
			  err->message);
	/* Such a sandbox never has the log, so a row of gaps says so, and the command succeeds. */
	if (status && !path && !call->report.stream && module_find() == MODULE_PROXIED) {
		remark(call, NULL,
		       "Xids are unknown: this sandbox has no kernel log; ask the host");
		set_remaining_gaps(call, rows_add(&call->rows), RMT_GAP_NO_SOURCE);
		return RMT_OK;
	}
	if (!call->report.stream)
		return status;
	wakeup_catch_interrupts();
	if (listing->reader)
		log_reader_follow(listing->reader);
	if (path)
		return status;
	struct rmt_error no_events;
	if (xid_events_start(&call->caller, &listing->events, &no_events)) {
		error_set(&no_events, no_events.status, "no driver events: %s", no_events.message);
		if (!status)
			remark(call, NULL, no_events.message);
		return status;
	}
	if (status)
		remark(call, NULL,
		       "the kernel log cannot be read, so earlier Xids are unknown, and so are "
		       "those that the driver's events miss, such as 79 and 119");
	return RMT_OK;
}

static enum rmt_status add_summary(struct listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	enum rmt_status status = RMT_OK;
	if (listing->reader && log_reader_parser(listing->reader)->is_rate_limited)
		remark(call, NULL, "the driver left firmware errors out, so counts are too low");
	listing->has_several_hosts = listing->summary.has_several_hosts;
	call->report.has_unique_keys = true;
	for (const struct summary_row *next = listing->summary.first;
	     next && !status && !call->is_closed;) {
		struct xid xid;
		uint64_t count = 0;
		next = xid_summary_read(next, &xid, &count);
		status = make_room(listing, err);
		row_set(&call->rows, add_row(listing, &xid, "log"), "count", count);
	}
	return status;
}

static enum rmt_status run_list(struct invocation *call, struct rmt_error *err)
{
	const char *path = argument(call, &log_option).text;
	bool sums_up =
		argument(call, &summary_option).given || call->report.format == FORMAT_PROMETHEUS;
	struct listing listing = { .call = call,
				   .is_live = !path || strcmp(path, KERNEL_LOG) == 0,
				   .sums_up = sums_up,
				   .began = clock_now() };
	/* Without --follow the rows come in batches too, but have the shape of a whole report. */
	call->report.stream = argument(call, &follow_option).given;
	if (sums_up && call->report.stream)
		return fail(
			err, RMT_ERR_ARGUMENT,
			"--follow never ends, so it cannot have --summary or --format=prometheus");
	if (!sums_up)
		invocation_hide(call, "count");
	enum rmt_status status = choose_devices(&listing, err);
	if (!status)
		status = open_sources(&listing, err);
	if (!status)
		status = read_all(&listing, err);
	if (!status && !call->report.stream && listing.reader &&
	    log_reader_shortfall(listing.reader))
		remark(call, NULL, log_reader_shortfall(listing.reader));
	if (!status && sums_up)
		status = add_summary(&listing, err);
	if (!status && !call->is_closed)
		status = flush(&listing, false, err);
	xid_events_stop(listing.events);
	log_reader_close(listing.reader);
	xid_causes_free(&listing.events_causes);
	xid_summary_free(&listing.summary);
	return status;
}

static enum rmt_status explain(struct invocation *call, const char *word, struct rmt_error *err)
{
	const char *digits = word;
	digits += strncasecmp(digits, "sxid", 4) == 0;
	digits += strncasecmp(digits, "xid", 3) == 0 ? 3 : 0;
	uint64_t code = 0;
	if (parse_integer(digits, &code, NULL))
		return fail(err, RMT_ERR_ARGUMENT, "'%.80s' is not an Xid's number, such as 79",
			    word);
	struct xid_meaning meaning = xid_meaning(MIN(code, LAST_SXID));
	if (!meaning.is_known)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "Xid %" PRIu64 " is unused, or newer than this release of rmtool",
			    code);
	bool is_switch = code >= XID_FIRST_OF_SWITCH;
	struct row *row = add_meaning(&call->rows, is_switch ? XID_OF_SWITCH : XID_OF_GPU, code,
				      meaning.remedy);
	if (is_switch)
		row_set_text(&call->rows, row, "action",
			     "restart the machine if the line says Fatal; else none");
	return RMT_OK;
}

static enum rmt_status run_explain(struct invocation *call, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (size_t i = 0; !status && i < call->operand_count; i++)
		status = explain(call, call->operands[i], err);
	for (uint32_t code = 1; !call->operand_count && code < XID_FIRST_OF_SWITCH; code++)
		if (xid_meaning(code).is_known)
			add_meaning(&call->rows, XID_OF_GPU, code, xid_meaning(code).remedy);
	return status;
}

const struct command xid_list_command = {
	.name = "xid list",
	.summary = "List the driver's errors from the kernel log, with their causes",
	.details = "A saved log may come from dmesg, journalctl, syslog or /dev/kmsg. A line in "
		   "which another program quotes an Xid gives no row.",
	.example = "rmtool xid list --log=dmesg.txt",
	.options =
		OPTIONS(&log_option, &follow_option, &summary_option, &since_option, &device_option,
			OUTPUT_OPTIONS, &wake_option, &deadline_option, &start_deadline_option),
	.subject = "xid",
	.fields = FIELD_GROUPS(meaning_fields, occurrence_fields, xid_context_fields),
	.columns =
		"logged,host,xid,kind,pci_address,gpu_instance,compute_instance,pid,process,count,"
		"caused_by,summary,action,source,message,occurred,index,job,command",
	.table_columns = "logged,occurred,host,index,pci_address,xid,count,caused_by,pid,process,"
			 "job,summary,action,command",
	.streams = true,
	.remote = REMOTE_READ,
	.run = run_list,
};

const struct command xid_explain_command = {
	.name = "xid explain",
	.summary = "Say what an Xid or SXid means, and what to do",
	.details = "With no number, it explains every Xid.",
	.example = "rmtool xid explain 79",
	.options = OPTIONS(OUTPUT_OPTIONS),
	.operands = "[NUMBER...]",
	.most_operands = SIZE_MAX,
	.subject = "xid",
	.fields = FIELD_GROUPS(meaning_fields),
	.vertical = true,
	.run = run_explain,
};
