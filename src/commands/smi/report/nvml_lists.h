// SPDX-License-Identifier: MIT
/* The lists of a report that come from NVML. One worker reads them all. */
#pragma once

#include "lib/lists/accounting.h"
#include "lib/lists/ecc_places.h"
#include "lib/lists/retired_pages.h"
#include "lib/lists/samples.h"
#include "lib/lists/supported_clocks.h"
#include "lib/mig/devices.h"
#include "runtime/monitor/question.h"

enum nvml_list {
	OF_MIG_DEVICES,
	OF_SUPPORTED_CLOCKS,
	OF_RETIRED_PAGES,
	OF_ACCOUNTS,
	OF_ECC_PLACES,
	OF_SAMPLES, /* there is one for each enum sample_kind */
	NVML_LIST_COUNT = OF_SAMPLES + SAMPLE_KIND_COUNT
};

/* One GPU's. Only the pages that are written to cost memory. */
struct nvml_lists {
	enum rmt_gap gaps[NVML_LIST_COUNT];
	struct mig_devices mig_devices;
	struct sample_summary samples[SAMPLE_KIND_COUNT];
	struct ecc_places ecc_places;
	struct retired_pages retired_pages;
	struct supported_clocks clocks;
	struct accounts accounts;
};

/* Its context is a uint32_t with a bit for each wanted list. Its answer is a struct nvml_lists. */
extern const struct question nvml_lists_question;
