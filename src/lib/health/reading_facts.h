// SPDX-License-Identifier: MIT
/* What the checks of a GPU's readings share. */
#pragma once

#include "lib/base/util.h"
#include "lib/health/verdict.h"
#include "lib/telemetry/clock_reasons.h"

#define CHECK_THE_COOLING "check the cooling: fans, airflow and heat sink"

/* These checks put their verdict in `finding`. Those of the memory are in memory_checks.c. */
void remap_check(const struct view *view, struct finding *finding);
void wear_check(const struct view *view, struct finding *finding);
void ecc_check(const struct view *view, struct finding *finding);
void memory_temperature_check(const struct view *view, struct finding *finding);
bool has_hbm(const struct view *view);
/* The checks of the links are in link_checks.c. */
void fabric_check(const struct view *view, struct finding *finding);
void nvlinks_check(const struct view *view, struct finding *finding);
void pcie_check(const struct view *view, struct finding *finding);

/* Whether the GPU or its driver does not have the feature, as opposed to not telling of it. */
bool lacks(const struct view *view, enum rmt_field field);
/*
 * Whether all the fields have values. If not, the verdict becomes unknown, unless the GPU simply
 * does not have the feature. `what` names the fields in the finding.
 */
bool can_judge(const struct view *view, field_set fields, const char *what,
	       struct finding *finding);

static inline bool has(const struct view *view, enum rmt_field field)
{
	return view->reading.gap[field] == RMT_GAP_NONE;
}

/* Returns the field's value, or 0 if it has a gap. */
static inline int64_t value_of(const struct view *view, enum rmt_field field)
{
	return has(view, field) ? view->reading.value[field] : 0;
}

static inline const char *name_of(const struct view *view)
{
	return view->labels.gap[LABEL_NAME] ? view->gpu.name : view->labels.text[LABEL_NAME];
}

static inline bool is_readable(const struct view *view)
{
	return view->gpu.state == RMT_STATE_OK && view->gpu.index >= 0;
}

/*
 * Returns the field that says how to recover. Drivers from 565 on state an action, which includes
 * the reset status that all drivers have.
 */
static inline enum rmt_field recovery_field(const struct view *view)
{
	enum rmt_gap gap = view->reading.gap[RMT_RECOVERY_ACTION];
	bool has_none = gap == RMT_GAP_NOT_SUPPORTED || gap == RMT_GAP_NO_SOURCE;
	return has_none ? RMT_RESET_STATUS : RMT_RECOVERY_ACTION;
}

/* The P-states after P2 lower the PCIe link to save power. */
static inline bool is_in_fast_pstate(const struct view *view)
{
	return has(view, RMT_PSTATE) && value_of(view, RMT_PSTATE) <= 2;
}
