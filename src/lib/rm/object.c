// SPDX-License-Identifier: MIT
#include "lib/rm/object.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/trace.h"
#include "lib/base/util.h"

/* RM gives no object this handle. */
#define NO_OBJECT UINT32_MAX

static enum rmt_status lacking(const struct rm *rm, const char *name, struct rmt_error *err)
{
	return fail(err, RMT_ERR_NOT_SUPPORTED, "driver %s has no %s", rm->version, name);
}

struct abi_view rm_allocation_prepare(struct rm_allocation *allocation, const struct rm *rm,
				      const char *class_name)
{
	const struct abi_class *class = abi_class(rm->abi, class_name);
	allocation->rm = rm;
	allocation->class = class;
	allocation->name = class_name;
	memset(allocation->bytes, 0, sizeof(allocation->bytes));
	allocation->params = abi_view(rm->abi, class ? abi_struct_at(rm->abi, class->params) : NULL,
				      allocation->bytes);
	return allocation->params;
}

enum rmt_status rm_allocate(struct rm_allocation *allocation, uint32_t parent, uint32_t *handle,
			    struct rmt_error *err)
{
	const struct rm *rm = allocation->rm;
	if (!allocation->class)
		return lacking(rm, allocation->name, err);
	struct rm_escape escape;
	struct abi_view params = rm_escape_prepare(&escape, rm, "NV_ESC_RM_ALLOC");
	abi_set(params, "hRoot", rm->client);
	abi_set(params, "hObjectParent", parent);
	abi_set(params, "hObjectNew", *handle);
	abi_set(params, "hClass", allocation->class->id);
	if (allocation->params.type || allocation->class->params_required) {
		/* A class with no published size still wants a pointer to something. */
		rm_escape_attach(&escape, NULL,
				 (struct tap_part){ allocation->bytes, allocation->class->size });
		abi_set(params, "pAllocParms", (uintptr_t)allocation->bytes);
		abi_set(params, "paramsSize", allocation->class->size);
	}
	enum rmt_status status = rm_escape_send(&escape, rm->fd, allocation->name, err);
	if (!status)
		*handle = abi_get(params, "hObjectNew");
	return status;
}

enum rmt_status rm_connect(struct rm *rm, struct rmt_error *err)
{
	if (!rm->abi)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "driver %s is older than %u, the first whose RM rmtool can talk to",
			    rm->version, rm_tables.drivers[0].branch);
	struct rm_allocation allocation;
	rm_allocation_prepare(&allocation, rm, "NV01_ROOT_CLIENT");
	return rm_allocate(&allocation, 0, &rm->client, err);
}

enum rmt_status rm_free(const struct rm *rm, uint32_t parent, uint32_t handle,
			struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view params = rm_escape_prepare(&escape, rm, "NV_ESC_RM_FREE");
	abi_set(params, "hRoot", rm->client);
	abi_set(params, "hObjectParent", parent);
	abi_set(params, "hObjectOld", handle);
	return rm_escape_send(&escape, rm->fd, "", err);
}

struct abi_view rm_control_prepare(struct rm_control *control, const struct rm *rm,
				   const char *name)
{
	const struct abi_control *facts = abi_control(rm->abi, name);
	assert(!facts || facts->size <= sizeof(control->bytes));
	if (facts && facts->size > sizeof(control->bytes))
		facts = NULL;
	control->rm = rm;
	control->control = facts;
	control->name = name;
	control->buffer_count = 0;
	memset(control->bytes, 0, facts ? facts->size : 0);
	control->params = abi_view(rm->abi, facts ? abi_struct_at(rm->abi, facts->params) : NULL,
				   control->bytes);
	return control->params;
}

void rm_control_point(struct rm_control *control, const char *member, void *buffer, size_t size)
{
	size_t offset = 0;
	if (!abi_member(control->params, member, &offset))
		return;
	assert(control->buffer_count < RM_MAX_BUFFERS);
	control->buffers[control->buffer_count++] = (struct tap_part){ buffer, size, offset };
	abi_set(control->params, member, (uintptr_t)buffer);
}

static enum rmt_status send_control(const struct rm *rm, uint32_t object, uint32_t id,
				    const char *name, const struct tap_part *memory, size_t count,
				    struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view header = rm_escape_prepare(&escape, rm, "NV_ESC_RM_CONTROL");
	abi_set(header, "hClient", rm->client);
	abi_set(header, "hObject", object);
	abi_set(header, "cmd", id);
	abi_set(header, "paramsSize", memory->size);
	for (size_t i = 0; i < count; i++)
		rm_escape_attach(&escape, i ? NULL : "params", memory[i]);
	return rm_escape_send(&escape, rm->fd, name, err);
}

enum rmt_status rm_control_parts(const struct rm *rm, uint32_t object, uint32_t id,
				 const char *name, const struct tap_part *memory, size_t count,
				 struct rmt_error *err)
{
	struct rmt_error failure;
	if (send_control(rm, object, id, name, memory, count, &failure) == RMT_OK)
		return RMT_OK;
	/*
	 * gVisor answers "not supported" to each control that is not on its list. It then gives the
	 * same answer for an object that does not exist, which RM would have noticed.
	 */
	if (rm->is_proxied && failure.status == RMT_ERR_NOT_SUPPORTED &&
	    send_control(rm, NO_OBJECT, id, name, memory, count, NULL) == RMT_ERR_NOT_SUPPORTED)
		return fail_with_code(
			err, RMT_ERR_NO_PERMISSION, failure.code,
			"%s failed: this sandbox does not pass it on to the driver; ask from the "
			"host (NV_ERR_NOT_SUPPORTED)",
			name);
	/* This is how RM refuses a layout of another size. */
	if ((!rm->tested || rm->abi->is_partial) &&
	    rm_refused_with(rm, &failure, "NV_ERR_INVALID_ARGUMENT"))
		return fail_with_code(
			err, RMT_ERR_NOT_FOUND, failure.code,
			"%s failed: driver %s may lay it out otherwise than rmtool expects; a "
			"newer rmtool may know it (NV_ERR_INVALID_ARGUMENT)",
			name, rm->version);
	if (err)
		*err = failure;
	return never_ok(failure.status);
}

