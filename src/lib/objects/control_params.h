// SPDX-License-Identifier: MIT
/* A control's parameters, in and out by field name. */
#pragma once

#include "lib/objects/control_table.h"

struct control_params {
	const struct abi *abi;
	const struct abi_control *control;
	struct abi_view view; /* has no type if the layout is unknown */

	/* The list that one member points to, for the controls whose list we know. */
	const char *pointer, *count;
	const struct abi_struct *item_type; /* NULL for plain numbers */
	size_t item_size, items_given;
	uint8_t *items;
};

/*
 * Sets up zeroed parameters, but refuses a control with a pointer that we cannot follow. Call
 * control_params_free() even after a failure.
 */
enum rmt_status control_params_create(struct control_params *params, const struct abi *abi,
				      const struct abi_control *control, struct rmt_error *err);
void control_params_free(struct control_params *params);
/* Fills in the parameters from "field=value,..." or from hexadecimal bytes. */
enum rmt_status control_params_parse(struct control_params *params, const char *text,
				     struct rmt_error *err);
/* Whether a member, flag or index asks to clear or reset, which makes any control a change. */
bool control_params_ask_for_a_reset(const struct control_params *params);
enum rmt_status control_params_send(struct control_params *params, const struct rm *rm,
				    uint32_t object, struct rmt_error *err);
enum rmt_status control_params_report(const struct control_params *params,
				      const struct rmt_control_request *request,
				      struct rmt_error *err);

/* A member seen as an array, for parsing and for replies. For the pointer member it is the list. */
struct member_array {
	const struct abi_struct *type;
	uint8_t *bytes;
	size_t count, item_size;
	enum abi_kind kind;
};

struct member_array control_params_array(const struct control_params *params, struct abi_view view,
					 const struct abi_member *member);
