// SPDX-License-Identifier: MIT
/* vgpu list and vgpu info. */
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "features/vgpu/survey.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define GUEST_COLUMNS "guest_driver_version,mem_used_bytes,mem_total_bytes,gpu_utilization_percent"
#define SUMMARY_COLUMNS                                                                \
	"mode,total_functions,enabled_functions,mediated_devices,vgpus,running_vgpus," \
	"vms,available_types"

enum {
	LIST_SIZE = MAX_VGPU_DEVICES * VGPU_TEXT_SIZE
};

static const struct field device_fields[] = {
	{ "kind", NULL,
	  "function (SR-IOV), mdev, pass_through, or guest if its function cannot be told",
	  FIELD_TEXT, .role = ROLE_KEY },
	{ "device", NULL, "Its PCI address or UUID", FIELD_TEXT, .role = ROLE_KEY },
	{ "function", NULL, "The PCI function that it is, or is made on", FIELD_TEXT },
	{ "type_id", NULL, "Number of its vGPU type", FIELD_UNSIGNED },
	{ "type", NULL, "Name of that type; none for a function without a vGPU", FIELD_TEXT },
	{ "available_types", NULL, "The types that can be made on this function now", FIELD_LIST },
	{ "iommu_group", NULL, "The N of /dev/vfio/N", FIELD_TEXT },
	{ 0 },
};

static const struct field holder_process_fields[] = {
	{ "in_use", NULL, "A process holds it, or a guest runs on it", FIELD_BOOL,
	  .role = ROLE_GAUGE },
	{ "pid", NULL, "That process", FIELD_UNSIGNED },
	{ "process", NULL, "Its name", FIELD_TEXT },
	{ "vm", "VM", "Name of the virtual machine", FIELD_TEXT },
	{ "vm_uuid", NULL, "Its UUID", FIELD_TEXT },
	{ 0 },
};

static const struct field guest_fields[] = {
	{ "vgpu_uuid", NULL, "UUID of the running vGPU", FIELD_TEXT },
	{ "guest_driver_version", "GUEST-DRIVER", "The driver in the guest", FIELD_TEXT },
	{ "mem_used_bytes", "USED", "Video memory that the guest uses", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "mem_total_bytes", "TOTAL", "That of its type", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ 0 },
};

/* In the order of enum guest_load. */
static const struct field load_fields[] = {
	{ "gpu_utilization_percent", "UTIL", "The guest's recent load on the SMs", FIELD_UNSIGNED,
	  UNIT_PERCENT, ROLE_GAUGE },
	{ "mem_utilization_percent", NULL, "On memory", FIELD_UNSIGNED, UNIT_PERCENT, ROLE_GAUGE },
	{ "encoder_utilization_percent", NULL, "On the encoders", FIELD_UNSIGNED, UNIT_PERCENT,
	  ROLE_GAUGE },
	{ "decoder_utilization_percent", NULL, "On the decoders", FIELD_UNSIGNED, UNIT_PERCENT,
	  ROLE_GAUGE },
	{ 0 },
};

static void add_to_list(char list[LIST_SIZE], const char *item)
{
	text_append(list, LIST_SIZE, "%s", *list ? "," : "");
	char *added = list + strlen(list);
	text_append(list, LIST_SIZE, "%s", item);
	while ((added = strchr(added, ',')))
		*added = ' ';
}

static void set_types(struct rows *rows, struct row *row, const struct vgpu_layout *layout,
		      uint64_t types)
{
	char list[LIST_SIZE] = "";
	for (size_t i = 0; i < layout->type_count; i++)
		if (types & BIT(i))
			add_to_list(list, layout->types[i].name);
	row_set_text_or_gap(rows, row, "available_types", list, layout->types_gap);
}

/* Why a device may be held though no process was seen to. */
static enum rmt_gap search_gap(const struct vfio_files *files)
{
	return files->is_complete ? files->gap : RMT_GAP_TIMEOUT;
}

static bool can_be_held(const struct vgpu_device *device)
{
	return !device->is_empty && (*device->group || *device->node);
}

