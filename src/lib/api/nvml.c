// SPDX-License-Identifier: MIT
/* NVML alone, read by the calling thread. */
#include <stdatomic.h>
#include <stdlib.h>

#include "lib/base/forks.h"
#include "lib/telemetry/nvml_source.h"
#include "lib/telemetry/sized_reading.h"

struct rmt_nvml {
	struct nvml nvml;
	unsigned fork_depth;
	struct nvml_lessons lessons[RMT_MAX_GPUS];
	_Atomic uint32_t read_errors[RMT_MAX_GPUS]; /* in the order of its devices */
};

enum rmt_status rmt_nvml_open(const struct rmt_nvml_function *table, struct rmt_nvml **out,
			      struct rmt_error *err)
{
	struct rmt_nvml *session = calloc(1, sizeof(*session));
	*out = NULL;
	if (!session)
		return fail_no_memory(err);
	session->fork_depth = fork_depth();
	if (table)
		nvml_bind(&session->nvml, table);
	enum rmt_status status = table ? RMT_OK : nvml_load(&session->nvml, err);
	if (!status)
		status = nvml_start(&session->nvml, err);
	if (status)
		free(session);
	else
		*out = session;
	return status;
}

void rmt_nvml_close(struct rmt_nvml *nvml)
{
	if (nvml && !refuse_inherited(nvml->fork_depth, NULL))
		nvml_stop(&nvml->nvml);
	free(nvml);
}

static enum rmt_status find_position(const struct nvml *nvml, const char *which, size_t *position,
				     struct rmt_error *err)
{
	struct pci_address address;
	uint64_t index = 0;
	nvml_device device = NULL;
	bool is_index = parse_integer(which, &index, NULL) == RMT_OK;
	bool is_address = parse_pci_address(which, &address);
	bool is_known =
		!is_index && nvml_find(nvml, is_address ? NULL : which,
				       is_address ? &address : NULL, &device, NULL) == RMT_OK;
	for (*position = 0; *position < nvml->device_count; (*position)++) {
		const struct nvml_listed_device *listed = &nvml->devices[*position];
		if (is_index ? listed->index == index : is_known && listed->handle == device)
			return RMT_OK;
	}
	return fail(err, RMT_ERR_NOT_FOUND, "NVML has no device '%.96s'", which);
}

enum rmt_status rmt_nvml_read_sized(struct rmt_nvml *nvml, const char *which,
				    const enum rmt_field *fields, size_t count,
				    struct rmt_reading *reading, size_t capacity,
				    struct rmt_error *err)
{
	struct rmt_reading own;
	size_t position = 0;
	field_set wanted = NO_FIELDS;
	reading_clear(&own, RMT_GAP_NO_SOURCE);
	enum rmt_status status = refuse_inherited(nvml->fork_depth, err);
	if (!status)
		status = sized_reading_fields(capacity, fields, count, MONITORED_FIELDS, &wanted,
					      err);
	if (!status)
		status = find_position(&nvml->nvml, which ? which : "", &position, err);
	if (!status) {
		nvml_read_fields(&nvml->nvml, nvml->nvml.devices[position].handle, wanted,
				 &nvml->lessons[position], &own);
		reading_set_gaps(&own, ~wanted, RMT_GAP_NO_SOURCE);
		own.read_errors += atomic_fetch_add(&nvml->read_errors[position], own.read_errors);
	}
	sized_reading_copy(reading, capacity, &own, RMT_MAX_FIELDS);
	return status;
}
