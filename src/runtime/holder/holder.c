// SPDX-License-Identifier: MIT
/*
 * A request that waits lets go of the lock. The main thread never takes the lock while there are
 * requests, so a stuck call leaves the socket and the state file in place.
 */
#include "runtime/holder/holder.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/eventcount.h"
#include "lib/base/memory_file.h"
#include "lib/base/thread.h"
#include "lib/base/trace.h"
#include "lib/host/aside.h"
#include "lib/objects/event.h"
#include "lib/objects/reservation.h"
#include "runtime/holder/holder_aside.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/logout.h"
#include "runtime/holder/operations.h"
#include "runtime/holder/policy_undo.h"
#include "runtime/worker/calls.h"

#define SIGN_PERIOD (20 * MILLISECOND)
#define ROUND_PERIOD SECOND

enum {
	MAX_REQUESTS = 256
};

static struct {
	pthread_mutex_t lock;
	struct eventcount news; /* events have come, or reservations have ended */
	struct rmt_context *context; /* NULL until a command has opened the GPU */
	struct holder_state *state;
	struct shared_ids *ids;
	holder_command_handler *run_command;
	int wake_main, wake_keeper; /* eventfds */
	int polled_fd; /* the event queue that the keeper watches */
	bool watches_policy; /* the keeper checks once a round whether the policy still runs */
	_Atomic unsigned requests;
	_Atomic uint64_t turns; /* how often the lock was taken */
	_Atomic bool is_slow, holds_objects, stays_for_a_script;
} holder = { PTHREAD_MUTEX_INITIALIZER, .polled_fd = -1 };

/* The front whose request this thread serves. */
static _Thread_local struct {
	int socket;
	int64_t began, last_sign;
	bool wants_trace;
} front;

struct shared_ids *holder_ids(void)
{
	return holder.ids;
}

int64_t holder_client_id(void)
{
	return holder.state->client;
}

void holder_let_go(void)
{
	holder.stays_for_a_script = false;
}

static void begin_turn(void)
{
	holder.turns++;
	holder.state->busy_since = clock_now();
}

/* The state file is brought up to date before anyone hears of a change. */
static void end_turn(void)
{
	const struct rmt_context *context = holder.context;
	struct holder_state *state = holder.state;
	holder.is_slow = false;
	state->busy_since = 0;
	if (!context)
		return;
	if (context->event_fd != holder.polled_fd ||
	    context->reservations.count != state->reservations)
		eventfd_write(holder.wake_keeper, 1);
	/* The count shows every change, since no turn both makes and ends a reservation. */
	if (context->reservations.count != state->reservations)
		reservations_save(context);
	state->holds_objects = context_holds_objects(context);
	holder.holds_objects = state->holds_objects != 0;
	if (state->holds_objects && state->client < 0)
		state->client = (int64_t)atomic_fetch_add(&holder.ids->clients, 1);
	state->can_step_aside = holder_can_step_aside(context);
	state->memories = context->memories.count;
	state->channels = context->channels.count;
	state->reservations = context->reservations.count;
	state->subscriptions = context->subscriptions.count;
	state->doorbells = context->doorbells;
	state->video_bytes = context->bytes_held[RMT_MEMORY_VIDEO];
	state->system_bytes = context->bytes_held[RMT_MEMORY_SYSTEM];
}

/* Sends a packet to the front. It never waits, since the lock may be held. */
static void tell(enum packet_type type, const char *text)
{
	wire_send(front.socket, type, text, strlen(text), -1, MSG_DONTWAIT);
	front.last_sign = clock_now();
}

enum rmt_status holder_check_front(struct rmt_error *err)
{
	return poll(&(struct pollfd){ front.socket, POLLRDHUP }, 1, 0) > 0
		       ? fail(err, RMT_ERR_FAILED, "the command has gone")
		       : RMT_OK;
}

int holder_front_pid(void)
{
	return wire_peer_pid(front.socket);
}

