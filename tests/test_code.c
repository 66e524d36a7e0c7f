/* Decoding of machine code, against objdump. */
#include "lib/debuginfo/instruction.h"
#include "lib/snapshot/core_read.h"
#include "tests/support/harness.h"

/* Returns how many there were. */
static size_t compare_sizes(struct program *program, struct loaded_module *module)
{
	/* objdump shows a wait and the x87 instruction after it as one. */
	const char *line = output_of(
		"objdump -d -j .text --insn-width=15 %s | "
		"awk -F'\\t' 'NF > 2 && $2 !~ /^9b/ { print $1, split($2, bytes, \" \") }'",
		module->module.path);
	size_t count = 0, unknown = 0;

	assert_non_null(program_image(program, module));
	for (char *end; *line; line = end, count++) {
		uint64_t address = strtoull(line, &end, 16), size = strtoull(end + 1, &end, 10);
		struct instruction instruction;

		if (!instruction_decode(program, module->bias + address, &instruction))
			unknown++;
		else if (range_size(instruction.range) != size)
			fail_msg("%s+%#lx has %lu bytes", module->module.path, address, size);
	}
	assert_in_range(unknown, 0, count / 10000);
	return count;
}

/* glibc has variants of its string and vector functions for AVX-512. */
TEST(every_instruction_of_the_c_library_has_its_size)
{
	struct catalog catalog = { 0 };
	struct snapshot *snapshot;
	size_t count = 0;

	snapshot_of("env LD_PRELOAD=libmvec.so.1 deadlock");
	assert_null(core_read("snap.core", &snapshot));

	struct program *program = program_create(&catalog, snapshot, snapshot_host(snapshot),
						 snapshot_host_space(snapshot));

	array_each(module, &program->modules)
		if (strstr((*module)->module.path, "/libc.so") ||
		    strstr((*module)->module.path, "/libmvec"))
			count += compare_sizes(program, *module);
	assert_true(count > 300000);
	program_destroy(program);
	catalog_free(&catalog);
	snapshot_destroy(snapshot);
}
