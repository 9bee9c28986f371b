// SPDX-License-Identifier: MIT
#include "runtime/holder/holder_state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/host/files.h"
#include "runtime/holder/holder_link.h"

#define SCRIPT_MARK "@"
/* A lost holder's state is copied: to be told of, or to have its reservations made again. */
#define LOST_SUFFIX ".lost"
#define OWED_SUFFIX ".owed"

static int32_t owner;

void holders_make_private(void)
{
	owner = getpid();
}

int32_t holders_owner(void)
{
	return owner;
}

uint64_t own_mount_namespace(void)
{
	struct stat facts;
	return stat("/proc/self/ns/mnt", &facts) == 0 ? facts.st_ino : 0;
}

void holder_file_name(struct pci_address address, int32_t script, const char *suffix,
		      char name[HOLDER_NAME_SIZE])
{
	format_pci_address(name, address);
	if (script)
		text_append(name, HOLDER_NAME_SIZE, SCRIPT_MARK "%d", script);
	text_append(name, HOLDER_NAME_SIZE, "%s", suffix);
}

struct shared_ids *shared_ids_map(int folder)
{
	char boot_id[BOOT_ID_SIZE];
	int fd = state_file_open(folder, "ids", O_RDWR | O_CREAT);
	if (fd < 0)
		return NULL;
	host_boot_id(boot_id);
	flock(fd, LOCK_EX);
	struct shared_ids *ids =
		posix_fallocate(fd, 0, sizeof(*ids)) == 0
			? mmap(NULL, sizeof(*ids), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
			: MAP_FAILED;
	if (ids != MAP_FAILED && *boot_id && memcmp(ids->boot_id, boot_id, sizeof(boot_id)) != 0) {
		ids->handles = 0;
		memcpy(ids->boot_id, boot_id, sizeof(boot_id));
	}
	/* The mapping would keep the lock. */
	flock(fd, LOCK_UN);
	close(fd);
	return ids == MAP_FAILED ? NULL : ids;
}

static void read_holder_state(int fd, struct holder_state *state)
{
	*state = (struct holder_state){ 0 };
	if (pread(fd, state, sizeof(*state), 0) < 0)
		*state = (struct holder_state){ 0 };
	state->version[sizeof(state->version) - 1] = '\0';
}

bool holder_state_is_of_this_version(const struct holder_state *state)
{
	return strcmp(state->version, RMTOOL_VERSION) == 0;
}

/* Of another version's state file, only the first three members can be read. */
static void keep_what_is_known(struct holder_state *state, struct pci_address address)
{
	if (holder_state_is_of_this_version(state))
		return;
	memset(&state->gpu, 0, sizeof(*state) - offsetof(struct holder_state, gpu));
	state->gpu = (struct gpu){ .index = -1, .address = address };
	state->client = -1;
}

bool holder_state_of_process(uint32_t pid, struct holder_state *state)
{
	const struct formatted link = formatted("/proc/%u/fd/%d", pid, HOLDER_STATE_FD);
	char target[PATH_MAX];
	struct stat facts;
	host_read_link(link.text, target, sizeof(target));
	if (!strstr(target, ".state") || stat(link.text, &facts) != 0 || !S_ISREG(facts.st_mode))
		return false;
	int fd = open(link.text, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return false;
	read_holder_state(fd, state);
	close(fd);
	keep_what_is_known(state, (struct pci_address){ 0 });
	return true;
}

bool lost_holder_reservation(const struct lost_holder *lost, size_t index,
			     struct saved_reservation *out)
{
	off_t place = (off_t)(sizeof(struct holder_state) + index * sizeof(*out));
	if (index >= lost->state.reservations ||
	    pread(lost->file, out, sizeof(*out), place) != sizeof(*out))
		return false;
	out->owner[sizeof(out->owner) - 1] = '\0';
	out->engine[sizeof(out->engine) - 1] = '\0';
	return true;
}

static bool write_copy(int folder, int state_fd, const char *kind)
{
	struct holder_state state;
	char suffix[32], name[HOLDER_NAME_SIZE];
	read_holder_state(state_fd, &state);
	/* A new holder may already have the state file's own name. */
	text_format(suffix, sizeof(suffix), SCRIPT_MARK "%d%s", state.pid, kind);
	holder_file_name(state.gpu.address, 0, suffix, name);
	int copy = state_file_open(folder, name, O_WRONLY | O_CREAT | O_TRUNC);
	if (copy < 0)
		return false;
	flock(copy, LOCK_EX);
	bool is_whole =
		sendfile(copy, state_fd, &(off_t){ 0 }, INT32_MAX) == lseek(state_fd, 0, SEEK_END);
	if (!is_whole)
		unlinkat(folder, name, 0);
	close(copy);
	return is_whole;
}

void holder_state_leave_copy(int state_fd)
{
	int folder = -1;
	if (state_folder_open(true, &folder, NULL))
		return;
	write_copy(folder, state_fd, LOST_SUFFIX);
	close(folder);
}

/* Reads a lost holder's state. `cause` stands unless the state shows a reboot or a logout. */
static struct lost_holder read_lost(int file, struct pci_address address, enum holder_end cause)
{
	struct lost_holder lost = { .cause = cause, .file = file };
	char boot_id[BOOT_ID_SIZE];
	read_holder_state(file, &lost.state);
	keep_what_is_known(&lost.state, address);
	host_boot_id(boot_id);
	if (*lost.state.boot_id && memcmp(lost.state.boot_id, boot_id, sizeof(boot_id)) != 0)
		lost.cause = HOLDER_REBOOTED;
	else if (lost.state.was_logged_out)
		lost.cause = HOLDER_LOGGED_OUT;
	else if (lost.state.could_not_return)
		lost.cause = HOLDER_DISPLACED;
	lost.is_owed = lost.state.reservations && !lost.state.script &&
		       (lost.cause == HOLDER_LOGGED_OUT || lost.cause == HOLDER_CUT_OFF);
	return lost;
}

static void tell_if_it_held_objects(int folder, struct lost_holder lost, on_holder_lost *tell,
				    void *context)
{
	if (!lost.state.holds_objects)
		return;
	lost.is_owed = lost.is_owed && write_copy(folder, lost.file, OWED_SUFFIX);
	tell(&lost, context);
}

int holder_state_claim(int folder, struct pci_address address, int32_t script, on_holder_lost *tell,
		       void *context)
{
	char name[HOLDER_NAME_SIZE];
	holder_file_name(address, script, ".state", name);
	int fd = state_file_open(folder, name, O_RDWR | O_CREAT);
	if (fd < 0)
		return fd;
	int errnum = fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) ? errno : 0;
	if (!errnum && script == owner)
		tell_if_it_held_objects(folder, read_lost(fd, address, HOLDER_KILLED), tell,
					context);
	if (!errnum && ftruncate(fd, 0) != 0)
		errnum = errno;
	if (errnum) {
		close(fd);
		return -errnum;
	}
	holder_file_name(address, script, ".sock", name);
	unlinkat(folder, name, 0);
	return fd;
}

static bool parse_name(const char *name, const char *suffix, struct pci_address *address,
		       int32_t *script)
{
	char text[HOLDER_NAME_SIZE];
	if (!text_ends_with(name, suffix))
		return false;
	text_format(text, sizeof(text), "%.*s", (int)(strlen(name) - strlen(suffix)), name);
	char *rest = text;
	bool is_address = parse_pci_address(strsep(&rest, SCRIPT_MARK), address);
	*script = rest ? (int32_t)strtol(rest, NULL, 10) : 0;
	return is_address;
}

/* Opens a finished copy of that kind, or returns a negative number. A script takes none. */
static int open_copy(int folder, const char *name, const char *kind, struct pci_address *address)
{
	int32_t pid = 0;
	int fd = !owner && parse_name(name, kind, address, &pid)
			 ? state_file_open(folder, name, O_RDONLY)
			 : -1;
	if (fd < 0 || lseek(fd, 0, SEEK_END) > 0)
		return fd;
	close(fd);
	return -1;
}

/* Several fronts may find a copy. Only the one that removes it tells of the loss. */
static void take_copy(int folder, const char *name, on_holder_lost *tell, void *context)
{
	struct pci_address address;
	int fd = open_copy(folder, name, LOST_SUFFIX, &address);
	if (fd < 0)
		return;
	if (flock(fd, LOCK_EX | LOCK_NB) == 0 && unlinkat(folder, name, 0) == 0)
		tell_if_it_held_objects(folder, read_lost(fd, address, HOLDER_CUT_OFF), tell,
					context);
	close(fd);
}

/* The copy is removed last, so that a front which is cut short leaves the work to the next. */
static void take_owed(int folder, const char *name, on_holder_lost *remake, void *context)
{
	struct pci_address address;
	struct stat facts;
	int fd = open_copy(folder, name, OWED_SUFFIX, &address);
	if (fd < 0)
		return;
	if (flock(fd, LOCK_EX) == 0 && fstat(fd, &facts) == 0 && facts.st_nlink) {
		const struct lost_holder lost = read_lost(fd, address, HOLDER_CUT_OFF);
		remake(&lost, context);
		unlinkat(folder, name, 0);
	}
	/* A worker that was forked meanwhile would keep the lock. */
	flock(fd, LOCK_UN);
	close(fd);
}

void holder_states_take_owed(int folder, on_holder_lost *remake, void *context)
{
	struct dirent **names = NULL;
	int count = scandirat(folder, ".", &names, NULL, NULL);
	for (int i = 0; i < count; i++) {
		take_owed(folder, names[i]->d_name, remake, context);
		free(names[i]);
	}
	free(names);
}

static bool read_if_running(int folder, const char *name, struct holder_state *state,
			    on_holder_lost *tell, void *context)
{
	struct pci_address address;
	int32_t script = 0;
	int fd = parse_name(name, ".state", &address, &script)
			 ? state_file_open(folder, name, O_RDONLY)
			 : -1;
	if (fd < 0)
		return false;
	struct flock lock = { .l_type = F_WRLCK };
	bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	read_holder_state(fd, state);
	close(fd);
	if (!*state->version)
		return false;
	keep_what_is_known(state, address);
	state->script = script;
	/* A killed holder's state file stays for whoever is to be told of it. */
	bool is_awaited = script != owner && (!script || kill(script, 0) == 0);
	fd = is_locked || is_awaited ? -1
				     : holder_state_claim(folder, address, script, tell, context);
	if (fd >= 0 && script)
		unlinkat(folder, name, 0);
	if (fd >= 0)
		close(fd);
	return is_locked;
}

static int by_address(const void *left, const void *right)
{
	const struct holder_state *a = left;
	const struct holder_state *b = right;
	int order = compare_pci_addresses(a->gpu.address, b->gpu.address);
	return order ? order : a->script - b->script;
}

void holders_read(int folder, struct holders *holders, on_holder_lost *tell, void *context)
{
	_Alignas(struct dirent64) char entries[4096];
	size_t count = 0;
	lseek(folder, 0, SEEK_SET);
	for (ssize_t size = 0; (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
		const struct dirent64 *entry = NULL;
		for (ssize_t at = 0; at < size && count < MAX_HOLDERS; at += entry->d_reclen) {
			entry = (const void *)(entries + at);
			take_copy(folder, entry->d_name, tell, context);
			count += read_if_running(folder, entry->d_name, &holders->states[count],
						 tell, context);
		}
	}
	qsort(holders->states, count, sizeof(*holders->states), by_address);
	holders->count = count;
}
