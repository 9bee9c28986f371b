// SPDX-License-Identifier: MIT
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "runtime/holder/wire.h"
#include "unit.h"

static bool ends_early;

/* Linux does this about once in 10,000 closes that race with a read. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
	if (!ends_early)
		return syscall(SYS_recvmsg, socket, message, flags);
	ends_early = false;
	return 0;
}

static void an_end_that_overtakes_the_last_packet_does_not_lose_it(void **state)
{
	(void)state;
	static struct packet packet;
	int ends[2];
	int64_t until = clock_now() + 60 * SECOND;
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	assert_true(wire_send(ends[1], PACKET_DONE, "last", 4, -1, 0));
	close(ends[1]);
	ends_early = true;
	assert_int_equal(wire_receive(ends[0], &packet, until), RMT_OK);
	assert_string_equal(packet.body, "last");
	assert_int_equal(wire_receive(ends[0], &packet, until), RMT_ERR_FAILED);
	close(ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_end_that_overtakes_the_last_packet_does_not_lose_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
