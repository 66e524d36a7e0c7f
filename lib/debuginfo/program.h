/* An address space together with the files of its modules. */
#pragma once

#include "lib/debuginfo/arch.h"
#include "lib/debuginfo/places.h"

/* The images of all snapshots, so that each build is read once. */
struct catalog {
	struct search_paths paths;
	struct map by_build, by_origin;
	ARRAY(struct image *) images;
	struct cached_page *cache; /* one for all programs, since a job has thousands */
};

struct loaded_module {
	struct module module;
	bool sought, verified;
	struct image *image;	 /* NULL if no file fits */
	uint64_t bias;		 /* from the file's addresses to the process's */
	const char *rejected;	 /* a file that is another build */
	struct maybe link_entry; /* its address in the dynamic linker's list */
};

#define CACHED_PAGE_SIZE (4 * KIB)
#define CACHED_PAGES 32

struct tls_fields;

struct cached_page {
	const struct program *program; /* NULL if the slot is free */
	uint64_t address;
	size_t size;
	uint8_t bytes[CACHED_PAGE_SIZE];
};

struct program {
	struct catalog *catalog;
	struct snapshot *snapshot;
	const struct device *device;
	const struct space *space;
	const struct arch *arch; /* NULL if it is not one that we know */
	ARRAY(struct loaded_module *) modules;
	range_index module_index;
	bool generated_sought;
	size_t deep_frames; /* see unwind.h */
	struct tls_fields *tls_fields;
	struct map routines; /* see lib/code/routine.h */
	range_list *reads;   /* if set, collects the memory that is asked for */
	struct arena arena;
};

/* NULL on a CPU. */
static inline const struct dialect *program_dialect(const struct program *program)
{
	return program->arch ? program->arch->dialect : NULL;
}

void catalog_free(struct catalog *catalog);
/* For before its snapshots are destroyed. Keeps the images that later ones can use. */
void catalog_detach(struct catalog *catalog);

struct program *program_create(struct catalog *catalog, struct snapshot *snapshot,
			       const struct device *device, const struct space *space);
void program_destroy(struct program *program);

/* `ranges` are where its code and data lie. */
struct loaded_module *program_add_module(struct program *program, const struct module *module,
					 const struct range *ranges, size_t count);
/* Makes `modules` complete, by adding those that were made at run time. */
void program_find_all_modules(struct program *program);
struct loaded_module *program_module_at(struct program *program, uint64_t address);
struct loaded_module *program_main_module(struct program *program);
/* Finds its file on first use. `module` may be NULL. */
struct image *program_image(struct program *program, struct loaded_module *module);

struct places *program_places_at(struct program *program, uint64_t address);
/* Where a module has a symbol; 0 if it has none. Private ones count unless `only_exported`. */
uint64_t program_symbol_in(struct program *program, struct loaded_module *module, const char *name,
			   bool only_exported);
/* The symbol that holds the address, or NULL. Its own address is the file's: see `bias`. */
const struct symbol *program_symbol_at(struct program *program, uint64_t address,
				       struct loaded_module **module);
/* Its mangled name alone, which for a few addresses is quicker; or NULL. */
const char *program_symbol_name(struct program *program, uint64_t address);
/* "name" or "name+0x10"; or NULL. To free. */
char *program_describe_address(struct program *program, uint64_t address);

/* From the snapshot, or where memory must equal a module's file, from that. Returns the count. */
size_t program_read(struct program *program, uint64_t address, void *data, size_t size);
/* For memory that is still changing. */
void program_forget_memory(struct program *program);
struct maybe program_read_number(struct program *program, uint64_t address, size_t size);
struct maybe program_read_word(struct program *program, uint64_t address);
/* Appends up to `limit` bytes before a NUL. Returns whether the NUL was reached. */
bool program_read_text(struct program *program, uint64_t address, size_t limit, struct buffer *out);
