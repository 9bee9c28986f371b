// SPDX-License-Identifier: MIT
/* Each target gives one input to a parser, and checks what must hold whatever the input was. */
#pragma once

#include "command/invocation.h"
#include "lib/base/abi.h"

/* A copy of exactly this size and a NUL, so that a sanitizer sees a read past it. */
struct input {
	char *bytes;
	size_t size;
};

typedef void fuzz_target(struct input input);

/* The seeds of NAME, and the inputs that once broke it, are in inputs/NAME/. */
#define FUZZ_TARGETS(X)    \
	X(values)          \
	X(setting)         \
	X(text)            \
	X(kernel_log)      \
	X(fault_journal)   \
	X(cgroup)          \
	X(visible_devices) \
	X(pushbuffer)      \
	X(assembly)        \
	X(control)         \
	X(recording)       \
	X(rpc_dump)        \
	X(page)            \
	X(elf)             \
	X(holder)          \
	X(operation)       \
	X(http)            \
	X(grpc)            \
	X(policy)          \
	X(relay)           \
	X(smi)             \
	X(script)          \
	X(encoder_profile) \
	X(mig_profiles)    \
	X(machine)         \
	X(sysfs_write)     \
	X(trace)

#define DECLARE_TARGET(name) fuzz_target fuzz_##name;
FUZZ_TARGETS(DECLARE_TARGET)

struct named_target {
	const char *name;
	fuzz_target *run;
};

/* Ends in a NULL name. */
extern const struct named_target fuzz_targets[];
/* Every fact of every driver. */
extern const struct abi_tables sim_abi_tables;

void run_target(const struct named_target *target, const uint8_t *bytes, size_t size);

_Noreturn void report_broken(const char *file, int line, const char *condition);
#define require(condition) ((condition) ? (void)0 : report_broken(__FILE__, __LINE__, #condition))

/* Whether it is RMT_OK. A failure must come with one printable line. */
bool succeeded(enum rmt_status status, const struct rmt_error *err);
void require_json(const char *text);
/* Writes them in every format. */
void require_printable_rows(struct invocation *call);

/* Drops whatever it is told. */
extern const struct front silent_front;
/* The path of a file that holds these bytes until the next call. */
const char *as_file(const void *bytes, size_t size);
/* Is also XDG_CONFIG_HOME, XDG_RUNTIME_DIR and RMTOOL_STATE_DIR, and is removed at exit. */
const char *scratch_folder(void);
/* Takes the first line off the input. */
char *take_first_line(struct input *input);
