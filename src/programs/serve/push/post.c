// SPDX-License-Identifier: MIT
#include "programs/serve/push/post.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define DEFAULT_TIMEOUT (10 * SECOND)
#define HEADER_NAME_CHARACTERS \
	"!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
	LONGEST_RETRY_AFTER_S = 3600,
	SECRET_START_SIZE = 9,
};

struct http_post {
	CURL *request;
	CURLU *url;
	char *path, *query;
	struct curl_slist *headers, *secret_starts;
	char origin[300];
};

/* To be given to curl_free(). NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL;
	return curl_url_get(url, which, &part, CURLU_DEFAULT_PORT) == CURLUE_OK ? part : NULL;
}

static bool append_to_path(CURLU *url, const char *suffix)
{
	char *path = url_part(url, CURLUPART_PATH);
	char *longer = NULL;
	if (!path ||
	    asprintf(&longer, "%s%s%s", path, text_ends_with(path, "/") ? "" : "/", suffix) < 0)
		longer = NULL;
	bool is_set = longer && curl_url_set(url, CURLUPART_PATH, longer, 0) == CURLUE_OK;
	free(longer);
	curl_free(path);
	return is_set;
}

static enum rmt_status take_url(struct http_post *post, const char *text, const char *suffix,
				const char *source, struct rmt_error *err)
{
	bool is_http = strncasecmp(text, "http://", strlen("http://")) == 0 ||
		       strncasecmp(text, "https://", strlen("https://")) == 0;
	if (!is_http || curl_url_set(post->url, CURLUPART_URL, text, 0) != CURLUE_OK ||
	    (suffix && !append_to_path(post->url, suffix)))
		return fail(err, RMT_ERR_ARGUMENT,
			    "%s: not a URL of the form http://HOST:PORT/PATH or https://...",
			    source);
	char *user = url_part(post->url, CURLUPART_USER);
	bool has_user = user != NULL;
	curl_free(user);
	if (has_user)
		return fail(err, RMT_ERR_ARGUMENT,
			    "%s: a URL must not hold a user or password, which others could see; "
			    "rmtool serve --help says where they go",
			    source);
	char *scheme = url_part(post->url, CURLUPART_SCHEME);
	char *host = url_part(post->url, CURLUPART_HOST);
	char *port = url_part(post->url, CURLUPART_PORT);
	if (scheme && host && port)
		text_format(post->origin, sizeof(post->origin), "%s://%s:%s", scheme, host, port);
	curl_free(scheme);
	curl_free(host);
	curl_free(port);
	post->path = url_part(post->url, CURLUPART_PATH);
	post->query = url_part(post->url, CURLUPART_QUERY);
	return RMT_OK;
}

static size_t keep_reply(const char *bytes, size_t size, size_t count, void *context)
{
	struct post_reply *reply = context;
	size_t kept = MIN(size * count, sizeof(reply->body) - 1 - reply->size);
	memcpy(reply->body + reply->size, bytes, kept);
	reply->size += kept;
	reply->is_cut |= kept < size * count;
	return size * count;
}

static void post_free(struct http_post *post)
{
	curl_easy_cleanup(post->request);
	curl_url_cleanup(post->url);
	curl_slist_free_all(post->headers);
	curl_slist_free_all(post->secret_starts);
	curl_free(post->path);
	curl_free(post->query);
	free(post);
	curl_global_cleanup();
}

enum rmt_status post_new(const char *url, const char *suffix, const char *source,
			 struct http_post **out, struct rmt_error *err)
{
	struct http_post *post = calloc(1, sizeof(*post));
	if (!post || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
		free(post);
		return fail(err, RMT_ERR_FAILED, "%s: cannot start libcurl", source);
	}
	post->request = curl_easy_init();
	post->url = curl_url();
	/* Without this, each larger body would first wait for a "100 Continue". */
	post->headers = curl_slist_append(NULL, "Expect:");
	enum rmt_status status = post->request && post->url && post->headers
					 ? take_url(post, url, suffix, source, err)
					 : fail(err, RMT_ERR_FAILED, "%s: out of memory", source);
	if (status) {
		post_free(post);
		return status;
	}
	curl_easy_setopt(post->request, CURLOPT_CURLU, post->url);
	curl_easy_setopt(post->request, CURLOPT_USERAGENT, "rmtool/" RMTOOL_VERSION);
	curl_easy_setopt(post->request, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(post->request, CURLOPT_ACCEPT_ENCODING, "gzip");
	curl_easy_setopt(post->request, CURLOPT_WRITEFUNCTION, keep_reply);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or a name server that does not answer would outlast the timeout. */
	curl_easy_setopt(post->request, CURLOPT_QUICK_EXIT, 1L);
#endif
	post_set_timeout(post, DEFAULT_TIMEOUT);
	post_set_tls(post, NULL, NULL, NULL);
	*out = post;
	return RMT_OK;
}

