/* SPDX-License-Identifier: MIT */
/*
 * librmtool: reads and drives NVIDIA GPUs, straight through the kernel driver.
 *
 * The library never prints, exits or forks. Calls marked "may hang" enter the driver, where a
 * sick GPU can hold a thread for good; no other call waits for a GPU.
 *
 * A program keeps working with later releases of the library that have the same soname. With an
 * earlier release, each field that the library lacks is the gap RMT_GAP_NO_SOURCE. The end of this
 * file shows how.
 *
 * After fork(), every sampler, GPU, NVML session and context stays the parent's, and nothing that
 * the child calls can change them. The child must open its own. On the inherited ones:
 *  - rmt_gpu_read_page() works, as do the calls that only describe, such as rmt_memory_describe();
 *  - the calls that close, stop, free, destroy, release or unsubscribe drop only the child's copy.
 *    rmt_sampler_stop() then returns RMT_ERR_ARGUMENT, since it has stopped nothing;
 *  - the descriptors hold the GPUs open. Those of a sampler or NVML close only at exec or exit.
 * Calls that would read or drive a GPU through them return RMT_ERR_ARGUMENT at once, and their
 * channels show as RMT_CHANNEL_ERROR.
 */
#ifndef RMTOOL_H
#define RMTOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum rmt_status {
	RMT_OK,
	RMT_ERR_FAILED,
	RMT_ERR_ARGUMENT,
	RMT_ERR_NOT_SUPPORTED,
	RMT_ERR_NO_PERMISSION,
	RMT_ERR_NOT_FOUND,
	RMT_ERR_NO_DRIVER,
	RMT_ERR_GPU_LOST,
	RMT_ERR_TIMEOUT,
	RMT_ERR_NVML_ABSENT,
	RMT_ERR_NVML_SYMBOL,
	RMT_ERR_NVML_INIT,
	RMT_ERR_BUSY, /* the call cannot succeed now, but may later */
};

/* A call that fails fills in this struct. Every call also accepts NULL in its place. */
struct rmt_error {
	enum rmt_status status;
	uint32_t code; /* RM's status or NVML's return code; 0 if neither refused */
	char message[376]; /* one line: what was tried, the cause and what to do */
	/* Room for later members. It has no name, so that an initialiser need not list it. */
	unsigned : 32, : 32, : 32, : 32;
};

/* Why a value is missing. */
enum rmt_gap {
	RMT_GAP_NONE,
	RMT_GAP_NOT_SUPPORTED,
	RMT_GAP_NO_PERMISSION,
	RMT_GAP_NO_SOURCE,
	RMT_GAP_ASLEEP,
	RMT_GAP_LOST,
	RMT_GAP_TIMEOUT,
	RMT_GAP_STALE,
	RMT_GAP_READ_ERROR,
	RMT_GAP_DEPRECATED, /* NVML has withdrawn the call; only details have this gap */
};

/* Where a value came from. */
enum rmt_origin {
	RMT_FROM_NOWHERE,
	RMT_FROM_PAGE,
	RMT_FROM_CONTROL,
	RMT_FROM_NVML,
	RMT_FROM_HOST,
	RMT_FROM_CALLER,
};

enum rmt_state {
	RMT_STATE_OK,
	RMT_STATE_ASLEEP,
	RMT_STATE_LOST,
	RMT_STATE_HUNG,
	RMT_STATE_DENIED,
};

/* Returns the library's version, such as "0.1.0". */
const char *rmt_version(void);
/* Each of these returns the name that rmtool prints, such as "no_source", "page" or "hung". */
const char *rmt_gap_name(enum rmt_gap gap);
const char *rmt_origin_name(enum rmt_origin origin);
const char *rmt_state_name(enum rmt_state state);

/* Readings */

/* `rmtool gpu info --help` describes each field, under its name in lower case. */
enum rmt_field {
	RMT_POWER_MW,
	RMT_ENERGY_COUNTER_MJ,
	RMT_GRAPHICS_CLOCK_MHZ,
	RMT_SM_CLOCK_MHZ,
	RMT_MEM_CLOCK_MHZ,
	RMT_TEMPERATURE_C,
	RMT_CLOCKS_EVENT_REASONS,
	RMT_MEM_USED_BYTES,
	RMT_MEM_TOTAL_BYTES,
	RMT_PCIE_TX_KBPS,
	RMT_PCIE_RX_KBPS,
	RMT_NVLINK_ACTIVE_LINKS,

