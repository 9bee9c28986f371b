// SPDX-License-Identifier: MIT
/*
 * The changes of `smi mig`. Like nvidia-smi's, they go in the order given, leave placing to the
 * driver, and stop at the first failure, since scripts count on the ids that result.
 */
#include "command/change_rows.h"
#include "commands/smi/mig/mig.h"
#include "features/mig/placement.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

#define DEFAULT_PROFILE "default"

static const struct command_option create_gpu_option = {
	.name = "create-gpu-instance",
	.short_name = "cgi",
	TAKES_TEXT("A,B"),
	.joins = true,
	.selects = true,
	.help = "Make a GPU instance of each profile; A:4 starts it at memory slice 4",
};

static const struct command_option with_compute_option = {
	.name = "default-compute-instance",
	.key = 'C',
	.help = "With -cgi: fill each with a compute instance, which makes it usable",
};

static const struct command_option create_compute_option = {
	.name = "create-compute-instance",
	.short_name = "cci",
	TAKES_TEXT("A,B"),
	.implied = DEFAULT_PROFILE,
	.selects = true,
	.help = "Make a compute instance of each profile in each GPU instance",
};

static const struct command_option destroy_compute_option = {
	.name = "destroy-compute-instance",
	.short_name = "dci",
	.selects = true,
	.help = "Destroy the compute instances",
};

static const struct command_option destroy_gpu_option = {
	.name = "destroy-gpu-instance",
	.short_name = "dgi",
	.selects = true,
	.help = "Destroy the GPU instances, which must hold no compute instance",
};

struct mig_run {
	struct invocation *call;
	struct mig_session *session;
	struct smi_mig_filter filter;
	struct mig_wishes wishes; /* none for the default compute instance */
	bool is_dry_run;
	size_t position; /* of the GPU that is being changed */
	size_t step_count;
	struct rmt_error error;
};

static const char *kind_of(const struct mig_step *step)
{
	return step->parent == NO_MIG_INSTANCE ? "GPU" : "compute";
}

/* Spells where the step is, as "on GPU  0" or "from GPU  0 GPU instance ID  2". */
static struct value_text place_of(const struct mig_run *run, const struct mig_step *step)
{
	struct value_text place =
		value_text_of("%s GPU %2d", step->creates ? "on" : "from",
			      mig_session_gpu(run->session, run->position)->index);
	if (step->parent != NO_MIG_INSTANCE)
		text_append(place.text, sizeof(place.text), " GPU instance ID %2u", step->parent);
	return place;
}

static void print_success(const struct mig_run *run, const struct mig_step *step)
{
	static const char *const verbs[2][2] = { { "Successfully destroyed",
						   "Successfully created" },
						 { "Would destroy", "Would create" } };
	const struct mig_instance *instance = &step->instance;
	printf("%s %s instance", verbs[run->is_dry_run][step->creates], kind_of(step));
	if (instance->id != NO_MIG_INSTANCE)
		printf(" ID %2u", instance->id);
	printf(" %s", place_of(run, step).text);
	if (step->creates)
		printf(" using profile MIG %s (ID %2u)", instance->profile, instance->profile_id);
	putchar('\n');
	/* A later step may hang, and this process be killed. */
	fflush(stdout);
}

/* Prints the run's error as the failure of a step, and returns false. `typed` is its profile. */
static bool refuse(struct mig_run *run, const struct mig_step *step, const char *typed)
{
	char profile[4 * sizeof(run->wishes.items->typed)];
	text_printable(profile, sizeof(profile), typed);
	if (step->creates)
		printf("Unable to create a %s instance %s using profile %s", kind_of(step),
		       place_of(run, step).text, profile);
	else
		printf("Unable to destroy %s instance ID %2u %s", kind_of(step), step->instance.id,
		       place_of(run, step).text);
	printf(": %s\n", smi_mig_cause(&run->error));
	return false;
}

static bool take(struct mig_run *run, struct mig_step *step, const char *typed)
{
	enum change_result result = CHANGE_DONE;
	run->step_count++;
	if (!step->creates && mig_require_unused(run->session, run->position, step, &run->error))
		return refuse(run, step, typed);
	if (!run->is_dry_run)
		result = mig_session_take(run->session, run->position, step, &run->error);
	if (result == CHANGE_UNKNOWN)
		text_append(run->error.message, sizeof(run->error.message),
			    "; whether it took effect is unknown");
	if (result != CHANGE_DONE && result != CHANGE_ACCEPTED)
		return refuse(run, step, typed);
	print_success(run, step);
	return result == CHANGE_DONE;
}

