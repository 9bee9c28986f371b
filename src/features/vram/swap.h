// SPDX-License-Identifier: MIT
/* A server that backs swap must never need memory in order to free some. */
#pragma once

/* Call after any fork and before any thread starts. `warn` hears of what is not permitted. */
void swap_claim_privileges(void (*warn)(const char *text));
/* Call once the device is open, and has been used. */
void swap_lock_memory(void (*warn)(const char *text));
