// SPDX-License-Identifier: MIT
/*
 * Finds places for new instances. The driver places each one without knowing of the next, so a set
 * that fits can fail if it is left to the driver in the wrong order.
 */
#pragma once

#include "features/mig/profile_list.h"

/*
 * Gives each wish an instance, without an id, beside those that the level has. Of the ways in which
 * they fit, it takes the one that leaves most room for later ones. If they do not fit, the error's
 * code is NVML_NO_RESOURCES.
 */
enum rmt_status mig_place(const struct mig_level *level, const struct mig_wishes *wishes,
			  struct mig_instance out[MIG_MAX_WISHES], struct rmt_error *err);
