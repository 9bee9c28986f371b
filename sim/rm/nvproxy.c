// SPDX-License-Identifier: MIT
/* What gVisor's nvproxy refuses before the driver sees it (frontend.go, frontend_unsafe.go). */
#include <string.h>

#include "lib/base/util.h"
#include "sim/rm/core/values.h"
#include "sim/rm/nvproxy.h"

static bool is_listed(const char *const *names, const char *name)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/* The proxy turns the sandbox's descriptors into its own, so each must be one of its files. */
static const struct drv_file *proxied_file(const struct drv_call *call, uint64_t fd)
{
	const struct drv_file *file = drv_caller_file(call, (int)fd, SIM_NODE_CONTROL);
	return file ? file : drv_caller_file(call, (int)fd, SIM_NODE_GPU);
}

static bool has_class(const struct drv_call *call, uint64_t id, const char *const *names)
{
	for (; *names; names++) {
		const struct abi_class *class = abi_class(call->abi, *names);
		if (class && class->id == id)
			return true;
	}
	return false;
}

static bool passes_control(const struct drv_call *call)
{
	const struct abi *abi = call->abi;
	uint64_t id = abi_get(call->escape, "cmd");
	/* These go straight to the firmware, so they hold no pointers. */
	if (id & abi_const(abi, "RM_GSS_LEGACY_MASK") ||
	    abi_bits_get(abi, "NVXXXX_CTRL_CMD_CLASS", id) == abi_class(abi, "NV2081_BINAPI")->id)
		return true;
	for (const char *const *name = nvproxy_controls; *name; name++) {
		const struct abi_control *control = abi_control(abi, *name);
		if (control && control->id == id)
			return true;
	}
	return false;
}

/* A member of an event object's parameters, or 0 if they cannot be read. */
static uint64_t event_member(const struct drv_call *call, const char *member)
{
	uint64_t bytes[8] = { 0 };
	const struct abi_class *event = abi_class(call->abi, "NV01_EVENT");
	sim_caller_read(call->caller, abi_get(call->escape, "pAllocParms"), bytes,
			MIN(event->size, sizeof(bytes)));
	return abi_get(abi_view(call->abi, abi_struct_at(call->abi, event->params), bytes), member);
}

/* The generic event class stands for the one in its parameters. */
static uint64_t allocated_class(const struct drv_call *call)
{
	uint64_t id = abi_get(call->escape, "hClass");
	return id == abi_class(call->abi, "NV01_EVENT")->id ? event_member(call, "hClass") : id;
}

bool nvproxy_accepts(const struct drv_call *call)
{
	static const char *const memory_classes[] = { "NV01_MEMORY_SYSTEM",
						      "NV01_MEMORY_LOCAL_USER",
						      "NV01_MEMORY_LOCAL_PRIVILEGED",
						      "NV01_MEMORY_SYSTEM_OS_DESCRIPTOR", NULL };
	struct abi_view escape = call->escape;
	if (!is_listed(nvproxy_escapes, abi_text(call->abi, call->escape_facts->key.name)))
		return false;
	if (drv_is_escape(call, "NV_ESC_RM_CONTROL"))
		return !passes_control(call) ||
		       !abi_get(escape, "params") == !abi_get(escape, "paramsSize");
	if (drv_is_escape(call, "NV_ESC_RM_ALLOC"))
		return allocated_class(call) != abi_class(call->abi, "NV01_EVENT_OS_EVENT")->id ||
		       proxied_file(call, event_member(call, "data"));
	if (drv_is_escape(call, "NV_ESC_RM_ALLOC_MEMORY"))
		return has_class(call, abi_get(escape, "params.hClass"), memory_classes);
	if (!abi_has(escape, "fd"))
		return true;
	const struct drv_file *file = proxied_file(call, abi_get(escape, "fd"));
	return file && !(drv_is_escape(call, "NV_ESC_RM_MAP_MEMORY") && file->mappable_bytes);
}

/* The proxy keeps its own list of clients. */
static drv_status check_client(const struct drv_call *call)
{
	return drv_client_find(call->model, (uint32_t)abi_get(call->escape, "hRoot"))
		       ? DRV_OK
		       : "NV_ERR_INVALID_CLIENT";
}

drv_status nvproxy_refusal(const struct drv_call *call)
{
	static const char *const client_classes[] = { "NV01_ROOT", "NV01_ROOT_NON_PRIV",
						      "NV01_ROOT_CLIENT", NULL };
	if (drv_is_escape(call, "NV_ESC_RM_CONTROL"))
		return passes_control(call) ? DRV_OK : DRV_NOT_SUPPORTED;
	if (drv_is_escape(call, "NV_ESC_RM_FREE"))
		return check_client(call);
	if (!drv_is_escape(call, "NV_ESC_RM_ALLOC"))
		return DRV_OK;
	uint64_t class = allocated_class(call);
	if (!has_class(call, class, nvproxy_classes))
		return "NV_ERR_INVALID_CLASS";
	return has_class(call, class, client_classes) ? DRV_OK : check_client(call);
}
