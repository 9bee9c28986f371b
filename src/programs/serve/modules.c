// SPDX-License-Identifier: MIT
#include "programs/serve/modules.h"

#include "lib/base/parts.h"
#include "programs/serve/module.h"
#include "programs/serve/observations.h"
#include "programs/serve/server.h"

static const struct serve_module *modules[2];
static size_t loaded_count, running_count;

static struct serve_host host = {
	.options = &server.call,
	.sayf = sayf,
	.name = server.host_name,
	.note_rebuff = rebuff_note,
	.take_snapshot = observations_take_snapshot,
	.commands = commands,
	.call = remote_call,
	.stream_open = sample_stream_open,
	.stream_next = sample_stream_next,
	.stream_close = sample_stream_close,
};

static enum rmt_status load(enum part part, struct rmt_error *err)
{
	const struct serve_module **module = &modules[loaded_count++];
	enum rmt_status status = part_load(part, "serve_module", (void **)module, err);
	return status ? status : (*module)->prepare(&host, err);
}

enum rmt_status modules_load(struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	parts_set_program(server.rmtool);
	host.tls_certificate = credentials.tls_certificate;
	host.tls_key = credentials.tls_key;
	if (server_argument("otlp").given || server_argument("influx").given)
		status = load(PART_PUSH, err);
	if (!status && server_argument("grpc").given)
		status = load(PART_GRPC, err);
	return status;
}

enum rmt_status modules_start(struct rmt_error *err)
{
	for (; running_count < loaded_count; running_count++) {
		enum rmt_status status = modules[running_count]->start(err);
		if (status)
			return status;
	}
	return RMT_OK;
}

void modules_put_metrics(struct exposition *out)
{
	for (size_t i = 0; i < running_count; i++)
		if (modules[i]->put_metrics)
			modules[i]->put_metrics(out);
}

void modules_stop(int64_t until)
{
	for (size_t i = 0; i < running_count; i++)
		modules[i]->stop(until);
}
