#include "lib/debuginfo/elf_file.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/workers.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2
/* No real section shrinks this much, so a larger claim is damage. */
#define BEST_RATIO 2000
#define UNPACKED_FILE_LIMIT (16384 * MIB)
#define HUGE_PAGE (2 * MIB)
/* libdw reads a last string or attribute without looking where its section ends, so zeros follow.
 */
#define PADDING 32

/* What libdw reads for us. Other sections stay packed until they are asked for. */
static const char *const sections_for_libdw[] = {
	"info",	       "abbrev", "str",	     "line", "line_str",
	"str_offsets", "ranges", "rnglists", "addr", "types",
};

static struct elf_file *wrap(const char *path, void *data, size_t size)
{
	elf_version(EV_CURRENT);

	struct elf_file *file = NEW(struct elf_file);
	Elf *elf = elf_memory(data, size);
	GElf_Ehdr header;

	*file = (struct elf_file){ .elf = elf, .path = must_copy(path), .fd = -1 };
	if (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header)) {
		elf_file_close(file);
		return NULL;
	}
	file->machine = header.e_machine;
	file->encoding = (struct encoding){ header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
					    header.e_ident[EI_DATA] == ELFDATA2MSB };
	return file;
}

static struct elf_file *map_part(const char *path, int fd, uint64_t offset, uint64_t size)
{
	size_t page = (size_t)getpagesize(), before = to_size(offset % page);
	size_t padded = to_size(before + size + page);
	int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_NORESERVE;
	uint8_t *start = mmap(NULL, padded, access, flags | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;

	struct elf_file *file = mmap(start, padded - page, access, flags | MAP_FIXED, fd,
				     (off_t)(offset - before)) == start
					? wrap(path, start + before, to_size(size))
					: NULL;

	if (file)
		file->mapping = (struct bytes){ start, padded };
	else
		munmap(start, padded);
	return file;
}

struct elf_file *elf_file_from_descriptor(const char *path, int fd, uint64_t size)
{
	struct elf_file *file = fd < 0 ? NULL : map_part(path, fd, 0, size);

	if (file) {
		file->on_disk = true;
		file->fd = fd;
	} else {
		close_pointee(&fd);
	}
	return file;
}

struct elf_file *elf_file_open(const char *path)
{
	uint64_t size = 0;
	int fd = file_open_regular(path, &size);
	struct elf_file *file = elf_file_from_descriptor(path, fd, size);

	if (file && file_is_one_too_many(fd)) {
		close(fd);
		file->fd = -1;
	}
	return file;
}

int elf_file_descriptor(const struct elf_file *file)
{
	return file->on_disk && file->fd < 0 ? file_open_regular(file->path, &(uint64_t){ 0 })
					     : dup(file->fd);
}

struct elf_file *elf_file_from_memory(const char *path, void *data, size_t size)
{
	data = must_resize(data, size + PADDING, 1);
	memset((char *)data + size, 0, PADDING);

	struct elf_file *file = wrap(path, data, size);

	if (file)
		array_add(&file->buffers, data);
	else
		free(data);
	return file;
}

struct elf_file *elf_file_from_source(const char *path, const struct source *source,
				      uint64_t offset, uint64_t size)
{
	if (source->fd >= 0)
		return map_part(path, source->fd, offset, size);

	uint8_t magic[SELFMAG] = { 0 };

	source_read(source, magic, sizeof(magic), offset);

	/* The size is only what a file claims. */
	void *data = size > MIN(UNPACKED_FILE_LIMIT, PTRDIFF_MAX - PADDING) ||
				     memcmp(magic, ELFMAG, SELFMAG) != 0
			     ? NULL
			     : malloc(to_size(size + PADDING));

	return data ? elf_file_from_memory(path, data,
					   source_read(source, data, to_size(size), offset))
		    : NULL;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	close_pointee(&file->fd);
	if (file->mapping.size)
		munmap((void *)file->mapping.data, file->mapping.size);
	array_each(buffer, &file->buffers)
		free(*buffer);
	array_free(&file->buffers);
	free(file->path);
	free(file);
}

struct bytes elf_file_bytes(const struct elf_file *file)
{
	size_t size = 0;
	const char *data = elf_rawfile(file->elf, &size);

	return (struct bytes){ (const uint8_t *)data, data ? size : 0 };
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
	const void *id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	return (struct bytes){ id, (size_t)MAX(size, 0) };
}

static const char *section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS ||
	    elf_getshdrstrndx(file->elf, &names))
		return NULL;
	return elf_strptr(file->elf, names, header->sh_name);
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *found = section_name(file, section, &header);

		if (text_equal(found, name) ||
		    (text_starts_with(found, ".zdebug") && text_equal(found + 2, name + 1)))
			return section;
	}
	return NULL;
}

struct packed_section {
	Elf_Data *data;
	struct bytes packed;
	uint32_t method;
	uint8_t *plain;
	size_t size;
};

typedef ARRAY(struct packed_section) packed_list;

static void unpack(void *context, size_t index)
{
	struct packed_section *section = &((packed_list *)context)->items[index];
	struct bytes packed = section->packed;
	bool whole = false;

	if (section->method == ELFCOMPRESS_ZLIB) {
		struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

		whole = inflater &&
			!libdeflate_zlib_decompress(inflater, packed.data, packed.size,
						    section->plain, section->size, NULL);
		libdeflate_free_decompressor(inflater);
	} else if (section->method == COMPRESSED_WITH_ZSTD) {
		whole = ZSTD_decompress(section->plain, section->size, packed.data, packed.size) ==
			section->size;
	}
	if (!whole)
		section->size = 0;
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct packed_section *)b)->size,
		       ((const struct packed_section *)a)->size);
}

