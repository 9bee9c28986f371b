// SPDX-License-Identifier: MIT
#include "runtime/worker/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *read_to_end(int fd)
{
	FILE *stream = fdopen(fd, "r");
	char *text = NULL;
	size_t size = 0;
	if (!stream) {
		close(fd);
		return NULL;
	}
	if (getdelim(&text, &size, '\0', stream) < 0) {
		free(text);
		text = calloc(1, 1);
	}
	fclose(stream);
	return text;
}

enum rmt_status capture_output(const char *const *command, char **output, struct rmt_error *err)
{
	int ends[2];
	*output = NULL;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, RMT_ERR_FAILED, "cannot make a pipe: %s", strerror(errno));
	posix_spawn_file_actions_t actions;
	pid_t pid = 0;
	int wait_status = 0;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	int errnum =
		posix_spawnp(&pid, command[0], &actions, NULL, (char *const *)command, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	char *text = read_to_end(ends[0]);
	if (!errnum)
		TEMP_FAILURE_RETRY(waitpid(pid, &wait_status, 0));
	if (!errnum && text && !wait_status) {
		*output = text;
		return RMT_OK;
	}
	error_set(err, RMT_ERR_FAILED, "%.200s failed: %.*s", command[0],
		  text ? (int)strcspn(text, "\n") : 0, text ? text : "");
	free(text);
	return errnum ? fail_errno(err, errnum, "cannot run %.200s", command[0]) : RMT_ERR_FAILED;
}
