// SPDX-License-Identifier: MIT
/*
 * The arguments of each NVML function that can be replayed. A recording could name any size, so
 * only this table says how much of a caller's memory to fill.
 */
#pragma once

/*
 * Inputs:  d a device, n a number
 * Outputs: D a device, 4, 8 and [N] that many bytes, V a struct whose version holds its size
 *          s a version of the GSP's firmware, which comes without the room for it
 * Lists:   c the room for the lists that follow, and then their length; w and W a list of words
 *          of 4 and of 8 bytes
 * Pairs:   t text and the room for it, f a count and that many field values
 */
struct nvml_shape {
	const char *name, *arguments;
};

extern const struct nvml_shape nvml_shapes[]; /* ends with a NULL name */
