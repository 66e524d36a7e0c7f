#include "capture/nvidia/sections.h"

#include "lib/snapshot/elf_format.h"

#include <inttypes.h>

/* A full H100 has 1.1 million. */
#define SECTION_LIMIT (32 * MIB)

static struct error *find_headers(struct cuda_file *file)
{
	struct view *view = file->view;
	struct bytes start = view_bytes(view, 0, sizeof(Elf64_Ehdr));
	struct elf_header header;

	if (!elf_header_parse(start, &header) || header.type != ET_CORE ||
	    header.machine != EM_CUDA || header.encoding.word_size != 8 ||
	    header.encoding.big_endian)
		return error_new("it is not a CUDA core dump");

	/* Section 0 holds the count and the index of the names, when they pass 16 bits. */
	uint32_t counts = row_u32(start, offsetof(Elf64_Ehdr, e_shnum));
	struct bytes first = view_bytes(view, header.sections_at, sizeof(Elf64_Shdr));

	file->count = to_size(counts & UINT16_MAX ?: row_u64(first, offsetof(Elf64_Shdr, sh_size)));
	file->names_index = counts >> 16 == SHN_XINDEX
				    ? row_u32(first, offsetof(Elf64_Shdr, sh_link))
				    : counts >> 16;
	if (file->count > SECTION_LIMIT)
		return error_new("the CUDA dump claims %zu sections; the limit is %" PRIu64,
				 file->count, SECTION_LIMIT);
	file->headers = view_bytes(view, header.sections_at, file->count * sizeof(Elf64_Shdr)).data;
	if (!header.sections_at || !file->count || !file->headers)
		return error_new("the CUDA dump is cut or damaged: its %" PRIu64
				 " bytes do not hold its table of sections",
				 view->size);
	return NULL;
}

struct error *cuda_file_open(const struct source *source, uint64_t offset, uint64_t size,
			     struct cuda_file *ret)
{
	if (!size)
		return error_new("the CUDA dump is empty");
	*ret = (struct cuda_file){ view_create(source, offset, size) };
	if (!ret->view)
		return error_system("cannot map the CUDA dump");

	struct error *error = find_headers(ret);

	if (error)
		ret->view->source.destroy(&ret->view->source);
	return error;
}

static struct bytes contents_of(const struct cuda_file *file, size_t index)
{
	struct cuda_section section = cuda_file_section(file, index);

	return view_bytes(file->view, section.offset, section.size);
}

struct bytes cuda_file_strings(const struct cuda_file *file)
{
	static const char wanted[] = ".strtab";

	/* Writers put it at one end or the other. */
	for (size_t turn = 0; turn < file->count && file->names_index < file->count; turn++) {
		size_t index = turn % 2 ? file->count - 1 - turn / 2 : turn / 2;
		struct bytes header = { file->headers + index * sizeof(Elf64_Shdr),
					sizeof(Elf64_Shdr) };

		if (row_u32(header, offsetof(Elf64_Shdr, sh_type)) != SHT_STRTAB)
			continue;

		uint64_t name_at = cuda_file_section(file, to_size(file->names_index)).offset +
				   row_u32(header, offsetof(Elf64_Shdr, sh_name));

		if (bytes_equal(view_bytes(file->view, name_at, sizeof(wanted)),
				(struct bytes){ (const uint8_t *)wanted, sizeof(wanted) }))
			return contents_of(file, index);
	}
	return (struct bytes){ 0 };
}

struct error *cuda_dump_check(const struct source *source, uint64_t size)
{
	struct cuda_file file = { 0 };
	struct error *error = cuda_file_open(source, 0, size, &file);
	bool has_devices = false, cut = false;

	if (error || !file.view)
		return error;
	for (size_t i = 1; i < file.count; i++) {
		struct cuda_section section = cuda_file_section(&file, i);

		has_devices |= section.kind == CUDA_DEVICES && section.size;
		cut |= section.kind && section.size > size - MIN(size, section.offset);
	}
	file.view->source.destroy(&file.view->source);
	if (cut)
		return error_new("the CUDA dump is cut");
	return has_devices ? NULL : error_new("the CUDA dump lists no device");
}
