/* Whole cores, with the kernel's notes and ours, through to the tables that read them. */
#include "lib/snapshot/core_read.h"
#include "lib/snapshot/kernel_notes.h"
#include "lib/snapshot/own_notes.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/queries.h"

#define KEPT_BYTES 320
#define KEPT_MAPPINGS 4

static void cut_down(struct snapshot *snapshot)
{
	struct space *space = snapshot_host_space(snapshot);
	struct device *host = snapshot_host(snapshot);

	space->mappings.items[KEPT_MAPPINGS - 1] =
		*range_find(&space->mappings, thread_sp(host, host->threads.items).value);
	space->mappings.count = KEPT_MAPPINGS;
	snapshot->environment.count = snapshot->open_files.count = 1;
	array_each(thread, &host->threads)
		array_each(set, &thread->registers)
			set->bytes.size =
				MIN(set->bytes.size, thread == host->threads.items ? 900 : 216);
	snapshot->signal = known(11);
	snapshot->rank = known(1);
	snapshot->job_size = known(2);
	snapshot_add_problem(snapshot, "thread", "advice", "message");
	array_add(&snapshot->stalls, 1, 2, 3);
	array_add(&space->files, "kept", space->mappings.items->range.start, known(1), 0, 64);
	array_add(&snapshot->dumps, DUMP_DEVICES, 0, 64);
}

/* The real writer would align each piece of memory to a page. */
static void add_seed(const struct snapshot *snapshot, bool ours, uint16_t machine,
		     struct encoding encoding)
{
	const struct device *host = snapshot_host(snapshot);
	const struct space *space = snapshot_host_space(snapshot);
	uint64_t starts[] = { space->mappings.items->range.start,
			      thread_sp(host, host->threads.items).value };
	uint64_t at =
		elf_header_size(encoding) + (1 + COUNT_OF(starts)) * elf_segment_size(encoding);
	AUTO_BUFFER file = { .encoding = encoding }, rest = { .encoding = encoding };

	elf_header_write(&file,
			 &(struct elf_header){ encoding, ET_CORE, machine,
					       elf_header_size(encoding), 1 + COUNT_OF(starts) });
	kernel_notes_write(&rest, snapshot);
	if (ours)
		own_notes_write(&rest, snapshot, 0);
	elf_segment_write(&file, &(struct elf_segment){ PT_NOTE, 0, at, 0, rest.size });
	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		size_t size = memory_read(&space->memory, starts[i], buffer_room(&rest, KIB),
					  i ? KEPT_BYTES : KIB);

		elf_segment_write(&file, &(struct elf_segment){ PT_LOAD, PF_R, at + rest.size,
								starts[i], size, size });
		rest.size += size;
	}
	buffer_add(&file, rest.data, rest.size);
	fuzz_add_seed((struct bytes){ file.data, file.size });
}

void fuzz_make_seeds(void)
{
	struct snapshot *snapshot = NULL;

	fuzz_shell("cc -g -D_GNU_SOURCE -o deadlock $SOURCE/tests/targets/deadlock.c; "
		   "snapshot-of '--stacks-only -o whole.core' ./deadlock");
	FUZZ_CHECK(!core_read("whole.core", &snapshot));
	cut_down(snapshot);
	for (int ours = 0; ours <= 1; ours++) {
		add_seed(snapshot, ours, EM_X86_64, (struct encoding){ 8 });
		add_seed(snapshot, ours, EM_386, (struct encoding){ 4 });
		add_seed(snapshot, ours, EM_ARM, (struct encoding){ 4 });
		add_seed(snapshot, ours, EM_AARCH64, (struct encoding){ 8 });
		add_seed(snapshot, ours, EM_RISCV, (struct encoding){ 8 });
		add_seed(snapshot, ours, EM_PPC64, (struct encoding){ 8, true });
		add_seed(snapshot, ours, EM_S390, (struct encoding){ 8, true });
	}
	snapshot_destroy(snapshot);
}

void fuzz_start(void)
{
	/* Without it, libraries and their symbols would take most of the time. */
	fuzz_shell("rm -f deadlock");
	queries_prepare("select * from snapshots; select * from devices; select * from threads;"
			"select * from lanes; select * from registers where thread = 1;"
			"select * from frames; select * from stacks; select * from call_tree;"
			"select * from mappings; select * from modules; select * from open_files;"
			"select * from environment; select * from faults; select * from kernels;"
			"select * from epiphany_cores; select * from epiphany_dma;"
			"select * from omp_runtimes; select * from icvs; select * from waits;"
			"select * from ranks; select * from locales; select * from problems;"
			"select eval('$sp', 1), read_string(read_u64(sp)) from threads");
}

void fuzz_one(struct bytes input)
{
	queries_answer(input);
}
