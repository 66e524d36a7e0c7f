#include "lib/debuginfo/arrays.h"

#include "lib/debuginfo/call_sites.h"

#define NESTING_LIMIT 16

/* What bounds are worked out in, and the first thing that went wrong. */
struct bounds {
	struct context context;
	enum status status;
};

static struct bounds bounds_of(const struct value *value)
{
	struct bounds bounds = { *value->context, value->status };

	bounds.context.object = (struct maybe){ value->address, value->in_memory };
	bounds.context.unit = value->type->unit;
	bounds.context.depth++;
	if (bounds.context.depth > NESTING_LIMIT)
		bounds.status = STATUS_UNSUPPORTED;
	return bounds;
}

/* An attribute that may be a constant, an expression, or a reference to a variable. */
static struct maybe property(struct bounds *bounds, Dwarf_Die *die, unsigned name)
{
	const struct context *context = &bounds->context;
	struct maybe result = known(0);
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Die variable;

	if (bounds->status || !dwarf_attr_integrate(die, name, &attribute))
		return (struct maybe){ 0 };
	if (!dwarf_formblock(&attribute, &block)) {
		bounds->status =
			expression_evaluate(context, context_expression(context, &attribute),
					    (struct maybe){ 0 }, &result.value);
		result.value = (uint64_t)sign_extend(
			result.value, context->program->device->encoding.word_size * 8U);
	} else if (dwarf_formref_die(&attribute, &variable)) {
		bounds->status = variable_number(context, &variable, &result.value);
	} else {
		result = die_number(die, name);
	}
	return result;
}

static bool is_absent(struct bounds *bounds, Dwarf_Die *type)
{
	struct maybe allocated = property(bounds, type, DW_AT_allocated);
	struct maybe associated = property(bounds, type, DW_AT_associated);

	return (allocated.known && !allocated.value) || (associated.known && !associated.value);
}

static struct value data_of(struct bounds *bounds, const struct value *value)
{
	struct maybe address = property(bounds, &value->type->die, DW_AT_data_location);

	return address.known ? value_at(value->context, value->type, value->space, address.value)
			     : *value;
}

static struct dimension read_dimension(struct bounds *bounds, Dwarf_Die *range, bool fortran)
{
	struct maybe lower = property(bounds, range, DW_AT_lower_bound),
		     upper = property(bounds, range, DW_AT_upper_bound);
	struct dimension dimension = { lower.known ? (int64_t)lower.value : fortran,
				       (int64_t)property(bounds, range, DW_AT_byte_stride).value,
				       property(bounds, range, DW_AT_count) };

	if (upper.known)
		dimension.count = known((int64_t)upper.value < dimension.lower
						? 0
						: upper.value - (uint64_t)dimension.lower + 1);
	if ((int64_t)dimension.count.value < 0) /* clang's mark for an array without a bound */
		dimension.count = (struct maybe){ 0 };
	return dimension;
}

static void fill_strides(struct bounds *bounds, const struct value *array,
			 struct dimension *dimensions, unsigned rank)
{
	struct value element = value_part(array, type_target(array->type), 0);

	element.context = &bounds->context;

	struct maybe step = property(bounds, &array->type->die, DW_AT_byte_stride);

	if (!step.known && !dimensions[rank - 1].stride)
		step = value_size(&element);
	while (rank--) {
		struct dimension *dimension = &dimensions[rank];

		if (!dimension->stride && !step.known)
			bounds->status = bounds->status ?: STATUS_UNSUPPORTED;
		dimension->stride = dimension->stride ?: (int64_t)step.value;
		step = (struct maybe){ (uint64_t)dimension->stride * dimension->count.value,
				       dimension->count.known };
	}
}

static struct value array_with_bounds(const struct value *array)
{
	struct type *type = array->type;
	struct bounds bounds = bounds_of(array);
	bool fortran = unit_is_fortran(type->unit);
	struct dimension *dimensions =
		arena_alloc(array->context->arena, RANK_LIMIT * sizeof(*dimensions));
	unsigned rank = 0;

	if (is_absent(&bounds, &type->die) && !bounds.status)
		return *array;

	struct value data = data_of(&bounds, array);

	/* In Fortran the first subscript varies fastest, so it is the innermost. */
	die_each_child(range, &type->die) {
		if (dwarf_tag(&range) != DW_TAG_subrange_type || rank == RANK_LIMIT)
			return value_lacking(array->context, type, STATUS_UNSUPPORTED);
		dimensions[fortran ? RANK_LIMIT - 1 - rank : rank] =
			read_dimension(&bounds, &range, fortran);
		rank++;
	}
	dimensions += fortran ? RANK_LIMIT - rank : 0;
	if (rank)
		fill_strides(&bounds, &data, dimensions, rank);
	if (bounds.status || !rank)
		return value_lacking(array->context, type, bounds.status ?: STATUS_UNSUPPORTED);
	data.dimensions = dimensions;
	data.rank = rank;
	return data;
}

static uint64_t member_number(const struct value *record, const char *name, enum status *status)
{
	struct value member;
	uint64_t number = 0;

	if (!*status)
		*status = value_find_member(record, name, &member) ? value_number(&member, &number)
								   : STATUS_UNSUPPORTED;
	return number;
}

static struct type packed_bit = { TYPE_BOOLEAN, 1, .name = "bool" };

/* std::vector<bool> marks its ends with a word's address and a bit in that word. */
static uint64_t bit_position(const struct value *vector, const char *end, enum status *status)
{
	struct value iterator;

	if (!value_find_member(vector, end, &iterator))
		*status = STATUS_UNSUPPORTED;
	return *status ? 0
		       : member_number(&iterator, "_M_p", status) * 8 +
				 member_number(&iterator, "_M_offset", status);
}

