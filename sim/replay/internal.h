// SPDX-License-Identifier: MIT
/* Shared by the files of the replay. Times of the recording count from its first request. */
#pragma once

#include "features/record/blank.h"
#include "features/record/format.h"
#include "lib/base/abi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/replay/replay.h"

#define END_OF_TIME (INT64_MAX / 2)
/* RM copies no more than this for one call. */
#define MAX_PARAMS_SIZE MIB
/* Every list of indices behind a pointer has elements of this layout. */
#define INDEX_PAIR "NV2080_CTRL_FB_INFO"

enum {
	KEY_SIZE = 1100, /* takes the longest path */
	MAX_ITEMS = 6, /* nested buffers of a control, or arguments of an NVML call */
	MAX_INSTANCES = 32,
};

/* Bytes stay in the recording's form, as runs, until they are needed. */
struct replay_item {
	const char *text; /* runs, or plain text */
	size_t size;
	size_t offset; /* of a nested buffer's pointer */
	bool is_text;
};

struct replay_reply {
	int64_t began, ended; /* a hung call ends at END_OF_TIME */
	int error; /* an errno, or NVML's result */
	uint32_t status;
	struct replay_item out;
	struct replay_item *items; /* nested buffers, NVML's outputs, or the names in a folder */
	size_t item_count;
};

struct replay_entry {
	/* The kind and all that must be equal for a match; the bytes are compared apart. */
	const char *key;
	const char *gpu, *class; /* "-" for none */
	const char *path;
	struct replay_item in;
	struct replay_item *buffers;
	size_t buffer_count;
	struct replay_reply *replies; /* never none, and by rising `began` */
	size_t reply_count;
	bool was_asked;
	void *state; /* of the file that serves this kind */
};

struct replay_timeline {
	int64_t *moments;
	size_t moment_count;
	/* The recording's clock read `recorded` when ours read `real`, which is 0 at first. */
	int64_t recorded, real;
	bool is_fixed;
};

struct replay_object {
	struct replay_object *next;
	uint32_t client, handle, parent;
	const struct replay_entry *origin; /* has its GPU and class */
	const struct sim_file *file;
	const char **instances; /* of a client: the GPU of each deviceId that it was told */
};

struct replay {
	struct sim_driver driver;
	const struct abi *abi;
	bool has_newer_table; /* for the recorded driver than the recorder had */
	unsigned omissions; /* what the recorder left out */
	struct replay_entry *entries; /* by key */
	size_t entry_count, entry_capacity;
	struct replay_timeline timeline;
	struct replay_block *blocks;

	struct sim_machine *machine;
	struct replay_object *objects;
	uint32_t last_handle;
	struct replay_mapping *mappings;
	struct place_in_tree *tree;
	size_t tree_size;
	json_object *named; /* the unrecorded requests that have been reported */
	uint64_t unrecorded;
};

static inline struct replay *replay_of(struct sim_driver *driver)
{
	return (struct replay *)driver;
}

/* An escape that waits for its answer. */
struct replay_request {
	struct replay *replay;
	struct sim_caller *caller;
	struct sim_file *file;
	struct abi_view escape;
	size_t escape_size;
};

/* The caller's copy of memory that an escape points to. */
struct caller_buffer {
	uint64_t address;
	size_t offset; /* of its pointer in the parameters */
	size_t size;
	uint8_t *bytes;
};

/* The parameters of an escape, an allocation or a control. */
struct replay_params {
	struct abi_view view;
	struct caller_buffer own, nested[MAX_ITEMS];
	size_t nested_count;
};

/* Functions that return int give 0, a negative errno or SIM_HELD, as those of a driver do. */

/* load.c */

enum rmt_status entries_load(struct replay *replay, const char *path, struct rmt_error *err);
/* The first entry with this key, or NULL; and the one after it with the same key. */
__attribute__((format(printf, 2, 3))) struct replay_entry *entry_find(const struct replay *replay,
								      const char *format, ...);
struct replay_entry *entry_next(const struct replay *replay, struct replay_entry *entry);

/* driver.c */

