// SPDX-License-Identifier: MIT
/* The checks of a GPU's memory. docs/diagnose/checks.md gives the source of each limit. */
#include <inttypes.h>

#include "lib/health/reading_facts.h"
#include "lib/telemetry/statuses.h"

#define REPLACE_IT "take the GPU out of service, and have it replaced"
#define TEST_IT "run NVIDIA's field diagnostic when the GPU is free, and plan to replace it"
#define RESET_IT_LATER "reset the GPU when it is free"

enum {
	MOST_CORRECTED_ERRORS = 20000000,
	MOST_CORRECTED_SRAM_ERRORS = 10000,
	SPARE_ROWS_OF_A_BANK = 8,
	SPARE_ROWS_OF_A_GPU = 512,
	MANY_RETIRED_PAGES = 16,
	RETIRED_PAGES_LIMIT = 63,
	/* For a GPU that does not state its own limit. */
	HBM_LIMIT_C = 95,
	GDDR_LIMIT_C = 110,
};

/* Says so if the GPU keeps no counts now. */
static bool lacks_ecc(const struct view *view, struct finding *finding)
{
	bool is_off = has(view, RMT_ECC_ENABLED) && !value_of(view, RMT_ECC_ENABLED);
	bool is_absent = lacks(view, RMT_ECC_ENABLED) && !has(view, RMT_ECC_UNCORRECTED_VOLATILE);
	if (is_off || is_absent)
		finding_note(finding, is_off ? "ECC is off" : "no ECC");
	return is_off || is_absent;
}

void ecc_check(const struct view *view, struct finding *finding)
{
	int64_t uncorrected = value_of(view, RMT_ECC_UNCORRECTED_VOLATILE);
	if ((!uncorrected && lacks_ecc(view, finding)) ||
	    !can_judge(view, FIELD(ECC_UNCORRECTED_VOLATILE), "ECC counts", finding))
		return;
	finding_note(finding, "uncorrected ECC errors since the driver was loaded: %" PRId64,
		     uncorrected);
	if (value_of(view, RMT_ECC_CORRECTED_VOLATILE))
		finding_note(finding, "corrected: %" PRId64,
			     value_of(view, RMT_ECC_CORRECTED_VOLATILE));
	if (uncorrected)
		finding_raise(finding, VERDICT_FAIL, "uncorrected ECC errors",
			      remedy_text(REMEDY_RESET_GPU));
}

static bool is_known_zero(const struct view *view, enum rmt_field field)
{
	return has(view, field) && !value_of(view, field);
}

static void check_rows(const struct view *view, struct finding *finding)
{
	if (value_of(view, RMT_REMAP_FAILED))
		finding_raise(finding, VERDICT_FAIL, "row remapping failed", REPLACE_IT);
	if (value_of(view, RMT_REMAP_PENDING))
		finding_raise(finding, VERDICT_WARN, "a row remapping is pending", RESET_IT_LATER);
	if (lacks(view, RMT_REMAP_FAILED) && value_of(view, RMT_MIG_ENABLED)) {
		finding_raise(finding, VERDICT_UNKNOWN, "row remapping could not be read under MIG",
			      "check again while MIG is off");
		finding_note(finding, "the driver does not tell of remapped rows under MIG");
		/* Only an uncorrected error makes a remapping fail. */
		finding->is_covered = is_known_zero(view, RMT_ECC_UNCORRECTED_AGGREGATE);
	} else if (can_judge(view, REMAP_FIELDS, "row remapping", finding)) {
		finding_note(finding, "remapped rows: %" PRId64,
			     value_of(view, RMT_REMAPPED_ROWS_CORRECTED) +
				     value_of(view, RMT_REMAPPED_ROWS_UNCORRECTED));
	}
}

void remap_check(const struct view *view, struct finding *finding)
{
	/* Before Ampere a GPU retires pages, and from then on it remaps rows. */
	bool may_retire = !has(view, RMT_REMAP_FAILED) && !value_of(view, RMT_MIG_ENABLED) &&
			  !lacks(view, RMT_RETIREMENT_PENDING);
	if (may_retire && can_judge(view, RETIREMENT_FIELDS, "page retirement", finding))
		finding_note(finding, "retired pages: %" PRId64, value_of(view, RMT_RETIRED_PAGES));
	else
		check_rows(view, finding);
	if (value_of(view, RMT_RETIREMENT_PENDING))
		finding_raise(finding, VERDICT_WARN, "a page retirement is pending",
			      RESET_IT_LATER);
	if (value_of(view, RMT_REPAIR_STATUS) == REPAIR_PENDING)
		finding_raise(finding, VERDICT_WARN,
			      "the repair of a memory channel or processor is pending",
			      RESET_IT_LATER);
	if (value_of(view, RMT_REPAIR_STATUS) == REPAIR_IMPOSSIBLE)
		finding_raise(finding, VERDICT_FAIL, "its memory cannot be repaired", REPLACE_IT);
	/* Only RM tells of repairs, so their absence where NVML alone serves is no cause for doubt.
	 */
	if (!lacks(view, RMT_REPAIR_STATUS) &&
	    view->reading.gap[RMT_REPAIR_STATUS] != RMT_GAP_NO_SOURCE)
		can_judge(view, FIELD(REPAIR_STATUS), "the repair status", finding);
}

