/* OpenMP's runtimes, regions, threads and tasks. */
#include "analyze/tables/openmp.h"

#include "analyze/outlines.h"
#include "analyze/waits/waits.h"
#include "capture/openmp/watch.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

struct cell runtime_id(const struct part *part, const struct omp_runtime *runtime)
{
	size_t number = 0;

	while (runtime->openmp->runtimes.items[number] != runtime)
		number++;
	return cell_integer(input_id_for(part->input, number));
}

struct cell region_id(const struct part *part, const struct omp_region *region)
{
	return region ? cell_integer(input_id_for(part->input, region->number)) : NULL_CELL;
}

struct cell task_id(const struct part *part, const struct omp_task *task)
{
	return task ? cell_integer(input_id_for(part->input, task->number)) : NULL_CELL;
}

struct cell thread_id(const struct part *part, const struct omp_thread *thread)
{
	return thread ? cell_integer(input_actor(part->world, part->input, thread->thread)->id)
		      : NULL_CELL;
}

static struct rows list_runtimes(const struct part *part)
{
	return ROWS_OF(&input_openmp(part->world, part->input)->runtimes);
}

static struct cell control_variables(struct row *row)
{
	static const char *const prefixes[] = { "OMP_", "KMP_", "GOMP_", NULL };
	const struct snapshot *snapshot = row->part->input->snapshot;
	struct buffer json = { 0 };

	if (!snapshot->producer && !snapshot->environment.count)
		return NULL_CELL;
	buffer_add_text(&json, "{");
	array_each(entry, &snapshot->environment) {
		const char *equals =
			text_starts_with_any(*entry, prefixes) ? strchr(*entry, '=') : NULL;

		if (!equals)
			continue;
		buffer_add(&json, ",", json.size > 1);
		text_json(&json,
			  (struct bytes){ (const uint8_t *)*entry, (size_t)(equals - *entry) });
		buffer_add_text(&json, ":");
		text_json(&json, text_bytes(equals + 1));
	}
	buffer_add_text(&json, "}");
	return cell_text(arena_adopt(&row->scratch, buffer_text(&json)));
}

static struct cell runtime_cell(struct row *row, int column)
{
	static const char *const statuses[] = { [OMP_READ] = "ok",
						[OMP_NOT_STARTED] = "not-started",
						[OMP_UNKNOWN_LAYOUT] = "unknown-layout",
						[OMP_MISSING_FILE] = "missing-file" };
	const struct omp_runtime *runtime = *(struct omp_runtime *const *)row->item;

	switch (column) {
	case omp_runtimes_omp_runtime:
		return runtime_id(row->part, runtime);
	case omp_runtimes_name:
		return cell_text(runtime->reader ? runtime->reader->name : NULL);
	case omp_runtimes_module:
		return cell_text(runtime->module->module.path);
	case omp_runtimes_status:
		return cell_text(statuses[runtime->status]);
	case omp_runtimes_read_by:
		return cell_text(runtime->by_ompd ? "ompd" : runtime->layout ? "layout" : NULL);
	case omp_runtimes_versions:
		return cell_text(runtime->versions);
	case omp_runtimes_openmp_version:
		return cell_maybe(runtime->openmp_version);
	case omp_runtimes_version_text:
		return cell_text(runtime->version_text);
	case omp_runtimes_ompd_api_version:
		return cell_maybe(runtime->ompd_api_version);
	case omp_runtimes_ompd_version_text:
		return cell_text(runtime->ompd_version_text);
	case omp_runtimes_tracks_states:
		return cell_maybe(
			(struct maybe){ runtime->tracks_states, runtime->status == OMP_READ });
	default:
		return control_variables(row);
	}
}

const struct table omp_runtimes_table = { &omp_runtimes_schema, PER_INPUT, 1, list_runtimes,
					  runtime_cell };

/* For the columns function, file, line and entry, numbered from 0. */
static struct cell directive_cell(const struct part *part, struct body body, int column)
{
	const struct directive *directive =
		column < 3 ? directive_of(part->world, part->input, body) : NULL;

	return !directive    ? cell_nonzero(body.entry)
	       : column == 0 ? cell_text(directive->function)
	       : column == 1 ? cell_text(directive->file)
			     : cell_nonzero(directive->line);
}

static struct rows list_regions(const struct part *part)
{
	return ROWS_OF(&input_openmp(part->world, part->input)->regions);
}

static struct cell region_cell(struct row *row, int column)
{
	const struct part *part = row->part;
	const struct omp_region *region = *(struct omp_region *const *)row->item;

	switch (column) {
	case regions_region:
		return region_id(part, region);
	case regions_parent:
		return region_id(part, region->parent);
	case regions_level:
		return cell_integer(region->level);
	case regions_active_level:
		return cell_integer(region->active_level);
	case regions_team_size:
		return cell_integer(region->team_size);
	case regions_function ... regions_entry:
		return directive_cell(part, region_body(part->world, part->input, region),
				      column - regions_function);
	case regions_leader:
		return thread_id(part, region->members[0]);
	case regions_leader_sp:
		return cell_maybe(region_outline(part->world, part->input, region)->leader_sp);
	case regions_lost_threads:
		return cell_integer(region->lost_threads);
	case regions_stalled_seconds:
		return cell_duration(openmp_stall(region), SECOND);
	case regions_tool_data:
		return cell_nonzero(region->tool_data);
	case regions_address:
		return cell_nonzero(region->team);
	default:
		return runtime_id(part, region->runtime);
	}
}

const struct table regions_table = { &regions_schema, PER_INPUT, 10, list_regions, region_cell };

static struct rows list_omp_threads(const struct part *part)
{
	return ROWS_OF(&input_openmp(part->world, part->input)->threads);
}

