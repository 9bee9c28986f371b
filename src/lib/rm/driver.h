// SPDX-License-Identifier: MIT
/* The control node, its escapes, and what the driver tells before any GPU is opened. */
#pragma once

#include "lib/base/abi.h"
#include "lib/base/error.h"
#include "lib/base/forks.h"
#include "lib/base/tap.h"
#include "lib/base/value.h"

#define RM_CONTROL_NODE "/dev/nvidiactl"

/* The facts that the product's source names. */
extern const struct abi_tables rm_tables;

struct rm {
	int fd;
	const struct abi *abi; /* NULL for a driver that is older than every table */
	bool tested; /* the table is of this very branch */
	bool is_proxied; /* a sandbox filters the calls */
	char version[64];
	unsigned fork_depth; /* a forked child shares `fd`, and so could free every object */
	uint32_t client; /* 0 until rm_connect() */
};

struct rm_card {
	struct pci_address address; /* the driver leaves the function 0 */
	uint16_t vendor_id, device_id;
	uint32_t gpu_id, minor;
};

/* Opens the control node and picks the table. Loads no module, and starts no GPU. */
enum rmt_status rm_open(struct rm *rm, struct rmt_error *err);
/* Frees the client, and so all of its objects. */
void rm_close(struct rm *rm);
const struct abi *rm_newest_abi(void);
/* The table for a driver, or NULL if that is older than all. */
const struct abi *rm_abi_for(const char *version);
/* The loaded module's version from sysfs or procfs, or false if none is loaded. */
bool rm_module_version(char *version, size_t size);

/* Every GPU bound to the driver, whether or not it has a node here. */
enum rmt_status rm_list_cards(const struct rm *rm, struct rm_card cards[RMT_MAX_GPUS],
			      size_t *count, struct rmt_error *err);

struct rm_card rm_decode_card(struct abi_view card);

/* Opens a device node, or sets `*fd` to -1. `label` is a static name for traces. */
enum rmt_status rm_open_node(const char *path, const char *label, int *fd, struct rmt_error *err);
/* Opens a capability's node, and returns its descriptor or a negative errno. */
int rm_open_capability(const char *path);
/* Describes why a node did not open. */
enum rmt_status rm_node_error(struct rmt_error *err, const char *path, int errnum);

struct rm_escape {
	const struct rm *rm;
	const struct abi_escape *escape;
	const char *name;
	struct abi_view params;
	size_t size;
	struct tap_event tap; /* all memory that the driver reads or writes for this call */
	_Alignas(8) uint8_t bytes[3072];
};

/* Sets up the escape of this name, and returns its zeroed parameters for the caller to fill. */
struct abi_view rm_escape_prepare(struct rm_escape *escape, const struct rm *rm, const char *name);
/*
 * Points `member` at the memory and shows that to recordings. With a NULL `member` it does only the
 * latter, for memory that is reached through an earlier pointer.
 */
void rm_escape_attach(struct rm_escape *escape, const char *member, struct tap_part memory);
/*
 * Sends the escape to `fd`, and checks both errno and the status member. `subject` is a static name
 * for traces and errors, such as the control's.
 */
enum rmt_status rm_escape_send(struct rm_escape *escape, int fd, const char *subject,
			       struct rmt_error *err);

/* Describes a refusal: "SUBJECT failed: cause (NV_ERR_...)". */
enum rmt_status rm_refusal(struct rmt_error *err, const struct abi *abi, uint32_t code,
			   const char *subject);
const char *rm_status_name(const struct abi *abi, uint32_t code);
/* Whether RM refused with this status, such as "NV_ERR_INVALID_LIMIT". */
bool rm_refused_with(const struct rm *rm, const struct rmt_error *err, const char *status_name);
