// SPDX-License-Identifier: MIT
#include "lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

__attribute__((format(printf, 4, 0))) static void describe(struct rmt_error *err,
							   enum rmt_status status, int errnum,
							   const char *format, va_list args)
{
	if (!err)
		return;
	/* An argument may be err's own earlier message. */
	char raw[sizeof(err->message)];
	text_vformat(raw, sizeof(raw), format, args);
	if (errnum) {
		char buffer[64];
		text_append(raw, sizeof(raw), ": %s", strerror_r(errnum, buffer, sizeof(buffer)));
	}
	/* This also clears the room that a later release may use. */
	memset(err, 0, sizeof(*err));
	text_printable(err->message, sizeof(err->message), raw);
	err->status = status;
}

void error_set(struct rmt_error *err, enum rmt_status status, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	describe(err, status, 0, format, args);
	va_end(args);
}

enum rmt_status fail_with_code(struct rmt_error *err, enum rmt_status status, uint32_t code,
			       const char *format, ...)
{
	va_list args;
	va_start(args, format);
	describe(err, status, 0, format, args);
	va_end(args);
	if (err)
		err->code = code;
	return status;
}

void error_set_errno(struct rmt_error *err, int errnum, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	describe(err, status_of_errno(errnum), errnum, format, args);
	va_end(args);
}

enum rmt_status status_of_errno(int errnum)
{
	switch (errnum) {
	case EPERM:
	case EACCES:
		return RMT_ERR_NO_PERMISSION;
	case ENOENT:
		return RMT_ERR_NOT_FOUND;
	default:
		return RMT_ERR_FAILED;
	}
}

/* What a status means for a process, for a value that was wanted, and for a GPU being opened. */
struct consequence {
	int exit_status;
	enum rmt_gap gap;
	enum rmt_state state;
};

static struct consequence consequence_of(enum rmt_status status)
{
	static const struct consequence consequences[] = {
		[RMT_OK] = { 0, RMT_GAP_NONE },
		[RMT_ERR_FAILED] = { 1, RMT_GAP_READ_ERROR },
		[RMT_ERR_BUSY] = { 1, RMT_GAP_READ_ERROR },
		[RMT_ERR_ARGUMENT] = { 2, RMT_GAP_READ_ERROR },
		[RMT_ERR_NOT_SUPPORTED] = { 3, RMT_GAP_NOT_SUPPORTED },
		[RMT_ERR_NO_PERMISSION] = { 4, RMT_GAP_NO_PERMISSION, RMT_STATE_DENIED },
		[RMT_ERR_NOT_FOUND] = { 6, RMT_GAP_NO_SOURCE },
		[RMT_ERR_NO_DRIVER] = { 9, RMT_GAP_NO_SOURCE },
		[RMT_ERR_GPU_LOST] = { 15, RMT_GAP_LOST, RMT_STATE_LOST },
		[RMT_ERR_TIMEOUT] = { 15, RMT_GAP_TIMEOUT, RMT_STATE_HUNG },
		[RMT_ERR_NVML_ABSENT] = { 1, RMT_GAP_NO_SOURCE },
		[RMT_ERR_NVML_SYMBOL] = { 1, RMT_GAP_NO_SOURCE },
		[RMT_ERR_NVML_INIT] = { 1, RMT_GAP_NO_SOURCE },
	};
	return consequences[(size_t)status < COUNT(consequences) ? status : RMT_ERR_FAILED];
}

int exit_status_of(enum rmt_status status)
{
	return consequence_of(status).exit_status;
}

enum rmt_gap gap_of_status(enum rmt_status status)
{
	return consequence_of(status).gap;
}

const char *rmt_gap_name(enum rmt_gap gap)
{
	static const char *const names[] = {
		[RMT_GAP_NONE] = "none",
		[RMT_GAP_NOT_SUPPORTED] = "not_supported",
		[RMT_GAP_NO_PERMISSION] = "no_permission",
		[RMT_GAP_NO_SOURCE] = "no_source",
		[RMT_GAP_ASLEEP] = "asleep",
		[RMT_GAP_LOST] = "lost",
		[RMT_GAP_TIMEOUT] = "timeout",
		[RMT_GAP_STALE] = "stale",
		[RMT_GAP_READ_ERROR] = "read_error",
		[RMT_GAP_DEPRECATED] = "deprecated",
	};
	return (size_t)gap < COUNT(names) ? names[gap] : "unknown";
}

const char *rmt_origin_name(enum rmt_origin origin)
{
	static const char *const names[] = {
		[RMT_FROM_NOWHERE] = "none",	[RMT_FROM_PAGE] = "page",
		[RMT_FROM_CONTROL] = "control", [RMT_FROM_NVML] = "nvml",
		[RMT_FROM_HOST] = "host",	[RMT_FROM_CALLER] = "caller",
	};
	return (size_t)origin < COUNT(names) ? names[origin] : "unknown";
}

const char *rmt_state_name(enum rmt_state state)
{
	static const char *const names[] = {
		[RMT_STATE_OK] = "ok",	   [RMT_STATE_ASLEEP] = "asleep", [RMT_STATE_LOST] = "lost",
		[RMT_STATE_HUNG] = "hung", [RMT_STATE_DENIED] = "denied",
	};
	return (size_t)state < COUNT(names) ? names[state] : "unknown";
}

enum rmt_state state_of_status(enum rmt_status status)
{
	return consequence_of(status).state;
}

enum rmt_gap gap_of_state(enum rmt_state state)
{
	static const enum rmt_gap gaps[] = {
		[RMT_STATE_OK] = RMT_GAP_NO_SOURCE,
		[RMT_STATE_ASLEEP] = RMT_GAP_ASLEEP,
		[RMT_STATE_LOST] = RMT_GAP_LOST,
		[RMT_STATE_HUNG] = RMT_GAP_TIMEOUT,
		[RMT_STATE_DENIED] = RMT_GAP_NO_PERMISSION,
	};
	return gaps[state];
}
