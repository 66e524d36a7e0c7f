#include "lib/debuginfo/render.h"

#include "lib/base/text.h"
#include "lib/base/wide.h"
#include "lib/debuginfo/arrays.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define DEPTH_LIMIT 20
#define CUT_MARK "<cut>"

struct renderer {
	const struct render_limits *limits;
	struct rendering *out;
	unsigned depth; /* 0 outside JSON */
	size_t parts, characters;
	bool any_read;
};

const char *status_name(enum status status)
{
	static const char *const names[] = { "ok", "optimized-out", "not-captured", "unsupported" };

	return names[status];
}

static void emit_lack(struct renderer *renderer, enum status status)
{
	renderer->out->status = renderer->out->status ?: status;
	if (renderer->depth)
		buffer_format(&renderer->out->text, "\"<%s>\"", status_name(status));
}

static void emit_text(struct renderer *renderer, struct bytes text)
{
	renderer->any_read = true;
	renderer->characters += text.size;
	renderer->out->form = RENDERED_TEXT;
	if (renderer->depth)
		text_json(&renderer->out->text, text);
	else
		buffer_add(&renderer->out->text, text.data, text.size);
}

static char *decimal(struct wide magnitude, bool negative, char *end)
{
	*--end = '\0';
	while (magnitude.high)
		*--end = (char)('0' + wide_divide(&magnitude, 10));

	uint64_t rest = magnitude.low;

	do
		*--end = (char)('0' + rest % 10);
	while (rest /= 10);
	if (negative)
		*--end = '-';
	return end;
}

/* SQL has only signed 64-bit integers, so any other is text. */
static void emit_integer(struct renderer *renderer, struct wide bits, bool is_signed)
{
	bool negative = is_signed && (int64_t)bits.high < 0;
	struct wide magnitude = negative ? wide_negated(bits) : bits;
	char digits[48];

	renderer->any_read = true;
	if (magnitude.high || magnitude.low > (uint64_t)INT64_MAX + negative) {
		emit_text(renderer,
			  text_bytes(decimal(magnitude, negative, digits + sizeof(digits))));
	} else if (renderer->depth) {
		buffer_add_text(&renderer->out->text,
				decimal(magnitude, negative, digits + sizeof(digits)));
	} else {
		renderer->out->form = RENDERED_INTEGER;
		renderer->out->integer = (int64_t)bits.low;
	}
}

static void emit_address(struct renderer *renderer, uint64_t address)
{
	renderer->any_read = true;
	renderer->out->form = RENDERED_ADDRESS;
	renderer->out->integer = (int64_t)address;
	if (renderer->depth)
		buffer_format(&renderer->out->text, "\"0x%" PRIx64 "\"", address);
}

static void render_integer(struct renderer *renderer, const struct value *value)
{
	struct type *type = value->type;
	bool big_endian = value->context->program->device->encoding.big_endian;
	uint8_t bytes[16];
	enum status status = type->size && type->size <= sizeof(bytes)
				     ? value_fetch(value, bytes, to_size(type->size))
				     : STATUS_UNSUPPORTED;

	if (status)
		return emit_lack(renderer, status);

	struct wide bits = bytes_to_wide(bytes, to_size(type->size), big_endian);
	unsigned width = 8 * (unsigned)type->size;

	if (type->is_signed && wide_bits(bits, width - 1)) {
		bits.low = (uint64_t)sign_extend(bits.low, width);
		bits.high = width > 64 ? (uint64_t)sign_extend(bits.high, width - 64) : UINT64_MAX;
	}
	if (type->kind == TYPE_BOOLEAN && renderer->depth && !bits.high && bits.low <= 1) {
		renderer->any_read = true;
		buffer_add_text(&renderer->out->text, bits.low ? "true" : "false");
	} else {
		emit_integer(renderer, bits, type->is_signed);
	}
}

static void render_enumeration(struct renderer *renderer, const struct value *value)
{
	unsigned width = (unsigned)value->type->size * 8;
	uint64_t number;

	if (!value_number(value, &number)) {
		die_each_child(choice, &value->type->die)
			if (low_bits(die_number(&choice, DW_AT_const_value).value ^ number,
				     width) == 0 &&
			    die_text(&choice, DW_AT_name))
				return emit_text(renderer,
						 text_bytes(die_text(&choice, DW_AT_name)));
	}
	render_integer(renderer, value);
}

