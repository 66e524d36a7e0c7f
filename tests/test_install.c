/* make install and make deb, the manual pages and the completion. */
#include "tests/support/harness.h"

#include "lib/base/version.h"

#include <unistd.h>

/* It must build nothing: other tests are running the programs. */
#define MAKE "env MAKEFLAGS= make -s -C $SOURCE -o all BUILD=$PROGRAMS "
#define PACKAGE "panalyze_" VERSION "_amd64.deb"

static const char *page(const char *name)
{
	return output_of("MANWIDTH=1000 man -M $PWD/share/man %s | tr -s ' \\n' ' '", name);
}

TEST(install_and_uninstall_keep_to_their_folders)
{
	const char *where = "DESTDIR=\"$PWD/a stage\" PREFIX=/opt/x";

	output_of("umask 077 && " MAKE "install %s", where);
	assert_string_equal(
		output_of("cd 'a stage/opt/x' && find . -name doc -prune -o ! -type d "
			  "-printf '%%P %%m\\n' | LC_ALL=C sort"),
		"bin/panalyze 755\nbin/pcap 755\nlib/panalyze.so 644\n"
		"share/bash-completion/completions/panalyze 777\n"
		"share/bash-completion/completions/pcap 644\nshare/man/man1/panalyze.1 644\n"
		"share/man/man1/pcap.1 644\nshare/man/man7/panalyze-tables.7 644");
	assert_string_equal(output_of("find a* -type d ! -perm 755"), "");
	output_of("diff -r $SOURCE/docs a*/opt/x/share/doc/panalyze/docs");
	assert_contains(output_of("cat a*/opt/x/share/man/man1/pcap.1"),
			" /opt/x/share/doc/panalyze/README.md");
	output_of("touch 'a stage/opt/x/bin/other' && " MAKE "uninstall %s", where);
	assert_string_equal(output_of("find . ! -type d -o -name panalyze"),
			    "./a stage/opt/x/bin/other");
}

TEST(manual_pages_say_all_that_the_programs_do)
{
	static const char *const sources[][2] = {
		{ "pcap", "pcap --help | sed 's/^Usage://; s/^Exit status://'" },
		{ "panalyze",
		  "panalyze --help | sed 's/^Usage://; s/^Exit status://; /^Named q/d'" },
		{ "panalyze-tables",
		  "panalyze --schema | sed -E '/^(# |\\| column|\\|-)/d; s/^## //; "
		  "s/^\\| (.*) \\| (.*) \\| (.*) \\|$/\\1 (\\2) \\3/; s/`//g'" },
	};

	need_program("man");
	output_of(MAKE "install PREFIX=$PWD");
	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		const char *shown = page(sources[i][0]);
		char *lines = (char *)output_of("%s | tr -s ' '", sources[i][1]);

		for (const char *line; (line = strsep(&lines, "\n"));)
			assert_contains(shown, line);
		assert_string_equal(
			output_of("groff -man -ww -z share/man/*/%s.? 2>&1", sources[i][0]), "");
	}
	assert_contains(output_of("cat share/man/man1/pcap.1"),
			".TP\n\\fB\\-p\\fR, \\fB\\-\\-pid\\fR \\fIPID\\fR\n");
	assert_contains(output_of("cat share/man/man1/pcap.1"), "count\\fR \\fIN\\fR\n");
	/* Each option is an entry of its own. */
	assert_int_equal(number_from("grep -c '^.TP' share/man/man1/pcap.1"),
			 number_from("pcap --help | grep -c '^ \\{1,6\\}-'"));
}

/* Types each line at a prompt, and returns what the lines have become. */
static const char *typed(const char *keys)
{
	setenv("KEYS", keys, 1);
	return output_of("{ echo '. /usr/share/bash-completion/bash_completion'; "
			 "printf '%%s\\n' \"$KEYS\" | sed 's/$/\\x01echo /'; } | HOME=$PWD "
			 "XDG_DATA_DIRS=$PWD/share "
			 "INPUTRC=/dev/null TERM=dumb setsid -w bash --norc -i");
}

