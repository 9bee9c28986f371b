// SPDX-License-Identifier: MIT
/* What a PCI device id implies: the chip and its engines. */
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/gpu.h"

/* A chip owns a block of device ids. Unit counts are those of one common product made from it. */
struct chip_row {
	uint16_t first_id, last_id;
	const char *name;
	enum sim_architecture architecture;
	uint16_t boot_id; /* architecture and implementation */
	uint8_t sm_major, sm_minor, gpcs, tpcs;
	uint16_t bus_bits, l2_quarter_mib;
	uint8_t copy, nvdec, nvenc, nvjpg, ofa;
};

static const struct chip_row chips[] = {
	{ 0x0fc0, 0x0fff, "GK107", SIM_KEPLER, 0x0e7, 3, 0, 1, 2, 128, 1, 3, 1, 1, 0, 0 },
	{ 0x1000, 0x102c, "GK110", SIM_KEPLER, 0x0f0, 3, 5, 5, 15, 384, 6, 3, 1, 1, 0, 0 },
	{ 0x102d, 0x103f, "GK210", SIM_KEPLER, 0x0f2, 3, 7, 5, 13, 384, 6, 3, 1, 1, 0, 0 },
	{ 0x1180, 0x11ff, "GK104", SIM_KEPLER, 0x0e4, 3, 0, 4, 8, 256, 2, 3, 1, 1, 0, 0 },
	{ 0x1280, 0x12bf, "GK208", SIM_KEPLER, 0x108, 3, 5, 1, 2, 64, 2, 3, 1, 1, 0, 0 },
	{ 0x1340, 0x13bf, "GM107", SIM_MAXWELL, 0x117, 5, 0, 1, 5, 128, 8, 3, 1, 1, 0, 0 },
	{ 0x13c0, 0x13ff, "GM204", SIM_MAXWELL, 0x124, 5, 2, 4, 16, 256, 8, 3, 1, 2, 0, 0 },
	{ 0x1400, 0x143f, "GM206", SIM_MAXWELL, 0x126, 5, 2, 2, 8, 128, 4, 3, 1, 1, 0, 0 },
	{ 0x15f0, 0x15ff, "GP100", SIM_PASCAL, 0x130, 6, 0, 6, 28, 4096, 16, 6, 1, 3, 0, 0 },
	{ 0x17c0, 0x17ff, "GM200", SIM_MAXWELL, 0x120, 5, 2, 6, 24, 384, 12, 3, 1, 2, 0, 0 },
	{ 0x1b00, 0x1b7f, "GP102", SIM_PASCAL, 0x132, 6, 1, 6, 28, 352, 11, 4, 1, 2, 0, 0 },
	{ 0x1b80, 0x1bff, "GP104", SIM_PASCAL, 0x134, 6, 1, 4, 20, 256, 8, 4, 1, 2, 0, 0 },
	{ 0x1c00, 0x1c7f, "GP106", SIM_PASCAL, 0x136, 6, 1, 2, 10, 192, 6, 4, 1, 1, 0, 0 },
	{ 0x1c80, 0x1cff, "GP107", SIM_PASCAL, 0x137, 6, 1, 2, 6, 128, 4, 4, 1, 1, 0, 0 },
	{ 0x1d00, 0x1d7f, "GP108", SIM_PASCAL, 0x138, 6, 1, 1, 3, 64, 2, 4, 1, 0, 0, 0 },
	{ 0x1d80, 0x1dff, "GV100", SIM_VOLTA, 0x140, 7, 0, 6, 40, 4096, 24, 9, 1, 3, 0, 0 },
	{ 0x1e00, 0x1e7f, "TU102", SIM_TURING, 0x162, 7, 5, 6, 34, 352, 22, 5, 1, 1, 0, 0 },
	{ 0x1e80, 0x1eff, "TU104", SIM_TURING, 0x164, 7, 5, 5, 20, 256, 16, 5, 2, 1, 0, 0 },
	{ 0x1f00, 0x1f7f, "TU106", SIM_TURING, 0x166, 7, 5, 3, 18, 256, 16, 5, 3, 1, 0, 0 },
	{ 0x1f80, 0x1fff, "TU117", SIM_TURING, 0x167, 7, 5, 2, 7, 128, 4, 5, 1, 1, 0, 0 },
	{ 0x2080, 0x20ff, "GA100", SIM_AMPERE, 0x170, 8, 0, 7, 54, 5120, 160, 10, 5, 0, 1, 1 },
	{ 0x2180, 0x21ff, "TU116", SIM_TURING, 0x168, 7, 5, 3, 12, 192, 6, 5, 1, 1, 0, 0 },
	{ 0x2200, 0x227f, "GA102", SIM_AMPERE, 0x172, 8, 6, 6, 34, 320, 20, 5, 1, 1, 0, 1 },
	{ 0x2300, 0x237f, "GH100", SIM_HOPPER, 0x180, 9, 0, 8, 66, 5120, 200, 10, 7, 0, 7, 1 },
	{ 0x2400, 0x247f, "GA103", SIM_AMPERE, 0x173, 8, 6, 6, 29, 256, 16, 5, 1, 1, 0, 1 },
	{ 0x2480, 0x24ff, "GA104", SIM_AMPERE, 0x174, 8, 6, 6, 23, 256, 16, 5, 1, 1, 0, 1 },
	{ 0x2500, 0x257f, "GA106", SIM_AMPERE, 0x176, 8, 6, 3, 14, 192, 9, 5, 1, 1, 0, 1 },
	{ 0x2580, 0x25ff, "GA107", SIM_AMPERE, 0x177, 8, 6, 2, 10, 128, 8, 5, 1, 1, 0, 1 },
	{ 0x2680, 0x26ff, "AD102", SIM_ADA, 0x192, 8, 9, 11, 64, 384, 288, 5, 1, 2, 4, 1 },
	{ 0x2700, 0x277f, "AD103", SIM_ADA, 0x193, 8, 9, 7, 38, 256, 256, 5, 1, 2, 4, 1 },
	{ 0x2780, 0x27ff, "AD104", SIM_ADA, 0x194, 8, 9, 5, 30, 192, 192, 5, 1, 2, 4, 1 },
	{ 0x2800, 0x287f, "AD106", SIM_ADA, 0x196, 8, 9, 3, 18, 128, 128, 5, 1, 1, 1, 1 },
	{ 0x2880, 0x28ff, "AD107", SIM_ADA, 0x197, 8, 9, 3, 12, 128, 96, 5, 1, 1, 1, 1 },
	{ 0x2900, 0x297f, "GB100", SIM_BLACKWELL, 0x1a0, 10, 0, 8, 74, 7680, 504, 10, 7, 0, 7, 1 },
	{ 0x2980, 0x29ff, "GB102", SIM_BLACKWELL, 0x1a2, 10, 0, 4, 36, 4096, 252, 10, 4, 0, 4, 1 },
	{ 0x2b80, 0x2bff, "GB202", SIM_BLACKWELL, 0x1b2, 12, 0, 11, 85, 512, 384, 8, 2, 3, 4, 1 },
	{ 0x2c00, 0x2c7f, "GB203", SIM_BLACKWELL, 0x1b3, 12, 0, 7, 42, 256, 256, 8, 2, 2, 2, 1 },
	{ 0x2d00, 0x2d7f, "GB206", SIM_BLACKWELL, 0x1b6, 12, 0, 3, 18, 128, 128, 4, 1, 1, 1, 1 },
	{ 0x2d80, 0x2dff, "GB207", SIM_BLACKWELL, 0x1b7, 12, 0, 2, 10, 128, 128, 4, 1, 1, 1, 1 },
	{ 0x2e00, 0x2e7f, "GB20B", SIM_BLACKWELL, 0x1bb, 12, 1, 4, 24, 256, 96, 4, 1, 1, 1, 1 },
	{ 0x2f00, 0x2f7f, "GB205", SIM_BLACKWELL, 0x1b5, 12, 0, 5, 24, 192, 192, 4, 1, 1, 1, 1 },
	{ 0x3180, 0x31ff, "GB110", SIM_BLACKWELL, 0x1a3, 10, 3, 8, 74, 7680, 504, 10, 7, 0, 7, 1 },
};

