// SPDX-License-Identifier: MIT
/* The fields that RM's controls give. */
#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/gpu/chip.h"
#include "lib/gpu/mig.h"
#include "lib/gpu/nvlink.h"
#include "lib/gpu/use_ring.h"
#include "lib/telemetry/control_query.h"

static enum rmt_status mig_is_unknown(const struct query *query)
{
	return fail(query->err, RMT_ERR_NOT_FOUND, "the driver does not say whether MIG is on");
}

static enum rmt_status read_memory(const struct query *query)
{
	static const char *const indices[] = { "NV2080_CTRL_FB_INFO_INDEX_TOTAL_RAM_SIZE",
					       "NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE",
					       "NV2080_CTRL_FB_INFO_INDEX_HEAP_FREE" };
	uint32_t kib[COUNT(indices)];
	enum rmt_status status = rm_get_info(query->device, &rm_memory_info, indices,
					     COUNT(indices), kib, query->err);
	uint64_t total = kib[0] * KIB;
	uint64_t heap = kib[1] * KIB;
	uint64_t free_part = kib[2] * KIB;
	if (status)
		return status;
	if (total && (heap > total || free_part > heap))
		return fail(query->err, RMT_ERR_FAILED,
			    "the driver's memory figures do not add up");
	put(query, RMT_MEM_SHARED_WITH_SYSTEM, total == 0);
	if (total) {
		put(query, RMT_MEM_TOTAL_BYTES, total);
		put(query, RMT_MEM_RESERVED_BYTES, total - heap);
		put(query, RMT_MEM_USED_BYTES, heap - free_part);
		put(query, RMT_MEM_FREE_BYTES, free_part);
	}
	return RMT_OK;
}

static enum rmt_status read_bar1(const struct query *query)
{
	static const char *const indices[] = { "NV2080_CTRL_FB_INFO_INDEX_BAR1_SIZE",
					       "NV2080_CTRL_FB_INFO_INDEX_BAR1_AVAIL_SIZE" };
	uint32_t kib[COUNT(indices)];
	enum rmt_status status = rm_get_info(query->device, &rm_memory_info, indices,
					     COUNT(indices), kib, query->err);
	if (!status && kib[0] && kib[1] <= kib[0]) {
		put(query, RMT_BAR1_TOTAL_BYTES, kib[0] * KIB);
		put(query, RMT_BAR1_USED_BYTES, (kib[0] - kib[1]) * KIB);
		put(query, RMT_BAR1_FREE_BYTES, kib[1] * KIB);
	}
	return status;
}

/* The ring's tracker marks the oldest sample, so the newest comes just before it. */
static void put_newest_sample(const struct query *query, struct abi_view ring)
{
	/* In the order of the fields. */
	static const char *const members[] = { "gr.util",    "fb.util",	   "nvenc.util",
					       "nvdec.util", "nvjpg.util", "nvofa.util" };
	size_t length = abi_count(ring, "samples");
	size_t newest = (abi_get(ring, "tracker") + length - 1) % length;
	struct abi_view sample = abi_at(ring, "samples", newest);
	for (size_t i = 0; abi_get(sample, "base.timeStamp") && i < COUNT(members); i++) {
		if (abi_has(sample, members[i]) && abi_get(sample, members[i]) <= FULLY_BUSY)
			put(query, RMT_GPU_UTILIZATION_PERCENT + i,
			    abi_get(sample, members[i]) / 100);
	}
}

static enum rmt_status read_utilization(const struct query *query)
{
	struct abi_view ring = use_ring_layout(query->abi);
	if (query->source->mig == MIG_UNKNOWN)
		return mig_is_unknown(query);
	if (query->source->mig == MIG_ON || !ring.type)
		return RMT_OK;
	enum rmt_status status = use_ring_read(query->device, &ring, query->err);
	if (!status)
		put_newest_sample(query, ring);
	free(ring.bytes);
	return status;
}

static enum rmt_status read_pstate(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, query->device,
					  "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE", query->err);
	if (!status && abi_get(control.params, "currPstate"))
		put(query, RMT_PSTATE, __builtin_ctzll(abi_get(control.params, "currPstate")));
	return control.control ? status : RMT_ERR_NOT_FOUND;
}

static enum rmt_status read_bus_word(const struct query *query, const char *index, uint32_t *word)
{
	return rm_get_info(query->device, &rm_bus_info, &index, 1, word, query->err);
}

/* Stores a bit field of a link's register. A 0 there, or a register of all ones, is no value. */
static void put_link_bits(const struct query *query, enum rmt_field field, uint32_t word,
			  const char *bits)
{
	uint64_t value = abi_bits_get(query->abi, bits, word);
	if (value && word != UINT32_MAX)
		put(query, field, value);
}

static enum rmt_status read_link(const struct query *query)
{
	uint32_t word = 0;
	enum rmt_status status =
		read_bus_word(query, "NV2080_CTRL_BUS_INFO_INDEX_PCIE_GPU_LINK_CTRL_STATUS", &word);
	if (status)
		return status;
	put_link_bits(query, RMT_PCIE_GENERATION, word,
		      "NV2080_CTRL_BUS_INFO_PCIE_LINK_CTRL_STATUS_LINK_SPEED");
	put_link_bits(query, RMT_PCIE_WIDTH, word,
		      "NV2080_CTRL_BUS_INFO_PCIE_LINK_CTRL_STATUS_LINK_WIDTH");
	return RMT_OK;
}

