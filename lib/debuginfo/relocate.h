#pragma once

#include "lib/debuginfo/elf_file.h"

/* Applies an object file's relocations to its debug and unwind sections, as a linker would. */
void elf_file_relocate(struct elf_file *file);
