#include "lib/base/text.h"
#include "lib/debuginfo/arithmetic.h"
#include "lib/debuginfo/arrays.h"
#include "lib/debuginfo/eval_operators.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define NESTING_LIMIT 200

/* Codes of our own for the operators that DWARF lacks. */
enum { LOGICAL_OR = 1, LOGICAL_AND };

/* Where one spelling starts another, the longer comes first. */
static const struct binary_operator {
	const char *spelling;
	int precedence;
	uint8_t code;
} binary_operators[] = {
	{ "||", 1, LOGICAL_OR }, { "&&", 2, LOGICAL_AND }, { "|", 3, DW_OP_or },
	{ "^", 4, DW_OP_xor },	 { "&", 5, DW_OP_and },	   { "==", 6, DW_OP_eq },
	{ "!=", 6, DW_OP_ne },	 { "<<", 8, DW_OP_shl },   { ">>", 8, DW_OP_shr },
	{ "<=", 7, DW_OP_le },	 { ">=", 7, DW_OP_ge },	   { "<", 7, DW_OP_lt },
	{ ">", 7, DW_OP_gt },	 { "+", 9, DW_OP_plus },   { "-", 9, DW_OP_minus },
	{ "*", 10, DW_OP_mul },	 { "/", 10, DW_OP_div },   { "%", 10, DW_OP_mod },
};

struct parser {
	struct evaluator evaluator;
	const char *next;
	unsigned depth;
};

static struct value parse_expression(struct parser *parser);
static struct value parse_unary(struct parser *parser);

static bool failed(const struct parser *parser)
{
	return parser->evaluator.result.error || parser->evaluator.absent;
}

static bool is_at(struct parser *parser, const char *text)
{
	parser->next += strspn(parser->next, " \t\r\n");
	return text_starts_with(parser->next, text);
}

static bool accept(struct parser *parser, const char *text)
{
	if (failed(parser) || !is_at(parser, text))
		return false;
	parser->next += strlen(text);
	return true;
}

static struct value expected(struct parser *parser, const char *what)
{
	return *parser->next
		       ? eval_fail(&parser->evaluator, "expected %s at '%s'", what, parser->next)
		       : eval_fail(&parser->evaluator, "expected %s at the end", what);
}

static void expect(struct parser *parser, const char *text)
{
	if (!accept(parser, text))
		expected(parser, text);
}

/* With any :: in it. NULL if there is none here. */
static const char *parse_name(struct parser *parser)
{
	is_at(parser, "");

	const char *start = parser->next, *end = start;

	while (isalpha((unsigned char)*end) || *end == '_' || *end & 0x80 ||
	       (end > start && isdigit((unsigned char)*end)) || text_starts_with(end, "::"))
		end += *end == ':' ? 2 : 1;
	parser->next = end;
	return end > start
		       ? arena_copy(parser->evaluator.context->arena, start, (size_t)(end - start))
		       : NULL;
}

static bool accept_word(struct parser *parser, const char *word)
{
	const char *before = parser->next;

	if (text_equal(parse_name(parser), word))
		return true;
	parser->next = before;
	return false;
}

static struct type *parse_builtin_type(struct parser *parser)
{
	enum { UNSIGNED, SIGNED, CHAR, SHORT, INT, LONG, FLOAT, DOUBLE, VOID, WORD_COUNT };
	static const char *const words[] = { "unsigned", "signed", "char",   "short", "int",
					     "long",	 "float",  "double", "void" };
	struct evaluator *evaluator = &parser->evaluator;
	int seen[WORD_COUNT] = { 0 }, total = 0;

	for (int word = 0; word < WORD_COUNT; word++) {
		if (accept_word(parser, words[word])) {
			seen[word]++;
			total++;
			word = -1;
		}
	}
	if (!total || seen[VOID])
		return total ? &void_type : NULL;
	if (seen[DOUBLE] && seen[LONG])
		eval_fail(evaluator, "long double is not supported in a cast");
	if (seen[FLOAT] || seen[DOUBLE])
		return eval_float_type(evaluator, seen[FLOAT] ? sizeof(float) : sizeof(double));

	uint64_t word_size = evaluator->context->program->device->encoding.word_size;
	struct type *type = eval_integer_type(evaluator,
					      seen[CHAR]       ? 1
					      : seen[SHORT]    ? 2
					      : seen[LONG] > 1 ? 8
					      : seen[LONG]     ? word_size
							       : 4,
					      !seen[UNSIGNED]);

	type->is_text = seen[CHAR] && total == 1;
	return type;
}

