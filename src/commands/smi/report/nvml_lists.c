// SPDX-License-Identifier: MIT
#include "commands/smi/report/nvml_lists.h"

#include "lib/base/util.h"

/* NVML refuses while accounting is off, which the report shows as an empty list. */
static enum rmt_status read_accounts(const struct asking *asking, struct accounts *out,
				     struct rmt_error *err)
{
	enum rmt_status status =
		accounts_read_nvml(asking->nvml, asking->handle, &asking->progress, out, err);
	return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
}

static enum rmt_status read_list(const struct asking *asking, enum nvml_list list,
				 struct rmt_error *err)
{
	struct nvml_lists *out = asking->answer;
	switch (list) {
	case OF_MIG_DEVICES:
		return mig_devices_read(asking->nvml, asking->handle, true, &out->mig_devices, err);
	case OF_SUPPORTED_CLOCKS:
		return supported_clocks_read(asking->nvml, asking->handle, &out->clocks, err);
	case OF_RETIRED_PAGES:
		return retired_pages_read_nvml(asking->nvml, asking->handle, &out->retired_pages,
					       err);
	case OF_ACCOUNTS:
		return read_accounts(asking, &out->accounts, err);
	case OF_ECC_PLACES:
		return ecc_places_read(asking->nvml, asking->handle, &out->ecc_places, err);
	default:
		return samples_summarize(asking->nvml, asking->handle, list - OF_SAMPLES,
					 &out->samples[list - OF_SAMPLES], err);
	}
}

/* A list that cannot be read is a gap, as a value is, and the others are still read. */
static enum rmt_status read_lists(const struct asking *asking, struct rmt_error *err)
{
	const uint32_t *wanted = asking->context;
	struct nvml_lists *out = asking->answer;
	FOR_EACH_BIT(list, *wanted)
		out->gaps[list] = gap_of_status(read_list(asking, list, err));
	return RMT_OK;
}

const struct question nvml_lists_question = { read_lists, sizeof(struct nvml_lists), true };
