// SPDX-License-Identifier: MIT
/*
 * The words that a channel runs. They are the same from Turing to Blackwell, and Ampere's headers
 * are the last to publish them all. They are looked up once, so that a submission needs no names.
 */
#pragma once

#include "lib/base/error.h"

enum subchannel {
	SUBCHANNEL_HOST = 0,
	SUBCHANNEL_COMPUTE = 1,
	SUBCHANNEL_COPY = 4,
};

enum method_mode {
	MODE_INCREMENT,
	MODE_SAME,
	MODE_ONCE, /* the first word goes to the method, and the rest to the next */
	MODE_IMMEDIATE, /* the header holds the value */
	MODE_NONE, /* the word is no method header */
};

struct bits {
	uint32_t mask;
	uint8_t shift;
};

struct encoding {
	struct bits opcode, count, subchannel, address;
	struct bits old_opcode, old_count, old_address;
	uint8_t opcodes[MODE_NONE], old_opcodes[MODE_SAME + 1];
	struct bits entry_high, entry_length;
	uint32_t set_object, semaphore_address, host_release;
	uint32_t copy_addresses, copy_length, copy_launch, plain_copy, pipelined_copy,
		physical_copy;
	uint32_t put_offset, doorbell_offset, error_status_offset, error_xid_offset;
};

struct method_header {
	enum method_mode mode;
	unsigned subchannel;
	uint32_t offset; /* in bytes */
	uint32_t count; /* of the words that follow */
	uint32_t immediate;
	bool is_old_form;
};

void encoding_look_up(struct encoding *encoding);

static inline uint32_t bits_get(struct bits bits, uint32_t word)
{
	return word >> bits.shift & bits.mask;
}

static inline uint32_t bits_put(struct bits bits, uint64_t value)
{
	return (uint32_t)(value & bits.mask) << bits.shift;
}

/* Returns a method header. For MODE_IMMEDIATE, `count` is the value itself. */
static inline uint32_t header_encode(const struct encoding *encoding, enum method_mode mode,
				     unsigned subchannel, uint32_t offset, uint32_t count)
{
	return bits_put(encoding->opcode, encoding->opcodes[mode]) |
	       bits_put(encoding->count, count) | bits_put(encoding->subchannel, subchannel) |
	       bits_put(encoding->address, offset / 4);
}

struct method_header header_decode(const struct encoding *encoding, uint32_t word);
/* The method that the header's word number `index` goes to. */
uint32_t header_offset_at(const struct encoding *encoding, const struct method_header *header,
			  uint32_t index);

enum {
	COPY_WORDS = 9
};

/* Writes the methods of one copy. Copies before the last may overlap in time; the last flushes. */
void copy_encode(const struct encoding *encoding, uint32_t words[COPY_WORDS], uint64_t to,
		 uint64_t from, uint32_t size, bool is_last);

/*
 * Refuses a pushbuffer that is empty, too long or cut off, and names the byte offset. One that
 * `will_run` must also make no copy by physical address.
 */
enum rmt_status pushbuffer_check(const struct encoding *encoding, const uint32_t *words,
				 size_t count, bool will_run, struct rmt_error *err);

/* Orders our writes as a device sees them, also through a write-combining mapping. */
static inline void full_fence(void)
{
#if defined(__x86_64__)
	__asm__ volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
	__asm__ volatile("dsb sy" ::: "memory");
#else
	__sync_synchronize();
#endif
}
