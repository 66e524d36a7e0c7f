#include "capture/intel/kernel_code.h"

#include "lib/base/text.h"
#include "lib/debuginfo/elf_file.h"
#include "lib/debuginfo/intel.h"

#include <yaml.h>

#define TEXT_PREFIX ".text."
/* Holds the functions that kernels call by address. */
#define SHARED_CODE "Intel_Symbol_Table_Void_Program"

static void index_image(struct kernel_codes *codes, Elf *elf, size_t image)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !header.sh_addr || !header.sh_size)
			continue;

		const char *name = elf_strptr(elf, names, header.sh_name);
		uint64_t start = intel_canonical(header.sh_addr);

		if (!text_starts_with(name, ".text"))
			array_add(&codes->data, start, start + header.sh_size);
		else
			array_add(&codes->codes, { start, start + header.sh_size },
				  text_starts_with(name, TEXT_PREFIX)
					  ? arena_text(&codes->arena, name + strlen(TEXT_PREFIX))
					  : NULL,
				  image);
	}
}

void kernel_codes_index(struct kernel_codes *codes, const struct space *space)
{
	array_each(image, &space->images) {
		struct elf_file *file = elf_file_from_source(image->path, image->source,
							     image->offset, image->size);

		if (file) {
			index_image(codes, file->elf, codes->images.count);
			array_add(&codes->images, file);
		}
	}
	array_sort(&codes->codes, range_compare);
}

static const char *scalar(const yaml_node_t *node)
{
	return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value
						      : NULL;
}

/* These take NULL, and give NULL for what is absent or of another kind. */
static yaml_node_t *member(yaml_document_t *document, const yaml_node_t *mapping, const char *key)
{
	if (!mapping || mapping->type != YAML_MAPPING_NODE)
		return NULL;
	for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
	     pair < mapping->data.mapping.pairs.top; pair++)
		if (text_equal(scalar(yaml_document_get_node(document, pair->key)), key))
			return yaml_document_get_node(document, pair->value);
	return NULL;
}

static yaml_node_t *item(yaml_document_t *document, const yaml_node_t *list, ptrdiff_t index)
{
	if (!list || list->type != YAML_SEQUENCE_NODE ||
	    index >= list->data.sequence.items.top - list->data.sequence.items.start)
		return NULL;
	return yaml_document_get_node(document, list->data.sequence.items.start[index]);
}

static uint32_t number(const yaml_node_t *node)
{
	int value = 0;

	return scalar(node) && text_to_int(scalar(node), &value) ? (uint32_t)value : 0;
}

static void describe(struct kernel_code *code, yaml_document_t *document, const yaml_node_t *kernel)
{
	const yaml_node_t *environment = member(document, kernel, "execution_env");
	const yaml_node_t *arguments = member(document, kernel, "payload_arguments"), *argument;
	uint32_t width = number(member(document, environment, "simd_size"));

	code->simd_width = intel_is_simd_width(width) ? width : 0;
	code->registers = number(member(document, environment, "grf_count"));
	code->local_size = number(member(document, environment, "slm_size"));
	code->stack_calls =
		text_equal(scalar(member(document, environment, "has_stack_calls")), "true");
	for (ptrdiff_t i = 0; (argument = item(document, arguments, i)); i++)
		code->local_arguments |=
			text_equal(scalar(member(document, argument, "addrspace")), "local");
}

static void describe_all(struct kernel_codes *codes, size_t image, yaml_document_t *document)
{
	const yaml_node_t *kernels =
		member(document, yaml_document_get_root_node(document), "kernels");
	struct map by_name = { 0 };
	yaml_node_t *kernel;

	for (ptrdiff_t i = 0; (kernel = item(document, kernels, i)); i++)
		map_put(&by_name, hash_text(0, scalar(member(document, kernel, "name"))), kernel);
	array_each(code, &codes->codes)
		if (code->image == image && code->name)
			describe(code, document, map_get(&by_name, hash_text(0, code->name)));
	map_free(&by_name, NULL);
}

static void read_ze_info(struct kernel_codes *codes, size_t image)
{
	struct bytes text = elf_file_section(codes->images.items[image], ".ze_info");
	yaml_document_t document;
	yaml_parser_t parser;

	if (text.size && yaml_parser_initialize(&parser)) {
		yaml_parser_set_input_string(&parser, text.data,
					     strnlen((const char *)text.data, text.size));
		if (yaml_parser_load(&parser, &document)) {
			describe_all(codes, image, &document);
			yaml_document_delete(&document);
		}
		yaml_parser_delete(&parser);
	}
	array_each(code, &codes->codes)
		if (code->image == image && text_equal(code->name, SHARED_CODE))
			code->name = NULL;
	elf_file_close(codes->images.items[image]);
	codes->images.items[image] = NULL;
}

const struct kernel_code *kernel_code_at(struct kernel_codes *codes, uint64_t address)
{
	const struct kernel_code *code = range_find(&codes->codes, address);

	if (code && codes->images.items[code->image])
		read_ze_info(codes, code->image);
	return code;
}

struct maybe kernel_codes_complete(const struct kernel_codes *codes, uint32_t low)
{
	struct maybe found = { 0 };

	array_each(code, &codes->codes) {
		uint32_t within = low - (uint32_t)code->range.start;

		if (within >= range_size(code->range))
			continue;
		if (found.known)
			return (struct maybe){ 0 };
		found = known(code->range.start + within);
	}
	return found;
}

void kernel_codes_free(struct kernel_codes *codes)
{
	array_each(image, &codes->images)
		elf_file_close(*image);
	array_free(&codes->images);
	array_free(&codes->codes);
	array_free(&codes->data);
	arena_free(&codes->arena);
}
