/* Runs DWARF expressions. location.c reads what they locate. */
#include "lib/debuginfo/arithmetic.h"
#include "lib/debuginfo/call_sites.h"
#include "lib/debuginfo/dialect.h"
#include "lib/debuginfo/tls.h"

#define STEP_LIMIT 10000
#define DEPTH_LIMIT 12
#define PIECE_LIMIT 1024

static uint8_t word_size(const struct machine *machine)
{
	return machine->context->program->device->encoding.word_size;
}

void machine_fail(struct machine *machine, enum status status)
{
	machine->status = machine->status ?: status;
}

static void push(struct machine *machine, struct operand operand)
{
	operand.bits = low_bits(operand.bits, 8U * (operand.size ?: word_size(machine)));
	if (machine->depth < STACK_LIMIT)
		machine->stack[machine->depth++] = operand;
	else
		machine_fail(machine, STATUS_UNSUPPORTED);
}

void machine_push(struct machine *machine, uint64_t bits)
{
	push(machine, (struct operand){ bits });
}

static struct operand peek(struct machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	machine_fail(machine, STATUS_UNSUPPORTED);
	return (struct operand){ 0 };
}

struct operand machine_pop(struct machine *machine)
{
	struct operand top = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return top;
}

static void push_known(struct machine *machine, struct maybe value, enum status otherwise)
{
	if (!value.known)
		machine_fail(machine, otherwise);
	machine_push(machine, value.value);
}

static bool find_die(const struct machine *machine, uint64_t offset, bool in_unit, Dwarf_Die *ret)
{
	Dwarf_CU *unit = machine->expression->unit;
	Dwarf_Die root;

	if (!unit || !dwarf_cu_die(unit, &root, NULL, NULL, NULL, NULL, NULL, NULL))
		return false;
	offset += in_unit ? dwarf_dieoffset(&root) - dwarf_cuoffset(&root) : 0;
	return dwarf_offdie(dwarf_cu_getdwarf(unit), offset, ret);
}

static struct operand base_type(struct machine *machine, uint64_t offset)
{
	struct operand type = { 0 };
	Dwarf_Die die;

	if (!offset)
		return type;

	uint64_t size =
		find_die(machine, offset, true, &die) ? die_number(&die, DW_AT_byte_size).value : 0;

	if (size && size <= sizeof(type.bits))
		type = (struct operand){ 0, (uint8_t)size,
					 (uint8_t)die_number(&die, DW_AT_encoding).value };
	if (!type.size || (type.encoding == DW_ATE_float && size < sizeof(float)))
		machine_fail(machine, STATUS_UNSUPPORTED);
	return type;
}

static void load(struct machine *machine, struct piece from, uint64_t size, struct operand type)
{
	machine_fail(machine,
		     location_read_number(machine->context, &(struct location){ from },
					  to_size(size ?: word_size(machine)), &type.bits));
	push(machine, type);
}

/* A GPU's registers may be narrower than its addresses. */
static size_t register_size(const struct machine *machine, uint64_t number)
{
	const struct context *context = machine->context;
	struct bytes bytes = { 0 };

	if (context->frame && program_dialect(context->program))
		frame_gpu_register(context, number, &bytes);
	return MIN(bytes.size, word_size(machine));
}

static void load_register(struct machine *machine, uint64_t number, uint64_t addend)
{
	const struct frame *frame = machine->context->frame;
	struct maybe value = frame ? frame_register(frame, number) : (struct maybe){ 0 };

	if (!value.known) {
		load(machine, (struct piece){ PIECE_REGISTER, .number = number },
		     register_size(machine, number), (struct operand){ 0 });
		value.value = machine_pop(machine).bits;
	}
	machine_push(machine, value.value + addend);
}

static void dereference(struct machine *machine, bool with_space, uint64_t size, uint64_t type)
{
	struct piece from = { PIECE_MEMORY, .number = machine_pop(machine).bits };

	from.space = with_space
			     ? context_space_of_class(machine->context, machine_pop(machine).bits)
			     : SPACE_MEMORY;
	load(machine, from, size, base_type(machine, type));
}

static struct context nested_context(const struct machine *machine)
{
	struct context nested = *machine->context;

	nested.depth++;
	nested.steps = machine->steps;
	return nested;
}

/* Compilers describe the frame only as it is in the body of the function. A thread can stop
 * anywhere. */
