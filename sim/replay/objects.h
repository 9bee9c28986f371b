// SPDX-License-Identifier: MIT
/* The objects that the replayed command has allocated. */
#pragma once

#include "sim/replay/request.h"

struct replay_object {
	struct replay_object *next;
	uint32_t client, handle, parent;
	const struct replay_entry *origin; /* has its GPU and class */
	const struct sim_file *file;
	const char **instances; /* of a client: the GPU of each deviceId that it was told */
};

struct replay_object *object_find(const struct replay *replay, uint64_t client, uint64_t handle);
/* Refuses an escape that names a missing handle, with the status that the driver gives. */
int object_refuse(const struct replay_request *request, uint64_t client);
/* Returns " on GPU ADDRESS" for a message, or an empty text if there is no GPU. */
const char *object_place(const char *gpu, char text[64]);
int alloc_answer(const struct replay_request *request);
int free_answer(const struct replay_request *request);
void objects_close_file(struct replay *replay, const struct sim_file *file);
