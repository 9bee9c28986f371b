// SPDX-License-Identifier: MIT
/* Parsing a fault's settings. A kind's usage line is also its grammar. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/value.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/fault.h"

#define LARGEST_PID 4194303

enum key_form {
	NUMBER,
	WORD,
	CODED, /* a word in which %XX is a byte */
	REST, /* takes all that is left, commas included */
	BARE, /* has no value */
};

static const struct {
	const char *name;
	enum key_form form;
	uint32_t min, max;
} keys[FAULT_KEYS] = {
	[KEY_GPU] = { "gpu", WORD },
	[KEY_CODE] = { "code", WORD },
	[KEY_MS] = { "ms", NUMBER, 1, 600000 },
	[KEY_CALL] = { "call", WORD },
	[KEY_N] = { "n", NUMBER, 1, UINT32_MAX },
	[KEY_MIB] = { "mib", NUMBER, 0, 1 << 20 },
	[KEY_COUNT] = { "count", NUMBER, 0, UINT32_MAX },
	[KEY_AGE] = { "age", NUMBER, 0, SIM_OLDEST_LINE_S },
	[KEY_KMSG_ONLY] = { "kmsg-only", BARE },
	[KEY_EVENT_ONLY] = { "event-only", BARE },
	[KEY_LATE] = { "late", BARE },
	[KEY_CORRECTED] = { "corrected", BARE },
	[KEY_SRAM] = { "sram", BARE },
	[KEY_SOFTWARE] = { "software", BARE },
	[KEY_GEN] = { "gen", NUMBER, 1, 6 },
	[KEY_WIDTH] = { "width", NUMBER, 1, 16 },
	[KEY_PERCENT] = { "percent", NUMBER, 0, 100 },
	[KEY_ACTION] = { "action", WORD },
	[KEY_CI] = { "ci", NUMBER, 0, 7 },
	[KEY_COMM] = { "comm", CODED },
	[KEY_TEXT] = { "text", REST },
	[KEY_PID] = { "pid", NUMBER, 1, LARGEST_PID },
	[KEY_UTIL] = { "util", NUMBER, 0, 100 },
	[KEY_CLIENTS] = { "clients", NUMBER, 1, 16 },
	[KEY_UID] = { "uid", NUMBER, 0, UINT32_MAX - 1 },
	[KEY_INSTANCE] = { "instance", NUMBER, 0, UINT32_MAX - 1 },
	[KEY_CGROUP] = { "cgroup", CODED },
	[KEY_GRAPHICS] = { "graphics", BARE },
	[KEY_MPS] = { "mps", BARE },
	[KEY_MPS_ONLY] = { "mps-only", BARE },
	[KEY_ARGS] = { "args", CODED },
	[KEY_ENV] = { "env", CODED },
	[KEY_FILE] = { "file", WORD },
	[KEY_RATE] = { "rate", NUMBER, 0, 100000 },
	[KEY_NAME] = { "name", REST },
	[KEY_SEED] = { "seed", NUMBER, 0, UINT32_MAX },
	[KEY_UNTIL_INIT] = { "until-init", BARE },
	[KEY_BEFORE] = { "before", WORD },
	[KEY_BYTES] = { "bytes", NUMBER, 8, 512 },
	[KEY_GROW] = { "grow", BARE },
	[KEY_SAME_SIZE] = { "same-size", BARE },
	[KEY_PROTECTED_PCIE] = { "protected-pcie", BARE },
	[KEY_USER] = { "user", BARE },
	[KEY_NO_LOG] = { "no-log", BARE },
	[KEY_TICKING] = { "ticking", BARE },
	[KEY_STATE] = { "state", WORD },
	[KEY_STATUS] = { "status", WORD },
	[KEY_DEGRADED] = { "degraded", BARE },
	[KEY_PENDING] = { "pending", BARE },
	[KEY_REPLAYS] = { "replays", BARE },
	[KEY_NONFATAL] = { "nonfatal", BARE },
	[KEY_FATAL] = { "fatal", BARE },
	[KEY_LINK] = { "link", NUMBER, 0, SIM_MAX_NVLINKS - 1 },
	[KEY_KIND] = { "kind", WORD },
	[KEY_ERROR] = { "error", WORD },
	[KEY_ECC] = { "ecc", WORD },
	[KEY_POWER_LIMIT] = { "power-limit", NUMBER, 1, 10000 },
	[KEY_VBIOS] = { "vbios", WORD },
	[KEY_NO_EFFECT] = { "no-effect", BARE },
};

/* Where the usage has the ':' or ',' before a key, or NULL. */
static const char *find_key(const char *usage, enum fault_key key)
{
	size_t length = strlen(keys[key].name);
	for (const char *at = strpbrk(usage, ":,"); at; at = strpbrk(at + 1, ":,"))
		if (text_starts_with(at + 1, keys[key].name) && strchr("=]", at[1 + length]))
			return at;
	return NULL;
}

