// SPDX-License-Identifier: MIT
/* What the readers of NVML share. A field that a reader leaves out is not supported. */
#pragma once

#include "lib/telemetry/nvml_source.h"
#include "lib/vendor/nvml_call.h"

struct nvml_query {
	const struct nvml *nvml;
	nvml_device device;
	struct rmt_reading *reading;
	struct nvml_lessons *lessons;
	enum rmt_field field; /* the one to read, or the first of its group */
	unsigned argument; /* from its entry in field_table.h */
};

#define ASK(query, function, ...) nvml_call((query)->nvml, function, (query)->device, __VA_ARGS__)

static inline void put(const struct nvml_query *query, enum rmt_field field,
		       unsigned long long value)
{
	reading_put(query->reading, field, (int64_t)value, RMT_FROM_NVML, clock_now());
}

/* Stores the value of the query's field if the call that gave it succeeded. Returns `result`. */
static inline int put_answer(const struct nvml_query *query, int result, unsigned long long value)
{
	if (result == NVML_OK)
		put(query, query->field, value);
	return result;
}

/* Reads one of NVML's field values, and returns NVML's result. `scope` is a link's number, or 0. */
int nvml_read_field_value(const struct nvml_query *query, unsigned id, unsigned scope,
			  long long *value);

/* These readers are in nvml_health.c. */
int nvml_read_reset_status(const struct nvml_query *query);
int nvml_read_fabric(const struct nvml_query *query);
int nvml_read_sram_threshold(const struct nvml_query *query);
int nvml_read_retired_pages(const struct nvml_query *query);
int nvml_read_inforom(const struct nvml_query *query);
int nvml_read_c2c(const struct nvml_query *query);
int nvml_read_nvlink_errors(const struct nvml_query *query);
int nvml_read_uncorrected_pcie_errors(const struct nvml_query *query);
