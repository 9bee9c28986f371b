// SPDX-License-Identifier: MIT
/*
 * The holder process. Each command gets a thread, and one lock guards the context; a command that
 * waits lets go of it. The main thread never takes the lock while there are commands, so a stuck
 * call leaves the socket and the ledger in place.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/drive/holder_loss.h"
#include "commands/drive/holder_policy.h"
#include "commands/drive/holder_request.h"
#include "commands/drive/session.h"
#include "lib/base/eventcount.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/trace.h"
#include "lib/objects/event.h"
#include "lib/objects/reservation.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/wire.h"
#include "runtime/worker/calls.h"

#define SIGN_PERIOD (20 * MILLISECOND)
#define ROUND_PERIOD SECOND

enum {
	MAX_SESSIONS = 256
};

static struct {
	pthread_mutex_t lock;
	struct eventcount news; /* events have come, or reservations have ended */
	struct rmt_context *context; /* NULL until a command has opened the GPU */
	struct holder_state *holder_state;
	struct shared_ids *ids;
	int main_eventcount, keeper_eventcount; /* eventfds */
	int polled_fd; /* the event queue that the keeper watches */
	bool watches_policy; /* the keeper does, once a round */
	_Atomic unsigned sessions;
	_Atomic uint64_t turns; /* how often the lock was taken */
	_Atomic bool is_slow, holds_objects, stays_for_a_script;
} holder = { PTHREAD_MUTEX_INITIALIZER, .polled_fd = -1 };

static _Thread_local struct session *own_session;

struct shared_ids *holder_ids(void)
{
	return holder.ids;
}

int64_t holder_client_id(void)
{
	return holder.holder_state->client;
}

void holder_let_go(void)
{
	holder.stays_for_a_script = false;
}

static void begin_turn(void)
{
	holder.turns++;
	holder.holder_state->busy_since = clock_now();
}

/* The ledger is brought up to date before anyone hears of a change. */
static void end_turn(void)
{
	const struct rmt_context *context = holder.context;
	struct holder_state *holder_state = holder.holder_state;
	holder.is_slow = false;
	holder_state->busy_since = 0;
	if (!context)
		return;
	if (context->event_fd != holder.polled_fd ||
	    context->reservations.count != holder_state->reservations)
		eventfd_write(holder.keeper_eventcount, 1);
	/* No turn both makes one and ends one. */
	if (context->reservations.count != holder_state->reservations)
		holder_write_reservations(context);
	holder_state->holds_objects = context_holds_objects(context);
	holder.holds_objects = holder_state->holds_objects != 0;
	if (holder_state->holds_objects && holder_state->client < 0)
		holder_state->client = (int64_t)atomic_fetch_add(&holder.ids->clients, 1);
	holder_state->memories = context->memories.count;
	holder_state->channels = context->channels.count;
	holder_state->reservations = context->reservations.count;
	holder_state->subscriptions = context->subscriptions.count;
	holder_state->doorbells = context->doorbells;
	holder_state->video_bytes = context->bytes_held[RMT_MEMORY_VIDEO];
	holder_state->system_bytes = context->bytes_held[RMT_MEMORY_SYSTEM];
}

/* Never waits, since the lock may be held. */
static void tell(struct session *session, enum packet_type type, const char *text)
{
	wire_send(session->socket, type, text, strlen(text), -1, MSG_DONTWAIT);
	session->last_sign = clock_now();
}

enum rmt_status session_check_asker(const struct session *session, struct rmt_error *err)
{
	return poll(&(struct pollfd){ session->socket, POLLRDHUP }, 1, 0) > 0
		       ? fail(err, RMT_ERR_FAILED, "the command has gone")
		       : RMT_OK;
}

static void give_turn_up(void)
{
	end_turn();
	pthread_mutex_unlock(&holder.lock);
}

/*
 * Meanwhile it tells the asker that others are making progress. Only a command that has nothing to
 * undo yet may leave once its asker has gone.
 */
static enum rmt_status await_turn(struct session *session, bool may_leave, struct rmt_error *err)
{
	for (uint64_t turns = holder.turns, excused = UINT64_MAX;; turns = holder.turns) {
		struct timespec until = clock_timespec(clock_now() + SIGN_PERIOD);
		if (pthread_mutex_clocklock(&holder.lock, CLOCK_MONOTONIC, &until) == 0) {
			begin_turn();
			return RMT_OK;
		}
		if (may_leave && session_check_asker(session, err))
			return RMT_ERR_FAILED;
		if (holder.is_slow && excused != holder.turns) {
			excused = holder.turns;
			tell(session, PACKET_PATIENCE, "");
		} else if (holder.turns != turns) {
			tell(session, PACKET_ALIVE, "");
		}
	}
}

void session_show_life(struct session *session)
{
	if (clock_now() - session->last_sign < SIGN_PERIOD)
		return;
	begin_turn();
	tell(session, PACKET_ALIVE, "");
}

