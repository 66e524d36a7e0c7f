/* XSAVE keeps the parts of a wide register in separate places. */
#include "lib/debuginfo/arch.h"

#include <string.h>

enum {
	XMM_AT = 160,
	FEATURES_AT = 464,
	YMM_UPPER_AT = 576,
	/* AMD packs the AVX-512 state; Intel leaves a gap before it, and so needs more room. */
	MASKS_AT_AMD = 832,
	MASKS_AT_INTEL = 1088,
	INTEL_SIZE = 2688,
	ZMM_UPPER_AFTER_MASKS = 64,
	HIGH_ZMM_AFTER_MASKS = 576,
	HAS_AVX = 1 << 2,
	HAS_AVX512 = 7 << 5,
	DWARF_XMM16 = 67,
	DWARF_K0 = 118,
};

static struct bytes slice(const struct thread *thread, size_t offset, size_t size)
{
	return register_set_slice(thread, NT_X86_XSTATE, offset, size);
}

static struct bytes join(struct arena *arena, struct bytes low, struct bytes high)
{
	if (!low.size || !high.size)
		return (struct bytes){ 0 };

	uint8_t *whole = arena_alloc(arena, low.size + high.size);

	memcpy(whole, low.data, low.size);
	memcpy(whole + low.size, high.data, high.size);
	return (struct bytes){ whole, low.size + high.size };
}

static void add(register_list *out, struct arena *arena, const char *prefix, size_t number,
		int dwarf, struct bytes bytes)
{
	if (bytes.size)
		array_add(out, arena_format(arena, "%s%zu", prefix, number), dwarf, bytes);
}

void x86_add_vector_registers(const struct thread *thread, struct arena *arena, register_list *out,
			      unsigned count, int first_dwarf)
{
	struct bytes word = slice(thread, FEATURES_AT, 8);
	uint64_t features = bytes_to_number(word.data, word.size, false);
	size_t masks = thread_registers(thread, NT_X86_XSTATE).size < INTEL_SIZE ? MASKS_AT_AMD
										 : MASKS_AT_INTEL;
	bool wide = (features & HAS_AVX512) == HAS_AVX512;

	for (size_t i = 0; features & HAS_AVX && i < count; i++) {
		struct bytes ymm = join(arena, slice(thread, XMM_AT + 16 * i, 16),
					slice(thread, YMM_UPPER_AT + 16 * i, 16));

		add(out, arena, "ymm", i, first_dwarf + (int)i, ymm);
		if (wide)
			add(out, arena, "zmm", i, first_dwarf + (int)i,
			    join(arena, ymm,
				 slice(thread, masks + ZMM_UPPER_AFTER_MASKS + 32 * i, 32)));
	}
	for (size_t i = 0; wide && count == 16 && i < 16; i++)
		add(out, arena, "zmm", 16 + i, DWARF_XMM16 + (int)i,
		    slice(thread, masks + HIGH_ZMM_AFTER_MASKS + 64 * i, 64));
	for (size_t i = 0; wide && i < 8; i++)
		add(out, arena, "k", i, DWARF_K0 + (int)i, slice(thread, masks + 8 * i, 8));
}
