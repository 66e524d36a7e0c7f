/* Registers an object file twice through gdb's JIT interface, as a compiler would its code. */
#include "common.h"

#include <fcntl.h>

struct entry {
	struct entry *next, *previous;
	const char *object;
	uint64_t size;
};

static char object[64 * PAGE];
struct entry entries[] = { { &entries[1], NULL, object }, { NULL, &entries[0], object } };
struct {
	uint32_t version, action;
	struct entry *relevant, *first;
} descriptor __asm__("__jit_debug_descriptor") = { 1, .first = entries };

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	entries[0].size = entries[1].size =
		(uint64_t)read(open(argv[1], O_RDONLY), object, sizeof(object));
	stay_until_released();
}
