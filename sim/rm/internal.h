// SPDX-License-Identifier: MIT
/*
 * Shared by the model's files. A file name in a comment, such as (escape.c), names the source file
 * of NVIDIA's open kernel modules that has the rule.
 */
#pragma once

#include <sys/queue.h>

#include "lib/base/abi.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/rm/core/firmware.h"
#include "sim/rm/core/ranges.h"
#include "sim/rm/model.h"

/* The name of one of the driver's status codes, or NULL for success. */
typedef const char *drv_status;
#define DRV_OK NULL
#define DRV_NOT_SUPPORTED "NV_ERR_NOT_SUPPORTED"
#define DRV_INVALID_ARGUMENT "NV_ERR_INVALID_ARGUMENT"
#define DRV_NO_PERMISSION "NV_ERR_INSUFFICIENT_PERMISSIONS"
#define DRV_INVALID_STATE "NV_ERR_INVALID_STATE"
#define DRV_NOT_FOUND "NV_ERR_OBJECT_NOT_FOUND"
#define DRV_NO_MEMORY "NV_ERR_NO_MEMORY"
#define DRV_NO_RESOURCES "NV_ERR_INSUFFICIENT_RESOURCES"
/* Stands for the status that a fault has put in the call. Compared by address. */
extern const char drv_injected[];
/* Not a status: the call does not return yet. Compared by address. */
extern const char drv_blocked[];

/* Another process ends a hang, so all that we can do is look again. */
#define DRV_HANG_RETRY (20 * MILLISECOND)

enum {
	DRV_PAGE_SIZE = 4096,
	DRV_MAX_NOTIFIERS = 256,
};

/* One open of a node. It outlives its close while another file is registered to it. */
struct drv_file {
	LIST_ENTRY(drv_file) among_starting, among_page_files;
	struct sim_file *open; /* NULL once closed */
	unsigned references;
	struct drv_file *control; /* set by REGISTER_FD */
	struct sim_gpu *gpu;
	enum {
		FILE_READY,
		FILE_STARTING,
		FILE_FAILED
	} progress;
	size_t mappable_bytes; /* 0 until RM_MAP_MEMORY names this file */
	uint8_t *page_copy; /* our mapping of what the file shows of the telemetry page */
	struct sim_gpu *page_gpu; /* whose page that is; NULL once that GPU has stopped */
	struct drv_window *window; /* the memory that the file shows */
	struct drv_cpu_mapping *mapping; /* until that is unmapped */
	struct {
		LIST_ENTRY(drv_file) among_doorbells;
		uint8_t *bytes; /* NULL unless the file shows the usermode page */
		pid_t process;
		bool write_only;
	} usermode;
	struct {
		struct drv_posted *first, *last;
		bool dataless;
	} events;
	struct drv_uvm *uvm; /* of an open of UVM's node, once it is initialised */
};

struct drv_cpu_mapping {
	LIST_ENTRY(drv_cpu_mapping) among_mappings;
	struct drv_file *file; /* NULL once closed */
	uint64_t address, offset, length, bar1_bytes;
	bool read_only;
};

/* Freeing an object first frees those that depend on it (rs_server.c). */
struct drv_dependency {
	struct drv_object *dependant; /* NULL while unused */
	LIST_ENTRY(drv_dependency) among_dependants;
};

