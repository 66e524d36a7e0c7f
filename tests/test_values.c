/* Variables and expressions, against the values that the programs are written to hold. */
#include "tests/support/harness.h"

struct expectation {
	const char *expression, *value;
};

static const struct expectation globals[] = {
	{ "bits", "{\"low\":5,\"negative\":-7,\"wide\":1094624909430,\"flag\":true}" },
	{ "colour", "BLUE" },
	{ "unnamed_colour", "3" },
	{ "phase", "BUSY" },
	{ "largest", "18446744073709551615" },
	{ "smallest", "-9223372036854775808" },
	{ "enormous", "-1267650600228229401496703205376" },
	{ "not_a_number", "nan" },
	{ "infinite", "-inf" },
	{ "tenth", "0.1" },
	{ "extended", "1.5" },
	{ "beyond_double", "1e+400" },
	{ "wave", "{\"real\":1,\"imag\":-2}" },
	{ "grid", "[[1,2,3],[4,5,6]]" },
	{ "name", "abc" },
	{ "greeting", "h\xc3\xa9llo \"you\"\n" },
	{ "no_text", "0" },
	{ "bad_text", "8" },
	{ "short_string", "short" },
	{ "numbers", "[3,1,4]" },
	{ "none", "[]" },
	{ "nested", "[[\"a\",\"b\"],[]]" },
	{ "truths", "[true,false,true]" },
	{ "solver::steps", "12" },
	{ "Derived::instances", "9" },
};

static const struct expectation expressions[] = {
	{ "first.next->next->next->count", "2" },
	{ "(*first.next).self.count + grid[1][2] * 2", "14" },
	{ "grid[1]", "[4,5,6]" },
	{ "grid[2][0]", NULL },
	{ "*(grid[1] + 1)", "5" },
	{ "&grid[1][1] - &grid[0][0]", "4" },
	{ "numbers[2] << 2 | 1", "17" },
	{ "nested[0][1]", "b" },
	{ "sizeof grid / sizeof(int)", "6" },
	{ "((Node *)&second)->count", "2" },
	{ "*(unsigned char *)&smallest + (char)200", "-56" },
	{ "(uint16_t)-1", "65535" },
	{ "-7 / 2 + -7 % 2", "-4" },
	{ "1u - 2", "4294967295" },
	{ "-1 < 1u", "0" },
	{ "7 / 2.0 + tenth > 3.5", "1" },
	{ "1 / 0", NULL },
	{ "no_text && *no_text", "0" },
	{ "*no_text", NULL },
	{ "colour == BLUE ? steps : 0", "12" },
	{ "name[1] == 'b' && !0", "1" },
};

static void check_expressions(const char *arguments, const struct expectation *cases, size_t count)
{
	const char *values = "";

	for (size_t i = 0; i < count; i++) {
		setenv("TEXT", cases[i].expression, 1);
		setenv("VALUE", cases[i].value ?: "none", 1);
		values = text("%s%s(%s)", values, i ? "," : "",
			      output_of("printf \"'%%s', '%%s'\" \"$(echo \"$TEXT\" | sed "
					"\"s/'/''/g\")\" \"$VALUE\""));
	}
	assert_query("snap.core",
		     text("with t(e, wanted) as (values %s), r as (select *, coalesce(eval(e%s), "
			  "'none') || '' as got from t)"
			  " select e, got from r where got != wanted",
			  values, arguments),
		     "");
}

static const char *local(const char *function, const char *name)
{
	return query("snap.core", text("select replace(coalesce(value, status), '\"', '') || '' "
				       "from variables join frames using (thread, lane, depth)"
				       " where function = '%s' and name = '%s'",
				       function, name));
}

static void check_program(const char *compiler, const char *flags)
{
	need_program(compiler);
	output_of("%s -g %s -c $SOURCE/tests/targets/values.cc && %s -pthread -o values values.o",
		  compiler, flags, compiler);
	snapshot_of("./values");
	check_expressions("", globals, COUNT_OF(globals));
	check_expressions("", expressions, COUNT_OF(expressions));
	assert_query("snap.core",
		     "select value from globals where name = 'per_thread' order by thread",
		     "11\n22\n11");
	assert_query("snap.core", "select type, value, cut from globals where name = 'grid'",
		     "int [2][3],\"[[1,2,3],[4,5,6]]\",0");
	assert_query("snap.core", "select value ->> 200, cut from globals where name = 'large'",
		     "<99800 more>,1");
	assert_query("snap.core",
		     "select substr(value, 4095), cut, length(eval('long_string')) from globals "
		     "where name = 'long_string'",
		     "xx<cut>,1,5000");
	assert_query(
		"snap.core",
		"select hex(eval('with_nul')), eval('first') ->> 'self' = hex64(eval('&first'))",
		"610062,1");

	assert_string_equal(local("with_locals", "derived"),
			    "\"{Left:{Base:{id:1},left:2},whole:16909060,parts:[4,3,2,1]}\"");
	assert_string_equal(local("with_locals", "calls"), "77");
	assert_string_equal(local("with_locals", "constant"), "1234");
	assert_string_equal(local("forgets", "argument"), "42");
	assert_string_equal(local("spin", "scalar"), "0.75");
	assert_contains(local("spin", "wide"), "[6,2,3,4]");
	assert_string_equal(local("spin", "pair"), "\"{first:600,second:1.5}\"");
	assert_query("snap.core",
		     "select eval('length + derived.id', 1, depth) from frames where function = "
		     "'with_locals'",
		     "0");
	if (strstr(flags, "-O0")) {
		assert_query("snap.core",
			     "select eval('id + left', 1, depth) from frames where function like "
			     "'%sleep_inside'",
			     "3");
		assert_string_equal(local("Derived::sleep_inside", "label"), "label");
		assert_string_equal(local("with_locals", "varying"), "\"[0,43,86]\"");
		assert_query(
			"snap.core",
			"select value, shadowed, scope, space from variables where name = 'length'",
			"-1,0,local,memory\n3,1,local,memory");
	}
}

