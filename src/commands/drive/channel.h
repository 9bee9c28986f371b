// SPDX-License-Identifier: MIT
#pragma once

#include "commands/drive/session.h"

/* Opens a pushbuffer file, and loads its words, to be freed. Errors name the file and the offset.
 */
enum rmt_status pushbuffer_load(const char *path, bool will_run, struct input_file *file,
				uint32_t **words, struct rmt_error *err);
