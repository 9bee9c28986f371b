// SPDX-License-Identifier: MIT
/*
 * A small CUDA program to trace, profile and migrate, on a real GPU or a simulated one. It needs
 * no toolkit: cc cuda_work.c -ldl. See usage() for what it does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	WORDS = 16384,
	BLOCK = 256,
	MAX_STREAMS = 1024,
	MAX_EVENTS = 100000,
	STREAM_NON_BLOCKING = 1,
};

/*
 * fill: words[i] = words[i] * 3 + i, with a thread for each word.
 * step: *word = *word * 5 + 1, then sleeps; one nanosleep lasts at most a millisecond.
 */
static const char ptx[] = ".version 6.3\n"
			  ".target sm_70\n"
			  ".address_size 64\n"
			  ".visible .entry fill(.param .u64 words)\n"
			  "{\n"
			  "	.reg .b32 %r<7>;\n"
			  "	.reg .b64 %rd<5>;\n"
			  "	ld.param.u64 %rd1, [words];\n"
			  "	cvta.to.global.u64 %rd2, %rd1;\n"
			  "	mov.u32 %r1, %ctaid.x;\n"
			  "	mov.u32 %r2, %ntid.x;\n"
			  "	mov.u32 %r3, %tid.x;\n"
			  "	mad.lo.u32 %r4, %r1, %r2, %r3;\n"
			  "	mul.wide.u32 %rd3, %r4, 4;\n"
			  "	add.u64 %rd4, %rd2, %rd3;\n"
			  "	ld.global.u32 %r5, [%rd4];\n"
			  "	mad.lo.u32 %r6, %r5, 3, %r4;\n"
			  "	st.global.u32 [%rd4], %r6;\n"
			  "	ret;\n"
			  "}\n"
			  ".visible .entry step(.param .u64 word, .param .u32 sleep_ns)\n"
			  "{\n"
			  "	.reg .pred %p<3>;\n"
			  "	.reg .b32 %r<4>;\n"
			  "	.reg .b64 %rd<3>;\n"
			  "	ld.param.u64 %rd1, [word];\n"
			  "	ld.param.u32 %r1, [sleep_ns];\n"
			  "	cvta.to.global.u64 %rd2, %rd1;\n"
			  "	ld.global.u32 %r2, [%rd2];\n"
			  "	mad.lo.u32 %r3, %r2, 5, 1;\n"
			  "	st.global.u32 [%rd2], %r3;\n"
			  "MORE:\n"
			  "	setp.lt.u32 %p1, %r1, 1000000;\n"
			  "	@%p1 bra LAST;\n"
			  "	nanosleep.u32 1000000;\n"
			  "	sub.u32 %r1, %r1, 1000000;\n"
			  "	bra MORE;\n"
			  "LAST:\n"
			  "	setp.ne.u32 %p2, %r1, 0;\n"
			  "	@%p2 nanosleep.u32 %r1;\n"
			  "	ret;\n"
			  "}\n";

#define FUNCTIONS(X)                                                                          \
	X(cuGetErrorName, int, const char **)                                                 \
	X(cuInit, unsigned)                                                                   \
	X(cuDeviceGet, int *, int)                                                            \
	X(cuDevicePrimaryCtxRetain, void **, int)                                             \
	X(cuDevicePrimaryCtxRelease_v2, int)                                                  \
	X(cuCtxCreate_v2, void **, unsigned, int)                                             \
	X(cuCtxSetCurrent, void *)                                                            \
	X(cuCtxSynchronize, void)                                                             \
	X(cuCtxDestroy_v2, void *)                                                            \
	X(cuModuleLoadData, void **, const void *)                                            \
	X(cuModuleGetFunction, void **, void *, const char *)                                 \
	X(cuModuleUnload, void *)                                                             \
	X(cuStreamCreate, void **, unsigned)                                                  \
	X(cuStreamDestroy_v2, void *)                                                         \
	X(cuEventCreate, void **, unsigned)                                                   \
	X(cuEventRecord, void *, void *)                                                      \
	X(cuEventDestroy_v2, void *)                                                          \
	X(cuMemAlloc_v2, unsigned long long *, size_t)                                        \
	X(cuMemFree_v2, unsigned long long)                                                   \
	X(cuMemcpyHtoD_v2, unsigned long long, const void *, size_t)                          \
	X(cuMemcpyDtoH_v2, void *, unsigned long long, size_t)                                \
	X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
	  unsigned, void *, void **, void **)

