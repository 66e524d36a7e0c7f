/*
 * For formats that are held together by offsets, where an insertion spoils all that follows it, and
 * where most bytes are code that nothing parses.
 */
#pragma once

#include "tests/fuzz/support/fuzz.h"

/*
 * Changes one part, and moves none. The parts are the first `head` bytes, and the headers and
 * sections of each little-endian ELF file among the bytes.
 */
void fuzz_mutate_a_part(uint8_t *data, size_t size, size_t head, unsigned seed);
