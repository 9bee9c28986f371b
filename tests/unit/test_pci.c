// SPDX-License-Identifier: MIT
#include "unit.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/host/pci.h"

/* `route` lists the bridges from the root down and then the function, separated by spaces. */
static struct pci_function placed(int numa_node, const char *root, const char *route)
{
	struct pci_function function = { .numa_node = numa_node };
	char words[128];
	char *rest = NULL;
	text_copy(function.root, sizeof(function.root), root);
	text_copy(words, sizeof(words), route);
	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
		assert_true(parse_pci_address(word, &function.bridges[function.bridge_count++]));
	function.address = function.bridges[--function.bridge_count];
	return function;
}

static void assert_relation(struct pci_function a, struct pci_function b, const char *relation)
{
	assert_string_equal(pci_relation(&a, &b), relation);
	assert_string_equal(pci_relation(&b, &a), relation);
}

TEST(ports_of_one_switch_are_pix)
{
	assert_relation(placed(0, "pci0000:00", "00:01.0 01:00.0 02:00.0 03:00.0"),
			placed(0, "pci0000:00", "00:01.0 01:00.0 02:08.0 04:00.0"), "PIX");
}

TEST(functions_of_one_card_are_pix)
{
	assert_relation(placed(0, "pci0000:00", "00:01.0 01:00.0"),
			placed(0, "pci0000:00", "00:01.0 01:00.1"), "PIX");
}

TEST(a_second_switch_on_either_side_is_pxb)
{
	assert_relation(placed(0, "pci0000:00", "00:01.0 01:00.0 02:00.0 03:00.0"),
			placed(0, "pci0000:00", "00:01.0 01:00.0 02:08.0 04:00.0 05:00.0 06:00.0"),
			"PXB");
}

TEST(ports_of_one_host_bridge_are_phb)
{
	assert_relation(placed(0, "pci0000:00", "00:01.0 01:00.0"),
			placed(0, "pci0000:00", "00:01.1 02:00.0"), "PHB");
	assert_relation(placed(-1, "pci0000:00", "00:04.0"), placed(-1, "pci0000:00", "00:05.0"),
			"PHB");
}

TEST(numa_nodes_tell_node_from_sys)
{
	struct pci_function first = placed(0, "pci0000:00", "00:01.0 01:00.0");
	assert_relation(first, placed(0, "pci0000:40", "40:01.0 41:00.0"), "NODE");
	assert_relation(first, placed(0, "pci0001:00", "1:00:01.0 1:01:00.0"), "NODE");
	assert_relation(first, placed(1, "pci0000:80", "80:01.0 81:00.0"), "SYS");
}

TEST(unknown_roots_are_not_one_root)
{
	assert_relation(placed(0, "", "01:00.0"), placed(0, "", "02:00.0"), "NODE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ports_of_one_switch_are_pix),
		cmocka_unit_test(functions_of_one_card_are_pix),
		cmocka_unit_test(a_second_switch_on_either_side_is_pxb),
		cmocka_unit_test(ports_of_one_host_bridge_are_phb),
		cmocka_unit_test(numa_nodes_tell_node_from_sys),
		cmocka_unit_test(unknown_roots_are_not_one_root),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
