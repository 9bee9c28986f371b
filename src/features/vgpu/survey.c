// SPDX-License-Identifier: MIT
#include "features/vgpu/survey.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"

struct vgpu_request {
	struct vgpu_survey *survey;
	uint32_t positions;
};

struct nvml_guests {
	struct vgpu_guests guests;
	struct rmt_error error;
	char types[MAX_VGPU_DEVICES][VGPU_TEXT_SIZE]; /* of the layout's devices */
};

/* The driver does not list them, and need not even be loaded. Returns their positions. */
static uint32_t add_passed_through(struct inventory *inventory)
{
	struct pci_address addresses[RMT_MAX_GPUS];
	size_t count = vgpu_list_passed_through(addresses, RMT_MAX_GPUS - inventory->count);
	uint32_t positions = 0;
	for (size_t i = 0; i < count; i++) {
		positions |= BIT(inventory->count);
		inventory->gpus[inventory->count++] = (struct gpu){
			.index = -1, .minor = -1, .address = addresses[i], .identified = true
		};
	}
	return positions;
}

static enum rmt_status find_gpus(struct caller *caller, struct targets *targets,
				 struct rmt_error *err)
{
	const char *device = caller->devices;
	struct pci_address address;
	enum rmt_status status = targets_find(caller, targets, err);
	if (status && status != RMT_ERR_NO_DRIVER && status != RMT_ERR_NOT_FOUND)
		return status;
	if (status)
		targets->chosen = 0;
	uint32_t passed_through = add_passed_through(&targets->inventory);
	FOR_EACH_BIT(position, passed_through) {
		if (!device ||
		    (parse_pci_address(device, &address) &&
		     !compare_pci_addresses(address, targets->inventory.gpus[position].address)))
			targets->chosen |= BIT(position);
	}
	return targets->chosen ? RMT_OK : status;
}

static enum rmt_status layout_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	(void)err;
	vgpu_read_layout(args->gpu->address, args->result);
	return RMT_OK;
}

static enum rmt_status read_layouts(struct caller *caller, struct vgpu_survey *survey,
				    struct rmt_error *err)
{
	static const struct worker_call_kind kind = { layout_in_worker,
						      sizeof(struct vgpu_layout) };
	struct targets *targets = &survey->targets;
	struct worker_call workers = { 0 };
	if (targets_run(caller, targets, targets->chosen, &workers, &kind, NULL, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct vgpu_layout *layout = worker_call_result(&workers, position);
		const struct gpu *gpu = &targets->inventory.gpus[position];
		if (layout)
			survey->gpus[position].layout = *layout;
		else
			survey->gpus[position].layout_gap = targets_gap(targets, position);
		if (layout && layout->is_cut_short)
			caller_remark(caller, gpu,
				      "it has more vGPUs or types than rmtool can list");
		remark_asleep(caller, gpu);
	}
	worker_call_free(&workers);
	return RMT_OK;
}

/* The survey is shared memory, so that what was found before a hang is kept. */
static enum rmt_status files_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct vgpu_request *request = args->context;
	(void)err;
	vfio_find_files(&request->survey->files);
	vfio_add_machines(&request->survey->files);
	return RMT_OK;
}

static enum rmt_status find_processes(struct caller *caller, struct vgpu_survey *survey,
				      struct rmt_error *err)
{
	static const struct worker_call_kind kind = { files_in_worker };
	struct worker_call workers = { 0 };
	enum rmt_status status = worker_call_start(
		&workers, &kind, &(struct vgpu_request){ survey }, caller->limits, err);
	if (!status)
		worker_call_wait(&workers);
	if (!status && !worker_call_result(&workers, 0))
		caller_remark(
			caller, NULL,
			"the search for the processes that hold VFIO devices did not end; a longer "
			"--deadline may let it");
	worker_call_free(&workers);
	return status;
}

