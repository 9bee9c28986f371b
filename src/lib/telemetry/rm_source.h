// SPDX-License-Identifier: MIT
/* A GPU that is open for telemetry, with its page and controls. Each call on it may hang. */
#pragma once

#include "lib/gpu/inventory.h"
#include "lib/rm/device.h"
#include "lib/telemetry/page.h"

/*
 * A vGPU guest refuses most of these fields' controls, and logs an error for each call (control.c).
 * The others tell of hardware that is the host's concern.
 */
#define HOST_ONLY_FIELDS                                          \
	(THROUGHPUT_FIELDS | FIELD(PCIE_REPLAYS) | REMAP_FIELDS | \
	 (RM_DECIDES_FIELDS & ~FABRIC_FIELDS & ~FABRIC_DETAILS))

struct rm_request {
	field_set fields;
	bool follows_processes; /* the firmware is to write each process's use into the page */
	const struct rm_start_watch *watch; /* may be NULL */
	unsigned labels; /* those that the caller will read */
};

struct rm_source {
	struct rm_request request;
	struct pci_address address;
	struct rm_device device;
	enum {
		MIG_OFF,
		MIG_ON,
		MIG_UNKNOWN
	} mig;
	bool is_vgpu_guest;

	struct rm_mapping page_mapping;
	struct page_map map;
	struct page_trial *trial; /* NULL unless the page's layout is still being proved */
	struct page page;
	struct rmt_error page_error; /* why there is no page, or only a part of one */
	/* Any thread may read these sections. Each is NULL if the page lacks it. */
	const uint8_t *_Atomic heap_section, *_Atomic process_section;
};

/* Opens the GPU and maps its page. A page that is unusable only sets `page_error`. */
enum rmt_status rm_source_open(struct rm_source *source, const struct gpu *gpu,
			       struct rm_request request, struct rmt_error *err);
void rm_source_close(struct rm_source *source);

/* Maps the page and has the firmware poll it. An unknown layout begins a trial. */
enum rmt_status page_open(struct rm_source *source, struct rmt_error *err);
void page_close(struct rm_source *source);
/*
 * Tries to prove the layout from the firmware's latest writes. Until then the fields are pending.
 */
void page_advance_trial(struct rm_source *source);
/* Repeats page_advance_trial() until no field is pending. */
void page_await_trial(struct rm_source *source);
/* Proves the layout anew, even a known one, and leaves the result in the map. */
void page_prove_anew(struct rm_source *source);

/* Returns the fields that controls_read() can give. */
field_set control_fields(void);
/* Returns the fields that one control gives together with this one. */
field_set controls_group_of(enum rmt_field field);
/* Returns the fields whose controls lock all GPUs on this driver, but not on every driver. */
field_set controls_locking_all_gpus(const struct abi *abi);
/*
 * Sets a value or a gap for these fields, and for others that the same controls give. A lost or
 * hung GPU shows in the reading's state, and `err` then says more.
 */
void controls_read(const struct rm_source *source, field_set fields, struct rmt_reading *reading,
		   struct rmt_error *err);
/* Measures PCIe throughput over about 20 ms, and reports failures as controls_read() does. */
void throughput_read(const struct rm_source *source, struct rmt_reading *reading,
		     struct rmt_error *err);
/* Sets PORT_FIELDS from sysfs. Call it only while the GPU is open, since it may wake the port. */
void port_read(struct pci_address gpu, struct rmt_reading *reading);
/* Reads the GPU's own clock, in nanoseconds. */
enum rmt_status timer_read(const struct rm_device *device, uint64_t *time, struct rmt_error *err);

/* Makes the cheapest call that shows that the GPU is there, and that locks no other GPU. */
enum rmt_status heartbeat_send(const struct rm_device *device, struct rmt_error *err);

/* One look at the 32-bit counters of bytes sent and received over PCIe. */
struct traffic_sample {
	int64_t began, ended;
	uint32_t bytes[2];
};

struct traffic {
	int64_t duration;
	uint64_t bytes[2];
	bool was_cleared;
};

/* Reads the counters once. */
enum rmt_status traffic_sample(const struct rm_device *device, struct traffic_sample *out,
			       struct rmt_error *err);
/* Adds what passed between two samples, unless a wrap or a reset may hide in it. */
void traffic_add(struct traffic *traffic, const struct traffic_sample *before,
		 const struct traffic_sample *after);
