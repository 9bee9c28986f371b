// SPDX-License-Identifier: MIT
/* A server that backs swap must never need memory in order to free some. */
#pragma once

/*
 * Asks the kernel to treat this process as one that swap depends on. Call it after any fork and
 * before any thread starts. `warn` is told what was not permitted.
 */
void swap_claim_privileges(void (*warn)(const char *text));
/* Locks the process's memory. Call it once the device is open and has been used. */
void swap_lock_memory(void (*warn)(const char *text));
