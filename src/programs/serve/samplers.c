// SPDX-License-Identifier: MIT
#include "programs/serve/samplers.h"

#include <errno.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "lib/host/files.h"
#include "lib/host/module.h"
#include "programs/serve/observations.h"
#include "programs/serve/runner.h"
#include "programs/serve/server.h"

#define LOOK_PERIOD (2 * SECOND)
#define LOG_PATIENCE (100 * MILLISECOND)

static int64_t duration_of(const struct command_option *option)
{
	return (int64_t)argument(&server.call, option).number;
}

static uint64_t hash_text(const char *text)
{
	uint64_t hash = 0;
	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	return hash;
}

static bool add_name(const char *name, void *sum)
{
	*(uint64_t *)sum += hash_text(name);
	return true;
}

static bool add_node(const char *name, void *sum)
{
	return !text_starts_with(name, "nvidia") ||
	       strspn(name + strlen("nvidia"), "0123456789") == 0 || add_name(name, sum);
}

/*
 * Changes when GPUs come or go. Unlike a scan it cannot hang, and keeps no GPU from sleeping. It
 * stays as it was while no descriptor can be had.
 */
static uint64_t take_fingerprint(uint64_t last)
{
	char version[64] = "";
	rm_module_version(version, sizeof(version));
	uint64_t sum = hash_text(version) + module_find();
	host_list("/proc/driver/nvidia/gpus", add_name, &sum);
	int result = host_list("/dev", add_node, &sum);
	return result == -EMFILE || result == -ENFILE ? last : sum;
}

static enum rmt_status scan_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	struct inventory *inventory = args->result;
	const char *devices = argument(&server.call, &device_option).text;
	struct selector selector = { 0 };
	if (devices)
		selector_parse(devices, &selector, NULL);
	enum rmt_status status = inventory_scan(inventory, err);
	if (status) {
		inventory->count = 0;
		if (state_of_status(status) != RMT_STATE_OK)
			inventory_from_host(inventory, state_of_status(status));
	} else if (!inventory->has_rm || selector_needs_uuids(&selector)) {
		/* An old driver tells which node is whose only in procfs. */
		for (size_t i = 0; i < inventory->count; i++)
			if (inventory->gpus[i].state != RMT_STATE_ASLEEP)
				gpu_identify(&inventory->gpus[i]);
		inventory_number(inventory);
	}
	return status;
}

static void stop_monitor(struct samplers *samplers)
{
	if (!samplers->monitor.store)
		return;
	monitor_stop(&samplers->monitor);
	samplers->patience = clock_now() + duration_of(&deadline_option);
}

/* A GPU that --device names may be away for now, and the others are served meanwhile. */
static uint32_t choose(const struct inventory *inventory, struct rmt_error *err)
{
	const char *devices = argument(&server.call, &device_option).text;
	struct selector selector;
	struct selector one = { .count = 1 };
	uint32_t chosen = 0;
	if (inventory_require_gpu(inventory, err))
		return 0;
	if (!inventory->has_rm && argument(&server.call, &source_option).number == RMT_SOURCES_RM)
		error_set(err, RMT_ERR_NOT_SUPPORTED,
			  "driver %s can be read only through NVML; leave out --source=rm",
			  inventory->driver_version);
	if (!devices || selector_parse(devices, &selector, err)) {
		for (size_t i = 0; i < inventory->count; i++)
			chosen |= inventory->gpus[i].index >= 0 ? BIT(i) : 0;
		return chosen;
	}
	for (size_t i = 0; i < selector.count; i++) {
		uint32_t found = 0;
		one.items[0] = selector.items[i];
		if (selector_apply(&one, inventory, &found, err) == RMT_OK)
			chosen |= found;
	}
	return chosen;
}

static void say_once(struct samplers *samplers, const struct rmt_error *error)
{
	if (error->status && strcmp(error->message, samplers->said.message) != 0)
		say(error->message);
	samplers->said = *error;
}

static void start_monitor(struct samplers *samplers, struct inventory *inventory,
			  struct rmt_error error)
{
	struct rmt_error driver_error = error;
	struct rmt_error of_choice = { 0 };
	samplers->driver_answers = !error.status;
	if (!error.status)
		inventory_require_gpu(inventory, &driver_error);
	retries_postpone(&samplers->retries, clock_now());
	const struct monitor_gpus gpus = { inventory, choose(inventory, &of_choice),
					   .driver_error = &driver_error };
	if (monitor_start(&samplers->monitor, &gpus, &error)) {
		stop_monitor(samplers);
		samplers->patience = samplers->retries.next;
	}
	say_once(samplers, error.status ? &error : &of_choice);
}

static void start_scan(struct samplers *samplers)
{
	static const struct worker_call_kind kind = { scan_in_worker, sizeof(struct inventory) };
	const struct time_limits limits = { duration_of(&deadline_option) };
	struct rmt_error error;
	samplers->fingerprint = take_fingerprint(samplers->fingerprint);
	if (worker_call_start(&samplers->scanner, &kind, NULL, limits, &error))
		say_once(samplers, &error);
}

