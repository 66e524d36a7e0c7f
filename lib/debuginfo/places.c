#include "lib/debuginfo/places.h"

#include "lib/base/text.h"
#include "lib/debuginfo/intel.h"
#include "lib/debuginfo/line_program.h"

#define PROLOGUE_ROWS 8

struct places unknown_places = { .count = 1, .items = &(struct place){ 0 } };

static const char *absolute_path(struct unit *unit, const char *name)
{
	if (!name || *name == '/')
		return name;

	const char *path = map_get(&unit->paths, (uintptr_t)name);
	Dwarf_Attribute attribute;

	if (path)
		return path;

	const char *directory =
		dwarf_formstring(dwarf_attr(&unit->skeleton, DW_AT_comp_dir, &attribute));

	path = text_starts_with(directory, "/")
		       ? arena_format(&unit->image->arena, "%s/%s", directory,
				      name + (text_starts_with(name, "./") ? 2 : 0))
		       : name;
	map_put(&unit->paths, (uintptr_t)name, (void *)path);
	return path;
}

static const char *numbered_file(struct unit *unit, Dwarf_Die *root, struct maybe number)
{
	Dwarf_Files *files;
	size_t count;

	if (!number.known || dwarf_getsrcfiles(root, &files, &count) || number.value >= count)
		return NULL;
	return absolute_path(unit, dwarf_filesrc(files, to_size(number.value), NULL, NULL));
}

const char *unit_declaration_file(struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die root;

	/* dwarf_decl_file refuses DWARF 5's file 0, and aborts on some damage. */
	if (!dwarf_attr_integrate(die, DW_AT_decl_file, &attribute) ||
	    !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL))
		return NULL;
	return numbered_file(unit, root.cu == unit_root(unit)->cu ? &unit->skeleton : &root,
			     die_number(die, DW_AT_decl_file));
}

static void set_line(struct unit *unit, uint64_t address, struct place *place)
{
	/* libdw sorts the lines of dropped code in among the real ones, which spoils both. */
	Dwarf_Line *row =
		address < unit->dropped_until ? NULL : dwarf_getsrc_die(&unit->skeleton, address);
	int line = 0;

	if (row && !dwarf_lineno(row, &line)) {
		place->file = absolute_path(unit, dwarf_linesrc(row, NULL, NULL));
		place->line = (uint32_t)line;
	}
}

/* Adds the inlined calls that hold the address, outermost first. */
static bool find_inlined(Dwarf_Die *parent, uint64_t address, die_list *chain, unsigned depth,
			 uintptr_t *reached)
{
	die_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		bool is_call = tag == DW_TAG_inlined_subroutine;

		if ((!is_call && tag != DW_TAG_lexical_block) || depth > DIE_DEPTH_LIMIT ||
		    !die_is_new(&child, reached))
			continue;
		if (dwarf_haspc(&child, address) > 0) {
			if (is_call)
				array_push(chain, child);
			find_inlined(&child, address, chain, depth + 1, reached);
			return true;
		}
		if (!is_call && !dwarf_hasattr(&child, DW_AT_low_pc) &&
		    !dwarf_hasattr(&child, DW_AT_ranges) &&
		    find_inlined(&child, address, chain, depth + 1, reached))
			return true;
	}
	return false;
}

static const char *function_name(struct unit *unit, Dwarf_Die *die)
{
	struct image *image = unit->image;
	const char *linkage_name = die_linkage_name(die);
	const char *demangled = demangle(&image->arena, linkage_name, false);

	if (demangled != linkage_name)
		return demangled;
	return unit_is_cplusplus(unit) ? die_qualified_name(image, die) : die_text(die, DW_AT_name);
}

/*
 * At -O2, older Intel GPU compilers start a function inside the one before it. Their symbols are
 * right. A subroutine has none, but must follow the end of the function whose symbol covers it.
 */
static bool is_misplaced(struct image *image, Dwarf_Die *function, uint64_t address)
{
	Dwarf_Addr entry;
	bool writable;

	if (image_headers(image)->machine != EM_INTELGT || dwarf_entrypc(function, &entry))
		return false;

	const struct symbol *symbol = symbol_at(image_symbols(image), address);

	if (symbol != symbol_at(image_symbols(image), entry))
		return true;
	if (!symbol || symbol->address == entry)
		return false;

	struct bytes before = elf_file_at_address(image_headers(image), symbol->address, &writable);

	before.size = to_size(MIN(before.size, entry - symbol->address));
	return !intel_code_has_exit(before);
}

