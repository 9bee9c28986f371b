// SPDX-License-Identifier: MIT
#include "features/reset/checks.h"

#include <limits.h>
#include <string.h>

#include "features/reset/peers.h"
#include "lib/health/reading_facts.h"
#include "lib/host/display.h"
#include "lib/host/module.h"
#include "lib/host/vgpu.h"

#define FREE_CHECK (20 * MILLISECOND)

struct reset_survey {
	struct caller *caller;
	const struct view *view;
	struct reset_plan *plan;
	bool is_privileged;
	struct openers openers;
};

typedef enum rmt_status reset_rule(const struct reset_survey *survey, struct rmt_error *err);

static enum rmt_status check_guest(const struct reset_survey *survey, struct rmt_error *err)
{
	if (strcmp(survey->view->labels.text[LABEL_VIRTUALIZATION], VGPU_GUEST) != 0)
		return RMT_OK;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "it is a vGPU, and only its host can reset the GPU; restart this virtual "
		    "machine, or ask the host's administrator");
}

static enum rmt_status check_method(const struct reset_survey *survey, struct rmt_error *err)
{
	const struct pci_reset_facts *pci = &survey->plan->pci;
	bool starts_with_bus =
		text_starts_with(pci->methods, "bus") || text_starts_with(pci->methods, "cxl_bus");
	bool needs_bus = value_of(survey->view, RMT_RECOVERY_ACTION) == RECOVERY_BUS_RESET;
	survey->plan->resets_the_bus = needs_bus && !starts_with_bus;
	if (!pci->can_reset)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "Linux has no way to reset it (see %s); restart the machine",
			    pci_path(survey->plan->gpu.address, "reset_method").text);
	if ((starts_with_bus || needs_bus) && *pci->neighbour)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "it needs a reset of its whole bus, which would also hit %s; restart "
			    "the machine",
			    pci->neighbour);
	if (survey->plan->resets_the_bus && !text_lists_word(pci->methods, "bus"))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "the driver asks for a reset of its bus, which Linux does not offer "
			    "here; restart the machine");
	return RMT_OK;
}

static enum rmt_status check_binding(const struct reset_survey *survey, struct rmt_error *err)
{
	const struct reset_plan *plan = survey->plan;
	struct formatted path;
	if (*plan->pci.override && strcmp(plan->pci.override, "nvidia") != 0)
		return fail(
			err, RMT_ERR_NOT_SUPPORTED,
			"nvidia could not take it back, since it is kept for the driver %s; undo "
			"that with: echo > %s",
			plan->pci.override, pci_path(plan->gpu.address, "driver_override").text);
	int result = survey->is_privileged && plan->pci.can_reset
			     ? pci_may_reset(plan->gpu.address, &path)
			     : 0;
	return result ? fail(err, RMT_ERR_NO_PERMISSION,
			     "cannot write to %s: %s; run this as root on the host", path.text,
			     strerror(-result))
		      : RMT_OK;
}

static enum rmt_status check_nvlinks(const struct reset_survey *survey, struct rmt_error *err)
{
	return reset_check_peers(survey->view, survey->plan->pci.host_has_nvswitch, err);
}

static enum rmt_status read_vgpus(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct gpu *gpu = args->context;
	struct vgpu_layout *layout = args->result;
	vgpu_read_layout(gpu->address, layout);
	char names[160] = "";
	for (size_t i = 0; i < layout->device_count; i++) {
		const struct vgpu_device *device = &layout->devices[i];
		char name[VGPU_TEXT_SIZE];
		text_printable(name, sizeof(name),
			       *device->vm_name ? device->vm_name : device->name);
		if (!device->is_empty)
			text_append(names, sizeof(names), "%s%s", *names ? ", " : "", name);
	}
	if (*names)
		return fail(err, RMT_ERR_BUSY,
			    "it has vGPUs (%s); stop their guests and remove them, as rmtool vgpu "
			    "list shows them",
			    names);
	if (layout->enabled_functions)
		return fail(
			err, RMT_ERR_BUSY,
			"it has %u virtual functions; turn them off with NVIDIA's sriov-manage -d",
			layout->enabled_functions);
	return RMT_OK;
}

static enum rmt_status check_vgpus(const struct reset_survey *survey, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { read_vgpus, sizeof(struct vgpu_layout),
						      .title = "vGPUs" };
	struct worker_call worker = { 0 };
	enum rmt_status status =
		worker_call_run(&worker, &kind, &survey->plan->gpu, survey->caller->limits, err);
	worker_call_free(&worker);
	return status;
}

static enum rmt_status check_display(const struct reset_survey *survey, struct rmt_error *err)
{
	struct kernel_display display;
	display_read(survey->plan->gpu.address, &display);
	if (*display.connector || display.has_console)
		return fail(err, RMT_ERR_BUSY,
			    "it drives a display (%s), which would stay dark; restart the machine",
			    *display.connector ? display.connector : "the console");
	if (display.is_held_by_drm)
		return fail(err, RMT_ERR_BUSY,
			    "the module nvidia_drm keeps it open for displays; unload that for the "
			    "time being: modprobe -r nvidia_drm");
	return RMT_OK;
}

