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
typedef const char *rm_status;
#define RM_OK NULL
#define RM_NOT_SUPPORTED "NV_ERR_NOT_SUPPORTED"
#define RM_INVALID_ARGUMENT "NV_ERR_INVALID_ARGUMENT"
#define RM_NO_PERMISSION "NV_ERR_INSUFFICIENT_PERMISSIONS"
#define RM_INVALID_STATE "NV_ERR_INVALID_STATE"
#define RM_NOT_FOUND "NV_ERR_OBJECT_NOT_FOUND"
#define RM_NO_MEMORY "NV_ERR_NO_MEMORY"
#define RM_NO_RESOURCES "NV_ERR_INSUFFICIENT_RESOURCES"
/* Stands for the status that a fault has put in the call. Compared by address. */
extern const char rm_injected[];
/* Not a status: the call does not return yet. Compared by address. */
extern const char rm_blocked[];

/* Another process ends a hang, so all that we can do is look again. */
#define RM_HANG_RETRY (20 * MILLISECOND)

enum {
	RM_PAGE_SIZE = 4096,
	RM_MAX_NOTIFIERS = 256,
};

/* One open of a node. It outlives its close while another file is registered to it. */
struct rm_file {
	LIST_ENTRY(rm_file) among_starting, among_page_files;
	struct sim_file *open; /* NULL once closed */
	unsigned references;
	struct rm_file *control; /* set by REGISTER_FD */
	struct sim_gpu *gpu;
	enum {
		FILE_READY,
		FILE_STARTING,
		FILE_FAILED
	} progress;
	size_t mappable_bytes; /* 0 until RM_MAP_MEMORY names this file */
	uint8_t *page_copy; /* our mapping of what the file shows of the telemetry page */
	struct sim_gpu *page_gpu; /* whose page that is; NULL once that GPU has stopped */
	struct rm_window *window; /* the memory that the file shows */
	struct rm_cpu_mapping *mapping; /* until that is unmapped */
	struct {
		LIST_ENTRY(rm_file) among_doorbells;
		uint8_t *bytes; /* NULL unless the file shows the usermode page */
		pid_t process;
		bool write_only;
	} usermode;
	struct {
		struct rm_posted *first, *last;
		bool dataless;
	} events;
	struct rm_uvm *uvm; /* of an open of UVM's node, once it is initialised */
};

struct rm_cpu_mapping {
	LIST_ENTRY(rm_cpu_mapping) among_mappings;
	struct rm_file *file; /* NULL once closed */
	uint64_t address, offset, length, bar1_bytes;
	bool read_only;
};

/* Freeing an object first frees those that depend on it (rs_server.c). */
struct rm_dependency {
	struct rm_object *dependant; /* NULL while unused */
	LIST_ENTRY(rm_dependency) among_dependants;
};

/* A client is the root of its objects. */
struct rm_object {
	struct rm_range key; /* its handle; first, so that it converts */
	struct rm_object *client, *parent, *children, *sibling;
	struct rm_object **link; /* what points to it in the list of siblings */
	uint32_t handle;
	const struct abi_class *class;
	const struct rm_kind *kind;
	struct sim_gpu *gpu; /* of a device and everything below it */
	LIST_HEAD(, rm_cpu_mapping) mappings;
	LIST_HEAD(, rm_gpu_mapping) gpu_mappings; /* of memory */
	LIST_HEAD(, rm_dependency) dependants;
	struct rm_dependency needs[2];
	union {
		void *state; /* the next ones, for rm_object_state() */
		struct rm_storage *storage;
		struct rm_space *space;
		struct rm_mapper *mapper;
		struct rm_group *group;
		struct rm_share *share;
		struct rm_channel *channel;
		struct rm_event *event;
		unsigned *engine_count; /* an engine object: its channel's count of such */
		bool write_only; /* the usermode page */
		struct {
			unsigned event_count;
			uint8_t actions[RM_MAX_NOTIFIERS];
		} subdevice;
		struct {
			uint64_t space_mode;
			struct rm_space *space; /* the default one, once it is needed */
		} device;
		struct {
			struct rm_file *file;
			pid_t process;
			bool admin; /* when it was made */
			uint32_t handles_made;
			struct rm_ranges handles;
		} root;
		struct {
			LIST_ENTRY(rm_object) among_pages;
			uint64_t poll_mask;
			uint32_t interval_ms; /* 0: the default */
		} page;
	};
};

struct rm_page {
	bool ready;
	LIST_HEAD(, rm_object) objects;
	LIST_HEAD(, rm_file) files;
	struct rm_heaps {
		sim_value free_bytes, instance_free_bytes[SIM_MAX_MIG_INSTANCES];
		uint64_t changes;
	} heaps; /* when the kernel last wrote */
	uint32_t shown_instance; /* the position of the MIG instance whose heap changed last */
	uint64_t next_poll_ns; /* 0 while nobody asks for polling */
	_Alignas(uint64_t) uint8_t bytes[RM_PAGE_SIZE];
};

