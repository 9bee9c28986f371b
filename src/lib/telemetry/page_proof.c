// SPDX-License-Identifier: MIT
/*
 * Proves where a page keeps each section.
 *
 * A section fits a place if it has a stamp at its start, none inside, values that a GPU can have,
 * and the value that a control gives where there is one. NVIDIA changes the layout by adding and
 * resizing sections, so the page is explained as the known layout with the fewest such changes.
 * A section is proved if every such explanation has it unchanged, and in the same place.
 */
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/page.h"

enum {
	WORD = sizeof(uint64_t),
	FEWEST_STAMPS = 3, /* of a round; a GPU has clocks, load and a temperature at least */
	MAX_CANDIDATES = 256,
	TEMPERATURE_SLACK = 2,
	MAX_TIMES_THE_LIMIT = 4, /* an instant's power can be far above it */
	MAX_CHANGES = 3, /* a page that needs more is not of this family */
	NOWHERE = -1,
	DISPUTED = -2,
};

/* The kernel's sections count their writes from here, instead of stamping the time. */
#define FIRST_COUNT UINT64_C(0xff00000000000000)
#define TIME_SINCE_1970 (UINT64_C(1) << 60)

/* How an explanation gets from one word of the page to a later one. */
enum step {
	KEEP, /* over the next section, as the layout has it */
	RESIZE, /* over the next section, whose inside is then unknown */
	INSERT, /* over a section that the layout lacks */
	STEP_COUNT
};

/* Where an explanation stands: at a word of the page, with so many sections behind it. */
struct position {
	uint8_t changes_left; /* the fewest that explain the rest */
	bool is_reached; /* by a best explanation */
};

struct proof {
	struct page_map *map;
	const struct page_evidence *evidence;
	struct page_layout layout; /* as it stands in the table */
	const struct page_place *heap, *clocks, *clock_events, *process_use, *pcie; /* or NULL */
	size_t word_count;
	struct position *positions;
	int offsets[PAGE_MAX_PLACES]; /* or NOWHERE, or DISPUTED */
};

/*
 * Nothing public names the stamps' clock. A time since 1970 is larger than any pair of readings, so
 * an old stamp is still plain to see. A time since some start is not, and has to be close.
 */
bool page_is_stamp(uint64_t word, uint64_t known)
{
	uint64_t distance = MAX(word, known) - MIN(word, known);
	return distance <= known / 16 && (known >= TIME_SINCE_1970 || distance <= 10 * SECOND);
}

/* The clocks' own place goes before a majority, which the times throttled could make up. */
uint64_t page_find_stamp(const struct page_map *map, const uint64_t *before, const uint64_t *after,
			 uint64_t gpu_time)
{
	/* The heap's bytes come before the clocks, and can look like the time since a start. */
	size_t first = page_map_named(map, "clkPublicDomainInfos")->home / WORD;
	uint64_t candidates[MAX_CANDIDATES];
	size_t count = 0;
	for (size_t i = first; i < map->size / WORD && count < COUNT(candidates); i++) {
		bool is_recent = after[i] <= gpu_time && gpu_time - after[i] <= PAGE_RECENT;
		if (after[i] && after[i] < FIRST_COUNT && (after[i] != before[i] || is_recent))
			candidates[count++] = after[i];
	}
	uint64_t best = 0;
	size_t most = FEWEST_STAMPS - 1;
	for (size_t i = 0; i < count; i++) {
		size_t near = 0;
		for (size_t j = 0; j < count; j++)
			near += page_is_stamp(candidates[j], candidates[i]);
		if (near >= FEWEST_STAMPS && candidates[i] == after[first])
			return candidates[i];
		if (near > most) {
			most = near;
			best = candidates[i];
		}
	}
	return best;
}

static bool is_stamp(const struct proof *proof, uint64_t word)
{
	return page_is_stamp(word, proof->evidence->stamp);
}

static bool is_count(uint64_t word)
{
	return word >= FIRST_COUNT && word != UINT64_MAX;
}

static const uint8_t *bytes_at(const struct proof *proof, size_t offset)
{
	return (const uint8_t *)proof->evidence->words + offset;
}

