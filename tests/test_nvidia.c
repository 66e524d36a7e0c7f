/* CUDA core dumps. tests/data/README.md says where they, and the right answers, come from. */
#include "tests/support/harness.h"

#define DATA "$SOURCE/tests/data/nvidia/"
#define HANG DATA "synthetic-hang-G-r580.nvcudmp.xz"
#define FAULT DATA "synthetic-fault-G-r580.nvcudmp.xz"
#define LIGHT DATA "synthetic-fault-lineinfo-light-r580.nvcudmp.xz"
#define WRITE_DUMP "python3 $SOURCE/tests/support/cuda_dump.py "

/* Block 2, thread 67 is lane 3 of this warp: in scale, inlined into leaf, called by the kernel. */
#define WARP "4"

static void assert_lanes(const char *dump, const char *answers)
{
	assert_string_equal(
		output_of(
			"panalyze %s --format csv \"select unit, slot, lane, group_x, item_x, "
			"active, "
			"l.pc, iif(l.fault = 'Warp Illegal Address', 14, 0), (select count(*) - 1 "
			"from "
			"frames f where (f.thread, f.lane) = (l.thread, l.lane) and not inlined), "
			"value + 0 from threads join lanes l using (thread) join registers using "
			"(thread, lane) where name = 'r22'\" | tail -n +2 | sort",
			dump),
		output_of("tail -n +2 " DATA "%s.lanes.csv | tr -d '\\r' | sort", answers));
}

TEST(every_drivers_layout_gives_the_same_lanes)
{
	assert_lanes(HANG, "hang-G-r580");
	assert_lanes(DATA "synthetic-hang-G-r525.nvcudmp.xz", "hang-G-r580");
	assert_lanes(DATA "synthetic-hang-G-r615.nvcudmp.xz", "hang-G-r580");
	assert_lanes(FAULT, "fault-G-r580");
	assert_query(DATA "synthetic-hang-G-r525.nvcudmp.xz " HANG,
		     "select snapshot, lane_state, count(*), min(kernel), min(thread) from lanes "
		     "group by 1",
		     "1,,270,1,1\n2,ready,270,2,10");
	assert_query(HANG, "select count(*) from problems union all select count(*) from findings",
		     "0\n0");
}

TEST(devices_kernels_and_masks_are_as_cuda_gdb_shows_them)
{
	assert_query(HANG, "select device_kind, device_name, isa from devices",
		     "nvidia,Synthetic H100,sm_90");
	assert_query(HANG,
		     "select name, launch_id, status, groups_x, group_size_x, group_size_z, "
		     "threads, lanes, active_lanes from kernels",
		     "diverge,0x9,active,3,96,1,9,270,135");
	assert_query(HANG,
		     "select thread_name, tid, simd_width, exec_mask, live_mask, pc from threads "
		     "where unit = 124 and slot = 3",
		     "SM 124 warp 3,,32,0x55555555,0xffffffff,0x7f1000001a50");
	assert_query(HANG,
		     "select ranges(lane), first_lane from threads join lanes using (thread) where "
		     "thread = 3",
		     "\"1-8,10-31\",1");
	assert_query(HANG,
		     "select count(*) from lanes join registers using (thread, lane) where name = "
		     "'r22' and value = global_x",
		     "270");
	assert_query(HANG,
		     "select lane, name, value from registers where thread = " WARP
		     " and (lane = 3 or lane is null) and name in ('r1', 'ur4', 'p0') order by 2",
		     "3,p0,0x0\n3,r1,0xfffdb0\n,ur4,0x4");
	assert_query(HANG,
		     "select count(*) from registers where name = 'r32' or thread = 3 and lane = 9",
		     "0");
}