	RMT_MEM_FREE_BYTES,
	RMT_MEM_RESERVED_BYTES,
	RMT_MEM_SHARED_WITH_SYSTEM,
	RMT_BAR1_TOTAL_BYTES,
	RMT_BAR1_USED_BYTES,
	RMT_BAR1_FREE_BYTES,
	RMT_GPU_UTILIZATION_PERCENT,
	RMT_MEM_UTILIZATION_PERCENT,
	RMT_NVENC_UTILIZATION_PERCENT,
	RMT_NVDEC_UTILIZATION_PERCENT,
	RMT_NVJPG_UTILIZATION_PERCENT,
	RMT_OFA_UTILIZATION_PERCENT,
	RMT_PSTATE,
	RMT_VIDEO_CLOCK_MHZ,
	RMT_GRAPHICS_CLOCK_MAX_MHZ,
	RMT_SM_CLOCK_MAX_MHZ,
	RMT_MEM_CLOCK_MAX_MHZ,
	RMT_POWER_AVERAGE_MW,
	RMT_POWER_INSTANT_MW,
	RMT_POWER_LIMIT_MW,
	RMT_POWER_LIMIT_REQUESTED_MW,
	RMT_POWER_LIMIT_DEFAULT_MW,
	RMT_POWER_LIMIT_MIN_MW,
	RMT_POWER_LIMIT_MAX_MW,
	RMT_MEM_TEMPERATURE_C,
	RMT_SLOWDOWN_TEMPERATURE_C,
	RMT_SHUTDOWN_TEMPERATURE_C,
	RMT_FAN_SPEED_PERCENT,
	RMT_FAN_SPEED_RPM,
	RMT_PCIE_GENERATION,
	RMT_PCIE_WIDTH,
	RMT_PCIE_GENERATION_MAX,
	RMT_PCIE_WIDTH_MAX,
	RMT_PCIE_REPLAYS,
	RMT_NVLINK_LINKS,
	RMT_ECC_ENABLED,
	RMT_ECC_CORRECTED_VOLATILE,
	RMT_ECC_UNCORRECTED_VOLATILE,
	RMT_ECC_CORRECTED_AGGREGATE,
	RMT_ECC_UNCORRECTED_AGGREGATE,
	RMT_ECC_DRAM_CORRECTED_VOLATILE,
	RMT_ECC_DRAM_UNCORRECTED_VOLATILE,
	RMT_ECC_DRAM_CORRECTED_AGGREGATE,
	RMT_ECC_DRAM_UNCORRECTED_AGGREGATE,
	RMT_ECC_SRAM_CORRECTED_VOLATILE,
	RMT_ECC_SRAM_UNCORRECTED_VOLATILE,
	RMT_ECC_SRAM_CORRECTED_AGGREGATE,
	RMT_ECC_SRAM_UNCORRECTED_AGGREGATE,
	RMT_REMAPPED_ROWS_CORRECTED,
	RMT_REMAPPED_ROWS_UNCORRECTED,
	RMT_REMAP_PENDING,
	RMT_REMAP_FAILED,
	RMT_MIG_ENABLED,
	RMT_MIG_INSTANCES,
	RMT_COMPUTE_CAPABILITY,
	RMT_COMPUTE_MODE,
	RMT_PERSISTENCE_ENABLED,
	RMT_RECOVERY_ACTION,
	RMT_SW_POWER_CAP_TIME_US,
	RMT_SYNC_BOOST_TIME_US,
	RMT_SW_THERMAL_SLOWDOWN_TIME_US,
	RMT_HW_THERMAL_SLOWDOWN_TIME_US,
	RMT_HW_POWER_BRAKE_SLOWDOWN_TIME_US,
	RMT_RESET_STATUS,
	RMT_FABRIC_STATE,
	RMT_FABRIC_FAULTS,
	RMT_SRAM_THRESHOLD_EXCEEDED,
	RMT_RETIRED_PAGES,
	RMT_RETIREMENT_PENDING,
	RMT_REPAIR_STATUS,
	RMT_MEM_MAX_TEMPERATURE_C,
	RMT_C2C_ENABLED,
	RMT_PCIE_PORT_GENERATION,
	RMT_PCIE_PORT_WIDTH,
	RMT_PCIE_CORRECTED_ERRORS,
	RMT_PCIE_UNCORRECTED_ERRORS,
	RMT_NVLINK_ERRORS,
	RMT_NVLINK_CONNECTED_LINKS,
	RMT_INFOROM_CORRUPTED,

