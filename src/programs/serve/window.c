// SPDX-License-Identifier: MIT
#include "programs/serve/window.h"

#include "lib/base/util.h"

static void merge(struct tally *into, const struct tally *part)
{
	if (!part->count)
		return;
	into->least = into->count ? MIN(into->least, part->least) : part->least;
	into->most = into->count ? MAX(into->most, part->most) : part->most;
	into->sum += part->sum;
	into->count += part->count;
}

void window_advance(struct window *window, int64_t span, int64_t now)
{
	int64_t slice = now / (span / WINDOW_SLICES);
	window->newest = MAX(window->newest, slice - (int64_t)COUNT(window->slices));
	while (window->newest < slice)
		window->slices[(uint64_t)++window->newest % COUNT(window->slices)] =
			(struct tally){ 0 };
}

void window_add(struct window *window, int64_t value)
{
	merge(&window->slices[(uint64_t)window->newest % COUNT(window->slices)],
	      &(struct tally){ value, value, value, 1 });
}

struct tally window_sum_up(const struct window *window)
{
	struct tally whole = { 0 };
	for (unsigned i = 0; i < COUNT(window->slices); i++)
		merge(&whole, &window->slices[i]);
	return whole;
}
