// SPDX-License-Identifier: MIT
#include "lib/base/parts.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

/* debian/ must agree, as test_packages.py checks. */
static const struct part_origin {
	const char *file; /* relative to the folder of helpers */
	const char *package;
	const char *option; /* in meson_options.txt; NULL for a part that is always built */
} origins[] = {
	[PART_CONTROLS] = { "rmtool-controls.so", "rmtool", NULL },
	[PART_CUDATRACE] = { "librmtool-cudatrace.so", "rmtool", NULL },
	[PART_RECORD] = { "rmtool-record", "rmtool", NULL },
	[PART_TOP] = { "rmtool-top", "rmtool", "top" },
	[PART_POLICY] = { "rmtool-policy.so", "rmtool", "policy" },
	[PART_SERVE] = { "rmtool-serve", "rmtool-server", "server" },
	[PART_PUSH] = { "rmtool-push.so", "rmtool-server", "push" },
	[PART_GRPC] = { "rmtool-grpc.so", "rmtool-server", "grpc" },
	[PART_FLEET] = { "rmtool-fleet.so", "rmtool-server", "fleet" },
	[PART_DISK] = { HELPERS_TO_PLUGINS "/nbdkit-rmvram-plugin.so", "rmtool-disk", "disk" },
	[PART_SIMULATOR] = { "rmtool-sim", "rmtool-sim", "simulator" },
};

static const char *program = "/proc/self/exe";

void parts_set_program(const char *path)
{
	program = path;
}

static enum rmt_status explain_absence(const struct part_origin *origin, struct rmt_error *err)
{
	char options[64] = "";
	if (origin->option)
		text_format(options, sizeof(options), " OPTIONS=-D%s=enabled", origin->option);
	return fail(
		err, RMT_ERR_NOT_SUPPORTED,
		"%s is missing; install the package %s, or from source run make clean install%s",
		basename(origin->file), origin->package, options);
}

enum rmt_status part_find(enum part part, char path[PATH_MAX], struct rmt_error *err)
{
	static const char *const to_helpers[] = { BINDIR_TO_HELPERS, LIBDIR_TO_HELPERS };
	char self[PATH_MAX], place[PATH_MAX];
	Dl_info info;
	struct link_map *map = NULL;
	dladdr1(origins, &info, (void **)&map, RTLD_DL_LINKMAP);
	bool in_library = map && *map->l_name;
	if (!realpath(in_library ? map->l_name : program, self))
		return fail(err, RMT_ERR_FAILED, "cannot find where rmtool is installed: %s",
			    strerror(errno));
	int folder_length = (int)(basename(self) - self);
	text_format(place, sizeof(place), "%.*s%s/%s", folder_length, self, to_helpers[in_library],
		    origins[part].file);
	return realpath(place, path) ? RMT_OK : explain_absence(&origins[part], err);
}

enum rmt_status part_load(enum part part, const char *symbol, void **found, struct rmt_error *err)
{
	char path[PATH_MAX];
	enum rmt_status status = part_find(part, path, err);
	if (status)
		return status;
	void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	*found = module ? dlsym(module, symbol) : NULL;
	if (!*found)
		status = fail(err, RMT_ERR_FAILED, "cannot load %s: %s", origins[part].file,
			      dlerror());
	if (module)
		dlclose(module);
	return status;
}
