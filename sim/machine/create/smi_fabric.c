// SPDX-License-Identifier: MIT
/* The <fabric> element of an `nvidia-smi -q -x` file. */
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/value.h"
#include "sim/machine/create/identifiers.h"
#include "sim/machine/create/smi.h"
#include "sim/machine/rm_errors.h"

/* Each word stands for its position. N/A is the first. */
static const char *const states[] = { "Not Supported", "Not Started", "In Progress", "Completed",
				      NULL };
static const char *const answers[] = { "Not Supported", "True", "False", NULL };
static const char *const bandwidths[] = { "Not Supported", "Degraded", "Full", NULL };
static const char *const summaries[] = { "Not Supported", "Healthy", "Unhealthy",
					 "Limited Capacity", NULL };
/* A configuration is known by a part of its words, since no capture shows them. */
static const char *const configurations[] = { "Not Supported", "None",	  "GUID",     "Chassis",
					      "Partition",     "NVLinks", "Firmware", "Location",
					      "State",	       "Sync",	  NULL };

static const struct {
	const char *path;
	const char *const *words;
} aspects[SIM_FABRIC_ASPECTS] = {
	[SIM_FABRIC_DEGRADED] = { "health/bandwidth", bandwidths },
	[SIM_FABRIC_ROUTE_RECOVERY] = { "health/route_recovery_in_progress", answers },
	[SIM_FABRIC_ROUTE_UNHEALTHY] = { "health/route_unhealthy", answers },
	[SIM_FABRIC_ACCESS_TIMEOUT] = { "health/access_timeout_recovery", answers },
	[SIM_FABRIC_CONFIGURATION] = { "health/incorrect_configuration", configurations },
	[SIM_FABRIC_PARTITION_ASSIGNED] = { "health/partition_assigned", answers },
};

/* Returns an example if the text is none of the words. */
static const char *choose(const char *const *words, const char *text, uint8_t *choice)
{
	for (uint8_t i = 0; words[i]; i++) {
		if (words == configurations ? strcasestr(text, words[i]) != NULL
					    : strcasecmp(text, words[i]) == 0) {
			*choice = i;
			return NULL;
		}
	}
	return words[1];
}

const char *smi_read_fabric(struct sim_fabric *fabric, const char *path, const char *text)
{
	const char *example = NULL;
	uint8_t choice = 0;
	uint64_t clique = 0;
	if (!text[0] || strcmp(text, "N/A") == 0)
		return NULL;
	if (strcmp(path, "state") == 0) {
		example = choose(states, text, &choice);
		fabric->state = choice;
	} else if (strcmp(path, "status") == 0) {
		fabric->nvml_status = sim_nvml_status_parse(text);
	} else if (strcmp(path, "cliqueId") == 0) {
		/* From driver 620 a note follows, which calls it deprecated. */
		struct formatted number = formatted("%.*s", (int)strcspn(text, "["), text);
		if (parse_integer(text_trim(number.text), &clique, NULL) != RMT_OK ||
		    clique > UINT32_MAX)
			return "0";
		fabric->clique = (uint32_t)clique;
	} else if (strcmp(path, "clusterUuid") == 0) {
		if (!sim_parse_uuid(text, fabric->cluster))
			return "00000000-0000-0000-0000-000000000000";
	} else if (strcmp(path, "health/summary") == 0) {
		example = choose(summaries, text, &choice);
		fabric->summary = choice;
	}
	for (enum sim_fabric_aspect i = 0; i < SIM_FABRIC_ASPECTS; i++)
		if (strcmp(path, aspects[i].path) == 0)
			return choose(aspects[i].words, text, &fabric->health[i]);
	return example;
}
