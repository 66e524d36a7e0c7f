#include "lib/debuginfo/unwind.h"

#include "lib/base/cancel.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epilogue.h"
#include "lib/debuginfo/epiphany_unwind.h"
#include "lib/debuginfo/exidx.h"

#include <string.h>

#define NOT_IN_CODE "a return address is not in code; the stack may be overwritten"
#define TOO_MANY_FRAMES "there are too many frames"

static struct frame blank_frame(const struct trace *trace)
{
	return (struct frame){
		.registers = arena_alloc(trace->arena,
					 trace->program->arch->frame_registers * sizeof(uint64_t)),
	};
}

void frame_from_registers(struct frame *frame, const struct program *program,
			  const struct thread *thread)
{
	const struct arch *arch = program->arch;
	bool big_endian = program->device->encoding.big_endian;

	for (int number = 0; number < arch->frame_registers; number++) {
		struct bytes bytes = arch_register_bytes(arch, thread, number);

		/* Of a vector register that a call preserves, only the low word is kept. */
		frame_set_register(
			frame, number,
			(struct maybe){ bytes_to_number(bytes.data, MIN(bytes.size, 8), big_endian),
					bytes.size != 0 });
	}
	if (thread->sp.known) {
		frame_set_register(frame, arch->sp, thread->sp);
		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			frame_set_register(frame, arch->syscall_arguments[i],
					   thread->syscall_arguments[i]);
	}
	frame->pc = thread_pc(program->device, thread).value;
}

static bool may_be_code(struct program *program, uint64_t address)
{
	const struct mapping *mapping = range_find(&program->space->mappings, address);

	if (!mapping) /* some writers of cores leave out what a file can supply */
		return program_module_at(program, address);
	return mapping->flags & MAPPING_EXECUTE || !(mapping->flags & MAPPING_ACCESS_KNOWN);
}

static uint64_t code_address(const struct trace *trace, uint64_t pointer)
{
	const struct program *program = trace->program;
	const char *name = program->arch->code_flags_name;

	return pointer & ~program->arch->code_address_flags &
	       ~(name ? thread_named_register(program->device, trace->thread, name).value : 0);
}

static const struct signal_stub no_stub;

static const struct signal_stub *match_stub(struct program *program, uint64_t pc)
{
	const struct signal_stub *stubs = program->arch->signal_stubs;
	uint8_t code[16];
	size_t size = program_read(program, pc, code, sizeof(code));

	for (size_t i = 0; i < COUNT_OF(program->arch->signal_stubs); i++)
		if (stubs[i].code.size &&
		    bytes_equal(stubs[i].code,
				(struct bytes){ code, MIN(size, stubs[i].code.size) }))
			return &stubs[i];
	return &no_stub;
}

/* NULL if the code at pc is none. */
static const struct signal_stub *signal_stub_at(struct program *program, uint64_t pc)
{
	struct loaded_module *module = program_module_at(program, pc);
	struct image *image = program_image(program, module);
	const struct signal_stub *stub =
		image ? map_get(&image->signal_stubs, pc - module->bias) : NULL;

	if (!stub) {
		stub = match_stub(program, pc);
		if (image)
			map_put(&image->signal_stubs, pc - module->bias, (void *)stub);
	}
	return stub == &no_stub ? NULL : stub;
}

/* musl does not mark its stub as one, and some kernels' and emulators' have no rules at all. */
static enum step signal_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	const struct arch *arch = trace->program->arch;
	const struct signal_stub *stub = signal_stub_at(trace->program, frame->pc);
	struct maybe sp = frame_register(frame, (uint64_t)arch->sp);

	if (!sp.known || !stub)
		return STEP_NO_RULE;
	frame->signal_stub = true;
	caller->origin = FROM_SIGNAL_CONTEXT;
	for (uint64_t i = 0; i < stub->word_count; i++) {
		struct maybe word = program_read_word(
			trace->program, sp.value + stub->context_offset + i * arch->word_size);

		if (!word.known)
			return STEP_UNREADABLE;
		if (stub->layout[i] == SAVED_PC)
			caller->pc = word.value;
		else if (stub->layout[i] != NO_DWARF)
			frame_set_register(caller, stub->layout[i], word);
	}
	return STEP_TAKEN;
}

/* After a jump to an address with no code, the registers are still as the call left them. */
static enum step bad_call_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	const struct arch *arch = trace->program->arch;
	struct maybe sp = frame_register(frame, (uint64_t)arch->sp), pc;

	if (!frame_was_interrupted(frame) || may_be_code(trace->program, frame->pc) || !sp.known)
		return STEP_NO_RULE;
	memcpy(caller->registers, frame->registers, arch->frame_registers * sizeof(uint64_t));
	caller->known = frame->known & arch->preserved;
	if (arch->link == NO_DWARF) {
		pc = program_read_word(trace->program, sp.value);
		sp.value += arch->word_size;
	} else {
		pc = frame_register(frame, (uint64_t)arch->link);
	}
	frame_set_register(caller, arch->sp, sp);
	caller->pc = pc.value;
	caller->origin = FROM_CALL;
	return pc.value ? STEP_TAKEN : STEP_NO_RULE;
}

