// SPDX-License-Identifier: MIT
#include "runtime/holder/policy_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/host/state_folder.h"

#define LOCK_NAME "policy.lock"

enum rmt_status policy_lock_take(int *lock, struct rmt_error *err)
{
	int folder = -1;
	enum rmt_status status = state_folder_open(true, &folder, err);
	if (status)
		return status;
	*lock = state_file_open(folder, LOCK_NAME, O_RDWR | O_CREAT);
	close(folder);
	if (*lock < 0)
		return fail_errno(err, -*lock, "cannot open " LOCK_NAME);
	if (fcntl(*lock, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0)
		return RMT_OK;
	if (errno != EAGAIN && errno != EACCES)
		return fail_errno(err, errno, "cannot lock " LOCK_NAME);
	return fail(
		err, RMT_ERR_FAILED,
		"this user already runs a policy; add the rules to its file, and send it SIGHUP");
}

pid_t policy_lock_owner(int state_folder)
{
	struct flock lock = { .l_type = F_WRLCK };
	int file = state_file_open(state_folder, LOCK_NAME, O_RDONLY);
	if (file < 0)
		return 0;
	bool is_locked = fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	close(file);
	return is_locked ? lock.l_pid : 0;
}
