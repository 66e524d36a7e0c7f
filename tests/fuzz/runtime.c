/*
 * Walks through a target's memory: the link map, thread-locals, the JIT list, libgomp's and
 * libomp's structures, locks, stacks, values and machine code.
 */
#include "lib/debuginfo/jit.h"
#include "lib/debuginfo/link_map.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/patches.h"
#include "tests/fuzz/support/queries.h"

static const char *const commands[] = {
	"truth-gcc nested",  "truth-gcc tasks",	    "truth-clang nested",
	"truth-clang tasks", "hang-gcc locks",	    "hang-gcc criticals",
	"hang-clang locks",  "hang-clang taskwait", "waits",
	"library",	     "registered object.o",
};
static subject_list subjects;

/* The filter puts the code in the snapshot too. */
void fuzz_make_seeds(void)
{
	fuzz_shell("from=$SOURCE/tests/targets; flags='-g -O2 -D_GNU_SOURCE';"
		   "for cc in gcc clang; do for name in truth hang; do"
		   "  $cc $flags -fopenmp -o $name-$cc $from/omp_$name.c; done; done;"
		   "for name in waits registered; do cc $flags -o $name $from/$name.c; done;"
		   "cc $flags -shared -fPIC -o linked.so $from/library.c;"
		   "cc $flags -O1 -shared -fPIC -o loaded.so $from/library.c;"
		   "cc $flags -DUSER -o library $from/library.c ./linked.so;"
		   "cc $flags -c -o object.o $from/library.c");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fuzz_shell("echo 0x3f >/proc/self/coredump_filter; snapshot-of '-o %zu.core' ./%s",
			   i, commands[i]);
	patches_add_seeds(COUNT_OF(commands) + 1);
}

static void add_spots(struct subject *subject, const struct space *space, range_list *reads,
		      bool of_code)
{
	spot_list spots = { 0 };

	array_each(range, reads) {
		for (uint64_t at = range->start; at < range->end; at++) {
			const struct extent *extent = range_find(&space->memory, at);
			const struct mapping *mapping = range_find(&space->mappings, at);

			if (extent && extent->source && mapping &&
			    of_code == !!(mapping->flags & MAPPING_EXECUTE))
				array_add(&spots, extent->offset + at - extent->range.start, at);
		}
	}
	subject_add_group(subject, spots);
}

/* The spots are the bytes that the queries read. */
static void add_subject(struct buffer file)
{
	struct subject *subject = array_add(&subjects, file);
	struct world *world = queries_open((struct bytes){ file.data, file.size });
	struct program *program = world->inputs.items[0]->programs.items[0];
	AUTO_ARRAY range_list reads = { 0 };
	AUTO_ARRAY address_list lists = { 0 };
	AUTO_ARRAY link_list entries = { 0 };

	program->reads = &reads;
	queries_run((struct bytes){ 0 });
	link_map_read(program, &entries);
	jit_find_lists(program, &lists);
	array_each(list, &lists)
		jit_read_list(program, *list, &reads);
	range_list_merge(&reads, 1);
	add_spots(subject, program->space, &reads, true);
	for (int i = 0; i < 3; i++)
		add_spots(subject, program->space, &reads, false);
	queries_close();
}

/* As qemu's cores do, which leaves only the link map to name its modules. */
static struct buffer without_list_of_files(struct buffer file)
{
	static const char *const notes[] = { "ELIFCORE", "\1\0CPPCAP", "\2\0CPPCAP", "\5\0CPPCAP" };

	for (size_t i = 0; i < COUNT_OF(notes); i++) {
		char *type = memmem(file.data, file.size, notes[i], 8);

		FUZZ_CHECK(type);
		type[4] = '?';
	}
	return file;
}

void fuzz_start(void)
{
	queries_prepare(
		"select * from omp_runtimes; select * from regions; select * from omp_threads;"
		"select * from tasks; select * from task_dependencies; select * from icvs;"
		"select * from waits; select * from threads; select * from frames;"
		"select * from variables where thread < 3; select * from modules;"
		"select eval('library_own', thread) from threads; select * from problems");
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		AUTO_FREE char *path = must_format("%zu.core", i);

		add_subject(load_file(path));
		if (!strcmp(commands[i], "library"))
			add_subject(without_list_of_files(load_file(path)));
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	return patches_mutate(data, size, most, seed);
}

void fuzz_one(struct bytes input)
{
	patches_answer(&subjects, input);
}
