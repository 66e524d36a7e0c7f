/* Seeded property tests of our own parsers and writers. */
#include "tests/support/harness.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/debuginfo/location.h"
#include "lib/snapshot/core_read.h"
#include "lib/snapshot/core_write.h"
#include "lib/snapshot/own_notes.h"

#include <fcntl.h>
#include <sqlite3.h>

#define PAGE (4 * KIB)
#define POOL_SIZE (64 * PAGE)

static const char *random_text(struct arena *arena)
{
	size_t length = random_below(20);
	char *made = arena_alloc(arena, length + 1);

	for (size_t i = 0; i < length; i++)
		made[i] = (char)(1 + random_below(255));
	return random_below(5) ? made : NULL;
}

static struct source *random_pool(void)
{
	struct buffer pool = { 0 };

	while (pool.size < POOL_SIZE)
		buffer_add_number(&pool, random_below(UINT64_MAX), 8);
	return source_from_buffer(&pool);
}

/* Runs of data, of zeros and of nothing, with sizes on both sides of the writer's limits. */
static struct snapshot *random_snapshot(void)
{
	struct snapshot *snapshot = snapshot_create();
	struct device *host = snapshot_host(snapshot);
	struct space *space = snapshot_host_space(snapshot);
	const struct source *pool = *array_add(&snapshot->sources, random_pool());
	uint64_t address = PAGE;

	host->encoding = (struct encoding){ random_below(2) ? 8 : 4, random_below(2) };
	snapshot->page_size = PAGE;
	snapshot->command = random_text(&snapshot->arena);
	snapshot->rank = (struct maybe){ 0, random_below(2) };
	for (uint64_t mappings = random_below(6); mappings--;) {
		uint64_t start = address;

		for (uint64_t runs = 1 + random_below(5); runs--;) {
			uint64_t kind = random_below(3),
				 size = PAGE * (kind ? 1 + random_below(32)
						     : UINT64_C(1) << random_below(14));

			if (kind < 2)
				array_add(&space->memory, { address, address + size },
					  kind ? pool : NULL, PAGE * random_below(32));
			address += size;
		}
		array_add(&space->mappings, { start, address }, 0, random_below(64),
			  random_text(&snapshot->arena));
	}
	for (uint64_t tid = random_below(5); tid; tid--) {
		struct thread *thread = device_add_scalar_thread(host, space, tid);

		thread->name = random_text(&snapshot->arena);
		if (random_below(4))
			array_add(
				&thread->registers, NT_PRSTATUS,
				{ (const uint8_t *)"0123456789abcdefghijklmnopqrstuv" + tid, 16 });
	}
	return snapshot;
}

static void assert_same_memory(const extent_list *written, const extent_list *read,
			       struct range range)
{
	uint8_t expected[64], found[64];

	assert_int_equal(memory_known_size(written, range), memory_known_size(read, range));
	for (int i = 0; i < 200; i++) {
		uint64_t address = round_down(range.start + random_below(range_size(range)), PAGE) -
				   32 * random_below(2);
		size_t size = memory_read(written, address, expected, sizeof(expected));

		assert_int_equal(memory_read(read, address, found, sizeof(found)), size);
		assert_memory_equal(expected, found, size);
	}
}

static void assert_same_threads(const struct device *written, const struct device *read)
{
	assert_int_equal(read->threads.count, written->threads.count);
	for (size_t i = 0; i < written->threads.count; i++) {
		const struct thread *a = &written->threads.items[i], *b = &read->threads.items[i];

		assert_int_equal(a->tid, b->tid);
		assert_true(text_equal(a->name, b->name));
		assert_true(bytes_equal(thread_registers(a, NT_PRSTATUS),
					thread_registers(b, NT_PRSTATUS)));
	}
}

TEST(a_core_reads_back_as_it_was_written)
{
	for (int round = 0; round < 60; round++) {
		struct snapshot *written = random_snapshot(), *read = NULL;
		struct space *space = snapshot_host_space(written);
		AUTO_ARRAY extent_list original = { 0 };
		AUTO_CLOSE fd = open("core", O_RDWR | O_CREAT | O_TRUNC, 0600);
		struct core_writer writer = { fd, &(struct progress){ 0 },
					      round % 3	   ? NULL
					      : round % 15 ? &zstd_codec
							   : &xz_codec };

		array_each(extent, &space->memory)
			array_push(&original, *extent);
		assert_null(core_write_memory(&writer, written)
				    ?: core_write_rest(&writer, written));
		assert_null(core_read("core", &read));
		assert_true(read->complete && text_equal(read->command, written->command));
		assert_int_equal(read->rank.known, written->rank.known);
		assert_same_threads(snapshot_host(written), snapshot_host(read));
		assert_int_equal(snapshot_host_space(read)->mappings.count, space->mappings.count);
		array_each(mapping, &space->mappings) {
			assert_true(text_equal(range_find(&snapshot_host_space(read)->mappings,
							  mapping->range.start)
						       ->path,
					       mapping->path));
			assert_same_memory(&original, &snapshot_host_space(read)->memory,
					   mapping->range);
		}
		snapshot_destroy(written);
		snapshot_destroy(read);
	}
}

