// SPDX-License-Identifier: MIT
/* A CUDA program whose arguments are its steps, as in: open=kernel events=3 launch=10 hold. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "features/selftest/cuda_job.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "programs/cudatrace/internal.h"
#include "programs/cudatrace/search.h"

#define MUST(function, ...) must(cuda_job_call(&job, &err, function, __VA_ARGS__))

struct tracer tracer; /* for the steps that forge a region */
static struct cuda_job job;
static _Thread_local struct rmt_error err;
static char **later_steps;
static pid_t first_pid;

static void must(enum rmt_status status)
{
	if (status) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
}

static size_t number(const char *value)
{
	return strtoul(value, NULL, 0);
}

static void open_job(const char *kernel)
{
	must(cuda_job_open(&job, NULL, *kernel ? kernel : "empty", &err));
	printf("context %p stream %p\n", job.context, job.stream);
}

static void make_events(const char *count)
{
	void *event = NULL;
	for (size_t i = 0; i < number(count); i++)
		MUST(cuEventCreate, &event, i % 4);
	printf("event %p\n", event);
}

/* It leaves one event. */
static void *churn(void *count)
{
	void *event = NULL;
	void *stream = NULL;
	MUST(cuCtxSetCurrent, job.context);
	for (size_t i = 0; i < number(count); i++) {
		MUST(cuEventCreate, &event, 0);
		MUST(cuStreamCreateWithPriority, &stream, 0, 0);
		MUST(cuEventDestroy_v2, event);
		MUST(cuStreamDestroy_v2, stream);
	}
	MUST(cuEventCreate, &event, 0);
	return NULL;
}

static void churn_in_threads(const char *count)
{
	pthread_t threads[4];
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_create(&threads[i], NULL, churn, (void *)count);
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
}

static void launch(const char *count)
{
	must(cuda_job_launch(&job, number(count), &err));
}

static void *launch_once(void *unused)
{
	MUST(cuCtxSetCurrent, job.context);
	launch("1");
	return unused;
}

static void launch_in_threads(const char *count)
{
	for (size_t i = 0; i < number(count); i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, launch_once, NULL);
		pthread_join(thread, NULL);
	}
}

/* The program's own client of CUPTI. Like NVIDIA's samples, it frees each buffer that it gets. */

#define CUPTI_CALL(function, parameters, ...) \
	((unsigned(*) parameters)dlsym(dlopen("libcupti.so", RTLD_LAZY), #function))(__VA_ARGS__)

static _Atomic size_t own_records;
static _Atomic bool is_exiting;

static void lend_own_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*size = MIB;
	*buffer = malloc(*size);
	*most_records = 0;
}

static void take_own_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size,
			    size_t used)
{
	(void)context, (void)stream, (void)size;
	/* A real client's state has been destroyed by then. */
	if (is_exiting)
		abort();
	for (void *record = NULL; !CUPTI_CALL(cuptiActivityGetNextRecord,
					      (uint8_t *, size_t, void **), buffer, used, &record);)
		own_records++;
	free(buffer);
}

/* A client whose buffer is not malloc()'s, and which frees none. */

static void lend_static_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	static uint64_t words[KIB];
	*size = sizeof(words);
	*buffer = (uint8_t *)words;
	*most_records = 0;
}

static void hold_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	static uint8_t *_Atomic first;
	(void)context, (void)stream, (void)size, (void)used;
	atomic_compare_exchange_strong(&first, &(uint8_t *){ NULL }, buffer);
}

static void note_exit(void)
{
	is_exiting = true;
}

/* "start" and "stop" make the calls of torch.profiler. */
static void use_cupti(const char *step)
{
	enum {
		PER_THREAD_BUFFERS = 9
	};
	if (strcmp(step, "start") == 0) {
		CUPTI_CALL(cuptiActivityRegisterCallbacks,
			   (cupti_buffer_request *, cupti_buffer_return *), lend_own_buffer,
			   take_own_buffer);
		CUPTI_CALL(cuptiActivityEnable, (unsigned), ACTIVITY_KERNEL);
	} else if (strcmp(step, "load") == 0) {
		CUPTI_CALL(cuptiGetVersion, (uint32_t *), &(uint32_t){ 0 });
	} else if (strcmp(step, "static") == 0) {
		CUPTI_CALL(cuptiActivityRegisterCallbacks,
			   (cupti_buffer_request *, cupti_buffer_return *), lend_static_buffer,
			   hold_buffer);
		CUPTI_CALL(cuptiActivityFlushAll, (uint32_t), FLUSH_FORCED);
	} else if (strcmp(step, "stop") == 0) {
		CUPTI_CALL(cuptiActivityDisable, (unsigned), ACTIVITY_KERNEL);
		CUPTI_CALL(cuptiActivityFlushAll, (uint32_t), FLUSH_FORCED);
		printf("own records %zu\n", own_records);
	} else if (strcmp(step, "flush") == 0) {
		CUPTI_CALL(cuptiActivityFlushAll, (uint32_t), 0);
	} else if (strcmp(step, "ends") == 0) {
		atexit(note_exit);
	} else if (strcmp(step, "per-thread") == 0) {
		CUPTI_CALL(cuptiActivitySetAttribute, (unsigned, size_t *, void *),
			   PER_THREAD_BUFFERS, &(size_t){ 1 }, &(uint8_t){ 1 });
	} else {
		CUPTI_CALL(cuptiFinalize, (void), );
	}
}

