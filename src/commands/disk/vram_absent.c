// SPDX-License-Identifier: MIT
#include "commands/disk/vram.h"

enum rmt_status vram_devices(struct invocation *call, struct rmt_error *err)
{
	(void)call;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "this build has no disk; run make clean all OPTIONS=-Ddisk=enabled");
}

enum rmt_status vram_serve(struct invocation *call, struct rmt_error *err)
{
	return vram_devices(call, err);
}

enum rmt_status vram_stats(struct invocation *call, struct rmt_error *err)
{
	return vram_devices(call, err);
}
