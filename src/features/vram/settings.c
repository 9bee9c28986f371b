// SPDX-License-Identifier: MIT
#include "features/vram/settings.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "features/vram/store.h"
#include "lib/base/text.h"
#include "lib/base/value.h"
#include "runtime/worker/worker_call.h"

#define SIZE_UNIT (64 * KIB)

#define SWAP_PATIENCE (120 * SECOND) /* taking all of a large card's memory is slow */
#define PATIENCE (30 * SECOND)

const struct settings default_settings = { &opencl_backend, "0", .options.queues = 4 };

/* The words that nbdkit itself takes. */
static enum rmt_status parse_flag(const char *text, bool *flag, struct rmt_error *err)
{
	static const char *const words[] = { "0",  "1",	  "false", "true", "f",	  "t",
					     "no", "yes", "n",	   "y",	   "off", "on" };
	for (size_t i = 0; i < COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*flag = i % 2;
			return RMT_OK;
		}
	}
	return fail(err, RMT_ERR_ARGUMENT, "'%.80s' is neither true nor false", text);
}

/* nbdkit's sizes may also count sectors. */
static enum rmt_status parse_disk_size(const char *text, uint64_t *size, struct rmt_error *err)
{
	size_t digits = strspn(text, "0123456789");
	if (!digits || digits > 15 || strcasecmp(text + digits, "s") != 0)
		return parse_size(text, size, err);
	*size = strtoull(text, NULL, 10) * 512;
	return RMT_OK;
}

static enum rmt_status set_queues(struct settings *settings, const char *value,
				  struct rmt_error *err)
{
	uint64_t queues = 0;
	if (parse_integer(value, &queues, NULL) || !queues || queues > MAX_QUEUES)
		return fail(err, RMT_ERR_ARGUMENT, "'%.80s' is not from 1 to %d", value,
			    MAX_QUEUES);
	settings->options.queues = queues;
	return RMT_OK;
}

static enum rmt_status set_backend(struct settings *settings, const char *value,
				   struct rmt_error *err)
{
	settings->backend = strcmp(value, rm_backend.name) == 0 ? &rm_backend : &opencl_backend;
	return strcmp(value, settings->backend->name) == 0
		       ? RMT_OK
		       : fail(err, RMT_ERR_ARGUMENT, "'%.80s' is neither opencl nor rm", value);
}

static enum rmt_status set_device(struct settings *settings, const char *value,
				  struct rmt_error *err)
{
	text_copy(settings->device, sizeof(settings->device), value);
	return *value && strlen(value) < sizeof(settings->device)
		       ? RMT_OK
		       : fail(err, RMT_ERR_ARGUMENT, "give a device's name or number");
}

static enum rmt_status set_size(struct settings *settings, const char *value, struct rmt_error *err)
{
	settings->has_size = true;
	return parse_disk_size(value, &settings->size, err);
}

static enum rmt_status set_headroom(struct settings *settings, const char *value,
				    struct rmt_error *err)
{
	return parse_disk_size(value, &settings->options.headroom, err);
}

enum rmt_status settings_set(struct settings *settings, const char *key, const char *value,
			     struct rmt_error *err)
{
	const struct {
		const char *key;
		enum rmt_status (*set)(struct settings *, const char *, struct rmt_error *);
		bool *flag;
	} parameters[] = {
		{ "size", set_size },
		{ "device", set_device },
		{ "backend", set_backend },
		{ "headroom", set_headroom },
		{ "queues", set_queues },
		{ "swap", NULL, &settings->is_swap },
		{ "serial", NULL, &settings->is_serial },
		{ "staging", NULL, &settings->options.stages },
		{ "untested-driver", NULL, &settings->options.allows_untested_driver },
	};
	struct text_nearest nearest = { .typed = key };
	for (size_t i = 0; i < COUNT(parameters); i++) {
		struct rmt_error cause;
		text_nearest_offer(&nearest, parameters[i].key);
		if (strcmp(key, parameters[i].key) != 0)
			continue;
		if (parameters[i].set ? parameters[i].set(settings, value, &cause)
				      : parse_flag(value, parameters[i].flag, &cause))
			return fail(err, RMT_ERR_ARGUMENT, "%s: %s", key, cause.message);
		return RMT_OK;
	}
	return fail(err, RMT_ERR_ARGUMENT, "unknown parameter '%.80s'%s", key,
		    text_suggestion(&nearest, "--help lists them").text);
}

struct device_query {
	struct settings settings;
	bool tries;
};

static bool names_device(const char *text, const struct device_facts *facts)
{
	struct pci_address address;
	return strcmp(text, facts->name) == 0 || strcasecmp(text, facts->uuid) == 0 ||
	       (parse_pci_address(text, &address) &&
		strcmp(pci_name(address).text, facts->address) == 0);
}

