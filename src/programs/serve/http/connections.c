// SPDX-License-Identifier: MIT
#include "programs/serve/http/connections.h"

#include <pthread.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "programs/serve/http/access.h"
#include "programs/serve/server.h"

struct connection {
	bool is_used, is_cut_off;
	int socket;
	enum phase phase;
	int64_t since;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct connection places[CONNECTION_ROOM];
static size_t reach; /* no place from here on was ever used */

static void cut_off(struct connection *connection)
{
	if (connection->phase != PHASE_IDLE)
		rebuff_note(REBUFF_STALLED);
	connection->is_cut_off = true;
	shutdown(connection->socket, SHUT_RDWR);
}

/* A scraper's open connection outlasts those that have yet to finish a request. */
static bool goes_before(const struct connection *a, const struct connection *b, int64_t now)
{
	bool a_stalls = a->phase != PHASE_IDLE && now - a->since > 100 * MILLISECOND;
	bool b_stalls = b->phase != PHASE_IDLE && now - b->since > 100 * MILLISECOND;
	return a_stalls != b_stalls ? a_stalls : a->since < b->since;
}

/* Cuts off the one that has kept us waiting longest, if at least this many are open. */
static void make_room(size_t limit, int64_t now)
{
	struct connection *worst = NULL;
	size_t count = 0;
	for (struct connection *other = places; other < places + reach; other++) {
		if (!other->is_used || other->is_cut_off)
			continue;
		count++;
		if (other->phase != PHASE_WORKING && (!worst || goes_before(other, worst, now)))
			worst = other;
	}
	if (count >= limit && worst)
		cut_off(worst);
}

void connections_make_room(void)
{
	pthread_mutex_lock(&lock);
	make_room(1, clock_now());
	pthread_mutex_unlock(&lock);
}

struct connection *connection_add(int socket)
{
	struct connection *place = NULL;
	int64_t now = clock_now();
	pthread_mutex_lock(&lock);
	make_room(MAX_CONNECTIONS, now);
	for (struct connection *other = places; !place && other < places + reach; other++)
		if (!other->is_used)
			place = other;
	if (!place && reach < CONNECTION_ROOM)
		place = &places[reach++];
	if (place)
		*place = (struct connection){ true, false, socket, PHASE_RECEIVING, now };
	else
		shutdown(socket, SHUT_RDWR);
	pthread_mutex_unlock(&lock);
	return place;
}

void connection_enter(struct connection *connection, enum phase phase)
{
	pthread_mutex_lock(&lock);
	if (connection && connection->phase != phase) {
		connection->phase = phase;
		connection->since = clock_now();
	}
	pthread_mutex_unlock(&lock);
}

void connection_remove(struct connection *connection)
{
	pthread_mutex_lock(&lock);
	if (connection)
		connection->is_used = false;
	pthread_mutex_unlock(&lock);
}

void connections_sweep(int64_t now)
{
	int64_t patience = (int64_t)server_argument("client-timeout").number;
	pthread_mutex_lock(&lock);
	for (struct connection *connection = places; connection < places + reach; connection++) {
		int64_t limit = connection->phase == PHASE_IDLE ? IDLE_SECONDS * SECOND : patience;
		if (connection->is_used && !connection->is_cut_off &&
		    connection->phase != PHASE_WORKING && now - connection->since > limit)
			cut_off(connection);
	}
	pthread_mutex_unlock(&lock);
}
