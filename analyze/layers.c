#include "analyze/layers.h"

#include "analyze/openmp.h"
#include "lib/base/text.h"
#include "lib/code/routine.h"
#include "lib/debuginfo/unwind.h"

#define MOST_JUMPS 4

const struct omp_runtime *frame_runtime(const struct actor *actor, const struct frame *frame)
{
	static const char *const prefixes[] = { "gomp_", "GOMP_",     "omp_set_",  "omp_get_",
						"__kmp", "_ZN17kmp_", "_ZN11kmp_", NULL };
	const struct loaded_module *module =
		program_module_at(actor->program, frame_lookup_pc(frame));

	array_each(runtime, &input_runtimes(actor->input)->runtimes)
		if ((*runtime)->module == module &&
		    (!(*runtime)->is_linked_in ||
		     text_starts_with_any(
			     program_symbol_name(actor->program, frame_lookup_pc(frame)),
			     prefixes)))
			return *runtime;
	return NULL;
}

static bool is_system_module(const struct loaded_module *module)
{
	/* Shorter prefixes would take in libdlib or libpthreadpool. */
	static const char *const names[] = {
		"libc.",    "libc-2.",	   "libpthread.", "libpthread-2.", "ld-linux",
		"ld-2.",    "ld-musl",	   "libm.",	  "libm-2.",	   "librt.",
		"librt-2.", "libdl.",	   "libdl-2.",	  "libstdc++",	   "libc++",
		"libgcc_s", "libgfortran", "libquadmath", "linux-vdso",	   "linux-gate",
		"[vdso]",   NULL
	};

	return module && text_starts_with_any(basename(module->module.path), names);
}

/* In a static program the libraries are the part without lines; or failing that, have such names.
 */
static bool is_system_place(struct program *program, const struct place *place)
{
	static const char *const prefixes[] = { "_",	     "pthread_",     "sem_",  "futex_",
						"do_futex_", "start_thread", "clone", "raise",
						"abort",     "sched_yield",  NULL };

	if (place->file)
		return text_starts_with(place->file, "/usr/include/") ||
		       strstr(place->file, "/include/c++/") ||
		       strstr(place->file, "/include/sycl/") ||
		       strstr(place->file, "/cuda/include/") ||
		       strstr(place->file, "-linux/include/");
	if (program->device != snapshot_host(program->snapshot))
		return false;
	if (snapshot_auxv_entry(program->snapshot, AT_BASE).value)
		return text_equal(place->function, "_start");

	struct image *image = program_image(program, program_main_module(program));

	return (image && image_dwarf_file(image)) ||
	       text_starts_with_any(place->function, prefixes);
}

/* MPI's work is spread over many libraries, so all that it has called counts as its own. */
static bool is_mpi_frame(const struct actor *actor, const struct frame *frame)
{
	if (!actor->input->mpi)
		return false;

	const struct loaded_module *module =
		program_module_at(actor->program, frame_lookup_pc(frame));

	return (module && module_is_mpi(&module->module)) ||
	       ((uintptr_t)frame >= (uintptr_t)actor->trace.frames.items &&
		(uintptr_t)frame <= (uintptr_t)actor->mpi.entry);
}

enum layer frame_layer(const struct actor *actor, const struct frame *frame)
{
	if (is_mpi_frame(actor, frame))
		return LAYER_MPI;
	if (frame_runtime(actor, frame))
		return LAYER_OPENMP;
	return frame->signal_stub || is_system_module(program_module_at(actor->program,
									frame_lookup_pc(frame)))
		       ? LAYER_SYSTEM
		       : LAYER_PROGRAM;
}

static bool is_clang_body(const struct place *place, bool of_debug_build)
{
	return place->function && strstr(place->function, "omp_outlined") &&
	       (strstr(place->function, "_debug__") != NULL) == of_debug_build;
}

enum layer call_layer(const struct actor *actor, const struct call *call)
{
	/* With -g, clang wraps each body in a second function. */
	if (call->depth &&
	    ((is_clang_body(call->place, false) && is_clang_body(call[-1].place, true)) ||
	     (text_starts_with(call->place->function, ".omp_task_entry.") &&
	      is_clang_body(call[-1].place, false))))
		return LAYER_OPENMP;
	return frame_layer(actor, call->frame)
		       ?: is_system_place(actor->program, call->place) ? LAYER_SYSTEM
								       : LAYER_PROGRAM;
}

/* The innermost of a frame's calls that is the program's own; or NULL. */
static const struct place *frame_program_place(const struct actor *actor, const struct frame *frame)
{
	const struct places *places =
		frame_layer(actor, frame)
			? NULL
			: program_places_at(actor->program, frame_lookup_pc(frame));

	for (size_t i = 0; places && i < places->count; i++)
		if (!is_system_place(actor->program, &places->items[i]))
			return &places->items[i];
	return NULL;
}

const char *frame_entry_name(const struct actor *actor, const struct frame *frame)
{
	const char *name = program_symbol_name(actor->program, frame_lookup_pc(frame));
	bool has_caller = frame != array_last(&actor->trace.frames);

	return name || !has_caller ? name : frame_callee(actor->program, frame + 1).name;
}

/* A function of the program that was called, and has no frame, has jumped on to the library. */
static void find_entry(const struct actor *actor, struct excursion *excursion)
{
	struct program *program = actor->program;
	struct callee callee = frame_callee(program, excursion->caller);
	bool only = false;

	for (int i = 0;
	     callee.address && frame_program_place(actor, &(struct frame){ callee.address }); i++) {
		const struct node *jump =
			i < MOST_JUMPS ? routine_tail_call(program, callee.address, &only) : NULL;

		excursion->jumped = true;
		excursion->jump = only ? jump : NULL;
		callee = jump ? jump->callee : (struct callee){ 0 };
	}
	excursion->entry = callee.name;
}

struct excursion actor_excursion(struct actor *actor)
{
	const struct frame *frames = actor_trace(actor)->trace.frames.items;
	struct excursion excursion = { trace_scene(&actor->trace),
				       frames ? frames + actor->trace.frames.count : NULL };

	for (const struct frame *frame = excursion.first; !excursion.site && frame != excursion.end;
	     frame++)
		if ((excursion.site = frame_program_place(actor, frame)))
			excursion.end = excursion.caller = frame;
	if (excursion.caller && excursion.caller != excursion.first)
		find_entry(actor, &excursion);
	return excursion;
}
