/*
 * Unwinding on every architecture, by .debug_frame, ARM's index or the code itself; and line
 * programs. After a byte that chooses the architecture, the input is all of those at once.
 */
#include "tests/fuzz/support/fuzz.h"

#include "lib/debuginfo/unwind.h"
#include "lib/snapshot/elf_format.h"

#define CODE 0x401000
#define STACK 0x500000
#define STACK_WORDS 48

static const struct arch *const arches[] = {
	&arch_intelgt, &arch_nvidia, &arch_x86_64,   &arch_aarch64, &arch_ppc64,
	&arch_riscv64, &arch_s390x,  &arch_epiphany, &arch_arm,	    &arch_i386,
};

static void add_seeds(const char *path, uint8_t word_size)
{
	static const char *const names[] = { ".debug_frame", ".debug_line", ".text" };
	struct elf_file *file = elf_file_open(path);

	for (size_t i = 0; i < COUNT_OF(arches) * COUNT_OF(names); i++) {
		struct bytes section = elf_file_section(file, names[i % COUNT_OF(names)]);
		AUTO_BUFFER seed = { 0 };

		buffer_add_number(&seed, i / COUNT_OF(names), 1);
		buffer_add(&seed, section.data, MIN(section.size, 512));
		if (arches[*seed.data]->word_size == word_size)
			fuzz_add_seed((struct bytes){ seed.data, seed.size });
	}
	elf_file_close(file);
}

void fuzz_make_seeds(void)
{
	fuzz_shell("for bits in 32 64; do cc -m$bits -gdwarf-4 -fno-asynchronous-unwind-tables "
		   "-nostdlib -static -Wl,-Ttext=%#x -o $bits "
		   "$SOURCE/tests/targets/freestanding.c; done",
		   CODE);
	add_seeds("32", 4);
	add_seeds("64", 8);
}

static void add_section(struct buffer *out, uint32_t name, uint32_t type, uint64_t address,
			struct range place)
{
	buffer_add_number(out, name, 4);
	buffer_add_number(out, type, 4);
	buffer_add_word(out, address ? SHF_ALLOC | SHF_EXECINSTR : 0);
	buffer_add_word(out, address);
	buffer_add_word(out, place.start);
	buffer_add_word(out, range_size(place));
	buffer_add(out, NULL, 4 + 4 + 2UL * out->encoding.word_size);
}

/* The contents come last, so that ASan sees a read past them. */
static struct buffer wrap_in_elf(const struct device *device, struct bytes contents)
{
	static const char names[64] = "\0.debug_frame\0.debug_line\0.debug_str";
	struct encoding encoding = device->encoding;
	size_t word = encoding.word_size, header_size = 28 + 3 * word + 12,
	       section_size = 16 + 6 * word;
	uint64_t sections_at = elf_header_size(encoding) + elf_segment_size(encoding);
	uint64_t names_at = sections_at + 6 * section_size;
	struct range place = { names_at + sizeof(names), names_at + sizeof(names) + contents.size };
	struct buffer out = { .encoding = encoding };

	elf_header_write(&out, &(struct elf_header){ encoding, ET_EXEC, device->machine,
						     elf_header_size(encoding), 1 });
	buffer_set_number(&out, 24 + 2 * word, sections_at, word);
	buffer_set_number(&out, header_size - 6, section_size, 2);
	buffer_set_number(&out, header_size - 4, 6, 2); /* how many there are */
	buffer_set_number(&out, header_size - 2, 1, 2); /* which has their names */
	elf_segment_write(&out, &(struct elf_segment){ PT_ARM_EXIDX, .address = CODE,
						       .memory_size = MIN(contents.size, 16) });
	buffer_add(&out, NULL, section_size);
	add_section(&out, 0, SHT_STRTAB, 0, (struct range){ names_at, place.start });
	add_section(&out, 0, SHT_PROGBITS, CODE, place);
	for (const char *name = names + 1; *name; name += strlen(name) + 1)
		add_section(&out, (uint32_t)(name - names), SHT_PROGBITS, 0, place);
	buffer_add(&out, names, sizeof(names));
	buffer_add(&out, contents.data, contents.size);
	return out;
}

static const struct source *add_source(struct snapshot *snapshot, struct buffer contents)
{
	return *array_add(&snapshot->sources, source_from_buffer(&contents));
}

/* Its registers and its stack hold addresses of code and of the stack, in turn. */
static struct thread *add_thread(struct snapshot *snapshot, const struct arch *arch)
{
	struct device *device = snapshot_host(snapshot);
	struct space *space = snapshot_host_space(snapshot);
	struct thread *thread = device_add_scalar_thread(device, space, 1);
	struct buffer words = { .encoding = device->encoding };

	for (uint64_t i = 0; i < STACK_WORDS; i++)
		buffer_add_word(&words, i % 2 ? CODE + i : STACK + (i + 2) * arch->word_size);
	array_add(&thread->registers, arch->registers->set, { words.data, words.size },
		  arch->dialect ? 32 : 0);
	array_add(&space->mappings, { STACK, STACK + words.size }, 0, MAPPING_ACCESS_KNOWN);
	array_add(&space->memory, { STACK, STACK + words.size }, add_source(snapshot, words));
	thread->pc = known(CODE + 20);
	if (!arch->dialect)
		thread->sp = known(STACK);
	return thread;
}

void fuzz_one(struct bytes input)
{
	struct cursor cursor = { input };
	const struct arch *arch = arches[cursor_number(&cursor, 1) % COUNT_OF(arches)];
	struct snapshot *snapshot = snapshot_create();
	struct device *device = snapshot_host(snapshot);
	struct space *space = snapshot_host_space(snapshot);
	struct catalog catalog = { 0 };
	struct trace trace;

	snapshot->executable = "none";
	device->machine = arch->machine;
	device->encoding = (struct encoding){ arch->word_size };

	struct buffer file = wrap_in_elf(device, cursor.left);
	const struct source *source = add_source(snapshot, file);

	array_add(&space->images, .size = file.size, .source = source);
	array_add(&space->mappings, { CODE, CODE + KIB });
	array_add(&space->memory, { CODE, CODE + cursor.left.size }, source,
		  file.size - cursor.left.size);

	struct thread *thread = add_thread(snapshot, arch);
	struct program *program = program_create(&catalog, snapshot, device, space);
	struct lane_state own = { CODE + 20, thread->registers.items->bytes,
				  .callers = (uint64_t[]){ CODE + 9, CODE + 40 }, 2, 2 };

	trace_unwind_lane(&trace, program, thread,
			  arch == &arch_nvidia ? &(struct lane){ .own = &own } : NULL,
			  &program->arena);
	array_each(frame, &trace.frames)
		program_places_at(program, frame_lookup_pc(frame));
	array_free(&trace.frames);
	program_destroy(program);
	catalog_free(&catalog);
	snapshot_destroy(snapshot);
}
