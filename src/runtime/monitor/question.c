// SPDX-License-Identifier: MIT
#include "runtime/monitor/question.h"

#include <stddef.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"

struct request {
	const struct question *question;
	const void *context;
	const struct inventory *inventory;
	uint32_t for_nvml; /* a bit for each position */
};

/* A worker's result for one GPU. NVML's worker has one for each position. */
struct gpu_reply {
	struct rmt_error error;
	_Alignas(max_align_t) char answer[];
};

static size_t reply_size(const struct question *question)
{
	return (question->answer_size / sizeof(struct gpu_reply) + 2) * sizeof(struct gpu_reply);
}

static struct asking asking_of(const struct worker_call_args *args, struct gpu_reply *reply)
{
	const struct request *request = args->context;
	return (struct asking){
		.device = args->device,
		.inventory = request->inventory,
		.context = request->context,
		.answer = reply->answer,
		.progress = { worker_renew_deadline, args },
	};
}

/* Even without a question for RM, opening the GPU shows whether NVML may start beside it. */
static enum rmt_status in_gpu_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct question *question = ((const struct request *)args->context)->question;
	struct gpu_reply *reply = args->result;
	const struct asking asking = asking_of(args, reply);
	struct rmt_error *error = &reply->error;
	error->status = question->needs_nvml ? RMT_ERR_NOT_FOUND : question->ask(&asking, error);
	if (rm_sandbox_refused(error))
		error->status = RMT_ERR_NOT_FOUND;
	/* Any other refusal leaves the GPU fit for the next question. */
	if (!status_is_sickness(error->status))
		return RMT_OK;
	*err = *error;
	return err->status;
}

static enum rmt_status in_nvml_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct request *request = args->context;
	struct nvml nvml;
	if (nvml_load(&nvml, err) ||
	    nvml_start_watched(&nvml, request->inventory, args->watch, err))
		return err->status;
	FOR_EACH_BIT(position, request->for_nvml) {
		struct gpu_reply *reply =
			(void *)((char *)args->result + position * reply_size(request->question));
		const struct gpu *gpu = &request->inventory->gpus[position];
		struct asking asking = asking_of(args, reply);
		asking.nvml = &nvml;
		if (!nvml_find(&nvml, gpu->uuid, &gpu->address, &asking.handle, &reply->error) &&
		    !request->question->ask(&asking, &reply->error))
			reply->error.status = RMT_OK;
		worker_renew_deadline(args);
	}
	nvml_stop(&nvml);
	return RMT_OK;
}

static void take_reply(struct answers *out, struct targets *targets, unsigned position,
		       const struct gpu_reply *reply)
{
	out->gaps[position] = gap_of_status(reply->error.status);
	out->of[position] = reply->error.status ? NULL : reply->answer;
	if (reply->error.status && reply->error.status != RMT_ERR_NOT_SUPPORTED)
		targets->errors[position] = reply->error;
}

static enum rmt_status ask_rm(struct caller *caller, struct targets *targets,
			      struct request *request, struct answers *out, struct rmt_error *err)
{
	const struct worker_call_kind kind = { in_gpu_worker, reply_size(request->question), true };
	bool uses_rm = targets->inventory.has_rm && caller->sources != RMT_SOURCES_NVML;
	/* Without RM, only identifying a GPU shows that it is hung. */
	if (uses_rm ? targets_run(caller, targets, targets->chosen, &out->rm, &kind, request, err)
		    : targets_identify(caller, targets, targets->chosen, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu_reply *reply = worker_call_result(&out->rm, position);
		out->gaps[position] = targets_gap(targets, position);
		if (reply && reply->error.status != RMT_ERR_NOT_FOUND)
			take_reply(out, targets, position, reply);
		else if (reply || (!uses_rm &&
				   can_be_asked(caller, &targets->inventory.gpus[position], true)))
			request->for_nvml |= BIT(position);
	}
	return RMT_OK;
}

enum rmt_status question_start_nvml(struct worker_call *call, const struct caller *caller,
				    const struct inventory *inventory, uint32_t positions,
				    const struct question *question, const void *context,
				    struct rmt_error *err)
{
	const struct request request = { question, context, inventory, positions };
	const struct worker_call_kind kind = { in_nvml_worker, RMT_MAX_GPUS * reply_size(question),
					       .title = "NVML" };
	return worker_call_start(call, &kind, &request, caller->limits, err);
}

static const struct gpu_reply *nvml_reply(const struct worker_call *call,
					  const struct question *question, unsigned position)
{
	const char *replies = worker_call_result(call, 0);
	return (const void *)(replies + position * reply_size(question));
}

const void *question_nvml_answer(const struct worker_call *call, const struct question *question,
				 unsigned position, enum rmt_gap *gap)
{
	const struct gpu_reply *reply = nvml_reply(call, question, position);
	*gap = gap_of_status(reply->error.status);
	return reply->error.status ? NULL : reply->answer;
}

static void ask_nvml(const struct caller *caller, struct targets *targets,
		     const struct request *request, struct answers *out)
{
	struct rmt_error failure = { 0 };
	/* These close their GPUs first, so that NVML's worker sees which ones it has to start. */
	workers_finish(out->rm.workers, COUNT(out->rm.workers));
	enum rmt_gap gap = targets_find_nvml_obstacle(caller, targets, &failure);
	if (!gap && !question_start_nvml(&out->nvml, caller, request->inventory, request->for_nvml,
					 request->question, request->context, &failure)) {
		worker_call_wait(&out->nvml);
		worker_call_reply(&out->nvml, 0, &failure);
		targets->is_nvml_late = failure.status == RMT_ERR_TIMEOUT;
	}
	if (!gap)
		gap = gap_of_status(failure.status);
	FOR_EACH_BIT(position, request->for_nvml) {
		const struct gpu_reply *reply =
			gap ? NULL : nvml_reply(&out->nvml, request->question, position);
		out->gaps[position] = gap;
		if (reply)
			take_reply(out, targets, position, reply);
		else
			targets->errors[position] = failure;
	}
}

enum rmt_status question_ask(struct caller *caller, struct targets *targets,
			     const struct question *question, const void *context,
			     struct answers *out, struct rmt_error *err)
{
	struct request request = { question, context, &targets->inventory };
	*out = (struct answers){ 0 };
	if (ask_rm(caller, targets, &request, out, err))
		return err->status;
	if (request.for_nvml)
		ask_nvml(caller, targets, &request, out);
	return RMT_OK;
}

void answers_free(struct answers *answers)
{
	worker_call_free(&answers->rm);
	worker_call_free(&answers->nvml);
}
