// SPDX-License-Identifier: MIT
/* Streams of samples, from the monitor's snapshots. */
#include <stdlib.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "programs/serve/http/access.h"
#include "programs/serve/observations.h"
#include "programs/serve/server.h"

struct sample_stream {
	struct invocation *call;
	_Atomic unsigned *open_count; /* which counts this one */
	int64_t interval, next;
	uint64_t left;
	struct selector selector; /* empty for all GPUs */
	struct inventory inventory;
	struct snapshot snapshot;
};

static enum rmt_status give(struct invocation *call, const struct remote_option *given,
			    struct rmt_error *err)
{
	for (const struct command_option *const *option = STREAM_OPTIONS; *option; option++)
		if (strcmp((*option)->name, given->name) == 0)
			return invocation_give(call, *option, given->value, err);
	return fail(err, RMT_ERR_ARGUMENT,
		    "unknown option '%.80s'; a stream takes device, fields, interval and count",
		    given->name);
}

static enum rmt_status take_options(const struct remote_request *request, struct invocation *call,
				    struct rmt_error *err)
{
	invocation_begin(call, &sample_all_command, NULL);
	invocation_give(call, &format_option, "json", NULL);
	for (size_t i = 0; i < request->option_count; i++)
		if (give(call, &request->options[i], err))
			return RMT_ERR_ARGUMENT;
	if (invocation_finish(call, err))
		return RMT_ERR_ARGUMENT;
	struct argument interval = argument(call, &interval_option);
	uint64_t own = server_argument("interval").number;
	if (interval.given && interval.number < own)
		return fail(err, RMT_ERR_ARGUMENT, "--interval: this server samples every %s",
			    duration_text((int64_t)own).text);
	return RMT_OK;
}

/* Takes a snapshot, and returns the chosen positions in it. */
static enum rmt_status look(struct sample_stream *stream, uint32_t *chosen, struct rmt_error *err)
{
	struct inventory *inventory = &stream->inventory;
	const struct snapshot *snapshot = &stream->snapshot;
	observations_take_snapshot(&stream->snapshot);
	inventory->count = snapshot->gpu_count;
	text_copy(inventory->driver_version, sizeof(inventory->driver_version),
		  snapshot->driver_version);
	for (size_t i = 0; i < snapshot->gpu_count; i++)
		inventory->gpus[i] = snapshot->gpus[i].gpu;
	*chosen = stream->selector.count ? 0 : BIT(snapshot->gpu_count) - 1;
	return stream->selector.count ? selector_apply(&stream->selector, inventory, chosen, err)
				      : RMT_OK;
}

struct sample_stream *sample_stream_open(const struct remote_request *request,
					 struct remote_reply *reply)
{
	static _Atomic unsigned of_readers, of_writers;
	_Atomic unsigned *open_count =
		token_of(&request->caller) == TOKEN_WRITE ? &of_writers : &of_readers;
	struct invocation *call = &reply->call;
	*reply = (struct remote_reply){ 0 };
	reply->refusal = access_check(&request->caller, MAY_READ, &reply->error);
	if (reply->refusal || take_options(request, call, &reply->error))
		return NULL;
	struct sample_stream *stream =
		++*open_count <= REMOTE_MAX_STREAMS ? malloc(sizeof(*stream)) : NULL;
	if (!stream) {
		--*open_count;
		rebuff_note(REBUFF_BUSY);
		reply->refusal = REFUSAL_BUSY;
		error_set(&reply->error, RMT_ERR_BUSY, "%d streams are open; try again",
			  REMOTE_MAX_STREAMS);
		return NULL;
	}
	const char *devices = argument(call, &device_option).text;
	struct argument count = argument(call, &count_option);
	uint32_t chosen = 0;
	stream->call = call;
	stream->open_count = open_count;
	stream->interval = (int64_t)MAX(argument(call, &interval_option).number,
					server_argument("interval").number);
	stream->next = clock_now();
	stream->left = count.given ? count.number : UINT64_MAX;
	stream->selector.count = 0;
	if ((devices && selector_parse(devices, &stream->selector, &reply->error)) ||
	    look(stream, &chosen, &reply->error)) {
		sample_stream_close(stream);
		return NULL;
	}
	call->report.simulated = stream->snapshot.is_simulated;
	return stream;
}

static void add_row(struct sample_stream *stream, const struct gpu_snapshot *gpu)
{
	struct invocation *call = stream->call;
	struct row *row = add_gpu_row(call, &stream->inventory, &gpu->gpu, NULL);
	if (!row)
		return;
	row->time = stream->snapshot.time;
	row_set_text(&call->rows, row, "state", snapshot_state_name(gpu->state));
	row_set_unless_empty(&call->rows, row, "serial", gpu->serial);
	set_reading(call, row, &gpu->reading);
}

enum rmt_status sample_stream_next(struct sample_stream *stream, int64_t until)
{
	uint32_t chosen = 0;
	int64_t now = clock_now();
	rows_clear(&stream->call->rows);
	for (; stream->left && !server.is_stopping && now < stream->next; now = clock_now()) {
		if (now >= until)
			return RMT_ERR_BUSY;
		clock_sleep_until(MIN(MIN(stream->next, until), now + STOP_CHECK));
	}
	if (!stream->left || server.is_stopping || look(stream, &chosen, NULL))
		return RMT_ERR_NOT_FOUND;
	stream->left--;
	/* Samples that fell due while the reader was slow are skipped. */
	stream->next += ((now - stream->next) / stream->interval + 1) * stream->interval;
	FOR_EACH_BIT(position, chosen)
		add_row(stream, &stream->snapshot.gpus[position]);
	return RMT_OK;
}

void sample_stream_close(struct sample_stream *stream)
{
	if (stream)
		--*stream->open_count;
	free(stream);
}