	/* The details. A call reads one only if its list of fields names it. */
	RMT_DISPLAY_ATTACHED,
	RMT_DISPLAY_ACTIVE,
	RMT_ADDRESSING_MODE,
	RMT_MIG_ENABLED_PENDING,
	RMT_ACCOUNTING_ENABLED,
	RMT_ACCOUNTING_BUFFER_SIZE,
	RMT_HOST_VGPU_MODE,
	RMT_VGPU_HETEROGENEOUS,
	RMT_EGM_ENABLED,
	RMT_BOARD_ID,
	RMT_MULTI_GPU_BOARD,
	RMT_CHASSIS_SLOT,
	RMT_CHASSIS_TRAY,
	RMT_CHASSIS_HOST,
	RMT_NVLINK_PEER_TYPE,
	RMT_MODULE_ID,
	RMT_GSP_ENABLED,
	RMT_GSP_ENABLED_DEFAULT,
	RMT_BBX_FLUSH_TIME_MS,
	RMT_BBX_FLUSH_DURATION_US,
	RMT_PCIE_GPU_GENERATION_MAX,
	RMT_PCIE_HOST_GENERATION_MAX,
	RMT_PCIE_REPLAY_ROLLOVERS,
	RMT_PCIE_ATOMICS_OUTBOUND,
	RMT_PCIE_ATOMICS_INBOUND,
	RMT_PROTECTED_MEM_TOTAL_BYTES,
	RMT_PROTECTED_MEM_USED_BYTES,
	RMT_PROTECTED_MEM_FREE_BYTES,
	RMT_DRAM_ENCRYPTION_ENABLED,
	RMT_DRAM_ENCRYPTION_ENABLED_PENDING,
	RMT_ENCODER_SESSIONS,
	RMT_ENCODER_FPS,
	RMT_ENCODER_LATENCY_US,
	RMT_FBC_SESSIONS,
	RMT_FBC_FPS,
	RMT_FBC_LATENCY_US,
	RMT_ECC_ENABLED_PENDING,
	RMT_ECC_SRAM_PARITY_VOLATILE,
	RMT_ECC_SRAM_SECDED_VOLATILE,
	RMT_ECC_SRAM_PARITY_AGGREGATE,
	RMT_ECC_SRAM_SECDED_AGGREGATE,
	RMT_ECC_SRAM_L2_AGGREGATE,
	RMT_ECC_SRAM_SM_AGGREGATE,
	RMT_ECC_SRAM_PCIE_AGGREGATE,
	RMT_ECC_SRAM_MCU_AGGREGATE,
	RMT_ECC_SRAM_OTHER_AGGREGATE,
	RMT_CHANNEL_REPAIR_PENDING,
	RMT_TPC_REPAIR_PENDING,
	RMT_MEM_UNREPAIRABLE,
	RMT_RETIRED_PAGES_CORRECTED,
	RMT_RETIRED_PAGES_UNCORRECTED,
	RMT_REMAPPED_ROWS_CORRECTED_INACTIVE,
	RMT_REMAPPED_ROWS_UNCORRECTED_INACTIVE,
	RMT_REMAP_BANKS_MAX,
	RMT_REMAP_BANKS_HIGH,
	RMT_REMAP_BANKS_PARTIAL,
	RMT_REMAP_BANKS_LOW,
	RMT_REMAP_BANKS_NONE,
	RMT_TEMPERATURE_MARGIN_C,
	RMT_SHUTDOWN_MARGIN_C,
	RMT_SLOWDOWN_MARGIN_C,
	RMT_GPU_MAX_MARGIN_C,
	RMT_MEM_MAX_MARGIN_C,
	RMT_GPU_MAX_TEMPERATURE_C,
	RMT_TARGET_TEMPERATURE_C,
	RMT_TARGET_TEMPERATURE_MIN_C,
	RMT_TARGET_TEMPERATURE_MAX_C,
	RMT_MEM_POWER_AVERAGE_MW,
	RMT_MEM_POWER_INSTANT_MW,
	RMT_MODULE_POWER_AVERAGE_MW,
	RMT_MODULE_POWER_INSTANT_MW,
	RMT_MODULE_POWER_LIMIT_MW,
	RMT_MODULE_POWER_LIMIT_REQUESTED_MW,
	RMT_MODULE_POWER_LIMIT_DEFAULT_MW,
	RMT_MODULE_POWER_LIMIT_MIN_MW,
	RMT_MODULE_POWER_LIMIT_MAX_MW,
	RMT_POWER_MANAGEMENT_ENABLED,
	RMT_EDPP_MULTIPLIER_BASIS_POINTS,
	RMT_POWER_SMOOTHING_ENABLED,
	RMT_POWER_PROFILES_REQUESTED,
	RMT_POWER_PROFILES_ENFORCED,
	RMT_VIDEO_CLOCK_MAX_MHZ,
	RMT_GRAPHICS_CLOCK_BOOST_MAX_MHZ,
	RMT_APPLICATIONS_GRAPHICS_CLOCK_MHZ,
	RMT_APPLICATIONS_MEM_CLOCK_MHZ,
	RMT_APPLICATIONS_GRAPHICS_CLOCK_DEFAULT_MHZ,
	RMT_APPLICATIONS_MEM_CLOCK_DEFAULT_MHZ,
	RMT_CLOCKS_EVENT_REASONS_SUPPORTED,
	RMT_FABRIC_CLIQUE_ID,
	RMT_FABRIC_HEALTH,
	RMT_FABRIC_BANDWIDTH_DEGRADED,
	RMT_FABRIC_ROUTE_RECOVERING,
	RMT_FABRIC_ROUTE_UNHEALTHY,
	RMT_FABRIC_ACCESS_TIMED_OUT,
	RMT_FABRIC_PARTITION_ASSIGNED,
	RMT_FABRIC_MISCONFIGURATION,
	RMT_FABRIC_STATUS,