/* How the `page-insert` fault has moved the page away from the layout of the driver's table. */
struct rm_page_layout {
	size_t size;
	struct sim_page_insert insert;
	size_t cut_offset, cut_bytes; /* members that have made room */
};

/* What the driver keeps about a GPU while it runs. */
struct rm_gpu {
	uint64_t start_ends_ns; /* 0 unless it is starting or waking */
	bool was_running; /* at the last tick */
	struct sim_totals pcie_cleared;
	struct rm_ranges video_heap, groups, channels; /* the last two by their numbers */
	LIST_HEAD(, rm_event) listeners;
	struct rm_page page;
	struct rm_firmware firmware;
};

struct rm_route {
	const struct abi_control *control;
	const struct rm_control *handler;
};

struct rm_model {
	struct sim_driver driver; /* first, so that it converts */
	struct sim_machine *machine;
	const struct abi *abi;
	bool predates_tables; /* only the version and the list of cards are known */
	struct rm_page_layout page_layout;
	uint64_t timer_offset_ns;
	LIST_HEAD(, rm_file) starting_files;
	struct rm_object *clients;
	struct rm_ranges client_handles;
	uint32_t clients_made;
	uint64_t spaces_made;
	uint64_t object_count, cpu_mapping_count, gpu_mapping_count;
	uint64_t video_bytes, system_bytes;
	struct rm_ranges system_heap;
	int store; /* see storage.c; -1 until it is needed */
	uint64_t store_size;
	LIST_HEAD(, rm_window) mirrors;
	uint64_t channels_made, channel_count, privileged_channel_count;
	LIST_HEAD(, rm_channel) running;
	LIST_HEAD(, rm_file) doorbells;
	uint64_t last_work_ns;
	uint64_t doorbell_count, unordered_doorbell_count, copy_count, copied_bytes;
	LIST_HEAD(, rm_os_event) os_events;
	uint32_t notices_seen;
	struct rm_profiler profiler;
	uint64_t rpc_count, wpr_number_misuses, refused_controls;
	struct rm_route *routes;
	size_t route_count;
	struct rm_gpu gpus[SIM_MAX_GPUS];
};

/* An ioctl on its way through the model. Later members are set as they become known. */
struct rm_call {
	struct rm_model *model;
	const struct abi *abi;
	struct sim_caller *caller;
	uint64_t now_ns;
	struct rm_file *file;
	const struct abi_escape *escape_facts;
	uint32_t injected_code;
	uint64_t retry_ns; /* with rm_blocked; 0 if a GPU hangs */
	struct abi_view escape;
	size_t escape_size;
	struct rm_object *object;
	struct sim_gpu *gpu;
	struct abi_view params; /* of the control or the class; no bytes if none were passed */
};

/* A type of object, under the name that the driver's resource_list.h gives it. */
struct rm_kind {
	const char *name;
	const char *alias; /* its base type, or its name in later drivers */
	bool in_class_list; /* only a GPU that lists the class has it */
	/* call->object is the new object, not yet in the tree. */
	rm_status (*construct)(struct rm_call *call);
	/* Also follows a construct() that failed. */
	void (*destruct)(struct rm_model *model, struct rm_object *object);
	uint64_t (*mappable_bytes)(const struct rm_call *call);
	/* Makes an mmap of the mapping's file show call->object. */
	rm_status (*map)(struct rm_call *call, struct rm_cpu_mapping *mapping);
	bool maps_through_gpu_node;
};

struct rm_control {
	const char *name;
	rm_status (*answer)(struct rm_call *call);
};

static inline struct rm_gpu *rm_gpu_of(struct rm_model *model, const struct sim_gpu *gpu)
{
	return &model->gpus[gpu->index];
}

/* The GPU's timer is set from the wall clock (timer.c). */
static inline uint64_t rm_timer_ns(const struct rm_model *model, uint64_t now_ns)
{
	return now_ns + model->timer_offset_ns;
}

static inline sim_value rm_sm_version(const struct sim_chip *chip)
{
	return chip->sm_major << 8 | chip->sm_minor;
}

/* values.c */

