// SPDX-License-Identifier: MIT
/* The names of calls and statuses in faults, which are those of the driver's headers. */
#include <string.h>
#include <strings.h>

#include "lib/base/abi.h"
#include "lib/base/util.h"
#include "lib/base/value.h"
#include "sim/machine/drivers.h"
#include "sim/machine/failure.h"
#include "sim/machine/rm_errors.h"

extern const struct abi_tables sim_abi_tables;

/* Whether any driver has the name, so that one fault can be tried on all of them. */
static bool is_known(const struct abi_list *list, struct text_nearest *nearest)
{
	const struct abi *abi = &sim_abi_tables.drivers[0];
	for (size_t i = 0; i < list->count; i++) {
		const void *entry = (const char *)list->entries + i * list->entry_size;
		const char *name = abi_text(abi, ((const struct abi_key *)entry)->name);
		if (!strcmp(name, nearest->typed))
			return true;
		text_nearest_offer(nearest, name);
	}
	return false;
}

int sim_rm_call_parse(const struct sim_machine *machine, const char *name, struct sim_rm_call *call,
		      struct rmt_error *err)
{
	const struct abi *abi = sim_played_abi(machine);
	const struct abi_escape *escape = abi_escape(abi, name);
	const struct abi_class *class = abi_class(abi, name);
	const struct abi_control *control = abi_control(abi, name);
	struct text_nearest nearest = { .typed = name };
	if (escape)
		*call = (struct sim_rm_call){ SIM_RM_ESCAPE, escape->nr };
	else if (class)
		*call = (struct sim_rm_call){ SIM_RM_CLASS, class->id };
	else if (control)
		*call = (struct sim_rm_call){ SIM_RM_CONTROL, control->id };
	else if (is_known(&sim_abi_tables.escapes, &nearest) ||
		 is_known(&sim_abi_tables.classes, &nearest) ||
		 is_known(&sim_abi_tables.controls, &nearest))
		*call = (struct sim_rm_call){ SIM_RM_NOTHING };
	else
		return sim_refuse_name("driver call", &nearest,
				       "give a control, a class or an escape by NVIDIA's name",
				       err);
	return 0;
}

int sim_rm_status_parse(const struct sim_machine *machine, const char *text, uint32_t *code,
			struct rmt_error *err)
{
	uint64_t number = 0;
	bool known = text_starts_with(text, "NV_ERR_")
			     ? abi_find_const(sim_played_abi(machine), text, &number)
			     : parse_integer(text, &number, NULL) == RMT_OK;
	if (!known || !number || number > UINT32_MAX)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"a fault's code must be a status such as NV_ERR_TIMEOUT, or a "
				"32-bit number other than 0, not '%s'",
				text);
	*code = (uint32_t)number;
	return 0;
}

/* The library is closed, so statuses are paired by their meaning. The last stands for all others.
 */
static const struct {
	const char *rm;
	uint32_t nvml;
	const char *printed;
} statuses[] = {
	{ "NV_OK", 0, "Success" },
	{ "NV_ERR_INVALID_ARGUMENT", 2, "Invalid Argument" },
	{ "NV_ERR_NOT_SUPPORTED", 3, "Not Supported" },
	{ "NV_ERR_INSUFFICIENT_PERMISSIONS", 4, "Insufficient Permissions" },
	{ "NV_ERR_TIMEOUT", 10, "Timeout" },
	{ "NV_ERR_RESET_REQUIRED", 16, "GPU requires reset" },
	{ "NV_ERR_INSUFFICIENT_RESOURCES", 23, "Insufficient Resources" },
	{ "NV_ERR_NOT_READY", 27, "Not Ready" },
	{ "NV_ERR_INVALID_STATE", 29, "Invalid State" },
	{ "NV_ERR_GENERIC", 999, "Unknown Error" },
};

uint32_t sim_rm_status_of(const struct sim_machine *machine, uint32_t nvml_status)
{
	size_t i = 0;
	while (i + 1 < COUNT(statuses) && statuses[i].nvml != nvml_status)
		i++;
	return (uint32_t)abi_const(sim_played_abi(machine), statuses[i].rm);
}

uint32_t sim_nvml_status_of(const struct sim_machine *machine, uint32_t rm_status)
{
	size_t i = 0;
	while (i + 1 < COUNT(statuses) && sim_rm_status_of(machine, statuses[i].nvml) != rm_status)
		i++;
	return statuses[i].nvml;
}

uint32_t sim_nvml_status_parse(const char *text)
{
	size_t i = 0;
	while (i + 1 < COUNT(statuses) && strcasecmp(statuses[i].printed, text) != 0)
		i++;
	return statuses[i].nvml;
}
