// SPDX-License-Identifier: MIT
/*
 * The simulated machine: one pointer-free struct in a file of the run directory, mapped shared by
 * the supervisor, the stand-in NVML and `rmtool-sim fault`. Only _Atomic members, and the
 * tables that they count, change after sim_machine_create().
 */
#pragma once

#include "sim/machine/cuda.h"
#include "sim/machine/gpu.h"
#include "sim/machine/kernel_log.h"
#include "sim/machine/locks.h"

struct abi;
struct rmt_error;

#define SIM_MAX_PCI_DEVICES 192
#define SIM_MAX_NVML_ERRORS 16
#define SIM_MAX_RM_ERRORS 256
#define SIM_MAX_CLASSES 256
#define SIM_MAX_ENGINES 64
#define SIM_CYCLE_STEPS 600
#define SIM_PACES 4
#define SIM_PATH_SIZE 512
#define SIM_ADDRESS_SIZE 20

#define SIM_GPU_MAJOR 195
/* The kernel picks these when the modules load. */
#define SIM_UVM_MAJOR 235
#define SIM_CAPS_MAJOR 236
#define SIM_NVLINK_MAJOR 244

#define SIM_DEFAULT_MACHINE "h100-x8"
#define SIM_DEFAULT_DRIVER "580.142"
/* Inside a run, this file holds the run directory (a final newline is allowed). */
#define SIM_RUN_FILE "/proc/rmtool-sim"

/* The machine */

enum sim_pci_kind {
	SIM_PCI_BRIDGE,
	SIM_PCI_GPU,
	SIM_PCI_NVSWITCH,
	SIM_PCI_NIC
};

struct sim_pci_device {
	enum sim_pci_kind kind;
	struct sim_pci_address address;
	int32_t parent; /* an earlier entry, or -1 on a root bus */
	uint32_t unit; /* which GPU, NVSwitch or NIC */
	uint16_t vendor_id, device_id;
	int32_t numa_node;
	uint32_t generation, width;
};

#define SIM_ANY_GPU UINT32_MAX

/* Both kinds of entry may make a call fail, or take long. `clear` sets both members to 0. */
struct sim_nvml_error {
	char call[64];
	uint32_t gpu; /* or SIM_ANY_GPU, which takes in calls on no GPU */
	_Atomic int code;
	_Atomic uint32_t delay_ms;
};

struct sim_rm_call {
	enum {
		SIM_RM_NOTHING, /* a call of other drivers than this one */
		SIM_RM_ESCAPE,
		SIM_RM_CLASS,
		SIM_RM_CONTROL
	} kind;
	uint32_t number;
};

struct sim_rm_error {
	struct sim_rm_call call;
	uint32_t gpu;
	_Atomic uint32_t code, delay_ms;
};

static inline bool sim_names_gpu(uint32_t named, const struct sim_gpu *gpu)
{
	return named == SIM_ANY_GPU || (gpu && named == gpu->index);
}

enum sim_firmware_file {
	SIM_FIRMWARE_MATCHING,
	SIM_FIRMWARE_STALE,
	SIM_FIRMWARE_MISSING,
	SIM_FIRMWARE_CORRUPT
};

/* The `page-insert` fault. */
struct sim_page_insert {
	uint32_t offset, bytes; /* the offset is in the layout of the driver's table */
	bool grows, keeps_size;
};

/* Faults of the whole machine. Those of one GPU are in its `state`. */
struct sim_faults {
	_Atomic bool eperm; /* opening any /dev/nvidia* node fails with EPERM */
	_Atomic bool no_driver; /* no module: no nodes, nothing under /proc/driver/nvidia */
	_Atomic bool module_unloaded; /* its nodes are left, and opening one loads it */
	_Atomic bool probe_fails; /* the module does not stay loaded */
	_Atomic bool no_nodes; /* the module is loaded, but /dev has none of its nodes */
	_Atomic bool kmsg_denied, steady, host_pids, hidden_pids;
	_Atomic uint32_t stranger_pid; /* see host_processes.c */
	_Atomic bool no_scrub; /* new memory is not cleared */
	_Atomic bool no_nvml, nvml_mismatch;
	_Atomic bool no_mig_monitor; /* the capability's node is missing */
	_Atomic bool stale_page; /* the page starts with old values: see sim_read_stale() */
	struct sim_page_insert page_insert; /* set only before the run */
	_Atomic bool pcie_clear; /* someone else keeps clearing RM's PCIe counters */
	_Atomic bool foreign_stamps; /* the page's stamps are not the GPU's timer */
	_Atomic bool confidential; /* confidential computing is on */
	_Atomic bool protected_pcie; /* in its mode for several GPUs */
	_Atomic bool no_temperature_threshold; /* NVML has withdrawn that function */
	_Atomic bool nvml_skew; /* NVML's readings are far from the driver's */
	_Atomic uint32_t calls_until_failure; /* the `fail-call` fault; 0: none is to fail */
	_Atomic uint32_t copies_until_failure; /* likewise, `fail-copy` */
	_Atomic bool call_failed, copy_failed; /* the latest of each has struck */
	_Atomic enum sim_firmware_file firmware_file;
	_Atomic uint32_t busy_dumps; /* the `dump-busy` fault */
	_Atomic uint32_t garble_percent;
	_Atomic uint64_t garble_position; /* the seed, and then one more for each reply */
	_Atomic uint32_t rm_error_count;
	struct sim_rm_error rm_errors[SIM_MAX_RM_ERRORS];
	_Atomic uint32_t nvml_error_count;
	struct sim_nvml_error nvml_errors[SIM_MAX_NVML_ERRORS];
};

