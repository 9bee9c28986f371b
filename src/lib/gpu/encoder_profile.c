// SPDX-License-Identifier: MIT
#include "lib/gpu/encoder_profile.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/input_file.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/engine.h"

#define FORMAT_VERSION 1
#define SUFFIX ".conf"
#define MAX_FILE_BYTES 65536
#define MAX_NAME_LENGTH 64
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const struct nvenc_settings encoder_defaults = { .preset = 3, .bits_per_second = 10000000 };

static int position_in(const char *const *names, const char *text)
{
	for (int i = 0; names[i]; i++)
		if (strcasecmp(names[i], text) == 0)
			return i;
	return -1;
}

static enum rmt_status refuse(const char *text, const char *what, struct rmt_error *err)
{
	char shown[64];
	text_printable(shown, sizeof(shown), text);
	return fail(err, RMT_ERR_ARGUMENT, "'%s' is not %s", shown, what);
}

enum rmt_status parse_bit_rate(const char *text, uint32_t *out, struct rmt_error *err)
{
	static const char *const units[] = { "", "bps", "bit", "bit/s", NULL };
	const char *rest = text + strspn(text, DIGITS);
	if (rest > text && *rest == '.' && strspn(rest + 1, DIGITS))
		rest += 1 + strspn(rest + 1, DIGITS);
	rest += *rest == ' ';
	double scale = 1;
	if (*rest && strchr("kKmMgG", *rest)) {
		scale = strchr("kK", *rest) ? 1e3 : strchr("mM", *rest) ? 1e6 : 1e9;
		rest++;
	}
	double rate = strtod(formatted("%.*s", (int)(rest - text), text).text, NULL) * scale;
	/* A capital B would be bytes. */
	if (position_in(units, rest) < 0 || *rest == 'B' || rate < 1e3 || rate > 4e9)
		return refuse(text, "a bit rate from 1k to 4G, such as 800k or 10M", err);
	*out = (uint32_t)(rate + 0.5);
	return RMT_OK;
}

enum rmt_status parse_codec(const char *text, unsigned *out, struct rmt_error *err)
{
	int position = position_in(nvenc_codec_names, strcasecmp(text, "h265") ? text : "hevc");
	if (position < 0)
		return refuse(text, "a codec that rmtool can check; give h264 or hevc", err);
	*out = (unsigned)position;
	return RMT_OK;
}

enum rmt_status parse_preset(const char *text, unsigned *out, struct rmt_error *err)
{
	int position = position_in(nvenc_preset_names, text);
	if (position < 0)
		return refuse(text, "a preset; give one from p1 (fastest) to p7 (best)", err);
	*out = (unsigned)position;
	return RMT_OK;
}

enum rmt_status encoder_profile_check_name(const char *name, struct rmt_error *err)
{
	size_t length = strspn(name, LETTERS DIGITS "._-");
	if (strspn(name, LETTERS DIGITS) && !name[length] && length <= MAX_NAME_LENGTH)
		return RMT_OK;
	return refuse(name, "a name: up to 64 letters and digits, and after the first also . _ -",
		      err);
}

/* With a NULL name, the folder's. */
static enum rmt_status path_of(const char *name, char path[PATH_MAX], struct rmt_error *err)
{
	const char *config = secure_getenv("XDG_CONFIG_HOME"), *home = secure_getenv("HOME");
	if (config && *config == '/')
		text_format(path, PATH_MAX, "%s/rmtool/nvenc", config);
	else if (home && *home == '/')
		text_format(path, PATH_MAX, "%s/.config/rmtool/nvenc", home);
	else
		return fail(err, RMT_ERR_FAILED,
			    "there is no folder for profiles; set HOME or XDG_CONFIG_HOME");
	if (name)
		text_append(path, PATH_MAX, "/%s" SUFFIX, name);
	return RMT_OK;
}

/* Reading */

enum key {
	KEY_VERSION,
	KEY_BITRATE,
	KEY_CODEC,
	KEY_PRESET,
	KEY_CHECKED_ON, /* the only one that may be absent */
};

static const char *const keys[] = { "version", "bitrate", "codec", "preset", "checked_on", NULL };

static enum rmt_status check_version(const char *text, struct rmt_error *err)
{
	uint64_t version = 0;
	if (parse_integer(text, &version, NULL) || !version)
		return refuse(text, "a version of the format", err);
	return version <= FORMAT_VERSION
		       ? RMT_OK
		       : fail(err, RMT_ERR_NOT_SUPPORTED, "version %s needs a newer rmtool", text);
}

