// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "commands/disk/vram.h"
#include "features/vram/server.h"
#include "features/vram/settings.h"
#include "lib/base/output_stream.h"
#include "lib/base/parts.h"
#include "lib/base/text.h"
#include "lib/base/value.h"

static void add_device(struct rows *rows, const struct backend_type *backend, size_t index,
		       const struct device_facts *facts)
{
	struct row *row = rows_add(rows);
	enum rmt_gap gap = facts->is_available ? RMT_GAP_ASLEEP : RMT_GAP_READ_ERROR;
	row_set_text(rows, row, "backend", backend->name);
	row_set(rows, row, "device", index);
	row_set_text(rows, row, "vendor", facts->vendor);
	row_set(rows, row, "available", facts->is_available);
	row_set_text_or_gap(rows, row, "name", facts->name, *facts->name ? RMT_GAP_NONE : gap);
	row_set_or_gap(rows, row, "memory_bytes", facts->memory_size,
		       facts->memory_size ? RMT_GAP_NONE : gap);
	if (facts->memory_size)
		row_set(rows, row, "shares_system_memory", facts->shares_system_memory);
}

enum rmt_status vram_devices(struct invocation *call, struct rmt_error *err)
{
	const struct backend_type *const backends[] = { &opencl_backend, &rm_backend };
	const char *chosen = argument_named(call, "backend").text;
	for (size_t i = 0; i < COUNT(backends); i++) {
		struct device_list list;
		if (chosen && strcmp(chosen, backends[i]->name) != 0)
			continue;
		enum rmt_status status = devices_list(backends[i], &list, err);
		/* Most machines have no NVIDIA GPU for `rm`; OpenCL then only lists none. */
		bool lacks_gpu = backends[i] == &rm_backend &&
				 (status == RMT_ERR_NO_DRIVER || status == RMT_ERR_NOT_FOUND);
		if (status && (chosen || !lacks_gpu))
			complain(call, NULL, err);
		for (size_t device = 0; device < list.count; device++)
			add_device(&call->rows, backends[i], device, &list.devices[device]);
	}
	if (call->rows.count || call->caller.worst)
		return RMT_OK;
	return fail(err, RMT_ERR_NO_DRIVER, "there is no OpenCL device%s; check with clinfo",
		    chosen ? "" : " and no NVIDIA GPU");
}

static enum rmt_status choose_endpoint(const struct invocation *call, bool create,
				       struct endpoint *out, struct rmt_error *err)
{
	const char *path = argument_named(call, "socket").text;
	const char *port = argument_named(call, "listen").text;
	if (path && port)
		return fail(err, RMT_ERR_ARGUMENT, "give --socket or --listen, not both");
	if (port)
		return endpoint_of_port(port, out, err);
	return path ? endpoint_of_path(path, out, err) : endpoint_of_default(create, out, err);
}

enum rmt_status vram_stats(struct invocation *call, struct rmt_error *err)
{
	static const char *const names[] = { DISK_COUNTERS(COUNTER_NAME) };
	struct endpoint endpoint;
	struct disk_facts facts;
	if (choose_endpoint(call, false, &endpoint, err) ||
	    disk_ask(&endpoint, call->caller.limits.answer, -1, &facts, err))
		return err->status;
	struct row *row = rows_add(&call->rows);
	row_set_text(&call->rows, row, "socket", endpoint.name);
	row_set_text(&call->rows, row, "backend", facts.backend);
	row_set_text(&call->rows, row, "device_name", facts.device);
	row_set(&call->rows, row, "swap", facts.is_swap);
	for (size_t i = 0; i < COUNT(names); i++)
		if (facts.has_count[i])
			row_set(&call->rows, row, names[i], facts.counts[i]);
	return RMT_OK;
}

struct parameters {
	char texts[MAX_PARAMETERS][320];
	const char *list[MAX_PARAMETERS + 1];
};

/* Checked here first, because nbdkit has only one exit status for every failure. */
static enum rmt_status gather_parameters(const struct invocation *call, struct parameters *out,
					 struct rmt_error *err)
{
	struct settings settings = default_settings;
	size_t count = 0;
	for (const struct command_option *const *each = call->command->options; *each; each++) {
		const char *name = (*each)->name;
		struct argument given = argument(call, *each);
		char number[24];
		if (!given.given || strcmp(name, "socket") == 0 || strcmp(name, "listen") == 0)
			continue;
		text_format(number, sizeof(number), "%" PRIu64, given.number);
		bool is_word = (*each)->type == OPTION_TEXT || (*each)->type == OPTION_CHOICE;
		const char *value = is_word ? given.text : number;
		if (settings_set(&settings, name, value, err))
			return err->status;
		text_format(out->texts[count], sizeof(out->texts[count]), "%s=%s", name, value);
		out->list[count] = out->texts[count];
		count++;
	}
	out->list[count] = NULL;
	return settings_settle(&settings, false, err);
}

static void print_instructions(const struct disk_server *server, const struct endpoint *endpoint)
{
	char uri[512];
	char arguments[512];
	char texts[2][4 * sizeof(arguments)];
	endpoint_spell(endpoint, uri, arguments, sizeof(uri));
	text_printable(texts[0], sizeof(texts[0]), server->facts.device);
	text_printable(texts[1], sizeof(texts[1]), arguments);
	if (!output_await_room(fileno(stdout)))
		return;
	printf("Serving %s on %s. The contents end with this process.\n"
	       "As a block device:  sudo modprobe nbd; sudo nbd-client %s /dev/nbd0%s\n"
	       "As a file:          mkdir -p vram; nbdfuse vram/disk %s\n",
	       size_text(server->facts.counts[COUNT_SIZE]).text, texts[0], texts[1],
	       server->facts.is_swap ? " -swap" : "", uri);
	fflush(stdout);
}

enum rmt_status vram_serve(struct invocation *call, struct rmt_error *err)
{
	struct parameters parameters;
	struct disk_server server = { 0 };
	if (part_find(PART_DISK, server.plugin, err) ||
	    choose_endpoint(call, true, &server.endpoint, err) ||
	    gather_parameters(call, &parameters, err))
		return err->status;
	enum rmt_status status =
		server_start(&server, parameters.list, argument_named(call, "swap").given, err);
	if (!status && !server.was_stopped) {
		struct endpoint link;
		bool listens = argument_named(call, "listen").given;
		bool has_link = !listens && !argument_named(call, "socket").given &&
				endpoint_link(&server.endpoint, &link);
		if (listens)
			remark(call, NULL, "whoever reaches this port can read and write the disk");
		print_instructions(&server, has_link ? &link : &server.endpoint);
		status = server_attend(&server, call->front->say, err);
		if (has_link)
			endpoint_remove(&link);
	}
	if (!server.has_said_why)
		return status;
	call->caller.worst = status;
	return RMT_OK;
}
