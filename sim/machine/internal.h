// SPDX-License-Identifier: MIT
/* What the files of this folder share with one another. */
#pragma once

#include <limits.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/machine.h"

#define SIM_MACHINE_FILE "/machine"
/* Includes the size, so that builds with different layouts refuse each other's runs. */
#define SIM_MAGIC (UINT64_C(0x524d53494d) << 24 ^ sizeof(struct sim_machine))
#define NVIDIA_VENDOR_ID 0x10de
#define SIM_XID_FALLEN_OFF_BUS 79
#define SIM_XID_RECOVERY_CHANGED 154
#define NS_PER_MS UINT64_C(1000000)

#define sim_fail(err, status, ...) (error_set(err, status, __VA_ARGS__), -1)
#define sim_fail_errno(err, errnum, ...) (error_set_errno(err, errnum, __VA_ARGS__), -1)

/* Spreads the bits of a number, for values that look random but are the same in every run. */
static inline uint64_t sim_scramble(uint64_t x)
{
	x = (x + 1) * UINT64_C(0x9e3779b97f4a7c15);
	x = (x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	return x ^ x >> 32;
}

/* Whether the nearest name is near enough to be what was meant. */
static inline bool sim_is_typo(const struct text_nearest *nearest)
{
	return nearest->best && nearest->distance <= 3;
}

/* machine.c */

/* Takes the five groups of a UUID. */
bool sim_parse_uuid(const char *text, uint8_t bytes[16]);
/* Appends a GPU that lacks every value. The caller checks that there is room. */
struct sim_gpu *sim_add_gpu(struct sim_machine *machine);
/* Returns its position, to be the `parent` of others. */
int32_t sim_add_pci_device(struct sim_machine *machine, struct sim_pci_device device);
void sim_plug_gpu(struct sim_machine *machine, const struct sim_gpu *gpu, int32_t parent);
/* Puts each GPU behind a root port of its own, or on the root bus if its address says so. */
void sim_plug_gpus_into_root(struct sim_machine *machine);
/* The length of the version, such as "580.142", that `text` starts with, or 0. */
size_t sim_version_length(const char *text);

/* chips.c */

/* `architecture` is nvidia-smi's word for it, or empty. It decides for ids that we do not know. */
struct sim_chip sim_chip_of(uint16_t device_id, const char *architecture);

/* condition.c */

/* For the structs that hold nothing but sim_values. */
void sim_mark_missing(void *values, size_t size);
void sim_apply_condition(const struct sim_gpu *gpu, struct sim_reading *reading);

/* processes.c */

/* What the GPU's processes hold beyond its own ones, in one instance or (NULL) in all. */
int64_t sim_process_bytes_added(const struct sim_gpu *gpu, const struct sim_mig_instance *instance);
void sim_apply_process_use(const struct sim_gpu *gpu, struct sim_reading *reading);

/* readings.c */

void sim_readings_start(struct sim_machine *machine);
/* Call after a change to `steady`, to a held load, or to what slows the clocks. */
void sim_readings_change_pace(struct sim_machine *machine);
/* Starts the GPU's energy and its times throttled from 0. */
void sim_readings_restart(struct sim_machine *machine, const struct sim_gpu *gpu);

/* power.c */

/* Starts or stops an unused GPU, after a change to what keeps it running. */
void sim_gpu_settle(struct sim_gpu *gpu);
bool sim_gpu_may_suspend(const struct sim_gpu *gpu);

/* wake.c */

/* The supervisor brings the host tree into line, before anyone next reads it. */
void sim_gpu_wake(struct sim_machine *machine, struct sim_gpu *gpu);

/* module.c */

/* Logs an attempt to load the module, which fails under `probe-failed`. */
void sim_log_module_load(struct sim_machine *machine);
void sim_log_module_unload(struct sim_machine *machine);
/* Begins an unbind, and completes it unless the GPU is open. The caller updates the host tree. */
void sim_gpu_unbind(struct sim_machine *machine, struct sim_gpu *gpu);
void sim_unbinds_tick(struct sim_machine *machine, uint64_t now_ns);

/* fault_spec.c */

int sim_refuse_name(const char *what, const struct text_nearest *nearest, const char *advice,
		    struct rmt_error *err);

/* rm_errors.c */

int sim_rm_call_parse(const struct sim_machine *machine, const char *name, struct sim_rm_call *call,
		      struct rmt_error *err);
/* Takes a name or a number. */
int sim_rm_status_parse(const struct sim_machine *machine, const char *text, uint32_t *code,
			struct rmt_error *err);

/* A fabric's status as RM gives it, as NVML does, and as nvidia-smi prints it. */
uint32_t sim_rm_status_of(const struct sim_machine *machine, uint32_t nvml_status);
uint32_t sim_nvml_status_of(const struct sim_machine *machine, uint32_t rm_status);
uint32_t sim_nvml_status_parse(const char *text);

/* smi_file.c */

int sim_smi_load(struct sim_machine *machine, const char *path, struct rmt_error *err);

/* tree.c */

/* A cursor for writing files. It keeps the first failure, and does nothing after it. */
struct sim_tree {
	const struct sim_machine *machine;
	bool live; /* the run may be reading: replace files in one step */
	char folder[PATH_MAX / 2]; /* below the run directory */
	int error;
};

/* Moves to a folder of the host tree. The second form also creates it and its parents. */
__attribute__((format(printf, 2, 3))) void tree_enter(struct sim_tree *tree, const char *format,
						      ...);
__attribute__((format(printf, 2, 3))) void tree_make(struct sim_tree *tree, const char *format,
						     ...);
__attribute__((format(printf, 3, 4))) void tree_print(struct sim_tree *tree, const char *name,
						      const char *format, ...);
void tree_write(struct sim_tree *tree, const char *name, const void *bytes, size_t size);
/* `target` is an absolute path of the host tree; the link is made relative. */
void tree_link(struct sim_tree *tree, const char *name, const char *target);
void tree_symlink(struct sim_tree *tree, const char *name, const char *text);
/* Moves the cursor's folder into another. */
void tree_move(struct sim_tree *tree, const char *parent);
bool tree_has(const struct sim_tree *tree, const char *name);
void tree_remove(struct sim_tree *tree, const char *name);
int tree_finish(const struct sim_tree *tree, struct rmt_error *err);

/* host.c */

#define HOST_UPTIME "/proc/uptime"

void host_write_uptime(struct sim_tree *tree);
int sim_host_create(struct sim_machine *machine, struct rmt_error *err);
/* Rewrites what faults can change. */
int sim_host_update(const struct sim_machine *machine, struct rmt_error *err);
/* Rewrites what starting, stopping, sleeping and waking change. */
void sim_host_update_gpu(const struct sim_machine *machine, const struct sim_gpu *gpu);

/* host_driver.c */

#define HOST_MODULE_TEXT_SIZE 160

/* As the module introduces itself, in the log and in /proc. */
void host_describe_module(const struct sim_machine *machine, char text[HOST_MODULE_TEXT_SIZE]);
void host_write_driver(struct sim_tree *tree);
void host_write_proxied_driver(struct sim_tree *tree);
void host_write_module_lists(struct sim_tree *tree);
void host_remove_driver(struct sim_tree *tree);
void host_write_driver_gpu(struct sim_tree *tree, const struct sim_gpu *gpu);
void host_write_use_count(struct sim_tree *tree);

/* host_firmware.c */

#define HOST_FIRMWARE "/lib/firmware/nvidia"
#define HOST_STALE_FIRMWARE "1.0" /* the version in a stale file */

void host_write_firmware(struct sim_tree *tree);

/* host_pci.c */

#define HOST_PCI_PATH_SIZE 256

void host_write_pci(struct sim_tree *tree);
/* Gives each of NVIDIA's devices the driver that the faults leave it. */
void host_bind_nvidia_devices(struct sim_tree *tree);
void host_write_pci_gpu(struct sim_tree *tree, const struct sim_gpu *gpu);
/* Linux's counts of the errors on the GPU's link. */
void host_write_aer(struct sim_tree *tree, const struct sim_gpu *gpu);
/* "/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0". */
void host_gpu_path(const struct sim_machine *machine, const struct sim_gpu *gpu,
		   char path[HOST_PCI_PATH_SIZE]);

/* host_processes.c */

struct sim_program {
	const char *name;
	const char *arguments, *environment; /* words between spaces, or NULL */
	const char *cgroup; /* a path, or whole lines; NULL for that of the process's job */
	const char *node; /* one more device that it has open, or NULL */
	sim_value uid; /* SIM_NA for the usual one */
	uint64_t start_ns;
};

bool host_serves_pid(const struct sim_machine *machine, unsigned long pid);
/* The entry appears with the next sim_host_update_processes(). */
void host_write_process(struct sim_tree *tree, const struct sim_process *process,
			const struct sim_program *program);
/* For a process that RM does not list. */
void host_write_bystander(struct sim_tree *tree, uint32_t pid, const struct sim_program *program);
int sim_host_update_processes(struct sim_machine *machine, struct rmt_error *err);

/* host_vgpu.c */

void host_write_vgpus(struct sim_tree *tree);
bool host_is_guest(const struct sim_machine *machine, uint32_t pid);

/* guests.c */

void sim_add_guests(struct sim_gpu *gpu, bool sr_iov);

/* libraries.c */

/* These two, and the one in libraries_cuda.c, return 0 or an errno. */
int sim_library_point(const struct sim_machine *machine, const char *name, const char *target);
int sim_library_hide(const struct sim_machine *machine, const char *name);
int sim_libraries_update_cuda(const struct sim_machine *machine);
/* Brings the library directory into line with the faults. */
int sim_libraries_update(const struct sim_machine *machine, struct rmt_error *err);
