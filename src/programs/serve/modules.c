// SPDX-License-Identifier: MIT
#include "programs/serve/modules.h"

#include <string.h>

#include "lib/base/parts.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/module.h"
#include "programs/serve/observations.h"
#include "programs/serve/server.h"

static const struct known_module {
	enum part part;
	const char *options[2]; /* any of them loads it */
} known[] = {
	{ PART_PUSH, { "otlp", "influx" } },
	{ PART_GRPC, { "grpc" } },
};

static const struct serve_module *loaded[COUNT(known)], *running[COUNT(known)];

static struct serve_host host = {
	.argument = server_argument,
	.say = say,
	.name = server.host_name,
	.note_rebuff = rebuff_note,
	.take_snapshot = observations_take_snapshot,
	.commands = commands,
	.call = remote_call,
	.reply_free = remote_reply_free,
	.stream_open = sample_stream_open,
	.stream_next = sample_stream_next,
	.stream_close = sample_stream_close,
};

static bool is_asked_for(const struct known_module *module)
{
	for (size_t i = 0; i < COUNT(module->options) && module->options[i]; i++)
		if (server_argument(module->options[i]).given)
			return true;
	return false;
}

static enum rmt_status load(size_t position, struct rmt_error *err)
{
	enum rmt_status status =
		part_load(known[position].part, "serve_module", (void **)&loaded[position], err);
	return status ? status : loaded[position]->prepare(&host, err);
}

enum rmt_status modules_load(struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	parts_set_program(server.rmtool);
	host.tls_certificate = credentials.tls_certificate;
	host.tls_key = credentials.tls_key;
	for (size_t i = 0; !status && i < COUNT(known); i++)
		if (is_asked_for(&known[i]))
			status = load(i, err);
	return status;
}

enum rmt_status modules_start(struct rmt_error *err)
{
	for (size_t i = 0; i < COUNT(known); i++) {
		enum rmt_status status = loaded[i] ? loaded[i]->start(err) : RMT_OK;
		if (status)
			return status;
		running[i] = loaded[i];
	}
	return RMT_OK;
}

void modules_put_counters(struct exposition *out)
{
	for (size_t i = 0; i < COUNT(running); i++) {
		struct module_counter counters[MODULE_MAX_COUNTERS];
		size_t count =
			running[i] && running[i]->counters ? running[i]->counters(counters) : 0;
		for (const struct module_counter *counter = counters; counter < counters + count;
		     counter++) {
			char labels[256] = "";
			if (counter == counters || strcmp(counter->name, counter[-1].name) != 0)
				exposition_begin(out, (struct family){ counter->name, counter->help,
								       text_ends_with(counter->name,
										      "_total") });
			if (counter->labels)
				text_format(labels, sizeof(labels), "%s,", counter->labels);
			exposition_put(out, SPELLED(labels), NO_LABELS, UNIT_NONE, counter->value);
		}
	}
}

void modules_stop(int64_t until)
{
	for (size_t i = 0; i < COUNT(running); i++)
		if (running[i])
			running[i]->stop(until);
}