	RMT_FIELD_COUNT /* how many fields this header has */
};

/* The length of a reading's arrays. It grows with the number of fields. */
#define RMT_MAX_FIELDS ((RMT_FIELD_COUNT + 7) / 8 * 8)

/* A value counts only where its gap is RMT_GAP_NONE. Every array is indexed by enum rmt_field. */
struct rmt_reading {
	int64_t time_ns; /* when the newest value was measured; all times are CLOCK_MONOTONIC */
	uint32_t read_errors; /* failed reads so far; gaps and silent NVLinks do not count */
	uint32_t state; /* enum rmt_state */
	uint8_t gap[RMT_MAX_FIELDS]; /* enum rmt_gap */
	uint8_t origin[RMT_MAX_FIELDS]; /* enum rmt_origin */
	int64_t value[RMT_MAX_FIELDS];
	int64_t measured_ns[RMT_MAX_FIELDS];
};

/* Returns a name such as "power_mw", or NULL if the library or this header lacks that field. */
static __inline__ const char *rmt_field_name(enum rmt_field field);
/* Stores a value in a reading, as measured now. Call it from a source of your own. */
static __inline__ void rmt_reading_set(struct rmt_reading *reading, enum rmt_field field,
				       int64_t value);

/* GPUs */

#define RMT_MAX_GPUS 32

struct rmt_gpu_info {
	int32_t index; /* in PCI order */
	int32_t minor; /* of /dev/nvidiaN; -1 if unknown */
	uint32_t state; /* enum rmt_state */
	char pci_address[20];
	char uuid[96], name[96]; /* empty if unknown */
	char driver_version[64];
	char reserved[96];
};

/* Lists the GPUs that this container or job may use. It starts and wakes none. May hang. */
static __inline__ enum rmt_status rmt_gpu_list(struct rmt_gpu_info gpus[RMT_MAX_GPUS],
					       size_t *count, struct rmt_error *err);

/* One GPU, opened through RM. Use it from one thread at a time. */
struct rmt_gpu;

/*
 * Opens the GPU that `which` names: an index, a PCI address, or a UUID or a unique prefix of it.
 * This starts or wakes the GPU, and holds it until it is closed. If the layout of the driver's page
 * has to be proved, it waits at most 1.2 s for the firmware to write the page. May hang.
 */
enum rmt_status rmt_gpu_open(const char *which, struct rmt_gpu **out, struct rmt_error *err);
/* Closes the GPU. Accepts NULL. May hang. */
void rmt_gpu_close(struct rmt_gpu *gpu);
/*
 * Reads the listed fields from the telemetry page and RM's controls. NULL stands for all but the
 * details. It waits, at most 1.2 s, until the firmware has refreshed the page. May hang.
 */
static __inline__ enum rmt_status rmt_gpu_read(struct rmt_gpu *gpu, const enum rmt_field *fields,
					       size_t count, struct rmt_reading *reading,
					       struct rmt_error *err);
/*
 * Reads what the page holds, with no system call or allocation. A value's age is known only from
 * seeing it change, so values are RMT_GAP_STALE right after opening, and after a pause of more
 * than a second between calls. rmt_gpu_read() waits that out.
 */
static __inline__ void rmt_gpu_read_page(struct rmt_gpu *gpu, struct rmt_reading *reading);

/* NVML */

/* A table of these, ending in a NULL name, can stand in for libnvidia-ml. */
struct rmt_nvml_function {
	const char *name; /* the exported one, such as "nvmlInit_v2" */
	void (*function)(void);
};

