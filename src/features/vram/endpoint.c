// SPDX-License-Identifier: MIT
#include "features/vram/endpoint.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/value.h"
#include "lib/host/state_folder.h"

enum rmt_status endpoint_of_path(const char *path, struct endpoint *out, struct rmt_error *err)
{
	*out = (struct endpoint){ .address.local.sun_family = AF_UNIX,
				  .size = sizeof(out->address.local) };
	const size_t room = sizeof(out->address.local.sun_path);
	if (!*path || strlen(path) >= room)
		return fail(err, RMT_ERR_ARGUMENT, "a socket's path must have from 1 to %zu bytes",
			    room - 1);
	text_copy(out->address.local.sun_path, room, path);
	text_copy(out->name, sizeof(out->name), path);
	return RMT_OK;
}

enum rmt_status endpoint_of_port(const char *text, struct endpoint *out, struct rmt_error *err)
{
	const char *colon = strrchr(text, ':');
	uint64_t number = 0;
	if (!colon || colon == text || strlen(text) >= sizeof(out->name) ||
	    parse_integer(colon + 1, &number, NULL) || number > UINT16_MAX)
		return fail(err, RMT_ERR_ARGUMENT, "'%.80s' is not like 127.0.0.1:10809", text);
	char host[sizeof(out->name)];
	int brackets = *text == '[' && colon[-1] == ']';
	text_format(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * brackets,
		    text + brackets);
	struct addrinfo *found = NULL;
	int code = getaddrinfo(host, formatted("%u", (unsigned)number).text,
			       &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
	if (code)
		return fail(err, RMT_ERR_NOT_FOUND, "cannot find %s: %s", host, gai_strerror(code));
	*out = (struct endpoint){ .size = found->ai_addrlen };
	memcpy(&out->address, found->ai_addr, found->ai_addrlen);
	text_copy(out->name, sizeof(out->name), text);
	freeaddrinfo(found);
	return RMT_OK;
}

enum rmt_status endpoint_of_default(bool create, struct endpoint *out, struct rmt_error *err)
{
	char path[PATH_MAX] = "";
	int folder = -1;
	enum rmt_status status = state_folder_open(create, &folder, err);
	if (status == RMT_ERR_NOT_FOUND && !create)
		return fail(err, status, "no disk is served; rmtool vram serve starts one");
	if (status)
		return status;
	bool is_named =
		readlink(formatted("/proc/self/fd/%d", folder).text, path, sizeof(path) - 1) > 0;
	close(folder);
	text_append(path, sizeof(path), "/vram.sock");
	return is_named ? endpoint_of_path(path, out, err)
			: fail(err, RMT_ERR_FAILED, "/proc is missing; give --socket");
}

static bool is_private_folder(const char *path)
{
	struct stat facts;
	return lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
	       !(facts.st_mode & (S_IWGRP | S_IWOTH));
}

/* After su, the variable names another user's folder. */
bool endpoint_link(const struct endpoint *endpoint, struct endpoint *link)
{
	const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
	char path[PATH_MAX];
	struct stat facts;
	if (!runtime || *runtime != '/' || !is_private_folder(runtime))
		return false;
	text_format(path, sizeof(path), "%s/rmtool", runtime);
	if (mkdir(path, S_IRWXU) != 0 && !is_private_folder(path))
		return false;
	text_append(path, sizeof(path), "/vram.sock");
	if (lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode))
		unlink(path);
	return endpoint_of_path(path, link, NULL) == RMT_OK && symlink(endpoint->name, path) == 0;
}

static bool is_local(const struct endpoint *endpoint)
{
	return endpoint->address.any.sa_family == AF_UNIX;
}

static bool is_abandoned(const struct endpoint *endpoint)
{
	struct stat facts;
	if (!is_local(endpoint) || lstat(endpoint->name, &facts) != 0 || !S_ISSOCK(facts.st_mode))
		return false;
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (probe < 0)
		return false;
	bool is_refused = connect(probe, &endpoint->address.any, endpoint->size) != 0 &&
			  errno == ECONNREFUSED;
	close(probe);
	return is_refused;
}

/* Port 0 lets the kernel choose. */
static void learn_port(struct endpoint *endpoint, int listener)
{
	char host[INET6_ADDRSTRLEN + 32];
	char port[8];
	if (getsockname(listener, &endpoint->address.any, &endpoint->size) == 0 &&
	    getnameinfo(&endpoint->address.any, endpoint->size, host, sizeof(host), port,
			sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		text_format(endpoint->name, sizeof(endpoint->name),
			    strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

enum rmt_status endpoint_listen(struct endpoint *endpoint, int *listener, struct rmt_error *err)
{
	if (is_abandoned(endpoint))
		endpoint_remove(endpoint);
	int fd = socket(endpoint->address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return fail_errno(err, errno, "cannot listen on %s", endpoint->name);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	mode_t mask = umask(S_IXUSR | S_IRWXG | S_IRWXO);
	bool is_bound = bind(fd, &endpoint->address.any, endpoint->size) == 0;
	umask(mask);
	if (!is_bound || listen(fd, SOMAXCONN) != 0) {
		int error = errno;
		close(fd);
		return error == EADDRINUSE
			       ? fail(err, RMT_ERR_FAILED, "%s is in use; choose another",
				      endpoint->name)
			       : fail_errno(err, error, "cannot listen on %s", endpoint->name);
	}
	if (!is_local(endpoint))
		learn_port(endpoint, fd);
	*listener = fd;
	return RMT_OK;
}

void endpoint_remove(const struct endpoint *endpoint)
{
	if (is_local(endpoint))
		unlink(endpoint->name);
}

void endpoint_spell(const struct endpoint *endpoint, char *uri, char *arguments, size_t size)
{
	const char *name = endpoint->name;
	if (!is_local(endpoint)) {
		const char *colon = strrchr(name, ':');
		int brackets = *name == '[';
		text_format(uri, size, "'nbd://%s'", name);
		text_format(arguments, size, "%.*s %s", (int)(colon - name) - 2 * brackets,
			    name + brackets, colon + 1);
		return;
	}
	text_copy(uri, size, "'nbd+unix:///?socket=");
	text_copy(arguments, size, "-unix '");
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		text_append(uri, size, isalnum(*at) || strchr("/._-", *at) ? "%c" : "%%%02X", *at);
		text_append(arguments, size, *at == '\'' ? "'\\'%c" : "%c", *at);
	}
	text_append(uri, size, "'");
	text_append(arguments, size, "'");
}
