/* Integers of 128 bits, which compilers for 32-bit machines lack. */
#pragma once

#include "lib/base/bytes.h"

struct wide {
	uint64_t high, low;
};

/* Of at most 16 bytes. */
static inline struct wide bytes_to_wide(const uint8_t *data, size_t size, bool big_endian)
{
	size_t low = MIN(size, sizeof(uint64_t)), high = size - low;

	return (struct wide){ bytes_to_number(data + (big_endian ? 0 : low), high, big_endian),
			      bytes_to_number(data + (big_endian ? high : 0), low, big_endian) };
}

/* The 64 bits from bit `first` up. */
static inline uint64_t wide_bits(struct wide value, unsigned first)
{
	return first >= 64 ? value.high >> (first - 64)
			   : value.low >> first | value.high << 1 << (63 - first);
}

static inline struct wide wide_negated(struct wide value)
{
	return (struct wide){ ~value.high + !value.low, -value.low };
}

/* Returns the remainder. */
static inline uint32_t wide_divide(struct wide *value, uint32_t divisor)
{
	uint64_t middle = value->high % divisor << 32 | value->low >> 32;
	uint64_t lowest = middle % divisor << 32 | (uint32_t)value->low;

	*value = (struct wide){ value->high / divisor, middle / divisor << 32 | lowest / divisor };
	return (uint32_t)(lowest % divisor);
}
