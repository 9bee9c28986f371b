// SPDX-License-Identifier: MIT
#include "lib/rm/driver.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/trace.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/host/module.h"
#include "lib/rm/object.h"

/* Only requests in the layouts with which a recording was made find their answers in it. */
static const char *replayed_layouts(void)
{
	return secure_getenv(REPLAYED_LAYOUTS_VARIABLE);
}

const struct abi *rm_abi_for(const char *version)
{
	return abi_for_version(&rm_tables, replayed_layouts() ? replayed_layouts() : version);
}

const struct abi *rm_newest_abi(void)
{
	return &rm_tables.drivers[rm_tables.driver_count - 1];
}

/* Until the version is known, the newest table serves: the first escapes never changed. */
static const struct abi *abi_of(const struct rm *rm)
{
	return rm->abi ? rm->abi : rm_newest_abi();
}

struct abi_view rm_escape_prepare(struct rm_escape *escape, const struct rm *rm, const char *name)
{
	const struct abi *abi = abi_of(rm);
	escape->rm = rm;
	escape->name = name;
	escape->escape = abi_escape(abi, name);
	assert(escape->escape && escape->escape->size <= sizeof(escape->bytes));
	escape->size = escape->escape->size;
	memset(escape->bytes, 0, escape->size);
	escape->params = abi_view(abi, abi_struct_at(abi, escape->escape->params), escape->bytes);
	escape->tap = (struct tap_event){ TAP_ESCAPE, name, 1 };
	return escape->params;
}

void rm_escape_attach(struct rm_escape *escape, const char *member, struct tap_part memory)
{
	assert(escape->tap.part_count < TAP_MAX_PARTS);
	escape->tap.parts[escape->tap.part_count++] = memory;
	if (member)
		abi_set(escape->params, member, memory.size ? (uintptr_t)memory.bytes : 0);
}

static uint32_t status_of(struct abi_view params)
{
	if (abi_has(params, "params.status"))
		return abi_get(params, "params.status");
	if (abi_has(params, "Status"))
		return abi_get(params, "Status");
	return abi_has(params, "status") ? abi_get(params, "status") : 0;
}

enum rmt_status rm_escape_send(struct rm_escape *escape, int fd, const char *subject,
			       struct rmt_error *err)
{
	if (refuse_inherited(escape->rm->fork_depth, err))
		return RMT_ERR_ARGUMENT;
	const struct abi *abi = abi_of(escape->rm);
	unsigned long request = _IOC(_IOC_READ | _IOC_WRITE, abi_const(abi, "NV_IOCTL_MAGIC"),
				     escape->escape->nr, escape->size);
	struct trace_span span = trace_begin(escape->name, subject);
	escape->tap.parts[0] = (struct tap_part){ escape->bytes, escape->size };
	tap_request(&escape->tap);
	int errnum = TEMP_FAILURE_RETRY(ioctl(fd, request, escape->bytes)) < 0 ? errno : 0;
	tap_answer(&escape->tap, errnum);
	if (errnum) {
		trace_end_errno(&span, errnum);
		return fail_errno(err, errnum, "the driver refused %s", escape->name);
	}
	uint32_t code = status_of(escape->params);
	trace_end(&span, rm_status_name(abi, code));
	return code ? rm_refusal(err, abi, code, *subject ? subject : escape->name) : RMT_OK;
}

static int open_node(const char *path, const char *label, int access)
{
	struct trace_span span = trace_begin("open", label);
	const struct tap_event event = { TAP_OPEN, label, 1, { { path, strlen(path) } } };
	tap_request(&event);
	int fd = TEMP_FAILURE_RETRY(open(path, access | O_CLOEXEC));
	int errnum = fd < 0 ? errno : 0;
	tap_answer(&event, errnum);
	trace_end_errno(&span, errnum);
	return fd < 0 ? -errnum : fd;
}

enum rmt_status rm_open_node(const char *path, const char *label, int *fd, struct rmt_error *err)
{
	int result = open_node(path, label, O_RDWR);
	*fd = MAX(result, -1);
	return result < 0 ? never_ok(rm_node_error(err, path, -result)) : RMT_OK;
}

int rm_open_capability(const char *path)
{
	return open_node(path, "a capability node", O_RDONLY);
}

