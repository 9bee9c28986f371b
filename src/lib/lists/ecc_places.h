// SPDX-License-Identifier: MIT
/* Before Turing, a GPU counts ECC errors for each of its caches and register files. */
#pragma once

#include "lib/vendor/nvml.h"

enum ecc_place {
	ECC_IN_REGISTERS,
	ECC_IN_L1,
	ECC_IN_L2,
	ECC_IN_TEXTURE_MEMORY,
	ECC_IN_TEXTURE_SHARED,
	ECC_IN_CBU,
	ECC_PLACE_COUNT
};

/* A kind of count is a sum of these. With neither, it is that of corrected, volatile errors. */
enum {
	ECC_UNCORRECTED = 1,
	ECC_AGGREGATE = 2,
	ECC_KIND_COUNT = 4
};

struct ecc_places {
	struct ecc_count {
		unsigned long long value;
		enum rmt_gap gap;
	} counts[ECC_KIND_COUNT][ECC_PLACE_COUNT];
};

/* Gives RMT_ERR_NOT_SUPPORTED from Turing on. */
enum rmt_status ecc_places_read(const struct nvml *nvml, nvml_device device, struct ecc_places *out,
				struct rmt_error *err);
