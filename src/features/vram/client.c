// SPDX-License-Identifier: MIT
#include "features/vram/client.h"

#include <dlfcn.h>
#include <errno.h>
#include <libnbd.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

/* clang-format off */
#define FUNCTIONS(X) \
	X(nbd_create) X(nbd_close) X(nbd_set_full_info) X(nbd_aio_connect) X(nbd_aio_is_connecting) \
	X(nbd_aio_is_ready) X(nbd_poll) X(nbd_get_export_description) X(nbd_aio_disconnect) \
	X(nbd_aio_get_fd) X(nbd_get_errno)
/* clang-format on */

#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct {
	FUNCTIONS(DECLARE)
} library;

/* libnbd brings TLS and XML with it, which would slow the start of every other command. */
static bool load(void)
{
	void *handle = dlopen("libnbd.so.0", RTLD_NOW);
	bool is_whole = handle;
#define LOOK_UP(name) is_whole = is_whole && (library.name = dlsym(handle, #name));
	FUNCTIONS(LOOK_UP)
	return is_whole;
}

static void take_pair(struct disk_facts *facts, const char *name, const char *value)
{
	static const char *const names[] = { DISK_COUNTERS(COUNTER_NAME) };
	if (strcmp(name, "backend") == 0)
		text_copy(facts->backend, sizeof(facts->backend), value);
	else if (strcmp(name, "device") == 0)
		text_copy(facts->device, sizeof(facts->device), value);
	else if (strcmp(name, "swap") == 0)
		facts->is_swap = *value == '1';
	for (size_t i = 0; i < COUNT(names); i++)
		if (strcmp(name, names[i]) == 0)
			facts->has_count[i] = !parse_integer(value, &facts->counts[i], NULL);
}

static bool parse_description(char *rest, struct disk_facts *facts)
{
	*facts = (struct disk_facts){ 0 };
	if (!rest || strcmp(strsep(&rest, " "), DESCRIPTION_MARK) != 0)
		return false;
	while (rest) {
		const char *name = strsep(&rest, "=");
		if (rest)
			take_pair(facts, name, strsep(&rest, strcmp(name, "device") ? " " : ""));
	}
	return true;
}

/* The server's first word goes before `stop_fd`: one that speaks may have other clients. */
static bool is_called_off(struct nbd_handle *nbd, int stop_fd, int64_t patience)
{
	struct pollfd ends[] = { { library.nbd_aio_get_fd(nbd), POLLIN }, { stop_fd, POLLIN } };
	return TEMP_FAILURE_RETRY(poll(ends, COUNT(ends), (int)(patience / MILLISECOND))) > 0 &&
	       !ends[0].revents;
}

static enum rmt_status shake_hands(struct nbd_handle *nbd, const struct endpoint *endpoint,
				   int64_t patience, int stop_fd, struct rmt_error *err)
{
	int64_t until = clock_now() + patience;
	library.nbd_set_full_info(nbd, true);
	int result = library.nbd_aio_connect(nbd, &endpoint->address.any, endpoint->size);
	if (result >= 0 && stop_fd >= 0 && is_called_off(nbd, stop_fd, patience))
		return fail(err, RMT_ERR_FAILED, "stopped waiting for the disk at %s",
			    endpoint->name);
	while (result >= 0 && library.nbd_aio_is_connecting(nbd)) {
		int64_t left = until - clock_now();
		if (left <= 0)
			return fail(err, RMT_ERR_TIMEOUT, "the disk at %s did not answer within %s",
				    endpoint->name, duration_text(patience).text);
		result = library.nbd_poll(nbd, (int)(left / MILLISECOND) + 1);
	}
	if (library.nbd_aio_is_ready(nbd))
		return RMT_OK;
	int error = library.nbd_get_errno();
	if (error == ENOENT || error == ECONNREFUSED)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "no disk is served at %s; rmtool vram serve starts one",
			    endpoint->name);
	return fail_errno(err, error ? error : EPROTO, "cannot talk NBD to %s", endpoint->name);
}

enum rmt_status disk_ask(const struct endpoint *endpoint, int64_t patience, int stop_fd,
			 struct disk_facts *facts, struct rmt_error *err)
{
	if (!load())
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "libnbd is missing; install the package rmtool-disk, or libnbd0");
	struct nbd_handle *nbd = library.nbd_create();
	if (!nbd)
		return fail_no_memory(err);
	enum rmt_status status = shake_hands(nbd, endpoint, patience, stop_fd, err);
	if (!status) {
		char *description = library.nbd_get_export_description(nbd);
		if (!parse_description(description, facts))
			status = fail(err, RMT_ERR_NOT_SUPPORTED,
				      "the disk at %s is not one of rmtool's", endpoint->name);
		free(description);
		library.nbd_aio_disconnect(nbd, 0);
	}
	library.nbd_close(nbd);
	return status;
}
