#include "lib/debuginfo/dialect.h"
#include "lib/debuginfo/intel.h"

#include <inttypes.h>

#define DWARF_GRF 16
#define DWARF_HIGH_GRF 350
#define LOW_GRFS 256
#define CONTROL_IP 2
/* Current compilers set the next bit in every address of local memory. */
#define SHARED_ADDRESS_BITS 28

/* A size of 0 is the set's own width, which differs from one GPU to the next. */
#define BASE(name, dwarf, index)                                                                   \
	{                                                                                          \
		name, dwarf, INTEL_BASES, (index)*8, 8                                             \
	}

static const struct register_group registers[] = {
	{ "r", DWARF_GRF, INTEL_GRF, .count = LOW_GRFS },
	{ "r", DWARF_HIGH_GRF, INTEL_GRF, LOW_GRFS, .count = LOW_GRFS, .first = LOW_GRFS },
	{ "a", 272, INTEL_ADDRESS, .count = 16 },
	{ "f", 288, INTEL_FLAG, .count = 16 },
	{ "ce", 1, INTEL_CHANNEL_ENABLE },
	{ "sr", NO_DWARF, INTEL_STATE, .count = 16 },
	{ "cr", NO_DWARF, INTEL_CONTROL, .count = 16 },
	{ "tdr", NO_DWARF, INTEL_TDR, .count = 16 },
	{ "acc", 304, INTEL_ACCUMULATOR, .count = 16 },
	{ "mme", NO_DWARF, INTEL_MME, .count = 16 },
	{ "sp", NO_DWARF, INTEL_SP, .count = 16 },
	BASE("genstbase", 7, INTEL_GENERAL_BASE),
	BASE("sustbase", 8, INTEL_SURFACE_BASE),
	BASE("dynbase", NO_DWARF, INTEL_DYNAMIC_BASE),
	BASE("iobase", NO_DWARF, INTEL_INDIRECT_BASE),
	BASE("isabase", NO_DWARF, INTEL_CODE_BASE),
	BASE("blsustbase", 9, INTEL_BINDLESS_SURFACE_BASE),
	BASE("blsastbase", 10, INTEL_BINDLESS_SAMPLER_BASE),
	BASE("btbase", 5, INTEL_BINDING_TABLE_BASE),
	BASE("scrbase", 6, INTEL_SCRATCH_BASE),
	BASE("scrbase2", 11, INTEL_SECOND_SCRATCH_BASE),
	{ "dbg", NO_DWARF, INTEL_DEBUG, .count = 16 },
	{ "fc", NO_DWARF, INTEL_FLOW_CONTROL, .count = 64 },
	{ "msg", NO_DWARF, INTEL_MESSAGE, .count = 64 },
	{ "modeflags", NO_DWARF, INTEL_MODE_FLAGS, .count = 16 },
	{ "debugscratch", NO_DWARF, INTEL_DEBUG_SCRATCH, .count = 16 },
	/* A heapless device has these in place of the two scratch bases. */
	{ "threadscratch0", 6, INTEL_THREAD_SCRATCH, 0, 8 },
	{ "threadscratch1", 11, INTEL_THREAD_SCRATCH, 8, 8 },
	{ "s", NO_DWARF, INTEL_SCALAR, .count = 16 },
	{ 0 },
};

static void add_unknown_sets(const struct thread *thread, struct arena *arena, register_list *out)
{
	array_each(set, &thread->registers)
		if (set->type > INTEL_SCALAR && set->bytes.size)
			array_add(out, arena_format(arena, "set%" PRIu32, set->type), NO_DWARF,
				  set->bytes);
}

/* A heapless device has no bases, but the capture may have found its pc among the images. */
static struct maybe code_address(const struct thread *thread, struct maybe offset)
{
	struct maybe base = intel_word(thread, INTEL_BASES, INTEL_CODE_BASE, 8);
	struct maybe ip = intel_word(thread, INTEL_CONTROL, CONTROL_IP, 4);

	if (!base.known && thread->pc.known && ip.known)
		base = known(thread->pc.value - ip.value);
	return base.known && offset.known ? known(intel_canonical(base.value + offset.value))
					  : (struct maybe){ 0 };
}

static struct maybe program_counter(const struct thread *thread)
{
	return code_address(thread, intel_word(thread, INTEL_CONTROL, CONTROL_IP, 4));
}

/*
 * A call leaves the offset to return to, and then the mask of the lanes that made it. From Xe3P on,
 * it leaves a whole address, which must not be taken for a mask.
 */
static bool decode_return(const struct thread *thread, uint64_t saved, struct frame *caller)
{
	struct maybe pc = code_address(thread, known((uint32_t)saved));

	caller->pc = pc.value;
	caller->calling_lanes = intel_canonical(saved) == pc.value ? 0 : saved >> 32;
	return pc.known;
}

enum {
	OP_REGS = 0xeb,
	OP_PUSH_BIT_PIECE_STACK,
	OP_PUSH_SIMD_LANE,
	OP_PIECE_STACK,
	OP_BIT_PIECE_STACK,
	OP_REGVAL_BITS = 0xfe,
};

static const char *const operands[UINT8_MAX + 1] = {
	[OP_REGS... OP_BIT_PIECE_STACK] = "",
	[OP_REGVAL_BITS] = "1",
};

static enum status read_field(const struct context *context, struct piece piece, uint64_t *ret)
{
	return location_read_number(context, &(struct location){ .pieces = &piece, .count = 1 },
				    to_size(round_up(piece.bits, 8) / 8), ret);
}

