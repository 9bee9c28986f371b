// SPDX-License-Identifier: MIT
/* Memory, and its mappings for the GPU and the CPU. */
#pragma once

#include "lib/base/util.h"
#include "lib/objects/context.h"

#define SMALL_PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

struct rmt_memory {
	struct rmt_context *context;
	uint32_t handle;
	enum rmt_memory_type type;
	uint64_t size, allocated_size, page_size;
	int numa_node;
	bool is_pinned;
	bool may_have_data; /* it was written, or mapped for the CPU or the GPU */
	bool is_for_a_channel; /* the caller never sees it */
	bool is_read_only; /* for the GPU; set it before mapping */
	struct rmt_reservation *reservation;
	struct index_entry by_handle;

	uint32_t virtual_handle; /* of the addresses that it is mapped at; 0 while unmapped */
	uint64_t gpu_address, mapped_size, mapped_page_size;
	struct index_entry by_address;
	struct rm_mapping window; /* the whole of it, from memory_open_window() */
};

/* As rmt_memory_alloc(), but it is not listed among the caller's. */
enum rmt_status memory_create(struct rmt_context *context, enum rmt_memory_type type, uint64_t size,
			      bool is_for_a_channel, struct rmt_memory **out,
			      struct rmt_error *err);
/* Frees memory, even if it is pinned or in use. Accepts NULL. */
void memory_destroy(struct rmt_memory *memory);
/*
 * RMT_ERR_BUSY, with the reason, if the memory cannot be freed. Channels of `except` do not count.
 */
enum rmt_status memory_check_unused(const struct rmt_memory *memory,
				    const struct rmt_reservation *except, struct rmt_error *err);
enum rmt_status memory_check_range(const struct rmt_memory *memory, uint64_t offset, size_t size,
				   struct rmt_error *err);
/* Maps the whole memory for the CPU as `window`, until the memory is freed. */
enum rmt_status memory_open_window(struct rmt_memory *memory, struct rmt_error *err);
enum rmt_status memory_erase(struct rmt_memory *memory, struct rmt_error *err);
/* Asks RM whether the memory lies where its type says. */
enum rmt_status memory_is_resident(const struct rmt_memory *memory, bool *resident,
				   struct rmt_error *err);

enum rmt_status mapping_remove(struct rmt_memory *memory, struct rmt_error *err);

/* What the page tables say about a mapping's first page. */
struct page_entry {
	bool is_valid, is_read_only;
	const char *aperture;
	uint64_t page_size, kind;
};

enum rmt_status mapping_read_entry(const struct rmt_memory *memory, struct page_entry *entry,
				   struct rmt_error *err);
/* Finds the physical address of the page table that maps the memory's first page. */
enum rmt_status mapping_find_table(const struct rmt_memory *memory, uint64_t *address,
				   struct rmt_error *err);
