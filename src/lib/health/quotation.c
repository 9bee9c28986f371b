// SPDX-License-Identifier: MIT
#include "lib/health/quotation.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	WORD_SIZE = 128,
	/* Counted in words from the time. A zone or a facility may stand there as well as the host.
	 */
	FIRST_TAG_PLACE = 2,
	LAST_TAG_PLACE = 3,
	NO_PLACE = 1000,
};

/* What the words so far have shown. */
struct reading {
	size_t place;
	bool follows_version, is_rfc5424; /* "<PRIORITY>1 TIME HOST PROGRAM" has no colon */
	bool has_other_facility;
	bool is_in_record; /* the kernel's tag or stamp has passed */
	bool has_own_words; /* that record began with words that are not the driver's */
	bool has_command;
	char open_quote;
};

static bool matches(const char *pattern, const char *word)
{
	return fnmatch(pattern, word, 0) == 0;
}

/* Whether the word is in the list, once cut at the first of `ends`. */
static bool is_among(const char *list, const char *word, const char *ends)
{
	char name[WORD_SIZE];
	/* Most words of a prefix are numbers, and no list has one. */
	if (isdigit((unsigned char)*word))
		return false;
	text_copy(name, MIN(sizeof(name), strcspn(word, ends) + 1), word);
	return *name && text_lists_word(list, name);
}

bool is_kernel_tag(const char *tag)
{
	return is_among("kernel vmkernel vmkwarning vmkalert klogd kmsg dmesg kern.log nvidia", tag,
			":[") ||
	       text_starts_with(tag, "nvidia-nvswitch");
}

/* The number in "NAME[PID]:", or else 0. */
static long tag_pid(const char *word)
{
	const char *open = strrchr(word, '[');
	if (!open || open == word || !text_starts_with(open + 1 + strspn(open + 1, DIGITS), "]:"))
		return 0;
	return strtol(open + 1, NULL, 10);
}

/* "<PRIORITY>" of syslog and dmesg -r, or "PRIORITY,SEQUENCE,TIME,FLAGS;" of /dev/kmsg. */
static bool is_priority_of_a_program(const char *word)
{
	const char *colon = strchr(word, ':');
	/* grep puts a file's name first. */
	if (colon && *word != '<' && !matches("[0-9]*,*,*;*", word))
		word = colon + 1;
	bool is_bracketed = *word == '<' && word[1 + strspn(word + 1, DIGITS)] == '>';
	bool is_record = word[strspn(word, DIGITS)] == ',' && matches("*,[0-9]*,[0-9]*;*", word);
	return (is_bracketed || is_record) && strtol(word + is_bracketed, NULL, 10) >= LOG_USER;
}

/* "user.notice" of BusyBox, or "user  :notice:" of dmesg -x. */
static bool is_facility_of_a_program(const char *word, const char *rest)
{
	if (!islower((unsigned char)*word))
		return false;
	const char *after = word + strcspn(word, ".:");
	const char *level = *after && after[1] ? after + 1 : rest + strspn(rest, " :");
	return is_among("user daemon auth authpriv syslog cron local0 local1 local2 local3 local4 "
			"local5 local6 local7",
			word, ".:") &&
	       is_among("emerg alert crit err warn warning notice info debug", level, " :");
}

/* The audit system, sudo and Kubernetes' programs repeat commands and lines after these. */
static bool starts_a_quotation(const char *word, const char *rest)
{
	return text_starts_with(word, "audit(") || text_starts_with(word, "msg=audit(") ||
	       text_starts_with(word, "COMMAND=") || text_starts_with(word, "_CMDLINE=") ||
	       (text_ends_with(word, "audit:") && text_starts_with(rest, " type=")) ||
	       (text_ends_with(word, "]") && matches("*.go:[0-9]*]", word));
}

static bool is_command(const char *word)
{
	for (const char *at = NULL; (at = strpbrk(word, "/|;$#("));)
		word = at + 1;
	return is_among("grep egrep fgrep zgrep xzgrep rg ag awk sed echo printf logger -g --grep",
			word, "=");
}