/*
 * Variables in memory are found from a pointer in the last GRF. At a function's two ends that is
 * still, or again, the caller's, and would give the caller's variables under the wrong names.
 */
static bool frame_is_unset(const struct context *context, struct piece piece, uint64_t pointer)
{
	const struct register_set *general = thread_register_set(context->thread, INTEL_GRF);
	const struct frame *frame = context->frame;
	struct context caller = *context;
	uint64_t callers = 0;

	if (frame != context->trace->frames.items || context->trace->frames.count < 2 || !general ||
	    !general->width || piece.bits != 64 ||
	    piece.number != DWARF_GRF + general->bytes.size / general->width - 1)
		return false;
	caller.frame++;
	/* A call that leaves no mask may be to a subroutine, which shares its caller's frame. */
	return places_in_prologue(context->places, frame->pc - context->module->bias) ||
	       (caller.frame->calling_lanes && !read_field(&caller, piece, &callers) &&
		callers == pointer);
}

static void push_field(struct machine *machine, struct piece piece, uint64_t offset, uint64_t bits)
{
	const struct context *context = machine->context;
	uint64_t field = 0;

	piece.bit_offset = offset;
	piece.bits = bits;
	machine_fail(machine,
		     bits && bits <= 64 ? read_field(context, piece, &field) : STATUS_UNSUPPORTED);
	if (!machine->status && piece.kind == PIECE_REGISTER && context->trace && context->module &&
	    context->places && frame_is_unset(context, piece, field))
		machine_fail(machine, STATUS_OPTIMIZED_OUT);
	machine_push(machine, field);
}

static void execute(struct machine *machine, const struct operation *operation)
{
	const struct lane *lane = machine->context->lane;

	if (operation->code == OP_PUSH_SIMD_LANE) {
		machine_fail(machine, lane ? STATUS_OK : STATUS_OPTIMIZED_OUT);
		machine_push(machine, lane ? lane->number : 0);
		return;
	}

	uint64_t top = machine_pop(machine).bits;

	switch (operation->code) {
	case OP_REGS:
		machine->located = (struct piece){ PIECE_REGISTER, .number = top };
		break;
	case OP_REGVAL_BITS:
		push_field(machine,
			   (struct piece){ PIECE_REGISTER, .number = machine_pop(machine).bits },
			   top, operation->a);
		break;
	case OP_PUSH_BIT_PIECE_STACK: {
		uint64_t offset = machine_pop(machine).bits;

		push_field(machine, machine_take_piece(machine), offset, top);
		break;
	}
	case OP_PIECE_STACK:
		machine_add_piece(machine, top * 8, 0);
		break;
	default:
		machine_add_piece(machine, top, machine_pop(machine).bits);
	}
}

static enum memory_space space_of_class(uint64_t address_class)
{
	return address_class == 1 ? SPACE_SHARED : SPACE_MEMORY;
}

/* Older compilers mark an address by its top byte. A generic pointer has a tag in its top 3 bits.
 */
enum { MARK_SCRATCH = 0x09, MARK_SHARED = 0x0a, TAG_SHARED = 2 };

static struct pointer resolve(const struct context *context, struct pointer pointer)
{
	uint64_t mark = pointer.address >> 56, offset = (uint32_t)pointer.address;

	if (pointer.space == SPACE_SHARED || mark == MARK_SHARED || mark >> 5 == TAG_SHARED)
		return (struct pointer){ SPACE_SHARED, low_bits(offset, SHARED_ADDRESS_BITS) };
	if (pointer.space != SPACE_MEMORY && pointer.space != SPACE_GLOBAL)
		return (struct pointer){ SPACE_UNKNOWN };
	if (mark != MARK_SCRATCH)
		return (struct pointer){ SPACE_GLOBAL, intel_canonical(pointer.address) };

	uint64_t base = context->thread ? intel_scratch_base(context->thread) : 0;

	return (struct pointer){ base ? SPACE_GLOBAL : SPACE_UNKNOWN,
				 intel_canonical(base + offset) };
}

static const struct dialect dialect = {
	.operands = operands,
	.execute = execute,
	.space_of_class = space_of_class,
	.resolve = resolve,
	.constant_registers = { 5, 12 },
	.decode_return = decode_return,
	.canonical = intel_canonical,
};

const struct arch arch_intelgt = {
	.name = "intelgt",
	.machine = EM_INTELGT,
	.word_size = 8,
	.registers = registers,
	.sp = NO_DWARF,
	.frame_pointer = NO_DWARF,
	.pc = NO_DWARF,
	.link = 0,
	.dialect = &dialect,
	.add_composite_registers = add_unknown_sets,
	.program_counter = program_counter,
};

#define OPCODE_MASK 0x7f
#define IS_COMPACT (UINT64_C(1) << 29)
#define ENDS_THREAD (UINT64_C(1) << 34)

enum { OPCODE_RET = 0x2d, OPCODE_SEND = 0x31, OPCODE_SENDC, LAST_NEWER_SEND = 0x36 };

bool intel_code_has_exit(struct bytes code)
{
	uint64_t word;

	for (size_t at = 0; at + sizeof(word) <= code.size; at += word & IS_COMPACT ? 8 : 16) {
		word = bytes_to_number(code.data + at, sizeof(word), false);

		uint64_t opcode = word & OPCODE_MASK;
		bool is_send = opcode == OPCODE_SEND || opcode == OPCODE_SENDC;

		if (opcode == OPCODE_RET || (is_send && word & ENDS_THREAD) ||
		    (opcode > OPCODE_SENDC && opcode <= LAST_NEWER_SEND))
			return true;
	}
	return false;
}
