// SPDX-License-Identifier: MIT
#include "lib/objects/methods.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/rm/driver.h"

static struct bits bits_named(const char *name)
{
	const struct abi_bitfield *field = abi_bitfield(rm_newest_abi(), name);
	return (struct bits){ abi_bits_max(field), field->low };
}

static uint32_t constant(const char *name)
{
	return abi_const(rm_newest_abi(), name);
}

static uint32_t choice(const char *field, const char *value)
{
	return bits_put(bits_named(field), constant(value));
}

static uint32_t offset_in(const char *type, const char *member)
{
	const struct abi *abi = rm_newest_abi();
	size_t offset = 0;
	abi_member(abi_view(abi, abi_struct(abi, type), NULL), member, &offset);
	return offset;
}

void encoding_look_up(struct encoding *encoding)
{
	uint32_t linear = choice("NVC7B5_LAUNCH_DMA_SRC_MEMORY_LAYOUT",
				 "NVC7B5_LAUNCH_DMA_SRC_MEMORY_LAYOUT_PITCH") |
			  choice("NVC7B5_LAUNCH_DMA_DST_MEMORY_LAYOUT",
				 "NVC7B5_LAUNCH_DMA_DST_MEMORY_LAYOUT_PITCH");
	*encoding = (struct encoding){
		.opcode = bits_named("NVC56F_DMA_SEC_OP"),
		.count = bits_named("NVC56F_DMA_METHOD_COUNT"),
		.subchannel = bits_named("NVC56F_DMA_METHOD_SUBCHANNEL"),
		.address = bits_named("NVC56F_DMA_METHOD_ADDRESS"),
		.old_opcode = bits_named("NVC56F_DMA_TERT_OP"),
		.old_count = bits_named("NVC56F_DMA_METHOD_COUNT_OLD"),
		.old_address = bits_named("NVC56F_DMA_METHOD_ADDRESS_OLD"),
		.opcodes = { constant("NVC56F_DMA_SEC_OP_INC_METHOD"),
			     constant("NVC56F_DMA_SEC_OP_NON_INC_METHOD"),
			     constant("NVC56F_DMA_SEC_OP_ONE_INC"),
			     constant("NVC56F_DMA_SEC_OP_IMMD_DATA_METHOD") },
		.old_opcodes = { constant("NVC56F_DMA_SEC_OP_GRP0_USE_TERT"),
				 constant("NVC56F_DMA_SEC_OP_GRP2_USE_TERT") },
		.entry_high = bits_named("NVC56F_GP_ENTRY1_GET_HI"),
		.entry_length = bits_named("NVC56F_GP_ENTRY1_LENGTH"),
		.set_object = constant("NVC56F_SET_OBJECT"),
		.semaphore_address = constant("NVC56F_SEM_ADDR_LO"),
		.host_release = choice("NVC56F_SEM_EXECUTE_OPERATION",
				       "NVC56F_SEM_EXECUTE_OPERATION_RELEASE") |
				choice("NVC56F_SEM_EXECUTE_RELEASE_WFI",
				       "NVC56F_SEM_EXECUTE_RELEASE_WFI_EN") |
				choice("NVC56F_SEM_EXECUTE_PAYLOAD_SIZE",
				       "NVC56F_SEM_EXECUTE_PAYLOAD_SIZE_64BIT") |
				choice("NVC56F_SEM_EXECUTE_RELEASE_TIMESTAMP",
				       "NVC56F_SEM_EXECUTE_RELEASE_TIMESTAMP_EN"),
		.copy_addresses = constant("NVC7B5_OFFSET_IN_UPPER"),
		.copy_length = constant("NVC7B5_LINE_LENGTH_IN"),
		.copy_launch = constant("NVC7B5_LAUNCH_DMA"),
		.plain_copy = linear |
			      choice("NVC7B5_LAUNCH_DMA_DATA_TRANSFER_TYPE",
				     "NVC7B5_LAUNCH_DMA_DATA_TRANSFER_TYPE_NON_PIPELINED") |
			      choice("NVC7B5_LAUNCH_DMA_FLUSH_ENABLE",
				     "NVC7B5_LAUNCH_DMA_FLUSH_ENABLE_TRUE"),
		.pipelined_copy = linear | choice("NVC7B5_LAUNCH_DMA_DATA_TRANSFER_TYPE",
						  "NVC7B5_LAUNCH_DMA_DATA_TRANSFER_TYPE_PIPELINED"),
		.physical_copy =
			choice("NVC7B5_LAUNCH_DMA_SRC_TYPE",
			       "NVC7B5_LAUNCH_DMA_SRC_TYPE_PHYSICAL") |
			choice("NVC7B5_LAUNCH_DMA_DST_TYPE", "NVC7B5_LAUNCH_DMA_DST_TYPE_PHYSICAL"),
		.put_offset = offset_in("Nvc56fControl", "GPPut"),
		.doorbell_offset = constant("NVC361_NOTIFY_CHANNEL_PENDING"),
		.error_status_offset = offset_in("NvNotification", "status"),
		.error_xid_offset = offset_in("NvNotification", "info32"),
	};
}

