#include "lib/snapshot/elf_format.h"

#include <string.h>

#define SIZE_OF(encoding, name)                                                                    \
	((encoding).word_size == 8 ? sizeof(Elf64_##name) : sizeof(Elf32_##name))
#define NOTE_HEADER_SIZE 12

size_t elf_header_size(struct encoding encoding)
{
	return SIZE_OF(encoding, Ehdr) + SIZE_OF(encoding, Shdr);
}

size_t elf_segment_size(struct encoding encoding)
{
	return SIZE_OF(encoding, Phdr);
}

bool elf_header_parse(struct bytes bytes, struct elf_header *ret)
{
	struct cursor cursor = { bytes };
	const uint8_t *identity = cursor_take(&cursor, EI_NIDENT).data;

	if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0 ||
	    (identity[EI_CLASS] != ELFCLASS32 && identity[EI_CLASS] != ELFCLASS64))
		return false;
	cursor.encoding.word_size = identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	cursor.encoding.big_endian = identity[EI_DATA] == ELFDATA2MSB;
	ret->encoding = cursor.encoding;
	ret->type = (uint16_t)cursor_number(&cursor, 2);
	ret->machine = (uint16_t)cursor_number(&cursor, 2);
	cursor_take(&cursor, 4U + cursor.encoding.word_size); /* version, entry */
	ret->segments_at = cursor_word(&cursor);
	ret->sections_at = cursor_word(&cursor);
	cursor_take(&cursor, 4 + 2); /* flags, header size */

	uint64_t segment_size = cursor_number(&cursor, 2);

	ret->segment_count = cursor_number(&cursor, 2);
	return !cursor.overrun &&
	       (!ret->segment_count || segment_size == elf_segment_size(cursor.encoding));
}

static size_t section_info_offset(struct encoding encoding)
{
	return encoding.word_size == 8 ? offsetof(Elf64_Shdr, sh_info)
				       : offsetof(Elf32_Shdr, sh_info);
}

uint64_t elf_extended_segment_count(struct bytes section_zero, struct encoding encoding)
{
	struct cursor cursor = { section_zero, encoding };

	cursor_take(&cursor, section_info_offset(encoding));
	return cursor_number(&cursor, 4);
}

void elf_header_write(struct buffer *out, const struct elf_header *header)
{
	struct encoding encoding = header->encoding;
	bool extended = header->segment_count >= PN_XNUM;

	buffer_add(out, ELFMAG, SELFMAG);
	buffer_add_number(out, encoding.word_size == 8 ? ELFCLASS64 : ELFCLASS32, 1);
	buffer_add_number(out, encoding.big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
	buffer_add_number(out, EV_CURRENT, 1);
	buffer_align(out, EI_NIDENT);
	buffer_add_number(out, header->type, 2);
	buffer_add_number(out, header->machine, 2);
	buffer_add_number(out, EV_CURRENT, 4);
	buffer_add_word(out, 0); /* entry */
	buffer_add_word(out, header->segments_at);
	buffer_add_word(out, extended ? SIZE_OF(encoding, Ehdr) : 0);
	buffer_add_number(out, 0, 4); /* flags */
	buffer_add_number(out, SIZE_OF(encoding, Ehdr), 2);
	buffer_add_number(out, elf_segment_size(encoding), 2);
	buffer_add_number(out, MIN(header->segment_count, PN_XNUM), 2);
	buffer_add_number(out, extended ? SIZE_OF(encoding, Shdr) : 0, 2);
	buffer_add_number(out, extended, 2);
	buffer_add_number(out, SHN_UNDEF, 2);

	size_t section = out->size;

	buffer_add(out, NULL, SIZE_OF(encoding, Shdr));
	if (extended)
		buffer_set_number(out, section + section_info_offset(encoding),
				  header->segment_count, 4);
}

struct elf_segment elf_segment_parse(struct cursor *cursor)
{
	bool wide = cursor->encoding.word_size == 8;
	struct elf_segment segment = { .type = (uint32_t)cursor_number(cursor, 4) };

	if (wide)
		segment.flags = (uint32_t)cursor_number(cursor, 4);
	segment.offset = cursor_word(cursor);
	segment.address = cursor_word(cursor);
	cursor_word(cursor); /* physical address */
	segment.file_size = cursor_word(cursor);
	segment.memory_size = cursor_word(cursor);
	if (!wide)
		segment.flags = (uint32_t)cursor_number(cursor, 4);
	segment.align = cursor_word(cursor);
	return segment;
}

void elf_segment_write(struct buffer *out, const struct elf_segment *segment)
{
	bool wide = out->encoding.word_size == 8;

	buffer_add_number(out, segment->type, 4);
	if (wide)
		buffer_add_number(out, segment->flags, 4);
	buffer_add_word(out, segment->offset);
	buffer_add_word(out, segment->address);
	buffer_add_word(out, 0); /* physical address */
	buffer_add_word(out, segment->file_size);
	buffer_add_word(out, segment->memory_size);
	if (!wide)
		buffer_add_number(out, segment->flags, 4);
	buffer_add_word(out, segment->align);
}

/* The last note's padding may be missing. */
static void skip_padding(struct cursor *cursor, uint64_t used, size_t align)
{
	cursor_take(cursor, MIN(round_up(used, align) - used, cursor->left.size));
}

bool elf_note_next(struct cursor *cursor, size_t align, struct elf_note *ret)
{
	if (!cursor->left.size)
		return false;

	uint64_t owner_size = cursor_number(cursor, 4), size = cursor_number(cursor, 4);

	align = align == 8 ? 8 : 4;
	ret->type = (uint32_t)cursor_number(cursor, 4);
	ret->owner = cursor_take(cursor, owner_size);
	skip_padding(cursor, NOTE_HEADER_SIZE + owner_size, align);
	ret->contents = cursor_take(cursor, size);
	skip_padding(cursor, size, align);
	return !cursor->overrun;
}

bool elf_note_is_from(const struct elf_note *note, const char *owner)
{
	return bytes_equal(note->owner,
			   (struct bytes){ (const uint8_t *)owner, strlen(owner) + 1 });
}

size_t elf_note_begin(struct buffer *out, const char *owner, uint32_t type)
{
	size_t begun = out->size;

	buffer_add_number(out, strlen(owner) + 1, 4);
	buffer_add_number(out, 0, 4);
	buffer_add_number(out, type, 4);
	buffer_add(out, owner, strlen(owner) + 1);
	buffer_align(out, 4);
	/* Until the note ends, its size field holds where the contents start. */
	buffer_set_number(out, begun + 4, out->size - begun, 4);
	return begun;
}

void elf_note_end(struct buffer *out, size_t begun)
{
	if (!out->measuring) {
		uint64_t header =
			bytes_to_number(out->data + begun + 4, 4, out->encoding.big_endian);

		buffer_set_number(out, begun + 4, out->size - begun - header, 4);
	}
	buffer_align(out, 4);
}
