// SPDX-License-Identifier: MIT
#pragma once

#include "lib/rm/device.h"
#include "lib/vendor/nvml.h"

struct mig_mode {
	bool is_supported, is_on;
	bool will_be_on; /* after the next reset */
};

/* Asks the driver for the mode. RMT_ERR_NOT_SUPPORTED on a GPU that has no MIG. */
enum rmt_status mig_read_mode(const struct rm_device *device, struct mig_mode *out,
			      struct rmt_error *err);
/*
 * As mig_read_mode(), but where the driver refuses that query, its list of instances decides. After
 * any failure but RMT_ERR_NOT_SUPPORTED the mode is unknown, and must not be taken for off.
 */
enum rmt_status mig_is_enabled(const struct rm_device *device, bool *enabled,
			       struct rmt_error *err);
enum rmt_status mig_count_instances(const struct rm_device *device, uint32_t *count,
				    struct rmt_error *err);
/* Lets this client see the whole GPU's memory while MIG is on. */
enum rmt_status mig_become_monitor(const struct rm_device *device, struct rmt_error *err);
/* Lets the device list every instance's engines. It is for one administrator at a time. */
enum rmt_status mig_see_whole_gpu(const struct rm_device *device, struct rmt_error *err);
/* Whether this process may open mig/config, with which any user may change the instances. */
bool mig_has_config_capability(void);
/* Returns NVML's code, which is NVML_OK for a GPU without MIG too. A failure leaves all false. */
int mig_ask_nvml_for_mode(const struct nvml *nvml, nvml_device device, struct mig_mode *out);
