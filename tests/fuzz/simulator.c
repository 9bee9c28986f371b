// SPDX-License-Identifier: MIT
/* The files that the simulator loads, and what is written to its sysfs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "features/record/format.h"
#include "fuzz.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "sim/machine/condition.h"
#include "sim/machine/create/create.h"
#include "sim/machine/create/devices.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/host/pci_writes.h"
#include "sim/replay/replay.h"

static void check_encodings(struct input input)
{
	uint8_t *bytes = malloc(input.size + 1);
	json_object *runs = recording_encode_bytes((uint8_t *)input.bytes, input.size);
	require(recording_decode_bytes(json_object_get_string(runs), bytes, input.size));
	require(memcmp(bytes, input.bytes, input.size) == 0);
	json_object_put(runs);
	free(bytes);

	size_t length = 0;
	json_object *string = recording_encode_text(input.bytes, input.size);
	char *text = recording_decode_text(string, &length);
	require(text && length == input.size && memcmp(text, input.bytes, length) == 0);
	json_object_put(string);
	free(text);
}

/* A line that ends in a brace gets its checksum here, or no change to it would get past that. */
static const char *as_sealed_file(struct input input)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memory(&text, &size);
	while (input.size) {
		const char *line = take_first_line(&input);
		int length = (int)strlen(line) - 1;
		if (length > 0 && line[length] == '}')
			fprintf(out, "%.*s,\"sum\":\"%08lx\"}\n", length, line,
				crc32(0, (const Bytef *)line, length));
		else
			fprintf(out, "%s\n", line);
	}
	fclose(out);
	const char *path = as_file(text, size);
	free(text);
	return path;
}

void fuzz_recording(struct input input)
{
	struct rmt_error err;
	struct sim_driver *replay = NULL;
	check_encodings(input);
	if (!succeeded(replay_load(as_sealed_file(input), &replay, &err), &err))
		return;
	require(!replay->host->owns(replay, "/etc/passwd") &&
		!replay->host->owns(replay, "/usr/lib"));
	replay->destroy(replay);
}

void fuzz_machine(struct input input)
{
	struct rmt_error err;
	struct sim_machine *machine = mmap(NULL, sizeof(*machine), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(machine != MAP_FAILED);
	if (sim_smi_load(machine, as_file(input.bytes, input.size), &err) < 0)
		require(!succeeded(err.status, &err));
	else
		require(machine->gpu_count && machine->gpu_count <= SIM_MAX_GPUS &&
			machine->pci_device_count <= SIM_MAX_PCI_DEVICES);
	for (const struct sim_gpu *gpu = machine->gpus; gpu < machine->gpus + machine->gpu_count;
	     gpu++)
		require(gpu->accounted.first + gpu->accounted.count <= machine->accounted_count &&
			gpu->supported_clocks.count <= SIM_MAX_MEMORY_CLOCKS);
	munmap(machine, sizeof(*machine));
}

/* The first line is the name of a file in sysfs, and the rest is written to it. */
void fuzz_sysfs_write(struct input input)
{
	struct sim_machine *machine = mmap(NULL, sizeof(*machine), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(machine != MAP_FAILED);
	/* No host tree can be written below this. */
	text_copy(machine->run_dir, sizeof(machine->run_dir), "/dev/null");
	sim_add_gpu(machine)->page_interval_ms = 100;
	sim_plug_gpus_into_root(machine);
	sim_mark_missing(&machine->gpus[0].settings, sizeof(struct sim_settings));

	char path[HOST_PCI_PATH_SIZE] = HOST_NVIDIA_DRIVER;
	const char *name = take_first_line(&input);
	if (text_starts_with(name, "reset"))
		host_gpu_path(machine, machine->gpus, path);
	text_append(path, sizeof(path), "/%s", name);
	int result = sim_pci_write(machine, path, input.bytes, &(struct sim_pci_write){ 0 });
	require(!result || result == -EINVAL || result == -ENODEV || result == -EBUSY);
	munmap(machine, sizeof(*machine));
}