/* The exact-width integers work even in a program that never uses them. */
static struct type *exact_width_type(struct evaluator *evaluator, const char *name)
{
	bool is_signed = *name != 'u';
	char *end = NULL;
	unsigned long bits = text_starts_with(name + !is_signed, "int")
				     ? strtoul(name + !is_signed + 3, &end, 10)
				     : 0;

	return text_equal(end, "_t") && (bits == 8 || bits == 16 || bits == 32 || bits == 64)
		       ? eval_integer_type(evaluator, bits / 8, is_signed)
		       : NULL;
}

static struct type *parse_named_type(struct parser *parser)
{
	struct evaluator *evaluator = &parser->evaluator;
	bool tagged = accept_word(parser, "struct") || accept_word(parser, "union") ||
		      accept_word(parser, "class") || accept_word(parser, "enum");
	const char *name = parse_name(parser);
	struct value variable;

	if (!name || (!tagged && eval_find_local(evaluator, name, &variable)))
		return NULL;

	size_t stars = strspn(parser->next, "* ");
	bool is_pointer = parser->next[stars] == ')' && memchr(parser->next, '*', stars);
	struct type *type = parser->next[stars] != ')' && !tagged ? NULL
			    : exact_width_type(evaluator, name) ?: eval_find_type(evaluator, name, tagged || is_pointer);

	if (!type && (tagged || is_pointer))
		eval_fail(evaluator, "no type '%s' is in the debug info", name);
	return type;
}

/* "(type)", or NULL and nothing taken. */
static struct type *parse_bracketed_type(struct parser *parser)
{
	const char *before = parser->next;
	struct type *type = NULL;

	if (accept(parser, "(")) {
		while (accept_word(parser, "const") || accept_word(parser, "volatile"))
			continue;
		type = parse_builtin_type(parser) ?: parse_named_type(parser);
	}
	while (type && accept(parser, "*"))
		type = eval_pointer_type(&parser->evaluator, type);
	if (type && accept(parser, ")"))
		return type;
	parser->next = before;
	return NULL;
}

static struct value parse_number(struct parser *parser)
{
	struct evaluator *evaluator = &parser->evaluator;
	char *integer_end, *real_end;
	double real = strtod(parser->next, &real_end);

	errno = 0;

	uint64_t number = strtoull(parser->next, &integer_end, 0);

	if (real_end > integer_end) {
		uint8_t size = *real_end == 'f' ? sizeof(float) : sizeof(double);

		parser->next = real_end + (*real_end == 'f');
		return value_from_number(evaluator->context, eval_float_type(evaluator, size),
					 operand_from_real(real, size).bits);
	}
	if (errno)
		return eval_fail(evaluator, "a number is too large");

	size_t suffix = strspn(integer_end, "uUlL");
	bool is_unsigned = strcspn(integer_end, "uU") < suffix || number > INT64_MAX;
	bool is_long = strcspn(integer_end, "lL") < suffix ||
		       number > (is_unsigned ? UINT32_MAX : INT32_MAX);

	parser->next = integer_end + suffix;
	return value_from_number(evaluator->context,
				 eval_integer_type(evaluator, is_long ? 8 : 4, !is_unsigned),
				 number);
}

static struct value parse_primary(struct parser *parser)
{
	struct evaluator *evaluator = &parser->evaluator;

	if (accept(parser, "(")) {
		struct value value = parse_expression(parser);

		expect(parser, ")");
		return value;
	}

	const char *next = parser->next;

	if (isdigit((unsigned char)next[*next == '.']))
		return parse_number(parser);
	if (*next == '\'' && next[1] && next[1] != '\\' && next[2] == '\'') {
		parser->next += 3;
		return value_from_number(evaluator->context, eval_integer_type(evaluator, 4, true),
					 (uint8_t)next[1]);
	}

	bool is_register = accept(parser, "$");
	const char *name = failed(parser) ? NULL : parse_name(parser);

	if (!name)
		return expected(parser, "a value");
	if (text_equal(name, "NULL") || text_equal(name, "nullptr") || text_equal(name, "true") ||
	    text_equal(name, "false"))
		return value_from_number(evaluator->context, eval_integer_type(evaluator, 4, true),
					 *name == 't');
	return is_register ? eval_register(evaluator, name) : eval_name(evaluator, name);
}

/* Fortran's a(i, j) names the innermost dimension first. */
static struct value parse_subscripts(struct parser *parser, struct value array)
{
	struct value subscripts[RANK_LIMIT];
	size_t count = 0;

	if (!value_is_sequence(&array))
		return eval_fail(&parser->evaluator,
				 "%s is not an array, and functions cannot be called",
				 type_name(array.type));
	do
		subscripts[count++] = parse_expression(parser);
	while (count < RANK_LIMIT && accept(parser, ","));
	expect(parser, ")");
	while (count)
		array = eval_subscript(&parser->evaluator, array, subscripts[--count]);
	return array;
}

