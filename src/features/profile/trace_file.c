// SPDX-License-Identifier: MIT
#include "features/profile/trace_file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	TRACK_PLACES = 8192,
	MAX_TRACKS = TRACK_PLACES / 2,
	MAX_LANES = 32,
	FIRST_GPU_PID = 5000000, /* above any real one */
	FIRST_TRACK = 6000000, /* viewers take a thread whose number is a pid for that process */
	ESCAPE_SIZE = sizeof("\\u0000") - 1,
	TITLE_SIZE = 256,
	/* Besides its name. */
	EVENT_SIZE = 512,
};

/* Slices on one track must not overlap, so work that does goes to a further lane. */
struct track {
	struct track_key {
		uint32_t device, context, stream, channel, lane;
	} key;
	uint32_t number;
	int64_t end;
};

struct tracks {
	size_t count;
	struct track items[TRACK_PLACES], rest;
};

const char *const record_kind_names[] = {
	[RECORD_KERNEL] = "kernel", [RECORD_COPY] = "copy", [RECORD_FILL] = "memset"
};

/* These append to a line, and return its new end. printf() would take most of the time. */
static char *put_number(char *out, const char *before, uint64_t number)
{
	char digits[20];
	size_t count = 0;
	out = stpcpy(out, before);
	do
		digits[count++] = (char)('0' + number % 10);
	while (number /= 10);
	while (count)
		*out++ = digits[--count];
	return out;
}

static char *put_microseconds(char *out, const char *before, int64_t nanoseconds)
{
	char *point = put_number(out, before, nanoseconds / MICROSECOND);
	out = put_number(point, "", MICROSECOND + nanoseconds % MICROSECOND);
	*point = '.';
	return out;
}

/* As in reports, invalid UTF-8 is spelled \xNN. */
static char *put_string(char *out, const char *before, const char *text)
{
	out = stpcpy(stpcpy(out, before), "\"");
	while (*text) {
		unsigned char byte = *text;
		size_t length = byte < 0x80 ? 1 : text_utf8_length(text);
		if (byte == '"' || byte == '\\')
			*out++ = '\\';
		if (!length || byte < ' ') {
			text_format(out, ESCAPE_SIZE + 1, length ? "\\u%04x" : "\\\\x%02x", byte);
			out += strlen(out);
			text++;
			continue;
		}
		while (length--)
			*out++ = *text++;
	}
	return stpcpy(out, "\"");
}

static char *put_triple(char *out, const char *before, const int32_t sizes[3])
{
	for (size_t i = 0; i < 3; i++)
		out = put_number(out, i ? "," : before, (uint32_t)sizes[i]);
	return stpcpy(out, "]");
}

static char *put_slice(char *out, const struct trace_file *trace, uint32_t pid, uint32_t track,
		       const char *name, struct span span)
{
	out = put_number(out, ",\n{\"ph\":\"X\",\"pid\":", pid);
	out = put_number(out, ",\"tid\":", track);
	out = put_microseconds(out, ",\"ts\":", span.start - trace->origin);
	out = put_microseconds(out, ",\"dur\":", span.end - span.start);
	return put_string(out, ",\"name\":", name);
}

/* A failure stays in the stream, for whoever closes it. */
static void write_line(const struct trace_file *trace, const char *line, const char *end)
{
	fwrite(line, 1, end - line, trace->out);
}

/* Track 0 stands for the process. */
static void write_title(const struct trace_file *trace, uint32_t pid, uint32_t track,
			const char *title)
{
	char line[EVENT_SIZE + TITLE_SIZE * ESCAPE_SIZE];
	char *out = put_number(line, ",\n{\"ph\":\"M\",\"pid\":", pid);
	out = put_number(out, ",\"tid\":", track);
	out = put_string(out, ",\"name\":", track ? "thread_name" : "process_name");
	write_line(trace, line, stpcpy(put_string(out, ",\"args\":{\"name\":", title), "}}"));
}

void trace_file_begin(struct trace_file *trace, FILE *out, bool is_simulated)
{
	*trace = (struct trace_file){ out, clock_now(), .is_simulated = is_simulated };
	fprintf(out,
		"{\"traceEvents\":[\n{\"ph\":\"i\",\"s\":\"g\",\"pid\":0,\"tid\":0,\"ts\":0,"
		"\"name\":\"start%s\"}",
		is_simulated ? " (simulated)" : "");
}