static bool frame_is_unset(const struct context *context, uint64_t base)
{
	const struct frame *frame = context->frame;
	const struct expression *rule = context->places->frame_base;
	bool in_register = rule->count == 1 && rule->operations->code != DW_OP_call_frame_cfa;
	/* Where a call pushes the return address, the callee's own frame starts below that. */
	uint64_t highest = frame->cfa.value - (context->program->arch->link == NO_DWARF);

	return frame_was_interrupted(frame) &&
	       ((in_register && frame->cfa.known && base > highest) ||
		places_in_prologue(context->places, frame->pc - context->module->bias));
}

static void push_frame_base(struct machine *machine, uint64_t addend)
{
	struct context nested = nested_context(machine);
	struct places *places = nested.places;
	Dwarf_Attribute attribute;
	uint64_t base = 0;

	if (places && !places->frame_base &&
	    dwarf_attr(&places->items[places->count - 1].scope, DW_AT_frame_base, &attribute))
		places->frame_base = context_expression(&nested, &attribute);
	machine_fail(machine, places && places->frame_base
				      ? expression_evaluate(&nested, places->frame_base,
							    (struct maybe){ 0 }, &base)
				      : STATUS_OPTIMIZED_OUT);
	if (places && !machine->status && frame_is_unset(&nested, base))
		machine_fail(machine, STATUS_OPTIMIZED_OUT);
	machine_push(machine, base + addend);
}

static void push_entry_value(struct machine *machine, const struct operation *operation)
{
	const struct expression *inner = operation->nested;
	const struct operation *first = inner && inner->count == 1 ? inner->operations : NULL;
	struct context nested = nested_context(machine);
	struct parameter wanted = { 0 };
	struct operand value = { 0 };

	if (operation->code == DW_OP_GNU_parameter_ref) {
		find_die(machine, operation->a, true, &wanted.die);
	} else if (first && first->code >= DW_OP_reg0 && first->code <= DW_OP_reg31) {
		wanted.in_register = known(first->code - (unsigned)DW_OP_reg0);
	} else if (first && (first->code == DW_OP_regx || first->code == DW_OP_regval_type)) {
		wanted.in_register = known(first->a);
		value = base_type(machine, first->code == DW_OP_regx ? 0 : first->b);
	}
	machine_fail(machine, value_at_entry(&nested, &wanted, &value.bits));
	push(machine, value);
}

static void push_variable(struct machine *machine, uint64_t offset)
{
	struct context nested = nested_context(machine);
	Dwarf_Die die;
	uint64_t value = 0;

	machine_fail(machine, find_die(machine, offset, false, &die)
				      ? variable_number(&nested, &die, &value)
				      : STATUS_UNSUPPORTED);
	machine_push(machine, value);
}

/* Compilers call only the location of a variable, which takes nothing from the stack. */
static void call(struct machine *machine, const struct operation *operation)
{
	struct context nested = nested_context(machine);
	Dwarf_Attribute attribute;
	Dwarf_Die die;

	if (!find_die(machine, operation->a, operation->code != DW_OP_call_ref, &die))
		return machine_fail(machine, STATUS_UNSUPPORTED);
	if (!dwarf_attr(&die, DW_AT_location, &attribute))
		return machine_fail(machine, STATUS_OPTIMIZED_OUT);

	struct location called = location_evaluate(&nested, context_expression(&nested, &attribute),
						   (struct maybe){ 0 });

	machine_fail(machine, called.count ? STATUS_UNSUPPORTED : called.whole.status);
	if (called.whole.kind == PIECE_MEMORY && !called.whole.space)
		machine_push(machine, called.whole.number);
	else
		machine->located = called.whole;
}

/* The generic type counts as signed, except for the remainder. */
static struct operand typed(const struct machine *machine, struct operand operand, uint8_t code)
{
	return operand.size ? operand
			    : (struct operand){ operand.bits, word_size(machine),
						code == DW_OP_mod || code == DW_OP_convert
							? DW_ATE_unsigned
							: DW_ATE_signed };
}

static void calculate(struct machine *machine, uint8_t code)
{
	bool unary = code == DW_OP_abs || code == DW_OP_neg || code == DW_OP_not;
	struct operand right = machine_pop(machine), left = unary ? right : machine_pop(machine);
	struct operand result = typed(machine, left, code);

	if (!(unary ? operand_unary(code, &result)
		    : operand_binary(code, result, typed(machine, right, code), &result)))
		machine_fail(machine, STATUS_UNSUPPORTED);
	push(machine, left.size ? result : (struct operand){ result.bits });
}