struct sim_stats {
	_Atomic uint64_t ioctls, gpu_opens; /* counted by the supervisor */
	_Atomic uint64_t nvml_calls, nvml_inits, nvml_shutdowns; /* counted by the stand-in */
	_Atomic uint64_t module_loads, cold_starts, wakeups, all_gpu_lock_calls;
};

/* A stretch of time in which readings either move or stand still. Private to readings.c. */
struct sim_pace {
	bool steady;
	sim_value loads[SIM_MAX_GPUS]; /* where the `load` fault holds one */
	uint64_t since_ns;
	struct sim_totals totals[SIM_MAX_GPUS];
	struct sim_throttling throttling[SIM_MAX_GPUS];
	/* Reasons that hold for the whole stretch, and those that come and go with the load. */
	int64_t lasting_reasons[SIM_MAX_GPUS], passing_reasons[SIM_MAX_GPUS];
};

struct sim_machine {
	uint64_t magic;
	char name[64]; /* a built-in's, or "file" */
	char run_dir[SIM_PATH_SIZE];
	char driver_version[32]; /* "580.142" */
	uint32_t driver_branch; /* 580 */
	uint32_t cuda_version; /* 13000 for 13.0 */
	uint64_t created_ns;
	bool in_container; /* see sim_in_container() */
	bool in_gvisor;
	bool admin; /* the run's processes count as an administrator's */
	_Atomic bool running; /* false while the faults of the command line are applied */
	_Atomic uint32_t open_files; /* of the driver's nodes */
	uint32_t cpu_count, numa_node_count;
	uint32_t gpu_count;
	struct sim_gpu gpus[SIM_MAX_GPUS];
	uint32_t pci_device_count;
	struct sim_pci_device pci_devices[SIM_MAX_PCI_DEVICES];
	struct sim_faults faults;
	struct sim_locks locks;
	struct sim_log log;
	struct sim_stats stats;
	struct sim_cuda cuda;
	_Atomic uint32_t pace_index;
	struct sim_pace paces[SIM_PACES];
	/* Readings repeat; entry N sums the rates of a cycle's first N steps. */
	struct sim_totals cycle_sums[SIM_MAX_GPUS][SIM_CYCLE_STEPS + 1];
	char vendor_dir[SIM_PATH_SIZE]; /* empty until sim_libraries_prepare() */
};

/* Whether the run is in a PID namespace other than the host's. */
static inline bool sim_in_container(const struct sim_machine *machine)
{
	return machine->in_container || machine->faults.host_pids || machine->faults.hidden_pids;
}

/* gVisor makes every call itself, as the first process of a PID namespace (sandbox.go). */
static inline uint32_t sim_listed_pid(const struct sim_machine *machine, uint32_t pid)
{
	return machine->in_gvisor ? 1 : pid;
}

static inline bool sim_module_loaded(const struct sim_machine *machine)
{
	return !machine->faults.no_driver && !machine->faults.module_unloaded;
}

#define SIM_FIRST_FIRMWARE_BRANCH 510

static inline bool sim_gpu_has_gsp(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return machine->driver_branch >= SIM_FIRST_FIRMWARE_BRANCH &&
	       gpu->chip.architecture >= SIM_TURING && !sim_gpu_is_guest(gpu) && !gpu->state.no_gsp;
}

/* Functions that return int give 0, or a negative number with `err` filled in. */

/* machine.c */

/*
 * Loads a built-in machine or an `nvidia-smi -q -x` file (NULL: the default machine) into the
 * existing, absolute `run_dir`, and writes its host tree there. `driver` is a version such as
 * "580.142", or NULL for the file's own or the default.
 */
