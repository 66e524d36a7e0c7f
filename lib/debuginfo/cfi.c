#include "lib/debuginfo/cfi.h"

#include "lib/debuginfo/frame_program.h"
#include "lib/debuginfo/gpu_frames.h"
#include "lib/debuginfo/location.h"

static const struct frame_rule *rule_at(struct image *image, const struct arch *arch,
					uint64_t address)
{
	struct frame_rule *rule = map_get(&image->frame_rules, address);

	if (rule)
		return rule;
	rule = arena_alloc(&image->arena, sizeof(*rule));
	frame_program_rule(image, arch, address, rule);
	map_put(&image->frame_rules, address, rule);
	return rule;
}

static struct maybe recover(const struct context *context, const struct register_rule *rule)
{
	uint8_t word_size = context->program->arch->word_size;
	struct maybe value;

	if (rule->saved_at.known)
		return program_read_word(
			context->program,
			low_bits(context->frame->cfa.value + rule->saved_at.value, word_size * 8U));

	struct location location = rule_locate(context, rule);

	value.known = !location_read_number(context, &location, word_size, &value.value);
	return value;
}

enum step cfi_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	struct program *program = trace->program;
	const struct arch *arch = program->arch;
	struct loaded_module *module = program_module_at(program, frame_lookup_pc(frame));
	struct image *image = program_image(program, module);
	const struct frame_rule *rule =
		image ? rule_at(image, arch, frame_lookup_pc(frame) - module->bias) : NULL;
	struct context context = { program,
				   module,
				   .thread = trace->thread,
				   .lane = trace->lane,
				   .frame = frame,
				   .arena = trace->arena };

	if (!rule || !rule->exists)
		return STEP_NO_RULE;
	if (!frame->cfa.known)
		frame->cfa.known = !expression_evaluate(&context, &rule->cfa, (struct maybe){ 0 },
							&frame->cfa.value);
	if (rule->outermost)
		return STEP_OUTERMOST;
	if (arch->dialect)
		return gpu_frame_step(&context, rule, caller);
	if (!frame->cfa.known)
		return STEP_UNREADABLE;
	for (int number = 0; number < arch->frame_registers; number++)
		caller->registers[number] = frame->registers[number];
	caller->known = frame->known & rule->unchanged;

	for (size_t i = 0; i < rule->count; i++)
		frame_set_register(caller, (int)rule->registers[i].number,
				   recover(&context, &rule->registers[i]));

	if (!frame_register(caller, (uint64_t)arch->sp).known)
		frame_set_register(caller, arch->sp, known(frame->cfa.value - arch->cfa_above_sp));

	struct maybe pc = frame_register(caller, rule->return_address);

	frame->signal_stub = rule->signal_stub;
	caller->pc = pc.value;
	caller->origin = rule->signal_stub ? FROM_SIGNAL_CONTEXT : FROM_UNWIND_TABLE;
	return pc.known ? STEP_TAKEN : STEP_UNREADABLE;
}
