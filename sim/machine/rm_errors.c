// SPDX-License-Identifier: MIT
/* The `rm-error` fault, which names a call and a status as the driver's headers do. */
#include <string.h>

#include "base/abi.h"
#include "base/value.h"
#include "internal.h"

extern const struct abi_tables sim_abi_tables;

static const struct abi *played_abi(const struct sim_machine *machine)
{
	const struct abi *abi = abi_for_version(&sim_abi_tables, machine->driver_version);
	return abi ? abi : &sim_abi_tables.drivers[0];
}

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
	const struct abi *abi = played_abi(machine);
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
			     ? abi_find_const(played_abi(machine), text, &number)
			     : parse_integer(text, &number, NULL) == RMT_OK;
	if (!known || !number || number > UINT32_MAX)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"a fault's code must be a status such as NV_ERR_TIMEOUT, or a "
				"32-bit number other than 0, not '%s'",
				text);
	*code = (uint32_t)number;
	return 0;
}

/* Entries are never reused for another call, so readers need no lock. */
int sim_rm_error_set(struct sim_faults *faults, struct sim_rm_call call, uint32_t gpu,
		     uint32_t code, struct rmt_error *err)
{
	uint32_t count = faults->rm_error_count;
	struct sim_rm_error *error = faults->rm_errors, *end = error + count;
	while (error < end && (error->call.kind != call.kind || error->call.number != call.number ||
			       error->gpu != gpu))
		error++;
	if (error < end) {
		error->code = code;
		return 0;
	}
	if (count == SIM_MAX_RM_ERRORS)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"at most %d driver calls can be made to fail in one run",
				SIM_MAX_RM_ERRORS);
	error->call = call;
	error->gpu = gpu;
	error->code = code;
	faults->rm_error_count = count + 1;
	return 0;
}
