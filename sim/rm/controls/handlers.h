// SPDX-License-Identifier: MIT
/* The tables of controls, one for each file of this folder. */
#pragma once

#include "sim/rm/core/call.h"

extern const struct drv_control_handler drv_settings_controls[], drv_client_controls[],
	drv_gpu_controls[], drv_bus_controls[], drv_bus_info_controls[], drv_memory_controls[],
	drv_engine_controls[], drv_nvlink_controls[], drv_process_controls[], drv_sensor_controls[],
	drv_register_controls[], drv_surface_controls[], drv_table_controls[],
	drv_channel_controls[], drv_firmware_controls[], drv_profiler_controls[],
	drv_ecc_controls[], drv_board_controls[], drv_accounting_controls[];
