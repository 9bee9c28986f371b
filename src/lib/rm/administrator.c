// SPDX-License-Identifier: MIT
#include "lib/rm/administrator.h"

enum rmt_status rm_ask_if_administrator(const struct rm *rm, bool *is_administrator,
					struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, rm, "NV0000_CTRL_CMD_SYSTEM_GET_PRIVILEGED_STATUS");
	enum rmt_status status = rm_control_send(&control, rm->client, err);
	*is_administrator =
		!status &&
		(abi_get(params, "privStatusFlags") &
		 abi_const(rm->abi, "NV0000_CTRL_SYSTEM_GET_PRIVILEGED_STATUS_PRIV_USER_FLAG"));
	return status;
}
