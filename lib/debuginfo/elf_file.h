/* An open ELF program, library or debug file. */
#pragma once

#include "lib/snapshot/memory.h"

#include <elfutils/libdw.h>
#include <gelf.h>

#define SHARED_DWARF_LINK ".gnu_debugaltlink"

struct elf_file {
	Elf *elf;
	char *path;
	bool on_disk; /* it is a file of its own */
	int fd;	      /* of that, while descriptors are plentiful; or -1 */
	struct encoding encoding;
	uint16_t machine;
	ARRAY(void *) buffers;
	struct extent origin; /* if it lies inside another file */
	struct bytes mapping;
	uint64_t unpacked_size; /* of its sections so far */
	Dwarf *dwarf;
	bool dwarf_tried;
	const char *damage; /* why some of its debug info is unusable */
};

/* NULL if there is no ELF file there. */
struct elf_file *elf_file_open(const char *path);
/* Takes over `fd`, which may be -1. It never opens `path`. */
struct elf_file *elf_file_from_descriptor(const char *path, int fd, uint64_t size);
/* Takes over `data`, which came from malloc. */
struct elf_file *elf_file_from_memory(const char *path, void *data, size_t size);
/* A file that lies inside another. */
struct elf_file *elf_file_from_source(const char *path, const struct source *source,
				      uint64_t offset, uint64_t size);
void elf_file_close(struct elf_file *file);

/* A new descriptor for one that is `on_disk`; or -1. */
int elf_file_descriptor(const struct elf_file *file);
struct bytes elf_file_bytes(const struct elf_file *file);
struct bytes elf_file_build_id(const struct elf_file *file);
/* NULL if it is absent, or has no contents in this file. */
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name);
/* Unpacked, if it is compressed. */
struct bytes elf_file_section(struct elf_file *file, const char *name);
/* The first segment of a type. */
bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *ret);
/* What the file gives a read-only or unchanged `address`, to the end of its segment. */
struct bytes elf_file_at_address(const struct elf_file *file, uint64_t address, bool *writable);

bool elf_file_has_dwarf(const struct elf_file *file);
bool elf_file_links_shared_dwarf(const struct elf_file *file);
/* NULL if it has none. Location lists are left packed, for elf_file_section. */
Dwarf *elf_file_dwarf(struct elf_file *file);
