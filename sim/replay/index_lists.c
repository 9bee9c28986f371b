// SPDX-License-Identifier: MIT
/* The *_GET_INFO controls, in which each index has an answer of its own, in any company. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/replay/index_lists.h"

/* Where the pairs of index and data are: in the parameters, or in their one nested buffer. */
struct index_list_form {
	struct abi_view params, pair; /* layouts only */
	size_t size;
	char count[64];
	const struct abi_member *list;
};

/* A request's list, or its answer's. */
struct index_list {
	uint8_t *own, *pairs;
	size_t length;
};

struct candidate {
	struct replay_entry *entry;
	const struct replay_reply *reply;
};

static bool find_form(const struct replay_params *params, struct index_list_form *form)
{
	const struct abi *abi = params->view.abi;
	const struct abi_struct *type = params->view.type;
	*form = (struct index_list_form){ .params = params->view, .size = params->own.size };
	for (size_t i = 0; type && !form->list && i < type->member_count; i++) {
		const struct abi_member *member = &abi->tables->members[type->first_member + i];
		if (text_ends_with(abi_text(abi, member->name), "InfoList"))
			form->list = member;
	}
	if (!form->list)
		return false;
	text_format(form->count, sizeof(form->count), "%sSize", abi_text(abi, form->list->name));
	bool is_nested = form->list->kind == ABI_POINTER;
	form->pair = abi_view(
		abi, is_nested ? abi_struct(abi, INDEX_PAIR) : abi_struct_at(abi, form->list->type),
		NULL);
	return params->nested_count == is_nested && abi_has(params->view, form->count) &&
	       abi_has(form->pair, "index") && abi_has(form->pair, "data") &&
	       form->pair.type->member_count == 2;
}

/* Of length 0 if the count does not fit. */
static struct index_list list_in(const struct index_list_form *form, uint8_t *own, uint8_t *nested,
				 size_t nested_size)
{
	bool is_nested = form->list->kind == ABI_POINTER;
	if (!own || (is_nested && !nested))
		return (struct index_list){ 0 };
	size_t length = abi_get(abi_view(form->params.abi, form->params.type, own), form->count);
	size_t room = is_nested ? nested_size / form->pair.type->size : form->list->count;
	return (struct index_list){ own, is_nested ? nested : own + form->list->offset,
				    length <= room ? length : 0 };
}

static struct abi_view pair_at(const struct index_list_form *form, struct index_list list,
			       size_t position)
{
	return abi_view(form->pair.abi, form->pair.type,
			list.pairs + position * form->pair.type->size);
}

static uint64_t index_at(const struct index_list_form *form, struct index_list list,
			 size_t position)
{
	return abi_get(pair_at(form, list, position), "index");
}

/* The list's length if it lacks the index. */
static size_t position_of(const struct index_list_form *form, struct index_list list,
			  uint64_t index)
{
	size_t position = 0;
	while (position < list.length && index_at(form, list, position) != index)
		position++;
	return position;
}

/* Other members, such as the route to a MIG instance, change what an index means. */
static bool has_same_rest(const struct index_list_form *form, const uint8_t *a, const uint8_t *b)
{
	const struct abi *abi = form->params.abi;
	for (size_t i = 0; i < form->params.type->member_count; i++) {
		const struct abi_member *member =
			&abi->tables->members[form->params.type->first_member + i];
		if (member != form->list && strcmp(abi_text(abi, member->name), form->count) != 0 &&
		    memcmp(a + member->offset, b + member->offset,
			   (size_t)member->count * member->element_size) != 0)
			return false;
	}
	return true;
}

static bool is_failure(const struct replay_reply *reply)
{
	return reply->error || reply->status || reply->ended == END_OF_TIME;
}

/* RM fails a whole list for one index, and does not say which. A sick GPU fails any list. */
static bool fails_too(const struct index_list_form *form, struct index_list recorded,
		      const struct replay_reply *reply, struct index_list wanted)
{
	size_t shared = 0;
	for (size_t i = 0; i < recorded.length; i++)
		shared += position_of(form, wanted, index_at(form, recorded, i)) < wanted.length;
	bool is_sick = reply->ended == END_OF_TIME ||
		       reply->status == abi_const(form->params.abi, "NV_ERR_GPU_IS_LOST");
	return shared && (is_sick || shared == recorded.length);
}

/* `sources` has the reply that each wanted index was taken from so far. The newest wins. */
static void take_data(const struct index_list_form *form, struct index_list recorded,
		      struct candidate candidate, struct index_list wanted,
		      struct candidate *sources)
{
	const struct replay_reply *reply = candidate.reply;
	size_t nested_size = reply->item_count ? reply->items[0].size : 0;
	uint8_t *own = item_decode(&reply->out, form->size);
	uint8_t *nested = reply->item_count ? item_decode(&reply->items[0], nested_size) : NULL;
	struct index_list answered = list_in(form, own, nested, nested_size);
	for (size_t i = 0; i < wanted.length; i++) {
		size_t position = position_of(form, recorded, index_at(form, wanted, i));
		if (position >= MIN(recorded.length, answered.length) ||
		    (sources[i].reply && sources[i].reply->began > reply->began))
			continue;
		sources[i] = candidate;
		abi_set(pair_at(form, wanted, i), "data",
			abi_get(pair_at(form, answered, position), "data"));
	}
	free(own);
	free(nested);
}

/* Returns an entry whose failure is also this request's, or NULL. */
static struct replay_entry *gather(const struct replay *replay, const struct index_list_form *form,
				   struct replay_entry *entry, struct index_list wanted,
				   struct candidate *sources)
{
	struct replay_entry *failed = NULL;
	for (; entry && !failed; entry = entry_next(replay, entry)) {
		size_t nested_size = entry->buffer_count ? entry->buffers[0].size : 0;
		uint8_t *own =
			entry->in.size == form->size ? item_decode(&entry->in, form->size) : NULL;
		uint8_t *nested =
			entry->buffer_count ? item_decode(&entry->buffers[0], nested_size) : NULL;
		struct index_list recorded = list_in(form, own, nested, nested_size);
		struct candidate candidate = { entry, reply_now(replay, entry) };
		bool is_related = recorded.length && has_same_rest(form, recorded.own, wanted.own);
		if (is_related && !is_failure(candidate.reply))
			take_data(form, recorded, candidate, wanted, sources);
		else if (is_related && fails_too(form, recorded, candidate.reply, wanted))
			failed = entry;
		free(own);
		free(nested);
	}
	return failed;
}

bool index_list_answer(const struct replay_request *request, struct replay_entry *first,
		       struct replay_params *params, int *result)
{
	struct index_list_form form;
	if (!find_form(params, &form))
		return false;
	struct index_list wanted =
		list_in(&form, params->own.bytes, params->nested[0].bytes, params->nested[0].size);
	struct candidate *sources = wanted.length ? calloc(wanted.length, sizeof(*sources)) : NULL;
	if (!sources)
		return false;
	struct replay_entry *failed = gather(request->replay, &form, first, wanted, sources);
	size_t known = 0;
	while (known < wanted.length && sources[known].entry)
		known++;
	struct replay_entry *decisive = failed ? failed : sources[0].entry;
	free(sources);
	if (!failed && known < wanted.length)
		return false;

	const struct replay_reply *reply = NULL;
	*result = reply_to(request->replay, request->caller, decisive, &reply);
	if (!*result && !failed)
		*result = params_write(request, params);
	if (!*result)
		*result = escape_finish(request, reply);
	return true;
}