static const char *vm_name_of(const struct vfio_files *files, const struct vgpu_device *device)
{
	const struct vfio_file *file = vfio_file_of(files, device);
	return file && file->has_machine && *file->vm_name ? file->vm_name : device->vm_name;
}

static void set_holder(struct rows *rows, struct row *row, const struct vfio_files *files,
		       const struct vgpu_device *device)
{
	const struct vfio_file *file = vfio_file_of(files, device);
	if (!file && can_be_held(device) && search_gap(files))
		row_set_gaps(rows, row, holder_process_fields, search_gap(files));
	else
		row_set(rows, row, "in_use", file != NULL);
	row_set_unless_empty(rows, row, "vm", vm_name_of(files, device));
	if (!file)
		return;
	row_set(rows, row, "pid", file->pid);
	row_set_unless_empty(rows, row, "process", file->process);
	if (file->has_machine)
		row_set_unless_empty(rows, row, "vm_uuid", file->vm_uuid);
}

static void set_guest(struct rows *rows, struct row *row, const struct vgpu_guest *guest)
{
	row_set(rows, row, "in_use", true);
	if (guest->type_id)
		row_set(rows, row, "type_id", guest->type_id);
	row_set_unless_empty(rows, row, "type", guest->type);
	row_set_unless_empty(rows, row, "vm_uuid", guest->vm_uuid);
	row_set_unless_empty(rows, row, "vgpu_uuid", guest->uuid);
	row_set_text_or_gap(rows, row, "guest_driver_version", guest->driver_version,
			    guest->driver_gap);
	row_set_or_gap(rows, row, "mem_used_bytes", guest->used_bytes, guest->used_gap);
	row_set_or_gap(rows, row, "mem_total_bytes", guest->total_bytes, guest->total_gap);
	for (enum guest_load load = 0; load < LOAD_COUNT; load++)
		row_set_or_gap(rows, row, load_fields[load].name, guest->load_percent[load],
			       guest->load_gap);
}

static void set_device(struct rows *rows, struct row *row, const struct vgpu_layout *layout,
		       const struct vgpu_device *device)
{
	static const char *const kinds[] = { [VGPU_FUNCTION] = "function",
					     [VGPU_MEDIATED] = "mdev",
					     [VGPU_PASS_THROUGH] = "pass_through" };
	row_set_text(rows, row, "kind", kinds[device->kind]);
	row_set_text(rows, row, "device", device->name);
	row_set_text(rows, row, "function", device->function);
	row_set_unless_empty(rows, row, "iommu_group", device->group);
	if (device->type_id) {
		row_set(rows, row, "type_id", device->type_id);
		row_set_gap(rows, row, "type", RMT_GAP_NO_SOURCE);
	}
	row_set_unless_empty(rows, row, "type", device->is_empty ? "none" : device->type);
	if (device->kind == VGPU_FUNCTION)
		set_types(rows, row, layout, device->creatable);
}

static void add_device_rows(struct invocation *call, const struct vgpu_survey *survey,
			    size_t position)
{
	const struct inventory *inventory = &survey->targets.inventory;
	const struct gpu_survey *gpu = &survey->gpus[position];
	const struct vgpu_layout *layout = &gpu->layout;
	struct rows *rows = &call->rows;
	bool is_placed[MAX_VGPU_DEVICES] = { 0 };
	enum rmt_gap gap = gap_of_status(gpu->guests_error.status);
	for (const struct vgpu_device *device = layout->devices;
	     device < layout->devices + layout->device_count; device++) {
		const struct vgpu_guest *guest =
			vgpu_guest_of(&gpu->guests, layout, &survey->files, device);
		struct row *row = add_gpu_row(call, inventory, &inventory->gpus[position], NULL);
		set_device(rows, row, layout, device);
		set_holder(rows, row, &survey->files, device);
		if (device->type_id) {
			row_set_gaps(rows, row, guest_fields, gap ? gap : RMT_GAP_NO_SOURCE);
			row_set_gaps(rows, row, load_fields, gap ? gap : RMT_GAP_NO_SOURCE);
		}
		if (guest) {
			set_guest(rows, row, guest);
			is_placed[guest - gpu->guests.items] = true;
		}
	}
	for (size_t i = 0; i < gpu->guests.count; i++) {
		if (is_placed[i])
			continue;
		struct row *row = add_gpu_row(call, inventory, &inventory->gpus[position], NULL);
		row_set_text(rows, row, "kind", "guest");
		row_set_unless_empty(rows, row, "device", gpu->guests.items[i].uuid);
		row_set_gaps(rows, row, holder_process_fields,
			     search_gap(&survey->files) ? search_gap(&survey->files)
							: RMT_GAP_NO_SOURCE);
		set_guest(rows, row, &gpu->guests.items[i]);
	}
}