static const char *state_of(const struct part *part, const struct omp_thread *thread)
{
	static const char *const names[] = {
		[OMP_IDLE] = "idle",
		[OMP_BARRIER] = "wait_barrier",
		[OMP_INNER_BARRIER] = "wait_barrier",
		[OMP_REDUCTION_BARRIER] = "wait_barrier_implementation",
		[OMP_FINAL_BARRIER] = "wait_barrier_implicit_parallel",
		[OMP_TASKWAIT] = "wait_taskwait",
		[OMP_TASKGROUP] = "wait_taskgroup",
		[OMP_LOCK] = "wait_lock",
		[OMP_CRITICAL] = "wait_critical",
		[OMP_ATOMIC] = "wait_atomic",
		[OMP_ORDERED] = "wait_ordered",
	};
	const struct wait *wait =
		actor_wait(part->world, input_actor(part->world, part->input, thread->thread));

	if (wait->omp == thread)
		return names[wait->kind == WAIT_CRITICAL ? OMP_CRITICAL : wait->omp_wait];
	if (!thread->region)
		return thread->wait == OMP_IDLE ? names[OMP_IDLE] : NULL;
	return thread->region->parent ? "work_parallel" : "work_serial";
}

static struct cell omp_thread_cell(struct row *row, int column)
{
	const struct part *part = row->part;
	const struct omp_thread *thread = *(struct omp_thread *const *)row->item;
	const struct omp_region *region = thread->region;

	switch (column) {
	case omp_threads_thread:
		return thread_id(part, thread);
	case omp_threads_region:
		return region_id(part, region);
	case omp_threads_thread_num:
		return region ? cell_integer(thread->thread_number) : NULL_CELL;
	case omp_threads_team_size:
		return region ? cell_integer(region->team_size) : NULL_CELL;
	case omp_threads_level:
		return region ? cell_integer(region->level) : NULL_CELL;
	case omp_threads_active_level:
		return region ? cell_integer(region->active_level) : NULL_CELL;
	case omp_threads_omp_state:
		return cell_text(state_of(part, thread));
	case omp_threads_task:
		return task_id(part, thread->task);
	case omp_threads_pthread:
		return cell_maybe(
			thread_pointer(snapshot_host(part->input->snapshot), thread->thread));
	case omp_threads_global_num:
		return cell_maybe(thread->global_number);
	case omp_threads_recorded_state:
		return cell_text(thread->recorded_state);
	case omp_threads_wait_id:
		return cell_nonzero(thread->wait_id);
	case omp_threads_tool_data:
		return cell_nonzero(thread->tool_data);
	default:
		return runtime_id(part, thread->runtime);
	}
}

const struct table omp_threads_table = { &omp_threads_schema, PER_INPUT, 200, list_omp_threads,
					 omp_thread_cell };

/* libomp takes some of these from a frame pointer, which optimised code uses for other things. */
static struct cell frame_cell(const struct omp_task *task, uint64_t address)
{
	const struct mapping *stack =
		range_find(&task->runtime->openmp->program->space->mappings, address);

	return stack && task->thread &&
			       range_has(stack->range,
					 task->thread->blockage.tracker.registers[RSP])
		       ? cell_bits(address)
		       : NULL_CELL;
}

struct cell omp_task_cell(const struct part *part, const struct omp_task *task, int column)
{
	static const char *const states[] = { [TASK_RUNNING] = "running",
					      [TASK_SUSPENDED] = "suspended",
					      [TASK_QUEUED] = "queued",
					      [TASK_BLOCKED] = "blocked",
					      [TASK_DONE] = "done" };

	switch (column) {
	case tasks_task:
		return task_id(part, task);
	case tasks_runtime:
		return cell_text("openmp");
	case tasks_kind:
		return cell_text(task->is_explicit ? "explicit" : "implicit");
	case tasks_state:
		return cell_text(states[task->state]);
	case tasks_parent:
		return task_id(part, task->parent);
	case tasks_region:
		return region_id(part, task->region);
	case tasks_thread:
		return thread_id(part, task->thread);
	case tasks_function ... tasks_entry:
		return directive_cell(part, task_body(part->world, part->input, task),
				      column - tasks_function);
	case tasks_thread_num:
		return task->is_explicit ? NULL_CELL : cell_integer(task->thread_number);
	case tasks_final:
		return cell_maybe(task->final);
	case tasks_tied:
		return cell_maybe(task->tied);
	case tasks_scheduling_task:
		return task_id(part, task->scheduler);
	case tasks_exit_frame:
		return frame_cell(task, task->exit_frame);
	case tasks_enter_frame:
		return frame_cell(task, task->enter_frame);
	case tasks_tool_data:
		return cell_nonzero(task->tool_data);
	case tasks_address:
		return cell_nonzero(task->address);
	case tasks_omp_runtime:
		return runtime_id(part, task->runtime);
	default:
		return NULL_CELL;
	}
}

static struct rows list_dependencies(const struct part *part)
{
	return ROWS_OF(&input_openmp(part->world, part->input)->dependencies);
}

static struct cell dependency_cell(struct row *row, int column)
{
	const struct omp_dependency *edge = row->item;

	switch (column) {
	case task_dependencies_task:
		return task_id(row->part, edge->task);
	case task_dependencies_depends_on:
		return task_id(row->part, edge->predecessor);
	case task_dependencies_address:
		return cell_nonzero(edge->address);
	default:
		return cell_text(arena_adopt(
			&row->scratch, program_describe_address(row->part->input->programs.items[0],
								edge->address)));
	}
}

const struct table task_dependencies_table = { &task_dependencies_schema, PER_INPUT, 2000,
					       list_dependencies, dependency_cell };