#define BUILT(name, compiler, flags)                                                               \
	TEST(name)                                                                                 \
	{                                                                                          \
		check_program(compiler, flags);                                                    \
	}

BUILT(gcc_unoptimized, "g++", "-O0")
BUILT(gcc_optimized, "g++", "-O2")
BUILT(gcc_dwarf_2, "g++", "-O2 -gdwarf-2")
BUILT(gcc_dwarf_3, "g++", "-O0 -gdwarf-3")
BUILT(gcc_dwarf_4_type_units, "g++", "-O2 -gdwarf-4 -fdebug-types-section")
BUILT(gcc_split_dwarf_4, "g++", "-O2 -gdwarf-4 -gsplit-dwarf")
BUILT(gcc_split_dwarf_5, "g++", "-O2 -gsplit-dwarf")
BUILT(clang_unoptimized, "clang++", "-O0")
BUILT(clang_optimized, "clang++", "-O2")
BUILT(clang_dwarf_4, "clang++", "-O2 -gdwarf-4")
BUILT(clang_split_dwarf, "clang++", "-O2 -gsplit-dwarf")

static const struct expectation fortran[] = {
	{ "ITERATION + model::iteration", "14" },
	{ "field", "[[11,21],[12,22],[13,23]]" },
	{ "field(0, 3)", "22.0" },
	{ "field(1, 3)", NULL },
	{ "unused", "<not allocated>" },
	{ "column", "[12,22]" },
	{ "row", "[23,22,21]" },
	{ "particles(2)%position(3)", "3.0" },
	{ "particles(2)", "{\"id\":5,\"position\":[1,2,3],\"history\":[0.5,0.25]}" },
	{ "particles(1)%history", "<not allocated>" },
	{ "wave", "{\"real\":1,\"imag\":-2}" },
	{ "converged", "1" },
	{ "fixed", "abc  " },
	{ "shared_count", "31" },
};

static const struct expectation fortran_arguments[] = {
	{ "explicit", "[10,20,30]" },
	{ "explicit(0) + n", "13" },
	{ "assumed(2, 1)", "21.0" },
	{ "title", "heat" },
};

static void check_fortran(const char *flags)
{
	const char *in_relax = ", 1, (select depth from frames where function = 'relax')";

	need_program("gfortran");
	output_of("gfortran -g %s -o values $SOURCE/tests/targets/values.f90", flags);

	struct target target = start("./values");

	eventually("grep -q '^State:.S' /proc/%d/status", target.pid);
	capture(&target, "");
	discard(&target);
	check_expressions(in_relax, fortran, COUNT_OF(fortran));
	if (strstr(flags, "-O0"))
		check_expressions(in_relax, fortran_arguments, COUNT_OF(fortran_arguments));
	assert_query("snap.core", "select type from globals where name = 'model::field'",
		     "\"real(kind=8) (:,:)\"");
}

TEST(fortran_unoptimized)
{
	check_fortran("-O0");
	check_fortran("-O0 -gdwarf-4");
}

TEST(fortran_optimized)
{
	check_fortran("-O2");
}

TEST(libraries_have_thread_locals_and_copied_globals)
{
	const char *compile = "cc -D_GNU_SOURCE -g -pthread $SOURCE/tests/targets/library.c";

	output_of("%s -shared -fPIC -o linked.so && cp linked.so loaded.so && %s -DUSER -o user "
		  "./linked.so -ldl",
		  compile, compile);

	struct target target = start("./user");
	const char *sql = "select substr(module, -9), coalesce(value, status) from globals where "
			  "name = 'library_own' and thread < 3 order by 1, thread";

	capture(&target, "");
	assert_query("snap.core", sql,
		     "linked.so,115\nlinked.so,5\nloaded.so,optimized-out\nloaded.so,215");
	assert_query(text("--pid %d", target.pid), sql, query("snap.core", sql));
	assert_query("snap.core",
		     "select distinct value from globals where name = 'copied_into_program'", "10");
	assert_query("snap.core",
		     "select count(*) from globals where name = 'other_name' and value is not 10",
		     "0");
	finish(&target);
}

