// SPDX-License-Identifier: MIT
/* Any vendor's device, through the OpenCL loader. It is loaded late, so that `rm` works without. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>

#include "features/vram/backend.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/host/files.h"
#include "lib/host/module.h"
#include "lib/host/pci.h"

/* clang-format off */
#define FUNCTIONS(X) \
	X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) \
	X(clReleaseContext) X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clCreateBuffer) \
	X(clReleaseMemObject) X(clEnqueueFillBuffer) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) \
	X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clWaitForEvents) X(clGetEventInfo) \
	X(clReleaseEvent) X(clFlush) X(clFinish)
/* clang-format on */

#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct {
	FUNCTIONS(DECLARE)
} cl;

#define LARGEST_POLLED (64 * KIB)
#define LONGEST_POLL (100 * MICROSECOND)
/* A yield that lasts this long gave the processor to another program. */
#define SIGN_OF_LOAD (500 * MICROSECOND)

/* For how many batches polling rests after each of those. */
enum {
	CROWDED_BATCHES = 8,
	BUSY_BATCHES = 500,
};

/*
 * Its transfers all go through one queue, whichever batch they are in. OpenCL lets a queue cache a
 * buffer's state, and leaves undefined a change by one queue while another uses it.
 */
struct opencl_slab {
	cl_mem buffer;
	unsigned queue;
};

struct opencl {
	struct backend base;
	cl_context context;
	cl_command_queue queues[MAX_QUEUES];
	unsigned queue_count, slabs_made;
	cl_command_queue slab_queue;
	cl_mem staging[MAX_QUEUES];
	_Atomic int batches_to_poll; /* how many more must pass before one is polled for */
};

/* The program's own come first, so that a tool which is preloaded sees the calls. */
static bool load(void)
{
	if (!dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL))
		return false;
	bool is_whole = true;
#define LOOK_UP(name) is_whole &= (cl.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
	FUNCTIONS(LOOK_UP)
	return is_whole;
}

/* Counted across all platforms. */
static size_t find_devices(cl_device_id devices[MAX_DEVICES])
{
	cl_platform_id platforms[MAX_DEVICES];
	cl_uint platform_count = 0;
	size_t count = 0;
	if (!load() || cl.clGetPlatformIDs(MAX_DEVICES, platforms, &platform_count) != CL_SUCCESS)
		return 0;
	for (cl_uint i = 0; i < MIN(platform_count, (cl_uint)MAX_DEVICES) && count < MAX_DEVICES;
	     i++) {
		cl_uint found = 0;
		if (cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_DEVICES - count,
				      devices + count, &found) == CL_SUCCESS)
			count = MIN(count + found, (size_t)MAX_DEVICES);
	}
	return count;
}

/* Reads a number of any width, since OpenCL accepts spare room. 0 if the device does not say. */
static uint64_t number_of(cl_device_id device, cl_device_info name)
{
	uint64_t number = 0;
	return cl.clGetDeviceInfo(device, name, sizeof(number), &number, NULL) == CL_SUCCESS
		       ? number
		       : 0;
}

/* The loader starts every driver in its folder, and NVIDIA's loads the kernel module. */
static bool would_load_the_module(void)
{
	const char *folder = getenv("OCL_ICD_VENDORS");
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/nvidia.icd", folder ? folder : "/etc/OpenCL/vendors");
	return host_access(path) == 0 && module_find() == MODULE_ABSENT && pci_has_gpu_for_nvidia();
}

static enum rmt_status list(struct device_list *out, struct rmt_error *err)
{
	if (would_load_the_module())
		return fail(
			err, RMT_ERR_NO_DRIVER,
			"OpenCL was not started, since it would load NVIDIA's driver; run modprobe "
			"nvidia, or name another vendor's .icd file in OCL_ICD_VENDORS");
	cl_device_id devices[MAX_DEVICES];
	out->count = find_devices(devices);
	for (size_t i = 0; i < out->count; i++) {
		cl_device_id device = devices[i];
		struct device_facts *facts = &out->devices[i];
		*facts = (struct device_facts){
			.is_available = number_of(device, CL_DEVICE_AVAILABLE),
			.shares_system_memory =
				number_of(device, CL_DEVICE_HOST_UNIFIED_MEMORY) ||
				(number_of(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU),
			.memory_size = number_of(device, CL_DEVICE_GLOBAL_MEM_SIZE),
			.largest_allocation = number_of(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
			.queue_max_size = number_of(device, CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE),
			.queue_preferred_size =
				number_of(device, CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE),
		};
		cl.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(facts->name) - 1, facts->name,
				   NULL);
		cl.clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof(facts->vendor) - 1,
				   facts->vendor, NULL);
	}
	return RMT_OK;
}

