// SPDX-License-Identifier: MIT
/* Named encoder settings, one text file each in the user's configuration folder. */
#pragma once

#include "lib/gpu/inventory.h"
#include "lib/rm/device.h"
#include "lib/vendor/nvenc.h"

struct encoder_profile {
	struct nvenc_settings settings;
	char checked_on[GPU_TEXT_SIZE]; /* the GPU's name; may be empty */
};

extern const struct nvenc_settings encoder_defaults;

/* Parses a bit rate such as 800k, 10M or 2.5Mbps. The multiples are decimal. */
enum rmt_status parse_bit_rate(const char *text, uint32_t *out, struct rmt_error *err);
/* These two parse a name in upper or lower case. The codec hevc may also be given as h265. */
enum rmt_status parse_codec(const char *text, unsigned *out, struct rmt_error *err);
enum rmt_status parse_preset(const char *text, unsigned *out, struct rmt_error *err);
enum rmt_status encoder_profile_check_name(const char *name, struct rmt_error *err);

/* Loads a profile. RMT_ERR_NOT_FOUND if it is absent; RMT_ERR_NOT_SUPPORTED if it is too new. */
enum rmt_status encoder_profile_load(const char *name, struct encoder_profile *out,
				     struct rmt_error *err);
enum rmt_status encoder_profile_save(const char *name, const struct encoder_profile *profile,
				     struct rmt_error *err);
/* Calls `visit` with each saved profile's name, in sorted order. */
enum rmt_status encoder_profiles_visit(void (*visit)(const char *name, void *context),
				       void *context, struct rmt_error *err);

/* Tries the settings on the GPU's encoder. RMT_ERR_NOT_SUPPORTED if it has none. May hang. */
enum rmt_status encoder_check(const struct rm_device *device, struct pci_address address,
			      const struct nvenc_settings *settings, struct rmt_error *err);
