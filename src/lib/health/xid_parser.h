// SPDX-License-Identifier: MIT
/* Turns the driver's messages into Xids, and ties each to its cause. */
#pragma once

#include "lib/health/log_line.h"
#include "lib/health/xid_causes.h"

/* Start it zeroed, and free its `causes`. */
struct xid_parser {
	int64_t driver_loaded; /* the uptime at which the driver was last loaded, or 0 */
	bool is_rate_limited; /* the driver said that it leaves errors out */
	struct xid_causes causes;
};

/* Parses one message of `line`. False unless it begins a new error, which may take several. */
bool xid_parse(struct xid_parser *parser, const struct log_line *line, const char *text,
	       struct xid *xid);
/* Returns an Xid of which nothing is known yet. */
struct xid xid_blank(void);