static void close_device(struct backend *backend)
{
	struct opencl *self = (struct opencl *)backend;
	for (size_t queue = 0; queue < MAX_QUEUES && self->queues[queue]; queue++) {
		if (backend->staging[queue])
			cl.clEnqueueUnmapMemObject(self->queues[queue], self->staging[queue],
						   backend->staging[queue], 0, NULL, NULL);
		cl.clFinish(self->queues[queue]);
		if (self->staging[queue])
			cl.clReleaseMemObject(self->staging[queue]);
		cl.clReleaseCommandQueue(self->queues[queue]);
	}
	if (self->slab_queue)
		cl.clReleaseCommandQueue(self->slab_queue);
	if (self->context)
		cl.clReleaseContext(self->context);
	free(self);
}

/* A mapped host buffer is OpenCL's way to pinned memory. It never holds the disk's contents. */
static cl_int open_queue(struct opencl *self, cl_device_id device, unsigned queue, bool stages)
{
	cl_int code = CL_SUCCESS;
	self->queues[queue] = cl.clCreateCommandQueue(self->context, device, 0, &code);
	if (!code && stages)
		self->staging[queue] = cl.clCreateBuffer(self->context, CL_MEM_ALLOC_HOST_PTR,
							 STAGING_SIZE, NULL, &code);
	if (!code && stages)
		self->base.staging[queue] = cl.clEnqueueMapBuffer(
			self->queues[queue], self->staging[queue], CL_TRUE,
			CL_MAP_READ | CL_MAP_WRITE, 0, STAGING_SIZE, 0, NULL, NULL, &code);
	return code;
}

static enum rmt_status open_device(const struct backend_options *options, struct backend **out,
				   struct rmt_error *err)
{
	cl_device_id devices[MAX_DEVICES] = { 0 };
	if (options->device >= find_devices(devices))
		return fail(err, RMT_ERR_NOT_FOUND, "OpenCL device %zu has gone", options->device);
	struct opencl *self = calloc(1, sizeof(*self));
	if (!self)
		return fail_no_memory(err);
	cl_device_id device = devices[options->device];
	cl_context_properties platform =
		(cl_context_properties)number_of(device, CL_DEVICE_PLATFORM);
	const cl_context_properties properties[] = { CL_CONTEXT_PLATFORM, platform, 0 };
	cl_int code = CL_SUCCESS;
	self->base.type = &opencl_backend;
	self->queue_count = options->queues;
	self->context = cl.clCreateContext(properties, 1, &device, NULL, NULL, &code);
	if (!code)
		self->slab_queue = cl.clCreateCommandQueue(self->context, device, 0, &code);
	for (unsigned queue = 0; !code && queue < options->queues; queue++)
		code = open_queue(self, device, queue, options->stages);
	if (code) {
		close_device((struct backend *)self);
		return fail(err, RMT_ERR_FAILED,
			    "cannot open OpenCL device %zu (error %d); try clinfo", options->device,
			    code);
	}
	*out = (struct backend *)self;
	return RMT_OK;
}

/* Releases the event, whose command has ended. */
static cl_int outcome_of(cl_event event)
{
	cl_int state = CL_COMPLETE;
	cl_int code = cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state),
					&state, NULL);
	cl.clReleaseEvent(event);
	return code ? code : state;
}