static void change_type(struct machine *machine, const struct operation *operation)
{
	struct operand from = machine_pop(machine), to = base_type(machine, operation->a);

	to.bits = operation->code == DW_OP_reinterpret
			  ? from.bits
			  : operand_convert(typed(machine, from, DW_OP_convert),
					    typed(machine, to, DW_OP_convert))
				    .bits;
	push(machine, to);
}

static int compare_offset(const void *offset, const void *operation)
{
	return COMPARE(*(const uint64_t *)offset, ((const struct operation *)operation)->offset);
}

static void jump(struct machine *machine, const struct operation *operation)
{
	const struct expression *expression = machine->expression;
	uint64_t target = operation->offset + 3 + operation->a;
	const struct operation *found = bsearch(&target, expression->operations, expression->count,
						sizeof(*operation), compare_offset);

	machine->next = found ? (size_t)(found - expression->operations) : expression->count;
	if (!found && target != expression->size)
		machine_fail(machine, STATUS_UNSUPPORTED);
}

/* Moves the top entry down by `places`. */
static void rotate(struct machine *machine, size_t places)
{
	struct operand top = peek(machine, 0);

	peek(machine, places);
	if (machine->status)
		return;
	for (size_t i = machine->depth - 1; i > machine->depth - 1 - places; i--)
		machine->stack[i] = machine->stack[i - 1];
	machine->stack[machine->depth - 1 - places] = top;
}

/* An address before a TLS operation is really an offset; one of dropped data is 0. A GPU's
 * shared memory begins there. */
static void push_address(struct machine *machine, uint64_t address)
{
	const struct expression *expression = machine->expression;
	const struct loaded_module *module = machine->context->module;
	bool is_offset = machine->next < expression->count &&
			 expression->operations[machine->next].code == DW_OP_form_tls_address;

	if (!address && !is_offset && !program_dialect(machine->context->program))
		machine_fail(machine, STATUS_OPTIMIZED_OUT);
	machine_push(machine, address + (module && !is_offset ? module->bias : 0));
}

static void push_tls_address(struct machine *machine)
{
	uint64_t operand = machine_pop(machine).bits, address = 0;
	bool indexed = machine->next > 1 &&
		       machine->expression->operations[machine->next - 2].code == DW_OP_constx;

	machine_fail(machine, tls_address(machine->context, operand, indexed, &address));
	machine_push(machine, address);
}

static void push_constant(struct machine *machine, const struct operation *operation)
{
	struct operand type = base_type(machine, operation->a);

	load(machine, (struct piece){ PIECE_BYTES, .bytes = operation->block }, type.size, type);
}

