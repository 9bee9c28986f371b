// SPDX-License-Identifier: MIT
/* Every command, in the order of the help. */
#pragma once

#include "command/command.h"

/* The server is built without the LOCAL ones, which must not be remote. That saves it memory. */
/* clang-format off */
#define COMMANDS(X, LOCAL) \
	X(overview) \
	X(gpu_list) X(gpu_info) X(gpu_topology) LOCAL(gpu_set) LOCAL(gpu_reset) X(nvlink_list) \
	X(mig_list) X(mig_profiles) LOCAL(mig_create) LOCAL(mig_destroy) \
	X(sample_all) X(sample_engine) X(sample_clocks) X(sample_power) X(sample_thermal) \
	X(sample_pcie) \
	X(engine_list) X(engine_info) X(engine_allocate) X(engine_start) X(engine_stop) \
	X(engine_config) \
	X(mem_stats) X(mem_alloc) X(mem_map) X(mem_unmap) X(mem_pin) X(mem_unpin) X(mem_info) \
	X(mem_write) X(mem_read) X(mem_list) X(mem_free) X(mem_bandwidth) \
	X(channel_list) X(channel_create) X(channel_submit) X(channel_status) X(channel_destroy) \
	X(pushbuf_asm) X(pushbuf_disasm) X(context_list) X(context_info) \
	X(nv2080_class_list) X(nv2080_method_list) X(nv2080_method_call) X(nv2080_event_list) \
	X(nv2080_event_subscribe) X(nv2080_event_unsubscribe) X(nv2080_event_wait) \
	X(resserve_status) X(resserve_stop) X(reservation_list) X(reservation_create) \
	X(reservation_release)  \
	X(resserve_migrate) X(resserve_suspend) X(resserve_resume) \
	X(resman_client_list) X(resman_resource_list) X(resman_heap_info) X(script) X(holder) \
	X(vram_devices) X(vram_serve) X(vram_stats) \
	X(health) X(xid_list) X(xid_explain) \
	X(gsp_rpc_stats) X(gsp_doorbell) X(gsp_firmware) X(gsp_wpr) X(vgpu_list) X(vgpu_info) \
	X(process_list) LOCAL(top) \
	LOCAL(cudasw_run) X(cudasw_context_list) X(cudasw_module_list) \
	X(cudasw_stream_list) X(cudasw_event_list) LOCAL(profile) \
	LOCAL(energy) LOCAL(smi) \
	X(serve) X(relay) \
	LOCAL(fleet_status) LOCAL(policy_check) LOCAL(policy_run) \
	LOCAL(selftest) LOCAL(record) LOCAL(sim_run) LOCAL(sim_list) \
	LOCAL(sim_fault) LOCAL(sim_faults) LOCAL(sim_stats)
/* clang-format on */
#define ALL_COMMANDS(X) COMMANDS(X, X)

#define DECLARE_COMMAND(name) extern const struct command name##_command;
ALL_COMMANDS(DECLARE_COMMAND)
