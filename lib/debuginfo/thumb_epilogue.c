/*
 * Only what moves the stack or the pc is decoded: a function that changes a preserved register pops
 * it again. The encodings are in chapter A6 of the ARMv7-A Architecture Reference Manual.
 */
#include "lib/debuginfo/thumb_epilogue.h"

#include "lib/base/text.h"

#define MOST_INSTRUCTIONS 4000
#define LONGEST_FUNCTION 2048
#define LONGEST_PROLOGUE 64
#define THUMB_FLAG 0x20
#define RECORD_AND_FIRST_FRAME (4 * KIB)

enum { FRAME_POINTER = 7, SP = 13, LR, PC };
enum outcome { GOES_ON, RETURNS, ENDS };

struct path {
	uint32_t registers[PC + 1];
	uint32_t known;
};

struct search {
	struct program *program;
	struct map seen;
	ARRAY(struct path) paths; /* in the order in which to try them */
};

static uint32_t read_at(const struct search *search, uint32_t address, size_t size)
{
	return (uint32_t)program_read_number(search->program, address, size).value;
}

static enum outcome assign(struct path *path, uint32_t to, uint32_t from, uint32_t added)
{
	if (to == SP || to == FRAME_POINTER) {
		path->registers[to] = path->registers[from] + added;
		path->known = (path->known & ~(1U << to)) | (path->known >> from & 1) << to;
	}
	return GOES_ON;
}

static void load(const struct search *search, struct path *path, uint32_t number, uint32_t step)
{
	struct maybe word = program_read_word(search->program, path->registers[SP]);

	path->registers[number] = (uint32_t)word.value;
	path->known = (path->known & ~(1U << number)) | (uint32_t)word.known << number;
	path->registers[SP] += step;
}

static enum outcome pop(const struct search *search, struct path *path, uint32_t list)
{
	for (uint32_t number = 0; number <= PC; number++)
		if (list >> number & 1)
			load(search, path, number == PC ? LR : number, 4);
	return list >> PC ? RETURNS : GOES_ON;
}

/* A function that saves lr is only starting. If lr is unknown, it is another one than ours. */
static enum outcome push(uint32_t list)
{
	return list >> LR & 1 ? RETURNS : ENDS;
}

static enum outcome branch(struct search *search, struct path *path, uint32_t target, bool always)
{
	if (!always)
		array_push(&search->paths, *path);
	path->registers[PC] = target;
	return GOES_ON;
}

/* It may never return, so every path without one is tried first. */
static enum outcome call(struct search *search, struct path *path)
{
	path->known &= ~(1U << LR);
	array_push(&search->paths, *path);
	return ENDS;
}

static uint32_t signed_offset(uint32_t bits, unsigned width)
{
	return (uint32_t)sign_extend(bits, width);
}

static enum outcome narrow_step(struct search *search, struct path *path, uint32_t code)
{
	uint32_t base = path->registers[PC] + 2, byte = code & 0xff;

	if ((code & 0xfe00) == 0xbc00)
		return pop(search, path, byte | (code & 0x100) << 7);
	if ((code & 0xfe00) == 0xb400)
		return push(byte | (code & 0x100) << 6);
	if ((code & 0xff00) == 0xb000)
		return assign(path, SP, SP, code & 0x80 ? -(code & 0x7f) * 4 : (code & 0x7f) * 4);
	if ((code & 0xff00) == 0xaf00)
		return assign(path, FRAME_POINTER, SP, byte * 4);
	if ((code & 0xff00) == 0x3700)
		return assign(path, FRAME_POINTER, FRAME_POINTER, byte);
	if ((code & 0xff87) == 0x4687 || (code & 0xff85) == 0x4485 || (code & 0xff00) == 0xde00)
		return ENDS; /* mov to pc; add to sp or pc; udf */
	if ((code & 0xff00) == 0x4600)
		return assign(path, (code & 7) | (code >> 4 & 8), code >> 3 & 15, 0);
	if ((code & 0xff00) == 0x4700)
		return code & 0x80 ? call(search, path) : RETURNS;
	if ((code & 0xf000) == 0xd000 && code < 0xde00)
		return branch(search, path, base + signed_offset(byte << 1, 9), false);
	if ((code & 0xf500) == 0xb100)
		return branch(search, path, base + ((code >> 2 & 0x3e) | (code >> 3 & 0x40)),
			      false);
	if ((code & 0xf800) == 0xe000)
		return branch(search, path, base + signed_offset((code & 0x7ff) << 1, 12), true);
	return GOES_ON;
}

