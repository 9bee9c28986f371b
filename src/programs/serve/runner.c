// SPDX-License-Identifier: MIT
#include "programs/serve/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "commands/fleet/relay.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/http/access.h"
#include "programs/serve/observations.h"
#include "programs/serve/server.h"
#include "runtime/holder/wire.h"

#define MAX_ANSWER (4 * MIB)

enum {
	MAX_LEFT_BEHIND = 8,
	HUNG_LIST_SIZE = RMT_MAX_GPUS * (PCI_ADDRESS_SIZE + sizeof(RELAY_ONLY_SLOW)),
};

/* Each has its own limits, so that no number of reads can keep out the write token or a change. */
enum pool_id {
	POOL_READS,
	POOL_READS_WITH_WRITE_TOKEN,
	POOL_CHANGES,
	POOL_COUNT
};

/* Each command is a process group. One whose worker is stuck in the driver outlasts its call. */
struct pool {
	size_t running, left_behind;
	pid_t groups[MAX_LEFT_BEHIND + REMOTE_MAX_COMMANDS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool pools[POOL_COUNT];

static struct pool *pool_of(const struct command *command, enum token token)
{
	if (command->remote == REMOTE_CHANGE)
		return &pools[POOL_CHANGES];
	return &pools[token == TOKEN_WRITE ? POOL_READS_WITH_WRITE_TOKEN : POOL_READS];
}

static void forget_ended_groups(struct pool *pool)
{
	size_t kept = 0;
	for (size_t i = 0; i < pool->left_behind; i++) {
		while (waitpid(-pool->groups[i], NULL, WNOHANG) > 0)
			continue;
		if (kill(-pool->groups[i], 0) == 0)
			pool->groups[kept++] = pool->groups[i];
	}
	pool->left_behind = kept;
}

bool runner_is_idle(void)
{
	bool is_idle = true;
	pthread_mutex_lock(&lock);
	for (const struct pool *pool = pools; pool < pools + POOL_COUNT; pool++)
		is_idle &= !pool->running;
	pthread_mutex_unlock(&lock);
	return is_idle;
}

size_t runner_reap(void)
{
	size_t count = 0;
	pthread_mutex_lock(&lock);
	for (struct pool *pool = pools; pool < pools + POOL_COUNT; pool++) {
		forget_ended_groups(pool);
		count += pool->left_behind;
	}
	pthread_mutex_unlock(&lock);
	return count;
}

static enum rmt_status take_turn(struct pool *pool, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	pthread_mutex_lock(&lock);
	forget_ended_groups(pool);
	if (pool->left_behind >= MAX_LEFT_BEHIND)
		status = fail(err, RMT_ERR_BUSY, "%zu earlier commands are stuck in the driver",
			      pool->left_behind);
	else if (pool->running == REMOTE_MAX_COMMANDS)
		status = fail(err, RMT_ERR_BUSY, "%d commands are running; try again",
			      REMOTE_MAX_COMMANDS);
	else
		pool->running++;
	pthread_mutex_unlock(&lock);
	return status;
}

static void end_turn(struct pool *pool, pid_t group)
{
	if (group)
		kill(-group, SIGKILL);
	pthread_mutex_lock(&lock);
	pool->running--;
	if (group)
		pool->groups[pool->left_behind++] = group;
	pthread_mutex_unlock(&lock);
}

static enum rmt_status list_hung_gpus(char list[HUNG_LIST_SIZE], bool *is_simulated,
				      struct rmt_error *err)
{
	const struct observations *seen = observations_lock();
	bool is_released = seen->is_released;
	*is_simulated = seen->snapshot.is_simulated;
	*list = '\0';
	for (size_t i = 0; i < seen->snapshot.gpu_count; i++) {
		const struct gpu_snapshot *gpu = &seen->snapshot.gpus[i];
		if (gpu->state == RMT_STATE_HUNG)
			text_append(list, HUNG_LIST_SIZE, "%s%s,",
				    gpu->health.verdict == VERDICT_FAIL ? "" : RELAY_ONLY_SLOW,
				    pci_name(gpu->gpu.address).text);
	}
	observations_unlock();
	if (is_released)
		return fail(err, RMT_ERR_BUSY, "the GPUs are released; SIGUSR2 takes them back");
	return server.is_stopping ? fail(err, RMT_ERR_BUSY, "the server is stopping") : RMT_OK;
}

/* Returns 0 or an errno. */
static int spawn(const struct remote_request *request, const char *hung, int output, pid_t *pid)
{
	const char *caller = token_of(&request->caller) ? RELAY_TRUSTED : "anonymous";
	const char *words[2 * REMOTE_MAX_OPTIONS + 6] = { "rmtool", "relay", hung, caller,
							  request->command };
	for (size_t i = 0; i < request->option_count; i++) {
		words[5 + 2 * i] = request->options[i].name;
		words[6 + 2 * i] = request->options[i].value;
	}
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	sigemptyset(&none);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
	int errnum =
		posix_spawn(pid, server.rmtool, &files, &attributes, (char *const *)words, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return errnum;
}

static enum rmt_status receive(int fd, void *bytes, size_t size, int64_t until,
			       struct rmt_error *err)
{
	for (size_t done = 0; done < size;) {
		if (server.is_stopping)
			return fail(err, RMT_ERR_BUSY, "the server is stopping");
		if (clock_now() >= until)
			return fail(err, RMT_ERR_TIMEOUT, "the command took longer than %d s",
				    REMOTE_COMMAND_SECONDS);
		if (poll(&(struct pollfd){ fd, POLLIN }, 1, STOP_CHECK / MILLISECOND) <= 0)
			continue;
		ssize_t count = read(fd, (char *)bytes + done, size - done);
		if (count <= 0)
			return fail(err, RMT_ERR_FAILED, "the command ended without an answer");
		done += count;
	}
	return RMT_OK;
}

static bool take_frame(struct relay_header header, char *body, struct remote_reply *reply)
{
	struct invocation *call = &reply->call;
	struct relay_end end;
	if (header.kind == RELAY_ROW)
		return relay_decode_row(body, header.size, &call->rows);
	if (header.kind == RELAY_REMARK) {
		char line[1024];
		body[header.size] = '\0';
		text_printable(line, sizeof(line), body);
		if (strlen(reply->remarks) + strlen(line) + 1 < sizeof(reply->remarks))
			text_append(reply->remarks, sizeof(reply->remarks), "%s\n", line);
		return true;
	}
	if (header.size != sizeof(end))
		return false;
	memcpy(&end, body, sizeof(end));
	if (end.column_count > call->rows.field_count)
		return false;
	for (size_t i = 0; i < end.column_count; i++)
		if (end.columns[i] >= call->rows.field_count)
			return false;
	struct outcome outcome = { end.error, end.worst };
	outcome_make_valid(&outcome);
	reply->error = outcome.error;
	call->caller.worst = outcome.worst;
	call->report.column_count = end.column_count;
	memcpy(call->columns, end.columns, sizeof(call->columns));
	return true;
}

static void take_answer(int fd, struct remote_reply *reply)
{
	struct rmt_error *err = &reply->error;
	int64_t until = clock_now() + REMOTE_COMMAND_SECONDS * SECOND;
	struct relay_header header = { 0 };
	for (size_t total = 0; !err->status && header.kind != RELAY_END;) {
		if (receive(fd, &header, sizeof(header), until, err))
			return;
		total += header.size;
		char *body = total <= MAX_ANSWER ? malloc(header.size + 1) : NULL;
		if (!body)
			error_set(err, RMT_ERR_FAILED, "the answer is too large; name one device");
		else if (!receive(fd, body, header.size, until, err) &&
			 !take_frame(header, body, reply))
			error_set(err, RMT_ERR_FAILED,
				  "cannot read the command's answer; restart the server if rmtool "
				  "was upgraded");
		free(body);
	}
}

void runner_run(const struct remote_request *request, struct remote_reply *reply)
{
	char hung[HUNG_LIST_SIZE];
	struct pool *pool = pool_of(reply->call.command, token_of(&request->caller));
	if (take_turn(pool, &reply->error)) {
		rebuff_note(REBUFF_BUSY);
		reply->refusal = REFUSAL_BUSY;
		return;
	}
	/* With the turn taken, a release either is seen here or waits for this command. */
	if (list_hung_gpus(hung, &reply->call.report.simulated, &reply->error)) {
		end_turn(pool, 0);
		return;
	}
	int ends[2] = { -1, -1 };
	pid_t pid = 0;
	int errnum = pipe2(ends, O_CLOEXEC) == 0 ? spawn(request, hung, ends[1], &pid) : errno;
	if (ends[1] >= 0)
		close(ends[1]);
	if (errnum)
		error_set(&reply->error, RMT_ERR_FAILED, "cannot run the command: %s",
			  strerror(errnum));
	else
		take_answer(ends[0], reply);
	if (ends[0] >= 0)
		close(ends[0]);
	end_turn(pool, errnum ? 0 : pid);
}