static void give_turn_up(void)
{
	end_turn();
	pthread_mutex_unlock(&holder.lock);
}

/*
 * Takes the lock, and meanwhile tells the front that other requests are making progress. With
 * `may_leave`, which is for a request that has nothing to undo yet, it fails once the front has
 * gone.
 */
static enum rmt_status await_turn(bool may_leave, struct rmt_error *err)
{
	for (uint64_t turns = holder.turns, excused = UINT64_MAX;; turns = holder.turns) {
		struct timespec until = clock_timespec(clock_now() + SIGN_PERIOD);
		if (pthread_mutex_clocklock(&holder.lock, CLOCK_MONOTONIC, &until) == 0) {
			begin_turn();
			return RMT_OK;
		}
		if (may_leave && holder_check_front(err))
			return RMT_ERR_FAILED;
		if (holder.is_slow && excused != holder.turns) {
			excused = holder.turns;
			tell(PACKET_PATIENCE, "");
		} else if (holder.turns != turns) {
			tell(PACKET_ALIVE, "");
		}
	}
}

void holder_show_life(void)
{
	if (clock_now() - front.last_sign < SIGN_PERIOD)
		return;
	begin_turn();
	tell(PACKET_ALIVE, "");
}

enum rmt_status holder_pause(int64_t duration, struct rmt_error *err)
{
	uint32_t signals = eventcount_read(&holder.news);
	give_turn_up();
	eventcount_wait(&holder.news, signals,
			clock_now() + MIN(MAX(duration, 20 * MICROSECOND), SIGN_PERIOD));
	await_turn(false, NULL);
	holder_show_life();
	return holder_check_front(err);
}

void holder_ask_patience(void)
{
	holder.is_slow = true;
	tell(PACKET_PATIENCE, "");
}

enum rmt_status holder_send_bytes(const void *bytes, size_t size, struct rmt_error *err)
{
	give_turn_up();
	bool is_sent = wire_send_all(front.socket, PACKET_BYTES, bytes, size);
	await_turn(false, NULL);
	return is_sent ? RMT_OK : fail(err, RMT_ERR_FAILED, "the command has gone");
}

void holder_show_progress(const char *line)
{
	tell(PACKET_PROGRESS, line);
}

void holder_say(const char *line)
{
	tell(PACKET_REMARK, line);
}

static void trace_call(struct trace_span *span)
{
	char line[CALL_LINE_SIZE];
	if (!span->result || !front.wants_trace)
		return;
	calls_format(span, "holder", front.began, line);
	holder_say(line);
}

static void note_start(void *unused, bool starting)
{
	(void)unused;
	if (starting)
		holder_ask_patience();
}

static enum rmt_status open_gpu(struct rmt_error *err)
{
	static const struct rm_start_watch watch = { note_start };
	if (holder.state->gpu.state == RMT_STATE_ASLEEP)
		holder_ask_patience();
	return context_open(&holder.state->gpu, &watch, &holder.context, err);
}

enum rmt_status holder_lock(unsigned flags, struct rmt_context **context, struct rmt_error *err)
{
	front.wants_trace = flags & REQUEST_TRACED;
	if (await_turn(true, err))
		return RMT_ERR_FAILED;
	enum rmt_status status = holder.context ? RMT_OK : open_gpu(err);
	/* A request whose front has given up waiting must not take effect later. */
	if (!status)
		status = holder_check_front(err);
	if (status) {
		give_turn_up();
		return status;
	}
	*context = holder.context;
	holder.context->handles_used = &holder.ids->handles;
	holder.context->allows_untested_driver = flags & REQUEST_ALLOWS_UNTESTED_DRIVER;
	holder_undo_dead_policy(holder.context);
	holder_tell_of_dead_policy(&holder.context->gpu);
	return RMT_OK;
}

void holder_unlock(void)
{
	if (!holder.watches_policy && holder_undo_dead_policy(holder.context))
		eventfd_write(holder.wake_keeper, 1);
	give_turn_up();
}

