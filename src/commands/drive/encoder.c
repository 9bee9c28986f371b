// SPDX-License-Identifier: MIT
#include "commands/drive/encoder.h"

#include "commands/drive/forward.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/encoder_profile.h"
#include "lib/gpu/engine.h"
#include "runtime/worker/targets.h"

static enum rmt_status check_codec(const char *text, struct rmt_error *err)
{
	unsigned codec = 0;
	return parse_codec(text, &codec, err);
}

static enum rmt_status check_preset(const char *text, struct rmt_error *err)
{
	unsigned preset = 0;
	return check_codec(text, NULL) ? parse_preset(text, &preset, err) : RMT_OK;
}

static enum rmt_status check_bit_rate(const char *text, struct rmt_error *err)
{
	uint32_t rate = 0;
	return parse_bit_rate(text, &rate, err);
}

const struct command_option profile_name_option = {
	.name = "name",
	TAKES_TEXT("NAME"),
	.is_local = true,
	.check = encoder_profile_check_name,
	.help = "With -e nvenc: the profile to show, or to save instead of 'default'",
};

const struct command_option codec_option = {
	.name = "codec",
	TAKES_TEXT("CODEC"),
	.is_local = true,
	.check = check_codec,
	.help = "h264 or hevc; a new profile has h264",
};

const struct command_option preset_option = {
	.name = "preset",
	TAKES_TEXT("PRESET"),
	.is_local = true,
	.check = check_preset,
	.help = "p1 (fastest) to p7 (best), or a codec; a new profile has p4",
};

const struct command_option bitrate_option = {
	.name = "bitrate",
	TAKES_TEXT("RATE"),
	.is_local = true,
	.check = check_bit_rate,
	.help = "Average bits a second, in decimal multiples; a new profile has 10M",
};

const struct field encoder_fields[] = {
	{ "profile", NULL, "With -e nvenc: the profile's name", FIELD_TEXT, .role = ROLE_KEY },
	{ "codec", NULL, "Its codec", FIELD_TEXT },
	{ "preset", NULL, "Its preset", FIELD_TEXT },
	{ "bits_per_second", "BITRATE", "Its average bit rate", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "checked_on", NULL, "The GPU whose encoder took it", FIELD_TEXT },
	{ "ffmpeg_options", "FFMPEG", "The same settings for ffmpeg", FIELD_TEXT },
	{ 0 },
};

static void add_profile(struct invocation *call, const char *name,
			const struct encoder_profile *profile)
{
	struct rows *rows = &call->rows;
	struct row *row = rows_add(rows);
	const char *codec = nvenc_codec_names[profile->settings.codec];
	const char *preset = nvenc_preset_names[profile->settings.preset];
	row_set_text(rows, row, "profile", name);
	row_set_text(rows, row, "codec", codec);
	row_set_text(rows, row, "preset", preset);
	row_set(rows, row, "bits_per_second", profile->settings.bits_per_second);
	row_set_unless_empty(rows, row, "checked_on", profile->checked_on);
	row_set_text(rows, row, "ffmpeg_options",
		     formatted("-c:v %s_nvenc -preset %s -tune hq -rc vbr -b:v %u", codec, preset,
			       profile->settings.bits_per_second)
			     .text);
}

static void show_or_complain(const char *name, void *call)
{
	struct encoder_profile profile;
	struct rmt_error error;
	if (encoder_profile_load(name, &profile, &error))
		complain(call, NULL, &error);
	else
		add_profile(call, name, &profile);
}

static enum rmt_status show(struct invocation *call, struct rmt_error *err)
{
	const char *name = argument(call, &profile_name_option).text;
	struct encoder_profile profile;
	enum rmt_status status = name ? encoder_profile_load(name, &profile, err)
				      : encoder_profiles_visit(show_or_complain, call, err);
	if (!status && name)
		add_profile(call, name, &profile);
	if (!status && !call->rows.count && !call->caller.worst)
		remark(call, NULL, "no profile is saved; --codec, --preset or --bitrate saves one");
	return status;
}

static enum rmt_status apply_options(const struct invocation *call, struct nvenc_settings *settings,
				     struct rmt_error *err)
{
	const char *codec = argument(call, &codec_option).text;
	const char *preset = argument(call, &preset_option).text;
	const char *rate = argument(call, &bitrate_option).text;
	if (preset && parse_preset(preset, &settings->preset, NULL)) {
		if (codec)
			return fail(
				err, RMT_ERR_ARGUMENT,
				"--preset=%s names a codec, as --codec does; give a preset from "
				"p1 to p7",
				preset);
		codec = preset;
	}
	enum rmt_status status = codec ? parse_codec(codec, &settings->codec, err) : RMT_OK;
	return status || !rate ? status : parse_bit_rate(rate, &settings->bits_per_second, err);
}