struct rmt_nvml;

/*
 * Initialises NVML from `table`, or from the installed library if that is NULL. Fails with
 * RMT_ERR_NVML_ABSENT, RMT_ERR_NVML_SYMBOL, or RMT_ERR_NVML_INIT and NVML's code. May hang.
 */
enum rmt_status rmt_nvml_open(const struct rmt_nvml_function *table, struct rmt_nvml **out,
			      struct rmt_error *err);
/* Shuts NVML down, and frees the session. Accepts NULL. May hang. */
void rmt_nvml_close(struct rmt_nvml *nvml);
/*
 * Reads the listed fields from NVML. NULL stands for all but the details. `which` is a UUID, a PCI
 * address or an index in NVML's own order, which need not be that of rmt_gpu_list(). The result is
 * RMT_ERR_NOT_FOUND if NVML has no such device. PCIe throughput blocks for 20 ms in each direction.
 * May hang.
 */
static __inline__ enum rmt_status rmt_nvml_read(struct rmt_nvml *nvml, const char *which,
						const enum rmt_field *fields, size_t count,
						struct rmt_reading *reading, struct rmt_error *err);

/* The sampler: threads that keep the latest reading of every GPU at hand. */

enum rmt_sources {
	RMT_SOURCES_AUTO,
	RMT_SOURCES_RM,
	RMT_SOURCES_NVML,
	RMT_SOURCES_CALLER, /* only the caller's own: the driver is not touched */
};

/*
 * A source of your own. Its values take precedence for the GPU with this UUID; if there is none,
 * it counts as one more GPU. `read` runs on a sampler thread, once an interval.
 */
struct rmt_source {
	const char *uuid;
	enum rmt_status (*read)(void *context, struct rmt_reading *reading);
	void *context;
};

/*
 * A member that is zero gets the default, which its comment gives. The sampler copies the options:
 * only the callbacks and their contexts must outlive rmt_sampler_start().
 */
struct rmt_sampler_options {
	size_t size; /* sizeof(struct rmt_sampler_options) */
	int64_t interval_ns; /* 100 ms; from 1 ms to a day */
	int64_t deadline_ns; /* 2 s: a GPU that takes longer is hung */
	int64_t start_deadline_ns; /* 20 s: the same for a GPU that has to start first */
	const enum rmt_field *fields; /* from RMT_POWER_MW to RMT_NVLINK_ACTIVE_LINKS */
	size_t field_count;
	enum rmt_sources sources;
	bool wake; /* wake suspended GPUs, and keep idle ones awake */
	const struct rmt_nvml_function *nvml; /* the installed library */
	const struct rmt_source *own_sources;
	size_t own_source_count;
};

struct rmt_sampler;

/*
 * Starts the sampler's threads. `options` may be NULL. Without a GPU the result is
 * RMT_ERR_NO_DRIVER or RMT_ERR_NOT_FOUND and `*out` is NULL, which the calls below take as a
 * sampler of no GPUs. May hang, but only while it lists the GPUs.
 */
static __inline__ enum rmt_status rmt_sampler_start(const struct rmt_sampler_options *options,
						    struct rmt_sampler **out,
						    struct rmt_error *err);
/*
 * Stops the threads and frees the sampler, and waits at most one deadline for that. A thread that
 * is stuck in the driver stays behind, and frees the sampler if it ever returns; the result is then
 * RMT_ERR_TIMEOUT.
 */
enum rmt_status rmt_sampler_stop(struct rmt_sampler *sampler);
/* Waits until every GPU has its first full reading, or has passed its deadline. */
void rmt_sampler_wait(struct rmt_sampler *sampler);

/* The calls below take no lock, never wait, and are safe from any thread. */

/* Returns how many GPUs the sampler has. Their indices count from 0. */
size_t rmt_sampler_gpu_count(const struct rmt_sampler *sampler);
/* Describes one GPU, with its present state. */
enum rmt_status rmt_sampler_gpu(const struct rmt_sampler *sampler, size_t index,
				struct rmt_gpu_info *info);
/* Copies a GPU's latest reading. A value that was not refreshed on time is a gap. */
static __inline__ enum rmt_status rmt_sampler_latest(const struct rmt_sampler *sampler,
						     size_t index, struct rmt_reading *reading);
/* Returns why NVML gives nothing for this GPU, or RMT_OK if NVML works or is not needed. */
enum rmt_status rmt_sampler_nvml_status(const struct rmt_sampler *sampler, size_t index,
					struct rmt_error *err);

