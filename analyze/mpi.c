#include "analyze/mpi.h"

#include "lib/base/text.h"
#include "lib/code/routine.h"

#include <ctype.h>

bool module_is_mpi(const struct module *module)
{
	static const char *const names[] = { "libmpi.",	    "libmpi_",	     "libmpich",
					     "libmpifort",  "libmpicxx",     "libopen-pal",
					     "libopen-rte", "libmca_common", "mca_",
					     NULL };

	return text_starts_with_any(basename(module->path), names);
}

/* The C name for a linker's name in any of MPI's bindings; NULL for any other. */
static const char *mpi_call_name(struct arena *arena, const char *linkage_name)
{
	static const char *const endings[] = { "_f08ts", "_f08", "_f" };
	const char *start = linkage_name ?: "";
	bool is_open_mpi_fortran = text_starts_with(start, "ompi_") && text_ends_with(start, "_f");

	start += is_open_mpi_fortran || tolower((unsigned char)*start) == 'p';
	if (strncasecmp(start, "mpi_", 4) != 0 || !isalpha((unsigned char)start[4]))
		return NULL;

	size_t size = strcspn(start, ".@");

	while (start[size - 1] == '_')
		size--;

	char *name = arena_copy(arena, start, size);

	for (size_t i = 0; i < size; i++)
		name[i] = (char)(i < 5 ? toupper : tolower)((unsigned char)name[i]);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (text_ends_with(name + 5, endings[i]))
			name[strlen(name) - strlen(endings[i])] = '\0';
	return name;
}

bool mpi_call_is_local(const char *name)
{
	static const char *const names[] = { "MPI_Wtime", "MPI_Wtick", "MPI_Comm_rank",
					     "MPI_Comm_size", NULL };

	return text_is_among(name, names);
}

static struct loaded_module *module_of(const struct trace *trace, const struct frame *frame)
{
	return program_module_at(trace->program, frame_lookup_pc(frame));
}

static const char *entered_as(const struct trace *trace, const struct frame *frame,
			      bool is_linked_in)
{
	struct program *program = trace->program;
	struct loaded_module *module = module_of(trace, frame);

	if (!module || !(is_linked_in ? module == program_main_module(program)
				      : module_is_mpi(&module->module)))
		return NULL;

	const char *symbol = program_symbol_name(program, frame_lookup_pc(frame));

	/* Programs have functions of their own with names like mpi_setup. */
	if (is_linked_in && !text_starts_with(symbol, "PMPI_") && !text_starts_with(symbol, "MPI_"))
		return NULL;

	const char *name = mpi_call_name(&program->arena, symbol);

	if (name || frame == array_last(&trace->frames))
		return name;
	/* The function that was called may have jumped on to another. */
	return mpi_call_name(&program->arena, frame_callee(program, frame + 1).name);
}

struct mpi_call trace_mpi_call(const struct trace *trace, bool is_linked_in)
{
	const struct loaded_module *calling = NULL;
	struct mpi_call call = { 0 };

	for (size_t i = trace->frames.count; i--;) {
		const struct frame *frame = &trace->frames.items[i];

		if (call.entry) {
			/* MPI has called the program back, as for an operator of its own. */
			if (calling && module_of(trace, frame) == calling)
				call = (struct mpi_call){ 0 };
		} else if ((call.name = entered_as(trace, frame, is_linked_in))) {
			call.entry = frame;
			calling = i + 1 < trace->frames.count ? module_of(trace, frame + 1) : NULL;
			calling = calling == module_of(trace, frame) ? NULL : calling;
		}
	}
	return call;
}

bool frame_polls_mpi(struct program *program, const struct frame *frame)
{
	static const char *const polls[] = { "MPI_Test",
					     "MPI_Iprobe",
					     "MPI_Improbe",
					     "MPI_Win_test",
					     "MPI_Request_get_status",
					     "MPI_Parrived",
					     NULL };
	struct routine *routine;
	const struct node *here = routine_frame_node(program, frame, &routine);

	if (!here)
		return false;

	size_t count = routine->nodes.count, at = (size_t)(here - routine->nodes.items);
	AUTO_FREE bool *ahead = must_alloc(count, 3);
	/* A loop with any other MPI call is the program's round of work. */
	bool *after_poll = ahead + count, *communicates = after_poll + count;

	for (size_t i = 0; i < count; i++) {
		const char *name =
			mpi_call_name(&program->arena, routine->nodes.items[i].callee.name);

		after_poll[i] = text_starts_with_any(name, polls);
		communicates[i] = name && !after_poll[i] && !mpi_call_is_local(name);
	}
	ahead[at] = true;
	routine_spread(routine, ahead, communicates);
	for (size_t i = 0; i < count; i++)
		after_poll[i] &= ahead[i];
	routine_spread(routine, after_poll, communicates);
	return after_poll[at];
}
