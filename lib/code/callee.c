#include "lib/code/callee.h"

#include "lib/base/text.h"
#include "lib/debuginfo/link_map.h"

static struct callee callee_at(struct program *program, uint64_t address)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, address, &module);

	return (struct callee){ symbol && symbol->address == address - module->bias
					? symbol->linkage_name
					: NULL,
				address };
}

/* The relocation names the function even before the dynamic linker has filled the slot. */
static struct callee callee_in_slot(struct program *program, const struct argument *argument)
{
	struct maybe slot = tracker_address(&(struct tracker){ 0 }, argument);
	struct loaded_module *module = slot.known ? program_module_at(program, slot.value) : NULL;
	const char *name = program_image(program, module)
				   ? link_map_slot_name(program, module, slot.value)
				   : NULL;
	uint64_t bound = name ? program_read_word(program, slot.value).value : 0;

	return (struct callee){ name, program_module_at(program, bound) == module ? 0 : bound };
}

static struct callee callee_behind_stub(struct program *program, uint64_t address)
{
	struct instruction stub = { .range.end = address, .action = ACTION_NOTHING };

	for (int i = 0; i < 2 && stub.action == ACTION_NOTHING; i++)
		if (!instruction_decode(program, stub.range.end, &stub))
			break;
	return stub.action == ACTION_JUMP ? callee_in_slot(program, &stub.first)
					  : (struct callee){ 0 };
}

struct callee instruction_callee(struct program *program, const struct instruction *instruction,
				 const struct tracker *tracker)
{
	const struct argument *target = &instruction->first;
	bool direct = target->kind == ARGUMENT_CONSTANT;
	struct callee callee = direct ? callee_behind_stub(program, target->number)
				      : callee_in_slot(program, target);

	if (callee.name)
		return callee;
	if (direct)
		return callee_at(program, target->number);
	if (target->kind == ARGUMENT_REGISTER)
		callee = callee_at(program, tracker_value(tracker, program, target).value);
	callee.indirect = true;
	return callee;
}

struct callee frame_callee(struct program *program, const struct frame *frame)
{
	struct instruction call;

	if (frame_was_interrupted(frame) || frame->signal_stub ||
	    !instruction_call_before(program, frame->pc, &call))
		return (struct callee){ 0 };

	struct tracker tracker = tracker_at_frame(frame);

	return instruction_callee(program, &call, &tracker);
}

bool never_returns(const char *name)
{
	static const char *const whole[] = { "abort",
					     "exit",
					     "_exit",
					     "_Exit",
					     "pthread_exit",
					     "__assert_fail",
					     "__cxa_throw",
					     "__cxa_rethrow",
					     "__stack_chk_fail",
					     "_Unwind_Resume",
					     "_ZSt9terminatev",
					     "__clang_call_terminate",
					     NULL };
	static const char *const starts[] = { "_gfortran_stop_", "_gfortran_error_stop",
					      "_gfortran_runtime_error", "_gfortran_os_error",
					      NULL };

	return text_is_among(name, whole) || text_starts_with_any(name, starts) ||
	       (text_starts_with(name, "_ZSt") && strstr(name, "__throw_"));
}
