// SPDX-License-Identifier: MIT
/* A control's reply as named values. Trailing zeros of arrays are left out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/objects/control_params.h"

struct reply {
	const struct control_params *params;
	const struct rmt_control_request *request;
	char path[256];
	bool is_incomplete;
};

static size_t without_trailing_zeros(const uint8_t *bytes, size_t size)
{
	while (size && !bytes[size - 1])
		size--;
	return size;
}

static bool looks_like_text(struct member_array array)
{
	size_t length = without_trailing_zeros(array.bytes, array.count);
	bool is_plain = length > 2;
	for (size_t i = 0; is_plain && i < length; i++)
		is_plain = array.bytes[i] >= ' ' && array.bytes[i] <= '~';
	return array.count > 1 && (array.kind == ABI_CHAR || (array.item_size == 1 && is_plain));
}

static uint64_t put_number(FILE *out, struct member_array array, size_t index)
{
	const uint8_t *bytes = array.bytes + index * array.item_size;
	unsigned unused = 64 - 8 * array.item_size;
	union {
		uint64_t integer;
		float single;
		double wide;
	} value = { 0 };
	memcpy(&value, bytes, array.item_size);
	if (array.kind == ABI_FLOAT)
		fprintf(out, "%g", unused ? value.single : value.wide);
	else if (array.kind == ABI_SIGNED)
		fprintf(out, "%" PRId64, (int64_t)(value.integer << unused) >> unused);
	else
		fprintf(out, array.kind == ABI_HANDLE ? "0x%" PRIx64 : "%" PRIu64, value.integer);
	return value.integer;
}

/* Plain bytes are written as hex. */
static void report_values(struct reply *reply, struct member_array array, bool is_array)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memory(&text, &size);
	if (!out) {
		reply->is_incomplete = true;
		return;
	}
	size_t used = without_trailing_zeros(array.bytes, array.count * array.item_size);
	size_t count = MAX((used + array.item_size - 1) / array.item_size, (size_t)1);
	uint64_t number = 0;
	if (looks_like_text(array))
		fprintf(out, "%.*s", (int)array.count, (const char *)array.bytes);
	else if (is_array && array.item_size == 1)
		for (size_t i = 0; i < count; i++)
			fprintf(out, "%02x", array.bytes[i]);
	else
		for (size_t i = 0; i < count; i++) {
			fputs(i ? "," : "", out);
			number = put_number(out, array, i);
		}
	bool is_number = !is_array && array.kind != ABI_FLOAT && array.kind != ABI_SIGNED;
	if (close_memory(out, &text))
		reply->request->field(reply->request->context, reply->path, text,
				      is_number ? &number : NULL);
	else
		reply->is_incomplete = true;
	free(text);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the driver's structs nest */
static void report_struct(struct reply *reply, struct abi_view view)
{
	size_t start = strlen(reply->path);
	for (size_t i = 0; i < view.type->member_count; i++) {
		const struct abi_member *member =
			&view.abi->tables->members[view.type->first_member + i];
		const char *name = abi_text(view.abi, member->name);
		struct member_array array = control_params_array(reply->params, view, member);
		bool is_list = member->kind == ABI_POINTER;
		bool is_array = is_list || member->columns;
		if (is_list)
			array.count = reply->params->items_given;
		/* That one is a kernel address. */
		if (!array.count || strcmp(name, "pOsPidInfo") == 0)
			continue;
		reply->path[start] = '\0';
		text_append(reply->path, sizeof(reply->path), "%s%s", start ? "." : "", name);
		size_t length = strlen(reply->path);
		size_t used = without_trailing_zeros(array.bytes, array.count * array.item_size);
		if (!array.type)
			report_values(reply, array, is_array);
		for (size_t j = 0; array.type && j < array.count; j++) {
			if (is_array && !is_list && j * array.item_size >= used)
				break;
			reply->path[length] = '\0';
			if (is_array)
				text_append(reply->path, sizeof(reply->path), "[%zu]", j);
			report_struct(reply, abi_view(view.abi, array.type,
						      array.bytes + j * array.item_size));
		}
	}
}

enum rmt_status control_params_report(const struct control_params *params,
				      const struct rmt_control_request *request,
				      struct rmt_error *err)
{
	struct reply reply = { params, request };
	if (params->view.type) {
		report_struct(&reply, params->view);
	} else if (params->control->size) {
		text_copy(reply.path, sizeof(reply.path), "bytes");
		report_values(
			&reply,
			(struct member_array){ NULL, params->view.bytes, params->control->size, 1 },
			true);
	}
	return reply.is_incomplete ? fail_no_memory(err) : RMT_OK;
}
