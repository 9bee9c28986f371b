// SPDX-License-Identifier: MIT
#include "lib/base/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

typedef unsigned __int128 wide;

struct unit {
	const char *suffix;
	uint64_t scale;
};

/* Consumes digits and returns how many. A value past 64 bits stays past them. */
static size_t take_digits(const char **text, unsigned base, wide *value)
{
	size_t count = 0;
	*value = 0;
	for (;; (*text)++, count++) {
		int c = tolower((unsigned char)**text);
		if (base == 16 ? !isxdigit(c) : !isdigit(c))
			return count;
		if (*value <= UINT64_MAX)
			*value = *value * base + (unsigned)(isdigit(c) ? c - '0' : c - 'a' + 10);
	}
}

enum outcome {
	PARSED,
	MALFORMED,
	TOO_LARGE,
	FRACTIONAL
};

static enum outcome parse_scaled(const char *text, const struct unit *units, uint64_t *out)
{
	enum {
		MOST_DECIMALS = 18
	};
	wide whole = 0;
	wide fraction = 0;
	wide divisor = 1;
	bool hex = !strncasecmp(text, "0x", 2);
	text += hex ? 2 : 0;
	if (!take_digits(&text, hex ? 16 : 10, &whole))
		return MALFORMED;
	if (!hex && *text == '.') {
		text++;
		size_t decimals = take_digits(&text, 10, &fraction);
		if (!decimals || decimals > MOST_DECIMALS)
			return MALFORMED;
		while (decimals--)
			divisor *= 10;
	}
	if (text[0] == ' ' && text[1])
		text++;
	while (units->suffix && strcasecmp(units->suffix, text) != 0)
		units++;
	if (!units->suffix)
		return MALFORMED;
	if (units->scale == 1 && divisor > 1)
		return FRACTIONAL;
	if (whole > UINT64_MAX)
		return TOO_LARGE;
	wide total = whole * units->scale + fraction * units->scale / divisor;
	if (total > UINT64_MAX)
		return TOO_LARGE;
	*out = (uint64_t)total;
	return PARSED;
}

static enum rmt_status explain(enum outcome outcome, const char *text, const char *expected,
			       struct rmt_error *err)
{
	if (outcome == PARSED)
		return RMT_OK;
	if (outcome == TOO_LARGE)
		return fail(err, RMT_ERR_ARGUMENT, "'%.64s' is too large", text);
	return fail(err, RMT_ERR_ARGUMENT, "'%.64s' is not %s", text, expected);
}

enum rmt_status parse_integer(const char *text, uint64_t *out, struct rmt_error *err)
{
	static const struct unit none[] = { { "", 1 }, { 0 } };
	return explain(parse_scaled(text, none, out), text, "a whole number, such as 10 or 0x1f",
		       err);
}

enum rmt_status parse_size(const char *text, uint64_t *bytes, struct rmt_error *err)
{
	static const struct unit units[] = {
		{ "", 1 },	   { "b", 1 },	       { "k", KIB },   { "kb", KIB },
		{ "kib", KIB },	   { "m", MIB },       { "mb", MIB },  { "mib", MIB },
		{ "g", GIB },	   { "gb", GIB },      { "gib", GIB }, { "t", BIT(40) },
		{ "tb", BIT(40) }, { "tib", BIT(40) }, { 0 },
	};
	return explain(parse_scaled(text, units, bytes), text,
		       "a size, such as 4096, 512M or 1.5GiB", err);
}

enum rmt_status parse_duration(const char *text, int64_t *nanoseconds, struct rmt_error *err)
{
	static const struct unit units[] = {
		{ "", MILLISECOND }, { "us", MICROSECOND }, { "ms", MILLISECOND },
		{ "s", SECOND },     { "m", 60 * SECOND },  { "min", 60 * SECOND },
		{ "h", HOUR },	     { "d", DAY },	    { 0 },
	};
	uint64_t value = 0;
	enum outcome outcome = parse_scaled(text, units, &value);
	if (outcome == PARSED && value > 365 * DAY)
		outcome = TOO_LARGE;
	if (outcome == PARSED)
		*nanoseconds = (int64_t)value;
	return explain(outcome, text, "a time, such as 100ms, 1s or 5m", err);
}

