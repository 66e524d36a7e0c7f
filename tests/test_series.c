/* --every and --count. */
#include "tests/support/e_server.h"

#include <signal.h>

TEST(a_series_is_numbered_in_order_and_replaces_nothing)
{
	struct target target = start("hazard 1 waits");

	output_of("echo earlier >s.core; pcap -p %d -o s.core --every 0.001 --count 11",
		  target.pid);
	assert_string_equal(output_of("cat s.core; ls s.0* | sed -n '1p;$p;$='"),
			    "earlier\ns.00001.core\ns.00011.core\n11");
	output_of("cksum s.0* >sums; OLD_KERNEL=1 " INTERFERE
		  "pcap -p %d -o s.core --every 0.1 --count 3; cksum s.0* | head -11 | cmp - sums",
		  target.pid);
	assert_query("s.0*",
		     "select count(*), sum(taken_at < before) from (select taken_at, lag(taken_at) "
		     "over (order by path) as before from snapshots)",
		     "14,0");
	output_of("pcap -p %d -o 'z.%%p.core.zst' --every 0.001 --count 2", target.pid);
	assert_string_equal(
		output_of("ls -A | grep -v '^s'"),
		text("z.%d.00001.core.zst\nz.%d.00002.core.zst", target.pid, target.pid));
	finish(&target);
}

TEST(a_series_lets_timeouts_expire_and_ends_with_its_target)
{
	struct target target = start("timeouts s.00001");

	assert_fails(run("pcap -p %d -o s --stacks-only --every 0.05", target.pid), 0,
		     "its target has ended");
	finish(&target);
	assert_query("s.*", "select min(complete), count(*) > 1 from snapshots", "1,1");
}

TEST(ctrl_c_ends_a_series_between_snapshots)
{
	struct target target = start("hazard 1 waits");

	assert_fails(run("(until [ -e s.00001 ]; do sleep 0.01; done; kill -INT $$) & "
			 "exec pcap -p %d -o s --every 1000",
			 target.pid),
		     128 + SIGINT, "");
	assert_string_equal(output_of("ls -A"), "s.00001");
	finish(&target);
}

TEST(a_chip_is_captured_in_a_series)
{
	need_recordings();

	struct target server = start_server("");

	output_of("pcap --epiphany 127.0.0.1:%ld --stacks-only --every 0.001 --count 2",
		  server_port(&server));
	assert_query("pcap.epiphany.*.0000[12].core",
		     "select count(distinct snapshot), count(*) from epiphany_cores", "2,32");
	discard(&server);
}

TEST(wrong_usage_of_a_series_is_named)
{
	assert_fails(run("pcap -p $$ --count 2"), 2, "--count goes with --every");
	assert_fails(run("pcap -p $$ --every 1 --count 0"), 2, "from 1 up");
	assert_fails(run("pcap -p $$ --every soon"), 2, "--every takes seconds");
	assert_fails(run("pcap -p $$ --every 1 -o -"), 2, "a file for each snapshot");
	assert_fails(run("pcap -p 2147483647 --every 1"), 1, "no such process");
}