static void check_sram(const struct view *view, struct finding *finding)
{
	const enum rmt_field count = RMT_ECC_SRAM_UNCORRECTED_AGGREGATE;
	if (value_of(view, RMT_SRAM_THRESHOLD_EXCEEDED))
		finding_raise(finding, VERDICT_FAIL,
			      "uncorrected SRAM errors are past the driver's threshold",
			      REPLACE_IT);
	if (value_of(view, count) && lacks(view, RMT_SRAM_THRESHOLD_EXCEEDED))
		finding_raise(finding, VERDICT_WARN,
			      "uncorrected SRAM errors, and this driver has no threshold for them",
			      TEST_IT);
	if (value_of(view, count))
		finding_note(finding, "uncorrected SRAM errors in its life: %" PRId64,
			     value_of(view, count));
}

static void check_flood(const struct view *view, enum rmt_field since_load, enum rmt_field in_life,
			int64_t most, const char *cause, struct finding *finding)
{
	if (value_of(view, since_load) <= most && value_of(view, in_life) <= most)
		return;
	finding_raise(finding, VERDICT_WARN, cause, TEST_IT);
	enum rmt_field larger =
		value_of(view, in_life) > value_of(view, since_load) ? in_life : since_load;
	finding_note(finding, "%s: %" PRId64 ", over %" PRId64, rmt_field_name(larger),
		     value_of(view, larger), most);
}

static void check_spares(const struct view *view, struct finding *finding)
{
	int64_t uncorrected = value_of(view, RMT_REMAPPED_ROWS_UNCORRECTED);
	int64_t rows = uncorrected + value_of(view, RMT_REMAPPED_ROWS_CORRECTED);
	int64_t pages = value_of(view, RMT_RETIRED_PAGES);
	if (uncorrected >= SPARE_ROWS_OF_A_GPU || pages >= RETIRED_PAGES_LIMIT)
		finding_raise(finding, VERDICT_FAIL,
			      "no more of its memory can be taken out of use", REPLACE_IT);
	if (rows >= SPARE_ROWS_OF_A_BANK) {
		finding_raise(finding, VERDICT_WARN, "many remapped rows", TEST_IT);
		finding_note(finding,
			     "remapped rows: %" PRId64 ", of them %" PRId64
			     " after uncorrected errors",
			     rows, uncorrected);
	}
	if (pages >= MANY_RETIRED_PAGES) {
		finding_raise(finding, VERDICT_WARN, "many retired pages", TEST_IT);
		finding_note(finding, "retired pages: %" PRId64, pages);
	}
}

void wear_check(const struct view *view, struct finding *finding)
{
	check_sram(view, finding);
	check_flood(view, RMT_ECC_CORRECTED_VOLATILE, RMT_ECC_CORRECTED_AGGREGATE,
		    MOST_CORRECTED_ERRORS, "a flood of corrected ECC errors", finding);
	check_flood(view, RMT_ECC_SRAM_CORRECTED_VOLATILE, RMT_ECC_SRAM_CORRECTED_AGGREGATE,
		    MOST_CORRECTED_SRAM_ERRORS, "a flood of corrected ECC errors in SRAM", finding);
	check_spares(view, finding);
	if (finding->verdict != VERDICT_OK || lacks_ecc(view, finding) ||
	    !can_judge(view, FIELD(ECC_CORRECTED_AGGREGATE), "ECC counts", finding))
		return;
	/* NVML shows the threshold only to root, but with no error it cannot have been passed. */
	if (is_known_zero(view, RMT_ECC_SRAM_UNCORRECTED_AGGREGATE) ||
	    can_judge(view, FIELD(SRAM_THRESHOLD_EXCEEDED), "the SRAM threshold", finding))
		finding_note(finding, "no sign of wear");
}

/* The chips with HBM have the compute capabilities 6.0, 7.0, 8.0, 9.0 and 10.x. */
bool has_hbm(const struct view *view)
{
	int64_t capability = value_of(view, RMT_COMPUTE_CAPABILITY);
	return capability / 10 == 10 || (capability < 100 && capability % 10 == 0);
}

static int64_t memory_limit(const struct view *view)
{
	if (value_of(view, RMT_MEM_MAX_TEMPERATURE_C) > 0)
		return value_of(view, RMT_MEM_MAX_TEMPERATURE_C);
	return has_hbm(view) ? HBM_LIMIT_C : GDDR_LIMIT_C;
}

void memory_temperature_check(const struct view *view, struct finding *finding)
{
	if (!can_judge(view, FIELD(MEM_TEMPERATURE_C), "memory temperature", finding))
		return;
	int64_t celsius = value_of(view, RMT_MEM_TEMPERATURE_C);
	finding_note(finding, "memory at %" PRId64 " C of %" PRId64 " C", celsius,
		     memory_limit(view));
	if (celsius >= memory_limit(view))
		finding_raise(finding, VERDICT_WARN,
			      "the memory temperature is at or over its limit", CHECK_THE_COOLING);
}