bool rm_sandbox_refused(const struct rmt_error *err)
{
	return err->status == RMT_ERR_NO_PERMISSION &&
	       err->code == abi_const(rm_newest_abi(), "NV_ERR_NOT_SUPPORTED");
}

bool rm_needs_inline_form(const struct rm *rm, const char *pointer_form)
{
	return rm->is_proxied || !abi_control(rm->abi, pointer_form);
}

bool rm_locks_all_gpus(const struct abi *abi, const char *control)
{
	const struct abi_control *facts = abi_control(abi, control);
	return facts && facts->gpu_locks == ABI_GPU_LOCKS_ALL;
}

enum rmt_status rm_control_send(struct rm_control *control, uint32_t object, struct rmt_error *err)
{
	if (!control->control)
		return lacking(control->rm, control->name, err);
	struct tap_part memory[1 + RM_MAX_BUFFERS] = { { control->bytes, control->control->size } };
	memcpy(memory + 1, control->buffers, control->buffer_count * sizeof(*memory));
	return rm_control_parts(control->rm, object, control->control->id, control->name, memory,
				1 + control->buffer_count, err);
}

enum rmt_status rm_control_bytes(const struct rm *rm, uint32_t object, uint32_t id,
				 const char *name, void *params, size_t size, struct rmt_error *err)
{
	return rm_control_parts(rm, object, id, name, &(struct tap_part){ params, size }, 1, err);
}

/*
 * RM places a mapping in BAR1 by its own 4 KiB pages. So where the host's are 64 KiB, as on Grace,
 * it may start inside one, and only the cookie tells where (osapi.c).
 */
struct rm_host_pages rm_host_pages_of(const struct rm_mapping *mapping, size_t host_page)
{
	const size_t rm_page = 4 * KIB;
	size_t lead = round_down(mapping->cookie % host_page, rm_page);
	return (struct rm_host_pages){ lead, round_up(lead + mapping->length, host_page) };
}

static void release_cookie(const struct rm *rm, const struct rm_mapping *mapping)
{
	struct rm_escape escape;
	struct abi_view params = rm_escape_prepare(&escape, rm, "NV_ESC_RM_UNMAP_MEMORY");
	abi_set(params, "hClient", rm->client);
	abi_set(params, "hDevice", mapping->device);
	abi_set(params, "hMemory", mapping->memory);
	abi_set(params, "pLinearAddress", mapping->cookie);
	rm_escape_send(&escape, rm->fd, "", NULL);
}

static enum rmt_status map_through(const struct rm *rm, int fd, struct rm_mapping *mapping,
				   struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view params = rm_escape_prepare(&escape, rm, "NV_ESC_RM_MAP_MEMORY");
	const char *access = mapping->read_only ? "NVOS33_FLAGS_ACCESS_READ_ONLY"
						: "NVOS33_FLAGS_ACCESS_READ_WRITE";
	abi_set(params, "params.hClient", rm->client);
	abi_set(params, "params.hDevice", mapping->device);
	abi_set(params, "params.hMemory", mapping->memory);
	abi_set(params, "params.offset", mapping->offset);
	abi_set(params, "params.length", mapping->length);
	abi_set(params, "params.flags",
		abi_bits_put(rm->abi, "NVOS33_FLAGS_ACCESS", abi_const(rm->abi, access)));
	abi_set(params, "fd", fd);
	enum rmt_status status = rm_escape_send(&escape, rm->fd, "", err);
	if (status)
		return status;
	mapping->cookie = abi_get(params, "params.pLinearAddress");

	struct rm_host_pages pages = rm_host_pages_of(mapping, getpagesize());
	struct trace_span span = trace_begin("mmap", "");
	void *address = mmap(NULL, pages.size, PROT_READ | (mapping->read_only ? 0 : PROT_WRITE),
			     MAP_SHARED, fd, 0);
	int errnum = address == MAP_FAILED ? errno : 0;
	trace_end_errno(&span, errnum);
	if (address == MAP_FAILED) {
		release_cookie(rm, mapping);
		return fail_errno(err, errnum, "cannot map the driver's memory");
	}
	mapping->address = (uint8_t *)address + pages.lead;
	return RMT_OK;
}

enum rmt_status rm_map(const struct rm *rm, struct rm_mapping *mapping, struct rmt_error *err)
{
	/* A descriptor carries one mapping for life, and the mapping keeps its file alive. */
	int fd = -1;
	enum rmt_status status = rm_open_node(mapping->node, "a node to map through", &fd, err);
	if (status)
		return status;
	status = map_through(rm, fd, mapping, err);
	close(fd);
	return status;
}

void rm_unmap(const struct rm *rm, struct rm_mapping *mapping)
{
	if (!mapping->address)
		return;
	struct rm_host_pages pages = rm_host_pages_of(mapping, getpagesize());
	munmap((uint8_t *)mapping->address - pages.lead, pages.size);
	release_cookie(rm, mapping);
	mapping->address = NULL;
}
