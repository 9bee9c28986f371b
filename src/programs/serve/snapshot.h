// SPDX-License-Identifier: MIT
/* What the server knows of every GPU at one moment. Holds no pointers. */
#pragma once

#include "lib/health/verdict.h"

/* A GPU's state in the server is an enum rmt_state, or one of these. */
enum {
	STATE_STALLED = RMT_STATE_DENIED + 1, /* its sampler has died, was stopped, or is stuck */
	STATE_STARTING,
	STATE_RELEASED,
	STATE_COUNT
};

enum {
	MAX_XID_CODES = 32
};

struct xid_count {
	uint32_t code;
	uint64_t count; /* since the server started; 0 for one that was logged only before */
	int64_t last_time; /* wall clock */
};

#define HEALTH_SCALE "0 ok, 1 unknown, 2 warn, 3 fail"

struct health {
	enum verdict verdict;
	char cause[96]; /* empty if the verdict is ok */
};

struct gpu_snapshot {
	struct gpu gpu; /* its uuid and name are empty until known, and are then kept */
	char serial[GPU_TEXT_SIZE]; /* likewise, as is gpu.vbios */
	unsigned state;
	struct rmt_reading reading; /* an old value is a gap */
	struct health health;
	size_t xid_count;
	struct xid_count xids[MAX_XID_CODES];
};

struct snapshot {
	int64_t time, start_time; /* wall clock: of these readings, and of the server's start */
	bool is_simulated;
	bool driver_answers;
	bool knows_xids; /* false if the kernel log cannot be read */
	char driver_version[64];
	struct health host_health;
	size_t gpu_count;
	struct gpu_snapshot gpus[RMT_MAX_GPUS];
};

/* Whether a GPU in this state is down. One that is starting or released is neither up nor down. */
static inline bool state_is_down(unsigned state)
{
	return state == RMT_STATE_LOST || state == RMT_STATE_HUNG || state == RMT_STATE_DENIED ||
	       state == STATE_STALLED;
}

static inline const char *snapshot_state_name(unsigned state)
{
	static const char *const own[] = { "stalled", "starting", "released" };
	return state >= STATE_STALLED ? own[state - STATE_STALLED] : rmt_state_name(state);
}
