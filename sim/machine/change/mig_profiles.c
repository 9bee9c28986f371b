// SPDX-License-Identifier: MIT
/* The profiles of each product, from NVIDIA's MIG guide and from published `mig -lgip` tables. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/change/mig_profiles.h"

#define MOST_PROFILES 7
#define FIRST_BRANCH_WITH_DOUBLE_MEMORY 525
#define ALL_SMS_OF_ONE_SLICE 7 /* NVML_COMPUTE_INSTANCE_PROFILE_1_SLICE_REV1 */

/* What all products with the same number of slices share. */
struct mig_shape {
	uint32_t index, id, slices, size;
	const char *starts;
	bool has_media;
	uint32_t first_branch;
};

static const struct mig_shape seven_slices[MOST_PROFILES] = {
	{ 0, 19, 1, 1, "6450123" },
	{ 7, 20, 1, 1, "6450123", true },
	{ 9, 15, 1, 2, "6402", false, FIRST_BRANCH_WITH_DOUBLE_MEMORY },
	{ 1, 14, 2, 2, "402" },
	{ 2, 9, 3, 4, "40" },
	{ 3, 5, 4, 4, "0" },
	{ 4, 0, 7, 8, "0" },
};

static const struct mig_shape four_slices[MOST_PROFILES] = {
	{ 0, 14, 1, 1, "0123" }, { 7, 21, 1, 1, "0123", true },
	{ 1, 5, 2, 2, "02" },	 { 8, 6, 2, 2, "02", true, FIRST_BRANCH_WITH_DOUBLE_MEMORY },
	{ 3, 0, 4, 4, "0" },
};

/* Each array has one value for each of the product's shapes. */
static const struct mig_product {
	const char *chip;
	int64_t least_gib, most_gib; /* of memory, by which a chip's products are told apart */
	const struct mig_shape *shapes;
	uint8_t named_gb[MOST_PROFILES];
	uint32_t mib[MOST_PROFILES];
	uint8_t sms[MOST_PROFILES], copy_engines[MOST_PROFILES], decoders[MOST_PROFILES];
	uint8_t jpeg_engines[MOST_PROFILES], ofa_engines[MOST_PROFILES];
} products[] = {
	/* clang-format off */
	{ "GA100", 22, 24, four_slices, /* A30 */
	  { 6, 6, 12, 12, 24 }, { 5952, 5952, 11968, 11968, 24000 },
	  { 14, 14, 28, 28, 56 }, { 1, 1, 2, 2, 4 }, { 1, 1, 2, 2, 4 },
	  { 0, 1, 0, 1, 1 }, { 0, 1, 0, 1, 1 } },
	{ "GA100", 38, 40, seven_slices, /* A100 40 GB */
	  { 5, 5, 10, 10, 20, 20, 40 }, { 4864, 4864, 9856, 9856, 19968, 19968, 40192 },
	  { 14, 14, 14, 28, 42, 56, 98 }, { 1, 1, 1, 2, 3, 4, 7 }, { 0, 1, 1, 1, 2, 2, 5 },
	  { 0, 1, 0, 0, 0, 0, 1 }, { 0, 1, 0, 0, 0, 0, 1 } },
	{ "GA100", 78, 80, seven_slices, /* A100 80 GB */
	  { 10, 10, 20, 20, 40, 40, 80 }, { 9728, 9728, 19968, 19968, 40192, 40192, 80640 },
	  { 14, 14, 14, 28, 42, 56, 98 }, { 1, 1, 1, 2, 3, 4, 7 }, { 0, 1, 1, 1, 2, 2, 5 },
	  { 0, 1, 0, 0, 0, 0, 1 }, { 0, 1, 0, 0, 0, 0, 1 } },
	{ "GH100", 78, 80, seven_slices, /* H100 80 GB */
	  { 10, 10, 20, 20, 40, 40, 80 }, { 9984, 9984, 20096, 20096, 40448, 40448, 81152 },
	  { 16, 16, 26, 32, 60, 64, 132 }, { 1, 1, 1, 2, 3, 4, 8 }, { 1, 1, 1, 2, 3, 4, 7 },
	  { 1, 1, 1, 2, 3, 4, 7 }, { 0, 1, 0, 0, 0, 0, 1 } },
	{ "GH100", 139, 141, seven_slices, /* H200 */
	  { 18, 18, 35, 35, 71, 71, 141 }, { 16384, 16384, 33024, 33024, 71168, 71168, 142336 },
	  { 16, 16, 26, 32, 60, 64, 132 }, { 1, 1, 1, 2, 3, 4, 8 }, { 1, 1, 1, 2, 3, 4, 7 },
	  { 1, 1, 1, 2, 3, 4, 7 }, { 0, 1, 0, 0, 0, 0, 1 } },
	{ "GB100", 178, 180, seven_slices, /* B200 */
	  { 23, 23, 45, 45, 90, 90, 180 }, { 20992, 20992, 45312, 45312, 91648, 91648, 182784 },
	  { 18, 18, 30, 36, 72, 72, 148 }, { 2, 2, 2, 4, 6, 8, 16 }, { 1, 1, 1, 2, 3, 4, 7 },
	  { 1, 1, 1, 2, 3, 4, 7 }, { 0, 1, 0, 0, 0, 0, 1 } },
	{ "GB100", 184, 186, seven_slices, /* GB200 */
	  { 23, 23, 47, 47, 93, 93, 186 }, { 22528, 22528, 46592, 46592, 93696, 93696, 188416 },
	  { 18, 18, 32, 38, 72, 76, 152 }, { 2, 2, 2, 4, 6, 8, 16 }, { 1, 1, 1, 2, 3, 4, 7 },
	  { 1, 1, 1, 2, 3, 4, 7 }, { 0, 1, 0, 0, 0, 1, 2 } },
	/* clang-format on */
};

