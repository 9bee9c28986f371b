// SPDX-License-Identifier: MIT
#include "lib/health/log_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/text_decoder.h"
#include "lib/base/util.h"
#include "lib/host/kernel_log.h"

enum {
	CHUNK = 128 * 1024,
	/* How much of a line counts from the word on that marks it as the driver's. */
	LONGEST_MESSAGE = 1024,
	LONGEST_MARK = 4,
	BLOCK = 64,
	LOWER_CASE = 'a' - 'A', /* the bit that sets it */
};

struct log_reader {
	const char *name;
	const char *path; /* NULL for stdin */
	int fd;
	struct kernel_log live; /* its descriptor is -1 for a saved log */
	bool is_file, follows, has_ended, has_driver_line;
	bool has_other_case; /* in a line of the driver's, whose words then cannot be trusted */
	struct text_decoder decoder;
	struct xid_parser parser;

	/* Offsets into `text`. */
	size_t searched, length;
	char text[2 * LOG_LINE_REACH + BLOCK + TEXT_DECODED_SIZE(CHUNK)];
};

static enum rmt_status open_saved(struct log_reader *reader, const char *path,
				  struct rmt_error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct stat about;
	reader->path = is_stdin ? NULL : path;
	reader->name = is_stdin ? "standard input" : path;
	reader->decoder = text_decoder_new(reader->name);
	reader->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (reader->fd < 0 || fstat(reader->fd, &about) != 0)
		return fail_errno(err, errno, "cannot open %.200s", reader->name);
	if (S_ISDIR(about.st_mode))
		return fail(err, RMT_ERR_ARGUMENT, "%.200s is a folder, not a log", reader->name);
	reader->is_file = S_ISREG(about.st_mode);
	return RMT_OK;
}

enum rmt_status log_reader_open(const char *path, struct log_reader **out, struct rmt_error *err)
{
	struct log_reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return fail(err, RMT_ERR_FAILED, "cannot read the log: out of memory");
	reader->fd = reader->live.fd = -1;
	enum rmt_status status = path && strcmp(path, KERNEL_LOG) != 0
					 ? open_saved(reader, path, err)
					 : kernel_log_open(&reader->live, err);
	if (status)
		log_reader_close(reader);
	else
		*out = reader;
	return status;
}

void log_reader_close(struct log_reader *reader)
{
	if (!reader)
		return;
	if (reader->fd >= 0)
		close(reader->fd);
	text_decoder_reset(&reader->decoder);
	kernel_log_close(&reader->live);
	xid_causes_free(&reader->parser.causes);
	free(reader);
}

