// SPDX-License-Identifier: MIT
#include "lib/objects/control_table.h"

#include <string.h>
#include <strings.h>

#include "lib/base/parts.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum rmt_status control_table_load(const struct rm *rm, const struct abi **abi,
				   struct rmt_error *err)
{
	static const struct abi_tables *_Atomic loaded;
	const struct abi_tables *tables = loaded;
	enum rmt_status status =
		tables ? RMT_OK : part_load(PART_CONTROLS, "control_tables", (void **)&tables, err);
	if (status)
		return status;
	loaded = tables;
	*abi = abi_for_version(tables, rm->abi->tag);
	return RMT_OK;
}

static const struct abi_control *next_control(const struct abi *abi,
					      const struct abi_control *after)
{
	return abi_next(abi, &abi->tables->controls, "*", after);
}

/* The two entries whose ids lie nearest to a wanted one. */
struct neighbours {
	uint32_t wanted;
	uint32_t ids[2];
	const char *names[2];
};

static uint32_t distance(uint32_t a, uint32_t b)
{
	return a > b ? a - b : b - a;
}

static void offer(struct neighbours *near, uint32_t id, const char *name)
{
	for (size_t i = 0; i < COUNT(near->ids); i++) {
		if (near->names[i] && near->ids[i] == id)
			return;
		if (near->names[i] &&
		    distance(near->ids[i], near->wanted) <= distance(id, near->wanted))
			continue;
		if (i == 0) {
			near->ids[1] = near->ids[0];
			near->names[1] = near->names[0];
		}
		near->ids[i] = id;
		near->names[i] = name;
		return;
	}
}

static enum rmt_status name_neighbours(const struct abi *abi, const char *kind,
				       const struct neighbours *near, struct rmt_error *err)
{
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "driver %s publishes no %s 0x%x; the nearest are 0x%x (%s) and 0x%x (%s)",
		    abi->tag, kind, near->wanted, near->ids[0], near->names[0], near->ids[1],
		    near->names[1]);
}

enum rmt_status control_check_class(const struct abi *abi, uint32_t class_id, struct rmt_error *err)
{
	struct neighbours near = { class_id };
	const struct abi_class *class = NULL;
	for (const struct abi_control *control = NULL; (control = next_control(abi, control));)
		if (control->id >> 16 == class_id)
			return RMT_OK;
	while ((class = abi_next(abi, &abi->tables->classes, "*", class)))
		offer(&near, class->id, abi_text(abi, class->key.name));
	return near.ids[0] == class_id ? RMT_OK : name_neighbours(abi, "class", &near, err);
}

static enum rmt_status find_by_id(const struct abi *abi, uint32_t id,
				  const struct abi_control **out, struct rmt_error *err)
{
	struct neighbours near = { id };
	*out = abi_control_by_id(abi, id);
	if (*out)
		return RMT_OK;
	if (control_check_class(abi, id >> 16, err))
		return RMT_ERR_NOT_SUPPORTED;
	for (const struct abi_control *control = NULL; (control = next_control(abi, control));)
		offer(&near, control->id, abi_text(abi, control->key.name));
	return name_neighbours(abi, "control", &near, err);
}

/* Its whole name if `typed` is one, else the part after NV2080_CTRL_CMD_ or its like. */
static const char *spelt_like(const char *typed, const struct abi *abi,
			      const struct abi_control *control)
{
	const char *name = abi_text(abi, control->key.name);
	const char *rest = strstr(name, "_CTRL_");
	if (!rest || strcasestr(typed, "_CTRL_"))
		return name;
	rest += strlen("_CTRL_");
	return rest + (text_starts_with(rest, "CMD_") ? strlen("CMD_") : 0);
}

enum rmt_status control_find(const struct abi *abi, const char *text,
			     const struct abi_control **out, struct rmt_error *err)
{
	uint64_t id = 0;
	if (parse_integer(text, &id, NULL) == RMT_OK && id <= UINT32_MAX)
		return find_by_id(abi, id, out, err);
	*out = abi_control(abi, text);
	if (*out)
		return RMT_OK;
	for (const struct abi_control *control = NULL; (control = next_control(abi, control));) {
		if (strcasecmp(spelt_like(text, abi, control), text) != 0)
			continue;
		/* Some have two names. */
		if (*out && (*out)->id != control->id)
			return fail(err, RMT_ERR_ARGUMENT,
				    "'%.80s' could be %s or %s; give the whole name", text,
				    abi_text(abi, (*out)->key.name),
				    abi_text(abi, control->key.name));
		*out = control;
	}
	if (*out)
		return RMT_OK;
	struct text_nearest nearest = { .typed = text };
	for (const struct abi_control *control = NULL; (control = next_control(abi, control));)
		text_nearest_offer(&nearest, spelt_like(text, abi, control));
	return fail(err, RMT_ERR_NOT_SUPPORTED, "driver %s publishes no control '%.80s'%s",
		    abi->tag, text,
		    text_suggestion(&nearest, "nv2080 method list shows them").text);
}

bool control_is_a_read(const struct abi *abi, const struct abi_control *control)
{
	/* These take entries off a queue, clear what they report, or make the driver do work. */
	static const char *const acting[] = {
		"_SET_",   "_UPDATE_", "_DUMP",	 "_EVENT",	    "_NVLOG",	       "_LOG",
		"LOGGER",  "_JOURNAL", "_KMB",	 "_ERR_INFO",	    "_MMU_FAULT_INFO", "_HOTPLUG_",
		"_NVPCF_", "_TOKEN",   "_NONCE", "_UNDERFLOW_PROP",
	};
	const char *name = abi_text(abi, control->key.name);
	for (size_t i = 0; i < COUNT(acting); i++)
		if (strstr(name, acting[i]))
			return false;
	return strstr(name, "_GET_") || strstr(name, "_QUERY_") ||
	       text_ends_with(name, "_CMD_NULL");
}