static void describe(struct image *image, uint64_t address, struct places *places)
{
	struct unit *unit = image_unit_at(image, address);
	Dwarf_Die *function = unit ? unit_function_at(unit, address) : NULL;
	AUTO_ARRAY die_list chain = { 0 };

	if (function && is_misplaced(image, function, address)) {
		unit = NULL;
		function = NULL;
	}
	places->unit = unit;

	if (function) {
		array_push(&chain, *function);
		find_inlined(function, address, &chain, 0, &(uintptr_t){ 0 });
	}
	places->count = MAX(chain.count, 1);
	places->items = arena_alloc(&image->arena, places->count * sizeof(*places->items));
	if (unit)
		set_line(unit, address, places->items);
	else if (image_headers(image)->machine == EM_CUDA)
		line_program_describe(image, address, places);
	for (size_t i = 0; i < chain.count; i++) {
		struct place *place = &places->items[i];

		place->scope = chain.items[chain.count - 1 - i];
		place->function = function_name(unit, &place->scope);
		place->inlined = i + 1 < chain.count;
		if (place->inlined) {
			place[1].file = numbered_file(unit, &unit->skeleton,
						      die_number(&place->scope, DW_AT_call_file));
			place[1].line = (uint32_t)die_number(&place->scope, DW_AT_call_line).value;
		}
	}

	struct place *outermost = &places->items[places->count - 1];

	/* An assembler describes each alias of a function; the symbols say which is best known. */
	if (!outermost->function ||
	    (unit && dwarf_srclang(unit_root(unit)) == DW_LANG_Mips_Assembler))
		outermost->function =
			demangle(&image->arena, image_symbol_name(image, address), false)
				?: outermost->function;
}

struct places *image_places_at(struct image *image, uint64_t address)
{
	struct places *places = map_get(&image->places, address);

	if (!places) {
		places = arena_alloc(&image->arena, sizeof(*places));
		describe(image, address, places);
		map_put(&image->places, address, places);
	}
	return places;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = UINT64_MAX;

	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

static size_t first_row_of(Dwarf_Lines *rows, size_t count, uint64_t entry)
{
	size_t low = 0;
	bool ends_previous;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (row_address(rows, middle) < entry)
			low = middle + 1;
		else
			count = middle;
	}
	while (!dwarf_lineendsequence(dwarf_onesrcline(rows, low), &ends_previous) && ends_previous)
		low++;
	return low;
}

/* clang marks the row where the prologue ends. With GCC it is the function's second row. */
bool places_in_prologue(const struct places *places, uint64_t address)
{
	Dwarf_Die function = places->items[places->count - 1].scope;
	Dwarf_Lines *rows;
	Dwarf_Addr entry;
	size_t count;

	if (!function.addr || dwarf_entrypc(&function, &entry) || address < entry ||
	    dwarf_getsrclines(&places->unit->skeleton, &rows, &count))
		return false;

	size_t first = first_row_of(rows, count, entry);
	bool marked = false;

	for (size_t i = first;
	     i < first + PROLOGUE_ROWS && dwarf_haspc(&function, row_address(rows, i)) > 0; i++)
		if (!dwarf_lineprologueend(dwarf_onesrcline(rows, i), &marked) && marked)
			return address < row_address(rows, i);
	return address < row_address(rows, first + 1) &&
	       dwarf_haspc(&function, row_address(rows, first + 1)) > 0;
}

void places_first_line(const struct places *places, uint64_t entry, const char **file,
		       uint32_t *line)
{
	Dwarf_Lines *rows;
	size_t count;
	int number;

	if (dwarf_getsrclines(&places->unit->skeleton, &rows, &count))
		return;

	size_t first = first_row_of(rows, count, entry);

	if (row_address(rows, first) == entry &&
	    !dwarf_lineno(dwarf_onesrcline(rows, first), &number)) {
		*file = absolute_path(places->unit,
				      dwarf_linesrc(dwarf_onesrcline(rows, first), NULL, NULL));
		*line = (uint32_t)number;
	}
}
