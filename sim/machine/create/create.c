// SPDX-License-Identifier: MIT
/* Creating a machine: what built-ins and loaded files have in common. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/condition.h"
#include "sim/machine/create/create.h"
#include "sim/machine/create/details.h"
#include "sim/machine/create/identifiers.h"
#include "sim/machine/create/instances.h"
#include "sim/machine/failure.h"
#include "sim/machine/host/host.h"
#include "sim/machine/rm_errors.h"
#include "sim/machine/scramble.h"
#include "sim/machine/wake.h"

static uint32_t cuda_version_of(uint32_t branch)
{
	static const struct {
		uint32_t branch, cuda;
	} releases[] = {
		{ 610, 13030 }, { 595, 13020 }, { 590, 13010 }, { 580, 13000 }, { 575, 12090 },
		{ 570, 12080 }, { 565, 12070 }, { 560, 12060 }, { 555, 12050 }, { 550, 12040 },
		{ 545, 12030 }, { 535, 12020 }, { 530, 12010 }, { 525, 12000 }, { 520, 11080 },
		{ 515, 11070 }, { 510, 11060 }, { 495, 11050 }, { 470, 11040 }, { 465, 11030 },
		{ 460, 11020 }, { 455, 11010 }, { 450, 11000 }, { 440, 10020 }, { 418, 10010 },
		{ 410, 10000 }, { 396, 9020 },	{ 390, 9010 },	{ 384, 9000 },	{ 367, 8000 },
	};
	for (size_t i = 0; i < COUNT(releases); i++)
		if (branch >= releases[i].branch)
			return releases[i].cuda;
	return 7050;
}

static void choose_driver(struct sim_machine *machine, const char *driver)
{
	if (!driver && !machine->driver_version[0])
		driver = SIM_DEFAULT_DRIVER;
	if (driver && strcmp(driver, machine->driver_version) != 0) {
		text_copy(machine->driver_version, sizeof(machine->driver_version), driver);
		machine->cuda_version = 0;
	}
	machine->driver_branch = (uint32_t)strtoul(machine->driver_version, NULL, 10);
	if (!machine->cuda_version)
		machine->cuda_version = cuda_version_of(machine->driver_branch);
}

/* Each GPU needs its own UUID, so one is made up where a file's is missing, blank or repeated. */
static void settle_uuid(const struct sim_machine *machine, struct sim_gpu *gpu)
{
	for (const struct sim_gpu *other = machine->gpus; other < gpu; other++)
		if (strcasecmp(other->uuid, gpu->uuid) == 0)
			gpu->uuid[0] = '\0';
	if (text_starts_with(gpu->uuid, "GPU-") &&
	    sim_parse_uuid(gpu->uuid + strlen("GPU-"), gpu->uuid_bytes))
		return;
	uint64_t seed = (uint64_t)gpu->device_id << 48 | (uint64_t)gpu->gpu_id << 8 | gpu->index;
	for (size_t i = 0; i < sizeof(gpu->uuid_bytes); i++) {
		seed = sim_scramble(seed);
		gpu->uuid_bytes[i] = (uint8_t)seed;
	}
	text_copy(gpu->uuid, sizeof(gpu->uuid), "GPU");
	sim_append_uuid(gpu->uuid, sizeof(gpu->uuid), gpu->uuid_bytes);
}

static void complete_gpu(const struct sim_machine *machine, struct sim_gpu *gpu)
{
	/* gpuGenerate32BitId() in gpu.c. */
	gpu->gpu_id = (gpu->address.domain & 0xffff) << 16 | (uint32_t)gpu->address.bus << 8 |
		      gpu->address.device;
	settle_uuid(machine, gpu);
	if (!gpu->pci_class)
		gpu->pci_class = gpu->data_center ? 0x030200 : 0x030000;
	gpu->fabric.rm_status = sim_rm_status_of(machine, gpu->fabric.nvml_status);
	gpu->irq = 180 + gpu->index;
	gpu->bar1_address = UINT64_C(0x210000000000) + gpu->index * UINT64_C(0x10000000000);
	gpu->bar0_address = gpu->bar1_address + UINT64_C(0x8000000000);
	gpu->bar0_bytes = 16 * MIB;
	gpu->page_interval_ms = gpu->data_center ? 100 : 500;

	sim_complete_instances(machine, gpu);
	sim_mark_missing(&gpu->settings, sizeof(gpu->settings));
	gpu->state.recovery = gpu->recovery;
	gpu->state.ever_started = true;
	gpu->state.idle_since_ns = machine->created_ns;
	gpu->state.asleep = gpu->suspend_after_ms != 0;
	sim_gpu_settle(gpu);
}

