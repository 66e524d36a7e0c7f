/* Modules that no loader's list names: ELF images whose sections already have their addresses. */
#pragma once

#include "lib/debuginfo/program.h"

/* Takes over the file, whose path names the module. */
void placed_add_module(struct program *program, struct elf_file *file);
/* Those of the address space's `images`. */
void placed_add_images(struct program *program);
