// SPDX-License-Identifier: MIT
/* What the kernel, the driver and other processes hand us. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "features/profile/trace_file.h"
#include "fuzz.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/gpu/rpc_tally.h"
#include "lib/health/fault_journal.h"
#include "lib/health/log_reader.h"
#include "lib/health/verdict.h"
#include "lib/host/cgroup.h"
#include "lib/host/firmware.h"
#include "lib/rm/driver.h"
#include "lib/telemetry/page.h"
#include "runtime/report/writer.h"

#define IS_TERMINATED(array) (strnlen(array, sizeof(array)) < sizeof(array))

void fuzz_kernel_log(struct input input)
{
	static struct xid_history history;
	struct rmt_error err;
	struct log_reader *reader = NULL;
	struct xid xid;
	enum rmt_status status = log_reader_open(as_file(input.bytes, input.size), &reader, &err);
	memset(&history, 0, sizeof(history));
	while (!status && !(status = log_reader_next(reader, &xid, &err))) {
		require(IS_TERMINATED(xid.message) && IS_TERMINATED(xid.process) &&
			IS_TERMINATED(xid.host) && IS_TERMINATED(xid.stamp));
		require(xid.count && xid.uptime >= -1 && xid.wall_time >= 0 && xid.pid >= -1);
		require(*remedy_text(xid.remedy) && xid_meaning(xid.code).summary);
		require(xid.day_time.second >= -1 && xid.day_time.month <= 12 &&
			xid.day_time.day <= 31);
		require(xid.pid < 0 || !xid_names_a_bystander(&xid));
		xid_history_add(&history, &xid);
	}
	require(status == RMT_ERR_BUSY ? log_reader_has_ended(reader) : !succeeded(status, &err));
	log_reader_close(reader);
	if (history.count) {
		struct findings findings = { 0 };
		xids_check(&history, &history.tallies[0].last.address,
			   findings_add(&findings, "gpu"));
		xids_check(&history, NULL, findings_add(&findings, "switch"));
	}
}

static char *journal_text(const struct xid_history *history)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	fault_journal_write(out, "id", history);
	fclose(out);
	return text;
}

static void read_journal(char *text, size_t size, struct xid_history *history)
{
	memset(history, 0, sizeof(*history));
	FILE *in = fmemopen(text, size + 1, "r");
	fault_journal_read(in, "id", history);
	fclose(in);
}

/* The input is also one of the driver's messages, whose words the journal then has to keep. */
void fuzz_fault_journal(struct input input)
{
	static struct xid_history history;
	struct findings findings = { 0 };
	read_journal(input.bytes, input.size, &history);
	failure_lines_read(&history.lines, 1, take_first_line(&input));
	char *text = journal_text(&history);
	size_t lines = history.lines.count;
	read_journal(text, strlen(text), &history);
	free(text);
	require(history.lines.count == lines);
	const struct pci_address *address = &history.tallies[0].last.address;
	xids_check(&history, address, findings_add(&findings, "xid"));
	failure_lines_check(&history, NULL, findings_add(&findings, "log"));
	failure_lines_explain(&history.lines, STAGE_START, address);
}

void fuzz_cgroup(struct input input)
{
	struct workload workload;
	char *text = strdup(input.bytes);
	cgroup_parse(text, &workload);
	free(text);
	/* Nothing is made up. */
	require(strstr(input.bytes, workload.container) && strstr(input.bytes, workload.step) &&
		strstr(input.bytes, workload.sluid));
	require(strstr(input.bytes, workload.job) || strstr(input.bytes, "\\x5"));
	require(!*workload.job == !*workload.scheduler && (*workload.job || !*workload.step));
	const char *slurm_job = workload_slurm_job(&workload);
	require(*workload.sluid ? strcmp(slurm_job, workload.sluid) == 0
				: !slurm_job[strspn(slurm_job, "0123456789")]);
	require(!workload.pod[strspn(workload.pod, "0123456789abcdef-")]);
	require(!*workload_title(&workload).text ==
		!(*workload.container || *workload.pod || *workload.job));
	require(!strchr(workload_title(&workload).text, ','));
}

