#include "capture/nvidia/names.h"

#include "lib/base/alloc.h"

#define NAME_IN(names, code) ((code) < COUNT_OF(names) ? (names)[code] : NULL)

const char *cuda_exception_name(uint32_t code)
{
	static const char *const names[] = {
		[1] = "Lane Illegal Address",
		[2] = "Lane User Stack Overflow",
		[3] = "Device Hardware Stack Overflow",
		[4] = "Warp Illegal Instruction",
		[5] = "Warp Out-of-range Address",
		[6] = "Warp Misaligned Address",
		[7] = "Warp Invalid Address Space",
		[8] = "Warp Invalid PC",
		[9] = "Warp Hardware Stack Overflow",
		[10] = "Device Illegal Address",
		[11] = "Lane Misaligned Address",
		[12] = "Warp Assert",
		[13] = "Lane Syscall Error",
		[14] = "Warp Illegal Address",
		[15] = "Lane Non-migratable Atomic",
		[16] = "Lane Invalid Atomic",
		[17] = "Cluster Out-of-range Address",
		[18] = "Cluster Block Not Present",
		[19] = "Warp Stack Canary",
		[20] = "Warp Tensor Memory Access Check",
		[21] = "Warp Tensor Memory Leak",
		[22] = "Warp Call Requires Newer Driver",
		[23] = "Warp Misaligned PC",
		[24] = "Warp PC Overflow",
		[25] = "Warp Misaligned Register",
		[26] = "Warp Illegal Instruction Encoding",
		[27] = "Warp Illegal Instruction Parameter",
		[28] = "Warp Out-of-range Register",
		[29] = "Warp Invalid Constant Address",
		[30] = "Warp MMU Fault",
		[31] = "Warp Arrive",
		[32] = "Cluster Poison",
		[33] = "Warp API Stack Error",
		[34] = "Warp Block Not Present",
		[35] = "Warp User Stack Overflow",
	};

	return NAME_IN(names, code);
}

const char *cuda_grid_status(uint32_t code)
{
	static const char *const names[] = { NULL, "pending", "active", "sleeping", "terminated" };

	return NAME_IN(names, code);
}

const char *cuda_lane_state(uint32_t code)
{
	static const char *const names[] = {
		[1] = "ready", [2] = "yielded",	       [3 ... 4] = "sleeping",
		[5] = "ready", [6 ... 24] = "blocked",
	};

	return NAME_IN(names, code);
}
