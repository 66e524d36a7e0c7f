/* The layout of an address space: mappings, modules and symbols. */
#include "analyze/table.h"

static struct rows list_mappings(const struct part *part)
{
	return ROWS_OF(&part->program->space->mappings);
}

static const char *permissions(struct row *row, uint64_t flags)
{
	const char *sharing = !(flags & MAPPING_SHARING_KNOWN) ? "?"
			      : flags & MAPPING_SHARED	       ? "s"
							       : "p";

	if (!(flags & MAPPING_ACCESS_KNOWN))
		return "????";
	return arena_format(&row->scratch, "%c%c%c%s", flags & MAPPING_READ ? 'r' : '-',
			    flags & MAPPING_WRITE ? 'w' : '-', flags & MAPPING_EXECUTE ? 'x' : '-',
			    sharing);
}

static struct cell mapping_cell(struct row *row, int column)
{
	const struct mapping *mapping = row->item;
	uint64_t size = range_size(mapping->range);

	switch (column) {
	case mappings_start:
		return cell_bits(mapping->range.start);
	case mappings_end:
		return cell_bits(mapping->range.end);
	case mappings_size:
		return cell_bits(size);
	case mappings_permissions:
		return cell_text(permissions(row, mapping->flags));
	case mappings_path:
		return cell_text(mapping->path);
	case mappings_file_offset:
		return cell_maybe(
			(struct maybe){ mapping->file_offset, mapping_has_file(mapping) });
	case mappings_deleted:
		return cell_integer((mapping->flags & MAPPING_DELETED) != 0);
	default: {
		uint64_t captured =
			memory_known_size(&row->part->program->space->memory, mapping->range);

		return column == mappings_captured_bytes
			       ? cell_bits(captured)
			       : cell_text(captured < size ? mapping->omitted : NULL);
	}
	}
}

const struct table mappings_table = { &mappings_schema, PER_PROGRAM,  500,
				      list_mappings,	mapping_cell, .is_of_ranges = true };

static const char *module_status(const struct loaded_module *module, struct image *image)
{
	if (!image)
		return module->rejected ? "mismatch" : "missing";
	if (!module->verified || image_dwarf_file(image))
		return module->verified ? "ok" : "unverified";
	return image->main->machine == EM_CUDA && elf_file_find_section(image->main, ".debug_line")
		       ? "lines-only"
		       : "no-debug-info";
}

static struct cell module_file_cell(const struct part *part, int column)
{
	struct image *image = program_image(part->program, part->module);

	if (column == modules_status)
		return cell_text(module_status(part->module, image));

	const struct elf_file *file = !image		       ? NULL
				      : column == modules_file ? image->main
							       : image_dwarf_file(image);

	return cell_text(file ? file->path : NULL);
}

static struct cell module_cell(struct row *row, int column)
{
	const struct module *module = &row->part->module->module;
	const struct kept_file *kept;

	switch (column) {
	case modules_path:
		return cell_text(module->path);
	case modules_start:
		return cell_bits(module->range.start);
	case modules_end:
		return cell_bits(module->range.end);
	case modules_build_id:
		return module->build_id.size
			       ? cell_text(
					 arena_adopt(&row->scratch, bytes_to_hex(module->build_id)))
			       : NULL_CELL;
	case modules_embedded:
		kept = space_kept_file(row->part->program->space, module);
		return cell_integer((kept && kept->size) ||
				    row->part->program->space->images.count);
	default:
		return module_file_cell(row->part, column);
	}
}

static struct rows list_module(const struct part *part)
{
	return (struct rows){ part, !part->program->space->repeats };
}

const struct table modules_table = { &modules_schema, PER_MODULE, 1, list_module, module_cell };

static struct rows list_symbols(const struct part *part)
{
	struct image *image = program_image(part->program, part->module);

	return image && !part->program->space->repeats ? ROWS_OF(&image_symbols(image)->symbols)
						       : (struct rows){ 0 };
}

static const char *symbol_kind(uint8_t type)
{
	return type == STT_OBJECT   ? "object"
	       : type == STT_TLS    ? "thread-local"
	       : type == STT_NOTYPE ? "label"
				    : "function";
}

static struct cell symbol_cell(struct row *row, int column)
{
	const struct symbol *symbol = row->item;

	switch (column) {
	case symbols_name:
	case symbols_signature:
		return cell_text(
			demangle(&row->scratch, symbol->linkage_name, column == symbols_signature));
	case symbols_linkage_name:
		return cell_text(symbol->linkage_name);
	case symbols_address:
		return cell_maybe((struct maybe){ symbol->address + row->part->module->bias,
						  symbol->type != STT_TLS });
	case symbols_size:
		return cell_nonzero(symbol->size);
	case symbols_kind:
		return cell_text(symbol_kind(symbol->type));
	default:
		return cell_text(symbol->binding == STB_LOCAL  ? "local"
				 : symbol->binding == STB_WEAK ? "weak"
							       : "global");
	}
}

const struct table symbols_table = { &symbols_schema, PER_MODULE, 3000, list_symbols, symbol_cell };
