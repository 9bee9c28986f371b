// SPDX-License-Identifier: MIT
/*
 * The stand-ins for libcuda, CUPTI and NVENC in the run's library directory. Every name is either
 * ours or hidden, so that the vendor's library on the same host never meets the simulated driver.
 */
#include <unistd.h>

#include "sim/machine/internal.h"

int sim_libraries_update_cuda(const struct sim_machine *machine)
{
	const struct sim_cuda *faults = &machine->cuda;
	bool has_cuda_13 = machine->driver_branch >= SIM_FIRST_CUDA_13_BRANCH;
	bool has_checkpoints = machine->driver_branch >= SIM_FIRST_CHECKPOINT_BRANCH;
	const char *cuda = has_checkpoints ? "cuda.so" : "cuda-before-570.so";
	const char *cupti = has_cuda_13 ? "cupti-13.so" : "cupti-12.so";
	const struct {
		const char *name, *file;
		bool absent;
	} libraries[] = {
		{ "libcuda.so.1", cuda, faults->no_cuda },
		{ "libcuda.so", cuda, faults->no_cuda },
		{ "libcupti.so.13", cupti, faults->no_cupti || !has_cuda_13 },
		{ "libcupti.so.12", cupti, faults->no_cupti || has_cuda_13 },
		{ "libcupti.so", cupti, faults->no_cupti },
		{ "libnvidia-encode.so.1", "nvenc.so", faults->no_nvenc },
		{ "libnvidia-encode.so", "nvenc.so", faults->no_nvenc },
	};
	int errnum = 0;
	for (size_t i = 0; i < COUNT(libraries) && !errnum; i++) {
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%s/cuda/%s", machine->vendor_dir,
			    libraries[i].file);
		/* A replay's folder has none of them. */
		errnum = libraries[i].absent || access(path, F_OK) != 0
				 ? sim_library_hide(machine, libraries[i].name)
				 : sim_library_point(machine, libraries[i].name, path);
	}
	return errnum;
}