TEST(records_may_grow_and_versions_are_checked)
{
	struct snapshot *snapshot = snapshot_create();
	AUTO_BUFFER records = { 0 };
	struct file_facts facts = { 0 };

	buffer_add_number(&records, 8, 4); /* an older record: only the descriptor */
	buffer_add_number(&records, 3, 8);
	buffer_add_number(&records, 8 + 1 + 9 + 9 + 5, 4); /* a newer one: five more bytes */
	buffer_add_number(&records, 4, 8);
	buffer_add(&records, NULL, 1 + 9 + 9 + 5);

	struct elf_note note = { .type = 0x50430007, .contents = { records.data, records.size } };

	assert_null(own_note_read(snapshot, &note, &facts));
	assert_int_equal(snapshot->open_files.count, 2);
	assert_int_equal(snapshot->open_files.items[1].fd, 4);
	note.type = 0x5043ffff;
	assert_null(own_note_read(snapshot, &note, &facts));
	note.type = 0x50430001;

	struct error *error = own_note_read(snapshot, &note, &facts);

	assert_contains(error ? error->message : "", "format version 3");
	error_free(error);
	snapshot_destroy(snapshot);
}

TEST(a_range_index_finds_the_innermost_range)
{
	AUTO_ARRAY range_index index = { 0 };

	for (uint64_t i = 0; i < 200; i++) {
		uint64_t start = random_below(5000);

		array_add(&index,
			  { start, start + 1 + random_below(UINT64_C(1) << random_below(9)) },
			  .value = i);
	}
	range_index_finish(&index);
	for (uint64_t address = 0; address < 5300; address++) {
		const struct range_entry *best = NULL;

		array_each(entry, &index)
			if (range_has(entry->range, address) &&
			    (!best || range_compare(entry, best) >= 0))
				best = entry;
		assert_ptr_equal(range_index_find(&index, address), best);
	}
}

/* Such hashes are used as keys, with nothing else to tell two of them apart. */
TEST(a_list_of_ranges_reads_back_from_its_text)
{
	for (int round = 0; round < 300; round++) {
		AUTO_ARRAY range_list written = { 0 }, read = { 0 };

		for (uint64_t left = random_below(12); left--;) {
			uint64_t start = random_below(60);

			array_add(&written, start, start + 1 + random_below(4));
		}

		AUTO_FREE char *list = range_list_text(&written);

		assert_true(range_list_parse(list, &read));
		assert_int_equal(read.count, written.count);
		for (size_t i = 0; i < read.count; i++)
			assert_memory_equal(&read.items[i], &written.items[i],
					    sizeof(struct range));
		for (const char *const *bad = (const char *[]){ "-1", "3-2", "1-", "1,,2", "1x",
								"99999999999999999999", NULL };
		     *bad; bad++)
			assert_false(range_list_parse(*bad, &read));
	}
}

TEST(pairs_of_small_numbers_have_different_hashes)
{
	struct map seen = { 0 };

	for (uint64_t seed = 0; seed < 300; seed++)
		for (uint64_t number = 0; number < 300; number++)
			map_put(&seen, hash_number(seed, number), &seen);
	assert_int_equal(seen.count, 300 * 300);
	map_free(&seen, NULL);
}

TEST(escaped_text_has_no_controls_and_json_reads_back)
{
	static const char *const pieces[] = { "a",	  "\"",	  "\\",	      "\n",
					      "\033",	  "\177", "\xc3\xa9", "\xe2\x82\xac",
					      "\xc2\x9b", "\xff", "\xe2\x82" };
	sqlite3_stmt *parse = NULL;
	sqlite3 *database = NULL;

	assert_false(sqlite3_open(":memory:", &database) ||
		     sqlite3_prepare_v2(database, "select json_extract(?, '$')", -1, &parse, NULL));
	for (int round = 0; round < 2000; round++) {
		AUTO_BUFFER raw = { 0 }, escaped = { 0 }, json = { 0 };
		bool valid = round % 2;

		for (uint64_t count = random_below(8); count--;)
			buffer_add_text(&raw,
					pieces[random_below(COUNT_OF(pieces) - (valid ? 2 : 0))]);
		text_escape(&escaped, text_bytes(buffer_text(&raw)), "");
		text_json(&json, text_bytes(buffer_text(&raw)));
		assert_null(strpbrk(buffer_text(&escaped), "\n\033\177\x9b\xff"));
		assert_null(strpbrk(buffer_text(&json), "\n\033\177\x9b\xff"));
		sqlite3_bind_text(parse, 1, buffer_text(&json), -1, SQLITE_TRANSIENT);
		assert_int_equal(sqlite3_step(parse), SQLITE_ROW);
		if (valid)
			assert_string_equal(sqlite3_column_text(parse, 0), buffer_text(&raw));
		sqlite3_reset(parse);
	}
	sqlite3_finalize(parse);
	sqlite3_close(database);
}

