// SPDX-License-Identifier: MIT
#include "lib/host/cgroup.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

#define HEX_DIGITS DIGITS "abcdef"
#define SLUID_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"

enum {
	CONTAINER_ID_LENGTH = 64,
	UUID_LENGTH = 36,
	STATIC_POD_UID_LENGTH = 32, /* a hash of its manifest */
	SLUID_LENGTH = 14,
};

/* What the folders above the current one have shown. */
struct ancestry {
	const char *parent, *grandparent;
	bool in_kubernetes, in_slurm, in_lsf, in_nomad;
};

static const char *after(const char *text, const char *prefix)
{
	return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool equals(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* systemd adds this suffix to the names of the groups that it makes. */
static size_t length_without_scope(const char *name)
{
	return strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);
}

static bool is_container_id(const char *text)
{
	return strspn(text, HEX_DIGITS) == CONTAINER_ID_LENGTH &&
	       length_without_scope(text) == CONTAINER_ID_LENGTH;
}

static void set_container(struct workload *out, const char *runtime, const char *id, size_t length)
{
	text_copy(out->runtime, sizeof(out->runtime), runtime);
	text_format(out->container, sizeof(out->container), "%.*s", (int)length, id);
}

/* systemd's driver names a group PREFIX-ID.scope, and the cgroupfs driver PARENT/ID. */
static void find_oci_container(const char *name, const struct ancestry *above, struct workload *out)
{
	static const struct {
		const char *prefix, *parent, *runtime;
	} runtimes[] = {
		{ "docker-", "docker", "docker" },
		{ "libpod-", "libpod_parent", "podman" },
		{ "libpod-payload-", "libpod_parent", "podman" },
		{ "crio-", "crio", "cri-o" },
		{ "cri-containerd-", "cri-containerd", "containerd" },
		{ "nerdctl-", "nerdctl", "containerd" },
	};
	const char *runtime = "";
	const char *id = name;
	for (size_t i = 0; i < COUNT(runtimes); i++) {
		if (text_starts_with(name, runtimes[i].prefix))
			id = name + strlen(runtimes[i].prefix);
		else if (!equals(above->parent, runtimes[i].parent))
			continue;
		runtime = runtimes[i].runtime;
	}
	if (is_container_id(id))
		set_container(out, runtime, id, CONTAINER_ID_LENGTH);
}

/* "lxc.payload.NAME" since LXC 4. Before it, and on Proxmox, the name is a folder of its own. */
static void find_lxc_container(const char *name, const struct ancestry *above, struct workload *out)
{
	const char *id = after(name, "lxc.payload.");
	bool is_own_folder = equals(above->parent, "lxc") || equals(above->parent, "lxc.payload");
	if (!id && is_own_folder && !text_starts_with(name, "lxc."))
		id = name;
	if (id && *id)
		set_container(out, "lxc", id, strlen(id));
}

/* "apptainer-PID.scope" or "apptainer/PID", after the container's first process. */
static void find_apptainer(const char *name, const struct ancestry *above, struct workload *out)
{
	static const char *const runtimes[] = { "apptainer", "singularity" };
	for (size_t i = 0; i < COUNT(runtimes); i++) {
		const char *rest = after(name, runtimes[i]);
		const char *pid = rest ? after(rest, "-") : NULL;
		if (equals(above->parent, runtimes[i]))
			pid = name;
		size_t length = pid ? strspn(pid, DIGITS) : 0;
		if (length && length == length_without_scope(pid))
			set_container(out, runtimes[i], pid, length);
	}
}

/* "podUID", or "kubepods-burstable-podUID.slice" with underscores for the dashes. */
static void find_pod(const char *name, struct workload *out)
{
	const char *in_slice = strstr(name, "-pod");
	const char *uid = in_slice ? in_slice + strlen("-pod") : after(name, "pod");
	size_t length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;
	if ((length != UUID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
	    (uid[length] && !equals(uid + length, ".slice")))
		return;
	text_format(out->pod, sizeof(out->pod), "%.*s", (int)length, uid);
	for (char *mark = out->pod; (mark = strchr(mark, '_'));)
		*mark = '-';
}

/* Under version 1 several lines name the job, and only some of them its step. */
static bool set_job(struct workload *out, const char *scheduler, const char *id, size_t length)
{
	if (!length || length >= sizeof(out->job))
		return false;
	if (equals(out->scheduler, scheduler) && strlen(out->job) == length &&
	    strncmp(out->job, id, length) == 0)
		return true;
	text_copy(out->scheduler, sizeof(out->scheduler), scheduler);
	text_format(out->job, sizeof(out->job), "%.*s", (int)length, id);
	out->step[0] = out->sluid[0] = '\0';
	return true;
}

static bool is_sluid(const char *name)
{
	return *name == 's' && strspn(name + 1, SLUID_DIGITS) == SLUID_LENGTH - 1 &&
	       !name[SLUID_LENGTH];
}

/* The job in "job_NUMBER", or in the SLUID that Slurm 26.05 uses instead. NULL if it is neither. */
static const char *slurm_job_in(const char *name)
{
	const char *number = after(name, "job_");
	if (number && *number && !number[strspn(number, DIGITS)])
		return number;
	return is_sluid(name) ? name : NULL;
}

static void find_slurm_job(const char *name, const struct ancestry *above, struct workload *out)
{
	const char *job = slurm_job_in(name);
	const char *job_above = slurm_job_in(above->parent);
	const char *step = after(name, "step_");
	if (job && set_job(out, "slurm", job, strlen(job)) && is_sluid(job))
		text_copy(out->sluid, sizeof(out->sluid), job);
	if (step && job_above && equals(job_above, workload_slurm_job(out)))
		text_format(out->step, sizeof(out->step), "%s", step);
}

/* The length of "NUMBER", or of an array's "NUMBER[INDEX]", before a dot or the end. Else 0. */
static size_t job_number_length(const char *text)
{
	size_t length = strspn(text, DIGITS);
	size_t index_length = length && text[length] == '[' ? strspn(text + length + 1, DIGITS) : 0;
	if (index_length && text[length + 1 + index_length] == ']')
		length += index_length + strlen("[]");
	return text[length] == '.' || !text[length] ? length : 0;
}

/* PBS 18 and 19 make "pbspro.slice/pbspro-JOB.slice", where systemd's escapes hide the brackets. */
static void find_pbs_slice(const char *name, const struct ancestry *above, struct workload *out)
{
	size_t stem = strcspn(above->parent, ".");
	if (strncmp(name, above->parent, stem) != 0 || name[stem] != '-')
		return;
	char id[sizeof(out->job) + 1] = "";
	const char *rest = name + stem + 1;
	for (size_t length = 0; *rest && length < sizeof(id) - 1; length++) {
		bool opens = text_starts_with(rest, "\\x5b");
		bool closes = text_starts_with(rest, "\\x5d");
		id[length] = *(opens ? "[" : closes ? "]" : rest);
		rest += opens || closes ? strlen("\\x5b") : 1;
	}
	set_job(out, "pbs", id, job_number_length(id));
}

/* The folder is "NUMBER.SERVER". A site may choose the name before ".service". */
static void find_pbs_job(const char *name, const struct ancestry *above, struct workload *out)
{
	const char *parent = above->parent;
	if (equals(parent, "torque") || equals(parent, "pbspro") ||
	    (equals(parent, "jobid") && text_ends_with(above->grandparent, ".service")) ||
	    (equals(parent, "jobs") && text_starts_with(above->grandparent, "pbs")))
		set_job(out, "pbs", name, job_number_length(name));
	else if (text_starts_with(parent, "pbs") && text_ends_with(parent, ".slice"))
		find_pbs_slice(name, above, out);
}

/* "job.NUMBER.PID.TIME". */
static void find_lsf_job(const char *name, struct workload *out)
{
	const char *id = after(name, "job.");
	if (id)
		set_job(out, "lsf", id, job_number_length(id));
}

/* "ALLOCATION.TASK.scope", or under version 1 "ALLOCATION.TASK". */
static void find_nomad_task(const char *name, struct workload *out)
{
	size_t length = length_without_scope(name);
	if (strspn(name, HEX_DIGITS "-") != UUID_LENGTH || name[UUID_LENGTH] != '.' ||
	    length <= UUID_LENGTH + 1)
		return;
	set_job(out, "nomad", name, UUID_LENGTH);
	text_format(out->step, sizeof(out->step), "%.*s", (int)(length - UUID_LENGTH - 1),
		    name + UUID_LENGTH + 1);
}

static void visit_folder(const char *name, struct ancestry *above, struct workload *out)
{
	/* From a pod with a cgroup namespace, its neighbours are ../../podUID. */
	above->in_kubernetes |= strstr(name, "kubepods") || equals(name, "..");
	above->in_slurm |= strstr(name, "slurm") != NULL;
	above->in_lsf |= text_starts_with(name, "lsf");
	above->in_nomad |= text_starts_with(name, "nomad");
	if (above->in_kubernetes)
		find_pod(name, out);
	if (above->in_slurm)
		find_slurm_job(name, above, out);
	if (above->in_lsf)
		find_lsf_job(name, out);
	if (above->in_nomad)
		find_nomad_task(name, out);
	find_pbs_job(name, above, out);
	find_lxc_container(name, above, out);
	find_apptainer(name, above, out);
	find_oci_container(name, above, out);
	above->grandparent = above->parent;
	above->parent = name;
}

/* The innermost job and the innermost container count. */
static void parse_path(char *path, struct workload *out)
{
	struct ancestry above = { .parent = "", .grandparent = "" };
	for (char *folder; (folder = strsep(&path, "/"));) {
		/* containerd may name one folder SLICE:RUNTIME:ID. */
		const char *separators = strstr(folder, ".slice:") ? ":" : "";
		for (const char *name; (name = strsep(&folder, separators));)
			visit_folder(name, &above, out);
	}
}

void cgroup_parse(char *text, struct workload *out)
{
	*out = (struct workload){ 0 };
	/* Version 1 has a line for each controller, and a manager need not use them all. */
	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");
		strsep(&line, ":");
		if (line)
			parse_path(text_trim(line), out);
	}
}

struct value_text workload_title(const struct workload *workload)
{
	/* Random ids are cut as their own tools cut them. Numbers and names are not. */
	int job_length = equals(workload->scheduler, "nomad") ? 8 : VALUE_TEXT_SIZE;
	int container_length = is_container_id(workload->container) ? 12 : VALUE_TEXT_SIZE;
	struct value_text title = { "" };
	if (*workload->job)
		title = value_text_of("%s:%.*s", workload->scheduler, job_length, workload->job);
	else if (*workload->pod)
		title = value_text_of("pod:%.8s", workload->pod);
	else if (*workload->container)
		title = value_text_of("%s:%.*s",
				      *workload->runtime ? workload->runtime : "container",
				      container_length, workload->container);
	/* Lists of titles have commas between them. */
	for (char *comma = title.text; (comma = strchr(comma, ','));)
		*comma = '_';
	return title;
}

const char *workload_slurm_job(const struct workload *workload)
{
	return equals(workload->scheduler, "slurm") ? workload->job : "";
}

int workload_compare_owners(const struct workload *a, const struct workload *b)
{
	int order = strcmp(a->job, b->job);
	if (!order)
		order = strcmp(a->scheduler, b->scheduler);
	return order ? order : strcmp(a->pod, b->pod);
}
