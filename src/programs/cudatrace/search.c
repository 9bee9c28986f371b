// SPDX-License-Identifier: MIT
#include "programs/cudatrace/search.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "features/profile/region.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define FILES "libcupti.so*"
#define IN_PACKAGES "/{nvidia/{cuda_cupti,cu[0-9]*}/lib/" FILES ",torch/lib/libcupti*.so*}"
#define IN_TOOLKIT "/{extras/CUPTI/lib64,lib64,targets/*/lib}/" FILES

struct cupti_search {
	cupti_visitor *visit;
	bool is_over;
	/* Among the program's own libraries. */
	char cupti[PATH_MAX], wheels[PATH_MAX], runtime_folder[PATH_MAX];
	char python[16]; /* the program's version, such as "3.12"; empty if it is no Python */
};

static void offer(struct cupti_search *search, const char *path)
{
	search->is_over = search->is_over || search->visit(path);
}

/* `folder` is taken literally. Later names go first, since they are the newer releases. */
static void offer_matches(struct cupti_search *search, const char *folder, size_t length,
			  const char *pattern)
{
	char whole[PATH_MAX];
	size_t used = 0;
	if (search->is_over || 2 * length + strlen(pattern) >= sizeof(whole))
		return;
	for (size_t i = 0; i < length; i++) {
		if (strchr("\\*?[]{},", folder[i]))
			whole[used++] = '\\';
		whole[used++] = folder[i];
	}
	text_copy(whole + used, sizeof(whole) - used, pattern);
	glob_t found = { 0 };
	if (glob(whole, GLOB_BRACE, NULL, &found) == 0)
		for (size_t i = found.gl_pathc; i-- > 0;)
			offer(search, found.gl_pathv[i]);
	globfree(&found);
}

static void offer_below(struct cupti_search *search, const char *folder, const char *pattern)
{
	if (folder && *folder)
		offer_matches(search, folder, strlen(folder), pattern);
}

/* Returns the rest of a list of folders, such as PYTHONPATH. */
static const char *offer_first_of(struct cupti_search *search, const char *folders,
				  const char *pattern)
{
	size_t length = strcspn(folders, ":");
	if (length)
		offer_matches(search, folders, length, pattern);
	return folders + length + (folders[length] == ':');
}

static void offer_listed(struct cupti_search *search, const char *folders, const char *pattern)
{
	while (folders && *folders)
		folders = offer_first_of(search, folders, pattern);
}

/* In the wheels of a Python that is installed at `folder` and `below`, and then in conda's place.
 */
static void offer_prefix(struct cupti_search *search, const char *folder, const char *below)
{
	char pattern[256];
	text_format(pattern, sizeof(pattern),
		    "%s/{lib*/python%s/{site,dist}-packages" IN_PACKAGES ",lib/" FILES "}", below,
		    *search->python ? search->python : "3*");
	offer_below(search, folder, pattern);
}

static void note_python(struct cupti_search *search)
{
	const char *(*version_of)(void);
	*(void **)&version_of = dlsym(RTLD_DEFAULT, "Py_GetVersion");
	const char *version = version_of ? version_of() : "";
	if (text_starts_with(version, "3."))
		text_format(search->python, sizeof(search->python), "3.%ld",
			    strtol(version + 2, NULL, 10));
}

/* In the order of sys.path. /proc/self/exe would lead out of a virtual environment. */
static void offer_python_path(struct cupti_search *search)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the name in this way */
	const char *executed = (const char *)getauxval(AT_EXECFN);
	const char *program =
		strchr(program_invocation_name, '/') ? program_invocation_name : executed;
	const char *name = program ? strrchr(program, '/') : NULL;
	char *prefix = NULL;
	char *marker = NULL;
	if (!name || asprintf(&prefix, "%.*s/..", (int)(name - program), program) < 0)
		prefix = NULL;
	if (!prefix || asprintf(&marker, "%s/pyvenv.cfg", prefix) < 0)
		marker = NULL;
	bool is_virtual = marker && access(marker, F_OK) == 0;
	offer_listed(search, secure_getenv("PYTHONPATH"), IN_PACKAGES);
	if (!is_virtual)
		offer_prefix(search, secure_getenv("HOME"), "/.local");
	offer_prefix(search, prefix, "");
	/* Debian's Python is in /usr, and keeps pip's packages in /usr/local. */
	if (!is_virtual)
		offer_prefix(search, prefix, "/local");
	free(marker);
	free(prefix);
}