static const char *const architecture_names[] = {
	[SIM_KEPLER] = "Kepler", [SIM_MAXWELL] = "Maxwell", [SIM_PASCAL] = "Pascal",
	[SIM_VOLTA] = "Volta",	 [SIM_TURING] = "Turing",   [SIM_AMPERE] = "Ampere",
	[SIM_ADA] = "Ada",	 [SIM_HOPPER] = "Hopper",   [SIM_BLACKWELL] = "Blackwell",
};

static const struct chip_row *find_chip(uint16_t device_id, const char *architecture)
{
	const struct chip_row *before = &chips[0], *named = NULL;
	for (const struct chip_row *row = chips; row < chips + COUNT(chips); row++) {
		const char *name = architecture_names[row->architecture];
		if (device_id >= row->first_id && device_id <= row->last_id)
			return row;
		if (device_id > row->last_id)
			before = row;
		if (!named && strncasecmp(architecture, name, strlen(name)) == 0)
			named = row;
	}
	return named ? named : before;
}

static uint32_t cores_per_sm(const struct chip_row *row)
{
	if (row->architecture == SIM_KEPLER)
		return 192;
	bool narrow = row->sm_major == 7 ||
		      (row->sm_minor == 0 && (row->sm_major == 6 || row->sm_major == 8));
	return narrow ? 64 : 128;
}

