// SPDX-License-Identifier: MIT
#include "lib/gpu/selector.h"

#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

/* Longer runs of digits can only be the start of a UUID. */
enum {
	MAX_INDEX_DIGITS = 4
};

static const char *uuid_digits(const char *text)
{
	size_t length = strlen(UUID_PREFIX);
	return strncasecmp(text, UUID_PREFIX, length) == 0 ? text + length : text;
}

static bool parse_item(struct selector_item *item)
{
	const char *text = item->text;
	const char *digits = uuid_digits(text);
	if (strlen(text) <= MAX_INDEX_DIGITS && parse_integer(text, &item->index, NULL) == RMT_OK)
		item->kind = SELECT_INDEX;
	else if (parse_pci_address(text, &item->address))
		item->kind = SELECT_ADDRESS;
	else if (*digits && *digits != '-' && !digits[strspn(digits, "0123456789abcdefABCDEF-")])
		item->kind = SELECT_UUID;
	else
		return false;
	return true;
}

enum rmt_status selector_parse(const char *text, struct selector *out, struct rmt_error *err)
{
	out->count = 0;
	for (const char *next = text;; next++) {
		if (out->count == COUNT(out->items))
			return fail(err, RMT_ERR_ARGUMENT, "a list names at most %zu GPUs",
				    COUNT(out->items));
		struct selector_item *item = &out->items[out->count++];
		size_t length = strcspn(next, ",");
		char word[sizeof(item->text)];
		text_format(word, sizeof(word), "%.*s", (int)MIN(length, sizeof(word)), next);
		text_copy(item->text, sizeof(item->text), text_trim(word));
		if (length >= sizeof(word) || !parse_item(item))
			return fail(err, RMT_ERR_ARGUMENT,
				    "'%s' names no GPU; use an index, a PCI address such as "
				    "0000:65:00.0, or a UUID",
				    item->text);
		next += length;
		if (!*next)
			return RMT_OK;
	}
}

bool selector_needs_uuids(const struct selector *selector)
{
	for (size_t i = 0; i < selector->count; i++)
		if (selector->items[i].kind == SELECT_UUID)
			return true;
	return false;
}

static bool matches(const struct selector_item *item, const struct gpu *gpu)
{
	const char *digits = uuid_digits(item->text);
	switch (item->kind) {
	case SELECT_INDEX:
		return gpu->index >= 0 && (uint64_t)gpu->index == item->index;
	case SELECT_ADDRESS:
		return compare_pci_addresses(item->address, gpu->address) == 0;
	default:
		return strncasecmp(uuid_digits(gpu->uuid), digits, strlen(digits)) == 0;
	}
}

static enum rmt_status not_found(const struct selector_item *item,
				 const struct inventory *inventory, struct rmt_error *err)
{
	for (size_t i = 0; item->kind == SELECT_UUID && i < inventory->count; i++) {
		const struct gpu *gpu = &inventory->gpus[i];
		/* It may well be the one, so a script must not take it for absent. */
		enum rmt_status status = gpu->state == RMT_STATE_HUNG	? RMT_ERR_TIMEOUT
					 : gpu->state == RMT_STATE_LOST ? RMT_ERR_GPU_LOST
									: RMT_ERR_NOT_FOUND;
		if (gpu->index >= 0 && !*gpu->uuid)
			return fail(err, status,
				    "no GPU is known as '%s', but %s, which is %s, has not told "
				    "its UUID; name it by index or PCI address",
				    item->text, gpu_title(gpu).text, rmt_state_name(gpu->state));
	}
	return fail(err, RMT_ERR_NOT_FOUND, "there is no GPU '%s'; see rmtool gpu list",
		    item->text);
}

enum rmt_status selector_apply(const struct selector *selector, const struct inventory *inventory,
			       uint32_t *chosen, struct rmt_error *err)
{
	*chosen = 0;
	for (size_t i = 0; i < selector->count; i++) {
		const struct selector_item *item = &selector->items[i];
		uint32_t here = 0;
		bool elsewhere = false;
		for (size_t position = 0; position < inventory->count; position++) {
			const struct gpu *gpu = &inventory->gpus[position];
			if (matches(item, gpu) && gpu->index >= 0)
				here |= BIT(position);
			else if (matches(item, gpu))
				elsewhere = true;
		}
		if (!here && elsewhere)
			return fail(err, RMT_ERR_NOT_FOUND,
				    "GPU '%s' has no device node here that may be opened; pass it "
				    "into this container, or ask for it in this job",
				    item->text);
		if (!here)
			return not_found(item, inventory, err);
		if (here & (here - 1))
			return fail(err, RMT_ERR_ARGUMENT,
				    "'%s' starts the UUIDs of %d GPUs; give more of it", item->text,
				    __builtin_popcount(here));
		*chosen |= here;
	}
	return RMT_OK;
}
