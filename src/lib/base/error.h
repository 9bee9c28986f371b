// SPDX-License-Identifier: MIT
/* A function that can fail returns an enum rmt_status, and describes the failure in `err`. */
#pragma once

#include "rmtool.h"

/* Stores a status and a message in `err`, which may be NULL. */
__attribute__((format(printf, 3, 4))) void error_set(struct rmt_error *err, enum rmt_status status,
						     const char *format, ...);
/* Calls error_set() and gives `status`. It is a macro so that analysers see the failure. */
#define fail(err, status, ...) (error_set(err, status, __VA_ARGS__), (enum rmt_status)(status))
#define fail_no_memory(err) fail(err, RMT_ERR_FAILED, "out of memory")
/* As fail(), for a failure that has a `code` of the driver or of a vendor's library. */
__attribute__((format(printf, 4, 5))) enum rmt_status fail_with_code(struct rmt_error *err,
								     enum rmt_status status,
								     uint32_t code,
								     const char *format, ...);

/* Stores a message that ends in the text of `errnum`, and the status that `errnum` stands for. */
__attribute__((format(printf, 3, 4))) void error_set_errno(struct rmt_error *err, int errnum,
							   const char *format, ...);
enum rmt_status status_of_errno(int errnum);

static inline enum rmt_status never_ok(enum rmt_status status)
{
	return status == RMT_OK ? RMT_ERR_FAILED : status;
}

#define fail_errno(err, errnum, ...)                             \
	__extension__({                                          \
		int saved_errnum = (errnum);                     \
		error_set_errno(err, saved_errnum, __VA_ARGS__); \
		never_ok(status_of_errno(saved_errnum));         \
	})

/* The process exit status for a failure, as nvidia-smi numbers them. */
int exit_status_of(enum rmt_status status);
enum rmt_gap gap_of_status(enum rmt_status status);
/* The state of a GPU that failed to open in this way. */
enum rmt_state state_of_status(enum rmt_status status);
/* Whether the GPU is lost or hung, so that nothing more should be asked of it. */
static inline bool status_is_sickness(enum rmt_status status)
{
	return status == RMT_ERR_GPU_LOST || status == RMT_ERR_TIMEOUT;
}

/* Why a GPU in this state lacks a value. */
enum rmt_gap gap_of_state(enum rmt_state state);
