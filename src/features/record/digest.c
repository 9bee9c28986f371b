// SPDX-License-Identifier: MIT
#include "features/record/digest.h"

#include <stdarg.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

/* A worker that is told to go may be killed in any call, without that call having hung. */
#define SHORTEST_HANG (20 * MILLISECOND)

enum {
	KEY_SIZE = 128,
	ROOM_PER_LINE = 96, /* for times, counts and the checksum */
	ROOM_FOR_THE_HEAD = 1 << 20,
};

bool digest_next_event(const struct digest *digest, size_t *offset, struct event *event)
{
	const struct log_header *header = (const void *)(digest->log + *offset);
	size_t left = digest->log_size - *offset;
	if (left < sizeof(*header) || header->size > left || header->part_count > TAP_MAX_PARTS ||
	    !memchr(header->name, '\0', sizeof(header->name)))
		return false;
	*event = (struct event){ .header = header, .part_count = header->part_count };
	size_t used = sizeof(*header);
	for (size_t i = 0; i < event->part_count && header->parts[i].size < left; i++) {
		event->parts[i] = digest->log + *offset + used;
		event->sizes[i] = header->parts[i].size;
		event->tags[i] = header->parts[i].tag;
		used += round_up(event->sizes[i], LOG_ALIGNMENT);
	}
	*offset += used;
	return used == header->size;
}

void put_number(json_object *object, const char *name, int64_t number)
{
	json_object_object_add(object, name, json_object_new_int64(number));
}

void put_text(json_object *object, const char *name, const char *text)
{
	json_object_object_add(object, name,
			       text ? recording_encode_text(text, strlen(text)) : NULL);
}