#define DECLARE(name, ...) static int (*(name))(__VA_ARGS__);
FUNCTIONS(DECLARE)

struct options {
	unsigned long device, streams, events, mib, launches, sleep_us, creates;
	bool primary, hold, loop;
};

struct work {
	struct options options;
	int device;
	void *context, *module, *step, *streams[MAX_STREAMS], *events[MAX_EVENTS];
	unsigned long long words;
	uint32_t expected[WORDS];
	unsigned long long launches;
	double launch_ns;
};

static void check(int result, const char *call)
{
	const char *name = NULL;
	if (result == 0)
		return;
	cuGetErrorName(result, &name);
	fprintf(stderr, "cuda-work: %s: %s (%d)\n", call, name ? name : "unknown error", result);
	exit(1);
}

#define CALL(name, ...) check(name(__VA_ARGS__), #name)

static void *need(void *found)
{
	if (found)
		return found;
	fprintf(stderr, "cuda-work: %s\n", dlerror());
	exit(1);
}

static void load_cuda(void)
{
	void *library = need(dlopen("libcuda.so.1", RTLD_NOW));
#define LOAD(name, ...) (name) = need(dlsym(library, #name));
	FUNCTIONS(LOAD)
}

static void usage(void)
{
	fputs("usage: cuda-work [OPTION...]\n"
	      "Does a round of launches, checks the result, and prints 'ready PID'.\n"
	      "  --device=N        CUDA's ordinal (0)\n"
	      "  --primary         use the primary context\n"
	      "  --streams=N       streams that share the launches (2)\n"
	      "  --events=N        events to create (2)\n"
	      "  --mib=N           video memory to hold (1)\n"
	      "  --launches=N      launches in a round (10)\n"
	      "  --sleep-us=N      how long each kernel sleeps (0)\n"
	      "  --hold            then do a round, and print 'ok', for each line of stdin\n"
	      "  --loop            then do rounds until stdin closes\n"
	      "  --time-creates=N  time the creation and destruction of N streams and N events\n",
	      stderr);
	exit(2);
}

static bool take_number(const char *word, const char *name, unsigned long least, unsigned long most,
			unsigned long *number)
{
	if (strncmp(word, name, strlen(name)) != 0)
		return false;
	const char *digits = word + strlen(name);
	char *end = NULL;
	*number = strtoul(digits, &end, 10);
	if (end == digits || *end || *number < least || *number > most) {
		fprintf(stderr, "cuda-work: %s takes a number from %lu to %lu\n", name, least,
			most);
		exit(2);
	}
	return true;
}

static struct options read_options(char **words)
{
	struct options options = { .streams = 2, .events = 2, .mib = 1, .launches = 10 };
	for (const char *word; (word = *words); words++) {
		if (strcmp(word, "--primary") == 0)
			options.primary = true;
		else if (strcmp(word, "--hold") == 0)
			options.hold = true;
		else if (strcmp(word, "--loop") == 0)
			options.loop = true;
		else if (!take_number(word, "--device=", 0, 1023, &options.device) &&
			 !take_number(word, "--streams=", 1, MAX_STREAMS, &options.streams) &&
			 !take_number(word, "--events=", 0, MAX_EVENTS, &options.events) &&
			 !take_number(word, "--mib=", 1, 1 << 20, &options.mib) &&
			 !take_number(word, "--launches=", 1, 1000000000, &options.launches) &&
			 !take_number(word, "--sleep-us=", 0, 4000000, &options.sleep_us) &&
			 !take_number(word, "--time-creates=", 1, 1000000000, &options.creates))
			usage();
	}
	if (options.hold && options.loop)
		usage();
	return options;
}

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void create(struct work *work)
{
	const struct options *options = &work->options;
	CALL(cuInit, 0);
	CALL(cuDeviceGet, &work->device, (int)options->device);
	if (options->primary) {
		CALL(cuDevicePrimaryCtxRetain, &work->context, work->device);
		CALL(cuCtxSetCurrent, work->context);
	} else {
		CALL(cuCtxCreate_v2, &work->context, 0, work->device);
	}
	CALL(cuModuleLoadData, &work->module, ptx);
	CALL(cuModuleGetFunction, &work->step, work->module, "step");
	for (size_t i = 0; i < options->streams; i++)
		CALL(cuStreamCreate, &work->streams[i], STREAM_NON_BLOCKING);
	for (size_t i = 0; i < options->events; i++)
		CALL(cuEventCreate, &work->events[i], 0);
	CALL(cuMemAlloc_v2, &work->words, options->mib << 20);
}

