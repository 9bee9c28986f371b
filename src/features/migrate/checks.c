// SPDX-License-Identifier: MIT
/* Where a process is, and whether it can go where it is sent. */
#include "features/migrate/migration.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "lib/gpu/users.h"
#include "lib/host/memory_room.h"
#include "lib/host/process.h"

/* The driver keeps a few MiB of an unused GPU's heap for itself. */
#define UNUSED_HEAP_SLACK (32 * MIB)

const struct share *placement_find(const struct placement *placement, const struct gpu *gpu)
{
	for (uint32_t i = 0; gpu && i < placement->count; i++)
		if (compare_pci_addresses(placement->shares[i].gpu, gpu->address) == 0)
			return &placement->shares[i];
	return NULL;
}

uint64_t placement_bytes(const struct placement *placement)
{
	uint64_t bytes = 0;
	for (uint32_t i = 0; i < placement->count; i++)
		bytes += placement->shares[i].bytes;
	return bytes;
}

void placement_list(const struct migration *move, const struct placement *placement, char *out,
		    size_t size)
{
	const struct inventory *inventory = &move->targets.inventory;
	*out = '\0';
	for (const struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count;
	     gpu++)
		if (placement_find(placement, gpu))
			text_append(out, size, "%s%d", *out ? "," : "", gpu->index);
}

/* A GPU that does not tell is taken to admit everyone. */
static uint64_t read_compute_mode(const struct rm_device *device)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm,
						    "NV2080_CTRL_CMD_GPU_QUERY_COMPUTE_MODE_RULES");
	return rm_control_send(&control, device->subdevice, NULL) ? 0 : abi_get(params, "rules");
}

static const char *barrier_of(const struct abi *abi, uint64_t mode, const struct gpu_users *users,
			      uint32_t pid)
{
	if (mode == abi_const(abi, "NV2080_CTRL_GPU_COMPUTE_MODE_RULES_COMPUTE_PROHIBITED"))
		return "its compute mode is Prohibited";
	for (size_t i = 0; mode && i < users->count; i++)
		if (users->items[i].is_compute && users->items[i].pid != pid)
			return "its compute mode is exclusive, and another process has it";
	return NULL;
}

static void count_others(const struct gpu_users *users, uint32_t pid, struct sighting *sighting)
{
	sighting->is_unused = true;
	for (const struct gpu_user *user = users->items; user < users->items + users->count;
	     user++) {
		if (user->pid == pid)
			continue;
		sighting->is_unused = false;
		if (user->gpu_instance < MAX_INSTANCE_IDS)
			sighting->others_bytes[user->gpu_instance] += user->memory_bytes;
	}
	if (sighting->share.instance < MAX_INSTANCE_IDS)
		sighting->share.others_bytes = sighting->others_bytes[sighting->share.instance];
}

static enum rmt_status survey_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	static struct gpu_users users;
	uint32_t pid = (uint32_t) * (const int *)args->context;
	uint64_t mode = read_compute_mode(args->device);
	struct users_reader reader = { .skips_kinds = !mode };
	struct sighting *sighting = args->result;
	static const char *const indices[] = { "NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE",
					       "NV2080_CTRL_FB_INFO_INDEX_HEAP_FREE" };
	uint32_t kib[COUNT(indices)] = { 0 };
	enum rmt_status status = users_read(args->device, &reader, &users, err);
	if (status)
		return status;
	const struct gpu_user *user = users_find(&users, pid);
	*sighting = (struct sighting){
		.was_surveyed = true,
		.has_mig = users.has_mig,
		.has_process = user,
		.share = { .gpu = args->gpu->address,
			   .bytes = user && !user->memory_gap ? user->memory_bytes : 0,
			   .instance = user ? user->gpu_instance : NO_MIG_INSTANCE },
		.barrier = barrier_of(args->device->rm.abi, mode, &users, pid),
	};
	count_others(&users, pid, sighting);
	status = rm_get_info(args->device, &rm_memory_info, indices, COUNT(indices), kib, err);
	/* A GPU that shares the system's memory has no heap. */
	sighting->free_bytes = status || users.has_mig || !kib[0] ? ROOM_UNKNOWN : kib[1] * KIB;
	/* In a container, RM does not list the processes outside it. */
	if (sighting->free_bytes != ROOM_UNKNOWN &&
	    sighting->free_bytes + UNUSED_HEAP_SLACK < kib[0] * KIB)
		sighting->is_unused = false;
	return RMT_OK;
}

