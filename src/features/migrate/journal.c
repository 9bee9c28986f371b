// SPDX-License-Identifier: MIT
#include "features/migrate/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/host/process.h"
#include "lib/host/state_folder.h"

#define FORMAT_VERSION 2
#define SUFFIX ".journal"

/* A pid and a start time name one process only within one boot and PID namespace. */
struct entry {
	uint64_t version, pid, started, pid_namespace;
	char boot_id[BOOT_ID_SIZE];
	struct placement placement;
};

static struct entry entry_for(uint32_t pid, uint64_t started)
{
	struct stat facts = { 0 };
	stat("/proc/self/ns/pid", &facts);
	struct entry entry = { FORMAT_VERSION, pid, started, facts.st_ino };
	host_boot_id(entry.boot_id);
	return entry;
}

static bool read_entry(int file, struct entry *entry)
{
	return pread(file, entry, sizeof(*entry), 0) == sizeof(*entry) &&
	       entry->version == FORMAT_VERSION && entry->placement.count <= RMT_MAX_GPUS;
}

static bool is_of_same_boot(const struct entry *a, const struct entry *b)
{
	return memcmp(a->boot_id, b->boot_id, sizeof(a->boot_id)) == 0;
}

static void remove_if_ended(int folder, const char *name, const struct entry *own)
{
	struct entry entry;
	int file = state_file_open(folder, name, O_RDWR);
	if (file < 0)
		return;
	if (fcntl(file, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0 &&
	    read_entry(file, &entry) &&
	    (!is_of_same_boot(&entry, own) ||
	     (entry.pid_namespace == own->pid_namespace && host_has_ended(entry.pid))))
		unlinkat(folder, name, 0);
	close(file);
}

static void remove_ended(int folder, const struct entry *own)
{
	struct dirent **names = NULL;
	int count = scandirat(folder, ".", &names, NULL, NULL);
	for (int i = 0; i < count; i++) {
		if (text_ends_with(names[i]->d_name, SUFFIX))
			remove_if_ended(folder, names[i]->d_name, own);
		free(names[i]);
	}
	free(names);
}

/* Returns 0 or an errno. Unlike flock(), this lock does not pass to workers and holders. */
static int claim(struct journal *journal)
{
	for (;;) {
		struct flock lock = { .l_type = F_WRLCK };
		struct stat facts = { 0 };
		int file = state_file_open(journal->folder, journal->name, O_RDWR | O_CREAT);
		if (file < 0)
			return -file;
		int failure = fcntl(file, F_SETLK, &lock) || fstat(file, &facts) ? errno : 0;
		/* Its last owner may have removed it since it was opened. */
		if (!failure && facts.st_nlink) {
			journal->file = file;
			return 0;
		}
		close(file);
		if (failure)
			return failure;
	}
}

enum rmt_status journal_open(struct journal *journal, uint32_t pid, struct rmt_error *err)
{
	*journal = (struct journal){ -1, -1, .pid = pid, .started = host_start_time(pid) };
	const struct entry own = entry_for(pid, journal->started);
	text_format(journal->name, sizeof(journal->name), "%u-%" PRIu64 SUFFIX, pid, own.started);
	uid_t user = geteuid() || !own.started ? geteuid() : host_user_of(pid);
	/* Root in a user namespace may be unable to act for that user. */
	if (state_folder_open_for(user, true, &journal->folder, NULL) &&
	    state_folder_open(true, &journal->folder, err))
		return RMT_ERR_FAILED;
	remove_ended(journal->folder, &own);
	int failure = claim(journal);
	if (failure == EAGAIN)
		return fail(err, RMT_ERR_BUSY,
			    "another rmtool is working on process %u; wait for it to end", pid);
	if (failure)
		return fail_errno(err, failure, "cannot open the journal of process %u", pid);
	struct entry entry;
	journal->has_entry = read_entry(journal->file, &entry) && is_of_same_boot(&entry, &own) &&
			     entry.started == own.started;
	if (journal->has_entry)
		journal->placement = entry.placement;
	return RMT_OK;
}

/* The process does not outlive the machine, so nothing is synced. */
enum rmt_status journal_write(struct journal *journal, const struct placement *placement,
			      struct rmt_error *err)
{
	struct entry entry = entry_for(journal->pid, journal->started);
	entry.placement = *placement;
	ssize_t written = pwrite(journal->file, &entry, sizeof(entry), 0);
	if (written != sizeof(entry))
		return fail_errno(err, written < 0 ? errno : ENOSPC, "cannot write the journal");
	journal->has_entry = true;
	journal->placement = *placement;
	return RMT_OK;
}

void journal_close(struct journal *journal)
{
	if (journal->file >= 0 && !journal->has_entry)
		unlinkat(journal->folder, journal->name, 0);
	if (journal->file >= 0)
		close(journal->file);
	if (journal->folder >= 0)
		close(journal->folder);
}
