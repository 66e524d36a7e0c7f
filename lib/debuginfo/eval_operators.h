/* The meaning of eval()'s names and operators. eval.c parses. */
#pragma once

#include "lib/debuginfo/eval.h"

struct evaluator {
	const struct context *context;
	struct place *place;
	struct evaluation result;
	enum status absent; /* the result has no value, and later errors only follow from that */
};

/* After a failure every function here returns an absent value, so callers check only at the end. */
struct value eval_fail(struct evaluator *evaluator, const char *format, ...) PRINTF_LIKE(2);

struct type *eval_integer_type(struct evaluator *evaluator, uint64_t size, bool is_signed);
struct type *eval_float_type(struct evaluator *evaluator, uint64_t size);
struct type *eval_pointer_type(struct evaluator *evaluator, struct type *target);
struct value eval_truth(struct evaluator *evaluator, struct value value, bool negate);

/* `code` is a DW_OP_. */
struct value eval_unary(struct evaluator *evaluator, uint8_t code, struct value value);
struct value eval_binary(struct evaluator *evaluator, uint8_t code, struct value left,
			 struct value right);
struct value eval_cast(struct evaluator *evaluator, struct type *type, struct value value);
struct value eval_address_of(struct evaluator *evaluator, struct value value);
struct value eval_dereference(struct evaluator *evaluator, struct value value);
struct value eval_subscript(struct evaluator *evaluator, struct value sequence, struct value index);
struct value eval_member(struct evaluator *evaluator, struct value record, const char *name);
struct value eval_size_of(struct evaluator *evaluator, struct value value);

bool eval_find_local(struct evaluator *evaluator, const char *name, struct value *ret);
struct value eval_name(struct evaluator *evaluator, const char *name);
struct value eval_register(struct evaluator *evaluator, const char *name);
/* NULL if there is none. `everywhere` also searches the libraries, which takes long. */
struct type *eval_find_type(struct evaluator *evaluator, const char *name, bool everywhere);
