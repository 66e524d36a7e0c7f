/*
 * Lines and inlined calls of code built with nvcc's -lineinfo, which has a line table and no other
 * DWARF. libdw gives wrong callers for every kernel but a file's first.
 */
#pragma once

#include "lib/debuginfo/places.h"

/* Leaves `places` alone if the table lacks the address. Never names the outermost function. */
void line_program_describe(struct image *image, uint64_t address, struct places *places);
/* The unit's raw list of files, if that holds their MD5s, which libdw does not give; or empty. */
struct bytes line_program_checksums(struct unit *unit);