static void tend_scan(struct samplers *samplers, enum worker_call_state state, int64_t now)
{
	bool waits = samplers->monitor.straggler_count || samplers->said.status;
	struct inventory inventory;
	struct rmt_error error;
	if (state == CALL_ENDED) {
		const struct inventory *found = worker_call_reply(&samplers->scanner, 0, &error);
		inventory = found ? *found : (struct inventory){ 0 };
		if (!found)
			error_set(&error, RMT_ERR_FAILED, "the search for GPUs ended early");
		start_monitor(samplers, &inventory, error);
	} else if (state == CALL_LATE || state == CALL_STUCK) {
		inventory_from_host(&inventory, RMT_STATE_HUNG);
		error_set(&error, RMT_ERR_TIMEOUT,
			  "the driver does not answer; look for Xid in the kernel log");
		start_monitor(samplers, &inventory, error);
	} else if (state == CALL_IDLE && (!waits || now >= samplers->patience)) {
		start_scan(samplers);
	}
}

static bool is_outdated(struct samplers *samplers, enum worker_call_state scanner, int64_t now)
{
	if (scanner != CALL_IDLE || now < samplers->next_look)
		return false;
	samplers->next_look = now + LOOK_PERIOD;
	/* A GPU is away for a moment of its reset, and the others must keep their indexes. */
	for (size_t i = 0; i < samplers->monitor.gpu_count; i++)
		if (samplers->monitor.store->slots[i].is_aside)
			return false;
	return take_fingerprint(samplers->fingerprint) != samplers->fingerprint ||
	       (!samplers->driver_answers && now >= samplers->retries.next);
}

static void tell_of_release(struct samplers *samplers, int64_t now)
{
	if (samplers->has_said_released)
		return;
	/* A remote command has its GPUs open too. */
	if (!runner_is_idle()) {
		samplers->patience = now + duration_of(&deadline_option);
		return;
	}
	size_t stuck = samplers->monitor.straggler_count + runner_reap();
	if (stuck && now < samplers->patience)
		return;
	samplers->has_said_released = true;
	if (stuck)
		sayf("GPUs released, but %zu of the workers are stuck in the driver", stuck);
	else
		say("all GPUs released; SIGUSR2 takes them back");
}

bool samplers_tend(struct samplers *samplers, int64_t now)
{
	struct monitor *monitor = &samplers->monitor;
	enum worker_call_state scanner = worker_call_poll(&samplers->scanner, now);
	monitor_poll(monitor);
	if (samplers->is_released) {
		tell_of_release(samplers, now);
		return false;
	}
	if (monitor->store && is_outdated(samplers, scanner, now)) {
		stop_monitor(samplers);
		samplers->patience = monitor->straggler_count ? samplers->patience : now;
	}
	if (!monitor->store) {
		tend_scan(samplers, scanner, now);
		return monitor->store != NULL;
	}
	if (!monitor->store->first_tick && !reading_store_unsettled_until(monitor->store, now))
		monitor_set_interval(monitor, monitor->settings.readings.interval);
	return false;
}

bool samplers_have_settled(const struct samplers *samplers)
{
	return samplers->monitor.store && samplers->monitor.store->first_tick;
}

void samplers_release(struct samplers *samplers, bool is_released)
{
	if (is_released)
		stop_monitor(samplers);
	else if (samplers->is_released)
		say("taking the GPUs back");
	samplers->is_released = is_released;
	samplers->has_said_released = false;
}

enum rmt_status samplers_open(struct samplers *samplers, struct rmt_error *err)
{
	field_set windowed = NO_FIELDS;
	for (size_t i = 0; i < WINDOW_COUNT; i++)
		windowed |= field_bit(window_fields[i]);
	const struct store_settings readings = {
		.fields = MONITORED_FIELDS,
		.labels = BIT(LABEL_NAME) | BIT(LABEL_UUID) | BIT(LABEL_VBIOS) | BIT(LABEL_SERIAL),
		.interval = (int64_t)server_argument("interval").number,
		.saves_wakeups = true,
		/* A field with no window needs no fast pace, which costs calls without the page. */
		.unhurried = ALL_FIELDS & ~windowed,
	};
	const struct monitor_settings settings = {
		.readings = readings,
		.follows_processes = true,
		.verdicts = VERDICTS_OF_HOST,
		.log_patience = LOG_PATIENCE,
		.expected_gpus = argument(&server.call, &expect_option).number,
	};
	return monitor_open(&samplers->monitor, &server.call.caller, &settings, err);
}

void samplers_close(struct samplers *samplers)
{
	worker_call_free(&samplers->scanner);
	monitor_close(&samplers->monitor);
}