/*
 * Driving a GPU. A context is an address space with the memory and channels in it. Use it and its
 * objects from one thread at a time. Every call may hang, unless it says otherwise. A call that
 * fails undoes what it did.
 */

struct rmt_context;
struct rmt_memory;
struct rmt_channel;

enum rmt_context_flags {
	/* RM does not check the size of an allocation's parameters, so this is at your risk. */
	RMT_ALLOW_UNTESTED_DRIVER = 1,
};

/* Opens a context on the GPU that `which` names: an index, a PCI address, a UUID or its prefix. */
enum rmt_status rmt_context_open(const char *which, unsigned flags, struct rmt_context **out,
				 struct rmt_error *err);
/* Frees the context and all its objects, even those that are pinned or busy. Accepts NULL. */
void rmt_context_close(struct rmt_context *context);

struct rmt_heap_info {
	uint64_t total_bytes, heap_bytes, free_bytes, largest_free_bytes;
	uint64_t bar1_total_bytes, bar1_free_bytes;
	uint64_t reserved[6];
};

/* Reads the size and the free part of the GPU's video memory and of its BAR1 window. */
enum rmt_status rmt_heap_info(struct rmt_context *context, struct rmt_heap_info *info,
			      struct rmt_error *err);

enum rmt_memory_type {
	RMT_MEMORY_VIDEO,
	RMT_MEMORY_SYSTEM, /* on the GPU's NUMA node */
};

struct rmt_memory_info {
	uint32_t handle; /* RM's */
	uint32_t type; /* enum rmt_memory_type */
	uint64_t size, allocated_size, page_size; /* RM rounds the size up */
	uint64_t gpu_address; /* 0 while unmapped */
	int32_t numa_node; /* -1 for none */
	bool pinned;
	uint64_t reserved[4];
};

/* Allocates memory that is filled with zeros. */
enum rmt_status rmt_memory_alloc(struct rmt_context *context, enum rmt_memory_type type,
				 uint64_t size, struct rmt_memory **out, struct rmt_error *err);
/*
 * Unmaps and frees the memory. The result is RMT_ERR_BUSY while it is pinned, or while it is mapped
 * and a channel has work to do.
 */
enum rmt_status rmt_memory_free(struct rmt_memory *memory, struct rmt_error *err);
/* Maps the memory for the GPU at `*address`. If that is 0, RM chooses and stores the address. */
enum rmt_status rmt_memory_map(struct rmt_memory *memory, uint64_t *address, struct rmt_error *err);
/* Removes the memory from the GPU's address space. */
enum rmt_status rmt_memory_unmap(struct rmt_memory *memory, struct rmt_error *err);
/*
 * Pins or unpins the memory. RM never pages it out anyway: pinning confirms where it lies, and
 * makes rmt_memory_free() refuse it.
 */
enum rmt_status rmt_memory_pin(struct rmt_memory *memory, bool pinned, struct rmt_error *err);
/* These two copy `size` bytes into or out of the memory, from `offset` on. */
enum rmt_status rmt_memory_write(struct rmt_memory *memory, uint64_t offset, const void *bytes,
				 size_t size, struct rmt_error *err);
enum rmt_status rmt_memory_read(struct rmt_memory *memory, uint64_t offset, void *bytes,
				size_t size, struct rmt_error *err);
/* Gives the memory's size, place and GPU address. Never hangs. */
void rmt_memory_describe(const struct rmt_memory *memory, struct rmt_memory_info *info);

enum rmt_channel_type {
	RMT_CHANNEL_COPY, /* its class is bound on subchannel 4 */
	RMT_CHANNEL_COMPUTE, /* its class is bound on subchannel 1 */
};

enum rmt_channel_state {
	RMT_CHANNEL_IDLE,
	RMT_CHANNEL_BUSY,
	RMT_CHANNEL_PENDING, /* it has work, but is stopped */
	RMT_CHANNEL_ERROR, /* it has failed for good, and can only be destroyed */
};

struct rmt_channel_status {
	uint32_t state; /* enum rmt_channel_state */
	uint32_t xid; /* the Xid of the error, in RMT_CHANNEL_ERROR */
	uint64_t submitted, completed; /* counts of submissions */
	uint64_t doorbells; /* how often the channel's doorbell was rung */
	bool started;
	uint64_t reserved[4];
};

#define RMT_ANY_ENGINE (-1)
/* The limits of one submission: the words of all its pushbuffers together, and their number. */
#define RMT_MAX_PUSHBUFFER_WORDS 262144
#define RMT_MAX_BATCH 256

struct rmt_pushbuffer {
	const uint32_t *words;
	size_t count;
};

