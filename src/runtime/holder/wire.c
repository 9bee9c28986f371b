// SPDX-License-Identifier: MIT
#include "runtime/holder/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"

union descriptor_message {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static enum rmt_status known_status(enum rmt_status status)
{
	return (unsigned)status <= RMT_ERR_BUSY ? status : RMT_ERR_FAILED;
}

void outcome_make_valid(struct outcome *outcome)
{
	struct rmt_error *error = &outcome->error;
	uint32_t code = error->code;
	error->message[sizeof(error->message) - 1] = '\0';
	error_set(error, known_status(error->status), "%s",
		  error->status && !*error->message ? "it failed, and gave no cause"
						    : error->message);
	error->code = code;
	outcome->worst = known_status(outcome->worst);
}

bool packet_is_of_this_build(const struct packet *packet)
{
	return packet->size >= sizeof(HOLDER_BUILD) &&
	       memcmp(packet->body, HOLDER_BUILD, sizeof(HOLDER_BUILD)) == 0;
}

bool wire_send(int socket, enum packet_type type, const void *body, size_t size, int fd, int flags)
{
	uint8_t type_byte = type;
	struct iovec pieces[] = { { &type_byte, 1 }, { (void *)body, size } };
	union descriptor_message extra = { .room = { 0 } };
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = COUNT(pieces) };
	if (fd >= 0) {
		extra.header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&extra.header), &fd, sizeof(fd));
		message.msg_control = &extra;
		message.msg_controllen = sizeof(extra);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) > 0;
}

bool wire_send_all(int socket, enum packet_type type, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += PACKET_MAX_BODY)
		if (!wire_send(socket, type, (const char *)bytes + done,
			       MIN(size - done, (size_t)PACKET_MAX_BODY), -1, 0))
			return false;
	return true;
}

enum rmt_status wire_receive(int socket, struct packet *packet, int64_t until)
{
	struct iovec pieces[] = { { &packet->type, 1 }, { packet->body, PACKET_MAX_BODY } };
	union descriptor_message extra;
	for (bool saw_end = false;;) {
		struct msghdr message = { .msg_iov = pieces,
					  .msg_iovlen = COUNT(pieces),
					  .msg_control = &extra,
					  .msg_controllen = sizeof(extra) };
		ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
		if (size > 0) {
			packet->size = size - 1;
			packet->body[packet->size] = '\0';
			packet->fd = -1;
			if (message.msg_controllen && extra.header.cmsg_type == SCM_RIGHTS)
				memcpy(&packet->fd, CMSG_DATA(&extra.header), sizeof(packet->fd));
			return RMT_OK;
		}
		/*
		 * A reset is reported ahead of the packets that came before it. So is the end, if
		 * they and it arrive between the kernel's look at the queue and its look at the
		 * peer.
		 */
		if (size == 0 ? saw_end : errno != EAGAIN && errno != EINTR && errno != ECONNRESET)
			return RMT_ERR_FAILED;
		saw_end = size == 0;
		struct timespec left = clock_timespec(until - clock_now());
		if (ppoll(&(struct pollfd){ socket, POLLIN }, 1, &left, NULL) == 0)
			return RMT_ERR_TIMEOUT;
	}
}

static bool learn_peer(int socket, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);
	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0;
}

bool wire_peer_is_own_user(int socket)
{
	struct ucred peer;
	return learn_peer(socket, &peer) && peer.uid == geteuid();
}

int wire_peer_pid(int socket)
{
	struct ucred peer;
	return learn_peer(socket, &peer) ? peer.pid : 0;
}