uint32_t rm_status_code(const struct abi *abi, rm_status status);
/* These take a long name in two parts. */
bool rm_find_const(const struct abi *abi, const char *prefix, const char *name, uint64_t *value);
uint64_t rm_const(const struct abi *abi, const char *prefix, const char *name);
uint64_t rm_bits(const struct abi *abi, const char *prefix, const char *name, uint64_t value);
/* For a bit field whose values are named after it: FIELD_CHOICE. */
bool rm_field_is(const struct abi *abi, const char *field, const char *choice, uint64_t word);
uint64_t rm_choice(const struct abi *abi, const char *field, const char *choice);
/* Sets a member if this driver has it. */
void rm_set_if_present(struct abi_view view, const char *path, uint64_t value);
void rm_set_cap(const struct abi *abi, const char *name, uint8_t *table, size_t size);
rm_status rm_copy_in(const struct rm_call *call, uint64_t address, void *bytes, size_t size);
rm_status rm_copy_out(const struct rm_call *call, uint64_t address, const void *bytes, size_t size);

/* A control that takes a list of indices and gives a word for each. */
struct rm_info {
	const char *name;
	sim_value value;
};

struct rm_info_list {
	const char *count_member, *list_member; /* the list is an array, or a pointer to one */
	const char *max_count; /* a constant; NULL if `known` has every index that there is */
	const char *prefix; /* goes before each name */
	const struct rm_info *known;
	size_t known_count;
	/* May refuse an index before it is looked up. */
	rm_status (*check)(const struct rm_call *call, uint64_t index);
	/* Answers an index that `known` lacks, or gives SIM_NA. */
	sim_value (*other)(const struct rm_call *call, uint64_t index);
};

rm_status rm_answer_info_list(struct rm_call *call, const struct rm_info_list *list);

/* files.c */

int rm_file_open(struct rm_call *call, struct sim_file *open, int flags);
void rm_file_close(struct rm_model *model, struct rm_file *file);
/* Returns 0 once the file's open is over, and holds the call until then. */
int rm_file_wait(struct rm_call *call);
int rm_file_register(struct rm_call *call);
/* The caller's file behind a descriptor, if it is one of this kind. */
struct rm_file *rm_caller_file(const struct rm_call *call, int fd, enum sim_node_kind kind);
/* The control file that the call came through, or that its file is registered to. */
struct rm_file *rm_owning_file(const struct rm_call *call);
/* Completes the starts that are due, and returns when the next one is. */
uint64_t rm_files_tick(struct rm_model *model, uint64_t now_ns);
/* Undoes sim_gpu_opened(). */
void rm_gpu_close(struct rm_model *model, struct sim_gpu *gpu);

/* locks.c */

/* Blocks until the locks are free, and then for as long as `slow-call` has the call take. */
rm_status rm_take_locks(struct rm_call *call, enum abi_api_lock api, enum abi_gpu_locks gpus,
			const struct sim_gpu *gpu);
/* The result of a call whose status is rm_blocked. */
int rm_hold(struct rm_call *call);

/* escapes.c */

bool rm_is_escape(const struct rm_call *call, const char *name);
int rm_ioctl(struct rm_call *call, uint32_t request, uint64_t argument);

/* injection.c */

/* Whether `rm-error` makes this call fail. `gpu` is NULL until the call has reached one. */
rm_status rm_injected_error(struct rm_call *call, const struct sim_gpu *gpu);
uint32_t rm_injected_delay_ms(const struct rm_call *call, const struct sim_gpu *gpu);
/* Runs the handler, unless this is the call that `fail-call` is waiting for. */
rm_status rm_count_toward_failure(struct rm_call *call, rm_status (*handler)(struct rm_call *call));

/* objects.c */

extern const struct rm_kind rm_client_kind, rm_device_kind, rm_subdevice_kind;

struct rm_object *rm_client_find(const struct rm_model *model, uint32_t handle);
/* Finds the client that a call names, and checks that the call's file owns it. */
rm_status rm_client_of_call(const struct rm_call *call, uint32_t handle, struct rm_object **client);
struct rm_object *rm_object_find(struct rm_object *client, uint32_t handle);
/* The object of call->object's client that a member of the parameters names, if of this kind. */
struct rm_object *rm_named_object(const struct rm_call *call, const char *member,
				  const struct rm_kind *kind);
/* Why rm_named_object() found nothing. */
rm_status rm_wrong_handle(const struct rm_call *call, const char *member);
struct rm_object *rm_device_of(struct rm_object *object);
/* The object after this one in a walk over all clients, which starts at model->clients. */
struct rm_object *rm_object_next(const struct rm_object *object);
struct rm_object *rm_child_of_kind(const struct rm_object *parent, const struct rm_kind *kind);
/* Whether a list of names with spaces between them has that of the object's kind. */
bool rm_object_is_among(const struct rm_object *object, const char *names);
/* Sets call->gpu. Blocks if the GPU hangs, and fails if it is lost. */
rm_status rm_enter_gpu(struct rm_call *call, struct sim_gpu *gpu);
/* Gives call->object a zeroed state of its kind, which destruct() frees. May return NULL. */
void *rm_object_state(struct rm_call *call, size_t size);
/* Has call->object freed before `needed` is. */
void rm_depend_on(struct rm_call *call, struct rm_object *needed);
void rm_object_destroy(struct rm_model *model, struct rm_object *object);
/* `request` names the client, the parent and the new handle. */
rm_status rm_create_object(struct rm_call *call, struct abi_view request,
			   const struct abi_class *class);
