/* Files made to crash, hang or swamp their reader. docs/limits.md has the limits. */
#include "tests/support/harness.h"

#include "lib/base/file.h"
#include "lib/debuginfo/symbols.h"
#include "lib/snapshot/elf_format.h"
#include "lib/snapshot/modules.h"
#include "lib/snapshot/packing.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#define NOTE_THREADS 0x50430004
#define NOTE_KEPT_FILES 0x50430006

static const struct encoding wide = { 8 };

static void save(const char *path, const struct buffer *contents, uint64_t zeros_after)
{
	AUTO_CLOSE fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	assert_true(file_write_at(fd, contents->data, contents->size, 0));
	assert_false(ftruncate(fd, (off_t)(contents->size + zeros_after)));
}

/* Takes the notes, which the zeros continue. */
static struct outcome open_core(struct buffer *notes, uint64_t zeros)
{
	AUTO_BUFFER file = { .encoding = wide };
	uint64_t table = elf_header_size(wide);

	elf_header_write(&file, &(struct elf_header){ wide, ET_CORE, EM_X86_64, table, 1 });
	elf_segment_write(&file, &(struct elf_segment){ PT_NOTE, 0, table + elf_segment_size(wide),
							0, notes->size + zeros });
	buffer_add(&file, notes->data, notes->size);
	notes->size = 0;
	save("bad.core", &file, zeros);
	return run("panalyze bad.core --format csv --sql 'select message from problems'");
}

static void add_records(struct buffer *notes, const char *owner, uint32_t type, size_t count)
{
	size_t note = elf_note_begin(notes, owner, type);

	while (count--) {
		buffer_add_number(notes, 8, 4);
		buffer_add_number(notes, count, 8);
	}
	elf_note_end(notes, note);
}

TEST(counts_past_the_limits_are_refused)
{
	AUTO_BUFFER notes = { .encoding = wide };

	add_records(&notes, "PCAP", NOTE_THREADS, 262145);
	assert_fails(open_core(&notes, 0), 1, "more threads than the limit of 262144");
	add_records(&notes, "PCAP", NOTE_KEPT_FILES, 65537);
	assert_fails(open_core(&notes, 0), 1, "more embedded files than the limit of 65536");
	add_records(&notes, "CORE", NT_AUXV, 0);
	assert_fails(open_core(&notes, 100 * MIB), 1, "more notes and records than the limit");
	add_records(&notes, "CORE", NT_AUXV, 0);
	assert_fails(open_core(&notes, 3000 * MIB), 1, "pass the limit of 2048 MiB");
}

TEST(notes_that_repeat_are_malformed)
{
	AUTO_BUFFER notes = { .encoding = wide };

	for (int i = 0; i < 3; i++)
		add_records(&notes, "PCAP", NOTE_THREADS, 1);
	assert_contains(open_core(&notes, 0).out, "malformed notes in the segment at 0xb8: 2");
	add_records(&notes, "CORE", NT_PRSTATUS, 28);
	for (int i = 0; i < 70; i++)
		add_records(&notes, "LINUX", NT_X86_XSTATE, 1);
	assert_contains(open_core(&notes, 0).out, "malformed notes in the segment at 0xb8: 7");
}

TEST(threads_of_an_unknown_machine_wait_for_nothing)
{
	snapshot_of("deadlock");
	overwrite_byte("snap.core", offsetof(Elf64_Ehdr, e_machine), EM_MIPS);
	assert_query("snap.core", "select count(*) from waits where kind = 'mutex'", "0");
}

TEST(modules_are_found_in_one_pass_and_up_to_a_limit)
{
	struct snapshot *snapshot = snapshot_create();
	struct space *space = snapshot_host_space(snapshot);

	/* Looking through the rest of them from each would take minutes. */
	for (uint64_t i = 1; i < 400000; i++)
		array_add(&space->mappings, { i << 12, (i + 1) << 12 }, 0, MAPPING_ACCESS_KNOWN,
			  "/data");
	assert_true(space_find_modules(space, &snapshot->arena));
	assert_int_equal(space->modules.count, 0);
	array_each(mapping, &space->mappings)
		mapping->flags |= MAPPING_EXECUTE;
	assert_false(space_find_modules(space, &snapshot->arena));
	assert_int_equal(space->modules.count, MOST_MODULES);
	snapshot_destroy(snapshot);
}

