// SPDX-License-Identifier: MIT
/*
 * Driver facts, asked for by NVIDIA's names. tools/abi/tables.py makes the tables from abi/.
 *
 * Asking for a fact that the driver lacks gives NULL or false where the signature allows it.
 * Elsewhere it is a mistake in the caller: test builds abort, and release builds read 0 and
 * write nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A replay names here the table with which its recording was made, if there is a newer one. */
#define REPLAYED_LAYOUTS_VARIABLE "RMTOOL_SIM_LAYOUTS"

struct abi_tables;

/* The facts of a range of driver versions. It ends at the next table, or with its branch. */
struct abi {
	const struct abi_tables *tables;
	const char *tag; /* the version that the facts were taken from */
	const char *first_version; /* only the branch's number in a branch's oldest table */
	unsigned branch;
	uint16_t index; /* in `drivers` */
	bool is_partial; /* the layouts of allocations are only assumed from an older branch */
};

/* Names are offsets for abi_text(), and `params` and `type` are indices for abi_struct_at(). */
struct abi_key {
	uint32_t name;
	uint16_t first, last; /* the indices of the drivers that have this fact */
};

enum abi_kind {
	ABI_UNSIGNED,
	ABI_SIGNED,
	ABI_FLOAT,
	ABI_CHAR,
	ABI_BOOL,
	ABI_HANDLE,
	ABI_POINTER,
	ABI_STRUCT
};
enum abi_priv {
	ABI_PRIV_USER,
	ABI_PRIV_ADMIN,
	ABI_PRIV_KERNEL,
	ABI_PRIV_INTERNAL
};
enum abi_node {
	ABI_NODE_ANY,
	ABI_NODE_CTL,
	ABI_NODE_GPU
};

/*
 * The locks that RM takes around a call, with default settings and GSP firmware on every GPU.
 * A handler may take more by itself, and an answer from RM's cache needs none.
 */
enum abi_gpu_locks {
	ABI_GPU_LOCKS_NONE,
	ABI_GPU_LOCKS_DEVICE,
	ABI_GPU_LOCKS_ALL
};
enum abi_api_lock {
	ABI_API_LOCK_NONE,
	ABI_API_LOCK_READ,
	ABI_API_LOCK_WRITE
};

struct abi_member {
	uint32_t name, offset, element_size;
	uint32_t count; /* elements, over all dimensions; 1 for a scalar */
	uint32_t columns; /* length of the last dimension; 0 for a scalar */
	int16_t type;
	uint8_t kind;
};

struct abi_struct {
	uint32_t name, size, first_member;
	uint16_t member_count;
	bool is_union;
	bool is_inferred; /* the members' offsets were not read from NVIDIA's headers */
};

struct abi_constant {
	struct abi_key key;
	uint64_t value;
};

/* A capability counts its bits from the start of the capability table. */
struct abi_bitfield {
	struct abi_key key;
	uint16_t high, low;
};

struct abi_type_name {
	struct abi_key key;
	int16_t type;
};

struct abi_escape {
	struct abi_key key;
	uint32_t nr, size;
	int16_t params, alt_params;
	uint8_t node;
	bool is_array;
};

struct abi_class {
	struct abi_key key;
	uint32_t id, size;
	int16_t params;
	uint32_t impl;
	uint32_t parents; /* impl names, "root" or "any", separated by spaces */
	uint8_t priv;
	uint8_t alloc_locks, free_locks; /* enum abi_gpu_locks */
	bool multi, params_required, gsp;
};

struct abi_control {
	struct abi_key key;
	uint32_t id, size;
	int16_t params;
	uint32_t on; /* impl names, separated by spaces */
	uint8_t priv;
	uint8_t gpu_locks; /* enum abi_gpu_locks */
	uint8_t api_lock; /* enum abi_api_lock */
	bool gsp, shim;
	bool rights; /* the caller needs an access right to the object */
	bool admin_if_no_rights; /* where RM's access rights are off, the caller must be an admin */
	bool test_only; /* RM refuses it unless its test code is switched on */
};