static void launch_distinct_kernels(const char *count)
{
	for (size_t i = 0; i < number(count); i++) {
		char name[24];
		char code[160];
		text_format(name, sizeof(name), "k%zu", i);
		text_format(code, sizeof(code), EMPTY_KERNEL, name);
		MUST(cuModuleLoadData, &job.module, code);
		MUST(cuModuleGetFunction, &job.kernel, job.module, name);
		launch("1");
		MUST(cuModuleUnload, job.module);
	}
}

static void unload(const char *what)
{
	if (strcmp(what, "context") == 0)
		MUST(cuDevicePrimaryCtxRelease_v2, job.device);
	else if (strcmp(what, "device") == 0)
		MUST(cuDevicePrimaryCtxReset_v2, job.device);
	else
		MUST(cuModuleUnload, job.module);
}

/* Writes its pid to the file, and waits until that is removed. */
static void hold(const char *path)
{
	FILE *file = fopen(path, "we");
	if (!file)
		exit(1);
	fprintf(file, "%d\n", getpid());
	fclose(file);
	while (access(path, F_OK) == 0)
		clock_sleep_until(clock_now() + 10 * MILLISECOND);
}

/* Handlers run last to first. The leak checker's, which comes last, cannot work after a fork. */
static void end_at_once(void)
{
	if (getpid() != first_pid)
		_exit(0);
}

static void hold_in_child(const char *path)
{
	int how = 0;
	if (fork() == 0) {
		if (*path)
			hold(path);
		exit(0);
	}
	if (wait(&how) < 0 || how)
		exit(1);
}

/* Puts the file where the table's descriptor was. A child then writes to it. */
static void replace_descriptor(const char *path)
{
	for (int fd = 0; fd < 256; fd++) {
		char name[32];
		char link[64] = { 0 };
		text_format(name, sizeof(name), "/proc/self/fd/%d", fd);
		if (readlink(name, link, sizeof(link) - 1) < 0 || !strstr(link, REGION_NAME " "))
			continue;
		int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
		if (file < 0 || dup2(file, fd) < 0)
			exit(1);
		if (fork() == 0)
			_exit(write(fd, "mine", 4) != 4);
		wait(NULL);
	}
}

static void execute_the_rest(const char *unused)
{
	(void)unused;
	execv("/proc/self/exe", later_steps - 1);
}

static void raise_signal(const char *signal)
{
	raise((int)number(signal));
}

static bool print_path(const char *path)
{
	return puts(path) < 0;
}

static void search(const char *library)
{
	if (*library && !dlopen(library, RTLD_LAZY | RTLD_GLOBAL))
		exit(1);
	cupti_search(print_path);
}

static struct region *forge_region(void)
{
	struct region *region = tracer.region = region_create();
	if (!region)
		exit(1);
	region->magic = REGION_MAGIC;
	region->knows_devices = region->has_flushed = true;
	return region;
}

/* Two kernels of that name, which overlap in one stream. */
static void forge_name(const char *name)
{
	struct region *region = forge_region();
	size_t used = 1 + RECORDS_FOR_TEXT(strlen(name));
	int64_t now = clock_now();
	region->ring[0] = (struct record){ RECORD_NAME, .bytes = strlen(name) };
	memcpy(&region->ring[1], name, strlen(name));
	region->ring[used++] = (struct record){ RECORD_KERNEL, .start = now, .end = now + 2000 };
	region->ring[used++] = (struct record){ .start = now + 1000, .end = now + 3000 };
	region->records_written = used;
	region_announce();
}

static void scramble(void *memory, size_t size)
{
	for (uint8_t *byte = memory; size--; byte++)
		*byte = random() % 3 ? random() % 2 * (random() % 5) : random();
}

static void forge_contexts(const char *count)
{
	struct region *region = forge_region();
	region->slots_used = number(count);
	for (uint32_t i = 0; i < region->slots_used; i++) {
		const struct cuda_object object = { .kind = OBJECT_CONTEXT, .context = i };
		cell_publish(&region->slots[i], &object);
	}
}

static void forge_noise(const char *seed)
{
	struct region *region = forge_region();
	srandom(number(seed));
	scramble(region->program, sizeof(region->program));
	scramble(region->devices, sizeof(region->devices));
	scramble(region->slots, 20000 * sizeof(*region->slots));
	scramble(region->ring, 20000 * sizeof(*region->ring));
	region->slots_used = region->objects_missed = region->records_dropped = UINT64_MAX;
	region->records_written = 20000;
	region_announce();
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(const char *value);
	} steps[] = {
		{ "open", open_job },
		{ "events", make_events },
		{ "churn", churn_in_threads },
		{ "launch", launch },
		{ "unload", unload },
		{ "hold", hold },
		{ "fork", hold_in_child },
		{ "replace", replace_descriptor },
		{ "exec", execute_the_rest },
		{ "raise", raise_signal },
		{ "search", search },
		{ "name", forge_name },
		{ "noise", forge_noise },
		{ "contexts", forge_contexts },
		{ "kernels", launch_distinct_kernels },
		{ "threads", launch_in_threads },
		{ "cupti", use_cupti },
	};
	setlinebuf(stdout);
	first_pid = getpid();
	atexit(end_at_once);
	for (int i = 1; i < count; i++) {
		size_t length = strcspn(words[i], "=");
		later_steps = words + i + 1;
		for (size_t step = 0; step < COUNT(steps); step++)
			if (strncmp(words[i], steps[step].name, length) == 0)
				steps[step].run(words[i] + length + (words[i][length] == '='));
	}
	return 0;
}
