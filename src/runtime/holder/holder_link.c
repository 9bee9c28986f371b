// SPDX-License-Identifier: MIT
#include "runtime/holder/holder_link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptors.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/loss.h"
#include "runtime/holder/wire.h"

#define RETRY_PAUSE MILLISECOND

/* Through the folder's descriptor, since a socket's path has only 107 bytes. */
static int open_socket(const struct link_request *request, bool listens)
{
	struct sockaddr_un address = { AF_UNIX };
	char name[HOLDER_NAME_SIZE];
	holder_file_name(request->gpu->address, holders_owner(), ".sock", name);
	text_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
		    request->folder, name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	if (listens ? !bind(fd, generic, sizeof(address)) && !listen(fd, SOMAXCONN)
		    : !connect(fd, generic, sizeof(address))) {
		if (listens)
			state_file_keep(request->folder, name);
		return fd;
	}
	int errnum = errno;
	close(fd);
	return -errnum;
}

static _Noreturn void become_holder(const char *program, int socket, int state, int folder)
{
	int kept[] = { socket, state, folder };
	sigset_t none;
	setsid();
	if (chdir("/") != 0 || fork() != 0)
		_exit(0);
	for (size_t i = 0; i < COUNT(kept); i++)
		kept[i] = fcntl(kept[i], F_DUPFD, HOLDER_FOLDER_FD + 1);
	for (size_t i = 0; i < COUNT(kept); i++)
		dup2(kept[i], HOLDER_SOCKET_FD + (int)i);
	drop_descriptors(HOLDER_FOLDER_FD + 1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGTERM, SIG_DFL);
	/* It has no terminal, so this would be a `pkill -HUP rmtool` that was meant for a policy.
	 */
	signal(SIGHUP, SIG_IGN);
	execl(program, "rmtool", "holder", (char *)NULL);
	_exit(1);
}

/* Our own connection is queued before the holder runs, so it cannot find itself idle and go. */
static enum rmt_status start(const struct link_request *request, int state_fd, int *socket,
			     struct rmt_error *err)
{
	struct holder_state state = { .version = RMTOOL_VERSION,
				      .gpu = *request->gpu,
				      .mount_namespace = own_mount_namespace(),
				      .script = holders_owner(),
				      .client = -1,
				      .started = clock_wall() };
	char program[PATH_MAX];
	host_boot_id(state.boot_id);
	errno = ENOSPC;
	bool is_ready = pwrite(state_fd, &state, sizeof(state), 0) == sizeof(state) &&
			realpath("/proc/self/exe", program);
	int listener = is_ready ? open_socket(request, true) : -errno;
	*socket = listener < 0 ? listener : open_socket(request, false);
	pid_t child = *socket < 0 ? -1 : fork();
	if (child == 0)
		become_holder(program, listener, state_fd, request->folder);
	int errnum = *socket < 0 ? -*socket : errno;
	if (listener >= 0)
		close(listener);
	if (child > 0) {
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		return RMT_OK;
	}
	if (*socket >= 0)
		close(*socket);
	return fail(err, RMT_ERR_FAILED, "cannot start a holder: %s", strerror(errnum));
}

enum rmt_status holder_link(const struct link_request *request, int *socket, struct rmt_error *err)
{
	int64_t until = clock_now() + request->caller->limits.start;
	while ((*socket = open_socket(request, false)) < 0) {
		int state =
			holder_state_claim(request->folder, request->gpu->address, holders_owner(),
					   tell_of_lost_holder, request->caller);
		if (state >= 0) {
			enum rmt_status status =
				request->may_start ? start(request, state, socket, err)
						   : fail(err, RMT_ERR_NOT_FOUND,
							  "rmtool holds no such object on it, nor "
							  "any other; see rmtool resserve status");
			close(state);
			return status;
		}
		if (state != -EAGAIN)
			return fail(err, RMT_ERR_FAILED, "cannot open its holder's state file: %s",
				    strerror(-state));
		if (clock_now() > until)
			return fail(err, RMT_ERR_TIMEOUT, "its holder neither answers nor ends%s",
				    request->caller->omits_advice
					    ? ""
					    : "; see rmtool resserve status, and look for Xid in "
					      "the kernel log");
		clock_sleep_until(clock_now() + RETRY_PAUSE);
	}
	if (wire_peer_is_own_user(*socket))
		return RMT_OK;
	close(*socket);
	return fail(err, RMT_ERR_NO_PERMISSION, "another user listens on its holder's socket");
}