/* At the end of a followed file: it may have been cut short, or another put in its place. */
static void follow_rotation(struct log_reader *reader)
{
	struct stat opened;
	struct stat named;
	if (!reader->path || fstat(reader->fd, &opened) != 0 || stat(reader->path, &named) != 0 ||
	    !S_ISREG(named.st_mode))
		return;
	if (named.st_ino == opened.st_ino && named.st_size >= lseek(reader->fd, 0, SEEK_CUR))
		return;
	int fd = open(reader->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return;
	close(reader->fd);
	reader->fd = fd;
	text_decoder_reset(&reader->decoder);
	reader->text[reader->length++] = '\n';
}

static enum rmt_status read_saved(struct log_reader *reader, struct rmt_error *err)
{
	struct pollfd input = { reader->fd, POLLIN, 0 };
	if (!reader->is_file && poll(&input, 1, 0) <= 0)
		return RMT_ERR_BUSY;
	char *text = reader->text + reader->length;
	ssize_t length = read(reader->fd, text, CHUNK);
	if (length < 0 && errno != EINTR && errno != EAGAIN)
		return fail_errno(err, errno, "cannot read %.200s", reader->name);
	bool may_grow = !length && reader->follows && reader->is_file;
	if (may_grow)
		follow_rotation(reader);
	if (length < 0 || may_grow)
		return RMT_ERR_BUSY;
	reader->has_ended = !length;
	/* A compressed storm of one line can pass for text, but must not pass for a clean log. */
	if (reader->has_ended && reader->decoder.starts_with_noise && !reader->has_driver_line)
		return text_refuse(reader->name, "its start is not UTF-8", err);
	/* Lines that were appended in another encoding would be passed over without a word. */
	struct text_decoder *decoder = &reader->decoder;
	bool may_convert = decoder->converts || !decoder->is_past_mark;
	bool has_utf8 = may_convert && memmem(text, length, "NVRM", 4);
	bool has_utf16 = memchr(text, '\0', length) && memmem(text, length, "N\0V\0R\0M", 7);
	size_t decoded = length;
	enum rmt_status status = text_decode(decoder, text, &decoded, reader->has_ended, err);
	if (!status && (decoder->converts ? has_utf8 : has_utf16))
		return text_refuse(reader->name, "part of it is in another encoding", err);
	if (!status)
		reader->length += decoded;
	return status;
}

static enum rmt_status read_live(struct log_reader *reader, struct rmt_error *err)
{
	size_t length = 0;
	enum rmt_status status =
		kernel_log_read(&reader->live, reader->text + reader->length, &length, err);
	reader->length += length;
	reader->has_ended = !length && !reader->follows;
	return status || length ? status : RMT_ERR_BUSY;
}

static enum rmt_status read_more(struct log_reader *reader, struct rmt_error *err)
{
	size_t dropped = reader->searched - MIN(reader->searched, (size_t)LOG_LINE_REACH);
	memmove(reader->text, reader->text + dropped, reader->length - dropped);
	reader->searched -= dropped;
	reader->length -= dropped;
	return reader->live.fd >= 0 ? read_live(reader, err) : read_saved(reader, err);
}

/* 0xc2 starts a no-break space. */
static bool is_mark(const char *text)
{
	return ((*text | LOWER_CASE) == 'n' && strncasecmp(text, "NVRM", LONGEST_MARK) == 0) ||
	       (memcmp(text, "Xid", 3) == 0 && text[3] && strchr(" \t(\xc2", text[3]));
}

/* Nearly all of a log is passed over here, by the first letters of the marks. */
static bool block_may_hold_mark(const char *text)
{
	typedef signed char bytes __attribute__((vector_size(16)));
	typedef uint64_t halves __attribute__((vector_size(16)));
	halves hits = { 0, 0 };
#pragma GCC unroll 4
	for (size_t at = 0; at < BLOCK; at += sizeof(bytes)) {
		bytes first;
		bytes second;
		bytes third;
		memcpy(&first, text + at, sizeof(first));
		memcpy(&second, text + at + 1, sizeof(second));
		memcpy(&third, text + at + 2, sizeof(third));
		hits |= (halves)((((second | LOWER_CASE) == 'v') & ((third | LOWER_CASE) == 'r')) |
				 ((first == 'X') & (third == 'd')));
	}
	return hits[0] | hits[1];
}

/* The first mark, or else the first place that is too near the end to tell. */
static size_t find_mark(const char *text, size_t at, size_t length)
{
	while (at + LONGEST_MARK <= length) {
		while (at + BLOCK + LONGEST_MARK <= length && !block_may_hold_mark(text + at))
			at += BLOCK;
		for (size_t stop = at + BLOCK; at < stop && at + LONGEST_MARK <= length; at++)
			if (is_mark(text + at))
				return at;
	}
	return at;
}

/* A record of several lines, or a paste that lost its line ends, has several messages. */
static bool find_end(const struct log_reader *reader, size_t mark, size_t *end)
{
	const char *text = reader->text;
	size_t limit = MIN(reader->length, mark + LONGEST_MESSAGE);
	for (*end = mark + 1; *end < limit; ++*end) {
		if (log_ends_line(text[*end]) ||
		    (text[*end] == 'N' && *end + LONGEST_MARK <= reader->length &&
		     is_mark(text + *end)))
			return true;
	}
	return reader->has_ended || mark + LONGEST_MESSAGE + LONGEST_MARK <= reader->length;
}

static bool is_in_other_case(const char *text, const char *words)
{
	return strcasestr(text, words) && !strstr(text, words);
}

/* False if more of the log must be read first. */
static bool find_line(const struct log_reader *reader, size_t *end, struct log_line *line)
{
	const char *text = reader->text;
	size_t mark = reader->searched;
	if (mark + LONGEST_MARK > reader->length || !find_end(reader, mark, end))
		return false;
	if (mark && text[mark] == 'X' && text[mark - 1] == 'S')
		mark--;
	line->is_live = reader->live.fd >= 0;
	return log_line_find(text, mark, reader->length, line) || reader->has_ended ||
	       line->is_live;
}

static bool parse_message(struct log_reader *reader, const struct log_line *line, size_t end,
			  struct xid *xid)
{
	char message[LONGEST_MESSAGE + 2];
	log_line_copy_message(line, reader->text + end, message);
	reader->has_other_case |= is_in_other_case(message, "Xid (") ||
				  is_in_other_case(message, "fallen off the bus");
	return xid_parse(&reader->parser, line, text_trim(message), xid);
}

enum rmt_status log_reader_next(struct log_reader *reader, struct xid *xid, struct rmt_error *err)
{
	for (;;) {
		struct log_line line;
		size_t end = 0;
		reader->searched = find_mark(reader->text, reader->searched, reader->length);
		reader->has_driver_line |= reader->searched + LONGEST_MARK <= reader->length;
		if (!find_line(reader, &end, &line)) {
			enum rmt_status status =
				reader->has_ended ? RMT_ERR_BUSY : read_more(reader, err);
			if (status)
				return status;
			continue;
		}
		reader->searched = end;
		if (!parse_message(reader, &line, end, xid))
			continue;
		if (reader->live.fd >= 0 && xid->uptime >= 0)
			xid->wall_time = reader->live.booted + xid->uptime;
		return RMT_OK;
	}
}

void log_reader_wait(const struct log_reader *reader, int64_t timeout)
{
	/* A file is always ready, so it is left out. */
	struct pollfd input = { reader->is_file ? -1 : MAX(reader->fd, reader->live.fd), POLLIN,
				0 };
	poll(&input, 1, (int)(timeout / MILLISECOND));
}

void log_reader_follow(struct log_reader *reader)
{
	reader->follows = true;
	reader->has_ended = false;
}

bool log_reader_has_ended(const struct log_reader *reader)
{
	return reader->has_ended;
}

bool log_reader_is_empty(const struct log_reader *reader)
{
	return reader->fd >= 0 && reader->has_ended && !reader->length;
}

bool log_reader_take_loss(struct log_reader *reader)
{
	bool has_lost = reader->live.has_lost_records;
	reader->live.has_lost_records = false;
	return has_lost;
}

const char *log_reader_shortfall(const struct log_reader *reader)
{
	if (reader->live.whole_from)
		return "the kernel has overwritten the start of its log; journalctl -k may have it";
	if (reader->has_other_case)
		return "the log's letter case was changed, so Xids may be missing; use the "
		       "original";
	if (reader->parser.causes.has_forgotten)
		return "the log has too many devices to keep in memory, so some causes are missing";
	if (reader->parser.causes.has_guessed)
		return "some lines have no time, so order alone ties them to their causes";
	/* As when dmesg was denied. */
	if (reader->fd >= 0 && !reader->length)
		return "the log is empty, so Xids are unknown; check the command that made it";
	return NULL;
}

struct xid_parser *log_reader_parser(struct log_reader *reader)
{
	return &reader->parser;
}

struct kernel_log *log_reader_live(struct log_reader *reader)
{
	return &reader->live;
}
