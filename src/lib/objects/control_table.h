// SPDX-License-Identifier: MIT
/* Every published control, from a module that is loaded only for this. */
#pragma once

#include "lib/rm/driver.h"

/* Loads the table of all controls for the driver that `rm` talks to. */
enum rmt_status control_table_load(const struct rm *rm, const struct abi **abi,
				   struct rmt_error *err);
/* Finds a control by number, name or the end of a name. RMT_ERR_NOT_SUPPORTED names near ones. */
enum rmt_status control_find(const struct abi *abi, const char *text,
			     const struct abi_control **out, struct rmt_error *err);
/* RMT_ERR_NOT_SUPPORTED, with the nearest real ones, unless some class or control has this id. */
enum rmt_status control_check_class(const struct abi *abi, uint32_t class_id,
				    struct rmt_error *err);
/* Whether the control's name shows that it changes nothing. */
bool control_is_a_read(const struct abi *abi, const struct abi_control *control);