static void render_real(struct renderer *renderer, const struct value *value)
{
	long double real = 0;
	enum status status = value_real(value, &real);
	char digits[REAL_TEXT_SIZE];

	if (status)
		return emit_lack(renderer, status);
	if (!isfinite(real))
		return emit_text(renderer, text_bytes(isnan(real) ? "nan"
						      : real < 0  ? "-inf"
								  : "inf"));
	if (value->type->size > sizeof(double) && real != 0 &&
	    (fabsl(real) > DBL_MAX || fabsl(real) < DBL_MIN)) {
		AUTO_FREE char *wide = must_format("%.*Lg", LDBL_DIG, real);

		return emit_text(renderer, text_bytes(wide));
	}

	/* A float is given as the shortest decimal that names it: 0.1, not 0.10000000149. */
	bool single = value->type->size <= sizeof(float);

	renderer->any_read = true;
	renderer->out->form = RENDERED_REAL;
	if (renderer->depth)
		buffer_add_text(&renderer->out->text, text_from_real(digits, (double)real, single));
	else
		renderer->out->real =
			single ? strtod(text_from_real(digits, (double)real, true), NULL)
			       : (double)real;
}

/* Appends up to `wanted` bytes, as far as they were captured. */
static enum status fetch_characters(const struct value *first, size_t wanted, bool to_nul,
				    struct buffer *text)
{
	while (text->size < wanted) {
		struct value next = value_part(first, first->type, (int64_t)text->size);
		/* The end of what was captured nearly always lies at the end of a page. */
		size_t size = to_size(
			first->in_memory ? MIN(wanted - text->size, 256 - next.address % 256) : 1);
		uint8_t *piece = buffer_room(text, size);
		enum status status = value_fetch(&next, piece, size);

		if (status)
			status = value_fetch(&next, piece, size = 1);
		if (status)
			return status;

		size_t length = to_nul ? strnlen((char *)piece, size) : size;

		text->size += length;
		if (length < size)
			break;
	}
	return STATUS_OK;
}

/* Returns the status instead of emitting it, if not even one character could be read. */
static enum status render_characters(struct renderer *renderer, const struct value *first,
				     uint64_t length, bool to_nul)
{
	/* After this much text, the strings of one value get only their start. */
	size_t limit = renderer->characters > 16 * renderer->limits->characters
			       ? 16
			       : renderer->limits->characters;
	AUTO_BUFFER text = { 0 };
	enum status status =
		first->status
			?: fetch_characters(first, to_size(MIN(length, limit + 1)), to_nul, &text);

	if (status && !text.size)
		return status;
	if (status) {
		buffer_format(&text, "<%s>", status_name(status));
	} else if (text.size > limit) {
		text.size = limit;
		buffer_add_text(&text, CUT_MARK);
	}
	renderer->out->cut |= status || text.size > limit;
	emit_text(renderer, (struct bytes){ text.data, text.size });
	return STATUS_OK;
}

static void render_string(struct renderer *renderer, const struct value *value)
{
	struct maybe length = { 0 };
	struct value first = value_characters(value, &length);
	enum status status = length.known ? render_characters(renderer, &first, length.value, false)
					  : first.status ?: STATUS_UNSUPPORTED;

	if (status)
		emit_lack(renderer, status);
}

static void render_pointer(struct renderer *renderer, const struct value *value)
{
	uint64_t address;
	enum status status = value_number(value, &address);

	if (status)
		return emit_lack(renderer, status);
	if (address && type_target(value->type)->is_text) {
		struct value first = value_dereference(value);

		if (!render_characters(renderer, &first, UINT64_MAX, true))
			return;
	}
	emit_address(renderer, address);
}

static void render(struct renderer *renderer, const struct value *value);

static void open_group(struct renderer *renderer, const char *bracket)
{
	renderer->depth++;
	buffer_add_text(&renderer->out->text, bracket);
}

static void close_group(struct renderer *renderer, const char *bracket)
{
	renderer->depth--;
	renderer->out->form = RENDERED_TEXT;
	buffer_add_text(&renderer->out->text, bracket);
}

static void separate(struct renderer *renderer)
{
	struct buffer *text = &renderer->out->text;

	if (!strchr("[{", text->data[text->size - 1]))
		buffer_add_text(text, ",");
}

static void add_key(struct renderer *renderer, const char *name)
{
	separate(renderer);
	text_json(&renderer->out->text, text_bytes(name));
	buffer_add_text(&renderer->out->text, ":");
}

static bool is_spent(const struct renderer *renderer)
{
	return renderer->parts > renderer->limits->parts || renderer->depth > DEPTH_LIMIT;
}