/* Faulting in small pages would take as long as the unpacking itself. */
static uint8_t *allocate_plain(size_t size)
{
	size_t rounded = to_size(round_up(size, HUGE_PAGE));
	uint8_t *plain = size < HUGE_PAGE / 2 ? NULL : aligned_alloc(HUGE_PAGE, rounded);

	if (!plain)
		return must_resize(NULL, size, 1);
	madvise(plain, rounded, MADV_HUGEPAGE);
	return plain;
}

/* From here on libelf takes the section for a plain one. */
static void queue_if_packed(struct elf_file *file, Elf_Scn *section, packed_list *queue)
{
	GElf_Shdr header = { 0 };
	GElf_Chdr compression;

	if (text_starts_with(section_name(file, section, &header), ".zdebug"))
		elf_compress_gnu(section, 0, 0);
	if (!(header.sh_flags & SHF_COMPRESSED) || !gelf_getchdr(section, &compression))
		return;

	Elf_Data *data = elf_getdata(section, NULL);
	struct cursor packed = { { data->d_buf, data->d_size } };
	bool plausible = compression.ch_size / BEST_RATIO <= data->d_size &&
			 file->unpacked_size / BEST_RATIO <= elf_file_bytes(file).size;
	size_t size = to_size(plausible ? compression.ch_size : 0);

	cursor_take(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));

	uint8_t *plain = allocate_plain(to_size((uint64_t)size + PADDING));

	memset(plain + size, 0, PADDING);
	file->unpacked_size += size;
	array_add(&file->buffers, plain);
	array_add(queue, data, packed.left, compression.ch_type, plain, size);
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(section, &header);
}

/* libelf would do this one section at a time, with a slower inflater, and not for zstd. */
static void unpack_all(struct elf_file *file, packed_list *queue)
{
	array_sort(queue, largest_first);
	workers_for_each(queue->count, queue->count && queue->items->size > MIB / 2 ? SIZE_MAX : 1,
			 unpack, queue);
	array_each(section, queue) {
		section->data->d_buf = section->plain;
		section->data->d_size = section->size;
		section->data->d_type = ELF_T_BYTE;
		if (!section->size)
			file->damage = "a compressed section cannot be unpacked";
	}
}

struct bytes elf_file_section(struct elf_file *file, const char *name)
{
	Elf_Scn *section = elf_file_find_section(file, name);
	AUTO_ARRAY packed_list queue = { 0 };

	if (!section)
		return (struct bytes){ 0 };
	queue_if_packed(file, section, &queue);
	unpack_all(file, &queue);

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? (struct bytes){ data->d_buf, data->d_size }
				   : (struct bytes){ 0 };
}

bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *ret)
{
	for (int i = 0; gelf_getphdr(file->elf, i, ret); i++)
		if (ret->p_type == type)
			return true;
	return false;
}

struct bytes elf_file_at_address(const struct elf_file *file, uint64_t address, bool *writable)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t within = address - segment.p_vaddr;
		struct cursor contents = { elf_file_bytes(file) };

		if (segment.p_type != PT_LOAD || within >= segment.p_filesz)
			continue;
		/* Intel's GPU driver gives no segment any flag, not even one with variables. */
		*writable = segment.p_flags & PF_W || !segment.p_flags;
		cursor_take(&contents, segment.p_offset);
		cursor_take(&contents, within);
		return cursor_take(&contents, MIN(segment.p_filesz - within, contents.left.size));
	}
	return (struct bytes){ 0 };
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_find_section(file, ".debug_info");
}

/* libdw knows it by several names. */
static bool is_shared_dwarf_link(const char *name)
{
	return name && strstr(name, &SHARED_DWARF_LINK[1]);
}

bool elf_file_links_shared_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (is_shared_dwarf_link(section_name(file, section, &header)))
			return true;
	return false;
}

static bool is_for_libdw(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(sections_for_libdw); i++)
		if (text_equal(strchr(name, '_') + 1, sections_for_libdw[i]))
			return true;
	return false;
}

/* libdw unpacks every section that it finds, but passes over one that claims to have no bytes. */
static void set_section_type(Elf_Scn *section, uint32_t type)
{
	GElf_Shdr header;

	gelf_getshdr(section, &header);
	header.sh_type = type;
	gelf_update_shdr(section, &header);
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
	AUTO_ARRAY ARRAY(Elf_Scn *) hidden = { 0 };
	AUTO_ARRAY packed_list queue = { 0 };
	GElf_Shdr header;

	if (file->dwarf_tried)
		return file->dwarf;
	file->dwarf_tried = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = section_name(file, section, &header);
		bool is_packed =
			text_starts_with(name, ".debug_") && header.sh_flags & SHF_COMPRESSED;

		/* libdw would open whatever lies where the link leads, even a pipe or a device. */
		if (is_packed && is_for_libdw(name))
			queue_if_packed(file, section, &queue);
		else if (is_packed || is_shared_dwarf_link(name))
			set_section_type(*array_add(&hidden, section), SHT_NOBITS);
	}
	unpack_all(file, &queue);
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (file->dwarf)
		dwarf_new_oom_handler(file->dwarf, out_of_memory);
	else if (!file->damage && elf_file_has_dwarf(file))
		file->damage = dwarf_errmsg(-1);
	array_each(section, &hidden)
		set_section_type(*section, SHT_PROGBITS);
	return file->dwarf;
}
