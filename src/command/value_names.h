// SPDX-License-Identifier: MIT
/*
 * The words for the fields that hold a code, as `names` of struct field takes them. Where
 * nvidia-smi has words for the same code, these are its words, and `smi` prints them too.
 */
#pragma once

extern const char *const pstate_names[],
	*const compute_mode_names[],
		*const recovery_action_names[],
			*const reset_status_names[],
				*const repair_status_names[],
					*const addressing_mode_names[],
						*const host_vgpu_mode_names[],
							*const peer_type_names[],
								*const fabric_state_names[],
									*const fabric_health_names[],
										*const fabric_misconfiguration_names
											[];