/* Drivers commit a buffer only when it is first used, so fill it. */
static int create_slab(struct backend *backend, void **slab)
{
	struct opencl *self = (struct opencl *)backend;
	struct opencl_slab *made = malloc(sizeof(*made));
	if (!made)
		return ENOSPC;
	const uint64_t zeros[16] = { 0 };
	cl_int code = CL_SUCCESS;
	cl_event filled = NULL;
	cl_mem buffer = cl.clCreateBuffer(self->context, CL_MEM_READ_WRITE, SLAB_SIZE, NULL, &code);
	if (!code)
		code = cl.clEnqueueFillBuffer(self->slab_queue, buffer, zeros, sizeof(zeros), 0,
					      SLAB_SIZE, 0, NULL, &filled);
	if (!code) {
		cl.clWaitForEvents(1, &filled);
		code = outcome_of(filled);
	}
	if (!code) {
		*made = (struct opencl_slab){ buffer, self->slabs_made++ % self->queue_count };
		*slab = made;
		return 0;
	}
	free(made);
	if (buffer)
		cl.clReleaseMemObject(buffer);
	return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
			       code == CL_OUT_OF_HOST_MEMORY
		       ? ENOSPC
		       : EIO;
}

static void destroy_slab(struct backend *backend, void *slab)
{
	(void)backend;
	cl.clReleaseMemObject(((struct opencl_slab *)slab)->buffer);
	free(slab);
}

static void set_outcome(struct transfer *transfer, cl_int code)
{
	if (code)
		transfer->error =
			transfer->writes && code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? ENOSPC : EIO;
}

/*
 * A lone small transfer ends sooner than a sleeping thread wakes, so watch it for a moment. Beside
 * other batches, or on a busy machine, that only takes the processor from those who need it.
 */
static void poll_if_alone(struct opencl *self, unsigned queue, bool is_small, cl_event event)
{
	if (queue || !is_small) {
		self->batches_to_poll = MAX(self->batches_to_poll, CROWDED_BATCHES);
		return;
	}
	if (self->batches_to_poll > 0) {
		self->batches_to_poll--;
		return;
	}
	cl_int state = CL_QUEUED;
	int64_t began = clock_now();
	while (state > CL_COMPLETE && clock_now() - began < LONGEST_POLL &&
	       !cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state,
				  NULL))
		if (state > CL_COMPLETE)
			sched_yield();
	if (clock_now() - began > SIGN_OF_LOAD)
		self->batches_to_poll = BUSY_BATCHES;
}

static cl_int enqueue(cl_command_queue queue, const struct transfer *one, cl_event *event)
{
	cl_mem buffer = ((struct opencl_slab *)one->slab)->buffer;
	return one->writes ? cl.clEnqueueWriteBuffer(queue, buffer, CL_FALSE, one->offset,
						     one->size, one->bytes, 0, NULL, event)
			   : cl.clEnqueueReadBuffer(queue, buffer, CL_FALSE, one->offset, one->size,
						    one->bytes, 0, NULL, event);
}

static void run(struct backend *backend, unsigned batch_queue, struct transfer *transfers,
		size_t count)
{
	struct opencl *self = (struct opencl *)backend;
	cl_event events[MAX_BATCH];
	cl_event lasts[MAX_QUEUES] = { 0 }; /* by queue */
	cl_event last = NULL;
	for (size_t i = 0; i < count; i++) {
		unsigned queue = ((struct opencl_slab *)transfers[i].slab)->queue;
		cl_int code = enqueue(self->queues[queue], &transfers[i], &events[i]);
		set_outcome(&transfers[i], code);
		if (!code)
			last = lasts[queue] = events[i];
	}
	for (unsigned queue = 0; queue < self->queue_count; queue++)
		if (lasts[queue])
			cl.clFlush(self->queues[queue]);
	if (last)
		poll_if_alone(self, batch_queue, count == 1 && transfers->size <= LARGEST_POLLED,
			      last);
	/* A queue is in order, so one wait covers its transfers. After a failure, make sure. */
	for (unsigned queue = 0; queue < self->queue_count; queue++)
		if (lasts[queue] && cl.clWaitForEvents(1, &lasts[queue]) != CL_SUCCESS)
			cl.clFinish(self->queues[queue]);
	for (size_t i = 0; i < count; i++)
		if (!transfers[i].error)
			set_outcome(&transfers[i], outcome_of(events[i]));
}

const struct backend_type opencl_backend = { "opencl",	  list,		open_device, close_device,
					     create_slab, destroy_slab, run };
