// SPDX-License-Identifier: MIT
/*
 * The telemetry page shows the frame of the current moment. A client trusts only a section whose
 * stamp it sees change, so those that the firmware was writing keep getting new stamps.
 */
#include <stdlib.h>
#include <string.h>

#include "sim/replay/page.h"
#include "sim/replay/params.h"

#define STAMP "lastModifiedTimestamp"
/* A client takes a stamp for fresh if it lies this close before the GPU's timer. */
#define RECENT (500 * MILLISECOND)
/* A section that was written this shortly before the end has not stopped. */
#define STILL_RUNNING (1500 * MILLISECOND)

enum {
	MAX_SECTIONS = 64,
	MAX_GUESSED_SIZE = 16384,
};

struct replay_section {
	size_t offset, size; /* it starts with its stamp */
	/* When the recording shows the firmware writing it; END_OF_TIME and 0 if it never does. */
	int64_t first_write, last_write;
	uint64_t fresh_stamp; /* one that the GPU's timer showed to be fresh, or 0 */
};

struct history {
	size_t count;
	struct replay_section sections[MAX_SECTIONS];
};

struct replay_page {
	struct replay_entry *entry;
	const struct history *history;
	const struct replay_reply *shown;
	uint8_t frame[];
};

static uint64_t stamp_in(const uint8_t *bytes, const struct replay_section *section)
{
	uint64_t stamp = 0;
	memcpy(&stamp, bytes + section->offset, sizeof(stamp));
	return stamp;
}

/* The kernel's own sections count their writes instead, and never grow old. */
static bool is_count(const struct abi *abi, uint64_t stamp)
{
	uint64_t start = 0;
	return abi_find_const(abi, "RUSD_SEQ_START", &start) && stamp >= start;
}

/* The size tells the layout, whichever driver was recorded. */
static void find_sections(const struct abi_tables *tables, size_t size, struct history *history)
{
	const struct abi *abi = NULL;
	const struct abi_struct *type = NULL;
	for (size_t i = 0; i < tables->driver_count && !(type && type->size == size); i++) {
		abi = &tables->drivers[i];
		type = abi_struct(abi, "NV00DE_SHARED_DATA");
	}
	for (size_t i = 0; type && type->size == size && i < type->member_count; i++) {
		const struct abi_member *member = &abi->tables->members[type->first_member + i];
		if (!abi_has(abi_view(abi, abi_struct_at(abi, member->type), NULL), STAMP))
			continue;
		for (size_t j = 0; j < member->count && history->count < MAX_SECTIONS; j++)
			history->sections[history->count++] =
				(struct replay_section){ member->offset + j * member->element_size,
							 member->element_size, END_OF_TIME };
	}
}

/* On a page of unknown layout, the stamps are the largest set of nearly equal large words. */
static void guess_sections(const uint8_t *frame, size_t size, struct history *history)
{
	const size_t word = sizeof(uint64_t);
	for (size_t i = 0; i + word <= size; i += word) {
		struct history guess = { 0 };
		uint64_t stamp = stamp_in(frame, &(struct replay_section){ i });
		for (size_t j = 0; stamp >> 32 && j + word <= size && guess.count < MAX_SECTIONS;
		     j += word) {
			uint64_t other = stamp_in(frame, &(struct replay_section){ j });
			if (MAX(stamp, other) - MIN(stamp, other) <= STILL_RUNNING)
				guess.sections[guess.count++] =
					(struct replay_section){ j, word, END_OF_TIME };
		}
		if (guess.count > history->count)
			*history = guess;
	}
}

static void note_write(struct replay_section *section, int64_t time)
{
	section->first_write = MIN(section->first_write, time);
	section->last_write = MAX(section->last_write, time);
}

/* Returns the first answer of the GPU's timer, or 0. Sets `*asked` to the time of that call. */
static uint64_t recorded_gpu_time(const struct replay *replay, const char *gpu, int64_t *asked)
{
	const struct abi *abi = replay->abi;
	const struct abi_control *control = abi_control(abi, "NV2080_CTRL_CMD_TIMER_GET_TIME");
	const struct replay_entry *timer =
		entry_find(replay, "control %s NV20_SUBDEVICE_0 %u", gpu, control->id);
	uint8_t *bytes = timer ? item_decode(&timer->replies->out, control->size) : NULL;
	if (!bytes)
		return 0;
	uint64_t time =
		abi_get(abi_view(abi, abi_struct_at(abi, control->params), bytes), "time_nsec");
	*asked = timer->replies->began;
	free(bytes);
	return time;
}