TEST(each_lane_has_its_own_frames_and_variables)
{
	assert_query(HANG,
		     "select function, line, inlined, found_by from frames where thread = " WARP
		     " and lane = 3",
		     "scale,8,1,registers\nleaf,14,0,registers\ndiverge,29,0,driver");
	assert_query(HANG,
		     "select name, space, value from variables where thread = " WARP
		     " and lane = 3 and depth = 2 and name <> 'tile'",
		     "in,parameter,0x7f2000200000\nout,parameter,0x7f2000400000\nn,parameter,276\n"
		     "stop,parameter,0x7f2000600000\nhist,local,\"[259,260,261,262]\"\ntid,"
		     "register,259\n"
		     "wide,register,2224793059328\nacc,register,0");
	assert_query(HANG,
		     "select count(*) from lanes join variables using (thread, lane) where name = "
		     "'tid' and value = global_x",
		     "270");
	assert_query(HANG, "select threads, lanes, length(text) > 0 from stacks",
		     "9,135,1\n9,135,1");
	assert_query(HANG,
		     "select count(distinct stack), count(*) from stack_members join lanes using "
		     "(thread, lane) where line = 8",
		     "1,135");
}

TEST(expressions_reach_every_kind_of_memory)
{
	assert_query(HANG,
		     "select eval('tile[3]', 4, 2, 3), eval('*(tile + 3)', 4, 2, 3), eval('in[5]', "
		     "4, 2, 3), "
		     "eval('*&hist[1]', 4, 2, 3), eval('g_bias'), eval('$r22', 4, 0, 3), "
		     "eval('tid', 4), "
		     "eval('tid', 3, 0, 9)",
		     "195,195,1005,260,7,259,256,");
	assert_query(HANG,
		     "select read_u32(0x40c, 4, 3, 'shared'), read_u32(0xfffdb4, 4, 3, 'local'), "
		     "read_u32(0x220, 4, 3, 'parameter'), read_u32(0x7f2000200014, 4), "
		     "read_u32(0x40c, 4), "
		     "read_bytes(0xfffdb0, 2, 4, 5, 'LOCAL'), symbol(0x7f1000000010, 4)",
		     "195,260,276,1005,,0501,leaf+0x10");
	assert_fails(run("panalyze " HANG " \"select read_u8(0, 4, 3, 'texture')\""), 1,
		     "no address space 'texture'");
}

TEST(recursion_and_saved_registers_agree_with_cuda_gdb)
{
	output_of(WRITE_DUMP "kinds.dump " DATA "kinds-G.cubin --depth 3");
	assert_string_equal(output_of("python3 $SOURCE/tests/support/compare_with_cuda_gdb.py "
				      "kinds.dump 5 --recorded " DATA "kinds-G.answers.xz"),
			    "228 absent, 780 frames, 16 in frames that cuda-gdb loses, 103 lanes, "
			    "2 only ours, 32 only theirs, 147 pairs, 3417 registers, 1390 values");
}

/* The table lists a register from the instruction that writes it; a 16-bit one, from long before.
 */
TEST(a_register_that_is_not_yet_written_is_not_shown)
{
	output_of(
		WRITE_DUMP
		"early.dump " DATA
		"kinds-G.cubin --pcs 0x7f10001b0150 0x7f10001b0320 0x7f10001b0330 0x7f10001b0400");
	assert_query("early.dump",
		     "select eval('odd', 1, 0, 0), eval('level == (int)$r4', 1, 0, 1), eval('level "
		     "== (int)$r19', 1, 0, 2), "
		     "eval('step == (short)$r23', 1, 0, 3)",
		     ",1,1,1");
}

