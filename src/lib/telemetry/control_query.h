// SPDX-License-Identifier: MIT
/* What the readers of RM's controls share. A field that a reader leaves out is not supported. */
#pragma once

#include "lib/telemetry/rm_source.h"

struct query {
	const struct rm_source *source;
	const struct rm_device *device;
	const struct abi *abi;
	struct rmt_reading *reading;
	struct rmt_error *err;
};

static inline void put(const struct query *query, enum rmt_field field, uint64_t value)
{
	reading_put(query->reading, field, (int64_t)value, RMT_FROM_CONTROL, clock_now());
}

/* Sends a control, or fails with RMT_ERR_NOT_SUPPORTED if this driver lacks it or the member. */
enum rmt_status control_ask(const struct query *query, struct rm_control *control, const char *name,
			    const char *member);

/* These readers are in control_health.c. */
enum rmt_status control_read_reset_status(const struct query *query);
enum rmt_status control_read_fabric(const struct query *query);
enum rmt_status control_read_sram_errors(const struct query *query);
enum rmt_status control_read_volatile_sram(const struct query *query);
enum rmt_status control_read_retired_pages(const struct query *query);
enum rmt_status control_read_repair_status(const struct query *query);
enum rmt_status control_read_c2c(const struct query *query);
enum rmt_status control_read_port(const struct query *query);
enum rmt_status control_read_replays(const struct query *query);
enum rmt_status control_read_rollovers(const struct query *query);
enum rmt_status control_read_pcie_errors(const struct query *query);
enum rmt_status control_read_nvlink_errors(const struct query *query);

/* These are in details/control_details.c. */
enum rmt_status control_read_accounting(const struct query *query);
enum rmt_status control_read_egm(const struct query *query);
enum rmt_status control_read_board_id(const struct query *query);
enum rmt_status control_read_gsp_mode(const struct query *query);
enum rmt_status control_read_outbound_atomics(const struct query *query);
enum rmt_status control_read_inbound_atomics(const struct query *query);
enum rmt_status control_read_dram_encryption(const struct query *query);
enum rmt_status control_read_pending_ecc(const struct query *query);
enum rmt_status control_read_spare_rows(const struct query *query);