static void remark_on_unseen(struct invocation *call, const char *field)
{
	for (size_t i = 0; invocation_wants(call, field) && i < call->rows.count; i++) {
		if (row_value(&call->rows, call->rows.items[i], field)->gap ==
		    RMT_GAP_NO_PERMISSION) {
			remark(call, NULL,
			       "the files of some processes are hidden from this user, so who "
			       "holds a device may be unknown; root sees them");
			return;
		}
	}
}

static enum rmt_status list_vgpus(struct invocation *call, struct rmt_error *err)
{
	struct vgpu_survey *survey = NULL;
	bool wants_guests = invocation_wants_any(call, guest_fields) ||
			    invocation_wants_any(call, load_fields) ||
			    invocation_wants(call, "type") || invocation_wants(call, "vm_uuid") ||
			    invocation_wants(call, "in_use");
	unsigned wanted =
		(wanted_labels(call) ? SURVEY_NAMES : 0) | (wants_guests ? SURVEY_GUESTS : 0) |
		(invocation_wants_any(call, holder_process_fields) ? SURVEY_PROCESSES : 0);
	enum rmt_status status = vgpu_survey_take(&call->caller, wanted, &survey, err);
	FOR_EACH_BIT(position, status ? 0 : survey->targets.chosen)
		add_device_rows(call, survey, position);
	if (!status && !call->rows.count && !call->caller.worst)
		remark(call, NULL,
		       "there is no SR-IOV function, mediated device or GPU that is passed "
		       "through; rmtool vgpu info tells what each GPU offers");
	remark_on_unseen(call, "pid");
	vgpu_survey_free(survey);
	return status;
}

const struct command vgpu_list_command = {
	.name = "vgpu list",
	.summary = "List the vGPUs, the virtual machines that hold them, and their guests' load",
	.details = "It only reads. Guests' drivers, memory and load come from NVML on a vGPU host.",
	.example = "rmtool vgpu list",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "vgpu",
	.fields = FIELD_GROUPS(gpu_fields, device_fields, holder_process_fields, guest_fields,
			       load_fields),
	.columns = "index,pci_address,kind,device,function,type_id,type,available_types,"
		   "iommu_group,in_use,pid,process,vm,vm_uuid,vgpu_uuid," GUEST_COLUMNS
		   ",mem_utilization_percent,encoder_utilization_percent,"
		   "decoder_utilization_percent",
	.table_columns = "index,kind,device,type,pid,vm," GUEST_COLUMNS,
	.remote = REMOTE_READ,
	.run = list_vgpus,
};

static const struct field summary_fields[] = {
	{ "mode", NULL, "How it is shared out: none, sriov, mdev or pass_through", FIELD_TEXT },
	{ "total_functions", NULL, "SR-IOV functions that it can have", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "enabled_functions", NULL, "Those that are enabled", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "mediated_devices", NULL, "On it and on its functions", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "vgpus", "VGPUS", "vGPUs that have been made, of both kinds", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "running_vgpus", NULL, "Those with a guest, from NVML", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "vms", "VMS", "The virtual machines that hold its devices, by name or else by pid",
	  FIELD_LIST },
	{ "available_types", NULL, "The types of which one more can be made now", FIELD_LIST },
	{ 0 },
};

static const char *mode_of(const struct vgpu_layout *layout)
{
	if (layout->device_count && layout->devices[0].kind == VGPU_PASS_THROUGH)
		return "pass_through";
	if (layout->enabled_functions)
		return "sriov";
	return layout->has_mdev ? "mdev" : "none";
}

