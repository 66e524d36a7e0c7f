#include "lib/debuginfo/entities.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

struct walk {
	struct unit *unit;
	struct map imported;  /* partial units that some unit has brought in */
	struct map addresses; /* of variables, which each unit that uses them may describe again */
};

/* Fortran ignores case. */
static uint64_t name_key(const char *name)
{
	uint64_t key = 0;

	for (; *name; name++)
		key = key * 131 + (uint64_t)tolower((unsigned char)*name);
	return key;
}

static struct entity *add(struct walk *walk, enum entity_kind kind, const char *scope,
			  Dwarf_Die *die)
{
	struct image *image = walk->unit->image;
	const char *name = die_text(die, DW_AT_name);

	if (!name)
		return NULL;

	struct entity *entity = arena_alloc(&image->arena, sizeof(*entity));

	*entity = (struct entity){ kind,
				   scope,
				   name,
				   *die,
				   .unit = walk->unit,
				   .next = map_get(&image->entities, name_key(name)) };
	map_put(&image->entities, name_key(name), entity);
	return entity;
}

static bool is_repeat(struct walk *walk, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &attribute), &block) || !block.length ||
	    *block.data != DW_OP_addr)
		return false;

	uint64_t key = hash_bytes(hash_text(0, die_text(die, DW_AT_name)), block.data,
				  to_size(block.length));
	bool seen = map_get(&walk->addresses, key);

	map_put(&walk->addresses, key, walk);
	return seen;
}

static void add_variable(struct walk *walk, const char *scope, Dwarf_Die *die)
{
	struct image *image = walk->unit->image;
	const char *name = die_text(die, DW_AT_name);

	if (!name || (die_flag(die, DW_AT_declaration) && !dwarf_hasattr(die, DW_AT_const_value)) ||
	    die_flag(die, DW_AT_artificial) || is_repeat(walk, die))
		return;
	/* A definition stands outside the namespace or class that declares it. */
	if (dwarf_hasattr(die, DW_AT_specification) || dwarf_hasattr(die, DW_AT_abstract_origin)) {
		const char *qualified = die_qualified_name(image, die);

		scope = arena_copy(&image->arena, qualified, strlen(qualified) - strlen(name));
	}
	array_add(&image->globals, add(walk, ENTITY_VARIABLE, scope, die));
}

static const char *enter(struct walk *walk, const char *scope, Dwarf_Die *die)
{
	const char *name = die_text(die, DW_AT_name);

	return name ? arena_format(&walk->unit->image->arena, "%s%s::", scope, name) : scope;
}

static void add_enumerators(struct walk *walk, const char *scope, Dwarf_Die *enumeration)
{
	if (die_flag(enumeration, DW_AT_enum_class))
		scope = enter(walk, scope, enumeration);
	die_each_child(child, enumeration) {
		struct entity *entity = add(walk, ENTITY_ENUMERATOR, scope, &child);

		if (entity)
			entity->enumeration = *enumeration;
	}
}

static void add_children(struct walk *walk, const char *scope, Dwarf_Die *parent, unsigned depth,
			 uintptr_t *reached)
{
	Dwarf_Die imported;

	if (depth > DIE_DEPTH_LIMIT)
		return;
	die_each_child(child, parent) {
		int tag = die_is_new(&child, reached) ? dwarf_tag(&child) : 0;

		switch (tag) {
		case DW_TAG_variable:
		case DW_TAG_constant:
			add_variable(walk, scope, &child);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_common_block:
			add_children(walk, enter(walk, scope, &child), &child, depth + 1, reached);
			break;
		case DW_TAG_imported_unit:
			if (die_reference(&child, DW_AT_import, &imported) &&
			    !map_get(&walk->imported, die_key(&imported))) {
				map_put(&walk->imported, die_key(&imported), walk);
				add_children(walk, scope, &imported, depth + 1, &(uintptr_t){ 0 });
			}
			break;
		case DW_TAG_enumeration_type:
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
		case DW_TAG_union_type:
		case DW_TAG_typedef:
			if (!die_flag(&child, DW_AT_declaration))
				add(walk, ENTITY_TYPE, scope, &child);
			if (tag == DW_TAG_enumeration_type)
				add_enumerators(walk, scope, &child);
			break;
		default:
			break;
		}
	}
}

void image_index_entities(struct image *image)
{
	struct walk walk = { 0 };
	Dwarf_Die root;
	uint8_t type;

	if (image->entities_indexed)
		return;
	image->entities_indexed = true;
	image_index_units(image);
	array_each(unit, &image->units) {
		walk.unit = *unit;
		add_children(&walk, "", unit_root(*unit), 0, &(uintptr_t){ 0 });
	}
	/* Type units belong to no one unit; any of the module's gives their language. */
	for (Dwarf_CU *next = NULL;
	     walk.unit && !dwarf_get_units(image->dwarf, next, &next, NULL, &type, &root, NULL);)
		if (type == DW_UT_type)
			add_children(&walk, "", &root, 0, &(uintptr_t){ 0 });
	map_free(&walk.imported, NULL);
	map_free(&walk.addresses, NULL);
}

/* Where the last part of a qualified name starts. */
static const char *plain_part(const char *name)
{
	const char *plain = name;

	for (const char *next = name; *next && *next != '<'; next++)
		if (next[0] == ':' && next[1] == ':')
			plain = next + 2;
	return plain;
}

/* 0 if it does not fit; more is better. */
static int fit(struct entity *entity, const char *name, const struct unit *near)
{
	const char *plain = plain_part(name);
	size_t wanted = (size_t)(plain - name), own = strlen(entity->scope);
	int (*compare)(const char *, const char *, size_t) =
		unit_is_fortran(entity->unit) ? strncasecmp : strncmp;

	if (compare(entity->name, plain, strlen(plain) + 1) || own < wanted ||
	    compare(entity->scope + own - wanted, name, wanted) ||
	    (own > wanted && entity->scope[own - wanted - 1] != ':'))
		return 0;
	return 1 + 8 * (own == wanted) + 4 * (entity->unit == near) +
	       2 * dwarf_hasattr(&entity->die, DW_AT_location) +
	       dwarf_hasattr_integrate(&entity->die, DW_AT_external);
}

static bool differ(struct entity *a, struct entity *b)
{
	if (a->kind == ENTITY_TYPE)
		return dwarf_tag(&a->die) == dwarf_tag(&b->die) &&
		       dwarf_bytesize(&a->die) != dwarf_bytesize(&b->die);
	if (dwarf_hasattr(&a->die, DW_AT_location))
		return !text_equal(a->scope, b->scope) ||
		       !dwarf_hasattr_integrate(&a->die, DW_AT_external);
	return die_number(&a->die, DW_AT_const_value).value !=
	       die_number(&b->die, DW_AT_const_value).value;
}

struct entity *image_find_entity(struct image *image, enum entity_kind kind, const char *name,
				 const struct unit *near, bool *ambiguous)
{
	struct entity *best = NULL;
	int best_fit = 0;

	image_index_entities(image);
	*ambiguous = false;
	for (struct entity *entity = map_get(&image->entities, name_key(plain_part(name))); entity;
	     entity = entity->next) {
		int own_fit = entity->kind == kind ? fit(entity, name, near) : 0;

		if (own_fit > best_fit) {
			best = entity;
			best_fit = own_fit;
			*ambiguous = false;
		} else if (own_fit && own_fit == best_fit) {
			*ambiguous |= differ(best, entity);
		}
	}
	return best;
}
