// SPDX-License-Identifier: MIT
/* Details for a GPU whose description does not give them. */
#include "sim/machine/create/details.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/scramble.h"

#define IDLE_MEMORY_MHZ 405 /* of GDDR */
#define WIDEST_GDDR_BUS 512
#define ATOMICS_TO_64_BITS 0x3f
#define BBX_FLUSH_US INT64_C(1767225600250000) /* the same in every run, early in 2026 */

/* From captures of the same board where there is one, and else after those of its family. */
static const struct board {
	uint16_t device_id;
	const char *sku, *inforom_image, *inforom_oem, *inforom_ecc;
	int application_mhz; /* the default graphics clock, or 0 */
	int second_memory_mhz; /* of HBM, or 0 */
	int target_celsius; /* or 0 */
} boards[] = {
	{ 0x1eb8, "895", "G183.0200.00.02", "1.1", "5.0", 585 },
	{ 0x20b2, "895", "G506.0212.00.01", "2.0", "6.16", 1275 },
	{ 0x20f1, "883", "1001.0200.00.04", "2.0", "6.16", 765 },
	{ 0x2330, "885", "G520.0200.00.05", "2.1", "7.16", 1980, 1593 },
	{ 0x26b9, "896", "G133.0242.00.03", "2.1", "6.16", 2520 },
	{ 0x2901, "886", "G525.0220.00.03", "2.1", "7.16", 1965, 3402 },
	{ 0x2684, "301", "G002.0000.00.03", "2.0", "", .target_celsius = 84 },
	{ 0x2860, "775", "G002.0000.00.03", "2.0", "", .target_celsius = 75 },
	{ 0x2b85, "300", "G005.0000.98.01", "2.1", "" },
	{ 0x2e12, "275", "", "", "", 2418 },
	{ 0, "", "", "", "" },
};

static const struct board *board_of(const struct sim_gpu *gpu)
{
	const struct board *board = boards;
	while (board->device_id && board->device_id != gpu->device_id)
		board++;
	return board;
}

static int64_t lowest_graphics_mhz(const struct sim_gpu *gpu)
{
	if (gpu->chip.architecture >= SIM_BLACKWELL)
		return gpu->data_center ? 120 : 180;
	if (gpu->chip.architecture == SIM_HOPPER)
		return 345;
	return gpu->chip.architecture == SIM_TURING ? 300 : 210;
}

/* The steps are 15 MHz, and from Blackwell 7.5 MHz. */
static void list_clocks(struct sim_gpu *gpu, int64_t memory_mhz, int64_t highest_mhz)
{
	struct sim_clock_list *list = &gpu->supported_clocks.lists[gpu->supported_clocks.count++];
	int64_t half_mhz_step = gpu->chip.architecture >= SIM_BLACKWELL ? 15 : 30;
	list->memory_mhz = memory_mhz;
	list->graphics_mhz[list->count++] = (uint16_t)highest_mhz;
	for (int64_t step = (2 * highest_mhz - 1) / half_mhz_step;
	     step * half_mhz_step / 2 >= lowest_graphics_mhz(gpu) &&
	     list->count < SIM_MAX_GRAPHICS_CLOCKS;
	     step--)
		list->graphics_mhz[list->count++] = (uint16_t)(step * half_mhz_step / 2);
}

void sim_make_supported_clocks(struct sim_gpu *gpu)
{
	sim_value memory = gpu->max_clocks.memory_mhz, graphics = gpu->max_clocks.graphics_mhz;
	sim_value under_load = gpu->busy.clocks.memory_mhz;
	if (memory <= IDLE_MEMORY_MHZ || graphics <= 0 || graphics > UINT16_MAX)
		return;
	list_clocks(gpu, memory, graphics);
	if (board_of(gpu)->second_memory_mhz)
		list_clocks(gpu, board_of(gpu)->second_memory_mhz, graphics);
	if (gpu->chip.memory_bus_bits > WIDEST_GDDR_BUS)
		return;
	if (!gpu->data_center && under_load > IDLE_MEMORY_MHZ && under_load < memory)
		list_clocks(gpu, under_load, graphics);
	list_clocks(gpu, IDLE_MEMORY_MHZ, gpu->chip.architecture == SIM_TURING ? 645 : 405);
}

