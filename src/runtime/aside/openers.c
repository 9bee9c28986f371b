// SPDX-License-Identifier: MIT
#include "runtime/aside/openers.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/host/process.h"
#include "runtime/holder/holder_state.h"

enum {
	ROOM_FOR_THE_REST = 16
};

struct opener_search {
	const struct worker_call_args *args;
	struct value_text node;
	bool has_node;
};

/* The path may be that of another mount namespace, and the node may have been removed since. */
static bool look_for_node(const char *target, void *context)
{
	struct opener_search *search = context;
	const char *node = strstr(target, search->node.text);
	search->has_node = node && strchr(" ", node[strlen(search->node.text)]);
	return !search->has_node;
}

static bool runs_rmtool(uint32_t pid)
{
	char program[PATH_MAX];
	host_read_link(formatted("/proc/%u/exe", pid).text, program, sizeof(program));
	return text_starts_with(basename(program), "rmtool");
}

static bool is_disk(const struct opener *opener)
{
	char arguments[2048] = "";
	if (strcmp(opener->name, "nbdkit") != 0)
		return false;
	host_read_process_file(opener->pid, "cmdline", arguments, sizeof(arguments));
	return memmem(arguments, sizeof(arguments), "rmvram", strlen("rmvram"));
}

static enum opener_kind kind_of(const struct opener *opener)
{
	struct holder_state state;
	/* The kernel cuts a process's name to 15 characters. */
	if (strcmp(opener->name, "nvidia-persiste") == 0 ||
	    strcmp(opener->name, "nvidia-persistenced") == 0)
		return OPENER_PERSISTENCED;
	if (text_starts_with(opener->name, "nv-fabricmanage"))
		return OPENER_FABRIC_MANAGER;
	if (is_disk(opener))
		return OPENER_DISK;
	if (!runs_rmtool(opener->pid))
		return OPENER_OTHER;
	if (holder_state_of_process(opener->pid, &state))
		return state.can_step_aside || (!state.holds_objects && !state.script)
			       ? OPENER_IDLE_HOLDER
			       : OPENER_HOLDER;
	return host_parent_of(opener->pid) == (uint32_t)getppid() ? OPENER_OWN_WORKER
								  : OPENER_MONITOR;
}

static bool examine(const char *name, void *context)
{
	struct opener_search *search = context;
	struct openers *openers = search->args->result;
	if (!isdigit((unsigned char)*name))
		return true;
	uint32_t pid = strtoul(name, NULL, 10);
	worker_renew_deadline(search->args);
	search->has_node = false;
	int result = host_visit_open_files(pid, look_for_node, search);
	if ((result && result != -ENOENT && result != -ESRCH) ||
	    (search->has_node && openers->count == MAX_OPENERS)) {
		if (!openers->unseen++)
			openers->first_unseen = pid;
	} else if (search->has_node) {
		struct opener *opener = &openers->items[openers->count++];
		*opener = (struct opener){ pid, host_user_of(pid) };
		host_read_process_name(pid, opener->name, sizeof(opener->name));
		opener->kind = kind_of(opener);
	}
	return true;
}

static enum rmt_status search_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct gpu *gpu = args->context;
	struct opener_search search = { args, rm_node_path(gpu->minor) };
	struct openers *openers = args->result;
	openers->is_contained = host_pid_namespace() != PID_NAMESPACE_FIRST;
	int result = host_list("/proc", examine, &search);
	return result ? fail_errno(err, -result, "cannot list /proc") : RMT_OK;
}

enum rmt_status openers_find(const struct caller *caller, const struct gpu *gpu,
			     struct openers *out, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { search_in_worker, sizeof(struct openers),
						      .omits_advice = true, .title = "/proc" };
	struct worker_call worker = { 0 };
	/* One process can have a million files open. */
	const struct time_limits limits = { MAX(caller->limits.answer, caller->limits.start) };
	enum rmt_status status = worker_call_run(&worker, &kind, gpu, limits, err);
	if (!status)
		*out = *(const struct openers *)worker_call_result(&worker, 0);
	worker_call_free(&worker);
	return status;
}

void openers_update(struct openers *openers, const struct gpu *gpu)
{
	struct opener_search search = { .node = rm_node_path(gpu->minor) };
	size_t before = openers->count;
	openers->count = 0;
	for (size_t i = 0; i < before; i++) {
		search.has_node = false;
		host_visit_open_files(openers->items[i].pid, look_for_node, &search);
		if (search.has_node)
			openers->items[openers->count++] = openers->items[i];
	}
}

size_t openers_count(const struct openers *openers, unsigned kinds)
{
	size_t count = 0;
	for (size_t i = 0; i < openers->count; i++)
		count += (kinds & BIT(openers->items[i].kind)) != 0;
	return count;
}

size_t openers_name(const struct openers *openers, unsigned kinds, char *out, size_t size)
{
	size_t count = 0;
	size_t left_out = 0;
	*out = '\0';
	for (const struct opener *opener = openers->items; opener < openers->items + openers->count;
	     opener++) {
		if (!(kinds & BIT(opener->kind)))
			continue;
		char name[4 * sizeof(opener->name)];
		text_printable(name, sizeof(name), opener->name);
		bool is_holder =
			opener->kind == OPENER_HOLDER || opener->kind == OPENER_IDLE_HOLDER;
		const struct formatted entry =
			is_holder ? formatted("the holder of user %u (pid %u)", opener->uid,
					      opener->pid)
				  : formatted("%s (pid %u)", name, opener->pid);
		if (count++ && strlen(out) + strlen(entry.text) + ROOM_FOR_THE_REST >= size)
			left_out++;
		else
			text_append(out, size, "%s%s", *out ? ", " : "", entry.text);
	}
	if (left_out)
		text_append(out, size, " and %zu more", left_out);
	return count;
}

enum rmt_status openers_refuse(const struct openers *openers, enum opener_kind kind,
			       struct rmt_error *err)
{
	static const char *const advice[OPENER_KIND_COUNT] = {
		[OPENER_OWN_WORKER] = "that is this command's own query, which is stuck in the "
				      "driver; restart the machine",
		[OPENER_MONITOR] = "it did not step aside; end it, or restart the machine if it is "
				   "stuck in the driver",
		[OPENER_IDLE_HOLDER] =
			"it did not step aside; run rmtool resserve stop as that user",
		[OPENER_HOLDER] = "its memory, channels or events would be lost; free them, or run "
				  "rmtool resserve stop as that user",
		[OPENER_DISK] = "the data on that rmtool vram disk would be lost; stop using the "
				"disk, and end its server",
		[OPENER_PERSISTENCED] = "stop it for the time being: systemctl stop "
					"nvidia-persistenced",
		[OPENER_FABRIC_MANAGER] = "let the jobs on all GPUs end, and stop it for the time "
					  "being: systemctl stop nvidia-fabricmanager",
		[OPENER_OTHER] = "end that first",
	};
	char names[224];
	if (!openers_name(openers, BIT(kind), names, sizeof(names)))
		return RMT_OK;
	return fail(err, RMT_ERR_BUSY, "it is in use by %s; %s", names, advice[kind]);
}
