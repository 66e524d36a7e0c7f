/* Finds the files that belong to a snapshot. A file is used only if it is the right build. */
#pragma once

#include "lib/debuginfo/elf_file.h"
#include "lib/snapshot/snapshot.h"

/* Of a module that has neither a build id nor a checksum. */
#define COMPARED_HEADER_SIZE 1024

struct search_paths {
	const char *executable; /* instead of the one that the snapshot names */
	const char *sysroot;
	ARRAY(const char *) debug_directories, source_directories;
	bool debuginfod;
	bool without_dwarf; /* for a quick look, by symbols and unwind tables alone */
};

/* Looks in the snapshot itself, then on disk. */
struct finder {
	const struct search_paths *paths;
	const struct snapshot *snapshot;
	const struct space *space;
};

struct found_module {
	struct elf_file *file; /* NULL if there is none that fits */
	bool verified;	       /* by build id or checksum */
	char *rejected;	       /* the path of a file that is another build, to free */
};

struct found_module finder_module(const struct finder *finder, const struct module *module);
/* The separate file with a module's DWARF. `main` may be NULL. */
struct elf_file *finder_debug_file(const struct finder *finder, const struct module *module,
				   const struct elf_file *main);
/* The first place on the snapshot's machine where that is sought, to free; or NULL. */
char *finder_debug_path(const struct module *module, const struct elf_file *main,
			struct bytes build_id);
/* The file that dwz moved shared DWARF to. */
struct elf_file *finder_shared_dwarf(const struct finder *finder, const struct elf_file *user,
				     const char *name, struct bytes build_id);
/* The .dwo file that the compiler put at `path`; it may have moved along with `user`. */
struct elf_file *finder_split_dwarf(const struct finder *finder, const struct elf_file *user,
				    const char *path, uint64_t unit_id);
/* The first file at `path` in the snapshot, under the sysroot or on this machine. */
struct elf_file *finder_plain(const struct finder *finder, const char *path);
