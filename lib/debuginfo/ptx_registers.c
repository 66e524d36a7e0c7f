#include "lib/debuginfo/ptx_registers.h"

#include "lib/base/text.h"
#include "lib/debuginfo/nvidia.h"

#define WORD_SIZE 4
#define MOST_WORDS 4
#define ZERO_REGISTER 255

struct entry {
	uint64_t word; /* 0 for the low 32 bits */
	const char *name;
	uint32_t place;
	uint64_t first, last; /* the offsets of the instructions that write it and last read it */
};

struct function_entries {
	const char *name;
	uint64_t count;
	struct cursor cursor;
};

/* Where the words of one PTX register lie at one pc; 0 for nowhere. */
struct home {
	uint64_t pc, number;
	uint32_t places[MOST_WORDS];
};

static struct entry next_entry(struct cursor *cursor)
{
	struct entry entry = { cursor_number(cursor, 4) };

	entry.name = cursor_text(cursor);
	entry.place = (uint32_t)cursor_number(cursor, 4);
	entry.first = cursor_number(cursor, 4);
	entry.last = cursor_number(cursor, 4);
	return entry;
}

static void index_functions(struct image *image)
{
	struct cursor cursor = { elf_file_section(image->main, ".nv_debug_info_reg_sass") };

	while (cursor.left.size) {
		struct function_entries function = { cursor_text(&cursor) };

		function.count = cursor_number(&cursor, 4);
		function.cursor = cursor;
		for (uint64_t i = 0; i < function.count && !cursor.overrun; i++)
			next_entry(&cursor);
		if (!cursor.overrun)
			map_put(&image->ptx_functions, hash_text(0, function.name),
				arena_copy(&image->arena, &function, sizeof(function)));
	}
}

static void find_home(struct image *image, const char *name, struct home *home)
{
	const struct symbol *symbol = symbol_at(image_symbols(image), home->pc);

	if (!image->ptx_functions.count)
		index_functions(image);

	const struct function_entries *function =
		symbol ? map_get(&image->ptx_functions, hash_text(0, symbol->linkage_name)) : NULL;

	if (!function || !text_equal(function->name, symbol->linkage_name))
		return;

	struct cursor cursor = function->cursor;
	uint64_t offset = home->pc - symbol->address, since[MOST_WORDS] = { 0 };

	for (uint64_t i = 0; i < function->count; i++) {
		struct entry entry = next_entry(&cursor);

		if (entry.word >= MOST_WORDS || offset <= entry.first || entry.last < offset ||
		    !text_equal(entry.name, name))
			continue;
		/* One that is filled a half at a time is listed too early, so the newer is surer.
		 */
		if (entry.first >= since[entry.word]) {
			home->places[entry.word] = entry.place;
			since[entry.word] = entry.first;
		}
	}
}

static const struct home *home_of(struct image *image, uint64_t pc, uint64_t number,
				  const char *name)
{
	struct home *home = map_get(&image->ptx_homes, hash_number(pc, number));

	if (home && home->pc == pc && home->number == number)
		return home;
	home = arena_copy(&image->arena, &(struct home){ pc, number }, sizeof(*home));
	/* A 16-bit argument is listed from the function's start, before it has been moved there. */
	if (!text_starts_with(name, "%rs") || !places_in_prologue(image_places_at(image, pc), pc))
		find_home(image, name, home);
	map_put(&image->ptx_homes, hash_number(pc, number), home);
	return home;
}

static enum status read_register(const struct context *context, uint32_t number, uint64_t *ret)
{
	struct bytes bytes = { 0 };
	enum status status = number == NVIDIA_REGISTER(CLASS_REGISTER, ZERO_REGISTER)
				     ? STATUS_OK
				     : frame_gpu_register(context, number, &bytes);

	*ret = bytes_to_number(bytes.data, MIN(bytes.size, WORD_SIZE), false);
	return status;
}

static enum status read_local(const struct context *context, uint64_t address, uint64_t *ret)
{
	struct piece piece = { PIECE_MEMORY, .number = address, .space = SPACE_LOCAL };

	return location_read_number(context, &(struct location){ piece }, WORD_SIZE, ret);
}

static enum status read_place(const struct context *context, uint32_t place, uint64_t *ret)
{
	uint32_t class = place >> CLASS_SHIFT, index = (uint32_t)low_bits(place, CLASS_SHIFT);
	enum status status;

	switch (class) {
	case CLASS_REGISTER:
	case CLASS_UNIFORM:
	case CLASS_PREDICATE:
	case CLASS_UNIFORM_PREDICATE:
		return read_register(context, place, ret);
	case CLASS_HALF:
	case CLASS_UNIFORM_HALF: /* each is the class before its whole registers' */
		status = read_register(context, NVIDIA_REGISTER(class + 1, index / 2), ret);
		*ret = (uint16_t)(*ret >> index % 2 * 16);
		return status;
	case CLASS_LOCAL:
		return read_local(context, index, ret);
	case CLASS_LOCAL_BY_REGISTER:
		status = read_register(context, NVIDIA_REGISTER(CLASS_REGISTER, index >> 16), ret);
		return status ?: read_local(context, *ret + (uint16_t)index, ret);
	default:
		return STATUS_UNSUPPORTED;
	}
}

bool ptx_register_read(const struct context *context, uint64_t number, enum status *status,
		       struct bytes *ret)
{
	char name[sizeof(number) + 1] = { 0 };
	uint64_t spelt = number ? htobe64(number << (__builtin_clzll(number) & ~7)) : 0;

	memcpy(name, &spelt, sizeof(spelt));
	if (*name != '%' || !context->module || !context->module->image)
		return false;

	const struct home *home =
		home_of(context->module->image,
			frame_lookup_pc(context->frame) - context->module->bias, number, name);
	struct buffer bytes = { arena_alloc(context->arena, MOST_WORDS * (size_t)WORD_SIZE) };

	*status = home->places[0] ? STATUS_OK : STATUS_OPTIMIZED_OUT;
	for (size_t i = 0; !*status && i < MOST_WORDS && home->places[i]; i++) {
		uint64_t word = 0;

		*status = read_place(context, home->places[i], &word);
		buffer_set_number(&bytes, bytes.size, word, WORD_SIZE);
		bytes.size += WORD_SIZE;
	}
	*ret = (struct bytes){ bytes.data, bytes.size };
	return true;
}
