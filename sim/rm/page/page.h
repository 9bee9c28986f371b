// SPDX-License-Identifier: MIT
/* Shared by the files of the telemetry page. */
#pragma once

#include "sim/rm/internal.h"

/* page_layout.c */

struct drv_page_layout drv_page_lay_out(const struct abi *abi, struct sim_page_insert insert);
/* Where an offset of the table's layout is on the page. It may lie past the page's end. */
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

/* page_sections.c */

struct drv_section {
	const char *member;
	const char *element; /* the constant that indexes the member, if it is an array */
	const char *poll_group; /* NULL if the kernel writes it */
	/* Returns false if the GPU has no such reading. */
	bool (*fill)(struct abi_view section, const struct drv_section_source *source);
	unsigned unstamped_branch; /* whose firmware fills the section, and leaves its stamp at 0 */
};

extern const struct drv_section drv_sections[]; /* ends with a NULL member */

/* Before driver 560, what the kernel writes lies bare at the start of the page. */
void drv_fill_early_header(struct abi_view page, const struct drv_section_source *source);
