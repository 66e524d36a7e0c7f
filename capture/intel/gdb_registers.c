#include "capture/intel/gdb_registers.h"

#include "lib/base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define SETS (INTEL_SCALAR + 1)

/* Our names are gdb's. */
static struct register_place place_of(const char *name)
{
	if (text_equal(name, "emask")) /* up to release 2023.0 */
		name = "ce";
	for (const struct register_group *group = arch_intelgt.registers; group->name; group++) {
		int index = 0;

		if (!text_starts_with(name, group->name))
			continue;

		const char *rest = name + strlen(group->name);

		if (group->size && !*rest)
			return (struct register_place){ group->set, group->offset / group->size };
		if (!group->size && (!*rest || text_to_int(rest, &index)))
			return (struct register_place){ group->set, (uint32_t)index };
	}
	return (struct register_place){ 0 };
}

void gdb_place_registers(const struct mi_value *results, register_places *out)
{
	mi_each(name, mi_field(results, "register-names"))
		array_push(out, place_of(name->text));
}

/* A number or a vector of them, each padded to its full width: {0x0001, 0x0002}. */
static bool add_value(struct buffer *out, const char *text)
{
	bool vector = *text == '{';

	for (text += vector; text_starts_with(text, "0x"); text += strspn(text, ", \n")) {
		size_t digits = strspn(text + 2, HEX_DIGITS);

		if (!digits || digits % 2)
			return false;
		for (size_t at = digits; at; at -= 2, out->size++)
			bytes_from_hex((struct bytes){ (const uint8_t *)text + at, 2 },
				       buffer_room(out, 1), 1);
		text += 2 + digits;
	}
	return !strcmp(text, vector ? "}" : "");
}

bool gdb_read_registers(const struct mi_value *results, const register_places *places,
			struct thread *thread, struct arena *arena)
{
	struct {
		struct buffer bytes;
		size_t named, read, width;
		bool spoilt;
	} sets[SETS] = { 0 }, *set;
	bool whole = places->count != 0;

	array_each(place, places)
		sets[place->set].named++;
	mi_each(entry, mi_field(results, "register-values")) {
		struct maybe number = mi_number(entry, "number");

		if (!number.known || number.value >= places->count)
			continue;

		struct register_place place = places->items[number.value];

		set = &sets[place.set];
		set->spoilt |= place.index != set->read++ ||
			       !add_value(&set->bytes, mi_text(entry, "value") ?: "?");
		set->width = set->width ?: set->bytes.size;
		set->spoilt |= !set->width || set->bytes.size != set->read * set->width;
	}
	for (set = sets; set < sets + SETS; buffer_free(&set++->bytes)) {
		if (set == sets || !set->named)
			continue;
		if (set->spoilt || set->read != set->named)
			whole = false;
		else
			array_add(&thread->registers, (uint32_t)(set - sets),
				  { arena_copy(arena, set->bytes.data, set->bytes.size),
				    set->bytes.size },
				  (uint32_t)set->width);
	}
	return whole;
}