void copy_encode(const struct encoding *encoding, uint32_t words[COPY_WORDS], uint64_t to,
		 uint64_t from, uint32_t size, bool is_last)
{
	const uint32_t encoded[COPY_WORDS] = {
		header_encode(encoding, MODE_INCREMENT, SUBCHANNEL_COPY, encoding->copy_addresses,
			      4),
		from >> 32,
		(uint32_t)from,
		to >> 32,
		(uint32_t)to,
		header_encode(encoding, MODE_INCREMENT, SUBCHANNEL_COPY, encoding->copy_length, 1),
		size,
		header_encode(encoding, MODE_INCREMENT, SUBCHANNEL_COPY, encoding->copy_launch, 1),
		is_last ? encoding->plain_copy : encoding->pipelined_copy,
	};
	memcpy(words, encoded, sizeof(encoded));
}

struct method_header header_decode(const struct encoding *encoding, uint32_t word)
{
	uint32_t opcode = bits_get(encoding->opcode, word);
	struct method_header header = { .subchannel = bits_get(encoding->subchannel, word) };
	for (header.mode = 0; header.mode < MODE_NONE; header.mode++) {
		header.is_old_form = header.mode < COUNT(encoding->old_opcodes) &&
				     opcode == encoding->old_opcodes[header.mode] &&
				     !bits_get(encoding->old_opcode, word);
		if (!header.is_old_form && opcode != encoding->opcodes[header.mode])
			continue;
		uint32_t count =
			bits_get(header.is_old_form ? encoding->old_count : encoding->count, word);
		header.offset =
			4 * bits_get(header.is_old_form ? encoding->old_address : encoding->address,
				     word);
		*(header.mode == MODE_IMMEDIATE ? &header.immediate : &header.count) = count;
		break;
	}
	return header;
}

uint32_t header_offset_at(const struct encoding *encoding, const struct method_header *header,
			  uint32_t index)
{
	uint32_t steps =
		header->mode == MODE_INCREMENT ? index : header->mode == MODE_ONCE && index;
	return 4 * ((header->offset / 4 + steps) & encoding->address.mask);
}

/* On any subchannel, since which of them reach a copy engine depends on the channel. */
static bool is_physical_copy(const struct encoding *encoding, const struct method_header *header,
			     const uint32_t *data, uint32_t *index)
{
	*index = 0;
	if (header->mode == MODE_IMMEDIATE)
		return header->offset == encoding->copy_launch &&
		       (header->immediate & encoding->physical_copy);
	for (uint32_t i = 0; i < header->count; i++) {
		*index = 1 + i;
		if ((data[i] & encoding->physical_copy) &&
		    header_offset_at(encoding, header, i) == encoding->copy_launch)
			return true;
	}
	return false;
}

enum rmt_status pushbuffer_check(const struct encoding *encoding, const uint32_t *words,
				 size_t count, bool will_run, struct rmt_error *err)
{
	if (!count)
		return fail(err, RMT_ERR_ARGUMENT, "offset 0: the pushbuffer is empty");
	if (count > RMT_MAX_PUSHBUFFER_WORDS)
		return fail(err, RMT_ERR_ARGUMENT, "offset %d: a pushbuffer has at most 1 MiB",
			    4 * RMT_MAX_PUSHBUFFER_WORDS);
	for (size_t at = 0; at < count;) {
		struct method_header header = header_decode(encoding, words[at]);
		uint32_t index = 0;
		if (header.count > count - at - 1)
			return fail(
				err, RMT_ERR_ARGUMENT,
				"offset %zu: the pushbuffer is cut off inside method 0x%x, which "
				"wants %u words but gets %zu",
				4 * at, header.offset, header.count, count - at - 1);
		if (will_run && is_physical_copy(encoding, &header, words + at + 1, &index))
			return fail(err, RMT_ERR_ARGUMENT,
				    "offset %zu: this LAUNCH_DMA copies by physical address, which "
				    "could overwrite anything; use mapped addresses",
				    4 * (at + index));
		at += 1 + header.count;
	}
	return RMT_OK;
}
