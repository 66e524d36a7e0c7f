/* A program that a snapshot holds: its headers, symbols and DWARF, through to values and types. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/patches.h"
#include "tests/fuzz/support/queries.h"

#include "lib/base/text.h"

static const char *const builds[] = {
	"gcc -O2 $from/deadlock.c",	 "gcc -O2 -gdwarf-4 -gz $from/deadlock.c",
	"clang -O1 $from/deadlock.c",	 "g++ -O2 -femit-struct-debug-baseonly $from/values.cc",
	"gfortran -O1 $from/values.f90",
};
static subject_list subjects;

/* A snapshot keeps a program that has been deleted. */
void fuzz_make_seeds(void)
{
	for (size_t i = 0; i < COUNT_OF(builds); i++)
		fuzz_shell("from=$SOURCE/tests/targets; %s -g -D_GNU_SOURCE -o program;"
			   "snapshot-of '-o %zu.core' "
			   "sh -c 'exec 3<program; rm program; exec /proc/self/fd/3'",
			   builds[i], i);
	patches_add_seeds(COUNT_OF(builds));
}

static void add_spots(struct subject *subject, uint64_t offset, uint64_t size)
{
	spot_list spots = { 0 };

	for (uint64_t i = 0; i < size; i++)
		array_add(&spots, offset + i);
	subject_add_group(subject, spots);
}

static void add_subject(struct buffer core)
{
	static const char *const wanted[] = { ".debug_", ".eh_frame", ".symtab", ".rela", NULL };
	struct subject *subject = array_add(&subjects, core);
	struct world *world = queries_open((struct bytes){ core.data, core.size });
	struct program *program = world->inputs.items[0]->programs.items[0];
	const struct elf_file *file = program_image(program, program_main_module(program))->main;
	uint64_t start = file->origin.offset;
	GElf_Ehdr header;
	GElf_Shdr section;

	FUZZ_CHECK(start && gelf_getehdr(file->elf, &header));
	add_spots(subject, start, header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);
	add_spots(subject, start + header.e_shoff, (size_t)header.e_shnum * header.e_shentsize);
	for (Elf_Scn *next = NULL; gelf_getshdr(next = elf_nextscn(file->elf, next), &section);) {
		const char *name = elf_strptr(file->elf, header.e_shstrndx, section.sh_name);
		int weight = text_equal(name, ".debug_info") ? 10
			     : text_equal(name, ".debug_abbrev")
				     ? 3
				     : text_starts_with_any(name, wanted);

		while (weight--)
			add_spots(subject, start + section.sh_offset, section.sh_size);
	}
	queries_close();
}

void fuzz_start(void)
{
	queries_prepare("select * from frames; select * from variables; select * from globals;"
			"select * from modules; select * from problems");
	for (size_t i = 0; i < COUNT_OF(builds); i++) {
		AUTO_FREE char *path = must_format("%zu.core", i);

		add_subject(load_file(path));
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