/* PAGE_NO_VALUE if the section does not give this field. */
static int64_t value_at(const struct proof *proof, const struct page_place *place, size_t offset,
			enum rmt_field field)
{
	for (size_t i = 0; i < proof->layout.slot_count; i++) {
		const struct page_slot *known = &proof->layout.slots[i];
		if (known->field != field || page_map_at(proof->map, known->offset) != place)
			continue;
		struct page_slot slot = *known;
		slot.offset -= place->home;
		for (size_t j = 0; j < known->other_count; j++)
			slot.others[j] = known->others[j] - place->home;
		return page_decode(bytes_at(proof, offset), &slot);
	}
	return PAGE_NO_VALUE;
}

/* The link's present speed is left out, since it changes with the load. */
static bool has_the_pcie_word(const struct proof *proof, size_t offset)
{
	const struct abi *abi = proof->map->abi;
	uint32_t word = 0;
	size_t index = abi_const(abi, "RUSD_BUS_DATA_PCIE_GEN_INFO");
	memcpy(&word, bytes_at(proof, offset + WORD + index * sizeof(word)), sizeof(word));
	uint32_t speed = abi_bits_put(abi, "NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_CURR_LEVEL", ~0U);
	return !((word ^ proof->evidence->pcie_word) & ~speed);
}

static bool has_possible_values(const struct proof *proof, const struct page_place *place,
				size_t offset)
{
	static const struct {
		enum rmt_field field;
		int64_t least, most;
	} ranges[] = {
#define FROM_PAGE(...) __VA_ARGS__
#define ROW(field, name, least, most) { field, least, most },
#include "lib/telemetry/field_table.h"
	};
	for (size_t i = 0; i < COUNT(ranges); i++) {
		int64_t value = value_at(proof, place, offset, ranges[i].field);
		if (value != PAGE_NO_VALUE && (value < ranges[i].least || value > ranges[i].most))
			return false;
	}
	int64_t celsius = value_at(proof, place, offset, RMT_TEMPERATURE_C);
	if (celsius != PAGE_NO_VALUE && proof->evidence->has_temperature)
		return llabs(celsius - proof->evidence->temperature_c) <= TEMPERATURE_SLACK;
	if (proof->pcie && proof->evidence->has_pcie_word &&
	    has_the_pcie_word(proof, offset) != (place == proof->pcie))
		return false;
	/* A lone word there is some other section's, such as a temperature. */
	return value_at(proof, place, offset, RMT_POWER_LIMIT_REQUESTED_MW) == PAGE_NO_VALUE ||
	       value_at(proof, place, offset, RMT_POWER_LIMIT_MW) != PAGE_NO_VALUE;
}

static bool starts_a_section(const struct proof *proof, uint64_t word)
{
	return is_stamp(proof, word) || is_count(word);
}

/* A section that starts here ends by the next stamp; one without a stamp, by the next data. */
static size_t end_of_data(const struct proof *proof, size_t start)
{
	const uint64_t *words = proof->evidence->words;
	size_t end = start + 1;
	while (end < proof->word_count &&
	       (words[start] ? !starts_a_section(proof, words[end]) : !words[end]))
		end++;
	return end;
}

/* The word before which this section must end if it starts at `start`; `start` if it cannot. */
static size_t farthest_end(const struct proof *proof, const struct page_place *place, size_t start)
{
	uint64_t stamp = proof->evidence->words[start];
	/* The kernel writes the sections up to the heap's, and may write those before the clocks.
	 */
	bool may_count = place < proof->clocks;
	bool may_stamp = place > proof->heap;
	if (stamp && !(may_count && is_count(stamp)) && !(may_stamp && is_stamp(proof, stamp)))
		return start;
	/* These two hold times that look like stamps, and 615 fills the first without stamping it.
	 */
	if (place == proof->clock_events || (stamp && place == proof->process_use))
		return proof->word_count;
	return end_of_data(proof, start);
}

