// SPDX-License-Identifier: MIT
/* Loads the modules whose options are given. */
#pragma once

#include "programs/serve/metrics/exposition.h"

enum rmt_status modules_load(struct rmt_error *err);
enum rmt_status modules_start(struct rmt_error *err);
void modules_put_metrics(struct exposition *out);
void modules_stop(int64_t until);
