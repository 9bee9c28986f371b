// SPDX-License-Identifier: MIT
#include "lib/health/xid_parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/kernel_log.h"
#include "lib/host/process.h"

struct xid xid_blank(void)
{
	return (struct xid){
		.gpu_instance = -1,
		.compute_instance = -1,
		.pid = -1,
		.uptime = -1,
		.day_time.second = -1,
		.count = 1,
	};
}

/* Moves past `word` and the spaces after it, if it is next. */
static bool take(const char **text, const char *word)
{
	if (!text_starts_with(*text, word))
		return false;
	*text += strlen(word);
	*text += strspn(*text, " ");
	return true;
}

/* -1 if there is none, or it has too many digits. */
static int64_t take_number(const char **text)
{
	size_t length = strspn(*text, "0123456789");
	int64_t number = length && length <= 9 ? strtoll(*text, NULL, 10) : -1;
	*text += length;
	return number;
}

static int64_t number_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);
	return at && take(&at, key) ? take_number(&at) : -1;
}

static bool parse_address(const char *text, struct pci_address *address)
{
	char word[PCI_ADDRESS_SIZE + 8];
	take(&text, "PCI:");
	size_t length = MIN(strspn(text, "0123456789abcdefABCDEF:."), sizeof(word) - 4);
	while (length && strchr(":.", text[length - 1]))
		length--;
	text_copy(word, length + 1, text);
	/* The oldest drivers give only a bus of four digits and a device. */
	if (length == strlen("0001:00") && text_starts_with(word, "00") && word[4] == ':')
		text_format(word, sizeof(word), "%.5s.0", text + 2);
	return parse_pci_address(word, address);
}

/* "pid=N, name=X, ", where either may be absent or unknown. */
static void take_process(const char **text, struct xid *xid)
{
	if (take(text, "pid=")) {
		*text += **text == '\'';
		xid->pid = take_number(text);
		*text += strcspn(*text, ", ");
		take(text, ",");
	}
	if (!take(text, "name="))
		return;
	const char *end = strstr(*text, ", ");
	size_t length = end ? (size_t)(end - *text) : strlen(*text);
	text_copy(xid->process, MIN(length + 1, sizeof(xid->process)), *text);
	if (strstr(xid->process, "<unknown>"))
		*xid->process = '\0';
	process_name_trim(xid->process);
	*text += length;
	take(text, ",");
}

/* "Xid (PCI:0000:01:00 GPU-I:05 GPU-CI:00): 94, pid=1, name=x, text" */
static bool parse_numbered(const char *text, struct xid *xid)
{
	const char *at = strstr(text, "Xid");
	if (!at)
		return false;
	xid->kind = at > text && at[-1] == 'S' ? XID_OF_SWITCH : XID_OF_GPU;
	take(&at, "Xid");
	const char *close = take(&at, "(") ? strchr(at, ')') : NULL;
	if (!close)
		return false;
	char place[64];
	text_copy(place, MIN((size_t)(close - at) + 1, sizeof(place)), at);
	xid->has_address = parse_address(place, &xid->address);
	/* People blank addresses out, but then the rest of the shape must vouch for the line. */
	if (!xid->has_address && !text_starts_with(place, "PCI:") && !strstr(text, "NVRM"))
		return false;
	xid->gpu_instance = number_after(place, "GPU-I:");
	xid->compute_instance = number_after(place, "GPU-CI:");
	at = close;
	int64_t code = take(&at, "):") ? take_number(&at) : -1;
	/* A bracket makes it a process's name, as in "NAME[PID]: segfault". */
	if (code < 0 || isalpha((unsigned char)*at) || *at == '[')
		return false;
	xid->code = code;
	take(&at, ",");
	take_process(&at, xid);
	text_copy(xid->message, sizeof(xid->message), at);
	int64_t cause = number_after(at, "caused by previous Xid");
	xid->cause = MAX(cause, 0);
	return true;
}

/* "NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.", or the last of three lines. */
static bool parse_bus_loss(const char *text, struct xid *xid)
{
	/* The driver says the same of a bridge on some old boards. */
	if (!take(&text, "NVRM:") || !strstr(text, "fallen off the bus") || strstr(text, "BR04"))
		return false;
	if (take(&text, "The NVIDIA GPU") || take(&text, "GPU at") || take(&text, "GPU"))
		xid->has_address = parse_address(text, &xid->address);
	xid->kind = XID_BUS_LOSS;
	xid->code = XID_OFF_THE_BUS;
	text_copy(xid->message, sizeof(xid->message), "GPU has fallen off the bus.");
	return true;
}

/* Takes in a message that is no error, but bears on later ones. */
static void note_message(struct xid_parser *parser, const struct log_line *line, const char *text)
{
	bool is_load = text_starts_with(text, KERNEL_LOG_DRIVER_LOADS);
	parser->is_rate_limited |= text_starts_with(text, "NVRM: Rate limiting GSP");
	if ((!is_load && !take(&text, "NVRM: The NVIDIA GPU")) || log_line_is_quotation(line))
		return;
	struct xid note = xid_blank();
	log_line_stamp(line, &note);
	if (is_load) {
		parser->driver_loaded = MAX(note.uptime, 0);
		xid_causes_forget_host(&parser->causes, note.host);
	} else if (parse_address(text, &note.address)) {
		xid_causes_announce(&parser->causes, &note);
	}
}

/* rsyslog writes "message repeated 3 times: [ MESSAGE]". */
static void unfold_repeats(const char *prefix, struct xid *xid)
{
	int64_t repeats = number_after(prefix, "message repeated");
	if (repeats <= 0)
		return;
	xid->count = repeats;
	if (text_ends_with(xid->message, "]"))
		xid->message[strlen(xid->message) - 1] = '\0';
}

bool xid_parse(struct xid_parser *parser, const struct log_line *line, const char *text,
	       struct xid *xid)
{
	*xid = xid_blank();
	if (!parse_numbered(text, xid)) {
		*xid = xid_blank();
		if (!parse_bus_loss(text, xid)) {
			note_message(parser, line, text);
			return false;
		}
	}
	if (log_line_is_quotation(line))
		return false;
	log_line_stamp(line, xid);
	unfold_repeats(line->prefix, xid);
	if (xid_names_a_bystander(xid)) {
		xid->pid = -1;
		*xid->process = '\0';
	}
	return xid_causes_add(&parser->causes, xid);
}
