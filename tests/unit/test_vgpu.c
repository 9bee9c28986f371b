// SPDX-License-Identifier: MIT
/* Naming a virtual machine, and telling which function its guest runs on. */
#include "unit.h"

#include "lib/gpu/vgpu_guests.h"

TEST(a_machine_is_named_as_qemu_does)
{
	static const struct {
		const char *arguments, *name, *uuid;
	} cases[] = {
		{ "qemu\0-name\0web\0-uuid\0ab-cd\0", "web", "ab-cd" },
		{ "kvm\0--name\0web,debug-threads=on\0", "web", "" },
		{ "qemu\0-name\0process=x,guest=a,,b,debug-threads=on\0", "a,b", "" },
		{ "qemu\0-name\0web,\0-uuid\0", "web", "" },
		{ "qemu\0-name\0", "", "" },
		{ "dpdk\0-named\0web\0-\0", "", "" },
	};
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct vfio_file file = { 0 };
		vfio_parse_arguments(cases[i].arguments, &file);
		assert_string_equal(file.vm_name, cases[i].name);
		assert_string_equal(file.vm_uuid, cases[i].uuid);
	}
}

TEST(a_guest_is_placed_only_where_that_is_certain)
{
	static const struct vgpu_layout layout = {
		.device_count = 3,
		.devices = { { .type_id = 5, .group = "1" },
			     { .type_id = 5, .group = "2", .node = "vfio7" },
			     { .type_id = 6, .group = "3" } },
	};
	static const struct vgpu_guests guests = {
		3,
		{ { .type_id = 6, .vm_uuid = "c" },
		  { .type_id = 5, .vm_uuid = "b" },
		  { .type_id = 5, .vm_uuid = "a" } },
	};
	static const struct vfio_files hidden = { true, RMT_GAP_NO_PERMISSION };
	static const struct vfio_files seen = {
		true,
		RMT_GAP_NO_PERMISSION,
		1,
		{ { .name = "vfio7", .has_machine = true, .vm_uuid = "B" } },
	};
	assert_null(vgpu_guest_of(&guests, &layout, &hidden, &layout.devices[0]));
	assert_null(vgpu_guest_of(&guests, &layout, &hidden, &layout.devices[1]));
	assert_ptr_equal(vgpu_guest_of(&guests, &layout, &hidden, &layout.devices[2]),
			 &guests.items[0]);
	assert_ptr_equal(vgpu_guest_of(&guests, &layout, &seen, &layout.devices[1]),
			 &guests.items[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_machine_is_named_as_qemu_does),
		cmocka_unit_test(a_guest_is_placed_only_where_that_is_certain),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
