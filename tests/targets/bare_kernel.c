/* Spins in assembly that has no unwind table and moves its stack, as OpenBLAS's kernels do. */
#include "common.h"

void kernel(volatile int *finished);

__asm__(".text; .globl kernel; .type kernel, @function; kernel:\n"
	"	sub $24, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp)\n"
	"	mov %rsp, %rbx; sub $30000, %rsp; and $-4096, %rsp\n"
	"	mov %rsp, %rbp\n"
	"1:	movups %xmm0, 16(%rsp); cmpl $0, (%rdi); je 1b\n"
	"	mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $24, %rsp; ret\n"
	".size kernel, . - kernel");

static NOINLINE void multiply(int order)
{
	volatile int finished = 0;

	say_ready();
	kernel(&finished);
	KEEP(order);
}

int main(void)
{
	multiply(1500);
	return 0;
}
