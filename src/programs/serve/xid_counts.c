// SPDX-License-Identifier: MIT
#include "programs/serve/xid_counts.h"

#include "programs/serve/server.h"

void xid_counts_update(struct xid_counts *counts, const struct node *node)
{
	const struct xid_history *history = &node->xids;
	if (!node->log && !counts->has_said_unknown)
		sayf("Xids are unknown: %s", history->error.message);
	counts->has_said_unknown |= !node->log;
	if (!node->log || counts->has_caught_up)
		return;
	for (size_t i = 0; i < history->count; i++)
		counts->old_counts[i] = history->tallies[i].count;
	counts->has_caught_up = history->error.status != RMT_ERR_TIMEOUT;
}

bool xid_counts_are_known(const struct node *node)
{
	return node->log && !node->xids.error.status;
}

static struct xid_count *count_of(struct gpu_snapshot *gpu, uint32_t code)
{
	for (size_t i = 0; i < gpu->xid_count; i++)
		if (gpu->xids[i].code == code)
			return &gpu->xids[i];
	if (gpu->xid_count == MAX_XID_CODES)
		return NULL;
	gpu->xids[gpu->xid_count] = (struct xid_count){ .code = code };
	return &gpu->xids[gpu->xid_count++];
}

static int64_t wall_time_of(const struct xid_history *history, const struct xid *xid)
{
	if (xid->wall_time)
		return xid->wall_time;
	return clock_wall() - (clock_now() + history->clock_lead - xid->uptime);
}

void xid_counts_fill(const struct xid_counts *counts, const struct xid_history *history,
		     struct gpu_snapshot *gpu)
{
	for (size_t i = 0; i < history->count; i++) {
		const struct xid *last = &history->tallies[i].last;
		if (last->kind == XID_OF_SWITCH || !last->has_address ||
		    !is_same_slot(last->address, gpu->gpu.address))
			continue;
		struct xid_count *entry = count_of(gpu, last->code);
		uint64_t count = history->tallies[i].count - counts->old_counts[i];
		if (entry && (count != entry->count || !entry->last_time)) {
			entry->count = count;
			entry->last_time = wall_time_of(history, last) / MILLISECOND * MILLISECOND;
		}
	}
}
