// SPDX-License-Identifier: MIT
#include "lib/gpu/users.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/gpu/engine.h"
#include "lib/gpu/mig.h"

static int by_pid(const void *first, const void *second)
{
	const struct gpu_user *a = first;
	const struct gpu_user *b = second;
	return compare_numbers(a->pid, b->pid);
}

void users_sort(struct gpu_users *users)
{
	qsort(users->items, users->count, sizeof(*users->items), by_pid);
}

struct gpu_user *users_find(const struct gpu_users *users, uint32_t pid)
{
	const struct gpu_user key = { .pid = pid };
	return bsearch(&key, users->items, users->count, sizeof(key), by_pid);
}

void users_copy(struct gpu_users *to, const struct gpu_users *from)
{
	memcpy(to, from, offsetof(struct gpu_users, items) + from->count * sizeof(*from->items));
}

/* Spreads the pid over 64 bits, so that two sets hardly ever have the same sum. */
static uint64_t scatter(uint32_t pid)
{
	uint64_t product = pid * UINT64_C(0x9e3779b97f4a7c15);
	return product ^ product >> 29;
}

bool users_may_have_changed(const struct rm_device *device, const struct users_reader *reader)
{
	uint32_t pids[MAX_PROCESSES];
	uint64_t sum = 0;
	size_t count = 0;
	if (processes_attached(device, pids, &count, NULL))
		return true;
	for (size_t i = 0; i < count; i++)
		sum += scatter(pids[i]);
	return sum != reader->pid_sum;
}

/* A 3D class is named by its family and one letter, as AMPERE_B is. */
static bool is_3d_class(const char *name)
{
	const char *tail = strchr(name, '_');
	return tail && strlen(tail) == 2;
}

static enum rmt_status prepare(const struct rm_device *device, struct users_reader *reader,
			       struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	struct class_list classes;
	enum rmt_status status = mig_is_enabled(device, &reader->has_mig, err);
	/* What RM tells of a process depends on MIG, so an unknown mode leaves the list to NVML. */
	if (status && status != RMT_ERR_NOT_SUPPORTED)
		return status;
	/* The client may be one already. */
	if (reader->has_mig)
		mig_become_monitor(device, &reader->monitor_error);
	status = gpu_classes(device, &classes, err);
	for (size_t i = 0; !status && i < classes.count; i++) {
		const struct abi_class *class = abi_class_by_id(abi, classes.ids[i]);
		const char *name = class ? abi_text(abi, class->key.name) : "";
		bool is_compute = strstr(name, "_COMPUTE_");
		if (!class || (!is_compute && !is_3d_class(name)) ||
		    strcmp(abi_text(abi, class->parents), "KernelChannel") != 0 ||
		    reader->class_count == COUNT(reader->classes))
			continue;
		reader->classes[reader->class_count].id = class->id;
		reader->classes[reader->class_count++].is_compute = is_compute;
	}
	reader->is_prepared = !status;
	return status;
}

static enum rmt_status add_kinds(const struct rm_device *device, const struct users_reader *reader,
				 struct gpu_users *users, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (size_t i = 0; !status && users->count && i < reader->class_count; i++) {
		uint32_t pids[MAX_PROCESSES];
		size_t count = 0;
		status = processes_holding(device, reader->classes[i].id, pids, &count, err);
		for (size_t j = 0; j < count; j++) {
			struct gpu_user *user = users_find(users, pids[j]);
			if (user) {
				user->is_compute |= reader->classes[i].is_compute;
				user->is_graphics |= !reader->classes[i].is_compute;
			}
		}
	}
	return status;
}

static void drop_onlookers(struct gpu_users *users)
{
	size_t kept = 0;
	for (size_t i = 0; i < users->count; i++) {
		const struct gpu_user *user = &users->items[i];
		if (user->is_compute || user->is_graphics || user->memory_bytes)
			users->items[kept++] = *user;
	}
	users->count = kept;
}

enum rmt_status users_read(const struct rm_device *device, struct users_reader *reader,
			   struct gpu_users *out, struct rmt_error *err)
{
	enum rmt_status status = reader->is_prepared ? RMT_OK : prepare(device, reader, err);
	out->count = 0;
	out->has_mig = reader->has_mig;
	out->origin = RMT_FROM_CONTROL;
	if (status)
		return status;
	struct gpu_processes *attached = malloc(sizeof(*attached));
	if (!attached)
		return fail_no_memory(err);
	status = processes_list(device, attached, err);
	if (status == RMT_ERR_NO_PERMISSION && reader->monitor_error.status && err)
		*err = reader->monitor_error;
	reader->pid_sum = 0;
	for (size_t i = 0; i < attached->count; i++) {
		const struct gpu_process *process = &attached->items[i];
		reader->pid_sum += scatter(process->pid);
		bool is_placed = reader->has_mig && !process->memory_gap;
		out->items[out->count++] = (struct gpu_user){
			.pid = process->pid,
			.gpu_instance = is_placed ? process->gpu_instance : NO_MIG_INSTANCE,
			.compute_instance = is_placed ? process->compute_instance : NO_MIG_INSTANCE,
			.memory_gap = process->memory_gap,
			.memory_bytes = process->memory_gap ? 0 : process->video_bytes,
			.utilization_gap = RMT_GAP_NOT_SUPPORTED,
		};
	}
	free(attached);
	users_sort(out);
	size_t attached_count = out->count;
	size_t with_memory = 0;
	uint64_t others_sum = 0;
	for (size_t i = 0; i < out->count; i++) {
		with_memory += out->items[i].memory_bytes != 0;
		others_sum += out->items[i].memory_bytes ? 0 : scatter(out->items[i].pid);
	}
	/* Where memory is counted at all, an onlooker cannot become a user without taking some. */
	bool knows_the_others = with_memory == attached_count ||
				(with_memory && others_sum == reader->onlooker_sum);
	if (!status && !(reader->skips_kinds && knows_the_others))
		status = add_kinds(device, reader, out, err);
	drop_onlookers(out);
	reader->onlooker_sum = !status && out->count == with_memory ? others_sum : 0;
	return status;
}

/* Each sample charges its whole period to one process, so shares show only over many samples. */
void users_share_out(struct gpu_users *users, const struct use_history *history, enum rmt_gap gap)
{
	uint32_t busy[MAX_PROCESSES];
	bool is_busy = false;
	bool names_a_process = false;
	memset(busy, 0, users->count * sizeof(*busy));
	for (size_t i = 0; i < history->count; i++) {
		const struct use_sample *sample = &history->samples[i];
		const struct gpu_user *user =
			sample->is_foreign ? NULL : users_find(users, sample->pid);
		is_busy |= sample->use > 0;
		names_a_process |= sample->pid > 0;
		if (user)
			busy[user - users->items] += sample->use;
	}
	if (!gap && (!history->count || (is_busy && !names_a_process)))
		gap = RMT_GAP_NOT_SUPPORTED;
	for (size_t i = 0; i < users->count; i++) {
		users->items[i].utilization_gap = gap;
		users->items[i].utilization_percent =
			gap ? 0 : (busy[i] / history->count + 50) / 100;
	}
}

void users_add_utilization(const struct rm_device *device, bool in_first_namespace,
			   struct gpu_users *users)
{
	struct use_history history = { 0 };
	if (users->count && !users->has_mig)
		users_share_out(
			users, &history,
			use_history_read(&history, device, in_first_namespace, clock_now()));
}
