// SPDX-License-Identifier: MIT
/* HTTP POSTs to one URL, over a connection that is kept. The only code that calls libcurl. */
#pragma once

#include "lib/base/error.h"

struct http_post;

struct post_reply {
	long status; /* 0 if no answer came; then `body` says why */
	int64_t retry_after; /* 0 if the server named no time */
	size_t size;
	bool is_cut;
	char body[16384]; /* its start, with a NUL after it */
};

/*
 * Prepares posts to `url`, with `suffix` appended to its path. `source` names the option or
 * variable in messages, which never quote the URL: it may hold a secret by mistake.
 */
enum rmt_status post_new(const char *url, const char *suffix, const char *source,
			 struct http_post **out, struct rmt_error *err);

/* Whether the URL's query has this parameter, with this value unless that is NULL. */
bool post_has_parameter(const struct http_post *post, const char *name, const char *value);
bool post_path_ends_with(const struct http_post *post, const char *suffix);
/* Returns the URL's origin, such as "https://host:port", which is safe to log. */
const char *post_origin(const struct http_post *post);

/* Adds a header to every post. Returns false for a name or value that HTTP does not allow. */
bool post_add_header(struct http_post *post, const char *name, const char *value);
/* As post_add_header(), and post_quotes_secret() will recognise the value. */
bool post_add_secret_header(struct http_post *post, const char *name, const char *value);
/* Sets "USER:PASSWORD" for basic authentication. */
bool post_set_login(struct http_post *post, const char *login);
/* Whether the text contains a secret, as a server's complaint may if it repeats the request. */
bool post_quotes_secret(const struct http_post *post, const char *text);
void post_set_timeout(struct http_post *post, int64_t timeout);
/* Names the PEM files for TLS. Each may be NULL; SSL_CERT_FILE then stands in for `authority`. */
void post_set_tls(struct http_post *post, const char *authority, const char *certificate,
		  const char *key);

void post_send(struct http_post *post, const void *body, size_t size, struct post_reply *reply);
