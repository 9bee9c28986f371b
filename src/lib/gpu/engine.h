// SPDX-License-Identifier: MIT
/* A GPU's engines, and the classes that they run. */
#pragma once

#include "lib/rm/device.h"

enum engine_kind {
	ENGINE_GR,
	ENGINE_CE,
	ENGINE_NVDEC,
	ENGINE_NVENC,
	ENGINE_NVJPG,
	ENGINE_OFA,
	ENGINE_KIND_COUNT
};

enum {
	MAX_ENGINES = 128,
	MAX_CLASSES = 512,
	ANY_INSTANCE = -1,
};

/* In the order of enum engine_kind, ending in NULL. */
extern const char *const engine_kind_names[];

struct engine {
	enum engine_kind kind;
	int instance;
	uint32_t type; /* RM's number */
};

struct class_list {
	size_t count;
	uint32_t ids[MAX_CLASSES];
};

/* Parses "ce", which is any copy engine, or "ce2", which is one. It leaves `type` 0. */
enum rmt_status engine_parse(const char *text, struct engine *out, struct rmt_error *err);
bool engine_matches(const struct engine *pattern, const struct engine *engine);

/*
 * Lists the engines, sorted by kind and instance. While there are MIG instances it fails, unless
 * mig_see_whole_gpu() was called.
 */
enum rmt_status engines_list(const struct rm_device *device, struct engine out[MAX_ENGINES],
			     size_t *count, struct rmt_error *err);
/* Lists an engine's classes. Pass only one from engines_list(): others trip a driver assertion. */
enum rmt_status engine_classes(const struct rm_device *device, const struct engine *engine,
			       struct class_list *out, struct rmt_error *err);
enum rmt_status gpu_classes(const struct rm_device *device, struct class_list *out,
			    struct rmt_error *err);

struct engine_capabilities {
	size_t size;
	uint8_t table[64];
};

enum rmt_status engine_capabilities(const struct rm_device *device, const struct engine *engine,
				    struct engine_capabilities *out, struct rmt_error *err);
/* Tests a capability such as "NV2080_..._CE_GRCE". Only those of copy engines have public names. */
bool engine_has_capability(const struct abi *abi, const struct engine_capabilities *capabilities,
			   const char *name);