/* Half of it stands for the poll before, so that the two histories overlap. */
/* The bytes of a telemetry page. Whatever is found on it must lie within it, and be readable. */
void fuzz_page(struct input input)
{
	static const uint64_t before[PAGE_MAX_SIZE / sizeof(uint64_t)];
	static struct page page;
	const uint64_t *words = (const uint64_t *)input.bytes;
	size_t size = MIN(round_down(input.size, sizeof(*words)), PAGE_MAX_SIZE);
	struct page_map map;
	struct rmt_reading reading;
	page_map_choose(rm_newest_abi(), false, size, &map);
	const struct page_evidence evidence = {
		words, page_find_stamp(&map, before, words, 0), true, false, true, 0, 61
	};
	if (!size || !evidence.stamp)
		return;
	if (!page_map_confirm(&map, &evidence))
		page_map_prove(&map, &evidence);
	for (const struct page_place *place = map.places; place < map.places + map.count; place++)
		require(!place->is_found || (size_t)place->offset + place->size <= size);
	page_layout_find(&map, ALL_FIELDS, &page.layout);
	page_attach(&page, before, 1);
	page.bytes = (const uint8_t *)words;
	page_read(&page, 2, &reading);
	require(reading.gap[RMT_GPU_UTILIZATION_PERCENT] ||
		reading.value[RMT_GPU_UTILIZATION_PERCENT] <= 100);
}

void fuzz_rpc_dump(struct input input)
{
	static struct rpc_history history;
	static struct rpc_summary summary;
	const struct abi *abi = rm_newest_abi();
	struct rpc_tally tally = { .by_function = input.size % 2 };
	struct rmt_error err;
	if (!succeeded(rpc_dump_decode(abi, (uint8_t *)input.bytes, input.size, &history, &err),
		       &err))
		return;
	size_t count = history.calls.count;
	require(count <= RPC_RING_CAPACITY && history.events.count <= RPC_RING_CAPACITY);
	struct rpc_history earlier = { .calls.count = count / 2, .events = history.events };
	memcpy(earlier.calls.entries, history.calls.entries + count - count / 2,
	       count / 2 * sizeof(struct rpc_entry));
	rpc_tally_add_history(&tally, abi, &earlier);
	rpc_tally_add_history(&tally, abi, &history);
	require(rpc_tally_sum_up(&tally, &summary, NULL) == RMT_OK);
	for (size_t i = 0; i < summary.group_count; i++) {
		const struct rpc_group *group = &summary.groups[i];
		require(group->timed <= group->count && group->p50_ns <= group->p90_ns &&
			group->p90_ns <= group->p99_ns && group->p99_ns <= group->max_ns &&
			group->max_ns <= group->total_ns);
	}
	rpc_tally_free(&tally);
}

void fuzz_elf(struct input input)
{
	char version[FIRMWARE_VERSION_SIZE];
	int fd = open(as_file(input.bytes, input.size), O_RDONLY | O_CLOEXEC);
	const char *flaw = firmware_read_version(fd, version);
	close(fd);
	require(flaw ? !*version
		     : *version && memmem(input.bytes, input.size, version, strlen(version) + 1));
}

static void write_work(void *trace, struct trace_feed *feed, const struct work *work)
{
	table_device(&feed->table, work->record.device);
	trace_work(trace, feed, work, "GPU 0");
}

/* A traced program's name on one line, its first GPU's address on the next, and then its ring. */
void fuzz_trace(struct input input)
{
	struct region *region = mmap(NULL, sizeof(*region), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(region != MAP_FAILED);
	const char *program = take_first_line(&input);
	const char *device = take_first_line(&input);
	memcpy(region->program, program, strnlen(program, sizeof(region->program)));
	memcpy(region->devices, device, strnlen(device, sizeof(region->devices)));
	memcpy(region->ring, input.bytes, MIN(input.size, sizeof(region->ring)));
	region->knows_devices = true;
	region->records_written = input.size / sizeof(struct record);

	struct trace_file trace;
	char *text = NULL;
	size_t size = 0;
	struct trace_feed *feed = feed_create(1, region);
	trace_file_begin(&trace, open_memory(&text, &size), true);
	trace.origin = 1000;
	feed_drain(feed, true, write_work, &trace);
	trace_file_end(&trace, &feed->dropped);
	require(close_memory(trace.out, &text));
	require_json(text);
	free(text);
	feed_free(feed);
}
