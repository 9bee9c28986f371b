// SPDX-License-Identifier: MIT
#include "command/programs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum rmt_status program_execute(enum part part, const char *const *first, char *const *words,
				struct rmt_error *err)
{
	char path[PATH_MAX];
	size_t first_count = 0;
	size_t count = 0;
	while (first[first_count])
		first_count++;
	while (words[count])
		count++;
	enum rmt_status status = part_find(part, path, err);
	if (status)
		return status;
	const char **arguments = calloc(first_count + count + 2, sizeof(*arguments));
	if (!arguments)
		return fail_no_memory(err);
	arguments[0] = path;
	memcpy(arguments + 1, first, first_count * sizeof(*first));
	memcpy(arguments + 1 + first_count, words, count * sizeof(*words));
	execv(path, (char *const *)arguments);
	error_set(err, RMT_ERR_FAILED, "cannot run %.280s: %s", path, strerror(errno));
	free(arguments);
	return RMT_ERR_FAILED;
}
