#include "lib/debuginfo/frame_rule.h"

struct location rule_locate(const struct context *context, const struct register_rule *rule)
{
	struct maybe cfa = rule->takes_cfa ? context->frame->cfa : (struct maybe){ 0 };

	if (rule->takes_cfa && !cfa.known)
		return (struct location){ { PIECE_ABSENT, STATUS_NOT_CAPTURED } };

	struct location location = location_evaluate(context, &rule->expression, cfa);

	if (location.whole.kind == PIECE_MEMORY && rule->is_value)
		location.whole.kind = PIECE_NUMBER;
	/* A lane that has memory of its own has its stack there. */
	else if (location.whole.kind == PIECE_MEMORY && context->lane && context->lane->own)
		location.whole.space = SPACE_LOCAL;
	return location;
}
