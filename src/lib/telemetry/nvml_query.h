// SPDX-License-Identifier: MIT
/* What the readers of NVML share. A field that a reader leaves out is not supported. */
#pragma once

#include "lib/telemetry/nvml_source.h"
#include "lib/telemetry/statuses.h"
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

/* As put_answer(), for the query's field and those that follow it. */
static inline int put_answers(const struct nvml_query *query, int result, const unsigned *values,
			      size_t count)
{
	for (size_t i = 0; result == NVML_OK && i < count; i++)
		put(query, query->field + i, values[i]);
	return result;
}

/* As nvml_status_of(), but a function that this library lacks says nothing about the GPU. */
enum rmt_status nvml_status_of_read(int result);
/* Asks for the field value whose id and scope are set, and returns NVML's result. */
int nvml_ask_for_field(const struct nvml_query *query, struct nvml_field_value *field);
/* Returns a field value of any type as a whole number. */
long long nvml_field_number(const struct nvml_field_value *field);
/* Reads one of NVML's field values, and returns NVML's result. `scope` is a link's number, or 0. */
int nvml_read_field_value(const struct nvml_query *query, unsigned id, unsigned scope,
			  long long *value);

/* Asks in the newest form that the library knows. `cluster` is the cluster's UUID. */
int nvml_ask_for_fabric(const struct nvml_query *query, struct fabric_probe *probe,
			unsigned char cluster[16]);
int nvml_ask_for_platform(const struct nvml_query *query, struct nvml_platform *platform);

/* These readers are in nvml_health.c. */
int nvml_read_reset_status(const struct nvml_query *query);
int nvml_read_fabric(const struct nvml_query *query);
int nvml_read_sram_errors(const struct nvml_query *query);
int nvml_read_retired_pages(const struct nvml_query *query);
int nvml_read_inforom(const struct nvml_query *query);
int nvml_read_c2c(const struct nvml_query *query);
int nvml_read_nvlink_errors(const struct nvml_query *query);
int nvml_read_uncorrected_pcie_errors(const struct nvml_query *query);

/* These are in details/nvml_details.c. */
int nvml_read_addressing_mode(const struct nvml_query *query);
int nvml_read_heterogeneous_mode(const struct nvml_query *query);
int nvml_read_egm(const struct nvml_query *query);
int nvml_read_platform(const struct nvml_query *query);
int nvml_read_gsp_mode(const struct nvml_query *query);
int nvml_read_bbx_flush(const struct nvml_query *query);
int nvml_read_protected_memory(const struct nvml_query *query);
int nvml_read_dram_encryption(const struct nvml_query *query);
int nvml_read_encoder_stats(const struct nvml_query *query);
int nvml_read_capture_stats(const struct nvml_query *query);
int nvml_read_pending_repairs(const struct nvml_query *query);
int nvml_read_unrepairable(const struct nvml_query *query);
int nvml_read_inactive_rows(const struct nvml_query *query);
int nvml_read_spare_rows(const struct nvml_query *query);
int nvml_read_margin(const struct nvml_query *query);
int nvml_read_margin_threshold(const struct nvml_query *query);
int nvml_read_memory_power(const struct nvml_query *query);
int nvml_read_module_power(const struct nvml_query *query);
int nvml_read_edpp(const struct nvml_query *query);
int nvml_read_power_profiles(const struct nvml_query *query);
