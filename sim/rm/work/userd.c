// SPDX-License-Identifier: MIT
/* USERD: the memory in which a client and the GPU keep their places in a channel's ring. */
#include "sim/rm/work/userd.h"

static uint64_t userd_member(const struct drv_channel *channel, const char *member)
{
	const struct abi *abi = channel->model->abi;
	size_t offset = 0;
	abi_member(abi_view(abi, abi_struct(abi, "Nvc56fControl"), NULL), member, &offset);
	return channel->userd_offset + offset;
}

/* Blackwell's USERD has only GPPut (clc96f.h). */
void drv_userd_report(const struct drv_channel *channel, const char *member, uint32_t value)
{
	if (channel->gpu->chip.architecture < SIM_BLACKWELL)
		drv_storage_write(channel->userd, userd_member(channel, member), &value,
				  sizeof(value));
}

uint32_t drv_userd_put(const struct drv_channel *channel)
{
	uint32_t put = channel->stream.put;
	drv_storage_read(channel->userd, userd_member(channel, "GPPut"), &put, sizeof(put));
	return put;
}

/* A stopped channel does not hear its doorbell. */
void drv_channel_wake(struct drv_channel *channel)
{
	if (!channel->enabled || channel->killed)
		return;
	channel->stream.put = drv_userd_put(channel);
	if (channel->running || channel->stream.put == channel->stream.get)
		return;
	channel->running = true;
	LIST_INSERT_HEAD(&channel->model->running, channel, among_running);
}