enum rmt_status migration_survey(struct migration *move, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { survey_in_worker, sizeof(struct sighting),
						      true };
	struct targets *targets = &move->targets;
	struct worker_call workers = { 0 };
	/* CUDA's start and a restore wake GPUs. */
	FOR_EACH_BIT(position, targets->chosen) {
		struct gpu *gpu = &targets->inventory.gpus[position];
		if (gpu->state == RMT_STATE_ASLEEP && !gpu_is_asleep(gpu))
			gpu->state = RMT_STATE_OK;
	}
	enum rmt_status status = targets_run(move->caller, targets, targets->chosen, &workers,
					     &kind, &move->pid, err);
	move->now = (struct placement){ .open_nodes = host_process_open_nodes(move->pid) };
	FOR_EACH_BIT(position, status ? 0 : targets->chosen) {
		const struct sighting *sighting = worker_call_result(&workers, position);
		move->sightings[position] =
			sighting ? *sighting : (struct sighting){ .free_bytes = ROOM_UNKNOWN };
		if (sighting && sighting->has_process)
			move->now.shares[move->now.count++] = sighting->share;
	}
	worker_call_free(&workers);
	return status;
}

static enum rmt_status select_one(struct migration *move, const char *text, const struct gpu **gpu,
				  struct rmt_error *err)
{
	struct selector selector;
	uint32_t chosen = 0;
	if (selector_parse(text, &selector, err) ||
	    targets_identify(move->caller, &move->targets, move->targets.chosen, err) ||
	    selector_apply(&selector, &move->targets.inventory, &chosen, err))
		return err->status;
	*gpu = &move->targets.inventory.gpus[__builtin_ctz(chosen)];
	return RMT_OK;
}

enum rmt_status migration_choose(struct migration *move, struct rmt_error *err)
{
	const char *from = move->request->from;
	const struct gpu *source = NULL;
	if (select_one(move, move->request->to, &move->target, err) ||
	    (from && select_one(move, from, &source, err)))
		return err->status;
	char gpus[128];
	placement_list(move, &move->before, gpus, sizeof(gpus));
	if (!from && move->before.count > 1)
		return fail(err, RMT_ERR_ARGUMENT,
			    "process %d is on GPUs %s; choose the one to leave with --from",
			    move->pid, gpus);
	for (size_t i = 0; !from && i < move->targets.inventory.count; i++)
		if (placement_find(&move->before, &move->targets.inventory.gpus[i]))
			source = &move->targets.inventory.gpus[i];
	const struct share *share = placement_find(&move->before, source);
	bool is_on_target = placement_find(&move->before, move->target);
	if (is_on_target && (!share || source == move->target))
		return RMT_OK;
	if (!share)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "process %d is on %s; see rmtool process list and rmtool gpu list",
			    move->pid, *gpus ? "another GPU than --from" : "no GPU that answers");
	if (is_on_target)
		return fail(err, RMT_ERR_ARGUMENT,
			    "process %d is on GPUs %s, and two of its GPUs cannot become one",
			    move->pid, gpus);
	move->source = source;
	move->moved_bytes = share->bytes;
	return RMT_OK;
}

/* `doubt` says why the room cannot be checked. */
static enum rmt_status refuse_unless_forced(const struct migration *move, const char *doubt,
					    const struct gpu *gpu, struct rmt_error *err)
{
	if (move->request->is_forced)
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED,
		    "%s %s; a restore without room can ruin process %d, and resume tries one only "
		    "with --force",
		    gpu_title(gpu).text, doubt, move->pid);
}

/* Checks one of the process's own GPUs that reports no free memory. One without a heap passes. */
static enum rmt_status check_untold_room(const struct migration *move, const struct gpu *gpu,
					 const struct share *share, struct rmt_error *err)
{
	size_t position = gpu - move->targets.inventory.gpus;
	const struct sighting *sighting = &move->sightings[position];
	if (move->targets.errors[position].status)
		return refuse_unless_forced(move, "does not answer", gpu, err);
	if (share->instance < MAX_INSTANCE_IDS &&
	    sighting->others_bytes[share->instance] > share->others_bytes)
		return refuse_unless_forced(
			move, "has less room in that MIG instance than at the suspension", gpu,
			err);
	return RMT_OK;
}

