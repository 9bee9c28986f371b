// SPDX-License-Identifier: MIT
/* /proc/PID of the machine's GPU processes. */
#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/driver.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/processes.h"
#include "sim/machine/scramble.h"

/* Entries are written beside the host tree, and stay there while a namespace hides them. */
#define OUTSIDE "/../outside"
#define ENDED "/../ended"
#define COMM_SIZE 16
#define USER_ID 1000
#define AGE_S 600 /* of the machine's own processes, when it is created */
#define RESIDENT_PAGES 262144
#define VIRTUAL_PAGES (8 * RESIDENT_PAGES)
#define DAEMON "/usr/bin/nvidia-persistenced"
#define DAEMON_PID 4194300 /* near the end of all pids, where it hides no real process */
#define STRANGER "/usr/sbin/nginx"

static bool is_guest(const struct sim_machine *machine, uint32_t pid)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		for (uint32_t j = 0; j < machine->gpus[i].vgpus.guest_count; j++)
			if (machine->gpus[i].vgpus.guests[j].pid == pid)
				return true;
	return false;
}

bool host_serves_pid(const struct sim_machine *machine, unsigned long pid)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" SIM_HOST_ROOT "/proc/%lu", machine->run_dir, pid);
	if (access(path, F_OK) == 0)
		return true;
	text_format(path, sizeof(path), "%s" SIM_HOST_ROOT OUTSIDE "/%lu", machine->run_dir, pid);
	return sim_in_container(machine) && access(path, F_OK) == 0;
}

static void describe_job(const struct sim_process *process, char *path, size_t size)
{
	uint64_t words[6], seed = process->pid;
	char id[65] = "";
	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = seed = sim_scramble(seed);
	for (size_t i = 0; i < 4; i++)
		text_append(id, sizeof(id), "%016" PRIx64, words[i]);
	char pod[40] = "";
	sim_append_uuid(pod, sizeof(pod), (const uint8_t *)&words[4]);
	for (char *dash = pod; (dash = strchr(dash, '-'));)
		*dash = '_';

	if (process->job == SIM_JOB_SLURM)
		text_format(path, size, "/system.slice/slurmstepd.scope/job_%u/step_0/user/task_0",
			    process->pid % 1000000);
	else if (process->job == SIM_JOB_POD)
		text_format(path, size,
			    "/kubepods.slice/kubepods-burstable.slice/"
			    "kubepods-burstable-pod%s.slice/cri-containerd-%s.scope",
			    pod + 1, id);
	else if (process->job == SIM_JOB_DOCKER)
		text_format(path, size, "/system.slice/docker-%s.scope", id);
	else
		text_format(path, size, "/user.slice/user-%d.slice", USER_ID);
}

static bool is_contained(const struct sim_process *process)
{
	return process->job == SIM_JOB_POD || process->job == SIM_JOB_DOCKER;
}

static void write_cgroup(struct sim_tree *tree, const struct sim_process *process,
			 const char *cgroup)
{
	char usual[256] = "/";
	if (!tree->machine->in_container)
		describe_job(process, usual, sizeof(usual));
	if (!cgroup)
		cgroup = usual;
	tree_print(tree, "cgroup", "%s%s\n", cgroup[0] == '/' ? "0::" : "", cgroup);
}

static void write_status(struct sim_tree *tree, const struct sim_process *process, const char *comm,
			 uint32_t uid)
{
	/* The kernel escapes these two in `status`, which has one field to a line. */
	char escaped[2 * COMM_SIZE] = "", ids[48];
	for (const char *c = comm; *c; c++) {
		if (*c == '\n' || *c == '\\')
			text_append(escaped, sizeof(escaped), "\\%c", *c == '\n' ? 'n' : '\\');
		else
			text_append(escaped, sizeof(escaped), "%c", *c);
	}
	text_format(ids, sizeof(ids), "%u\t%u\t%u\t%u", uid, uid, uid, uid);
	tree_print(tree, "status",
		   "Name:\t%s\nState:\tS (sleeping)\nTgid:\t%u\nPid:\t%u\nPPid:\t1\n"
		   "Uid:\t%s\nGid:\t%s\nNSpid:\t%u%s\nThreads:\t1\n",
		   escaped, process->pid, process->pid, ids, ids, process->pid,
		   is_contained(process) ? "\t1" : "");
}