static enum rmt_status answer(const struct packet *request, struct outcome *outcome)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *result = open_memory(&bytes, &size);
	if (!result)
		return fail(&outcome->error, RMT_ERR_FAILED, "the holder is out of memory");
	enum rmt_status status = request->type == PACKET_COMMAND
					 ? holder.run_command(request, result, outcome)
					 : operation_perform(request, result, &outcome->error);
	bool is_whole = close_memory(result, &bytes);
	if (!status && !(is_whole && wire_send_all(front.socket, PACKET_RESULT, bytes, size)))
		status = fail(&outcome->error, RMT_ERR_FAILED, "the holder is out of memory");
	free(bytes);
	return status;
}

static void *serve(void *socket)
{
	struct packet request;
	struct outcome outcome = { 0 };
	front.socket = *(int *)socket;
	front.began = front.last_sign = clock_now();
	free(socket);
	wire_send(front.socket, PACKET_GREETING, HOLDER_BUILD, sizeof(HOLDER_BUILD), -1,
		  MSG_DONTWAIT);
	if (wire_receive(front.socket, &request, clock_now() + 60 * SECOND) == RMT_OK) {
		outcome.error.status = answer(&request, &outcome);
		wire_send(front.socket, PACKET_DONE, &outcome, sizeof(outcome), -1, 0);
		if (request.fd >= 0)
			close(request.fd);
	}
	close(front.socket);
	holder.requests--;
	eventfd_write(holder.wake_main, 1);
	return NULL;
}

static void find_first_expiry(void *object, void *context)
{
	struct rmt_reservation *reservation = object;
	struct rmt_reservation **first = context;
	if (reservation->expires && (!*first || reservation->expires < (*first)->expires))
		*first = reservation;
}

/* Ends the reservations that have expired, and returns when the next one will. */
static int64_t expire_reservations(struct rmt_context *context)
{
	for (;;) {
		struct rmt_reservation *first = NULL;
		index_visit(&context->reservations, find_first_expiry, &first);
		if (!first || first->expires > clock_now())
			return first ? first->expires : INT64_MAX;
		reservation_dissolve(first);
	}
}

/* Requests wait meanwhile. If it cannot return, the state file tells the next front what is gone.
 */
static void step_aside_if_asked(void)
{
	if (!holder.state->can_step_aside || !aside_is_asked(holder.state->gpu.address))
		return;
	holder.is_slow = true;
	if (holder_step_aside(&holder.context))
		return;
	holder.state->could_not_return = true;
	_exit(1);
}

/* Takes events off the driver's queue, ends reservations, and cleans up after a dead policy. */
static void *keep_house(void *unused)
{
	for (;;) {
		int64_t until = clock_now() + HOUR;
		bool is_lost = false;
		pthread_mutex_lock(&holder.lock);
		begin_turn();
		if (holder.context) {
			step_aside_if_asked();
			is_lost = events_drain(holder.context, NULL) != RMT_OK;
			int64_t expiry = expire_reservations(holder.context);
			holder.watches_policy = holder_undo_dead_policy(holder.context);
			until = MIN(is_lost || holder.watches_policy ? clock_now() + ROUND_PERIOD
								     : until,
				    expiry);
			holder.polled_fd = holder.context->event_fd;
		}
		struct pollfd fds[] = { { holder.wake_keeper, POLLIN },
					{ is_lost ? -1 : holder.polled_fd, POLLIN } };
		give_turn_up();
		eventcount_signal(&holder.news);
		if (!holder.holds_objects)
			eventfd_write(holder.wake_main, 1);
		struct timespec left = clock_timespec(until - clock_now());
		ppoll(fds, COUNT(fds), &left, NULL);
		eventfd_read(holder.wake_keeper, &(eventfd_t){ 0 });
	}
	return unused;
}

