// SPDX-License-Identifier: MIT
#include "lib/base/parts.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

/* The first prefix that fits counts. debian/ must agree, as tests/project/test_packages.py checks.
 */
static const struct origin {
	const char *prefix;
	const char *package;
	const char *headers; /* without which a build leaves the part out; may be NULL */
} origins[] = {
	{ "sim/", "rmtool-sim", NULL },
	{ "src/features/vram/", "rmtool-disk", NULL },
	{ "src/programs/serve/", "rmtool-server", "libmicrohttpd-dev" },
	{ "push/", "rmtool-server", "libcurl4-openssl-dev" },
	{ "grpc/", "rmtool-server", "libnghttp2-dev and libgnutls28-dev" },
	{ "src/features/fleet/", "rmtool-server", "libcurl4-openssl-dev" },
	{ "src/features/policy/", "rmtool", "libinih-dev" },
	{ "src/programs/top/", "rmtool", "libncurses-dev" },
	{ "", "rmtool", NULL },
};

static enum rmt_status explain_absence(const char *name, struct rmt_error *err)
{
	const struct origin *origin = origins;
	while (!text_starts_with(name, origin->prefix))
		origin++;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "%s is missing; install the package %s, or from source run make %s%s",
		    basename(name), origin->package,
		    origin->headers ? "clean install with pkg-config and " : "install",
		    origin->headers ? origin->headers : "");
}

enum rmt_status part_find(const char *name, char path[PATH_MAX], struct rmt_error *err)
{
	static const char *const places[] = { "/../" RMTOOL_HELPER_DIR,
					      "/../../" RMTOOL_HELPER_DIR };
	char folder[PATH_MAX];
	Dl_info info;
	struct link_map *map = NULL;
	dladdr1(places, &info, (void **)&map, RTLD_DL_LINKMAP);
	bool in_library = map && *map->l_name;
	if (!realpath(in_library ? map->l_name : "/proc/self/exe", folder))
		return fail(err, RMT_ERR_FAILED, "cannot find where rmtool is installed: %s",
			    strerror(errno));
	char *slash = strrchr(folder, '/');
	if (slash)
		*slash = '\0';
	/* In a build folder, the program is at the top and the library in src/. */
	bool is_beside = in_library && text_starts_with(name, "src/");
	text_format(path, PATH_MAX, "%s/%s", folder, name + (is_beside ? strlen("src/") : 0));
	for (size_t i = 0; access(path, R_OK) != 0; i++) {
		if (i == COUNT(places))
			return explain_absence(name, err);
		text_format(path, PATH_MAX, "%s%s/%s", folder, places[i], name);
	}
	return RMT_OK;
}

enum rmt_status part_load(const char *name, const char *symbol, void **found, struct rmt_error *err)
{
	char path[PATH_MAX];
	enum rmt_status status = part_find(name, path, err);
	if (status)
		return status;
	void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	*found = module ? dlsym(module, symbol) : NULL;
	if (!*found)
		status = fail(err, RMT_ERR_FAILED, "cannot load %s: %s", name, dlerror());
	if (module)
		dlclose(module);
	return status;
}