int fault_number(const struct fault *fault, enum fault_key key, uint32_t min, uint32_t max,
		 uint32_t *out, struct rmt_error *err)
{
	uint64_t number = 0;
	if (parse_integer(fault->texts[key], &number, NULL) == RMT_OK && number >= min &&
	    number <= max) {
		*out = (uint32_t)number;
		return 0;
	}
	char shown[64];
	text_printable(shown, sizeof(shown), fault->texts[key]);
	return sim_fail(err, RMT_ERR_ARGUMENT,
			"a fault's %s must be a number from %u to %u, not '%s'", keys[key].name,
			min, max, shown);
}

int fault_choice(const struct fault *fault, enum fault_key key, const char *what,
		 const char *const *words, size_t count, unsigned *out, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = fault->texts[key] };
	char advice[256] = "";
	for (unsigned i = 0; i < count; i++) {
		if (!words[i])
			continue;
		if (strcmp(nearest.typed, words[i]) == 0) {
			*out = i;
			return 0;
		}
		text_nearest_offer(&nearest, words[i]);
		const char *joint = i + 1 < count ? ", " : " or ";
		text_append(advice, sizeof(advice), "%s%s", advice[0] ? joint : "give ", words[i]);
	}
	return sim_refuse_name(what, &nearest, advice, err);
}

static int parse_key(const char *name, const char *usage, enum fault_key *out,
		     struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (enum fault_key key = 0; key < FAULT_KEYS; key++) {
		if (!find_key(usage, key))
			continue;
		*out = key;
		if (strcmp(name, keys[key].name) == 0)
			return 0;
		text_nearest_offer(&nearest, keys[key].name);
	}
	char advice[256];
	text_format(advice, sizeof(advice), "write %s", usage);
	return sim_refuse_name("fault setting", &nearest, advice, err);
}

static int decode(const char *name, char *text, struct rmt_error *err)
{
	char *out = text;
	for (; *text; text++, out++) {
		*out = *text;
		if (*text != '%')
			continue;
		bool hex = isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
		*out = hex ? (char)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16) : '\0';
		if (!*out)
			return sim_fail(err, RMT_ERR_ARGUMENT,
					"in a fault's %s, '%%' starts a byte from %%01 to %%FF",
					name);
		text += 2;
	}
	*out = '\0';
	return 0;
}

/* Takes one setting off the front of `*rest`. */
static int parse_setting(char **rest, struct fault *fault, struct rmt_error *err)
{
	const char *usage = fault->kind->usage;
	bool has_value = (*rest)[strcspn(*rest, "=,")] == '=';
	const char *name = strsep(rest, "=,");
	enum fault_key key = KEY_GPU;
	if (parse_key(name, usage, &key, err) < 0)
		return -1;
	enum key_form form = keys[key].form;
	if (form == BARE && has_value)
		return sim_fail(err, RMT_ERR_ARGUMENT, "'%s' takes no value; write %s", name,
				usage);
	if (form != BARE && (!has_value || fault->texts[key]))
		return sim_fail(err, RMT_ERR_ARGUMENT, "'%s' needs one value; write %s", name,
				usage);
	char *value = form == BARE ? NULL : strsep(rest, form == REST ? "" : ",");
	fault->texts[key] = value ? value : name;
	if (form == CODED && value)
		return decode(name, value, err);
	if (form != NUMBER)
		return 0;
	return fault_number(fault, key, keys[key].min, keys[key].max, &fault->numbers[key], err);
}

static int choose_gpus(struct fault *fault, struct rmt_error *err)
{
	struct sim_machine *machine = fault->machine;
	uint32_t first = 0, count = machine->gpu_count;
	if (fault->texts[KEY_GPU] && strcmp(fault->texts[KEY_GPU], "all") != 0) {
		if (fault_number(fault, KEY_GPU, 0, count - 1, &first, err) < 0)
			return -1;
		count = 1;
	}
	fault->first_gpu = &machine->gpus[first];
	fault->end_gpu = fault->first_gpu + count;
	return 0;
}

int fault_parse_settings(char *rest, struct fault *fault, struct rmt_error *err)
{
	while (rest)
		if (parse_setting(&rest, fault, err) < 0)
			return -1;
	for (enum fault_key key = 0; key < FAULT_KEYS; key++) {
		const char *place = find_key(fault->kind->usage, key);
		if (place && place[-1] != '[' && !fault->texts[key])
			return sim_fail(err, RMT_ERR_ARGUMENT, "the fault lacks '%s'; write %s",
					keys[key].name, fault->kind->usage);
	}
	return choose_gpus(fault, err);
}
