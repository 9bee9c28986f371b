// SPDX-License-Identifier: MIT
/*
 * The words for the fields that hold a code, as `names` of struct field takes them. Where
 * nvidia-smi has words for the same code, these are its words, and `smi` prints them too.
 */
#pragma once

extern const char *const pstate_names[];
extern const char *const compute_mode_names[];
extern const char *const recovery_action_names[];
extern const char *const reset_status_names[];
extern const char *const repair_status_names[];
extern const char *const addressing_mode_names[];
extern const char *const host_vgpu_mode_names[];
extern const char *const peer_type_names[];
extern const char *const atomic_operation_names[];
extern const char *const fabric_state_names[];
extern const char *const fabric_status_names[];
extern const char *const fabric_health_names[];
extern const char *const fabric_misconfiguration_names[];