static const struct mig_product *product_of(const struct sim_gpu *gpu)
{
	int64_t gib = sim_or(gpu->memory.total, 0) / (int64_t)GIB;
	for (size_t i = 0; sim_has(gpu->mig.enabled) && i < COUNT(products); i++)
		if (strcmp(products[i].chip, gpu->chip.name) == 0 && gib >= products[i].least_gib &&
		    gib <= products[i].most_gib)
			return &products[i];
	return NULL;
}

uint32_t sim_mig_memory_slices(const struct sim_gpu *gpu)
{
	const struct mig_product *product = product_of(gpu);
	return product && product->shapes == four_slices ? 4 : 8;
}

static void describe(const struct mig_product *product, size_t i, struct sim_mig_profile *profile)
{
	const struct mig_shape *shape = &product->shapes[i];
	*profile = (struct sim_mig_profile){
		.index = shape->index,
		.id = shape->id,
		.slices = shape->slices,
		.sm_count = product->sms[i],
		.copy_engines = product->copy_engines[i],
		.decoders = product->decoders[i],
		.jpeg_engines = product->jpeg_engines[i],
		.ofa_engines = product->ofa_engines[i],
		.memory_mib = product->mib[i],
		.most = shape->has_media ? 1 : (uint32_t)strlen(shape->starts),
		.size = shape->size,
	};
	text_format(profile->name, sizeof(profile->name), "%ug.%ugb%s", shape->slices,
		    product->named_gb[i], shape->has_media ? "+me" : "");
	text_copy(profile->starts, sizeof(profile->starts), shape->starts);
}

bool sim_mig_profile_at(const struct sim_machine *machine, const struct sim_gpu *gpu,
			size_t position, struct sim_mig_profile *profile)
{
	const struct mig_product *product = product_of(gpu);
	for (size_t i = 0; product && i < MOST_PROFILES && product->shapes[i].slices; i++) {
		if (machine->driver_branch < product->shapes[i].first_branch || position-- > 0)
			continue;
		describe(product, i, profile);
		return true;
	}
	return false;
}

/* From Hopper, one slice with double memory has more SMs, which only one profile uses. */
bool sim_mig_compute_profile(const struct sim_gpu *gpu, const struct sim_mig_instance *gpu_instance,
			     uint32_t id, struct sim_mig_profile *profile)
{
	static const uint32_t slices_of[SIM_COMPUTE_PROFILES] = { 1, 2, 3, 4, 7, 8, 6, 1 };
	const struct mig_product *product = product_of(gpu);
	uint32_t slices = id < SIM_COMPUTE_PROFILES ? slices_of[id] : 0;
	uint32_t room = gpu_instance->slices;
	if (!product || !slices || slices > room || slices == 6 || (slices == 3 && room == 4))
		return false;
	uint32_t plain_sms = slices * product->sms[0];
	if (id == ALL_SMS_OF_ONE_SLICE && (room > 1 || gpu_instance->sm_count <= plain_sms))
		return false;

	bool takes_all = id == ALL_SMS_OF_ONE_SLICE || (slices == room && room > 1);
	*profile = (struct sim_mig_profile){
		.index = id,
		.id = id,
		.slices = slices,
		.sm_count = takes_all ? gpu_instance->sm_count : plain_sms,
		.copy_engines = gpu_instance->engine_count[SIM_ENGINE_COPY],
		.decoders = gpu_instance->engine_count[SIM_ENGINE_NVDEC],
		.jpeg_engines = gpu_instance->engine_count[SIM_ENGINE_NVJPG],
		.ofa_engines = gpu_instance->engine_count[SIM_ENGINE_OFA],
		.size = slices,
	};
	if (slices < room)
		text_format(profile->name, sizeof(profile->name), "%uc.", slices);
	text_append(profile->name, sizeof(profile->name), "%s", gpu_instance->name);
	for (uint32_t start = 0; start + slices <= room; start += slices == 3 ? 4 : slices)
		profile->starts[profile->most++] = (char)('0' + start);
	return true;
}
