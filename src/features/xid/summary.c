// SPDX-License-Identifier: MIT
#include "features/xid/summary.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	NUMBERS_SIZE = offsetof(struct xid, stamp)
};

struct summary_row {
	struct summary_row *next;
	uint64_t count;
	uint32_t code;
	enum remedy remedy;
	bool has_address;
	struct pci_address address;
	const char *host;
	char *packed; /* an Xid's numbers, and then its texts without their spare room */
};

static int compare_rows(const void *first, const void *second)
{
	const struct summary_row *a = first;
	const struct summary_row *b = second;
	if (a->code != b->code)
		return compare_numbers(a->code, b->code);
	if (a->has_address != b->has_address)
		return a->has_address ? 1 : -1;
	int order = compare_slots(a->address, b->address);
	return order ? order : strcmp(a->host, b->host);
}

static bool pack(struct summary_row *row, const struct xid *xid)
{
	size_t size = NUMBERS_SIZE + strlen(xid->host) + 1 + strlen(xid->stamp) + 1 +
		      strlen(xid->process) + 1 + strlen(xid->message) + 1;
	char *at = realloc(row->packed, size);
	if (!at)
		return false;
	row->packed = at;
	row->remedy = xid->remedy;
	row->host = at = mempcpy(at, xid, NUMBERS_SIZE);
	at = stpcpy(at, xid->host) + 1;
	at = stpcpy(at, xid->stamp) + 1;
	at = stpcpy(at, xid->process) + 1;
	stpcpy(at, xid->message);
	return true;
}

static void unpack_text(const char **at, char *out, size_t size)
{
	text_copy(out, size, *at);
	*at += strlen(*at) + 1;
}

const struct summary_row *xid_summary_read(const struct summary_row *row, struct xid *xid,
					   uint64_t *count)
{
	const char *at = row->packed + NUMBERS_SIZE;
	memcpy(xid, row->packed, NUMBERS_SIZE);
	unpack_text(&at, xid->host, sizeof(xid->host));
	unpack_text(&at, xid->stamp, sizeof(xid->stamp));
	unpack_text(&at, xid->process, sizeof(xid->process));
	unpack_text(&at, xid->message, sizeof(xid->message));
	*count = row->count;
	return row->next;
}

static void free_row(void *row)
{
	free(((struct summary_row *)row)->packed);
	free(row);
}

static bool add_row(struct xid_summary *summary, const struct summary_row *key,
		    const struct xid *xid)
{
	struct summary_row *row = malloc(sizeof(*row));
	if (!row)
		return false;
	*row = *key;
	if (!pack(row, xid) || !tsearch(row, &summary->tree, compare_rows)) {
		free_row(row);
		return false;
	}
	*(summary->last ? &summary->last->next : &summary->first) = row;
	summary->last = row;
	summary->count++;
	summary->has_several_hosts |=
		*row->host && summary->named && strcmp(row->host, summary->named->host) != 0;
	if (*row->host)
		summary->named = row;
	return true;
}

static bool count_in(struct summary_row *row, const struct xid *xid)
{
	row->count += xid->count;
	/* A nonfatal line must not hide a fatal one, but each Xid 154 replaces the one before. */
	return (xid->remedy < row->remedy && xid->code != XID_RECOVERY_ACTION) || pack(row, xid);
}

enum rmt_status xid_summary_add(struct xid_summary *summary, const struct xid *xid,
				struct rmt_error *err)
{
	const struct summary_row key = { .count = xid->count,
					 .code = xid->code,
					 .has_address = xid->has_address,
					 .address = xid->address,
					 .host = xid->host };
	struct summary_row **found = tfind(&key, &summary->tree, compare_rows);
	if (!found && summary->count == MOST_SUMMARY_ROWS)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a summary holds %d pairs of device and code, and the log has more; "
			    "narrow it with --since or --device, or leave out --summary",
			    MOST_SUMMARY_ROWS);
	bool is_added = found ? count_in(*found, xid) : add_row(summary, &key, xid);
	return is_added ? RMT_OK : fail_no_memory(err);
}

void xid_summary_free(struct xid_summary *summary)
{
	tdestroy(summary->tree, free_row);
}
