#include "analyze/layers.h"

#include "analyze/openmp.h"
#include "lib/base/text.h"
#include "lib/code/routine.h"

#define MOST_JUMPS 4

static const char *symbol_name(const struct actor *actor, const struct frame *frame)
{
	struct loaded_module *module = program_module_at(actor->program, frame_lookup_pc(frame));
	struct image *image = program_image(actor->program, module);

	return image ? image_symbol_name(image, frame_lookup_pc(frame) - module->bias) : NULL;
}

const struct omp_runtime *frame_runtime(const struct actor *actor, const struct frame *frame)
{
	static const char *const prefixes[] = { "gomp_", "GOMP_",     "omp_set_",  "omp_get_",
						"__kmp", "_ZN17kmp_", "_ZN11kmp_", NULL };
	const struct loaded_module *module =
		program_module_at(actor->program, frame_lookup_pc(frame));

	array_each(runtime, &input_runtimes(actor->input)->runtimes)
		if ((*runtime)->module == module &&
		    (!(*runtime)->is_linked_in ||
		     text_starts_with_any(symbol_name(actor, frame), prefixes)))
			return *runtime;
	return NULL;
}

static bool is_system_module(const struct loaded_module *module)
{
	static const char *const names[] = {
		"libc.",       "libc-",	     "libpthread", "ld-",    "libm.",	 "libm-",
		"librt",       "libdl",	     "libstdc++",  "libc++", "libgcc_s", "libgfortran",
		"libquadmath", "linux-vdso", "linux-gate", "[vdso]", NULL
	};

	return module && text_starts_with_any(basename(module->module.path), names);
}

/* In a static program only names tell the C library apart, and only where it has no lines. */
static bool is_linked_in_system(const struct call *call)
{
	static const char *const prefixes[] = { "_",	     "pthread_",     "sem_",  "futex_",
						"do_futex_", "start_thread", "clone", "raise",
						"abort",     "sched_yield",  NULL };

	return !call->place->file && text_starts_with_any(call->place->function, prefixes);
}

static bool is_system_header(const char *file)
{
	return file && (text_starts_with(file, "/usr/include/") || strstr(file, "/include/c++/"));
}

enum layer call_layer(const struct actor *actor, const struct call *call)
{
	const char *function = call->place->function;
	/* clang wraps each body, and with -g wraps it twice. */
	bool is_glue =
		text_starts_with(function, ".omp_task_entry.") ||
		(function && strstr(function, "omp_outlined") && !strstr(function, "_debug__") &&
		 call > actor->calls.items && call[-1].place->function &&
		 strstr(call[-1].place->function, "omp_outlined") &&
		 strstr(call[-1].place->function, "_debug__"));

	if (is_glue || frame_runtime(actor, call->frame))
		return LAYER_OPENMP;
	return call->frame->signal_stub || is_system_module(call->module) ||
			       is_system_header(call->place->file) || is_linked_in_system(call)
		       ? LAYER_SYSTEM
		       : LAYER_PROGRAM;
}

const char *frame_entry_name(const struct actor *actor, const struct frame *frame)
{
	const char *name = symbol_name(actor, frame);
	bool has_caller = frame != array_last(&actor->trace.frames);

	return name || !has_caller ? name : frame_callee(actor->program, frame + 1).name;
}

/* Only a call that went to another module than its frames are in has jumped on from there. */
static void find_entry(struct program *program, struct excursion *excursion)
{
	struct callee callee = frame_callee(program, excursion->caller);
	const struct loaded_module *inside =
		program_module_at(program, frame_lookup_pc(excursion->caller - 1));
	bool only = false;

	for (int i = 0; callee.address && program_module_at(program, callee.address) != inside;
	     i++) {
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
	const struct frame *frames = actor_unwind(actor)->trace.frames.items;
	struct excursion excursion = { frames, frames ? frames + actor->trace.frames.count : NULL };

	array_each(frame, &actor->trace.frames)
		if (actor->thread->fault && frame->origin == FROM_SIGNAL_CONTEXT)
			excursion.first = frame;
	array_each(call, &actor->calls) {
		if (call->frame >= excursion.first && call_layer(actor, call) == LAYER_PROGRAM) {
			excursion.site = call;
			excursion.end = excursion.caller = call->frame;
			break;
		}
	}
	if (excursion.caller && excursion.caller != excursion.first)
		find_entry(actor->program, &excursion);
	return excursion;
}
