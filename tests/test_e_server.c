/* The stand-in for e-server, against recordings of the real one. Other tests rely on its verdict.
 */
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "tests/support/e_server.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

/* Each word becomes a packet, followed by the ack of its reply. */
static const char *pipelined(const char *words)
{
	AUTO_FREE char *copy = must_copy(words);
	const char *packets = "";

	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		unsigned sum = 0;

		for (const char *letter = word; *letter; letter++)
			sum += (unsigned char)*letter;
		packets = text("%s$%s#%02x+", packets, word, sum % 256);
	}
	return packets;
}

/* Sends the bytes on a connection of their own. Returns all that comes back. */
static const char *exchange(const struct target *server, const char *bytes)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)server_port(server)),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	AUTO_CLOSE client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct buffer received = { 0 };

	assert_false(connect(client, (struct sockaddr *)&address, sizeof(address)));
	assert_int_equal(write(client, bytes, strlen(bytes)), strlen(bytes));
	assert_false(shutdown(client, SHUT_WR));
	assert_true(file_read_rest(client, &received));

	AUTO_FREE char *replies = buffer_text(&received);

	await_server();
	return text("%s", replies);
}

static const char *verdict_on(const char *options, const char *requests)
{
	struct target server = start_server(options);
	char verdict[4096] = "";

	exchange(&server, pipelined(requests));
	assert_non_null(freopen("/dev/null", "w", server.to));
	assert_true(fread(verdict, 1, sizeof(verdict) - 1, server.from) > 0);
	discard(&server);
	return text("%s", verdict);
}

TEST(recordings_of_the_real_server_are_reproduced)
{
	static const struct {
		const char *name, *compared;
	} recordings[] = {
		{ "noattach-2016.11", "1601 replies, 3 states, 0 lost" },
		{ "allstop-2016.11", "1501 replies, 5 states, 0 lost" },
		{ "nonstop-workgroups-2016.11", "1527 replies, 5 states, 0 lost" },
		{ "quirks-2016.11", "114 replies, 10 states, 10 lost" },
		{ "quirks-2019.1", "114 replies, 10 states, 10 lost" },
		{ "gdb-nonstop-2016.11", "42 replies, 0 states, 0 lost" },
	};

	need_recordings();
	for (size_t i = 0; i < COUNT_OF(recordings); i++)
		assert_string_equal(
			output_of("python3 $SOURCE/tests/support/replay_e_server.py " CHIP_DATA
				  "image " CHIP_DATA "transcripts/%s.txt",
				  recordings[i].name),
			recordings[i].compared);
}

TEST(a_reply_that_differs_fails_the_replay)
{
	need_recordings();
	output_of("sed 's/efbeadde/efbeaded/' " CHIP_DATA "transcripts/allstop-2016.11.txt "
		  ">allstop-2016.11.txt");
	assert_fails(run("python3 $SOURCE/tests/support/replay_e_server.py " CHIP_DATA
			 "image allstop-2016.11.txt"),
		     1, "after m0,1a8: recorded");
}

static const char *recorded_side(char mark)
{
	return output_of("sed -n 's/^%c //p' " CHIP_DATA "transcripts/noattach-2016.11.txt | "
			 "tr -d '\\n' | sed 's/\\\\n/\\n/g'",
			 mark);
}

TEST(the_recommended_snapshot_is_harmless_when_pipelined)
{
	struct target server = start_server("--multiprocess --delay 2");

	assert_true(text_equal(exchange(&server, recorded_side('>')), recorded_side('<')));
	assert_string_equal(output_of("cat e-server.cores"), FIRST_STATE);
	assert_string_equal(output_of("cat e-server.counts"),
			    "requests 1601\nbytes 525184\nconnections 1\nconnected 0");
	finish(&server);
}

