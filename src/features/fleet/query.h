// SPDX-License-Identifier: MIT
/* Instant queries over Prometheus's HTTP API. */
#pragma once

#include <curl/curl.h>
#include <json-c/json.h>

#include "features/fleet/fleet.h"

struct prometheus {
	CURL *curl;
	char name[128]; /* for messages: its URL, without any password */
	char time[32]; /* of the first answer, at which all later queries are evaluated */
	char warning[200]; /* the first that came with an answer, as when a store was silent */
	char curl_error[CURL_ERROR_SIZE];
};

/* Prepares the connection. Call prometheus_close() even after a failure. */
enum rmt_status prometheus_open(struct prometheus *server, const struct fleet_request *request,
				struct rmt_error *err);
/* Runs a query, and gives an array of series that the caller frees with json_object_put(). */
enum rmt_status prometheus_query(struct prometheus *server, const char *query, json_object **series,
				 struct rmt_error *err);
void prometheus_close(struct prometheus *server);

/* Returns a label's value, or "" if the series lacks it, which is the same to Prometheus. */
const char *series_label(json_object *series, const char *name);
/* Returns the series' value, or NAN if that is not a number. */
double series_value(json_object *series);
