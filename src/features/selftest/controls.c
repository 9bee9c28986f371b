// SPDX-License-Identifier: MIT
/* Whether the controls answer whose behaviour only the closed firmware decides. */
#include <inttypes.h>
#include <stdlib.h>

#include "features/selftest/check.h"
#include "lib/base/util.h"
#include "lib/gpu/chip.h"
#include "lib/gpu/nvlink.h"

/* Fails, or skips, as the first of the fields does. */
static enum rmt_status read_required(const struct probe *probe, const struct rm_source *source,
				     field_set fields, enum rmt_field needed,
				     struct rmt_reading *reading)
{
	struct rmt_error cause = { 0 };
	reading_clear(reading, RMT_GAP_NO_SOURCE);
	controls_read(source, fields, reading, &cause);
	note_reading(probe, "control", reading, fields);
	if (!reading->gap[needed])
		return RMT_OK;
	if (!cause.status)
		return fail(probe->err, RMT_ERR_NOT_SUPPORTED, "this GPU gives no %s%s",
			    rmt_field_name(needed),
			    source->mig == MIG_ON ? " while MIG is on" : "");
	*probe->err = cause;
	return cause.status;
}

static enum rmt_status add_up_memory(const struct probe *probe, struct rm_source *source)
{
	struct rmt_reading reading;
	struct rmt_reading page;
	if (read_required(probe, source, MEMORY_FIELDS | BAR1_FIELDS, RMT_MEM_TOTAL_BYTES,
			  &reading))
		return probe->err->status;
	reading_clear(&page, RMT_GAP_NO_SOURCE);
	page_read(&source->page, clock_now(), &page);
	note_reading(probe, "page", &page, HEAP_FIELDS | FIELDS(BAR1_USED_BYTES, BAR1_FREE_BYTES));
	return conclude(probe, CHECK_PASS, "%s, which adds up; its use comes from %s",
			size_text(reading.value[RMT_MEM_TOTAL_BYTES]).text,
			page.gap[RMT_MEM_USED_BYTES] ? "a control" : "the page");
}

const struct check memory_check = { "memory", .with_source = add_up_memory };

static enum rmt_status read_ring(const struct probe *probe, struct rm_source *source)
{
	struct rmt_reading reading;
	if (read_required(probe, source, UTILIZATION_FIELDS, RMT_GPU_UTILIZATION_PERCENT, &reading))
		return probe->err->status;
	return conclude(probe, CHECK_PASS, "its newest sample says %" PRId64 " %% busy",
			reading.value[RMT_GPU_UTILIZATION_PERCENT]);
}

const struct check utilization_ring_check = { "utilization_ring", .with_source = read_ring };

static enum rmt_status check_nvlink(const struct probe *probe)
{
	struct nvlinks links;
	enum rmt_status status = nvlinks_read(probe->device, &links, probe->err);
	for (size_t i = 0; !status && i < links.count; i++) {
		static const char *const peers[] = { "other", "gpu", "switch" };
		const struct nvlink *link = &links.links[i];
		note(probe, "link.%u=%s,%s", link->number, link->active ? "up" : "down",
		     peers[link->peer]);
	}
	return status ? status
		      : conclude(probe, CHECK_PASS, "%u of %zu links are up",
				 nvlinks_active(&links), links.count);
}

const struct check nvlink_check = { "nvlink", check_nvlink, .opens_gpu = true };

static enum rmt_status count_replays(const struct probe *probe, unsigned link)
{
	const char *name = "NV2080_CTRL_CMD_NVLINK_GET_COUNTERS";
	const struct rm_device *device = probe->device;
	const struct abi *abi = device->rm.abi;
	const struct abi_control *control = abi_control(abi, name);
	void *bytes = calloc(1, control->size);
	if (!bytes)
		return fail_no_memory(probe->err);
	struct abi_view params = abi_view(abi, abi_struct_at(abi, control->params), bytes);
	uint64_t counter = abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_DL_TX_ERR_REPLAY");
	abi_set(params, "counterMask", counter);
	abi_set(params, "linkMask", BIT(link));
	if (abi_has(params, "links")) {
		abi_set(params, "links.lenMasks", 1);
		abi_set(params, "links.masks", BIT(link));
	}
	enum rmt_status status = rm_control_bytes(&device->rm, device->subdevice, control->id, name,
						  bytes, control->size, probe->err);
	uint64_t replays =
		abi_get_at(abi_at(params, "counters", link), "value", __builtin_ctzll(counter));
	free(bytes);
	note(probe, "link.%u.replays=%" PRIu64, link, replays);
	return status ? status
		      : conclude(probe, CHECK_PASS, "link %u has %" PRIu64 " replays", link,
				 replays);
}

/* A card without its bridges is sound, and its firmware need not count on a link that is down. */
static enum rmt_status check_nvlink_counters(const struct probe *probe)
{
	struct nvlinks links;
	enum rmt_status status = nvlinks_read(probe->device, &links, probe->err);
	for (size_t i = 0; !status && i < links.count; i++)
		if (links.links[i].active)
			return count_replays(probe, links.links[i].number);
	return status ? status : conclude(probe, CHECK_SKIP, "no NVLink is up");
}

const struct check nvlink_counters_check = { "nvlink_counters", check_nvlink_counters,
					     .opens_gpu = true };

static enum rmt_status check_ecc_status(const struct probe *probe)
{
	struct ecc_units units;
	if (ecc_units_read(probe->device, &units, probe->err))
		return probe->err->status;
	note(probe, "supported_units=0x%" PRIx64 " enabled_units=0x%" PRIx64, units.supported,
	     units.enabled);
	if (!units.supported && !units.enabled)
		return conclude(probe, CHECK_SKIP, "no unit of this GPU has ECC");
	return conclude(probe, CHECK_PASS, "%d of %d units have ECC on",
			__builtin_popcountll(units.enabled),
			__builtin_popcountll(units.supported | units.enabled));
}

const struct check ecc_status_check = { "ecc_status", check_ecc_status, .opens_gpu = true };

static enum rmt_status check_pcie_counters(const struct probe *probe)
{
	struct traffic traffic = { 0 };
	struct traffic_sample before = { 0 };
	for (int step = 0; step < 40; step++) {
		struct traffic_sample sample;
		if (traffic_sample(probe->device, &sample, probe->err))
			return probe->err->status;
		note(probe, "at.%" PRId64 "=%u,%u", sample.ended / MICROSECOND, sample.bytes[0],
		     sample.bytes[1]);
		if (step)
			traffic_add(&traffic, &before, &sample);
		before = sample;
		clock_sleep_until(sample.ended + 5 * MILLISECOND);
	}
	if (traffic.was_cleared)
		return conclude(
			probe, CHECK_FAIL,
			"the counters jump: something clears them, or they are no byte counts");
	if (!traffic.duration)
		return conclude(probe, CHECK_SKIP, "the calls took too long to time the counters");
	return conclude(probe, CHECK_PASS,
			"they count %" PRIu64 " out and %" PRIu64 " in, in %.0f ms",
			traffic.bytes[0], traffic.bytes[1], (double)traffic.duration / MILLISECOND);
}

const struct check pcie_counters_check = { "pcie_counters", check_pcie_counters, SECOND,
					   .opens_gpu = true };
