// SPDX-License-Identifier: MIT
#include "programs/serve/http/access.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/input_file.h"
#include "lib/base/util.h"
#include "programs/serve/server.h"

enum {
	SHORTEST_TOKEN = 16,
	LONGEST_TOKEN = 1024,
};

struct credentials credentials;

const char *const rebuff_labels[REBUFF_COUNT] = {
	[REBUFF_TOKEN] = "reason=\"token\",",	      [REBUFF_FORBIDDEN] = "reason=\"forbidden\",",
	[REBUFF_TOO_LARGE] = "reason=\"too_large\",", [REBUFF_STALLED] = "reason=\"stalled\",",
	[REBUFF_BUSY] = "reason=\"busy\",",
};

static _Atomic uint64_t rebuffs[REBUFF_COUNT];

void rebuff_note(enum rebuff rebuff)
{
	rebuffs[rebuff]++;
}

uint64_t rebuff_count(enum rebuff rebuff)
{
	return rebuffs[rebuff];
}

static enum rmt_status load_own_token(const char *option, char **token, struct rmt_error *err)
{
	const char *path = server_argument(option).text;
	enum rmt_status status = path ? input_load_token(path, token, err) : RMT_OK;
	if (!status && *token && strlen(*token) < SHORTEST_TOKEN)
		return fail(err, RMT_ERR_ARGUMENT,
			    "the token in %.200s is shorter than %d characters; make one with: "
			    "openssl rand -hex 32",
			    path, SHORTEST_TOKEN);
	if (!status && *token && strlen(*token) > LONGEST_TOKEN)
		return fail(err, RMT_ERR_ARGUMENT,
			    "the token in %.200s is longer than %d characters", path,
			    LONGEST_TOKEN);
	return status;
}

static enum rmt_status load_pem(const char *option, const char *mark, char **text,
				struct rmt_error *err)
{
	const char *path = server_argument(option).text;
	enum rmt_status status = path ? input_load_text(path, MIB, text, err) : RMT_OK;
	if (!status && *text && !strstr(*text, mark))
		return fail(err, RMT_ERR_ARGUMENT, "--%s: %.200s has no %s in PEM format", option,
			    path, mark);
	return status;
}

static const char *const secret_options[] = { "token-file", "write-token-file", "tls-key" };

static bool is_readable_by_all(const char *path)
{
	struct stat file;
	return path && stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_mode & S_IROTH;
}

/* Whether any user may enter every folder above the file. */
static bool is_reachable_by_all(const char *path)
{
	char folder[PATH_MAX];
	struct stat facts;
	if (!realpath(path, folder))
		return false;
	for (char *slash; (slash = strrchr(folder, '/')) != folder;) {
		*slash = '\0';
		if (stat(folder, &facts) != 0 || !(facts.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

static enum rmt_status refuse_public_secrets(struct rmt_error *err)
{
	for (size_t i = 0; i < COUNT(secret_options); i++) {
		const char *path = server_argument(secret_options[i]).text;
		if (is_readable_by_all(path) && is_reachable_by_all(path))
			return fail(err, RMT_ERR_ARGUMENT,
				    "--%s: any user can read %.200s; chmod o-r it, or give a "
				    "Kubernetes secret defaultMode 0440",
				    secret_options[i], path);
	}
	return RMT_OK;
}

enum rmt_status credentials_load(struct rmt_error *err)
{
	if (server_argument("tls-cert").given != server_argument("tls-key").given)
		return fail(err, RMT_ERR_ARGUMENT, "TLS needs both --tls-cert and --tls-key");
	if (load_own_token("token-file", &credentials.read_token, err) ||
	    load_own_token("write-token-file", &credentials.write_token, err) ||
	    load_pem("tls-cert", "CERTIFICATE", &credentials.tls_certificate, err) ||
	    load_pem("tls-key", "PRIVATE KEY", &credentials.tls_key, err))
		return err->status;
	if (credentials.read_token && credentials.write_token &&
	    strcmp(credentials.read_token, credentials.write_token) == 0)
		return fail(err, RMT_ERR_ARGUMENT,
			    "the write token is the same as the read token; make a separate one");
	return refuse_public_secrets(err);
}

void credentials_warn_of_exposure(void)
{
	for (size_t i = 0; i < COUNT(secret_options); i++) {
		const char *path = server_argument(secret_options[i]).text;
		if (is_readable_by_all(path))
			sayf("--%s: any user may read %.200s; chmod o-r it", secret_options[i],
			     path);
	}
}

/* Its time depends on the lengths alone, never on how many characters are right. */
static bool matches(const char *offered, const char *token)
{
	if (!offered || !token)
		return false;
	size_t length = strlen(offered);
	size_t token_length = strlen(token);
	volatile size_t difference = length ^ token_length;
	for (size_t i = 0; i < length; i++)
		difference |= (unsigned char)(offered[i] ^ token[i % token_length]);
	return difference == 0;
}

static const char *bearer_token(const char *authorization)
{
	static const char scheme[] = "Bearer ";
	if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
		return NULL;
	authorization += strlen(scheme);
	return authorization + strspn(authorization, " ");
}

enum token token_of(const struct remote_caller *caller)
{
	const char *offered = bearer_token(caller->authorization);
	bool reads = matches(offered, credentials.read_token);
	if (matches(offered, credentials.write_token))
		return TOKEN_WRITE;
	return reads ? TOKEN_READ : TOKEN_NONE;
}

static enum refusal refuse(enum refusal refusal, const char *why, struct rmt_error *err)
{
	rebuff_note(refusal == REFUSAL_NO_TOKEN ? REBUFF_TOKEN : REBUFF_FORBIDDEN);
	error_set(err, RMT_ERR_NO_PERMISSION, "%s", why);
	return refusal;
}

enum refusal access_check(const struct remote_caller *caller, enum privilege privilege,
			  struct rmt_error *err)
{
	bool has_a_token = credentials.read_token || credentials.write_token;
	bool is_exposed = privilege != MAY_SCRAPE && !caller->is_on_loopback;
	if (is_exposed && !(caller->is_encrypted && has_a_token))
		return refuse(
			REFUSAL_FORBIDDEN,
			"beyond loopback, commands need a server with --tls-cert and --token-file",
			err);
	if (privilege == MAY_CHANGE && !credentials.write_token)
		return refuse(REFUSAL_FORBIDDEN,
			      "this server is read-only; changes need one with --write-token-file",
			      err);
	const char *offered = bearer_token(caller->authorization);
	enum token token = token_of(caller);
	bool reads = token == TOKEN_READ;
	if (token == TOKEN_WRITE ||
	    (privilege != MAY_CHANGE && (reads || (!credentials.read_token && !is_exposed))))
		return REFUSAL_NONE;
	if (reads)
		return refuse(REFUSAL_FORBIDDEN, "a change needs the write token", err);
	return refuse(REFUSAL_NO_TOKEN,
		      offered ? "the token is wrong"
			      : "a token is needed, as in Authorization: Bearer TOKEN",
		      err);
}
