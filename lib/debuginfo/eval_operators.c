#include "lib/debuginfo/eval_operators.h"

#include "lib/debuginfo/arithmetic.h"
#include "lib/debuginfo/arrays.h"

#define INT_SIZE 4

static struct value nothing(const struct evaluator *evaluator)
{
	return value_lacking(evaluator->context, &void_type, STATUS_UNSUPPORTED);
}

struct value eval_fail(struct evaluator *evaluator, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *message = must_vformat(format, arguments);
	va_end(arguments);
	if (!evaluator->result.error && !evaluator->absent)
		evaluator->result.error = error_new("%s", message);
	return nothing(evaluator);
}

static struct type *new_type(struct evaluator *evaluator, struct type type)
{
	return arena_copy(evaluator->context->arena, &type, sizeof(type));
}

static uint64_t word_size(const struct evaluator *evaluator)
{
	return evaluator->context->program->device->encoding.word_size;
}

struct type *eval_integer_type(struct evaluator *evaluator, uint64_t size, bool is_signed)
{
	return new_type(evaluator,
			(struct type){ TYPE_INTEGER, size, is_signed, .name = "an integer" });
}

struct type *eval_float_type(struct evaluator *evaluator, uint64_t size)
{
	return new_type(evaluator, (struct type){ TYPE_FLOAT, size, .name = "a float" });
}

struct type *eval_pointer_type(struct evaluator *evaluator, struct type *target)
{
	return new_type(evaluator, (struct type){ TYPE_POINTER, word_size(evaluator),
						  .name = "a pointer", .target = target });
}

static struct value computed(struct evaluator *evaluator, struct type *type, enum status status,
			     uint64_t bits)
{
	return status ? value_lacking(evaluator->context, type, status)
		      : value_from_number(evaluator->context, type, bits);
}

struct value eval_address_of(struct evaluator *evaluator, struct value value)
{
	value = value_referent(value);

	struct value pointer = computed(evaluator, eval_pointer_type(evaluator, value.type),
					value.status
						?: value.in_memory ? STATUS_OK
								   : STATUS_OPTIMIZED_OUT,
					value.address);

	pointer.type->space = value.space;
	pointer.context = value.context;
	return pointer;
}

/* What C makes of an operand: an array becomes a pointer to its first element. */
static struct value decay(struct evaluator *evaluator, struct value value)
{
	value = value_referent(value);
	if (value.type->kind != TYPE_ARRAY)
		return value;

	struct value array = value_with_bounds(&value);

	if (array.rank > 1)
		return eval_fail(evaluator, "give every subscript of %s", type_name(value.type));
	return eval_address_of(evaluator,
			       array.rank ? value_element(&array, 0)
					  : value_lacking(value.context, type_target(value.type),
							  array.status ?: STATUS_OPTIMIZED_OUT));
}

static bool is_scalar(const struct type *type)
{
	return type->kind == TYPE_BOOLEAN || type->kind == TYPE_INTEGER ||
	       type->kind == TYPE_ENUMERATION || type->kind == TYPE_FLOAT ||
	       type->kind == TYPE_POINTER;
}

static struct operand shape_of(const struct type *type)
{
	return (struct operand){ 0, (uint8_t)MIN(type->size, sizeof(uint64_t)),
				 type->kind == TYPE_FLOAT ? DW_ATE_float
				 : type->is_signed	  ? DW_ATE_signed
							  : DW_ATE_unsigned };
}

/* Converts a scalar to the type `to`. */
static enum status load(struct evaluator *evaluator, const struct value *value,
			const struct type *to, struct operand *ret)
{
	struct operand own = shape_of(value->type);
	long double real = 0;
	enum status status;

	if (!is_scalar(value->type)) {
		eval_fail(evaluator, "%s is not a number or pointer", type_name(value->type));
		status = STATUS_UNSUPPORTED;
	} else if (value->type->kind == TYPE_FLOAT) {
		status = value_real(value, &real);
		own = operand_from_real((double)real, sizeof(double));
	} else {
		status = value_number(value, &own.bits);
	}
	*ret = operand_convert(own, shape_of(to));
	return status;
}

/* C's usual arithmetic conversions. */
static struct type *common_type(struct evaluator *evaluator, const struct type *a,
				const struct type *b)
{
	uint64_t size = MIN(MAX(MAX(a->size, b->size), INT_SIZE), sizeof(uint64_t));

	if (a->kind == TYPE_FLOAT || b->kind == TYPE_FLOAT) {
		bool wide = (a->kind == TYPE_FLOAT && a->size > sizeof(float)) ||
			    (b->kind == TYPE_FLOAT && b->size > sizeof(float));

		return eval_float_type(evaluator, wide ? sizeof(double) : sizeof(float));
	}
	return eval_integer_type(evaluator, size,
				 (a->is_signed || a->size < size) &&
					 (b->is_signed || b->size < size));
}

struct value eval_truth(struct evaluator *evaluator, struct value value, bool negate)
{
	return eval_binary(
		evaluator, negate ? DW_OP_eq : DW_OP_ne, value,
		computed(evaluator, eval_integer_type(evaluator, INT_SIZE, true), STATUS_OK, 0));
}

struct value eval_unary(struct evaluator *evaluator, uint8_t code, struct value value)
{
	value = decay(evaluator, value);

	struct type *type = common_type(evaluator, value.type, value.type);
	struct operand operand;
	enum status status = load(evaluator, &value, type, &operand);

	if (!operand_unary(code, &operand))
		return eval_fail(evaluator, "~ needs an integer");
	return computed(evaluator, type, status, operand.bits);
}