rm_status rm_alloc(struct rm_call *call);
rm_status rm_free(struct rm_call *call);

/* mapping.c */

/* As rm_enter_gpu() on call->gpu, with the locks of a mapping. A lost GPU is no obstacle. */
rm_status rm_enter_mapping(struct rm_call *call);
rm_status rm_map_memory(struct rm_call *call);
rm_status rm_unmap_memory(struct rm_call *call);
void rm_unmap_all(struct rm_model *model, struct rm_object *object);
/* Call before the file's memory goes. */
void rm_file_stop_showing(struct rm_file *file);
int rm_mmap(struct rm_call *call, const struct sim_mmap *request);

/* control.c. Each table ends with a NULL name. */

extern const struct rm_control rm_client_controls[], rm_gpu_controls[], rm_bus_controls[],
	rm_bus_info_controls[], rm_memory_controls[], rm_engine_controls[], rm_nvlink_controls[],
	rm_mig_controls[], rm_process_controls[], rm_sensor_controls[], rm_register_controls[],
	rm_page_controls[], rm_surface_controls[], rm_table_controls[], rm_channel_controls[],
	rm_event_controls[], rm_confidential_controls[], rm_firmware_controls[],
	rm_profiler_controls[], rm_ecc_controls[];

bool rm_routes_create(struct rm_model *model);
rm_status rm_control(struct rm_call *call);

/* page.c */

extern const struct rm_kind rm_page_kind;

/* Call when the use of video memory or of BAR1 has changed. */
void rm_page_update_memory(struct rm_model *model, const struct sim_gpu *gpu);
/* Files that show the page keep what they have. */
void rm_page_forget(struct rm_page *page);
/* Polls where it is due, and returns when it next is. */
uint64_t rm_pages_tick(struct rm_model *model, uint64_t now_ns);

/* control_bus_info.c */

/* As the indices of the control and of the page end. */
extern const char *const rm_pcie_error_names[SIM_PCIE_ERROR_KINDS];

sim_value rm_pcie_generations(const struct abi *abi, const struct sim_gpu *gpu,
			      const struct sim_reading *reading);

/* control_ecc.c: the page holds the replies of two controls. */

void rm_fill_volatile_ecc(struct abi_view view, const struct sim_ecc *ecc);
void rm_fill_aggregate_ecc(struct abi_view view, const struct sim_ecc *ecc);

/* control_engines.c */

/* Finds the engine whose type a member of the parameters holds. */
bool rm_engine_has_type(const struct abi *abi, const struct sim_engine *engine, uint64_t type);

bool rm_gpu_has_class(const struct rm_call *call, const struct abi_class *class);

/* control_firmware.c */

/* The firmware's write-protected region; empty without GSP. */
struct rm_wpr {
	uint64_t start, end;
};

struct rm_wpr rm_wpr_of(const struct rm_call *call);

/* control_nvlink.c */

/* Directly, or through switches. */
bool rm_nvlink_connects(const struct sim_gpu *a, const struct sim_gpu *b);

/* control_sensors.c */

/* What a section of the page, or a sample, is filled from. */
struct rm_section_source {
	const struct rm_model *model;
	const struct sim_gpu *gpu;
	struct sim_reading reading;
	uint64_t now_ns;
};

sim_value rm_pstate_bit(const struct sim_reading *reading);
/* Fills the engines of the GPU's Nth utilisation sample. */
void rm_fill_sample(struct abi_view sample, uint64_t number, const struct rm_section_source *source,
		    bool by_control);

/* confidential.c */

extern const struct rm_kind rm_confidential_kind;

/* mig.c */

extern const struct rm_kind rm_mig_monitor_kind, rm_mig_config_kind, rm_mig_subscription_kind;

/* Whether MIG lets the client see the memory and processes of the whole GPU. */
bool rm_mig_monitors(const struct rm_call *call);
/* Whether call->object, a subdevice, has subscribed to the whole GPU. */
bool rm_mig_profiles(const struct rm_call *call);
/* Refuses a question about the whole GPU's engines if MIG hides them from call->object. */
rm_status rm_mig_check_engines(const struct rm_call *call);
rm_status rm_mig_check_instance(const struct rm_call *call);

/* vgpu_guest.c */

/* Refuses what only the host's firmware could answer. */
rm_status rm_vgpu_check_control(const struct rm_call *call, struct rm_route route);
