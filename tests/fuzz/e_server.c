/*
 * A whole capture from an e-server whose replies are the input, and the input as an HDF file. Each
 * NUL ends a reply, which gets a right checksum; what follows the last is sent as it is.
 */
#include "tests/fuzz/support/fuzz.h"

#include "capture/dumps.h"
#include "capture/epiphany/epiphany.h"
#include "capture/epiphany/hdf.h"
#include "capture/epiphany/journal.h"
#include "capture/epiphany/remote.h"
#include "lib/base/file.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

struct error *connect_to_input(struct remote *remote, const char *address,
			       uint64_t patience) __asm__("__wrap_remote_connect");
struct error *open_blank_journal(struct journal *journal,
				 struct chip *chip) __asm__("__wrap_journal_open");
int skip_sleep(useconds_t time) __asm__("__wrap_usleep");

static struct buffer replies;
static int server = -1;

/* A second connection gets no replies. */
struct error *connect_to_input(struct remote *remote, const char *address, uint64_t patience)
{
	int ends[2];

	(void)address, (void)patience;
	FUZZ_CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	close_pointee(&server);
	remote->fd = ends[0];
	server = ends[1];
	send(server, buffer_text(&replies), replies.size, 0);
	shutdown(server, SHUT_WR);
	replies.size = 0;
	return NULL;
}

struct error *open_blank_journal(struct journal *journal, struct chip *chip)
{
	(void)chip;
	*journal = (struct journal){ memfd_create("journal", MFD_CLOEXEC), must_copy("journal") };
	return NULL;
}

int skip_sleep(useconds_t time)
{
	(void)time;
	return 0;
}

/* The words of the text are replies. */
static void add_replies(struct buffer *seed, const char *text)
{
	for (; *text; text++)
		buffer_add(seed, *text == ' ' ? "" : text, 1);
}

static void add_zeros_reply(struct buffer *seed, int size)
{
	buffer_format(seed, "%0*d", 2 * size, 0);
	add_replies(seed, " ");
}

/* The first core runs, and the second is halted. */
static void add_capture_seed(void)
{
	AUTO_BUFFER seed = { 0 };

	add_replies(&seed, "multiprocess+ mname=\"pid\">1<name=\"cores\">0000, l0001<}]</osdata> "
			   "l<threads>core=\"0001\"</threads> "
			   "OK 00000000 00010000 08080000 01000000 "
			   "OK 01000000 00010000 09080000 00000000 "
			   "OK OK OK 01000000 00010000 08080000 01000000 ");
	for (int core = 0; core < 2; core++) {
		add_replies(&seed, "OK ");
		add_zeros_reply(&seed, CORE_REGISTERS * 4);
		for (int number = 50; number <= 62; number++)
			add_zeros_reply(&seed, 4);
	}
	for (int core = 0; core < 2; core++) {
		add_replies(&seed, "OK ");
		add_zeros_reply(&seed, LOADER_END);
	}
	add_replies(&seed, "OK ");
	buffer_add_text(&seed, "%Stop:T00#00-+$OK#9a+$OK#9a");
	fuzz_add_seed((struct bytes){ seed.data, seed.size });
}

void fuzz_make_seeds(void)
{
	add_capture_seed();
	fuzz_add_seed((struct bytes)LITERAL_BYTES(
		"// a board\nCHIP E16G301\nCHIP_ROW 32\nCHIP_COL 8\nEMEM dram\n"
		"EMEM_BASE_ADDRESS 0x3e000000\nEMEM_EPI_BASE 0x8e000000\nEMEM_SIZE 0x02000000\n"));
}

static void make_replies(struct bytes input)
{
	struct cursor rest = { input };

	replies.size = 0;
	while (rest.left.size && memchr(rest.left.data, '\0', rest.left.size)) {
		const char *reply = cursor_text(&rest);
		uint8_t sum = 0;

		for (const char *next = reply; *next; next++)
			sum += (uint8_t)*next;
		buffer_format(&replies, "+$%s#%02x", reply, sum);
	}
	buffer_add(&replies, rest.left.data, rest.left.size);
}

void fuzz_one(struct bytes input)
{
	const struct epiphany_options options = { "input:1" };
	struct snapshot *snapshot = snapshot_create();
	struct platform platform;

	error_free(hdf_read(fuzz_file(input), NULL, &platform));
	array_free(&platform.memories);
	make_replies(input);
	snapshot->hostless = true;
	error_free(epiphany_capture(&(struct chip_request){ &options, CHIP_STACKS }, snapshot));
	/* Whatever was captured must open. */
	FUZZ_CHECK(!dumps_read(snapshot, &options));
	snapshot_destroy(snapshot);
}
