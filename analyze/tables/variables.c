/* The values of locals and globals. */
#include "analyze/table.h"
#include "lib/debuginfo/scopes.h"

static const struct render_limits table_limits = { .elements = 200,
						   .characters = 4096,
						   .parts = 2000 };

/* The columns that both tables have, in this order. */
enum contents {
	CONTENTS_TYPE,
	CONTENTS_SPACE,
	CONTENTS_ADDRESS,
	CONTENTS_VALUE,
	CONTENTS_STATUS,
	CONTENTS_CUT
};

static const struct rendering *rendering_of(struct row *row)
{
	if (!row->rendered)
		value_render(&row->value, &table_limits, &row->rendering);
	row->rendered = true;
	return &row->rendering;
}

static struct cell contents_cell(struct row *row, enum contents column)
{
	struct value object = value_referent(row->value);
	bool in_memory = object.in_memory && !object.status;
	struct pointer at = { object.space, object.address };

	if (in_memory)
		at = context_resolve(object.context, at);

	switch (column) {
	case CONTENTS_TYPE:
		return cell_text(type_name(row->value.type));
	case CONTENTS_SPACE:
		return cell_text(in_memory		 ? space_name(at.space)
				 : object.from_registers ? "register"
							 : NULL);
	case CONTENTS_ADDRESS:
		return cell_maybe(
			(struct maybe){ at.address, in_memory && at.space != SPACE_UNKNOWN });
	case CONTENTS_VALUE:
		return cell_rendered(row->part->world, rendering_of(row));
	case CONTENTS_STATUS:
		return cell_text(status_name(rendering_of(row)->status));
	default:
		return cell_integer(rendering_of(row)->cut);
	}
}

static const struct context *keep_context(struct row *row, struct context context)
{
	return arena_copy(&row->scratch, &context, sizeof(context));
}

struct local {
	const struct call *call;
	const struct variable *variable;
};

static struct rows list_locals(const struct part *part, const struct lane *lane)
{
	struct strand *strand = lane_strand(part->world, part->actor, lane);

	for (size_t depth = 0; !strand->locals_listed && depth < strand->calls.count; depth++) {
		const struct call *call = &strand->calls.items[depth];
		struct context context =
			lane_context(part->actor, lane, call, NULL, &part->world->arena);
		const struct variable_list *list = place_variables(&context, call->place);

		for (size_t i = 0; i < list->count; i++)
			array_add(&strand->locals, call, &list->items[i]);
	}
	strand->locals_listed = true;
	return ROWS_OF(&strand->locals);
}

static const char *local_name(const void *item)
{
	return ((const struct local *)item)->variable->name;
}

static struct cell local_cell(struct row *row, int column)
{
	struct actor *actor = row->part->actor;
	const struct local *local = row->item;

	switch (column) {

	case variables_depth:
		return cell_integer(local->call->depth);
	case variables_name:
		return cell_text(local->variable->name);
	case variables_scope:
		return cell_text(local->variable->is_argument ? "argument" : "local");
	case variables_shadowed:
		return cell_integer(local->variable->shadowed);
	default:
		if (!row->valued)
			row->value = variable_value(
				keep_context(row, lane_context(actor, row->lane, local->call,
							       &row->trace, &row->scratch)),
				local->variable);
		row->valued = true;
		return contents_cell(row, (enum contents)(column - variables_type));
	}
}

const struct table variables_table = { &variables_schema, PER_THREAD,  200,	  NULL,
				       local_cell,	  list_locals, local_name };

struct global {
	struct entity *entity;
	struct actor *actor; /* for a thread-local one */
};

static struct rows list_globals(const struct part *part)
{
	struct image *image = program_image(part->program, part->module);
	struct context context = { part->program };
	ARRAY(struct global) globals = { 0 };

	if (!image)
		return (struct rows){ 0 };
	image_index_entities(image);
	array_each(entity, &image->globals) {
		/* Each Epiphany core has its own. */
		if (part->program->arch != &arch_epiphany &&
		    !global_is_thread_local(&context, *entity)) {
			array_add(&globals, *entity);
			continue;
		}
		for (size_t i = 0; i < part->input->thread_count; i++) {
			struct actor *actor =
				&part->world->actors.items[part->input->first_thread + i];

			if (actor->program == part->program)
				array_add(&globals, *entity, actor);
		}
	}
	return ROWS_KEEPING(part, &globals);
}

static struct cell global_cell(struct row *row, int column)
{
	const struct global *global = row->item;
	struct entity *entity = global->entity;
	struct context context = { row->part->program,
				   .thread = global->actor ? global->actor->thread : NULL,
				   .arena = &row->scratch };

	switch (column) {
	case globals_thread:
		return global->actor ? cell_integer(global->actor->id) : NULL_CELL;
	case globals_name:
		return cell_text(*entity->scope ? arena_format(&row->scratch, "%s%s", entity->scope,
							       entity->name)
						: entity->name);
	case globals_file:
		return cell_text(unit_declaration_file(entity->unit, &entity->die));
	case globals_line:
		return cell_maybe(die_number(&entity->die, DW_AT_decl_line));
	default:
		if (!row->valued)
			row->value = global_value(&context, row->part->module, entity);
		row->valued = true;
		return contents_cell(row, (enum contents)(column - globals_type));
	}
}

const struct table globals_table = { &globals_schema, PER_MODULE, 500, list_globals, global_cell };