int sim_machine_create(const char *run_dir, const char *name_or_file, const char *driver,
		       struct sim_machine **out, struct rmt_error *err);

/* attach.c */

/* Maps the machine of a run; with a NULL `run_dir`, that of the run we are in. */
int sim_machine_attach(const char *run_dir, struct sim_machine **out, struct rmt_error *err);
void sim_machine_detach(struct sim_machine *machine);
uint64_t sim_now_ns(void); /* CLOCK_MONOTONIC: the clock of every time here */
/* Writes "0000:3b:00.0", as sysfs and procfs do, and returns `text`. */
const char *sim_address_text(struct sim_pci_address address, char text[SIM_ADDRESS_SIZE]);
/* Appends "-" and the five groups of a UUID. */
void sim_append_uuid(char *text, size_t size, const uint8_t bytes[16]);
/* Those of a MIG instance, or (NULL) of the whole GPU. */
void sim_uuid_bytes(const struct sim_gpu *gpu, const struct sim_mig_instance *instance,
		    uint8_t bytes[16]);
struct sim_gpu *sim_gpu_by_minor(struct sim_machine *machine, uint32_t minor); /* or NULL */
struct sim_gpu *sim_gpu_by_id(struct sim_machine *machine, uint32_t gpu_id); /* or NULL */
/* The port above the GPU, or NULL on a root bus. */
const struct sim_pci_device *sim_gpu_port(const struct sim_machine *machine,
					  const struct sim_gpu *gpu);