static uint64_t pointee_size(const struct value *pointer)
{
	struct value target = value_at(pointer->context, type_target(pointer->type), 0, 0);

	return target.type->kind == TYPE_VOID ? 1 : value_size(&target).value;
}

static struct value pointer_arithmetic(struct evaluator *evaluator, uint8_t code,
				       struct value pointer, struct value other)
{
	struct type *wide = eval_integer_type(evaluator, sizeof(uint64_t), true);
	struct operand address, amount;
	enum status first = load(evaluator, &pointer, wide, &address),
		    second = load(evaluator, &other, wide, &amount);
	uint64_t size = pointee_size(&pointer);

	if (!size)
		return eval_fail(evaluator, "the size of %s is unknown",
				 type_name(type_target(pointer.type)));
	if (other.type->kind == TYPE_POINTER)
		return computed(evaluator, wide, first ?: second,
				(uint64_t)((int64_t)(address.bits - amount.bits) / (int64_t)size));

	struct value moved =
		computed(evaluator, pointer.type, first ?: second,
			 address.bits + (code == DW_OP_plus ? amount.bits : -amount.bits) * size);

	moved.context = pointer.context;
	return moved;
}

struct value eval_binary(struct evaluator *evaluator, uint8_t code, struct value left,
			 struct value right)
{
	left = decay(evaluator, left);
	right = decay(evaluator, right);
	if (code == DW_OP_plus && right.type->kind == TYPE_POINTER)
		return left.type->kind == TYPE_POINTER
			       ? eval_fail(evaluator, "two pointers cannot be added")
			       : pointer_arithmetic(evaluator, code, right, left);
	if ((code == DW_OP_plus || code == DW_OP_minus) && left.type->kind == TYPE_POINTER)
		return pointer_arithmetic(evaluator, code, left, right);

	bool shift = code == DW_OP_shl || code == DW_OP_shr;
	struct type *type = common_type(evaluator, left.type, shift ? left.type : right.type);
	struct operand x, y, result;
	enum status first = load(evaluator, &left, type, &x),
		    second = load(evaluator, &right, type, &y);
	bool done = operand_binary(code == DW_OP_shr && type->is_signed ? DW_OP_shra : code, x, y,
				   &result);

	if (!done && type->kind == TYPE_FLOAT)
		return eval_fail(evaluator, "this operator needs integers");
	/* As in SQL, a division by zero has no value. */
	return computed(evaluator, is_comparison(code) ? eval_integer_type(evaluator, INT_SIZE, true) : type,
			first ?: second ?: done ? STATUS_OK : STATUS_UNSUPPORTED, result.bits);
}

struct value eval_cast(struct evaluator *evaluator, struct type *type, struct value value)
{
	struct operand converted;

	value = decay(evaluator, value);
	if (type->kind == TYPE_BOOLEAN)
		value = eval_truth(evaluator, value, false);
	if (!is_scalar(type) || !type->size || type->size > sizeof(uint64_t))
		return eval_fail(evaluator, "nothing can be cast to %s; cast a pointer instead",
				 type_name(type));

	enum status status = load(evaluator, &value, type, &converted);

	return computed(evaluator, type, status, converted.bits);
}

struct value eval_dereference(struct evaluator *evaluator, struct value value)
{
	value = decay(evaluator, value);
	if (value.type->kind != TYPE_POINTER)
		return eval_fail(evaluator, "%s is not a pointer", type_name(value.type));
	if (type_target(value.type)->kind == TYPE_VOID)
		return eval_fail(evaluator, "cast a void pointer before following it");
	return value_dereference(&value);
}

struct value eval_subscript(struct evaluator *evaluator, struct value sequence, struct value index)
{
	sequence = value_referent(sequence);
	index = value_referent(index);
	if (!value_is_sequence(&sequence))
		return eval_dereference(evaluator,
					eval_binary(evaluator, DW_OP_plus, sequence, index));

	struct value array = value_with_bounds(&sequence);
	struct operand subscript;
	enum status status = load(evaluator, &index,
				  eval_integer_type(evaluator, sizeof(uint64_t), true), &subscript);

	/* Without its bounds even the element's type is in doubt, so the whole result is absent. */
	if (!array.rank || status) {
		evaluator->absent = evaluator->absent ?: array.status ?: status ?: STATUS_OPTIMIZED_OUT;
		return nothing(evaluator);
	}

	uint64_t position = subscript.bits - (uint64_t)array.dimensions->lower;
	struct maybe count = array.dimensions->count;
	/* C programs declare one element, or none, for an array that runs past its struct. */
	bool open_ended = !count.known || (count.value <= 1 && sequence.type->kind == TYPE_ARRAY &&
					   !unit_is_fortran(sequence.type->unit));
	struct value element = value_element(&array, (int64_t)position);

	if (!open_ended && position >= count.value)
		element.status = STATUS_UNSUPPORTED;
	return element;
}

struct value eval_member(struct evaluator *evaluator, struct value record, const char *name)
{
	struct value member;

	record = value_referent(record);
	if (record.type->kind == TYPE_POINTER)
		record = eval_dereference(evaluator, record);
	if (!value_find_member(&record, name, &member))
		return eval_fail(evaluator, "%s has no member '%s'", type_name(record.type), name);
	return member;
}

struct value eval_size_of(struct evaluator *evaluator, struct value value)
{
	value = value_referent(value);

	struct maybe size = value_size(&value);

	return computed(evaluator, eval_integer_type(evaluator, word_size(evaluator), false),
			size.known ? STATUS_OK : STATUS_UNSUPPORTED, size.value);
}
