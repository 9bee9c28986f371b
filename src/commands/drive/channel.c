// SPDX-License-Identifier: MIT
/* The commands on channels, under both of their nouns: `channel` and `engine`. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/drive/encoder.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/clock.h"
#include "lib/objects/reservation.h"
#include "lib/telemetry/rm_source.h"
#include "runtime/holder/policy_undo.h"

/* With the lock held: most work is done by then. */
#define FIRST_WAIT (200 * MICROSECOND)

static const char *const type_names[] = { "copy", "compute", NULL };

static const struct command_option type_option = {
	.name = "type",
	.key = 't',
	TAKES_CHOICE(type_names),
	.help = "copy goes with ce, and compute with gr; either option is enough",
};

static const struct command_option how_many_option = {
	.name = "channels",
	.key = 'c',
	.type = OPTION_INTEGER,
	.initial = "1",
	.least = 1,
	.most = MAX_CHANNELS_AT_ONCE,
	.help = "How many to make; either all are made, or none",
};

static const struct command_option timeslice_option = {
	.name = "timeslice",
	.type = OPTION_DURATION,
	.least = MICROSECOND,
	.most = 10 * SECOND,
	.help = "How long it runs before another channel gets its turn",
};

static const struct command_option pushbuffer_option = {
	.name = "pushbuf",
	.key = 'p',
	TAKES_TEXT("FILE"),
	.required = true,
	.help = "Little-endian words, at most 1 MiB; see pushbuf asm",
};

static const struct command_option no_wait_option = {
	.name = "no-wait",
	.help = "Return once it is submitted",
};

