/* gaps_in_16 gives a bit for each space or control character among 16 bytes. */
#pragma once

#include <stdint.h>

#ifdef __SSE2__

#include <emmintrin.h>

static inline uint64_t gaps_in_16(const uint8_t *at)
{
	__m128i bytes = _mm_loadu_si128((const __m128i *)at);

	return (uint64_t)_mm_movemask_epi8(
		_mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes));
}

#else

#include <string.h>

static inline uint64_t gaps_in_8(const uint8_t *at)
{
	const uint64_t ones = 0x0101010101010101, tops = ones << 7, gather = 0x0102040810204080;
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return ((~(((word | tops) - ones * (' ' + 1)) | word) & tops) >> 7) * gather >> 56;
}

static inline uint64_t gaps_in_16(const uint8_t *at)
{
	return gaps_in_8(at) | gaps_in_8(at + 8) << 8;
}

#endif
