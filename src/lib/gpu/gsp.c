// SPDX-License-Identifier: MIT
#include "lib/gpu/gsp.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/chip.h"

#define FEATURES "NV2080_CTRL_GSP_GET_FEATURES_*"
#define CHIP_CONTROL "NV2080_CTRL_CMD_MC_GET_ARCH_INFO"
#define WPR_CONTROL "NV2080_CTRL_CMD_FB_GET_WPR_REGION_INFO"
#define DUMP_RETRY_PAUSE (5 * MILLISECOND)

enum {
	/* Both histories take 13 KiB at most. The rest is for the part about the GPU itself. */
	DUMP_ROOM = 64 * 1024,
	DUMP_TRIES = 40,
};

static void name_features(const struct abi *abi, uint32_t mask, char *out, size_t size)
{
	*out = '\0';
	FOR_EACH_BIT(position, mask) {
		const struct abi_bitfield *field = NULL;
		do
			field = abi_next(abi, &abi->tables->bitfields, FEATURES, field);
		while (field && (field->low != position || field->high != position));
		text_append(out, size, "%s", *out ? "," : "");
		if (field)
			text_append(out, size, "%s",
				    abi_text(abi, field->key.name) + strcspn(FEATURES, "*"));
		else
			text_append(out, size, "bit%u", position);
	}
	for (; *out; out++)
		*out = (char)tolower((unsigned char)*out);
}

enum rmt_status gsp_read_features(const struct rm_device *device, struct gsp_features *out,
				  struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_GSP_GET_FEATURES", err);
	struct abi_view params = control.params;
	if (status)
		return status;
	if (!abi_get(params, "bValid"))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "no GSP firmware runs here: the GPU is older than Turing or is a "
			    "vGPU, or the module has NVreg_EnableGpuFirmware=0");
	abi_get_text(params, "firmwareVersion", out->version, sizeof(out->version));
	name_features(device->rm.abi, abi_get(params, "gspFeatures"), out->names,
		      sizeof(out->names));
	out->is_default = abi_get(params, "bDefaultGspRmGpu");
	return RMT_OK;
}

enum rmt_status gsp_read_heap(const struct rm_device *device, struct gsp_heap *out,
			      struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_GSP_GET_RM_HEAP_STATS", err);
	struct abi_view params = control.params;
	if (status)
		return status;
	*out = (struct gsp_heap){
		.total_bytes = abi_get(params, "managedSize"),
		.used_bytes = abi_get(params, "current.allocatedSize"),
		.peak_bytes = abi_get(params, "peak.allocatedSize"),
		.allocations = abi_get(params, "current.allocationCount"),
		.knows_largest_free = abi_has(params, "largestFreeChunkSize"),
	};
	if (out->knows_largest_free)
		out->largest_free_bytes = abi_get(params, "largestFreeChunkSize");
	return RMT_OK;
}

/* As nv-firmware.h chooses: the A100's chip goes with Turing. */
enum rmt_status gsp_file_name(const struct rm_device *device, const char **name,
			      struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	struct rm_control chip;
	enum rmt_status status = rm_query(&chip, device, CHIP_CONTROL, err);
	uint64_t architecture = abi_get(chip.params, "architecture");
	uint64_t implementation = abi_get(chip.params, "implementation");
	bool is_turing =
		architecture == abi_const(abi, "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_TU100");
	bool is_ga100 =
		architecture == abi_const(abi, "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GA100") &&
		implementation == abi_const(abi, "NV2080_CTRL_MC_ARCH_INFO_IMPLEMENTATION_GA100");
	*name = is_turing || is_ga100 ? "gsp_tu10x.bin" : "gsp_ga10x.bin";
	return status;
}

static enum rmt_status ask_for_wpr(const struct rm_device *device, struct wpr *out,
				   struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, device, WPR_CONTROL, err);
	if (status)
		return status;
	out->regions[0].start = abi_get(control.params, "wpr1Start");
	out->regions[0].end = abi_get(control.params, "wpr1End");
	out->regions[1].start = abi_get(control.params, "wpr2Start");
	out->regions[1].end = abi_get(control.params, "wpr2End");
	return RMT_OK;
}

static enum rmt_status read_visible(const struct rm_device *device, uint32_t offset, uint32_t *word,
				    struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	enum rmt_status status = register_read(device, offset, word, err);
	if (status)
		return status;
	/* The bus answers with such a code in the place of a register that is locked away. */
	if ((*word & abi_const(abi, "GPU_READ_PRI_ERROR_MASK")) ==
		    abi_const(abi, "GPU_READ_PRI_ERROR_CODE") ||
	    *word == UINT32_MAX)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "register 0x%x reads as 0x%x: the GPU hides it, as under confidential "
			    "computing",
			    offset, *word);
	return RMT_OK;
}