/* A client is the root of its objects. */
struct drv_object {
	struct drv_range key; /* its handle; first, so that it converts */
	struct drv_object *client, *parent, *children, *sibling;
	struct drv_object **link; /* what points to it in the list of siblings */
	uint32_t handle;
	const struct abi_class *class;
	const struct drv_kind *kind;
	struct sim_gpu *gpu; /* of a device and everything below it */
	LIST_HEAD(, drv_cpu_mapping) mappings;
	LIST_HEAD(, drv_gpu_mapping) gpu_mappings; /* of memory */
	LIST_HEAD(, drv_dependency) dependants;
	struct drv_dependency needs[2];
	union {
		void *state; /* the next ones, for drv_object_state() */
		struct drv_storage *storage;
		struct drv_space *space;
		struct drv_mapper *mapper;
		struct drv_group *group;
		struct drv_share *share;
		struct drv_channel *channel;
		struct drv_event *event;
		unsigned *engine_count; /* an engine object: its channel's count of such */
		bool write_only; /* the usermode page */
		struct {
			unsigned event_count;
			uint8_t actions[DRV_MAX_NOTIFIERS];
		} subdevice;
		struct {
			uint64_t space_mode;
			struct drv_space *space; /* the default one, once it is needed */
		} device;
		struct {
			struct drv_file *file;
			pid_t process;
			bool admin; /* when it was made */
			uint32_t handles_made;
			struct drv_ranges handles;
		} root;
		struct {
			LIST_ENTRY(drv_object) among_pages;
			uint64_t poll_mask;
			uint32_t interval_ms; /* 0: the default */
		} page;
	};
};

struct drv_page {
	bool ready;
	LIST_HEAD(, drv_object) objects;
	LIST_HEAD(, drv_file) files;
	struct drv_heaps {
		sim_value free_bytes, instance_free_bytes[SIM_MAX_MIG_INSTANCES];
		uint64_t changes;
	} heaps; /* when the kernel last wrote */
	uint32_t shown_instance; /* the position of the MIG instance whose heap changed last */
	uint64_t next_poll_ns; /* 0 while nobody asks for polling */
	_Alignas(uint64_t) uint8_t bytes[DRV_PAGE_SIZE];
};

/* How the `page-insert` fault has moved the page away from the layout of the driver's table. */
struct drv_page_layout {
	size_t size;
	struct sim_page_insert insert;
	size_t cut_offset, cut_bytes; /* members that have made room */
};

/* What the driver keeps about a GPU while it runs. */
struct drv_gpu {
	uint64_t start_ends_ns; /* 0 unless it is starting or waking */
	bool was_running; /* at the last tick */
	struct sim_totals pcie_cleared;
	struct drv_ranges video_heap, groups, channels; /* the last two by their numbers */
	LIST_HEAD(, drv_event) listeners;
	struct drv_page page;
	struct drv_firmware firmware;
};

struct drv_route {
	const struct abi_control *control;
	const struct drv_control_handler *handler;
};

struct drv_model {
	struct sim_driver driver; /* first, so that it converts */
	struct sim_machine *machine;
	const struct abi *abi;
	bool predates_tables; /* only the version and the list of cards are known */
	struct drv_page_layout page_layout;
	uint64_t timer_offset_ns;
	LIST_HEAD(, drv_file) starting_files;
	struct drv_object *clients;
	struct drv_ranges client_handles;
	uint32_t clients_made;
	uint64_t spaces_made;
	uint64_t object_count, cpu_mapping_count, gpu_mapping_count;
	uint64_t video_bytes, system_bytes;
	struct drv_ranges system_heap;
	int store; /* see storage.c; -1 until it is needed */
	uint64_t store_size;
	LIST_HEAD(, drv_window) mirrors;
	uint64_t channels_made, channel_count, privileged_channel_count;
	LIST_HEAD(, drv_channel) running;
	LIST_HEAD(, drv_file) doorbells;
	uint64_t last_work_ns;
	uint64_t doorbell_count, unordered_doorbell_count, copy_count, copied_bytes;
	LIST_HEAD(, drv_os_event) os_events;
	uint32_t notices_seen;
	struct drv_profiler profiler;
	uint64_t rpc_count, wpr_number_misuses, refused_controls;
	struct drv_route *routes;
	size_t route_count;
	struct drv_gpu gpus[SIM_MAX_GPUS];
};

