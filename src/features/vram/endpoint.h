// SPDX-License-Identifier: MIT
/* Where a disk listens: a Unix socket, or a TCP port. */
#pragma once

#include <netdb.h>
#include <sys/un.h>

#include "lib/base/error.h"

struct endpoint {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_storage storage;
	} address;
	socklen_t size;
	char name[128]; /* the path, or HOST:PORT */
};

enum rmt_status endpoint_of_path(const char *path, struct endpoint *out, struct rmt_error *err);
/* Parses a TCP address, written HOST:PORT or [HOST]:PORT. */
enum rmt_status endpoint_of_port(const char *text, struct endpoint *out, struct rmt_error *err);
/* The default socket is in the state folder, so that it outlives the login. */
enum rmt_status endpoint_of_default(bool create, struct endpoint *out, struct rmt_error *err);
/* Links to the default socket from the runtime folder, where clients look. False without one. */
bool endpoint_link(const struct endpoint *endpoint, struct endpoint *link);
/* Opens the listener. A Unix socket is for this user alone, and replaces a dead server's. */
enum rmt_status endpoint_listen(struct endpoint *endpoint, int *listener, struct rmt_error *err);
void endpoint_remove(const struct endpoint *endpoint);
/* Spells the endpoint for a shell: as a quoted NBD URI, and as arguments for nbd-client. */
void endpoint_spell(const struct endpoint *endpoint, char *uri, char *arguments, size_t size);