void remember(struct digest *digest, json_object *value, const char *format, ...)
{
	char key[KEY_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(key, sizeof(key), format, arguments);
	va_end(arguments);
	json_object_object_add(digest->memory, key, value);
}

json_object *recall(const struct digest *digest, const char *format, ...)
{
	char key[KEY_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(key, sizeof(key), format, arguments);
	va_end(arguments);
	return json_object_object_get(digest->memory, key);
}

json_object *entry_begin(const char *kind)
{
	json_object *entry = json_object_new_object();
	put_text(entry, "kind", kind);
	return entry;
}

json_object *answer_begin(const struct event *event)
{
	if (!event)
		return NULL;
	json_object *answer = json_object_new_object();
	put_number(answer, "errno", event->header->result);
	return answer;
}

static json_object *milliseconds(const struct digest *digest, int64_t time)
{
	double value = (double)MAX(time - digest->began, 0) / MILLISECOND;
	return json_object_new_double_s(value, formatted("%.3f", value).text);
}

static bool is_repeat(json_object *earlier, json_object *answer)
{
	json_object_object_foreach(answer, name, value)
	{
		if (!json_object_equal(value, json_object_object_get(earlier, name)))
			return false;
	}
	return true;
}

static const char *plain_text(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN);
}

static json_object *answers_of(struct digest *digest, json_object *entry)
{
	const char *key = plain_text(entry);
	json_object *known = json_object_object_get(digest->entries, key);
	if (!known) {
		known = json_object_get(entry);
		digest->size += strlen(key) + ROOM_PER_LINE;
		json_object_object_add(digest->entries, key, known);
		json_object_object_add(known, "answers", json_object_new_array());
	}
	json_object_put(entry);
	return json_object_object_get(known, "answers");
}

/* Its own answer shows when it was stuck, even if it says nothing new. */
static bool was_stuck(const struct digest *digest, const struct logged_call *exchange)
{
	if (!exchange->request || !exchange->answer)
		return false;
	int64_t asked = exchange->request->header->time;
	return digest->last_moment > asked &&
	       exchange->answer->header->time - asked >= RECORDING_STUCK_AFTER;
}

/* As text, an answer takes a twentieth of the memory. json-c prints a number's text unchanged. */
static json_object *as_finished_text(json_object *answer)
{
	return json_object_new_double_s(
		0, json_object_to_json_string_ext(answer, RECORDING_JSON_STYLE));
}

void entry_finish(struct digest *digest, json_object *entry, const struct logged_call *exchange,
		  json_object *answer)
{
	const struct event *last = exchange->answer ? exchange->answer : exchange->request;
	json_object *answers = answers_of(digest, entry);
	if (!answer) {
		answer = json_object_new_object();
		json_object_object_add(answer, "hung", json_object_new_boolean(true));
	}
	size_t count = json_object_array_length(answers);
	json_object *earlier = count ? json_object_array_get_idx(answers, count - 1) : NULL;
	if (earlier && is_repeat(earlier, answer) && !was_stuck(digest, exchange)) {
		int64_t times = json_object_get_int64(json_object_object_get(earlier, "times"));
		put_number(earlier, "times", MAX(times, 1) + 1);
		json_object_put(answer);
		return;
	}
	if (earlier)
		json_object_array_put_idx(answers, count - 1, as_finished_text(earlier));
	digest->size += strlen(plain_text(answer)) + ROOM_PER_LINE;
	json_object_object_add(answer, "ms", milliseconds(digest, last->header->time));
	if (exchange->request && exchange->answer)
		put_number(answer, "took_us",
			   (last->header->time - exchange->request->header->time) / MICROSECOND);
	json_object_array_add(answers, answer);
}

static void digest_moment(struct digest *digest, const struct logged_call *exchange)
{
	digest->size += ROOM_PER_LINE;
	digest->last_moment = exchange->answer->header->time;
	json_object_array_add(digest->moments,
			      milliseconds(digest, exchange->answer->header->time));
}

static void digest_exchange(struct digest *digest, struct event *request, struct event *answer)
{
	static void (*const digesters[])(struct digest *, const struct logged_call *) = {
		[TAP_FILE] = digest_file, [TAP_OPEN] = digest_open, [TAP_ESCAPE] = digest_escape,
		[TAP_NVML] = digest_nvml, [TAP_PAGE] = digest_page, [TAP_MOMENT] = digest_moment,
	};
	enum tap_kind kind = (request ? request : answer)->header->kind;
	digest->is_full |= digest->size > RECORDING_MAX_SIZE - ROOM_FOR_THE_HEAD;
	if (kind < COUNT(digesters) && !digest->is_full && (request || kind > TAP_ESCAPE))
		digesters[kind](digest, &(struct logged_call){ request, answer });
}

static bool event_at(const struct digest *digest, json_object *offset, struct event *event)
{
	size_t start = json_object_get_uint64(offset);
	return offset && digest_next_event(digest, &start, event);
}

static void digest_log(struct digest *digest)
{
	json_object *open_requests = json_object_new_object(); /* their offsets, by thread */
	struct event event;
	struct event request;
	for (size_t at = 0, next = 0; digest_next_event(digest, &next, &event); at = next) {
		char thread[16];
		text_format(thread, sizeof(thread), "%d", event.header->thread);
		if (!event.header->is_answer) {
			put_number(open_requests, thread, (int64_t)at);
			continue;
		}
		bool is_asked =
			event_at(digest, json_object_object_get(open_requests, thread), &request) &&
			request.header->kind == event.header->kind;
		digest_exchange(digest, is_asked ? &request : NULL, &event);
		if (is_asked)
			json_object_object_del(open_requests, thread);
	}
	json_object_object_foreach(open_requests, thread, offset)
	{
		(void)thread;
		if (event_at(digest, offset, &request) &&
		    digest->ended - request.header->time >= SHORTEST_HANG)
			digest_exchange(digest, &request, NULL);
	}
	json_object_put(open_requests);
}

static void write_head(const struct digest *digest, char *const *command, FILE *out)
{
	json_object *head = json_object_new_object();
	json_object *words = json_object_new_array();
	char date[32];
	struct tm utc;
	strftime(date, sizeof(date), "%Y-%m-%d", gmtime_r(&(time_t){ time(NULL) }, &utc));
	for (char *const *word = command; *word; word++)
		json_object_array_add(words, names_replace_in_word(digest, *word));
	put_text(head, "recording", "rmtool");
	put_number(head, "version", RECORDING_VERSION);
	put_text(head, "rmtool", RMTOOL_VERSION);
	put_text(head, "date", date);
	json_object_object_add(head, "command", words);
	put_text(head, "driver", *digest->driver ? digest->driver : NULL);
	put_text(head, "layouts", digest->abi->tag);
	json_object_object_add(head, "simulated", json_object_new_boolean(digest->is_simulated));
	json_object_object_add(head, "names_replaced",
			       json_object_new_boolean(!digest->keeps_names));
	json_object_object_add(head, "moments_ms", json_object_get(digest->moments));
	recording_write_line(out, head);
	json_object_put(head);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(json_object_get_string(*(json_object *const *)a),
		      json_object_get_string(*(json_object *const *)b));
}

size_t digest_read(struct digest *digest)
{
	struct event event;
	digest->began = digest_next_event(digest, &(size_t){ 0 }, &event) ? event.header->time : 0;
	digest->entries = json_object_new_object();
	digest->memory = json_object_new_object();
	digest->moments = json_object_new_array();
	for (size_t at = 0; digest_next_event(digest, &at, &event);)
		remember(digest, json_object_new_boolean(true), PROCESS_KEY, event.header->process);
	digest_find_driver(digest);
	if (!digest->keeps_names)
		names_replace_in_log(digest);
	digest_log(digest);
	return json_object_object_length(digest->entries);
}

void digest_write(const struct digest *digest, char *const *command, FILE *out)
{
	write_head(digest, command, out);
	json_object *keys = json_object_new_array();
	json_object_object_foreach(digest->entries, key, entry)
	{
		(void)entry;
		json_object_array_add(keys, json_object_new_string(key));
	}
	json_object_array_sort(keys, by_text);
	size_t count = json_object_array_length(keys);
	for (size_t i = 0; i < count; i++) {
		const char *request = json_object_get_string(json_object_array_get_idx(keys, i));
		recording_write_line(out, json_object_object_get(digest->entries, request));
	}
	json_object *end = json_object_new_object();
	put_number(end, "end", (int64_t)count);
	recording_write_line(out, end);
	json_object_put(end);
	json_object_put(keys);
}

void digest_free(struct digest *digest)
{
	json_object_put(digest->entries);
	json_object_put(digest->memory);
	json_object_put(digest->moments);
}