/* With any padding that follows it. */
static size_t words_of(const struct proof *proof, size_t section)
{
	const struct page_map *map = proof->map;
	size_t end = section + 1 < map->count ? map->places[section + 1].home : proof->layout.size;
	return (end - map->places[section].home) / WORD;
}

static bool fits(const struct proof *proof, size_t section, size_t start)
{
	const struct page_place *place = &proof->map->places[section];
	if (start + words_of(proof, section) > proof->word_count)
		return false;
	/* Its bytes may look like stamps, and are held against a control later. */
	if (place == proof->heap && is_count(proof->evidence->words[start]))
		return true;
	if (start + place->size / WORD > farthest_end(proof, place, start))
		return false;
	return !proof->evidence->words[start] || has_possible_values(proof, place, start * WORD);
}

static struct position *position_at(const struct proof *proof, size_t section, size_t word)
{
	return &proof->positions[section * (proof->word_count + 1) + word];
}

/* The words at which a step can end. There are none if `first` is beyond `last`. */
struct reach {
	size_t section, first, last;
};

static struct reach reach_of(const struct proof *proof, enum step step, size_t section, size_t word)
{
	const struct reach none = { section, 1, 0 };
	if (word == proof->word_count || (step != INSERT && section == proof->map->count))
		return none;
	if (step == KEEP) {
		size_t end = word + words_of(proof, section);
		return fits(proof, section, word) ? (struct reach){ section + 1, end, end } : none;
	}
	if (step == RESIZE)
		return (struct reach){ section + 1, word + 2,
				       farthest_end(proof, &proof->map->places[section], word) };
	uint64_t stamp = proof->evidence->words[word];
	if (stamp && !starts_a_section(proof, stamp))
		return none;
	return (struct reach){ section, word + (stamp ? 1 : 2), end_of_data(proof, word) };
}

static void count_changes(const struct proof *proof, size_t section, size_t word)
{
	unsigned fewest = section == proof->map->count && word == proof->word_count ? 0 : UINT8_MAX;
	for (enum step step = 0; step < STEP_COUNT; step++) {
		struct reach reach = reach_of(proof, step, section, word);
		for (size_t end = reach.first; end <= reach.last; end++)
			fewest = MIN(fewest, position_at(proof, reach.section, end)->changes_left +
						     (step == KEEP ? 0U : 1U));
	}
	position_at(proof, section, word)->changes_left = fewest;
}

/* Takes each step from here that belongs to a best explanation. */
static void follow_best_steps(struct proof *proof, size_t section, size_t word)
{
	unsigned left = position_at(proof, section, word)->changes_left;
	for (enum step step = 0; step < STEP_COUNT; step++) {
		struct reach reach = reach_of(proof, step, section, word);
		for (size_t end = reach.first; end <= reach.last; end++) {
			struct position *next = position_at(proof, reach.section, end);
			if (next->changes_left + (step == KEEP ? 0U : 1U) != left)
				continue;
			next->is_reached = true;
			if (step == INSERT)
				continue;
			int *offset = &proof->offsets[section];
			*offset =
				step == KEEP && *offset == NOWHERE ? (int)(word * WORD) : DISPUTED;
		}
	}
}

/* Returns the fewest changes that explain the page. */
static unsigned explain(struct proof *proof)
{
	size_t sections = proof->map->count;
	proof->positions =
		calloc((sections + 1) * (proof->word_count + 1), sizeof(struct position));
	if (!proof->positions || proof->map->places[0].home >= proof->map->size) {
		free(proof->positions);
		return UINT8_MAX;
	}
	for (size_t section = sections + 1; section-- > 0;)
		for (size_t word = proof->word_count + 1; word-- > 0;)
			count_changes(proof, section, word);
	struct position *start = position_at(proof, 0, proof->map->places[0].home / WORD);
	unsigned changes = start->changes_left;
	start->is_reached = changes <= MAX_CHANGES;
	for (size_t section = 0; section < sections; section++)
		for (size_t word = 0; word < proof->word_count; word++)
			if (position_at(proof, section, word)->is_reached)
				follow_best_steps(proof, section, word);
	free(proof->positions);
	return changes;
}

