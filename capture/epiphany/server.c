#include "capture/epiphany/server.h"

#include "capture/epiphany/remote.h"
#include "capture/epiphany/server_lists.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define LARGEST_READ 424
#define TRIES 3
/* Requests under way. After Ctrl-C, their replies come before the cores can be resumed. */
#define WINDOW 128
#define REFUSAL_PATIENCE (SECOND / 2)
#define LIST_LIMIT MIB
/* Release 2016.11 gives r25 to r37 for these, unless they are read by address. */
#define FIRST_WRONG_REGISTER 50
#define LAST_WRONG_REGISTER 62

struct server {
	struct chip chip;
	struct remote remote;
	struct buffer reply;
};

struct packet {
	struct access *access; /* NULL if it selects the core */
	const struct core *core;
	char text[24];
	uint8_t *data;
	size_t size; /* 0 if the reply is OK */
	bool done;
};

typedef ARRAY(struct packet) packet_list;

static struct packet *add_packet(packet_list *packets, struct access *access, size_t offset,
				 size_t size, const char *format, ...) PRINTF_LIKE(5);

static struct packet *add_packet(packet_list *packets, struct access *access, size_t offset,
				 size_t size, const char *format, ...)
{
	struct packet *packet = array_add(packets, access, access->core, "",
					  size ? access->data + offset : NULL, size);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(packet->text, sizeof(packet->text), format, arguments);
	va_end(arguments);
	return packet;
}

static void add_packets(packet_list *packets, struct access *access)
{
	const struct core *core = access->core;

	if (!packets->count || array_last(packets)->core != core) {
		struct packet *selection =
			add_packet(packets, access, 0, 0, "Hgp%" PRIx64 ".%" PRIx64,
				   core->workgroup.value, epiphany_tid(core->row, core->column));

		selection->access = NULL;
	}
	switch (access->kind) {
	case READ_REGISTER:
		add_packet(packets, access, 0, 4, "p%x", access->where);
		break;
	case READ_ALL_REGISTERS:
		add_packet(packets, access, 0, CORE_REGISTERS * 4UL, "g");
		for (unsigned number = FIRST_WRONG_REGISTER; number <= LAST_WRONG_REGISTER;
		     number++)
			add_packet(packets, access, number * 4UL, 4, "m%x,4",
				   register_address(number));
		break;
	case WRITE_DEBUGCMD:
		add_packet(packets, access, 0, 0, "P%x=%02x000000", CORE_DEBUGCMD, access->where);
		break;
	default:
		add_packet(packets, access, 0, access->size, "m%x,%x", access->where, access->size);
	}
}

static struct error *take_reply(struct server *server, struct packet *packet)
{
	bool intact;

	TRY(remote_reply(&server->remote, &server->reply, &intact));

	struct bytes reply = { server->reply.data, server->reply.size };

	packet->done = intact && (packet->size ? bytes_from_hex(reply, packet->data, packet->size)
					       : bytes_equal(reply, text_bytes("OK")));
	return NULL;
}

/*
 * The first packet selects a core, and goes alone: with none selected, a read would crash the
 * server. Should a later selection be lost, what follows it reaches another core of the batch.
 */
static struct error *exchange(struct server *server, packet_list *packets, bool may_give_up)
{
	size_t sent = 0;
	bool selected = false;

	for (size_t answered = 0; answered < packets->count; answered++) {
		struct packet *packet = &packets->items[answered];
		size_t limit = may_give_up && was_interrupted() ? sent
			       : answered			? answered + WINDOW
								: 1;

		while (sent < MIN(limit, packets->count))
			remote_request(&server->remote, packets->items[sent++].text);
		if (answered == sent)
			return error_new(INTERRUPTED);
		TRY(take_reply(server, packet));
		selected = packet->access ? selected : packet->done;
		packet->done &= selected;
		if (!answered && !selected)
			break;
	}
	return NULL;
}

static struct error *perform(struct chip *chip, access_list *accesses, bool may_give_up)
{
	struct error *error = NULL;

	for (int try = 0; try < TRIES && !error; try++) {
		AUTO_ARRAY packet_list packets = { 0 };

		array_each(access, accesses)
			if (!access->done)
				add_packets(&packets, access);
		error = exchange((struct server *)chip, &packets, may_give_up);
		array_each(access, accesses)
			access->done = true;
		array_each(packet, &packets)
			if (packet->access)
				packet->access->done &= packet->done;
	}
	return error;
}

/* Leaves the answer in `reply`. */
static struct error *ask(struct server *server, const char *request)
{
	bool intact = false;

	for (int try = 0; try < TRIES && !intact; try++) {
		remote_request(&server->remote, request);
		TRY(remote_reply(&server->remote, &server->reply, &intact));
	}
	return intact ? NULL : error_new("its packets keep arriving with bad checksums");
}

static struct error *read_list(struct server *server, const char *name, struct buffer *out)
{
	for (bool more = true; more;) {
		AUTO_FREE char *request = must_format("qXfer:%s:%zx,34c", name, out->size);

		TRY(ask(server, request));

		const char *page = buffer_text(&server->reply);

		more = *page == 'm' && page[1];
		if ((!more && *page != 'l') || out->size > LIST_LIMIT)
			return error_new("it does not list its cores as e-server does");
		buffer_add_text(out, page + 1);
	}
	return NULL;
}

static struct error *greet(struct server *server)
{
	AUTO_BUFFER processes = { 0 }, threads = { 0 };

	TRY(ask(server, "qSupported:multiprocess+"));
	if (!strstr(buffer_text(&server->reply), "multiprocess+"))
		return error_new("it is not e-server 2016.11 or later; an older one cannot halt "
				 "cores without waking them");
	TRY(read_list(server, "osdata:read:processes", &processes));
	TRY(read_list(server, "threads:read:", &threads));
	return server_lists_read(buffer_text(&processes), buffer_text(&threads), &server->chip);
}

static struct error *reach_again(struct chip *chip)
{
	struct server *server = (struct server *)chip;

	remote_close(&server->remote);
	return remote_connect(&server->remote, chip->name, server->remote.timeout);
}

static void close_server(struct chip *chip)
{
	remote_close(&((struct server *)chip)->remote);
	buffer_free(&((struct server *)chip)->reply);
}

struct error *server_open(const char *address, uint64_t timeout, struct chip **ret)
{
	struct server *server = NEW(struct server);

	*server = (struct server){
		{ perform, reach_again, close_server, address, .largest_read = LARGEST_READ },
		{ -1, timeout },
	};
	*ret = &server->chip;
	TRY(remote_connect(&server->remote, address, MIN(timeout, REFUSAL_PATIENCE)));
	server->chip.identity = remote_peer(&server->remote);
	return greet(server);
}
