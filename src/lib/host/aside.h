// SPDX-License-Identifier: MIT
/*
 * The request that rmtool's monitors and holders close a GPU while an administrator changes it.
 *
 * It is the modification time of one of the GPU's files in sysfs, set to when the request lapses.
 * Only root can set that, every user and container sees it, and a command that is killed leaves
 * nothing behind.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/value.h"

/* A request lapses within this time unless it is made again. */
#define ASIDE_SPAN (5 * SECOND)
/* How often those who have stepped aside look whether they may return. */
#define ASIDE_RETURN_CHECK (200 * MILLISECOND)

/* Makes or renews the request, or withdraws it. Returns 0 or a negative errno. */
int aside_ask(struct pci_address gpu, bool is_wanted);
bool aside_is_asked(struct pci_address gpu);
