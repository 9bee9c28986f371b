// SPDX-License-Identifier: MIT
/*
 * The NVIDIA drivers' records in the live kernel log. The rest holds others' secrets, so a
 * recorder is shown only these.
 */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

#define KERNEL_LOG "/dev/kmsg"
#define KERNEL_LOG_DRIVER_LOADS "NVRM: loading NVIDIA"
/* Linux logs this for each NVIDIA function that it finds, at boot or in a rescan. */
#define KERNEL_LOG_FINDS_NVIDIA ": [10de:"
#define KERNEL_LOG_ACKNOWLEDGES "rmtool: an administrator has acknowledged the faults of "
#define KERNEL_LOG_RESETS "rmtool: reset of "

enum {
	KERNEL_RECORD_SIZE = 8192 /* a read with less room may fail */
};

struct kernel_log {
	int fd;
	bool has_lost_records; /* the kernel overwrote some before they were read */
	bool is_roots; /* root, and not the kernel, wrote the record that was read last */
	int64_t whole_from; /* the uptime from which no record is lost */
	int64_t booted; /* the wall time at uptime 0 */
	int64_t clock_lead; /* how far the log's uptime is ahead of clock_now(), as in a replay */
	uint64_t next_sequence; /* may be set before the first read, if earlier records are known */
	/* If set, it is called with the message of each NVIDIA record that is read. */
	void (*listen)(void *listener, int64_t uptime, const char *message);
	void *listener;

	bool is_recording;
	FILE *copy; /* for a recorder, until the log's end is first reached */
	char *copied;
	size_t copied_size;
	size_t length;
	char buffer[2 * KERNEL_RECORD_SIZE];
};

/* Opens the log at the oldest record that the kernel still has. */
enum rmt_status kernel_log_open(struct kernel_log *log, struct rmt_error *err);
/* Reads the next record without waiting. `*length` is 0 if there is none yet. */
enum rmt_status kernel_log_read(struct kernel_log *log, char record[KERNEL_RECORD_SIZE],
				size_t *length, struct rmt_error *err);
/* Closes the log. Safe after kernel_log_open() has failed. */
void kernel_log_close(struct kernel_log *log);
/* Returns how far /proc/uptime is ahead of this process's clock; 0 except in a replay. */
int64_t kernel_log_clock_lead(void);
/* Writes one line to the kernel log. Only root may. */
enum rmt_status kernel_log_write(const char *line, struct rmt_error *err);
