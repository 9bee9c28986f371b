// SPDX-License-Identifier: MIT
/* Finding the machine of a run, and looking things up in it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "sim/machine/attach.h"
#include "sim/machine/failure.h"

/* While an unbind waits, these refuse new opens, and no longer list the card (nv-pci.c). */
#define FIRST_REFUSING_BRANCH 575
#define FIRST_DELISTING_BRANCH 595

static int find_run(char run_dir[SIM_PATH_SIZE], struct rmt_error *err)
{
	int fd = open(SIM_RUN_FILE, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return sim_fail(err, RMT_ERR_NOT_FOUND,
				"no simulated machine here; start one with `rmtool sim run`");
	ssize_t length = read(fd, run_dir, SIM_PATH_SIZE - 1);
	int errnum = errno;
	close(fd);
	if (length < 0)
		return sim_fail_errno(err, errnum, "cannot read " SIM_RUN_FILE);
	if (length > 0 && run_dir[length - 1] == '\n')
		length--;
	run_dir[length] = '\0';
	return 0;
}

int sim_machine_attach(const char *run_dir, struct sim_machine **out, struct rmt_error *err)
{
	char found[SIM_PATH_SIZE], path[PATH_MAX];
	if (!run_dir) {
		if (find_run(found, err) < 0)
			return -1;
		run_dir = found;
	}
	text_format(path, sizeof(path), "%s" SIM_MACHINE_FILE, run_dir);
	int fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return sim_fail_errno(err, errno, "cannot open the simulated machine in %s",
				      run_dir);

	struct stat status;
	struct sim_machine *machine = MAP_FAILED;
	if (fstat(fd, &status) == 0 && status.st_size == (off_t)sizeof(*machine))
		machine = mmap(NULL, sizeof(*machine), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (machine != MAP_FAILED && machine->magic == SIM_MAGIC) {
		madvise(machine, sizeof(*machine), MADV_RANDOM);
		*out = machine;
		return 0;
	}
	if (machine != MAP_FAILED)
		sim_machine_detach(machine);
	return sim_fail(err, RMT_ERR_FAILED, "%s is not a machine of this build of the simulator",
			path);
}

void sim_machine_detach(struct sim_machine *machine)
{
	if (machine)
		munmap(machine, sizeof(*machine));
}

int sim_machine_lock(const struct sim_machine *machine, struct rmt_error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" SIM_MACHINE_FILE, machine->run_dir);
	int lock = open(path, O_RDWR | O_CLOEXEC);
	if (lock < 0)
		return sim_fail_errno(err, errno, "cannot open %s", path);
	if (TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0)
		return lock;
	int errnum = errno;
	close(lock);
	return sim_fail_errno(err, errnum, "cannot lock %s", path);
}

uint64_t sim_now_ns(void)
{
	return (uint64_t)clock_now();
}

const char *sim_address_text(struct sim_pci_address address, char text[SIM_ADDRESS_SIZE])
{
	text_format(text, SIM_ADDRESS_SIZE, "%04x:%02x:%02x.%x", address.domain, address.bus,
		    address.device, address.function);
	return text;
}

void sim_append_uuid(char *text, size_t size, const uint8_t bytes[16])
{
	for (size_t i = 0; i < 16; i++) {
		bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
		text_append(text, size, "%s%02x", starts_group ? "-" : "", bytes[i]);
	}
}

void sim_uuid_bytes(const struct sim_gpu *gpu, const struct sim_mig_instance *instance,
		    uint8_t bytes[16])
{
	memcpy(bytes, gpu->uuid_bytes, sizeof(gpu->uuid_bytes));
	if (instance) {
		bytes[0] ^= (uint8_t)(instance->gpu_instance_id + 1);
		bytes[1] ^= (uint8_t)instance->compute_instance_id;
	}
}

struct sim_gpu *sim_gpu_by_minor(struct sim_machine *machine, uint32_t minor)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (machine->gpus[i].minor == minor)
			return &machine->gpus[i];
	return NULL;
}

struct sim_gpu *sim_gpu_by_id(struct sim_machine *machine, uint32_t gpu_id)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (machine->gpus[i].gpu_id == gpu_id && sim_gpu_bound(&machine->gpus[i]))
			return &machine->gpus[i];
	return NULL;
}

const struct sim_pci_device *sim_gpu_port(const struct sim_machine *machine,
					  const struct sim_gpu *gpu)
{
	for (uint32_t i = 0; i < machine->pci_device_count; i++) {
		const struct sim_pci_device *device = &machine->pci_devices[i];
		if (device->kind == SIM_PCI_GPU && device->unit == gpu->index &&
		    device->parent >= 0)
			return &machine->pci_devices[device->parent];
	}
	return NULL;
}

bool sim_has_control_node(const struct sim_machine *machine)
{
	return !machine->faults.no_driver && !machine->faults.no_nodes;
}

bool sim_has_capability_nodes(const struct sim_machine *machine)
{
	return sim_has_control_node(machine) && !machine->in_gvisor;
}

bool sim_gpu_has_node(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return gpu->has_node && (sim_gpu_bound(gpu) || gpu->state.node_left) &&
	       sim_has_control_node(machine);
}

static bool keeps_gpu(const struct sim_machine *machine, const struct sim_gpu *gpu,
		      uint32_t first_branch_to_let_go)
{
	return sim_gpu_bound(gpu) &&
	       !(gpu->state.unbind_check_ns && machine->driver_branch >= first_branch_to_let_go);
}

bool sim_gpu_has_card(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return keeps_gpu(machine, gpu, FIRST_DELISTING_BRANCH);
}

bool sim_gpu_takes_opens(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return keeps_gpu(machine, gpu, FIRST_REFUSING_BRANCH);
}

bool sim_gpu_reachable(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return sim_gpu_has_node(machine, gpu) && !gpu->denied && sim_gpu_takes_opens(machine, gpu);
}

bool sim_gpu_can_start(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return sim_gpu_usable(gpu) && (machine->faults.firmware_file == SIM_FIRMWARE_MATCHING ||
				       !sim_gpu_has_gsp(machine, gpu));
}

bool sim_gpu_persistent(const struct sim_gpu *gpu)
{
	return sim_or(gpu->settings.persistence, gpu->persistence) == 1 &&
	       !gpu->state.persistence_off && sim_gpu_usable(gpu);
}

void sim_library_version(const struct sim_machine *machine, bool mismatched, char *text,
			 size_t size)
{
	const char *dot = strchr(machine->driver_version, '.');
	if (mismatched && dot)
		text_format(text, size, "%u.%lu.04", machine->driver_branch,
			    strtoul(dot + 1, NULL, 10) + 17);
	else
		text_copy(text, size, machine->driver_version);
}
