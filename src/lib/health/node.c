// SPDX-License-Identifier: MIT
#include "lib/health/node.h"

#include "lib/base/text.h"
#include "lib/health/fault_journal.h"
#include "lib/health/reading_facts.h"

#define LOG_RETRY (10 * SECOND)
#define SAVE_PERIOD (60 * SECOND)

void node_read_log(struct node *node, int64_t patience)
{
	int64_t now = clock_now();
	if (!node->has_begun)
		fault_journal_load(&node->xids);
	node->has_begun = true;
	if (!node->log && now >= node->next_log_try) {
		if (log_reader_open(NULL, &node->log, &node->xids.error))
			node->xids.clock_lead = kernel_log_clock_lead();
		node->next_log_try = now + LOG_RETRY;
	}
	node->xids.now = now + node->xids.clock_lead;
	if (node->log)
		xid_history_update(&node->xids, node->log, now + patience);
}

/* Another tool's reset logs nothing, but it is the only thing that ends the driver's own call for
 * one. */
static void look_for_reset(struct xid_history *xids, const struct view *view)
{
	struct pci_address address = view->gpu.address;
	enum reset_need need = reset_need_of(view);
	int64_t asked = history_time_of(xids, address, EVENT_ASKED_FOR_RESET);
	/* The driver's answer may be older than the line in which it asks. */
	int64_t answered = view->reading.measured_ns[recovery_field(view)] + xids->clock_lead;
	if (need == RESET_NEEDED)
		history_note(xids, address, EVENT_ASKED_FOR_RESET, history_end(xids));
	else if (need == RESET_NOT_NEEDED && asked && answered > asked)
		history_note(xids, address, EVENT_RESET, asked);
}

static void save(struct node *node)
{
	/* Another process may have seen what this one could not, such as another GPU's reset. */
	fault_journal_load(&node->xids);
	fault_journal_save(&node->xids);
	node->saved_changes = node->xids.changes;
	node->next_save = clock_now() + SAVE_PERIOD;
}

void node_begin_views(struct node *node, bool uses_nvml)
{
	node->peers.count = 0;
	host_forget_views(&node->host, uses_nvml);
}

void node_add_view(struct node *node, const struct view *view)
{
	peers_add(&node->peers, view);
	host_learn(view, &node->host);
	look_for_reset(&node->xids, view);
}

void node_end_views(struct node *node)
{
	for (size_t i = 0; i < node->host.listed_count; i++)
		history_note(&node->xids, node->host.listed[i], EVENT_LISTED, node->xids.now);
	host_find_vanished(&node->xids, &node->host);
	if (node->saved_changes != node->xids.changes || clock_now() >= node->next_save)
		save(node);
}

void node_check_gpu(const struct node *node, const struct view *view, struct findings *out)
{
	gpu_check(view, &node->xids, &node->peers, out);
}

struct finding node_gpu_verdict(const struct node *node, const struct view *view)
{
	struct findings findings;
	node_check_gpu(node, view, &findings);
	return findings_sum_up(&findings);
}

struct finding node_host_verdict(const struct node *node)
{
	const struct host_facts *host = &node->host;
	struct findings findings;
	host_check(host, &node->xids, &findings);
	struct finding sum = findings_sum_up(&findings);
	for (size_t i = 0; host->answers_for_strays && i < host->stray_count; i++) {
		stray_check(host, &host->strays[i], &node->xids, &findings);
		if (findings.items[0].verdict <= sum.verdict)
			continue;
		sum = findings.items[0];
		text_format(sum.cause, sizeof(sum.cause), "%zu of %zu GPUs; %s: %s",
			    host_present_count(host), host_wanted_count(host),
			    pci_name(host->strays[i].address).text, findings.items[0].cause);
	}
	return sum;
}

enum rmt_status node_acknowledge(struct node *node, const struct pci_address *address,
				 struct rmt_error *err)
{
	char line[ACKNOWLEDGEMENT_SIZE];
	acknowledgement_format(line, address);
	node_read_log(node, SECOND);
	int64_t before = history_acknowledged_until(&node->xids, address);
	enum rmt_status status = kernel_log_write(line, err);
	if (status)
		return status;
	node_read_log(node, SECOND);
	if (history_acknowledged_until(&node->xids, address) > before)
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED,
		    "the acknowledgement did not reach the kernel log; check that "
		    "kernel.printk_devkmsg is not off");
}

enum rmt_status node_note_reset(struct node *node, struct pci_address address,
				struct rmt_error *err)
{
	enum rmt_status status = kernel_log_write(reset_line(RESET_LINE_GOOD, address).text, err);
	if (status)
		return status;
	node_read_log(node, SECOND);
	int64_t made = history_time_of(&node->xids, address, EVENT_RESET_MADE);
	if (!made || history_time_of(&node->xids, address, EVENT_RESET) < made)
		return fail(err, RMT_ERR_FAILED,
			    "the news did not reach the kernel log; check that "
			    "kernel.printk_devkmsg is not off");
	save(node);
	return RMT_OK;
}

void node_close(struct node *node)
{
	if (node->next_save && node->saved_changes != node->xids.changes)
		save(node);
	log_reader_close(node->log);
	node->log = NULL;
}
