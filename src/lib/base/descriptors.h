// SPDX-License-Identifier: MIT
#pragma once

/*
 * Closes every descriptor from `first` on, and points stdin, stdout and stderr at /dev/null. A
 * stuck child would otherwise keep the reader of our output waiting for its end.
 */
void drop_descriptors(unsigned first);
