#include "lib/debuginfo/values.h"

#include "lib/base/wide.h"
#include "lib/debuginfo/arithmetic.h"

#include <string.h>

/* Of a value that is put together from pieces. */
#define ASSEMBLED_LIMIT (1 * MIB)
#define MEMBER_SEARCH_LIMIT 4096

static bool is_big_endian(const struct context *context)
{
	return context->program->device->encoding.big_endian;
}

struct value value_lacking(const struct context *context, struct type *type, enum status status)
{
	return (struct value){ type, status, context };
}

struct value value_at(const struct context *context, struct type *type, enum memory_space space,
		      uint64_t address)
{
	return (struct value){
		type,
		STATUS_OK,
		context,
		.in_memory = true,
		.space = space,
		.address = low_bits(address, context->program->device->encoding.word_size * 8U)
	};
}

struct value value_from_number(const struct context *context, struct type *type, uint64_t number)
{
	size_t size = to_size(type->size), low = MIN(size, sizeof(number));

	if (!size || size > 2 * sizeof(number))
		return value_lacking(context, type, STATUS_UNSUPPORTED);

	struct buffer bytes = { arena_alloc(context->arena, size),
				.encoding = context->program->device->encoding };

	memset(bytes.data, type->is_signed && (int64_t)number < 0 ? 0xff : 0, size);
	buffer_set_number(&bytes, is_big_endian(context) ? size - low : 0, number, low);
	return (struct value){ type, STATUS_OK, context, .bytes = bytes.data, .size = size };
}

static struct value constant_value(const struct context *context, struct type *type,
				   Dwarf_Attribute *constant)
{
	const char *text = dwarf_formstring(constant);
	Dwarf_Block block;
	Dwarf_Word number;

	if (text && type->kind == TYPE_ARRAY)
		return (struct value){ type, STATUS_OK, context, .bytes = (const uint8_t *)text,
				       .size = strlen(text) + 1 };
	if (!dwarf_formblock(constant, &block))
		return (struct value){ type, STATUS_OK, context, .bytes = block.data,
				       .size = to_size(block.length) };
	if (text || dwarf_formudata(constant, &number))
		return value_lacking(context, type, STATUS_UNSUPPORTED);
	return value_from_number(context, type, number);
}

static struct value assemble(const struct context *context, struct type *type,
			     const struct location *location)
{
	if (type->kind == TYPE_RECORD && !type->container)
		type_read_members(type); /* the size of one that is only declared */
	if (!type->size || type->size > ASSEMBLED_LIMIT)
		return value_lacking(context, type, STATUS_UNSUPPORTED);

	uint8_t *bytes = arena_alloc(context->arena, 2 * type->size),
		*statuses = bytes + type->size;
	bool from_registers = location->whole.kind == PIECE_REGISTER && !location->count;

	location_read(context, location, bytes, statuses, to_size(type->size));
	return (struct value){ type,
			       STATUS_OK,
			       context,
			       .from_registers = from_registers,
			       .bytes = bytes,
			       .statuses = statuses,
			       .size = to_size(type->size) };
}

/* An x87 register holds every kind of float in its own 80-bit form. */
static bool needs_conversion(const struct context *context, const struct type *type,
			     const struct piece *piece)
{
	const struct arch *arch = context->program->arch;

	if (piece->kind != PIECE_REGISTER || type->kind != TYPE_FLOAT || !context->thread ||
	    piece->number > INT16_MAX)
		return false;

	size_t size = arch_register_bytes(arch, context->thread, (int)piece->number).size;

	return (arch->x87_long_double && size == 10 && type->size <= sizeof(double)) ||
	       (arch == &arch_ppc64 && piece->number >= 32 && piece->number < 64 &&
		type->size == sizeof(float));
}

static struct value converted_float(const struct context *context, struct type *type,
				    const struct location *location)
{
	struct type wide = { TYPE_FLOAT, context->program->arch->x87_long_double ? 10 : 8 };
	struct value held = assemble(context, &wide, location);
	long double real = 0;
	enum status status = value_real(&held, &real);

	return status ? value_lacking(context, type, status)
		      : value_from_number(
				context, type,
				operand_from_real((double)real, (uint8_t)type->size).bits);
}

struct value value_of_variable(const struct context *context, Dwarf_Die *die, struct type *type,
			       const struct expression *expression)
{
	Dwarf_Attribute constant;

	if (!expression)
		return dwarf_attr_integrate(die, DW_AT_const_value, &constant)
			       ? constant_value(context, type, &constant)
			       : value_lacking(context, type, STATUS_OPTIMIZED_OUT);

	struct location location = location_evaluate(context, expression, (struct maybe){ 0 });
	struct piece *whole = &location.whole;

	whole->space = context_space_of_die(context, die);
	for (size_t i = 0; i < location.count; i++)
		location.pieces[i].space = whole->space;
	if (location.count)
		return assemble(context, type, &location);
	if (whole->kind == PIECE_ABSENT)
		return value_lacking(context, type, whole->status);
	if (whole->kind == PIECE_MEMORY)
		return value_at(context, type, whole->space, whole->number);
	if (needs_conversion(context, type, whole))
		return converted_float(context, type, &location);
	/* s390 keeps a float in the upper half of its register. */
	if (context->program->arch == &arch_s390x && whole->kind == PIECE_REGISTER &&
	    whole->number >= 16 && whole->number < 32 && type->size == sizeof(float))
		whole->bit_offset = 32;
	return assemble(context, type, &location);
}

