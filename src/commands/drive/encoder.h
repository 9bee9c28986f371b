// SPDX-License-Identifier: MIT
/* The half of `engine config` that is about NVENC, for which RM keeps no settings. */
#pragma once

#include "command/invocation.h"

extern const struct command_option profile_name_option, codec_option, preset_option, bitrate_option;
extern const struct field encoder_fields[];

#define ENCODER_OPTIONS &profile_name_option, &codec_option, &preset_option, &bitrate_option
#define ENCODER_COLUMNS "profile,codec,preset,bits_per_second,checked_on,ffmpeg_options"

/* A handler: the profiles with -e nvenc, and otherwise the holder's channel. */
enum rmt_status configure_engine(struct invocation *call, struct rmt_error *err);