/* As lane 5 of an Intel GPU, whose work-group's memory holds each address's low byte. */
static enum status evaluate_bytes(struct bytes code, uint64_t *ret)
{
	struct buffer shared = { 0 };
	struct device device = { .encoding = { 8 } };
	struct program program = { &(struct catalog){ 0 }, .device = &device,
				   .space = &(struct space){ 0 }, .arch = &arch_intelgt };
	struct decoder decoder = { &program.arena, device.encoding, 4, arch_intelgt.dialect };

	for (uint64_t i = 0; i < 16; i++)
		buffer_add_number(&shared, i, 1);

	struct source *source = source_from_buffer(&shared);
	struct work_group group = { .shared = { &(struct extent){ { 0, 16 }, source }, 1 } };
	struct context context = { &program, .thread = &(struct thread){ .group = &group },
				   &(struct lane){ 5 }, .arena = &program.arena };
	enum status status = expression_evaluate(&context, expression_decode(&decoder, code),
						 (struct maybe){ 0 }, ret);

	source->destroy(source);
	arena_free(&program.arena);
	catalog_free(program.catalog);
	return status;
}

TEST(vendor_operations_and_address_spaces_are_evaluated)
{
	enum { PUSH_SIMD_LANE = 0xed, NO_OPERATION = 0xe9 };
	uint8_t code[] = { DW_OP_lit1, PUSH_SIMD_LANE, DW_OP_xderef_size, 2, DW_OP_stack_value };
	uint64_t value = 0;

	assert_int_equal(evaluate_bytes((struct bytes){ code, sizeof(code) }, &value), STATUS_OK);
	assert_int_equal(value, 0x0605);
	code[0] = DW_OP_lit0;
	assert_int_equal(evaluate_bytes((struct bytes){ code, sizeof(code) }, &value),
			 STATUS_NOT_CAPTURED);
	code[1] = NO_OPERATION;
	assert_int_equal(evaluate_bytes((struct bytes){ code, sizeof(code) }, &value),
			 STATUS_UNSUPPORTED);
}

static uint64_t add_random_sum(struct buffer *code, int depth)
{
	uint64_t choice = depth ? random_below(5) : 0;

	if (!choice) {
		uint64_t number = random_below(UINT64_MAX) >> random_below(64);

		buffer_add_number(code, DW_OP_const8u, 1);
		buffer_add_number(code, number, 8);
		return number;
	}

	static const uint8_t operators[] = { 0, DW_OP_minus, DW_OP_mul, DW_OP_xor, DW_OP_lt };
	uint64_t a = add_random_sum(code, depth - 1), b = add_random_sum(code, depth - 1);
	uint64_t results[] = { 0, a - b, a * b, a ^ b, (int64_t)a < (int64_t)b };

	buffer_add_number(code, operators[choice], 1);
	return results[choice];
}

TEST(dwarf_arithmetic_matches_c_and_any_bytes_end)
{
	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER code = { 0 };
		uint64_t expected = add_random_sum(&code, 4), value = 0;

		assert_int_equal(evaluate_bytes((struct bytes){ code.data, code.size }, &value),
				 STATUS_OK);
		assert_int_equal(value, expected);
		for (int i = 0; i < 3; i++)
			code.data[random_below(code.size)] = (uint8_t)random_below(0xb0);
		assert_in_range(evaluate_bytes((struct bytes){ code.data, code.size }, &value),
				STATUS_OK, STATUS_UNSUPPORTED);
	}
}

struct term {
	const char *text;
	int64_t value;
};

static struct term random_term(int depth)
{
	static const char *const operators[] = {
		"+", "-", "*", "&", "|", "^", "<", "==", "&&", "||"
	};
	uint64_t choice = random_below(COUNT_OF(operators)), small = random_below(50);

	if (!depth)
		return (struct term){ text("%dl", (int)small), (int64_t)small };

	struct term a = random_term(depth - 1), b = random_term((int)random_below((uint64_t)depth));
	int64_t x = a.value, y = b.value;
	int64_t results[] = { x + y, x - y, x * y,  x & y,  x | y,
			      x ^ y, x < y, x == y, x && y, x || y };

	return (struct term){ text("(%s %s %s)", a.text, operators[choice], b.text),
			      results[choice] };
}

TEST(eval_matches_c)
{
	AUTO_BUFFER rows = { 0 };

	snapshot_of("deadlock");
	for (int i = 0; i < 500; i++) {
		struct term term = random_term(3);

		buffer_format(&rows, "%s('%s', %lld)", i ? "," : "", term.text,
			      (long long)term.value);
	}
	assert_query("snap.core",
		     text("select count(*) from (values %s) where eval(column1) = column2",
			  buffer_text(&rows)),
		     "500");
}
