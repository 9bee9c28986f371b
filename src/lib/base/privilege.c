// SPDX-License-Identifier: MIT
#include "lib/base/privilege.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static bool fetch(struct capabilities *out)
{
	*out = (struct capabilities){ .header.version = _LINUX_CAPABILITY_VERSION_3 };
	return syscall(SYS_capget, &out->header, out->sets) == 0;
}

bool is_administrator(void)
{
	struct capabilities own;
	return fetch(&own) &&
	       (own.sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN));
}

bool set_administrator(bool in_effect)
{
	struct capabilities own;
	if (!fetch(&own))
		return false;
	__u32 *effective = &own.sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective;
	*effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	*effective |= in_effect ? CAP_TO_MASK(CAP_SYS_ADMIN) : 0;
	return syscall(SYS_capset, &own.header, own.sets) == 0;
}
