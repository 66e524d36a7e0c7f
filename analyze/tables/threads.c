/* Threads, their lanes and their registers: all that needs no unwinding. */
#include "analyze/table.h"
#include "lib/base/clock.h"

#include <inttypes.h>

#define THREAD_RECORD_LIMIT (8 * KIB)

static uint64_t active_mask(const struct thread *thread)
{
	uint64_t mask = 0;

	array_each(lane, &thread->lanes)
		mask |= (uint64_t)lane->active << lane->number;
	return mask;
}

static struct cell syscall_arguments(struct row *row, const struct thread *thread)
{
	struct buffer text = { 0 };

	if (!thread->syscall.known)
		return NULL_CELL;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		buffer_format(&text, "%c\"0x%" PRIx64 "\"", i ? ',' : '[',
			      thread->syscall_arguments[i].value);
	buffer_add_text(&text, "]");
	return cell_text(arena_adopt(&row->scratch, buffer_text(&text)));
}

/* The C library puts a thread's own record at the top of its stack; the kernel, the main thread's
 * name. */
static struct range own_stack(const struct actor *actor)
{
	const struct snapshot *snapshot = actor->input->snapshot;
	bool is_main = actor->thread->inner_tid == snapshot->inner_pid.value;
	uint64_t top = is_main ? snapshot_auxv_entry(snapshot, AT_RANDOM).value
			       : thread_pointer(actor->program->device, actor->thread).value;
	const struct mapping *mapping =
		top ? range_find(&actor->program->space->mappings, top) : NULL;

	/* A stack that the program supplied may be any part of a mapping. */
	return mapping && (is_main || mapping->range.end - top <= THREAD_RECORD_LIMIT)
		       ? mapping->range
		       : (struct range){ 0 };
}

static struct cell thread_cell(struct row *row, int column)
{
	const struct thread *thread = row->part->actor->thread;
	const struct device *device = row->part->program->device;

	switch (column) {
	case threads_tid:
		return cell_bits(thread->tid);
	case threads_inner_tid:
		return cell_bits(thread->inner_tid);
	case threads_thread_name:
		return cell_text(thread->name);
	case threads_thread_state:
		return cell_text(thread->state);
	case threads_wchan:
		return cell_text(thread->wchan);
	case threads_syscall:
		return thread->syscall_name || !thread->syscall.known
			       ? cell_text(thread->syscall_name)
			       : cell_text(arena_format(&row->scratch, "syscall_%" PRIu64,
							thread->syscall.value));
	case threads_syscall_arguments:
		return syscall_arguments(row, thread);
	case threads_fault:
		return cell_text(thread->fault);
	case threads_pc:
		return cell_maybe(thread_pc(device, thread));
	case threads_sp:
		return cell_maybe(thread_sp(device, thread));
	case threads_simd_width:
		return cell_integer(thread->simd_width);
	case threads_exec_mask:
		return cell_bits(active_mask(thread));
	case threads_user_seconds:
		return cell_duration(thread->user_time, SECOND);
	case threads_system_seconds:
		return cell_duration(thread->system_time, SECOND);
	case threads_stack_start:
		return cell_nonzero(own_stack(row->part->actor).start);
	case threads_stack_end:
		return cell_nonzero(own_stack(row->part->actor).end);
	default:
		return cell_maybe(thread->last_cpu);
	}
}

const struct table threads_table = { &threads_schema, PER_THREAD, 1, NULL, thread_cell };

static struct rows list_lanes(const struct part *part)
{
	return ROWS_OF(&part->actor->thread->lanes);
}

static const struct place *lane_place(const struct part *part)
{
	struct maybe pc = thread_pc(part->program->device, part->actor->thread);

	return (pc.known ? program_places_at(part->program, pc.value) : &unknown_places)->items;
}

static struct cell lane_cell(struct row *row, int column)
{
	const struct lane *lane = row->item;

	switch (column) {
	case lanes_lane:
		return cell_integer(lane->number);
	case lanes_active:
		return cell_integer(lane->active);
	case lanes_pc:
		return thread_cell(row, threads_pc);
	case lanes_function:
		return cell_text(lane_place(row->part)->function);
	case lanes_file:
		return cell_text(lane_place(row->part)->file);
	case lanes_line:
		return cell_nonzero(lane_place(row->part)->line);
	case lanes_fault:
		return cell_text(lane->fault);
	case lanes_group_x ... lanes_group_z:
		return NULL_CELL;
	default:
		return NULL_CELL;
	}
}

const struct table lanes_table = { &lanes_schema, PER_THREAD, 2, list_lanes, lane_cell };

static struct rows list_registers(const struct part *part)
{
	register_list registers = { 0 };

	arch_list_registers(part->program->device, part->actor->thread, &part->world->arena,
			    &registers);
	return ROWS_KEEPING(part, &registers);
}

static struct cell register_cell(struct row *row, int column)
{
	const struct named_register *named = row->item;
	struct bytes bytes = named->bytes;

	switch (column) {
	case registers_lane:
		return cell_integer(0);
	case registers_name:
		return cell_text(named->name);
	case registers_value:
		return bytes.size > sizeof(uint64_t)
			       ? NULL_CELL
			       : cell_bits(bytes_to_number(
					 bytes.data, bytes.size,
					 row->part->program->device->encoding.big_endian));
	default:
		return (struct cell){ SQLITE_BLOB, .bytes = bytes };
	}
}

const struct table registers_table = { &registers_schema, PER_THREAD, 60, list_registers,
				       register_cell };
