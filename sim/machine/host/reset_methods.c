// SPDX-License-Identifier: MIT
/* The ways in which Linux can reset a GPU (pci.c). */
#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/reset_methods.h"

enum {
	RESET_FLR = 1,
	RESET_BUS
};

static const char *const reset_methods[] = { [RESET_FLR] = "flr", [RESET_BUS] = "bus" };

/* A reset of the bus needs a port above the GPU. */
static int64_t methods_of(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return sim_or(gpu->settings.reset_methods,
		      RESET_FLR + (sim_gpu_port(machine, gpu) ? 10 * RESET_BUS : 0));
}

/* Linux resets a bus only for a device that is alone on it (pci.c). */
bool host_can_reset(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	for (int64_t left = methods_of(machine, gpu); left; left /= 10)
		if (left % 10 != RESET_BUS || !gpu->state.has_second_function)
			return true;
	return false;
}

bool host_resets_bus(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return methods_of(machine, gpu) % 10 == RESET_BUS && !gpu->state.has_second_function;
}

int host_reset_method_named(const struct sim_machine *machine, const struct sim_gpu *gpu,
			    const char *name, size_t length)
{
	for (int method = sim_gpu_port(machine, gpu) ? RESET_BUS : RESET_FLR; method; method--)
		if (strlen(reset_methods[method]) == length &&
		    strncmp(name, reset_methods[method], length) == 0)
			return method;
	return 0;
}

void host_write_reset_methods(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	char text[64] = "";
	for (int64_t left = methods_of(tree->machine, gpu); left; left /= 10)
		text_append(text, sizeof(text), "%s%c", reset_methods[left % 10],
			    left < 10 ? '\n' : ' ');
	tree_print(tree, "reset_method", "%s", text);
}
