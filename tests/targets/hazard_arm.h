/* The assembly of hazard_threads.c, for AArch64 and ARM. */
#pragma once

#include "hazard.h"

#include <sys/rseq.h>

#ifdef __aarch64__
#define GENERAL "x"
#define FILL_VECTOR "ld1 {v7.2d}, [%[pattern]]\n"
#define COMPARE_VECTOR "mov x9, v7.d[1]\n ldr x10, [%[pattern], 8]\n cmp x9, x10\n"
#define VECTOR "v7"
#else
#define GENERAL "r"
#define FILL_VECTOR "vldr d7, [%[pattern], #8]\n"
#define COMPARE_VECTOR "vmov r9, s15\n ldr r10, [%[pattern], #12]\n cmp r9, r10\n"
#define VECTOR "d7"
#endif

#define EACH(code) ".irp n, 0,1,2,3,4,5\n" code "\n.endr\n"

/* Holds known values in every kind of register, and watches them. */
static void watch_registers(void)
{
	static const uint64_t pattern[2] = { 0x1111111111111111, 0x2222222222222222 };

	/* clang-format off */
	__asm__ goto(FILL_VECTOR EACH("mov " GENERAL "\\n, #100 + \\n")
		     "1:" EACH("cmp " GENERAL "\\n, #100 + \\n\n bne %l[harmed]")
		     COMPARE_VECTOR "bne %l[harmed]\n"
		     "ldr " GENERAL "9, [%[done]]\n tst " GENERAL "9, #1\n beq 1b"
		     :
		     : [pattern] "r"(pattern), [done] "r"(&done)
		     : "r0", "r1", "r2", "r3", "r4", "r5", "r9", "r10", VECTOR, "cc", "memory"
		     : harmed);
	/* clang-format on */
	return;
harmed:
	CHECK(!"the registers are as they were");
}

/* No thread is borrowed here, so the kernel alone looks after restartable sequences. */
static long increment_in_sequence(struct rseq *area, long *counter)
{
	KEEP(area);
	__atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
	return 1;
}
