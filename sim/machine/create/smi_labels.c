// SPDX-License-Identifier: MIT
/*
 * The XML name of each label of `nvidia-smi -q`. Most are the label in lower case with underscores,
 * so only the others are listed.
 */
#include <ctype.h>
#include <strings.h>

#include "lib/base/util.h"
#include "sim/machine/create/smi.h"

/* A `*` stands for any start of the parent's name. */
static const struct {
	const char *parent, *label, *name;
} renamed[] = {
	{ "gpu", "Serial Number", "serial" },
	{ "gpu", "GPU UUID", "uuid" },
	{ "gpu", "GPU PDI", "pdi" },
	{ "gpu", "FRU Part Number", "gpu_fru_part_number" },
	{ "gpu", "Module ID", "gpu_module_id" },
	{ "gpu", "Platform Info", "platformInfo" },
	{ "gpu", "Inforom BBX Object Flush", "inforom_bbx_flush" },
	{ "gpu", "GPU C2C Mode", "c2c_mode" },
	{ "gpu", "MIG Device", "mig_devices/mig_device" },
	{ "gpu", "Conf Compute Protected Memory Usage", "cc_protected_memory_usage" },
	{ "gpu", "Workload Power Profiles", "power_profiles" },
	{ "mig_mode", "Current", "current_mig" },
	{ "mig_mode", "Pending", "pending_mig" },
	{ "driver_model", "Current", "current_dm" },
	{ "driver_model", "Pending", "pending_dm" },
	{ "gpu_operation_mode", "Current", "current_gom" },
	{ "gpu_operation_mode", "Pending", "pending_gom" },
	{ "dram_encryption_mode", "Current", "current_dram_encryption" },
	{ "dram_encryption_mode", "Pending", "pending_dram_encryption" },
	{ "ecc_mode", "Current", "current_ecc" },
	{ "ecc_mode", "Pending", "pending_ecc" },
	{ "platformInfo", "RACK Serial Number", "chassis_serial_number" },
	{ "platformInfo", "Chassis Physical Slot Number", "slot_number" },
	{ "platformInfo", "Compute Slot Index", "tray_index" },
	{ "platformInfo", "Node Index", "host_id" },
	{ "inforom_version", "Image Version", "img_version" },
	{ "inforom_version", "Power Management Object", "pwr_object" },
	{ "pci", "Base Classcode", "pci_base_class" },
	{ "pci", "Sub Classcode", "pci_sub_class" },
	{ "pci", "Device Id", "pci_device_id" },
	{ "pci", "Bus Id", "pci_bus_id" },
	{ "pci", "Sub System Id", "pci_sub_system_id" },
	{ "pci", "GPU Link Info", "pci_gpu_link_info" },
	{ "pci", "Bridge Chip", "pci_bridge_chip" },
	{ "pci", "Replays Since Reset", "replay_counter" },
	{ "pci", "Replay Number Rollovers", "replay_rollover_counter" },
	{ "pci", "Tx Throughput", "tx_util" },
	{ "pci", "Rx Throughput", "rx_util" },
	{ "pci_gpu_link_info", "PCIe Generation", "pcie_gen" },
	{ "pci_gpu_link_info", "Link Width", "link_widths" },
	{ "pcie_gen", "Max", "max_link_gen" },
	{ "pcie_gen", "Current", "current_link_gen" },
	{ "pcie_gen", "Device Max", "max_device_link_gen" },
	{ "pcie_gen", "Host Max", "max_host_link_gen" },
	{ "link_widths", "Max", "max_link_width" },
	{ "link_widths", "Current", "current_link_width" },
	{ "pci_bridge_chip", "Type", "bridge_chip_type" },
	{ "pci_bridge_chip", "Firmware", "bridge_chip_fw" },
	{ "*", "Idle", "gpu_idle" },
	{ "*", "Display Clock Setting", "display_clocks_setting" },
	{ "*", "Active Sessions", "session_count" },
	{ "*", "Instantaneous Power Draw", "instant_power_draw" },
	{ "*", "SRAM Uncorrectable SEC-DED", "sram_uncorrectable_secded" },
	{ "*", "Texture Shared", "texture_shm" },
	{ "clocks_event_reasons_counters", "SW Power Capping", "sw_power_cap" },
	{ "clocks_event_reasons_counters", "SW Thermal Slowdown", "sw_therm_slowdown" },
	{ "clocks_event_reasons_counters", "HW Thermal Slowdown", "hw_therm_slowdown" },
	{ "clocks_event_reasons_counters", "HW Power Braking", "hw_power_brake" },
	{ "utilization", "GPU", "gpu_util" },
	{ "utilization", "Memory", "memory_util" },
	{ "utilization", "Encoder", "encoder_util" },
	{ "utilization", "Decoder", "decoder_util" },
	{ "utilization", "JPEG", "jpeg_util" },
	{ "utilization", "OFA", "ofa_util" },
	{ "retired_pages", "Single Bit ECC", "multiple_single_bit_retirement/retired_count" },
	{ "retired_pages", "Double Bit ECC", "double_bit_retirement/retired_count" },
	{ "retired_pages", "Pending Page Blacklist", "pending_blacklist" },
	{ "retired_pages", "Pending", "pending_retirement" },
	{ "remapped_rows", "Correctable Error", "remapped_row_corr" },
	{ "remapped_rows", "Uncorrectable Error", "remapped_row_unc" },
	{ "remapped_rows", "Inactive Correctable Error", "remapped_row_corr_inactive" },
	{ "remapped_rows", "Inactive Uncorrectable Error", "remapped_row_unc_inactive" },
	{ "remapped_rows", "Pending", "remapped_row_pending" },
	{ "remapped_rows", "Remapping Failure Occurred", "remapped_row_failure" },
	{ "remapped_rows", "Bank Remap Availability Histogram", "row_remapper_histogram" },
	{ "temperature", "GPU Current Temp", "gpu_temp" },
	{ "temperature", "GPU T.Limit Temp", "gpu_temp_tlimit" },
	{ "temperature", "GPU Current T.Limit Temp", "gpu_temp_tlimit" },
	{ "temperature", "GPU Shutdown Temp", "gpu_temp_max_threshold" },
	{ "temperature", "GPU Slowdown Temp", "gpu_temp_slow_threshold" },
	{ "temperature", "GPU Max Operating Temp", "gpu_temp_max_gpu_threshold" },
	{ "temperature", "Memory Max Operating Temp", "gpu_temp_max_mem_threshold" },
	{ "temperature", "GPU Shutdown T.Limit Temp", "gpu_temp_max_tlimit_threshold" },
	{ "temperature", "GPU Slowdown T.Limit Temp", "gpu_temp_slow_tlimit_threshold" },
	{ "temperature", "GPU Max Operating T.Limit Temp", "gpu_temp_max_gpu_tlimit_threshold" },
	{ "temperature", "Memory Max Operating T.Limit Temp", "gpu_temp_max_mem_tlimit_threshold" },
	{ "temperature", "Memory Current Temp", "memory_temp" },
	{ "fabric", "CliqueId", "cliqueId" },
	{ "fabric", "ClusterUUID", "clusterUuid" },
	{ "mig_device", "Shared FB Memory Usage", "fb_memory_usage" },
	{ "mig_device", "Shared BAR1 Memory", "bar1_memory_usage" },
	{ "mig_device", "BAR1 Memory", "bar1_memory_usage" },
	{ "mig_device", "ECC Errors", "ecc_error_count" },
	{ "ecc_error_count", "Volatile", "volatile_count" },
	{ "process_info", "Process ID", "pid" },
	{ "process_info", "Name", "process_name" },
	{ "process_info", "Used GPU Memory", "used_memory" },
	{ "accounted_process_info", "Process ID", "pid" },
	{ "accounted_process_info", "GPU Utilization", "gpu_util" },
	{ "accounted_process_info", "Memory Utilization", "memory_util" },
	{ "supported_mem_clock", "Memory", "value" },
	{ "supported_mem_clock", "Graphics", "supported_graphics_clock" },
	{ "*clocks", "Graphics", "graphics_clock" },
	{ "*clocks", "SM", "sm_clock" },
	{ "*clocks", "Memory", "mem_clock" },
	{ "*clocks", "Video", "video_clock" },
};

