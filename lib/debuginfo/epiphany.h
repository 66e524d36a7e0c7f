/* Adapteva's Epiphany: a mesh of small cores, each with its own memory. */
#pragma once

#include "lib/debuginfo/arch.h"

#define EM_EPIPHANY 0x1223

/* A core's id is the top of its global addresses: its row in the mesh, then its column. */
#define CORE_SHIFT 20
#define COLUMN_BITS 6
#define LOCAL_SIZE (32 * KIB)
#define VECTORS_END 0x28

/* What the loader leaves after the vectors, as 32-bit words. */
enum loader_word {
	LOADER_TYPE = 0x28,
	LOADER_FIRST_CORE = 0x30,
	LOADER_ROWS = 0x3c,
	LOADER_COLUMNS = 0x40,
	LOADER_ROW = 0x44,
	LOADER_COLUMN = 0x48,
	LOADER_MARK = 0x4c,
	LOADER_END = 0x68,
};

/* The general registers of a core that would not halt cannot be read; the others can. */
enum { EPIPHANY_GENERAL = 1, EPIPHANY_SPECIAL };

/* As e-server numbers them. */
enum epiphany_register {
	CORE_FP = 11,
	CORE_SP = 13,
	CORE_LR,
	CORE_CONFIG = 64,
	CORE_STATUS,
	CORE_PC,
	CORE_DEBUGSTATUS,
	CORE_IRET = 71,
	CORE_IMASK,
	CORE_ILAT,
	CORE_IPEND = 76,
	CORE_DEBUGCMD = 78,
	CORE_TIMER = 80,
	CORE_DMA = 84,
	CORE_COREID = 101,
	CORE_REGISTERS = 106,
};

enum {
	DMA_CONFIG,
	DMA_STRIDE,
	DMA_COUNT,
	DMA_SOURCE,
	DMA_DESTINATION,
	DMA_STATUS = 7,
	DMA_REGISTERS
};
enum { CORE_ACTIVE = 1 << 0, CORE_INTERRUPTS_OFF = 1 << 1 };
enum { INTERRUPT_SYNC, INTERRUPT_EXCEPTION, INTERRUPTS = 10 };

/* Only from CORE_CONFIG on. */
static inline struct maybe epiphany_register(const struct thread *thread, unsigned number)
{
	struct bytes bytes =
		register_set_slice(thread, EPIPHANY_SPECIAL, (number - CORE_CONFIG) * 4UL, 4);

	return (struct maybe){ bytes_to_number(bytes.data, bytes.size, false), bytes.size != 0 };
}

/* A core's tid is e-server's: 203 for row 1, column 2 of the chip. */
static inline uint64_t epiphany_tid(uint64_t row, uint64_t column)
{
	return (row + 1) * 100 + column + 1;
}

static inline uint64_t epiphany_row(uint64_t tid)
{
	return tid / 100 - 1;
}

static inline uint64_t epiphany_column(uint64_t tid)
{
	return tid % 100 - 1;
}

/* The cause in STATUS, of either generation of the chip; NULL for none. */
const char *epiphany_exception(uint64_t status);
/* Whether the loader has put a program there. `base` is the core's local address 0. */
bool epiphany_is_loaded(const extent_list *memory, uint64_t base);
