// SPDX-License-Identifier: MIT
/* Who may do what. */
#pragma once

#include "programs/serve/remote.h"

/* For GnuTLS. Of TLS 1.2, only what HTTP/2 allows: ephemeral keys and AEAD ciphers. */
#define TLS_PRIORITIES                                                                          \
	"NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-KX-ALL:+ECDHE-ECDSA:+ECDHE-RSA:-MAC-ALL:+" \
	"AEAD"

/* The server's secrets. Each is NULL if its option is not given. */
extern struct credentials {
	char *read_token, *write_token;
	char *tls_certificate, *tls_key;
} credentials;

enum rmt_status credentials_load(struct rmt_error *err);
/*
 * Warns of each secret file that only a folder above it protects. credentials_load() refuses one
 * that nothing protects.
 */
void credentials_warn_of_exposure(void);

enum privilege {
	MAY_SCRAPE,
	MAY_READ,
	MAY_CHANGE,
};

enum token {
	TOKEN_NONE, /* or a wrong one */
	TOKEN_READ,
	TOKEN_WRITE,
};

enum token token_of(const struct remote_caller *caller);
/* Decides whether the caller has the privilege. A refusal is counted, and explained in `err`. */
enum refusal access_check(const struct remote_caller *caller, enum privilege privilege,
			  struct rmt_error *err);

/* What rmtool_serve_refusals_total counts. */
enum rebuff {
	REBUFF_TOKEN,
	REBUFF_FORBIDDEN,
	REBUFF_TOO_LARGE,
	REBUFF_STALLED,
	REBUFF_BUSY,
	REBUFF_COUNT
};

extern const char *const rebuff_labels[REBUFF_COUNT];

void rebuff_note(enum rebuff rebuff);
uint64_t rebuff_count(enum rebuff rebuff);