/* Sections that put something before the name of each of their elements. */
static const struct {
	const char *parent, *prefix;
} prefixed[] = {
	{ "clocks_event_reasons", "clocks_event_reason_" },
	{ "clocks_throttle_reasons", "clocks_throttle_reason_" },
	{ "clocks_event_reasons_counters", "clocks_event_reasons_counters_" },
	{ "row_remapper_histogram", "row_remapper_histogram_" },
	{ "power_profiles", "power_profile_" },
};

static const char *listed_name(const char *parent, const char *label)
{
	for (size_t i = 0; i < COUNT(renamed); i++) {
		const char *wanted = renamed[i].parent;
		bool is_inside =
			*wanted == '*' ? text_ends_with(parent, wanted + 1) : same(parent, wanted);
		if (is_inside && strcasecmp(label, renamed[i].label) == 0)
			return renamed[i].name;
	}
	return NULL;
}

void smi_element_of(const char *parent, const char *label, char *name, size_t size)
{
	/* From driver 610 the labels of some thresholds end in one more word. */
	static const char added[] = " Specification";
	int length = (int)(strlen(label) - (text_ends_with(label, added) ? strlen(added) : 0));
	const struct formatted plain = formatted("%.*s", length, label);
	const char *prefix = "", *listed = listed_name(parent, plain.text);
	for (size_t i = 0; i < COUNT(prefixed); i++)
		if (same(parent, prefixed[i].parent))
			prefix = prefixed[i].prefix;
	text_format(name, size, "%s%s", prefix, listed ? listed : plain.text);
	for (char *c = name; !listed && *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '_';
}