bool rm_module_version(char *version, size_t size)
{
	if (host_read("/sys/module/nvidia/version", version, size) == 0)
		return true;
	char text[1024];
	if (host_read("/proc/driver/nvidia/version", text, sizeof(text)) < 0)
		return false;
	/* The first word that looks like "580.142". */
	char *rest = NULL;
	for (char *word = strtok_r(text, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
		if (!word[strspn(word, "0123456789.")] && strchr(word, '.')) {
			text_copy(version, size, word);
			return true;
		}
	}
	return false;
}

static enum rmt_status not_loaded(struct rmt_error *err)
{
	return fail(err, RMT_ERR_NO_DRIVER,
		    "no NVIDIA driver: the module behind " RM_CONTROL_NODE
		    " is not loaded (lsmod | grep nvidia); run "
		    "modprobe nvidia, or pass the GPUs into the container");
}

static enum rmt_status absent_driver(struct rmt_error *err)
{
	char version[64];
	if (rm_module_version(version, sizeof(version)))
		return fail(err, RMT_ERR_NO_DRIVER,
			    "driver %s is loaded, but " RM_CONTROL_NODE " is missing; run "
			    "nvidia-modprobe to create the nodes, or pass them into this container",
			    version);
	return not_loaded(err);
}

enum rmt_status rm_node_error(struct rmt_error *err, const char *path, int errnum)
{
	bool is_control = strcmp(path, RM_CONTROL_NODE) == 0;
	switch (errnum) {
	case EPERM:
		return fail(
			err, RMT_ERR_NO_PERMISSION,
			"cannot open %s: the container's device rules deny it (EPERM); a "
			"systemd reload often causes this, and restarting the container cures it",
			path);
	case EACCES:
		return fail(err, RMT_ERR_NO_PERMISSION,
			    "cannot open %s: permission denied; check the node's mode and group",
			    path);
	case ENOENT:
		return is_control ? absent_driver(err)
				  : fail(err, RMT_ERR_NOT_FOUND,
					 "%s is missing; run nvidia-modprobe to create it", path);
	case ENODEV:
	case ENXIO:
	case EIO:
		return is_control ? absent_driver(err)
				  : fail(err, RMT_ERR_GPU_LOST,
					 "cannot open %s: the GPU has fallen off the bus or cannot "
					 "start (%s); look for NVRM in the kernel log",
					 path, strerrorname_np(errnum));
	default:
		return fail_errno(err, errnum, "cannot open %s", path);
	}
}

/* Only the query is safe: the other forms of this escape write to the kernel log. */
static enum rmt_status query_version(struct rm *rm, struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view params = rm_escape_prepare(&escape, rm, "NV_ESC_CHECK_VERSION_STR");
	abi_set(params, "cmd", abi_const(params.abi, "NV_RM_API_VERSION_CMD_QUERY"));
	enum rmt_status status = rm_escape_send(&escape, rm->fd, "", err);
	abi_get_text(params, "versionString", rm->version, sizeof(rm->version));
	if ((status == RMT_OK && *rm->version) ||
	    rm_module_version(rm->version, sizeof(rm->version)))
		return RMT_OK;
	return fail(err, RMT_ERR_NO_DRIVER,
		    RM_CONTROL_NODE " does not tell its version; check that it is NVIDIA's node");
}

enum rmt_status rm_open(struct rm *rm, struct rmt_error *err)
{
	enum module_presence module = module_find();
	*rm = (struct rm){ .fd = -1,
			   .is_proxied = module == MODULE_PROXIED,
			   .fork_depth = fork_depth() };
	if (module == MODULE_ABSENT)
		return not_loaded(err);
	enum rmt_status status = rm_open_node(RM_CONTROL_NODE, RM_CONTROL_NODE, &rm->fd, err);
	if (!status)
		status = query_version(rm, err);
	if (status) {
		rm_close(rm);
		return status;
	}
	unsigned branch = strtoul(rm->version, NULL, 10);
	rm->abi = rm_abi_for(rm->version);
	rm->tested = rm->abi && (rm->abi->branch == branch || replayed_layouts());
	return RMT_OK;
}

void rm_close(struct rm *rm)
{
	if (rm->client)
		rm_free(rm, rm->client, rm->client, NULL);
	if (rm->fd >= 0)
		close(rm->fd);
	rm->client = 0;
	rm->fd = -1;
}

struct rm_card rm_decode_card(struct abi_view card)
{
	return (struct rm_card){
		.address = { .domain = abi_get(card, "pci_info.domain"),
			     .bus = abi_get(card, "pci_info.bus"),
			     .device = abi_get(card, "pci_info.slot"),
			     .function = abi_get(card, "pci_info.function") },
		.vendor_id = abi_get(card, "pci_info.vendor_id"),
		.device_id = abi_get(card, "pci_info.device_id"),
		.gpu_id = abi_get(card, "gpu_id"),
		.minor = abi_get(card, "minor_number"),
	};
}

enum rmt_status rm_list_cards(const struct rm *rm, struct rm_card cards[RMT_MAX_GPUS],
			      size_t *count, struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view card = rm_escape_prepare(&escape, rm, "NV_ESC_CARD_INFO");
	size_t stride = escape.size;
	escape.size = MIN(stride * RMT_MAX_GPUS, sizeof(escape.bytes) / stride * stride);
	memset(escape.bytes, 0, escape.size);
	enum rmt_status status = rm_escape_send(&escape, rm->fd, "", err);
	*count = 0;
	for (size_t offset = 0; !status && offset < escape.size; offset += stride) {
		card.bytes = escape.bytes + offset;
		if (abi_get(card, "valid"))
			cards[(*count)++] = rm_decode_card(card);
	}
	return status;
}