static struct value vector_with_bounds(const struct value *vector)
{
	struct value inner, start;
	enum status status = vector->status;

	if (!value_find_member(vector, "_M_impl", &inner) ||
	    !value_find_member(&inner, "_M_start", &start))
		return *vector;

	bool packed = start.type->kind == TYPE_RECORD;
	struct type *element = packed ? &packed_bit : type_target(start.type);
	uint64_t first = packed ? bit_position(&inner, "_M_start", &status)
				: member_number(&inner, "_M_start", &status);
	uint64_t end = packed ? bit_position(&inner, "_M_finish", &status)
			      : member_number(&inner, "_M_finish", &status);
	struct value sample = value_at(vector->context, element, 0, first);
	uint64_t size = value_size(&sample).value;

	if (status || !size || end < first || (end - first) % size || (end > first && !first))
		return *vector;

	struct dimension dimension = { 0, packed ? 0 : (int64_t)size, known((end - first) / size) };
	struct value data = value_at(vector->context, vector->type, 0, packed ? first / 8 : first);

	vector->type->target = element;
	data.dimensions = arena_copy(vector->context->arena, &dimension, sizeof(dimension));
	data.rank = 1;
	return data;
}

bool value_is_sequence(const struct value *value)
{
	return value->type->kind == TYPE_ARRAY || value->type->container == STD_VECTOR;
}

struct value value_with_bounds(const struct value *sequence)
{
	if (sequence->rank || sequence->status)
		return *sequence;
	return sequence->type->kind == TYPE_ARRAY ? array_with_bounds(sequence)
						  : vector_with_bounds(sequence);
}

struct type *value_element_type(const struct value *bounded)
{
	return type_target(bounded->type);
}

static struct value packed_element(const struct value *bits, uint64_t position)
{
	uint64_t word = bits->context->program->device->encoding.word_size;
	struct maybe holder = program_read_word(bits->context->program,
						bits->address + position / (8 * word) * word);

	return holder.known ? value_from_number(bits->context, &packed_bit,
						holder.value >> position % (8 * word) & 1)
			    : value_lacking(bits->context, &packed_bit, STATUS_NOT_CAPTURED);
}

struct value value_element(const struct value *bounded, int64_t position)
{
	if (value_element_type(bounded) == &packed_bit)
		return packed_element(bounded, (uint64_t)position);

	struct value element =
		value_part(bounded, bounded->rank > 1 ? bounded->type : value_element_type(bounded),
			   (int64_t)((uint64_t)position * (uint64_t)bounded->dimensions->stride));

	if (bounded->rank > 1) {
		element.dimensions = bounded->dimensions + 1;
		element.rank = bounded->rank - 1;
	}
	return element;
}

static struct maybe fortran_length(struct bounds *bounds, Dwarf_Die *type)
{
	const struct context *context = &bounds->context;
	uint64_t size = die_number(type, DW_AT_string_length_byte_size).value
				?: die_number(type, DW_AT_byte_size).value;
	Dwarf_Attribute attribute;
	Dwarf_Die variable;
	uint64_t length = 0;

	if (!dwarf_attr(type, DW_AT_string_length, &attribute))
		return property(bounds, type, DW_AT_byte_size);
	if (dwarf_formref_die(&attribute, &variable))
		return property(bounds, type, DW_AT_string_length);

	/* Unlike a bound, this expression gives the place of the number. */
	struct location location = location_evaluate(
		context, context_expression(context, &attribute), (struct maybe){ 0 });

	bounds->status =
		bounds->status
			?: location_read_number(
				   context, &location,
				   to_size(size ?: context->program->device->encoding.word_size),
				   &length);
	return known(length);
}

static struct value std_characters(const struct value *string, struct maybe *length)
{
	struct type word = { TYPE_INTEGER, string->context->program->device->encoding.word_size };
	struct value first = value_part(string, &word, 0),
		     count = value_part(string, &word, (int64_t)word.size);
	uint64_t address;
	enum status status = value_number(&first, &address);

	if (string->type->container ==
	    OLD_STD_STRING) /* its length lies in a header before the text */
		count = value_at(string->context, &word, 0, address - 3 * word.size);
	status = status ?: value_number(&count, &length->value);
	length->known = !status;
	return status ? value_lacking(string->context, string->type, status)
		      : value_at(string->context, string->type, 0, address);
}

struct value value_characters(const struct value *string, struct maybe *length)
{
	if (string->type->kind != TYPE_STRING)
		return std_characters(string, length);

	struct bounds bounds = bounds_of(string);
	struct value data = data_of(&bounds, string);

	*length = fortran_length(&bounds, &string->type->die);
	return bounds.status ? value_lacking(string->context, string->type, bounds.status) : data;
}

struct maybe value_size(const struct value *value)
{
	struct type *type = value->type;
	struct maybe size = { 0 };

	if (type->kind == TYPE_RECORD && !type->size && type_read_members(type))
		return known(type->size);
	if (type->kind == TYPE_STRING && !type->size) {
		struct value characters = value_characters(value, &size);

		size.known &= !characters.status;
	} else if (type->kind == TYPE_ARRAY && (value->rank || !type->size)) {
		struct value bounded = value_with_bounds(value);

		if (bounded.rank)
			size = (struct maybe){ bounded.dimensions->count.value *
						       (uint64_t)bounded.dimensions->stride,
					       bounded.dimensions->count.known };
	} else if (type->size) {
		size = known(type->size);
	}
	return size;
}
