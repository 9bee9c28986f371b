// SPDX-License-Identifier: MIT
/*
 * RM frees a client's objects when its file closes, so a holder process stays for as long as there
 * are any: one for each user and GPU. In the user's state folder it has a socket and a state file.
 * Whoever has that file's lock is the holder. The file can be read even while the holder is stuck,
 * or after it was killed.
 */
#pragma once

#include "lib/gpu/inventory.h"
#include "lib/host/state_folder.h"

enum {
	HOLDER_NAME_SIZE = 64,
	MAX_HOLDERS = 256,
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
	uint32_t was_logged_out; /* the holder sets it as a logout ends it */
	uint8_t can_step_aside, could_not_return; /* see holder_aside.h */
};

/* The state file has one of these for each reservation, after the struct holder_state. */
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

struct holders {
	size_t count;
	struct holder_state states[MAX_HOLDERS];
};

/* Makes this process use holders of its own from now on, which end with it. */
void holders_make_private(void);
/* Returns this process's pid if its holders are private, and 0 if it shares the user's. */
int32_t holders_owner(void);
/* Returns the inode of this process's mount namespace, or 0 if that cannot be read. */
uint64_t own_mount_namespace(void);

/* Names a holder's file in the state folder. `suffix` is ".state" or ".sock". */
void holder_file_name(struct pci_address address, int32_t script, const char *suffix,
		      char name[HOLDER_NAME_SIZE]);
/* Maps the counters in the state folder, and makes them if need be. Returns NULL on failure. */
struct shared_ids *shared_ids_map(int folder);

/* A holder that ended while it held objects. */
struct lost_holder {
	struct holder_state state;
	enum holder_end {
		HOLDER_KILLED,
		HOLDER_REBOOTED,
		HOLDER_CUT_OFF, /* its socket or folder was removed */
		HOLDER_LOGGED_OUT,
		HOLDER_DISPLACED, /* it stepped aside, and could not return */
	} cause;
	int file;
	bool is_owed; /* nobody meant its reservations to end, so they are to be made again */
};

/* Is called for each lost holder, in only one of the processes that come across it. */
typedef void on_holder_lost(const struct lost_holder *lost, void *context);
/* Reads a lost holder's reservation by its position. Returns false past the last one. */
bool lost_holder_reservation(const struct lost_holder *lost, size_t index,
			     struct saved_reservation *out);
/* Copies the state of a holder whose socket has been removed, for the next front to tell of. */
void holder_state_leave_copy(int state_fd);
/* Calls `remake` for each lost holder that `is_owed`. Other fronts wait until it has returned. */
void holder_states_take_owed(int folder, on_holder_lost *remake, void *context);

/* Returns the locked and emptied state file, -EAGAIN if a holder has it, or another -errno. */
int holder_state_claim(int folder, struct pci_address address, int32_t script, on_holder_lost *tell,
		       void *context);
/* Reads the states of the running holders in PCI order, and clears those of holders that ended. */
void holders_read(int folder, struct holders *holders, on_holder_lost *tell, void *context);
/* Reads the state of any user's holder through /proc. Returns false if the process is none. */
bool holder_state_of_process(uint32_t pid, struct holder_state *state);
/* Returns whether all of the state could be read. Of another version's, only the start can. */
bool holder_state_is_of_this_version(const struct holder_state *state);
