// SPDX-License-Identifier: MIT
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/memory_file.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/create/create.h"
#include "sim/machine/drivers.h"
#include "sim/machine/faults/faults.h"
#include "sim/machine/host/libraries.h"
#include "sim/replay/replay.h"
#include "sim/rm/driver.h"
#include "sim/run.h"
#include "sim/supervisor/supervisor.h"

enum {
	OPEN_DIRECTORIES = 16,
	/* The path of a Unix socket under XDG_RUNTIME_DIR has to fit in 108 bytes. */
	MAX_TMPDIR_LENGTH = 40,
};

static enum rmt_status fail_on_path(const char *action, const char *path, struct rmt_error *err)
{
	int errnum = errno;
	char shown[200];
	text_printable(shown, sizeof(shown), path);
	return fail_errno(err, errnum, "cannot %s %s", action, shown);
}

static enum rmt_status make_run_directory(char path[PATH_MAX], struct rmt_error *err)
{
	const char *wanted = getenv("TMPDIR");
	/* The supervisor recognises its files by their real paths. */
	if (!wanted || !realpath(wanted, path) || strlen(path) > MAX_TMPDIR_LENGTH ||
	    strpbrk(path, ":;$") || !path[1])
		if (!realpath("/tmp", path))
			return fail_on_path("use", "/tmp", err);
	text_append(path, PATH_MAX, "/rmtool-sim-XXXXXX");
	return mkdtemp(path) ? RMT_OK : fail_on_path("create", path, err);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status, (void)kind, (void)position;
	(void)remove(path);
	return 0;
}

static enum rmt_status prepare_libraries(struct sim_machine *machine, const char *folder,
					 struct rmt_error *err)
{
	char path[PATH_MAX];
	if (!realpath("/proc/self/exe", path))
		return fail_on_path("follow", "/proc/self/exe", err);
	*strrchr(path, '/') = '\0';
	text_append(path, sizeof(path), "/%s", folder);
	return sim_libraries_prepare(machine, path, err) < 0 ? never_ok(err->status) : RMT_OK;
}

static enum rmt_status prepare_environment(const char *run_dir, struct rmt_error *err)
{
	char runtime[PATH_MAX], *libraries = NULL;
	text_format(runtime, sizeof(runtime), "%s/run", run_dir);
	if (mkdir(runtime, 0700) < 0)
		return fail_on_path("create", runtime, err);
	const char *others = getenv("LD_LIBRARY_PATH");
	if (!others)
		others = "";
	if (asprintf(&libraries, "%s" SIM_LIBRARY_DIR "%s%s", run_dir, *others ? ":" : "", others) <
	    0)
		return fail_errno(err, ENOMEM, "cannot set the command's environment");
	bool done =
		!setenv("LD_LIBRARY_PATH", libraries, 1) && !setenv("XDG_RUNTIME_DIR", runtime, 1);
	free(libraries);
	return done ? RMT_OK : fail_errno(err, ENOMEM, "cannot set the command's environment");
}

static enum rmt_status supervise(const struct run_options *options, struct sim_run *run,
				 int *exit_status, struct rmt_error *err)
{
	if (!options->stats)
		return sim_supervise(run, exit_status, err);
	const struct output_options how = { .uses.program = options->command, .in_place = true };
	struct output_file file;
	char *totals = NULL;
	size_t size = 0;
	enum rmt_status status = output_file_open_with(&file, options->stats, how, err);
	if (status)
		return status;
	run->stats = open_memory(&totals, &size);
	status = run->stats ? sim_supervise(run, exit_status, err) : RMT_OK;
	if ((!run->stats || !close_memory(run->stats, &totals)) && !status)
		status = fail(err, RMT_ERR_FAILED, "out of memory");
	/* The totals of a program that could not be started must not replace older ones. */
	bool has_run = run->machine->stats.ioctls ||
		       (*exit_status != EXIT_NOT_FOUND && *exit_status != EXIT_NOT_EXECUTABLE);
	if (!status && has_run) {
		(void)fwrite(totals, 1, size, file.stream);
		status = output_file_commit(&file, err);
	}
	output_file_close(&file);
	free(totals);
	return status;
}

static enum rmt_status run_on(struct sim_machine *machine, const struct run_options *options,
			      int *exit_status, struct rmt_error *err)
{
	enum rmt_status status = prepare_libraries(machine, "stand-ins", err);
	if (status)
		return status;
	machine->admin = options->admin;
	for (size_t i = 0; i < options->fault_count; i++)
		if (sim_fault_apply(machine, options->faults[i], err) < 0)
			return never_ok(err->status);
	status = prepare_environment(machine->run_dir, err);
	if (status)
		return status;

	if (sim_driver_is_made_up(machine))
		(void)fprintf(stderr,
			      "rmtool: the simulator has no facts for driver %s, and plays made-up "
			      "layouts\n",
			      machine->driver_version);
	struct sim_run run = { .machine = machine,
			       .driver = drv_model_create(machine),
			       .command = options->command,
			       .admin = options->admin };
	if (!run.driver)
		return fail_errno(err, ENOMEM, "cannot start the simulated driver");
	status = supervise(options, &run, exit_status, err);
	run.driver->destroy(run.driver);
	return status;
}

static enum rmt_status run_model(const char *run_dir, const struct run_options *options,
				 int *exit_status, struct rmt_error *err)
{
	struct sim_machine *machine = NULL;
	if (sim_machine_create(run_dir, options->machine, options->driver, &machine, err) < 0)
		return never_ok(err->status);
	enum rmt_status status = run_on(machine, options, exit_status, err);
	sim_machine_detach(machine);
	return status;
}

static enum rmt_status run_replay(struct sim_driver *replay, const char *run_dir,
				  const struct run_options *options, int *exit_status,
				  struct rmt_error *err)
{
	struct sim_run run = { .driver = replay, .command = options->command };
	enum rmt_status status = replay_prepare_machine(replay, run_dir, &run.machine, err);
	if (!status)
		status = prepare_libraries(run.machine, "stand-ins/replay", err);
	if (!status)
		status = prepare_environment(run_dir, err);
	return status ? status : supervise(options, &run, exit_status, err);
}

enum rmt_status run_command(const struct run_options *options, int *exit_status,
			    struct rmt_error *err)
{
	if (!access(SIM_RUN_FILE, F_OK))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "cannot start a run inside another; leave this one first");
	file_reserve(options->replay);
	file_reserve(options->machine && !access(options->machine, F_OK) ? options->machine : NULL);
	/* A pipe may keep this waiting, so it comes while Ctrl-C still works. */
	struct sim_driver *replay = NULL;
	enum rmt_status status =
		options->replay ? replay_load(options->replay, &replay, err) : RMT_OK;
	if (status)
		return status;
	sim_block_signals();
	char run_dir[PATH_MAX];
	status = make_run_directory(run_dir, err);
	if (!status) {
		status = replay ? run_replay(replay, run_dir, options, exit_status, err)
				: run_model(run_dir, options, exit_status, err);
		nftw(run_dir, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
	}
	if (replay)
		replay->destroy(replay);
	return status;
}
