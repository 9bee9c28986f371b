// SPDX-License-Identifier: MIT
#include "lib/host/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/memory_file.h"
#include "lib/base/tap.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

/* A recording starts with this, the uptime, `booted` and `whole_from`, all in microseconds. */
#define RECORDING_MARK "recorded,"

enum {
	FIRST_USER_PRIORITY = 8,
	PROCESS_NAME_SIZE = 16,
};

static struct tap_event reading_event(void)
{
	return (struct tap_event){ TAP_FILE, "read", 1, { { KERNEL_LOG, strlen(KERNEL_LOG) } } };
}

static void answer_recorder(struct kernel_log *log, int errnum)
{
	if (!log->copy)
		return;
	struct tap_event event = reading_event();
	char *text = NULL;
	int length =
		!close_memory(log->copy, &log->copied)
			? -1
			: asprintf(&text, RECORDING_MARK "%" PRId64 ",%" PRId64 ",%" PRId64 "%s",
				   (clock_now() + log->clock_lead) / MICROSECOND,
				   log->booted / MICROSECOND, log->whole_from / MICROSECOND,
				   log->copied);
	event.parts[event.part_count++] = (struct tap_part){ text, MAX(length, 0) };
	tap_answer(&event, length < 0 ? ENOMEM : errnum);
	if (length >= 0)
		free(text);
	free(log->copied);
	log->copy = NULL;
}

/* How much longer the host has been up than this process's clock says, in whole seconds. */
int64_t kernel_log_clock_lead(void)
{
	char text[64];
	if (host_read("/proc/uptime", text, sizeof(text)))
		return 0;
	double lead = strtod(text, NULL) - (double)clock_read(CLOCK_BOOTTIME) / SECOND;
	/* LXC shows a container its own, shorter uptime. */
	return lead > 0 && lead < INT32_MAX ? (int64_t)(lead + 0.9) * SECOND : 0;
}

/* The kernel's stamps stand still during a suspend, as CLOCK_MONOTONIC does. */
static void set_clock(struct kernel_log *log)
{
	if (!log->is_recording)
		log->booted =
			(clock_wall() - clock_now() - log->clock_lead) / MICROSECOND * MICROSECOND;
}

