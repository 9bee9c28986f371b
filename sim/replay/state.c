// SPDX-License-Identifier: MIT
/* A replay's lasting memory, and its count of the requests that it cannot answer. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "sim/replay/state.h"

struct replay_block {
	struct replay_block *next;
	uint64_t bytes[];
};

void *replay_keep(struct replay *replay, size_t size)
{
	struct replay_block *block = calloc(1, sizeof(*block) + size);
	if (!block)
		return NULL;
	block->next = replay->blocks;
	replay->blocks = block;
	return block->bytes;
}

void replay_free_kept(struct replay *replay)
{
	for (struct replay_block *block; (block = replay->blocks); free(block))
		replay->blocks = block->next;
}

int unrecorded(struct replay *replay, const char *format, ...)
{
	char request[KEY_SIZE], shown[2 * KEY_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(request, sizeof(request), format, arguments);
	va_end(arguments);
	replay->unrecorded++;
	if (!json_object_object_get_ex(replay->named, request, NULL)) {
		json_object_object_add(replay->named, request, NULL);
		text_printable(shown, sizeof(shown), request);
		(void)fprintf(stderr, "rmtool: not in the recording: %s\n", shown);
	}
	/* The driver never gives this, so it cannot pass for one of its answers. */
	return -ENODATA;
}
