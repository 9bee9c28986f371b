// SPDX-License-Identifier: MIT
/*
 * The front's side of one request to the holders of some GPUs: create the calls, choose the GPUs,
 * fill in the request, and run them. The request is a user's command line or,
 * through client.h, a typed operation.
 */
#pragma once

#include "runtime/holder/reach.h"
#include "runtime/holder/wire.h"
#include "runtime/worker/caller.h"

struct holder_call {
	struct gpu gpu;
	struct rmt_error error;
	bool is_of_other_build; /* that is the cause of `error` */
	char *result; /* the bytes of the answer, once it has been received without an error */
	size_t result_size;

	int socket;
	int64_t sent;
	bool was_greeted;
};

struct holder_calls {
	struct packet request; /* its `fd` goes along, unless that is -1 */
	FILE *output; /* takes the bytes that a command sends; may be NULL */
	void (*show_progress)(const char *line); /* may be NULL */
	size_t count;
	struct holder_call items[RMT_MAX_GPUS];

	struct caller *caller;
	enum reach reach;
	bool is_to_running;
	int folder;
	struct packet reply;
};

/* Makes an empty set of calls. First it tells of lost holders, and remakes what they are owed. */
enum rmt_status holder_calls_create(struct caller *caller, enum reach reach,
				    struct holder_calls **out, struct rmt_error *err);
/* Frees the calls and their results. Accepts NULL. */
void holder_calls_free(struct holder_calls *calls);

/* Adds a call to one GPU's holder. */
void holder_calls_add(struct holder_calls *calls, const struct gpu *gpu);
/* Adds a call to each running holder of this user. One that exits meanwhile answers nothing. */
void holder_calls_add_running(struct holder_calls *calls);
/* Adds the GPUs that the caller is about. The call to an unusable one has failed already. */
enum rmt_status holder_calls_choose(struct holder_calls *calls, struct rmt_error *err);

/*
 * Sends the request to all the holders at once, and starts those that the reach allows. Then it
 * waits for the answers, and sets each call's `error` or `result`.
 */
void holder_calls_run(struct holder_calls *calls);
/* Returns the call's status, and describes a failure with the GPU's title in front. */
enum rmt_status holder_call_status(const struct holder_call *call, struct rmt_error *err);