static enum outcome wide_branch(struct search *search, struct path *path, uint32_t first,
				uint32_t second)
{
	uint32_t sign = first >> 10 & 1, high = second >> 13 & 1, low = second >> 11 & 1;
	uint32_t base = path->registers[PC], rest = (second & 0x7ff) << 1;

	if (second & 0x4000)
		return call(search, path);
	if (second & 0x1000)
		return branch(search, path,
			      base + signed_offset(sign << 24 | (high ^ sign ^ 1) << 23 |
							   (low ^ sign ^ 1) << 22 |
							   (first & 0x3ff) << 12 | rest,
						   25),
			      true);
	if ((first & 0x380) == 0x380) /* hints and barriers, or udf */
		return first & 0x400 ? ENDS : GOES_ON;
	return branch(search, path,
		      base + signed_offset(sign << 20 | low << 19 | high << 18 |
						   (first & 0x3f) << 12 | rest,
					   21),
		      false);
}

static enum outcome wide_addition(struct path *path, uint32_t first, uint32_t second)
{
	uint32_t value = (first & 0x400) << 1 | (second & 0x7000) >> 4 | (second & 0xff);

	/* The repeating patterns of the other form are never the size of a frame. */
	if (!(first & 0x200) && value >= 0x400)
		value = (0x80 | (value & 0x7f)) << (32 - (value >> 7));
	return assign(path, second >> 8 & 15, first & 15, first & 0x80 ? -value : value);
}

static enum outcome wide_step(struct search *search, struct path *path, uint32_t first,
			      uint32_t second)
{
	uint32_t byte = second & 0xff, target = second >> 12;

	if ((first & 0xf800) == 0xf000 && second & 0x8000)
		return wide_branch(search, path, first, second);
	if ((first & 0xfbe0) == 0xf100 || (first & 0xfbe0) == 0xf1a0 ||
	    (first & 0xfbf0) == 0xf200 || (first & 0xfbf0) == 0xf2a0)
		return wide_addition(path, first, second);
	if (first == 0xe8bd)
		return pop(search, path, second);
	if (first == 0xe92d)
		return push(second);
	if (first == 0xf84d && (second & 0xf00) == 0xd00)
		return push(1U << target);
	if (first == 0xe96d)
		return push(1U << target | 1U << (second >> 8 & 15));
	if (first == 0xf85d && (second & 0xf00) == 0xb00) {
		load(search, path, target == PC ? LR : target, byte);
		return target == PC ? RETURNS : GOES_ON;
	}
	if (first == 0xe8fd) {
		load(search, path, target, 4);
		load(search, path, second >> 8 & 15, byte * 4 - 4);
	}
	if ((first & 0xffbf) == 0xecbd || (first & 0xffbf) == 0xed2d) /* vpop, vpush */
		return assign(path, SP, SP, first & 0x100 ? -byte * 4 : byte * 4);
	/* A jump through a table, or arithmetic between sp and another register. */
	return ((first & 0xfff0) == 0xe8d0 && target == PC) ||
			       ((first & 0xfe00) == 0xea00 && (second >> 8 & 15) == SP)
		       ? ENDS
		       : GOES_ON;
}

static bool reaches_return(struct search *search, struct path *path)
{
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON) {
		uint32_t pc = path->registers[PC];
		struct maybe code = program_read_number(search->program, pc, 2);

		if (!code.known || map_get(&search->seen, pc) ||
		    search->seen.count >= MOST_INSTRUCTIONS)
			return false;
		map_put(&search->seen, pc, search);
		path->registers[PC] += code.value < 0xe800 ? 2 : 4;
		outcome = code.value < 0xe800 ? narrow_step(search, path, (uint32_t)code.value)
					      : wide_step(search, path, (uint32_t)code.value,
							  read_at(search, pc + 2, 2));
	}
	return outcome == RETURNS && path->known >> LR & path->known >> SP & 1;
}

/* Bit 0 of the address is set for Thumb code. */
static bool follows_call(const struct search *search, uint32_t address)
{
	uint32_t code = read_at(search, (address & ~1U) - 4, 4);

	if (address & 1)
		return (code & 0xc000f800) == 0xc000f000 || (code & 0xff870000) == 0x47800000;
	return (code & 0x0f000000) == 0x0b000000 || code >> 25 == 0x7d ||
	       (code & 0x0ffffff0) == 0x012fff30;
}

/* The registers of the push at `address`, if it saves lr. */
static uint32_t saved_at(const struct search *search, uint32_t address)
{
	uint32_t code = read_at(search, address, 4);

	if ((code & 0xff00) == 0xb500)
		return (code & 0xff) | 1U << LR;
	return (code & 0xe000ffff) == 0x4000e92d ? code >> 16 : 0;
}

/* A variadic function pushes the registers of its arguments shortly before the others. */
static uint32_t variadic_size(const struct search *search, uint32_t push)
{
	for (uint32_t back = 2; back <= 8; back += 2) {
		uint32_t code = read_at(search, push - back, 2);

		if (code == 0xb408 || code == 0xb40c || code == 0xb40e || code == 0xb40f)
			return 4 * (uint32_t)__builtin_popcount(code & 0xf);
	}
	return 0;
}

