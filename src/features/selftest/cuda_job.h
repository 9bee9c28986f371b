// SPDX-License-Identifier: MIT
/* Enough of CUDA to make objects and launch a kernel that does nothing: something to trace. */
#pragma once

#include "lib/vendor/cuda.h"

/* A format for the PTX of an empty kernel, given its name. The driver compiles it for any GPU. */
#define EMPTY_KERNEL \
	".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry %s()\n{\n\tret;\n}\n"

enum {
	JOB_GRID = 3,
	JOB_BLOCK = 32,
};

struct cuda_job {
	struct cuda cuda;
	int device;
	void *context, *module, *kernel, *stream;
};

#define cuda_job_call(job, err, ...) CUDA_CALL(&(job)->cuda, err, __VA_ARGS__)

/*
 * Loads an empty kernel of this name on a GPU, or with a NULL address on CUDA's first.
 * RMT_ERR_NOT_SUPPORTED if CUDA is absent or lacks that GPU.
 */
enum rmt_status cuda_job_open(struct cuda_job *job, const char *pci_address, const char *kernel,
			      struct rmt_error *err);
/* Launches the kernel `count` times, and waits until all launches are done. */
enum rmt_status cuda_job_launch(const struct cuda_job *job, size_t count, struct rmt_error *err);