static void accept_request(void)
{
	int socket = accept4(HOLDER_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC);
	int *own_socket = socket >= 0 && wire_peer_is_own_user(socket) ? malloc(sizeof(int)) : NULL;
	pthread_t thread;
	if (own_socket) {
		*own_socket = socket;
		holder.requests++;
		if (thread_start(&thread, serve, own_socket) == 0) {
			pthread_detach(thread);
			return;
		}
		holder.requests--;
	}
	free(own_socket);
	if (socket >= 0)
		close(socket);
}

/* Returns when it holds nothing, when its script has ended, or when nobody could reach it. */
static void accept_requests(const char *socket_name)
{
	int32_t script = holder.state->script;
	int lifeline = script ? (int)syscall(SYS_pidfd_open, script, 0) : -1;
	for (int64_t next_look = 0;;) {
		if (clock_now() >= next_look) {
			next_look = clock_now() + UNBIND_CHECK;
			if (holder.state->can_step_aside &&
			    aside_is_asked(holder.state->gpu.address))
				eventfd_write(holder.wake_keeper, 1);
		}
		bool is_idle =
			!holder.requests && !holder.holds_objects && !holder.stays_for_a_script;
		struct pollfd fds[] = { { holder.requests < MAX_REQUESTS ? HOLDER_SOCKET_FD : -1,
					  POLLIN },
					{ holder.wake_main, POLLIN },
					{ lifeline, POLLIN } };
		struct timespec limit = clock_timespec(is_idle ? 0 : ROUND_PERIOD);
		bool is_quiet = ppoll(fds, COUNT(fds), &limit, NULL) == 0;
		if (fds[2].revents ||
		    (is_quiet && (is_idle || (script && kill(script, 0) != 0) ||
				  faccessat(HOLDER_FOLDER_FD, socket_name, F_OK, 0))))
			return;
		if (fds[0].revents)
			accept_request();
		if (fds[1].revents)
			eventfd_read(holder.wake_main, &(eventfd_t){ 0 });
	}
}

enum rmt_status holder_run(holder_command_handler *run_command, struct rmt_error *err)
{
	struct stat facts;
	pthread_t keeper;
	if (fstat(HOLDER_SOCKET_FD, &facts) != 0 || !S_ISSOCK(facts.st_mode))
		return fail(err, RMT_ERR_ARGUMENT,
			    "holders are started by the commands that need one");
	holder.state = mmap(NULL, sizeof(struct holder_state), PROT_READ | PROT_WRITE, MAP_SHARED,
			    HOLDER_STATE_FD, 0);
	holder.run_command = run_command;
	holder.ids = shared_ids_map(HOLDER_FOLDER_FD);
	holder.wake_main = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	holder.wake_keeper = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	trace_listen(trace_call);
	if (holder.state == MAP_FAILED || !holder.ids || holder.wake_main < 0 ||
	    holder.wake_keeper < 0 || thread_start(&keeper, keep_house, NULL) != 0)
		return fail(err, RMT_ERR_FAILED, "cannot set a holder up: %s", strerror(errno));

	struct holder_state *state = holder.state;
	char name[HOLDER_NAME_SIZE];
	state->pid = getpid();
	holder_watch_for_logout(state);
	holder.stays_for_a_script = state->script != 0;
	holder_file_name(state->gpu.address, state->script, ".sock", name);
	accept_requests(name);
	unlinkat(HOLDER_FOLDER_FD, name, 0);
	close(HOLDER_SOCKET_FD);

	/* Requests that still wait never get the lock, and end with the process. */
	pthread_mutex_lock(&holder.lock);
	begin_turn();
	if (state->holds_objects && !state->script)
		holder_state_leave_copy(HOLDER_STATE_FD);
	rmt_context_close(holder.context);
	holder_file_name(state->gpu.address, state->script, ".state", name);
	if (state->script)
		unlinkat(HOLDER_FOLDER_FD, name, 0);
	memset(state, 0, sizeof(*state));
	_exit(0);
}