/* All 52 fields of proc(5), for a process that sleeps and has used no CPU. */
static void write_stat(struct sim_tree *tree, uint32_t pid, const char *comm, uint64_t start_ns)
{
	uint64_t ticks = start_ns / (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
	tree_print(tree, "stat",
		   "%u (%s) S 1 %u %u 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 %" PRIu64 " %" PRIu64
		   " %d %" PRIu64 " 0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n",
		   pid, comm, pid, pid, ticks, (uint64_t)VIRTUAL_PAGES * (uint64_t)getpagesize(),
		   RESIDENT_PAGES, UINT64_MAX);
	tree_print(tree, "statm", "%d %d 0 0 0 0 0\n", VIRTUAL_PAGES, RESIDENT_PAGES);
}

static void write_descriptor(struct sim_tree *tree, unsigned *fd, const char *node)
{
	char name[16];
	text_format(name, sizeof(name), "%u", (*fd)++);
	tree_symlink(tree, name, node);
}

static void write_descriptors(struct sim_tree *tree, const struct sim_process *process,
			      const char *other_node)
{
	unsigned fd = 0;
	while (fd <= STDERR_FILENO)
		write_descriptor(tree, &fd, "/dev/null");
	if (other_node)
		write_descriptor(tree, &fd, other_node);
	if (process->compute || process->graphics)
		write_descriptor(tree, &fd, "/dev/nvidiactl");
	if (process->compute)
		write_descriptor(tree, &fd, "/dev/nvidia-uvm");
	for (uint32_t i = 0; i < tree->machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &tree->machine->gpus[i];
		char node[32];
		text_format(node, sizeof(node), "/dev/nvidia%u", gpu->minor);
		if (process->compute || process->graphics
			    ? sim_find_process(gpu, process->pid) != NULL
			    : process->pid == DAEMON_PID && gpu->state.held_by_daemon)
			write_descriptor(tree, &fd, node);
	}
}

/* Writes `first`, if there is one, then the words, each with a NUL after it. */
static void write_words(struct sim_tree *tree, const char *file, const char *first,
			const char *words)
{
	char bytes[PATH_MAX];
	size_t size = 0;
	if (first) {
		text_copy(bytes, sizeof(bytes) / 2, first);
		size = strlen(bytes) + 1;
	}
	if (words) {
		char *rest = bytes + size;
		text_copy(rest, sizeof(bytes) - size, words);
		size += strlen(rest) + 1;
		while (rest)
			strsep(&rest, " ");
	}
	tree_write(tree, file, bytes, size);
}

static void write_entry(struct sim_tree *tree, const char *folder,
			const struct sim_process *process, const struct sim_program *program)
{
	const char *name = program->name, *slash = strrchr(name, '/');
	char comm[COMM_SIZE], exe[PATH_MAX / 2];
	text_copy(comm, sizeof(comm), slash ? slash + 1 : name);
	text_format(exe, sizeof(exe), "%s%s", name[0] == '/' ? "" : "/usr/bin/", name);
	tree_make(tree, "%s/%u/fd", folder, process->pid);
	write_descriptors(tree, process, program->node);
	tree_enter(tree, "%s/%u", folder, process->pid);
	tree_print(tree, "comm", "%s\n", comm);
	write_words(tree, "cmdline", name, program->arguments);
	write_words(tree, "environ", "PATH=/usr/bin:/bin", program->environment);
	tree_symlink(tree, "exe", exe);
	write_cgroup(tree, process, program->cgroup);
	write_status(tree, process, comm,
		     (uint32_t)sim_or(program->uid, is_contained(process) ? 0 : USER_ID));
	write_stat(tree, process->pid, comm, program->start_ns);
}

static bool has_entry(struct sim_tree *tree, const char *folder, uint32_t pid)
{
	tree_enter(tree, "%s/%u", folder, pid);
	return tree_has(tree, "");
}

/* Inside the host tree, parts of an entry are closed to us too, so it is moved out first. */
static void remove_entry(struct sim_tree *tree, const char *folder, uint32_t pid)
{
	if (!has_entry(tree, folder, pid))
		return;
	tree_make(tree, ENDED);
	tree_enter(tree, "%s/%u", folder, pid);
	tree_move(tree, ENDED);
	tree_enter(tree, ENDED "/%u", pid);
	tree_remove(tree, "");
}

void host_write_process(struct sim_tree *tree, const struct sim_process *process,
			const struct sim_program *program)
{
	remove_entry(tree, OUTSIDE, process->pid);
	write_entry(tree, OUTSIDE, process, program);
	remove_entry(tree, "/proc", process->pid);
}

void host_write_bystander(struct sim_tree *tree, uint32_t pid, const struct sim_program *program)
{
	write_entry(tree, "/proc", &(struct sim_process){ .pid = pid }, program);
}

static struct sim_program old_program(const struct sim_machine *machine, const char *name)
{
	uint64_t age_ns = MIN(AGE_S * (uint64_t)SECOND, machine->created_ns);
	return (struct sim_program){ .name = name,
				     .uid = SIM_NA,
				     .start_ns = machine->created_ns - age_ns };
}

static bool is_on_a_gpu(const struct sim_machine *machine, uint32_t pid)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (sim_find_process(&machine->gpus[i], pid))
			return true;
	return false;
}

