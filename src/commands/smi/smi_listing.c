// SPDX-License-Identifier: MIT
#include "commands/smi/smi_listing.h"

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

static enum rmt_status serial_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	labels_clear(args->result, RMT_GAP_NO_SOURCE);
	return labels_read(args->device, BIT(LABEL_SERIAL), args->result, err);
}

static enum rmt_status read_labels(struct smi_listing *listing, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { serial_in_worker, sizeof(struct labels),
						      true };
	struct invocation *call = listing->call;
	struct targets *targets = &listing->targets;
	struct worker_call workers = { 0 };
	if ((wanted_labels(call) & ~BIT(LABEL_SERIAL)) &&
	    targets_identify(&call->caller, targets, targets->chosen, err))
		return err->status;
	if ((wanted_labels(call) & BIT(LABEL_SERIAL)) && targets->inventory.has_rm &&
	    targets_run(&call->caller, targets, targets->chosen, &workers, &kind, NULL, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct labels *labels = worker_call_result(&workers, position);
		labels_clear(&listing->labels[position], RMT_GAP_NO_SOURCE);
		if (labels)
			listing->labels[position] = *labels;
	}
	worker_call_free(&workers);
	return RMT_OK;
}

struct row *smi_listing_add_row(struct smi_listing *listing, unsigned position)
{
	const struct inventory *inventory = &listing->targets.inventory;
	struct row *row = add_gpu_row(listing->call, inventory, &inventory->gpus[position],
				      &listing->labels[position]);
	if (row)
		row->time = listing->time;
	return row;
}

static void mention_troubles(struct smi_listing *listing)
{
	struct targets *targets = &listing->targets;
	struct targets news = *targets;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		if (targets->errors[position].status == listing->said_error[position])
			news.chosen &= ~BIT(position);
		listing->said_error[position] = targets->errors[position].status;
		if (gpu->state == RMT_STATE_ASLEEP && !(listing->said_asleep & BIT(position))) {
			remark_asleep(&listing->call->caller, gpu);
			listing->said_asleep |= BIT(position);
		}
	}
	targets_complain_briefly(&listing->call->caller, &news);
}

/* A loop keeps its list of GPUs, which also remembers the hung ones. */
static void notice_sleep(struct inventory *inventory)
{
	for (struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++)
		if (gpu->can_suspend &&
		    (gpu->state == RMT_STATE_OK || gpu->state == RMT_STATE_ASLEEP))
			gpu->state = gpu_is_asleep(gpu) ? RMT_STATE_ASLEEP : RMT_STATE_OK;
}

enum rmt_status smi_listing_run(struct smi_listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	int64_t interval = listing->interval;
	if (targets_find(&call->caller, &listing->targets, err))
		return err->status;
	call->report.stream = interval && listing->targets.driver_answers;
	if (call->report.stream)
		wakeup_catch_interrupts();
	int64_t tick = clock_now();
	for (uint64_t round = 1;; round++) {
		listing->time = clock_wall();
		if (read_labels(listing, err) || listing->take_round(listing, err))
			return err->status;
		mention_troubles(listing);
		if (!interval || !call->report.stream || call->is_closed || round == listing->count)
			return RMT_OK;
		tick += ((clock_now() - tick) / interval + 1) * interval;
		if (!wakeup_sleep_until(tick))
			return RMT_OK;
		targets_retry_hung(&call->caller, &listing->targets);
		notice_sleep(&listing->targets.inventory);
	}
}

void smi_print_gpu_line(const struct gpu *gpu)
{
	struct labels labels;
	labels_clear(&labels, gap_of_state(gpu->state));
	labels_add_identity(&labels, gpu);
	printf("GPU %d: ", gpu->index);
	smi_print_text(labels.text[LABEL_NAME], labels.gap[LABEL_NAME]);
	fputs(" (UUID: ", stdout);
	smi_print_text(labels.text[LABEL_UUID], labels.gap[LABEL_UUID]);
	puts(")");
}
