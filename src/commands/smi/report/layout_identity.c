// SPDX-License-Identifier: MIT
/* The parts of `smi -q` that say what a GPU is, how it is set up, and where it sits. */
#include "commands/smi/report/layout.h"
#include "lib/telemetry/statuses.h"

#define RESET_BIT(bit) FROM("reset_status", YES), .value.reason = (bit), DEPRECATED_FROM(570)
/* Older GPUs answer these with zeros, which the CSV shows and the report does not. */
#define PLATFORM(column) AS("platform." column), .has_value_on = FROM_BLACKWELL

/* clang-format off */
static const struct layout_entry mig_memory[] = {
	{ "Total", "total", MIB_IN("total") },
	{ "Reserved", "reserved", MIB_IN("reserved"), SINCE(510) },
	{ "Used", "used", MIB_IN("used") },
	{ "Free", "free", MIB_IN("free") },
	{ 0 },
};

static const struct layout_entry mig_bar1[] = {
	{ "Total", "total", MIB_IN("bar1_total") },
	{ "Used", "used", MIB_IN("bar1_used") },
	{ "Free", "free", MIB_IN("bar1_free") },
	{ 0 },
};

static const struct layout_entry mig_device[] = {
	{ "Index", "index", FROM("index", NUMBER) },
	{ "GPU Instance ID", "gpu_instance_id", FROM("gpu_instance", NUMBER) },
	{ "Compute Instance ID", "compute_instance_id", FROM("compute_instance", NUMBER) },
	{ "Device Attributes", "device_attributes", CHILDREN({ "Shared", "shared", CHILDREN(
		{ "Multiprocessor count", "multiprocessor_count", FROM("multiprocessors", NUMBER) },
		{ "Copy Engine count", "copy_engine_count", FROM("copy_engines", NUMBER) },
		{ "Encoder count", "encoder_count", FROM("encoders", NUMBER) },
		{ "Decoder count", "decoder_count", FROM("decoders", NUMBER) },
		{ "OFA count", "ofa_count", FROM("ofa_engines", NUMBER) },
		{ "JPG count", "jpg_count", FROM("jpeg_decoders", NUMBER) }) }) },
	{ "ECC Errors", "ecc_error_count", CHILDREN({ "Volatile", "volatile_count", CHILDREN(
		{ "SRAM Uncorrectable", "sram_uncorrectable", FROM("sram_errors", NUMBER) }) }) },
	{ "FB Memory Usage", "fb_memory_usage", BEFORE(580), .children = mig_memory },
	{ "Shared FB Memory Usage", "fb_memory_usage", SINCE(580), .children = mig_memory },
	{ "BAR1 Memory", "bar1_memory_usage", BEFORE(580), .children = mig_bar1 },
	{ "Shared BAR1 Memory", "bar1_memory_usage", SINCE(580), .children = mig_bar1 },
	{ 0 },
};

static const struct layout_entry platform[] = {
	{ BEFORE(570), CHILDREN(
		{ "RACK Serial Number", "chassis_serial_number",
		  PLATFORM("chassis_serial_number") },
		{ "Chassis Physical Slot Number", "slot_number", PLATFORM("slot_number") },
		{ "Compute Slot Index", "tray_index", PLATFORM("tray_index") },
		{ "Node Index", "host_id", PLATFORM("host_id") }) },
	{ SINCE(570), CHILDREN(
		{ "Chassis Serial Number", "chassis_serial_number",
		  PLATFORM("chassis_serial_number") },
		{ "Slot Number", "slot_number", PLATFORM("slot_number") },
		{ "Tray Index", "tray_index", PLATFORM("tray_index") },
		{ "Host ID", "host_id", PLATFORM("host_id") }) },
	{ "Peer Type", "peer_type", PLATFORM("peer_type") },
	{ "Module Id", "module_id", AS("platform.module_id") },
	{ "GPU Fabric GUID", "gpu_fabric_guid", PLATFORM("gpu_fabric_guid"), SINCE(570) },
	{ 0 },
};

static const struct layout_entry gsp_version[] = {
	{ "GSP Firmware Version", "gsp_firmware_version", FROM("gsp_version", TEXT),
	  IN(GSP_FIRMWARE_VERSION) },
	{ 0 },
};

