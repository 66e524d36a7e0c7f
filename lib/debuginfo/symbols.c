#include "lib/debuginfo/symbols.h"

#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* A label without a size names no more code than this. */
#define LABEL_REACH (64 * KIB)
/* A name may repeat its earlier parts, and so double with every few letters. */
#define DEMANGLED_LIMIT (256 * KIB)

/* Walks every symbol table of a file. Start with only the first three members set. */
struct symbol_walk {
	const struct elf_file *file;
	bool only_exported;
	const char *wanted; /* if set, tables that cannot have this name are skipped */
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;
	int next;
};

static bool lacks_wanted_name(const struct symbol_walk *walk)
{
	Elf_Scn *section = walk->wanted ? elf_getscn(walk->file->elf, walk->header.sh_link) : NULL;
	const Elf_Data *names = section ? elf_getdata(section, NULL) : NULL;

	return names && names->d_buf && names->d_type == ELF_T_BYTE &&
	       !memmem(names->d_buf, names->d_size, walk->wanted, strlen(walk->wanted) + 1);
}

static const char *next_symbol(struct symbol_walk *walk, GElf_Sym *ret)
{
	Elf *elf = walk->file->elf;

	for (;;) {
		while (walk->data && gelf_getsym(walk->data, walk->next++, ret)) {
			const char *name =
				ret->st_shndx == SHN_UNDEF || ret->st_shndx == SHN_ABS
					? NULL
					: elf_strptr(elf, walk->header.sh_link, ret->st_name);

			if (name && *name)
				return name;
		}
		if (!(walk->section = elf_nextscn(elf, walk->section)))
			return NULL;

		bool is_table = gelf_getshdr(walk->section, &walk->header) &&
				((walk->header.sh_type == SHT_SYMTAB && !walk->only_exported) ||
				 walk->header.sh_type == SHT_DYNSYM);

		walk->data = is_table && !lacks_wanted_name(walk) ? elf_getdata(walk->section, NULL)
								  : NULL;
		walk->next = 0;
	}
}

bool elf_file_find_symbol(const struct elf_file *file, const char *name, bool only_exported,
			  GElf_Sym *ret)
{
	struct symbol_walk walk = { file, only_exported, name };

	for (const char *found; file && (found = next_symbol(&walk, ret));)
		if (!strcmp(found, name))
			return true;
	return false;
}

static bool is_wanted(const char *name, const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	/* $x, $d and the like mark kinds of code on ARM and RISC-V; .L starts a local label. */
	if (type == STT_NOTYPE)
		return *name != '$' && !text_starts_with(name, ".L");
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT || type == STT_TLS;
}

/* NULL for one that names no address. A CPU's are left as they are. */
static const char *gpu_symbol_name(const struct elf_file *file, const char *name,
				   const GElf_Sym *symbol)
{
	/* _entry covers all of a kernel but its first instructions. */
	if (file->machine == EM_INTELGT)
		return text_equal(name, "_entry") ? NULL : name;
	if (file->machine != EM_CUDA)
		return name;

	/* Each kernel has its own copy of a function that it calls: $kernel$function. */
	const char *second = *name == '$' ? strchr(name + 1, '$') : NULL;

	/* What the driver has not loaded, and shared variables, have only offsets. */
	return symbol->st_value <= UINT32_MAX ? NULL : second ? second + 1 : name;
}

static bool can_bear_on(const GElf_Sym *symbol, uint64_t address)
{
	/* The 1 is for the Thumb bit. */
	return symbol->st_value <= address + 1 &&
	       address + 1 - symbol->st_value <= symbol->st_size + LABEL_REACH;
}

static void add_file(struct symbol_table *table, const struct elf_file *file, struct maybe near,
		     struct arena *arena)
{
	struct symbol_walk walk = { file };
	GElf_Ehdr header;
	GElf_Shdr section;
	GElf_Sym raw;

	/* GCC's own Epiphany port puts an underscore before every name; the SDK's later ones do
	 * not. */
	bool is_prefixed =
		file->machine == EM_EPIPHANY && elf_file_find_symbol(file, "_main", false, &raw);

