#include "lib/debuginfo/frame_table.h"

#include <dwarf.h>

#define FORMAT_BITS 0x0f
/* Of what precedes a common entry's instructions, which is read again for each of its users. */
#define HEADER_LIMIT 128
#define SORTED_FORMAT (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define SORTED_ENTRY_SIZE 8

static uint64_t read_encoded(struct cursor *cursor, uint64_t format)
{
	uint64_t unsigned_format = format & FORMAT_BITS & ~(uint64_t)DW_EH_PE_signed;
	unsigned size = unsigned_format ? 1U << (unsigned_format - 1) : cursor->encoding.word_size;

	if (unsigned_format == DW_EH_PE_uleb128)
		return cursor_leb128(cursor, format & DW_EH_PE_signed);
	cursor->overrun |= unsigned_format > DW_EH_PE_udata8;

	uint64_t number = cursor_number(cursor, MIN(size, sizeof(number)));

	return format & DW_EH_PE_signed ? (uint64_t)sign_extend(number, size * 8) : number;
}

/* `here` is where the cursor stands in the address space. */
static uint64_t read_address(struct cursor *cursor, uint64_t format, uint64_t here)
{
	uint64_t base = format & ~(uint64_t)FORMAT_BITS;

	cursor->overrun |= base && base != DW_EH_PE_pcrel;
	return low_bits(read_encoded(cursor, format) + (base ? here : 0),
			cursor->encoding.word_size * 8U);
}

struct record {
	struct cursor contents;
	bool is_common;
	uint64_t common, next; /* offsets in the table */
};

static uint64_t offset_of(const struct frame_table *table, const struct cursor *cursor)
{
	return (uint64_t)(cursor->left.data - table->bytes.data);
}

static bool record_at(const struct frame_table *table, uint64_t offset, struct record *ret)
{
	struct cursor cursor = { table->bytes, table->encoding };

	cursor_take(&cursor, offset);

	uint64_t length = cursor_number(&cursor, 4);
	unsigned id_size = length == UINT32_MAX ? 8 : 4;

	length = id_size == 8 ? cursor_number(&cursor, 8) : length;
	if (length < id_size || length > cursor.left.size)
		return false;

	uint64_t start = offset_of(table, &cursor);

	cursor.left.size = to_size(length);

	uint64_t id = cursor_number(&cursor, id_size);

	*ret = (struct record){ cursor,
				id == (table->is_eh ? 0 : low_bits(UINT64_MAX, id_size * 8)),
				table->is_eh ? start - id : id, start + length };
	return true;
}

static bool read_augmentation(const char *letters, struct cursor *header, struct frame_entry *entry)
{
	entry->has_data = *letters == 'z';

	struct cursor data = { cursor_take(header,
					   entry->has_data ? cursor_leb128(header, false) : 0),
			       header->encoding };

	for (letters += entry->has_data; *letters; letters++) {
		if (*letters == 'R')
			entry->address_format = (uint8_t)cursor_number(&data, 1);
		else if (*letters == 'P') /* the personality routine */
			read_encoded(&data, cursor_number(&data, 1));
		else if (*letters == 'L')
			cursor_take(&data, 1);
		else if (*letters == 'S')
			entry->signal_stub = true;
		else
			return entry->has_data && !data.overrun;
	}
	return !data.overrun;
}

static bool read_common(const struct frame_table *table, uint64_t offset, struct frame_entry *ret)
{
	struct record common;

	if (!record_at(table, offset, &common) || !common.is_common)
		return false;

	struct cursor header = common.contents;

	header.left.size = MIN(header.left.size, HEADER_LIMIT);

	uint64_t version = cursor_number(&header, 1);
	const char *letters = cursor_text(&header);

	/* Version 4 adds the sizes of an address and of a segment's number. */
	if (!letters || (version != 1 && version != 3 && version != 4) ||
	    (version == 4 &&
	     (cursor_number(&header, 1) != table->encoding.word_size || cursor_number(&header, 1))))
		return false;
	*ret = (struct frame_entry){ table->encoding };
	ret->code_factor = cursor_leb128(&header, false);
	ret->data_factor = cursor_leb128(&header, true);
	ret->return_address =
		version == 1 ? cursor_number(&header, 1) : cursor_leb128(&header, false);
	if (!read_augmentation(letters, &header, ret) || header.overrun)
		return false;
	ret->initial = (struct bytes){ header.left.data,
				       to_size(common.next - offset_of(table, &header)) };
	return true;
}

