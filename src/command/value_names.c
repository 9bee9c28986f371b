// SPDX-License-Identifier: MIT
#include "command/value_names.h"

#include <stddef.h>

const char *const pstate_names[] = { "P0", "P1",  "P2",	 "P3",	"P4",  "P5",  "P6",  "P7", "P8",
				     "P9", "P10", "P11", "P12", "P13", "P14", "P15", NULL };
const char *const compute_mode_names[] = { "Default", "Exclusive_Thread", "Prohibited",
					   "Exclusive_Process", NULL };
const char *const recovery_action_names[] = { "None",	   "Reset",	      "Reboot",
					      "Drain P2P", "Drain and Reset", "Recover IMEX Domain",
					      "Bus Reset", "System Reboot",   NULL };
const char *const reset_status_names[] = { "None", "Reset", "Drain and Reset", NULL };
const char *const repair_status_names[] = { "None", "Pending", "Unrepairable", NULL };
const char *const addressing_mode_names[] = { "None", "HMM", "ATS", NULL };
const char *const host_vgpu_mode_names[] = { "Non SR-IOV", "SR-IOV", NULL };
const char *const peer_type_names[] = { "Direct Connected", "Switch Connected", NULL };
const char *const atomic_operation_names[] = { "FETCHADD_32", "FETCHADD_64", "SWAP_32", "SWAP_64",
					       "CAS_32",      "CAS_64",	     "CAS_128", NULL };
const char *const fabric_state_names[] = { "",		"Not Started", "In Progress",
					   "Completed", "Failed",      NULL };
/* clang-format off */
const char *const fabric_status_names[] = {
	"Success", "", "Invalid Argument", "Not Supported", "Insufficient Permissions", "",
	[6] = "Not Found", "Insufficient Size", "", "",
	[10] = "Timeout", "", "", "", "", "", "", "", "",
	[19] = "In use by another client", "Insufficient Memory", "", "",
	[23] = "Insufficient Resources", NULL,
};
/* clang-format on */
const char *const fabric_health_names[] = { "", "Healthy", "Unhealthy", "Limited Capacity", NULL };
const char *const fabric_misconfiguration_names[] = {
	"",
	"None",
	"Incorrect SysGuid",
	"Incorrect Chassis Serial Number",
	"No Partition",
	"Insufficient Nvlinks",
	"Incompatible GPU Firmware",
	"Invalid Location",
	"GPU State Invalid",
	"Fabric Out of Sync",
	NULL,
};
