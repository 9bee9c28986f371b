// SPDX-License-Identifier: MIT
/* What people type: text files, values, selectors, scripts, policies and encoder profiles. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/smi/smi_options.h"
#include "features/policy/rules.h"
#include "features/settings/values.h"
#include "fuzz.h"
#include "lib/base/input_file.h"
#include "lib/base/text.h"
#include "lib/base/text_decoder.h"
#include "lib/base/util.h"
#include "lib/gpu/encoder_profile.h"
#include "lib/gpu/selector.h"
#include "programs/serve/http/address.h"

static void check_numbers(const char *text)
{
	struct rmt_error err;
	char spelled[64];
	uint64_t number = 0, again = 0;
	int64_t time = 0, time_again = 0;
	uint32_t rate = 0;
	if (succeeded(parse_integer(text, &number, &err), &err)) {
		require(number == strtoull(text, NULL, strpbrk(text, "xX") ? 16 : 10));
		require(parse_size(text, &again, NULL) == RMT_OK && again == number);
	}
	/* A size is shown to a tenth of its unit, and none is typed in units above TiB. */
	if (succeeded(parse_size(text, &number, &err), &err) && number < BIT(49)) {
		text_copy(spelled, sizeof(spelled), size_text(number).text);
		require(parse_size(spelled, &again, NULL) == RMT_OK);
		require(MAX(again, number) - MIN(again, number) <= number / 19);
	}
	if (succeeded(parse_duration(text, &time, &err), &err)) {
		text_copy(spelled, sizeof(spelled), duration_text(time).text);
		require(parse_duration(spelled, &time_again, NULL) == RMT_OK);
		require(time_again == time - time % 1000);
	}
	if (succeeded(parse_bit_rate(text, &rate, &err), &err))
		require(rate >= 1000);
}

static void check_addresses(const char *text)
{
	struct rmt_error err;
	struct pci_address address, again;
	struct listen_address listen;
	char spelled[PCI_ADDRESS_SIZE];
	if (parse_pci_address(text, &address)) {
		format_pci_address(spelled, address);
		require(parse_pci_address(spelled, &again) &&
			!compare_pci_addresses(address, again));
	}
	bool is_loopback = host_header_is_loopback(text);
	if (succeeded(address_parse(text, &listen, &err), &err))
		require(listen.is_loopback == is_loopback);
}

static void check_selector(const char *text)
{
	static const struct inventory inventory = {
		.count = 4,
		.gpus = { { 0, .address = { 0, 0x19 }, .uuid = "GPU-12345678-aaaa" },
			  { 1, .address = { 0, 0x65 }, .uuid = "GPU-12345678-bbbb" },
			  { -1, .address = { 1, 0x65 }, .uuid = "GPU-cccccccc-cccc" },
			  { 2, .address = { 2, 0x01 }, .state = RMT_STATE_HUNG } },
	};
	struct rmt_error err;
	struct selector selector;
	uint32_t chosen = 0;
	if (succeeded(selector_parse(text, &selector, &err), &err) &&
	    succeeded(selector_apply(&selector, &inventory, &chosen, &err), &err))
		require(chosen && !(chosen & ~0xbU) &&
			(size_t)__builtin_popcount(chosen) <= selector.count);
}

void fuzz_values(struct input input)
{
	char shown[48], again[sizeof(shown)];
	check_numbers(input.bytes);
	check_addresses(input.bytes);
	check_selector(input.bytes);
	text_printable(shown, sizeof(shown), input.bytes);
	text_printable(again, sizeof(again), shown);
	require(strcmp(shown, again) == 0);
}

/* The linker puts this in the place of invocation_run(), so that no line of a script takes effect.
 */
enum rmt_status run_nothing(struct invocation *call,
			    struct rmt_error *err) __asm__("__wrap_invocation_run");

enum rmt_status run_nothing(struct invocation *call, struct rmt_error *err)
{
	(void)err;
	require(!call->command->runs_a_program && !call->command->is_hidden);
	return RMT_OK;
}

void fuzz_script(struct input input)
{
	struct rmt_error err;
	struct invocation call;
	char *operands[] = { (char *)as_file(input.bytes, input.size), NULL };
	invocation_begin(&call, &script_command, &silent_front);
	call.operands = operands;
	succeeded(script_command.run(&call, &err), &err);
}

/* Each line is a word. Nothing runs, but whatever is accepted must have chosen one request. */
void fuzz_smi(struct input input)
{
	char *words[64] = { 0 };
	for (size_t i = 0; i < COUNT(words) - 1 && *input.bytes; i++)
		words[i] = take_first_line(&input);
	struct rmt_error err;
	struct invocation call;
	struct smi_format format;
	invocation_begin(&call, &smi_command, &silent_front);
	call.words = call.operands = words;
	if (!succeeded(smi_parse_words(&call, &err), &err))
		return;
	require(call.command != &smi_command && text_starts_with(call.command->name, "smi"));
	succeeded(smi_parse_format(argument(&call, &smi_format_option).text, &format, &err), &err);
}