/* "[123.456]", or its end where spaces pad it. */
static bool is_uptime(const char *word)
{
	return text_ends_with(word, "]") && matches("*[0-9].[0-9]*]", word);
}

static bool is_time(const char *word)
{
	return strchr(word, ':') && matches("*[0-9][0-9]:[0-9][0-9]:[0-9][0-9]*", word);
}

/* Whether the word stands where syslog names the program. */
static bool is_tag(const struct reading *reading, const char *word, const char *rest)
{
	/* On a serial console, the kernel writes on after the prompt. */
	if (strcmp(word, "login:") == 0 && text_starts_with(rest, " ["))
		return false;
	if (reading->is_rfc5424)
		return reading->place == FIRST_TAG_PLACE && strcmp(word, "-") != 0;
	return reading->place >= FIRST_TAG_PLACE && reading->place <= LAST_TAG_PLACE &&
	       text_ends_with(word, ":") && isalpha((unsigned char)word[*word == '/']) &&
	       !is_among("kern warn warning err error WARNING NOTICE", word, ":");
}

static void follow_quotes(struct reading *reading, const char *word)
{
	for (const char *at = word; (at = strpbrk(at, "'\"")); at++) {
		bool is_apostrophe = at > word && isalpha((unsigned char)at[-1]);
		if (*at == reading->open_quote)
			reading->open_quote = '\0';
		else if (!reading->open_quote && !is_apostrophe)
			reading->open_quote = *at;
	}
}

/* Returns whether the word alone shows that another program speaks. */
static bool read_word(struct reading *reading, const char *word, const char *rest)
{
	bool is_kernels = is_kernel_tag(word) && (strchr(word, ':') || is_tag(reading, word, rest));
	bool has_other_pid = tag_pid(word) && !text_starts_with(word, "vmk");
	if (has_other_pid || starts_a_quotation(word, rest) ||
	    (is_tag(reading, word, rest) && !is_kernels))
		return true;
	bool is_quoted = reading->open_quote && (reading->has_command || reading->has_own_words);
	if ((is_kernels || is_uptime(word)) && !is_quoted) {
		/* A relay may have changed the facility, so the kernel's tag overrules it. */
		*reading = (struct reading){
			.place = NO_PLACE,
			.is_in_record = true,
			.has_other_facility = reading->has_other_facility && !is_kernels,
		};
		return false;
	}
	reading->has_command |= is_command(word);
	reading->has_own_words |= reading->is_in_record && isalpha((unsigned char)*word);
	follow_quotes(reading, word);
	if (is_time(word)) {
		reading->place = 1;
		reading->is_rfc5424 = reading->follows_version;
	} else if (is_among("stdout stderr", word, "")) {
		reading->place = NO_PLACE; /* a container's runtime put the time there */
	} else if (reading->place > 1 || !matches("[12][0-9][0-9][0-9]]", word)) {
		reading->place++;
	}
	reading->follows_version = *word == '<' && text_ends_with(word, ">1");
	return false;
}

bool prefix_quotes(const char *prefix, bool is_kernels, bool trusts_root)
{
	struct reading reading = { .place = NO_PLACE, .is_in_record = is_kernels };
	for (const char *at = prefix; *(at += strspn(at, " "));) {
		char word[WORD_SIZE];
		size_t length = strcspn(at, " ");
		text_copy(word, MIN(sizeof(word), length + 1), at);
		/* A record's header runs into its first word. */
		const char *header_end = strchr(word, ';');
		bool is_header = header_end && matches("*[0-9],[0-9]*,[0-9]*;*", word);
		at += is_header ? (size_t)(header_end + 1 - word) : length;
		if (!reading.is_in_record && !trusts_root)
			reading.has_other_facility |= is_priority_of_a_program(word) ||
						      is_facility_of_a_program(word, at);
		reading.is_in_record |= is_header;
		/* What follows the driver's own first line is more of that record. */
		if (text_ends_with(word, "NVRM:"))
			break;
		if (!is_header && read_word(&reading, word, at))
			return true;
	}
	return reading.has_other_facility || reading.has_command ||
	       (reading.has_own_words && reading.open_quote);
}
