// SPDX-License-Identifier: MIT
#include "features/profile/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/parts.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"

enum {
	STOP,
	LISTENER,
	FIRST_CALLER,
	IDLE_MILLISECONDS = 20,
};

static void report(struct collector *collector, const struct rmt_error *trouble)
{
	collector->trouble = trouble->status;
	collector->has_uncounted_loss = true;
	collector->sink.say(collector->sink.context, trouble->message);
}

static void report_untraced(struct collector *collector, pid_t pid, const char *cause)
{
	struct rmt_error trouble;
	error_set(&trouble, RMT_ERR_FAILED, "process %d runs untraced: %s", pid, cause);
	report(collector, &trouble);
}

static uint64_t launches_without_record(const struct region *region)
{
	uint64_t heard = region->kernels_heard;
	uint64_t launched = region->kernels_launched;
	uint64_t latest = region->launches_since_buffer;
	return MIN(MAX(launched > heard ? launched - heard : 0, latest), UINT64_MAX / MIB);
}

static void account_for_launches(struct collector *collector, const struct trace_feed *feed,
				 bool has_flushed, bool is_running)
{
	const struct table *table = &feed->table;
	uint64_t missing = launches_without_record(feed->region);
	struct rmt_error trouble;
	collector->dropped += missing;
	if (feed->region->was_detached) {
		error_set(&trouble, RMT_ERR_BUSY,
			  "process %d (%s) detached CUPTI, so its later work is missing and "
			  "uncounted",
			  table->pid, table->program);
		report(collector, &trouble);
	} else if (has_flushed && missing) {
		error_set(
			&trouble, RMT_ERR_BUSY,
			"process %d (%s) is traced only in part: %" PRIu64
			" launches left no record, as happens once a profiler of its own, such as "
			"torch.profiler, takes CUPTI over; turn that one off",
			table->pid, table->program, missing);
		collector->trouble = trouble.status;
		collector->sink.say(collector->sink.context, trouble.message);
	} else if (!has_flushed && feed->region->slots_used) {
		error_set(&trouble, RMT_ERR_BUSY,
			  "process %d (%s) %s, so its last work may be missing", table->pid,
			  table->program,
			  is_running ? "is still running" : "did not flush as it ended");
		collector->sink.say(collector->sink.context, trouble.message);
	}
}

static void end_feed(struct collector *collector, size_t position, bool is_running)
{
	const struct sink *sink = &collector->sink;
	struct trace_feed *feed = collector->feeds[position];
	bool has_flushed = feed->region->has_flushed;
	feed_drain(feed, true, sink->take, sink->context);
	uint64_t dropped = feed->region->records_dropped;
	collector->dropped += feed->dropped + MIN(dropped, UINT64_MAX / MIB);
	account_for_launches(collector, feed, has_flushed, is_running);
	feed_free(feed);
	collector->feeds[position] = collector->feeds[--collector->feed_count];
}

static void add_feed(struct collector *collector, pid_t pid, struct region *region)
{
	/* The same pid again means that it has executed another program. */
	for (size_t i = collector->feed_count; i-- > 0;)
		if (collector->feeds[i]->table.pid == pid)
			end_feed(collector, i, false);
	struct trace_feed *feed = feed_create(pid, region);
	if (!feed) {
		report_untraced(collector, pid, "rmtool is out of memory");
		return;
	}
	if (feed->table.trouble.status) {
		report(collector, &feed->table.trouble);
	} else if (collector->sink.take && collector->feed_count == MAX_FEEDS) {
		report_untraced(collector, pid, "too many others are being profiled");
	} else if (collector->sink.take) {
		collector->feeds[collector->feed_count++] = feed;
		return;
	}
	feed_free(feed);
}

/* Returns false while the message has yet to come. */
static bool hear(struct collector *collector, int caller)
{
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	pid_t pid = own_peer(caller);
	ssize_t length = pid > 0 ? recvmsg(caller, &message, MSG_CMSG_CLOEXEC) : 0;
	if (length <= 0)
		return length == 0 || errno != EAGAIN;
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	collector->processes++;
	if (!header || header->cmsg_type != SCM_RIGHTS ||
	    header->cmsg_len != CMSG_LEN(sizeof(int))) {
		report_untraced(collector, pid,
				"it cannot make its table; see its limits on memory and file size");
		return true;
	}
	int fd;
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	struct region *region = region_map(fd, true);
	close(fd);
	if (region)
		add_feed(collector, pid, region);
	else
		report_untraced(collector, pid, "its table is not one that this rmtool reads");
	return true;
}

