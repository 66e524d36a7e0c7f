/* A module's ELF symbols, indexed by address and by name. Addresses are those in its file. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/map.h"
#include "lib/debuginfo/elf_file.h"
#include "lib/snapshot/snapshot.h"

struct symbol {
	uint64_t address, size;
	const char *linkage_name;
	uint64_t section_end;
	uint8_t type, binding;
	bool exported; /* the dynamic linker sees it */
};

struct symbol_table {
	ARRAY(struct symbol) symbols; /* by address; the best-known alias first */
	range_index by_address;
	struct map by_name;
};

/* `files` may hold NULLs. If `near` is known, the table is good only for that address. */
void symbol_table_read(struct symbol_table *table, struct elf_file *const *files, size_t count,
		       struct maybe near, struct arena *arena);
void symbol_table_free(struct symbol_table *table);
const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address);
const struct symbol *symbol_named(struct symbol_table *table, const char *linkage_name);
/* One symbol that the file defines, without building a table. */
bool elf_file_find_symbol(const struct elf_file *file, const char *name, bool only_exported,
			  GElf_Sym *ret);

/* The name itself, if it is not a mangled one. */
const char *demangle(struct arena *arena, const char *name, bool with_parameters);