static enum step table_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	return cfi_step(trace, frame, caller)
		       ?: trace->program->arch == &arch_arm ? exidx_step(trace, frame, caller)
							    : STEP_NO_RULE;
}

static enum step linux_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	return signal_step(trace, frame, caller) ?: table_step(trace, frame, caller) ?: bad_call_step(trace, frame, caller);
}

static enum step frame_pointer_step(const struct trace *trace, struct frame *frame,
				    struct frame *caller)
{
	struct program *program = trace->program;
	const struct arch *arch = program->arch;
	struct maybe record = frame_register(frame, (uint64_t)arch->frame_pointer);
	struct maybe sp = frame_register(frame, (uint64_t)arch->sp);
	const struct mapping *stack = range_find(&program->space->mappings, record.value);

	if (!arch->frame_record.usable || !record.known || !stack ||
	    record.value % arch->word_size ||
	    (sp.known && (record.value < sp.value || !range_has(stack->range, sp.value))))
		return STEP_NO_RULE;

	struct maybe pc = program_read_word(
		program, record.value + (uint64_t)arch->frame_record.return_address);

	caller->known = (register_mask){ 0 };
	caller->pc = pc.value;
	caller->origin = FROM_FRAME_POINTER;
	frame_set_register(
		caller, arch->frame_pointer,
		program_read_word(program, record.value + (uint64_t)arch->frame_record.next));
	if (arch->frame_record.gives_sp)
		frame_set_register(caller, arch->sp,
				   known(record.value + (uint64_t)arch->frame_record.sp));
	return pc.value && may_be_code(program, code_address(trace, pc.value)) ? STEP_TAKEN
									       : STEP_NO_RULE;
}

/* Where threads begin. Not every C library marks these as the outermost frames. */
static bool is_entry_point(struct program *program, const struct frame *frame)
{
	static const char *const names[] = { "_start", "__clone",      "clone",		"__clone3",
					     "clone3", "thread_start", "__thread_start" };
	struct places *places = program_places_at(program, frame_lookup_pc(frame));

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(places->items[places->count - 1].function, names[i]))
			return !frame_was_interrupted(frame);
	return false;
}

static uint64_t sp_of(const struct trace *trace, const struct frame *frame)
{
	return frame_register(frame, (uint64_t)trace->program->arch->sp).value;
}

/* A repeated pc alone is recursion. Comparing with one frame that moves ever less often finds any
 * loop. */
static bool repeats(const struct trace *trace, const struct frame *caller)
{
	size_t count = trace->frames.count, checkpoint = (size_t)1 << (63 - __builtin_clzll(count));
	const struct frame *candidates[] = { &trace->frames.items[count - 1],
					     &trace->frames.items[checkpoint - 1] };
	uint64_t pointer = (uint64_t)trace->program->arch->frame_pointer;

	for (size_t i = 0; i < COUNT_OF(candidates); i++)
		if (candidates[i]->pc == caller->pc &&
		    sp_of(trace, candidates[i]) == sp_of(trace, caller) &&
		    (sp_of(trace, caller) ||
		     candidates[i]->registers[pointer] == caller->registers[pointer]))
			return true;
	return false;
}

static const char *why_no_step(enum step step)
{
	return step == STEP_NO_RULE ? "there is no unwind information"
				    : "the caller's registers or stack were not captured";
}

/* Bad rules can make up callers without reading the stack. A few real ones may need none of it. */
static bool has_left_stack(const struct trace *trace, const struct frame *caller)
{
	return trace->frames.count % SHALLOW_FRAMES == 0 && sp_of(trace, caller) &&
	       !range_find(&trace->program->space->memory, sp_of(trace, caller) - 1);
}

/* The address spaces of all accelerators share one allowance, since a file may have thousands. */
static bool is_too_deep(const struct trace *trace)
{
	struct program *program = trace->program;
	bool is_host = program->device == snapshot_host(program->snapshot);
	size_t shares =
		is_host ? 1 : program->snapshot->devices.count * program->device->spaces.count;

	return trace->frames.count >= SHALLOW_FRAMES &&
	       (trace->frames.count >= (is_host ? FRAME_LIMIT : DEVICE_FRAME_LIMIT) ||
		program->deep_frames++ >= DEEP_FRAME_LIMIT / shares);
}

static const char *objection_to(const struct trace *trace, const struct frame *caller)
{
	if (!frame_was_interrupted(caller) && !may_be_code(trace->program, caller->pc - 1) &&
	    !signal_stub_at(trace->program, caller->pc))
		return NOT_IN_CODE;
	if (repeats(trace, caller))
		return "a frame repeats; the stack may be overwritten";
	if (has_left_stack(trace, caller))
		return why_no_step(STEP_UNREADABLE);
	return is_too_deep(trace) ? TOO_MANY_FRAMES : NULL;
}

