// SPDX-License-Identifier: MIT
/* The encoder, and checkpoints of a child process that exists only for that. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "features/selftest/check.h"
#include "lib/base/util.h"
#include "lib/gpu/encoder_profile.h"
#include "lib/gpu/users.h"
#include "lib/vendor/cuda.h"
#include "runtime/worker/worker_call.h"

#define PATTERN_WORDS (MIB / sizeof(uint32_t))
#define LOCK_TIMEOUT_MS 5000

static enum rmt_status check_encoder(const struct probe *probe)
{
	enum rmt_status status =
		encoder_check(probe->device, probe->gpu->address, &encoder_defaults, probe->err);
	return status ? status : conclude(probe, CHECK_PASS, "an H.264 encoder opens");
}

static uint32_t pattern_at(size_t position)
{
	return (uint32_t)position * 2654435761U + 1;
}

static enum rmt_status verify(const struct cuda *cuda, unsigned long long memory, uint32_t *words,
			      struct rmt_error *err)
{
	memset(words, 0, MIB);
	enum rmt_status status = CUDA_CALL(cuda, err, cuMemcpyDtoH_v2, words, memory, MIB);
	for (size_t i = 0; !status && i < PATTERN_WORDS; i++)
		if (words[i] != pattern_at(i))
			status = fail(err, RMT_ERR_FAILED, "word %zu of its memory has changed", i);
	return status;
}

/* Replies once it has filled its memory. On the next request it checks that nothing has changed. */
static enum rmt_status be_subject(const struct worker_call_args *args, struct rmt_error *err)
{
	static uint32_t words[PATTERN_WORDS];
	const struct gpu *gpu = args->context;
	struct cuda cuda;
	unsigned long long memory = 0;
	void *context = NULL;
	int device = 0;
	for (size_t i = 0; i < PATTERN_WORDS; i++)
		words[i] = pattern_at(i);
	if (cuda_load_for_all_gpus(&cuda, err) ||
	    cuda_enter(&cuda, gpu->address, &device, &context, err) ||
	    CUDA_CALL(&cuda, err, cuMemAlloc_v2, &memory, MIB) ||
	    CUDA_CALL(&cuda, err, cuMemcpyHtoD_v2, memory, words, MIB))
		return err->status;
	worker_reply(args, NULL);
	if (worker_await_request(args, NEVER) == REQUEST_TO_END)
		return RMT_OK;
	verify(&cuda, memory, words, err);
	CUDA_CALL(&cuda, err, cuDevicePrimaryCtxRelease_v2, device);
	return err->status;
}

static enum rmt_status require_presence(const struct probe *probe, const struct gpu *gpu, pid_t pid)
{
	static struct gpu_users users;
	struct users_reader reader = { .skips_kinds = true };
	struct rm_device device;
	if (rm_device_open(&device, gpu->gpu_id, gpu->minor, probe->watch, probe->err))
		return probe->err->status;
	enum rmt_status status = users_read(&device, &reader, &users, probe->err);
	rm_device_close(&device);
	if (!status && !users_find(&users, (uint32_t)pid))
		return fail(probe->err, RMT_ERR_FAILED, "RM does not list the process on GPU %d",
			    gpu->index);
	return status;
}

static enum rmt_status take_steps(const struct probe *probe, const struct gpu *target, pid_t pid)
{
	const struct {
		const char *name;
		enum checkpoint_action action;
	} steps[] = {
		{ "lock", CHECKPOINT_LOCK },
		{ "checkpoint", CHECKPOINT_SAVE },
		{ "restore", target == probe->gpu ? CHECKPOINT_RESTORE : CHECKPOINT_MOVE },
		{ "unlock", CHECKPOINT_UNLOCK },
	};
	struct cuda cuda;
	enum rmt_status status = cuda_load_for_all_gpus(&cuda, probe->err);
	for (size_t i = 0; !status && i < COUNT(steps); i++) {
		struct checkpoint_step step = { steps[i].action, pid, LOCK_TIMEOUT_MS,
						probe->gpu->address, target->address };
		int64_t start = clock_now();
		status = cuda_checkpoint(&cuda, &step, NULL, probe->err);
		note(probe, "%s_us=%" PRId64, steps[i].name, (clock_now() - start) / MICROSECOND);
	}
	return status;
}

static enum rmt_status carry_child(const struct probe *probe, const struct gpu *target,
				   unsigned first_branch)
{
	static const struct worker_call_kind kind = { be_subject, .awaits_exit = true };
	struct worker_call subject = { 0 };
	if (strtoul(probe->inventory->driver_version, NULL, 10) < first_branch)
		return conclude(probe, CHECK_SKIP, "it needs driver %u or newer", first_branch);
	enum rmt_status status =
		worker_call_run(&subject, &kind, probe->gpu, PARENTS_LIMITS, probe->err);
	pid_t pid = subject.workers[0].pid;
	if (!status)
		status = take_steps(probe, target, pid);
	if (!status && target != probe->gpu)
		status = require_presence(probe, target, pid);
	if (!status) {
		worker_call_ask(&subject, NULL, PARENTS_LIMITS);
		worker_call_wait(&subject);
		worker_call_reply(&subject, 0, probe->err);
		status = probe->err->status;
	}
	worker_call_free(&subject);
	return status ? status
		      : conclude(probe, CHECK_PASS, "a process came back on GPU %d with its memory",
				 target->index);
}

static enum rmt_status check_suspension(const struct probe *probe)
{
	return carry_child(probe, probe->gpu, CUDA_FIRST_CHECKPOINT_BRANCH);
}

static enum rmt_status check_migration(const struct probe *probe)
{
	const struct inventory *inventory = probe->inventory;
	size_t own = (size_t)(probe->gpu - inventory->gpus);
	for (size_t i = 1; i < inventory->count; i++) {
		size_t position = (own + i) % inventory->count;
		const struct gpu *gpu = &inventory->gpus[position];
		if (probe->chosen & BIT(position) && gpu->state == RMT_STATE_OK &&
		    gpu->index >= 0 && gpu->device_id == probe->gpu->device_id)
			return carry_child(probe, gpu, CUDA_FIRST_REMAP_BRANCH);
	}
	return conclude(probe, CHECK_SKIP, "no other GPU of this kind is among those chosen");
}

/* CUDA starts every GPU. */
#define CUDA_CHECK \
	.duration = 30 * SECOND, .needs_rm = true, .touches_all_gpus = true, .is_active = true

const struct check encoder_opens_check = { "encoder", check_encoder, CUDA_CHECK,
					   .opens_gpu = true };
const struct check suspension_check = { "suspension", check_suspension, CUDA_CHECK };
const struct check migration_check = { "migration", check_migration, CUDA_CHECK };
