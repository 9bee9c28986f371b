// SPDX-License-Identifier: MIT
/*
 * Writing the files, folders and links of the host tree: the part of /proc, /sys and /lib that a
 * run sees in place of the real one.
 */
#pragma once

#include <limits.h>

#include "lib/base/error.h"
#include "sim/machine/machine.h"

/* The simulated path P is served from run_dir + SIM_HOST_ROOT + P. */
#define SIM_HOST_ROOT "/root"

/* A cursor for writing files. It keeps the first failure, and does nothing after it. */
struct sim_tree {
	const struct sim_machine *machine;
	bool live; /* the run may be reading: replace files in one step */
	char folder[PATH_MAX / 2]; /* below the run directory */
	int error;
};

/* Moves the cursor to a folder of the host tree. */
__attribute__((format(printf, 2, 3))) void tree_enter(struct sim_tree *tree, const char *format,
						      ...);
/* Creates a folder and its parents, and moves the cursor there. */
__attribute__((format(printf, 2, 3))) void tree_make(struct sim_tree *tree, const char *format,
						     ...);
/* Writes a formatted file in the cursor's folder. */
__attribute__((format(printf, 3, 4))) void tree_print(struct sim_tree *tree, const char *name,
						      const char *format, ...);
void tree_write(struct sim_tree *tree, const char *name, const void *bytes, size_t size);
/* Makes a relative link to `target`, which is an absolute path of the host tree. */
void tree_link(struct sim_tree *tree, const char *name, const char *target);
/* Makes a link that holds `text` as it is. */
void tree_symlink(struct sim_tree *tree, const char *name, const char *text);
/* Moves the cursor's folder into another. */
void tree_move(struct sim_tree *tree, const char *parent);
bool tree_has(const struct sim_tree *tree, const char *name);
void tree_remove(struct sim_tree *tree, const char *name);
/* Reports the cursor's first failure, if it had one. */
int tree_finish(const struct sim_tree *tree, struct rmt_error *err);
