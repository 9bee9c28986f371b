// SPDX-License-Identifier: MIT
#pragma once

/* Which GPUs a request to holders is about. */
enum reach {
	REACH_OWN_OBJECTS, /* one GPU, whose holder must be running */
	REACH_ONE_GPU, /* one GPU, which is woken, and is never guessed among several */
	REACH_EACH_GPU,
	REACH_ANY_GPU, /* the first GPU, since all would give the same answer */
};
