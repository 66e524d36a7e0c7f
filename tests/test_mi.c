/* The parser of GDB's machine interface, and a session with the real gdb. */
#include "capture/gpu/debugger.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "tests/support/harness.h"

#include <signal.h>

static struct arena arena;

static void succeeds(struct error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

static struct mi_record parse(const char *line)
{
	struct mi_record record = { 0 };

	succeeds(mi_parse(line, &arena, &record));
	return record;
}

static const char *failure(struct error *error)
{
	const char *message = text("%s", error ? error->message : "no error");

	error_free(error);
	return message;
}

static const char *refusal(const char *line)
{
	struct mi_record record;

	return failure(mi_parse(line, &arena, &record));
}

TEST(records_of_each_kind)
{
	struct mi_record record =
		parse("12^done,a=\"0x1f\",b=[x={},x=[\"1\"]],c={\"bare\"},d=\"-1\"");

	assert_int_equal(record.type, '^');
	assert_int_equal(record.token.value, 12);
	assert_string_equal(record.class, "done");
	assert_int_equal(mi_number(&record.value, "a").value, 31);
	assert_false(mi_number(&record.value, "d").known || mi_number(&record.value, "b").known);
	assert_false(mi_number(NULL, "a").known || mi_text(&record.value, "absent"));
	assert_int_equal(mi_field(&record.value, "b")->size, 2);
	assert_string_equal(mi_first(mi_field(&record.value, "c"))->text, "bare");
	record = parse("=x,a=\"18446744073709551616\",b=\"010\"");
	assert_false(mi_number(&record.value, "a").known);
	assert_int_equal(mi_number(&record.value, "b").value, 10);
	record = parse("~\"a\\n\\t\\\"\\\\\\e\\303\\2511\\000z\"");
	assert_int_equal(record.value.size, 11);
	assert_memory_equal(record.value.text, "a\n\t\"\\\033\303\2511\0z", 12);
	assert_int_equal(parse("(gdb) ").type, 0);
	assert_int_equal(parse("").type, 0);
	assert_int_equal(parse("*** a banner").type, 0);
}

TEST(malformed_records_are_refused)
{
	assert_contains(refusal("^done,a=\"cut"), "a closing quote");
	assert_contains(refusal("^done,a=\"cut\\"), "a closing quote");
	assert_contains(refusal("^done,a={b=\"1\"]"), "at byte 14");
	assert_contains(refusal("^done,a"), "expected =");
	assert_contains(refusal("^done,a=\"1\"x"), "the end of the line");
	assert_contains(refusal(text("^done,a=%s", output_of("printf '[%%.0s' $(seq 100000)"))),
			"less nesting");
}

/* Writes a value as MI, and in a plainer form to compare with. */
static void invent(struct buffer *line, struct buffer *plain, int depth)
{
	uint64_t kind = depth < 5 ? random_below(3) : MI_TEXT, count = random_below(5);
	char word[8] = "";

	if (kind == MI_TEXT) {
		for (size_t i = 0; i < count; i++)
			word[i] = (char)(random_below(2) ? "\"\\,]}1"[random_below(6)]
							 : (char)(1 + random_below(255)));
		mi_quote(line, word);
		buffer_format(plain, "%zu:%s", strlen(word), word);
		return;
	}
	buffer_add_text(line, kind == MI_TUPLE ? "{" : "[");
	buffer_format(plain, "%d of %d:", (int)kind, (int)count);
	for (size_t i = 0; i < count; i++) {
		const char *name = random_below(2) ? text("k-%zu=", i) : "";

		buffer_format(line, "%s%s", i ? "," : "", name);
		buffer_add_text(plain, name);
		invent(line, plain, depth + 1);
	}
	buffer_add_text(line, kind == MI_TUPLE ? "}" : "]");
}

static void flatten(struct buffer *plain, const struct mi_value *value)
{
	if (value->kind == MI_TEXT)
		buffer_format(plain, "%zu:%s", value->size, value->text);
	else
		buffer_format(plain, "%d of %zu:", (int)value->kind, value->size);
	mi_each(item, value) {
		buffer_format(plain, "%s%s", item->name ?: "", item->name ? "=" : "");
		flatten(plain, item);
	}
}

TEST(any_value_reads_back_and_no_part_of_one_does)
{
	for (int round = 0; round < 2000; round++) {
		AUTO_BUFFER line = { 0 }, written = { 0 }, read = { 0 };

		buffer_add_text(&line, "^done,v=");
		invent(&line, &written, 0);

		struct mi_record record = parse(buffer_text(&line));
		size_t at = strlen("^done,") + random_below(line.size - strlen("^done,"));

		flatten(&read, mi_field(&record.value, "v"));
		assert_string_equal(buffer_text(&read), buffer_text(&written));
		assert_contains(refusal(text("%.*s", (int)at, line.data)), "malformed");
		line.data[at] = (uint8_t)random_below(256);
		refusal(buffer_text(&line));
		arena_reset(&arena);
	}
}

static struct mi_record sample(const char *file, const char *start)
{
	const char *path = text("$SHARED/intel-gpu/samples/%s", file);

	skip_unless(!run("test -e %s", path).status, "../shared/data/intel-gpu");
	for (char *rest = (char *)output_of("cat %s", path), *line; (line = strsep(&rest, "\n"));)
		assert_true(parse(line).type || *line == '-');
	return parse(output_of("grep -F -m1 '%s' %s", start, path));
}

TEST(samples_from_gdb_oneapi_and_a_sycl_program)
{
	struct mi_record record = sample("gdb-oneapi-manual.mi", "^done,threads");
	const struct mi_value *thread = mi_first(mi_field(&record.value, "threads"));

	assert_int_equal(mi_number(thread, "execution-mask").value, 0xffff);
	assert_int_equal(mi_field(thread, "local-ids")->size, 16);
	assert_int_equal(mi_number(mi_field(thread, "frame"), "addr").value, 0xffff8000ffec4ad0);
	record = sample("stock-gdb-sycl-cpu.mi", "3^done");
	assert_string_equal(
		mi_text(mi_first(mi_field(&record.value, "stack"))->next, "func"),
		"main::{lambda(sycl::_V1::id<1>)#1}::operator()(sycl::_V1::id<1>) const");
}

static void count_threads(const struct mi_record *notice, void *count)
{
	*(long *)count += text_equal(notice->class, "thread-created");
}

TEST(a_session_with_the_real_gdb)
{
	struct target target = start("deadlock");
	struct tool_command command = { getenv("GDB"), .target = target.pid,
					.deadline = clock_now() + 60 * SECOND };
	const struct mi_value *answer = NULL;
	struct debugger debugger;
	long threads = 0;

	succeeds(debugger_start(&debugger, &command));
	debugger.on_notice = count_threads;
	debugger.context = &threads;
	succeeds(debugger_ask(&debugger, NULL, "-target-attach %d", target.pid));
	succeeds(debugger_ask(&debugger, &answer, "-thread-info"));
	assert_int_equal(threads, number_from("ls /proc/%d/task | wc -l", target.pid));
	assert_int_equal(mi_field(answer, "threads")->size, threads);
	succeeds(debugger_type(&debugger, "echo caf\303\251 \\\"quoted\\\"\\t\\n"));
	assert_string_equal(buffer_text(&debugger.said), "caf\303\251 \"quoted\"\t\n");
	assert_contains(failure(debugger_ask(&debugger, NULL, "-device-info")), "Undefined MI");
	assert_true(debugger.refused);
	succeeds(debugger_ask(&debugger, NULL, "-exec-continue"));
	assert_true(debugger.running);
	kill(target.pid, SIGINT);
	succeeds(debugger_await_stop(&debugger));
	succeeds(debugger_finish(&debugger));
	finish(&target);
}
