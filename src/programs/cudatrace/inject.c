// SPDX-License-Identifier: MIT
/* The entry point, which cuInit() calls. After any failure the program simply runs untraced. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "programs/cudatrace/internal.h"
#include "programs/cudatrace/search.h"

struct tracer tracer;

static void set_trouble(enum trouble trouble, uint32_t code)
{
	tracer.region->trouble = trouble;
	tracer.region->code = code;
}

#define BIND(function, parameters) \
	is_whole &= (*(void **)&tracer.cupti.function = dlsym(library, #function)) != NULL;

static bool bind_cupti(void *library)
{
	bool is_whole = true;
	CUPTI_FUNCTIONS(BIND)
	return is_whole;
}

static bool bind_driver(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	bool is_whole = true;
	if (!library)
		return false;
	DEVICE_FUNCTIONS(BIND)
	return is_whole;
}

/* One that is too new for the driver refuses, and an older one may still serve. */
static bool try_cupti(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	tracer.was_cupti_loaded = library;
	if (!library)
		library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return false;
	tracer.version = 0;
	if (!bind_cupti(library) || tracer.cupti.cuptiGetVersion(&tracer.version) ||
	    tracer.version < CUPTI_OLDEST || tracer.version >= CUPTI_TOO_NEW) {
		set_trouble(TROUBLE_VERSION, tracer.version);
		dlclose(library);
		return false;
	}
	unsigned result = tracer.cupti.cuptiSubscribe(&tracer.subscriber, objects_notice, NULL);
	set_trouble(result ? TROUBLE_REFUSED : TROUBLE_NONE, result);
	return !result || result == CUPTI_TAKEN;
}

static void leave_child_alone(void)
{
	tracer.is_on = false;
	region_leave_to_parent();
}

static void begin(void)
{
	/* A daemon passes the variable on long after rmtool has gone. */
	tracer.takes_records = secure_getenv(RECORDS_VARIABLE) && region_has_listener();
	if (pthread_atfork(NULL, NULL, leave_child_alone)) {
		set_trouble(TROUBLE_NO_MEMORY, 0);
		return;
	}
	set_trouble(TROUBLE_NO_CUPTI, 0);
	cupti_search(try_cupti);
	if (tracer.region->trouble)
		return;
	tracer.region->knows_devices = !bind_driver();
	unsigned result = objects_follow();
	tracer.is_on = !result;
	if (!result && tracer.takes_records)
		result = records_begin();
	if (result) {
		tracer.is_on = false;
		tracer.cupti.cuptiUnsubscribe(tracer.subscriber);
		set_trouble(TROUBLE_REFUSED, result);
	}
}

int InitializeInjection(void);

int InitializeInjection(void)
{
	static atomic_bool was_called;
	if (atomic_exchange(&was_called, true))
		return 1;
	int saved_errno = errno;
	tracer.region = region_create();
	if (tracer.region) {
		begin();
		tracer.region->magic = REGION_MAGIC;
	}
	region_announce();
	/* The program must not find our failed look-ups as its own. */
	dlerror();
	errno = saved_errno;
	return 1;
}
