// SPDX-License-Identifier: MIT
/* The commands that show, create and destroy MIG devices. */
#include <stdlib.h>

#include "command/change_rows.h"
#include "command/gpu_rows.h"
#include "command/table.h"
#include "features/mig/plan.h"
#include "lib/base/util.h"

static const struct field profile_fields[] = {
	{ "profile", NULL, "Compute slices and memory, such as 3g.20gb", FIELD_TEXT,
	  .role = ROLE_KEY },
	{ "profile_id", "ID", "The driver's number for it", FIELD_UNSIGNED },
	{ "free_instances", "FREE", "How many more fit now", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "max_instances", "MAX", "How many fit on an empty GPU", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "starts", NULL, "The memory slices at which one may start", FIELD_LIST },
	{ "has_p2p", "P2P", "Whether other GPUs can map its memory", FIELD_BOOL },
	{ 0 },
};

static const struct field device_fields[] = {
	{ "mig_index", "MIG", "The device's number on its GPU, as smi -L has it", FIELD_UNSIGNED },
	{ "mig_uuid", "MIG-UUID", "Its name for CUDA_VISIBLE_DEVICES", FIELD_TEXT },
	{ "profile", NULL, "Compute slices and memory, such as 3g.20gb", FIELD_TEXT },
	{ "gpu_instance", "GI", "Id of its GPU instance", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "compute_instance", "CI", "Id of its compute instance within that", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ "start", NULL, "The first memory slice of its GPU instance", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field size_fields[] = {
	{ "memory_slices", "SLICES", "Memory slices of the GPU instance", FIELD_UNSIGNED },
	{ "mem_total_bytes", "MEMORY", "Memory of the GPU instance", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ 0 },
};

static const struct field engine_fields[] = {
	{ "multiprocessors", "SM", "Streaming multiprocessors", FIELD_UNSIGNED },
	{ "copy_engines", "CE", "Copy engines", FIELD_UNSIGNED },
	{ "decoders", "DEC", "Video decoders", FIELD_UNSIGNED },
	{ "encoders", "ENC", "Video encoders", FIELD_UNSIGNED },
	{ "jpeg_decoders", "JPEG", "JPEG decoders", FIELD_UNSIGNED },
	{ "ofa_engines", "OFA", "Optical flow accelerators", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field usage_fields[] = {
	{ "mem_used_bytes", "USED", "Memory in use in the GPU instance", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "bar1_used_bytes", "BAR1-USED", "Its BAR1 in use", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "bar1_total_bytes", "BAR1", "Its share of BAR1", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "sram_uncorrected_errors", "SRAM-ERRORS",
	  "Uncorrected errors in its SRAM since the driver loaded", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ 0 },
};

static const struct field result_fields[] = {
	{ "result", NULL, "created, destroyed, planned, failed, undone, not_tried or unknown",
	  FIELD_TEXT },
	{ 0 },
};

static struct row *add_row(struct invocation *call, const struct mig_session *session,
			   size_t position)
{
	return add_gpu_row(call, &session->targets.inventory, mig_session_gpu(session, position),
			   NULL);
}

static void set_engines(struct rows *rows, struct row *row, const struct nvml_engines *engines)
{
	row_set(rows, row, "multiprocessors", engines->multiprocessors);
	row_set(rows, row, "copy_engines", engines->copy_engines);
	row_set(rows, row, "decoders", engines->decoders);
	row_set(rows, row, "encoders", engines->encoders);
	row_set(rows, row, "jpeg_decoders", engines->jpeg_decoders);
	row_set(rows, row, "ofa_engines", engines->ofa_engines);
}

static void add_profile_row(struct invocation *call, const struct mig_session *session,
			    size_t position, const struct mig_profile *profile)
{
	struct rows *rows = &call->rows;
	struct row *row = add_row(call, session, position);
	row_set_text(rows, row, "profile", profile->name);
	row_set(rows, row, "profile_id", profile->id);
	row_set_or_gap(rows, row, "free_instances", profile->free, profile->free_gap);
	row_set(rows, row, "max_instances", profile->total);
	row_set_text_or_gap(rows, row, "starts", mig_starts_text(profile).text,
			    profile->placements_gap);
	row_set(rows, row, "has_p2p", profile->has_p2p);
	row_set_or_gap(rows, row, "memory_slices", profile->size, profile->placements_gap);
	row_set(rows, row, "mem_total_bytes", profile->memory_bytes);
	set_engines(rows, row, &profile->engines);
}

static struct row *add_entry_row(struct invocation *call, const struct mig_session *session,
				 const struct mig_entry *entry)
{
	const struct mig_device *device = &entry->device;
	struct rows *rows = &call->rows;
	struct row *row = add_row(call, session, entry->position);
	enum rmt_gap placement_gap = entry->placement.size ? RMT_GAP_NONE : RMT_GAP_NO_PERMISSION;
	row_set_unless_empty(rows, row, "profile", device->profile);
	if (device->gpu_instance != NO_MIG_INSTANCE)
		row_set(rows, row, "gpu_instance", device->gpu_instance);
	if (device->compute_instance != NO_MIG_INSTANCE)
		row_set(rows, row, "compute_instance", device->compute_instance);
	row_set_or_gap(rows, row, "start", entry->placement.start, placement_gap);
	row_set_or_gap(rows, row, "memory_slices", entry->placement.size, placement_gap);
	row_set_or_gap(rows, row, "mem_total_bytes", device->memory.total, device->memory_gap);
	set_engines(rows, row, &device->engines);
	if (device->engines_gap)
		row_set_gaps(rows, row, engine_fields, device->engines_gap);
	if (!entry->has_device)
		return row;
	row_set(rows, row, "mig_index", device->index);
	row_set_unless_empty(rows, row, "mig_uuid", device->uuid);
	row_set_or_gap(rows, row, "mem_used_bytes", device->memory.used, device->memory_gap);
	row_set_or_gap(rows, row, "bar1_used_bytes", device->bar1.used, device->bar1_gap);
	row_set_or_gap(rows, row, "bar1_total_bytes", device->bar1.total, device->bar1_gap);
	row_set_or_gap(rows, row, "sram_uncorrected_errors", device->sram_errors,
		       device->sram_errors_gap);
	return row;
}

/* Beside a GPU that has MIG on, the others are no news unless the user has named them. */
static void mention_modes(struct invocation *call, const struct mig_session *session)
{
	FOR_EACH_BIT(position, session->enabled && !call->caller.devices ? 0 : session->readable) {
		struct rmt_error why;
		if (mig_require_mode(session, position, &why))
			remark(call, mig_session_gpu(session, position), why.message);
	}
}

static enum rmt_status list_profiles(struct invocation *call, struct rmt_error *err)
{
	struct mig_session *session = NULL;
	if (mig_session_open(&call->caller, MIG_TO_READ, false, &session, err))
		return err->status;
	FOR_EACH_BIT(position, session->readable) {
		const struct mig_layout *layout = &session->layouts[position];
		for (size_t i = 0; i < layout->gpu.profiles.count; i++)
			add_profile_row(call, session, position, &layout->gpu.profiles.items[i]);
		if (!layout->gpu.profiles.count && layout->denial.status)
			complain(call, mig_session_gpu(session, position), &layout->denial);
	}
	mention_modes(call, session);
	mig_session_close(session);
	return RMT_OK;
}

static enum rmt_status list_devices(struct invocation *call, struct rmt_error *err)
{
	struct mig_session *session = NULL;
	if (mig_session_open(&call->caller, MIG_TO_READ, false, &session, err))
		return err->status;
	FOR_EACH_BIT(position, session->enabled) {
		struct mig_entry entries[MIG_MAX_ENTRIES];
		size_t count = mig_list_entries(session, position, entries);
		for (size_t i = 0; i < count; i++)
			add_entry_row(call, session, &entries[i]);
		if (!count)
			remark(call, mig_session_gpu(session, position),
			       "MIG is on, but it has no devices; rmtool mig create makes some");
	}
	mention_modes(call, session);
	mig_session_close(session);
	return RMT_OK;
}

/* Creates what `wishes` names, or else destroys the victims. */
static enum rmt_status change(struct invocation *call, const struct mig_wishes *wishes,
			      const struct mig_victims *victims, struct rmt_error *err)
{
	bool is_dry_run = argument(call, &change_dry_run_option).given;
	struct mig_session *session = NULL;
	struct mig_plan *plan = calloc(1, sizeof(*plan));
	enum rmt_status status =
		plan ? mig_session_open(&call->caller, wishes ? MIG_TO_CREATE : MIG_TO_DESTROY,
					is_dry_run, &session, err)
		     : fail_no_memory(err);
	if (!status)
		status = wishes ? mig_plan_creation(session, wishes, plan, err)
				: mig_plan_destruction(session, victims, plan, err);
	if (!status && !plan->entry_count)
		remark(call, NULL, "there are no instances to destroy");
	if (!status && !is_dry_run)
		mig_plan_run(session, plan);
	for (size_t i = 0; !status && i < plan->entry_count; i++) {
		const struct mig_entry *entry = &plan->entries[i];
		const char *done = wishes ? "created" : "destroyed";
		row_set_text(&call->rows, add_entry_row(call, session, entry), "result",
			     entry->result == CHANGE_DONE ? done
							  : change_result_name(entry->result));
	}
	mig_session_close(session);
	free(plan);
	return status;
}

static enum rmt_status create_devices(struct invocation *call, struct rmt_error *err)
{
	struct mig_wishes wishes;
	if (mig_parse_profiles(argument_named(call, "profile").text, &wishes, err))
		return RMT_ERR_ARGUMENT;
	return change(call, &wishes, NULL, err);
}

static enum rmt_status destroy_devices(struct invocation *call, struct rmt_error *err)
{
	struct mig_victims victims = { argument_named(call, "all").given, call->operands,
				       call->operand_count };
	if (mig_parse_ids(argument_named(call, "gpu-instance").text, &victims.gpu_instances, err))
		return RMT_ERR_ARGUMENT;
	bool names_some = victims.device_lists || victims.gpu_instances;
	if (names_some == victims.is_all)
		return fail(err, RMT_ERR_ARGUMENT, "%s",
			    names_some
				    ? "--all destroys every device, so name none beside it"
				    : "name the MIG devices to destroy by index or UUID, or give "
				      "--gpu-instance or --all; rmtool mig list shows them");
	if (!call->caller.devices && mig_victims_name_their_gpus(&victims))
		call->caller.devices = ALL_GPUS;
	return change(call, NULL, &victims, err);
}

const struct command mig_profiles_command = {
	.name = "mig profiles",
	.summary = "List the sizes of MIG device that each GPU offers, and how many are free",
	.example = "rmtool mig profiles",
	.options = OPTIONS(&device_option, OUTPUT_OPTIONS, WAITING_OPTIONS),
	.subject = "mig_profile",
	.fields = FIELD_GROUPS(gpu_fields, profile_fields, size_fields, engine_fields),
	.table_columns = "index,profile,profile_id,free_instances,max_instances,mem_total_bytes,"
			 "multiprocessors,decoders,encoders,memory_slices,starts",
	.remote = REMOTE_READ,
	.run = list_profiles,
};

const struct command mig_list_command = {
	.name = "mig list",
	.summary = "List the MIG devices",
	.details = "A GPU instance that has no compute instance is no device yet, and has a row "
		   "without an index or UUID.",
	.example = "rmtool mig list",
	.options = OPTIONS(&device_option, OUTPUT_OPTIONS, WAITING_OPTIONS),
	.subject = "mig_device",
	.fields = FIELD_GROUPS(gpu_fields, device_fields, size_fields, engine_fields, usage_fields),
	.table_columns = "index,mig_index,profile,gpu_instance,compute_instance,start,"
			 "multiprocessors,mem_used_bytes,mem_total_bytes,mig_uuid",
	.remote = REMOTE_READ,
	.run = list_devices,
};

#define MIG_CHANGE_COMMAND(verb)                                                                  \
	.name = "mig " verb, .subject = "mig_change",                                             \
	.fields = FIELD_GROUPS(gpu_fields, device_fields, size_fields, engine_fields,             \
			       result_fields),                                                    \
	.table_columns = "index,mig_index,profile,gpu_instance,compute_instance,start,mem_total_" \
			 "bytes,mig_uuid,result"

const struct command mig_create_command = {
	MIG_CHANGE_COMMAND("create"),
	.summary = "Make MIG devices, all of them or none",
	.details = "Each is a GPU instance with one compute instance that fills it. Their order "
		   "does not matter, since they are placed together. It needs root, or access to "
		   "the driver's mig/config capability.",
	.example = "rmtool mig create -d 0 --profile=3g.40gb --dry-run",
	.options = OPTIONS(TEXT_OPTION("profile", "A,B", .required = true, .joins = true,
				       .help = "A name or id from mig profiles for each device; "
					       "A:4 starts it at memory slice 4"),
			   CHANGE_OPTIONS),
	.run = create_devices,
};

const struct command mig_destroy_command = {
	MIG_CHANGE_COMMAND("destroy"),
	.summary = "Destroy MIG devices that no process uses, all of them or none",
	.details = "DEVICE is an index or a UUID from mig list. A GPU instance goes with its last "
		   "device. It needs root, or access to the driver's mig/config capability.",
	.example = "rmtool mig destroy -d 0 --all --dry-run",
	.operands = "[DEVICE...]",
	.most_operands = (size_t)RMT_MAX_GPUS * MAX_MIG_DEVICES,
	.options = OPTIONS(TEXT_OPTION("gpu-instance", "ID,ID", .joins = true,
				       .help = "Destroy these GPU instances, with their devices"),
			   OPTION("all", .help = "Destroy every instance of the chosen GPUs"),
			   CHANGE_OPTIONS),
	.run = destroy_devices,
};
