// SPDX-License-Identifier: MIT
/* The options that mean the same in every command. */
#pragma once

#include "command/command.h"

extern const struct command_option format_option, fields_option;
extern const struct command_option device_option, all_option, wake_option;
extern const struct command_option deadline_option, start_deadline_option, trace_option;
extern const struct command_option source_option, interval_option, count_option, engine_option;
extern const struct command_option untested_driver_option, timeout_option, expect_option;
extern const struct command_option pod_links_option;

#define OUTPUT_OPTIONS &format_option, &fields_option
#define WAITING_OPTIONS &wake_option, &deadline_option, &start_deadline_option, &trace_option
#define GPU_OPTIONS &device_option, OUTPUT_OPTIONS, &all_option, WAITING_OPTIONS
#define READING_OPTIONS GPU_OPTIONS, &source_option
#define SAMPLE_OPTIONS &interval_option, &count_option, READING_OPTIONS

/* Checks the syntax of a list of GPUs, as --device takes it. */
enum rmt_status check_devices(const char *text, struct rmt_error *err);
/* Checks an option's value, and stores what it means as a number. */
enum rmt_status option_parse(const struct command_option *option, const char *text,
			     uint64_t *number, struct rmt_error *err);
/* Writes the choices with `separator` between them, as in "table|json|csv". */
void option_list_choices(const struct command_option *option, const char *separator, char *out,
			 size_t size);

/* Options that all commands spell alike. Each command adds its own help and limits. */
#define OUTPUT_FILE_OPTION .name = "output", .key = 'o', TAKES_TEXT("FILE")
#define INTERVAL_OPTION .name = "interval", .key = 'i', .type = OPTION_DURATION
#define SIZE_OPTION .name = "size", .key = 's', .type = OPTION_SIZE
#define PID_OPTION .name = "pid", .type = OPTION_INTEGER, .least = 1, .most = INT32_MAX
#define CLASS_OPTION                                                                \
	.name = "class", .key = 'c', .type = OPTION_INTEGER, .value_name = "CLASS", \
	.most = UINT16_MAX