static enum rmt_status read_widest_link(const struct query *query)
{
	uint32_t word = 0;
	enum rmt_status status =
		read_bus_word(query, "NV2080_CTRL_BUS_INFO_INDEX_PCIE_GPU_LINK_CAPS", &word);
	if (!status)
		put_link_bits(query, RMT_PCIE_WIDTH_MAX, word,
			      "NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_MAX_WIDTH");
	return status;
}

static enum rmt_status read_fastest_link(const struct query *query)
{
	uint32_t word = 0;
	enum rmt_status status =
		read_bus_word(query, "NV2080_CTRL_BUS_INFO_INDEX_PCIE_GEN_INFO", &word);
	if (status)
		return status;
	/* Here generations count from 0. */
	uint64_t in_slot = abi_bits_get(query->abi, "NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_GEN", word);
	uint64_t own = abi_bits_get(query->abi, "NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_GPU_GEN", word);
	put(query, RMT_PCIE_GENERATION_MAX, in_slot + 1);
	if (own >= in_slot)
		put(query, RMT_PCIE_GPU_GENERATION_MAX, own + 1);
	return RMT_OK;
}

/* The word is 0 where the driver cannot reach the root port, as in most virtual machines. */
static enum rmt_status read_root_link(const struct query *query)
{
	uint32_t word = 0;
	enum rmt_status status =
		read_bus_word(query, "NV2080_CTRL_BUS_INFO_INDEX_PCIE_ROOT_LINK_CAPS", &word);
	if (!status)
		put_link_bits(query, RMT_PCIE_HOST_GENERATION_MAX, word,
			      "NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_MAX_SPEED");
	return status;
}

static enum rmt_status read_nvlinks(const struct query *query)
{
	struct nvlinks links;
	enum rmt_status status = nvlinks_read(query->device, &links, query->err);
	if (!status) {
		put(query, RMT_NVLINK_LINKS, links.count);
		put(query, RMT_NVLINK_ACTIVE_LINKS, nvlinks_active(&links));
		put(query, RMT_NVLINK_CONNECTED_LINKS, nvlinks_connected(&links));
	}
	return status;
}

/* The units have no public names, so the mode is on if any of them is. */
static enum rmt_status read_ecc_mode(const struct query *query)
{
	struct ecc_units units;
	enum rmt_status status = ecc_units_read(query->device, &units, query->err);
	if (units.supported || units.enabled)
		put(query, RMT_ECC_ENABLED, units.enabled != 0);
	return status;
}

static enum rmt_status read_remapped_rows(const struct query *query)
{
	const struct abi *abi = query->abi;
	struct rm_control control;
	enum rmt_status status = rm_query(&control, query->device,
					  "NV2080_CTRL_CMD_FB_GET_REMAPPED_ROWS", query->err);
	if (status)
		return status;
	struct abi_view params = control.params;
	size_t count = abi_get(params, "entryCount");
	if (count > abi_count(params, "entries"))
		return fail(query->err, RMT_ERR_FAILED, "the driver lists too many remapped rows");
	uint64_t corrected = 0;
	uint64_t uncorrected = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t cause = abi_get(abi_at(params, "entries", i), "source");
		corrected +=
			cause == abi_const(abi, "NV2080_CTRL_FB_REMAPPED_ROW_SOURCE_SBE_FIELD");
		uncorrected +=
			cause == abi_const(abi, "NV2080_CTRL_FB_REMAPPED_ROW_SOURCE_DBE_FIELD");
	}
	uint64_t flags = abi_get(params, "flags");
	put(query, RMT_REMAPPED_ROWS_CORRECTED, corrected);
	put(query, RMT_REMAPPED_ROWS_UNCORRECTED, uncorrected);
	put(query, RMT_REMAP_PENDING,
	    abi_bits_get(abi, "NV2080_CTRL_FB_GET_REMAPPED_ROWS_FLAGS_PENDING", flags));
	put(query, RMT_REMAP_FAILED,
	    abi_bits_get(abi, "NV2080_CTRL_FB_GET_REMAPPED_ROWS_FLAGS_FAILURE", flags));
	return RMT_OK;
}

static enum rmt_status read_mig_mode(const struct query *query)
{
	struct mig_mode mode;
	enum rmt_status status = mig_read_mode(query->device, &mode, query->err);
	if (!status) {
		put(query, RMT_MIG_ENABLED, mode.is_on);
		put(query, RMT_MIG_ENABLED_PENDING, mode.will_be_on);
	}
	return status;
}

static enum rmt_status read_mig_instances(const struct query *query)
{
	uint32_t count = 0;
	if (query->source->mig == MIG_UNKNOWN)
		return mig_is_unknown(query);
	if (query->source->mig == MIG_OFF)
		return RMT_OK;
	enum rmt_status status = mig_count_instances(query->device, &count, query->err);
	if (!status)
		put(query, RMT_MIG_INSTANCES, count);
	return status;
}

