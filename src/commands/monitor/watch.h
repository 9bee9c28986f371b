// SPDX-License-Identifier: MIT
/* Takes readings of the chosen GPUs: one, or a stream on an absolute schedule. */
#pragma once

#include "command/gpu_rows.h"

/* Adds the rows for one GPU at one moment. */
typedef void watch_filler(struct invocation *call, const struct inventory *inventory,
			  const struct view *view);

enum rmt_status watch(struct invocation *call, field_set fields, watch_filler *fill,
		      struct rmt_error *err);
/* The same, but NVML's values for the `preferred` fields go before those of RM's controls. */
enum rmt_status watch_preferring_nvml(struct invocation *call, field_set fields,
				      field_set preferred, watch_filler *fill,
				      struct rmt_error *err);
/* The time between samples for now. It is asked again whenever a child process has ended. */
typedef int64_t watch_pacer(struct invocation *call);
enum rmt_status watch_paced(struct invocation *call, field_set fields, watch_filler *fill,
			    watch_pacer *pace, struct rmt_error *err);
/* A handler: one row for each GPU, with the fields that its columns name. */
enum rmt_status watch_columns(struct invocation *call, struct rmt_error *err);

#define WATCH_FIELDS FIELD_GROUPS(gpu_fields, label_fields, pci_fields, reading_fields)
