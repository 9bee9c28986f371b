// SPDX-License-Identifier: MIT
/* Resolving the paths in system calls. */
#pragma once

#include "sim/supervisor/state.h"

struct resolved_path {
	enum {
		PLACE_ELSEWHERE, /* not simulated: the kernel answers */
		PLACE_FILE, /* served from `backing`, which may not exist */
		PLACE_NODE,
		PLACE_FD_LINK, /* /proc/PID/fd/N of an open node, not followed */
		PLACE_PID_NAMESPACE, /* /proc/PID/ns/pid, followed */
		PLACE_PID_NAMESPACE_LINK,
		PLACE_STATS,
		PLACE_TEXT, /* this and PLACE_LINK come from a struct sim_host */
		PLACE_LINK,
		PLACE_HELD,
		PLACE_ERROR,
	} kind;
	int error;
	bool from_host_tree; /* relative to a descriptor of a directory in it */
	struct sim_node node;
	const char *text; /* of PLACE_TEXT and PLACE_LINK */
	size_t length;
	char path[PATH_MAX]; /* as the caller sees it */
	char backing[PATH_MAX + SIM_PATH_SIZE + sizeof(SIM_HOST_ROOT)];
};

/* Whether the simulator alone decides what is at an absolute, normalised path. */
bool path_is_simulated(const struct supervisor *supervisor, const char *path);
/*
 * Returns the path by which the caller knows a file of the host tree, or NULL for any other file.
 */
const char *path_in_host_tree(const struct supervisor *supervisor, const char *real_path);
/* Gives the owner of a path below a simulated process in /proc. Returns false for other paths. */
bool path_owner(const struct supervisor *supervisor, const char *path, uid_t *uid);
/*
 * Resolves the path that a system call names. `flags` takes AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
 */
void place_find(struct trapped_call *call, int directory, uint64_t path_address, int flags,
		enum sim_intent intent, struct resolved_path *place);
