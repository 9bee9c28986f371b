// SPDX-License-Identifier: MIT
/* GPU memory as a disk: the commands' options and fields. */
#include "commands/disk/vram.h"

#include "command/table.h"
#include "features/vram/backend.h"
#include "features/vram/counters.h"

static const char *const backends[] = { "opencl", "rm", NULL };

static const struct field device_fields[] = {
	{ "backend", NULL, "opencl or rm", FIELD_TEXT, .role = ROLE_KEY },
	{ "device", NULL, "Its number for --device with that back end", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ "name", NULL, "Its name, which --device also takes", FIELD_TEXT },
	{ "vendor", NULL, "Who made it", FIELD_TEXT },
	{ "available", NULL, "Whether it can hold a disk", FIELD_BOOL, .role = ROLE_GAUGE },
	{ "memory_bytes", NULL, "Its memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "shares_system_memory", "IN RAM", "Whether its memory is really the host's", FIELD_BOOL,
	  .role = ROLE_GAUGE },
	{ 0 },
};

const struct command vram_devices_command = {
	.name = "vram devices",
	.summary = "List the devices that can hold a disk",
	.example = "rmtool vram devices",
	.options = OPTIONS(
		OPTION("backend", TAKES_CHOICE(backends), .help = "Only those of this back end"),
		OUTPUT_OPTIONS),
	.subject = "vram_device",
	.fields = FIELD_GROUPS(device_fields),
	.run = vram_devices,
};

static const struct command_option socket_option = {
	.name = "socket",
	TAKES_TEXT("PATH"),
	.help = "The Unix socket; by default vram.sock in this user's state folder",
};

static const struct command_option listen_option = {
	.name = "listen",
	TAKES_TEXT("HOST:PORT"),
	.help = "A TCP port instead. Whoever reaches it can read and write the disk",
};

const struct command vram_serve_command = {
	.name = "vram serve",
	.summary = "Serve GPU memory as a disk, through nbdkit",
	.details = "It prints how to attach the disk, and runs until Ctrl-C. The contents end "
		   "with it.",
	.example = "rmtool vram serve --size=1G --socket=disk.sock",
	.options = OPTIONS(
		OPTION("size", .type = OPTION_SIZE,
		       .help = "Rounded up to 64K; by default the device's memory"),
		OPTION("device", .key = 'd', TAKES_TEXT("DEVICE"), .initial = "0",
		       .help = "A number or name from vram devices"),
		OPTION("backend", TAKES_CHOICE(backends), .initial = "opencl",
		       .help = "rm needs no OpenCL, but has not run on a real GPU"),
		OPTION("headroom", .type = OPTION_SIZE, .help = "Device memory to leave to others"),
		OPTION("swap", .help = "Take all device memory at once, and lock the server's own"),
		&socket_option, &listen_option,
		OPTION("queues", .type = OPTION_INTEGER, .least = 1, .most = MAX_QUEUES,
		       .help = "Batches in flight, from 1 to 8; by default 4"),
		OPTION("staging", .help = "With OpenCL, transfer through pinned buffers"),
		OPTION("serial", .help = "One thread for each connection"),
		&untested_driver_option),
	.run = vram_serve,
};

#define COUNTER_FIELD(enumerator, name, unit, role, help) \
	{ name, NULL, help, FIELD_UNSIGNED, UNIT_##unit, ROLE_##role },

static const struct field disk_fields[] = {
	{ "socket", NULL, "Where it listens", FIELD_TEXT, .role = ROLE_KEY },
	{ "backend", NULL, "opencl or rm", FIELD_TEXT },
	{ "device_name", NULL, "The device that holds it", FIELD_TEXT },
	{ "swap", NULL, "Whether it is in swap mode", FIELD_BOOL, .role = ROLE_GAUGE },
	DISK_COUNTERS(COUNTER_FIELD){ 0 },
};

const struct command vram_stats_command = {
	.name = "vram stats",
	.summary = "Show a running disk's size, memory, operations and errors",
	.example = "rmtool vram stats --socket=disk.sock",
	.options = OPTIONS(&socket_option, &listen_option, OUTPUT_OPTIONS, &deadline_option),
	.subject = "vram",
	.fields = FIELD_GROUPS(disk_fields),
	.vertical = true,
	.run = vram_stats,
};