static void set_machines(struct rows *rows, struct row *row, const struct vfio_files *files,
			 const struct gpu_survey *gpu)
{
	const struct vgpu_layout *layout = &gpu->layout;
	char list[LIST_SIZE] = "";
	char names[MAX_VGPU_DEVICES][VGPU_TEXT_SIZE];
	size_t held = 0;
	bool may_lack_some = false;
	for (size_t i = 0; i < layout->device_count; i++) {
		const struct vgpu_device *device = &layout->devices[i];
		const struct vfio_file *file = vfio_file_of(files, device);
		size_t first = 0;
		text_copy(names[i], VGPU_TEXT_SIZE, vm_name_of(files, device));
		if (!*names[i] && file)
			text_format(names[i], VGPU_TEXT_SIZE, "pid %u", file->pid);
		may_lack_some |= !*names[i] && can_be_held(device) && search_gap(files);
		held += *names[i] != '\0';
		while (strcmp(names[first], names[i]) != 0)
			first++;
		if (*names[i] && first == i)
			add_to_list(list, names[i]);
	}
	bool has_every_guest = !gpu->guests_error.status && held >= gpu->guests.count;
	row_set_text_or_gap(rows, row, "vms", list,
			    may_lack_some && !has_every_guest ? search_gap(files) : RMT_GAP_NONE);
}

static void set_summary(struct rows *rows, struct row *row, const struct vfio_files *files,
			const struct gpu_survey *gpu)
{
	const struct vgpu_layout *layout = &gpu->layout;
	size_t mediated = 0;
	size_t vgpus = 0;
	for (size_t i = 0; i < layout->device_count; i++) {
		bool is_mediated = layout->devices[i].kind == VGPU_MEDIATED;
		mediated += is_mediated;
		vgpus += is_mediated || layout->devices[i].type_id;
	}
	row_set_text(rows, row, "mode", mode_of(layout));
	if (layout->has_sriov) {
		row_set(rows, row, "total_functions", layout->total_functions);
		row_set(rows, row, "enabled_functions", layout->enabled_functions);
	}
	row_set(rows, row, "mediated_devices", mediated);
	row_set(rows, row, "vgpus", vgpus);
	row_set_or_gap(rows, row, "running_vgpus", gpu->guests.count,
		       layout->device_count ? gap_of_status(gpu->guests_error.status)
					    : RMT_GAP_NONE);
	set_machines(rows, row, files, gpu);
	set_types(rows, row, layout, layout->creatable);
}

static enum rmt_status show_info(struct invocation *call, struct rmt_error *err)
{
	struct vgpu_survey *survey = NULL;
	unsigned wanted = (wanted_labels(call) ? SURVEY_NAMES : 0) |
			  (invocation_wants(call, "running_vgpus") ? SURVEY_GUESTS : 0) |
			  (invocation_wants(call, "vms") ? SURVEY_PROCESSES | SURVEY_GUESTS : 0);
	enum rmt_status status = vgpu_survey_take(&call->caller, wanted, &survey, err);
	FOR_EACH_BIT(position, status ? 0 : survey->targets.chosen) {
		const struct inventory *inventory = &survey->targets.inventory;
		const struct gpu_survey *gpu = &survey->gpus[position];
		struct row *row = add_gpu_row(call, inventory, &inventory->gpus[position], NULL);
		if (gpu->layout_gap)
			set_remaining_gaps(call, row, gpu->layout_gap);
		else
			set_summary(&call->rows, row, &survey->files, gpu);
	}
	remark_on_unseen(call, "vms");
	vgpu_survey_free(survey);
	return status;
}

const struct command vgpu_info_command = {
	.name = "vgpu info",
	.summary = "Show how each GPU is shared out to virtual machines, and what it has left",
	.details = "It only reads. rmtool vgpu list has a row for each vGPU and its guest.",
	.example = "rmtool vgpu info -d 0",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "vgpu_host",
	.fields = FIELD_GROUPS(gpu_fields, summary_fields),
	.columns = GPU_COLUMNS "," SUMMARY_COLUMNS,
	.table_columns = "index,name,pci_address,state," SUMMARY_COLUMNS,
	.vertical = true,
	.remote = REMOTE_READ,
	.run = show_info,
};
