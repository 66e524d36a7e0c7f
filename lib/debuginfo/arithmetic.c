#include "lib/debuginfo/arithmetic.h"

#include <math.h>

union float_bits {
	float real;
	uint32_t bits;
};

union double_bits {
	double real;
	uint64_t bits;
};

static bool is_real(struct operand operand)
{
	return operand.encoding == DW_ATE_float;
}

static bool operand_is_signed(struct operand operand)
{
	return operand.encoding == DW_ATE_signed || operand.encoding == DW_ATE_signed_char;
}

static int64_t as_signed(struct operand operand)
{
	return sign_extend(operand.bits, operand.size * 8U);
}

static double operand_real(struct operand operand)
{
	if (!is_real(operand))
		return operand_is_signed(operand) ? (double)as_signed(operand)
						  : (double)operand.bits;
	return operand.size == sizeof(float)
		       ? (union float_bits){ .bits = (uint32_t)operand.bits }.real
		       : (union double_bits){ .bits = operand.bits }.real;
}

struct operand operand_from_real(double real, uint8_t size)
{
	return (struct operand){ size == sizeof(float) ? (union float_bits){ (float)real }.bits
						       : (union double_bits){ real }.bits,
				 size, DW_ATE_float };
}

struct operand operand_convert(struct operand from, struct operand target)
{
	double real = operand_real(from);

	if (is_real(target))
		return operand_from_real(real, target.size);
	if (!is_real(from))
		target.bits = operand_is_signed(from) ? (uint64_t)as_signed(from) : from.bits;
	else if (real >= 0 && real < 0x1p64)
		target.bits = (uint64_t)real;
	else
		target.bits = (uint64_t)(real < 0 && real >= -0x1p63 ? (int64_t)real : INT64_MIN);
	target.bits = low_bits(target.bits, target.size * 8U);
	return target;
}

bool operand_unary(uint8_t code, struct operand *operand)
{
	unsigned width = operand->size * 8U;
	bool negative =
		(is_real(*operand) || operand_is_signed(*operand)) && as_signed(*operand) < 0;

	if (code == DW_OP_abs && !negative)
		return true;
	if (is_real(*operand))
		operand->bits ^= UINT64_C(1) << (width - 1);
	else
		operand->bits =
			low_bits(code == DW_OP_not ? ~operand->bits : -operand->bits, width);
	return code != DW_OP_not || !is_real(*operand);
}

bool is_comparison(uint8_t code)
{
	return code >= DW_OP_eq && code <= DW_OP_ne;
}

static bool compare(uint8_t code, struct operand left, struct operand right)
{
	double x = operand_real(left), y = operand_real(right);
	int order = is_real(left)	      ? COMPARE(x, y)
		    : operand_is_signed(left) ? COMPARE(as_signed(left), as_signed(right))
					      : COMPARE(left.bits, right.bits);

	if (isunordered(x, y))
		return code == DW_OP_ne;
	return (order < 0 && (code == DW_OP_lt || code == DW_OP_le || code == DW_OP_ne)) ||
	       (order > 0 && (code == DW_OP_gt || code == DW_OP_ge || code == DW_OP_ne)) ||
	       (!order && (code == DW_OP_eq || code == DW_OP_le || code == DW_OP_ge));
}

static bool real_binary(uint8_t code, double x, double y, double *ret)
{
	*ret = code == DW_OP_plus    ? x + y
	       : code == DW_OP_minus ? x - y
	       : code == DW_OP_mul   ? x * y
				     : x / y;
	return code == DW_OP_plus || code == DW_OP_minus || code == DW_OP_mul || code == DW_OP_div;
}

static uint64_t divide(bool remainder, struct operand left, struct operand right)
{
	int64_t x = as_signed(left), y = as_signed(right);

	if (!operand_is_signed(left))
		return remainder ? left.bits % right.bits : left.bits / right.bits;
	if (y == -1) /* the one case that can overflow */
		return remainder ? 0 : -left.bits;
	return (uint64_t)(remainder ? x % y : x / y);
}

static bool integer_binary(uint8_t code, struct operand left, struct operand right, uint64_t *ret)
{
	uint64_t x = left.bits, y = right.bits;

	switch (code) {
	case DW_OP_and:
		*ret = x & y;
		return true;
	case DW_OP_or:
		*ret = x | y;
		return true;
	case DW_OP_xor:
		*ret = x ^ y;
		return true;
	case DW_OP_plus:
		*ret = x + y;
		return true;
	case DW_OP_minus:
		*ret = x - y;
		return true;
	case DW_OP_mul:
		*ret = x * y;
		return true;
	case DW_OP_div:
	case DW_OP_mod:
		*ret = y ? divide(code == DW_OP_mod, left, right) : 0;
		return y;
	case DW_OP_shl:
		*ret = y < 64 ? x << y : 0;
		return true;
	case DW_OP_shr:
		*ret = y < 64 ? x >> y : 0;
		return true;
	case DW_OP_shra:
		*ret = (uint64_t)(as_signed(left) >> MIN(y, 63));
		return true;
	default:
		return false;
	}
}

bool operand_binary(uint8_t code, struct operand left, struct operand right, struct operand *ret)
{
	double real = 0;
	bool done = true;

	*ret = left;
	if (is_comparison(code)) {
		*ret = (struct operand){ compare(code, left, right) };
	} else if (is_real(left)) {
		done = real_binary(code, operand_real(left), operand_real(right), &real);
		*ret = operand_from_real(real, left.size);
	} else {
		done = integer_binary(code, left, right, &ret->bits);
		ret->bits = low_bits(ret->bits, left.size * 8U);
	}
	return done;
}