static void fill(struct work *work)
{
	void *kernel = NULL, *parameters[] = { &work->words };
	for (uint32_t i = 0; i < WORDS; i++)
		work->expected[i] = i * 2654435761U;
	CALL(cuMemcpyHtoD_v2, work->words, work->expected, sizeof(work->expected));
	CALL(cuModuleGetFunction, &kernel, work->module, "fill");
	CALL(cuLaunchKernel, kernel, WORDS / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, parameters, NULL);
	check(cuCtxSynchronize(), "cuCtxSynchronize");
	for (uint32_t i = 0; i < WORDS; i++)
		work->expected[i] = work->expected[i] * 3 + i;
}

/* Each stream steps a word of its own. */
static void do_round(struct work *work)
{
	static uint32_t found[WORDS];
	const struct options *options = &work->options;
	uint32_t sleep_ns = (uint32_t)options->sleep_us * 1000;
	double start_ns = now_ns();
	for (size_t i = 0; i < options->launches; i++) {
		size_t stream = i % options->streams;
		unsigned long long word = work->words + stream * sizeof(uint32_t);
		void *parameters[] = { &word, &sleep_ns };
		CALL(cuLaunchKernel, work->step, 1, 1, 1, 1, 1, 1, 0, work->streams[stream],
		     parameters, NULL);
		work->expected[stream] = work->expected[stream] * 5 + 1;
	}
	for (size_t i = 0; i < options->events && i < options->streams; i++)
		CALL(cuEventRecord, work->events[i], work->streams[i]);
	check(cuCtxSynchronize(), "cuCtxSynchronize");
	work->launch_ns += now_ns() - start_ns;
	work->launches += options->launches;

	CALL(cuMemcpyDtoH_v2, found, work->words, sizeof(found));
	if (memcmp(found, work->expected, sizeof(found)) != 0) {
		fputs("cuda-work: the GPU's result is wrong\n", stderr);
		exit(1);
	}
}

static void time_creates(unsigned long count)
{
	double start_ns = now_ns();
	for (unsigned long i = 0; i < count; i++) {
		void *stream = NULL, *event = NULL;
		CALL(cuStreamCreate, &stream, STREAM_NON_BLOCKING);
		CALL(cuEventCreate, &event, 0);
		CALL(cuEventDestroy_v2, event);
		CALL(cuStreamDestroy_v2, stream);
	}
	printf("ns_per_create_or_destroy=%.1f\n", (now_ns() - start_ns) / (4.0 * (double)count));
}

static bool stdin_is_open(void)
{
	char bytes[256];
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	if (poll(&input, 1, 0) <= 0)
		return true;
	ssize_t length = read(STDIN_FILENO, bytes, sizeof(bytes));
	return length > 0 || (length < 0 && errno == EINTR);
}

static void destroy(struct work *work)
{
	CALL(cuMemFree_v2, work->words);
	for (size_t i = 0; i < work->options.events; i++)
		CALL(cuEventDestroy_v2, work->events[i]);
	for (size_t i = 0; i < work->options.streams; i++)
		CALL(cuStreamDestroy_v2, work->streams[i]);
	CALL(cuModuleUnload, work->module);
	if (work->options.primary)
		CALL(cuDevicePrimaryCtxRelease_v2, work->device);
	else
		CALL(cuCtxDestroy_v2, work->context);
}

int main(int argc, char **argv)
{
	static struct work work;
	work.options = read_options(argv + (argc > 0));
	setvbuf(stdout, NULL, _IOLBF, 0);
	load_cuda();
	create(&work);
	fill(&work);
	do_round(&work);
	printf("ready %d\n", (int)getpid());
	for (int byte; work.options.hold && (byte = getchar()) != EOF;) {
		if (byte == '\n') {
			do_round(&work);
			puts("ok");
		}
	}
	while (work.options.loop && stdin_is_open())
		do_round(&work);
	if (work.options.creates)
		time_creates(work.options.creates);
	destroy(&work);
	printf("done launches=%llu ns_per_launch=%.1f\n", work.launches,
	       work.launch_ns / (double)work.launches);
	return 0;
}