	gelf_getehdr(file->elf, &header);
	for (const char *name; (name = next_symbol(&walk, &raw));) {
		if ((near.known && header.e_type != ET_REL && !can_bear_on(&raw, near.value)) ||
		    !is_wanted(name, &raw) ||
		    !gelf_getshdr(elf_getscn(file->elf, raw.st_shndx), &section) ||
		    !(section.sh_flags & SHF_ALLOC))
			continue;

		if (!(name = gpu_symbol_name(file, name, &raw)))
			continue;

		name += is_prefixed && *name == '_' && name[1];

		const char *version = strchr(name, '@');
		struct symbol *symbol = array_add(
			&table->symbols,
			raw.st_value + (header.e_type == ET_REL ? section.sh_addr : 0), raw.st_size,
			version ? arena_copy(arena, name, (size_t)(version - name)) : name,
			.type = GELF_ST_TYPE(raw.st_info), .binding = GELF_ST_BIND(raw.st_info),
			.exported = walk.header.sh_type == SHT_DYNSYM);

		if (header.e_machine == EM_ARM && symbol->type == STT_FUNC)
			symbol->address &= ~UINT64_C(1);
		/* A label without a size ends at the next one, but only a full table lists that. */
		if (walk.header.sh_type == SHT_SYMTAB && section.sh_flags & SHF_EXECINSTR)
			symbol->section_end = MIN(section.sh_addr + section.sh_size,
						  symbol->address + LABEL_REACH);
	}
}

static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;

	return COMPARE(left->address, right->address) ?: COMPARE(!left->size, !right->size) ?:
		COMPARE(left->binding == STB_LOCAL, right->binding == STB_LOCAL) ?:
		COMPARE(strspn(left->linkage_name, "_"), strspn(right->linkage_name, "_")) ?:
		COMPARE(left->binding, right->binding) ?: strcmp(left->linkage_name, right->linkage_name);
}

static void remove_repeats(struct symbol_table *table)
{
	size_t kept = 0;

	array_each(symbol, &table->symbols)
		if (!kept || compare_symbols(symbol, &table->symbols.items[kept - 1]))
			table->symbols.items[kept++] = *symbol;
		else
			table->symbols.items[kept - 1].exported |= symbol->exported;
	table->symbols.count = kept;
}

static void index_addresses(struct symbol_table *table)
{
	const struct symbol *symbols = table->symbols.items;
	uint64_t sized_until = 0;

	for (size_t i = 0, next = 0; i < table->symbols.count; i++) {
		const struct symbol *symbol = &symbols[i];
		uint64_t end = symbol->address + symbol->size;

		if (symbol->type == STT_TLS)
			continue;
		while (next < table->symbols.count && symbols[next].address <= symbol->address)
			next++;
		if (symbol->size)
			sized_until = MAX(sized_until, end);
		else if (symbol->address >= sized_until)
			end = MIN(symbol->section_end,
				  next < table->symbols.count ? symbols[next].address : UINT64_MAX);
		if (end > symbol->address)
			array_add(&table->by_address, { symbol->address, end }, .value = i);
	}
	range_index_finish(&table->by_address);
}

void symbol_table_read(struct symbol_table *table, struct elf_file *const *files, size_t count,
		       struct maybe near, struct arena *arena)
{
	for (size_t i = 0; i < count; i++)
		if (files[i])
			add_file(table, files[i], near, arena);
	array_sort(&table->symbols, compare_symbols);
	remove_repeats(table);
	index_addresses(table);
}

void symbol_table_free(struct symbol_table *table)
{
	array_free(&table->symbols);
	array_free(&table->by_address);
	map_free(&table->by_name, NULL);
}

const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address)
{
	const struct range_entry *entry = range_index_find(&table->by_address, address);

	return entry ? &table->symbols.items[entry->value] : NULL;
}

const struct symbol *symbol_named(struct symbol_table *table, const char *linkage_name)
{
	if (!table->by_name.count) {
		array_each(symbol, &table->symbols) {
			uint64_t key = hash_text(0, symbol->linkage_name);

			if (symbol->binding != STB_LOCAL || !map_get(&table->by_name, key))
				map_put(&table->by_name, key, symbol);
		}
	}

	const struct symbol *found = map_get(&table->by_name, hash_text(0, linkage_name));

	return found && text_equal(found->linkage_name, linkage_name) ? found : NULL;
}

struct demangling {
	struct buffer text;
	jmp_buf too_long;
};

static void add_demangled(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;

	buffer_add(&demangling->text, piece, size);
	if (demangling->text.size > DEMANGLED_LIMIT)
		longjmp(demangling->too_long, 1);
}

static bool demangle_into(struct demangling *demangling, const char *name, int options)
{
	if (setjmp(demangling->too_long))
		return false;
	if (rust_demangle_callback(name, options, add_demangled, demangling))
		return true;
	demangling->text.size = 0;
	return cplus_demangle_v3_callback(name, options, add_demangled, demangling);
}

const char *demangle(struct arena *arena, const char *name, bool with_parameters)
{
	if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R"))
		return name;

	struct demangling demangling = { 0 };

	if (demangle_into(&demangling, name, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0)))
		name = arena_text(arena, buffer_text(&demangling.text));
	buffer_free(&demangling.text);
	return name;
}