TEST(lineinfo_gives_whole_inline_chains)
{
	const char *chains = "select min(pc), group_concat(line, ' ') from frames group by lane";

	output_of(WRITE_DUMP "inlines.dump " DATA
			     "inlines-lineinfo.cubin --pcs $(grep -o '^0x[^,]*' " DATA
			     "inlines-lineinfo.csv)");
	assert_query(
		"inlines.dump",
		text("with chain (pc, lines) as (%s) select hex64(pc), lines from chain", chains),
		output_of("tail -n +2 " DATA "inlines-lineinfo.csv | tr -d '\\r'"));
	assert_query("inlines.dump", "select function, inlined from frames where lane = 4",
		     "inner,1\nouter,1\nfirst,0");

	/* These are the source's lines. cuda-gdb and nvdisasm name the wrong callers. */
	output_of(WRITE_DUMP "callees.dump " DATA "callees-lineinfo.cubin --pcs 0x7f1000130070 "
			     "0x7f1000130140 0x7f10001301b0 0x7f1000130200");
	assert_query("callees.dump", "select function, line from frames where depth = 1",
		     "callees,20\nfirst,7\nsecond,12\nsecond,14");
	assert_query(LIGHT,
		     "select function, line from frames where thread = " WARP " and lane = 3",
		     "scale,8\nleaf,14\ndiverge,29");
	assert_query(LIGHT,
		     "select status, (select count(*) from variables), read_u32(0x7f2000200014) "
		     "from modules",
		     "lines-only,0,");
}

TEST(a_fault_is_a_finding_with_its_kernel_line_and_work_item)
{
	const char *finding = query(FAULT, "select kind, thread, message from findings");

	assert_contains(finding,
			"gpu-fault,6,\"Kernel diverge took Warp Illegal Address in leaf (");
	assert_contains(
		finding,
		"diverge.cu:13),\nin work-group (2,0,0), first in work-item (33,0,0), thread 6");
	assert_contains(output_of("panalyze " FAULT " -q faults --format csv"),
			",13,0x7f1000000180,,\"2,0,0\",\"33,0,0\",6,\"1,3,5,7,11,");
	assert_contains(output_of("panalyze " LIGHT), "Warp Illegal Address in the first:");
	assert_query(DATA "synthetic-smonly-G-r580.nvcudmp.xz",
		     "select f.fault, f.thread, unit, line, kind from faults f, findings",
		     "Warp Illegal Address,,124,13,gpu-fault");
}

TEST(named_queries_follow_lanes)
{
	assert_string_equal(
		output_of("panalyze " HANG " -q divergence --format csv | cut -d, -f3,5-8"),
		"function,line,threads,lanes,active\ndiverge,31,9,135,90\nscale,8,9,135,45");
	assert_contains(output_of("panalyze " HANG " -q divergence --param thread=3 --format csv"),
			",3,\"1,3,5,7,11,");
	assert_int_equal(number_from("panalyze " HANG " -q threads --format csv | wc -l"), 10);
	assert_int_equal(
		number_from("panalyze " HANG
			    " -q backtrace --param thread=4 --param lane=3 --format csv | wc -l"),
		4);
	assert_contains(output_of("panalyze " HANG " -q locals --param thread=4 --format csv"),
			"4,0,diverge,tid,256\n");
	assert_contains(output_of("panalyze " HANG " -q kernels --format csv"),
			"diverge,\"3,1,1\",\"96,1,1\",9,270,135");
}

TEST(sections_may_come_in_any_order_and_gpus_in_numbers)
{
	const char *sql = "select * from lanes; select * from registers; select * from variables";

	output_of(WRITE_DUMP "a.dump " DATA "kinds-G.cubin --depth 2 --warps 2; " WRITE_DUMP
			     "b.dump " DATA "kinds-G.cubin --depth 2 --warps 2 --reverse");
	assert_string_equal(query("b.dump", sql), query("a.dump", sql));
	output_of(WRITE_DUMP "c.dump " DATA "kinds-G.cubin --warps 2 --devices 3");
	assert_query("c.dump", "select device, kernel, count(*) from threads group by 1, 2",
		     "2,1,2\n3,2,2\n4,3,2");
	assert_fails(run("panalyze c.dump \"select eval('1')\""), 1,
		     "with several GPUs, give a thread");
}

TEST(a_trap_is_a_fault_and_the_drivers_hidden_frames_are_no_recursion)
{
	const char *sql = "select * from frames; select * from variables where depth = 1";

	output_of(WRITE_DUMP "a.dump " DATA "kinds-G.cubin --depth 2 --warps 2; " WRITE_DUMP
			     "b.dump " DATA
			     "kinds-G.cubin --depth 2 --warps 2 --hidden 2 --trapped");
	assert_string_equal(query("b.dump", sql), query("a.dump", sql));
	assert_query("a.dump", "select count(*) from faults", "0");
	assert_query("b.dump", "select slot, thread_state, fault from threads",
		     "0,trapped,Trace/breakpoint trap\n1,,");
	assert_query("b.dump", "select thread, lane from lanes where fault not null", "1,0");
	assert_contains(query("b.dump", "select message from findings"), "breakpoint trap");
}

