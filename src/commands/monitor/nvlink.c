// SPDX-License-Identifier: MIT
/* A row for each NVLink of each GPU. */
#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/pci.h"
#include "runtime/monitor/link_question.h"

static const struct field link_fields[] = {
	{ "link", NULL, "The driver's number for it, as in Xid messages", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ "link_state", "STATE",
	  "active, sleeping (idle, to save power), fault, inactive, or unused (not enabled, as "
	  "some boards leave it)",
	  FIELD_TEXT, .role = ROLE_GAUGE },
	{ "speed_bytes_per_second", "SPEED", "Rate on the wires in each direction, while it is up",
	  FIELD_UNSIGNED, UNIT_BYTES_PER_SECOND, ROLE_GAUGE },
	{ "peer", NULL, "What is at its far end: gpuN by its index, another gpu, or a switch",
	  FIELD_TEXT },
	{ "peer_pci_address", "PEER-ADDRESS", "PCI address of that, if this host has it",
	  FIELD_TEXT },
	{ 0 },
};

static const struct field error_fields[] = {
	{ "errors", NULL, "Sum of the five counters below", FIELD_UNSIGNED, .role = ROLE_COUNTER },
	{ "recoveries", NULL, "Times that the link was trained anew", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ "replays", NULL, "Packets sent again, up to NVLink 4", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ "crc_errors", NULL, "Damaged flits received, up to NVLink 4", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ "receive_errors", NULL, "Damaged packets received, from NVLink 5", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ "symbol_errors", NULL, "Damaged symbols received, from NVLink 5", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ 0 },
};

static const char *const counter_fields[LINK_COUNTER_COUNT] = {
	[LINK_REPLAYS] = "replays",
	[LINK_RECOVERIES] = "recoveries",
	[LINK_CRC_ERRORS] = "crc_errors",
	[LINK_RECEIVE_ERRORS] = "receive_errors",
	[LINK_RECOVERY_EVENTS] = "recoveries",
	[LINK_SYMBOL_ERRORS] = "symbol_errors",
};

static const char *state_of(const struct nvlink *link)
{
	if (link->active)
		return link->is_asleep ? "sleeping" : "active";
	if (link->is_unused)
		return "unused";
	return link->has_fault ? "fault" : "inactive";
}

static void set_peer(struct rows *rows, struct row *row, const struct inventory *inventory,
		     const struct nvlink *link)
{
	struct pci_function function;
	if (link->peer == NVLINK_TO_OTHER || !link->is_connected)
		return;
	row_set_text(rows, row, "peer", link->peer == NVLINK_TO_GPU ? "gpu" : "switch");
	for (const struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count;
	     gpu++)
		if (gpu->index >= 0 && compare_pci_addresses(gpu->address, link->peer_address) == 0)
			row_set_text(rows, row, "peer", formatted("gpu%d", gpu->index).text);
	/* A switch in another tray, or outside this virtual machine, has no address here. */
	if (pci_describe(link->peer_address, &function) == 0 &&
	    function.vendor_id == PCI_VENDOR_NVIDIA)
		row_set_text(rows, row, "peer_pci_address", pci_name(link->peer_address).text);
}

static void set_errors(struct rows *rows, struct row *row, const struct link_list *list,
		       size_t link)
{
	struct link_count sum = { 0 };
	FOR_EACH_BIT(counter, list->counters) {
		struct link_count count = list->counts[link][counter];
		row_set_or_gap(rows, row, counter_fields[counter], count.value, count.gap);
		sum.value += count.value;
		sum.gap = sum.gap ? sum.gap : count.gap;
	}
	row_set_or_gap(rows, row, "errors", sum.value, sum.gap);
}

static void add_links(struct invocation *call, const struct inventory *inventory,
		      const struct gpu *gpu, const struct link_list *list)
{
	struct rows *rows = &call->rows;
	if (list->has_mig)
		remark(call, gpu, "the driver hides its NVLinks while MIG is on");
	for (size_t i = 0; i < list->links.count; i++) {
		const struct nvlink *link = &list->links.links[i];
		struct row *row = add_gpu_row(call, inventory, gpu, NULL);
		row_set(rows, row, "link", link->number);
		row_set_text(rows, row, "link_state", state_of(link));
		if (link->active && link->megabytes_per_second)
			row_set(rows, row, "speed_bytes_per_second",
				link->megabytes_per_second * UINT64_C(1000000));
		set_peer(rows, row, inventory, link);
		set_errors(rows, row, list, i);
	}
}

static void add_gpus(struct invocation *call, const struct targets *targets,
		     const struct answers *answers)
{
	bool lacks_nvlink = true;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		const struct link_list *list = answers->of[position];
		if (list)
			add_links(call, &targets->inventory, gpu, list);
		lacks_nvlink &= list && !list->links.count && !list->has_mig;
		remark_asleep(&call->caller, gpu);
	}
	if (lacks_nvlink)
		remark(call, NULL, "none of these GPUs has NVLink");
}

static enum rmt_status list_links(struct invocation *call, struct rmt_error *err)
{
	uint32_t counters = invocation_wants_any(call, error_fields) ? LINK_ERROR_COUNTERS : 0;
	struct targets targets;
	struct answers answers;
	if (targets_find(&call->caller, &targets, err) ||
	    (wanted_labels(call) && targets_identify(&call->caller, &targets, targets.chosen, err)))
		return err->status;
	enum rmt_status status =
		question_ask(&call->caller, &targets, &link_question, &counters, &answers, err);
	if (!status) {
		add_gpus(call, &targets, &answers);
		targets_complain_briefly(&call->caller, &targets);
	}
	answers_free(&answers);
	return status;
}

const struct command nvlink_list_command = {
	.name = "nvlink list",
	.summary = "List each NVLink with its state, speed, peer and errors",
	.details = "Counters run from the GPU's start, and rmtool never clears them.",
	.example = "rmtool nvlink list -d 0",
	.options = OPTIONS(READING_OPTIONS),
	.subject = "nvlink",
	.fields = FIELD_GROUPS(gpu_fields, link_fields, error_fields),
	.columns = "index,uuid,pci_address,link,link_state,speed_bytes_per_second,peer,"
		   "peer_pci_address,errors,recoveries,replays,crc_errors,receive_errors,symbol_"
		   "errors",
	.table_columns = "index,link,link_state,speed_bytes_per_second,peer,peer_pci_address,"
			 "errors,recoveries",
	.remote = REMOTE_READ,
	.run = list_links,
};
