// SPDX-License-Identifier: MIT
/* The settings of a GPU, and their values as people type and read them. */
#pragma once

#include "lib/base/value.h"

/*
 * In the order in which they are changed. MIG is first, since it may reset the GPU and so drop the
 * others. The locks are last, since they cannot be read, and so cannot be undone.
 */
enum setting {
	SETTING_MIG,
	SETTING_PERSISTENCE,
	SETTING_COMPUTE_MODE,
	SETTING_POWER_LIMIT,
	SETTING_APPLICATION_CLOCKS,
	SETTING_ECC,
	SETTING_ACCOUNTING,
	SETTING_MEMORY_CLOCKS,
	SETTING_CLOCKS,
	SETTING_COUNT,
};

/* What the two numbers of a value mean. */
enum setting_form {
	FORM_SWITCH, /* 0 or 1 */
	FORM_COMPUTE_MODE, /* NVML's number for it */
	FORM_POWER, /* milliwatts */
	FORM_CLOCK_PAIR, /* the memory's and the graphics clock, in MHz */
	FORM_CLOCK_LOCK, /* the lowest and highest MHz, or NVML's two special values */
};

struct setting_facts {
	const char *name; /* in rows */
	const char *option; /* of `gpu set` */
	const char *noun; /* in messages */
	enum setting_form form;
	bool may_be_pending; /* it can wait for a reset of the GPU */
	bool needs_persistence; /* the driver drops it when the last program closes the GPU */
	bool excludes_mig; /* the whole GPU cannot be given it while MIG is on */
};

extern const struct setting_facts setting_facts[SETTING_COUNT];

/* NVML can set a lock of clocks, but not report one. */
static inline bool setting_is_readable(enum setting setting)
{
	return setting_facts[setting].form != FORM_CLOCK_LOCK;
}

struct setting_value {
	unsigned first, second;
	bool is_default; /* the numbers are then 0, until a GPU has told its default */
};

static inline bool setting_values_match(struct setting_value a, struct setting_value b)
{
	return a.first == b.first && a.second == b.second;
}

/* Checks only the spelling, and touches no GPU. Every setting takes "default". */
enum rmt_status setting_parse(enum setting setting, const char *text, struct setting_value *out,
			      struct rmt_error *err);
/* Spells a value so that setting_parse() takes it, as in "500 W". */
struct value_text setting_text(enum setting setting, struct setting_value value);
/* Spells one end of a lock, as "1200", "tdp" or "unlimited". */
struct value_text clock_limit_text(unsigned limit);
/* Whether an end of a lock is a number of MHz, and not one of NVML's special values. */
bool clock_limit_is_number(unsigned limit);
