// SPDX-License-Identifier: MIT
/* Shows a recorder the bytes of each request and answer. With no listener it does nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum tap_kind {
	TAP_FILE, /* named by the operation; its parts are the path and then what was read */
	TAP_OPEN, /* the path */
	TAP_ESCAPE, /* its own bytes, the parameters that they point to, and the buffers of those */
	TAP_NVML, /* each argument, tagged with an enum tap_argument */
	TAP_PAGE, /* tagged with the GPU's id; only ever an answer */
	TAP_MOMENT, /* rows are printed now; only ever an answer */
};

enum tap_argument {
	TAP_NUMBER,
	TAP_DEVICE,
	TAP_DEVICE_OUT,
	TAP_TEXT_OUT,
	TAP_BYTES_OUT,
	TAP_FIELD_VALUE,
};

enum {
	TAP_MAX_PARTS = 6
};

struct tap_part {
	const void *bytes;
	size_t size;
	uint64_t tag; /* for a buffer, the offset of its pointer */
};

struct tap_event {
	enum tap_kind kind;
	const char *name;
	size_t part_count;
	struct tap_part parts[TAP_MAX_PARTS];
};

/* `result` is an errno, or NVML's code. An answer follows its request on the same thread. */
typedef void tap_listener(const struct tap_event *event, bool is_answer, int result);

/* Sets the one listener. Call it before any thread starts. */
void tap_listen(tap_listener *listener);
bool tap_is_on(void);
/* These two show the listener a request and its answer. Neither changes errno. */
void tap_request(const struct tap_event *event);
void tap_answer(const struct tap_event *event, int result);
