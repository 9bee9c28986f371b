// SPDX-License-Identifier: MIT
/* rmtool-serve reads its arguments by this same entry. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command/invocation.h"
#include "command/programs.h"
#include "command/table.h"
#include "lib/base/clock.h"

static enum rmt_status serve(struct invocation *call, struct rmt_error *err)
{
	char path[PATH_MAX];
	bool has_influx = argument_named(call, "influx").given;
	if (argument_named(call, "influx-token-file").given && !has_influx)
		return fail(err, RMT_ERR_ARGUMENT, "--influx-token-file needs --influx");
	if (argument_named(call, "push-interval").given && !has_influx &&
	    !argument_named(call, "otlp").given)
		return fail(err, RMT_ERR_ARGUMENT, "--push-interval needs --otlp or --influx");
	/* The server runs remote commands in this program. */
	if (!realpath("/proc/self/exe", path))
		return fail(err, RMT_ERR_FAILED, "cannot find where rmtool is installed: %s",
			    strerror(errno));
	return program_execute(PART_SERVE, (const char *const[]){ path, "serve", NULL },
			       call->words, err);
}

/* clang-format off */
const struct command serve_command = {
	.name = "serve",
	.summary = "Export metrics, and offer commands over the network",
	.details = "It serves /metrics, /healthz, /openapi.json and /v1/NOUN/VERB. Beyond loopback, "
		   "the last two need TLS and a token. Without a token, no process's arguments are "
		   "shown. SIGUSR1 releases all GPUs for another tool's reset, and SIGUSR2 takes "
		   "them back.",
	.example = "rmtool serve --listen=127.0.0.1:9400 --dcgm-names",
	.options = OPTIONS(
		TEXT_OPTION("listen", "HOST:PORT", .initial = "127.0.0.1:9400",
			    .help = "Port 0 takes any that is free"),
		OPTION("interval", .key = 'i', .type = OPTION_DURATION, .initial = "100ms",
		       .least = 20 * MILLISECOND, .most = 60 * SECOND,
		       .help = "Time between samples"),
		OPTION("window", .type = OPTION_DURATION, .initial = "60s", .least = SECOND,
		       .most = HOUR,
		       .help = "The span of each minimum, mean and maximum"),
		OPTION("dcgm-names", .help = "Also export under dcgm-exporter's names"),
		&pod_links_option,
		TEXT_OPTION("token-file", "FILE", .help = "Holds the token that readers must send"),
		TEXT_OPTION("write-token-file", "FILE",
			    .help = "Holds the token for changes; without it there are none"),
		TEXT_OPTION("tls-cert", "FILE", .help = "Serve over TLS with this PEM certificate"),
		TEXT_OPTION("tls-key", "FILE", .help = "Its private key"),
		OPTION("client-timeout", .type = OPTION_DURATION, .initial = "10s",
		       .least = 100 * MILLISECOND, .most = 120 * SECOND,
		       .help = "How long a client has to send a request, and to take its answer"),
		TEXT_OPTION("otlp", "URL",
			    .help = "Push to this collector, or with env to OTEL_*'s; tokens go in "
				    "OTEL_EXPORTER_OTLP_HEADERS"),
		TEXT_OPTION("influx", "URL", .help = "Push to this write URL of InfluxDB 1, 2 or 3"),
		TEXT_OPTION("influx-token-file", "FILE",
			    .help = "Holds its token or USER:PASSWORD, instead of INFLUX_TOKEN"),
		OPTION("push-interval", .type = OPTION_DURATION, .least = 20 * MILLISECOND,
		       .most = HOUR,
		       .help = "Time between pushes; 60s for OTLP and 10s for InfluxDB otherwise"),
		TEXT_OPTION("grpc", "HOST:PORT", .help = "Also offer the commands over gRPC"),
		&expect_option, &device_option, &wake_option, &deadline_option,
		&start_deadline_option, &source_option),
	.run = serve,
};
/* clang-format on */
