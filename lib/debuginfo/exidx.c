#include "lib/debuginfo/exidx.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define INLINE_ENTRY UINT64_C(0x80000000)
#define FINISH 0xb0

enum { SP = 13, LR, PC };

static uint64_t follow(struct program *program, uint64_t address)
{
	return low_bits(
		address + (uint64_t)sign_extend(program_read_word(program, address).value, 31), 32);
}

static struct maybe find_entry(struct program *program, uint64_t pc)
{
	struct loaded_module *module = program_module_at(program, pc);
	struct image *image = program_image(program, module);
	GElf_Phdr table;
	uint64_t low = 0;

	if (!image || !elf_file_segment(image_headers(image), PT_ARM_EXIDX, &table))
		return (struct maybe){ 0 };

	uint64_t first = module->bias + table.p_vaddr;

	for (uint64_t high = table.p_memsz / ENTRY_SIZE; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (follow(program, first + middle * ENTRY_SIZE) <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct maybe){ first + (low - 1) * ENTRY_SIZE, low > 0 };
}

static bool read_instructions(struct program *program, uint64_t entry, struct buffer *code)
{
	uint64_t at = entry + 4, word = program_read_word(program, at).value, more = 0;

	if (word == CANNOT_UNWIND)
		return false;
	if (!(word & INLINE_ENTRY)) {
		at = follow(program, at);
		word = program_read_word(program, at).value;
	}
	if (!(word & INLINE_ENTRY)) { /* a personality routine, then instructions with a count */
		word = program_read_word(program, at += 4).value;
		more = word >> 24;
		buffer_add_number(code, word, 3);
	} else if (word >> 24 & 0xf) {
		more = word >> 16 & 0xff;
		buffer_add_number(code, word, 2);
	} else {
		buffer_add_number(code, word, 3);
	}
	while (more--)
		buffer_add_number(code, program_read_word(program, at += 4).value, 4);
	return true;
}

static void pop(struct program *program, struct frame *frame, uint64_t mask)
{
	uint64_t sp = frame->registers[SP];

	for (int number = 0; number <= PC; number++) {
		if (mask >> number & 1) {
			frame_set_register(frame, number, program_read_word(program, sp));
			sp += 4;
		}
	}
	if (!(mask >> SP & 1))
		frame->registers[SP] = sp;
}

/* Section 10.3 of the Exception Handling ABI for the Arm Architecture. */
static bool execute(struct program *program, struct cursor *code, uint64_t byte,
		    struct frame *frame)
{
	uint64_t *sp = &frame->registers[SP];

	if (byte < 0x80) {
		*sp += (((byte & 0x3f) << 2) + 4) * (byte < 0x40 ? 1 : UINT64_MAX);
	} else if (byte < 0x90) {
		uint64_t mask = ((byte & 0xf) << 8 | cursor_number(code, 1)) << 4;

		pop(program, frame, mask);
		return mask;
	} else if (byte < 0xa0) {
		frame_set_register(frame, SP, frame_register(frame, byte & 0xf));
	} else if (byte < 0xb0) {
		pop(program, frame, ((2U << (byte & 7)) - 1) << 4 | (byte & 8 ? 1U << LR : 0));
	} else if (byte == 0xb1) {
		pop(program, frame, cursor_number(code, 1) & 0xf);
	} else if (byte == 0xb2) {
		*sp += 0x204 + (cursor_leb128(code, false) << 2);
	} else if (byte == 0xb3 || byte == 0xc8 || byte == 0xc9) {
		*sp += ((cursor_number(code, 1) & 0xf) + 1) * 8 + (byte == 0xb3 ? 4 : 0);
	} else if ((byte & 0xf8) == 0xb8 || (byte & 0xf8) == 0xd0) {
		*sp += ((byte & 7) + 1) * 8 + (byte < 0xd0 ? 4 : 0);
	} else {
		return false;
	}
	return true;
}

enum step exidx_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	struct program *program = trace->program;
	struct maybe entry = find_entry(program, frame_lookup_pc(frame));
	AUTO_BUFFER instructions = { .encoding.big_endian = true };

	if (!entry.known || !read_instructions(program, entry.value, &instructions))
		return STEP_NO_RULE;

	struct cursor code = { { instructions.data, instructions.size } };

	for (int number = 4; number < PC; number++)
		if (number != 12)
			frame_set_register(caller, number, frame_register(frame, (uint64_t)number));
	for (uint64_t byte; code.left.size && (byte = cursor_number(&code, 1)) != FINISH;)
		if (!execute(program, &code, byte, caller))
			return STEP_NO_RULE;

	/* Only a signal frame holds the pc itself. */
	frame->signal_stub = frame_register(caller, PC).known;
	frame->cfa = frame_register(caller, SP);

	struct maybe pc = frame_register(caller, frame->signal_stub ? PC : LR);

	caller->pc = pc.value;
	caller->origin = frame->signal_stub ? FROM_SIGNAL_CONTEXT : FROM_UNWIND_TABLE;
	return pc.known && frame->cfa.known ? STEP_TAKEN : STEP_UNREADABLE;
}
