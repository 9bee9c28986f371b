// SPDX-License-Identifier: MIT
/* The replay as the supervisor sees it. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/tree.h"
#include "sim/replay/escapes.h"
#include "sim/replay/host.h"
#include "sim/replay/load.h"
#include "sim/replay/mappings.h"
#include "sim/replay/nvml.h"
#include "sim/replay/objects.h"
#include "sim/replay/replay.h"

/* The recorded result of an open was given when the path was looked up. */
static int on_open(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		   int flags)
{
	(void)driver, (void)caller, (void)file, (void)flags;
	return 0;
}

static int on_host_file(struct sim_driver *driver, struct sim_caller *caller, const char *path)
{
	(void)driver, (void)caller, (void)path;
	return 0;
}

static void on_close(struct sim_driver *driver, struct sim_file *file)
{
	objects_close_file(replay_of(driver), file);
	mapping_close(replay_of(driver), file);
}

static void write_stats(struct sim_driver *driver, FILE *out)
{
	const struct replay *replay = replay_of(driver);
	size_t objects = 0;
	for (const struct replay_object *object = replay->objects; object; object = object->next)
		objects++;
	(void)fprintf(out, ", \"objects_left\": %zu, \"unrecorded\": %" PRIu64, objects,
		      replay->unrecorded);
}

static void destroy(struct sim_driver *driver)
{
	struct replay *replay = replay_of(driver);
	replay_free_kept(replay);
	json_object_put(replay->named);
	free(replay->tree);
	free(replay->entries);
	free(replay);
}

enum rmt_status replay_load(const char *path, struct sim_driver **out, struct rmt_error *err)
{
	struct replay *replay = calloc(1, sizeof(*replay));
	if (!replay)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	replay->driver = (struct sim_driver){
		.host = &replay_host,
		.library_call = nvml_answer,
		.open = on_open,
		.ioctl = escapes_answer,
		.mmap = mapping_check,
		.close = on_close,
		.read_host_file = on_host_file,
		.tick = mappings_tick,
		.write_stats = write_stats,
		.destroy = destroy,
	};
	replay->named = json_object_new_object();
	enum rmt_status status = entries_load(replay, path, err);
	if (!status && !(replay->named && host_build_tree(replay)))
		status = fail(err, RMT_ERR_FAILED, "out of memory");
	if (status)
		destroy(&replay->driver);
	else
		*out = &replay->driver;
	return status;
}

static bool write_run_file(const char *run_dir, char path[PATH_MAX])
{
	static const char *const folders[] = { "", "/proc" };
	for (size_t i = 0; i < COUNT(folders); i++) {
		text_format(path, PATH_MAX, "%s" SIM_HOST_ROOT "%s", run_dir, folders[i]);
		if (mkdir(path, 0755) < 0)
			return false;
	}
	text_format(path, PATH_MAX, "%s" SIM_HOST_ROOT SIM_RUN_FILE, run_dir);
	FILE *file = fopen(path, "we");
	if (!file)
		return false;
	(void)fprintf(file, "%s\n", run_dir);
	return fclose(file) == 0;
}

enum rmt_status replay_prepare_machine(struct sim_driver *driver, const char *run_dir,
				       struct sim_machine **out, struct rmt_error *err)
{
	struct replay *replay = replay_of(driver);
	char path[PATH_MAX];
	if (!write_run_file(run_dir, path))
		return fail_errno(err, errno, "cannot create %.200s", path);
	replay->machine = replay_keep(replay, sizeof(*replay->machine));
	if (!replay->machine)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	text_copy(replay->machine->run_dir, sizeof(replay->machine->run_dir), run_dir);
	nvml_describe_library(replay, replay->machine);
	if (replay->has_newer_table && setenv(REPLAYED_LAYOUTS_VARIABLE, replay->abi->tag, 1))
		return fail(err, RMT_ERR_FAILED, "out of memory");
	*out = replay->machine;
	return RMT_OK;
}