/* Creates and starts a channel. `instance` picks a copy engine, or is RMT_ANY_ENGINE. */
enum rmt_status rmt_channel_create(struct rmt_context *context, enum rmt_channel_type type,
				   int instance, struct rmt_channel **out, struct rmt_error *err);
/* Destroys the channel and drops its work. RMT_ERR_BUSY means that a reservation holds it. */
enum rmt_status rmt_channel_destroy(struct rmt_channel *channel, struct rmt_error *err);
/* Starts the channel if `run` is true, and stops it otherwise. */
enum rmt_status rmt_channel_schedule(struct rmt_channel *channel, bool run, struct rmt_error *err);
/* Sets how long the channel may run before another gets its engine. */
enum rmt_status rmt_channel_set_timeslice(struct rmt_channel *channel, uint64_t microseconds,
					  struct rmt_error *err);
/*
 * Checks and copies the pushbuffers, and rings the doorbell once, with no system call or
 * allocation. The result is RMT_ERR_BUSY if earlier work leaves no room yet. `ticket`, which may be
 * NULL, receives the number to give to rmt_channel_wait().
 */
enum rmt_status rmt_channel_submit(struct rmt_channel *channel, const struct rmt_pushbuffer *batch,
				   size_t count, uint64_t *ticket, struct rmt_error *err);
/*
 * Submits a copy between two GPU addresses to a copy channel, as rmt_channel_submit() does; only a
 * copy of over 256 GiB allocates. The result is RMT_ERR_ARGUMENT unless each range lies within one
 * mapped memory of this context, and also if the two ranges partly overlap.
 */
enum rmt_status rmt_channel_copy(struct rmt_channel *channel, uint64_t to, uint64_t from,
				 uint64_t size, uint64_t *ticket, struct rmt_error *err);
/*
 * Waits until the submission with this ticket is complete. The result is RMT_ERR_BUSY if the time
 * ran out, and RMT_ERR_FAILED if the channel has failed. Never hangs. Before Hopper the GPU can
 * miss the doorbell, so this call and rmt_channel_status() ring again for work that takes over 50
 * ms.
 */
enum rmt_status rmt_channel_wait(struct rmt_channel *channel, uint64_t ticket, int64_t timeout_ns,
				 struct rmt_error *err);
/* Gives the channel's state and its counts of submissions. Never hangs. */
void rmt_channel_status(struct rmt_channel *channel, struct rmt_channel_status *status);

/*
 * These two turn the text that docs/drive.md describes into the words of a pushbuffer, and back.
 * Neither needs a GPU. Release the result with free().
 */
enum rmt_status rmt_pushbuffer_assemble(const char *text, uint32_t **words, size_t *count,
					struct rmt_error *err);
enum rmt_status rmt_pushbuffer_disassemble(const uint32_t *words, size_t count, char **text,
					   struct rmt_error *err);

/* Channels and video memory that are secured together, or not at all. */
struct rmt_reservation;

/* Creates this many channels and allocates this much video memory, or else changes nothing. */
enum rmt_status rmt_reservation_create(struct rmt_context *context, enum rmt_channel_type type,
				       size_t channels, uint64_t video_bytes,
				       struct rmt_reservation **out, struct rmt_error *err);
/*
 * Frees the reservation with its channels and memory. The result is RMT_ERR_BUSY while the memory
 * is pinned, or while it is mapped and other channels have work to do.
 */
enum rmt_status rmt_reservation_release(struct rmt_reservation *reservation, struct rmt_error *err);
/* These two return a part of the reservation, or NULL if it has no such part. They never hang. */
struct rmt_channel *rmt_reservation_channel(const struct rmt_reservation *reservation,
					    size_t index);
struct rmt_memory *rmt_reservation_memory(const struct rmt_reservation *reservation);

/* A published control, with its parameters as `rmtool nv2080 method call` takes them. */
struct rmt_control_request {
	size_t size; /* sizeof(struct rmt_control_request) */
	const char *control; /* its name or number */
	const char *params; /* "field=value,..." or hex; may be NULL */
	struct rmt_memory *memory; /* for a control on memory */
	struct rmt_channel *channel; /* for one on a channel or its group */
	bool force; /* must be set, unless the control is known only to read */
	/* Is called for each field of the reply. `number` is NULL unless that is one number. */
	void (*field)(void *context, const char *name, const char *text, const uint64_t *number);
	void *context;
};

/* Sends the control, and passes its reply to the request's `field` function. */
enum rmt_status rmt_control_call(struct rmt_context *context,
				 const struct rmt_control_request *request, struct rmt_error *err);