static enum rmt_status check_room_on(const struct migration *move, const struct gpu *gpu,
				     const struct share *share, struct rmt_error *err)
{
	const struct sighting *sighting = &move->sightings[gpu - move->targets.inventory.gpus];
	uint64_t room = sighting->free_bytes, bytes = share->bytes;
	bool is_target = move->source && gpu == move->target;
	const struct value_text title = gpu_title(gpu);
	if (is_target && sighting->barrier)
		return fail(err, RMT_ERR_FAILED, "%s would not admit process %d: %s", title.text,
			    move->pid, sighting->barrier);
	if (room == ROOM_UNKNOWN)
		return is_target ? fail(err, RMT_ERR_FAILED, "%s does not tell its free memory",
					title.text)
				 : check_untold_room(move, gpu, share, err);
	if (!bytes && !sighting->is_unused)
		return refuse_unless_forced(
			move, "is in use, and the driver did not tell the process's size", gpu,
			err);
	room += is_target ? move->reserved_bytes : 0;
	return bytes <= room
		       ? RMT_OK
		       : fail(err, RMT_ERR_FAILED, "%s has %s free, and process %d needs %s",
			      title.text, size_text(room).text, move->pid, size_text(bytes).text);
}

enum rmt_status migration_check_target(struct migration *move, struct rmt_error *err)
{
	const struct gpu *gpus = move->targets.inventory.gpus, *from = move->source,
			 *to = move->target;
	const struct rmt_error *trouble = &move->targets.errors[to - gpus];
	const struct value_text title = gpu_title(to);
	if (trouble->status)
		return fail(err, trouble->status, "%s: %.320s", title.text, trouble->message);
	if (!move->sightings[to - gpus].was_surveyed)
		return fail(err, RMT_ERR_FAILED, "%s is %s", title.text,
			    to->state == RMT_STATE_ASLEEP ? "asleep; --wake wakes it"
							  : "out of reach; see rmtool gpu list");
	if (move->sightings[to - gpus].has_mig || move->sightings[from - gpus].has_mig)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "a process cannot be moved to or from a GPU with MIG");
	if (from->device_id != to->device_id)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "%s is not of the same kind as GPU %d: %s, and %s", title.text,
			    from->index, to->name, from->name);
	if (migration_check_reach(move, err))
		return err->status;
	const struct share *share = placement_find(&move->before, from);
	if (!share || !share->bytes)
		return fail(err, RMT_ERR_FAILED,
			    "the driver does not tell how much memory process %d has", move->pid);
	return check_room_on(move, to, share, err);
}

/* Without a journal, the process's GPUs and size are unknown. It surely fits only on unused GPUs.
 */
static enum rmt_status check_room_without_journal(const struct migration *move,
						  struct rmt_error *err)
{
	FOR_EACH_BIT(position, migration_present_gpus(move) & move->targets.chosen) {
		const struct sighting *sighting = &move->sightings[position];
		const struct gpu *gpu = &move->targets.inventory.gpus[position];
		if (!sighting->is_unused && gpu->state != RMT_STATE_ASLEEP)
			return refuse_unless_forced(move,
						    sighting->was_surveyed
							    ? "is in use, and no journal tells "
							      "what the process needs there"
							    : "does not answer, and no journal "
							      "tells where the process was",
						    gpu, err);
	}
	return RMT_OK;
}

enum rmt_status migration_check_room(const struct migration *move, struct rmt_error *err)
{
	const struct inventory *inventory = &move->targets.inventory;
	if (!move->before.count && !move->journal.has_entry)
		return check_room_without_journal(move, err);
	for (size_t i = 0; i < inventory->count; i++) {
		const struct gpu *gpu = &inventory->gpus[i];
		const struct share *share = placement_find(&move->before, gpu);
		if (share &&
		    check_room_on(move, gpu == move->source ? move->target : gpu, share, err))
			return err->status;
	}
	return RMT_OK;
}

/* The checkpoint counts as the process's memory, so past its group's limit the kernel kills it. */
enum rmt_status migration_check_host_memory(const struct migration *move, struct rmt_error *err)
{
	uint64_t on_host = host_memory_room(), in_group = process_memory_room(move->pid);
	if (placement_bytes(&move->before) <= MIN(on_host, in_group))
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED,
		    "the checkpoint of process %d needs %s of host memory, and %s is available%s",
		    move->pid, size_text(placement_bytes(&move->before)).text,
		    size_text(MIN(on_host, in_group)).text,
		    in_group < on_host ? " within its control group's limit" : "");
}