bool post_has_parameter(const struct http_post *post, const char *name, const char *value)
{
	char wanted[80];
	text_format(wanted, sizeof(wanted), "%s=%s", name, value ? value : "");
	for (const char *next = post->query; next; next = strchr(next, '&')) {
		next += *next == '&';
		if (text_starts_with(next, wanted) &&
		    (!value || strcspn(next, "&") == strlen(wanted)))
			return true;
	}
	return false;
}

bool post_path_ends_with(const struct http_post *post, const char *suffix)
{
	return post->path && text_ends_with(post->path, suffix);
}

const char *post_origin(const struct http_post *post)
{
	return post->origin;
}

bool post_add_header(struct http_post *post, const char *name, const char *value)
{
	if (!*name || name[strspn(name, HEADER_NAME_CHARACTERS)])
		return false;
	for (const char *next = value; *next; next++)
		if ((unsigned char)*next < ' ' && *next != '\t')
			return false;
	char *line;
	/* To libcurl, "Name:" removes a header and "Name;" is an empty one. */
	if (asprintf(&line, "%s%s%s", name, *value ? ": " : ";", value) < 0)
		return false;
	bool is_added = curl_slist_append(post->headers, line) != NULL;
	free(line);
	return is_added;
}

/* Only its start is kept, since a quotation may be cut short. `separator` ends a public part. */
static bool note_secret(struct http_post *post, const char *value, char separator)
{
	const char *last = strrchr(value, separator);
	char start[SECRET_START_SIZE];
	text_copy(start, sizeof(start), last ? last + 1 : value);
	if (!*start)
		return true;
	struct curl_slist *longer = curl_slist_append(post->secret_starts, start);
	if (longer)
		post->secret_starts = longer;
	return longer != NULL;
}

bool post_add_secret_header(struct http_post *post, const char *name, const char *value)
{
	return note_secret(post, value, ' ') && post_add_header(post, name, value);
}

bool post_set_login(struct http_post *post, const char *login)
{
	return note_secret(post, login, ':') &&
	       curl_easy_setopt(post->request, CURLOPT_USERPWD, login) == CURLE_OK;
}

bool post_quotes_secret(const struct http_post *post, const char *text)
{
	for (const struct curl_slist *start = post->secret_starts; start; start = start->next)
		if (strstr(text, start->data))
			return true;
	return false;
}

void post_set_timeout(struct http_post *post, int64_t timeout)
{
	curl_easy_setopt(post->request, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND));
}

void post_set_tls(struct http_post *post, const char *authority, const char *certificate,
		  const char *key)
{
	if (!authority)
		authority = getenv("SSL_CERT_FILE");
	if (authority && *authority) {
		curl_easy_setopt(post->request, CURLOPT_CAINFO, authority);
		curl_easy_setopt(post->request, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(post->request, CURLOPT_SSLCERT, certificate);
	curl_easy_setopt(post->request, CURLOPT_SSLKEY, key);
}

void post_send(struct http_post *post, const void *body, size_t size, struct post_reply *reply)
{
	*reply = (struct post_reply){ 0 };
	curl_easy_setopt(post->request, CURLOPT_HTTPHEADER, post->headers);
	curl_easy_setopt(post->request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(post->request, CURLOPT_POSTFIELDS, body);
	curl_easy_setopt(post->request, CURLOPT_WRITEDATA, reply);
	CURLcode result = curl_easy_perform(post->request);
	curl_off_t seconds = 0;
	if (result == CURLE_OK) {
		curl_easy_getinfo(post->request, CURLINFO_RESPONSE_CODE, &reply->status);
		curl_easy_getinfo(post->request, CURLINFO_RETRY_AFTER, &seconds);
		reply->retry_after = MAX(0, MIN(seconds, LONGEST_RETRY_AFTER_S)) * SECOND;
	} else {
		text_copy(reply->body, sizeof(reply->body), curl_easy_strerror(result));
	}
}
