// SPDX-License-Identifier: MIT
/* The checks that judge by the kernel log. */
#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/verdict.h"

/* False if none of its errors counts any more. */
static bool find_gravest(const struct xid_history *xids, const struct xid_tally *tally,
			 enum remedy *gravest)
{
	for (size_t remedy = COUNT(tally->by_remedy); remedy--;) {
		*gravest = remedy;
		if (history_is_uncured(xids, tally, remedy) &&
		    !history_has_expired(xids, tally->by_remedy[remedy].uptime,
					 verdict_of_remedy(remedy)))
			return true;
	}
	return false;
}

static void note_tally(struct finding *finding, const char *noun, const struct xid_tally *tally,
		       bool counts)
{
	time_t seconds = tally->last.wall_time / SECOND;
	struct tm parts;
	char when[48] = "";
	if (seconds && gmtime_r(&seconds, &parts))
		strftime(when, sizeof(when), ", last at %FT%TZ", &parts);
	if (tally->count)
		finding_note(finding, "%s%s %" PRIu32 " x%" PRIu64 "%s", counts ? "" : "old ", noun,
			     tally->last.code, tally->count, when);
	else if (counts)
		finding_note(finding,
			     "%s %" PRIu32 ", which an earlier check saw in the kernel log", noun,
			     tally->last.code);
}

/* The driver marks a GPU for a reset after only some fatal Xids, so it cannot vouch for lost lines.
 */
static bool has_lost_lines(const struct xid_history *xids, const struct pci_address *address)
{
	return xids->whole_from > history_cured_until(xids, address) &&
	       !history_has_expired(xids, xids->whole_from, VERDICT_FAIL);
}

static void conclude_without_fault(const struct xid_history *xids, bool has_lost,
				   struct finding *finding)
{
	if (xids->error.status) {
		finding_conclude(finding, VERDICT_UNKNOWN, "the kernel log could not be read",
				 "run it as root on the host, or with /dev/kmsg at hand");
		finding_note(finding, "%s", xids->error.message);
	} else if (has_lost) {
		finding_conclude(finding, VERDICT_UNKNOWN, "the kernel log has lost lines",
				 "read journalctl -k with rmtool xid list, then run rmtool health "
				 "--acknowledge");
		finding_note(finding, "the kernel overwrote lines before uptime %" PRId64 " s",
			     xids->whole_from / SECOND);
	} else if (xids->left_out) {
		finding_conclude(finding, VERDICT_UNKNOWN, "too many kinds of Xid to keep count",
				 "run rmtool xid list");
	}
}

void xids_check(const struct xid_history *xids, const struct pci_address *address,
		struct finding *finding)
{
	const char *noun = address ? "Xid" : "SXid";
	enum remedy gravest = REMEDY_NONE;
	uint32_t culprit = 0;
	for (const struct xid_tally *tally = xids->tallies; tally < xids->tallies + xids->count;
	     tally++) {
		const struct xid *last = &tally->last;
		if (address ? !is_same_slot(last->address, *address) : last->kind != XID_OF_SWITCH)
			continue;
		enum remedy remedy = REMEDY_NONE;
		bool counts = find_gravest(xids, tally, &remedy);
		note_tally(finding, noun, tally, counts);
		if (counts && remedy > gravest) {
			gravest = remedy;
			uint32_t cause = tally->by_remedy[remedy].cause;
			culprit = cause ? cause : last->code;
		}
	}
	if (verdict_of_remedy(gravest) == VERDICT_OK) {
		conclude_without_fault(xids, has_lost_lines(xids, address), finding);
		if (!*finding->evidence)
			finding_note(finding, "no %s", noun);
		return;
	}
	finding_conclude(
		finding, verdict_of_remedy(gravest),
		formatted("%s %" PRIu32 ": %s", noun, culprit, xid_meaning(culprit).summary).text,
		remedy_text(gravest));
	if (finding->verdict == VERDICT_FAIL)
		finding_note(finding, "health --acknowledge clears it once it is cured");
}

void failure_lines_check(const struct xid_history *xids, const struct pci_address *address,
			 struct finding *finding)
{
	const struct failure_line *gravest = NULL;
	for (size_t i = 0; i < xids->lines.count; i++) {
		const struct failure_line *line = &xids->lines.items[i];
		enum verdict verdict = line->kind->verdict;
		bool is_about_it =
			address ? line->has_address && is_same_slot(line->address, *address)
				: !line->has_address;
		if (is_about_it && verdict > (gravest ? gravest->kind->verdict : VERDICT_OK) &&
		    !history_line_is_cured(xids, line) &&
		    !history_has_expired(xids, line->uptime, verdict))
			gravest = line;
	}
	if (!gravest) {
		conclude_without_fault(xids, false, finding);
		return;
	}
	failure_line_conclude(gravest, gravest->kind->verdict, finding);
	/* Otherwise the response check would have the last word. */
	if (gravest->kind->stage == STAGE_START && finding->verdict == VERDICT_WARN)
		finding_conclude(finding, VERDICT_WARN, "it failed to start a while ago",
				 remedy_text(REMEDY_INVESTIGATE));
}
