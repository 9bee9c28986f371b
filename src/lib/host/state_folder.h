// SPDX-License-Identifier: MIT
/*
 * A private folder for each user on this host, for what must outlive a login. It is in /var/tmp,
 * which every shell, service and sudo finds alike; a home may be missing, locked at logout or
 * shared by many hosts. It can also outlive a reboot, so store host_boot_id() with what must not.
 * A simulated machine has folders of its own.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

#define STATE_DIR_VARIABLE "RMTOOL_STATE_DIR"

enum {
	BOOT_ID_SIZE = 40
};

/* Opens this user's folder. If it is absent, makes it with `create`, else RMT_ERR_NOT_FOUND. */
enum rmt_status state_folder_open(bool create, int *folder, struct rmt_error *err);
/* As state_folder_open(), for any user. Only root can open another user's folder. */
enum rmt_status state_folder_open_for(uid_t user, bool create, int *folder, struct rmt_error *err);
/*
 * Opens a plain file of the folder's owner, with the `flags` of open(). One that O_CREAT makes is
 * spared by systemd's cleaning of old files. Returns the descriptor, or a negative errno.
 */
int state_file_open(int folder, const char *name, int flags);
/* Keeps systemd's cleaning of old files away from another entry, such as a socket. */
void state_file_keep(int folder, const char *name);

/* Reads the kernel's id for this boot. It is empty if the kernel does not tell it. */
void host_boot_id(char id[BOOT_ID_SIZE]);
