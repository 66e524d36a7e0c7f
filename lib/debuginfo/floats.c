/* Decodes the floating-point formats of every architecture, whatever this machine's own are. */
#include "lib/base/text.h"
#include "lib/base/wide.h"
#include "lib/debuginfo/values.h"

#include <math.h>
#include <string.h>

struct float_format {
	unsigned exponent_bits, fraction_bits;
	bool leading_bit_stored;
};

static const struct float_format binary16 = { 5, 10 }, bfloat16 = { 8, 7 }, binary32 = { 8, 23 },
				 binary64 = { 11, 52 }, binary128 = { 15, 112 },
				 x87 = { 15, 63, true };

/* False if it is beyond the range of this machine's long double, which on ARM is a double. */
static bool decode(const struct float_format *format, const uint8_t *bytes, bool big_endian,
		   long double *ret)
{
	unsigned stored = format->fraction_bits + format->leading_bit_stored;
	unsigned size = (1 + format->exponent_bits + stored) / 8,
		 highest = (1U << format->exponent_bits) - 1;
	struct wide bits = bytes_to_wide(bytes, size, big_endian);
	unsigned exponent = (unsigned)wide_bits(bits, stored) & highest;
	uint64_t low = low_bits(bits.low, format->fraction_bits),
		 high = low_bits(bits.high, MAX(format->fraction_bits, 64) - 64);
	long double significand = (exponent ? ldexpl(1, (int)format->fraction_bits) : 0) +
				  ldexpl((long double)high, 64) + (long double)low;
	long double magnitude = high || low ? NAN : INFINITY;

	if (exponent != highest)
		magnitude = ldexpl(significand, (int)MAX(exponent, 1) - (int)(highest / 2) -
							(int)format->fraction_bits);
	*ret = wide_bits(bits, size * 8 - 1) ? -magnitude : magnitude;
	return exponent == highest || significand == 0 || (isfinite(magnitude) && magnitude != 0);
}

static bool is_named_binary128(const char *name)
{
	return name &&
	       (strstr(name, "loat128") || strstr(name, "ieee128") || strstr(name, "kind=16"));
}

enum status value_real(const struct value *value, long double *ret)
{
	struct type *type = value->type;
	const struct program *program = value->context->program;
	const char *name = type->die.addr ? die_text(&type->die, DW_AT_name) : NULL;
	bool big_endian = program->device->encoding.big_endian, plain = is_named_binary128(name);
	const struct float_format *format =
		type->size == 2	   ? (text_equal(name, "__bf16") ? &bfloat16 : &binary16)
		: type->size == 4  ? &binary32
		: type->size == 8  ? &binary64
		: type->size == 16 ? &binary128
				   : NULL;
	size_t size = to_size(type->size);
	uint8_t bytes[16];

	if (size >= 10 && size <= 16 && program->arch && program->arch->x87_long_double && !plain) {
		format = &x87;
		size = 10; /* the rest is padding, which a register lacks */
	}

	enum status status = format ? value_fetch(value, bytes, size) : value->status ?: STATUS_UNSUPPORTED;

	if (status)
		return status;
	/* POWER's long double is a pair of doubles, unless the program was built for IEEE's. */
	if (size == 16 && program->arch == &arch_ppc64 && !plain) {
		const char *producer =
			type->unit ? die_text(unit_root(type->unit), DW_AT_producer) : NULL;

		if (!producer || !strstr(producer, "ieeelongdouble")) {
			long double rest;

			decode(&binary64, bytes, big_endian, ret);
			decode(&binary64, bytes + 8, big_endian, &rest);
			*ret += rest;
			return STATUS_OK;
		}
	}
	return decode(format, bytes, big_endian, ret) ? STATUS_OK : STATUS_UNSUPPORTED;
}