static bool may_go_on(struct mig_run *run)
{
	if (wakeup_was_interrupted())
		error_set(&run->error, RMT_ERR_FAILED,
			  "interrupted; only the changes shown were made");
	return !wakeup_was_interrupted();
}

static bool create_default_compute_instance(struct mig_run *run, uint32_t parent)
{
	const struct mig_level *level =
		mig_level_within(&run->session->layouts[run->position], parent);
	const struct mig_profile *profile = mig_default_profile(&level->profiles);
	struct mig_step step = { true,
				 parent,
				 { NO_MIG_INSTANCE, profile ? profile->id : MIG_DEFAULT_PROFILE } };
	text_copy(step.instance.profile, sizeof(step.instance.profile),
		  profile ? profile->name : "");
	const struct value_text id = value_text_of("%d", (int)step.instance.profile_id);
	if (!run->is_dry_run || !level->count)
		return take(run, &step, id.text);
	fail_with_code(&run->error, RMT_ERR_FAILED, NVML_NO_RESOURCES,
		       "GPU instance %u has a compute instance already", parent);
	return refuse(run, &step, id.text);
}

/* A GPU instance that -C cannot fill is of no use, and would take the room of the next attempt. */
static bool fill_or_undo(struct mig_run *run, struct mig_step *step)
{
	if (create_default_compute_instance(run, step->instance.id))
		return true;
	const struct rmt_error cause = run->error;
	step->creates = false;
	if (run->session->nvml.is_broken || !take(run, step, ""))
		remark(run->call, mig_session_gpu(run->session, run->position),
		       formatted("%s was created and may remain", mig_step_title(step).text).text);
	run->error = cause;
	return false;
}

/* Makes the wished instances in a GPU instance, or with NO_MIG_INSTANCE in the GPU. */
static bool create_within(struct mig_run *run, uint32_t parent)
{
	const struct mig_level *level =
		mig_level_within(&run->session->layouts[run->position], parent);
	const struct mig_level before = *level;
	struct mig_wishes so_far = run->wishes;
	struct mig_instance unused[MIG_MAX_WISHES];
	const struct mig_profile *profiles[MIG_MAX_WISHES];
	struct mig_step step = { true, parent };
	for (size_t i = 0; i < run->wishes.count; i++)
		if (mig_match_profile(&run->wishes.items[i], &before.profiles, &profiles[i],
				      &run->error))
			return refuse(run, &step, run->wishes.items[i].typed);
	for (size_t i = 0; i < run->wishes.count; i++) {
		const struct mig_wish *wish = &run->wishes.items[i];
		step.instance = (struct mig_instance){ NO_MIG_INSTANCE, profiles[i]->id };
		text_copy(step.instance.profile, sizeof(step.instance.profile), profiles[i]->name);
		if (wish->start != MIG_ANY_START)
			step.instance.placement =
				(struct nvml_placement){ wish->start, MAX(profiles[i]->size, 1) };
		so_far.count = i + 1;
		if (run->is_dry_run && mig_place(&before, &so_far, unused, &run->error))
			return refuse(run, &step, wish->typed);
		if (!may_go_on(run) || !take(run, &step, wish->typed))
			return false;
		if (argument(run->call, &with_compute_option).given && !run->is_dry_run &&
		    !fill_or_undo(run, &step))
			return false;
	}
	return true;
}

/* Calls `act` for each GPU instance that -gi chooses. The steps renew the layout, hence a copy. */
static bool for_gpu_instances(struct mig_run *run,
			      bool (*act)(struct mig_run *, const struct mig_instance *))
{
	const struct mig_level gpu = run->session->layouts[run->position].gpu;
	for (size_t i = 0; i < gpu.count; i++) {
		uint32_t id = gpu.instances[i].id;
		bool is_chosen = mig_ids_have(run->filter.gpu_instances, id) &&
				 mig_level_within(&run->session->layouts[run->position], id);
		if (is_chosen && !(may_go_on(run) && act(run, &gpu.instances[i])))
			return false;
	}
	return true;
}

static bool create_compute_instances(struct mig_run *run, const struct mig_instance *parent)
{
	return run->wishes.count ? create_within(run, parent->id)
				 : create_default_compute_instance(run, parent->id);
}

static bool destroy_compute_instances(struct mig_run *run, const struct mig_instance *parent)
{
	const struct mig_level level =
		*mig_level_within(&run->session->layouts[run->position], parent->id);
	for (size_t i = 0; i < level.count; i++) {
		struct mig_step step = { false, parent->id, level.instances[i] };
		if (mig_ids_have(run->filter.compute_instances, step.instance.id) &&
		    !(may_go_on(run) && take(run, &step, "")))
			return false;
	}
	return true;
}