/* For a function that never returns, such as abort: undoes the nearest prologue before the pc. */
static bool undo_prologue(struct search *search, struct path *path, bool by_frame_pointer)
{
	uint32_t pc = path->registers[PC], start = pc - 2;

	while (pc - start < LONGEST_FUNCTION && !saved_at(search, start))
		start -= 2;

	uint32_t saved = saved_at(search, start);
	struct path entry = { .known = 1U << SP };

	for (uint32_t at = start; at < MIN(pc, start + LONGEST_PROLOGUE);) {
		uint32_t code = read_at(search, at, 2), second = read_at(search, at + 2, 2);

		if ((code & 0xff80) == 0xb080 || (code & 0xff00) == 0xaf00 || code == 0x466f)
			narrow_step(search, &entry, code);
		else if ((code & 0xffbf) == 0xed2d ||
			 (((code & 0xfbef) == 0xf1ad || (code & 0xfbff) == 0xf2ad) &&
			  !(second & 0x8000)))
			wide_step(search, &entry, code, second);
		at += code < 0xe800 ? 2 : 4;
	}

	uint32_t base = by_frame_pointer ? FRAME_POINTER : SP;

	if (!((entry.known & path->known) >> base & 1) ||
	    path->registers[base] < path->registers[SP])
		return false;
	path->registers[SP] = path->registers[base] - entry.registers[base];
	/* Such a function need not save the registers that it changes. */
	path->known &= 1U << SP | 1U << FRAME_POINTER;
	pop(search, path, saved);
	path->registers[SP] += variadic_size(search, start);
	return saved && path->known >> LR & path->known >> SP & 1 &&
	       follows_call(search, path->registers[LR]);
}

static bool is_in_thumb_code(const struct search *search, const struct trace *trace,
			     const struct frame *frame)
{
	if (frame->origin == FROM_REGISTERS)
		return thread_named_register(trace->program->device, trace->thread, "cpsr").value &
		       THUMB_FLAG;
	/* The flags of a signal's frame are not kept, but it is often just past a system call. */
	if (frame_was_interrupted(frame))
		return read_at(search, (uint32_t)frame->pc - 2, 2) == 0xdf00;
	return follows_call(search, (uint32_t)frame->pc | 1);
}

/* glibc's function for that never returns. Its frame lies right below the thread's record. */
static bool starts_thread(const struct trace *trace, const struct frame *frame)
{
	struct loaded_module *module;
	const struct symbol *symbol =
		program_symbol_at(trace->program, frame_lookup_pc(frame), &module);

	if (symbol)
		return text_equal(symbol->linkage_name, "start_thread");
	return module && text_starts_with(basename(module->module.path), "libc.so") &&
	       thread_pointer(trace->program->device, trace->thread).value - frame->registers[SP] <
		       RECORD_AND_FIRST_FRAME;
}

enum step thumb_epilogue_step(const struct trace *trace, const struct frame *frame,
			      struct frame *caller)
{
	struct search search = { trace->program };
	struct path path = { .registers[PC] = (uint32_t)frame->pc };
	bool found = false, is_first = false;

	if (!is_in_thumb_code(&search, trace, frame))
		return STEP_NO_RULE;
	for (uint32_t number = 0; number <= (frame_was_interrupted(frame) ? LR : SP); number++) {
		path.registers[number] = (uint32_t)frame_register(frame, number).value;
		path.known |= (uint32_t)frame_register(frame, number).known << number;
	}
	array_push(&search.paths, path);
	for (size_t i = 0; !found && i < search.paths.count; i++) {
		path = search.paths.items[i];
		found = reaches_return(&search, &path) &&
			path.registers[SP] >= frame->registers[SP] &&
			follows_call(&search, path.registers[LR]);
	}
	if (!found && !frame_was_interrupted(frame) && !(is_first = starts_thread(trace, frame))) {
		for (int by_frame_pointer = 1; !found && by_frame_pointer >= 0;
		     by_frame_pointer--) {
			path = *search.paths.items;
			found = undo_prologue(&search, &path, by_frame_pointer);
		}
	}
	array_free(&search.paths);
	map_free(&search.seen, NULL);
	if (!found)
		return is_first ? STEP_OUTERMOST : STEP_NO_RULE;
	for (int number = 0; number <= SP; number++)
		if (number == SP || has_register(trace->program->arch->preserved, (uint64_t)number))
			frame_set_register(
				caller, number,
				(struct maybe){ path.registers[number], path.known >> number & 1 });
	caller->pc = path.registers[LR];
	caller->origin = FROM_EPILOGUE;
	return STEP_TAKEN;
}
