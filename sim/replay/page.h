// SPDX-License-Identifier: MIT
/* Replaying the telemetry page. */
#pragma once

#include "sim/replay/state.h"

struct replay_page;

/* Returns the page of an entry with no frame shown yet, or NULL. The caller frees it. */
struct replay_page *page_create(struct replay *replay, struct replay_entry *entry);
/* Brings the mapped `bytes` up to the current moment. */
void page_show(struct replay *replay, struct replay_page *page, uint8_t *bytes);
