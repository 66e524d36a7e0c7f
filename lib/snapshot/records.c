#include "lib/snapshot/records.h"

static void write_field(struct buffer *out, const struct field *field, const void *member)
{
	if (field->kind == FIELD_NUMBER) {
		buffer_add_number(out, *(const uint64_t *)member, 8);
	} else if (field->kind == FIELD_MAYBE) {
		const struct maybe *number = member;

		buffer_add_number(out, number->known, 1);
		buffer_add_number(out, number->value, 8);
	} else {
		const char *text = *(const char *const *)member;

		buffer_add_number(out, text != NULL, 1);
		if (text)
			buffer_add(out, text, strlen(text) + 1);
	}
}

static void read_field(struct cursor *cursor, const struct field *field, void *member)
{
	if (field->kind == FIELD_NUMBER) {
		*(uint64_t *)member = cursor_number(cursor, 8);
	} else if (field->kind == FIELD_MAYBE) {
		struct maybe *number = member;

		number->known = cursor_number(cursor, 1);
		number->value = cursor_number(cursor, 8);
		number->known &= !cursor->overrun;
	} else {
		*(const char **)member = cursor_number(cursor, 1) ? cursor_text(cursor) : NULL;
	}
}

void records_write(struct buffer *out, uint32_t type, const struct field *fields, const void *items,
		   size_t count, size_t item_size)
{
	size_t note = elf_note_begin(out, OWN_NOTE_OWNER, type);

	for (size_t i = 0; i < count; i++) {
		size_t start = out->size;

		buffer_add_number(out, 0, 4);
		for (const struct field *field = fields; field->kind; field++)
			write_field(out, field,
				    (const char *)items + i * item_size + field->offset);
		buffer_set_number(out, start, out->size - start - 4, 4);
	}
	elf_note_end(out, note);
}

uint64_t records_count(const struct elf_note *note, struct encoding encoding)
{
	struct cursor cursor = { note->contents, encoding };
	uint64_t count = 0;

	while (cursor_take(&cursor, cursor_number(&cursor, 4)).size)
		count++;
	return count;
}

bool record_read(struct cursor *cursor, const struct field *fields, void *item)
{
	if (!cursor->left.size)
		return false;

	struct cursor record = { cursor_take(cursor, cursor_number(cursor, 4)), cursor->encoding };

	cursor->overrun |= !record.left.size;
	for (const struct field *field = fields; field->kind && record.left.size; field++)
		read_field(&record, field, (char *)item + field->offset);
	cursor->overrun |= record.overrun;
	return !cursor->overrun;
}
