// SPDX-License-Identifier: MIT
/* What each section of the telemetry page holds. */
#pragma once

#include "sim/rm/page/encodings.h"

struct drv_section {
	const char *member;
	const char *element; /* the constant that indexes the member, if it is an array */
	const char *poll_group; /* NULL if the kernel writes it */
	/* Returns false if the GPU has no such reading. */
	bool (*fill)(struct abi_view section, const struct drv_section_source *source);
	unsigned unstamped_branch; /* whose firmware fills the section, and leaves its stamp at 0 */
};

extern const struct drv_section drv_sections[]; /* ends with a NULL member */

/* Writes the kernel's values as drivers before 560 do: at the page's start, outside any section. */
void drv_fill_early_header(struct abi_view page, const struct drv_section_source *source);
