// SPDX-License-Identifier: MIT
#include "features/mig/profile_list.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

/* nvidia-smi's form of a name, and those of Kubernetes' resources. */
static char *skip_prefix(char *name)
{
	static const char *const prefixes[] = { "mig ", "mig-", "nvidia.com/mig-" };
	for (size_t i = 0; i < COUNT(prefixes); i++)
		if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return text_trim(name + strlen(prefixes[i]));
	return name;
}

static enum rmt_status parse_item(const char *text, size_t length, struct mig_wish *wish,
				  struct rmt_error *err)
{
	char buffer[sizeof(wish->typed)];
	uint64_t start = 0;
	if (length >= sizeof(buffer))
		return fail(err, RMT_ERR_ARGUMENT, "'%.*s...' is too long for a MIG profile",
			    text_cut_length(text, 24), text);
	text_format(buffer, sizeof(buffer), "%.*s", (int)length, text);
	text_plain_spaces(buffer);
	char *item = text_trim(buffer);
	if (!*item)
		return fail(err, RMT_ERR_ARGUMENT, "the list of MIG profiles has an empty item");
	text_copy(wish->typed, sizeof(wish->typed), item);
	char *colon = strchr(item, ':');
	if (colon)
		*colon = '\0';
	if (colon && (parse_integer(text_trim(colon + 1), &start, NULL) || start >= MIG_MAX_SLICES))
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%s' needs the number of a slice after its colon, as in 3g.20gb:4",
			    wish->typed);
	const char *name = skip_prefix(text_trim(item));
	if (!isdigit((unsigned char)*name) || strlen(name) >= sizeof(wish->name))
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%s' is no MIG profile; give a name such as 3g.20gb, or an id, from "
			    "rmtool mig profiles",
			    wish->typed);
	text_copy(wish->name, sizeof(wish->name), name);
	wish->start = colon ? (int)start : MIG_ANY_START;
	return RMT_OK;
}

enum rmt_status mig_parse_profiles(const char *text, struct mig_wishes *out, struct rmt_error *err)
{
	for (out->count = 0; text; out->count++) {
		size_t length = strcspn(text, ",");
		if (out->count == COUNT(out->items))
			return fail(
				err, RMT_ERR_ARGUMENT,
				"the list has more than %d MIG profiles, which no GPU has room for",
				MIG_MAX_WISHES);
		if (parse_item(text, length, &out->items[out->count], err))
			return RMT_ERR_ARGUMENT;
		text = text[length] ? text + length + 1 : NULL;
	}
	return RMT_OK;
}

/* Kubernetes writes 1g.10gb+me as 1g.10gb.me. */
static bool is_same_name(const char *typed, const char *name)
{
	for (; *typed && *name; typed++, name++)
		if (tolower((unsigned char)*typed) != tolower((unsigned char)*name) &&
		    !(*typed == '.' && *name == '+'))
			return false;
	return *typed == *name;
}

struct value_text mig_starts_text(const struct mig_profile *profile)
{
	struct value_text starts = { "" };
	FOR_EACH_BIT(start, profile->starts)
		text_append(starts.text, sizeof(starts.text), "%s%u", *starts.text ? "," : "",
			    start);
	return starts;
}

enum rmt_status mig_match_profile(const struct mig_wish *wish, const struct mig_profiles *profiles,
				  const struct mig_profile **out, struct rmt_error *err)
{
	char known[MIG_MAX_PROFILES * (MIG_NAME_SIZE + 16)] = "";
	uint64_t id = 0;
	bool is_id = parse_integer(wish->name, &id, NULL) == RMT_OK;
	for (size_t i = 0; i < profiles->count; i++) {
		const struct mig_profile *profile = &profiles->items[i];
		text_append(known, sizeof(known), "%s%s (%u)", i ? ", " : "", profile->name,
			    profile->id);
		if (is_id ? id != profile->id : !is_same_name(wish->name, profile->name))
			continue;
		*out = profile;
		if (wish->start == MIG_ANY_START || profile->placements_gap ||
		    (profile->starts & BIT(wish->start)))
			return RMT_OK;
		return fail(err, RMT_ERR_ARGUMENT, "%s cannot start at slice %d, only at %s",
			    profile->name, wish->start, mig_starts_text(profile).text);
	}
	return fail(err, RMT_ERR_ARGUMENT, "it has no MIG profile '%s'; it has %s", wish->name,
		    *known ? known : "none");
}
