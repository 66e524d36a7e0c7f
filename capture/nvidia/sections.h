/* The container of a CUDA core dump: an ELF file of sections, most of which are tables of rows. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/view.h"

#include <elf.h>
#include <endian.h>

/* A section's type, less SHT_LOUSER. */
enum cuda_section_kind {
	CUDA_MANAGED_MEMORY = 1,
	CUDA_GLOBAL_MEMORY,
	CUDA_LOCAL_MEMORY,
	CUDA_SHARED_MEMORY,
	CUDA_REGISTERS,
	CUDA_BUILT_IMAGE,
	CUDA_LOADED_IMAGE,
	CUDA_BACKTRACE,
	CUDA_DEVICES,
	CUDA_CONTEXTS,
	CUDA_SMS,
	CUDA_GRIDS,
	CUDA_BLOCKS,
	CUDA_WARPS,
	CUDA_LANES,
	CUDA_MODULES,
	CUDA_PREDICATES,
	CUDA_PARAMETERS,
	CUDA_UNIFORM_REGISTERS,
	CUDA_UNIFORM_PREDICATES,
	CUDA_CONSTANT_BANKS,
	CUDA_METADATA,
	CUDA_BARRIERS,
	CUDA_KINDS
};

/* Offsets in rows. Rows only grow from one driver to the next; each ends with its first size. */
enum { DEVICE_NAME = 0, DEVICE_ISA = 16, DEVICE_ROW = 72 };
enum { CONTEXT_ID = 0, CONTEXT_SHARED = 8, CONTEXT_LOCAL = 16, CONTEXT_TID = 36, CONTEXT_ROW = 40 };
enum { MODULE_ROW = 8 };
enum {
	GRID_ID = 0,
	GRID_CONTEXT = 8,
	GRID_ENTRY = 24,
	GRID_PARAMETERS = 48,
	GRID_STATUS = 64,
	GRID_BLOCKS = 72,
	GRID_BLOCK_SIZE = 84,
	GRID_TID = 100,
	GRID_ROW = 104
};
enum { SM_ID = 0, SM_ROW = 8, SM_EXCEPTION = 8, SM_HAS_PC = 12, SM_PC = 16, SM_TEXT = 40 };
enum { BLOCK_GRID = 0, BLOCK_INDEX = 8, BLOCK_ROW = 24 };
enum {
	WARP_PC = 0,
	WARP_ID = 8,
	WARP_VALID = 12,
	WARP_ACTIVE = 16,
	WARP_TRAPPED = 20,
	WARP_HAS_PC = 24,
	WARP_ROW = 32
};
enum {
	LANE_PC = 0,
	LANE_ID = 16,
	LANE_INDEX = 20,
	LANE_EXCEPTION = 32,
	LANE_DEPTH = 36,
	LANE_SYSCALL_DEPTH = 40,
	LANE_ROW = 48,
	LANE_STATE = 48
};
enum { CALLER_PC = 8, CALLER_LEVEL = 16, CALLER_ROW = 24 };
enum { METADATA_TIME = 28 };

struct cuda_section {
	enum cuda_section_kind kind; /* 0 for any other */
	uint32_t parent, parent_row;
	uint64_t address, offset, size, row_size;
};

struct cuda_file {
	struct view *view;
	const uint8_t *headers;
	size_t count;
	uint64_t names_index;
};

/* On success, destroy `view`. */
struct error *cuda_file_open(const struct source *source, uint64_t offset, uint64_t size,
			     struct cuda_file *ret);
/* The table that rows' strings lie in. */
struct bytes cuda_file_strings(const struct cuda_file *file);

/* A field that the row is too short for is 0. */
static inline uint32_t row_u32(struct bytes row, size_t offset)
{
	uint32_t value = 0;

	if (row.data && offset + sizeof(value) <= row.size)
		memcpy(&value, row.data + offset, sizeof(value));
	return le32toh(value);
}

static inline uint64_t row_u64(struct bytes row, size_t offset)
{
	return row_u32(row, offset) | (uint64_t)row_u32(row, offset + 4) << 32;
}

static inline struct cuda_section cuda_file_section(const struct cuda_file *file, size_t index)
{
	struct bytes header = { file->headers + index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr) };
	uint32_t kind = row_u32(header, offsetof(Elf64_Shdr, sh_type)) - SHT_LOUSER;

	return (struct cuda_section){
		kind < CUDA_KINDS ? kind : 0,
		row_u32(header, offsetof(Elf64_Shdr, sh_link)),
		row_u32(header, offsetof(Elf64_Shdr, sh_info)),
		row_u64(header, offsetof(Elf64_Shdr, sh_addr)),
		row_u64(header, offsetof(Elf64_Shdr, sh_offset)),
		row_u64(header, offsetof(Elf64_Shdr, sh_size)),
		row_u64(header, offsetof(Elf64_Shdr, sh_entsize)),
	};
}

/* Whether the file is a whole CUDA core dump, with a table of devices. */
struct error *cuda_dump_check(const struct source *source, uint64_t size);
