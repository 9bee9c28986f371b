// SPDX-License-Identifier: MIT
/* The lines of a recording (docs/diagnose/recordings.md). The simulator reads them too. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/util.h"

#define RECORDING_VERSION 1
#define RECORDING_JSON_STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
#define RECORDING_MAX_SIZE (64 * MIB)
/* A call that takes this long, and is still under way at a moment, counts as stuck then. */
#define RECORDING_STUCK_AFTER (50 * MILLISECOND)

/* Appends the object as a line, with its checksum. */
void recording_write_line(FILE *out, json_object *object);

/*
 * Is called with the first line and then each entry, and may keep one with json_object_get(). Its
 * error is reported with the file's name and the line's number in front.
 */
typedef enum rmt_status recording_visitor(json_object *line, void *context, struct rmt_error *err);

/* Reads a recording and visits its lines. It checks the size, version, checksums and end. */
enum rmt_status recording_read(const char *path, recording_visitor *visit, void *context,
			       struct rmt_error *err);

/* Whether a recording may describe this path: see docs/diagnose/recordings.md. */
bool recording_admits_path(const char *path);

json_object *recording_encode_bytes(const uint8_t *bytes, size_t size);
/*
 * Decodes `runs`; false if they are malformed or exceed `size`. With NULL `bytes` it only checks.
 */
bool recording_decode_bytes(const char *runs, uint8_t *bytes, size_t size);
json_object *recording_encode_text(const char *text, size_t length);
/* Decodes a text into a terminated string, which the caller frees. NULL if it is malformed. */
char *recording_decode_text(json_object *text, size_t *length);
