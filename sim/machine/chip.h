// SPDX-License-Identifier: MIT
/* A GPU's chip, with its engines and classes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sim_gpu;
struct sim_machine;

#define SIM_MAX_CLASSES 256
#define SIM_MAX_ENGINES 64

enum sim_architecture {
	SIM_KEPLER,
	SIM_MAXWELL,
	SIM_PASCAL,
	SIM_VOLTA,
	SIM_TURING,
	SIM_AMPERE,
	SIM_ADA,
	SIM_HOPPER,
	SIM_BLACKWELL,
};

enum sim_engine_kind {
	SIM_ENGINE_GR,
	SIM_ENGINE_COPY,
	SIM_ENGINE_NVDEC,
	SIM_ENGINE_NVENC,
	SIM_ENGINE_NVJPG,
	SIM_ENGINE_OFA,
	SIM_ENGINE_SEC2,
	SIM_ENGINE_SW,
	SIM_ENGINE_KINDS,
	/* Only classes have these, since RM lists no such engines. */
	SIM_ENGINE_NONE = SIM_ENGINE_KINDS,
	SIM_ENGINE_DISPLAY,
	SIM_ENGINE_SOFTWARE_ONLY, /* no hardware serves the class */
};

struct sim_chip {
	char name[8]; /* "GH100" */
	enum sim_architecture architecture;
	/* What the chip's boot register holds, and so MC_GET_ARCH_INFO: 0x180 and 0 for GH100. */
	uint32_t architecture_id, implementation_id;
	uint32_t sm_major, sm_minor; /* compute capability */
	uint32_t gpc_count, tpc_count; /* enabled ones; see sim_gpc_tpc_count() */
	uint32_t sm_per_tpc, cores_per_sm;
	uint32_t tensor_cores_per_sm, rt_cores_per_sm;
	uint32_t memory_bus_bits, l2_bytes;
	uint32_t engine_count[SIM_ENGINE_KINDS];
};

/* Older chips, and GA100, measure only the power of the instant. */
static inline bool sim_averages_power(const struct sim_chip *chip)
{
	return chip->architecture > SIM_AMPERE ||
	       (chip->architecture == SIM_AMPERE && chip->sm_minor != 0);
}

/* Returns the width of the GPU's virtual addresses. */
static inline unsigned sim_address_bits(const struct sim_chip *chip)
{
	return chip->architecture >= SIM_HOPPER ? 57 : 49;
}

struct sim_engine {
	enum sim_engine_kind kind;
	unsigned instance;
	char type_name[40]; /* a constant of the driver: "NV2080_ENGINE_TYPE_COPY3" */
	bool graphics_copy; /* a copy engine that serves GR (GRCE) */
	bool decompresses; /* a copy engine that can */
};

struct sim_class {
	const char *name; /* as the driver names it; skip those that the running driver lacks */
	enum sim_engine_kind engine;
};

/*
 * Returns the chip of a PCI device id. For an unknown id, `architecture` decides, which is nvidia-
 * smi's word for it or empty.
 */
struct sim_chip sim_chip_of(uint16_t device_id, const char *architecture);
/* Returns how many TPCs are enabled in one GPC. */
uint32_t sim_gpc_tpc_count(const struct sim_chip *chip, uint32_t gpc);
/* Lists the GPU's engines, and returns their number. */
size_t sim_gpu_engines(const struct sim_gpu *gpu, struct sim_engine engines[SIM_MAX_ENGINES]);
/* Lists the classes that the driver offers on the GPU, and returns their number. */
size_t sim_gpu_classes(const struct sim_machine *machine, const struct sim_gpu *gpu,
		       struct sim_class classes[SIM_MAX_CLASSES]);
