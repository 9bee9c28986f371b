// SPDX-License-Identifier: MIT
#include "lib/lists/retired_pages.h"

#include "lib/base/util.h"
#include "lib/vendor/nvml_call.h"

static void add_pages(struct abi_view params, const char *source, struct page_list *list)
{
	size_t count = MIN(abi_get(params, "validEntries"), abi_count(params, "offlined"));
	list->count = 0;
	for (size_t i = 0; i < count && list->count < MAX_RETIRED_PAGES; i++) {
		struct abi_view page = abi_at(params, "offlined", i);
		if (abi_get(page, "source") != abi_const(params.abi, source))
			continue;
		list->addresses[list->count] = abi_get(page, "pageAddressWithEccOn");
		list->times[list->count++] = abi_get(page, "timestamp");
	}
}

enum rmt_status retired_pages_read(const struct rm_device *device, struct retired_pages *out,
				   struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_FB_GET_OFFLINED_PAGES", err);
	if (status)
		return status;
	add_pages(control.params, "NV2080_CTRL_FB_OFFLINED_PAGES_SOURCE_DPR_MULTIPLE_SBE",
		  &out->by_cause[RETIRED_FOR_SINGLE_BITS]);
	add_pages(control.params, "NV2080_CTRL_FB_OFFLINED_PAGES_SOURCE_DPR_DBE",
		  &out->by_cause[RETIRED_FOR_DOUBLE_BIT]);
	return RMT_OK;
}

enum rmt_status retired_pages_read_nvml(const struct nvml *nvml, nvml_device device,
					struct retired_pages *out, struct rmt_error *err)
{
	static const unsigned causes[] = { [RETIRED_FOR_SINGLE_BITS] = NVML_RETIRED_FOR_SBE,
					   [RETIRED_FOR_DOUBLE_BIT] = NVML_RETIRED_FOR_DBE };
	for (size_t i = 0; i < COUNT(causes); i++) {
		struct page_list *list = &out->by_cause[i];
		unsigned count = MAX_RETIRED_PAGES;
		int result = nvml_call_filling(nvml, nvmlDeviceGetRetiredPages_v2, 2,
					       sizeof(list->addresses), device, causes[i], &count,
					       list->addresses, list->times);
		if (result != NVML_OK)
			return nvml_list_failure(err, "retired pages", result);
		list->count = MIN(count, (unsigned)MAX_RETIRED_PAGES);
	}
	return RMT_OK;
}
