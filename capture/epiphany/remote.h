/*
 * GDB's remote protocol over TCP. Each request goes with the acknowledgement of its reply, so that
 * many can be under way. A damaged reply therefore cannot be asked for again: repeat the request.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/error.h"

struct remote {
	int fd;
	uint64_t timeout; /* for each reply */
	struct buffer output, input;
	size_t taken; /* of the input */
};

/* `address` is HOST:PORT. A refusal is tried again for `patience`. Close it even if this fails. */
struct error *remote_connect(struct remote *remote, const char *address, uint64_t patience);
void remote_close(struct remote *remote);
/* The other end's number and port, to free. */
char *remote_peer(const struct remote *remote);

/* It is sent when a reply is next awaited. */
void remote_request(struct remote *remote, const char *text);
/* The next one, in order. `intact` is false if it is damaged, or the request arrived damaged. */
struct error *remote_reply(struct remote *remote, struct buffer *reply, bool *intact);