static char *bare_value(char *value)
{
	for (char *c = value; *c; c++)
		if (*c == '#' && c > value && strchr(" \t", c[-1]))
			*c = '\0';
	value = text_trim(value);
	size_t length = strlen(value);
	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static enum rmt_status take_line(char *line, unsigned *seen, struct encoder_profile *profile,
				 struct rmt_error *err)
{
	text_plain_spaces(line);
	line = text_trim(line);
	if (!*line || *line == '#' || *line == ';')
		return RMT_OK;
	char *value = strchr(line, '=');
	if (!value)
		return refuse(line, "of the form KEY = VALUE", err);
	*value = '\0';
	value = bare_value(value + 1);
	int key = position_in(keys, text_trim(line));
	if (key < 0)
		return refuse(line, "one of version, codec, preset, bitrate and checked_on", err);
	if (*seen & BIT(key))
		return fail(err, RMT_ERR_ARGUMENT, "%s is given twice", keys[key]);
	*seen |= BIT(key);
	switch (key) {
	case KEY_VERSION:
		return check_version(value, err);
	case KEY_BITRATE:
		return parse_bit_rate(value, &profile->settings.bits_per_second, err);
	case KEY_CODEC:
		return parse_codec(value, &profile->settings.codec, err);
	case KEY_PRESET:
		return parse_preset(value, &profile->settings.preset, err);
	default:
		text_printable(profile->checked_on, sizeof(profile->checked_on), value);
		return RMT_OK;
	}
}

static enum rmt_status parse(const char *path, char *text, struct encoder_profile *profile,
			     struct rmt_error *err)
{
	unsigned seen = 0;
	struct rmt_error cause;
	for (unsigned number = 1; *text; number++)
		if (take_line(text_take_line(&text), &seen, profile, &cause))
			return fail(err, cause.status, "%.200s:%u: %.160s", path, number,
				    cause.message);
	for (enum key key = 0; key < KEY_CHECKED_ON; key++)
		if (!(seen & BIT(key)))
			return fail(err, RMT_ERR_ARGUMENT, "%.200s has no line '%s = ...'", path,
				    keys[key]);
	return RMT_OK;
}

enum rmt_status encoder_profile_load(const char *name, struct encoder_profile *out,
				     struct rmt_error *err)
{
	char path[PATH_MAX], *text = NULL;
	struct encoder_profile profile = { 0 };
	struct stat facts;
	enum rmt_status status = path_of(name, path, err);
	if (status)
		return status;
	if (stat(path, &facts) != 0)
		return errno != ENOENT
			       ? fail_errno(err, errno, "cannot read %.250s", path)
			       : fail(err, RMT_ERR_NOT_FOUND,
				      "there is no profile '%s'; see rmtool engine config -e nvenc",
				      name);
	if (!S_ISREG(facts.st_mode))
		return fail(err, RMT_ERR_ARGUMENT, "%.250s is not a file", path);
	status = input_load_text(path, MAX_FILE_BYTES, &text, err);
	if (status)
		return status;
	status = parse(path, text, &profile, err);
	free(text);
	if (!status)
		*out = profile;
	return status;
}

enum rmt_status encoder_profiles_visit(void (*visit)(const char *name, void *context),
				       void *context, struct rmt_error *err)
{
	char folder[PATH_MAX];
	struct dirent **entries = NULL;
	if (path_of(NULL, folder, err))
		return RMT_ERR_FAILED;
	int count = scandir(folder, &entries, NULL, alphasort);
	if (count < 0)
		return errno == ENOENT ? RMT_OK
				       : fail_errno(err, errno, "cannot list %.250s", folder);
	for (int i = 0; i < count; i++) {
		char *name = entries[i]->d_name;
		if (text_ends_with(name, SUFFIX)) {
			name[strlen(name) - strlen(SUFFIX)] = '\0';
			if (!encoder_profile_check_name(name, NULL))
				visit(name, context);
		}
		free(entries[i]);
	}
	free((void *)entries);
	return RMT_OK;
}

/* Writing */

static enum rmt_status make_folders(char *path, struct rmt_error *err)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (access(path, F_OK) != 0 && mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
			return fail_errno(err, errno, "cannot make %.250s", path);
		*slash = '/';
	}
	return RMT_OK;
}

enum rmt_status encoder_profile_save(const char *name, const struct encoder_profile *profile,
				     struct rmt_error *err)
{
	const struct nvenc_settings *settings = &profile->settings;
	char path[PATH_MAX];
	struct output_file file;
	enum rmt_status status = path_of(name, path, err);
	if (!status)
		status = make_folders(path, err);
	if (!status)
		status = output_file_open(&file, path, err);
	if (status)
		return status;
	/* The number comes early, so that a file which is cut short inside it lacks a key. */
	(void)fprintf(file.stream,
		      "version = %d\nbitrate = %u\ncodec = %s\npreset = %s\nchecked_on = %s\n",
		      FORMAT_VERSION, settings->bits_per_second, nvenc_codec_names[settings->codec],
		      nvenc_preset_names[settings->preset], profile->checked_on);
	status = output_file_commit(&file, err);
	output_file_close(&file);
	return status;
}

enum rmt_status encoder_check(const struct rm_device *device, struct pci_address address,
			      const struct nvenc_settings *settings, struct rmt_error *err)
{
	struct engine engines[MAX_ENGINES];
	size_t count = 0;
	/* Where RM will not list the engines, as under MIG, the library decides. */
	bool may_have_one = !device || engines_list(device, engines, &count, err);
	for (size_t i = 0; !may_have_one && i < count; i++)
		may_have_one = engines[i].kind == ENGINE_NVENC;
	return may_have_one ? nvenc_try(address, settings, err)
			    : fail(err, RMT_ERR_NOT_SUPPORTED, "it has no video encoder");
}