const struct layout_entry layout_of_identity[] = {
	{ "Product Name", "product_name", AS("name") },
	{ "Product Brand", "product_brand", FROM("brand", TEXT) },
	{ "Product Architecture", "product_architecture", FROM("architecture", TEXT), SINCE(495) },
	{ "Display Mode", "display_mode", AS("display_mode") },
	{ "Display Attached", "display_attached", AS("display_attached"), SINCE(575) },
	{ "Display Active", "display_active", AS("display_active") },
	{ "Persistence Mode", "persistence_mode", AS("persistence_mode") },
	{ "Addressing Mode", "addressing_mode", AS("addressing_mode"), SINCE(535) },
	{ "MIG Mode", "mig_mode", SINCE(450), CHILDREN(
		{ "Current", "current_mig", AS("mig.mode.current") },
		{ "Pending", "pending_mig", AS("mig.mode.pending") }) },
	{ NULL, "mig_devices", EACH(MIG_DEVICES), .if_empty = "None", SINCE(450), CHILDREN(
		{ "MIG Device", "mig_device", .children = mig_device }) },
	{ "Accounting Mode", "accounting_mode", AS("accounting.mode"), IN(ACCOUNTING) },
	{ "Accounting Mode Buffer Size", "accounting_mode_buffer_size",
	  AS("accounting.buffer_size"), IN(ACCOUNTING) },
	{ "Driver Model", "driver_model", CHILDREN(
		{ "Current", "current_dm", AS("driver_model.current") },
		{ "Pending", "pending_dm", AS("driver_model.pending") }) },
	{ "Serial Number", "serial", AS("serial") },
	{ "GPU UUID", "uuid", AS("uuid") },
	{ "GPU PDI", "pdi", FROM("pdi", TEXT), SINCE(580) },
	{ "Minor Number", "minor_number", FROM("minor", NUMBER) },
	{ "VBIOS Version", "vbios_version", AS("vbios_version") },
	{ "MultiGPU Board", "multigpu_board", FROM("multi_gpu_board", YES) },
	{ "Board ID", "board_id", FROM("board_id", LOWER_HEX) },
	{ "GPU Part Number", "gpu_part_number", FROM("part_number", TEXT), BEFORE(525) },
	{ "Board Part Number", "board_part_number", FROM("part_number", TEXT), SINCE(525) },
	{ "GPU Part Number", "gpu_part_number", FROM("gpu_part_number", TEXT), SINCE(525) },
	{ "FRU Part Number", "gpu_fru_part_number", UNREAD, SINCE(530) },
	{ "Module ID", "gpu_module_id", AS("platform.module_id"), SINCE(470), BEFORE(565) },
	{ "Platform Info", "platformInfo", SINCE(565), .children = platform },
	{ "Inforom Version", "inforom_version", CHILDREN(
		{ "Image Version", "img_version", AS("inforom.img") },
		{ "OEM Object", "oem_object", AS("inforom.oem") },
		{ "ECC Object", "ecc_object", AS("inforom.ecc") },
		{ "Power Management Object", "pwr_object", AS("inforom.pwr") }) },
	{ "Inforom BBX Object Flush", "inforom_bbx_flush", SINCE(545), BACKPORT(535, 104), CHILDREN(
		{ "Latest Timestamp", "latest_timestamp", FROM("bbx_flush_time_ms", DATE) },
		{ "Latest Duration", "latest_duration", FROM("bbx_flush_duration_us", NUMBER),
		  .suffix = " us" }) },
	{ "Inforom Time Data", "inforom_time_data", SINCE(610), CHILDREN(
		{ "Time Run", "time_run", AS("bbx.time_run") }) },
	{ "GPU Uptime", NULL, UNREAD, SINCE(620) },
	{ "GPU Operation Mode", "gpu_operation_mode", CHILDREN(
		{ "Current", "current_gom", AS("gom.current") },
		{ "Pending", "pending_gom", AS("gom.pending") }) },
	{ SINCE(470), BEFORE(550), .children = gsp_version },
	{ "GPU C2C Mode", "c2c_mode", AS("c2c.mode"), SINCE(545) },
	{ "GPU Virtualization Mode", "gpu_virtualization_mode", CHILDREN(
		{ "Virtualization Mode", "virtualization_mode", FROM("virtualization", VIRTUALIZATION) },
		{ "Host VGPU Mode", "host_vgpu_mode", FROM("host_vgpu_mode", NAMED), SINCE(435) },
		{ "vGPU Heterogeneous Mode", "vgpu_heterogeneous_mode",
		  FROM("vgpu_heterogeneous", ENABLED), SINCE(550) }) },
	{ "GPU Reset Status", "gpu_reset_status", IN(RESET_STATUS), SINCE(530), BEFORE(580), CHILDREN(
		{ "Reset Required", "reset_required", RESET_BIT(RESET_REQUIRED) },
		{ "Drain and Reset Recommended", "drain_and_reset_recommended",
		  RESET_BIT(RESET_AFTER_DRAIN) }) },
	{ "GPU Recovery Action", "gpu_recovery_action", AS("gpu_recovery_action"), IN(RESET_STATUS),
	  SINCE(565) },
	{ SINCE(550), .children = gsp_version },
	{ "IBMNPU", "ibmnpu", CHILDREN(
		{ "Relaxed Ordering Mode", "relaxed_ordering_mode", UNREAD }) },
	{ 0 },
};

