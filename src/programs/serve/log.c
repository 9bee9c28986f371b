// SPDX-License-Identifier: MIT
#include "programs/serve/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/deadline.h"
#include "lib/base/eventcount.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"

#define BACKLOG_SIZE (64 * KIB)
#define PATIENCE (500 * MILLISECOND)
#define PREFIX "rmtool: "

enum {
	LINE_SIZE = 2048
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct eventcount eventcount; /* is signalled when the backlog changes */
static bool has_writer;
static char backlog[BACKLOG_SIZE];
static _Atomic size_t backlog_size;
static _Atomic uint64_t dropped;
static uint64_t dropped_untold;

static bool can_write(int timeout_ms)
{
	return poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, timeout_ms) > 0;
}

/* Gives up on a log that is closed or broken. Another user of the pipe may have set O_NONBLOCK. */
static void write_all(const char *text, size_t size)
{
	while (size) {
		ssize_t count = write(STDERR_FILENO, text, size);
		if (count < 0 && errno == EAGAIN && can_write(-1))
			continue;
		if (count <= 0)
			return;
		text += count;
		size -= count;
	}
}

static bool append(const char *text, size_t size)
{
	if (size > sizeof(backlog) - backlog_size)
		return false;
	memcpy(backlog + backlog_size, text, size);
	backlog_size += size;
	return true;
}

static void remove_first(size_t size)
{
	char notice[96];
	pthread_mutex_lock(&lock);
	memmove(backlog, backlog + size, backlog_size - size);
	backlog_size -= size;
	text_format(notice, sizeof(notice),
		    PREFIX "%" PRIu64 " lines were dropped, since the log was not being read\n",
		    dropped_untold);
	if (dropped_untold && append(notice, strlen(notice)))
		dropped_untold = 0;
	pthread_mutex_unlock(&lock);
	eventcount_signal(&eventcount);
}

/* A line at a time, since a pipe keeps only a short write apart from those of other programs. */
static void *write_backlog(void *unused)
{
	(void)unused;
	for (;;) {
		uint32_t signals = eventcount_read(&eventcount);
		const char *end = memchr(backlog, '\n', backlog_size);
		if (end) {
			write_all(backlog, end + 1 - backlog);
			remove_first(end + 1 - backlog);
		} else {
			eventcount_wait(&eventcount, signals, NEVER);
		}
	}
	return NULL;
}

enum rmt_status log_start(struct rmt_error *err)
{
	pthread_t thread;
	int errnum = thread_start(&thread, write_backlog, NULL);
	has_writer = !errnum;
	return errnum ? fail_errno(err, errnum, "cannot start a thread for the log") : RMT_OK;
}

void log_flush(void)
{
	int64_t until = clock_now() + PATIENCE;
	for (;;) {
		uint32_t signals = eventcount_read(&eventcount);
		if (!backlog_size || clock_now() >= until)
			return;
		eventcount_wait(&eventcount, signals, until);
	}
}

void say(const char *line)
{
	char printable[LINE_SIZE];
	char text[LINE_SIZE + sizeof(PREFIX)];
	text_printable(printable, sizeof(printable), line);
	text_format(text, sizeof(text), PREFIX "%s\n", printable);
	if (!has_writer) {
		write_all(text, strlen(text));
		return;
	}
	pthread_mutex_lock(&lock);
	bool keeps_up = !backlog_size && can_write(0);
	if (dropped_untold || !append(text, strlen(text))) {
		dropped++;
		dropped_untold++;
	}
	pthread_mutex_unlock(&lock);
	eventcount_signal(&eventcount);
	/* So a log that is being read has a change before the change is made. */
	if (keeps_up)
		log_flush();
}

void sayf(const char *format, ...)
{
	char line[1024];
	va_list arguments;
	va_start(arguments, format);
	text_vformat(line, sizeof(line), format, arguments);
	va_end(arguments);
	say(line);
}

uint64_t log_dropped_lines(void)
{
	return dropped;
}
