// SPDX-License-Identifier: MIT
#pragma once

/*
 * Gives back the stack and the read-only pages that a long-lived process has touched while it
 * started. Those still in use come back from their files by themselves. Never call it with a
 * vendor's library loaded, which may have changed its own code in memory.
 */
void release_start_up_pages(void);
