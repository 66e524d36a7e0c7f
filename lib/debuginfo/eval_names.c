/* Looks up the names in an expression, from the innermost scope outwards. */
#include "lib/base/text.h"
#include "lib/debuginfo/eval_operators.h"

#include <string.h>

bool eval_find_local(struct evaluator *evaluator, const char *name, struct value *ret)
{
	const struct context *context = evaluator->context;

	if (!evaluator->place || !context->unit)
		return false;

	const struct variable_list *list = place_variables(context, evaluator->place);
	int (*compare)(const char *, const char *) =
		unit_is_fortran(context->unit) ? strcasecmp : strcmp;
	struct value object = { 0 };

	for (const struct variable *variable = list->items; variable < list->items + list->count;
	     variable++) {
		if (!variable->shadowed && !compare(variable->name, name)) {
			*ret = variable_value(context, variable);
			return true;
		}
		if (variable->is_argument && text_equal(variable->name, "this")) {
			object = variable_value(context, variable);
			object = value_dereference(&object);
		}
	}
	return object.type && value_find_member(&object, name, ret);
}

struct match {
	struct loaded_module *module;
	struct entity *entity;
};

static bool look_in(struct evaluator *evaluator, struct loaded_module *module,
		    enum entity_kind kind, const char *name, struct match *match)
{
	struct image *image = program_image(evaluator->context->program, module);
	bool ambiguous = false;

	*match = (struct match){ module,
				 image ? image_find_entity(image, kind, name,
							   evaluator->context->unit, &ambiguous)
				       : NULL };
	if (ambiguous)
		eval_fail(evaluator,
			  "several things are named '%s'; add its namespace, or give a frame in "
			  "its file",
			  name);
	return match->entity;
}

/* Inside a namespace or class, a name means that scope's own before any outer one. */
static bool look_in_enclosing_scopes(struct evaluator *evaluator, enum entity_kind kind,
				     const char *name, struct match *match)
{
	const char *function = evaluator->place ? evaluator->place->function : NULL;

	for (size_t end = function ? strlen(function) : 0; end >= 2; end--) {
		if (function[end - 1] != ':' || function[end - 2] != ':')
			continue;

		AUTO_FREE char *qualified = must_format("%.*s%s", (int)end, function, name);

		if (look_in(evaluator, evaluator->context->module, kind, qualified, match))
			return true;
	}
	return false;
}

/* Most threads wait in the C library, whose private names must not hide the program's. */
static bool look_nearby(struct evaluator *evaluator, enum entity_kind kind, const char *name,
			struct match *match)
{
	const struct context *context = evaluator->context;

	return look_in_enclosing_scopes(evaluator, kind, name, match) ||
	       (context->unit &&
		context->module->image->main == image_dwarf_file(context->module->image) &&
		look_in(evaluator, context->module, kind, name, match)) ||
	       look_in(evaluator, program_main_module(context->program), kind, name, match) ||
	       look_in(evaluator, context->module, kind, name, match);
}

static bool look_everywhere(struct evaluator *evaluator, enum entity_kind kind, const char *name,
			    struct match *match)
{
	struct program *program = evaluator->context->program;

	program_find_all_modules(program);
	array_each(module, &program->modules)
		if (look_in(evaluator, *module, kind, name, match))
			return true;
	return false;
}

struct type *eval_find_type(struct evaluator *evaluator, const char *name, bool everywhere)
{
	struct match match;

	if (look_nearby(evaluator, ENTITY_TYPE, name, &match) ||
	    (everywhere && look_everywhere(evaluator, ENTITY_TYPE, name, &match)))
		return type_of_die(match.entity->unit, &match.entity->die);
	return NULL;
}

struct value eval_name(struct evaluator *evaluator, const char *name)
{
	const struct context *context = evaluator->context;
	struct value local;
	struct match match;

	if (text_starts_with(name, "::"))
		name += 2;
	else if (eval_find_local(evaluator, name, &local))
		return local;
	if (!look_nearby(evaluator, ENTITY_VARIABLE, name, &match) &&
	    !look_nearby(evaluator, ENTITY_ENUMERATOR, name, &match) &&
	    !look_everywhere(evaluator, ENTITY_VARIABLE, name, &match) &&
	    !look_everywhere(evaluator, ENTITY_ENUMERATOR, name, &match)) {
		evaluator->result.name_unknown |= !evaluator->result.error;
		return eval_fail(evaluator, "no variable '%s' is in scope, or it has no debug info",
				 name);
	}

	struct entity *entity = match.entity;

	if (entity->kind == ENTITY_ENUMERATOR)
		return value_from_number(context, type_of_die(entity->unit, &entity->enumeration),
					 die_number(&entity->die, DW_AT_const_value).value);

	struct value value = global_value(context, match.module, entity);

	if (!context->thread && global_is_thread_local(context, entity))
		return eval_fail(evaluator, "'%s' is thread-local; give a thread", name);
	return value;
}

struct value eval_register(struct evaluator *evaluator, const char *name)
{
	const struct context *context = evaluator->context;
	const struct arch *arch = context->program->arch;
	AUTO_ARRAY register_list registers = { 0 };

	if (!context->frame)
		return eval_fail(evaluator, "$%s needs a thread", name);

	struct type *address = eval_pointer_type(evaluator, &void_type);
	int number = text_equal(name, "sp")   ? arch->sp
		     : text_equal(name, "fp") ? arch->frame_pointer
					      : NO_DWARF;
	struct type *type =
		number == NO_DWARF ? eval_integer_type(evaluator, arch->word_size, true) : address;

	if (text_equal(name, "pc") || text_equal(name, arch->pc_name))
		return value_from_number(context, address, context->frame->pc);
	arch_list_registers(context->program->device, context->thread, NULL, context->arena,
			    &registers);
	if (context->lane)
		arch_list_registers(context->program->device, context->thread, context->lane,
				    context->arena, &registers);
	array_each(candidate, &registers) {
		if (number == NO_DWARF && !strcasecmp(candidate->name, name) &&
		    candidate->bytes.size <= arch->word_size)
			number = candidate->dwarf;
		/* A GPU's are narrower than its addresses. */
		if (arch->dialect && number != NO_DWARF && number == candidate->dwarf)
			type = eval_integer_type(evaluator, candidate->bytes.size, false);
	}
	if (number == NO_DWARF)
		return eval_fail(evaluator,
				 "$%s is not a general register; see the registers table", name);

	uint64_t bits = 0;
	enum status status = location_read_number(
		context, &(struct location){ { PIECE_REGISTER, .number = (uint64_t)number } },
		to_size(type->size), &bits);

	return status ? value_lacking(context, type, status)
		      : value_from_number(context, type, bits);
}
