// SPDX-License-Identifier: MIT
/* nbdkit-rmvram-plugin.so, in the order in which nbdkit calls it. */
#define NBDKIT_API_VERSION 2
#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL

#include <errno.h>
#include <inttypes.h>
#include <nbdkit-plugin.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "features/vram/settings.h"
#include "features/vram/store.h"
#include "features/vram/swap.h"
#include "lib/base/text.h"

/* nbdkit refuses a longer read or write before we see it. */
#define LARGEST_REQUEST (64 * MIB)

static struct settings settings;
static struct backend *backend;
static struct store store;

static int refuse(const struct rmt_error *err)
{
	char printable[2048];
	text_printable(printable, sizeof(printable), err->message);
	nbdkit_error("%s", printable);
	return -1;
}

/* nbdkit has no warnings, and once it is a daemon only its errors reach the system's log. */
static void warn(const char *text)
{
	fprintf(stderr, "nbdkit: rmvram: warning: %s\n", text);
}

static void stay_quiet(const char *text)
{
	nbdkit_debug("%s", text);
}

static void load(void)
{
	settings = default_settings;
}

static int configure(const char *key, const char *value)
{
	struct rmt_error err;
	return settings_set(&settings, key, value, &err) ? refuse(&err) : 0;
}

static void dump(void)
{
	struct device_list list;
	struct rmt_error err;
	if (devices_list(settings.backend, &list, &err))
		list.count = 0;
	printf("vram_num_devices=%zu\n", list.count);
	for (size_t i = 0; i < list.count; i++) {
		const struct device_facts *facts = &list.devices[i];
		char name[4 * sizeof(facts->name)];
		char vendor[4 * sizeof(facts->vendor)];
		text_printable(name, sizeof(name), facts->name);
		text_printable(vendor, sizeof(vendor), facts->vendor);
		printf("vram_device_index=%zu\n"
		       "vram_device_name=%s\n"
		       "vram_device_vendor=%s\n"
		       "vram_device_available=%s\n"
		       "vram_device_mem_size=%" PRIu64 "\n"
		       "vram_device_max_memory_allocation=%" PRIu64 "\n"
		       "vram_device_queue_on_device_max_size=%" PRIu64 "\n"
		       "vram_device_queue_on_device_preferred_size=%" PRIu64 "\n",
		       i, name, vendor, facts->is_available ? "yes" : "no", facts->memory_size,
		       facts->largest_allocation, facts->queue_max_size,
		       facts->queue_preferred_size);
	}
}

static int thread_model(void)
{
	return settings.is_serial ? NBDKIT_THREAD_MODEL_SERIALIZE_REQUESTS
				  : NBDKIT_THREAD_MODEL_PARALLEL;
}

static int get_ready(void)
{
	struct rmt_error err;
	if (settings_settle(&settings, true, &err))
		return refuse(&err);
	if (settings.facts.shares_system_memory)
		warn("this device shares system RAM, so the disk adds no memory to the machine");
	/* Locks do not outlive the fork, but only before it does anyone see a warning. */
	if (settings.is_swap) {
		swap_claim_privileges(warn);
		swap_lock_memory(warn);
	}
	return 0;
}

/* Has the driver set up whatever it needs for its first transfers. */
static void warm_up(void)
{
	uint8_t page[DISK_PAGE] = { 1 };
	if (store.size && !store_write(&store, page, sizeof(page), 0)) {
		store_read(&store, page, sizeof(page), 0);
		store_zero(&store, sizeof(page), 0, true);
	}
}

/*
 * Threads that wake then do not push the running one aside, so requests gather into batches. All
 * later threads inherit it. Swap is left alone: a page fault should not wait for its turn.
 */
static void prefer_throughput(void)
{
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
}

static int after_fork(void)
{
	struct rmt_error err;
	if (settings.is_swap)
		swap_claim_privileges(stay_quiet);
	else
		prefer_throughput();
	if (settings.backend->open(&settings.options, &backend, &err) ||
	    store_open(&store, backend, settings.options.queues, settings.size, settings.is_swap,
		       &err))
		return refuse(&err);
	if (settings.is_swap) {
		warm_up();
		swap_lock_memory(stay_quiet);
		/* nbdkit 1.32.5 ends with its parent even without --exit-with-parent. */
		prctl(PR_SET_PDEATHSIG, 0);
	}
	return 0;
}

static void *open_connection(int is_read_only)
{
	(void)is_read_only;
	tally(&store.counters, COUNT_CLIENTS, 1);
	return NBDKIT_HANDLE_NOT_NEEDED;
}

static void close_connection(void *handle)
{
	(void)handle;
	tally(&store.counters, COUNT_CLIENTS, -1);
}

static int64_t get_size(void *handle)
{
	(void)handle;
	return (int64_t)store.size;
}

static int block_size(void *handle, uint32_t *minimum, uint32_t *preferred, uint32_t *maximum)
{
	(void)handle;
	*minimum = 1;
	*preferred = DISK_PAGE;
	*maximum = LARGEST_REQUEST;
	return 0;
}

