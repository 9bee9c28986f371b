// SPDX-License-Identifier: MIT
/*
 * The lock that a user's one running policy has. Two would each release the other's reservations.
 * It also tells a holder which of its callers is the policy, and when that has ended.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* The lock lasts until `*lock` is closed, and passes to no child. */
enum rmt_status policy_lock_take(int *lock, struct rmt_error *err);
/* 0 if no policy runs. The policy itself must not call it: that would drop its lock. */
pid_t policy_lock_owner(int state_folder);