static bool has_members(struct value value)
{
	struct type *type = value_referent(value).type;

	return (type->kind == TYPE_POINTER ? type_target(type) : type)->kind == TYPE_RECORD;
}

static struct value parse_postfix(struct parser *parser)
{
	struct evaluator *evaluator = &parser->evaluator;
	struct value value = parse_primary(parser);

	for (;;) {
		if (accept(parser, "[")) {
			value = eval_subscript(evaluator, value, parse_expression(parser));
			expect(parser, "]");
		} else if (accept(parser, "(")) {
			value = parse_subscripts(parser, value_referent(value));
		} else if (accept(parser, ".") || accept(parser, "->") ||
			   (has_members(value) && accept(parser, "%"))) {
			const char *name = parse_name(parser);

			value = name ? eval_member(evaluator, value, name)
				     : expected(parser, "a member");
		} else {
			return value;
		}
	}
}

static struct value parse_prefixed(struct parser *parser)
{
	struct evaluator *evaluator = &parser->evaluator;
	bool size_of = accept_word(parser, "sizeof");
	struct type *type = parse_bracketed_type(parser);

	if (size_of)
		return eval_size_of(evaluator, type ? value_at(evaluator->context, type, 0, 0)
						    : parse_unary(parser));
	if (type)
		return eval_cast(evaluator, type, parse_unary(parser));
	if (accept(parser, "*"))
		return eval_dereference(evaluator, parse_unary(parser));
	if (accept(parser, "&"))
		return eval_address_of(evaluator, parse_unary(parser));
	if (accept(parser, "-"))
		return eval_unary(evaluator, DW_OP_neg, parse_unary(parser));
	if (accept(parser, "~"))
		return eval_unary(evaluator, DW_OP_not, parse_unary(parser));
	if (accept(parser, "!"))
		return eval_truth(evaluator, parse_unary(parser), true);
	return accept(parser, "+") ? parse_unary(parser) : parse_postfix(parser);
}

static struct value nested(struct parser *parser, struct value (*parse)(struct parser *))
{
	struct value value = ++parser->depth > NESTING_LIMIT
				     ? eval_fail(&parser->evaluator, "it is nested too deeply")
				     : parse(parser);

	parser->depth--;
	return value;
}

static struct value parse_unary(struct parser *parser)
{
	return nested(parser, parse_prefixed);
}

/* The second value may be absent where the first decides, as in "p && p->next". */
static struct value choose(struct evaluator *evaluator, struct value condition,
			   struct value if_true, struct value if_false)
{
	struct value truth = eval_truth(evaluator, condition, false);
	uint64_t holds;

	return value_number(&truth, &holds) ? truth : holds ? if_true : if_false;
}

static struct value apply(struct evaluator *evaluator, uint8_t code, struct value left,
			  struct value right)
{
	if (code != LOGICAL_AND && code != LOGICAL_OR)
		return eval_binary(evaluator, code, left, right);
	left = eval_truth(evaluator, left, false);
	right = eval_truth(evaluator, right, false);
	return code == LOGICAL_AND ? choose(evaluator, left, right, left)
				   : choose(evaluator, left, left, right);
}

static struct value parse_binary(struct parser *parser, int lowest)
{
	struct value left = parse_unary(parser);

	for (;;) {
		const struct binary_operator *found = binary_operators,
					     *end = found + COUNT_OF(binary_operators);

		while (found < end && !is_at(parser, found->spelling))
			found++;
		if (found == end || found->precedence < lowest || !accept(parser, found->spelling))
			return left;
		left = apply(&parser->evaluator, found->code, left,
			     parse_binary(parser, found->precedence + 1));
	}
}

static struct value parse_conditional(struct parser *parser)
{
	struct value condition = parse_binary(parser, 0);

	if (!accept(parser, "?"))
		return condition;

	struct value if_true = parse_expression(parser);

	expect(parser, ":");
	return choose(&parser->evaluator, condition, if_true, parse_expression(parser));
}

static struct value parse_expression(struct parser *parser)
{
	return nested(parser, parse_conditional);
}

struct evaluation eval(const struct context *context, struct place *place, const char *expression)
{
	struct parser parser = { { context, place }, expression };
	struct evaluator *evaluator = &parser.evaluator;

	evaluator->result.value = parse_expression(&parser);
	if (is_at(&parser, "") && *parser.next)
		expected(&parser, "an operator");
	if (evaluator->absent)
		evaluator->result.value = value_lacking(context, &void_type, evaluator->absent);
	return evaluator->result;
}
