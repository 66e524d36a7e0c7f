#include "analyze/tables/lanes.h"
#include "lib/base/clock.h"

#include <inttypes.h>

#define THREAD_RECORD_LIMIT (8 * KIB)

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

	if (program_dialect(actor->program))
		return (struct range){ 0 };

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
		return cell_nonzero(thread->tid);
	case threads_inner_tid:
		return cell_nonzero(thread->inner_tid);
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
		return cell_nonzero(thread->simd_width);
	case threads_exec_mask:
	case threads_live_mask:
		return cell_bits(thread_mask(thread, column == threads_exec_mask));
	case threads_active_lanes:
		return cell_mask_ranges(&row->scratch, thread_mask(thread, true));
	case threads_first_lane:
		return thread_first_lane(thread) ? cell_integer(thread_first_lane(thread)->number)
						 : NULL_CELL;
	case threads_kernel:
		return kernel_id_cell(row->part, thread);
	case threads_unit:
		return cell_maybe(thread->unit);
	case threads_slot:
		return cell_maybe(thread->slot);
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
