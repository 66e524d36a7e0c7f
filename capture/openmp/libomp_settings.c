/*
 * Some of libomp's variables have no function that returns them. But its table of settings gives
 * each name a function that parses it and one that prints it, and only the variable is in both.
 */
#include "capture/openmp/libomp.h"

#include "lib/code/getters.h"

static uint64_t only_common_global(struct program *program, uint64_t parser, uint64_t printer)
{
	AUTO_ARRAY access_list parsed = getter_accesses(program, parser);
	AUTO_ARRAY access_list printed = getter_accesses(program, printer);
	uint64_t found = 0;

	array_each(left, &parsed) {
		array_each(right, &printed) {
			if (left->kind > ACCESS_ADDRESS || right->kind != ACCESS_GLOBAL ||
			    left->number != right->number)
				continue;
			if (found && found != left->number)
				return 0;
			found = left->number;
		}
	}
	return found;
}

uint64_t libomp_find_setting(const struct omp_runtime *runtime, struct bytes data, const char *name)
{
	struct program *program = runtime->openmp->program;
	const uint64_t *words = (const uint64_t *)data.data;
	struct range module = runtime->module->module.range;
	size_t size = strlen(name) + 1;
	char text[32];

	for (size_t i = 0; i + 2 < data.size / 8; i++)
		if (range_has(module, words[i]) && range_has(module, words[i + 1]) &&
		    range_has(module, words[i + 2]) && words[i + 1] % 16 == 0 &&
		    program_read(program, words[i], text, size) == size &&
		    !memcmp(text, name, size))
			return only_common_global(program, words[i + 1], words[i + 2]);
	return 0;
}
