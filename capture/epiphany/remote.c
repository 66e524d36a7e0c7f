#include "capture/epiphany/remote.h"

#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define DEFAULT_PORT "51000"
#define RETRY_MICROSECONDS 20000
#define TRICKLE_SIZE 16
#define TRICKLE_MICROSECONDS 1000
/* e-server's packets have at most 849 bytes. */
#define PACKET_LIMIT (64 * KIB)

static struct error *resolve(const char *address, struct addrinfo **ret)
{
	AUTO_FREE char *host = must_copy(address + (*address == '['));
	char *colon = strrchr(host, ':'), *bracket = strchr(host, ']');
	const char *port = colon && colon > bracket ? colon + 1 : DEFAULT_PORT;

	if (bracket || colon)
		*(bracket ?: colon) = '\0';

	int status = getaddrinfo(*host ? host : NULL, port,
				 &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, ret);

	return status ? error_new("cannot find it: %s", gai_strerror(status)) : NULL;
}

/* Sets errno. */
static int connect_to(const struct addrinfo *address, uint64_t deadline)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int failure = connect(fd, address->ai_addr, address->ai_addrlen) ? errno : 0;

	if (failure == EINPROGRESS) {
		failure = ETIMEDOUT;
		if (wait_through_interruption(fd, POLLOUT, deadline))
			getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(int) });
	}
	if (!failure && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)))
		return fd;
	close_pointee(&fd);
	errno = failure;
	return -1;
}

struct error *remote_connect(struct remote *remote, const char *address, uint64_t patience)
{
	struct addrinfo *found = NULL;
	bool refused = true;

	remote->fd = -1;
	TRY(resolve(address, &found));
	/* e-server opens its port again a moment after a client has left. */
	for (uint64_t last_try = clock_now() + patience; refused; usleep(RETRY_MICROSECONDS)) {
		refused = false;
		for (const struct addrinfo *next = found; next && remote->fd < 0;
		     next = next->ai_next) {
			remote->fd = connect_to(next, clock_now() + remote->timeout);
			refused |= errno == ECONNREFUSED;
		}
		if (remote->fd >= 0 || clock_now() >= last_try)
			break;
	}
	freeaddrinfo(found);
	if (remote->fd >= 0)
		return NULL;
	return refused ? error_new("the connection was refused: e-server is not running, or is "
				   "serving its one client, such as gdb")
		       : error_system("cannot connect");
}

void remote_close(struct remote *remote)
{
	close_pointee(&remote->fd);
	buffer_free(&remote->output);
	buffer_free(&remote->input);
	*remote = (struct remote){ -1, remote->timeout };
}

char *remote_peer(const struct remote *remote)
{
	struct sockaddr_storage peer = { 0 };
	socklen_t size = sizeof(peer);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getpeername(remote->fd, (struct sockaddr *)&peer, &size);
	getnameinfo((struct sockaddr *)&peer, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return must_format("%s:%s", host, port);
}

static uint8_t checksum(struct bytes bytes)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < bytes.size; i++)
		sum += bytes.data[i];
	return sum;
}

void remote_request(struct remote *remote, const char *text)
{
	buffer_format(&remote->output, "$%s#%02x+", text, checksum(text_bytes(text)));
}

/* Callers keep too few requests under way to fill the socket. */
static struct error *send_requests(struct remote *remote)
{
	struct buffer *output = &remote->output;

	if (output->size &&
	    send(remote->fd, output->data, output->size, MSG_NOSIGNAL) != (ssize_t)output->size)
		return error_system("the connection was lost");
	output->size = 0;
	return NULL;
}

static struct error *receive_more(struct remote *remote, uint64_t deadline)
{
	struct buffer *input = &remote->input;

	if (input->data && remote->taken)
		memmove(input->data, input->data + remote->taken, input->size -= remote->taken);
	remote->taken = 0;
	if (input->size > PACKET_LIMIT)
		return error_new("it does not speak GDB's remote protocol");
	TRY(send_requests(remote));
	/* e-server writes a byte at a time. Waking for each would take its CPU, and halve its
	 * speed. */
	if (input->size > TRICKLE_SIZE)
		usleep(TRICKLE_MICROSECONDS);
	if (!wait_through_interruption(remote->fd, POLLIN, deadline))
		return error_new("it gave no answer for %g s", (double)remote->timeout / SECOND);

	ssize_t got = recv(remote->fd, buffer_room(input, PACKET_LIMIT), PACKET_LIMIT, 0);

	if (got <= 0)
		return got ? error_system("the connection was lost")
			   : error_new("the connection was lost");
	input->size += (size_t)got;
	return NULL;
}

static bool unpack(struct bytes body, const uint8_t *sum, struct buffer *reply)
{
	uint8_t claimed;

	for (size_t i = 0; i < body.size; i++) {
		bool escaped = body.data[i] == '}' && i + 1 < body.size;
		uint8_t byte = escaped ? body.data[++i] ^ ' ' : body.data[i];

		buffer_add(reply, &byte, 1);
	}
	return bytes_from_hex((struct bytes){ sum, 2 }, &claimed, 1) && claimed == checksum(body);
}

struct error *remote_reply(struct remote *remote, struct buffer *reply, bool *intact)
{
	uint64_t deadline = clock_now() + remote->timeout;

	reply->size = 0;
	*intact = false;
	for (;;) {
		size_t left = remote->input.size - remote->taken;
		const uint8_t *next = left ? remote->input.data + remote->taken : NULL;
		bool is_packet = next && (*next == '$' || *next == '%');
		const uint8_t *end = is_packet ? memchr(next, '#', left) : NULL;

		if (!next || (is_packet && (!end || end + 3 > next + left))) {
			TRY(receive_more(remote, deadline));
			continue;
		}
		remote->taken += is_packet ? (size_t)(end + 3 - next) : 1;
		/* '+' acknowledges a request, '-' refuses one, and '%' starts a notification. */
		if (*next == '$')
			*intact = unpack((struct bytes){ next + 1, (size_t)(end - next - 1) },
					 end + 1, reply);
		if (*next == '$' || *next == '-')
			return NULL;
	}
}
