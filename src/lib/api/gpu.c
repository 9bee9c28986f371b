// SPDX-License-Identifier: MIT
/* One GPU, opened by the calling thread to be read or driven. */
#include <stdlib.h>

#include "lib/api/info.h"
#include "lib/gpu/selector.h"
#include "lib/objects/context.h"
#include "lib/telemetry/rm_source.h"
#include "lib/telemetry/sized_reading.h"

struct rmt_gpu {
	struct rm_source source;
	uint32_t read_errors;
};

static enum rmt_status choose(const char *which, struct gpu *gpu, struct rmt_error *err)
{
	struct selector selector;
	struct inventory inventory;
	uint32_t chosen = 0;
	enum rmt_status status = selector_parse(which ? which : "", &selector, err);
	if (!status && selector.count > 1)
		return fail(err, RMT_ERR_ARGUMENT, "'%s' is a list; name one GPU", which);
	if (!status)
		status = gpus_find(&inventory, selector_needs_uuids(&selector), err);
	if (!status)
		status = selector_apply(&selector, &inventory, &chosen, err);
	if (status)
		return status;
	*gpu = inventory.gpus[__builtin_ctz(chosen)];
	return gpu_explain_state(gpu, err);
}

enum rmt_status rmt_gpu_open(const char *which, struct rmt_gpu **out, struct rmt_error *err)
{
	struct gpu chosen;
	*out = NULL;
	enum rmt_status status = choose(which, &chosen, err);
	if (status)
		return status;
	struct rmt_gpu *gpu = calloc(1, sizeof(*gpu));
	if (!gpu)
		return fail_no_memory(err);
	status = rm_source_open(&gpu->source, &chosen, (struct rm_request){ ALL_FIELDS }, err);
	if (status) {
		free(gpu);
		return status;
	}
	page_await_trial(&gpu->source);
	*out = gpu;
	return RMT_OK;
}

void rmt_gpu_close(struct rmt_gpu *gpu)
{
	if (gpu)
		rm_source_close(&gpu->source);
	free(gpu);
}

static enum rmt_status read_fields(struct rmt_gpu *gpu, field_set wanted,
				   struct rmt_reading *reading, struct rmt_error *err)
{
	struct rmt_reading parts[2];
	struct rmt_reading *page = &parts[0];
	struct rmt_reading *controls = &parts[1];
	struct rmt_error failure = { 0 };
	reading_clear(page, RMT_GAP_NO_SOURCE);
	reading_clear(controls, RMT_GAP_NO_SOURCE);
	page_advance_trial(&gpu->source);
	page_await(&gpu->source.page, wanted, page);

	field_set rest = wanted & ~reading_fields_with(page, RMT_GAP_NONE);
	controls_read(&gpu->source, rest, controls, &failure);
	if (any_field(rest & THROUGHPUT_FIELDS) && controls->state == RMT_STATE_OK)
		throughput_read(&gpu->source, controls, &failure);
	readings_merge(parts, 2, wanted, reading);
	gpu->read_errors += controls->read_errors;
	reading->read_errors = gpu->read_errors;
	reading->state = controls->state;
	if (reading->state == RMT_STATE_OK)
		return RMT_OK;
	reading_set_gaps(reading, wanted, gap_of_state(reading->state));
	if (err)
		*err = failure;
	return failure.status;
}

enum rmt_status rmt_gpu_read_sized(struct rmt_gpu *gpu, const enum rmt_field *fields, size_t count,
				   struct rmt_reading *reading, size_t capacity,
				   struct rmt_error *err)
{
	struct rmt_reading own;
	field_set wanted = NO_FIELDS;
	reading_clear(&own, RMT_GAP_NO_SOURCE);
	enum rmt_status status = refuse_inherited(gpu->source.device.rm.fork_depth, err);
	if (!status)
		status = sized_reading_fields(capacity, fields, count, MONITORED_FIELDS, &wanted,
					      err);
	if (!status)
		status = read_fields(gpu, wanted, &own, err);
	sized_reading_copy(reading, capacity, &own, RMT_MAX_FIELDS);
	return status;
}

static void read_page(struct rmt_gpu *gpu, struct rmt_reading *reading)
{
	gpu->source.page.wait_until = 0;
	page_read(&gpu->source.page, clock_now(), reading);
	reading->read_errors = gpu->read_errors;
}

/* This is not inlined, so that the usual case needs no reading on the stack. */
static __attribute__((noinline)) void read_page_as(struct rmt_gpu *gpu, struct rmt_reading *reading,
						   size_t capacity)
{
	struct rmt_reading own;
	read_page(gpu, &own);
	sized_reading_copy(reading, capacity, &own, RMT_MAX_FIELDS);
}

void rmt_gpu_read_page_sized(struct rmt_gpu *gpu, struct rmt_reading *reading, size_t capacity)
{
	if (capacity == RMT_MAX_FIELDS)
		read_page(gpu, reading);
	else
		read_page_as(gpu, reading, capacity);
}

enum rmt_status rmt_context_open(const char *which, unsigned flags, struct rmt_context **out,
				 struct rmt_error *err)
{
	struct gpu chosen;
	*out = NULL;
	enum rmt_status status = choose(which, &chosen, err);
	if (!status)
		status = context_open(&chosen, NULL, out, err);
	if (!status)
		(*out)->allows_untested_driver = flags & RMT_ALLOW_UNTESTED_DRIVER;
	return status;
}
