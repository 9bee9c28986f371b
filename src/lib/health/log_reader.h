// SPDX-License-Identifier: MIT
/* Finds the Xids in a saved or live kernel log, in fixed memory whatever the lines' length. */
#pragma once

#include "lib/health/xid_parser.h"
#include "lib/host/kernel_log.h"

struct log_reader;

/* Opens a log: `path` is a file, "-" for stdin, or NULL for the live kernel log. */
enum rmt_status log_reader_open(const char *path, struct log_reader **out, struct rmt_error *err);
/*
 * Reads the next Xid. It returns RMT_ERR_BUSY, with `err` untouched, if there is none for now: at
 * the end of a file or of the live log, or where a pipe would block. A later call goes on from
 * there.
 */
enum rmt_status log_reader_next(struct log_reader *reader, struct xid *xid, struct rmt_error *err);
/* Returns when there may be more to read, on a signal, or after `timeout`. */
void log_reader_wait(const struct log_reader *reader, int64_t timeout);
/* Has the reader wait for a file to grow, instead of ending where the file does. */
void log_reader_follow(struct log_reader *reader);
bool log_reader_has_ended(const struct log_reader *reader);
/* Whether a saved log has ended without a single byte. */
bool log_reader_is_empty(const struct log_reader *reader);
/* Whether the kernel has overwritten unread records since this was last asked. */
bool log_reader_take_loss(struct log_reader *reader);
/* For a log that has ended, returns why it may lack Xids that did occur, or NULL. */
const char *log_reader_shortfall(const struct log_reader *reader);
struct xid_parser *log_reader_parser(struct log_reader *reader);
/* Returns the live kernel log behind the reader. For a saved log, its descriptor is -1. */
struct kernel_log *log_reader_live(struct log_reader *reader);
/* Closes the log and frees the reader. Accepts NULL. */
void log_reader_close(struct log_reader *reader);