/* `frame` is room to work in. */
static void study(const struct replay *replay, const struct replay_entry *entry, uint8_t *frame,
		  struct history *history)
{
	uint64_t stamps[MAX_SECTIONS] = { 0 };
	find_sections(replay->abi->tables, entry->in.size, history);
	if (!history->count && entry->in.size <= MAX_GUESSED_SIZE) {
		recording_decode_bytes(entry->replies[entry->reply_count - 1].out.text, frame,
				       entry->in.size);
		guess_sections(frame, entry->in.size, history);
	}
	int64_t timer_asked = 0;
	uint64_t gpu_time = recorded_gpu_time(replay, entry->gpu, &timer_asked);
	for (size_t i = 0; history->count && i < entry->reply_count; i++) {
		recording_decode_bytes(entry->replies[i].out.text, frame, entry->in.size);
		for (size_t j = 0; j < history->count; j++) {
			struct replay_section *section = &history->sections[j];
			uint64_t stamp = stamp_in(frame, section);
			/* A recent stamp shows a write even if no later frame changes it. */
			if (stamp && stamp <= gpu_time && gpu_time - stamp <= RECENT) {
				section->fresh_stamp = stamp;
				note_write(section, timer_asked);
			}
			if (i && stamp != stamps[j] && !is_count(replay->abi, stamp))
				note_write(section, entry->replies[i].began);
			stamps[j] = stamp;
		}
	}
}

struct replay_page *page_create(struct replay *replay, struct replay_entry *entry)
{
	struct replay_page *page = calloc(1, sizeof(*page) + entry->in.size);
	if (page && !entry->state && (entry->state = replay_keep(replay, sizeof(struct history))))
		study(replay, entry, page->frame, entry->state);
	if (!page || !entry->state) {
		free(page);
		return NULL;
	}
	page->entry = entry;
	page->history = entry->state;
	return page;
}

static bool is_first_moment(const struct replay_timeline *timeline)
{
	return timeline->moment_count && timeline_moment(timeline) == timeline->moments[0];
}

static bool is_being_polled(const struct replay_timeline *timeline, const struct replay_page *page,
			    const struct replay_section *section)
{
	int64_t moment = timeline_moment(timeline);
	if (section->first_write == END_OF_TIME ||
	    section->first_write > MAX(moment, page->shown->began))
		return false;
	int64_t end = timeline->moment_count
			      ? timeline_last_moment(timeline)
			      : page->entry->replies[page->entry->reply_count - 1].began;
	/* However soon the writes stopped, the first rows have to see one. */
	if (is_first_moment(timeline))
		end = moment;
	return end - section->last_write < STILL_RUNNING ||
	       MIN(moment, timeline_clock(timeline)) <= section->last_write;
}

/*
 * The first moment's frame can be newer than the timer's answer. Its stamps would then lie in the
 * future, and the command would ask other sources for what it took from the page when recorded.
 */
static uint64_t stamp_to_show(const struct replay_timeline *timeline,
			      const struct replay_page *page, const struct replay_section *section)
{
	uint64_t stamp = stamp_in(page->frame, section);
	return section->fresh_stamp && is_first_moment(timeline) ? MIN(stamp, section->fresh_stamp)
								 : stamp;
}

/* The exchanges order the data between them. */
static void store_section(uint8_t *bytes, const uint8_t *frame,
			  const struct replay_section *section, uint64_t stamp)
{
	_Atomic uint64_t *guard = (void *)(bytes + section->offset);
	volatile uint8_t *data = bytes;
	atomic_exchange(guard, UINT64_MAX); /* odd too, as the kernel's mark is */
	for (size_t i = section->offset + sizeof(stamp); i < section->offset + section->size; i++)
		data[i] = frame[i];
	atomic_exchange(guard, stamp);
}

void page_show(struct replay *replay, struct replay_page *page, uint8_t *bytes)
{
	struct replay_entry *entry = page->entry;
	const struct replay_reply *frame = reply_now(replay, entry);
	bool is_first = !page->shown, is_new = is_first || frame != page->shown;
	page->shown = frame;
	if (is_new)
		recording_decode_bytes(frame->out.text, page->frame, entry->in.size);

	size_t done = 0;
	int64_t first_write = END_OF_TIME;
	for (size_t i = 0; i < page->history->count; i++) {
		const struct replay_section *section = &page->history->sections[i];
		uint64_t stamp = stamp_to_show(&replay->timeline, page, section);
		bool is_polled = stamp && is_being_polled(&replay->timeline, page, section);
		if (is_polled)
			first_write = MIN(first_write, section->first_write);
		if (section->first_write != END_OF_TIME && stamp)
			stamp = MAX(stamp, stamp_in(bytes, section) + is_polled);
		if (is_new || is_polled)
			store_section(bytes, page->frame, section, stamp);
		if (is_new && section->offset > done)
			memcpy(bytes + done, page->frame + done, section->offset - done);
		done = section->offset + section->size;
	}
	if (is_new)
		memcpy(bytes + done, page->frame + done, entry->in.size - done);
	/* The recorded command had to wait for the firmware until then. */
	if (!is_first && !entry->was_asked && first_write != END_OF_TIME) {
		timeline_reach(&replay->timeline, first_write);
		entry->was_asked = true;
	}
}
