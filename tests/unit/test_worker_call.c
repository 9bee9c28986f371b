// SPDX-License-Identifier: MIT
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/util.h"
#include "runtime/worker/worker_call.h"

static const struct time_limits patient = { 60 * SECOND, 60 * SECOND };
static const struct time_limits brief = { 20 * MILLISECOND, 20 * MILLISECOND };

static enum rmt_status hang(const struct worker_call_args *args, struct rmt_error *err)
{
	(void)args;
	while (pause() < 0)
		continue;
	return fail(err, RMT_ERR_FAILED, "it woke");
}

static const struct worker_call_kind hanging = { hang };

/* GPU 1 refuses, GPU 2 dies, and any other gives its index. */
static enum rmt_status act_by_index(const struct worker_call_args *args, struct rmt_error *err)
{
	if (args->gpu->index == 2)
		raise(SIGKILL);
	*(int *)args->result = args->gpu->index;
	return args->gpu->index == 1 ? fail(err, RMT_ERR_NOT_SUPPORTED, "no") : RMT_OK;
}

TEST(each_gpu_has_its_own_outcome)
{
	static const struct worker_call_kind kind = { act_by_index, sizeof(int) };
	static struct gpu gpus[RMT_MAX_GPUS];
	struct worker_call call = { 0 };
	struct rmt_error error;
	for (int i = 0; i < RMT_MAX_GPUS; i++)
		gpus[i].index = i;
	uint32_t positions = BIT(1) | BIT(2) | BIT(31);
	assert_false(worker_call_start_each(&call, &kind, NULL, gpus, positions, patient, NULL));
	worker_call_wait(&call);
	assert_null(worker_call_result(&call, 0));
	assert_null(worker_call_result(&call, 1));
	assert_non_null(worker_call_reply(&call, 1, &error));
	assert_int_equal(error.status, RMT_ERR_NOT_SUPPORTED);
	assert_null(worker_call_reply(&call, 2, &error));
	assert_non_null(strstr(error.message, "died"));
	assert_int_equal(*(const int *)worker_call_result(&call, 31), 31);
	worker_call_free(&call);
}

static enum rmt_status die_soon(const struct worker_call_args *args, struct rmt_error *err)
{
	(void)args, (void)err;
	clock_sleep_until(clock_now() + 50 * MILLISECOND);
	_exit(1);
}

TEST(an_exit_ends_the_wait_although_its_signal_was_inherited_blocked)
{
	static const struct worker_call_kind kind = { die_soon };
	struct worker_call call = { 0 };
	struct rmt_error error;
	sigset_t exits;
	sigset_t after;
	sigemptyset(&exits);
	sigaddset(&exits, SIGCHLD);
	sigprocmask(SIG_BLOCK, &exits, NULL);
	int64_t deadline = clock_now() + patient.answer;
	assert_int_equal(worker_call_run(&call, &kind, NULL, patient, &error), RMT_ERR_FAILED);
	sigprocmask(SIG_UNBLOCK, &exits, &after);
	assert_true(clock_now() < deadline);
	assert_true(sigismember(&after, SIGCHLD));
	worker_call_free(&call);
}

/* Adds up the numbers that it is sent, and ends with a failure at a zero. */
static enum rmt_status add_up(const struct worker_call_args *args, struct rmt_error *err)
{
	const int *number = args->context;
	do {
		if (!*number)
			return fail(err, RMT_ERR_ARGUMENT, "zero");
		*(int *)args->result += *number;
		worker_reply(args, NULL);
	} while (worker_await_request(args, NEVER) == REQUEST_WAITING);
	return RMT_OK;
}

TEST(a_worker_keeps_its_state_until_its_handler_returns)
{
	static const struct worker_call_kind kind = { add_up, sizeof(int),
						      .request_size = sizeof(int) };
	struct worker_call call = { 0 };
	struct rmt_error error;
	assert_false(worker_call_run(&call, &kind, &(int){ 3 }, patient, &error));
	worker_call_ask(&call, &(int){ 4 }, patient);
	worker_call_wait(&call);
	assert_int_equal(*(const int *)worker_call_result(&call, 0), 7);
	for (int number = 0; number < 2; number++) {
		worker_call_ask(&call, &number, patient);
		worker_call_wait(&call);
		assert_non_null(worker_call_reply(&call, 0, &error));
		assert_int_equal(error.status, RMT_ERR_ARGUMENT);
	}
	worker_call_free(&call);
}

TEST(a_late_worker_is_neither_waited_for_again_nor_given_a_second)
{
	struct worker_call call = { 0 };
	struct rmt_error error;
	assert_int_equal(worker_call_run(&call, &hanging, NULL, brief, &error), RMT_ERR_TIMEOUT);
	pid_t pid = call.workers[0].pid;
	assert_int_equal(worker_call_start(&call, &hanging, NULL, brief, &error), RMT_ERR_BUSY);
	worker_call_ask(&call, NULL, PARENTS_LIMITS);
	worker_call_wait(&call);
	assert_null(worker_call_reply(&call, 0, &error));
	assert_int_equal(error.status, RMT_ERR_TIMEOUT);
	worker_call_free(&call);
	assert_int_equal(TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)), pid);
}

static enum worker_call_state poll_past(struct worker_call *call, enum worker_call_state passing)
{
	enum worker_call_state found = passing;
	while ((found = worker_call_poll(call, clock_now())) == passing)
		clock_sleep_until(clock_now() + MILLISECOND);
	return found;
}

TEST(polling_kills_a_late_worker_and_is_idle_once_it_has_gone)
{
	struct worker_call call = { 0 };
	assert_int_equal(worker_call_poll(&call, clock_now()), CALL_IDLE);
	assert_false(worker_call_start(&call, &hanging, NULL, patient, NULL));
	assert_int_equal(worker_call_poll(&call, clock_now()), CALL_RUNNING);
	assert_int_equal(worker_call_poll(&call, clock_now() + 2 * patient.answer), CALL_LATE);
	assert_int_equal(worker_call_start(&call, &hanging, NULL, patient, NULL), RMT_ERR_BUSY);
	assert_int_equal(poll_past(&call, CALL_STUCK), CALL_IDLE);
}

static enum rmt_status look_for_fd(const struct worker_call_args *args, struct rmt_error *err)
{
	return fcntl(*(const int *)args->context, F_GETFD) < 0
		       ? RMT_OK
		       : fail(err, RMT_ERR_FAILED, "it is open");
}

TEST(a_worker_holds_no_inherited_descriptor_and_its_end_is_polled_once)
{
	static const struct worker_call_kind kind = { look_for_fd };
	struct worker_call call = { 0 };
	int fd = fcntl(STDOUT_FILENO, F_DUPFD, 100);
	assert_true(fd >= 0);
	assert_false(worker_call_start(&call, &kind, &fd, patient, NULL));
	assert_int_equal(poll_past(&call, CALL_RUNNING), CALL_ENDED);
	assert_non_null(worker_call_result(&call, 0));
	assert_int_equal(worker_call_poll(&call, clock_now()), CALL_IDLE);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_gpu_has_its_own_outcome),
		cmocka_unit_test(an_exit_ends_the_wait_although_its_signal_was_inherited_blocked),
		cmocka_unit_test(a_worker_keeps_its_state_until_its_handler_returns),
		cmocka_unit_test(a_late_worker_is_neither_waited_for_again_nor_given_a_second),
		cmocka_unit_test(polling_kills_a_late_worker_and_is_idle_once_it_has_gone),
		cmocka_unit_test(a_worker_holds_no_inherited_descriptor_and_its_end_is_polled_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