/* Zeroed memory that lasts as long as the replay, or NULL. */
void *replay_keep(struct replay *replay, size_t size);
/* Counts and reports a request that the recording cannot answer. Returns the error for it. */
__attribute__((format(printf, 2, 3))) int unrecorded(struct replay *replay, const char *format,
						     ...);

/* timeline.c */

int64_t timeline_clock(const struct replay_timeline *timeline);
/* The current moment; END_OF_TIME if the recording has none. */
int64_t timeline_moment(const struct replay_timeline *timeline);
int64_t timeline_last_moment(const struct replay_timeline *timeline);
/* The command has got as far as the recorded one had at this time. */
void timeline_reach(struct replay_timeline *timeline, int64_t recorded);
const struct replay_reply *reply_now(const struct replay *replay, const struct replay_entry *entry);
/* The same for a call, which is held if the recorded one was stuck. */
int reply_to(struct replay *replay, struct sim_caller *caller, struct replay_entry *entry,
	     const struct replay_reply **reply);

/* params.c */

/* Reads the parameters and the buffers that they point to. Free them even after a failure. */
int params_read(const struct replay_request *request, const struct abi_struct *type,
		uint64_t address, size_t size, struct replay_params *params);
int params_write(const struct replay_request *request, const struct replay_params *params);
void params_free(struct replay_params *params);
/* The first entry, from this one on and with its key, that had these inputs; or NULL. */
struct replay_entry *params_match(const struct replay *replay, struct replay_entry *entry,
				  const struct replay_params *params);
/* Copies the reply in, and keeps the caller's pointers, handles and poll mask. */
int params_fill(struct replay_params *params, const struct replay_reply *reply);
/* The bytes of an item, padded with zeros to `size`, for the caller to free. NULL if too large. */
uint8_t *item_decode(const struct replay_item *item, size_t size);

/* escapes.c */

int escapes_answer(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		   uint32_t number, uint64_t argument);
/* Sets RM's status, and returns the errno. */
int escape_finish(const struct replay_request *request, const struct replay_reply *reply);
int escape_refuse(const struct replay_request *request, const char *status);
/* The PCI address of the card with this id, or NULL. */
const char *gpu_by_id(struct replay *replay, uint64_t gpu_id);

/* objects.c */

struct replay_object *object_find(const struct replay *replay, uint64_t client, uint64_t handle);
/* The status for a handle that is not there. */
int object_refuse(const struct replay_request *request, uint64_t client);
/* " on GPU ADDRESS", or nothing, for messages. */
const char *object_place(const char *gpu, char text[64]);
int object_allocate(const struct replay_request *request);
int object_free(const struct replay_request *request);
void objects_close_file(struct replay *replay, const struct sim_file *file);

/* controls.c */

int control_answer(const struct replay_request *request);

/* index_lists.c */

/* Answers a list of indices from any of the entries with this key. False if it cannot. */
bool index_list_answer(const struct replay_request *request, struct replay_entry *first,
		       struct replay_params *params, int *result);

/* counters.c */

/* Makes the PCIe counters of this entry's current reply count on. */
int counters_advance(struct replay *replay, struct replay_entry *entry,
		     const struct replay_reply *reply, struct abi_view params);

/* mappings.c */

int mapping_prepare(const struct replay_request *request);
int mapping_release(const struct replay_request *request);
int mapping_check(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		  const struct sim_mmap *request);
void mapping_close(struct replay *replay, struct sim_file *file);
uint64_t mappings_tick(struct sim_driver *driver, uint64_t now_ns);

/* page.c */

struct replay_page;

/* The page of an entry, with no frame shown yet; or NULL. The caller frees it. */
struct replay_page *page_create(struct replay *replay, struct replay_entry *entry);
/* Brings the mapped `bytes` up to the current moment. */
void page_show(struct replay *replay, struct replay_page *page, uint8_t *bytes);

/* host.c */

extern const struct sim_host replay_host;

bool host_build_tree(struct replay *replay);

/* nvml.c */

int nvml_answer(struct sim_driver *driver, struct sim_caller *caller, uint64_t argument);
/* Tells the machine whether there was a library, and of which version. */
void nvml_describe_library(const struct replay *replay, struct sim_machine *machine);