static void remove_ended(struct sim_tree *tree, const char *folder)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" SIM_HOST_ROOT "%s", tree->machine->run_dir, folder);
	DIR *entries = opendir(path);
	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
		if (pid && !is_on_a_gpu(tree->machine, pid) && !is_guest(tree->machine, pid))
			remove_entry(tree, folder, pid);
	}
	closedir(entries);
}

static void place_entry(struct sim_tree *tree, const struct sim_gpu *gpu,
			const struct sim_process *process)
{
	bool shown = !process->hidden && !tree->machine->faults.host_pids;
	const char *from = shown ? OUTSIDE : "/proc", *to = shown ? "/proc" : OUTSIDE;
	if (has_entry(tree, to, process->pid))
		return;
	size_t position = (size_t)(process - gpu->processes);
	if (!has_entry(tree, from, process->pid) && position < gpu->own_process_count) {
		struct sim_program program =
			old_program(tree->machine, gpu->process_names[position]);
		write_entry(tree, from = OUTSIDE, process, &program);
	}
	tree_enter(tree, "%s/%u", from, process->pid);
	tree_move(tree, to);
}

/* Under `host-pids`, a local process that uses no GPU has the second pid that the driver lists. */
static uint32_t choose_stranger(const struct sim_machine *machine)
{
	uint32_t first = 0;
	for (uint32_t i = 0; machine->faults.host_pids && i < machine->gpu_count; i++) {
		SIM_FOR_EACH_PROCESS(process, &machine->gpus[i]) {
			if (process->hidden || process->real)
				continue;
			if (first && process->pid != first)
				return process->pid;
			first = process->pid;
		}
	}
	return 0;
}

static void write_daemon(struct sim_tree *tree)
{
	const struct sim_program program = old_program(tree->machine, DAEMON);
	bool runs = false;
	for (uint32_t i = 0; i < tree->machine->gpu_count; i++)
		runs |= tree->machine->gpus[i].state.has_daemon;
	if (runs && !sim_in_container(tree->machine))
		host_write_bystander(tree, DAEMON_PID, &program);
}

int sim_host_update_processes(struct sim_machine *machine, struct rmt_error *err)
{
	struct sim_tree tree = { .machine = machine };
	tree_make(&tree, OUTSIDE);
	if (machine->faults.stranger_pid)
		remove_entry(&tree, "/proc", machine->faults.stranger_pid);
	remove_ended(&tree, "/proc");
	remove_ended(&tree, OUTSIDE);
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		SIM_FOR_EACH_PROCESS(process, &machine->gpus[i])
			if (!process->real)
				place_entry(&tree, &machine->gpus[i], process);
	write_daemon(&tree);

	struct sim_process stranger = { .pid = choose_stranger(machine) };
	struct sim_program program = old_program(machine, STRANGER);
	program.cgroup = "/";
	machine->faults.stranger_pid = stranger.pid;
	if (stranger.pid)
		write_entry(&tree, "/proc", &stranger, &program);
	tree.live = true;
	host_write_use_count(&tree);
	return tree_finish(&tree, err);
}
