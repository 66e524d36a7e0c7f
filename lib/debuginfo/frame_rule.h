/* What call frame information says at one address, kept for the other threads that pass there. */
#pragma once

#include "lib/debuginfo/location.h"

struct register_rule {
	uint64_t number;
	struct expression expression; /* for where the caller's value lies */
	struct maybe saved_at;	      /* an offset from the CFA: nearly every rule is that simple */
	bool takes_cfa, is_value;
};

struct frame_rule {
	bool exists, signal_stub, outermost;
	uint64_t return_address; /* a register */
	struct expression cfa;
	size_t count;
	struct register_rule *registers;
	/* What the callee leaves alone: on a CPU, and in order on a GPU. */
	register_mask unchanged;
	const uint64_t *kept;
	size_t kept_count;
};

/* Where the caller's value lies. The context's frame is the callee's. */
struct location rule_locate(const struct context *context, const struct register_rule *rule);