static enum rmt_status check_sight(const struct reset_survey *survey, struct rmt_error *err)
{
	if (!survey->openers.is_contained)
		return RMT_OK;
	return fail(err, RMT_ERR_NO_PERMISSION,
		    "who uses it cannot be seen from this PID namespace; run this on the host, or "
		    "in a container that shares the host's processes");
}

static enum rmt_status refuse_any(const struct openers *openers, unsigned kinds,
				  struct rmt_error *err)
{
	for (enum opener_kind kind = OPENER_KIND_COUNT; kind-- > 0;)
		if ((kinds & BIT(kind)) && openers_refuse(openers, kind, err))
			return err->status;
	return RMT_OK;
}

static unsigned kinds_in_the_way(const struct reset_plan *plan)
{
	return OPENERS_THAT_STAY & ~(plan->persistence.is_daemons ? BIT(OPENER_PERSISTENCED) : 0);
}

enum rmt_status reset_refuse_users(const struct reset_plan *plan, const struct openers *openers,
				   struct rmt_error *err)
{
	return refuse_any(openers, kinds_in_the_way(plan), err);
}

static enum rmt_status explain_running(const struct openers *openers, struct rmt_error *err)
{
	error_set(err, RMT_ERR_BUSY,
		  "it is still running, though no process in sight has its node open; look for "
		  "users of /dev/nvidia-uvm, and modules such as nvidia_peermem");
	if (openers->unseen)
		text_append(err->message, sizeof(err->message),
			    "; the files of pid %u%s cannot be seen without CAP_SYS_PTRACE",
			    openers->first_unseen, openers->unseen > 1 ? " and others" : "");
	return RMT_ERR_BUSY;
}

/* A file leaves /proc before its close has stopped the GPU. */
static bool stops_soon(const struct caller *caller, const struct gpu *gpu)
{
	int64_t until = clock_now() + MIN(caller->limits.answer, DEFAULT_DEADLINE);
	while (rm_gpu_is_running(gpu->gpu_id)) {
		if (clock_now() >= until)
			return false;
		clock_sleep_until(clock_now() + FREE_CHECK);
	}
	return true;
}

enum rmt_status reset_await_free_gpu(const struct caller *caller, const struct reset_plan *plan,
				     bool *may_be_persistent, struct rmt_error *err)
{
	struct openers openers;
	if (openers_find(caller, &plan->gpu, &openers, err))
		return err->status;
	int64_t until = clock_now() + caller->limits.start;
	while (openers.count && !openers_count(&openers, OPENERS_THAT_STAY) &&
	       clock_now() < until) {
		clock_sleep_until(clock_now() + FREE_CHECK);
		openers_update(&openers, &plan->gpu);
	}
	if (refuse_any(&openers, UINT_MAX, err))
		return err->status;
	/* A GPU that runs on with no process in sight is held by something that the driver hides.
	 */
	bool always_runs = module_parameter("GpuInitOnProbe") > 0;
	if ((always_runs && !openers.unseen) || stops_soon(caller, &plan->gpu))
		return RMT_OK;
	if (plan->persistence.is_known || openers.unseen)
		return explain_running(&openers, err);
	*may_be_persistent = true;
	return RMT_OK;
}

static bool report(const struct reset_survey *survey, enum rmt_status status,
		   const struct rmt_error *error)
{
	if (status)
		caller_complain(survey->caller, &survey->plan->gpu, error);
	return status != RMT_OK;
}

bool reset_check(struct caller *caller, const struct view *before, bool is_privileged,
		 struct reset_plan *plan)
{
	static reset_rule *const rules[] = { check_guest,   check_method, check_binding,
					     check_nvlinks, check_vgpus,  check_display,
					     check_sight };
	struct reset_survey survey = { caller, before, plan, is_privileged };
	struct rmt_error error;
	/* A reset cannot reach a GPU that is off the bus, or follow an unbind that still waits. */
	if (gpu_explain_state(&plan->gpu, &error) ||
	    openers_find(caller, &plan->gpu, &survey.openers, &error)) {
		caller_complain(caller, &plan->gpu, &error);
		return false;
	}
	pci_read_reset_facts(plan->gpu.address, &plan->pci);
	/* Only NVML reads the daemon's mode, and only root sees the daemon's files. */
	plan->persistence.is_daemons = value_of(before, RMT_PERSISTENCE_ENABLED) &&
				       (!plan->persistence.is_legacy ||
					openers_count(&survey.openers, BIT(OPENER_PERSISTENCED)));
	openers_name(&survey.openers, OPENERS_THAT_LEAVE, plan->leaving, sizeof(plan->leaving));
	size_t obstacles = 0;
	for (size_t i = 0; i < COUNT(rules); i++)
		obstacles += report(&survey, rules[i](&survey, &error), &error);
	FOR_EACH_BIT(kind, kinds_in_the_way(plan))
		obstacles += report(&survey, openers_refuse(&survey.openers, kind, &error), &error);
	return !obstacles;
}