enum rmt_status session_pause(struct session *session, int64_t duration, struct rmt_error *err)
{
	uint32_t rings = eventcount_read(&holder.news);
	give_turn_up();
	eventcount_wait(&holder.news, rings,
			clock_now() + MIN(MAX(duration, 20 * MICROSECOND), SIGN_PERIOD));
	await_turn(session, false, NULL);
	session_show_life(session);
	return session_check_asker(session, err);
}

void session_ask_patience(struct session *session)
{
	holder.is_slow = true;
	tell(session, PACKET_PATIENCE, "");
}

enum rmt_status session_send_bytes(struct session *session, const void *bytes, size_t size,
				   struct rmt_error *err)
{
	give_turn_up();
	bool is_sent = wire_send_all(session->socket, PACKET_BYTES, bytes, size);
	await_turn(session, false, NULL);
	return is_sent ? RMT_OK : fail(err, RMT_ERR_FAILED, "the command has gone");
}

void session_show_progress(struct session *session, const char *line)
{
	tell(session, PACKET_PROGRESS, line);
}

static void say(const char *line)
{
	tell(own_session, PACKET_REMARK, line);
}

static void trace_call(struct trace_span *span)
{
	char line[CALL_LINE_SIZE];
	if (!span->result || !own_session || !argument(&own_session->call, &trace_option).given)
		return;
	calls_format(span, "holder", own_session->began, line);
	say(line);
}

static void note_start(void *session, bool starting)
{
	if (starting)
		session_ask_patience(session);
}

static enum rmt_status perform(struct session *session, struct rmt_error *err)
{
	const struct rm_start_watch watch = { note_start, session };
	if (await_turn(session, true, err))
		return RMT_ERR_FAILED;
	enum rmt_status status = RMT_OK;
	if (!holder.context && holder.holder_state->gpu.state == RMT_STATE_ASLEEP)
		session_ask_patience(session);
	if (!holder.context)
		status = context_open(&holder.holder_state->gpu, &watch, &holder.context, err);
	/* A command that has given up waiting must not take effect later. */
	if (!status)
		status = session_check_asker(session, err);
	if (!status) {
		session->context = holder.context;
		holder.context->handles_used = &holder.ids->handles;
		holder.context->allows_untested_driver =
			argument(&session->call, &untested_driver_option).given;
		holder_undo_dead_policy(holder.context);
		session_tell_of_dead_policy(session);
		status = session->call.command->in_holder(session, err);
		if (!holder.watches_policy && holder_undo_dead_policy(holder.context))
			eventfd_write(holder.keeper_eventcount, 1);
	}
	give_turn_up();
	return status;
}

static enum rmt_status send_rows(struct session *session, struct rmt_error *err)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *out = session->call.rows.out_of_memory ? NULL : open_memory(&bytes, &size);
	if (out)
		wire_encode_rows(out, &session->call.rows);
	bool is_sent = out && close_memory(out, &bytes) &&
		       wire_send_all(session->socket, PACKET_ROWS, bytes, size);
	free(bytes);
	return is_sent ? RMT_OK : fail(err, RMT_ERR_FAILED, "the holder is out of memory");
}

static void answer(struct session *session, const struct packet *request)
{
	static const struct front front = { .say = say };
	struct outcome outcome = { 0 };
	struct stat facts;
	session->input.fd = request->fd;
	session->input.size =
		request->fd >= 0 && fstat(request->fd, &facts) == 0 ? facts.st_size : 0;
	enum rmt_status status =
		holder_request_read(request, &front, &session->call, &outcome.error);
	if (!status)
		status = perform(session, &outcome.error);
	if (!status)
		status = send_rows(session, &outcome.error);
	outcome.error.status = status;
	outcome.worst = session->call.worst;
	wire_send(session->socket, PACKET_DONE, &outcome, sizeof(outcome), -1, 0);
	rows_clear(&session->call.rows);
	if (request->fd >= 0)
		close(request->fd);
}

static void *serve(void *context)
{
	struct packet request;
	struct session *session = context;
	own_session = session;
	session->began = clock_now();
	tell(session, PACKET_GREETING, RMTOOL_VERSION);
	if (wire_receive(session->socket, &request, clock_now() + 60 * SECOND) == RMT_OK &&
	    request.type == PACKET_REQUEST)
		answer(session, &request);
	close(session->socket);
	free(session);
	holder.sessions--;
	eventfd_write(holder.main_eventcount, 1);
	return NULL;
}

static void find_first_expiry(void *object, void *context)
{
	struct rmt_reservation *reservation = object;
	struct rmt_reservation **first = context;
	if (reservation->expires && (!*first || reservation->expires < (*first)->expires))
		*first = reservation;
}

/* Returns when the next one is due. */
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

