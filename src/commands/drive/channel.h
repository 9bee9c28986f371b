// SPDX-License-Identifier: MIT
#pragma once

#include "commands/drive/session.h"

/* Which channels to make for an engine such as "ce2"; `engine` may be NULL for a copy engine. */
enum rmt_status channel_kind_of(const char *engine, enum rmt_channel_type *type, int *instance,
				struct rmt_error *err);
/* Opens a pushbuffer file, and loads its words, to be freed. Errors name the file and the offset.
 */
enum rmt_status pushbuffer_load(const char *path, bool will_run, struct input_file *file,
				uint32_t **words, struct rmt_error *err);