static enum rmt_status choose_device(struct settings *settings, const struct device_list *list,
				     struct rmt_error *err)
{
	const char *text = settings->device;
	uint64_t index = 0;
	if (!list->count)
		return fail(err, RMT_ERR_NO_DRIVER,
			    "there is no OpenCL device; check the driver with clinfo, or try "
			    "backend=rm");
	if (parse_integer(text, &index, NULL) != RMT_OK)
		for (index = 0; index < list->count && !names_device(text, &list->devices[index]);)
			index++;
	if (index >= list->count)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "there is no %s device '%.120s'; rmtool vram devices, or nbdkit rmvram "
			    "--dump-plugin, lists them",
			    settings->backend->name, text);
	settings->options.device = index;
	settings->facts = list->devices[index];
	return settings->backend->measure ? settings->backend->measure(index, &settings->facts, err)
					  : RMT_OK;
}

static enum rmt_status choose_size(struct settings *settings, struct rmt_error *err)
{
	uint64_t memory = settings->facts.memory_size;
	uint64_t headroom = settings->options.headroom;
	if (!settings->has_size && settings->is_swap)
		return fail(err, RMT_ERR_ARGUMENT,
			    "swap takes all its memory at once; give a size");
	uint64_t most = round_down(MIN(memory - MIN(headroom, memory), MAX_DISK_SIZE), SIZE_UNIT);
	if (headroom >= memory && headroom)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a headroom of %s leaves nothing of the device's %s",
			    size_text(headroom).text, size_text(memory).text);
	if (settings->size > most)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a size of %s is more than the device's %s%s%s; the most is %llu bytes",
			    size_text(settings->size).text, size_text(memory).text,
			    headroom ? ", less a headroom of " : "",
			    headroom ? size_text(headroom).text : "", (unsigned long long)most);
	settings->size = settings->has_size ? round_up(settings->size, SIZE_UNIT) : most;
	return RMT_OK;
}

static enum rmt_status try_out(const struct settings *settings, struct rmt_error *err)
{
	struct backend *backend = NULL;
	struct store store;
	enum rmt_status status = settings->backend->open(&settings->options, &backend, err);
	if (status)
		return status;
	status = store_open(&store, backend, settings->options.queues, settings->size,
			    settings->is_swap, err);
	store_close(&store);
	backend->type->close(backend);
	return status;
}

static enum rmt_status settle(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct device_query *query = args->context;
	struct settings *settings = args->result;
	struct device_list list = { 0 };
	*settings = query->settings;
	if (settings->backend->list(&list, err) || choose_device(settings, &list, err) ||
	    choose_size(settings, err))
		return err->status;
	return query->tries ? try_out(settings, err) : RMT_OK;
}

static enum rmt_status survey(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct device_query *query = args->context;
	const struct backend_type *backend = query->settings.backend;
	struct device_list *list = args->result;
	enum rmt_status status = backend->list(list, err);
	for (size_t i = 0; backend->measure && i < list->count; i++) {
		struct device_facts *facts = &list->devices[i];
		/* One without a name is asleep. */
		if (facts->is_available && *facts->name)
			facts->is_available = backend->measure(i, facts, NULL) == RMT_OK;
	}
	return status;
}

/* Copies the worker's result to `out`, unless the worker crashed or hung. */
static enum rmt_status ask_worker(const struct worker_call_kind *kind,
				  const struct device_query *query, void *out,
				  struct rmt_error *err)
{
	const struct time_limits limits = { query->settings.is_swap ? SWAP_PATIENCE : PATIENCE };
	struct worker_call worker = { 0 };
	/* In the plugin SIGCHLD is nbdkit's, and our handler's code may be unloaded. */
	struct sigaction inherited;
	sigaction(SIGCHLD, NULL, &inherited);
	if (!worker_call_start(&worker, kind, query, limits, err)) {
		worker_call_wait(&worker);
		const void *result = worker_call_reply(&worker, 0, err);
		if (result)
			memcpy(out, result, kind->result_size);
		else
			error_set(err, err->status,
				  "the %s driver %s while it was being tried; see the kernel log",
				  query->settings.backend->name,
				  err->status == RMT_ERR_TIMEOUT ? "hung" : "crashed");
		worker_call_free(&worker);
	}
	sigaction(SIGCHLD, &inherited, NULL);
	return err->status;
}

enum rmt_status settings_settle(struct settings *settings, bool tries, struct rmt_error *err)
{
	/* The device's memory must be free again before the disk takes it. */
	static const struct worker_call_kind kind = { settle, sizeof(*settings),
						      .awaits_exit = true };
	return ask_worker(&kind, &(struct device_query){ *settings, tries }, settings, err);
}

enum rmt_status devices_list(const struct backend_type *backend, struct device_list *list,
			     struct rmt_error *err)
{
	static const struct worker_call_kind kind = { survey, sizeof(*list) };
	list->count = 0;
	return ask_worker(&kind, &(struct device_query){ { backend } }, list, err);
}
