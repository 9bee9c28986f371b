// SPDX-License-Identifier: MIT
/* Linked into a copy of the server, this answers every scrape with one static body. */
#include <pthread.h>

#include "programs/serve/metrics/metrics.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
enum rmt_status __real_metrics_render(struct body *out, struct rmt_error *err);
enum rmt_status __wrap_metrics_render(struct body *out, struct rmt_error *err);
void __wrap_metrics_free(void *bytes);

static struct body frozen;

static void freeze(void)
{
	__real_metrics_render(&frozen, NULL);
}

enum rmt_status __wrap_metrics_render(struct body *out, struct rmt_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, freeze);
	*out = frozen;
	return frozen.bytes ? RMT_OK : fail(err, RMT_ERR_FAILED, "there is no body to keep");
}

void __wrap_metrics_free(void *bytes)
{
	(void)bytes;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
