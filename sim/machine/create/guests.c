// SPDX-License-Identifier: MIT
/* The guests of the built-in vGPU host. The ids of the types are invented. */
#include "sim/machine/create/guests.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/scramble.h"

#define FIRST_PID 4191000

static const struct sim_vgpus with_functions = {
	.function_count = 4,
	.types = { { 1151, 6144, 8, "NVIDIA L40S-6Q" },
		   { 1153, 12288, 4, "NVIDIA L40S-12Q" },
		   { 1155, 24576, 2, "NVIDIA L40S-24Q" } },
	.guest_count = 3,
	.guests = { { 71, 1, FIRST_PID + 1, .vm_name = "render1", .driver = "580.95.05",
		      .used_mib = 9216, .percent = 42 },
		    { 72, 1, FIRST_PID + 2, true, .vm_name = "render2", .driver = "581.42",
		      .used_mib = 1024, .percent = 7 },
		    { 73, 1 } },
};

static const struct sim_vgpus mediated = {
	.types = { { 231, 2048, 8, "GRID T4-2Q" },
		   { 232, 4096, 4, "GRID T4-4Q" },
		   { 233, 8192, 2, "GRID T4-8Q" } },
	.guest_count = 3,
	.guests = { { 81, 1, FIRST_PID + 3, true, .vm_name = "desk1", .driver = "570.172.08",
		      .used_mib = 2560, .percent = 23 },
		    { 82, 1, FIRST_PID + 4, true, .vm_name = "desk2" },
		    { 83, 1 } },
};

static void make_uuid(char text[40], uint64_t seed)
{
	uint64_t words[] = { sim_scramble(seed), sim_scramble(~seed) };
	char dashed[40] = "";
	sim_append_uuid(dashed, sizeof(dashed), (const uint8_t *)words);
	text_copy(text, sizeof(dashed), dashed + 1);
}

void sim_add_guests(struct sim_gpu *gpu, bool sr_iov)
{
	gpu->virtualization = SIM_VGPU_HOST;
	gpu->vgpus = sr_iov ? with_functions : mediated;
	for (uint32_t i = 0; i < gpu->vgpus.guest_count; i++) {
		struct sim_guest *guest = &gpu->vgpus.guests[i];
		make_uuid(guest->uuid, guest->instance);
		make_uuid(guest->vm_uuid, guest->instance + 1000);
		if (!sr_iov)
			make_uuid(guest->mdev_uuid, guest->instance + 2000);
		sim_value bytes =
			guest->pid ? gpu->vgpus.types[guest->type].mib * (sim_value)MIB : 0;
		gpu->memory.used += bytes;
		gpu->memory.free -= bytes;
	}
}
