// SPDX-License-Identifier: MIT
/* A policy's dealings with the holders: listing their objects, and changing them. */
#pragma once

#include "features/policy/decide.h"
#include "runtime/worker/caller.h"

/*
 * Fills in the world's reservations and, if asked, its channels. Returns false if there are more
 * than the world has room for; the GPUs concerned are then marked as not known.
 */
bool observe_objects(struct caller *caller, struct world *world, bool and_channels);
/* Carries a decision out. It stores a new reservation's id or the earlier timeslice in it. */
enum rmt_status policy_act(const struct caller *caller, const struct world *world,
			   struct decision *decision, struct rmt_error *err);