static enum rmt_status check_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	struct gpu *gpu = args->result;
	*gpu = *args->gpu;
	gpu_identify(gpu);
	return encoder_check(args->device, gpu->address, args->context, err);
}

/* CUDA's start takes as long as a GPU's, even if the GPU is running. */
static enum rmt_status check_on_gpu(struct invocation *call, struct encoder_profile *profile,
				    struct rmt_error *err)
{
	struct targets targets;
	if (targets_find(&call->caller, &targets, err))
		return err->status;
	if (__builtin_popcount(targets.chosen) != 1)
		return fail(err, RMT_ERR_ARGUMENT,
			    "choose one GPU to check the profile on with --device; see rmtool "
			    "engine list -e nvenc");
	size_t position = (size_t)__builtin_ctz(targets.chosen);
	const struct gpu *gpu = &targets.inventory.gpus[position];
	const struct worker_call_kind kind = { check_in_worker, sizeof(*gpu),
					       targets.inventory.has_rm };
	struct worker_call worker = { 0 };
	int64_t deadline = call->caller.limits.start;
	struct rmt_error cause = targets.errors[position];
	if (!cause.status &&
	    !worker_call_start_each(&worker, &kind, &profile->settings, gpu, BIT(0),
				    (struct time_limits){ deadline, deadline }, &cause)) {
		worker_call_wait(&worker);
		const struct gpu *checked = worker_call_reply(&worker, 0, &cause);
		if (!cause.status)
			text_printable(profile->checked_on, sizeof(profile->checked_on),
				       checked->name);
	}
	worker_call_free(&worker);
	return cause.status ? fail(err, cause.status, "%s: %.300s; nothing was saved",
				   gpu_title(gpu).text, cause.message)
			    : RMT_OK;
}

static enum rmt_status save(struct invocation *call, struct rmt_error *err)
{
	const char *name = argument(call, &profile_name_option).text;
	struct encoder_profile profile = { encoder_defaults };
	name = name ? name : "default";
	enum rmt_status status = encoder_profile_load(name, &profile, err);
	if (status && status != RMT_ERR_NOT_FOUND) {
		text_append(err->message, sizeof(err->message), "; mend or remove the file");
		return status;
	}
	if (apply_options(call, &profile.settings, err) || check_on_gpu(call, &profile, err) ||
	    encoder_profile_save(name, &profile, err))
		return err->status;
	add_profile(call, name, &profile);
	return RMT_OK;
}

static void keep_columns(struct invocation *call, bool of_encoder)
{
	for (size_t i = 0; i < call->rows.field_count; i++) {
		const struct field *field = encoder_fields;
		while (field->name && field != call->fields[i])
			field++;
		if ((field->name != NULL) != of_encoder)
			invocation_hide(call, call->fields[i]->name);
	}
}

enum rmt_status configure_engine(struct invocation *call, struct rmt_error *err)
{
	const char *pattern = argument(call, &engine_option).text;
	struct engine engine;
	bool is_encoder =
		pattern && !engine_parse(pattern, &engine, NULL) && engine.kind == ENGINE_NVENC;
	bool has_channel = argument_named(call, "channel").given;
	bool saves = argument(call, &codec_option).given || argument(call, &preset_option).given ||
		     argument(call, &bitrate_option).given;
	keep_columns(call, is_encoder);
	if (is_encoder) {
		call->report.subject = "encoder";
		if (has_channel || argument_named(call, "timeslice").given)
			return fail(err, RMT_ERR_ARGUMENT,
				    "-e nvenc takes --name, --codec, --preset and --bitrate, and "
				    "no channel or timeslice");
		return saves ? save(call, err) : show(call, err);
	}
	if (saves || argument(call, &profile_name_option).given)
		return fail(err, RMT_ERR_ARGUMENT,
			    "--name, --codec, --preset and --bitrate need -e nvenc");
	return has_channel ? forward(call, err)
			   : fail(err, RMT_ERR_ARGUMENT, "give --channel, or -e nvenc, as in: %s",
				  call->command->example);
}
