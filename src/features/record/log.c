// SPDX-License-Identifier: MIT
#include "features/record/log.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

static const char *log_path;

/* Workers close every descriptor that they inherit, so each process opens the log anew. */
static int own_descriptor(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pid_t owner;
	static int fd = -1;
	pthread_mutex_lock(&lock);
	if (owner != getpid()) {
		owner = getpid();
		fd = open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
	}
	int result = fd;
	pthread_mutex_unlock(&lock);
	return result;
}

static void append(const struct tap_event *event, bool is_answer, int result)
{
	static const char padding[LOG_ALIGNMENT];
	struct log_header header = {
		.size = sizeof(header),
		.process = getpid(),
		.thread = gettid(),
		.result = result,
		.time = clock_now(),
		.kind = event->kind,
		.is_answer = is_answer,
		.part_count = event->part_count,
	};
	struct iovec pieces[1 + 2 * TAP_MAX_PARTS] = { { &header, sizeof(header) } };
	int count = 1;
	text_copy(header.name, sizeof(header.name), event->name ? event->name : "");
	for (size_t i = 0; i < event->part_count; i++) {
		const struct tap_part *part = &event->parts[i];
		size_t padded = round_up(part->size, LOG_ALIGNMENT);
		header.parts[i].tag = part->tag;
		header.parts[i].size = part->size;
		header.size += padded;
		pieces[count++] = (struct iovec){ (void *)part->bytes, part->size };
		pieces[count++] = (struct iovec){ (void *)padding, padded - part->size };
	}
	/* One append is atomic. It fails once the recorder has sealed a full log, and says so. */
	if (writev(own_descriptor(), pieces, count) < 0)
		return;
}

/* Only the name of NVML's file tells its version when it will not start. */
static void find_nvml_version(char *version, size_t size)
{
	static const char marker[] = "/libnvidia-ml.so.";
	void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map = NULL;
	char path[PATH_MAX];
	if (!library)
		return;
	bool is_found = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
	const char *name = is_found ? strstr(path, marker) : NULL;
	if (name)
		text_format(version, size, "%.*s",
			    (int)strspn(name + strlen(marker), "0123456789."),
			    name + strlen(marker));
	dlclose(library);
}

static void listen_to_tap(const struct tap_event *event, bool is_answer, int result)
{
	if (event->kind != TAP_NVML || result || strcmp(event->name, "load") != 0) {
		append(event, is_answer, result);
		return;
	}
	char version[32] = "";
	find_nvml_version(version, sizeof(version));
	const struct tap_part text = { version, sizeof(version), TAP_TEXT_OUT };
	append(&(struct tap_event){ TAP_NVML, event->name, 1, { text } }, is_answer, result);
}

void log_join(void)
{
	log_path = secure_getenv(LOG_VARIABLE);
	if (log_path)
		tap_listen(listen_to_tap);
}
