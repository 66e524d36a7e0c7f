#include "lib/debuginfo/tracker.h"

#define UNKNOWN ((struct maybe){ 0 })

static void set_register(struct tracker *tracker, int number, struct maybe value)
{
	tracker->registers[number] = value.value;
	tracker->known =
		(uint16_t)((tracker->known & ~(1U << number)) | (unsigned)value.known << number);
}

struct tracker tracker_at_frame(const struct frame *frame)
{
	struct tracker tracker = { .reads_variables = true };

	for (int number = 0; number < GENERAL_REGISTERS; number++)
		set_register(&tracker, number, frame_register(frame, (uint64_t)number));
	return tracker;
}

struct maybe tracker_register(const struct tracker *tracker, int number)
{
	if (number == NO_REGISTER)
		return known(0);
	return tracker->known >> number & 1 ? known(tracker->registers[number]) : UNKNOWN;
}

struct maybe tracker_address(const struct tracker *tracker, const struct argument *argument)
{
	if (argument->kind != ARGUMENT_MEMORY)
		return UNKNOWN;

	struct maybe base = tracker_register(tracker, argument->base),
		     index = tracker_register(tracker, argument->index);

	if (!base.known || !index.known || (argument->thread_local && !tracker->thread_pointer))
		return UNKNOWN;
	return known(base.value + index.value * argument->scale + argument->number +
		     (argument->thread_local ? tracker->thread_pointer : 0));
}

static struct maybe load(const struct tracker *tracker, struct program *program,
			 struct maybe address, uint8_t size)
{
	struct range range = { address.value, address.value + size };

	if (!address.known)
		return UNKNOWN;
	if (tracker->thread_pointer && address.value == tracker->thread_pointer)
		return address; /* the ABI has that word point to itself */
	for (size_t i = tracker->store_count; i--;) {
		const struct store *store = &tracker->stores[i];

		if (range_size(range_overlap(store->range, range)))
			return range_compare(&store->range, &range) ? UNKNOWN : store->value;
	}

	const struct mapping *mapping = range_find(&program->space->mappings, address.value);

	if (!tracker->reads_variables && (!mapping || mapping->flags & MAPPING_WRITE))
		return UNKNOWN;
	return program_read_number(program, address.value, size);
}

static void store(struct tracker *tracker, struct maybe address, uint8_t size, struct maybe value)
{
	struct store added = { { address.value, address.value + size }, value };
	struct store *stores = tracker->stores;

	if (!address.known)
		return;
	if (tracker->store_count == TRACKED_STORES) { /* the two oldest become one unknown span */
		stores[1] = (struct store){ { MIN(stores[0].range.start, stores[1].range.start),
					      MAX(stores[0].range.end, stores[1].range.end) } };
		memmove(stores, stores + 1, --tracker->store_count * sizeof(*stores));
	}
	stores[tracker->store_count++] = added;
}

struct maybe tracker_value(const struct tracker *tracker, struct program *program,
			   const struct argument *argument)
{
	if (argument->kind == ARGUMENT_CONSTANT)
		return known(argument->number);
	if (argument->kind != ARGUMENT_REGISTER)
		return load(tracker, program, tracker_address(tracker, argument), argument->size);

	struct maybe whole = tracker_register(tracker, argument->base);

	/* One byte may be the second, as ah is. */
	return (struct maybe){ low_bits(whole.value, argument->size * 8U),
			       whole.known && argument->size > 1 };
}

static uint64_t combine(enum action action, uint64_t left, uint64_t right, unsigned bits)
{
	switch (action) {
	case ACTION_ADD:
		return left + right;
	case ACTION_SUBTRACT:
		return left - right;
	case ACTION_SHIFT_LEFT:
		return left << right % 64;
	case ACTION_SHIFT_RIGHT:
		return left >> right % 64;
	case ACTION_SHIFT_RIGHT_SIGNED:
		return (uint64_t)(sign_extend(left, bits) >> right % 64);
	case ACTION_MULTIPLY:
		return left * right;
	case ACTION_AND:
		return left & right;
	default:
		return left ^ right;
	}
}

static struct maybe result_of(const struct tracker *tracker, struct program *program,
			      const struct instruction *instruction)
{
	const struct argument *first = &instruction->first, *second = &instruction->second,
			      *third = &instruction->third;
	enum action action = instruction->action;

	if (action == ACTION_TAKE_ADDRESS)
		return tracker_address(tracker, second);
	if (action == ACTION_POP)
		return load(tracker, program, tracker_register(tracker, RSP), 8);
	if (action == ACTION_XOR && first->kind == ARGUMENT_REGISTER &&
	    second->kind == ARGUMENT_REGISTER && first->base == second->base)
		return known(0);
	if (action == ACTION_OTHER)
		return UNKNOWN;

	struct maybe source = tracker_value(tracker, program, second);

	if (action == ACTION_MOVE_SIGNED)
		source.value = (uint64_t)sign_extend(source.value, second->size * 8U);
	if (action == ACTION_MOVE || action == ACTION_MOVE_SIGNED)
		return source;

	struct maybe other = tracker_value(tracker, program, third->kind ? third : first);

	return (struct maybe){ combine(action, third->kind ? source.value : other.value,
				       third->kind ? other.value : source.value, first->size * 8U),
			       source.known && other.known };
}

static void assign(struct tracker *tracker, struct program *program,
		   const struct instruction *instruction)
{
	const struct argument *first = &instruction->first;
	struct maybe result = result_of(tracker, program, instruction);
	struct maybe address = tracker_address(tracker, first);

	result.value = low_bits(result.value, first->size * 8U);
	tracker->known &= (uint16_t)~instruction->changes;
	if (first->kind == ARGUMENT_REGISTER)
		set_register(tracker, first->base, first->size >= 4 ? result : UNKNOWN);
	else
		store(tracker, address, first->size, result);
}

/* Only as an index is divided: an int that is not negative. */
static void divide(struct tracker *tracker, struct program *program, const struct argument *by)
{
	struct maybe low = tracker_register(tracker, RAX), high = tracker_register(tracker, RDX),
		     divisor = tracker_value(tracker, program, by);
	bool plain = by->size == 4 && low.known && high.known && !high.value && divisor.known &&
		     (int32_t)divisor.value > 0;

	set_register(tracker, RAX, plain ? known((uint32_t)low.value / divisor.value) : UNKNOWN);
	set_register(tracker, RDX, plain ? known((uint32_t)low.value % divisor.value) : UNKNOWN);
}

void tracker_step(struct tracker *tracker, struct program *program,
		  const struct instruction *instruction)
{
	struct maybe sp = tracker_register(tracker, RSP);

	switch (instruction->action) {
	case ACTION_CALL:
	case ACTION_SYSCALL:
		tracker->known &= (uint16_t)(program->arch->preserved[0] | 1U << RSP);
		break;
	case ACTION_PUSH:
		sp.value -= 8;
		store(tracker, sp, 8, tracker_value(tracker, program, &instruction->first));
		set_register(tracker, RSP, sp);
		break;
	case ACTION_POP:
		assign(tracker, program, instruction);
		sp.value += 8;
		set_register(tracker, RSP, sp);
		break;
	case ACTION_DIVIDE:
		divide(tracker, program, &instruction->first);
		break;
	case ACTION_NOTHING:
	case ACTION_COMPARE:
	case ACTION_JUMP:
	case ACTION_BRANCH:
		break;
	default:
		assign(tracker, program, instruction);
	}
}
