// SPDX-License-Identifier: MIT
#include "features/selftest/cuda_job.h"

#include "lib/base/text.h"
#include "lib/vendor/cupti.h"

static enum rmt_status find_device(struct cuda_job *job, const char *pci_address,
				   struct rmt_error *err)
{
	if (cuda_load(&job->cuda, err) || cuda_job_call(job, err, cuInit, 0))
		return err->status;
	if (pci_address ? cuda_job_call(job, err, cuDeviceGetByPCIBusId, &job->device, pci_address)
			: cuda_job_call(job, err, cuDeviceGet, &job->device, 0))
		return fail(err, RMT_ERR_NOT_SUPPORTED, "CUDA does not see this GPU");
	return RMT_OK;
}

enum rmt_status cuda_job_open(struct cuda_job *job, const char *pci_address, const char *kernel,
			      struct rmt_error *err)
{
	char code[1024];
	text_format(code, sizeof(code), EMPTY_KERNEL, kernel);
	if (find_device(job, pci_address, err) ||
	    cuda_job_call(job, err, cuDevicePrimaryCtxRetain, &job->context, job->device) ||
	    cuda_job_call(job, err, cuCtxSetCurrent, job->context) ||
	    cuda_job_call(job, err, cuModuleLoadData, &job->module, code) ||
	    cuda_job_call(job, err, cuModuleGetFunction, &job->kernel, job->module, kernel))
		return err->status;
	return cuda_job_call(job, err, cuStreamCreateWithPriority, &job->stream,
			     STREAM_NON_BLOCKING, -1);
}

enum rmt_status cuda_job_launch(const struct cuda_job *job, size_t count, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	while (!status && count--)
		status = cuda_job_call(job, err, cuLaunchKernel, job->kernel, JOB_GRID, 1, 1,
				       JOB_BLOCK, 1, 1, 0, job->stream, NULL, NULL);
	return status ? status : cuda_job_call(job, err, cuStreamSynchronize, job->stream);
}
