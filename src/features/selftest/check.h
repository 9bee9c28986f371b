// SPDX-License-Identifier: MIT
/* The self-test's checks. Each runs in a worker, once for the host or once for each GPU. */
#pragma once

#include "lib/telemetry/rm_source.h"

enum check_result {
	CHECK_PASS,
	CHECK_FAIL,
	CHECK_SKIP,
};

struct check_outcome {
	enum check_result result;
	char why[376];
	char evidence[128 * RMT_MAX_FIELDS]; /* "name=value" facts, with a space between them */
};

struct probe {
	const struct gpu *gpu; /* NULL in a check of the host */
	const struct rm_device *device; /* NULL unless the check opens the GPU */
	const struct rm_start_watch *watch;
	const char *smi; /* the nvidia-smi to compare with, or NULL */
	struct check_outcome *finding;
	struct rmt_error *err;
	bool allows_untested_driver;
	const struct inventory *inventory;
	uint32_t chosen; /* a bit for each of its GPUs that may be used */
};

struct rmt_context;
typedef enum rmt_status source_check(const struct probe *probe, struct rm_source *source);

struct check {
	const char *name;
	/* A failure in `err` fails the check, unless it is "not supported", which skips it. */
	enum rmt_status (*run)(const struct probe *probe);
	int64_t duration; /* how long it may take on top of the deadline */
	/* Either may replace `run`, in a check that needs an open telemetry source or context. */
	source_check *with_source;
	enum rmt_status (*with_context)(const struct probe *probe, struct rmt_context *context);
	bool of_host;
	bool needs_rm; /* it need not be set beside `opens_gpu`, `with_source` or `with_context` */
	bool opens_gpu;
	bool touches_all_gpus;
	bool is_active; /* it creates objects or runs work */
	bool needs_one_gpu; /* with several GPUs, it runs only if --check names it */
};

/* All checks, the harmless ones first. The list ends in NULL. */
extern const struct check *const checks[];

/* Whether the check asks RM directly, which a driver that is too old does not allow. */
bool check_needs_rm(const struct check *check);
/* Opens what the check needs, runs it, and closes that again. */
enum rmt_status check_run(const struct check *check, const struct probe *probe);

/* Sets the check's result and its reason, and returns RMT_OK. */
__attribute__((format(printf, 3, 4))) enum rmt_status
conclude(const struct probe *probe, enum check_result result, const char *format, ...);
/* Adds a "name=value" fact to the check's evidence. */
__attribute__((format(printf, 2, 3))) void note(const struct probe *probe, const char *format, ...);
/* Notes the fields' values, or their gaps, as PREFIX.FIELD. */
void note_reading(const struct probe *probe, const char *prefix, const struct rmt_reading *reading,
		  field_set fields);
/* Returns the median, and leaves the values sorted. */
int64_t median_of(int64_t *values, size_t count);

/* Opens the GPU's telemetry source, runs `body` with it, and closes it again. */
enum rmt_status with_source(const struct probe *probe, source_check *body);

/* clang-format off */
#define ALL_CHECKS(X) \
	X(driver) X(listing) X(open) X(identity) X(control_times) X(memory) X(engines) \
	X(page_size) X(page_layout) X(page_updates) X(page_clock) \
	X(utilization_ring) X(nvlink) X(nvlink_counters) X(ecc_status) X(pcie_counters) \
	X(gsp_firmware) X(gsp_history) X(gsp_wpr) X(vgpu) \
	X(nvml_agrees) X(smi_agrees) \
	X(rpc_profiler) \
	X(system_memory) X(video_memory) X(fixed_mapping) X(software_event) X(host_semaphore) \
	X(copy) X(stop_and_start) X(compute) X(pcie_unit) X(loaded_nvml_agrees) \
	X(cuda_objects) X(cuda_records) \
	X(encoder_opens) X(suspension) X(migration)
/* clang-format on */

#define DECLARE_CHECK(name) extern const struct check name##_check;
ALL_CHECKS(DECLARE_CHECK)
