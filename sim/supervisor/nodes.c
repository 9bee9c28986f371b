// SPDX-License-Identifier: MIT
/*
 * Device nodes and their open files. The caller of open() gets its own open of a fresh memfd, whose
 * name identifies the file, and whose inotify close event marks the end of its last reference.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/supervisor/kmsg.h"
#include "sim/supervisor/nodes.h"
#include "sim/supervisor/pollable.h"

#define MEMFD_LINK "/memfd:"

#define CONTROL_MINOR 255

static const struct fixed_node {
	enum sim_node_kind kind;
	const char *path;
	unsigned major, minor;
	mode_t mode;
} fixed_nodes[] = {
	{ SIM_NODE_KMSG, "/dev/kmsg", 1, 11, 0644 },
	{ SIM_NODE_CONTROL, "/dev/nvidiactl", SIM_GPU_MAJOR, CONTROL_MINOR, 0666 },
	{ SIM_NODE_UVM, "/dev/nvidia-uvm", SIM_UVM_MAJOR, 0, 0666 },
	/* nv-caps.c has the minors, and os.c the modes. */
	{ SIM_NODE_MIG_CONFIG, CAPS_DIRECTORY "/nvidia-cap1", SIM_CAPS_MAJOR, 1, 0400 },
	{ SIM_NODE_MIG_MONITOR, CAPS_DIRECTORY "/nvidia-cap2", SIM_CAPS_MAJOR, 2, 0444 },
};

enum rmt_status nodes_prepare(struct supervisor *supervisor, struct rmt_error *err)
{
	static const char *const directories[] = { "/dev", CAPS_DIRECTORY };
	char path[PATH_MAX];
	for (size_t i = 0; i < COUNT(directories); i++) {
		text_format(path, sizeof(path), "%s%s", supervisor->host_root, directories[i]);
		if (mkdir(path, 0755) < 0 && errno != EEXIST)
			return fail_errno(err, errno, "cannot create %s", path);
	}
	text_format(supervisor->file_prefix, sizeof(supervisor->file_prefix),
		    MEMFD_LINK "rmtool-sim:%d:", getpid());
	supervisor->closes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (supervisor->closes < 0)
		return fail_errno(err, errno, "cannot start inotify for the simulator");
	return RMT_OK;
}

size_t nodes_list(struct supervisor *supervisor, struct sim_node nodes[MAX_NODES])
{
	struct sim_machine *machine = supervisor->machine;
	size_t count = 0;
	for (size_t i = 0; i < COUNT(fixed_nodes); i++) {
		const struct fixed_node *fixed = &fixed_nodes[i];
		if (fixed->kind != SIM_NODE_KMSG && !sim_has_control_node(machine))
			continue;
		if (fixed->kind == SIM_NODE_MIG_MONITOR && machine->faults.no_mig_monitor)
			continue;
		/* gVisor makes only these two besides the GPUs' (vfs.go in runsc). */
		if (machine->in_gvisor && fixed->kind != SIM_NODE_CONTROL &&
		    fixed->kind != SIM_NODE_UVM)
			continue;
		struct sim_node *node = &nodes[count++];
		*node = (struct sim_node){ .kind = fixed->kind,
					   .number = makedev(fixed->major, fixed->minor),
					   .mode = fixed->mode };
		if (fixed->kind == SIM_NODE_MIG_CONFIG && machine->faults.mig_config)
			node->mode = 0444;
		text_copy(node->path, sizeof(node->path), fixed->path);
	}
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		struct sim_gpu *gpu = &machine->gpus[i];
		if (!sim_gpu_has_node(machine, gpu))
			continue;
		struct sim_node *node = &nodes[count++];
		*node = (struct sim_node){ .kind = SIM_NODE_GPU,
					   .gpu = gpu,
					   .number = makedev(SIM_GPU_MAJOR, gpu->minor),
					   .mode = 0666 };
		text_format(node->path, sizeof(node->path), "/dev/nvidia%u", gpu->minor);
	}
	return count;
}

bool node_find(struct supervisor *supervisor, const char *path, struct sim_node *node)
{
	struct sim_node nodes[MAX_NODES];
	size_t count = nodes_list(supervisor, nodes);
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(nodes[i].path, path)) {
			*node = nodes[i];
			return true;
		}
	}
	return false;
}

/*
 * Nodes belong to root, and R_OK, W_OK and X_OK are the mode bits of "others". After the mode,
 * Linux asks the device cgroup, even for F_OK (namei.c). Slurm's filter ignores the kind of access
 * (ebpf.c), and a filter that lists what is allowed has no entry to match.
 */
int node_check_access(const struct sim_node *node, const struct sim_caller *caller, int access)
{
	mode_t allowed = caller->admin ? R_OK | W_OK : node->mode & S_IRWXO;
	if ((mode_t)access & ~allowed)
		return -EACCES;
	bool denied = caller->supervisor->machine->faults.eperm || (node->gpu && node->gpu->denied);
	return denied && node->kind != SIM_NODE_KMSG ? -EPERM : 0;
}