TEST(a_dump_joins_the_core_of_its_own_host)
{
	const char *sql = "select snapshot, device_kind, count(*) from threads group by 1, 2";
	struct target target = start("deadlock");

	capture(&target, "--stacks-only");
	output_of(WRITE_DUMP "own.dump " DATA "kinds-G.cubin --warps 2 --tid %d; xz -dc " HANG
			     " >other.dump",
		  target.pid);
	finish(&target);
	assert_query("own.dump snap.core", sql, "1,cpu,4\n1,nvidia,2");
	assert_query("snap.core other.dump", sql, "1,cpu,4\n2,nvidia,9");
	assert_query("own.dump snap.core", "select kind from findings",
		     query("snap.core", "select kind from findings"));
	assert_contains(output_of("panalyze snap.core own.dump --extract both"),
			"cuda-gdb -ex 'target cudacore ");
	output_of("cmp both/gpu.nvcudmp own.dump && cmp both/core snap.core && readelf -h "
		  "both/device-2/1.cubin");
}

TEST(a_cut_or_damaged_dump_is_named_as_such)
{
	output_of("xz -dc " HANG " >whole.dump; head -c 100000 whole.dump >cut.dump; xz "
		  "--block-size=65536 -c whole.dump >blocks.xz");
	assert_lanes("blocks.xz", "hang-G-r580");
	assert_fails(run("panalyze cut.dump"), 1, "cut.dump: the CUDA dump is cut or damaged");

	/* Section 25 is the first table of lanes; its offset now lies past the end. */
	output_of("cp whole.dump bad.dump");
	overwrite_byte("bad.dump", number_from("od -An -tu8 -j40 -N8 whole.dump") + 25L * 64 + 31,
		       1);
	assert_query("bad.dump",
		     "select count(*), count(pc), (select complete from snapshots) from lanes",
		     "270,238,0");
	assert_contains(query("bad.dump", "select message from problems"),
			"sections of the CUDA dump are cut or damaged");
}

TEST(damage_to_a_dump_never_crashes_or_hangs_a_query)
{
	output_of("xz -dc " FAULT " >0.dump; xz -dc " LIGHT " >1.dump; " WRITE_DUMP "2.dump " DATA
		  "kinds-G.cubin --depth 3 --warps 2");
	for (int round = 0; round < 90; round++) {
		long size = number_from("cp %d.dump bad; stat -c %%s bad", round % 3);

		/* The tables and the cubin lie at the start, and the section headers at the end. */
		for (int i = 0; i < 12; i++)
			overwrite_byte("bad",
				       round % 2 ? 64 + (long)random_below(24000)
						 : (long)random_below((uint64_t)size),
				       random_below(3) ? (int)random_below(256) : 0xff);
		assert_in_range(run("timeout 60 panalyze bad --format csv 'select * from lanes; "
				    "select * from stacks; "
				    "select * from frames; select * from variables where lane < 4; "
				    "select * from registers where lane is null or lane = 1; "
				    "select * from kernels; select * from globals; select * from "
				    "findings; select * from problems' >/dev/null")
					.status,
				0, 1);
	}
}

TEST(a_full_h100_has_all_its_lanes)
{
	const char *dump = "$SHARED/nvidia/synthetic-full-h100-G-r580.nvcudmp.xz";

	skip_unless(!run("test -f %s", dump).status, "the shared NVIDIA dumps are absent");
	assert_query(dump,
		     "select count(*), sum(active), (select sum(value) from registers where name = "
		     "'r22'), "
		     "(select sum(value) from variables where name = 'tid') from lanes",
		     "270336,135168,36540641280,36540641280");
}
