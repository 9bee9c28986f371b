// SPDX-License-Identifier: MIT
/* The seccomp filter that sends the system calls of call_handlers to the supervisor. */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sim/supervisor/attributes.h"
#include "sim/supervisor/calls.h"
#include "sim/supervisor/filter.h"
#include "sim/supervisor/kmsg.h"

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#else
#error "the simulator runs on x86-64 and aarch64"
#endif

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

#define DRIVER_IOCTL_TYPE 'F'
/* The low half, since both machines are little-endian. */
#define ARGUMENT(n) offsetof(struct seccomp_data, args[n])

struct program {
	struct sock_filter code[192];
	unsigned short length;
};

static void emit(struct program *program, uint16_t code, uint32_t operand, uint8_t skip_if_true,
		 uint8_t skip_if_false)
{
	program->code[program->length++] =
		(struct sock_filter){ code, skip_if_true, skip_if_false, operand };
}

static void load(struct program *program, uint32_t offset)
{
	emit(program, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void finish(struct program *program, uint32_t action)
{
	emit(program, BPF_RET | BPF_K, action, 0, 0);
}

static void allow_unless_equal(struct program *program, uint32_t value)
{
	emit(program, BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0);
	finish(program, SECCOMP_RET_ALLOW);
}

static void allow_unless_masked(struct program *program, uint32_t offset, uint32_t mask,
				uint32_t value)
{
	load(program, offset);
	emit(program, BPF_ALU | BPF_AND | BPF_K, mask, 0, 0);
	allow_unless_equal(program, value);
}

static void add_handler(struct program *program, const struct call_handler *handler)
{
	unsigned short test = program->length;
	emit(program, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)handler->number, 0, 0);
	switch (handler->filter) {
	case FILTER_DRIVER_IOCTL:
		load(program, ARGUMENT(1));
		emit(program, BPF_ALU | BPF_AND | BPF_K, 0xff00, 0, 0);
		/* UVM's requests have no type. */
		emit(program, BPF_JMP | BPF_JEQ | BPF_K, 0, 2, 0);
		allow_unless_equal(program, DRIVER_IOCTL_TYPE << 8);
		break;
	case FILTER_FILE_MAPPING:
		allow_unless_masked(program, ARGUMENT(3), MAP_ANONYMOUS, 0);
		break;
	case FILTER_SEEK_TO_AN_END:
		allow_unless_masked(program, ARGUMENT(1), UINT32_MAX, 0);
		load(program, ARGUMENT(2));
		emit(program, BPF_JMP | BPF_JEQ | BPF_K, SEEK_CUR, 0, 1);
		finish(program, SECCOMP_RET_ALLOW);
		break;
	case FILTER_KMSG_FD:
		allow_unless_masked(program, ARGUMENT(0), ~(uint32_t)(KMSG_FDS - 1), FIRST_KMSG_FD);
		break;
	case FILTER_SHORT_WRITE:
		allow_unless_masked(program, ARGUMENT(2), ~(uint32_t)(SHORT_WRITE_BYTES - 1), 0);
		break;
	case FILTER_ALL:
		break;
	}
	finish(program, SECCOMP_RET_USER_NOTIF);
	program->code[test].jf = (uint8_t)(program->length - test - 1);
}

int filter_install(bool admin)
{
	struct program program = { 0 };
	load(&program, offsetof(struct seccomp_data, arch));
	allow_unless_equal(&program, NATIVE_ARCH);
	load(&program, offsetof(struct seccomp_data, nr));
	for (const struct call_handler *handler = call_handlers; handler->answer; handler++)
		if (admin || handler->filter != FILTER_SHORT_WRITE)
			add_handler(&program, handler);
	finish(&program, SECCOMP_RET_ALLOW);

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -errno;
	struct sock_fprog filter = { .len = program.length, .filter = program.code };
	unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	/* From Linux 5.19 only a fatal signal ends a held call, which is nearer to a real hang. */
	long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &filter);
	if (listener < 0 && errno == EINVAL)
		listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
	return listener < 0 ? -errno : (int)listener;
}
