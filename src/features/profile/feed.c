// SPDX-License-Identifier: MIT
#include "features/profile/feed.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/vendor/cupti.h"

enum {
	/* The writer gets its room back this often. */
	BATCH = 1024
};

struct trace_feed *feed_create(pid_t pid, struct region *region)
{
	struct trace_feed *feed = calloc(1, sizeof(*feed));
	if (!feed) {
		region_unmap(region);
		return NULL;
	}
	feed->region = region;
	table_describe(&feed->table, pid, region);
	return feed;
}

void feed_free(struct trace_feed *feed)
{
	for (size_t i = 0; i < NAME_SLOTS; i++)
		free(feed->names[i]);
	free(feed->tracks);
	region_unmap(feed->region);
	free(feed);
}

/* NULL if it stays as it is. */
static char *demangled(const char *name)
{
	static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
	static bool has_looked;
	if (!text_starts_with(name, "_Z"))
		return NULL;
	if (!has_looked) {
		void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
		*(void **)&demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
		has_looked = true;
	}
	int status = 0;
	return demangle ? demangle(name, NULL, NULL, &status) : NULL;
}

static const struct record *next_record(struct trace_feed *feed)
{
	return &feed->region->ring[feed->read++ % RING_RECORDS];
}

static void take_name(struct trace_feed *feed, uint16_t slot, size_t length)
{
	char raw[KERNEL_NAME_SIZE] = { 0 };
	for (size_t done = 0; done < length; done += sizeof(struct record))
		memcpy(raw + done, next_record(feed), MIN(length - done, sizeof(struct record)));
	char *plain = demangled(raw);
	const char *text = plain ? plain : raw;
	size_t size = strnlen(text, KERNEL_NAME_SIZE - 1) + 1;
	free(feed->names[slot]);
	struct kernel_name *name = feed->names[slot] = malloc(sizeof(*name) + size);
	if (name) {
		text_copy(name->text, size, text);
		name->hash = hash_text(raw, length);
	}
	free(plain);
}

static const char *transfer_name(const struct record *record)
{
	static const char *const directions[] = {
		[COPY_HOST_TO_DEVICE] = "host to device",
		[COPY_DEVICE_TO_HOST] = "device to host",
		[COPY_HOST_TO_ARRAY] = "host to array",
		[COPY_ARRAY_TO_HOST] = "array to host",
		[COPY_ARRAY_TO_ARRAY] = "array to array",
		[COPY_ARRAY_TO_DEVICE] = "array to device",
		[COPY_DEVICE_TO_ARRAY] = "device to array",
		[COPY_DEVICE_TO_DEVICE] = "device to device",
		[COPY_HOST_TO_HOST] = "host to host",
		[COPY_PEER_TO_PEER] = "peer to peer",
	};
	if (record->kind == RECORD_FILL)
		return "memset";
	bool is_known = record->direction < COUNT(directions) && directions[record->direction];
	return is_known ? directions[record->direction] : "copy";
}

static bool name_work(const struct trace_feed *feed, struct work *work)
{
	const struct record *record = &work->record;
	if (record->kind == RECORD_COPY || record->kind == RECORD_FILL) {
		work->name = transfer_name(record);
		work->name_hash = hash_text(work->name, strlen(work->name));
		return true;
	}
	if (record->kind != RECORD_KERNEL || record->name >= NAME_SLOTS ||
	    !feed->names[record->name])
		return false;
	work->name = feed->names[record->name]->text;
	work->name_hash = feed->names[record->name]->hash;
	return true;
}

bool feed_drain(struct trace_feed *feed, bool is_last, work_taker *take, void *context)
{
	struct region *region = feed->region;
	if (!feed->knows_devices) {
		feed->knows_devices = region->knows_devices;
		if (!feed->knows_devices && !is_last)
			return false;
		table_describe(&feed->table, feed->table.pid, region);
	}
	uint64_t written = region->records_written;
	if (written == feed->read || written - feed->read > RING_RECORDS)
		return false;
	for (size_t done = 1; feed->read != written; done++) {
		struct work work = { *next_record(feed) };
		const struct record *record = &work.record;
		if (record->kind == RECORD_NAME && record->name < NAME_SLOTS &&
		    record->bytes < KERNEL_NAME_SIZE &&
		    RECORDS_FOR_TEXT(record->bytes) <= written - feed->read)
			take_name(feed, record->name, record->bytes);
		else if (record->start > 0 && record->end >= record->start &&
			 name_work(feed, &work))
			take(context, feed, &work);
		else
			feed->dropped++;
		if (done % BATCH == 0)
			region->records_read = feed->read;
	}
	region->records_read = feed->read;
	return true;
}
