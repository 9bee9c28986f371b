// SPDX-License-Identifier: MIT
/* Follows contexts, modules, streams and events. */
#include <errno.h>
#include <pthread.h>

#include "lib/base/util.h"
#include "programs/cudatrace/internal.h"

enum {
	BUCKET_BITS = 14,
	/* So that a leak of events cannot hide a new context. */
	KEPT_FROM_EVENTS = 4096,
};

/* A private twin of each slot, so that nothing is ever read back from shared memory. */
struct tracked_object {
	struct cuda_object object;
	const void *context;
	struct tracked_object *next;
};

static struct {
	pthread_mutex_t lock; /* never held across a call into CUPTI or CUDA */
	struct tracked_object *buckets[1 << BUCKET_BITS], *spare;
	struct tracked_object entries[MAX_OBJECTS];
	uint32_t used, living, contexts;
	uint64_t serial;
} table;

/* A module has no handle here: its key is its id within its context. */
static uint64_t key_of(const struct cuda_object *object)
{
	return object->kind == OBJECT_MODULE ? object->id : object->handle;
}

/* Where it is in its chain, or else the chain's end. */
static struct tracked_object **place_of(enum object_kind kind, uint64_t key, const void *context)
{
	struct tracked_object **place =
		&table.buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
	while (*place && ((*place)->object.kind != kind || key_of(&(*place)->object) != key ||
			  (kind == OBJECT_MODULE && (*place)->context != context)))
		place = &(*place)->next;
	return place;
}

static void publish(const struct tracked_object *entry)
{
	cell_publish(&tracer.region->slots[entry - table.entries], &entry->object);
}

static void forget(struct tracked_object **place)
{
	struct tracked_object *entry = *place;
	if (!entry)
		return;
	*place = entry->next;
	*entry = (struct tracked_object){ .next = table.spare };
	table.spare = entry;
	table.living--;
	publish(entry);
}

static struct tracked_object *take_entry(enum object_kind kind)
{
	if (table.living >= MAX_OBJECTS - (kind == OBJECT_EVENT ? KEPT_FROM_EVENTS : 0))
		return NULL;
	table.living++;
	struct tracked_object *entry = table.spare;
	if (entry) {
		table.spare = entry->next;
		return entry;
	}
	atomic_store_explicit(&tracer.region->slots_used, table.used + 1, memory_order_release);
	return &table.entries[table.used++];
}

static void add(struct cuda_object object, const void *context)
{
	pthread_mutex_lock(&table.lock);
	const struct tracked_object *owner = *place_of(OBJECT_CONTEXT, (uintptr_t)context, NULL);
	if (object.kind == OBJECT_CONTEXT) {
		object.context = table.contexts++;
	} else {
		object.context = owner ? owner->object.context : UNKNOWN;
		object.device = owner ? owner->object.device : UNKNOWN;
	}
	object.serial = ++table.serial;
	/* A handle may be used again before we have heard that its last owner went. */
	struct tracked_object **place = place_of(object.kind, key_of(&object), context);
	struct tracked_object *next = *place ? (*place)->next : NULL;
	struct tracked_object *entry = *place ? *place : take_entry(object.kind);
	if (entry) {
		*entry = (struct tracked_object){ object, context, next };
		*place = entry;
		publish(entry);
	} else {
		tracer.region->objects_missed++;
	}
	pthread_mutex_unlock(&table.lock);
}

static void drop(enum object_kind kind, uint64_t key, const void *context)
{
	pthread_mutex_lock(&table.lock);
	forget(place_of(kind, key, context));
	pthread_mutex_unlock(&table.lock);
}

/* What a context owns goes with it, unannounced. */
static void drop_context(const void *context)
{
	pthread_mutex_lock(&table.lock);
	for (uint32_t i = 0; i < table.used; i++) {
		const struct tracked_object *entry = &table.entries[i];
		if (entry->object.kind && entry->context == context)
			forget(place_of(entry->object.kind, key_of(&entry->object), context));
	}
	pthread_mutex_unlock(&table.lock);
}

static void add_context(void *context)
{
	struct cuda_object object = { .kind = OBJECT_CONTEXT, .handle = (uintptr_t)context };
	if (tracer.cupti.cuptiGetContextId(context, &object.id))
		object.id = UNKNOWN;
	if (tracer.cupti.cuptiGetDeviceId(context, &object.device))
		object.device = UNKNOWN;
	add(object, context);
	flush_thread_start();
}

static void add_stream(void *context, void *stream)
{
	struct cuda_object object = { .kind = OBJECT_STREAM,
				      .handle = (uintptr_t)stream,
				      .flags = UNKNOWN };
	if (tracer.cupti.cuptiGetStreamIdEx(context, stream, false, &object.id))
		object.id = UNKNOWN;
	add(object, context);
}

