// SPDX-License-Identifier: MIT
/* Turns a raw log into a recording: it pairs requests with answers, and names what they mean. */
#pragma once

#include "features/record/format.h"
#include "features/record/log.h"
#include "lib/base/abi.h"

/* An event of the log, whose bytes may be changed in place. */
struct event {
	const struct log_header *header;
	uint8_t *parts[TAP_MAX_PARTS];
	size_t sizes[TAP_MAX_PARTS];
	uint64_t tags[TAP_MAX_PARTS];
	size_t part_count;
};

struct digest {
	uint8_t *log;
	size_t log_size;
	bool keeps_names;
	int64_t ended; /* when the command did */

	int64_t began, last_moment;
	char driver[64];
	const struct abi *abi;
	bool is_simulated;
	json_object *entries; /* by the text of their requests */
	json_object *moments;
	json_object *memory; /* what handles and ids stand for, under keys of each digester's own */
	size_t size; /* of the recording so far, at most */
	bool is_full;
};

/* Steps through the log. Start with `*offset` 0. */
bool digest_next_event(const struct digest *digest, size_t *offset, struct event *event);
/*
 * Digests the log, and returns how many entries it gave. The caller first sets `log`, `log_size`,
 * `keeps_names` and `ended`.
 */
size_t digest_read(struct digest *digest);
void digest_write(const struct digest *digest, char *const *command, FILE *out);
void digest_free(struct digest *digest);

/* For the digesters below */

/* The key under which each process that wrote to the log is remembered. */
#define PROCESS_KEY "process %d"

/* A request with its answer. A call that hung has no answer, and a page's update has no request. */
struct logged_call {
	struct event *request, *answer;
};

json_object *entry_begin(const char *kind);
/* Starts an answer with the event's errno. Returns NULL if there is no event. */
json_object *answer_begin(const struct event *event);
/* Takes over `entry`, which describes the request, and `answer`, which is NULL if it hung. */
void entry_finish(struct digest *digest, json_object *entry, const struct logged_call *exchange,
		  json_object *answer);
void put_number(json_object *object, const char *name, int64_t number);
/* Adds a string member, or JSON's null if `text` is NULL. */
void put_text(json_object *object, const char *name, const char *text);
/* Stores a value in `memory`, under the key that the format spells. */
__attribute__((format(printf, 3, 4))) void remember(struct digest *digest, json_object *value,
						    const char *format, ...);
/* Returns what remember() stored under this key, or NULL. */
__attribute__((format(printf, 2, 3))) json_object *recall(const struct digest *digest,
							  const char *format, ...);

void digest_file(struct digest *digest, const struct logged_call *exchange);
void digest_open(struct digest *digest, const struct logged_call *exchange);
void digest_escape(struct digest *digest, const struct logged_call *exchange);
void digest_page(struct digest *digest, const struct logged_call *exchange);
void digest_nvml(struct digest *digest, const struct logged_call *exchange);
/* Finds the driver's version in the log, and sets `driver` and `abi`. */
void digest_find_driver(struct digest *digest);
/* The serial number in an answer, or NULL. */
char *digest_find_serial(const struct digest *digest, const struct event *event, size_t *size);

/* Replaces UUIDs, serial numbers and MAC addresses throughout the log. */
void names_replace_in_log(struct digest *digest);
/* Returns a word of the command with those names replaced, and also the user's and the host's. */
json_object *names_replace_in_word(const struct digest *digest, const char *word);
/* The text of a file, with the names that it is known to hold replaced. */
json_object *names_replace_in_file(struct digest *digest, const char *path, const char *text,
				   size_t length);