static bool add_caller(struct trace *trace)
{
	struct program *program = trace->program;
	const struct arch *arch = program->arch;
	struct frame *frame = array_last(&trace->frames), caller = blank_frame(trace);

	if (arch->pc != NO_DWARF)
		frame_set_register(frame, arch->pc, known(frame->pc));

	enum step step = arch == &arch_epiphany ? epiphany_step(trace, frame, &caller)
						: linux_step(trace, frame, &caller);

	if (!step)
		step = is_entry_point(program, frame) ? STEP_OUTERMOST
						      : epilogue_step(trace, frame, &caller) ?: frame_pointer_step(trace, frame, &caller);
	caller.pc = code_address(trace, caller.pc);
	if (step == STEP_OUTERMOST ||
	    (step == STEP_TAKEN && !caller.pc && !frame_was_interrupted(&caller)))
		return false;
	trace->broken = step == STEP_TAKEN ? objection_to(trace, &caller) : why_no_step(step);
	if (!trace->broken) {
		array_push(&trace->frames, caller);
		return true;
	}
	if (is_entry_point(program, frame))
		trace->broken = NULL;
	return false;
}

/* The dump has the return addresses, so the rules are needed only for registers. */
static bool add_listed_caller(struct trace *trace)
{
	const struct lane_state *lane = trace->lane->own;
	size_t level = trace->frames.count - 1;
	struct frame caller = { 0 };

	cfi_step(trace, array_last(&trace->frames), &caller);
	if (level >= lane->call_depth)
		return false;
	caller.pc = level < lane->caller_count ? lane->callers[level] : 0;
	caller.origin = FROM_DRIVER;
	if (level >= DEVICE_FRAME_LIMIT)
		trace->broken = TOO_MANY_FRAMES;
	else if (!caller.pc)
		trace->broken = "the dump lacks the lane's callers";
	else
		array_push(&trace->frames, caller);
	return !trace->broken;
}

/* Optimised kernels have no rules at all. */
static bool is_kernel(const struct trace *trace, const struct frame *frame)
{
	const struct kernel *kernel = trace->thread->group ? trace->thread->group->kernel : NULL;
	struct loaded_module *module;
	const struct symbol *symbol =
		program_symbol_at(trace->program, frame_lookup_pc(frame), &module);

	return kernel && symbol &&
	       (text_equal(kernel->name, symbol->linkage_name) ||
		(kernel->entry.known &&
		 program_symbol_at(trace->program, kernel->entry.value, &module) == symbol));
}

static bool add_gpu_caller(struct trace *trace)
{
	struct frame *frame = array_last(&trace->frames), caller = { 0 };
	enum step step = cfi_step(trace, frame, &caller);

	if (step == STEP_OUTERMOST || is_kernel(trace, frame))
		return false;
	if (step != STEP_TAKEN)
		trace->broken = why_no_step(step);
	else if (!program_module_at(trace->program, caller.pc - 1))
		trace->broken = NOT_IN_CODE;
	else if (is_too_deep(trace))
		trace->broken = TOO_MANY_FRAMES;
	else
		array_push(&trace->frames, caller);
	return !trace->broken;
}

/* A kernel's own worker has no stack, and nor has a core that was never loaded. */
static bool runs_code(struct program *program, const struct thread *thread, uint64_t pc)
{
	return thread_sp(program->device, thread).value ||
	       (program->arch == &arch_epiphany && (pc || program_module_at(program, pc)));
}

void trace_unwind_lane(struct trace *trace, struct program *program, const struct thread *thread,
		       const struct lane *lane, struct arena *arena)
{
	struct maybe pc =
		lane ? lane_pc(program->device, thread, lane) : thread_pc(program->device, thread);

	*trace = (struct trace){ program, thread, lane, arena };
	if (!program->arch) {
		trace->broken = "the architecture is not supported";
	} else if (!pc.known) {
		trace->broken = "the thread's registers were not captured";
	} else if (program->arch->dialect) {
		array_add(&trace->frames, pc.value);
		while (!work_cancelled && (lane ? add_listed_caller(trace) : add_gpu_caller(trace)))
			continue;
	} else if (runs_code(program, thread, pc.value)) {
		struct frame innermost = blank_frame(trace);

		frame_from_registers(&innermost, program, thread);
		array_push(&trace->frames, innermost);
		while (!work_cancelled && add_caller(trace))
			continue;
	}
}

void trace_unwind(struct trace *trace, struct program *program, const struct thread *thread)
{
	trace_unwind_lane(trace, program, thread, NULL, &program->arena);
}

const struct frame *trace_scene(const struct trace *trace)
{
	if (trace->frames.count && trace->thread->fault &&
	    trace->program->snapshot->signal_sender.known)
		for (size_t i = trace->frames.count; i--;)
			if (trace->frames.items[i].origin == FROM_SIGNAL_CONTEXT)
				return &trace->frames.items[i];
	return trace->frames.items;
}