static struct track *find_track(struct tracks *tracks, const struct track_key *key)
{
	for (uint64_t i = hash_text((const char *)key, sizeof(*key));; i++) {
		struct track *track = &tracks->items[i % TRACK_PLACES];
		if (track->number ? memcmp(&track->key, key, sizeof(*key)) == 0
				  : tracks->count < MAX_TRACKS)
			return track;
		if (!track->number)
			return &tracks->rest;
	}
}

static uint32_t choose_track(struct trace_file *trace, const struct trace_feed *feed,
			     const struct record *record, const char *gpu)
{
	struct tracks *tracks = feed->tracks;
	struct track_key key = { record->device, record->context, record->stream, record->channel };
	struct track *track = find_track(tracks, &key);
	while (track != &tracks->rest && track->end > record->start && ++key.lane < MAX_LANES)
		track = find_track(tracks, &key);
	track->end = MAX(track->end, record->end);
	if (track->number)
		return track->number;
	char title[TITLE_SIZE];
	text_format(title, sizeof(title), "%s stream %u", gpu, key.stream);
	if (key.channel != UNKNOWN)
		text_append(title, sizeof(title), " channel %u", key.channel);
	if (key.lane)
		text_append(title, sizeof(title), " lane %u", key.lane);
	track->key = key;
	track->number = FIRST_TRACK + trace->track_count++;
	tracks->count++;
	write_title(trace, feed->table.pid, track->number,
		    track == &tracks->rest ? "other streams" : title);
	return track->number;
}

void trace_work(struct trace_file *trace, struct trace_feed *feed, const struct work *work,
		const char *gpu)
{
	const struct record *record = &work->record;
	if (!feed->tracks) {
		feed->tracks = calloc(1, sizeof(struct tracks));
		if (!feed->tracks) {
			feed->dropped++;
			return;
		}
		write_title(trace, feed->table.pid, 0, feed->table.program);
	}
	char line[EVENT_SIZE + KERNEL_NAME_SIZE * ESCAPE_SIZE];
	char *out = put_slice(line, trace, feed->table.pid, choose_track(trace, feed, record, gpu),
			      work->name, (struct span){ record->start, record->end });
	out = put_string(out, ",\"cat\":", record_kind_names[record->kind]);
	out = put_number(out, ",\"args\":{\"context_id\":", record->context);
	out = put_number(out, ",\"stream\":", record->stream);
	if (record->channel != UNKNOWN)
		out = put_number(out, ",\"channel\":", record->channel);
	if (record->kind == RECORD_KERNEL)
		out = put_triple(put_triple(out, ",\"grid\":[", record->grid), ",\"block\":[",
				 record->block);
	else
		out = put_number(out, ",\"bytes\":", record->bytes);
	write_line(trace, line, stpcpy(out, "}}"));
}

void trace_name_gpu(const struct trace_file *trace, unsigned position, const char *title)
{
	uint32_t pid = FIRST_GPU_PID + position;
	write_title(trace, pid, 0, title);
	write_title(trace, pid, pid, "slowdown reasons");
}

void trace_reading(const struct trace_file *trace, unsigned position, const char *name,
		   int64_t time, int64_t value)
{
	char line[EVENT_SIZE + TITLE_SIZE * ESCAPE_SIZE];
	char *out = put_number(line, ",\n{\"ph\":\"C\",\"pid\":", FIRST_GPU_PID + position);
	out = put_microseconds(out, ",\"ts\":", MAX(time - trace->origin, 0));
	out = put_string(out, ",\"name\":", name);
	write_line(trace, line, stpcpy(put_number(out, ",\"args\":{\"value\":", value), "}}"));
}

void trace_condition(const struct trace_file *trace, unsigned position, const char *name,
		     struct span span)
{
	char line[EVENT_SIZE + KERNEL_NAME_SIZE * ESCAPE_SIZE];
	uint32_t pid = FIRST_GPU_PID + position;
	write_line(trace, line,
		   stpcpy(put_slice(line, trace, pid, pid, name, span), ",\"cat\":\"slowdown\"}"));
}

void trace_file_end(const struct trace_file *trace, const uint64_t *dropped)
{
	char count[24] = "null";
	if (dropped)
		text_format(count, sizeof(count), "%" PRIu64, *dropped);
	fprintf(trace->out,
		"\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"schema\":1,\"simulated\":%s,"
		"\"origin_monotonic_ns\":\"%" PRId64 "\",\"origin_unix_ns\":\"%" PRId64
		"\",\"dropped_records\":%s}}\n",
		trace->is_simulated ? "true" : "false", trace->origin,
		trace->origin + clock_wall() - clock_now(), count);
}
