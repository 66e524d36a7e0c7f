/* A GPU has millions of registers, so threads and lanes of one shape share one list of names. */
#include "analyze/table.h"

struct shape {
	const struct arch *arch;
	const struct thread *thread;
	const struct lane *lane;
	register_list registers;
};

static bool has_shape(const struct shape *shape, const struct part *part, const struct lane *lane)
{
	const struct thread *thread = part->actor->thread;

	if (shape->arch != part->program->arch || !shape->lane != !lane)
		return false;
	if (lane)
		return lane->own->registers.size == shape->lane->own->registers.size &&
		       lane->own->predicates.size == shape->lane->own->predicates.size;
	array_each(set, &thread->registers) {
		const struct register_set *same = thread_register_set(shape->thread, set->type);

		if (!same || same->bytes.size != set->bytes.size || same->width != set->width)
			return false;
	}
	return thread->registers.count == shape->thread->registers.count;
}

static struct rows list_shape(const struct part *part, const struct lane *lane)
{
	const struct thread *thread = part->actor->thread;
	uint64_t key =
		lane ? hash_number(lane->own->registers.size, lane->own->predicates.size) : 0;

	for (size_t i = 0; !lane && i < thread->registers.count; i++)
		key = hash_number(key, thread->registers.items[i].bytes.size);
	for (struct shape *shape; (shape = map_get(&part->world->register_shapes, key)); key++)
		if (has_shape(shape, part, lane))
			return ROWS_OF(&shape->registers);

	struct shape *shape = arena_alloc(&part->world->arena, sizeof(*shape));
	bool composite = false;

	*shape = (struct shape){ part->program->arch, thread, lane };
	arch_list_registers(part->program->device, thread, lane, &part->world->arena,
			    &shape->registers);
	/* One that is put together has only its own thread's bytes. */
	array_each(named, &shape->registers)
		composite |= !named->group;
	if (!composite)
		map_put(&part->world->register_shapes, key, shape);
	return ROWS_KEEPING(part, &shape->registers);
}

static struct rows list_shared(const struct part *part)
{
	return program_dialect(part->program) ? list_shape(part, NULL) : (struct rows){ 0 };
}

static struct rows list_own(const struct part *part, const struct lane *lane)
{
	struct actor *actor = part->actor;

	if (program_dialect(part->program))
		return lane->own ? list_shape(part, lane) : (struct rows){ 0 };
	if (!actor->registers.count)
		arch_list_registers(part->program->device, actor->thread, NULL, &part->world->arena,
				    &actor->registers);
	return ROWS_OF(&actor->registers);
}

static const char *register_name(const void *item)
{
	return ((const struct named_register *)item)->name;
}

static struct cell register_cell(struct row *row, int column)
{
	const struct named_register *named = row->item;

	if (column == registers_name)
		return cell_text(named->name);

	struct bytes bytes = named->group
				     ? register_group_bytes(named->group, named->index,
							    row->part->actor->thread, row->lane)
				     : named->bytes;

	if (column == registers_bytes)
		return (struct cell){ SQLITE_BLOB, .bytes = bytes };
	return bytes.size > sizeof(uint64_t)
		       ? NULL_CELL
		       : cell_bits(
				 bytes_to_number(bytes.data, bytes.size,
						 row->part->program->device->encoding.big_endian));
}

const struct table registers_table = { &registers_schema, PER_THREAD, 60,	    list_shared,
				       register_cell,	  list_own,   register_name };
