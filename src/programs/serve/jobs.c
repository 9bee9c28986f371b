// SPDX-License-Identifier: MIT
#include "programs/serve/jobs.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/pods.h"

/* A job may outlast a short silence of its GPU. */
#define KEEP_UNSEEN (10 * SECOND)

static uint64_t value_or_zero(const struct rmt_reading *reading, enum rmt_field field)
{
	return reading->gap[field] ? 0 : reading->value[field];
}

void job_book_meter(struct job_book *book, const struct rmt_reading *reading, int64_t now)
{
	double used = 0;
	book->has_energy |= energy_since(&book->energy_mark, reading, now, &used);
	book->unshared_mj += used;
	book->memory_bytes = value_or_zero(reading, RMT_MEM_USED_BYTES);
	book->utilization_percent = value_or_zero(reading, RMT_GPU_UTILIZATION_PERCENT);
}

static int compare(const struct job_account *job, bool is_unknown, const struct workload *workload)
{
	int order = job->is_unknown - is_unknown;
	if (!order)
		order = workload_compare_owners(&job->workload, workload);
	/* Two runtimes may use one id. Only outside a job or pod do the labels tell them apart. */
	if (!order && !*workload->job && !*workload->pod)
		order = strcmp(job->workload.runtime, workload->runtime);
	return order ? order : strcmp(job->workload.container, workload->container);
}

static void free_labels(struct job_account *job)
{
	labels_free(job->labels);
	labels_free(job->dcgm_labels);
}

/* False if memory runs out. */
static bool make_labels(struct job_account *job)
{
	const struct workload *workload = &job->workload;
	const struct pod_names names = pod_names_of(workload);
	const struct value_text title = workload_title(workload);
	const char *plain = job->is_unknown ? "unknown" : "host";
	job->labels = labels_of(LABELS(
		"workload", *title.text ? title.text : plain, "scheduler", workload->scheduler,
		"job_id", workload->job, "slurm_job", workload_slurm_job(workload), "pod_uid",
		workload->pod, "container_id", workload->container, "namespace", names.namespace,
		"pod", names.pod, "container", names.container));
	job->dcgm_labels =
		labels_of(LABELS("hpc_job", workload->job, "pod_uid", workload->pod, "namespace",
				 names.namespace, "pod", names.pod, "container", names.container));
	if (job->labels.text && job->dcgm_labels.text)
		return true;
	free_labels(job);
	return false;
}

static bool make_room(struct job_book *book)
{
	if (book->count < book->capacity)
		return true;
	size_t capacity = book->capacity ? 2 * book->capacity : 4;
	struct job_account *jobs = reallocarray(book->jobs, capacity, sizeof(*jobs));
	if (!jobs)
		return false;
	book->jobs = jobs;
	book->capacity = capacity;
	return true;
}

/* NULL if memory runs out. */
static struct job_account *account_of(struct job_book *book, const struct host_process *process)
{
	bool is_unknown = !process_is_named(process);
	struct workload workload = { 0 };
	if (!is_unknown) {
		workload = process->workload;
		/* A label spells a stray byte as \xNN. Names that it spells alike share a series.
		 */
		text_printable(workload.container, sizeof(workload.container),
			       process->workload.container);
	}
	size_t low = 0;
	for (size_t high = book->count; low < high;) {
		size_t middle = (low + high) / 2;
		int order = compare(&book->jobs[middle], is_unknown, &workload);
		if (!order)
			return &book->jobs[middle];
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	struct job_account opened = { is_unknown, workload };
	if (!make_room(book) || !make_labels(&opened))
		return NULL;
	struct job_account *job = &book->jobs[low];
	memmove(job + 1, job, (book->count++ - low) * sizeof(*job));
	*job = opened;
	return job;
}

static void add_task(struct job_book *book, const struct task *task, bool awaits_names)
{
	enum pid_standing standing = task->process->standing;
	book->process_count++;
	if (standing == PID_ENDED || (standing == PID_UNEXAMINED && awaits_names))
		return;
	struct job_account *job = account_of(book, task->process);
	if (!job)
		return;
	job->processes++;
	job->lacks_memory |= task->user.memory_gap != RMT_GAP_NONE;
	job->lacks_utilization |= task->user.utilization_gap != RMT_GAP_NONE;
	job->memory_bytes += task->user.memory_gap ? 0 : task->user.memory_bytes;
	job->utilization_percent += task->user.utilization_gap ? 0 : task->user.utilization_percent;
}

static void close_finished(struct job_book *book)
{
	size_t kept = 0;
	for (size_t i = 0; i < book->count; i++) {
		if (book->jobs[i].processes) {
			book->jobs[kept++] = book->jobs[i];
		} else {
			book->finished_mj += book->jobs[i].energy_mj;
			free_labels(&book->jobs[i]);
		}
	}
	book->count = kept;
}

static uint64_t weight_of(const struct job_account *job, bool by_memory)
{
	return by_memory ? job->memory_bytes : job->utilization_percent;
}

/* By utilisation, or by memory where no job has that, as under MIG. */
static void share_energy(struct job_book *book)
{
	uint64_t energy = (uint64_t)MAX(book->unshared_mj, 0);
	uint64_t weight = 0;
	bool by_memory = true;
	book->unshared_mj -= (double)energy;
	book->observed_mj += energy;
	for (size_t i = 0; i < book->count; i++)
		by_memory &= book->jobs[i].lacks_utilization;
	for (size_t i = 0; i < book->count; i++)
		weight += weight_of(&book->jobs[i], by_memory);
	/* The use that the visible jobs do not explain is that of the hidden ones. */
	if (book->may_miss_jobs)
		weight = MAX(weight, by_memory ? book->memory_bytes : book->utilization_percent);
	/* Each takes its part of what is left, so that rounding loses nothing. */
	for (size_t i = 0; weight && i < book->count; i++) {
		struct job_account *job = &book->jobs[i];
		uint64_t own = weight_of(job, by_memory);
		uint64_t share = (uint64_t)((unsigned __int128)energy * own / weight);
		job->energy_mj += share;
		energy -= share;
		weight -= own;
	}
	book->idle_mj += energy;
}

static void recount(struct job_book *book, const struct user_watch *users, int gpu)
{
	bool awaits_names = users && users->table.names.sought.items;
	bool lacks_names = false;
	book->process_count = 0;
	for (size_t i = 0; i < book->count; i++) {
		struct job_account *job = &book->jobs[i];
		job->processes = 0;
		job->memory_bytes = job->utilization_percent = 0;
		job->lacks_memory = job->lacks_utilization = false;
	}
	for (size_t i = 0; users && i < users->table.count; i++) {
		const struct task *task = &users->table.tasks[i];
		if (task->gpu != gpu)
			continue;
		add_task(book, task, awaits_names);
		lacks_names |= awaits_names && task->process->standing == PID_UNEXAMINED;
	}
	/* A process whose name is still sought may be the next of a job that has no other. */
	if (!lacks_names || book->has_waited)
		close_finished(book);
	book->has_waited = lacks_names && !book->has_waited;
}

void job_book_update(struct job_book *book, const struct user_watch *users, int gpu, int64_t now)
{
	book->is_current = users != NULL;
	if (users)
		book->last_current = now;
	if (users || now - book->last_current > KEEP_UNSEEN)
		recount(book, users, gpu);
	share_energy(book);
}

void job_book_free(struct job_book *book)
{
	for (size_t i = 0; i < book->count; i++)
		free_labels(&book->jobs[i]);
	free(book->jobs);
	*book = (struct job_book){ 0 };
}