static void execute(struct machine *machine, const struct operation *operation)
{
	const struct context *context = machine->context;
	uint8_t code = operation->code;
	uint64_t a = operation->a, b = operation->b;

	switch (code) {
	case DW_OP_addr:
	case DW_OP_addrx:
		push_address(machine, a);
		break;
	case DW_OP_const1u ... DW_OP_consts:
	case DW_OP_constx:
		machine_push(machine, a);
		break;
	case DW_OP_lit0 ... DW_OP_lit31:
		machine_push(machine, code - (unsigned)DW_OP_lit0);
		break;
	case DW_OP_const_type:
		push_constant(machine, operation);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		load_register(machine, code - (unsigned)DW_OP_breg0, a);
		break;
	case DW_OP_bregx:
		load_register(machine, a, b);
		break;
	case DW_OP_regval_type:
		load(machine, (struct piece){ PIECE_REGISTER, .number = a },
		     base_type(machine, b).size, base_type(machine, b));
		break;
	case DW_OP_fbreg:
		push_frame_base(machine, a);
		break;
	case DW_OP_call_frame_cfa:
		push_known(machine, context->frame ? context->frame->cfa : (struct maybe){ 0 },
			   STATUS_NOT_CAPTURED);
		break;
	case DW_OP_push_object_address:
		push_known(machine, context->object, STATUS_OPTIMIZED_OUT);
		break;
	case DW_OP_form_tls_address:
		push_tls_address(machine);
		break;
	case DW_OP_entry_value:
	case DW_OP_GNU_parameter_ref:
		push_entry_value(machine, operation);
		break;
	case DW_OP_GNU_variable_value:
		push_variable(machine, a);
		break;
	case DW_OP_call2 ... DW_OP_call_ref:
		call(machine, operation);
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push(machine, peek(machine, code == DW_OP_pick ? a : code == DW_OP_over));
		break;
	case DW_OP_drop:
		machine_pop(machine);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		rotate(machine, code == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
	case DW_OP_deref_type:
		dereference(machine, false, a, b);
		break;
	case DW_OP_xderef:
	case DW_OP_xderef_size:
	case DW_OP_xderef_type:
		dereference(machine, true, a, b);
		break;
	case DW_OP_plus_uconst:
		push(machine, operand_convert((struct operand){ a, 8, DW_ATE_unsigned },
					      typed(machine, peek(machine, 0), code)));
		calculate(machine, DW_OP_plus);
		break;
	case DW_OP_abs ... DW_OP_plus:
	case DW_OP_shl ... DW_OP_xor:
	case DW_OP_eq ... DW_OP_ne:
		calculate(machine, code);
		break;
	case DW_OP_convert:
	case DW_OP_reinterpret:
		change_type(machine, operation);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		if (code == DW_OP_skip || machine_pop(machine).bits)
			jump(machine, operation);
		break;
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		machine->located = (struct piece){
			PIECE_REGISTER,
			.number = code == DW_OP_regx ? a : code - (unsigned)DW_OP_reg0
		};
		break;
	case DW_OP_implicit_value:
		machine->located = (struct piece){ PIECE_BYTES, .bytes = operation->block };
		break;
	case DW_OP_stack_value:
		machine->located =
			(struct piece){ PIECE_NUMBER, .number = machine_pop(machine).bits };
		break;
	case DW_OP_implicit_pointer: /* the pointer itself has no value */
	case DW_OP_GNU_uninit:
		machine_fail(machine, STATUS_OPTIMIZED_OUT);
		break;
	case DW_OP_nop:
		break;
	default:
		machine_fail(machine, STATUS_UNSUPPORTED);
	}
}

struct piece machine_take_piece(struct machine *machine)
{
	struct piece piece = machine->located;

	if (machine->status)
		piece = (struct piece){ PIECE_ABSENT, machine->status };
	else if (!piece.kind && machine->depth)
		piece = (struct piece){ PIECE_MEMORY, .number = machine_pop(machine).bits };
	else if (!piece.kind)
		piece.status = STATUS_OPTIMIZED_OUT;
	machine->located = (struct piece){ 0 };
	return piece;
}

static struct piece finish_piece(struct machine *machine)
{
	struct piece piece = machine_take_piece(machine);

	machine->status = STATUS_OK;
	machine->depth = 0;
	return piece;
}

void machine_add_piece(struct machine *machine, uint64_t bits, uint64_t bit_offset)
{
	struct location *location = machine->location;
	struct piece piece = finish_piece(machine);
	size_t room = MIN(machine->expression->count, PIECE_LIMIT);

	piece.bits = bits;
	piece.bit_offset = bit_offset;
	if (!location->pieces)
		location->pieces = arena_alloc(machine->context->arena, room * sizeof(piece));
	if (piece.bits && location->count < room)
		location->pieces[location->count++] = piece;
}

struct location location_evaluate(const struct context *context,
				  const struct expression *expression, struct maybe initial)
{
	struct location location = { { PIECE_ABSENT, STATUS_UNSUPPORTED } };
	struct machine machine; /* clearing its stack would cost more than most expressions */
	unsigned steps = 0;

	if (expression->malformed || context->depth > DEPTH_LIMIT)
		return location;
	machine.context = context;
	machine.expression = expression;
	machine.location = &location;
	machine.steps = context->steps ?: &steps;
	machine.depth = machine.next = 0;
	machine.status = STATUS_OK;
	machine.located = (struct piece){ 0 };
	if (initial.known)
		machine_push(&machine, initial.value);
	while (machine.next < expression->count) {
		const struct operation *operation = &expression->operations[machine.next++];

		if (++*machine.steps > STEP_LIMIT)
			return (struct location){ location.whole };
		/* A failure costs only its own piece. */
		if (operation->code == DW_OP_piece || operation->code == DW_OP_bit_piece)
			machine_add_piece(&machine,
					  operation->a * (operation->code == DW_OP_piece ? 8 : 1),
					  operation->b);
		else if (!machine.status && operation->is_vendors)
			program_dialect(context->program)->execute(&machine, operation);
		else if (!machine.status)
			execute(&machine, operation);
	}
	location.whole = finish_piece(&machine);
	return location;
}

enum status expression_evaluate(const struct context *context, const struct expression *expression,
				struct maybe initial, uint64_t *ret)
{
	struct location location = location_evaluate(context, expression, initial);

	*ret = location.whole.number;
	if (!location.count &&
	    (location.whole.kind == PIECE_MEMORY || location.whole.kind == PIECE_NUMBER))
		return STATUS_OK;
	return location_read_number(context, &location,
				    context->program->device->encoding.word_size, ret);
}