struct value value_part(const struct value *whole, struct type *type, int64_t offset)
{
	struct value part = *whole;

	part.type = type;
	part.dimensions = NULL;
	part.rank = 0;
	if (whole->status)
		return part;
	if (whole->in_memory)
		return value_at(whole->context, type, whole->space,
				whole->address + (uint64_t)offset);
	if (offset < 0 || (uint64_t)offset > whole->size)
		return value_lacking(whole->context, type, STATUS_OPTIMIZED_OUT);
	part.bytes += offset;
	part.statuses = whole->statuses ? whole->statuses + offset : NULL;
	part.size -= (size_t)offset;
	return part;
}

enum status value_fetch(const struct value *value, void *data, size_t size)
{
	if (value->status)
		return value->status;
	if (value->in_memory)
		return context_read(value->context, value->space, value->address, data, size) ==
				       size
			       ? STATUS_OK
			       : STATUS_NOT_CAPTURED;
	if (size > value->size)
		return STATUS_OPTIMIZED_OUT;
	for (size_t i = 0; value->statuses && i < size; i++)
		if (value->statuses[i])
			return value->statuses[i];
	memcpy(data, value->bytes, size);
	return STATUS_OK;
}

enum status value_number(const struct value *value, uint64_t *ret)
{
	uint8_t bytes[sizeof(*ret)];
	size_t size = to_size(value->type->size);
	enum status status = size && size <= sizeof(bytes) ? value_fetch(value, bytes, size)
							   : value->status ?: STATUS_UNSUPPORTED;

	*ret = status ? 0 : bytes_to_number(bytes, size, is_big_endian(value->context));
	if (value->type->is_signed)
		*ret = (uint64_t)sign_extend(*ret, (unsigned)size * 8);
	return status;
}

struct value value_dereference(const struct value *pointer)
{
	struct type *type = pointer->type, *target = type_target(type);
	enum memory_space space =
		type->die.addr ? context_space_of_die(pointer->context, &type->die) : type->space;
	uint64_t address;
	enum status status = value_number(pointer, &address);

	return status ? value_lacking(pointer->context, target, status)
		      : value_at(pointer->context, target, space, address);
}

struct value value_referent(struct value value)
{
	return value.type->kind == TYPE_REFERENCE ? value_dereference(&value) : value;
}

static struct value bit_field(const struct value *record, const struct member *member)
{
	struct value holder = value_part(record, member->type, (int64_t)(member->bit_offset / 8));
	uint64_t skipped = member->bit_offset % 8, size = round_up(skipped + member->bits, 8) / 8;
	bool big_endian = is_big_endian(record->context);
	uint8_t bytes[sizeof(uint64_t) + 1];
	enum status status = member->bits <= 64 ? value_fetch(&holder, bytes, to_size(size))
						: STATUS_UNSUPPORTED;

	if (status)
		return value_lacking(record->context, member->type, status);

	uint64_t first = big_endian ? size * 8 - skipped - member->bits : skipped;
	uint64_t number = low_bits(
		wide_bits(bytes_to_wide(bytes, to_size(size), big_endian), (unsigned)first),
		(unsigned)member->bits);

	return value_from_number(record->context, member->type,
				 member->type->is_signed
					 ? (uint64_t)sign_extend(number, (unsigned)member->bits)
					 : number);
}

struct value value_member(const struct value *record, const struct member *member)
{
	if (member->bits)
		return bit_field(record, member);
	if (!member->location.valp || record->status)
		return value_part(record, member->type, (int64_t)(member->bit_offset / 8));

	const struct context *context = record->context;
	Dwarf_Attribute location = member->location;
	const struct expression *expression = expression_of(
		record->type->unit, context->program->arch, &location, (struct maybe){ 0 });
	uint64_t address = 0;
	enum status status =
		record->in_memory
			? expression_evaluate(context, expression, known(record->address), &address)
			: STATUS_OPTIMIZED_OUT;

	return status ? value_lacking(context, member->type, status)
		      : value_at(context, member->type, record->space, address);
}

static bool find_member(const struct value *record, const char *name, int *budget,
			struct value *ret)
{
	struct type *type = record->type;

	if (type->kind != TYPE_RECORD || --*budget < 0 || !type_read_members(type))
		return false;

	int (*compare)(const char *, const char *) =
		unit_is_fortran(type->unit) ? strcasecmp : strcmp;

	for (size_t i = 0; i < type->member_count; i++) {
		if (type->members[i].name && !compare(type->members[i].name, name)) {
			*ret = value_member(record, &type->members[i]);
			return true;
		}
	}
	for (size_t i = 0; i < type->member_count; i++) {
		if (type->members[i].is_base || !type->members[i].name) {
			struct value inner = value_member(record, &type->members[i]);

			if (find_member(&inner, name, budget, ret))
				return true;
		}
	}
	return false;
}

bool value_find_member(const struct value *record, const char *name, struct value *ret)
{
	int budget = MEMBER_SEARCH_LIMIT;

	return find_member(record, name, &budget, ret);
}
