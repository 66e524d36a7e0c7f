/* CUDA core dumps and their cubins, through to each lane's frames and variables. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/parts.h"
#include "tests/fuzz/support/queries.h"

void fuzz_make_seeds(void)
{
	fuzz_shell("data=$SOURCE/tests/data/nvidia; "
		   "write() { python3 $SOURCE/tests/support/cuda_dump.py --sms 2 \"$@\"; }; "
		   "write corpus/kinds $data/kinds-G.cubin --depth 2 --every 211; "
		   "write corpus/inlines $data/inlines-lineinfo.cubin --every 23 --reverse; "
		   "write corpus/callees $data/callees-lineinfo.cubin --every 37 --depth 1 "
		   "--devices 2");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	(void)most;
	fuzz_mutate_a_part(data, size, 0, seed);
	return size;
}

void fuzz_start(void)
{
	queries_prepare(device_queries);
}

void fuzz_one(struct bytes input)
{
	queries_answer_dumps(DUMP_CUDA, &input, 1);
}
