// SPDX-License-Identifier: MIT
#include "lib/host/pods.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUFFIX ".log"

enum {
	/* The kubelet cuts a name that is too long, and so its id. */
	SHORTEST_ID = 12
};

static struct dirent **links;
static int link_count;

static const char *link_of(const struct workload *workload)
{
	for (int i = 0; i < link_count; i++) {
		const char *id = strrchr(links[i]->d_name, '-') + 1;
		if (strncmp(id, workload->container, strlen(id) - strlen(SUFFIX)) == 0)
			return links[i]->d_name;
	}
	return NULL;
}

static int ends_in_an_id(const struct dirent *entry)
{
	const char *dash = strrchr(entry->d_name, '-');
	return dash && text_ends_with(dash, SUFFIX) &&
	       strlen(dash + 1) >= SHORTEST_ID + strlen(SUFFIX);
}

bool pods_learn(const char *folder, const struct workload *workload)
{
	if (!*workload->pod || !*workload->container || link_of(workload))
		return false;
	for (int i = 0; i < link_count; i++)
		free(links[i]);
	free(links);
	links = NULL;
	link_count = scandir(folder, &links, ends_in_an_id, NULL);
	return true;
}

/* None of the three names can hold an underscore. */
struct pod_names pod_names_of(const struct workload *workload)
{
	const char *link = *workload->pod ? link_of(workload) : NULL;
	struct pod_names names;
	if (!link || sscanf(link, "%255[^_]_%63[^_]_", names.pod, names.namespace) != 2)
		return (struct pod_names){ 0 };
	const char *container = strrchr(link, '_') + 1;
	const char *dash = strrchr(container, '-');
	text_format(names.container, sizeof(names.container), "%.*s",
		    dash ? (int)(dash - container) : 0, container);
	return names;
}

struct formatted pod_or_job_title(const struct workload *workload)
{
	const struct pod_names names = pod_names_of(workload);
	if (*workload->job || !*names.pod)
		return formatted("%s", workload_title(workload).text);
	return formatted("%s/%s", names.namespace, names.pod);
}