static enum rmt_status nvml_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct vgpu_request *request = args->context;
	const struct inventory *inventory = &request->survey->targets.inventory;
	struct nvml nvml;
	if (nvml_load(&nvml, err) || nvml_start_watched(&nvml, inventory, args->watch, err))
		return err->status;
	FOR_EACH_BIT(position, request->positions) {
		const struct gpu *gpu = &inventory->gpus[position];
		const struct vgpu_layout *layout = &request->survey->gpus[position].layout;
		struct nvml_guests *answer = (struct nvml_guests *)args->result + position;
		nvml_device device = NULL;
		if (nvml_find(&nvml, gpu->uuid, &gpu->address, &device, &answer->error) ||
		    vgpu_guests_read(&nvml, device, &answer->guests, &answer->error))
			continue;
		for (size_t i = 0; i < layout->device_count; i++)
			if (layout->devices[i].type_id && !*layout->devices[i].type)
				vgpu_name_type(&nvml, layout->devices[i].type_id, answer->types[i]);
	}
	nvml_stop(&nvml);
	return RMT_OK;
}

static void take_answer(struct gpu_survey *gpu, const struct nvml_guests *answer)
{
	gpu->guests = answer->guests;
	gpu->guests_error = answer->error;
	for (size_t i = 0; i < gpu->layout.device_count; i++)
		if (*answer->types[i])
			memcpy(gpu->layout.devices[i].type, answer->types[i], VGPU_TEXT_SIZE);
}

static enum rmt_status read_guests(struct caller *caller, const struct vgpu_request *request,
				   struct rmt_error *err)
{
	static const struct worker_call_kind kind = { nvml_in_worker,
						      RMT_MAX_GPUS * sizeof(struct nvml_guests) };
	struct vgpu_survey *survey = request->survey;
	struct worker_call workers = { 0 };
	struct rmt_error failure = { 0 };
	if (!nvml_find_obstacle(&survey->targets.inventory, caller->sources, caller->wakes,
				&failure)) {
		if (worker_call_start(&workers, &kind, request, caller->limits, err))
			return RMT_ERR_FAILED;
		worker_call_wait(&workers);
		worker_call_reply(&workers, 0, &failure);
	}
	const struct nvml_guests *answers = worker_call_result(&workers, 0);
	FOR_EACH_BIT(position, request->positions) {
		struct gpu_survey *gpu = &survey->gpus[position];
		if (!answers) {
			gpu->guests_error = failure;
			continue;
		}
		take_answer(gpu, &answers[position]);
		if (gpu->guests_error.status && gpu->guests_error.status != RMT_ERR_NOT_SUPPORTED)
			caller_remark(caller, &survey->targets.inventory.gpus[position],
				      gpu->guests_error.message);
	}
	if (failure.status == RMT_ERR_TIMEOUT)
		caller_complain(caller, NULL, &failure);
	else if (failure.status)
		caller_remark(caller, NULL, failure.message);
	worker_call_free(&workers);
	return RMT_OK;
}

enum rmt_status vgpu_survey_take(struct caller *caller, unsigned wanted, struct vgpu_survey **out,
				 struct rmt_error *err)
{
	struct vgpu_survey *survey = shared_allocate(sizeof(*survey));
	struct vgpu_request request = { survey };
	bool has_devices = false;
	*out = survey;
	if (!survey)
		return fail_no_memory(err);
	struct targets *targets = &survey->targets;
	if (find_gpus(caller, targets, err) ||
	    ((wanted & SURVEY_NAMES) && targets_identify(caller, targets, targets->chosen, err)) ||
	    read_layouts(caller, survey, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		struct gpu_survey *gpu = &survey->gpus[position];
		const struct vgpu_layout *layout = &gpu->layout;
		has_devices |= layout->device_count > 0;
		gpu->guests_error.status = RMT_ERR_NOT_SUPPORTED;
		if (layout->device_count && layout->devices[0].kind != VGPU_PASS_THROUGH &&
		    targets->inventory.gpus[position].state == RMT_STATE_OK)
			request.positions |= BIT(position);
	}
	bool wants_processes = has_devices && (wanted & (SURVEY_PROCESSES | SURVEY_GUESTS));
	enum rmt_status status = wants_processes ? find_processes(caller, survey, err) : RMT_OK;
	if (!status && request.positions && (wanted & SURVEY_GUESTS))
		status = read_guests(caller, &request, err);
	targets_complain(caller, targets);
	return status;
}

void vgpu_survey_free(struct vgpu_survey *survey)
{
	shared_free(survey, sizeof(*survey));
}
