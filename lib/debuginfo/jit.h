/* Code made at run time, whose ELF objects a compiler has registered through gdb's JIT interface.
 */
#pragma once

#include "lib/debuginfo/program.h"

void jit_add_modules(struct program *program);

/* The addresses of the lists of objects. Finding them reads only the modules' files. */

void jit_find_lists(struct program *program, address_list *out);
/* Where the objects of one list lie in memory. */
void jit_read_list(struct program *program, uint64_t list, range_list *objects);
