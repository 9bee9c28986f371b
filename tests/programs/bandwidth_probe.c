// SPDX-License-Identifier: MIT
/* Changes one byte in video memory between two directions of a measurement, and prints its end. */
#include <stdio.h>

#include "lib/objects/bandwidth.h"

static void spoil(void *object, void *unused)
{
	(void)unused;
	struct rmt_memory *memory = object;
	uint8_t byte = 0;
	if (memory->type != RMT_MEMORY_VIDEO || rmt_memory_read(memory, 4096, &byte, 1, NULL))
		return;
	byte ^= 1;
	rmt_memory_write(memory, 4096, &byte, 1, NULL);
}

static bool interfere(void *context, enum direction direction, uint32_t rounds_done)
{
	static bool is_done;
	if (direction == FROM_GPU && !rounds_done && !is_done) {
		index_visit(&((struct rmt_context *)context)->mappings, spoil, NULL);
		is_done = true;
	}
	return true;
}

int main(void)
{
	struct inventory inventory;
	struct rmt_context *context = NULL;
	struct rmt_error err = { .message = "it noticed nothing" };
	if (!inventory_scan(&inventory, &err) &&
	    !context_open(&inventory.gpus[0], NULL, &context, &err))
		bandwidth_measure(context, &(struct bandwidth_test){ 8192, 1, interfere, context },
				  &err);
	rmt_context_close(context);
	puts(err.message);
	return 0;
}
