// SPDX-License-Identifier: MIT
#pragma once

#include "commands/drive/session.h"

/* Opens a pushbuffer file and loads its words, which the caller frees. */
enum rmt_status pushbuffer_load(const char *path, bool will_run, struct input_file *file,
				uint32_t **words, struct rmt_error *err);