enum rmt_status parse_power(const char *text, uint64_t *milliwatts, struct rmt_error *err)
{
	static const struct unit units[] = {
		{ "", 1000 },	   { "mw", 1 },	      { "w", 1000 }, { "watt", 1000 },
		{ "watts", 1000 }, { "kw", 1000000 }, { 0 },
	};
	return explain(parse_scaled(text, units, milliwatts), text,
		       "a power, such as 500W or 0.5kW", err);
}

enum rmt_status parse_frequency(const char *text, uint64_t *kilohertz, struct rmt_error *err)
{
	static const struct unit units[] = {
		{ "", 1000 }, { "mhz", 1000 }, { "ghz", 1000000 }, { 0 }
	};
	return explain(parse_scaled(text, units, kilohertz), text,
		       "a clock, such as 1200MHz or 1.2GHz", err);
}

struct value_text value_text_of(const char *format, ...)
{
	struct value_text out;
	va_list args;
	va_start(args, format);
	text_vformat(out.text, sizeof(out.text), format, args);
	va_end(args);
	return out;
}

struct value_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	if (bytes < KIB)
		return value_text_of("%" PRIu64 " B", bytes);
	size_t unit = 0;
	wide tenths = ((wide)bytes * 10 + KIB / 2) / KIB;
	while (tenths >= (wide)10 * KIB) {
		wide scale = (wide)KIB << (10 * ++unit);
		tenths = ((wide)bytes * 10 + scale / 2) / scale;
	}
	return value_text_of("%u.%u %s", (unsigned)(tenths / 10), (unsigned)(tenths % 10),
			     units[unit]);
}

struct value_text duration_text(int64_t nanoseconds)
{
	if (nanoseconds % SECOND == 0)
		return value_text_of("%" PRId64 " s", nanoseconds / SECOND);
	if (nanoseconds % MILLISECOND == 0)
		return value_text_of("%" PRId64 " ms", nanoseconds / MILLISECOND);
	return value_text_of("%" PRId64 " us", nanoseconds / MICROSECOND);
}

bool parse_pci_address(const char *text, struct pci_address *out)
{
	wide parts[3] = { 0 };
	wide function = 0;
	size_t count = 0;
	for (;;) {
		if (count == COUNT(parts) || !take_digits(&text, 16, &parts[count++]))
			return false;
		if (*text != ':')
			break;
		text++;
	}
	if (*text == '.') {
		text++;
		if (count < 2 || !take_digits(&text, 16, &function))
			return false;
	} else if (count != 3) {
		return false;
	}
	wide domain = count == 3 ? parts[0] : 0;
	if (*text || domain > UINT32_MAX || parts[count - 2] > 0xff || parts[count - 1] > 0x1f ||
	    function > 7)
		return false;
	*out = (struct pci_address){
		.domain = (uint32_t)domain,
		.bus = (uint8_t)parts[count - 2],
		.device = (uint8_t)parts[count - 1],
		.function = (uint8_t)function,
	};
	return true;
}

void format_pci_address(char out[PCI_ADDRESS_SIZE], struct pci_address address)
{
	text_format(out, PCI_ADDRESS_SIZE, "%04" PRIx32 ":%02x:%02x.%x", address.domain,
		    address.bus, address.device, address.function);
}

struct value_text pci_name(struct pci_address address)
{
	struct value_text name;
	format_pci_address(name.text, address);
	return name;
}

static uint64_t pci_rank(struct pci_address address)
{
	return (uint64_t)address.domain << 24 | (uint64_t)address.bus << 16 |
	       (uint64_t)address.device << 8 | address.function;
}

int compare_pci_addresses(struct pci_address a, struct pci_address b)
{
	return compare_numbers(pci_rank(a), pci_rank(b));
}
