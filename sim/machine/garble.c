// SPDX-License-Identifier: MIT
/* The `garble` fault: replies that no sane driver gives. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/garble.h"
#include "sim/machine/scramble.h"

enum damage {
	ALL_ONES,
	ALL_ZEROS,
	RANDOM_BYTES,
	NO_TERMINATORS,
	ODD_NUMBERS,
	ONE_ODD_NUMBER,
	DAMAGES
};

static uint64_t roll(uint64_t *dice)
{
	return *dice = sim_scramble(*dice);
}

/* Just past the usual sizes of arrays, and at the ends of the types. */
static uint32_t odd_number(uint64_t *dice)
{
	static const uint32_t numbers[] = { 0,
					    1,
					    9,
					    33,
					    65,
					    129,
					    257,
					    1025,
					    4097,
					    65536,
					    INT32_MAX,
					    UINT32_C(1) << 31,
					    UINT32_MAX - 1,
					    UINT32_MAX };
	return numbers[roll(dice) % COUNT(numbers)];
}

/* Most of a reply is unused room, so only words that hold something are changed, and the first. */
static void put_odd_numbers(uint8_t *bytes, size_t size, bool only_one, uint64_t *dice)
{
	uint8_t *chosen = NULL;
	size_t candidates = 0;
	uint32_t word = 0;
	for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		if (!word && at >= 4 * sizeof(word))
			continue;
		if (roll(dice) % ++candidates == 0)
			chosen = bytes + at;
		if (!only_one && roll(dice) % 3 == 0)
			memcpy(bytes + at, &(uint32_t){ odd_number(dice) }, sizeof(word));
	}
	if (chosen)
		memcpy(chosen, &(uint32_t){ odd_number(dice) }, sizeof(word));
}

void sim_garble(struct sim_machine *machine, void *reply, size_t size)
{
	struct sim_faults *faults = &machine->faults;
	uint8_t *bytes = reply;
	if (!faults->garble_percent || !size)
		return;
	uint64_t dice = faults->garble_position++;
	if (roll(&dice) % 100 >= faults->garble_percent)
		return;
	enum damage damage = roll(&dice) % DAMAGES;
	if (damage >= ODD_NUMBERS)
		put_odd_numbers(bytes, size, damage == ONE_ODD_NUMBER, &dice);
	else if (damage <= ALL_ZEROS)
		memset(bytes, damage == ALL_ONES ? 0xff : 0, size);
	for (size_t i = 0; damage == RANDOM_BYTES && i < size; i++)
		bytes[i] = (uint8_t)roll(&dice);
	for (size_t i = 0; damage == NO_TERMINATORS && i < size; i++)
		bytes[i] = bytes[i] ? bytes[i] : 'A';
}
