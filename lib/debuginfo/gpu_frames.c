#include "lib/debuginfo/gpu_frames.h"

#include "lib/debuginfo/dialect.h"

struct saved_register {
	uint64_t number;
	enum status status;
	struct bytes bytes;
};

static struct bytes present_contents(const struct context *context, uint64_t number)
{
	return number <= INT32_MAX ? lane_register_bytes(context->program->arch, context->thread,
							 context->lane, (int)number)
				   : (struct bytes){ 0 };
}

enum status frame_gpu_register(const struct context *context, uint64_t number, struct bytes *ret)
{
	bool constant = range_has(program_dialect(context->program)->constant_registers, number);

	for (const struct frame *frame = context->frame;
	     frame->origin != FROM_REGISTERS && !constant; frame--) {
		const struct frame_rule *rule = frame->callee_rule;

		for (size_t i = 0; i < frame->saved_count; i++) {
			if (frame->saved[i].number == number) {
				*ret = frame->saved[i].bytes;
				return frame->saved[i].status;
			}
		}
		if (!rule || !bsearch(&number, rule->kept, rule->kept_count, sizeof(number),
				      address_compare))
			return STATUS_OPTIMIZED_OUT;
	}
	*ret = present_contents(context, number);
	return ret->size ? STATUS_OK : STATUS_NOT_CAPTURED;
}

static struct saved_register fetch(const struct context *context, uint64_t number,
				   const struct location *location, size_t size)
{
	uint8_t *data = arena_alloc(context->arena, 2 * size), *statuses = data + size;
	struct saved_register saved = { number,
					size ? STATUS_OK : STATUS_NOT_CAPTURED,
					{ data, size } };

	location_read(context, location, data, statuses, size);
	for (size_t i = 0; i < size; i++)
		saved.status = saved.status ?: statuses[i];
	return saved;
}

enum step gpu_frame_step(const struct context *context, const struct frame_rule *rule,
			 struct frame *caller)
{
	const struct arch *arch = context->program->arch;
	struct saved_register *saved =
		arena_alloc(context->arena, (rule->count + 1) * sizeof(*saved));
	struct maybe cfa = context->frame->cfa, returned = { 0 };

	caller->callee_rule = rule;
	caller->saved = saved;
	if (arch->sp != NO_DWARF) {
		struct piece sp = cfa.known ? (struct piece){ PIECE_NUMBER, .number = cfa.value }
					    : (struct piece){ PIECE_ABSENT, STATUS_NOT_CAPTURED };

		saved[caller->saved_count++] =
			fetch(context, (uint64_t)arch->sp, &(struct location){ sp },
			      present_contents(context, (uint64_t)arch->sp).size);
	}
	for (size_t i = 0; i < rule->count; i++) {
		uint64_t number = rule->registers[i].number;
		struct location location = rule_locate(context, &rule->registers[i]);

		if (number == rule->return_address && arch->dialect->decode_return)
			returned.known = !location_read_number(context, &location, sizeof(uint64_t),
							       &returned.value);
		else
			saved[caller->saved_count++] = fetch(
				context, number, &location, present_contents(context, number).size);
	}
	caller->origin = FROM_UNWIND_TABLE;
	return arch->dialect->decode_return && returned.known &&
			       arch->dialect->decode_return(context->thread, returned.value, caller)
		       ? STEP_TAKEN
		       : STEP_UNREADABLE;
}
