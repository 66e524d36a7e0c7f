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

	*inspection = (struct inspection){ TARGET_CLOSED, snapshot_create() };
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

struct fault fault_of(pid_t tid, const struct cpu_state *state)
{
	return (struct fault){ tid, .pc = cpu_pc(state), .sp = cpu_sp(state),
			       .registers = cpu_fingerprint(state) };
}

bool inspection_is_handling(struct inspection *inspection, const struct fault *fault)
{
	struct program *program = inspection->program;
	bool found = false;

	array_each(thread, &program->device->threads) {
		struct trace trace;

		if (thread->tid != (uint64_t)fault->tid)
			continue;
		trace_unwind(&trace, program, thread);
		array_each(frame, &trace.frames)
			found |= frame != trace.frames.items && frame->pc == fault->pc &&
				 frame_register(frame, (uint64_t)program->arch->sp).value ==
					 fault->sp;
		array_free(&trace.frames);
	}
	return found;
}

bool inspection_is_at(const struct inspection *inspection, const struct fault *fault)
{
	struct cpu_state state;

	if (!inspection->program->device->threads.count || !cpu_read(fault->tid, &state))
		return false;

	struct fault now = fault_of(fault->tid, &state);

	/* abort() makes calls of its own before it raises the signal again. */
	return now.pc == fault->pc && now.sp == fault->sp &&
	       (now.registers == fault->registers || fault->signal.si_code <= 0);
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
	for (size_t i = 0; !found && i < MIN(trace.frames.count, FRAMES_SEARCHED); i++) {
		struct loaded_module *module;
		const struct symbol *symbol = program_symbol_at(
			program, frame_lookup_pc(&trace.frames.items[i]), &module);

		found = symbol && text_is_among(symbol->linkage_name, mpi_aborts);
	}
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
