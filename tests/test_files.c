/* Finding a snapshot's programs and debug info, and never the wrong ones. */
#include "tests/support/harness.h"

#define COMPILE "cc -D_GNU_SOURCE -g -pthread $SOURCE/tests/targets/deadlock.c"
#define ANSWER                                                                                     \
	"select function, line > 0, eval('amount', thread, depth) from frames where thread = 2 "   \
	"and function = 'transfer'"
#define FULL "transfer,1,50"
#define STATUS "select status from modules, snapshots where modules.path = executable"
#define ADVICE "select advice from problems where kind in ('module', 'debug-info')"
#define SPLIT_OFF "objcopy --only-keep-debug app app.debug && strip app"

static void build_and_capture(const char *flags, const char *then)
{
	output_of(COMPILE " %s -o app && %s", flags, then);
	snapshot_of("./app");
}

TEST(debug_info_is_found_by_build_id)
{
	build_and_capture("", SPLIT_OFF);
	assert_query("snap.core", STATUS, "no-debug-info");
	output_of("id=%s; to=store/.build-id/$(echo $id | cut -c1-2); mkdir -p $to; mv app.debug "
		  "$to/${id#??}.debug",
		  query("snap.core", "select build_id from modules limit 1"));
	assert_query("snap.core --debug-dir store", ANSWER, FULL);
	output_of("mkdir -p root/usr/lib && mv store root/usr/lib/debug");
	assert_query("snap.core --sysroot root", ANSWER, FULL);
}

TEST(debug_info_is_found_by_debuglink_and_its_checksum)
{
	build_and_capture("-Wl,--build-id=none",
			  SPLIT_OFF " && objcopy --add-gnu-debuglink=app.debug app && mkdir .debug "
				    "&& mv app.debug .debug");
	assert_query("snap.core", ANSWER, FULL);
	output_of("echo >>.debug/app.debug");
	assert_query("snap.core", STATUS, "no-debug-info");
	output_of("rm -r .debug");
}

TEST(mini_debug_info_gives_names)
{
	build_and_capture("", SPLIT_OFF " && strip -g app.debug && xz app.debug && objcopy "
					"--add-section .gnu_debugdata=app.debug.xz app");
	assert_query("snap.core", ANSWER, "transfer,,");
}

TEST(zstd_sections_are_read)
{
	output_of(COMPILE " -o app");
	skip_unless(!run("objcopy --compress-debug-sections=zstd app").status, "binutils 2.40");
	snapshot_of("./app");
	assert_query("snap.core", ANSWER, FULL);
}

TEST(dwarf_that_dwz_shared_is_found)
{
	need_program("dwz");
	build_and_capture("", "cp app twin && dwz -m shared.dwz app twin");
	assert_query("snap.core", ANSWER, FULL);
	output_of("mkdir moved && mv shared.dwz moved");
	assert_contains(query("snap.core", "select message from problems"),
			"shared.dwz, which was not found");
	assert_query("snap.core --debug-dir moved", ANSWER, FULL);
}

TEST(split_dwarf_may_move_but_must_match)
{
	build_and_capture("-gsplit-dwarf", "mkdir moved");
	output_of("mv *.dwo moved; " COMPILE
		  " -gsplit-dwarf -O2 -o other; mv other*.dwo $(basename moved/*.dwo)");
	assert_query("snap.core", ANSWER, "transfer,1,");
	assert_contains(query("snap.core", "select message from problems"),
			".dwo, which was not found");
	assert_query("snap.core --debug-dir moved", ANSWER, FULL);
}

static void rejects_another_build(const char *flags)
{
	build_and_capture(flags, "true");
	output_of("mkdir kept && mv app kept/original");
	assert_query("snap.core", STATUS, "missing");
	output_of(COMPILE " %s -O1 -o app", flags);
	assert_query("snap.core", STATUS, "mismatch");
	assert_query("snap.core --exe app",
		     "select count(function) from frames where module like '%/app'", "0");
	assert_contains(query("snap.core", ADVICE), "with --exe");
	assert_fails(run("panalyze snap.core -q backtrace"), 0, "is another build");
	assert_query("snap.core --exe kept/original", ANSWER, FULL);
	output_of("mkdir -p root$PWD && cp kept/original root$PWD/app");
	assert_query("snap.core --sysroot root", ANSWER, FULL);
}

TEST(another_build_is_never_used)
{
	rejects_another_build("");
}

TEST(another_build_is_never_used_even_without_a_build_id)
{
	rejects_another_build("-Wl,--build-id=none");
}

TEST(a_path_that_is_a_pipe_is_not_opened)
{
	build_and_capture("", "true");
	output_of("rm app; mkfifo app");
	assert_query("snap.core", STATUS, "missing");
}

TEST(a_replaced_program_is_embedded)
{
	output_of(COMPILE " -o app");

	struct target target = start("./app");

	output_of("rm app; " COMPILE " -O2 -o app");
	capture(&target, "");
	assert_query(text("--pid %d", target.pid), ANSWER, FULL);
	finish(&target);
	assert_query("snap.core", ANSWER, FULL);
	assert_query("snap.core", "select path like '%/app', status from modules where embedded",
		     "1,ok");
}

