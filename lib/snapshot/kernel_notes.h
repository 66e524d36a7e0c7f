/* The notes that Linux puts in a core file. */
#pragma once

#include "lib/snapshot/elf_format.h"
#include "lib/snapshot/snapshot.h"

void kernel_notes_write(struct buffer *out, const struct snapshot *snapshot);

/* How many mappings it lists, if it is the note that does. */
uint64_t kernel_note_mapping_count(const struct elf_note *note, struct encoding encoding);
/* Adds what a note says. Its bytes must outlive the snapshot. False if it is malformed. */
bool kernel_note_read(struct snapshot *snapshot, const struct elf_note *note);