static int define_machine(struct sim_machine *machine, const char *name, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (const struct sim_builtin *builtin = sim_builtins; builtin->name; builtin++) {
		if (strcmp(name, builtin->name) == 0) {
			text_copy(machine->name, sizeof(machine->name), name);
			builtin->define(machine);
			for (uint32_t i = 0; i < machine->gpu_count; i++)
				sim_make_details(&machine->gpus[i]);
			return 0;
		}
		text_nearest_offer(&nearest, builtin->name);
	}
	if (!strpbrk(name, "/.") && access(name, F_OK) != 0) {
		char shown[128];
		text_printable(shown, sizeof(shown), name);
		if (nearest.best)
			return sim_fail(err, RMT_ERR_ARGUMENT,
					"no machine or file named '%s'; did you mean '%s'?", shown,
					nearest.best);
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"no machine or file named '%s'; see `rmtool sim list`", shown);
	}
	text_copy(machine->name, sizeof(machine->name), "file");
	return sim_smi_load(machine, name, err);
}

static int map_new_machine(const char *run_dir, struct sim_machine **out, struct rmt_error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" SIM_MACHINE_FILE, run_dir);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return sim_fail_errno(err, errno, "cannot create %s", path);

	/* Reserving the blocks turns a full disk into an error here, not a SIGBUS later. */
	void *mapping = MAP_FAILED;
	int errnum = posix_fallocate(fd, 0, sizeof(**out));
	if (errnum == 0) {
		mapping = mmap(NULL, sizeof(**out), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		errnum = errno;
	}
	close(fd);
	if (mapping == MAP_FAILED)
		return sim_fail_errno(err, errnum, "cannot create %s", path);
	/* Most of it is room that stays empty, which read-ahead would bring into every client. */
	madvise(mapping, sizeof(**out), MADV_RANDOM);
	*out = mapping;
	return 0;
}

int sim_machine_create(const char *run_dir, const char *name_or_file, const char *driver,
		       struct sim_machine **out, struct rmt_error *err)
{
	if (strlen(run_dir) >= SIM_PATH_SIZE)
		return sim_fail(err, RMT_ERR_ARGUMENT, "the run directory's path is over %d bytes",
				SIM_PATH_SIZE - 1);
	if (driver && (!driver[0] || sim_version_length(driver) != strlen(driver))) {
		char shown[64];
		text_printable(shown, sizeof(shown), driver);
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"'%s' is not a driver version such as " SIM_DEFAULT_DRIVER, shown);
	}

	struct sim_machine *machine = NULL;
	if (map_new_machine(run_dir, &machine, err) < 0)
		return -1;
	text_copy(machine->run_dir, sizeof(machine->run_dir), run_dir);
	machine->cpu_count = 16;
	machine->numa_node_count = 1;
	if (define_machine(machine, name_or_file ? name_or_file : SIM_DEFAULT_MACHINE, err) < 0)
		goto unmap;

	choose_driver(machine, driver);
	machine->created_ns = sim_now_ns();
	machine->created_wall_ns = clock_wall();
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		complete_gpu(machine, &machine->gpus[i]);
	sim_readings_start(machine);
	sim_cuda_start(&machine->cuda);
	if (sim_host_create(machine, err) < 0)
		goto unmap;
	machine->magic = SIM_MAGIC;
	*out = machine;
	return 0;

unmap:
	sim_machine_detach(machine);
	return -1;
}
