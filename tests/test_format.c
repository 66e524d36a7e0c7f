/* Files in format version 1 must open, whole, for ever. Never remake tests/data/format-1. */
#include "tests/support/harness.h"

#include "lib/base/file.h"
#include "lib/snapshot/core_read.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <unistd.h>

#define FROZEN "$SOURCE/tests/data/format-1/"

static void unpack(void)
{
	output_of("xz -dc " FROZEN "every.core.xz >every.core; xz -dc " FROZEN
		  "every.db.xz >every.db");
}

static void assert_frozen_answers(const char *input)
{
	assert_string_equal(output_of("panalyze %s --format csv -f " FROZEN "answers.sql", input),
			    output_of("cat " FROZEN "answers.csv"));
}

TEST(version_1_files_give_their_answers)
{
	unpack();
	assert_frozen_answers("every.core");
	assert_frozen_answers(FROZEN "every.core.xz");
	assert_frozen_answers(FROZEN "every.core.zst");
	assert_frozen_answers("every.db");
	output_of("panalyze every.db --db again.db --tables default,variables");
	assert_frozen_answers("again.db");
}

TEST(version_1_keeps_its_memory_and_embedded_files)
{
	unpack();
	assert_query("every.core",
		     "select eval('untouched[500000]', 1), eval('grid.name', 1), "
		     "read_u32(0x4000, 19), read_u32(0x80804000, 19), "
		     "(select value from registers where thread = 19 and name = 'r0')",
		     "0,coarse,1001,1000,0x8");
	output_of("panalyze every.core --extract parts && xz -dc "
		  "$SOURCE/tests/data/nvidia/synthetic-hang-G-r580.nvcudmp.xz | cmp - "
		  "parts/*.nvcudmp");
	assert_contains(output_of("$GDB -batch -nx $(find parts -name solver) every.core -ex bt"),
			"wait_for_input (answer=7)");
}

/* No table shows this record without an OpenMP runtime. */
TEST(version_1_keeps_its_stalled_team)
{
	struct snapshot *snapshot;

	unpack();
	assert_null(core_read("every.core", &snapshot));
	assert_int_equal(snapshot->stalls.count, 1);
	assert_memory_equal(snapshot->stalls.items, (&(struct stall){ 0x5000, 0x1234, 500000000 }),
			    sizeof(struct stall));
	snapshot_destroy(snapshot);
}

TEST(every_saved_table_keeps_its_columns_and_rows)
{
	unpack();

	const char *sql = output_of(
		"sqlite3 every.db \"select 'select ''' || m.name || ''' as name, ' || "
		"group_concat('count(\\\"' || c.name || '\\\") as \\\"' || c.name || '\\\"') || "
		"' from (select ' || group_concat(m.name || '.\\\"' || c.name || '\\\"') || "
		"' from ' || m.name || ');' from sqlite_schema m, pragma_table_info(m.name) c "
		"where m.name not in ('about', 'pointers', 'findings') group by m.name\" "
		"| tee counts.sql");

	assert_contains(sql, "from threads");
	assert_string_equal(output_of("panalyze every.db --format csv -f counts.sql | grep ."),
			    output_of("sqlite3 -csv -header every.db <counts.sql"));
}

static long offset_of(const char *path, const char *pattern)
{
	return number_from("LC_ALL=C grep -obUaP '%s' %s | head -1 | cut -d: -f1", pattern, path);
}

TEST(a_newer_version_is_refused_by_name)
{
	enum { NOTE_TO_VERSION = 16, PART_VERSION_AT = 8, PART_CHECKED = 40 };
	uint8_t header[PART_CHECKED];

	unpack();
	output_of("cp every.core newer.core; sqlite3 every.db 'pragma user_version = 2'");
	overwrite_byte("newer.core", offset_of("newer.core", "\\x01\\x00CPPCAP") + NOTE_TO_VERSION,
		       2);
	assert_fails(run("panalyze newer.core"), 1, "newer.core: it has format version 2");
	assert_fails(run("zstd -qc newer.core >newer.zst; panalyze newer.zst"), 1,
		     "format version 2");
	assert_fails(run("panalyze every.db"), 1, "format version 2");

	long part = offset_of("every.core", "PCAPDEVS");

	overwrite_byte("every.core", part + PART_VERSION_AT, 2);

	AUTO_CLOSE fd = open("every.core", O_RDWR);

	assert_int_equal(pread(fd, header, sizeof(header), part), sizeof(header));

	uint32_t checksum = libdeflate_crc32(0, header, sizeof(header));

	assert_int_equal(pwrite(fd, &checksum, 4, part + PART_CHECKED), 4);
	assert_query("every.core",
		     "select group_concat(device_kind), (select count(*) from problems where "
		     "message like '%format version 2%') from devices",
		     "\"cpu,nvidia,epiphany\",1");
}
