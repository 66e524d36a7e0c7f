#include "lib/debuginfo/location.h"

#include "lib/debuginfo/dialect.h"

#include <string.h>

void context_enter(struct context *context, const struct frame *frame)
{
	context->frame = frame;
	context->module = program_module_at(context->program, frame_lookup_pc(frame));
	context->places = program_places_at(context->program, frame_lookup_pc(frame));
	context->unit = context->places->unit;
}

const struct expression *context_expression(const struct context *context,
					    Dwarf_Attribute *attribute)
{
	struct maybe pc = { 0 };

	if (context->frame)
		pc = known(frame_lookup_pc(context->frame) - context->module->bias);
	return expression_of(context->unit, context->program->arch, attribute, pc);
}

static struct bytes number_bytes(const struct context *context, uint64_t number, size_t size,
				 uint8_t *storage)
{
	struct buffer bytes = { storage, .encoding = context->program->device->encoding };

	buffer_set_number(&bytes, 0, number, size);
	return (struct bytes){ storage, size };
}

/* The widest register of that number, such as ymm0 for xmm0. */
static struct bytes wide_register(const struct context *context, int number)
{
	AUTO_ARRAY register_list all = { 0 };
	struct bytes widest = { 0 };

	arch_list_registers(context->program->device, context->thread, NULL, context->arena, &all);
	array_each(candidate, &all)
		if (candidate->dwarf == number && candidate->bytes.size > widest.size)
			widest = candidate->bytes;
	return widest;
}

static enum status gpu_register_contents(const struct context *context, uint64_t number,
					 struct bytes *ret)
{
	const struct dialect *dialect = program_dialect(context->program);
	enum status status;

	if (dialect->read_virtual_register &&
	    dialect->read_virtual_register(context, number, &status, ret))
		return status;
	return frame_gpu_register(context, number, ret);
}

static enum status register_contents(const struct context *context, uint64_t number, size_t wanted,
				     uint8_t *storage, struct bytes *ret)
{
	const struct frame *frame = context->frame;
	const struct arch *arch = context->program->arch;

	if (frame && arch->dialect)
		return gpu_register_contents(context, number, ret);
	if (!frame || number > INT16_MAX)
		return frame ? STATUS_UNSUPPORTED : STATUS_OPTIMIZED_OUT;
	if (frame->origin == FROM_REGISTERS) {
		*ret = arch_register_bytes(arch, context->thread, (int)number);
		if (ret->size < wanted && arch->add_composite_registers)
			*ret = wide_register(context, (int)number);
		if (ret->size)
			return STATUS_OK;
	}

	struct maybe value = frame_register(frame, number);

	*ret = number_bytes(context, value.value, arch->word_size, storage);
	/* A callee is free to overwrite a register that nobody saved. */
	return value.known		      ? STATUS_OK
	       : frame_was_interrupted(frame) ? STATUS_NOT_CAPTURED
					      : STATUS_OPTIMIZED_OUT;
}

struct destination {
	uint8_t *data, *statuses;
	uint64_t at, bits; /* the part that a piece fills */
	bool big_endian;
};

static void mark(const struct destination *to, uint64_t from_bit, enum status status)
{
	for (uint64_t byte = (to->at + from_bit) / 8;
	     from_bit < to->bits && byte * 8 < to->at + to->bits; byte++)
		to->statuses[byte] = to->statuses[byte] ?: (uint8_t)status;
}

/* Copies what `from` has, starting at its bit `first`; the rest gets `lacking`. */
static void copy_bits(const struct destination *to, struct bytes from, uint64_t first,
		      enum status lacking)
{
	uint64_t count = first < from.size * 8 ? MIN(to->bits, from.size * 8 - first) : 0;
	unsigned flip = to->big_endian ? 7 : 0;

	if (count && (to->at | first | count) % 8 == 0) {
		memcpy(to->data + to->at / 8, from.data + first / 8, to_size(count / 8));
	} else {
		for (uint64_t i = 0; i < count; i++) {
			unsigned bit = from.data[(first + i) / 8] >> ((first + i) % 8 ^ flip) & 1;

			to->data[(to->at + i) / 8] |= (uint8_t)(bit << ((to->at + i) % 8 ^ flip));
		}
	}
	mark(to, count, lacking);
}

static void read_piece(const struct context *context, const struct piece *piece,
		       const struct destination *to)
{
	uint8_t storage[sizeof(uint64_t)];
	struct bytes from = piece->bytes;
	uint64_t first = piece->bit_offset, width = piece->bits ?: to->bits;
	enum status status = piece->status;

	if (piece->kind == PIECE_MEMORY) {
		size_t size = to_size(round_up(first % 8 + to->bits, 8) / 8);
		uint8_t *data =
			size <= sizeof(storage) ? storage : arena_alloc(context->arena, size);

		size = context_read(context, piece->space, piece->number + first / 8, data, size);
		copy_bits(to, (struct bytes){ data, size }, first % 8, STATUS_NOT_CAPTURED);
		return;
	}
	if (piece->kind == PIECE_REGISTER)
		status = register_contents(context, piece->number, to_size((first + width) / 8),
					   storage, &from);
	else if (piece->kind == PIECE_NUMBER)
		from = number_bytes(context, piece->number, sizeof(storage), storage);
	/* A small value lies at the low end of a register or number. */
	if (to->big_endian && piece->kind != PIECE_BYTES && first + width <= from.size * 8)
		first = from.size * 8 - first - width;
	copy_bits(to, status ? (struct bytes){ 0 } : from, first, status ?: STATUS_OPTIMIZED_OUT);
}

void location_read(const struct context *context, const struct location *location, uint8_t *data,
		   uint8_t *statuses, size_t size)
{
	struct destination to = { data, statuses, 0, size * 8,
				  context->program->device->encoding.big_endian };

	memset(data, 0, size);
	memset(statuses, STATUS_OK, size);
	if (!location->count) {
		read_piece(context, &location->whole, &to);
		return;
	}
	for (size_t i = 0; i < location->count && to.at < size * 8; i++) {
		to.bits = MIN(location->pieces[i].bits, size * 8 - to.at);
		read_piece(context, &location->pieces[i], &to);
		to.at += to.bits;
	}
	to.bits = size * 8 - to.at;
	mark(&to, 0, STATUS_OPTIMIZED_OUT);
}

enum status location_read_number(const struct context *context, const struct location *location,
				 size_t size, uint64_t *ret)
{
	uint8_t data[sizeof(*ret)], statuses[sizeof(*ret)];

	if (size > sizeof(data))
		return STATUS_UNSUPPORTED;
	location_read(context, location, data, statuses, size);
	*ret = bytes_to_number(data, size, context->program->device->encoding.big_endian);
	for (size_t i = 0; i < size; i++)
		if (statuses[i])
			return statuses[i];
	return STATUS_OK;
}