bool sim_has_control_node(const struct sim_machine *machine);
bool sim_has_capability_nodes(const struct sim_machine *machine);
bool sim_gpu_has_node(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether the driver's list of cards has the GPU. */
bool sim_gpu_has_card(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* False if an open gets ENODEV. */
bool sim_gpu_takes_opens(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether the run has a node for the GPU, and neither a cgroup nor the driver refuses it. */
bool sim_gpu_reachable(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether a start would succeed, were one needed. */
bool sim_gpu_can_start(const struct sim_machine *machine, const struct sim_gpu *gpu);
bool sim_gpu_persistent(const struct sim_gpu *gpu);
/* The version of the user-space libraries: the driver's, or a later one if they are mismatched. */
void sim_library_version(const struct sim_machine *machine, bool mismatched, char *text,
			 size_t size);

/* builtin.c */

struct sim_builtin {
	const char *name, *summary;
	void (*define)(struct sim_machine *machine);
};
extern const struct sim_builtin sim_builtins[]; /* ends with a NULL name */

/* chips.c and classes.c: the first two return how many they wrote. */

size_t sim_gpu_engines(const struct sim_gpu *gpu, struct sim_engine engines[SIM_MAX_ENGINES]);
size_t sim_gpu_classes(const struct sim_machine *machine, const struct sim_gpu *gpu,
		       struct sim_class classes[SIM_MAX_CLASSES]);
uint32_t sim_gpc_tpc_count(const struct sim_chip *chip, uint32_t gpc);

/* condition.c: what faults, and the run's own processes, have made of the GPU's members. */

struct sim_memory sim_gpu_memory(const struct sim_gpu *gpu);
struct sim_memory sim_instance_memory(const struct sim_gpu *gpu,
				      const struct sim_mig_instance *instance);
struct sim_memory sim_gpu_bar1(const struct sim_gpu *gpu);
struct sim_ecc sim_gpu_ecc(const struct sim_gpu *gpu);
struct sim_row_remap sim_gpu_row_remap(const struct sim_gpu *gpu);
struct sim_retired_pages sim_gpu_retired_pages(const struct sim_gpu *gpu);
/* The degrees that are left until the GPU or its memory reaches its limit. */
sim_value sim_gpu_thermal_margin(const struct sim_gpu *gpu, const struct sim_reading *reading);
/* SIM_NA on drivers that have no such thing. */
enum sim_recovery sim_gpu_need(const struct sim_gpu *gpu);
/* That need, as this driver can name it. */
sim_value sim_gpu_recovery(const struct sim_machine *machine, const struct sim_gpu *gpu);

/* drivers.c */

/* A branch without a table gets the made-up driver's, since its real layouts are unknown. */
const struct abi *sim_played_abi(const struct sim_machine *machine);
bool sim_driver_is_made_up(const struct sim_machine *machine);
/* Of such a driver, only the version and the list of cards are played. */
bool sim_driver_predates_tables(const struct sim_machine *machine);

/* garble.c: may damage a reply that is about to go out. */
void sim_garble(struct sim_machine *machine, void *reply, size_t size);

/* processes.c */

struct sim_shares {
	double asked, of_each_sharer; /* percent; all together may ask for more than 100 */
};

const struct sim_process *sim_find_process(const struct sim_gpu *gpu, uint32_t pid); /* or NULL */
struct sim_shares sim_shares_of(const struct sim_gpu *gpu, sim_value load_percent);
/* The process's part of the time that the GPU is busy, from 0 to 1. */
double sim_process_share(const struct sim_process *process, struct sim_shares shares);
/* The firmware gives host pids, and only the control translates them (kern_perf_ctrl.c). */
uint32_t sim_sampled_pid(const struct sim_machine *machine, const struct sim_process *process,
			 bool by_control);

/* readings.c */

/* Changes once per page interval, at created_ns plus a whole number of intervals. */
void sim_read(const struct sim_machine *machine, const struct sim_gpu *gpu, uint64_t now_ns,
	      struct sim_reading *reading);
/* What a page that nobody has polled for long holds: unlike any current reading. */
void sim_read_stale(const struct sim_gpu *gpu, struct sim_reading *reading);
/* Grows continuously. RM's PCIe counters are the low 32 bits. */
void sim_read_totals(const struct sim_machine *machine, const struct sim_gpu *gpu, uint64_t now_ns,
		     struct sim_totals *totals);
/* The same, without what the work of the run's own channels has moved. */
void sim_read_load_totals(const struct sim_machine *machine, const struct sim_gpu *gpu,
			  uint64_t now_ns, struct sim_totals *totals);
/* Grows continuously. Returns false if the GPU gives no reasons for its clocks. */
bool sim_read_throttling(const struct sim_machine *machine, const struct sim_gpu *gpu,
			 uint64_t now_ns, struct sim_throttling *throttling);
/* The time for which any policy has kept the clocks down; overlaps are taken as complete. */
int64_t sim_throttled_ns(const struct sim_throttling *throttling);
int64_t sim_driver_age_ns(const struct sim_machine *machine, uint64_t now_ns);
uint64_t sim_next_step_ns(const struct sim_machine *machine, const struct sim_gpu *gpu,
			  uint64_t now_ns);

/* power.c: for the supervisor. These keep the host tree in step. */

/* How long an open of the GPU's node would block now: 0 if it is running and awake. */
uint32_t sim_gpu_open_delay_ms(const struct sim_gpu *gpu);
/* Call once that delay is over: the GPU is now started and awake. */
void sim_gpu_opened(struct sim_machine *machine, struct sim_gpu *gpu);
/* The last close stops a GPU that has no persistence, which may hold RM's locks for a while. */
void sim_gpu_closed(struct sim_machine *machine, struct sim_gpu *gpu);
/* Call every 100 ms or so: suspends GPUs that have had no call for long enough. */
void sim_machine_tick(struct sim_machine *machine, uint64_t now_ns);
/*
 * Call when a path of the host tree is opened. A few files wake a sleeping GPU, as they do in the
 * kernel: its `information` in /proc, and its `config` and link files in /sys. Files that
 * change with the time are written afresh.
 */
void sim_host_file_opened(struct sim_machine *machine, const char *path);

/* wake.c */

/* Any call to RM wakes every GPU that is running, whichever it is about. */
void sim_wake_for_call(struct sim_machine *machine);

/* module.c: for the supervisor. */

/* Tries to load the module, as the kernel does for an open. Returns whether it stayed. */
bool sim_module_request(struct sim_machine *machine);
uint32_t sim_unbinds_waiting(const struct sim_machine *machine);

/* faults.c */

/* Applies a fault such as "lost:gpu=2" to the state, the host tree and the library directory. */
int sim_fault_apply(struct sim_machine *machine, const char *spec, struct rmt_error *err);

struct sim_fault_help {
	const char *usage, *summary;
};
struct sim_fault_help sim_fault_help(size_t position); /* the last has a NULL usage */

/* host.c */

/* The host tree: a redirected path P is served from run_dir + SIM_HOST_ROOT + P. */
#define SIM_HOST_ROOT "/root"

/*
 * Whether an absolute path without "." or ".." belongs to the host tree, whether or not it exists
 * there: the driver's part of /proc, PCI, mdev and InfiniBand in /sys, the firmware,
 * SIM_RUN_FILE, and /proc/PID of the machine's processes.
 */
bool sim_host_redirects(const struct sim_machine *machine, const char *path);

/* libraries.c */

/* Put run_dir + SIM_LIBRARY_DIR first on the command's LD_LIBRARY_PATH. */
#define SIM_LIBRARY_DIR "/lib"

/* Fills that directory from `vendor_dir`, which holds the built stand-ins. */
int sim_libraries_prepare(struct sim_machine *machine, const char *vendor_dir,
			  struct rmt_error *err);
