// SPDX-License-Identifier: MIT
/* Pushbuffers, their assembly, and raw controls. */
#include <stdlib.h>
#include <string.h>

#include "features/profile/region.h"
#include "fuzz.h"
#include "lib/base/text.h"
#include "lib/gpu/visible_devices.h"
#include "lib/objects/control_params.h"
#include "lib/objects/control_table.h"
#include "lib/objects/methods.h"

/* Whole words must come back from their text as they were. */
static bool check_words(const uint32_t *words, size_t count)
{
	struct rmt_error err;
	static struct encoding encoding;
	char *text = NULL;
	uint32_t *again = NULL;
	size_t count_again = 0;
	if (!encoding.copy_launch)
		encoding_look_up(&encoding);
	bool may_run = succeeded(pushbuffer_check(&encoding, words, count, true, &err), &err);
	if (!succeeded(rmt_pushbuffer_disassemble(words, count, &text, &err), &err)) {
		require(!may_run);
		return false;
	}
	require(rmt_pushbuffer_assemble(text, &again, &count_again, NULL) == RMT_OK);
	require(count_again == count && memcmp(words, again, count * sizeof(*words)) == 0);
	free(text);
	free(again);
	return true;
}

void fuzz_pushbuffer(struct input input)
{
	check_words((const uint32_t *)input.bytes, input.size / sizeof(uint32_t));
}

void fuzz_assembly(struct input input)
{
	struct rmt_error err;
	uint32_t *words = NULL;
	size_t count = 0;
	if (!succeeded(rmt_pushbuffer_assemble(input.bytes, &words, &count, &err), &err)) {
		require(!strstr(err.message, "(null)") || strcasestr(input.bytes, "(null)"));
		return;
	}
	/* Only raw words can be cut off. */
	require(check_words(words, count) || strcasestr(input.bytes, "words"));
	free(words);
}

static void check_field(void *context, const char *name, const char *text, const uint64_t *number)
{
	(void)context;
	require(*name && text && (!number || *text));
}

/* A search for the nearest name is slow, so most misspelt names stand for some control instead. */
static const struct abi_control *choose_control(const struct abi *abi, const char *name)
{
	const struct abi_control *control = abi_control(abi, name);
	const struct abi_control *all = abi->tables->controls.entries;
	uint64_t hash = hash_text(name, strlen(name));
	struct rmt_error err;
	if (control)
		return control;
	if (hash % 256 == 0 || text_starts_with(name, "0x"))
		return succeeded(control_find(abi, name, &control, &err), &err) ? control : NULL;
	return abi_control(abi, abi_text(abi, all[hash % abi->tables->controls.count].key.name));
}

/* A line with a driver's branch and a control, and then its parameters, which stand for the reply.
 */
void fuzz_control(struct input input)
{
	struct rmt_error err;
	struct control_params params;
	char *name = take_first_line(&input);
	const struct abi *abi = abi_for_version(&sim_abi_tables, name);
	name += strspn(name, "0123456789.");
	const struct abi_control *control = abi ? choose_control(abi, text_trim(name)) : NULL;
	if (!control)
		return;
	control_is_a_read(abi, control);
	if (succeeded(control_params_create(&params, abi, control, &err), &err) &&
	    succeeded(control_params_parse(&params, input.bytes, &err), &err)) {
		const struct rmt_control_request request = { .field = check_field };
		static const uint8_t untouched[sizeof(uint64_t)];
		require(memcmp(params.view.bytes + control->size, untouched, sizeof(untouched)) ==
			0);
		control_params_ask_for_a_reset(&params);
		require(control_params_report(&params, &request, NULL) == RMT_OK);
	}
	control_params_free(&params);
}

void fuzz_visible_devices(struct input input)
{
	static const struct inventory inventory = {
		.count = 4,
		.gpus = { { .uuid = "GPU-12ab" }, { .uuid = "GPU-12cd" }, { .uuid = "GPU-ef00" } },
	};
	struct cuda_view view = { input.bytes, { 1, 0, 1, 1 }, 0xf };
	uint32_t listed = visible_devices_listed(&inventory, &view, view.present);
	require(!(listed & ~view.present) && visible_devices(&inventory, &view) == listed);
	for (view.opened = 1; view.opened <= view.present; view.opened++)
		require(!(visible_devices(&inventory, &view) & ~view.opened));
	/* What follows a list takes nothing from it. */
	char *comma = strrchr(input.bytes, ',');
	view.list = strndup(input.bytes, comma ? comma - input.bytes : 0);
	require(view.list && !(visible_devices_listed(&inventory, &view, view.present) & ~listed));
	free((char *)view.list);
}
