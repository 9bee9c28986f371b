// SPDX-License-Identifier: MIT
/* A comma list of profiles as people type it, such as "3g.20gb, MIG 1g.5gb+me, 19:6". */
#pragma once

#include "features/mig/layout.h"

enum {
	MIG_ANY_START = -1,
	MIG_MAX_WISHES = 16, /* more than fit on any GPU, so that the message can say so */
};

struct mig_wish {
	char typed[64]; /* the item, without the spaces around it */
	char name[MIG_NAME_SIZE]; /* a profile's name or id, without "MIG " */
	int start; /* the slice after a colon, or MIG_ANY_START */
};

struct mig_wishes {
	size_t count;
	struct mig_wish items[MIG_MAX_WISHES];
};

/* Parses the list. It checks only the syntax, since each GPU has its own profiles. */
enum rmt_status mig_parse_profiles(const char *text, struct mig_wishes *out, struct rmt_error *err);
/* Finds the profile that is meant. If there is none, the error lists those that there are. */
enum rmt_status mig_match_profile(const struct mig_wish *wish, const struct mig_profiles *profiles,
				  const struct mig_profile **out, struct rmt_error *err);
/* Spells the slices at which a profile may start, as "0,2,4". */
struct value_text mig_starts_text(const struct mig_profile *profile);
