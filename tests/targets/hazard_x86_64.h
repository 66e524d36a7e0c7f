/* The assembly of hazard_threads.c. */
#pragma once

#include "hazard.h"

#include <sys/rseq.h>

/* Holds known values in every kind of register, and in the red zone, and watches them. */
static void watch_registers(void)
{
	static const uint64_t pattern[4] = { 0x1111111111111111, 0x2222222222222222,
					     0x3333333333333333, 0x4444444444444444 };
	int harmed = 0;

	__asm__ volatile("sub $256, %%rsp\n"
			 "vmovdqu %[pattern], %%ymm7\n"
			 "movq $-1, -128(%%rsp)\n"
			 ".set n, 100\n"
			 ".irp r, rax,rbx,rcx,rdx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14\n"
			 "mov $n, %%\\r\n .set n, n+1\n"
			 ".endr\n"
			 "1: .set n, 100\n"
			 ".irp r, rax,rbx,rcx,rdx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14\n"
			 "cmp $n, %%\\r\n jne 2f\n .set n, n+1\n"
			 ".endr\n"
			 "vxorps %[pattern], %%ymm7, %%ymm6\n vptest %%ymm6, %%ymm6\n jnz 2f\n"
			 "cmpq $-1, -128(%%rsp)\n jne 2f\n"
			 "cmpl $0, %[done]\n je 1b\n jmp 3f\n"
			 "2: inc %[harmed]\n"
			 "3: add $256, %%rsp\n vzeroupper"
			 : [harmed] "+r"(harmed)
			 : [pattern] "m"(pattern), [done] "m"(done)
			 : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
			   "r12", "r13", "r14", "xmm6", "xmm7", "cc", "memory");
	CHECK(!harmed);
}

/* Returns 0 if the sequence was aborted. */
static long increment_in_sequence(struct rseq *area, long *counter)
{
	long committed = 0;

	__asm__ volatile(".pushsection .data\n .balign 32\n"
			 "9: .long 0, 0\n .quad 1f, 2f - 1f, 4f\n .popsection\n"
			 "lea 9b(%%rip), %%rax\n mov %%rax, %[current]\n"
			 "1: mov %[counter], %%rax\n mov $20000, %%ecx\n"
			 "5: dec %%ecx\n jnz 5b\n inc %%rax\n mov %%rax, %[counter]\n"
			 "2: inc %[committed]\n jmp 4f\n .long 0x53053053\n 4:"
			 : [counter] "+m"(*counter), [committed] "+r"(committed),
			   [current] "=m"(area->rseq_cs)
			 :
			 : "rax", "rcx", "cc", "memory");
	return committed;
}
