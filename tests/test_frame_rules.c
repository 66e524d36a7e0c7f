/* Our reading of call frame information, against libdw's, all over real libraries. */
#include "tests/support/harness.h"

#include "lib/debuginfo/frame_program.h"

#include <glob.h>

#define SAMPLES 20000

static const struct register_rule *rule_for(const struct frame_rule *rule, int number)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->registers[i].number == (uint64_t)number)
			return &rule->registers[i];
	return NULL;
}

static void assert_same_rule(const struct arch *arch, const struct frame_rule *rule,
			     Dwarf_Frame *row)
{
	Dwarf_Op storage[3], *operations;
	bool signal_stub;
	size_t count;

	assert_int_equal(rule->return_address, dwarf_frame_info(row, NULL, NULL, &signal_stub));
	assert_int_equal(rule->signal_stub, signal_stub);
	if (!dwarf_frame_cfa(row, &operations, &count)) {
		assert_int_equal(rule->cfa.count, count);
		assert_int_equal(rule->cfa.operations->code, operations->atom);
		assert_int_equal(rule->cfa.operations->a, operations->number);
		assert_int_equal(rule->cfa.operations->b, operations->number2);
	}
	for (int number = 0; number < arch->frame_registers; number++) {
		const struct register_rule *own = rule_for(rule, number);

		/* libdw makes up a rule for it. */
		if (number == arch->sp)
			continue;
		assert_false(dwarf_frame_register(row, number, storage, &operations, &count));
		assert_int_equal(own != NULL, count != 0);
		if (own && own->saved_at.known)
			assert_int_equal(own->saved_at.value, count > 1 ? operations[1].number : 0);
	}
}

static void compare_file(const char *path)
{
	struct elf_file *file = elf_file_open(path);
	const struct arch *arch =
		arch_of(&(struct device){ .machine = file->machine, .encoding = file->encoding });
	struct image *image =
		image_create(&(struct finder){ &(struct search_paths){ .without_dwarf = true } },
			     &(struct module){ .path = path }, file);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
	size_t found = 0;
	GElf_Shdr code;

	assert_non_null(gelf_getshdr(elf_file_find_section(file, ".text"), &code));
	for (int i = 0; arch && arch != &arch_arm && i < SAMPLES; i++) {
		uint64_t address = code.sh_addr + random_below(code.sh_size);
		AUTO_FREE Dwarf_Frame *row = NULL;
		struct frame_rule rule = { 0 };

		frame_program_rule(image, arch, address, &rule);
		assert_int_equal(rule.exists, !dwarf_cfi_addrframe(cfi, address, &row));
		if (rule.exists)
			assert_same_rule(arch, &rule, row);
		found += rule.exists;
	}
	assert_true(found || !arch || arch == &arch_arm);
	dwarf_cfi_end(cfi);
	image_destroy(image);
}

TEST(rules_match_libdws_in_every_c_library_here)
{
	glob_t paths;

	assert_false(glob("/usr/{lib/*,*/lib}/lib{c,stdc++}.so.6", GLOB_BRACE, NULL, &paths));
	for (size_t i = 0; i < paths.gl_pathc; i++)
		compare_file(paths.gl_pathv[i]);
	globfree(&paths);
}
