/* Structs as records in our own notes. docs/file-format.md specifies the encoding. */
#pragma once

#include "lib/snapshot/elf_format.h"
#include "lib/snapshot/snapshot.h"

#define OWN_NOTE_OWNER "PCAP"

/* One list of fields drives both the writer and the reader. New fields go at the end. */
struct field {
	enum { FIELD_END, FIELD_NUMBER, FIELD_MAYBE, FIELD_TEXT } kind;
	size_t offset;
};

/* clang-format off */
#define FIELD(type, member) {                                                                      \
	_Generic(((struct type *)0)->member,                                                       \
		 uint64_t: FIELD_NUMBER, struct maybe: FIELD_MAYBE, const char *: FIELD_TEXT),     \
	offsetof(struct type, member) }

/* clang-format on */

extern const struct field problem_fields[];

/* One note, with a record for each item. */
void records_write(struct buffer *out, uint32_t type, const struct field *fields, const void *items,
		   size_t count, size_t item_size);
uint64_t records_count(const struct elf_note *note, struct encoding encoding);
/* Fields that an older record lacks keep their values; those of a newer one are skipped. */
bool record_read(struct cursor *cursor, const struct field *fields, void *item);

#define WRITE_ALL(out, type, fields, array)                                                        \
	records_write(out, type, fields, (array)->items, (array)->count, sizeof(*(array)->items))

#define READ_ALL(cursor, fields, array)                                                            \
	for (typeof(*(array)->items) item = { 0 }; record_read(cursor, fields, &item);             \
	     item = (typeof(item)){ 0 })                                                           \
	array_push(array, item)
