// SPDX-License-Identifier: MIT
/* The objects that stand for an address space, or for a part of one. */
#pragma once

#include "sim/rm/core/call.h"
#include "sim/rm/objects/page_tables.h"

extern const struct drv_kind drv_space_kind, drv_reservation_kind, drv_address_range_kind;

/* Adds a reference, and returns the space. Accepts NULL. */
struct drv_space *drv_space_hold(struct drv_space *space);
/* Drops a reference, and frees the space with the last. Accepts NULL. */
void drv_space_release(struct drv_space *space);
/*
 * The space that `hVASpace` in the parameters names, or else the default one of call->object's
 * device. With `depend`, call->object is freed along with it.
 */
drv_status drv_named_space(struct drv_call *call, bool depend, struct drv_space **space);
/* Narrows `where` to the addresses that RM uses when the caller has not chosen one. */
struct drv_placement drv_unplaced(struct drv_placement where, bool short_pointers);