static void notice_resource(uint32_t id, const struct cupti_resource *resource)
{
	const struct cupti_module *module = resource->description;
	if (id == ON_CONTEXT_CREATED)
		add_context(resource->context);
	else if (id == ON_CONTEXT_ENDING)
		drop_context(resource->context);
	else if (id == ON_STREAM_CREATED)
		add_stream(resource->context, resource->stream);
	else if (id == ON_STREAM_ENDING)
		drop(OBJECT_STREAM, (uintptr_t)resource->stream, NULL);
	else if (id == ON_MODULE_LOADED && module)
		add((struct cuda_object){ .kind = OBJECT_MODULE,
					  .id = module->id,
					  .bytes = module->size },
		    resource->context);
	else if (id == ON_MODULE_ENDING && module)
		drop(OBJECT_MODULE, module->id, resource->context);
}

static bool has_succeeded(const struct cupti_call *call)
{
	return call->site != SITE_ENTER && call->result && *call->result == 0;
}

/* Another thread may be given the same handle before this call's exit is reported. */
static void notice_event_destruction(const struct cupti_call *call)
{
	const struct cupti_destruction *parameters = call->parameters;
	pthread_mutex_lock(&table.lock);
	struct tracked_object **place = place_of(OBJECT_EVENT, (uintptr_t)parameters->handle, NULL);
	uint64_t serial = *place ? (*place)->object.serial : 0;
	if (call->site == SITE_ENTER && call->memo)
		*call->memo = serial;
	else if (has_succeeded(call) && (!call->memo || *call->memo == serial))
		forget(place);
	pthread_mutex_unlock(&table.lock);
}

static void describe_stream(uint64_t handle, unsigned flags, int priority)
{
	pthread_mutex_lock(&table.lock);
	struct tracked_object *entry = *place_of(OBJECT_STREAM, handle, NULL);
	if (entry) {
		entry->object.flags = flags;
		entry->object.priority = priority;
		publish(entry);
	}
	pthread_mutex_unlock(&table.lock);
}

static void notice_creation(uint32_t id, const struct cupti_call *call)
{
	const struct cupti_creation *parameters = call->parameters;
	if (!has_succeeded(call) || !parameters->handle)
		return;
	uint64_t handle = (uintptr_t)*parameters->handle;
	bool is_imported = id == CALL_EVENT_IMPORT;
	if (id == CALL_EVENT_CREATE || is_imported)
		add((struct cuda_object){ .kind = OBJECT_EVENT,
					  .handle = handle,
					  .id = UNKNOWN,
					  .flags = is_imported ? UNKNOWN : parameters->flags,
					  .is_imported = is_imported },
		    call->context);
	else if (id == CALL_STREAM_CREATE)
		describe_stream(handle, parameters->flags, 0);
	else if (id == CALL_STREAM_CREATE_RANKED)
		describe_stream(handle, parameters->flags, parameters->priority);
}

/* NVIDIA's samples fetch the records before a reset, while the GPU still has their times. */
static void notice_context_end(const struct cupti_call *call)
{
	if (call->site == SITE_ENTER && !tracer.is_exiting)
		records_flush();
}

void objects_notice(void *user, unsigned domain, uint32_t id, const void *data)
{
	(void)user;
	if (!tracer.is_on || !data)
		return;
	int saved_errno = errno;
	const struct cupti_call *call = data;
	bool is_call = domain == DOMAIN_DRIVER_CALL && call->parameters;
	if (domain == DOMAIN_RESOURCE)
		notice_resource(id, data);
	else if (is_call && (id == CALL_EVENT_DESTROY || id == CALL_EVENT_DESTROY_V2))
		notice_event_destruction(call);
	else if (is_call && (id == CALL_CONTEXT_DESTROY || id == CALL_DEVICE_RESET ||
			     id == CALL_DEVICE_RESET_V2))
		notice_context_end(call);
	else if (is_call && !launches_notice(id, call))
		notice_creation(id, call);
	errno = saved_errno;
}

static unsigned enable(unsigned domain, const uint32_t *ids, size_t count)
{
	unsigned result = CUPTI_OK;
	for (size_t i = 0; !result && i < count; i++)
		result = tracer.cupti.cuptiEnableCallback(true, tracer.subscriber, domain, ids[i]);
	return result;
}

unsigned objects_follow(void)
{
	static const uint32_t resources[] = { ON_CONTEXT_CREATED, ON_CONTEXT_ENDING,
					      ON_STREAM_CREATED,  ON_STREAM_ENDING,
					      ON_MODULE_LOADED,	  ON_MODULE_ENDING };
	static const uint32_t calls[] = { CALL_EVENT_CREATE,  CALL_EVENT_IMPORT,
					  CALL_EVENT_DESTROY, CALL_EVENT_DESTROY_V2,
					  CALL_STREAM_CREATE, CALL_STREAM_CREATE_RANKED };
	static const uint32_t ends[] = { CALL_CONTEXT_DESTROY, CALL_DEVICE_RESET,
					 CALL_DEVICE_RESET_V2 };
	pthread_mutex_init(&table.lock, NULL);
	unsigned result = enable(DOMAIN_RESOURCE, resources, COUNT(resources));
	if (!result)
		result = enable(DOMAIN_DRIVER_CALL, calls, COUNT(calls));
	if (!result && tracer.takes_records)
		result = enable(DOMAIN_DRIVER_CALL, ends, COUNT(ends));
	return result;
}