const struct layout_entry layout_of_pci[] = {
	{ "Bus", "pci_bus", AS("pci.bus"), .has_bare_hex = true },
	{ "Device", "pci_device", AS("pci.device"), .has_bare_hex = true },
	{ "Domain", "pci_domain", AS("pci.domain"), .has_bare_hex = true },
	{ "Base Classcode", "pci_base_class", AS("pci.baseClass"), .has_bare_hex = true,
	  SINCE(550) },
	{ "Sub Classcode", "pci_sub_class", AS("pci.subClass"), .has_bare_hex = true, SINCE(550) },
	{ "Device Id", "pci_device_id", AS("pci.device_id"), .has_bare_hex = true },
	{ "Bus Id", "pci_bus_id", AS("pci.bus_id") },
	{ "CXL Device", NULL, UNREAD, SINCE(620) },
	{ "Sub System Id", "pci_sub_system_id", AS("pci.sub_device_id"), .has_bare_hex = true },
	{ "GPU Link Info", "pci_gpu_link_info", CHILDREN(
		{ "PCIe Generation", "pcie_gen", CHILDREN(
			{ "Max", "max_link_gen", AS("pcie.link.gen.max") },
			{ "Current", "current_link_gen", AS("pcie.link.gen.current") },
			{ "Device Current", "device_current_link_gen",
			  AS("pcie.link.gen.gpucurrent"), SINCE(525) },
			{ "Device Max", "max_device_link_gen", AS("pcie.link.gen.gpumax"),
			  SINCE(525) },
			{ "Host Max", "max_host_link_gen", AS("pcie.link.gen.hostmax"),
			  SINCE(525) }) },
		{ "Link Width", "link_widths", CHILDREN(
			{ "Max", "max_link_width", AS("pcie.link.width.max"), .suffix = "x" },
			{ "Current", "current_link_width", AS("pcie.link.width.current"),
			  .suffix = "x" }) }) },
	{ "Bridge Chip", "pci_bridge_chip", CHILDREN(
		{ "Type", "bridge_chip_type", UNREAD },
		{ "Firmware", "bridge_chip_fw", UNREAD }) },
	{ "Replays Since Reset", "replay_counter", FROM("pcie_replays", NUMBER) },
	{ "Replay Number Rollovers", "replay_rollover_counter", FROM("pcie_replay_rollovers", NUMBER) },
	{ "Tx Throughput", "tx_util", FROM("pcie_tx_kbps", NUMBER), .suffix = " KB/s" },
	{ "Rx Throughput", "rx_util", FROM("pcie_rx_kbps", NUMBER), .suffix = " KB/s" },
	{ "Atomic Caps Inbound", "atomic_caps_inbound", FROM("pcie_atomics_inbound", ATOMICS), SINCE(525),
	  BEFORE(555) },
	{ "Atomic Caps Outbound", "atomic_caps_outbound", FROM("pcie_atomics_outbound", ATOMICS), SINCE(525) },
	{ "Atomic Caps Inbound", "atomic_caps_inbound", FROM("pcie_atomics_inbound", ATOMICS), SINCE(555) },
	{ 0 },
};
/* clang-format on */
