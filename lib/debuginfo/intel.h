/* How Intel's GPUs number their registers, as the Level Zero debug API does. */
#pragma once

#include "lib/debuginfo/arch.h"

enum intel_register_set {
	INTEL_GRF = 1,
	INTEL_ADDRESS,
	INTEL_FLAG,
	INTEL_CHANNEL_ENABLE,
	INTEL_STATE,
	INTEL_CONTROL,
	INTEL_TDR,
	INTEL_ACCUMULATOR,
	INTEL_MME,
	INTEL_SP,
	INTEL_BASES,
	INTEL_DEBUG,
	INTEL_FLOW_CONTROL,
	INTEL_MESSAGE,
	INTEL_MODE_FLAGS,
	INTEL_DEBUG_SCRATCH,
	INTEL_THREAD_SCRATCH,
	INTEL_SCALAR,
};

/* The 64-bit registers of INTEL_BASES. */
enum intel_base {
	INTEL_GENERAL_BASE,
	INTEL_SURFACE_BASE,
	INTEL_DYNAMIC_BASE,
	INTEL_INDIRECT_BASE,
	INTEL_CODE_BASE,
	INTEL_BINDLESS_SURFACE_BASE,
	INTEL_BINDLESS_SAMPLER_BASE,
	INTEL_BINDING_TABLE_BASE,
	INTEL_SCRATCH_BASE,
	INTEL_SECOND_SCRATCH_BASE,
};

/* Word `index` of a set, counting words of `size` bytes. */
static inline struct maybe intel_word(const struct thread *thread, enum intel_register_set set,
				      size_t index, size_t size)
{
	struct bytes bytes = register_set_slice(thread, set, index * size, size);

	return (struct maybe){ bytes_to_number(bytes.data, bytes.size, false), bytes.size != 0 };
}

static inline bool intel_is_simd_width(uint32_t width)
{
	return width == 1 || width == 8 || width == 16 || width == 32;
}

/* Addresses have 48 bits, and come with or without the sign spread over the rest. */
#define INTEL_ADDRESS_BITS 48

static inline uint64_t intel_canonical(uint64_t address)
{
	return (uint64_t)sign_extend(address, INTEL_ADDRESS_BITS);
}

/* Where the thread's first scratch area starts; 0 if it has none. */
static inline uint64_t intel_scratch_base(const struct thread *thread)
{
	return intel_canonical(intel_word(thread, INTEL_BASES, INTEL_SCRATCH_BASE, 8).value
				       ?: intel_word(thread, INTEL_THREAD_SCRATCH, 0, 8).value);
}

/* Whether any of the instructions returns, or may end the thread. */
bool intel_code_has_exit(struct bytes code);
