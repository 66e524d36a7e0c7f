/* The notes that pcap adds to a core file. docs/file-format.md specifies them. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/elf_format.h"
#include "lib/snapshot/snapshot.h"

/* What the notes say about the file that holds them. */
struct file_facts {
	uint64_t version; /* 0 in a core that pcap did not write */
	uint64_t size;
	bool threads_listed;
};

void own_notes_write(struct buffer *out, const struct snapshot *snapshot, uint64_t file_size);

/* Adds what a note says, after the kernel's notes. Its bytes must outlive the snapshot. */
struct error *own_note_read(struct snapshot *snapshot, const struct elf_note *note,
			    struct file_facts *facts);
bool own_note_lists_threads(const struct elf_note *note);
bool own_notes_too_new(const struct file_facts *facts);