static bool read_policy(const char *text, const char *line_end, struct policy *policy)
{
	struct rmt_error err;
	char *copy = malloc(2 * strlen(text) + 1);
	char *end = copy;
	for (; *text; text++)
		end = *text == '\n' ? stpcpy(end, line_end) : mempcpy(end, text, 1);
	*end = '\0';
	memset(policy, 0, sizeof(*policy));
	enum rmt_status status = policy_parse("file", copy, policy, &err);
	free(copy);
	require(!status || text_starts_with(err.message, "file"));
	return succeeded(status, &err);
}

static void check_condition(const struct condition *condition)
{
	static const struct rmt_reading reading;
	const struct facts facts = { &reading, VERDICT_WARN, TRUTH_UNKNOWN };
	char reason[REASON_SIZE] = "";
	require(condition->count <= MAX_TERMS);
	require(condition_test(condition, &facts, TRUTH_YES) <= TRUTH_YES);
	condition_explain(condition, &facts, reason);
	condition_fields(condition);
}

void fuzz_policy(struct input input)
{
	static struct policy policy, from_windows;
	bool is_valid = read_policy(input.bytes, "\n", &policy);
	if (!strchr(input.bytes, '\r')) {
		require(read_policy(input.bytes, "\r\n", &from_windows) == is_valid);
		require(!is_valid || from_windows.count == policy.count);
	}
	require(!is_valid || (policy.interval > 0 && policy.count <= MAX_RULES));
	for (size_t i = 0; is_valid && i < policy.count; i++) {
		const struct rule *rule = &policy.rules[i];
		require(*rule->name && rule->after >= 0 && rule->hold >= 0);
		check_condition(&rule->when);
		check_condition(&rule->until);
	}
}

void fuzz_encoder_profile(struct input input)
{
	static bool is_linked;
	struct rmt_error err;
	struct encoder_profile profile = { encoder_defaults }, again;
	const char *file = as_file(input.bytes, input.size);
	if (!is_linked) {
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%s/rmtool/nvenc/input.conf", scratch_folder());
		require(encoder_profile_save("saved", &profile, NULL) == RMT_OK);
		require(symlink(file, path) == 0);
		is_linked = true;
	}
	if (!succeeded(encoder_profile_load("input", &profile, &err), &err))
		return;
	require(encoder_profile_save("saved", &profile, NULL) == RMT_OK);
	require(encoder_profile_load("saved", &again, NULL) == RMT_OK);
	require(again.settings.bits_per_second == profile.settings.bits_per_second &&
		again.settings.codec == profile.settings.codec &&
		again.settings.preset == profile.settings.preset);
}

/* A file that loads whole gives the same text when it comes in pieces, as from a pipe. */
void fuzz_text(struct input input)
{
	struct rmt_error err;
	char *whole = NULL;
	if (!succeeded(input_load_text(as_file(input.bytes, input.size), GIB, &whole, &err), &err))
		return;
	struct text_decoder decoder = text_decoder_new("input");
	const char *expected = whole;
	enum rmt_status status = RMT_OK;
	for (size_t done = 0, turn = input.size; !status && done < input.size; turn++) {
		size_t length = MIN(1 + turn % 7, input.size - done);
		char *piece = malloc(TEXT_DECODED_SIZE(length));
		require(piece);
		memcpy(piece, input.bytes + done, length);
		done += length;
		status = text_decode(&decoder, piece, &length, done == input.size, &err);
		require(strncmp(expected, piece, length) == 0);
		expected += length;
		free(piece);
	}
	/* A start that is full of stray bytes is refused before the rest can outweigh it. */
	require(succeeded(status, &err) ? !*expected : decoder.strays > 1);
	require(!decoder.converts || !*whole || text_utf8_length(whole));
	text_decoder_reset(&decoder);
	free(whole);
}

/* Every setting reads the input, and what it accepts must come back from its own spelling. */
void fuzz_setting(struct input input)
{
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
		struct rmt_error err;
		struct setting_value value, again;
		if (!succeeded(setting_parse(setting, input.bytes, &value, &err), &err))
			continue;
		require(!setting_parse(setting, setting_text(setting, value).text, &again, NULL));
		require(again.first == value.first && again.second == value.second);
		if (!setting_is_readable(setting) && clock_limit_is_number(value.first))
			require(value.first <= value.second && (value.second || value.is_default));
	}
}
