// SPDX-License-Identifier: MIT
/* The engines and classes that a GPU has (gpu.c). */
#include <string.h>

#include "lib/base/text.h"
#include "sim/rm/objects/engines.h"

/* One that decompresses is listed under a number of its own, and answers to both (gpu.c). */
bool drv_engine_listed_type(const struct abi *abi, const struct sim_engine *engine, uint64_t *type)
{
	char name[48];
	text_format(name, sizeof(name), "NV2080_ENGINE_TYPE_COMP_DECOMP_COPY%u", engine->instance);
	return (engine->decompresses && abi_find_const(abi, name, type)) ||
	       abi_find_const(abi, engine->type_name, type);
}

bool drv_engine_has_type(const struct abi *abi, const struct sim_engine *engine, uint64_t type)
{
	uint64_t known = 0;
	return (abi_find_const(abi, engine->type_name, &known) && known == type) ||
	       (drv_engine_listed_type(abi, engine, &known) && known == type);
}

bool drv_gpu_has_class(const struct drv_call *call, const struct abi_class *class)
{
	struct sim_class classes[SIM_MAX_CLASSES];
	for (size_t i = 0, count = sim_gpu_classes(call->model->machine, call->gpu, classes);
	     i < count; i++)
		if (!strcmp(classes[i].name, abi_text(call->abi, class->key.name)))
			return classes[i].engine != SIM_ENGINE_SOFTWARE_ONLY;
	return false;
}
