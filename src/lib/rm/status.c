// SPDX-License-Identifier: MIT
/* RM's status codes, in words. */
#include <string.h>

#include "lib/base/util.h"
#include "lib/rm/driver.h"

static const struct {
	const char *name;
	enum rmt_status status;
	const char *cause;
} causes[] = {
	{ "NV_ERR_NOT_SUPPORTED", RMT_ERR_NOT_SUPPORTED, "this GPU or driver does not support it" },
	{ "NV_ERR_INVALID_CLASS", RMT_ERR_NOT_SUPPORTED, "this GPU has no such class" },
	{ "NV_ERR_TEST_ONLY_CODE_NOT_ENABLED", RMT_ERR_NOT_SUPPORTED,
	  "this driver keeps it for its own tests" },
	{ "NV_ERR_INSUFFICIENT_PERMISSIONS", RMT_ERR_NO_PERMISSION,
	  "the driver denies it to this user; it may need CAP_SYS_ADMIN" },
	{ "NV_ERR_GPU_IS_LOST", RMT_ERR_GPU_LOST,
	  "the GPU has fallen off the bus; look for Xid 79 in the kernel log" },
	{ "NV_ERR_CARD_NOT_PRESENT", RMT_ERR_GPU_LOST,
	  "the GPU is gone; look for NVRM in the kernel log" },
	{ "NV_ERR_RESET_REQUIRED", RMT_ERR_GPU_LOST, "the GPU needs a reset" },
	{ "NV_ERR_GPU_IN_FULLCHIP_RESET", RMT_ERR_GPU_LOST, "the GPU is being reset; try again" },
	{ "NV_ERR_TIMEOUT", RMT_ERR_TIMEOUT,
	  "the GPU did not answer the driver; look for Xid 119 in the kernel log" },
	{ "NV_ERR_NO_MEMORY", RMT_ERR_FAILED, "out of memory" },
	{ "NV_ERR_INSUFFICIENT_RESOURCES", RMT_ERR_FAILED, "the GPU has none left" },
	{ "NV_ERR_INVALID_ARGUMENT", RMT_ERR_FAILED, "the driver rejects a parameter or its size" },
};

const char *rm_status_name(const struct abi *abi, uint32_t code)
{
	const char *name = code ? abi_const_name(abi, "NV_ERR_*", code) : "NV_OK";
	return name ? name : "an unknown status";
}

enum rmt_status rm_refusal(struct rmt_error *err, const struct abi *abi, uint32_t code,
			   const char *subject)
{
	const char *name = rm_status_name(abi, code);
	const char *cause = "the driver refused";
	enum rmt_status status = RMT_ERR_FAILED;
	for (size_t i = 0; i < COUNT(causes); i++) {
		if (strcmp(name, causes[i].name) == 0) {
			cause = causes[i].cause;
			status = causes[i].status;
		}
	}
	return fail_with_code(err, status, code, "%s failed: %s (%s)", subject, cause, name);
}

bool rm_refused_with(const struct rm *rm, const struct rmt_error *err, const char *status_name)
{
	return err->code && err->code == abi_const(rm->abi, status_name);
}
