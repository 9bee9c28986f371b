// SPDX-License-Identifier: MIT
#pragma once

#include "lib/health/xid.h"

/*
 * Sets the Xid's host, stamp and times from the text before it on its line. A date with no
 * year gets the latest that is not after `now`.
 */
void stamp_parse(const char *prefix, int64_t now, struct xid *xid);
/* Whether `later` is at most `within` after `earlier`, also across a midnight. */
bool day_time_follows(const struct day_time *earlier, const struct day_time *later, int64_t within);
/* Returns the month, from 1, or 0 if the word is unknown or differs between two languages. */
unsigned month_from_name(const char *name, size_t length);
