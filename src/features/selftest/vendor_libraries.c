// SPDX-License-Identifier: MIT
/* The encoder, and checkpoints of a child process that exists only for that. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "features/selftest/check.h"
#include "lib/base/util.h"
#include "lib/gpu/encoder_profile.h"
#include "lib/gpu/users.h"
#include "lib/vendor/cuda.h"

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

/* Reports once its memory is filled and, when asked, whether that is still the same. */
static _Noreturn void be_subject(struct pci_address gpu, int link)
{
	static uint32_t words[PATTERN_WORDS];
	struct cuda cuda;
	struct rmt_error error = { 0 };
	unsigned long long memory = 0;
	void *context = NULL;
	int device = 0;
	char request = 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (size_t i = 0; i < PATTERN_WORDS; i++)
		words[i] = pattern_at(i);
	bool is_ready = !cuda_load_for_all_gpus(&cuda, &error) &&
			!cuda_enter(&cuda, gpu, &device, &context, &error) &&
			!CUDA_CALL(&cuda, &error, cuMemAlloc_v2, &memory, MIB) &&
			!CUDA_CALL(&cuda, &error, cuMemcpyHtoD_v2, memory, words, MIB);
	send(link, &error, sizeof(error), MSG_NOSIGNAL);
	if (is_ready && TEMP_FAILURE_RETRY(recv(link, &request, 1, 0)) == 1) {
		verify(&cuda, memory, words, &error);
		CUDA_CALL(&cuda, &error, cuDevicePrimaryCtxRelease_v2, device);
		send(link, &error, sizeof(error), MSG_NOSIGNAL);
	}
	_exit(0);
}

static enum rmt_status hear_from(int link, struct rmt_error *err)
{
	if (TEMP_FAILURE_RETRY(recv(link, err, sizeof(*err), 0)) != sizeof(*err))
		return fail(err, RMT_ERR_FAILED, "the test process died");
	return err->status;
}

static enum rmt_status require_presence(const struct probe *probe, const struct gpu *gpu, pid_t pid)
{
	static struct gpu_users users;
	struct users_reader reader = { .skips_kinds = true };
	struct rm_device device;
	enum rmt_status status =
		rm_device_open(&device, gpu->gpu_id, gpu->minor, probe->watch, probe->err);
	if (status)
		return status;
	status = users_read(&device, &reader, &users, probe->err);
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
	int links[2];
	if (strtoul(probe->inventory->driver_version, NULL, 10) < first_branch)
		return conclude(probe, CHECK_SKIP, "it needs driver %u or newer", first_branch);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, links) != 0)
		return fail_errno(probe->err, errno, "cannot start a test process");
	pid_t pid = fork();
	if (pid == 0) {
		close(links[0]);
		be_subject(probe->gpu->address, links[1]);
	}
	enum rmt_status status =
		pid < 0 ? fail_errno(probe->err, errno, "cannot start a test process") : RMT_OK;
	close(links[1]);
	if (!status)
		status = hear_from(links[0], probe->err);
	if (!status)
		status = take_steps(probe, target, pid);
	if (!status && target != probe->gpu)
		status = require_presence(probe, target, pid);
	if (!status) {
		send(links[0], "", 1, MSG_NOSIGNAL);
		status = hear_from(links[0], probe->err);
	}
	close(links[0]);
	if (pid > 0) {
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
	}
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
