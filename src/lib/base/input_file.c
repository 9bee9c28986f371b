// SPDX-License-Identifier: MIT
#include "lib/base/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/text_decoder.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

#define LONGEST_TOKEN_FILE (16 * KIB)

/* Copies up to a little past the limit into memory. Returns 0 or an errno. */
static int spool(struct input_file *file, uint64_t limit)
{
	char chunk[65536];
	int source = file->fd;
	ssize_t length = 0;
	*file = (struct input_file){ memfd_create("rmtool-input", MFD_CLOEXEC) };
	while (file->fd >= 0 && file->size <= limit &&
	       (length = TEMP_FAILURE_RETRY(read(source, chunk, sizeof(chunk)))) > 0) {
		errno = ENOSPC;
		if (write(file->fd, chunk, length) != length)
			length = -1;
		if (length < 0)
			break;
		file->size += length;
	}
	int errnum = file->fd < 0 || length < 0 ? errno : 0;
	close(source);
	return errnum;
}

enum rmt_status input_file_open(struct input_file *file, const char *path, uint64_t limit,
				struct rmt_error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct stat facts;
	file->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (file->fd < 0)
		return fail_errno(err, errno, "cannot open %.250s", path);
	int errnum = 0;
	/* Files of procfs claim to be empty. */
	if (!is_stdin && fstat(file->fd, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size) {
		file->size = facts.st_size;
	} else {
		limit = MIN(limit, GIB);
		errnum = spool(file, limit);
	}
	if (!errnum && file->size <= limit)
		return RMT_OK;
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
	if (errnum)
		return fail(err, errnum == EISDIR ? RMT_ERR_ARGUMENT : RMT_ERR_FAILED,
			    "cannot read %.250s: %s", path, strerror(errnum));
	return fail(err, RMT_ERR_ARGUMENT, "%.250s: offset %llu: it goes on past the limit of %s",
		    path, (unsigned long long)limit, size_text(limit).text);
}

enum rmt_status input_file_read(const struct input_file *file, uint64_t offset, void *bytes,
				size_t size, struct rmt_error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t length = TEMP_FAILURE_RETRY(
			pread(file->fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
		if (length <= 0)
			return fail(err, RMT_ERR_FAILED, "cannot read the file: %s",
				    length ? strerror(errno) : "it has shrunk");
		done += length;
	}
	return RMT_OK;
}

static enum rmt_status load(const struct input_file *file, size_t room, char **bytes,
			    struct rmt_error *err)
{
	*bytes = calloc(1, room + 1);
	enum rmt_status status =
		*bytes ? input_file_read(file, 0, *bytes, file->size, err) : fail_no_memory(err);
	if (status) {
		free(*bytes);
		*bytes = NULL;
	}
	return status;
}

enum rmt_status input_file_load(const struct input_file *file, char **bytes, struct rmt_error *err)
{
	return load(file, file->size, bytes, err);
}

enum rmt_status input_file_load_text(const struct input_file *file, const char *name, char **text,
				     struct rmt_error *err)
{
	size_t length = file->size;
	enum rmt_status status = load(file, TEXT_DECODED_SIZE(length), text, err);
	if (status)
		return status;
	struct text_decoder decoder = text_decoder_new(name);
	status = text_decode(&decoder, *text, &length, true, err);
	text_decoder_reset(&decoder);
	if (!status && memchr(*text, '\0', length))
		status = text_refuse(name, "it has a NUL byte", err);
	if (status) {
		free(*text);
		*text = NULL;
		return status;
	}
	(*text)[length] = '\0';
	return RMT_OK;
}

enum rmt_status input_load_text(const char *path, uint64_t limit, char **text,
				struct rmt_error *err)
{
	struct input_file file;
	enum rmt_status status = input_file_open(&file, path, limit, err);
	if (status)
		return status;
	status = input_file_load_text(&file, path, text, err);
	close(file.fd);
	return status;
}

enum rmt_status input_load_token(const char *path, char **token, struct rmt_error *err)
{
	char *text = NULL;
	enum rmt_status status = input_load_text(path, LONGEST_TOKEN_FILE, &text, err);
	if (status)
		return status;
	const char *word = text_trim(text);
	size_t length = 0;
	while (word[length] > ' ' && word[length] <= '~')
		length++;
	if (!length || word[length]) {
		free(text);
		return fail(err, RMT_ERR_ARGUMENT,
			    "%.200s must hold one token, in ASCII and with no space", path);
	}
	*token = memmove(text, word, length + 1);
	return RMT_OK;
}
