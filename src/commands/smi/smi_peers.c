// SPDX-License-Identifier: MIT
/* `topo -p2p`: which GPUs can reach each other's memory. */
#include "commands/smi/smi_listing.h"
#include "lib/base/util.h"
#include "lib/vendor/nvml_call.h"

enum {
	FIRST_DRIVER_TO_SAY_DISABLED = 610
};

static const unsigned abilities[] = { NVML_PEER_READS, NVML_PEER_WRITES, NVML_PEER_NVLINK,
				      NVML_PEER_ATOMICS, NVML_PEER_PCI };

static const struct command_option peer_option = {
	.name = "p2pstatus",
	.short_name = "p2p",
	/* In the order of `abilities`. */
	TAKES_CHOICE(((const char *const[]){ "r", "w", "n", "a", "p", NULL })),
	.selects = true,
	.help = "Whether each two GPUs can read, write, use NVLink, do atomics, or use PCIe "
		"between them",
};

/* In the order of the legend, at which scripts cut the matrix off. */
static const struct {
	unsigned status;
	const char *word, *meaning;
} verdicts[] = {
	{ NVML_PEER_OK, "OK", "Status Ok" },
	{ NVML_PEER_CHIPSET_LACKS, "CNS", "Chipset not supported" },
	{ NVML_PEER_GPU_LACKS, "GNS", "GPU not supported" },
	{ NVML_PEER_TOPOLOGY_LACKS, "TNS", "Topology not supported" },
	{ NVML_PEER_UNSUPPORTED, "NS", "Not supported" },
	{ NVML_PEER_DISABLED, "DR", "Disabled by regkey" },
	{ NVML_PEER_UNKNOWN, "U", "Unknown" },
};

struct peer_query {
	unsigned ability;
	uint32_t peers; /* a bit for each position in the inventory */
};

static enum rmt_status ask_peers(const struct asking *asking, struct rmt_error *err)
{
	const struct peer_query *query = asking->context;
	unsigned *statuses = asking->answer;
	if (!asking->nvml->nvmlDeviceGetP2PStatus)
		return fail(err, RMT_ERR_NVML_SYMBOL, "this NVML lacks nvmlDeviceGetP2PStatus");
	FOR_EACH_BIT(position, query->peers) {
		const struct gpu *gpu = &asking->inventory->gpus[position];
		nvml_device peer = NULL;
		if (nvml_find(asking->nvml, gpu->uuid, &gpu->address, &peer, NULL) ||
		    peer == asking->handle ||
		    nvml_call_unrecorded(asking->nvml, nvmlDeviceGetP2PStatus, asking->handle, peer,
					 query->ability, &statuses[position]))
			statuses[position] = NVML_PEER_UNKNOWN;
	}
	return RMT_OK;
}

static const char *word_for(unsigned status, bool says_disabled)
{
	size_t i = 0;
	if (status == NVML_PEER_DISABLED && !says_disabled)
		status = NVML_PEER_UNSUPPORTED;
	while (i < COUNT(verdicts) - 1 && verdicts[i].status != status)
		i++;
	return verdicts[i].word;
}

static void print_matrix(const struct targets *targets, const struct answers *answers)
{
	const struct gpu *gpus = targets->inventory.gpus;
	bool says_disabled =
		smi_branch_of(targets->inventory.driver_version) >= FIRST_DRIVER_TO_SAY_DISABLED;
	fputs(" \t\033[4m", stdout);
	FOR_EACH_BIT(to, targets->chosen)
		printf("GPU%d\t", gpus[to].index);
	fputs("\033[0m\n", stdout);
	FOR_EACH_BIT(from, targets->chosen) {
		const unsigned *statuses = answers->of[from];
		printf(" GPU%d\t", gpus[from].index);
		FOR_EACH_BIT(to, targets->chosen)
			printf("%s\t",
			       from == to ? "X"
					  : word_for(statuses ? statuses[to] : NVML_PEER_UNKNOWN,
						     says_disabled));
		putchar('\n');
	}
	fputs("\nLegend:\n\n  X    = Self\n", stdout);
	for (size_t i = 0; i < COUNT(verdicts); i++)
		if (says_disabled || verdicts[i].status != NVML_PEER_DISABLED)
			printf("  %-4s = %s\n", verdicts[i].word, verdicts[i].meaning);
}

static enum rmt_status take_round(struct smi_listing *listing, struct rmt_error *err)
{
	static const struct question question = { ask_peers, RMT_MAX_GPUS * sizeof(unsigned),
						  true };
	struct invocation *call = listing->call;
	const struct peer_query query = { abilities[argument(call, &peer_option).number],
					  listing->targets.chosen };
	struct answers answers;
	enum rmt_status status =
		question_ask(&call->caller, &listing->targets, &question, &query, &answers, err);
	if (!status)
		print_matrix(&listing->targets, &answers);
	answers_free(&answers);
	return status ? status : smi_flush(call, err);
}

static enum rmt_status run_peers(struct invocation *call, struct rmt_error *err)
{
	struct smi_listing listing = { call, take_round };
	return smi_listing_run(&listing, err);
}

const struct command smi_topo_peers_request = {
	.name = "smi topo",
	.options = OPTIONS(&peer_option, SMI_REPORT_OPTIONS),
	.run = run_peers,
};
