/* ELF headers, program headers and notes of either class and byte order, from and to bytes. */
#pragma once

#include "lib/base/bytes.h"

#include <elf.h>

struct elf_header {
	struct encoding encoding;
	uint16_t type, machine;
	uint64_t segments_at, segment_count;
	uint64_t sections_at; /* section 0 holds the segment count when that is PN_XNUM or more */
};

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size, align;
};

struct elf_note {
	struct bytes owner; /* with its NUL */
	uint32_t type;
	struct bytes contents;
};

size_t elf_header_size(struct encoding encoding); /* with room for section 0 */
size_t elf_segment_size(struct encoding encoding);

bool elf_header_parse(struct bytes bytes, struct elf_header *ret);
uint64_t elf_extended_segment_count(struct bytes section_zero, struct encoding encoding);
struct elf_segment elf_segment_parse(struct cursor *cursor);
/* False at the end of the notes; the cursor has overrun if they end badly. */
bool elf_note_next(struct cursor *cursor, size_t align, struct elf_note *ret);
bool elf_note_is_from(const struct elf_note *note, const char *owner);

void elf_header_write(struct buffer *out, const struct elf_header *header);
void elf_segment_write(struct buffer *out, const struct elf_segment *segment);
/* Write a note's contents between these two. */
size_t elf_note_begin(struct buffer *out, const char *owner, uint32_t type);
void elf_note_end(struct buffer *out, size_t begun);
