// SPDX-License-Identifier: MIT
#include "lib/gpu/labels.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

const char *const label_names[LABEL_COUNT] = {
#define LABEL(enumerator, name, ...) [LABEL_##enumerator] = name,
#include "lib/gpu/label_table.h"
};

enum {
	KIND_IDENTITY,
	KIND_BASIC,
	KIND_DETAIL
};
enum {
	TEXT_IS_PUBLIC,
	TEXT_IS_PRIVATE
};

/* NOLINTBEGIN(bugprone-macro-parentheses): each entry adds a term */
const unsigned detail_labels = 0
#define LABEL(enumerator, name, kind, ...) | (KIND_##kind == KIND_DETAIL) << LABEL_##enumerator
#include "lib/gpu/label_table.h"
	;

const unsigned private_labels = 0
#define LABEL(enumerator, name, kind, privacy, ...) | TEXT_IS_##privacy << LABEL_##enumerator
#include "lib/gpu/label_table.h"
	;
/* NOLINTEND(bugprone-macro-parentheses) */

void labels_clear(struct labels *labels, enum rmt_gap gap)
{
	memset(labels, 0, sizeof(*labels));
	memset(labels->gap, (int)gap, sizeof(labels->gap));
}

void labels_replace_gaps(struct labels *labels, enum rmt_gap before, enum rmt_gap after)
{
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (labels->gap[label] == before)
			labels->gap[label] = after;
}

void labels_set_gaps(struct labels *labels, unsigned set, enum rmt_gap gap)
{
	FOR_EACH_BIT(label, set) {
		*labels->text[label] = '\0';
		labels->gap[label] = gap;
		labels->origin[label] = RMT_FROM_NOWHERE;
	}
}

void labels_put(struct labels *labels, enum label label, const char *text, enum rmt_origin origin)
{
	text_copy(labels->text[label], GPU_TEXT_SIZE, text);
	labels->gap[label] = RMT_GAP_NONE;
	labels->origin[label] = origin;
}

void labels_put_cluster(struct labels *labels, const uint8_t *uuid, enum rmt_origin origin)
{
	char text[GPU_TEXT_SIZE] = "";
	for (size_t i = 0; i < 16; i++)
		text_append(text, sizeof(text), "%s%02x",
			    i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
	labels_put(labels, LABEL_CLUSTER_UUID, text, origin);
}

void labels_set(struct labels *labels, enum label label, const char *text, enum rmt_origin origin)
{
	if (*text)
		labels_put(labels, label, text, origin);
	else
		labels_set_gaps(labels, BIT(label), RMT_GAP_NOT_SUPPORTED);
}

void labels_add_identity(struct labels *labels, const struct gpu *gpu)
{
	const char *known[] = {
		[LABEL_UUID] = gpu->uuid, [LABEL_NAME] = gpu->name, [LABEL_VBIOS] = gpu->vbios
	};
	for (enum label label = 0; label < COUNT(known); label++)
		if (labels->gap[label] && *known[label])
			labels_set(labels, label, known[label], RMT_FROM_HOST);
}

bool labels_lack_identity(const struct labels *labels, unsigned wanted)
{
	FOR_EACH_BIT(label, wanted & (BIT(LABEL_UUID) | BIT(LABEL_NAME) | BIT(LABEL_VBIOS))) {
		if (labels->gap[label])
			return true;
	}
	return false;
}
