// SPDX-License-Identifier: MIT
/* RM_MAP_MEMORY prepares a file, which mmap then shows. Only the page's contents are recorded. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/replay/mappings.h"
#include "sim/replay/objects.h"
#include "sim/replay/page.h"

#define PAGE_CLASS "RM_USER_SHARED_DATA"
#define STAMP_PERIOD (20 * MILLISECOND)

struct replay_mapping {
	struct replay_mapping *next;
	const struct replay_entry *origin; /* of the object */
	uint8_t *bytes;
	size_t size;
	struct replay_page *page; /* NULL if the recorded command never read it */
	uint64_t due_ns;
};

static int attach_page(struct replay *replay, struct replay_mapping *mapping, int memory,
		       uint64_t length)
{
	struct replay_entry *frames = entry_find(replay, "page %s", mapping->origin->gpu);
	size_t unit = (size_t)getpagesize();
	size_t size = MAX(MIN(length, MAX_PARAMS_SIZE), frames ? frames->in.size : 1);
	size = (size + unit - 1) / unit * unit;
	if (ftruncate(memory, (off_t)size) < 0)
		return -errno;
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	mapping->bytes = bytes;
	mapping->size = size;
	if (fcntl(memory, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
		return -errno;
	mapping->page = frames ? page_create(replay, frames) : NULL;
	if (mapping->page)
		page_show(replay, mapping->page, mapping->bytes);
	mapping->due_ns = sim_now_ns() + STAMP_PERIOD;
	return frames && !mapping->page ? -ENOMEM : 0;
}

static int attach(const struct replay_request *request, struct abi_view params,
		  const struct replay_entry *origin)
{
	struct replay *replay = request->replay;
	struct sim_file *file =
		sim_caller_file(request->caller, (int)abi_get(request->escape, "fd"));
	if (!file || file->state)
		return escape_refuse(request,
				     file ? "NV_ERR_STATE_IN_USE" : "NV_ERR_INVALID_ARGUMENT");
	struct replay_mapping *mapping = calloc(1, sizeof(*mapping));
	if (!mapping)
		return -ENOMEM;
	*mapping = (struct replay_mapping){ .next = replay->mappings, .origin = origin };
	replay->mappings = file->state = mapping;
	/* The caller only hands this address back. */
	abi_set(params, "pLinearAddress", file->id * (uint64_t)getpagesize());
	if (strcmp(origin->class, PAGE_CLASS) != 0)
		return 0;
	return attach_page(replay, mapping, file->memory, abi_get(params, "length"));
}

/* RM maps the page at any length up to its size, so each recorded length speaks for others. */
static struct replay_entry *find_by_length(const struct replay *replay,
					   const struct replay_entry *origin, uint64_t length,
					   uint64_t flags)
{
	uint64_t too_long = abi_const(replay->abi, "NV_ERR_INVALID_LIMIT");
	char prefix[KEY_SIZE];
	text_format(prefix, sizeof(prefix), "map %s " PAGE_CLASS " 0 ", origin->gpu);
	for (struct replay_entry *entry = replay->entries;
	     entry < replay->entries + replay->entry_count; entry++) {
		if (!text_starts_with(entry->key, prefix))
			continue;
		char *rest = NULL;
		uint64_t recorded = strtoull(entry->key + strlen(prefix), &rest, 10);
		const struct replay_reply *reply = reply_now(replay, entry);
		bool decides = reply->status ? reply->status == too_long && length >= recorded
					     : length <= recorded;
		if (decides && !reply->error && strtoull(rest, NULL, 10) == flags)
			return entry;
	}
	return NULL;
}

int mapping_prepare(const struct replay_request *request)
{
	struct replay *replay = request->replay;
	struct abi_view params = abi_at(request->escape, "params", 0);
	uint64_t client = abi_get(params, "hClient");
	const struct replay_object *object =
		object_find(replay, client, abi_get(params, "hMemory"));
	if (!object)
		return object_refuse(request, client);
	const struct replay_entry *origin = object->origin;
	uint64_t offset = abi_get(params, "offset"), length = abi_get(params, "length");
	uint64_t flags = abi_get(params, "flags");
	struct replay_entry *entry =
		entry_find(replay, "map %s %s %" PRIu64 " %" PRIu64 " %" PRIu64, origin->gpu,
			   origin->class, offset, length, flags);
	if (!entry && !offset && !strcmp(origin->class, PAGE_CLASS))
		entry = find_by_length(replay, origin, length, flags);
	char place[64];
	if (!entry)
		return unrecorded(replay,
				  "mapping %" PRIu64 " bytes at %" PRIu64 " of %s%s with flags %#x",
				  length, offset, origin->class, object_place(origin->gpu, place),
				  (unsigned)flags);
	const struct replay_reply *reply = NULL;
	int result = reply_to(replay, request->caller, entry, &reply);
	if (!result)
		result = escape_finish(request, reply);
	return result || reply->status ? result : attach(request, params, origin);
}

/* The file and the caller's mmap keep the memory. */
int mapping_release(const struct replay_request *request)
{
	uint64_t client = abi_get(request->escape, "hClient");
	if (!object_find(request->replay, client, abi_get(request->escape, "hMemory")))
		return object_refuse(request, client);
	return escape_finish(request, &(struct replay_reply){ 0 });
}

int mapping_check(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		  const struct sim_mmap *request)
{
	(void)caller;
	const struct replay_mapping *mapping = file->state;
	if (!mapping || request->offset)
		return -EINVAL;
	if (!mapping->bytes)
		return unrecorded(replay_of(driver), "the contents of %s", mapping->origin->class);
	return request->length > mapping->size ? -ERANGE : 0;
}

void mapping_close(struct replay *replay, struct sim_file *file)
{
	struct replay_mapping **link = &replay->mappings;
	while (*link && *link != file->state)
		link = &(*link)->next;
	struct replay_mapping *mapping = *link;
	if (!mapping)
		return;
	*link = mapping->next;
	if (mapping->bytes)
		munmap(mapping->bytes, mapping->size);
	free(mapping->page);
	free(mapping);
}

uint64_t mappings_tick(struct sim_driver *driver, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	for (struct replay_mapping *mapping = replay_of(driver)->mappings; mapping;
	     mapping = mapping->next) {
		if (!mapping->page)
			continue;
		if (mapping->due_ns <= now_ns) {
			page_show(replay_of(driver), mapping->page, mapping->bytes);
			mapping->due_ns = now_ns + STAMP_PERIOD;
		}
		next_ns = MIN(next_ns, mapping->due_ns);
	}
	return next_ns;
}
