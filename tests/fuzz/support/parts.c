#include "tests/fuzz/support/parts.h"

#include "lib/base/range.h"
#include "lib/snapshot/elf_format.h"

#define WINDOW 64
#define MOST_PARTS 1000

static void add_part(range_list *parts, size_t size, uint64_t start, uint64_t length)
{
	if (start < size && length && parts->count < MOST_PARTS)
		array_add(parts, start, start + MIN(length, size - start));
}

static void add_elf(range_list *parts, struct bytes whole, size_t start)
{
	struct cursor file = { { whole.data + start, whole.size - start } };
	struct elf_header header;

	if (!elf_header_parse(file.left, &header))
		return;

	size_t word = header.encoding.word_size, entry = 16 + 6 * word;

	add_part(parts, whole.size, start, sizeof(Elf64_Ehdr));
	file.encoding = header.encoding;
	cursor_take(&file, header.sections_at);
	/* The table ends where entries stop making sense. */
	for (size_t index = 0; file.left.size >= entry; index++) {
		struct cursor section = { cursor_take(&file, entry), header.encoding };
		uint64_t name_and_type = cursor_number(&section, 8), flags = cursor_word(&section);

		cursor_word(&section);

		uint64_t offset = cursor_word(&section), size = cursor_word(&section);

		if (index && (!name_and_type || offset > whole.size))
			break;
		add_part(parts, whole.size, start + header.sections_at + index * entry, entry);
		/* One that is parsed throughout counts for more than its header. */
		for (uint64_t share = flags ? 1 : 4; share--;)
			add_part(parts, whole.size, start + offset, size);
	}
}

void fuzz_mutate_a_part(uint8_t *data, size_t size, size_t head, unsigned seed)
{
	AUTO_ARRAY range_list parts = { 0 };

	for (const uint8_t *at = data;
	     (at = memmem(at, size - (size_t)(at - data), ELFMAG, SELFMAG)); at++)
		add_elf(&parts, (struct bytes){ data, size }, (size_t)(at - data));

	struct range part = { 0, size };

	if (head && head <= size && rand_r(&seed) % 3 == 0)
		part.end = head;
	else if (parts.count && rand_r(&seed) % 10)
		part = parts.items[(size_t)rand_r(&seed) % parts.count];
	if (range_size(part) > WINDOW)
		part.start += (size_t)rand_r(&seed) % (range_size(part) - WINDOW + 1);
	if (size)
		LLVMFuzzerMutate(data + part.start, MIN(range_size(part), WINDOW),
				 MIN(range_size(part), WINDOW));
}
