/*
 * Assembly that jumps through the member of *host at offset %c0. It uses one register that holds no
 * argument, even of a variadic call.
 */
#pragma once

#if defined(__x86_64__)

#define JUMP_THROUGH_HOST "mov host(%%rip), %%r11\njmp *%c0(%%r11)\n"

#elif defined(__aarch64__)

/* The hint marks it as a target of indirect calls. */
#define JUMP_THROUGH_HOST                                                                          \
	"hint 34\nadrp x16, host\nldr x16, [x16, :lo12:host]\nldr x16, [x16, %c0]\nbr x16\n"

#else

#ifdef __thumb__
#define PC_AHEAD "4"
#else
#define PC_AHEAD "8"
#endif

#define JUMP_THROUGH_HOST                                                                          \
	"ldr ip, 2f\n1: add ip, ip, pc\nldr ip, [ip]\nldr pc, [ip, #%c0]\n"                        \
	".balign 4\n2: .word host - 1b - " PC_AHEAD "\n"

#endif
