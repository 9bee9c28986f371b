// SPDX-License-Identifier: MIT
/* `nvlink -s` and `nvlink -e`: the speed or the counters of each link. */
#include <inttypes.h>

#include "commands/smi/smi_listing.h"
#include "lib/base/util.h"
#include "runtime/monitor/link_question.h"

enum {
	/* Earlier ones print nothing for a GPU without NVLink, and spell that name otherwise. */
	FIRST_DRIVER_TO_EXPLAIN = 590
};

static const char *const counter_names[LINK_COUNTER_COUNT] = {
	[LINK_REPLAYS] = "Replay Errors",
	[LINK_RECOVERIES] = "Recovery Errors",
	[LINK_CRC_ERRORS] = "CRC Errors",
	[LINK_TX_PACKETS] = "Tx packets",
	[LINK_TX_BYTES] = "Tx bytes",
	[LINK_RX_PACKETS] = "Rx packets",
	[LINK_RX_BYTES] = "Rx bytes",
	[LINK_MALFORMED_PACKETS] = "Malformed packet Errors",
	[LINK_OVERRUNS] = "Buffer overrun Errors",
	[LINK_RECEIVE_ERRORS] = "Rx Errors",
	[LINK_REMOTE_ERRORS] = "Rx remote Errors",
	[LINK_GENERAL_ERRORS] = "Rx General Errors",
	[LINK_INTEGRITY_ERRORS] = "Local link integrity Errors",
	[LINK_DISCARDS] = "Tx discards",
	[LINK_GOOD_RECOVERIES] = "Link recovery successful events",
	[LINK_FAILED_RECOVERIES] = "Link recovery failed events",
	[LINK_RECOVERY_EVENTS] = "Total link recovery events",
	[LINK_EFFECTIVE_ERRORS] = "Effective Errors",
	[LINK_EFFECTIVE_BER] = "Effective BER",
	[LINK_SYMBOL_ERRORS] = "Symbol Errors",
	[LINK_SYMBOL_BER] = "Symbol BER",
};

static const struct command_option status_option = {
	.name = "status",
	.key = 's',
	.selects = true,
	.help = "The speed of each link, or that it is inactive",
};

static const struct command_option errors_option = {
	.name = "errorcounters",
	.key = 'e',
	.selects = true,
	.help = "The error counters of each link",
};

static const struct command_option link_option = {
	.name = "link",
	.key = 'l',
	.type = OPTION_INTEGER,
	.most = MAX_NVLINKS - 1,
	.help = "Only this link",
};

static void print_speed(size_t number, const struct nvlink *link)
{
	printf("\t Link %zu: ", number);
	if (!link->active)
		puts("<inactive>");
	else if (!link->megabytes_per_second)
		puts("N/A");
	else
		printf("%.10g GB/s\n", link->megabytes_per_second / 1000.0);
}

static void print_counters(size_t number, const struct link_list *list)
{
	FOR_EACH_BIT(counter, list->counters) {
		struct link_count count = list->counts[number][counter];
		printf("\t Link %zu: %s: ", number, counter_names[counter]);
		if (count.gap)
			puts(smi_bare_gap_words(count.gap));
		else if (counter == LINK_EFFECTIVE_BER || counter == LINK_SYMBOL_BER)
			printf("%" PRIu64 "e-%" PRIu64 "\n", count.value >> 8 & 0xf,
			       count.value & 0xff);
		else
			printf("%" PRIu64 "\n", count.value);
	}
	putchar('\n');
}

/* Returns the line that stands in place of the links, or NULL. */
static const char *excuse_of(const struct link_list *list, bool explains)
{
	if (list->has_mig)
		return "Nvlink queries are not supported for Devices in MIG mode";
	if (!list->links.count)
		return "Device does not have or support Nvlink";
	if (nvlinks_active(&list->links))
		return NULL;
	return explains ? "NVML: Unable to retrieve Nvlink information as all links are inActive"
			: "NVML: Unable to retrieve NVLink information as all links are inActive";
}

/* nvidia-smi numbers the links in order, where RM's numbers can have gaps. */
static void print_links(struct smi_listing *listing, unsigned position,
			const struct link_list *list)
{
	struct argument only = argument(listing->call, &link_option);
	if (only.given && only.number >= list->links.count)
		error_set(&listing->targets.errors[position], RMT_ERR_ARGUMENT,
			  "there is no link %" PRIu64 "; the last is %zu", only.number,
			  list->links.count - 1);
	for (size_t i = 0; i < list->links.count; i++) {
		if (only.given && only.number != i)
			continue;
		if (list->counters)
			print_counters(i, list);
		else
			print_speed(i, &list->links.links[i]);
	}
}

static void print_gpu(struct smi_listing *listing, unsigned position, const struct answers *answers)
{
	const struct gpu *gpu = &listing->targets.inventory.gpus[position];
	const struct link_list *list = answers->of[position];
	bool explains =
		smi_branch_of(listing->targets.inventory.driver_version) >= FIRST_DRIVER_TO_EXPLAIN;
	const char *excuse =
		list ? excuse_of(list, explains) : smi_gap_words(answers->gaps[position]);
	if (list && !list->links.count && !list->has_mig && !explains)
		return;
	smi_print_gpu_line(gpu);
	if (excuse)
		puts(excuse);
	else if (list)
		print_links(listing, position, list);
}

static enum rmt_status take_round(struct smi_listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	struct targets *targets = &listing->targets;
	uint32_t counters = argument(call, &errors_option).given ? ALL_LINK_COUNTERS : 0;
	struct answers answers;
	if (targets_identify(&call->caller, targets, targets->chosen, err))
		return err->status;
	enum rmt_status status =
		question_ask(&call->caller, targets, &link_question, &counters, &answers, err);
	FOR_EACH_BIT(position, status ? 0 : targets->chosen)
		print_gpu(listing, position, &answers);
	answers_free(&answers);
	return status ? status : smi_flush(call, err);
}

static enum rmt_status run_nvlink(struct invocation *call, struct rmt_error *err)
{
	struct smi_listing listing = { call, take_round };
	return smi_listing_run(&listing, err);
}

const struct command smi_nvlink_status_request = {
	.name = "smi nvlink",
	.summary = "Show the speed or the error counters of each NVLink",
	.example = "rmtool smi nvlink -s -i 0",
	.options = OPTIONS(&status_option, &link_option, SMI_REPORT_OPTIONS),
	.run = run_nvlink,
};

const struct command smi_nvlink_errors_request = {
	.name = "smi nvlink",
	.options = OPTIONS(&errors_option, &link_option, SMI_REPORT_OPTIONS),
	.run = run_nvlink,
};
