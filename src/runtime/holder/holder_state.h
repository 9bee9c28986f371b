// SPDX-License-Identifier: MIT
/*
 * RM frees a client's objects when its file closes, so a holder process stays for as long as there
 * are any: one for each user and GPU. In the user's state folder it has a socket and a state file.
 * The state file's lock is the right to be that holder, and its contents can be read even while the
 * holder is stuck, or after it was killed.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "lib/gpu/inventory.h"
#include "lib/host/state_folder.h"

enum {
	HOLDER_NAME_SIZE = 64
};

struct holder_state {
	/* These three stay where they are in every version. */
	char version[32]; /* empty while nobody uses the state file */
	int32_t pid;
	uint32_t holds_objects;

	struct gpu gpu;
	uint64_t mount_namespace; /* in which the GPU has that index */
	int32_t script; /* the process whose private holder this is, or 0 */
	int64_t client; /* -1 until it has held something */
	int64_t started; /* wall clock */
	int64_t busy_since; /* 0 between commands */
	uint64_t memories, channels, reservations, subscriptions;
	uint64_t video_bytes, system_bytes;
	uint64_t doorbells;
	char boot_id[BOOT_ID_SIZE];
	uint32_t was_logged_out; /* set as the holder dies of that */
};

/* In the file, one of these for each reservation follows the state file. */
struct saved_reservation {
	uint64_t id, bytes, channels;
	int64_t expires; /* wall clock; 0 for never */
	char engine[8], owner[64];
};

/* Counted across all of a user's holders, so that no id ever names two things. */
struct shared_ids {
	_Atomic uint64_t handles, reservations, clients;
	char boot_id[BOOT_ID_SIZE]; /* handles can run out, so they start anew with each boot */
};

/* From now on this process uses holders of its own, which end with it. */
void holders_make_private(void);
int32_t holders_owner(void);
uint64_t own_mount_namespace(void);

/* `suffix` is ".ledger" or ".sock". */
void holder_file_name(struct pci_address address, int32_t script, const char *suffix,
		      char name[HOLDER_NAME_SIZE]);
/* NULL on failure. */
struct shared_ids *shared_ids_map(int folder);

/* A holder that ended while it held objects. */
struct lost_holder {
	struct holder_state state;
	enum holder_end {
		HOLDER_KILLED,
		HOLDER_REBOOTED,
		HOLDER_CUT_OFF, /* its socket or folder was removed */
		HOLDER_LOGGED_OUT,
	} cause;
	int file;
	bool is_owed; /* nobody meant its reservations to end, so holder_states_take_owed() will
		       * give it
		       */
};

/* One command is told of each. */
typedef void on_holder_lost(const struct lost_holder *lost, void *context);
/* False after the last one. */
bool lost_holder_reservation(const struct lost_holder *lost, size_t index,
			     struct saved_reservation *out);
/* For a holder that nobody can reach any more: leaves a copy for the next command to tell of. */
void holder_state_leave_copy(int state_fd);
/* Gives each holder that `is_owed` to one command. The others wait until `remake` has returned. */
void holder_states_take_owed(int folder, on_holder_lost *remake, void *context);

/* Returns the locked and emptied state file, -EAGAIN if a holder has it, or another -errno. */
int holder_state_claim(int folder, struct pci_address address, int32_t script, on_holder_lost *tell,
		       void *context);
/* Reads those of running holders, in PCI order, and clears the others. Returns how many. */
size_t holder_states_read(int folder, struct holder_state *out, size_t capacity,
			  on_holder_lost *tell, void *context);
bool holder_state_is_of_this_version(const struct holder_state *state);
