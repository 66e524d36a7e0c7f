/* Where each lane is, and which work-item it runs. */
#include "analyze/tables/lanes.h"

#include "lib/base/text.h"
#include "lib/debuginfo/scopes.h"

struct cell work_item_cell(const struct thread *thread, const struct lane *lane,
			   enum coordinate coordinate)
{
	const struct work_group *group = thread ? thread->group : NULL;
	size_t axis = coordinate % 3;
	struct maybe id = group ? group->id[axis] : (struct maybe){ 0 };

	if (coordinate < ITEM_X)
		return cell_maybe(id);
	if (!lane || !lane->item_known)
		return NULL_CELL;
	if (coordinate < GLOBAL_X)
		return cell_integer(lane->item[axis]);
	return id.known && group->kernel && group->kernel->group_size[axis].known
		       ? cell_bits(id.value * group->kernel->group_size[axis].value +
				   lane->item[axis])
		       : NULL_CELL;
}

struct cell kernel_id_cell(const struct part *part, const struct thread *thread)
{
	const struct kernel *kernel = thread && thread->group ? thread->group->kernel : NULL;

	return kernel ? cell_integer(input_kernel_id(part->input, part->program->device, kernel))
		      : NULL_CELL;
}

static struct cell cpu_global_id(struct row *row, size_t axis)
{
	static const char *const names[] = { WORK_ITEM_VARIABLE "0", WORK_ITEM_VARIABLE "1",
					     WORK_ITEM_VARIABLE "2" };
	struct actor *actor = row->part->actor;

	if (!row->part->input->runs_opencl)
		return NULL_CELL;
	array_each(call, &lane_strand(row->part->world, actor, row->lane)->calls) {
		struct context context = lane_context(actor, row->lane, call, NULL, &row->scratch);
		const struct variable_list *list = place_variables(&context, call->place);
		uint64_t id;

		for (size_t i = 0; i < list->count; i++) {
			if (!text_equal(list->items[i].name, names[axis]))
				continue;

			struct value value = variable_value(&context, &list->items[i]);

			if (!value_number(&value, &id))
				return cell_bits(id);
		}
	}
	return NULL_CELL;
}

static struct rows list_lane(const struct part *part, const struct lane *lane)
{
	(void)part;
	return (struct rows){ lane, 1 };
}

static const struct place *lane_place(const struct part *part, const struct lane *lane)
{
	struct maybe pc = lane_pc(part->program->device, part->actor->thread, lane);

	if (pc.known)
		return program_places_at(part->program, pc.value)->items;

	const struct strand *strand = lane_strand(part->world, part->actor, lane);

	return strand->calls.count ? strand->calls.items->place : unknown_places.items;
}

static struct cell lane_cell(struct row *row, int column)
{
	const struct thread *thread = row->part->actor->thread;
	const struct lane *lane = row->lane;

	switch (column) {
	case lanes_active:
		return cell_integer(lane->active);
	case lanes_pc:
		return cell_maybe(lane_pc(row->part->program->device, thread, lane));
	case lanes_function:
		return cell_text(lane_place(row->part, lane)->function);
	case lanes_file:
		return cell_text(lane_place(row->part, lane)->file);
	case lanes_line:
		return cell_nonzero(lane_place(row->part, lane)->line);
	case lanes_fault:
		return cell_text(program_dialect(row->part->program) ? lane->fault : thread->fault);
	case lanes_kernel:
		return kernel_id_cell(row->part, thread);
	case lanes_lane_state:
		return cell_text(lane->own ? lane->own->scheduling : NULL);
	default:
		return column >= lanes_global_x && !program_dialect(row->part->program)
			       ? cpu_global_id(row, (size_t)(column - lanes_global_x))
			       : work_item_cell(thread, lane,
						(enum coordinate)(column - lanes_group_x));
	}
}

const struct table lanes_table = { &lanes_schema, PER_THREAD, 2, NULL, lane_cell, list_lane };
