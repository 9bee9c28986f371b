// SPDX-License-Identifier: MIT
/*
 * Has rmtool's servers, monitors and idle holders close a GPU while it is changed. They return at
 * step_aside_end(), or a few seconds after this process has died. Single readings are not held
 * back, so the caller can read the GPU meanwhile.
 */
#pragma once

#include "runtime/aside/openers.h"

/* A zeroed one is idle. */
struct step_aside {
	struct pci_address address;
	struct worker renewer;
	bool has_lock;
	int lock;
	struct openers openers; /* those that have the GPU open all the same */
};

/*
 * Makes the request, and waits until they have closed the GPU. It needs root, and is no part of a
 * dry run. It fails with RMT_ERR_BUSY if one of them stays, or if another command is changing the
 * GPU. Other programs do not make it fail; openers_refuse() names them.
 */
enum rmt_status step_aside_begin(struct step_aside *aside, const struct caller *caller,
				 const struct gpu *gpu, struct rmt_error *err);
/* Lets them return. Safe on an idle one, and after any failure. */
void step_aside_end(struct step_aside *aside);
