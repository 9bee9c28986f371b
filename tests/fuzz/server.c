// SPDX-License-Identifier: MIT
/*
 * The server's requests, all in this process. The linker gives it no listener and no thread, and
 * the stand-in below for the programs that it would start.
 */
#include <netinet/in.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/fleet/relay.h"
#include "fuzz.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/grpc/messages.h"
#include "programs/serve/grpc/schema.h"
#include "programs/serve/http/access.h"
#include "programs/serve/http/http.h"
#include "programs/serve/server.h"

#define WRITE_TOKEN "token-that-may-write"
#define LONGEST_REQUEST (60 * KIB) /* a socket or a pipe holds this much */

static struct MHD_Daemon *http_daemon;
static struct input answer; /* of the next command; if empty, it succeeds with no rows */
static bool has_write_token;
static int answer_pipe = -1;

void log_nothing(const char *format, ...) __asm__("__wrap_sayf");
__typeof__(address_listen) listen_nowhere __asm__("__wrap_address_listen");
struct MHD_Daemon *start_without_threads(unsigned flags, uint16_t port,
					 MHD_AcceptPolicyCallback admit, void *admit_context,
					 MHD_AccessHandlerCallback handle, void *context,
					 ...) __asm__("__wrap_MHD_start_daemon");
int note_output(posix_spawn_file_actions_t *files, int fd,
		int as) __asm__("__wrap_posix_spawn_file_actions_adddup2");
int play_command(pid_t *pid, const char *path, const void *files, const void *attributes,
		 char **words) __asm__("__wrap_posix_spawn");

void log_nothing(const char *format, ...)
{
	(void)format;
}

enum rmt_status listen_nowhere(const struct listen_address *address, const char *option,
			       int *listener, char bound[ADDRESS_TEXT_SIZE], struct rmt_error *err)
{
	(void)address, (void)option, (void)err;
	*bound = '\0';
	int ends[2];
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	*listener = ends[0];
	return RMT_OK;
}

struct MHD_Daemon *start_without_threads(unsigned flags, uint16_t port,
					 MHD_AcceptPolicyCallback admit, void *admit_context,
					 MHD_AccessHandlerCallback handle, void *context, ...)
{
	(void)flags;
	va_list options;
	va_start(options, context);
	http_daemon = MHD_start_daemon_va(MHD_NO_FLAG, port, admit, admit_context, handle, context,
					  options);
	va_end(options);
	return http_daemon;
}

int note_output(posix_spawn_file_actions_t *files, int fd, int as)
{
	(void)files, (void)as;
	answer_pipe = fd;
	return 0;
}

/* Whatever was asked, only what may be remote gets this far, and a change only with its token. */
int play_command(pid_t *pid, const char *path, const void *files, const void *attributes,
		 char **words)
{
	(void)path, (void)files, (void)attributes;
	const struct command *command = remote_command_named(words[4]);
	require(command && (command->remote == REMOTE_READ || has_write_token));
	require(strcmp(words[3], RELAY_TRUSTED) != 0 || has_write_token);
	for (words += 5; *words; words += 2) {
		const struct command_option *option = command_option_named(command, *words);
		require(option && option_is_remote(command, option) && words[1]);
	}
	const struct {
		struct relay_header header;
		struct relay_end end;
	} done = { { RELAY_END, sizeof(done.end) } };
	require(answer.size
			? write(answer_pipe, answer.bytes, MIN(answer.size, LONGEST_REQUEST)) > 0
			: write(answer_pipe, &done, sizeof(done)) > 0);
	*pid = 0;
	return 0;
}

static void start_server(void)
{
	if (http_daemon)
		return;
	server.rmtool = "rmtool";
	credentials.write_token = WRITE_TOKEN;
	invocation_begin(&server.call, &serve_command, &silent_front);
	require(invocation_finish(&server.call, NULL) == RMT_OK);
	require(http_listen(NULL) == RMT_OK && http_start(NULL) == RMT_OK);
}

/* Returns the start of what the server sent back. */
static const char *converse(const char *request, size_t size)
{
	static char reply[256 * KIB];
	const struct sockaddr_in peer = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	size_t length = 0;
	int ends[2];
	start_server();
	has_write_token = memmem(request, size, WRITE_TOKEN, strlen(WRITE_TOKEN));
	require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	require(write(ends[0], request, MIN(size, LONGEST_REQUEST)) >= 0);
	shutdown(ends[0], SHUT_WR);
	require(MHD_add_connection(http_daemon, ends[1], (const struct sockaddr *)&peer,
				   sizeof(peer)));
	do {
		char piece[16 * KIB];
		MHD_run(http_daemon);
		for (ssize_t got; (got = read(ends[0], piece, sizeof(piece))) > 0;) {
			size_t kept = MIN((size_t)got, sizeof(reply) - 1 - length);
			memcpy(reply + length, piece, kept);
			length += kept;
		}
	} while (MHD_get_daemon_info(http_daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
			 ->num_connections);
	close(ends[0]);
	reply[length] = '\0';
	return length == sizeof(reply) - 1 ? "" : reply;
}

/* Of a lone answer. */
static void check_body(const char *reply)
{
	const char *body = strstr(reply, "\r\n\r\n");
	if (body && body[4] && strstr(reply, "application/json") && !strstr(body, "HTTP/1."))
		require_json(body + 4);
}

void fuzz_http(struct input input)
{
	answer.size = 0;
	check_body(converse(input.bytes, input.size));
}

/* What a command tells the server. */
void fuzz_relay(struct input input)
{
	static const char request[] = "GET /v1/gpu/list HTTP/1.0\r\n\r\n";
	answer = input;
	check_body(converse(request, strlen(request)));
}

/* A line with a method's name, and then its message. */
void fuzz_grpc(struct input input)
{
	static struct remote_reply reply;
	struct rmt_error err;
	struct given_options options = { 0 };
	char path[128];
	text_format(path, sizeof(path), "/" GRPC_PACKAGE "." GRPC_SERVICE "/%s",
		    take_first_line(&input));
	const struct command *command = schema_find_method(commands, path);
	const struct pb_reader message = { (uint8_t *)input.bytes, input.size };
	if (command && succeeded(request_decode(command, message, &options, &err), &err)) {
		const struct remote_request request = {
			{ "grpc", "peer", "Bearer " WRITE_TOKEN, .is_on_loopback = true },
			command->name,
			options.items,
			options.count,
		};
		start_server();
		answer.size = 0;
		has_write_token = true;
		if (command == &stream_samples_command)
			sample_stream_close(sample_stream_open(&request, &reply));
		else
			remote_call(&request, &reply);
		require(!succeeded(reply.error.status, &reply.error) || command->remote);
		rows_clear(&reply.call.rows);
	}
	given_options_free(&options);
}
