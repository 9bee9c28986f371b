// SPDX-License-Identifier: MIT
#include "lib/health/finding.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/health/xid.h"
#include "lib/host/pci_reset.h"

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_OK] = "ok",
		[VERDICT_UNKNOWN] = "unknown",
		[VERDICT_WARN] = "warn",
		[VERDICT_FAIL] = "fail",
	};
	return names[verdict];
}

struct formatted action_command(const char *action, const struct pci_address *gpu)
{
	if (strstr(action, remedy_text(REMEDY_RESET_GPU)))
		return formatted("rmtool gpu reset -d %s", gpu ? pci_name(*gpu).text : "GPU");
	return gpu && strstr(action, NVIDIA_BIND) ? pci_bind_command(*gpu)
						  : (struct formatted){ "" };
}

struct finding *findings_add(struct findings *findings, const char *check)
{
	assert(findings->count < MAX_FINDINGS);
	struct finding *finding = &findings->items[findings->count++];
	*finding = (struct finding){ .check = check, .action = remedy_text(REMEDY_NONE) };
	return finding;
}

void finding_conclude(struct finding *finding, enum verdict verdict, const char *cause,
		      const char *action)
{
	finding->verdict = verdict;
	finding->status = verdict == VERDICT_FAIL ? RMT_ERR_FAILED : RMT_OK;
	finding->action = action;
	text_copy(finding->cause, sizeof(finding->cause), cause);
}

void finding_raise(struct finding *finding, enum verdict verdict, const char *cause,
		   const char *action)
{
	if (verdict > finding->verdict)
		finding_conclude(finding, verdict, cause, action);
}

void finding_note(struct finding *finding, const char *format, ...)
{
	char note[sizeof(finding->evidence)];
	va_list args;
	va_start(args, format);
	text_vformat(note, sizeof(note), format, args);
	va_end(args);
	text_append(finding->evidence, sizeof(finding->evidence), "%s%s",
		    *finding->evidence && *note ? "; " : "", note);
}

static enum verdict counted_verdict(const struct finding *finding)
{
	bool is_covered = finding->is_covered && finding->verdict == VERDICT_UNKNOWN;
	return is_covered ? VERDICT_OK : finding->verdict;
}

struct finding findings_sum_up(const struct findings *findings)
{
	const struct finding *end = findings->items + findings->count;
	const struct finding *gravest = findings->items;
	for (const struct finding *finding = findings->items; finding < end; finding++)
		if (counted_verdict(finding) > counted_verdict(gravest))
			gravest = finding;
	struct finding sum = *gravest;
	if (sum.verdict == VERDICT_OK) {
		sum.check = NULL;
		*sum.evidence = '\0';
	}
	for (const struct finding *other = findings->items; other < end; other++) {
		if (sum.verdict == VERDICT_OK)
			finding_note(&sum, "%s", other->evidence);
		else if (counted_verdict(other) != VERDICT_OK &&
			 strcmp(other->cause, sum.cause) != 0 &&
			 !strstr(sum.evidence, other->cause))
			finding_note(&sum, "also: %s", other->cause);
	}
	return sum;
}