static bool destroy_gpu_instance(struct mig_run *run, const struct mig_instance *instance)
{
	struct mig_step step = { false, NO_MIG_INSTANCE, *instance };
	if (!mig_level_within(&run->session->layouts[run->position], instance->id)->count)
		return take(run, &step, "");
	fail_with_code(&run->error, RMT_ERR_BUSY, NVML_IN_USE,
		       "%s still has a compute instance; -dci destroys that",
		       mig_step_title(&step).text);
	return refuse(run, &step, "");
}

struct change_kind {
	const char *failure, *sought;
	enum mig_purpose purpose;
	bool (*act)(struct mig_run *run, const struct mig_instance *instance); /* NULL for -cgi */
};

static void change_gpus(struct mig_run *run, const struct change_kind *kind)
{
	wakeup_defer_interrupts();
	FOR_EACH_BIT(position, run->session->enabled) {
		run->position = position;
		if (kind->act ? for_gpu_instances(run, kind->act)
			      : create_within(run, NO_MIG_INSTANCE))
			continue;
		smi_mig_fail(run->call, kind->failure, &run->error);
		remark(run->call, mig_session_gpu(run->session, position), run->error.message);
		return;
	}
	if (!run->step_count)
		smi_mig_find_none(run->call, kind->sought);
}

static enum rmt_status run_change(struct invocation *call, const struct change_kind *kind,
				  const char *profiles, struct rmt_error *err)
{
	struct mig_run run = { call, .is_dry_run = argument(call, &change_dry_run_option).given };
	if (smi_mig_parse_filter(call, &run.filter, err) ||
	    (profiles && mig_parse_profiles(profiles, &run.wishes, err)))
		return RMT_ERR_ARGUMENT;
	if (!call->caller.devices)
		call->caller.devices = ALL_GPUS;
	if (mig_session_open(&call->caller, kind->purpose, run.is_dry_run, &run.session,
			     &run.error)) {
		smi_mig_fail(call, kind->failure, &run.error);
		remark(call, NULL, run.error.message);
	} else if (!smi_mig_is_off(call, run.session)) {
		change_gpus(&run, kind);
	}
	mig_session_close(run.session);
	return smi_flush(call, err);
}

static enum rmt_status run_cgi(struct invocation *call, struct rmt_error *err)
{
	static const struct change_kind kind = { "Failed to create GPU instances", "GPU instances",
						 MIG_TO_CREATE };
	return run_change(call, &kind, argument(call, &create_gpu_option).text, err);
}

static enum rmt_status run_cci(struct invocation *call, struct rmt_error *err)
{
	static const struct change_kind kind = { "Failed to create compute instances",
						 "GPU instances", MIG_TO_CREATE,
						 create_compute_instances };
	const char *profiles = argument(call, &create_compute_option).text;
	return run_change(call, &kind, strcmp(profiles, DEFAULT_PROFILE) == 0 ? NULL : profiles,
			  err);
}

static enum rmt_status run_dci(struct invocation *call, struct rmt_error *err)
{
	static const struct change_kind kind = { "Failed to destroy compute instances",
						 "compute instances", MIG_TO_DESTROY,
						 destroy_compute_instances };
	return run_change(call, &kind, NULL, err);
}

static enum rmt_status run_dgi(struct invocation *call, struct rmt_error *err)
{
	static const struct change_kind kind = { "Failed to destroy GPU instances", "GPU instances",
						 MIG_TO_DESTROY, destroy_gpu_instance };
	return run_change(call, &kind, NULL, err);
}

#define CHANGE_REQUEST(handler, ...)                                                      \
	{                                                                                 \
		.name = "smi mig",                                                        \
		.options = OPTIONS(__VA_ARGS__, &change_dry_run_option, SMI_GPU_OPTIONS), \
		.run = (handler)                                                          \
	}

const struct command smi_mig_cgi_request =
	CHANGE_REQUEST(run_cgi, &create_gpu_option, &with_compute_option);
const struct command smi_mig_cci_request =
	CHANGE_REQUEST(run_cci, &create_compute_option, &smi_gpu_instance_option);
const struct command smi_mig_dci_request = CHANGE_REQUEST(
	run_dci, &destroy_compute_option, &smi_gpu_instance_option, &smi_compute_instance_option);
const struct command smi_mig_dgi_request =
	CHANGE_REQUEST(run_dgi, &destroy_gpu_option, &smi_gpu_instance_option);
