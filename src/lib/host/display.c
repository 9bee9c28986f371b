// SPDX-License-Identifier: MIT
#include "lib/host/display.h"

#include <string.h>

#include "lib/host/files.h"
#include "lib/host/pci.h"

struct display_search {
	struct pci_address gpu;
	const char *card;
	struct kernel_display *display;
};

static bool file_says(const char *path, const char *expected)
{
	char text[16];
	return !host_read(path, text, sizeof(text)) && strcmp(text, expected) == 0;
}

static bool look_at_connector(const char *name, void *context)
{
	const struct display_search *search = context;
	const struct formatted file = formatted("drm/%s/%s/enabled", search->card, name);
	if (text_starts_with(name, "card") &&
	    file_says(pci_path(search->gpu, file.text).text, "enabled"))
		text_copy(search->display->connector, sizeof(search->display->connector), name);
	return true;
}

static bool look_at_card(const char *name, void *context)
{
	struct display_search *search = context;
	search->card = name;
	host_list(pci_path(search->gpu, formatted("drm/%s", name).text).text, look_at_connector,
		  search);
	return true;
}

void display_read(struct pci_address gpu, struct kernel_display *out)
{
	struct display_search search = { gpu, .display = out };
	*out = (struct kernel_display){ 0 };
	out->is_held_by_drm = !host_list(pci_path(gpu, "drm").text, look_at_card, &search) &&
			      file_says("/sys/module/nvidia_drm/parameters/modeset", "Y");
	out->has_console = file_says(pci_path(gpu, "boot_vga").text, "1") &&
			   !host_access("/sys/class/graphics/fb0");
}
