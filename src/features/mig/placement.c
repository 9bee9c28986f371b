// SPDX-License-Identifier: MIT
#include "features/mig/placement.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

struct search {
	const struct mig_level *level;
	const struct mig_wish *wishes;
	size_t count;
	const struct mig_profile *profiles[MIG_MAX_WISHES];
	unsigned starts[MIG_MAX_WISHES], best_starts[MIG_MAX_WISHES];
	int best_room; /* -1 until a way is found */
};

static uint64_t slices_of(unsigned start, unsigned size)
{
	return start < MIG_MAX_SLICES ? (BIT(MIN(size, MIG_MAX_SLICES)) - 1) << start : 0;
}

/* Counts the placements that are still free, each weighted by its profile's compute slices. */
static int room_left(const struct mig_profiles *profiles, uint64_t taken)
{
	int room = 0;
	for (const struct mig_profile *profile = profiles->items;
	     profile < profiles->items + profiles->count; profile++)
		FOR_EACH_BIT(start, profile->starts)
			room += taken & slices_of(start, profile->size) ? 0 : (int)profile->slices;
	return room;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each wish */
static void try_starts(struct search *search, size_t next, uint64_t taken)
{
	if (next == search->count) {
		int room = room_left(&search->level->profiles, taken);
		if (room > search->best_room)
			memcpy(search->best_starts, search->starts, sizeof(search->starts));
		search->best_room = MAX(room, search->best_room);
		return;
	}
	const struct mig_profile *profile = search->profiles[next];
	int wished = search->wishes[next].start;
	FOR_EACH_BIT(start, wished == MIG_ANY_START ? profile->starts : BIT(wished)) {
		uint64_t slices = slices_of(start, MAX(profile->size, 1));
		search->starts[next] = start;
		if (!(taken & slices))
			try_starts(search, next + 1, taken | slices);
	}
}

static bool is_within(const struct nvml_engines *used, const struct nvml_engines *all)
{
	return used->decoders <= all->decoders && used->encoders <= all->encoders &&
	       used->jpeg_decoders <= all->jpeg_decoders && used->ofa_engines <= all->ofa_engines;
}

static void add_media_engines(struct nvml_engines *sum, const struct mig_profile *profile)
{
	sum->decoders += profile->engines.decoders;
	sum->encoders += profile->engines.encoders;
	sum->jpeg_decoders += profile->engines.jpeg_decoders;
	sum->ofa_engines += profile->engines.ofa_engines;
}

/* GPU instances divide the media engines, so two +me profiles can clash where their slices fit. */
static bool has_media_engines(const struct search *search)
{
	const struct mig_level *level = search->level;
	const struct mig_profile *whole = mig_default_profile(&level->profiles);
	struct nvml_engines used = { 0 };
	/* Compute instances, which have no memory of their own, share all engines. */
	if (!whole || !whole->memory_bytes)
		return true;
	for (size_t i = 0; i < level->count; i++)
		add_media_engines(
			&used, mig_profile_by_id(&level->profiles, level->instances[i].profile_id));
	for (size_t i = 0; i < search->count; i++)
		add_media_engines(&used, search->profiles[i]);
	return is_within(&used, &whole->engines);
}

static enum rmt_status refuse(const struct mig_level *level, const char *cause,
			      struct rmt_error *err)
{
	char present[MAX_MIG_DEVICES * (MIG_NAME_SIZE + 16)] = "";
	for (size_t i = 0; i < level->count; i++)
		text_append(present, sizeof(present), "%s %s at %u", i ? "," : " beside",
			    level->instances[i].profile, level->instances[i].placement.start);
	return fail_with_code(err, RMT_ERR_FAILED, NVML_NO_RESOURCES,
			      "%s%s; rmtool mig profiles shows what is free", cause, present);
}

static enum rmt_status check_counts(const struct search *search, struct rmt_error *err)
{
	for (size_t i = 0; i < search->count; i++) {
		const struct mig_profile *profile = search->profiles[i];
		unsigned room = profile->free_gap ? profile->total : profile->free;
		unsigned wanted = 0;
		for (size_t j = 0; j < search->count; j++)
			wanted += search->profiles[j] == profile;
		if (profile->placements_gap)
			return fail(err,
				    profile->placements_gap == RMT_GAP_NO_PERMISSION
					    ? RMT_ERR_NO_PERMISSION
					    : RMT_ERR_FAILED,
				    "NVML does not tell where %s may be placed (%s)", profile->name,
				    rmt_gap_name(profile->placements_gap));
		if (wanted > room)
			return refuse(search->level,
				      room ? formatted("it has room for only %u of %s", room,
						       profile->name)
						      .text
					   : formatted("it has no room for %s", profile->name).text,
				      err);
	}
	return RMT_OK;
}

enum rmt_status mig_place(const struct mig_level *level, const struct mig_wishes *wishes,
			  struct mig_instance out[MIG_MAX_WISHES], struct rmt_error *err)
{
	struct search search = { level, wishes->items, wishes->count, .best_room = -1 };
	uint64_t taken = 0;
	for (size_t i = 0; i < search.count; i++)
		if (mig_match_profile(&wishes->items[i], &level->profiles, &search.profiles[i],
				      err))
			return RMT_ERR_ARGUMENT;
	enum rmt_status status = check_counts(&search, err);
	if (status)
		return status;
	for (size_t i = 0; i < level->count; i++)
		taken |= slices_of(level->instances[i].placement.start,
				   level->instances[i].placement.size);
	try_starts(&search, 0, taken);
	if (search.best_room < 0)
		return refuse(level, "these profiles do not fit together", err);
	if (!has_media_engines(&search))
		return refuse(level, "it has too few media engines for these profiles", err);
	for (size_t i = 0; i < search.count; i++) {
		const struct mig_profile *profile = search.profiles[i];
		out[i] = (struct mig_instance){ NO_MIG_INSTANCE, profile->id,
						.placement = { search.best_starts[i],
							       profile->size } };
		text_copy(out[i].profile, sizeof(out[i].profile), profile->name);
	}
	return RMT_OK;
}
