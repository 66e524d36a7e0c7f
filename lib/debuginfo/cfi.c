#include "lib/debuginfo/cfi.h"

#include "lib/debuginfo/debug_frame.h"
#include "lib/debuginfo/gpu_frames.h"
#include "lib/debuginfo/location.h"

static Dwarf_Frame *find_row(struct image *image, uint64_t address)
{
	Dwarf_Frame *row = NULL;

	if (!image->eh_frame_opened && image->main)
		image->eh_frame = dwarf_getcfi_elf(image->main->elf);
	image->eh_frame_opened = true;
	if (image->eh_frame && !dwarf_cfi_addrframe(image->eh_frame, address, &row))
		return row;

	struct elf_file *files[] = { image->main, image_dwarf_file(image) };

	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (files[i] && elf_file_find_section(files[i], ".debug_frame") &&
		    !dwarf_cfi_addrframe(dwarf_getcfi(elf_file_dwarf(files[i])), address, &row))
			return row;
	return NULL;
}

static struct maybe offset_from_cfa(const Dwarf_Op *operations, size_t count)
{
	if (operations[0].atom != DW_OP_call_frame_cfa || count > 2 ||
	    (count == 2 && operations[1].atom != DW_OP_plus_uconst))
		return (struct maybe){ 0 };
	return known(count == 2 ? operations[1].number : 0);
}

/* libdw's defaults for x86-64 mistake rax for rbx, so the ABI decides what an absent rule means. */
static void translate(struct image *image, const struct arch *arch, Dwarf_Frame *row,
		      struct frame_rule *rule)
{
	AUTO_ARRAY ARRAY(struct register_rule) registers = { 0 };
	Dwarf_Op storage[3], *operations;
	size_t count;

	int return_address = dwarf_frame_info(row, NULL, NULL, &rule->signal_stub);

	if (return_address < 0 || return_address >= arch->frame_registers ||
	    dwarf_frame_cfa(row, &operations, &count))
		return;
	rule->exists = true;
	rule->return_address = (uint64_t)return_address;
	rule->cfa = expression_adopt(&image->arena, operations, count);
	for (int number = 0; number < arch->frame_registers; number++) {
		if (dwarf_frame_register(row, number, storage, &operations, &count))
			continue;
		if (count)
			array_add(&registers, (uint64_t)number,
				  expression_adopt(&image->arena, operations, count),
				  offset_from_cfa(operations, count));
		else if (number == return_address && operations)
			rule->outermost = true;
		else if (number == return_address ||
			 has_register(arch->preserved, (uint64_t)number))
			rule->unchanged |= only_register((uint64_t)number);
	}
	rule->count = registers.count;
	rule->registers = arena_copy(&image->arena, registers.items,
				     registers.count * sizeof(*registers.items));
}

static const struct frame_rule *rule_at(struct image *image, const struct arch *arch,
					uint64_t address)
{
	struct frame_rule *rule = map_get(&image->frame_rules, address);

	if (rule)
		return rule;

	AUTO_FREE Dwarf_Frame *row = arch->unknown_to_libdw ? NULL : find_row(image, address);

	rule = arena_alloc(&image->arena, sizeof(*rule));
	if (row)
		translate(image, arch, row, rule);
	else if (arch->unknown_to_libdw)
		debug_frame_rule(image, arch, address, rule);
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
