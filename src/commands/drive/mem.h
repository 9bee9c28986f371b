// SPDX-License-Identifier: MIT
#pragma once

#include "commands/drive/session.h"

extern const struct field memory_fields[];

struct row *add_memory_row(struct session *session, const struct rmt_memory *memory);