static enum rmt_status read_wpr_registers(const struct rm_device *device, struct wpr *out,
					  struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	uint64_t offsets[] = { abi_const(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_LO"),
			       abi_const(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_HI") };
	uint32_t words[COUNT(offsets)] = { 0 };
	uint64_t hub = 0;
	struct rm_control chip;
	enum rmt_status status = rm_query(&chip, device, CHIP_CONTROL, err);
	/* Newer drivers read Blackwell's in another place, with the same bits. */
	if (abi_find_const(abi, "NV_HUBMMU0_PRI_BASE", &hub) &&
	    abi_get(chip.params, "architecture") >=
		    abi_const(abi, "NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GB100")) {
		offsets[0] = hub + abi_const(abi, "NV_HUBMMU_PRI_MMU_WPR2_ADDR_LO");
		offsets[1] = hub + abi_const(abi, "NV_HUBMMU_PRI_MMU_WPR2_ADDR_HI");
	}
	for (size_t i = 0; !status && i < COUNT(offsets); i++)
		status = read_visible(device, offsets[i], &words[i], err);
	out->is_from_registers = true;
	out->regions[1].start = abi_bits_get(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_LO_VAL", words[0])
				<< abi_const(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_LO_ALIGNMENT");
	out->regions[1].end = abi_bits_get(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_HI_VAL", words[1])
			      << abi_const(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_HI_ALIGNMENT");
	return status;
}

enum rmt_status gsp_read_wpr(const struct rm_device *device, struct wpr *out, struct rmt_error *err)
{
	const struct rm *rm = &device->rm;
	struct rmt_error cause = { 0 };
	*out = (struct wpr){ 0 };
	/* The control's number is another command's in other branches, so no near table will do. */
	bool has_control = rm->tested && abi_control(rm->abi, WPR_CONTROL);
	enum rmt_status status =
		has_control ? ask_for_wpr(device, out, &cause) : RMT_ERR_NOT_SUPPORTED;
	/* Early releases of a branch lack it, too. */
	if (status == RMT_ERR_NOT_SUPPORTED)
		status = read_wpr_registers(device, out, &cause);
	if (status)
		return fail(err, status, "cannot read the protected regions: %s", cause.message);
	for (size_t i = 0; i < COUNT(out->regions); i++)
		if (out->regions[i].end <= out->regions[i].start)
			out->regions[i] = (struct wpr_region){ 0 };
	return RMT_OK;
}

static enum rmt_status dump(const struct rm_device *device, uint64_t component, uint8_t *bytes,
			    size_t *size, struct rmt_error *err)
{
	for (unsigned tries = 1;; tries++) {
		struct rm_control control;
		struct abi_view params =
			rm_control_prepare(&control, &device->rm, "NV2080_CTRL_CMD_NVD_GET_DUMP");
		abi_set(params, "component", component);
		abi_set(params, "size", DUMP_ROOM);
		rm_control_point(&control, "pBuffer", bytes, DUMP_ROOM);
		enum rmt_status status = rm_control_send(&control, device->subdevice, err);
		*size = MIN(abi_get(params, "size"), (uint64_t)DUMP_ROOM);
		/* The driver makes one dump at a time, for all GPUs. */
		if (!status || tries == DUMP_TRIES ||
		    !rm_refused_with(&device->rm, err, "NV_ERR_STATE_IN_USE"))
			return status;
		clock_sleep_until(clock_now() + DUMP_RETRY_PAUSE);
	}
}

enum rmt_status gsp_read_history(const struct rm_device *device, struct rpc_history *out,
				 struct rmt_error *err)
{
	const struct rm *rm = &device->rm;
	struct rmt_error cause = { 0 };
	uint64_t component = 0;
	size_t size = 0;
	if (!abi_find_const(rm->abi, "NVDUMP_COMPONENT_ENG_KGSP", &component))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "reading the RPC history needs driver 555.58 or newer, not %s",
			    rm->version);
	uint8_t *bytes = calloc(1, DUMP_ROOM);
	if (!bytes)
		return fail_no_memory(err);
	enum rmt_status status = dump(device, component, bytes, &size, &cause);
	if (status)
		error_set(err, status, "cannot read the RPC history: %s", cause.message);
	else
		status = rpc_dump_decode(rm->abi, bytes, size, out, err);
	free(bytes);
	return status;
}