static const char *describe(void *handle)
{
	static const char *const names[] = { DISK_COUNTERS(COUNTER_NAME) };
	char text[2048];
	char device[4 * sizeof(settings.facts.name)];
	(void)handle;
	text_format(text, sizeof(text), DESCRIPTION_MARK " backend=%s swap=%d",
		    settings.backend->name, settings.is_swap);
	for (size_t i = 0; i < COUNT(names); i++)
		text_append(text, sizeof(text), " %s=%" PRIu64, names[i],
			    (uint64_t)store.counters.values[i] - (i == COUNT_CLIENTS));
	text_printable(device, sizeof(device), settings.facts.name);
	return nbdkit_printf_intern("%s device=%s", text, device);
}

static int yes(void *handle)
{
	(void)handle;
	return true;
}

/* Every write has reached the device before it is acknowledged. */
static int can_fua(void *handle)
{
	(void)handle;
	return NBDKIT_FUA_NATIVE;
}

static int flush(void *handle, uint32_t flags)
{
	(void)handle;
	(void)flags;
	return 0;
}

static int finish(enum disk_counter request, int error)
{
	tally(&store.counters, request, 1);
	if (!error)
		return 0;
	tally(&store.counters, COUNT_ERRORS, 1);
	tally(&store.counters, COUNT_NO_SPACE, error == ENOSPC);
	nbdkit_error(error == ENOSPC ? "the device's memory is full; a trim makes room"
				     : "a transfer to or from the device failed");
	nbdkit_set_error(error);
	return -1;
}

static int read_bytes(void *handle, void *bytes, uint32_t size, uint64_t offset, uint32_t flags)
{
	(void)handle;
	(void)flags;
	int error = store_read(&store, bytes, size, offset);
	tally(&store.counters, COUNT_READ_BYTES, error ? 0 : size);
	return finish(COUNT_READS, error);
}

static int write_bytes(void *handle, const void *bytes, uint32_t size, uint64_t offset,
		       uint32_t flags)
{
	(void)handle;
	(void)flags;
	int error = store_write(&store, bytes, size, offset);
	tally(&store.counters, COUNT_WRITTEN_BYTES, error ? 0 : size);
	return finish(COUNT_WRITES, error);
}

static int zero(void *handle, uint32_t size, uint64_t offset, uint32_t flags)
{
	(void)handle;
	return finish(COUNT_ZEROES, store_zero(&store, size, offset, flags & NBDKIT_FLAG_MAY_TRIM));
}

static int trim(void *handle, uint32_t size, uint64_t offset, uint32_t flags)
{
	(void)handle;
	(void)flags;
	return finish(COUNT_TRIMS, store_zero(&store, size, offset, true));
}

static int extents(void *handle, uint32_t size, uint64_t offset, uint32_t flags,
		   struct nbdkit_extents *list)
{
	static const uint32_t types[] = {
		[EXTENT_RESERVED] = NBDKIT_EXTENT_ZERO,
		[EXTENT_HOLE] = NBDKIT_EXTENT_ZERO | NBDKIT_EXTENT_HOLE,
	};
	(void)handle;
	for (uint64_t at = offset; at < offset + size;) {
		enum extent_kind kind = EXTENT_DATA;
		uint64_t end = store_extent(&store, at, offset + size, &kind);
		if (nbdkit_add_extent(list, at, end - at, types[kind]) < 0)
			return -1;
		if (flags & NBDKIT_FLAG_REQ_ONE)
			break;
		at = end;
	}
	return 0;
}

static void clean_up(void)
{
	if (!backend)
		return;
	store_close(&store);
	backend->type->close(backend);
	backend = NULL;
}

static struct nbdkit_plugin plugin = {
	.name = "rmvram",
	.longname = "rmtool's disk in GPU memory",
	.version = RMTOOL_VERSION,
	.description = "Serves a GPU's memory as a disk. Its contents end with the process.",
	.config_help = "[size=]SIZE           Rounded up to 64K (default: the device's memory)\n"
		       "device=NAME|N         See --dump-plugin (default: 0)\n"
		       "backend=opencl|rm     rm needs no OpenCL (default: opencl)\n"
		       "headroom=SIZE         Device memory to leave to others\n"
		       "swap=true             Take all memory at once, and lock our own\n"
		       "queues=N              Batches in flight, from 1 to 8\n"
		       "staging=true          OpenCL: transfer through pinned buffers\n"
		       "serial=true           One thread for each connection\n"
		       "untested-driver=true  rm: go ahead on a driver without a table",
	.magic_config_key = "size",
	.load = load,
	.config = configure,
	.dump_plugin = dump,
	.thread_model = thread_model,
	.get_ready = get_ready,
	.after_fork = after_fork,
	.open = open_connection,
	.close = close_connection,
	.get_size = get_size,
	.block_size = block_size,
	.export_description = describe,
	.can_multi_conn = yes,
	.can_fast_zero = yes,
	.can_fua = can_fua,
	.flush = flush,
	.pread = read_bytes,
	.pwrite = write_bytes,
	.zero = zero,
	.trim = trim,
	.extents = extents,
	.cleanup = clean_up,
};

struct nbdkit_plugin *plugin_init(void);
NBDKIT_REGISTER_PLUGIN(plugin)