TEST(a_deleted_library_is_unwound_even_without_privilege)
{
	skip_unless(!run(AS_NOBODY "true").status, "root, to act as another user");
	output_of("mkdir -m 777 open && cd open && cp $PROGRAMS/pcap . && " COMPILE
		  " -O2 -Dmain=run -shared -fPIC -o gone.so && "
		  "echo 'int run(void); int main(void) { return run() + 1; }' | cc -g -o app -x c "
		  "- -x none ./gone.so");

	struct target target = start("env -C open " AS_NOBODY "./app");

	output_of("rm open/gone.so; " AS_NOBODY "open/pcap -p %d -o open/snap.core", target.pid);
	finish(&target);
	assert_query("open/snap.core",
		     "select distinct found_by, broken from frames where depth > 2",
		     "unwind-table,");
	assert_query("open/snap.core", "select count(*) from frames where function = 'main'", "1");
}

TEST(a_program_in_another_mount_namespace_is_embedded)
{
	skip_unless(!run("unshare -m mount -t tmpfs none .").status, "mount namespaces");
	output_of(COMPILE " -o app; mkdir inside; cp /bin/true inside/app");
	snapshot_of("unshare -m sh -c 'mount -t tmpfs none inside; cp app inside/app; exec "
		    "inside/app'");
	output_of("rm app");
	assert_query("snap.core", ANSWER, FULL);
}

static void travels(const char *flags, const char *then)
{
	const char *frames = "select function, file, line from frames",
		   *values = "select name, value, status from variables";

	output_of("mkdir build && cd build && " COMPILE " %s -o app && %s", flags, then);

	struct target target = start("build/app");

	capture(&target, "");
	capture(&target, "--bundle -o bundle.zst");
	finish(&target);
	frames = text("%s; %s", frames, values);

	const char *at_home = query("snap.core", frames);

	output_of("rm -r build; mkdir bare");
	assert_query("bundle.zst", ANSWER, FULL);
	assert_query("bundle.zst", frames, at_home);
	/* With privilege, hide this machine's own debug files as well. */
	if (!run("unshare -m mount --bind bare /usr/lib/debug").status) {
		setenv("SQL", frames, 1);
		assert_contains(output_of("unshare -m sh -c 'mount --bind bare /usr/lib/debug; "
					  "panalyze --format csv bundle.zst \"$SQL\"'"),
				at_home);
	}
	assert_query("bundle.zst", "select path from modules where not embedded", "[vdso]");
	output_of("rm -r ./*");
}

TEST(a_bundle_needs_none_of_the_files)
{
	travels("", SPLIT_OFF " && objcopy --add-gnu-debuglink=app.debug app");
	travels("-Wl,--build-id=none", SPLIT_OFF " && objcopy --add-gnu-debuglink=app.debug app");
	travels("-gsplit-dwarf", "true");
	need_program("dwz");
	travels("", "cp app twin && dwz -m shared.dwz app twin");
}

/* The client reads a file: URL as it would a server, and no network is needed. */
TEST(debuginfod_is_asked_only_when_told)
{
	skip_unless(!run("/sbin/ldconfig -p | grep -q libdebuginfod.so.1").status, "libdebuginfod");
	build_and_capture("", SPLIT_OFF);
	output_of("to=server/buildid/%s; mkdir -p $to; mv app.debug $to/debuginfo; mv app "
		  "$to/executable",
		  query("snap.core", "select build_id from modules limit 1"));
	setenv("DEBUGINFOD_URLS", output_of("echo file://$PWD/server"), 1);
	setenv("DEBUGINFOD_CACHE_PATH", output_of("echo $PWD/cache"), 1);
	assert_query("snap.core", STATUS, "missing");
	output_of("test ! -e cache");
	assert_query("snap.core --debuginfod", ANSWER, FULL);
	unsetenv("DEBUGINFOD_URLS");
}

static void reads_generated_code(const char *engine)
{
	const char *sql = "select function, line > 0, eval('amount', thread, depth), module like "
			  "'[jit %' from frames where thread = 2 and file like '%/deadlock.c'";

	need_program("clang");
	need_program("lli");
	output_of(
		"clang -D_GNU_SOURCE -g -emit-llvm -c -o app.bc $SOURCE/tests/targets/deadlock.c");

	struct target target = start("lli %s app.bc", engine);

	capture(&target, "");
	capture(&target, "--stacks-only -o small.core");
	assert_query("snap.core", sql, "transfer,1,50,1\nteller,1,,1");
	assert_query("small.core", sql, "transfer,1,50,1\nteller,1,,1");
	assert_query("snap.core",
		     "select eval('accounts[1].owner'), count(broken) from frames where thread = 2",
		     "checking,0");
	discard(&target);
}

TEST(code_from_llvms_mcjit_has_lines_and_variables)
{
	reads_generated_code("-jit-kind=mcjit");
}

TEST(code_from_llvms_orc_has_lines_and_variables)
{
	reads_generated_code("-jit-kind=orc -jit-linker=rtdyld");
}