/* An ioctl on its way through the model. Later members are set as they become known. */
struct drv_call {
	struct drv_model *model;
	const struct abi *abi;
	struct sim_caller *caller;
	uint64_t now_ns;
	struct drv_file *file;
	const struct abi_escape *escape_facts;
	uint32_t injected_code;
	uint64_t retry_ns; /* with drv_blocked; 0 if a GPU hangs */
	struct abi_view escape;
	size_t escape_size;
	struct drv_object *object;
	struct sim_gpu *gpu;
	struct abi_view params; /* of the control or the class; no bytes if none were passed */
};

/* A type of object, under the name that the driver's resource_list.h gives it. */
struct drv_kind {
	const char *name;
	const char *alias; /* its base type, or its name in later drivers */
	bool in_class_list; /* only a GPU that lists the class has it */
	/* call->object is the new object, not yet in the tree. */
	drv_status (*construct)(struct drv_call *call);
	/* Also follows a construct() that failed. */
	void (*destruct)(struct drv_model *model, struct drv_object *object);
	uint64_t (*mappable_bytes)(const struct drv_call *call);
	/* Makes an mmap of the mapping's file show call->object. */
	drv_status (*map)(struct drv_call *call, struct drv_cpu_mapping *mapping);
	bool maps_through_gpu_node;
};

struct drv_control_handler {
	const char *name;
	drv_status (*answer)(struct drv_call *call);
};

static inline struct drv_gpu *drv_gpu_of(struct drv_model *model, const struct sim_gpu *gpu)
{
	return &model->gpus[gpu->index];
}

/* The GPU's timer is set from the wall clock (timer.c). */
static inline uint64_t drv_timer_ns(const struct drv_model *model, uint64_t now_ns)
{
	return now_ns + model->timer_offset_ns;
}

static inline sim_value drv_sm_version(const struct sim_chip *chip)
{
	return chip->sm_major << 8 | chip->sm_minor;
}

/* values.c */

uint32_t drv_status_code(const struct abi *abi, drv_status status);
/* These take a long name in two parts. */
bool drv_find_const(const struct abi *abi, const char *prefix, const char *name, uint64_t *value);
uint64_t drv_const(const struct abi *abi, const char *prefix, const char *name);
uint64_t drv_bits(const struct abi *abi, const char *prefix, const char *name, uint64_t value);
/* For a bit field whose values are named after it: FIELD_CHOICE. */
bool drv_field_is(const struct abi *abi, const char *field, const char *choice, uint64_t word);
uint64_t drv_choice(const struct abi *abi, const char *field, const char *choice);
/* Sets a member if this driver has it. */
void drv_set_if_present(struct abi_view view, const char *path, uint64_t value);
void drv_set_cap(const struct abi *abi, const char *name, uint8_t *table, size_t size);
drv_status drv_copy_in(const struct drv_call *call, uint64_t address, void *bytes, size_t size);
drv_status drv_copy_out(const struct drv_call *call, uint64_t address, const void *bytes,
			size_t size);

/* A control that takes a list of indices and gives a word for each. */
struct drv_info {
	const char *name;
	sim_value value;
};

struct drv_info_list {
	const char *count_member, *list_member; /* the list is an array, or a pointer to one */
	const char *max_count; /* a constant; NULL if `known` has every index that there is */
	const char *prefix; /* goes before each name */
	const struct drv_info *known;
	size_t known_count;
	/* May refuse an index before it is looked up. */
	drv_status (*check)(const struct drv_call *call, uint64_t index);
	/* Answers an index that `known` lacks, or gives SIM_NA. */
	sim_value (*other)(const struct drv_call *call, uint64_t index);
};

drv_status drv_answer_info_list(struct drv_call *call, const struct drv_info_list *list);

/* files.c */