TEST(each_kind_of_harm_is_named)
{
	static const struct {
		const char *requests, *complaint;
	} cases[] = {
		{ "Hgp1.65 g", "general register of core 0,0, which is running" },
		{ "Hgp1.65 p3f", "general register of core 0,0, which is running" },
		{ "Hgp1.65 m809f0000,4", "general register of core 0,1, which is running" },
		{ "Hgp1.191 p0", "general register of core 3,0 while not every core was halted" },
		{ "Hgp1.191 m0,4", "SRAM of core 3,0 while not every core was halted" },
		{ "Hgp1.65 m8000,4", "neither SRAM nor a register" },
		{ "Hgp1.65 m7ffc,8", "past the end of the SRAM" },
		{ "Hgp1.65 m80c00000,4", "absent core" },
		{ "Hgp1.65 m8fffffff,1", "last byte of DRAM" },
		{ "Hgp1.65 P42=00000000", "wrote 00000000 to 0x808f0408" },
		{ "Hgp1.65 X4000,1:a", "wrote 61 to 0x80804000" },
		{ "Hgp1.65 P4e=01000000", "core 0,0 was -A and is left HA" },
		{ "Hgp1.191 P4e=00000000 P4e=01000000", "resumed core 3,0" },
		{ "vAttach;1", "sent vAttach;1, which disturbs" },
		{ "?", "sent ?, which disturbs" },
		{ "Hgp1.1", "unknown thread" },
		{ "Hgp1.65 P4e=1", "does not model" },
		{ "Hgp1.65 m0,80000000", "crashed the server with m0" },
		{ "g", "crashed the server with g" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(verdict_on("--multiprocess", cases[i].requests),
				cases[i].complaint);
	assert_contains(verdict_on("", "qSupported"), "core 3,0 was HA and is left -A");
	assert_contains(verdict_on("--release 2016.3 --no-halted", "Hgp1.65"), "crashed");
	assert_string_equal(verdict_on("--no-halted --allow-running-reads", "Hgp1.65 m0,4"),
			    "ok\n");
}

TEST(options_change_the_chip)
{
	struct target server = start_server(
		"--multiprocess --size 8 --workgroup 7,6,1,2 --stubborn 0,0 --allow-running-reads "
		"--set 6,5,ctimer0=0x11223344 --poke 0x8e000000=0x55667788");

	assert_contains(exchange(&server, pipelined("qXfer:osdata:read:processes:0,34c")),
			" 0706,0707\n");
	/* Core 6,5 is 0x98d, in a group of one row that starts at 0x98c, or 38,12. */
	assert_string_equal(exchange(&server, pipelined("Hgp1.2c2 p65 p50 m30,c m8e000000,4")),
			    "+$OK#9a+$8d090000#c5+$44332211#94+$8c090000260000000c000000#ff"
			    "+$88776655#b4");
	assert_string_equal(exchange(&server, pipelined("Hgp1.65 P4e=01000000 p43")),
			    "+$OK#9a+$OK#9a+$00000000#80");
	finish(&server);
}

TEST(faults_strike_the_chosen_requests)
{
	struct target server = start_server("--multiprocess --fault nak@2 --fault error@3 --fault "
					    "short@4 --fault notification@5 "
					    "--fault checksum@6 --fault drop@7 --fault hang@8 "
					    "--fault error@10+ --fault die@12");

	assert_string_equal(exchange(&server, pipelined("Hgp1.65 p65 p65 p65 p65")),
			    "+$OK#9a-+$E01#a6+$0808#d0%Stop:T00thread:p1.65;#bb+$08080000#90");
	assert_string_equal(exchange(&server, "$p65#db-+$p65#db+"), "+$08080000#91$08080000#90");
	assert_string_equal(exchange(&server, pipelined("p65 p65")), "");
	assert_string_equal(exchange(&server, pipelined("p65 p65 p65 p65")),
			    "+$08080000#90+$E01#a6+$E01#a6");
	assert_string_equal(output_of("grep requests e-server.counts"), "requests 12");
	finish(&server);
}