/* Takes events off the driver's queue, ends reservations, and cleans up after a dead policy. */
static void *keep_house(void *unused)
{
	for (;;) {
		int64_t until = clock_now() + 3600 * SECOND;
		bool is_lost = false;
		pthread_mutex_lock(&holder.lock);
		begin_turn();
		if (holder.context) {
			is_lost = events_drain(holder.context, NULL) != RMT_OK;
			int64_t expiry = expire_reservations(holder.context);
			holder.watches_policy = holder_undo_dead_policy(holder.context);
			until = MIN(is_lost || holder.watches_policy ? clock_now() + ROUND_PERIOD
								     : until,
				    expiry);
			holder.polled_fd = holder.context->event_fd;
		}
		struct pollfd fds[] = { { holder.keeper_eventcount, POLLIN },
					{ is_lost ? -1 : holder.polled_fd, POLLIN } };
		give_turn_up();
		eventcount_signal(&holder.news);
		if (!holder.holds_objects)
			eventfd_write(holder.main_eventcount, 1);
		struct timespec left = clock_timespec(until - clock_now());
		ppoll(fds, COUNT(fds), &left, NULL);
		eventfd_read(holder.keeper_eventcount, &(eventfd_t){ 0 });
	}
	return unused;
}

static void accept_session(void)
{
	int socket = accept4(HOLDER_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC);
	struct session *session =
		socket >= 0 && wire_peer_is_own_user(socket) ? calloc(1, sizeof(*session)) : NULL;
	pthread_t thread;
	if (session) {
		session->socket = socket;
		holder.sessions++;
		if (thread_start(&thread, serve, session) == 0) {
			pthread_detach(thread);
			return;
		}
		holder.sessions--;
	}
	free(session);
	if (socket >= 0)
		close(socket);
}

/* Returns when it holds nothing, when its script has ended, or when nobody could reach it. */
static void accept_sessions(const char *socket_name)
{
	int32_t script = holder.holder_state->script;
	int lifeline = script ? (int)syscall(SYS_pidfd_open, script, 0) : -1;
	for (;;) {
		bool is_idle =
			!holder.sessions && !holder.holds_objects && !holder.stays_for_a_script;
		struct pollfd fds[] = { { holder.sessions < MAX_SESSIONS ? HOLDER_SOCKET_FD : -1,
					  POLLIN },
					{ holder.main_eventcount, POLLIN },
					{ lifeline, POLLIN } };
		struct timespec limit = clock_timespec(is_idle ? 0 : ROUND_PERIOD);
		bool is_quiet = ppoll(fds, COUNT(fds), &limit, NULL) == 0;
		if (fds[2].revents ||
		    (is_quiet && (is_idle || (script && kill(script, 0) != 0) ||
				  faccessat(HOLDER_FOLDER_FD, socket_name, F_OK, 0))))
			return;
		if (fds[0].revents)
			accept_session();
		if (fds[1].revents)
			eventfd_read(holder.main_eventcount, &(eventfd_t){ 0 });
	}
}

static enum rmt_status hold(struct invocation *call, struct rmt_error *err)
{
	(void)call;
	struct stat facts;
	pthread_t keeper;
	if (fstat(HOLDER_SOCKET_FD, &facts) != 0 || !S_ISSOCK(facts.st_mode))
		return fail(err, RMT_ERR_ARGUMENT,
			    "holders are started by the commands that need one");
	holder.holder_state = mmap(NULL, sizeof(struct holder_state), PROT_READ | PROT_WRITE,
				   MAP_SHARED, HOLDER_STATE_FD, 0);
	holder.ids = shared_ids_map(HOLDER_FOLDER_FD);
	holder.main_eventcount = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	holder.keeper_eventcount = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	trace_listen(trace_call);
	if (holder.holder_state == MAP_FAILED || !holder.ids || holder.main_eventcount < 0 ||
	    holder.keeper_eventcount < 0 || thread_start(&keeper, keep_house, NULL) != 0)
		return fail(err, RMT_ERR_FAILED, "cannot set a holder up: %s", strerror(errno));

	struct holder_state *holder_state = holder.holder_state;
	char name[HOLDER_NAME_SIZE];
	holder_state->pid = getpid();
	holder_watch_for_logout(holder_state);
	holder.stays_for_a_script = holder_state->script != 0;
	holder_file_name(holder_state->gpu.address, holder_state->script, ".sock", name);
	accept_sessions(name);
	unlinkat(HOLDER_FOLDER_FD, name, 0);
	close(HOLDER_SOCKET_FD);

	/* Commands that still wait are left where they are, without the lock. */
	pthread_mutex_lock(&holder.lock);
	begin_turn();
	if (holder_state->holds_objects && !holder_state->script)
		holder_state_leave_copy(HOLDER_STATE_FD);
	rmt_context_close(holder.context);
	holder_file_name(holder_state->gpu.address, holder_state->script, ".ledger", name);
	if (holder_state->script)
		unlinkat(HOLDER_FOLDER_FD, name, 0);
	memset(holder_state, 0, sizeof(*holder_state));
	_exit(0);
}

const struct command holder_command = {
	.noun = "holder",
	.summary = "Keep a GPU's objects alive between commands",
	.example = "rmtool mem alloc -d 0 --size=1M",
	.is_hidden = true,
	.run = hold,
};