/* As zstd's own writer of the seekable format leaves it, with the checksum only in the table. */
static bool reads_seekable(bool damaged)
{
	static const char plain[] = "\177ELF, too short to shrink";
	AUTO_BUFFER file = { 0 };
	struct opened_file opened;
	char found[sizeof(plain)];
	void *packer = NULL;

	assert_true(zstd_codec.pack_block(&packer, (struct bytes)LITERAL_BYTES(plain), &file,
					  &(uint64_t){ 0 }));
	zstd_codec.pack_end(packer);

	size_t size = file.size -= 4;
	uint64_t checksum = bytes_to_number(file.data + size, 4, false);

	file.data[4] &= (uint8_t)~4;
	file.data[size - 1] ^= damaged;
	for (const uint64_t *word = (uint64_t[]){ ZSTD_MAGIC_SKIPPABLE_START + 14, 21, size,
						  sizeof(plain) - 1, checksum, 1, 0 };
	     *word; word++)
		buffer_add_number(&file, *word, 4);
	buffer_add(&file, "\x80\xb1\xea\x92\x8f", 5);
	save("seekable", &file, 0);
	assert_null(packed_open(open("seekable", O_RDONLY), file.size, UINT64_MAX, &opened));
	size = source_read(opened.source, found, sizeof(found), 0);
	assert_memory_equal(found, plain, size);
	opened.source->destroy(opened.source);
	return size == sizeof(plain) - 1;
}

TEST(the_checksums_of_a_seek_table_are_tested)
{
	assert_true(reads_seekable(false));
	assert_false(reads_seekable(true));
}

TEST(a_stream_may_start_with_a_frame_to_skip)
{
	snapshot_of("deadlock");
	output_of("pzstd -q -1 snap.core");
	assert_query("snap.core.zst", "select count(*) from threads", "4");
}

TEST(a_stream_does_not_fill_the_disk)
{
	skip_unless(!run("unshare -m mount -t tmpfs none .").status, "a mount namespace");
	output_of("mkdir small; (printf '\\177ELF'; yes | head -c 40M) | zstd >bomb.zst");
	assert_fails(run("unshare -m sh -c 'mount -t tmpfs -o size=16M none small && "
			 "TMPDIR=small panalyze bomb.zst'"),
		     1, "cannot unpack it into small: No space left");
}

TEST(a_name_that_doubles_stays_mangled)
{
	struct arena arena = { 0 };
	const char *name = "_Z1fI1AIiiE";

	/* Each argument is an A of two of the one before. */
	for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++) {
		name = text("%sS0_IS%c_S%c_E", name, *last, *last);
		if (*last == '1')
			assert_string_equal(demangle(&arena, text("%sEvv", name), false),
					    "f<A<int, int>, A<A<int, int>, A<int, int> > >");
	}
	name = text("%sEvv", name);
	assert_string_equal(demangle(&arena, name, false), name);
	arena_free(&arena);
}

TEST(rules_and_dwarf_without_end_cost_only_their_own_answer)
{
	output_of("cc -o damaged $SOURCE/tests/targets/damaged.s");
	snapshot_of("./damaged");
	assert_query("snap.core",
		     "select function, count(*) < 200, count(broken) from frames group by 1",
		     "endless,1,1\nwasteful,1,0");
	assert_query("snap.core",
		     "select name, status, iif(name = 'fine', value, length(value) < 100000) "
		     "from variables where depth = 0",
		     "looping,unsupported,\nfine,ok,7\nbottomless,ok,1");
	assert_query("snap.core", "select count(*) from globals where module like '%damaged'", "0");
}

/* Opening one blocks, and opening a device can act. */
TEST(libdw_never_opens_a_pipe_that_a_file_names)
{
	const char *sql = "select count(*) from frames where function = 'transfer' and line > 0";

	/* The name of the .dwo moves from the section of strings into the unit itself. */
	output_of(
		"mkdir pipes; mkfifo pipes/a.dwo; "
		"cc -g -dA -D_GNU_SOURCE -gsplit-dwarf -S $SOURCE/tests/targets/deadlock.c -o a.s; "
		"sed -i -e '/(DW_AT_dwo_name)/{n;s/0xe/0x8/}' "
		"-e \"s|.long.*# DW_AT_dwo_name.*|.string \\\"$PWD/pipes/a.dwo\\\"|\" a.s; "
		"cc -gsplit-dwarf -c a.s && cc -o split a.o && test -s a.dwo");
	snapshot_of("./split");
	assert_query("snap.core", sql, "2");
	assert_contains(run("panalyze snap.core --sql 'select * from globals'").err, "pipes/a.dwo");
}
