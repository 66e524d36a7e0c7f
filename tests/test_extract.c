/* --extract, with names that a snapshot should not have. */
#include "tests/support/harness.h"

#include <limits.h>

static char program[PATH_MAX];

/* Its program's path is long enough to be replaced by any other. */
static void take_bundle(void)
{
	snprintf(program, sizeof(program), "%s/%0200d/%0200d", output_of("pwd -P"), 1, 2);
	output_of("mkdir -p %0200d; cp $TARGETS/deadlock %s", 1, program);

	struct target target = start("%s", program);

	capture(&target, "--bundle --stacks-only");
	discard(&target);
	output_of("rm -r %0200d", 1);
}

/* Slashes fill the name, so that the notes keep their sizes. */
static struct outcome extract_as(const char *name)
{
	char slashes[PATH_MAX] = "";

	memset(slashes, '/', strlen(program) - strlen(name));

	struct outcome outcome = run("rm -rf out; mkdir out; LC_ALL=C sed 's|%s|%s%s|g' snap.core "
				     ">out/odd.core; panalyze out/odd.core --extract out/in",
				     program, name, slashes);

	assert_int_equal(outcome.status, 0);
	assert_string_equal(output_of("cmp out/odd.core out/in/core; ls . out out/in | xargs"),
			    ".: out snap.core out: in odd.core out/in: core sysroot");
	assert_string_equal(output_of("find out/in -perm /77 -o -type l"), "");
	assert_contains(output_of("find out/in -type f"), "/libc.so.6");
	return outcome;
}

TEST(no_name_leads_outside_the_folder_or_costs_the_other_files)
{
	take_bundle();

	const char *const names[][2] = {
		{ "../../x", "x" },
		{ "/a/./../../../b//x", "b/x" },
		{ "../core", "core" },
		{ text("%s/x", output_of("pwd -P")), text("%s/x", output_of("pwd -P")) },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		extract_as(names[i][0]);
		output_of("cmp $TARGETS/deadlock out/in/sysroot/%s", names[i][1]);
	}
	extract_as("/");
	extract_as("..");
	assert_contains(extract_as(text("/%0300d", 1)).err, "is left out: File name too long");
}

TEST(a_name_may_be_another_files_or_lie_under_it)
{
	take_bundle();

	const char *library =
		query("snap.core", "select path from modules where path like '%/libc.so%'");

	extract_as(library);
	assert_int_equal(
		run("rm -r out; LC_ALL=C sed -i 's|%s|%s/%0*d|g' snap.core; panalyze snap.core "
		    "--extract out",
		    program, library, (int)(strlen(program) - strlen(library) - 1), 1)
			.status,
		0);
}

TEST(a_folder_that_holds_a_link_is_refused)
{
	take_bundle();
	output_of("mkdir out elsewhere; ln -s ../elsewhere out/sysroot");
	assert_fails(run("panalyze snap.core --extract out"), 1, "not an empty directory");
	assert_string_equal(output_of("ls elsewhere"), "");
}

/* A snapshot could have put the scripts there. */
TEST(the_printed_command_runs_no_script_from_the_folder)
{
	snapshot_of("deadlock");
	output_of("panalyze snap.core --extract out >command; for file in $(find $(pwd -P)/out "
		  "-type f); do "
		  "script=out/sysroot/usr/lib/debug$file-gdb.gdb; mkdir -p $(dirname $script);"
		  "echo 'echo script ran' >$script; done");
	assert_contains(
		output_of("eval \"$(sed \"s/-iex '[^']*safe-path[^']*'//\" command) -nx -batch\""),
		"script ran");
	assert_lacks(output_of("eval \"$(cat command) -nx -batch\""), "script ran");
}
