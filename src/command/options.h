// SPDX-License-Identifier: MIT
/* The options that mean the same in every command. */
#pragma once

#include "command/command.h"

extern const struct command_option format_option, fields_option;
extern const struct command_option device_option, all_option, wake_option;
extern const struct command_option deadline_option, start_deadline_option, trace_option;
extern const struct command_option source_option, interval_option, count_option, engine_option;
extern const struct command_option untested_driver_option, timeout_option, expect_option;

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
