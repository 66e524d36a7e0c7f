/* What runs on a GPU, and what has gone wrong there. */
#include "analyze/tables/lanes.h"

struct launch {
	const struct kernel *kernel;
	int64_t threads, lanes, active;
};

static struct rows list_kernels(const struct part *part)
{
	const struct device *device = part->program->device;
	ARRAY(struct launch) launches = { 0 };

	array_each(kernel, &device->kernels)
		array_add(&launches, *kernel);
	array_each(thread, &device->threads) {
		if (!thread->group || !thread->group->kernel || !launches.items)
			continue;

		struct launch *launch = &launches.items[thread->group->kernel->number];

		launch->threads++;
		launch->lanes += (int64_t)thread->lanes.count;
		launch->active += __builtin_popcountll(thread_mask(thread, true));
	}
	return ROWS_KEEPING(part, &launches);
}

static struct cell kernel_name(struct row *row, const struct kernel *kernel)
{
	if (kernel->name || !kernel->entry.known)
		return cell_text(demangle(&row->scratch, kernel->name, false));

	const struct places *places = program_places_at(row->part->program, kernel->entry.value);

	return cell_text(places->items[places->count - 1].function);
}

static struct cell kernel_cell(struct row *row, int column)
{
	const struct launch *launch = row->item;
	const struct kernel *kernel = launch->kernel;
	struct program *program = row->part->program;
	const struct loaded_module *module;

	switch (column) {
	case kernels_kernel:
		return cell_integer(input_kernel_id(row->part->input, program->device, kernel));
	case kernels_name:
		return kernel_name(row, kernel);
	case kernels_module:
		module = kernel->entry.known ? program_module_at(program, kernel->entry.value)
					     : NULL;
		return cell_text(module ? module->module.path : NULL);
	case kernels_entry:
		return cell_maybe(kernel->entry);
	case kernels_launch_id:
		return cell_maybe(kernel->id);
	case kernels_status:
		return cell_text(kernel->status);
	case kernels_groups_x ... kernels_groups_z:
		return cell_maybe(kernel->groups[column - kernels_groups_x]);
	case kernels_group_size_x ... kernels_group_size_z:
		return cell_maybe(kernel->group_size[column - kernels_group_size_x]);
	case kernels_threads:
		return cell_integer(launch->threads);
	case kernels_lanes:
		return cell_integer(launch->lanes);
	case kernels_active_lanes:
		return cell_integer(launch->active);
	default:
		return cell_maybe(kernel->host_tid);
	}
}

const struct table kernels_table = { &kernels_schema, PER_PROGRAM, 2, list_kernels, kernel_cell };

struct fault {
	struct stray_fault facts;
	const struct actor *actor; /* or NULL */
	uint64_t lanes;
};

static struct fault fault_of(const struct actor *actor)
{
	const struct thread *thread = actor->thread;
	struct fault fault = {
		{ thread->fault, thread->unit, thread->fault_pc, thread->fault_address }, actor
	};

	array_each(lane, &thread->lanes) {
		if (lane->fault && !fault.facts.pc.known)
			fault.facts.pc = lane_pc(actor->program->device, thread, lane);
		fault.lanes |= (uint64_t)(lane->fault != NULL) << lane->number;
	}
	fault.lanes = fault.lanes ?: thread_mask(thread, true);
	if (!fault.facts.pc.known)
		fault.facts.pc = thread_pc(actor->program->device, thread);
	return fault;
}

static struct rows list_faults(const struct part *part)
{
	ARRAY(struct fault) faults = { 0 };

	for (size_t i = 0; program_dialect(part->program) && i < part->input->thread_count; i++) {
		const struct actor *actor =
			&part->world->actors.items[part->input->first_thread + i];

		if (actor->program == part->program && actor->thread->fault)
			array_push(&faults, fault_of(actor));
	}
	array_each(stray, &part->program->device->faults)
		array_add(&faults, *stray);
	return ROWS_KEEPING(part, &faults);
}

static const struct place *fault_place(const struct part *part, const struct fault *fault)
{
	struct maybe pc = fault->facts.pc;

	return (pc.known ? program_places_at(part->program, pc.value) : &unknown_places)->items;
}

static struct cell fault_cell(struct row *row, int column)
{
	const struct fault *fault = row->item;
	const struct thread *thread = fault->actor ? fault->actor->thread : NULL;
	const struct lane *lane =
		thread && fault->lanes
			? thread_lane(thread, (uint64_t)__builtin_ctzll(fault->lanes))
			: NULL;

	switch (column) {
	case faults_fault:
		return cell_text(fault->facts.name);
	case faults_kernel:
		return kernel_id_cell(row->part, thread);
	case faults_thread:
		return fault->actor ? cell_integer(fault->actor->id) : NULL_CELL;
	case faults_lane:
		return lane ? cell_integer(lane->number) : NULL_CELL;
	case faults_lanes:
		return lane ? cell_mask_ranges(&row->scratch, fault->lanes) : NULL_CELL;
	case faults_unit:
		return cell_maybe(fault->facts.unit);
	case faults_pc:
		return cell_maybe(fault->facts.pc);
	case faults_function:
		return cell_text(fault_place(row->part, fault)->function);
	case faults_file:
		return cell_text(fault_place(row->part, fault)->file);
	case faults_line:
		return cell_nonzero(fault_place(row->part, fault)->line);
	case faults_address:
		return cell_maybe(fault->facts.address);
	default:
		return work_item_cell(thread, lane, (enum coordinate)(column - faults_group_x));
	}
}

const struct table faults_table = { &faults_schema, PER_PROGRAM, 1, list_faults, fault_cell };
