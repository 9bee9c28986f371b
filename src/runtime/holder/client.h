// SPDX-License-Identifier: MIT
/*
 * Typed requests to this user's holders. A GPU is named by its PCI address, and the message of a
 * failure starts with that GPU's title. After RMT_ERR_TIMEOUT a change may still take effect.
 */
#pragma once

#include "runtime/holder/holder_state.h"
#include "runtime/holder/operations.h"
#include "runtime/worker/caller.h"

/* Reads the states of the running holders, and tells of any that was lost. It asks none of them. */
enum rmt_status holders_list(struct caller *caller, struct holders *holders, struct rmt_error *err);

/*
 * Makes or releases a reservation, or changes a channel. `number` gets the operation's result, and
 * may be NULL. Only OPERATION_RESERVE starts a holder and wakes the GPU.
 */
enum rmt_status holder_change(const struct caller *caller, struct pci_address gpu,
			      struct operation operation, uint64_t *number, struct rmt_error *err);

/* One holder's answer. It has no reservations if `error` has a status. */
struct reservation_list {
	struct pci_address gpu;
	bool is_of_other_build; /* that is the cause of `error` */
	struct rmt_error error;
	size_t count;
	const struct held_reservation *items;
};

/* Asks all running holders at once, and then calls `visit` for each. It may use this client. */
enum rmt_status holders_visit_reservations(struct caller *caller,
					   void (*visit)(const struct reservation_list *list,
							 void *context),
					   void *context, struct rmt_error *err);

/* Makes each running holder free all that it has, and complains of those that do not answer. */
void holders_stop(struct caller *caller);

/* Lists the channels of one holder. The caller frees `*channels`. */
enum rmt_status holder_list_channels(const struct caller *caller, struct pci_address gpu,
				     struct held_channel **channels, size_t *count,
				     struct rmt_error *err);
