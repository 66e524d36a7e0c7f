#include "capture/wrapper/inspection.h"

#include "capture/linux/live_view.h"
#include "capture/linux/threads.h"
#include "lib/base/text.h"
#include "lib/debuginfo/unwind.h"

/* A stack overflow has many more, and none that is sought. */
#define FRAMES_SEARCHED 256

/* MPICH's fatal errors lie within the last two. */
static const char *const mpi_aborts[] = { "MPI_Abort", "PMPI_Abort", "MPIR_Err_return_comm",
					  "MPIR_Err_return_win", NULL };

static struct error *look(struct inspection *inspection, pid_t pid, struct tracer *tracer,
			  struct arena *arena)
{
	AUTO_ARRAY struct regions regions = { 0 };

	TRY(target_open(pid, &inspection->target));
	TRY(tracer_stop(tracer, &inspection->target, arena));
	TRY(regions_update(inspection->target.directory, arena, &regions));
	snapshot_destroy(inspection->view);
	inspection->view = live_view_create(&inspection->target, &regions);
	return threads_read(tracer, inspection->view);
}

void inspection_begin(struct inspection *inspection, const struct member *member)
{
	struct tracer tracer = { 0 };

	*inspection = (struct inspection){ TARGET_CLOSED, snapshot_create(),
					   .catalog.paths.without_dwarf = true };
	if (member->stage == MEMBER_TRACED)
		error_free(look(inspection, member->pid, &tracer, &inspection->arena));
	tracer_leave_stopped(&tracer);
	inspection->program = program_create(&inspection->catalog, inspection->view,
					     snapshot_host(inspection->view),
					     snapshot_host_space(inspection->view));
}

void inspection_end(struct inspection *inspection)
{
	program_destroy(inspection->program);
	catalog_free(&inspection->catalog);
	snapshot_destroy(inspection->view);
	arena_free(&inspection->arena);
	target_close(&inspection->target);
}

static const char *function_at(struct program *program, uint64_t address)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, address, &module);

	return symbol ? symbol->linkage_name : NULL;
}

static const struct fault *fault_at(const struct fault *faults, size_t count, uint64_t pc,
				    uint64_t sp)
{
	for (const struct fault *fault = faults; fault < faults + count; fault++)
		if (cpu_pc(&fault->state) == pc && cpu_sp(&fault->state) == sp)
			return fault;
	return NULL;
}

/*
 * Go's handler returns, having made the fault look like a call to its panic. A fatal panic ends on
 * another stack, to which only the frame pointers lead.
 */
static const struct fault *find_go_panic(struct program *program, const struct frame *innermost,
					 const struct fault *faults, size_t count)
{
	uint64_t word = program->arch->word_size, callee = 0;
	uint64_t frame = frame_register(innermost, (uint64_t)program->arch->frame_pointer).value;

	for (size_t i = 0; frame && i < FRAMES_SEARCHED; i++) {
		uint64_t caller = program_read_word(program, frame + word).value;
		const struct fault *fault = fault_at(faults, count, caller, frame + 2 * word);

		if (fault && text_starts_with(function_at(program, callee), "runtime.sigpanic"))
			return fault;
		callee = caller;
		frame = program_read_word(program, frame).value;
	}
	return NULL;
}

static const struct fault *find_handled(struct program *program, const struct thread *thread,
					const struct fault *faults, size_t count)
{
	const struct fault *found = NULL;
	struct trace trace;

	trace_unwind(&trace, program, thread);
	array_each(frame, &trace.frames)
		if (frame->origin == FROM_SIGNAL_CONTEXT)
			found = fault_at(faults, count, frame->pc,
					 frame_register(frame, (uint64_t)program->arch->sp).value)
					?: found;
	if (!found && trace.frames.count)
		found = find_go_panic(program, trace.frames.items, faults, count);
	array_free(&trace.frames);
	return found;
}

bool thread_is_at(const struct fault *fault)
{
	struct cpu_state now;

	/* abort() makes calls of its own before it raises the signal again. */
	return cpu_read(fault->tid, &now) && fault_at(fault, 1, cpu_pc(&now), cpu_sp(&now)) &&
	       (cpu_same_registers(&now, &fault->state) || fault->signal.si_code <= 0);
}

const struct fault *inspection_find_ongoing(struct inspection *inspection,
					    const struct fault *faults, size_t count, int signal)
{
	const struct fault *found = NULL;

	array_each(thread, &inspection->program->device->threads)
		if (count && thread->tid == (uint64_t)faults->tid)
			found = find_handled(inspection->program, thread, faults, count);
	for (size_t i = 0; !found && i < count; i++)
		if (faults[i].signal.si_signo == signal && thread_is_at(&faults[i]))
			found = &faults[i];
	return found;
}

pid_t inspection_find_exiting(const struct inspection *inspection)
{
	array_each(thread, &inspection->program->device->threads)
		if (text_equal(thread->syscall_name, "exit_group"))
			return (pid_t)thread->tid;
	return 0;
}

static bool is_in_mpi_abort(struct program *program, const struct thread *thread)
{
	struct trace trace;
	bool found = false;

	trace_unwind(&trace, program, thread);
	for (size_t i = 0; !found && i < MIN(trace.frames.count, FRAMES_SEARCHED); i++)
		found = text_is_among(function_at(program, frame_lookup_pc(&trace.frames.items[i])),
				      mpi_aborts);
	array_free(&trace.frames);
	return found;
}

pid_t inspection_find_mpi_abort(struct inspection *inspection)
{
	array_each(thread, &inspection->program->device->threads)
		if (is_in_mpi_abort(inspection->program, thread))
			return (pid_t)thread->tid;
	return 0;
}

uint64_t inspection_locate_mpi_abort(struct inspection *inspection)
{
	struct program *program = inspection->program;
	uint64_t address = 0;

	array_each(module, &program->modules)
		if (!address && program->device->encoding.word_size == sizeof(address) &&
		    text_starts_with(basename((*module)->module.path ?: ""), "libmpi"))
			address = program_symbol_in(program, *module, "PMPI_Abort", true);
	return address;
}