/* Entries that start with a struct abi_key, sorted by name. */
struct abi_list {
	const void *entries;
	size_t count, entry_size;
};

struct abi_tables {
	struct abi_list constants, bitfields, types, escapes, classes, controls;
	const struct abi_struct *structs;
	const struct abi_member *members;
	const char *text;
	const struct abi *drivers; /* oldest first */
	size_t driver_count;
};

/* Orders versions such as "580.95.05" by their numbers, as strcmp() does. A missing number is 0. */
int abi_compare_versions(const char *a, const char *b);
/* The newest table whose first version is not newer than `version`, or NULL if all are. */
const struct abi *abi_for_version(const struct abi_tables *tables, const char *version);

const char *abi_text(const struct abi *abi, uint32_t offset);
const struct abi_struct *abi_struct_at(const struct abi *abi, int index);
const struct abi_struct *abi_struct(const struct abi *abi, const char *name);
const struct abi_escape *abi_escape(const struct abi *abi, const char *name);
const struct abi_class *abi_class(const struct abi *abi, const char *name);
const struct abi_control *abi_control(const struct abi *abi, const char *name);
const struct abi_bitfield *abi_bitfield(const struct abi *abi, const char *name);
const struct abi_escape *abi_escape_by_nr(const struct abi *abi, uint32_t nr);
const struct abi_class *abi_class_by_id(const struct abi *abi, uint32_t id);
const struct abi_control *abi_control_by_id(const struct abi *abi, uint32_t id);

/* Constants, status codes and class aliases share one name space. */
bool abi_find_const(const struct abi *abi, const char *name, uint64_t *value);
uint64_t abi_const(const struct abi *abi, const char *name);
/* The first constant of a family, written "PREFIX*", that has this value, or NULL. */
const char *abi_const_name(const struct abi *abi, const char *family, uint64_t value);

/* Steps through this driver's entries whose names match "PREFIX*". Start with `after` NULL. */
const void *abi_next(const struct abi *abi, const struct abi_list *list, const char *family,
		     const void *after);

/* The largest value that fits in the bit field. */
uint64_t abi_bits_max(const struct abi_bitfield *field);
/* Takes a bit field out of a word, or shifts a value into its place. */
uint64_t abi_bits_get(const struct abi *abi, const char *name, uint64_t word);
uint64_t abi_bits_put(const struct abi *abi, const char *name, uint64_t value);

/*
 * Bytes seen through a layout. A `path` names a member, as in "a" or "a.b.c"; an array on the way
 * stands for its first element. A view of something absent has no type and no members.
 */
struct abi_view {
	const struct abi *abi;
	const struct abi_struct *type;
	uint8_t *bytes;
};

struct abi_view abi_view(const struct abi *abi, const struct abi_struct *type, void *bytes);
/* Looks a member up, or returns NULL. The view needs no bytes, and `offset` may be NULL. */
const struct abi_member *abi_member(struct abi_view view, const char *path, size_t *offset);
bool abi_has(struct abi_view view, const char *path);
size_t abi_count(struct abi_view view, const char *path);
/* Element `index` of a nested struct or an array of them. */
struct abi_view abi_at(struct abi_view view, const char *path, size_t index);
/* Reads a member as a number. A signed member is sign-extended. */
uint64_t abi_get(struct abi_view view, const char *path);
uint64_t abi_get_at(struct abi_view view, const char *path, size_t index);
void abi_set(struct abi_view view, const char *path, uint64_t value);
void abi_set_at(struct abi_view view, const char *path, size_t index, uint64_t value);
/* The raw bytes of a member, or NULL. */
uint8_t *abi_bytes(struct abi_view view, const char *path, size_t *size);
/* Copies a string that the driver may have left unterminated. */
void abi_get_text(struct abi_view view, const char *path, char *out, size_t out_size);
void abi_set_text(struct abi_view view, const char *path, const char *text);