static enum rmt_status read_compute_capability(const struct query *query)
{
	const char *index = "NV2080_CTRL_GR_INFO_INDEX_SM_VERSION";
	uint32_t version = 0;
	/* Under MIG the graphics engine answers only those who have joined an instance. */
	if (query->source->mig == MIG_ON)
		return RMT_OK;
	enum rmt_status status =
		rm_get_info(query->device, &graphics_info, &index, 1, &version, query->err);
	/* Under MIG the control fails like this, even if the driver did not say that MIG is on. */
	if (status && query->err &&
	    query->err->code == abi_const(query->abi, "NV_ERR_OBJECT_NOT_FOUND"))
		return RMT_OK;
	if (status)
		return status;
	/* CUDA numbers GA100 and GB20x differently from RM. */
	if (version == abi_const(rm_newest_abi(), "NV2080_CTRL_GR_INFO_SM_VERSION_8_02"))
		put(query, RMT_COMPUTE_CAPABILITY, 80);
	else if (version == abi_const(rm_newest_abi(), "NV2080_CTRL_GR_INFO_SM_VERSION_10_04"))
		put(query, RMT_COMPUTE_CAPABILITY, 120);
	else if (version && (version & 0xff) < 10)
		put(query, RMT_COMPUTE_CAPABILITY, (version >> 8) * 10 + (version & 0xff));
	return RMT_OK;
}

/* Reads a control that returns one number, which means the same as in NVML. */
static enum rmt_status read_number(const struct query *query, const char *name, const char *member,
				   enum rmt_field field)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, query->device, name, query->err);
	if (!status)
		put(query, field, abi_get(control.params, member));
	return status;
}

static enum rmt_status read_compute_mode(const struct query *query)
{
	return read_number(query, "NV2080_CTRL_CMD_GPU_QUERY_COMPUTE_MODE_RULES", "rules",
			   RMT_COMPUTE_MODE);
}

static enum rmt_status read_recovery_action(const struct query *query)
{
	return read_number(query, "NV2080_CTRL_CMD_GPU_GET_RECOVERY_ACTION", "action",
			   RMT_RECOVERY_ACTION);
}

static enum rmt_status (*const readers[RMT_FIELD_COUNT])(const struct query *query) = {
#define FROM_CONTROL(reader) reader
#define ROW(field, name, reader) [field] = (reader),
#include "lib/telemetry/field_table.h"
};

static field_set fields_read_by(enum rmt_status (*reader)(const struct query *query))
{
	field_set fields = NO_FIELDS;
	for (enum rmt_field field = 0; field < RMT_FIELD_COUNT; field++)
		if (readers[field] == reader)
			fields |= field_bit(field);
	return fields;
}

field_set control_fields(void)
{
	return ALL_FIELDS & ~fields_read_by(NULL);
}

field_set controls_group_of(enum rmt_field field)
{
	return readers[field] ? fields_read_by(readers[field]) : THROUGHPUT_FIELDS;
}

field_set controls_locking_all_gpus(const struct abi *abi)
{
	field_set fields = fields_if(use_ring_locks_all_gpus(abi), UTILIZATION_FIELDS);
	if (rm_locks_all_gpus(abi, "NV2080_CTRL_CMD_GPU_GET_ACTIVE_PARTITION_IDS"))
		fields |= FIELD(MIG_INSTANCES);
	return fields;
}

void controls_read(const struct rm_source *source, field_set fields, struct rmt_reading *reading,
		   struct rmt_error *err)
{
	const struct query query = { source, &source->device, source->device.rm.abi, reading, err };
	FOR_EACH_FIELD(field, fields) {
		if (!readers[field] || !has_field(fields, field) || reading->state != RMT_STATE_OK)
			continue;
		field_set group = controls_group_of(field);
		fields &= ~group;
		reading_set_gaps(reading, group, RMT_GAP_NOT_SUPPORTED);
		/* In a guest, NVML knows better than we which details may be asked for. */
		if (source->is_vgpu_guest &&
		    (any_field(group & HOST_ONLY_FIELDS) || !any_field(group & MONITORED_FIELDS)))
			continue;
		enum rmt_status status = readers[field](&query);
		if (status)
			reading_fail(reading, group, status);
	}
}

enum rmt_status timer_read(const struct rm_device *device, uint64_t *time, struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, device, "NV2080_CTRL_CMD_TIMER_GET_TIME", err);
	*time = abi_get(control.params, "time_nsec");
	return status;
}

enum rmt_status heartbeat_send(const struct rm_device *device, struct rmt_error *err)
{
	const char *index = "NV2080_CTRL_BUS_INFO_INDEX_PCIE_GPU_LINK_CTRL_STATUS";
	uint64_t time = 0;
	uint32_t word = 0;
	if (rm_locks_all_gpus(device->rm.abi, "NV2080_CTRL_CMD_TIMER_GET_TIME"))
		return rm_get_info(device, &rm_bus_info, &index, 1, &word, err);
	return timer_read(device, &time, err);
}
