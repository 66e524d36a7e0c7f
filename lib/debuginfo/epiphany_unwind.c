#include "lib/debuginfo/epiphany_unwind.h"

#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"
#include "lib/debuginfo/epiphany_code.h"

#define LONGEST_EPILOGUE 64
#define STACK_TOP (LOCAL_SIZE - 16)

/* Where the code runs straight to its return, the sp that it will return with gives the CFA. */
static struct maybe cfa_by_epilogue(struct program *program, const struct frame *frame)
{
	struct maybe sp = frame_register(frame, CORE_SP);
	uint64_t pc = frame->pc, written = 0;

	for (int i = 0; i < LONGEST_EPILOGUE && sp.known; i++) {
		struct epiphany_instruction next = epiphany_decode(program, pc);

		if (!next.size || next.flow)
			return next.flow == FLOW_RETURN
				       ? known(sp.value + program->arch->cfa_above_sp)
				       : (struct maybe){ 0 };
		if (next.sets_sp && next.sp_base != CORE_SP)
			sp = written >> next.sp_base & 1 ? (struct maybe){ 0 }
							 : frame_register(frame, next.sp_base);
		sp.value += next.sets_sp ? (uint64_t)next.sp_addend : 0;
		sp.known &= next.sets_sp || !(next.written >> CORE_SP & 1);
		written |= next.written;
		pc += next.size;
	}
	return (struct maybe){ 0 };
}

struct survey {
	struct range code; /* empty if it has no symbol, or was not captured */
	bool leaves_handler;
	uint64_t written;
};

static struct survey survey_function(struct program *program, uint64_t pc)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, pc, &module);
	struct survey survey = { 0 };

	if (symbol && symbol->size <= LOCAL_SIZE)
		survey.code = (struct range){ symbol->address,
					      MAX(symbol->address + symbol->size, pc + 1) };
	for (uint64_t at = survey.code.start; at < survey.code.end;) {
		struct epiphany_instruction next = epiphany_decode(program, at);

		if (!next.size)
			return (struct survey){ 0 };
		survey.leaves_handler |= next.flow == FLOW_LEAVE_HANDLER;
		survey.written |= next.flow == FLOW_CALL
					  ? ~(program->arch->preserved[0] | REGISTER_BIT(CORE_SP))
					  : next.written;
		at += next.size;
	}
	return survey;
}

/* The one that is being served; SYNC only starts the program. */
static unsigned interrupt_in_hand(const struct thread *thread)
{
	uint64_t served = low_bits(epiphany_register(thread, CORE_IPEND).value, INTERRUPTS) &
			  ~(UINT64_C(1) << INTERRUPT_SYNC);

	return served ? (unsigned)__builtin_ctzll(served) : INTERRUPT_SYNC;
}

/* IRET holds one address. Once interrupts are on again, another may have replaced it. */
static bool may_trust_iret(const struct trace *trace)
{
	array_each(frame, &trace->frames)
		if (frame->origin == FROM_INTERRUPT)
			return false;
	return epiphany_register(trace->thread, CORE_STATUS).value & CORE_INTERRUPTS_OFF;
}

/* `step` is what the call frame information gave, which takes a handler for a function. */
static enum step leave_handler(const struct trace *trace, const struct frame *frame,
			       struct survey handler, enum step step, struct frame *caller)
{
	if (!may_trust_iret(trace))
		return STEP_UNREADABLE;
	if (step == STEP_NO_RULE) {
		if (handler.written >> CORE_SP & 1)
			return STEP_NO_RULE;
		memcpy(caller->registers, frame->registers, CORE_CONFIG * sizeof(uint64_t));
		caller->known = (register_mask){ 0 };
	} else {
		for (int number = 0; number < CORE_CONFIG; number++)
			if (!frame_register(caller, (uint64_t)number).known)
				caller->registers[number] = frame->registers[number];
	}
	caller->known |= frame->known & ~(register_mask){ handler.written };
	caller->pc = epiphany_register(trace->thread, CORE_IRET).value;
	caller->origin = FROM_INTERRUPT;
	caller->past_fault = interrupt_in_hand(trace->thread) == INTERRUPT_EXCEPTION;
	return STEP_TAKEN;
}

/* Start-up code has no rules. It calls main, and has nothing on the stack or no stack yet. */
static bool is_start_up(const struct trace *trace, const struct frame *frame)
{
	struct maybe sp = frame_register(frame, CORE_SP);
	const struct places *callee =
		frame == trace->frames.items
			? &unknown_places
			: program_places_at(trace->program, frame_lookup_pc(frame - 1));

	return text_equal(callee->items[callee->count - 1].function, "main") ||
	       (sp.known && (!sp.value || sp.value == STACK_TOP) &&
		program_module_at(trace->program, frame_lookup_pc(frame)));
}

enum step epiphany_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	struct program *program = trace->program;
	unsigned interrupt = interrupt_in_hand(trace->thread);
	uint64_t pc = frame_lookup_pc(frame);

	if (frame_was_interrupted(frame))
		frame->cfa = cfa_by_epilogue(program, frame);

	enum step step = cfi_step(trace, frame, caller);

	if (interrupt && pc < VECTORS_END)
		return leave_handler(trace, frame, (struct survey){ 0 }, step, caller);
	if (interrupt) {
		struct survey function = survey_function(program, pc);
		struct maybe entry = epiphany_decode(program, interrupt * 4UL).target;

		if (function.leaves_handler ||
		    (entry.known && range_has(function.code, entry.value)))
			return leave_handler(trace, frame, function, step, caller);
	}
	return step == STEP_NO_RULE && is_start_up(trace, frame) ? STEP_OUTERMOST : step;
}