static void add_members(struct renderer *renderer, const struct value *record, unsigned nesting)
{
	for (size_t i = 0; i < record->type->member_count; i++) {
		const struct member *member = &record->type->members[i];
		struct value part = value_member(record, member);

		if (is_spent(renderer) || nesting > DEPTH_LIMIT) {
			add_key(renderer, CUT_MARK);
			buffer_format(&renderer->out->text, "%zu", record->type->member_count - i);
			renderer->out->cut = true;
			return;
		}
		if (member->name) {
			add_key(renderer, member->name);
			render(renderer, &part);
		} else if (part.type->kind == TYPE_RECORD && type_read_members(part.type)) {
			renderer->parts++;
			add_members(renderer, &part, nesting + 1);
		}
	}
}

static void render_record(struct renderer *renderer, const struct value *record)
{
	if (!type_read_members(record->type))
		return emit_lack(renderer, STATUS_UNSUPPORTED);
	open_group(renderer, "{");
	add_members(renderer, record, 0);
	close_group(renderer, "}");
}

static void render_elements(struct renderer *renderer, const struct value *array)
{
	uint64_t count = array->dimensions->count.value, shown = 0;

	open_group(renderer, "[");
	for (; shown < MIN(count, renderer->limits->elements) && !is_spent(renderer); shown++) {
		struct value element = value_element(array, (int64_t)shown);

		separate(renderer);
		render(renderer, &element);
	}
	if (shown < count) {
		separate(renderer);
		buffer_format(&renderer->out->text, "\"<%" PRIu64 " more>\"", count - shown);
		renderer->out->cut = true;
	}
	close_group(renderer, "]");
}

static void render_sequence(struct renderer *renderer, const struct value *sequence)
{
	struct value array = value_with_bounds(sequence);
	bool is_array = sequence->type->kind == TYPE_ARRAY;
	enum status status = array.status;

	if (status) {
		emit_lack(renderer, status);
	} else if (!array.rank && !is_array) {
		render_record(renderer, sequence);
	} else if (!array.rank) {
		emit_text(renderer, text_bytes("<not allocated>"));
	} else if (is_array && array.rank == 1 && value_element_type(&array)->is_text) {
		struct maybe count = array.dimensions->count;

		if ((status = render_characters(renderer, &array,
						count.known ? count.value : UINT64_MAX, true)))
			emit_lack(renderer, status);
	} else if (!array.dimensions->count.known) { /* as C itself takes it */
		emit_address(renderer, array.address);
	} else {
		render_elements(renderer, &array);
	}
}

static void render_complex(struct renderer *renderer, const struct value *value)
{
	struct type half = *value->type;

	half.kind = TYPE_FLOAT;
	half.size /= 2;
	open_group(renderer, "{");
	for (int imaginary = 0; imaginary <= 1; imaginary++) {
		struct value part = value_part(value, &half, imaginary * (int64_t)half.size);

		add_key(renderer, imaginary ? "imag" : "real");
		render_real(renderer, &part);
	}
	close_group(renderer, "}");
}

/* Following a reference inside an object could lead round in a circle, so that gives its address.
 */
static void render_reference(struct renderer *renderer, const struct value *value)
{
	struct value referent = value_dereference(value);
	enum type_kind kind = referent.type->kind;

	if (!referent.status &&
	    (kind == TYPE_REFERENCE ||
	     (renderer->depth && kind == TYPE_RECORD && !referent.type->container)))
		emit_address(renderer, referent.address);
	else
		render(renderer, &referent);
}

static void render(struct renderer *renderer, const struct value *value)
{
	renderer->parts++;
	if (value->status)
		return emit_lack(renderer, value->status);
	if (value_is_sequence(value))
		return render_sequence(renderer, value);
	if (value->type->container)
		return render_string(renderer, value);
	switch (value->type->kind) {
	case TYPE_BOOLEAN:
	case TYPE_INTEGER:
		return render_integer(renderer, value);
	case TYPE_ENUMERATION:
		return render_enumeration(renderer, value);
	case TYPE_FLOAT:
		return render_real(renderer, value);
	case TYPE_COMPLEX:
		return render_complex(renderer, value);
	case TYPE_POINTER:
		return render_pointer(renderer, value);
	case TYPE_REFERENCE:
		return render_reference(renderer, value);
	case TYPE_RECORD:
		return render_record(renderer, value);
	case TYPE_STRING:
		return render_string(renderer, value);
	case TYPE_FUNCTION:
		return emit_address(renderer, value->address);
	default:
		return emit_lack(renderer, STATUS_UNSUPPORTED);
	}
}

void value_render(const struct value *value, const struct render_limits *limits,
		  struct rendering *out)
{
	struct renderer renderer = { limits, out };

	*out = (struct rendering){ .text = out->text };
	out->text.size = 0;
	render(&renderer, value);
	if (renderer.any_read)
		out->status = STATUS_OK;
	if (out->status)
		*out = (struct rendering){ out->status, .text = out->text };
}
