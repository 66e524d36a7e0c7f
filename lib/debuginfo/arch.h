/* What differs between architectures, as data. */
#pragma once

#include "lib/snapshot/snapshot.h"

#include <elf.h>
#include <linux/audit.h>

/* Older headers lack these. */
#ifndef NT_ARM_SSVE
#define NT_ARM_SSVE 0x40b
#define NT_ARM_ZA 0x40c
#endif

#define NO_DWARF (-1)
/* Frames track the registers whose DWARF numbers are below this. */
#define MOST_FRAME_REGISTERS 128

/* A bit for each register: the first half has those below 64. The operators &, | and ~ apply. */
typedef uint64_t register_mask __attribute__((vector_size(16), aligned(8)));

/* Bits in their half. */
#define REGISTER_BIT(number) (UINT64_C(1) << (number) % 64)
#define REGISTER_SPAN(first, last) (REGISTER_BIT(last) - REGISTER_BIT(first) + REGISTER_BIT(last))

static inline register_mask only_register(uint64_t number)
{
	return (register_mask){ number < 64 ? REGISTER_BIT(number) : 0,
				number < 64 ? 0 : REGISTER_BIT(number) };
}

static inline bool has_register(register_mask mask, uint64_t number)
{
	return number < MOST_FRAME_REGISTERS &&
	       (number < 64 ? mask[0] : mask[1]) & REGISTER_BIT(number);
}

/* One register, or `count` numbered ones that follow each other, in one of a thread's sets. */
struct register_group {
	const char *name;
	int dwarf;
	uint32_t set;
	uint16_t offset,
		size; /* with a size of 0, the set has a width, and the offset counts those */
	uint16_t count, first; /* count is 0 for one register without a number */
	uint16_t stride;       /* 0 if it equals the size */
};

/* Sets that each lane has its own of. */
enum { LANE_REGISTERS = 0x4c000001, LANE_PREDICATES };

struct named_register {
	const char *name;
	int dwarf;
	struct bytes bytes;
	const struct register_group *group; /* NULL for a composite one */
	unsigned index;			    /* in it */
};

typedef ARRAY(struct named_register) register_list;

/* A signal return stub that may lack unwind information, and the context that lies above it. */
struct signal_stub {
	struct bytes code;
	uint16_t context_offset; /* from the stack pointer */
	const int8_t *layout;	 /* a DWARF number, SAVED_PC or NO_DWARF for each word */
	uint8_t word_count;
};

#define SAVED_PC (-2)

/* Where a thread finds its table of thread-local blocks, and where the program's block lies. */
struct tls_layout {
	int table_offset;  /* of the pointer to the table, from the thread pointer */
	int block_offset;  /* from the thread pointer to the first block, if blocks lie above it */
	bool blocks_below; /* the first block ends at the thread pointer */
};

struct dialect;

struct arch {
	const char *name;
	uint16_t machine;
	uint8_t word_size;
	const struct register_group *registers; /* ends with a NULL name */
	const char *pc_name, *thread_pointer_name;
	int sp, frame_pointer; /* DWARF numbers */
	int pc;		       /* or NO_DWARF */
	int link;	       /* where a call leaves the return address; NO_DWARF for the stack */
	uint8_t frame_registers;
	register_mask preserved; /* across a call */
	uint16_t cfa_above_sp;	 /* in the caller */
	/* Offsets from the frame pointer of the caller's frame pointer, return address and sp. */
	struct {
		bool usable;
		int8_t next, return_address, sp;
		bool gives_sp;
	} frame_record;
	uint64_t code_address_flags; /* bits of a code address that are no part of it */
	const char *code_flags_name; /* a register that gives more of them */
	struct signal_stub signal_stubs[2];
	struct tls_layout tls;
	int8_t syscall_arguments[SYSCALL_ARGUMENTS];
	const char *syscall_number_name; /* a register that keeps the number during the call */
	uint32_t syscall_table;		 /* an AUDIT_ARCH */
	/* Where the kernel instead sets a stopped thread back to its call: that code, and its
	 * number. */
	struct bytes syscall_code[2];
	int syscall_number;
	bool x87_long_double;
	const struct dialect *dialect; /* only a GPU has one */
	/* Adds registers that are put together from several places. */
	void (*add_composite_registers)(const struct thread *thread, struct arena *arena,
					register_list *out);
	/* One with a DWARF number that no set holds as it is; or empty. */
	struct bytes (*derived_register)(const struct thread *thread, int dwarf);
	/* For when no one register holds it. */
	struct maybe (*thread_pointer)(const struct thread *thread);
	struct maybe (*program_counter)(const struct thread *thread);
};

extern const struct arch arch_x86_64, arch_i386, arch_aarch64, arch_arm, arch_ppc64, arch_s390x,
	arch_riscv64, arch_nvidia, arch_intelgt, arch_epiphany;

/* NULL if it is not one of those. */
const struct arch *arch_of(const struct device *device);
const char *arch_name(const struct device *device);

/* NULL if it is unknown. */
const char *arch_syscall_name(const struct arch *arch, uint64_t number);
bool arch_is_syscall(const struct arch *arch, struct bytes code);

/* Results that never reach a program: the kernel turns them into a restart, or into EINTR. */
enum { RESTART_SYS = -512, RESTART_NOINTR = -513, RESTART_NOHAND = -514, RESTART_BLOCK = -516 };

static inline bool is_restart_result(int64_t result)
{
	return result == RESTART_BLOCK || (result >= RESTART_NOHAND && result <= RESTART_SYS);
}

/* Whether a system call that a stop left with this result had been waiting. */
bool syscall_was_waiting(const char *name, int64_t result);

/* The thread's; or with a lane, only those that the lane has to itself. */
void arch_list_registers(const struct device *device, const struct thread *thread,
			 const struct lane *lane, struct arena *arena, register_list *out);
/* Empty if the snapshot lacks it. `lane` may be NULL. */
struct bytes register_group_bytes(const struct register_group *group, unsigned index,
				  const struct thread *thread, const struct lane *lane);
/* Empty if the snapshot lacks it. Composite registers are not found. */
struct bytes lane_register_bytes(const struct arch *arch, const struct thread *thread,
				 const struct lane *lane, int dwarf);

static inline struct bytes arch_register_bytes(const struct arch *arch, const struct thread *thread,
					       int dwarf)
{
	return lane_register_bytes(arch, thread, NULL, dwarf);
}

struct maybe thread_named_register(const struct device *device, const struct thread *thread,
				   const char *name);
struct maybe thread_numbered_register(const struct device *device, const struct thread *thread,
				      int dwarf);
struct maybe thread_pc(const struct device *device, const struct thread *thread);
/* Unknown for an inactive lane that has no pc of its own: it waits somewhere else. */
struct maybe lane_pc(const struct device *device, const struct thread *thread,
		     const struct lane *lane);
struct maybe thread_sp(const struct device *device, const struct thread *thread);
struct maybe thread_pointer(const struct device *device, const struct thread *thread);

/* `size` bytes at `offset` of one of the thread's sets; empty if that is too short. */
struct bytes register_set_slice(const struct thread *thread, uint32_t set, size_t offset,
				size_t size);
/* The AVX and AVX-512 registers, for both x86 architectures. */
void x86_add_vector_registers(const struct thread *thread, struct arena *arena, register_list *out,
			      unsigned count, int first_dwarf);
