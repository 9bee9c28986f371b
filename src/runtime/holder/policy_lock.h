// SPDX-License-Identifier: MIT
/*
 * The lock that a user's one running policy has. Two would each release the other's reservations.
 * It also tells a holder which of its callers is the policy, and when that has ended.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* Takes the lock, or fails if a policy runs. It lasts until `*lock` is closed, and no child has it.
 */
enum rmt_status policy_lock_take(int *lock, struct rmt_error *err);
/* Returns the running policy's pid, or 0. A call from the policy itself would drop its lock. */
pid_t policy_lock_owner(int state_folder);
