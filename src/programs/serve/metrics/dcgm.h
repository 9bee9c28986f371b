// SPDX-License-Identifier: MIT
/* Our readings under dcgm-exporter's names, units and labels. */
#pragma once

#include "programs/serve/metrics/exposition.h"
#include "programs/serve/observations.h"

struct label_list dcgm_labels(const struct gpu *gpu, const char *driver_version);
void dcgm_put(struct exposition *out, const struct observations *seen);