enum rmt_status kernel_log_open(struct kernel_log *log, struct rmt_error *err)
{
	const struct tap_event event = reading_event();
	*log = (struct kernel_log){ .clock_lead = kernel_log_clock_lead() };
	set_clock(log);
	log->copy = tap_is_on() ? open_memory(&log->copied, &log->copied_size) : NULL;
	if (log->copy)
		tap_request(&event);
	log->fd = open(KERNEL_LOG, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (log->fd >= 0)
		return RMT_OK;
	int errnum = errno;
	answer_recorder(log, errnum);
	return fail_errno(err, errnum, "cannot open " KERNEL_LOG);
}

/* Steps over the comma too. The bound keeps sums of times from overflowing. */
static int64_t take_number(char **text)
{
	uint64_t number = strtoull(*text, text, 10);
	*text += **text == ',';
	return (int64_t)MIN(number, (uint64_t)INT64_MAX / MICROSECOND / 4);
}

/* The kernel also logs names that any user can choose, as in "NAME[PID]: segfault in FILE". */
static bool is_nvidias(const char *message)
{
	/* Older open modules put no colon between "NVRM" and a function's name. */
	static const char *const starts[] = { "NVRM:",		"NVRM ",       "nvidia-nvswitch",
					      "nvidia-nvlink:", "nvidia-uvm:", "nvidia:",
					      "nvidia " };
	bool has_start =
		text_starts_with(message, "pci ") && strstr(message, KERNEL_LOG_FINDS_NVIDIA);
	for (size_t i = 0; i < COUNT(starts); i++)
		has_start |= text_starts_with(message, starts[i]);
	/* The driver quotes the version that a client claims, which may read as any of its lines.
	 */
	if (text_starts_with(message, "NVRM: API mismatch"))
		return false;
	return has_start && !memchr(message, '[', strnlen(message, PROCESS_NAME_SIZE));
}

static void copy_for_recorder(struct kernel_log *log, const char *record)
{
	/* These tell a GPU's identity or a program's name. */
	static const char *const private_words[] = { ": GPU-", "erial ", "the client" };
	const char *load = strstr(record, KERNEL_LOG_DRIVER_LOADS);
	for (size_t i = 0; i < COUNT(private_words) && !strstr(record, "Xid ("); i++)
		if (strstr(record, private_words[i]))
			return;
	/* The rest of that line names who built the module. */
	if (load)
		fprintf(log->copy, "\n%.*s" KERNEL_LOG_DRIVER_LOADS, (int)(load - record), record);
	else
		fprintf(log->copy, "\n%s", record);
}

/* "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;MESSAGE", where lines that follow start with a space. */
static bool take_line(struct kernel_log *log, char *line)
{
	if (text_starts_with(line, RECORDING_MARK)) {
		line += strlen(RECORDING_MARK);
		log->is_recording = true;
		log->clock_lead = take_number(&line) * MICROSECOND - clock_now();
		log->booted = take_number(&line) * MICROSECOND;
		log->whole_from = take_number(&line) * MICROSECOND;
		return false;
	}
	const char *message = *line == ' ' ? NULL : strchr(line, ';');
	if (!message)
		return false;
	char *header = line;
	bool is_roots = take_number(&header) >= FIRST_USER_PRIORITY;
	uint64_t sequence = take_number(&header);
	int64_t uptime = take_number(&header) * MICROSECOND;
	if (sequence > log->next_sequence && !log->is_recording)
		log->whole_from = uptime;
	log->next_sequence = sequence + 1;
	message++;
	/* Root can write the driver's lines too, which is how people try their alerts. */
	bool is_ours = text_starts_with(message, KERNEL_LOG_ACKNOWLEDGES) ||
		       text_starts_with(message, KERNEL_LOG_RESETS);
	if (!is_nvidias(message) && !(is_roots && is_ours))
		return false;
	log->is_roots = is_roots;
	if (log->copy)
		copy_for_recorder(log, line);
	if (log->listen)
		log->listen(log->listener, uptime, message);
	return true;
}

/* The device gives one record a read, and a recording several. Returns 0 or an errno. */
static int fill(struct kernel_log *log)
{
	ssize_t result =
		TEMP_FAILURE_RETRY(read(log->fd, log->buffer + log->length, KERNEL_RECORD_SIZE));
	if (result < 0 && errno == EPIPE) {
		log->has_lost_records = true;
		return 0;
	}
	if (result < 0)
		return errno;
	log->length += result;
	if (!result && log->length)
		log->buffer[log->length++] = '\n';
	/* The real log has no end, but /dev/null, with which containers mask it, has. */
	return log->length ? 0 : log->is_recording ? EAGAIN : ENODATA;
}

enum rmt_status kernel_log_read(struct kernel_log *log, char record[KERNEL_RECORD_SIZE],
				size_t *length, struct rmt_error *err)
{
	int errnum = 0;
	*length = 0;
	while (!errnum) {
		const char *end = memchr(log->buffer, '\n', MIN(log->length, KERNEL_RECORD_SIZE));
		if (!end && log->length < KERNEL_RECORD_SIZE) {
			errnum = fill(log);
			continue;
		}
		size_t taken = end ? end + 1 - log->buffer : KERNEL_RECORD_SIZE;
		memcpy(record, log->buffer, taken);
		log->length -= taken;
		memmove(log->buffer, log->buffer + taken, log->length);
		record[taken - 1] = '\0';
		if (take_line(log, record)) {
			record[taken - 1] = '\n';
			*length = taken;
			return RMT_OK;
		}
	}
	answer_recorder(log, errnum == EAGAIN ? 0 : errnum);
	set_clock(log);
	if (errnum == ENODATA)
		return fail(err, RMT_ERR_NOT_FOUND, KERNEL_LOG " is not the kernel log here");
	return errnum == EAGAIN ? RMT_OK : fail_errno(err, errnum, "cannot read " KERNEL_LOG);
}

void kernel_log_close(struct kernel_log *log)
{
	answer_recorder(log, ECANCELED);
	if (log->fd >= 0)
		close(log->fd);
	log->fd = -1;
}

enum rmt_status kernel_log_write(const char *line, struct rmt_error *err)
{
	char record[256];
	text_format(record, sizeof(record), "<%d>%s\n", LOG_USER | LOG_NOTICE, line);
	int fd = open(KERNEL_LOG, O_WRONLY | O_CLOEXEC);
	int errnum = fd < 0 || write(fd, record, strlen(record)) < 0 ? errno : 0;
	if (fd >= 0)
		close(fd);
	return errnum ? fail_errno(err, errnum,
				   "cannot write to " KERNEL_LOG
				   ", as only root may, and only while kernel.printk_devkmsg is "
				   "not off")
		      : RMT_OK;
}
