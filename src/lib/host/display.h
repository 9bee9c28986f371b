// SPDX-License-Identifier: MIT
/* How the kernel's own display code uses a GPU. A display server shows as a process instead. */
#pragma once

#include "lib/base/value.h"

struct kernel_display {
	char connector[64]; /* one that shows a picture, such as "card0-DP-1"; empty if none does */
	bool has_console; /* the firmware's frame buffer, on which the console is, lies in it */
	bool is_held_by_drm; /* nvidia_drm keeps it open, with or without a display */
};

void display_read(struct pci_address gpu, struct kernel_display *out);
