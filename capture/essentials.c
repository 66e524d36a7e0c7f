#include "capture/essentials.h"

#include "lib/debuginfo/link_map.h"

#include <limits.h>

/* Of each module's writable data, and of the thread-locals of a thread; more is bulk. */
#define DATA_LIMIT (1 * MIB)
#define THREAD_LOCAL_LIMIT (64 * KIB)
/* The dynamic linker's entries have private fields, which debuggers read too. */
#define LINK_ENTRY_SIZE (2 * KIB)
#define THREAD_BLOCK_SIZE (4 * KIB)
#define LOCK_REACH 64

void essentials_prepare(struct essentials *essentials, struct snapshot *view, bool with_openmp)
{
	essentials->view = view;
	essentials->program = program_create(&essentials->catalog, view, snapshot_host(view),
					     snapshot_host_space(view));
	if (with_openmp)
		essentials->openmp = openmp_find(essentials->program);
	jit_find_lists(essentials->program, &essentials->jit_lists);
}

static void add_module_data(struct program *program, range_list *wanted)
{
	array_each(module, &program->modules) {
		GElf_Phdr segment;

		for (int i = 0; (*module)->image &&
				gelf_getphdr(image_headers((*module)->image)->elf, i, &segment);
		     i++) {
			uint64_t start = (*module)->bias + segment.p_vaddr;

			if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
				array_add(wanted, start, start + MIN(segment.p_memsz, DATA_LIMIT));
		}
	}
}

static void add_thread_locals(struct program *program, const struct device *host,
			      range_list *wanted)
{
	array_each(thread, &host->threads) {
		uint64_t pointer = thread_pointer(host, thread).value;
		const struct mapping *home = range_find(&program->space->mappings, pointer);

		if (!home)
			continue;
		array_push(wanted, range_overlap(home->range,
						 (struct range){ pointer - THREAD_LOCAL_LIMIT,
								 pointer + THREAD_BLOCK_SIZE }));
	}
}

/* A lock in the heap says who holds it. */
static void add_awaited_objects(struct program *program, const struct device *host,
				range_list *wanted)
{
	array_each(thread, &host->threads) {
		uint64_t word = thread_blockage(program, thread).word;

		if (word > LOCK_REACH)
			array_add(wanted, word - LOCK_REACH, word + LOCK_REACH);
	}
}

bool essentials_find(struct essentials *essentials, const struct device *host, size_t task_limit,
		     range_list *wanted)
{
	struct program *program = essentials->program;
	AUTO_ARRAY link_list entries = { 0 };
	AUTO_ARRAY range_list objects = { 0 };
	AUTO_BUFFER names = { 0 };

	add_module_data(program, wanted);
	add_thread_locals(program, host, wanted);

	program_forget_memory(program);
	if (essentials->openmp)
		add_awaited_objects(program, host, wanted);
	program->reads = wanted;
	if (essentials->openmp)
		openmp_read(essentials->openmp, host, task_limit);
	link_map_read(program, &entries);
	array_each(entry, &entries) {
		array_add(wanted, entry->address, entry->address + LINK_ENTRY_SIZE);
		program_read_text(program, entry->name, PATH_MAX, &names);
	}
	array_each(list, &essentials->jit_lists)
		jit_read_list(program, *list, &objects);
	array_each(object, &objects)
		array_push(wanted, *object);
	program->reads = NULL;
	return !essentials->openmp || !essentials->openmp->over_limit;
}

void essentials_free(struct essentials *essentials)
{
	openmp_destroy(essentials->openmp);
	if (essentials->program)
		program_destroy(essentials->program);
	catalog_free(&essentials->catalog);
	snapshot_destroy(essentials->view);
	array_free(&essentials->jit_lists);
}