static const struct page_place *place_of(const struct proof *proof, enum rmt_field field)
{
	for (size_t i = 0; i < proof->layout.slot_count; i++)
		if (proof->layout.slots[i].field == field)
			return page_map_at(proof->map, proof->layout.slots[i].offset);
	return NULL;
}

/* The only section that has the control's temperature is proved, whatever lies around it. */
static void find_temperature(struct proof *proof)
{
	const struct page_place *place = place_of(proof, RMT_TEMPERATURE_C);
	size_t section = place ? place - proof->map->places : 0;
	size_t matches = 0;
	int offset = NOWHERE;
	for (size_t word = 0; place && word < proof->word_count; word++) {
		if (proof->evidence->words[word] && fits(proof, section, word)) {
			offset = (int)(word * WORD);
			matches++;
		}
	}
	if (matches == 1 && proof->offsets[section] < 0)
		proof->offsets[section] = offset;
}

static int64_t claimed_value(const struct proof *proof, enum rmt_field field)
{
	const struct page_place *place = place_of(proof, field);
	int offset = place ? proof->offsets[place - proof->map->places] : NOWHERE;
	return offset < 0 ? PAGE_NO_VALUE : value_at(proof, place, offset, field);
}

static void hold_power_to_its_limit(struct proof *proof)
{
	int64_t limit = claimed_value(proof, RMT_POWER_LIMIT_MW);
	FOR_EACH_FIELD(field, FIELDS(POWER_AVERAGE_MW, POWER_INSTANT_MW)) {
		if (limit > 0 && claimed_value(proof, field) > MAX_TIMES_THE_LIMIT * limit)
			proof->offsets[place_of(proof, field) - proof->map->places] = DISPUTED;
	}
}

static void begin(struct proof *proof, struct page_map *map, const struct page_evidence *evidence)
{
	struct page_map assumed;
	*proof = (struct proof){ map, evidence, .word_count = map->size / WORD };
	proof->heap = page_map_named(map, "pmaMemoryInfo");
	proof->clocks = page_map_named(map, "clkPublicDomainInfos");
	proof->clock_events = page_map_named(map, "clkThrottleInfo");
	proof->process_use = page_map_named(map, "procUtil");
	proof->pcie = page_map_named(map, "pciBusData");
	page_map_assume(map->abi, &assumed);
	page_layout_find(&assumed, ALL_FIELDS, &proof->layout);
	for (size_t i = 0; i < COUNT(proof->offsets); i++)
		proof->offsets[i] = NOWHERE;
}

/* Returns whether every section is proved. */
static bool conclude(struct proof *proof)
{
	struct page_map *map = proof->map;
	hold_power_to_its_limit(proof);
	for (size_t i = 0; i < map->count; i++) {
		map->places[i].is_found = proof->offsets[i] >= 0;
		map->places[i].offset = MAX(proof->offsets[i], 0);
	}
	return page_map_count_found(map) == map->count;
}

bool page_map_confirm(struct page_map *map, const struct page_evidence *evidence)
{
	struct proof proof;
	begin(&proof, map, evidence);
	/* A blank section fits anywhere, and this one lies behind all power readings. */
	if (!evidence->is_round_over && !(map->size == proof.layout.size && proof.pcie &&
					  evidence->words[proof.pcie->home / WORD]))
		return false;
	for (size_t i = 0; map->size == proof.layout.size && i < map->count; i++)
		if (fits(&proof, i, map->places[i].home / WORD))
			proof.offsets[i] = map->places[i].home;
	return conclude(&proof);
}

static unsigned prove(struct page_map *map, const struct page_evidence *evidence)
{
	struct proof proof;
	begin(&proof, map, evidence);
	unsigned changes = explain(&proof);
	if (evidence->has_temperature)
		find_temperature(&proof);
	conclude(&proof);
	return changes;
}

void page_map_prove(struct page_map *map, const struct page_evidence *evidence)
{
	struct page_map basis;
	unsigned changes = prove(map, evidence);
	/* If the inference is wrong, the layout that it was made from is nearer to the truth. */
	if (page_map_take_basis(map, &basis) && prove(&basis, evidence) < changes)
		*map = basis;
}