/* GeForce 16 chips have neither tensor nor RT cores. */
static bool is_geforce_16(const struct chip_row *row)
{
	return text_starts_with(row->name, "TU11");
}

static uint32_t tensor_cores_per_sm(const struct chip_row *row)
{
	if (row->architecture < SIM_VOLTA || is_geforce_16(row))
		return 0;
	return row->architecture < SIM_AMPERE ? 8 : 4;
}

/* The chips made for data centres have no encoder, and no RT cores either. */
static uint32_t rt_cores_per_sm(const struct chip_row *row)
{
	return row->architecture >= SIM_TURING && row->nvenc && !is_geforce_16(row);
}

struct sim_chip sim_chip_of(uint16_t device_id, const char *architecture)
{
	const struct chip_row *row = find_chip(device_id, architecture);
	struct sim_chip chip = {
		.architecture = row->architecture,
		.architecture_id = row->boot_id & ~0xfU,
		.implementation_id = row->boot_id & 0xfU,
		.sm_major = row->sm_major,
		.sm_minor = row->sm_minor,
		.gpc_count = row->gpcs,
		.tpc_count = row->tpcs,
		.sm_per_tpc = row->sm_major >= 7 || (row->sm_major == 6 && !row->sm_minor) ? 2 : 1,
		.cores_per_sm = cores_per_sm(row),
		.tensor_cores_per_sm = tensor_cores_per_sm(row),
		.rt_cores_per_sm = rt_cores_per_sm(row),
		.memory_bus_bits = row->bus_bits,
		.l2_bytes = row->l2_quarter_mib * (uint32_t)(MIB / 4),
		.engine_count = {
			[SIM_ENGINE_GR] = 1,
			[SIM_ENGINE_COPY] = row->copy,
			[SIM_ENGINE_NVDEC] = row->nvdec,
			[SIM_ENGINE_NVENC] = row->nvenc,
			[SIM_ENGINE_NVJPG] = row->nvjpg,
			[SIM_ENGINE_OFA] = row->ofa,
			[SIM_ENGINE_SEC2] = 1,
			[SIM_ENGINE_SW] = 1,
		},
	};
	text_copy(chip.name, sizeof(chip.name), row->name);
	return chip;
}

uint32_t sim_gpc_tpc_count(const struct sim_chip *chip, uint32_t gpc)
{
	if (gpc >= chip->gpc_count)
		return 0;
	return chip->tpc_count / chip->gpc_count + (gpc < chip->tpc_count % chip->gpc_count);
}

size_t sim_gpu_engines(const struct sim_gpu *gpu, struct sim_engine engines[SIM_MAX_ENGINES])
{
	/* The single OFA engine goes by its unnumbered name, which every driver has. */
	static const struct {
		const char *name;
		bool numbered;
	} kinds[SIM_ENGINE_KINDS] = {
		[SIM_ENGINE_GR] = { "GR", true },	 [SIM_ENGINE_COPY] = { "COPY", true },
		[SIM_ENGINE_NVDEC] = { "NVDEC", true },	 [SIM_ENGINE_NVENC] = { "NVENC", true },
		[SIM_ENGINE_NVJPG] = { "NVJPEG", true }, [SIM_ENGINE_OFA] = { "OFA", false },
		[SIM_ENGINE_SEC2] = { "SEC2", false },	 [SIM_ENGINE_SW] = { "SW", false },
	};
	size_t count = 0;
	for (enum sim_engine_kind kind = 0; kind < SIM_ENGINE_KINDS; kind++) {
		for (unsigned i = 0; i < gpu->chip.engine_count[kind]; i++) {
			struct sim_engine *engine = &engines[count++];
			*engine = (struct sim_engine){
				.kind = kind,
				.instance = i,
				.graphics_copy = kind == SIM_ENGINE_COPY && i < 2,
				/* The lowest odd one that is asynchronous (kernel_ce_gb100.c). */
				.decompresses = kind == SIM_ENGINE_COPY && i == 5 &&
						gpu->chip.sm_major == 10,
			};
			text_format(engine->type_name, sizeof(engine->type_name),
				    "NV2080_ENGINE_TYPE_%s", kinds[kind].name);
			if (kinds[kind].numbered)
				text_append(engine->type_name, sizeof(engine->type_name), "%u", i);
		}
	}
	return count;
}
