// SPDX-License-Identifier: MIT
/* The texts that describe a GPU, and never change while it is open. */
#pragma once

#include "lib/gpu/inventory.h"
#include "lib/rm/device.h"

enum label {
#define LABEL(enumerator, ...) LABEL_##enumerator,
#include "lib/gpu/label_table.h"
	LABEL_COUNT
};

/* Two of the texts of LABEL_VIRTUALIZATION. */
#define VGPU_GUEST "vgpu_guest"
#define VGPU_HOST "vgpu_host"

/* A set of labels has a bit for each. */
#define ALL_LABELS ((1U << LABEL_COUNT) - 1)
_Static_assert(LABEL_COUNT < 32, "a set of labels is an unsigned");

struct labels {
	char text[LABEL_COUNT][GPU_TEXT_SIZE];
	uint8_t gap[LABEL_COUNT], origin[LABEL_COUNT];
};

extern const char *const label_names[LABEL_COUNT];
/* The sets of the labels that the table marks as DETAIL, and as PRIVATE. */
extern const unsigned detail_labels, private_labels;

void labels_clear(struct labels *labels, enum rmt_gap gap);
void labels_replace_gaps(struct labels *labels, enum rmt_gap before, enum rmt_gap after);
/* Gives this gap to a set of labels. */
void labels_set_gaps(struct labels *labels, unsigned set, enum rmt_gap gap);
/* Sets one label, even to an empty text. */
void labels_put(struct labels *labels, enum label label, const char *text, enum rmt_origin origin);
/* Sets LABEL_CLUSTER_UUID from its 16 bytes. */
void labels_put_cluster(struct labels *labels, const uint8_t *uuid, enum rmt_origin origin);
/* Sets one label. An empty text sets RMT_GAP_NOT_SUPPORTED instead. */
void labels_set(struct labels *labels, enum label label, const char *text, enum rmt_origin origin);
/* Adds what gpu_identify() found, where nothing is known yet. */
void labels_add_identity(struct labels *labels, const struct gpu *gpu);
/* Whether gpu_identify() could fill one of the wanted gaps. */
bool labels_lack_identity(const struct labels *labels, unsigned wanted);
/* Whether the driver gives that text for LABEL_VIRTUALIZATION. */
bool virtualization_is(const struct rm_device *device, const char *mode);
/* Reads the wanted labels. A refusal becomes a gap, and only a lost or hung GPU fails the call. */
enum rmt_status labels_read(const struct rm_device *device, unsigned wanted, struct labels *labels,
			    struct rmt_error *err);
