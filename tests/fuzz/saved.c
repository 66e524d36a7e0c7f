/* Databases from --db. SQLite parses them; this is about what we make of their rows. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/parts.h"
#include "tests/fuzz/support/queries.h"

#include <unistd.h>

void fuzz_make_seeds(void)
{
	fuzz_shell(
		"python3 $SOURCE/tests/support/cuda_dump.py --sms 2 --depth 2 --every 211 dump "
		"$SOURCE/tests/data/nvidia/kinds-G.cubin; "
		"panalyze dump --db corpus/gpu --tables snapshots,threads,lanes,frames,stacks,"
		"stack_members,call_tree,ranks,problems; python3 -c \"import sqlite3; "
		"sqlite3.connect('corpus/gpu').executescript('pragma page_size = 512; vacuum')\"");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	(void)most;
	fuzz_mutate_a_part(data, size, 0, seed);
	return size;
}

void fuzz_start(void)
{
	queries_prepare("select * from snapshots; select * from stacks; select * from call_tree;"
			"select * from stack_members; select * from ranks; select * from problems;"
			"select * from threads join frames using (thread) where depth = 1;"
			"select function, count(*) from lanes group by 1");
}

void fuzz_one(struct bytes input)
{
	/* Only a file in our folder may be opened. */
	unlink("input");
	FUZZ_CHECK(!symlink(fuzz_file(input), "input"));
	queries_answer_saved("input");
}