/*
 * A library that the program loads later, such as PyTorch, binds to the CUPTI that is already there
 * if that has the name it asks for, and fails if it is older than its own. So its own goes first.
 */
static void offer_programs_own(struct cupti_search *search)
{
	note_python(search);
	offer_below(search, search->wheels, IN_PACKAGES);
	if (*search->python)
		offer_python_path(search);
	offer_prefix(search, secure_getenv("VIRTUAL_ENV"), "");
	offer_prefix(search, secure_getenv("CONDA_PREFIX"), "");
}

static int note_library(struct dl_phdr_info *library, size_t size, void *context)
{
	(void)size;
	struct cupti_search *search = context;
	const char *path = library->dlpi_name;
	const char *file = path ? strrchr(path, '/') : NULL;
	if (!file)
		return 0;
	const char *wheels = strstr(path, "-packages/");
	/* PyTorch's own wheels add a hash to the name. */
	if (text_starts_with(file, "/libcupti.so") || text_starts_with(file, "/libcupti-"))
		text_copy(search->cupti, PATH_MAX, path);
	else if (text_starts_with(file, "/libcudart.so"))
		text_format(search->runtime_folder, PATH_MAX, "%.*s", (int)(file - path), path);
	if (wheels && !*search->wheels)
		text_format(search->wheels, PATH_MAX, "%.*s-packages", (int)(wheels - path), path);
	return 0;
}

static void offer_installed(struct cupti_search *search)
{
	static const char *const names[] = {
		"libcupti.so.13",   "libcupti.so.12",	"libcupti.so.11.8", "libcupti.so.11.7",
		"libcupti.so.11.6", "libcupti.so.11.5", "libcupti.so.11.4", "libcupti.so.11.3",
		"libcupti.so.11.2", "libcupti.so.11.1", "libcupti.so.11.0", "libcupti.so",
	};
	offer_below(search, search->runtime_folder,
		    "{,/../extras/CUPTI/lib64,/../../../extras/CUPTI/lib64}/" FILES);
	offer_below(search, secure_getenv("CUDA_HOME"), IN_TOOLKIT);
	offer_below(search, secure_getenv("CUDA_PATH"), IN_TOOLKIT);
	for (size_t i = 0; i < COUNT(names); i++)
		offer(search, names[i]);
	offer_below(search, "/usr/local/cuda", IN_TOOLKIT);
	offer_below(search, "/usr/local", "/cuda-*" IN_TOOLKIT);
	offer_below(search, "/opt/cuda", IN_TOOLKIT);
	offer_prefix(search, secure_getenv("HOME"), "/.local");
	offer_prefix(search, "/usr/local", "");
}

static void offer_all(struct cupti_search *search)
{
	const char *chosen = secure_getenv(CUPTI_VARIABLE);
	/* Two copies in one process would fight over the driver's hooks. */
	dl_iterate_phdr(note_library, search);
	if (*search->cupti || (chosen && *chosen)) {
		offer(search, *search->cupti ? search->cupti : chosen);
		return;
	}
	const char *folders = secure_getenv("LD_LIBRARY_PATH");
	/* NVIDIA's library is licensed only for real GPUs. The stand-in's folder is the first. */
	if (region_machine() != 0) {
		offer_first_of(search, folders ? folders : "", "/" FILES);
		return;
	}
	offer_programs_own(search);
	offer_listed(search, folders, "/" FILES);
	offer_installed(search);
}

void cupti_search(cupti_visitor *visit)
{
	/* Not on the stack, which may be a small one. */
	struct cupti_search *search = calloc(1, sizeof(*search));
	if (!search)
		return;
	search->visit = visit;
	offer_all(search);
	free(search);
}