struct rmt_event {
	uint32_t index; /* one of NV2080_NOTIFIERS_* */
	uint32_t info32, info16; /* for a channel's error, `info32` is the Xid */
	uint32_t dropped; /* how many events were lost just before this one */
	int64_t time_ns; /* when it was taken from the driver */
	uint64_t reserved[2];
};

/*
 * Starts or stops collecting the events of this index, of which up to 1,024 are kept. The result is
 * RMT_ERR_NO_PERMISSION if none could arrive, as under MIG without its monitor capability.
 */
enum rmt_status rmt_event_subscribe(struct rmt_context *context, uint32_t index, bool subscribe,
				    struct rmt_error *err);
/* Takes the oldest event of this index. The result is RMT_ERR_BUSY if none came in time. */
enum rmt_status rmt_event_wait(struct rmt_context *context, uint32_t index, int64_t timeout_ns,
			       struct rmt_event *event, struct rmt_error *err);

/*
 * Some sizes differ between releases, so the inline calls above tell the library those that the
 * program was compiled with. `capacity` is the length of the caller's arrays. Only a binding for
 * another language needs to call the functions below itself.
 */

const char *rmt_field_name_sized(enum rmt_field field, size_t capacity);
void rmt_reading_set_sized(struct rmt_reading *reading, size_t capacity, enum rmt_field field,
			   int64_t value);
enum rmt_status rmt_gpu_list_sized(struct rmt_gpu_info *gpus, size_t capacity, size_t *count,
				   struct rmt_error *err);
enum rmt_status rmt_gpu_read_sized(struct rmt_gpu *gpu, const enum rmt_field *fields, size_t count,
				   struct rmt_reading *reading, size_t capacity,
				   struct rmt_error *err);
void rmt_gpu_read_page_sized(struct rmt_gpu *gpu, struct rmt_reading *reading, size_t capacity);
enum rmt_status rmt_nvml_read_sized(struct rmt_nvml *nvml, const char *which,
				    const enum rmt_field *fields, size_t count,
				    struct rmt_reading *reading, size_t capacity,
				    struct rmt_error *err);
enum rmt_status rmt_sampler_start_sized(const struct rmt_sampler_options *options, size_t capacity,
					size_t source_size, struct rmt_sampler **out,
					struct rmt_error *err);
enum rmt_status rmt_sampler_latest_sized(const struct rmt_sampler *sampler, size_t index,
					 struct rmt_reading *reading, size_t capacity);

static __inline__ const char *rmt_field_name(enum rmt_field field)
{
	return rmt_field_name_sized(field, RMT_FIELD_COUNT);
}

static __inline__ void rmt_reading_set(struct rmt_reading *reading, enum rmt_field field,
				       int64_t value)
{
	rmt_reading_set_sized(reading, RMT_MAX_FIELDS, field, value);
}

static __inline__ enum rmt_status rmt_gpu_list(struct rmt_gpu_info gpus[RMT_MAX_GPUS],
					       size_t *count, struct rmt_error *err)
{
	return rmt_gpu_list_sized(gpus, RMT_MAX_GPUS, count, err);
}

static __inline__ enum rmt_status rmt_gpu_read(struct rmt_gpu *gpu, const enum rmt_field *fields,
					       size_t count, struct rmt_reading *reading,
					       struct rmt_error *err)
{
	return rmt_gpu_read_sized(gpu, fields, count, reading, RMT_MAX_FIELDS, err);
}

static __inline__ void rmt_gpu_read_page(struct rmt_gpu *gpu, struct rmt_reading *reading)
{
	rmt_gpu_read_page_sized(gpu, reading, RMT_MAX_FIELDS);
}

static __inline__ enum rmt_status rmt_nvml_read(struct rmt_nvml *nvml, const char *which,
						const enum rmt_field *fields, size_t count,
						struct rmt_reading *reading, struct rmt_error *err)
{
	return rmt_nvml_read_sized(nvml, which, fields, count, reading, RMT_MAX_FIELDS, err);
}

static __inline__ enum rmt_status rmt_sampler_start(const struct rmt_sampler_options *options,
						    struct rmt_sampler **out, struct rmt_error *err)
{
	return rmt_sampler_start_sized(options, RMT_MAX_FIELDS, sizeof(struct rmt_source), out,
				       err);
}

static __inline__ enum rmt_status rmt_sampler_latest(const struct rmt_sampler *sampler,
						     size_t index, struct rmt_reading *reading)
{
	return rmt_sampler_latest_sized(sampler, index, reading, RMT_MAX_FIELDS);
}

#ifdef __cplusplus
}
#endif

#endif