TEST(one_value_is_counted_across_threads)
{
	struct target target = start("workload 2 8 2");
	const char *sql =
		"select value, count(*) from variables where name = 'iteration' group by 1";

	capture(&target, "--stacks-only");
	assert_query("snap.core", sql, "0,4\n1,4\n2,4\n3,4");
	assert_query("snap.core", "select eval('words'), eval('heap[100000]')", "262144,");
	assert_query(text("--pid %d", target.pid), "select eval('heap[100000]')", "100000");
	finish(&target);
}

TEST(statuses_tell_the_reasons_apart)
{
	output_of("echo 'struct opaque; struct S { int a; }; int S::*member = &S::a; int big[1 << "
		  "20] = { 1 }; int &far = big[900000];"
		  " int sleeper(int lost) { extern int rest(); return rest() + 1; } int (*volatile "
		  "indirect)(int) = sleeper;' >more.cc;"
		  "echo '#include \"common.h\"\nextern int (*volatile indirect)(int); int rest() { "
		  "announce_when_asleep(); return pause(); }"
		  " int main() { return indirect(getpid()) + 1; }' >main.cc; g++ -g -O2 "
		  "-I$SOURCE/tests/targets -pthread main.cc more.cc");

	struct target target = start("./a.out");

	capture(&target, "--stacks-only");
	assert_query("snap.core",
		     "select name, status, value from globals where name in ('member', 'far') and "
		     "module like '%a.out' order by 1",
		     "far,not-captured,\nmember,unsupported,");
	assert_query("snap.core", "select status, value from variables where name = 'lost'",
		     "optimized-out,");
	finish(&target);
}

static void never_wrong_in_any_instruction(const char *compiler)
{
	need_program(compiler);
	output_of("rm -rf cores; mkdir cores; echo 'int twice(int half) { return half * 2; }"
		  " int main(void) { int other = 5; return twice(21) + other; }' | %s -g -x c -o "
		  "app -",
		  compiler);
	output_of("for i in $(seq 9); do echo \"gcore cores/$i\"; echo stepi; done >steps;"
		  "$GDB -batch -nx app -ex 'break *twice' -ex run -x steps");
	assert_query("cores",
		     "select distinct coalesce(value, status) from variables where name = 'half' "
		     "order by 1",
		     "21\noptimized-out");
}

TEST(an_argument_is_never_wrong_in_a_prologue_or_epilogue)
{
	never_wrong_in_any_instruction("gcc");
	never_wrong_in_any_instruction("clang");
}

TEST(memory_is_read_by_address)
{
	snapshot_of("deadlock");
	assert_query("snap.core",
		     "with a(p) as (select eval('&accounts[0]')) select read_string(read_u64(p)), "
		     "read_u32(p + 8), read_u16(p + 8, 1),"
		     " read_u8(hex64(p + 9), 1, 0, 'memory'), read_bytes(p + 8, 4), symbol(p + 8), "
		     "read_f64(p + 64) is not null, read_u8(8), read_f32(NULL) from a",
		     "savings,500,500,1,f4010000,accounts+0x8,1,,");
	assert_query("snap.core",
		     "select eval('$pc', 2) = pc, eval('$sp', 2) = sp, eval('amount', 2, 500) from "
		     "threads where thread = 2",
		     "1,1,");
	assert_query("snap.core",
		     "select unsigned(-1) > unsigned(1), address('0xffffffffffffffff'), hex64(255)",
		     "1,-1,0xff");
}

TEST(a_bad_expression_says_what_is_wrong)
{
	static const struct expectation mistakes[] = {
		{ "eval('acounts')", "no variable 'acounts'" },
		{ "eval('accounts[0].ownr')", "has no member 'ownr'" },
		{ "eval('accounts[0')", "expected ] at the end" },
		{ "eval('1 2')", "expected an operator at '2'" },
		{ "eval('*accounts[0].balance')", "is not a pointer" },
		{ "eval('accounts[0] + 1')", "is not a number" },
		{ "eval('(struct what *)0')", "no type 'what'" },
		{ "eval(printf('%.9999c', '('))", "nested too deeply" },
		{ "eval('1', 99)", "no thread 99" },
		{ "read_u8('here')", "must be an integer" },
		{ "read_bytes(1, -1)", "the length must be" },
	};

	snapshot_of("deadlock");
	for (size_t i = 0; i < COUNT_OF(mistakes); i++)
		assert_fails(run("panalyze snap.core \"select %s\"", mistakes[i].expression), 1,
			     mistakes[i].value);
	assert_fails(run("panalyze snap.core snap.core \"select eval('1')\""), 1,
		     "with several snapshots, give a thread");
	assert_fails(run("panalyze snap.core \"select eval('amount', thread, depth) from frames\""),
		     0, "no variable 'amount'");
	assert_query("snap.core",
		     "select eval('amount', thread, depth) as a from frames where a is not null",
		     "50\n12");
}