int drv_file_open(struct drv_call *call, struct sim_file *open, int flags);
void drv_file_close(struct drv_model *model, struct drv_file *file);
/* Returns 0 once the file's open is over, and holds the call until then. */
int drv_file_wait(struct drv_call *call);
int drv_file_register(struct drv_call *call);
/* The caller's file behind a descriptor, if it is one of this kind. */
struct drv_file *drv_caller_file(const struct drv_call *call, int fd, enum sim_node_kind kind);
/* The control file that the call came through, or that its file is registered to. */
struct drv_file *drv_owning_file(const struct drv_call *call);
/* Completes the starts that are due, and returns when the next one is. */
uint64_t drv_files_tick(struct drv_model *model, uint64_t now_ns);
/* Undoes sim_gpu_opened(). */
void drv_gpu_close(struct drv_model *model, struct sim_gpu *gpu);

/* locks.c */

/* Blocks until the locks are free, and then for as long as `slow-call` has the call take. */
drv_status drv_take_locks(struct drv_call *call, enum abi_api_lock api, enum abi_gpu_locks gpus,
			  const struct sim_gpu *gpu);
/* The result of a call whose status is drv_blocked. */
int drv_hold(struct drv_call *call);

/* escapes.c */

bool drv_is_escape(const struct drv_call *call, const char *name);
int drv_ioctl(struct drv_call *call, uint32_t request, uint64_t argument);

/* injection.c */

/* Whether `rm-error` makes this call fail. `gpu` is NULL until the call has reached one. */
drv_status drv_injected_error(struct drv_call *call, const struct sim_gpu *gpu);
uint32_t drv_injected_delay_ms(const struct drv_call *call, const struct sim_gpu *gpu);
/* Runs the handler, unless this is the call that `fail-call` is waiting for. */
drv_status drv_count_toward_failure(struct drv_call *call,
				    drv_status (*handler)(struct drv_call *call));

/* objects.c */

extern const struct drv_kind drv_client_kind, drv_device_kind, drv_subdevice_kind;

struct drv_object *drv_client_find(const struct drv_model *model, uint32_t handle);
/* Finds the client that a call names, and checks that the call's file owns it. */
drv_status drv_client_of_call(const struct drv_call *call, uint32_t handle,
			      struct drv_object **client);
struct drv_object *drv_object_find(struct drv_object *client, uint32_t handle);
/* The object of call->object's client that a member of the parameters names, if of this kind. */
struct drv_object *drv_named_object(const struct drv_call *call, const char *member,
				    const struct drv_kind *kind);
/* Why drv_named_object() found nothing. */
drv_status drv_wrong_handle(const struct drv_call *call, const char *member);
struct drv_object *drv_device_of(struct drv_object *object);
/* The object after this one in a walk over all clients, which starts at model->clients. */
struct drv_object *drv_object_next(const struct drv_object *object);
struct drv_object *drv_child_of_kind(const struct drv_object *parent, const struct drv_kind *kind);
/* Whether a list of names with spaces between them has that of the object's kind. */
bool drv_object_is_among(const struct drv_object *object, const char *names);
/* Sets call->gpu. Blocks if the GPU hangs, and fails if it is lost. */
drv_status drv_enter_gpu(struct drv_call *call, struct sim_gpu *gpu);
/* Gives call->object a zeroed state of its kind, which destruct() frees. May return NULL. */
void *drv_object_state(struct drv_call *call, size_t size);
/* Has call->object freed before `needed` is. */
void drv_depend_on(struct drv_call *call, struct drv_object *needed);
void drv_object_destroy(struct drv_model *model, struct drv_object *object);
/* `request` names the client, the parent and the new handle. */
drv_status drv_create_object(struct drv_call *call, struct abi_view request,
			     const struct abi_class *class);
drv_status drv_alloc(struct drv_call *call);
drv_status drv_free(struct drv_call *call);

/* mapping.c */

/* As drv_enter_gpu() on call->gpu, with the locks of a mapping. A lost GPU is no obstacle. */
drv_status drv_enter_mapping(struct drv_call *call);
drv_status drv_map_memory(struct drv_call *call);
drv_status drv_unmap_memory(struct drv_call *call);
void drv_unmap_all(struct drv_model *model, struct drv_object *object);
/* Call before the file's memory goes. */
void drv_file_stop_showing(struct drv_file *file);
int drv_mmap(struct drv_call *call, const struct sim_mmap *request);

