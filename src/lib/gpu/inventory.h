// SPDX-License-Identifier: MIT
/* Which GPUs there are, found without opening, starting or waking any. Holds no pointers. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/value.h"

#define UUID_PREFIX "GPU-"
enum {
	GPU_TEXT_SIZE = 96
};

/* Why a GPU is in RMT_STATE_LOST. */
enum loss {
	LOSS_OFF_THE_BUS,
	LOSS_FAILED_START,
	LOSS_UNBIND, /* the kernel is taking it from the driver */
};

struct gpu {
	int index; /* -1: it was not given to this container or job */
	int minor; /* -1: unknown */
	enum rmt_state state;
	enum loss loss;
	struct pci_address address;
	uint16_t vendor_id, device_id; /* 0: unknown */
	uint32_t gpu_id;
	bool can_suspend;
	bool is_alone; /* the driver has no other GPU of its model, here or elsewhere */
	bool is_withheld; /* its node is here, but the device rules keep it for other jobs */
	bool is_unreachable; /* asking has hung or was denied, so nobody should ask again */
	bool is_only_slow; /* another caller is waiting for it, but too briefly to call it stuck */

	/* From gpu_identify(); empty if unknown. */
	char uuid[GPU_TEXT_SIZE], name[GPU_TEXT_SIZE], vbios[32];
	bool identified;
};

struct inventory {
	char driver_version[64];
	bool has_rm; /* false below the oldest table, where NVML alone serves */
	size_t count;
	struct gpu gpus[RMT_MAX_GPUS]; /* in PCI order */
};

/* Lists the GPUs by asking the driver's control node. May hang. */
enum rmt_status inventory_scan(struct inventory *inventory, struct rmt_error *err);
/* Lists the GPUs from sysfs and procfs, for when the control node fails. Each GPU gets `state`. */
void inventory_from_host(struct inventory *inventory, enum rmt_state state);
/* Sorts the GPUs, and numbers those that were given to this container or job. */
void inventory_number(struct inventory *inventory);
/* Fails with advice, as RMT_ERR_NO_DRIVER or RMT_ERR_NOT_FOUND, unless some GPU has an index. */
enum rmt_status inventory_require_gpu(const struct inventory *inventory, struct rmt_error *err);

/*
 * Reads the GPU's UUID, name and VBIOS from procfs, or from the running GPU where a sandbox hides
 * that. It wakes a suspended GPU and may hang, but starts none.
 */
void gpu_identify(struct gpu *gpu);
/* Looks up the GPU's device node again, since one that is bound anew may get another. May hang. */
void gpu_find_node(struct gpu *gpu);
bool gpu_is_asleep(const struct gpu *gpu);

/* How often a watcher looks whether the kernel waits to unbind a GPU. */
#define UNBIND_CHECK (900 * MILLISECOND)

/*
 * Fails with RMT_ERR_GPU_LOST if the GPU is being unbound; the kernel then waits for its last user
 * to close it. The check is made only once `*next_look` has come, and sets the time of the next.
 */
enum rmt_status gpu_check_binding(const struct gpu *gpu, int64_t *next_look, struct rmt_error *err);
/* Whether the GPU's unbind has begun, and the driver still waits for its users. */
bool gpu_awaits_unbind(const struct gpu *gpu);

/* Sets `loss` for a GPU whose node does not open. Wakes it, if it is suspended. */
void gpu_find_loss(struct gpu *gpu);
/* Describes in `err` why inventory_scan() found a GPU lost or denied. RMT_OK for any other. */
enum rmt_status gpu_explain_state(const struct gpu *gpu, struct rmt_error *err);

/* Names a GPU for messages, as in "GPU 2 (0000:3b:00.0)". */
struct value_text gpu_title(const struct gpu *gpu);
