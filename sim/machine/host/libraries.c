// SPDX-License-Identifier: MIT
/* The run's library directory, laid out as the driver's installer lays out NVML. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/failure.h"
#include "sim/machine/host/libraries.h"

#define NVML "libnvidia-ml.so"

/* Older branches get a build without the functions that came after them. */
static struct formatted stand_in_name(uint32_t branch)
{
	static const uint32_t eras[] = { 510, 535, 550, 570, 580, 610 };
	for (size_t i = 0; i < COUNT(eras); i++)
		if (branch < eras[i])
			return formatted("nvml-before-%u.so", eras[i]);
	return formatted(NVML ".1");
}

static void library_path(const struct sim_machine *machine, const char *name, char path[PATH_MAX])
{
	text_format(path, PATH_MAX, "%s" SIM_LIBRARY_DIR "/%s", machine->run_dir, name);
}

/* These return 0 or an errno. */

static int copy_file(const char *from, const char *to)
{
	int input = open(from, O_RDONLY | O_CLOEXEC);
	if (input < 0)
		return errno;
	int output = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
	ssize_t sent = output < 0 ? -1 : 1;
	while (sent > 0)
		sent = sendfile(output, input, NULL, 16 * MIB);
	int errnum = sent < 0 ? errno : 0;
	if (output >= 0)
		close(output);
	close(input);
	return errnum;
}

/* A copy, so that its real path shows the version; a link where a copy could not be mapped. */
static int install(const struct sim_machine *machine, const char *name)
{
	char from[PATH_MAX], to[PATH_MAX];
	text_format(from, sizeof(from), "%s/%s", machine->vendor_dir,
		    stand_in_name(machine->driver_branch).text);
	library_path(machine, name, to);
	if (access(to, F_OK) == 0)
		return 0;
	struct statvfs mount;
	if (statvfs(machine->run_dir, &mount) == 0 && (mount.f_flag & ST_NOEXEC))
		return symlink(from, to) == 0 ? 0 : errno;
	return copy_file(from, to);
}

static int point_name(const struct sim_machine *machine, const char *name, const char *target)
{
	char draft[PATH_MAX], path[PATH_MAX];
	library_path(machine, ".draft", draft);
	library_path(machine, name, path);
	unlink(draft);
	return symlink(target, draft) == 0 && rename(draft, path) == 0 ? 0 : errno;
}

static void uninstall(const struct sim_machine *machine, const char *name)
{
	char path[PATH_MAX];
	library_path(machine, name, path);
	unlink(path);
}

static bool in_loader_cache(const char *name)
{
	int fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	off_t size = lseek(fd, 0, SEEK_END);
	void *cache =
		size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
	close(fd);
	if (cache == MAP_FAILED)
		return false;
	bool found = memmem(cache, (size_t)size, name, strlen(name)) != NULL;
	munmap(cache, (size_t)size);
	return found;
}

static bool in_folders(const char *folders, const char *name, const char *skipped)
{
	while (folders && *folders) {
		int length = (int)strcspn(folders, ":");
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%.*s/%s", length, folders, name);
		if (!text_starts_with(path, skipped) && access(path, F_OK) == 0)
			return true;
		folders += length + (folders[length] == ':');
	}
	return false;
}

/* Where the host has such a library of its own, an empty file ends the loader's search before it.
 */
static int hide_name(const struct sim_machine *machine, const char *name)
{
	const char *usual =
		"/usr/lib:/usr/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu";
	if (in_loader_cache(name) ||
	    in_folders(getenv("LD_LIBRARY_PATH"), name, machine->run_dir) ||
	    in_folders(usual, name, machine->run_dir))
		return point_name(machine, name, "/dev/null");
	uninstall(machine, name);
	return 0;
}

/*
 * Installs the stand-ins for libcuda, CUPTI and NVENC. Every name is either ours or hidden, so that
 * the vendor's library on the same host never meets the simulated driver.
 */
static int update_cuda(const struct sim_machine *machine)
{
	const struct sim_cuda *faults = &machine->cuda;
	bool has_cuda_13 = machine->driver_branch >= SIM_FIRST_CUDA_13_BRANCH;
	bool has_checkpoints = machine->driver_branch >= SIM_FIRST_CHECKPOINT_BRANCH;
	const char *cuda = has_checkpoints ? "cuda.so" : "cuda-before-570.so";
	const char *cupti = has_cuda_13 ? "cupti-13.so" : "cupti-12.so";
	const struct {
		const char *name, *file;
		bool absent;
	} libraries[] = {
		{ "libcuda.so.1", cuda, faults->no_cuda },
		{ "libcuda.so", cuda, faults->no_cuda },
		{ "libcupti.so.13", cupti, faults->no_cupti || !has_cuda_13 },
		{ "libcupti.so.12", cupti, faults->no_cupti || has_cuda_13 },
		{ "libcupti.so", cupti, faults->no_cupti },
		{ "libnvidia-encode.so.1", "nvenc.so", faults->no_nvenc },
		{ "libnvidia-encode.so", "nvenc.so", faults->no_nvenc },
	};
	int errnum = 0;
	for (size_t i = 0; i < COUNT(libraries) && !errnum; i++) {
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%s/cuda/%s", machine->vendor_dir,
			    libraries[i].file);
		/* A replay's folder has none of them. */
		errnum = libraries[i].absent || access(path, F_OK) != 0
				 ? hide_name(machine, libraries[i].name)
				 : point_name(machine, libraries[i].name, path);
	}
	return errnum;
}

int sim_libraries_update(const struct sim_machine *machine, struct rmt_error *err)
{
	if (!machine->vendor_dir[0])
		return 0;
	bool absent = machine->faults.no_nvml, mismatched = machine->faults.nvml_mismatch;
	char version[sizeof(machine->driver_version)], wanted[64], other[64];
	sim_library_version(machine, mismatched, version, sizeof(version));
	text_format(wanted, sizeof(wanted), NVML ".%s", version);
	sim_library_version(machine, !mismatched, version, sizeof(version));
	text_format(other, sizeof(other), NVML ".%s", version);

	int errnum;
	if (absent) {
		errnum = hide_name(machine, NVML ".1");
		if (!errnum)
			errnum = hide_name(machine, NVML);
		uninstall(machine, wanted);
	} else {
		errnum = install(machine, wanted);
		if (!errnum)
			errnum = point_name(machine, NVML ".1", wanted);
		if (!errnum)
			errnum = point_name(machine, NVML, NVML ".1");
	}
	uninstall(machine, other);
	if (!errnum)
		errnum = update_cuda(machine);
	if (errnum)
		return sim_fail_errno(err, errnum, "cannot set up the stand-in libraries from %s",
				      machine->vendor_dir);
	return 0;
}

int sim_libraries_prepare(struct sim_machine *machine, const char *vendor_dir,
			  struct rmt_error *err)
{
	char path[PATH_MAX];
	if (!realpath(vendor_dir, path))
		return sim_fail_errno(err, errno, "cannot find the stand-in libraries in %s",
				      vendor_dir);
	if (strlen(path) >= sizeof(machine->vendor_dir))
		return sim_fail_errno(err, ENAMETOOLONG, "cannot use the stand-in libraries");
	text_copy(machine->vendor_dir, sizeof(machine->vendor_dir), path);
	library_path(machine, "", path);
	if (mkdir(path, 0755) != 0 && errno != EEXIST)
		return sim_fail_errno(err, errno, "cannot create %s", path);
	return sim_libraries_update(machine, err);
}
