// SPDX-License-Identifier: MIT
/*
 * Every label: a text that describes a GPU, and is read once each time that the GPU is opened.
 *
 *	LABEL(enumerator, name, kind, privacy, section, reader of RM, reader of NVML, help)
 *
 * The kind is IDENTITY, which every row about a GPU has; BASIC; or DETAIL, which only `gpu info`
 * and `smi` show. A PRIVATE text tells one board or machine from another, so self-tests leave it
 * out. The readers are functions of labels/rm_labels.c and of telemetry/details/nvml_labels.c, or
 * NULL. One call of a reader sets all the labels that name it.
 *
 * A file defines LABEL, and then includes this table, which undefines it again.
 */
/* clang-format off */
LABEL(UUID, "uuid", IDENTITY, PRIVATE, GPU, read_uuid, read_uuid, "The GPU's lasting identity")
LABEL(NAME, "name", IDENTITY, PUBLIC, GPU, read_name, read_name, "Product name")
LABEL(VBIOS, "vbios_version", BASIC, PUBLIC, FIRMWARE, read_vbios, read_vbios,
	"Version of the video BIOS")
LABEL(SERIAL, "serial", BASIC, PRIVATE, BOARD, read_board, read_serial,
	"Serial number of the board")
LABEL(PART_NUMBER, "part_number", BASIC, PUBLIC, BOARD, read_board, read_part_number,
	"Part number of the board")
LABEL(ARCHITECTURE, "architecture", BASIC, PUBLIC, GPU, read_architecture, read_architecture,
	"Chip family, such as Hopper")
LABEL(VIRTUALIZATION, "virtualization", BASIC, PUBLIC, MODES, read_virtualization,
	read_virtualization, "none, pass_through, vgpu_guest, vgpu_host or vsga_host")

LABEL(BRAND, "brand", DETAIL, PUBLIC, GPU, NULL, read_brand, "Product line, such as GeForce")
LABEL(CUDA_VERSION, "cuda_version", DETAIL, PUBLIC, GPU, NULL, read_cuda_version,
	"Newest version of CUDA that the driver runs")
LABEL(NVML_VERSION, "nvml_version", DETAIL, PUBLIC, GPU, NULL, read_nvml_version,
	"Version of the installed NVML")
LABEL(GPU_PART_NUMBER, "gpu_part_number", DETAIL, PUBLIC, BOARD, read_chip, NULL,
	"Part number of the chip")
LABEL(PDI, "pdi", DETAIL, PRIVATE, BOARD, NULL, read_pdi, "The chip's own 64-bit identifier")
LABEL(CHASSIS_SERIAL, "chassis_serial", DETAIL, PRIVATE, BOARD, NULL, read_platform,
	"Serial number of the rack; empty outside one")
LABEL(HOSTNAME, "gpu_hostname", DETAIL, PRIVATE, BOARD, NULL, read_hostname,
	"The host's name, if somebody has stored it in the GPU")
LABEL(GSP_VERSION, "gsp_version", DETAIL, PUBLIC, FIRMWARE, read_gsp, read_gsp,
	"Version of the firmware that the GSP runs")
LABEL(INFOROM_IMAGE, "inforom_image_version", DETAIL, PUBLIC, FIRMWARE, read_inforom, read_inforom,
	"Version of the InfoROM, the flash memory with the board's settings and error history")
LABEL(INFOROM_OEM, "inforom_oem_version", DETAIL, PUBLIC, FIRMWARE, read_oem_object,
	read_oem_object, "Version of its object that describes the board")
LABEL(INFOROM_ECC, "inforom_ecc_version", DETAIL, PUBLIC, FIRMWARE, read_ecc_object,
	read_ecc_object, "Version of its object that records memory errors")
LABEL(INFOROM_POWER, "inforom_power_version", DETAIL, PUBLIC, FIRMWARE, read_power_object,
	read_power_object, "Version of its object for power management")
LABEL(FABRIC_GUID, "fabric_guid", DETAIL, PRIVATE, FABRIC, NULL, read_platform,
	"The GPU's address in the NVLink fabric")
LABEL(CLUSTER_UUID, "fabric_cluster_uuid", DETAIL, PRIVATE, FABRIC, read_cluster, read_cluster,
	"The NVLink cluster that the GPU has joined")
/* clang-format on */

#undef LABEL
