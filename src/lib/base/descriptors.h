// SPDX-License-Identifier: MIT
#pragma once

/*
 * Closes all from `first` on, and points the standard three at /dev/null. A stuck child would
 * otherwise keep the reader of our output waiting for its end.
 */
void drop_descriptors(unsigned first);