TEST(bash_completes_options_values_and_commands)
{
	static const char *const cases[][2] = {
		{ "pcap --stacks\t", "pcap --stacks-only" },
		{ "pcap --resu\t", "pcap --resume" },
		{ "pcap -o sna\t", "pcap -o snap shot.core" },
		{ "pcap --debug-dir s\t", "pcap --debug-dir share/" },
		{ "pcap --timeout sna\t", "pcap --timeout sna" },
		{ "pcap --freeze -- panaly\t", "pcap --freeze -- panalyze" },
		{ "pcap -- panalyze --sysr\t", "pcap -- panalyze --sysroot" },
		{ "panalyze sna\t--unf\t", "panalyze snap shot.core --unfold" },
		{ "panalyze --unfold sna\t", "panalyze --unfold snap shot.core" },
		{ "panalyze -q backt\t", "panalyze -q backtrace" },
		{ "panalyze -q locals --param l\t1", "panalyze -q locals --param lane=1" },
		{ "panalyze --html-with source,v\t", "panalyze --html-with source,values" },
		{ "panalyze --query=task-t\t", "panalyze --query=task-tree" },
		{ "panalyze --format j\t--detail f\t", "panalyze --format json --detail function" },
		{ "panalyze --tables ranks,stack_\t", "panalyze --tables ranks,stack_members" },
		{ "panalyze x 'select * from omp_t\t", "panalyze x select * from omp_threads" },
		{ "panalyze --sql \"select 1 from lanes join regist\t",
		  "panalyze --sql select 1 from lanes join registers" },
	};
	const char *keys = "", *expected = "";

	skip_unless(!access("/usr/share/bash-completion/bash_completion", R_OK), "bash-completion");
	output_of(MAKE "install PREFIX=$PWD && touch 'snap shot.core'");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		keys = text("%s%s%s", keys, i ? "\n" : "", cases[i][0]);
		expected = text("%s%s%s", expected, i ? "\n" : "", cases[i][1]);
	}
	assert_string_equal(typed(keys), expected);
	/* Escape and a star insert every candidate. */
	assert_contains(typed("pcap --pid \033*end"), text(" %d ", getpid()));
	/* These lists are the script's own. */
	assert_contains(output_of("panalyze --help"), ": source,values,environment\n");
	assert_contains(run("panalyze --format x").err, "takes table, csv or json,");
	assert_contains(run("panalyze --detail x").err, "takes function, line or address,");
}

TEST(the_package_works_with_the_checkout_gone)
{
	need_program("dpkg-shlibdeps");
	skip_unless(!run("unshare -m true").status, "a mount namespace");
#ifdef __SANITIZE_ADDRESS__
	skip_unless(false, "a build without sanitizers");
#endif
	/* The checkout may be root's alone, so the other user gets a copy. */
	output_of("mkdir -p copy/build && cp $PROGRAMS/pcap $PROGRAMS/panalyze $PROGRAMS/*.so "
		  "copy/build && "
		  "cd $SOURCE && cp -r Makefile *.md LICENSE docs packaging $OLDPWD/copy");
	output_of("chown -R 65534 copy && MAKEFLAGS= DPKG_DEB_COMPRESSOR_TYPE=none " AS_NOBODY
		  "make -s -C copy -o all deb && mv copy/build/" PACKAGE " . && rm -rf copy");
	assert_contains(output_of("dpkg-deb -f " PACKAGE " Depends"), "libdw1 (>= ");
	assert_string_equal(output_of("dpkg-deb -c " PACKAGE " | cut -d ' ' -f 2 | sort -u"),
			    "root/root");
	assert_int_equal(run("dpkg-deb --fsys-tarfile " PACKAGE " | grep -qF $SOURCE/").status, 1);

	const char *said = output_of(
		"cp $TARGETS/deadlock $SOURCE/tests/support/use-installed . && mkdir layers && "
		"unshare -m sh -ec 'mount -t tmpfs none layers; for top in /usr /var/lib/dpkg; do "
		"mkdir -p layers$top/new layers$top/work; mount -t overlay none $top "
		"-o lowerdir=$top,upperdir=layers$top/new,workdir=layers$top/work; done; "
		"mount -t tmpfs none $PROGRAMS; mount -t tmpfs none $SOURCE; "
		"dpkg --log /dev/null --no-triggers -i " PACKAGE "; ./use-installed /usr'");

	assert_contains(said, "2 threads wait for each other");
	assert_contains(said, "extension: deadlock\nSYNOPSIS\nSYNOPSIS");
}