static bool read_entry(const struct frame_table *table, struct record record,
		       struct frame_entry *ret)
{
	struct cursor *cursor = &record.contents;

	if (record.is_common || !read_common(table, record.common, ret))
		return false;
	ret->range.start = read_address(cursor, ret->address_format,
					table->address + offset_of(table, cursor));
	ret->range.end = ret->range.start + read_encoded(cursor, ret->address_format);
	cursor_take(cursor, ret->has_data ? cursor_leb128(cursor, false) : 0);
	ret->instructions = cursor->left;
	return !cursor->overrun;
}

static void index_entries(struct frame_table *table)
{
	struct frame_entry entry;
	struct record record;

	/* Code that the linker dropped is at 0. */
	for (uint64_t at = 0; record_at(table, at, &record); at = record.next)
		if (read_entry(table, record, &entry) && entry.range.start &&
		    entry.range.start < entry.range.end)
			array_add(&table->index, entry.range, .value = at);
	range_index_finish(&table->index);
}

static uint64_t sorted_address(const struct frame_table *table, size_t offset)
{
	uint64_t number =
		bytes_to_number(table->sorted.data + offset, 4, table->encoding.big_endian);

	return low_bits(table->sorted_base + (uint64_t)sign_extend(number, 32),
			table->encoding.word_size * 8U);
}

/* The offset of the only entry that may hold the address; or UINT64_MAX. */
static uint64_t search(const struct frame_table *table, uint64_t address)
{
	const struct range_entry *found = range_index_find(&table->index, address);
	size_t low = 0;

	for (size_t high = table->sorted.size / SORTED_ENTRY_SIZE; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (sorted_address(table, middle * SORTED_ENTRY_SIZE) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		return sorted_address(table, low * SORTED_ENTRY_SIZE - 4) - table->address;
	return found ? found->value : UINT64_MAX;
}

static bool find(const struct frame_table *table, uint64_t address, struct frame_entry *ret)
{
	struct record record;

	return record_at(table, search(table, address), &record) &&
	       read_entry(table, record, ret) && range_has(ret->range, address);
}

/* This needs no section headers, which a file rebuilt from memory lacks. */
static bool open_by_segment(struct frame_table *table, const struct elf_file *file)
{
	GElf_Phdr segment;
	bool writable;

	if (!elf_file_segment(file, PT_GNU_EH_FRAME, &segment))
		return false;

	struct cursor header = { elf_file_at_address(file, segment.p_vaddr, &writable),
				 file->encoding };
	uint64_t version = cursor_number(&header, 1), address_format = cursor_number(&header, 1),
		 count_format = cursor_number(&header, 1),
		 sorted_format = cursor_number(&header, 1);

	table->address = read_address(&header, address_format, segment.p_vaddr + 4);
	if (version != 1 || header.overrun)
		return false;
	table->bytes = elf_file_at_address(file, table->address, &writable);
	table->sorted_base = segment.p_vaddr;
	if (count_format == DW_EH_PE_udata4 && sorted_format == SORTED_FORMAT)
		table->sorted = cursor_take(&header, cursor_number(&header, 4) * SORTED_ENTRY_SIZE);
	return true;
}

bool eh_frame_find(struct frame_table *table, struct elf_file *file, uint64_t address,
		   struct frame_entry *ret)
{
	GElf_Shdr header;

	if (file && !table->opened) {
		*table = (struct frame_table){ true, .is_eh = true, file->encoding };
		if (!open_by_segment(table, file) &&
		    gelf_getshdr(elf_file_find_section(file, ".eh_frame"), &header)) {
			table->bytes = elf_file_section(file, ".eh_frame");
			table->address = header.sh_addr;
		}
		if (!table->sorted.size)
			index_entries(table);
	}
	return find(table, address, ret);
}

bool debug_frame_find(struct frame_table *table, struct elf_file *file, uint64_t address,
		      struct frame_entry *ret)
{
	if (file && !table->opened) {
		*table = (struct frame_table){ true, .encoding = file->encoding,
					       elf_file_section(file, ".debug_frame") };
		index_entries(table);
	}
	return find(table, address, ret);
}