static void hear_callers(struct collector *collector)
{
	struct pollfd *waits = collector->waits;
	for (bool has_news = true; has_news;) {
		int caller = collector->wait_count < COUNT(collector->waits)
				     ? accept4(waits[LISTENER].fd, NULL, NULL,
					       SOCK_NONBLOCK | SOCK_CLOEXEC)
				     : -1;
		has_news = caller >= 0;
		if (has_news)
			waits[collector->wait_count++] = (struct pollfd){ caller, POLLIN };
		for (size_t i = collector->wait_count; i-- > FIRST_CALLER;) {
			if (hear(collector, waits[i].fd)) {
				close(waits[i].fd);
				waits[i] = waits[--collector->wait_count];
			}
		}
	}
	waits[LISTENER].events = collector->wait_count < COUNT(collector->waits) ? POLLIN : 0;
}

static bool is_running(const struct trace_feed *feed)
{
	return kill(feed->table.pid, 0) == 0 || errno != ESRCH;
}

/* Returns whether there were records. */
static bool drain_feeds(struct collector *collector)
{
	bool had_records = false;
	for (size_t i = collector->feed_count; i-- > 0;) {
		struct trace_feed *feed = collector->feeds[i];
		if (feed_drain(feed, false, collector->sink.take, collector->sink.context))
			had_records = true;
		else if (!is_running(feed))
			end_feed(collector, i, false);
	}
	return had_records;
}

static void *collect(void *context)
{
	struct collector *collector = context;
	while (!collector->waits[STOP].revents) {
		int pause = drain_feeds(collector) ? 1 : IDLE_MILLISECONDS;
		if (poll(collector->waits, collector->wait_count,
			 collector->feed_count ? pause : -1) > 0)
			hear_callers(collector);
	}
	return NULL;
}

static enum rmt_status check_cupti(const char *cupti, char path[PATH_MAX], struct rmt_error *err)
{
	struct stat file;
	if (!realpath(cupti, path) || stat(path, &file) != 0)
		return fail_errno(err, errno, "cannot use '%.250s' as CUPTI", cupti);
	if (!S_ISREG(file.st_mode))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--cupti takes the library's own file, such as %.200s/libcupti.so",
			    cupti);
	return RMT_OK;
}

static enum rmt_status set_environment(struct collector *collector, const char *name,
				       const char *cupti, struct rmt_error *err)
{
	char library[PATH_MAX];
	char chosen[PATH_MAX];
	if (part_find(PART_CUDATRACE, library, err) || (cupti && check_cupti(cupti, chosen, err)))
		return err->status;
	const char *other = secure_getenv(INJECTION_VARIABLE);
	if (other && *other && !text_ends_with(other, "/" INJECTED_FILE)) {
		struct rmt_error trouble;
		error_set(&trouble, RMT_ERR_BUSY,
			  "the program runs untraced: " INJECTION_VARIABLE
			  " names another profiler, %.200s",
			  other);
		report(collector, &trouble);
		return RMT_OK;
	}
	if (setenv(INJECTION_VARIABLE, library, 1) || setenv(SOCKET_VARIABLE, name, 1) ||
	    (cupti && setenv(CUPTI_VARIABLE, chosen, 1)) ||
	    (collector->sink.take ? setenv(RECORDS_VARIABLE, "1", 1) : unsetenv(RECORDS_VARIABLE)))
		return fail_no_memory(err);
	return RMT_OK;
}

enum rmt_status collector_open(struct collector *collector, struct sink sink, const char *cupti,
			       struct rmt_error *err)
{
	char name[64];
	struct sockaddr_un address;
	text_format(name, sizeof(name), REGION_NAME "-%d-%" PRIx64, getpid(), clock_now());
	socklen_t size = collector_address(name, &address);
	int stop = eventfd(0, EFD_CLOEXEC);
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	*collector = (struct collector){
		.sink = sink,
		.waits = { [STOP] = { stop, POLLIN }, [LISTENER] = { listener, POLLIN } },
		.wait_count = FIRST_CALLER,
	};
	if (stop < 0 || listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
	    listen(listener, SOMAXCONN) != 0)
		return fail_errno(err, errno, "cannot listen for the traced program");
	return set_environment(collector, name, cupti, err);
}

void collector_start(struct collector *collector)
{
	collector->has_thread = thread_start(&collector->thread, collect, collector) == 0;
}

void collector_close(struct collector *collector)
{
	if (!collector->wait_count)
		return;
	if (collector->has_thread && eventfd_write(collector->waits[STOP].fd, 1) == 0)
		pthread_join(collector->thread, NULL);
	hear_callers(collector);
	while (collector->feed_count)
		end_feed(collector, 0, is_running(collector->feeds[0]));
	while (collector->wait_count--)
		if (collector->waits[collector->wait_count].fd >= 0)
			close(collector->waits[collector->wait_count].fd);
	collector->wait_count = 0;
}