static void file_destroy(struct supervisor *supervisor, struct sim_file *file)
{
	if (file->watch >= 0)
		inotify_rm_watch(supervisor->closes, file->watch);
	if (file->pipe.target[0])
		pipe_close(supervisor, &file->pipe);
	if (file->memory >= 0)
		close(file->memory);
	free(file);
}

/* Returns the caller's descriptor, or a negative errno. */
static int file_connect(struct supervisor *supervisor, struct sim_file *file, int flags)
{
	char name[80];
	text_format(name, sizeof(name), "%s%" PRIu64, supervisor->file_prefix + strlen(MEMFD_LINK),
		    file->id);
	file->memory = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file->memory < 0)
		return -errno;
	text_format(name, sizeof(name), "/proc/self/fd/%d", file->memory);
	file->watch = inotify_add_watch(supervisor->closes, name, IN_CLOSE);
	if (file->watch < 0)
		return -errno;
	int fd = open(name, (flags & (O_ACCMODE | O_NONBLOCK)) | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static struct syscall_answer open_driver_file(struct trapped_call *call,
					      const struct sim_node *node, int flags)
{
	struct supervisor *supervisor = call->supervisor;
	struct sim_file *file = malloc(sizeof(*file));
	if (!file)
		return answer_value(-ENOMEM);
	*file = (struct sim_file){
		.node = *node, .memory = -1, .watch = -1, .id = ++supervisor->last_file_id
	};

	int fd = file_connect(supervisor, file, flags);
	int result =
		fd < 0 ? fd
		       : supervisor->driver->open(supervisor->driver, &call->caller, file, flags);
	if (result) {
		file_destroy(supervisor, file);
		if (fd >= 0)
			close(fd);
		return answer_result(result);
	}
	file->next = supervisor->files;
	supervisor->files = file;
	return (struct syscall_answer){ ANSWER_FD, fd, flags & O_CLOEXEC };
}

static struct syscall_answer open_node(struct trapped_call *call, const struct sim_node *node,
				       int flags)
{
	int access = (flags & O_ACCMODE) == O_RDONLY ? R_OK : R_OK | W_OK;
	if (flags & O_DIRECTORY)
		return answer_value(-ENOTDIR);
	if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return answer_value(-EEXIST);
	int result = node_check_access(node, &call->caller, access);
	if (result)
		return answer_value(result);
	return node->kind == SIM_NODE_KMSG ? kmsg_open(call, flags)
					   : open_driver_file(call, node, flags);
}

struct syscall_answer node_open(struct trapped_call *call, const struct sim_node *node, int flags)
{
	if (node->gpu && !call->repeated)
		call->supervisor->machine->stats.gpu_opens++;
	return open_node(call, node, flags);
}

static void file_close(struct supervisor *supervisor, struct sim_file **link)
{
	struct sim_file *file = *link;
	*link = file->next;
	supervisor->driver->close(supervisor->driver, file);
	file_destroy(supervisor, file);
}

void files_collect_closed(struct supervisor *supervisor)
{
	/* Events about a watched file carry no name, so all have one size. */
	struct inotify_event event;
	while (read(supervisor->closes, &event, sizeof(event)) == sizeof(event)) {
		struct sim_file **link = &supervisor->files;
		while (*link && (*link)->watch != event.wd && (*link)->pipe.watch != event.wd)
			link = &(*link)->next;
		if (*link && !(*link)->other_opens--)
			file_close(supervisor, link);
	}
}

void files_close_all(struct supervisor *supervisor)
{
	files_collect_closed(supervisor);
	while (supervisor->files)
		file_close(supervisor, &supervisor->files);
}

struct syscall_answer answer_ioctl(struct trapped_call *call)
{
	struct sim_driver *driver = call->supervisor->driver;
	if (driver->library_call && (int)call->args[0] == -1 &&
	    (uint32_t)call->args[1] == SIM_LIBRARY_CALL)
		return answer_result(driver->library_call(driver, &call->caller, call->args[2]));
	struct sim_file *file = sim_caller_file(&call->caller, (int)call->args[0]);
	if (!file)
		return answer_kernel();
	if (!call->repeated)
		call->supervisor->machine->stats.ioctls++;
	return answer_result(
		driver->ioctl(driver, &call->caller, file, (uint32_t)call->args[1], call->args[2]));
}

struct syscall_answer answer_mmap(struct trapped_call *call)
{
	struct sim_driver *driver = call->supervisor->driver;
	struct sim_file *file = sim_caller_file(&call->caller, (int)call->args[4]);
	if (!file)
		return answer_kernel();
	struct sim_mmap request = {
		.length = call->args[1],
		.protection = (int)call->args[2],
		.flags = (int)call->args[3],
		.offset = call->args[5],
	};
	int result = driver->mmap(driver, &call->caller, file, &request);
	return result ? answer_result(result) : answer_kernel();
}
