#include "lib/debuginfo/scopes.h"

#include "lib/base/text.h"
#include "lib/debuginfo/link_map.h"
#include "lib/debuginfo/tls.h"

#include <ctype.h>

/* A bad DW_AT_sibling can make one block the child of several. */
#define SCOPE_LIMIT 4096

struct collector {
	const struct context *context;
	uint64_t address;
	ARRAY(struct variable) arguments, locals;
	unsigned blocks; /* that enclose the scope in hand */
	unsigned scopes;
};

static const struct expression *location_of(const struct context *context, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	/* A static local of an inlined function has its place in the abstract description. */
	return dwarf_attr_integrate(die, DW_AT_location, &attribute)
		       ? context_expression(context, &attribute)
		       : NULL;
}

static bool is_visible(Dwarf_Die *die, const char *name)
{
	bool made_by_compiler = dwarf_hasattr_integrate(die, DW_AT_artificial) && name &&
				!isalpha((unsigned char)*name) &&
				!text_starts_with(name, WORK_ITEM_VARIABLE);

	return name && !made_by_compiler && !die_flag(die, DW_AT_declaration);
}

static void add_variable(struct collector *collector, Dwarf_Die *die, bool has_place)
{
	const struct context *context = collector->context;
	struct variable variable = { die_text(die, DW_AT_name), *die,
				     .is_argument = dwarf_tag(die) == DW_TAG_formal_parameter };
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	if (!is_visible(die, variable.name))
		return;
	variable.type = type_named_by(context->unit, die);
	variable.location =
		has_place || dwarf_hasattr(die, DW_AT_location) ? location_of(context, die) : NULL;
	variable.fixed = !collector->blocks &&
			 dwarf_attr_integrate(die, DW_AT_location, &attribute) &&
			 !dwarf_formblock(&attribute, &block);
	array_push(variable.is_argument ? &collector->arguments : &collector->locals, variable);
}

static bool is_variable(int tag)
{
	return tag == DW_TAG_variable || tag == DW_TAG_formal_parameter || tag == DW_TAG_constant;
}

static bool has_origin(Dwarf_Die *die, const Dwarf_Die *abstract)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) &&
	       origin.addr == abstract->addr;
}

static bool find_instance(Dwarf_Die *scope, const Dwarf_Die *abstract, Dwarf_Die *ret)
{
	die_each_child(child, scope) {
		if (has_origin(&child, abstract)) {
			*ret = child;
			return true;
		}
	}
	return false;
}

static bool has_code(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

static bool block_holds(Dwarf_Die *block, uint64_t address)
{
	return dwarf_haspc(block, address) > 0 || !has_code(block);
}

static bool was_added(const struct collector *collector, const Dwarf_Die *die)
{
	array_each(variable, &collector->arguments)
		if (variable->die.addr == die->addr)
			return true;
	return false;
}

/* An instance of a function omits variables that it has no use for, and may reorder the rest. */
static void add_from_origin(struct collector *collector, Dwarf_Die *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin, instance, copy;

	if (!dwarf_formref_die(dwarf_attr(scope, DW_AT_abstract_origin, &attribute), &origin))
		return;

	/* Intel's GPU compiler puts __local variables in a copy of the kernel that has no code. */
	bool has_copy = find_instance(scope, &origin, &copy) && !has_code(&copy);

	die_each_child(declared, &origin) {
		int tag = dwarf_tag(&declared);

		if (!is_variable(tag))
			continue;

		bool is_here = find_instance(scope, &declared, &instance);

		if (!is_here && !(has_copy && find_instance(&copy, &declared, &instance)))
			add_variable(collector, &declared, false);
		else if (!is_here || tag == DW_TAG_formal_parameter)
			add_variable(collector, &instance, true);
	}
}

static void add_scope(struct collector *collector, Dwarf_Die *scope, unsigned depth)
{
	if (depth > DIE_DEPTH_LIMIT || collector->scopes++ > SCOPE_LIMIT)
		return;
	collector->blocks++;
	die_each_child(child, scope)
		if (dwarf_tag(&child) == DW_TAG_lexical_block &&
		    block_holds(&child, collector->address))
			add_scope(collector, &child, depth + 1);
	collector->blocks--;
	add_from_origin(collector, scope);
	die_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_common_block || tag == DW_TAG_GNU_formal_parameter_pack)
			add_scope(collector, &child, depth + 1);
		else if (is_variable(tag) && !was_added(collector, &child))
			add_variable(collector, &child, true);
	}
}

static void mark_shadowed(struct collector *collector)
{
	struct map seen = { 0 };

	for (int arguments = 0; arguments <= 1; arguments++) {
		array_each(variable, arguments ? &collector->arguments : &collector->locals) {
			variable->shadowed = text_equal(
				map_get(&seen, hash_text(0, variable->name)), variable->name);
			map_put(&seen, hash_text(0, variable->name), (void *)variable->name);
		}
	}
	map_free(&seen, NULL);
}