void sim_make_nvlinks(struct sim_gpu *gpu)
{
	static const struct {
		uint16_t device_id;
		uint32_t count, version, mbytes_per_s;
	} linked[] = {
		{ 0x1e81, 1, 2, 25781 }, /* RTX 2080 SUPER */
		{ 0x20b0, 12, 3, 25000 }, /* A100 SXM, with 40 and 80 GB */
		{ 0x20b2, 12, 3, 25000 }, { 0x2330, 18, 4, 26562 }, /* H100 SXM */
		{ 0x2335, 18, 4, 26562 }, /* H200 */
		{ 0x2901, 18, 5, 53125 }, /* B200 */
		{ 0x2941, 18, 5, 53125 }, /* GB200 */
		{ 0x31c2, 18, 5, 53125 }, /* GB300 */
	};
	for (size_t i = 0; i < COUNT(linked); i++) {
		if (linked[i].device_id != gpu->device_id)
			continue;
		gpu->nvlink_count = linked[i].count;
		gpu->nvlink_version = linked[i].version;
		gpu->nvlink_mbytes_per_s = linked[i].mbytes_per_s;
	}
	/* A GeForce board's link leads to a bridge, which few have. */
	for (uint32_t link = 0; gpu->data_center && link < gpu->nvlink_count; link++)
		gpu->nvlinks[link] = (struct sim_nvlink){ .active = true,
							  .peer = SIM_PEER_SWITCH,
							  .peer_link = link };
}

static void make_texts(struct sim_gpu *gpu, const struct board *board)
{
	struct sim_detail_texts *texts = &gpu->texts;
	text_format(texts->gpu_part_number, sizeof(texts->gpu_part_number), "%04X-%s-%02X",
		    gpu->device_id, board->sku, gpu->revision);
	text_copy(texts->inforom_image, sizeof(texts->inforom_image), board->inforom_image);
	text_copy(texts->inforom_objects[0], sizeof(texts->inforom_objects[0]), board->inforom_oem);
	text_copy(texts->inforom_objects[1], sizeof(texts->inforom_objects[1]), board->inforom_ecc);
}

/* What only the boards for data centres from Hopper on report. */
static void make_server_details(struct sim_gpu *gpu)
{
	struct sim_details *details = &gpu->details;
	details->module_id = 1 + gpu->index;
	details->bbx_flush_us = BBX_FLUSH_US;
	details->bbx_flush_duration_us = 93088 + 1013 * gpu->index;
	details->atomics_outbound = details->atomics_inbound = ATOMICS_TO_64_BITS;
	details->edpp_percent = 100 * SIM_FINE;
	if (gpu->chip.architecture < SIM_BLACKWELL)
		return;
	details->host_id = details->peer_is_switch = 1;
	details->fabric_guid = (sim_value)(sim_scramble((uint64_t)details->pdi) >> 1);
	details->smoothing_gap = SIM_DENIED;
}

void sim_make_details(struct sim_gpu *gpu)
{
	const struct board *board = board_of(gpu);
	struct sim_details *details = &gpu->details;
	make_texts(gpu, board);
	sim_make_supported_clocks(gpu);
	details->brand = text_starts_with(gpu->name, "NVIDIA GeForce") ? SIM_BRAND_GEFORCE
								       : SIM_BRAND_NVIDIA;
	details->addressing = sim_has(gpu->memory.total) ? SIM_ADDRESSING_HMM : SIM_ADDRESSING_ATS;
	details->display_attached = gpu->data_center || gpu->display_active == 1;
	details->pdi = (sim_value)(sim_scramble((uint64_t)gpu->device_id << 8 | gpu->index) >> 1);
	details->board_id = gpu->address.domain << 16 | gpu->address.bus << 8 | gpu->address.device;
	details->module_id = 1;
	details->on_multi_gpu_board = details->egm = details->replay_rollovers = 0;
	details->accounting = 0;
	details->accounting_buffer = SIM_ACCOUNTING_BUFFER;
	details->protected_total = details->protected_used = details->protected_free = 0;
	details->encoder = details->capture = (struct sim_sessions){ 0 };
	if (gpu->virtualization == SIM_VGPU_HOST)
		details->vgpu_heterogeneous = 0;
	if (board->target_celsius) {
		details->target_celsius = board->target_celsius;
		details->target_min_celsius = 65;
		details->target_max_celsius = gpu->gpu_max_celsius - 2;
	}
	if (board->application_mhz) {
		details->default_application_clocks =
			(struct sim_clock_pair){ board->application_mhz,
						 gpu->max_clocks.memory_mhz };
		details->application_clocks = details->default_application_clocks;
	}
	if (gpu->data_center)
		details->customer_boost_mhz = gpu->max_clocks.graphics_mhz;
	if (gpu->data_center && gpu->chip.architecture >= SIM_HOPPER)
		make_server_details(gpu);
}
