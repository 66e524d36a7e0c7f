/* Spins with known SVE registers, below a frame whose size depends on their length. For AArch64. */
#include "common.h"

__thread int own = 7;

/* clang-format off */
__asm__(".arch armv8.3-a+sve\n.text\n.type spin, %function\nspin:\n.cfi_startproc\n"
	"paciasp\n.cfi_negate_ra_state\n"
	"str x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 30, -16\n"
	"addvl sp, sp, -1\n"
	/* The CFA is sp + 16 + 8 * vg. */
	".cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x38, 0x1e, 0x22\n"
	"index z3.b, 0, 1\nptrue p2.h\n1: b 1b\n"
	".cfi_endproc\n.size spin, . - spin");
/* clang-format on */

void spin(void);

static void *start_spinning(void *unused)
{
	own = 8;
	spin();
	return unused;
}

int main(void)
{
	CHECK(prctl(PR_SVE_SET_VL, 32) >= 0);
	start_thread(start_spinning, NULL);
	usleep(200000);
	stay_until_released();
}
