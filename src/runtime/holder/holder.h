// SPDX-License-Identifier: MIT
/*
 * The holder process. Each request gets a thread, and one lock guards the GPU's context. Except for
 * holder_run(), each call here is about the request that the calling thread serves.
 */
#pragma once

#include "lib/objects/context.h"
#include "runtime/holder/holder_state.h"
#include "runtime/holder/wire.h"

/*
 * Runs a command line that a front has forwarded, and writes its encoded rows to `result`. It sets
 * `outcome->worst`, and describes a failure in `outcome->error`.
 */
typedef enum rmt_status holder_command_handler(const struct packet *request, FILE *result,
					       struct outcome *outcome);

/* Serves requests until it holds nothing, and then exits. It returns only if it cannot start. */
enum rmt_status holder_run(holder_command_handler *run_command, struct rmt_error *err);

/*
 * Waits for the lock, and opens the GPU if no earlier request has. `flags` are those of enum
 * request_flags. After a failure the lock is not held.
 */
enum rmt_status holder_lock(unsigned flags, struct rmt_context **context, struct rmt_error *err);
/* Brings the state file up to date, and lets the next request run. */
void holder_unlock(void);
/*
 * Lets other requests run for at most `duration`. They may free any object, so look objects up
 * again afterwards. Fails if the front has gone.
 */
enum rmt_status holder_pause(int64_t duration, struct rmt_error *err);

/* Fails if the front that sent the request has gone. */
enum rmt_status holder_check_front(struct rmt_error *err);
/* Returns the pid of that front, or 0 if it is outside the holder's PID namespace. */
int holder_front_pid(void);
/* Restarts the front's deadline. Call it during a long run of quick calls that never pauses. */
void holder_show_life(void);
/* Tells the front that the next step may take as long as a GPU's start. */
void holder_ask_patience(void);
/* Sends bytes for the front's output file. Other requests run meanwhile, as in holder_pause(). */
enum rmt_status holder_send_bytes(const void *bytes, size_t size, struct rmt_error *err);
/* Sends a line that replaces the front's previous line of progress. An empty one ends them. */
void holder_show_progress(const char *line);
/* Sends a line for the front to show to its user. */
void holder_say(const char *line);

/* Returns the counters that all of this user's holders share. */
struct shared_ids *holder_ids(void);
/* Returns the id by which `resman` knows this holder, or -1 until it has held something. */
int64_t holder_client_id(void);
/* Lets a script's holder exit once it holds nothing, although the script still runs. */
void holder_let_go(void);
