// SPDX-License-Identifier: MIT
/* The head of `smi -q`, the order of a GPU's parts, and the fabric and processes. */
#include "commands/smi/report/layout.h"

#define GOES_IN_CUDA_14(successor) \
	.suffix = " [Deprecated; will be removed in CUDA 14.0. Use " successor " instead]"
#define REPLACED_BY(element, successor)                                                          \
	.xml_comment = element " is deprecated and will be removed in CUDA 14.0; use " successor \
			       " instead"

/* clang-format off */
const struct layout_entry layout_of_head[] = {
	{ "Timestamp", "timestamp", FROM("time", TEXT) },
	{ "Driver Version", "driver_version", FROM("driver_version", TEXT), BEFORE(610) },
	{ "CUDA Version", "cuda_version", FROM("cuda_version", TEXT), BEFORE(610) },
	{ SINCE(610), CHILDREN(
		{ "Driver Version", NULL, FROM("driver_version", TEXT), GOES_IN_CUDA_14("KMD Version") },
		{ "CUDA Version", NULL, FROM("cuda_version", TEXT), GOES_IN_CUDA_14("CUDA UMD Version") },
		{ NULL, "driver_version", FROM("driver_version", TEXT),
		  REPLACED_BY("driver_version", "kmd_version") },
		{ NULL, "cuda_version", FROM("cuda_version", TEXT),
		  REPLACED_BY("cuda_version", "cuda_umd_version") },
		{ "KMD Version", "kmd_version", FROM("driver_version", TEXT) },
		{ "CUDA UMD Version", "cuda_umd_version", FROM("cuda_version", TEXT) }) },
	{ "Attached GPUs", "attached_gpus", FROM("count", NUMBER), .follows_blank_line = true },
	{ 0 },
};

static const struct layout_entry fabric[] = {
	{ "State", "state", AS("fabric.state") },
	{ "Status", "status", AS("fabric.status") },
	{ "CliqueId", "cliqueId", AS("fabric.cliqueId"), SINCE(550) },
	{ "ClusterUUID", "clusterUuid", AS("fabric.clusterUuid"), SINCE(550) },
	{ "Health", "health", SINCE(550), CHILDREN(
		{ "Summary", "summary", AS("fabric.health.summary"), SINCE(580) },
		{ "Bandwidth", "bandwidth", AS("fabric.health.bandwidth") },
		{ "Route Recovery in progress", "route_recovery_in_progress",
		  AS("fabric.health.route_recovery_in_progress"), SINCE(570) },
		{ "Route Unhealthy", "route_unhealthy", AS("fabric.health.route_unhealthy"),
		  SINCE(570) },
		{ "Access Timeout Recovery", "access_timeout_recovery",
		  AS("fabric.health.access_timeout_recovery"), SINCE(570) },
		{ "Incorrect Configuration", "incorrect_configuration",
		  AS("fabric.health.incorrect_configuration"), SINCE(580) },
		{ "Partition Assigned", "partition_assigned",
		  AS("fabric.health.partition_assigned"), SINCE(595), BACKPORT(580, 126) },
		{ "Global Fabric Manager State", "gfm_state", UNREAD, SINCE(615) }) },
	{ "Cliques", "cliques", UNREAD, SINCE(615) },
	{ 0 },
};

static const struct layout_entry process[] = {
	{ "GPU instance ID", "gpu_instance_id", FROM("gpu_instance", NUMBER) },
	{ "Compute instance ID", "compute_instance_id", FROM("compute_instance", NUMBER) },
	{ "Process ID", "pid", FROM("pid", NUMBER) },
	{ .is_indented = true, CHILDREN(
		{ "Type", "type", FROM("type", TEXT) },
		{ "Name", "process_name", FROM("name_or_nothing", TEXT) },
		{ "Used GPU Memory", "used_memory", MIB_IN("used") }) },
	{ 0 },
};

static const struct layout_entry accounted_process[] = {
	{ "Process ID", "pid", FROM("pid", NUMBER) },
	{ .is_indented = true, CHILDREN(
		{ "GPU Utilization", "gpu_util", FROM("gpu_percent", NUMBER), .suffix = " %" },
		{ "Memory Utilization", "memory_util", FROM("memory_percent", NUMBER),
		  .suffix = " %" },
		{ "Max memory usage", "max_memory_usage", MIB_IN("used") },
		{ "Time", "time", FROM("duration", NUMBER), .suffix = " ms" },
		{ "Is Running", "is_running", FROM("is_running", NUMBER) }) },
	{ 0 },
};

const struct layout_entry layout_of_gpu[] = {
	{ .children = layout_of_identity },
	{ "PCI", "pci", .children = layout_of_pci },
	{ "Fan Speed", "fan_speed", AS("fan.speed") },
	{ IN(PERFORMANCE), .children = layout_of_performance },
	{ .children = layout_of_load },
	{ .children = layout_of_errors },
	{ .children = layout_of_temperatures },
	{ .children = layout_of_power },
	{ IN(CLOCK), .children = layout_of_clocks },
	{ "Voltage", "voltage", IN(VOLTAGE), SINCE(470), BEFORE(580), CHILDREN(
		{ "Graphics", "graphics_volt", UNREAD, DEPRECATED_FROM(575) }) },
	{ "Voltage", NULL, ONLY_IN(VOLTAGE), SINCE(580), CHILDREN(
		{ "Graphics", NULL, UNREAD, DEPRECATED_FROM(575) }) },
	{ "Fabric", "fabric", SINCE(525), .children = fabric },
	{ "Supported Clocks", "supported_clocks", ONLY_IN(SUPPORTED_CLOCKS), EACH(MEMORY_CLOCKS),
	  CHILDREN({ NULL, "supported_mem_clock", CHILDREN(
		{ "Memory", "value", FROM("clock", NUMBER), .suffix = " MHz" },
		{ EACH(GRAPHICS_CLOCKS), .is_indented = true, CHILDREN(
			{ "Graphics", "supported_graphics_clock", FROM("clock", NUMBER),
			  .suffix = " MHz" }) }) }) },
	{ "Processes", "processes", IN(PIDS), EACH(PROCESSES), CHILDREN(
		{ NULL, "process_info", .keeps_narrow_labels = true, .children = process }) },
	{ "Accounted Processes", "accounted_processes", ONLY_IN(ACCOUNTING), EACH(ACCOUNTED),
	  CHILDREN({ NULL, "accounted_process_info", .children = accounted_process }) },
	{ "Capabilities", "capabilities", SINCE(555), CHILDREN(
		{ "EGM", "egm", FROM("egm_enabled", LOWER_ENABLED) }) },
	{ 0 },
};
/* clang-format on */
