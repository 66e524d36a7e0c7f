#include "lib/debuginfo/relocate.h"

static const struct relocation_kind {
	uint16_t machine;
	uint32_t type;
	uint8_t size;
	bool relative;
} kinds[] = {
	{ EM_X86_64, R_X86_64_64, 8 },
	{ EM_X86_64, R_X86_64_32, 4 },
	{ EM_X86_64, R_X86_64_32S, 4 },
	{ EM_X86_64, R_X86_64_PC32, 4, true },
	{ EM_X86_64, R_X86_64_PC64, 8, true },
	{ EM_AARCH64, R_AARCH64_ABS64, 8 },
	{ EM_AARCH64, R_AARCH64_ABS32, 4 },
	{ EM_AARCH64, R_AARCH64_PREL32, 4, true },
	{ EM_AARCH64, R_AARCH64_PREL64, 8, true },
	{ EM_PPC64, R_PPC64_ADDR64, 8 },
	{ EM_PPC64, R_PPC64_ADDR32, 4 },
	{ EM_PPC64, R_PPC64_REL32, 4, true },
	{ EM_PPC64, R_PPC64_REL64, 8, true },
	{ EM_S390, R_390_64, 8 },
	{ EM_S390, R_390_32, 4 },
	{ EM_S390, R_390_PC32, 4, true },
	{ EM_S390, R_390_PC64, 8, true },
};

static const struct relocation_kind *kind_of(uint16_t machine, uint64_t type)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (kinds[i].machine == machine && kinds[i].type == type)
			return &kinds[i];
	return NULL;
}

static void relocate_section(struct elf_file *file, uint16_t machine, Elf_Scn *section,
			     const GElf_Shdr *header)
{
	Elf_Scn *target = elf_getscn(file->elf, header->sh_info);
	Elf_Data *relocations = elf_getdata(section, NULL), *data = elf_getdata(target, NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(file->elf, header->sh_link), NULL);
	GElf_Shdr patched, home;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!data || !data->d_buf || !gelf_getshdr(target, &patched) ||
	    patched.sh_flags & SHF_EXECINSTR)
		return;

	struct buffer bytes = { data->d_buf, data->d_size, .encoding = file->encoding };

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		const struct relocation_kind *kind =
			kind_of(machine, GELF_R_TYPE(relocation.r_info));

		if (!kind || relocation.r_offset > bytes.size ||
		    kind->size > bytes.size - relocation.r_offset ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			continue;

		uint64_t value = symbol.st_value + (uint64_t)relocation.r_addend;

		if (gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &home) &&
		    home.sh_flags & SHF_ALLOC)
			value += home.sh_addr;
		if (kind->relative)
			value -= patched.sh_addr + relocation.r_offset;
		buffer_set_number(&bytes, to_size(relocation.r_offset), value, kind->size);
	}
}

void elf_file_relocate(struct elf_file *file)
{
	GElf_Ehdr header;
	GElf_Shdr section_header;

	if (!gelf_getehdr(file->elf, &header) || header.e_type != ET_REL)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &section_header) && section_header.sh_type == SHT_RELA)
			relocate_section(file, header.e_machine, section, &section_header);
}
