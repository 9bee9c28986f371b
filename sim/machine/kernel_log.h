// SPDX-License-Identifier: MIT
/* The kernel's log, and the notices from which the driver posts events. Part of the machine. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SIM_LOG_LENGTH 1024
#define SIM_LINE_SIZE 1024
#define SIM_OLDEST_LINE_S (366 * 24 * 3600)
#define SIM_XID_FALLEN_OFF_BUS 79
#define SIM_XID_RECOVERY_CHANGED 154

struct sim_gpu;
struct sim_machine;

/* Indexes the latest entries. An entry is complete once its slot holds its position plus 1. */
struct sim_ring {
	_Atomic uint32_t count, numbers[SIM_LOG_LENGTH];
};

struct sim_line {
	uint64_t time_ns; /* sim_uptime_ns() */
	int priority; /* as syslog's, with the facility */
	char text[SIM_LINE_SIZE];
};

enum sim_notice_kind {
	SIM_NOTICE_XID,
	SIM_NOTICE_CORRECTED,
	SIM_NOTICE_UNCORRECTED,
	SIM_NOTICE_RECOVERY,
	SIM_NOTICE_LOST,
};

struct sim_notice {
	enum sim_notice_kind kind;
	uint32_t gpu;
	uint32_t value; /* the Xid, or the recovery action */
};

struct sim_log {
	struct sim_ring line_ring, notice_ring;
	struct sim_line lines[SIM_LOG_LENGTH];
	struct sim_notice notices[SIM_LOG_LENGTH];
};

struct sim_xid {
	uint32_t gpu, code;
	uint64_t age_ns;
	bool unlogged, unposted; /* it gets no line in the log; it gets no event */
	int32_t pid; /* 0 if no process is known */
	char process[16];
	char instance[24]; /* " GPU-I:05", or empty */
	char detail[SIM_LINE_SIZE]; /* empty for the usual words */
};

/* The position of the oldest entry that is still kept. */
static inline uint32_t sim_ring_start(const struct sim_ring *ring)
{
	uint32_t count = ring->count;
	return count > SIM_LOG_LENGTH ? count - SIM_LOG_LENGTH : 0;
}

/* Returns the slot of `*position`, after moving that past overwritten entries. -1 at the end. */
static inline int sim_ring_slot(const struct sim_ring *ring, uint32_t *position)
{
	uint32_t start = sim_ring_start(ring);
	if (*position < start)
		*position = start;
	uint32_t slot = *position % SIM_LOG_LENGTH;
	return ring->numbers[slot] == *position + 1 ? (int)slot : -1;
}

/* Returns the simulated uptime. It exceeds the real one, so that a line of any age has a stamp. */
uint64_t sim_uptime_ns(void);
/* Logs a line at the priority that the driver's lines have. */
__attribute__((format(printf, 2, 3))) void sim_log(struct sim_machine *machine, const char *format,
						   ...);
/* Logs a line with a stamp that lies `age_ns` in the past. */
__attribute__((format(printf, 4, 5))) void sim_log_aged(struct sim_machine *machine, int priority,
							uint64_t age_ns, const char *format, ...);
void sim_log_at(struct sim_machine *machine, int priority, const char *text);
/* Fills in the name of xid->pid. Returns false if there is no such process. */
bool sim_xid_name_process(struct sim_xid *xid);
void sim_log_xid(struct sim_machine *machine, struct sim_xid xid);
void sim_log_loss(struct sim_machine *machine, const struct sim_gpu *gpu);
void sim_log_failed_start(struct sim_machine *machine, const struct sim_gpu *gpu);
void sim_post_notice(struct sim_machine *machine, struct sim_notice notice);
