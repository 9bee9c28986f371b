// SPDX-License-Identifier: MIT
/* The layout of the telemetry page under the `page-insert` fault. Without it, nothing moves. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/rm/page/layout.h"

struct drv_page_layout drv_page_lay_out(const struct abi *abi, struct sim_page_insert insert)
{
	uint8_t bytes[DRV_PAGE_SIZE];
	struct abi_view page = abi_view(abi, abi_struct(abi, "NV00DE_SHARED_DATA"), bytes);
	struct drv_page_layout layout = { .size = page.type->size, .insert = insert };
	if (!insert.keeps_size) {
		layout.size += insert.bytes;
		return layout;
	}
	/* The row-remap section gives up its two newest counts, and the page's end the rest. */
	size_t size = 0;
	const uint8_t *counts = abi_bytes(page, "memRowRemap.info.correctableRowsInactive", &size);
	if (counts) {
		layout.cut_offset = (size_t)(counts - bytes);
		layout.cut_bytes = 2 * size;
	}
	return layout;
}

size_t drv_page_place(const struct drv_page_layout *layout, size_t offset)
{
	return offset + (offset >= layout->insert.offset ? layout->insert.bytes : 0) -
	       (offset > layout->cut_offset ? layout->cut_bytes : 0);
}

static size_t place_of_insert(const struct drv_page_layout *layout)
{
	return drv_page_place(layout, layout->insert.offset) - layout->insert.bytes;
}

/*
 * Each word is three quarters of the one that it has pushed away, so that a reader with the old
 * layout finds figures of the right kind, but wrong ones.
 */
static void make_up(const struct drv_page_layout *layout, const uint8_t *page, uint8_t *out)
{
	size_t pushed = drv_page_place(layout, layout->insert.offset);
	for (uint32_t at = 0; at < layout->insert.bytes; at += sizeof(uint32_t)) {
		uint32_t real = 0;
		if (pushed + at < layout->size)
			memcpy(&real, page + pushed + at, sizeof(real));
		uint32_t word = real < 4 ? real + 1 + at % 60 : real / 4 * 3;
		memcpy(out + at, &word, sizeof(word));
	}
}

static size_t fit(const struct drv_page_layout *layout, size_t place, size_t size)
{
	return place < layout->size ? MIN(size, layout->size - place) : 0;
}

size_t drv_page_reshape(const struct drv_page_layout *layout, const uint8_t *page, size_t offset,
			uint8_t section[DRV_PAGE_SIZE], size_t size)
{
	bool grows = layout->insert.grows && offset + size == layout->insert.offset;
	if (layout->cut_offset > offset && layout->cut_offset < offset + size) {
		size_t kept = layout->cut_offset - offset;
		size -= layout->cut_bytes;
		memmove(section + kept, section + kept + layout->cut_bytes, size - kept);
	}
	if (grows) {
		make_up(layout, page, section + size);
		size += layout->insert.bytes;
	}
	return fit(layout, drv_page_place(layout, offset), size);
}

size_t drv_page_made_up_section(const struct drv_page_layout *layout, const uint8_t *page,
				size_t *place, uint8_t section[DRV_PAGE_SIZE])
{
	if (!layout->insert.bytes || layout->insert.grows)
		return 0;
	make_up(layout, page, section);
	*place = place_of_insert(layout);
	return fit(layout, *place, layout->insert.bytes);
}