const struct variable_list *place_variables(const struct context *context, struct place *place)
{
	static const struct variable_list none;

	if (!place->scope.addr)
		return &none;
	if (place->variables)
		return place->variables;

	struct collector collector = { context,
				       frame_lookup_pc(context->frame) - context->module->bias };

	add_scope(&collector, &place->scope, 0);
	mark_shadowed(&collector);

	size_t count = collector.arguments.count + collector.locals.count;
	struct variable_list *list = place->variables = arena_alloc(
		&context->unit->image->arena, sizeof(*list) + count * sizeof(*list->items));

	array_each(variable, &collector.arguments)
		list->items[list->count++] = *variable;
	array_each(variable, &collector.locals)
		list->items[list->count++] = *variable;
	array_free(&collector.arguments);
	array_free(&collector.locals);
	return list;
}

struct value variable_value(const struct context *context, const struct variable *variable)
{
	Dwarf_Die die = variable->die;

	if (context->displaced && !variable->fixed)
		return value_lacking(context, variable->type, STATUS_OPTIMIZED_OUT);

	return value_of_variable(context, &die, variable->type, variable->location);
}

/*
 * When the program, or a library before this one, has a variable of the same name, the dynamic
 * linker makes everyone use that, and the library's own goes stale.
 */
static void follow_interposition(struct loaded_module *module, struct value *value)
{
	struct program *program = value->context->program;
	struct symbol_table *table = image_symbols(module->image);
	const struct symbol *first = symbol_at(table, value->address - module->bias);
	const struct symbol *end = table->symbols.items + table->symbols.count;

	for (const struct symbol *alias = first;
	     alias && alias < end && alias->address == first->address; alias++) {
		struct maybe bound = alias->exported ? link_map_bound_address(program, module,
									      alias->linkage_name)
						     : (struct maybe){ 0 };

		if (bound.known) {
			value->address += bound.value - (module->bias + first->address);
			return;
		}
	}
}

/* For AArch64, GCC gives a thread-local no location. Its symbol does, if the name is its alone. */
static const struct symbol *thread_local_symbol(const struct program *program,
						struct entity *global)
{
	struct image *image = global->unit->image;

	if (program->arch != &arch_aarch64 || dwarf_hasattr(&global->die, DW_AT_location) ||
	    dwarf_hasattr(&global->die, DW_AT_const_value))
		return NULL;

	const struct symbol *symbol =
		symbol_named(image_symbols(image), die_linkage_name(&global->die) ?: global->name);

	if (!symbol || symbol->type != STT_TLS)
		return NULL;
	if (dwarf_hasattr_integrate(&global->die, DW_AT_external))
		return symbol->binding != STB_LOCAL ? symbol : NULL;
	array_each(other, &image->globals)
		if (*other != global && text_equal((*other)->name, global->name))
			return NULL;
	return symbol;
}

struct value global_value(const struct context *outer, struct loaded_module *module,
			  struct entity *global)
{
	struct context *context = arena_alloc(outer->arena, sizeof(*context));

	*context = (struct context){ outer->program, module,	  global->unit,
				     outer->thread,  outer->lane, .arena = outer->arena };

	struct value value =
		value_of_variable(context, &global->die, type_named_by(global->unit, &global->die),
				  location_of(context, &global->die));

	const struct symbol *own = thread_local_symbol(outer->program, global);

	if (own) {
		uint64_t address = 0;
		enum status status = tls_address(context, own->address, false, &address);

		return status ? value_lacking(context, value.type, status)
			      : value_at(context, value.type, 0, address);
	}
	/* An alias has no location of its own, only a symbol. */
	if (!dwarf_hasattr(&global->die, DW_AT_location) && value.status &&
	    dwarf_hasattr_integrate(&global->die, DW_AT_external)) {
		const struct symbol *symbol =
			symbol_named(image_symbols(module->image),
				     die_linkage_name(&global->die) ?: global->name);

		if (symbol && symbol->exported && symbol->type == STT_OBJECT)
			value = value_at(context, value.type, 0, module->bias + symbol->address);
	}
	if (value.in_memory && range_has(module->module.range, value.address) &&
	    module != program_main_module(outer->program))
		follow_interposition(module, &value);
	return value;
}

bool global_is_thread_local(const struct context *outer, struct entity *global)
{
	const struct expression *location = location_of(
		&(struct context){ outer->program, .unit = global->unit }, &global->die);

	for (size_t i = 0; location && i < location->count; i++)
		if (location->operations[i].code == DW_OP_form_tls_address)
			return true;
	return thread_local_symbol(outer->program, global);
}
