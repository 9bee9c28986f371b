// SPDX-License-Identifier: MIT
/* The layout of the telemetry page under the `page-insert` fault. */
#pragma once

#include "sim/rm/core/model.h"

struct drv_page_layout drv_page_lay_out(const struct abi *abi, struct sim_page_insert insert);
/* Returns where an offset of the table's layout is on the page. It may lie past the page's end. */
size_t drv_page_place(const struct drv_page_layout *layout, size_t offset);
/*
 * Turns a section at `offset` of the table's layout into what the page holds, in place. Returns its
 * new size. `page` is what the page holds now.
 */
size_t drv_page_reshape(const struct drv_page_layout *layout, const uint8_t *page, size_t offset,
			uint8_t section[DRV_PAGE_SIZE], size_t size);
/* Fills the made-up section, if there is one, and returns its size. */
size_t drv_page_made_up_section(const struct drv_page_layout *layout, const uint8_t *page,
				size_t *place, uint8_t section[DRV_PAGE_SIZE]);
