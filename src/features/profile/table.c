// SPDX-License-Identifier: MIT
#include "features/profile/table.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/vendor/cupti.h"

#define REGION_LINK "/memfd:" REGION_NAME

enum {
	/* More than fit on any machine. A list counts the objects of each. */
	MAX_CONTEXTS = 1024
};

struct region *region_map(int fd, bool is_writable)
{
	struct stat file;
	int seals = fcntl(fd, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
	    file.st_size != sizeof(struct region))
		return NULL;
	struct region *region = mmap(NULL, sizeof(*region),
				     PROT_READ | (is_writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	if (region == MAP_FAILED)
		return NULL;
	if (region->magic == REGION_MAGIC)
		return region;
	region_unmap(region);
	return NULL;
}

void region_unmap(struct region *region)
{
	munmap(region, sizeof(*region));
}

static enum rmt_status explain_trouble(uint32_t trouble, uint32_t code, struct rmt_error *err)
{
	if (trouble == TROUBLE_NO_CUPTI)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "no CUPTI could be loaded; install the CUDA toolkit's or pip's "
			    "nvidia-cuda-cupti, or name it with --cupti");
	if (trouble == TROUBLE_VERSION)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "its CUPTI (version %u) is not that of CUDA 11 to 13; see --cupti",
			    code);
	if (trouble != TROUBLE_REFUSED)
		return fail(err, RMT_ERR_FAILED, "it has too little memory");
	if (code == CUPTI_TAKEN)
		return fail(err, RMT_ERR_BUSY,
			    "another profiler or debugger has CUPTI, which serves only one");
	if (code == CUPTI_NO_PRIVILEGE)
		return fail(err, RMT_ERR_NO_PERMISSION,
			    "this driver lets only administrators use CUPTI");
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "CUPTI gave error %u; if it is newer than the driver, see --cupti", code);
}

void table_describe(struct table *table, pid_t pid, const struct region *region)
{
	uint32_t trouble = region->trouble;
	struct rmt_error cause;
	*table = (struct table){ .pid = pid, .missed = region->objects_missed };
	memcpy(table->program, region->program, sizeof(table->program) - 1);
	if (trouble && explain_trouble(trouble, region->code, &cause))
		error_set(&table->trouble, cause.status, "process %d (%s) runs untraced: %s", pid,
			  table->program, cause.message);
	for (size_t i = 0; region->knows_devices && i < MAX_DEVICES; i++) {
		char text[PCI_ADDRESS_SIZE] = { 0 };
		memcpy(text, region->devices[i], sizeof(text) - 1);
		if (parse_pci_address(text, &table->devices[i]))
			table->devices_known |= BIT(i);
	}
}

const struct pci_address *table_device(const struct table *table, uint32_t ordinal)
{
	bool is_known = ordinal < MAX_DEVICES && (table->devices_known & BIT(ordinal));
	return is_known ? &table->devices[ordinal] : NULL;
}

static int compare_ages(const void *first, const void *second)
{
	const struct cuda_object *a = first;
	const struct cuda_object *b = second;
	return compare_numbers(a->serial, b->serial);
}

static void copy_objects(struct table *table, const struct region *region,
			 struct cuda_object *objects)
{
	uint64_t used = region->slots_used;
	size_t contexts = 0;
	table->objects = objects;
	for (size_t i = 0; i < MIN(used, MAX_OBJECTS); i++) {
		struct cuda_object *object = &objects[table->count];
		if (!cell_take(&region->slots[i], object) || object->kind < OBJECT_CONTEXT ||
		    object->kind > OBJECT_EVENT)
			continue;
		if (object->kind == OBJECT_CONTEXT && ++contexts > MAX_CONTEXTS)
			table->missed += table->missed < UINT64_MAX;
		else
			table->count++;
	}
	qsort(objects, table->count, sizeof(*objects), compare_ages);
}

/* It takes the kernel's cached word, so a network or FUSE file system is not asked. */
static bool is_memory_file(int fd)
{
	const int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx theirs, ours;
	int sample = memfd_create("sample", MFD_CLOEXEC);
	if (sample < 0)
		return false;
	bool are_known = !statx(fd, "", flags, 0, &theirs) && !statx(sample, "", flags, 0, &ours);
	close(sample);
	return are_known && theirs.stx_dev_major == ours.stx_dev_major &&
	       theirs.stx_dev_minor == ours.stx_dev_minor;
}

/* The number may be another file's by now, and opening a device can hang or have effects. */
static int open_if_memory(int folder, const char *name)
{
	int place = openat(folder, name, O_PATH | O_CLOEXEC);
	if (place < 0)
		return -1;
	int fd = is_memory_file(place) ? open(formatted("/proc/self/fd/%d", place).text,
					      O_RDONLY | O_NONBLOCK | O_CLOEXEC)
				       : -1;
	close(place);
	return fd;
}

static struct region *map_if_owned(int folder, const char *name, pid_t pid)
{
	char link[sizeof(REGION_LINK " (deleted)") + 1] = { 0 };
	if (readlinkat(folder, name, link, sizeof(link) - 1) < 0 ||
	    !text_starts_with(link, REGION_LINK))
		return NULL;
	int fd = open_if_memory(folder, name);
	if (fd < 0)
		return NULL;
	struct flock lock = { .l_type = F_RDLCK };
	bool is_owned =
		fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid == pid;
	struct region *region = is_owned ? region_map(fd, false) : NULL;
	close(fd);
	return region;
}

/* The kernel shows a process's descriptors only to its own user. */
static struct region *find_region(pid_t pid)
{
	DIR *folder = opendir(formatted("/proc/%d/fd", pid).text);
	struct region *region = NULL;
	if (!folder)
		return NULL;
	for (const struct dirent *entry; !region && (entry = readdir(folder));)
		region = map_if_owned(dirfd(folder), entry->d_name, pid);
	closedir(folder);
	return region;
}

enum rmt_status tables_visit(pid_t pid, table_visitor *visit, void *context, struct rmt_error *err)
{
	uint64_t machine = region_machine();
	struct dirent **entries = NULL;
	int count = scandir("/proc", &entries, NULL, versionsort);
	if (count < 0)
		return fail_errno(err, errno, "cannot look for traced processes in /proc");
	struct cuda_object *objects = malloc(MAX_OBJECTS * sizeof(*objects));
	for (int i = 0; i < count; i++) {
		pid_t found = (pid_t)strtol(entries[i]->d_name, NULL, 10);
		bool is_wanted = objects && found > 0 && (!pid || found == pid);
		struct region *region = is_wanted ? find_region(found) : NULL;
		if (region && region->machine == machine) {
			struct table table;
			table_describe(&table, found, region);
			copy_objects(&table, region, objects);
			visit(&table, context);
		}
		if (region)
			region_unmap(region);
		free(entries[i]);
	}
	free(entries);
	if (!objects)
		return fail_no_memory(err);
	free(objects);
	return RMT_OK;
}