/* control.c. Each table ends with a NULL name. */

extern const struct drv_control_handler drv_client_controls[], drv_gpu_controls[],
	drv_bus_controls[], drv_bus_info_controls[], drv_memory_controls[], drv_engine_controls[],
	drv_nvlink_controls[], drv_mig_controls[], drv_process_controls[], drv_sensor_controls[],
	drv_register_controls[], drv_page_controls[], drv_surface_controls[], drv_table_controls[],
	drv_channel_controls[], drv_event_controls[], drv_confidential_controls[],
	drv_firmware_controls[], drv_profiler_controls[], drv_ecc_controls[];

bool drv_routes_create(struct drv_model *model);
drv_status drv_control(struct drv_call *call);

/* page.c */

extern const struct drv_kind drv_page_kind;

/* Call when the use of video memory or of BAR1 has changed. */
void drv_page_update_memory(struct drv_model *model, const struct sim_gpu *gpu);
/* Files that show the page keep what they have. */
void drv_page_forget(struct drv_page *page);
/* Polls where it is due, and returns when it next is. */
uint64_t drv_pages_tick(struct drv_model *model, uint64_t now_ns);

/* control_bus_info.c */

/* As the indices of the control and of the page end. */
extern const char *const drv_pcie_error_names[SIM_PCIE_ERROR_KINDS];

sim_value drv_pcie_generations(const struct abi *abi, const struct sim_gpu *gpu,
			       const struct sim_reading *reading);

/* control_ecc.c: the page holds the replies of two controls. */

void drv_fill_volatile_ecc(struct abi_view view, const struct sim_ecc *ecc);
void drv_fill_aggregate_ecc(struct abi_view view, const struct sim_ecc *ecc);

/* control_engines.c */

/* Finds the engine whose type a member of the parameters holds. */
bool drv_engine_has_type(const struct abi *abi, const struct sim_engine *engine, uint64_t type);

bool drv_gpu_has_class(const struct drv_call *call, const struct abi_class *class);

/* control_firmware.c */

/* The firmware's write-protected region; empty without GSP. */
struct drv_wpr {
	uint64_t start, end;
};

struct drv_wpr drv_wpr_of(const struct drv_call *call);

/* control_nvlink.c */

/* Directly, or through switches. */
bool drv_nvlink_connects(const struct sim_gpu *a, const struct sim_gpu *b);

/* control_sensors.c */

/* What a section of the page, or a sample, is filled from. */
struct drv_section_source {
	const struct drv_model *model;
	const struct sim_gpu *gpu;
	struct sim_reading reading;
	uint64_t now_ns;
};

sim_value drv_pstate_bit(const struct sim_reading *reading);
/* Fills the engines of the GPU's Nth utilisation sample. */
void drv_fill_sample(struct abi_view sample, uint64_t number,
		     const struct drv_section_source *source, bool by_control);

/* confidential.c */

extern const struct drv_kind drv_confidential_kind;

/* mig.c */

extern const struct drv_kind drv_mig_monitor_kind, drv_mig_config_kind, drv_mig_subscription_kind;

/* Whether MIG lets the client see the memory and processes of the whole GPU. */
bool drv_mig_monitors(const struct drv_call *call);
/* Whether call->object, a subdevice, has subscribed to the whole GPU. */
bool drv_mig_profiles(const struct drv_call *call);
/* Refuses a question about the whole GPU's engines if MIG hides them from call->object. */
drv_status drv_mig_check_engines(const struct drv_call *call);
drv_status drv_mig_check_instance(const struct drv_call *call);

/* vgpu_guest.c */

/* Refuses what only the host's firmware could answer. */
drv_status drv_vgpu_check_control(const struct drv_call *call, struct drv_route route);