static const struct field channel_fields[] = {
	{ "channel", NULL, "Its number on this GPU", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "engine", NULL, "gr or ce", FIELD_TEXT },
	{ "instance", NULL, "Which engine of that kind", FIELD_UNSIGNED },
	{ "type", NULL, "compute or copy", FIELD_TEXT },
	{ "state", NULL, "idle, busy, pending (stopped with work to do) or error", FIELD_TEXT,
	  .role = ROLE_GAUGE },
	{ "started", NULL, "It is scheduled", FIELD_BOOL },
	{ "submitted", NULL, "Submissions so far", FIELD_UNSIGNED, .role = ROLE_COUNTER },
	{ "completed", NULL, "Those that have finished", FIELD_UNSIGNED, .role = ROLE_COUNTER },
	{ "xid", NULL, "The error that ended it", FIELD_UNSIGNED },
	{ "classes", NULL, "Those of its engine objects", FIELD_LIST },
	{ "reservation", NULL, "The reservation that it belongs to", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field timeslice_fields[] = {
	{ "timeslice_us", NULL, "As RM reports it", FIELD_UNSIGNED, UNIT_MICROSECONDS, ROLE_GAUGE },
	{ 0 },
};

static struct row *add_channel_row(struct session *session, struct rmt_channel *channel)
{
	static const char *const states[] = { "idle", "busy", "pending", "error" };
	struct rows *rows = &session->call.rows;
	struct row *row = session_add_row(session);
	struct rmt_channel_status status;
	rmt_channel_status(channel, &status);
	session_mark_ours(session, row);
	row_set(rows, row, "channel", channel->number);
	row_set_text(rows, row, "engine", engine_kind_names[channel->engine.kind]);
	row_set(rows, row, "instance", channel->engine.instance);
	row_set_text(rows, row, "type", type_names[channel->type]);
	row_set_text(rows, row, "state", states[status.state]);
	row_set(rows, row, "started", status.started);
	row_set(rows, row, "submitted", status.submitted);
	row_set(rows, row, "completed", status.completed);
	row_set_text(rows, row, "classes", session_class_name(session, channel->object_class));
	if (status.state == RMT_CHANNEL_ERROR)
		row_set(rows, row, "xid", status.xid);
	if (channel->reservation)
		row_set(rows, row, "reservation", channel->reservation->by_id.first);
	return row;
}

static enum rmt_status choose_kind(const struct invocation *call, enum rmt_channel_type *type,
				   int *instance, struct rmt_error *err)
{
	const char *engine = argument(call, &engine_option).text;
	struct argument wanted = argument(call, &type_option);
	if (!engine && !wanted.given)
		return fail(err, RMT_ERR_ARGUMENT, "--engine is needed, as in: %s",
			    call->command->example);
	if (!engine)
		engine = wanted.number == RMT_CHANNEL_COPY ? "ce" : "gr";
	enum rmt_status status = channel_kind_of(engine, type, instance, err);
	if (!status && wanted.given && wanted.number != *type)
		return fail(err, RMT_ERR_ARGUMENT, "a channel on %s is of type %s, not %s", engine,
			    type_names[*type], wanted.text);
	return status;
}

static enum rmt_status check_and_create(struct invocation *call, struct rmt_error *err)
{
	enum rmt_channel_type type = 0;
	int instance = 0;
	enum rmt_status status = choose_kind(call, &type, &instance, err);
	return status ? status : forward(call, err);
}

static enum rmt_status create(struct session *session, struct rmt_error *err)
{
	struct rmt_channel *channels[MAX_CHANNELS_AT_ONCE];
	size_t count = MAX(argument(&session->call, &how_many_option).number, UINT64_C(1));
	enum rmt_channel_type type = 0;
	int instance = 0;
	/* The first on the graphics engine has RM set up a context image. */
	holder_ask_patience();
	if (choose_kind(&session->call, &type, &instance, err) ||
	    channels_create(session->context, type, instance, count, channels, err))
		return err->status;
	for (size_t i = 0; i < count; i++)
		add_channel_row(session, channels[i]);
	return RMT_OK;
}

/* With --engine, it must be on that one. */
static enum rmt_status find(struct session *session, struct rmt_channel **channel,
			    struct rmt_error *err)
{
	const char *text = argument(&session->call, &engine_option).text;
	struct engine pattern;
	enum rmt_status status = session_channel(
		session, command_option_named(session->call.command, "channel"), channel, err);
	if (status || !text || engine_parse(text, &pattern, NULL) ||
	    engine_matches(&pattern, &(*channel)->engine))
		return status;
	return fail(err, RMT_ERR_ARGUMENT, "channel %" PRIu64 " is on %s%d, not on %s",
		    (*channel)->number, engine_kind_names[(*channel)->engine.kind],
		    (*channel)->engine.instance, text);
}

static enum rmt_status show(struct session *session, struct rmt_error *err)
{
	struct rmt_channel *channel = NULL;
	if (find(session, &channel, err))
		return err->status;
	add_channel_row(session, channel);
	return RMT_OK;
}

static enum rmt_status schedule(struct session *session, struct rmt_error *err)
{
	bool starts = session->call.command == &engine_start_command;
	struct rmt_channel *channel = NULL;
	if (find(session, &channel, err) || holder_schedule(channel, starts, err))
		return err->status;
	add_channel_row(session, channel);
	return RMT_OK;
}

static enum rmt_status configure(struct session *session, struct rmt_error *err)
{
	struct argument timeslice = argument(&session->call, &timeslice_option);
	struct rmt_channel *channel = NULL;
	uint64_t microseconds = 0;
	if (find(session, &channel, err) ||
	    (timeslice.given &&
	     holder_set_timeslice(channel, timeslice.number / MICROSECOND, err)) ||
	    channel_get_timeslice(channel, &microseconds, err))
		return err->status;
	row_set(&session->call.rows, add_channel_row(session, channel), "timeslice_us",
		microseconds);
	return RMT_OK;
}

static enum rmt_status destroy(struct session *session, struct rmt_error *err)
{
	struct rmt_channel *channel = NULL;
	if (find(session, &channel, err))
		return err->status;
	add_channel_row(session, channel);
	return rmt_channel_destroy(channel, err);
}

static void add_listed(void *channel, void *session)
{
	add_channel_row(session, channel);
}

static enum rmt_status list(struct session *session, struct rmt_error *err)
{
	index_visit(&session->context->channels, add_listed, session);
	return session_add_others(session, NULL, OTHERS_WITH_CHANNELS, err);
}

/* Pauses between looks, and fails with the last RMT_ERR_BUSY once --timeout has passed. */
static enum rmt_status wait_a_little(struct session *session, struct rmt_channel **channel,
				     struct rmt_error *err)
{
	int64_t waited = clock_now() - session->began;
	if (waited >= (int64_t)argument(&session->call, &timeout_option).number)
		return RMT_ERR_BUSY;
	uint64_t number = (*channel)->number;
	*channel = NULL;
	enum rmt_status status = holder_pause(waited / 16, err);
	if (!status && find(session, channel, err))
		return fail(err, RMT_ERR_FAILED,
			    "channel %" PRIu64 " was destroyed before its work was done", number);
	return status;
}

/* A lost GPU finishes no work, and reports no error either. */
static void report_unfinished(struct session *session, struct rmt_channel *channel,
			      struct rmt_error *err)
{
	struct rmt_error cause;
	uint64_t time = 0;
	if (err->status == RMT_ERR_BUSY &&
	    timer_read(&session->context->device, &time, &cause) == RMT_ERR_GPU_LOST)
		*err = cause;
	add_channel_row(session, channel);
	complain(&session->call, &session->context->gpu, err);
}

static enum rmt_status submit_words(struct session *session, const struct rmt_pushbuffer *work,
				    struct rmt_error *err)
{
	bool waits = !argument(&session->call, &no_wait_option).given;
	struct rmt_channel *channel = NULL;
	uint64_t ticket = 0;
	enum rmt_status status = find(session, &channel, err);
	while (!status &&
	       (status = rmt_channel_submit(channel, work, 1, &ticket, err)) == RMT_ERR_BUSY &&
	       (waits || channel->is_started))
		status = wait_a_little(session, &channel, err);
	for (int64_t time = FIRST_WAIT; !status && waits; time = 0) {
		status = rmt_channel_wait(channel, ticket, time, err);
		waits = status == RMT_ERR_BUSY;
		if (waits)
			status = wait_a_little(session, &channel, err);
	}
	if (!channel || (status && !ticket))
		return status;
	if (status)
		report_unfinished(session, channel, err);
	else
		add_channel_row(session, channel);
	return RMT_OK;
}

static enum rmt_status submit_in_holder(struct session *session, struct rmt_error *err)
{
	char *bytes = NULL;
	enum rmt_status status = input_file_load(&session->input, &bytes, err);
	const struct rmt_pushbuffer work = { (const uint32_t *)bytes,
					     session->input.size / sizeof(uint32_t) };
	if (!status)
		status = submit_words(session, &work, err);
	free(bytes);
	return status;
}

static enum rmt_status submit_file(struct invocation *call, struct rmt_error *err)
{
	struct input_file input;
	uint32_t *words = NULL;
	enum rmt_status status =
		pushbuffer_load(argument(call, &pushbuffer_option).text, true, &input, &words, err);
	if (status)
		return status;
	free(words);
	status = forward_with(call, &(struct forwarding){ &input }, err);
	close(input.fd);
	return status;
}

#define CHANNEL_TABLE "index,channel,engine,instance,type,state,started,submitted,completed,xid"
#define CHANNEL_ROWS                                                                 \
	.subject = "channel", .fields = FIELD_GROUPS(holder_fields, channel_fields), \
	.table_columns = CHANNEL_TABLE

const struct command engine_allocate_command = {
	.name = "engine allocate",
	.summary = "Make channels on an engine, each of which starts and stops by itself",
	.example = "rmtool engine allocate -d 0 -e gr -c 4",
	.options =
		OPTIONS(&engine_option, &how_many_option, &untested_driver_option, HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.result = "channel",
	.reach = REACH_ONE_GPU,
	.remote = REMOTE_CHANGE,
	.run = check_and_create,
	.in_holder = create,
};

const struct command engine_start_command = {
	.name = "engine start",
	.summary = "Schedule a channel, so that its pending work runs",
	.example = "rmtool engine start -d 0 -e gr -c 0",
	.options = OPTIONS(&channel_option, &engine_option, HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.remote = REMOTE_CHANGE,
	IN_HOLDER(schedule),
};

const struct command engine_stop_command = {
	.name = "engine stop",
	.summary = "Stop a channel; what is submitted to it stays pending",
	.example = "rmtool engine stop -d 0 -e gr -c 0",
	.options = OPTIONS(&channel_option, &engine_option, HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.remote = REMOTE_CHANGE,
	IN_HOLDER(schedule),
};

static const struct command_option configured_channel_option = {
	.name = "channel",
	.key = 'c',
	.type = OPTION_INTEGER,
	.help = "The channel's number; needed except with -e nvenc",
};

const struct command engine_config_command = {
	.name = "engine config",
	.summary = "Show or set a channel's timeslice, or an encoder profile",
	.details = "RM keeps no encoder settings. With -e nvenc, --codec, --preset or --bitrate "
		   "saves a profile once the GPU's encoder has taken it. Without them, it shows "
		   "the saved profiles and their ffmpeg options.",
	.example = "rmtool engine config -d 0 -e gr -c 0 --timeslice=2ms",
	.options = OPTIONS(&configured_channel_option, &engine_option, &timeslice_option,
			   ENCODER_OPTIONS, HOLDER_OPTIONS),
	.subject = "channel",
	.fields = FIELD_GROUPS(holder_fields, channel_fields, timeslice_fields, encoder_fields),
	.table_columns = "index,channel,engine,instance,state,timeslice_us," ENCODER_COLUMNS,
	.remote = REMOTE_CHANGE,
	.run = configure_engine,
	.in_holder = configure,
};

const struct command channel_create_command = {
	.name = "channel create",
	.summary = "Make a copy or compute channel, started and with its class bound",
	.example = "rmtool channel create -d 0 -e ce -t copy",
	.options = OPTIONS(&engine_option, &type_option, &untested_driver_option, HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.result = "channel",
	.reach = REACH_ONE_GPU,
	.remote = REMOTE_CHANGE,
	.run = check_and_create,
	.in_holder = create,
};

const struct command channel_list_command = {
	.name = "channel list",
	.summary = "List our channels, and the other processes that have some",
	.example = "rmtool channel list -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.subject = "channel",
	.fields = FIELD_GROUPS(holder_fields, channel_fields, owner_fields),
	.table_columns = "index,channel,engine,instance,state,submitted,completed,ours,pid,classes",
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(list),
};

const struct command channel_submit_command = {
	.name = "channel submit",
	.summary = "Run a pushbuffer, and wait until it is done",
	.details = "A copy by physical address is refused. Work that outlasts --timeout stays "
		   "submitted, and the command fails.",
	.example = "rmtool channel submit -d 0 -c 0 --pushbuf=work.bin",
	.options = OPTIONS(&channel_option, &pushbuffer_option, &no_wait_option, &timeout_option,
			   HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.run = submit_file,
	.in_holder = submit_in_holder,
};

const struct command channel_status_command = {
	.name = "channel status",
	.summary = "Show whether a channel is idle, busy, pending or in error",
	.example = "rmtool channel status -d 0 -c 0",
	.options = OPTIONS(&channel_option, HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.remote = REMOTE_READ,
	IN_HOLDER(show),
};

const struct command channel_destroy_command = {
	.name = "channel destroy",
	.summary = "Free a channel, and drop any work that it still has",
	.example = "rmtool channel destroy -d 0 -c 0",
	.options = OPTIONS(&channel_option, HOLDER_OPTIONS),
	CHANNEL_ROWS,
	.remote = REMOTE_CHANGE,
	IN_HOLDER(destroy),
};
