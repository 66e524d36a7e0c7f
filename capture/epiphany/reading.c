#include "capture/epiphany/reading.h"

#include "lib/base/text.h"

#include <inttypes.h>

#define GENERAL_SIZE (CORE_CONFIG * 4UL)
#define ALL_SIZE (CORE_REGISTERS * 4UL)
/* In an epilogue, the saved registers lie below the stack pointer. */
#define BELOW_STACK 256

static bool all_done(const access_list *accesses, const struct core *core)
{
	bool any = false;

	array_each(access, accesses) {
		if (access->core == core && !access->done)
			return false;
		any |= access->core == core;
	}
	return any;
}

/* A core has faulted if its exception is being handled, or waits to be. */
static const char *fault_of(const struct thread *thread)
{
	const char *cause = epiphany_exception(epiphany_register(thread, CORE_STATUS).value);
	uint64_t raised = epiphany_register(thread, CORE_IPEND).value |
			  epiphany_register(thread, CORE_ILAT).value;

	return raised >> INTERRUPT_EXCEPTION & 1 && !text_equal(cause, "software interrupt") ? cause
											     : NULL;
}

static void describe(struct thread *thread, const struct core *core, struct arena *arena)
{
	struct maybe status = epiphany_register(thread, CORE_STATUS);

	thread->name = arena_format(arena, "core %" PRIu64 ",%" PRIu64, core->row, core->column);
	thread->unit = core->id;
	thread->workgroup = core->workgroup;
	thread->fault = fault_of(thread);
	if (core->was_halted)
		thread->state = "halted";
	else if (status.known)
		thread->state = status.value & CORE_ACTIVE ? "running" : "idle";
}

/* To read a running core's general registers corrupts it, so those have a batch of their own. */
static struct error *read_registers(struct chip *chip, struct reading *reading,
				    struct snapshot *snapshot, struct device *device)
{
	uint8_t *all = arena_alloc(&snapshot->arena, chip->cores.count * ALL_SIZE), *own = all;
	AUTO_ARRAY access_list halted = { 0 }, running = { 0 };

	array_each(core, &chip->cores) {
		if (core->halted)
			array_add(&halted, READ_ALL_REGISTERS, core, .data = own);
		for (unsigned number = CORE_CONFIG;
		     core->answers && !core->halted && number < CORE_REGISTERS; number++)
			array_add(&running, READ_REGISTER, core, number,
				  .data = own + number * 4UL);
		own += ALL_SIZE;
	}

	struct error *error =
		chip->perform(chip, &halted, true) ?: chip->perform(chip, &running, true);

	own = all;
	array_each(core, &chip->cores) {
		struct thread *thread = device_add_scalar_thread(
			device, device->spaces.items[0], epiphany_tid(core->row, core->column));

		if (all_done(&halted, core))
			array_add(&thread->registers, EPIPHANY_GENERAL, { own, GENERAL_SIZE });
		else
			reading->missed += GENERAL_SIZE;
		if (all_done(&halted, core) || all_done(&running, core))
			array_add(&thread->registers, EPIPHANY_SPECIAL,
				  { own + GENERAL_SIZE, ALL_SIZE - GENERAL_SIZE });
		describe(thread, core, &snapshot->arena);
		own += ALL_SIZE;
	}
	return error;
}

static void add_reads(const struct chip *chip, const struct core *core, const range_list *ranges,
		      access_list *out)
{
	array_each(range, ranges)
		for (uint64_t at = range->start; at < range->end; at += chip->largest_read)
			array_add(out, READ_MEMORY, core, (uint32_t)at,
				  (uint32_t)MIN(chip->largest_read, range->end - at));
}

static void add_local_reads(const struct chip *chip, const struct reading *reading,
			    const struct core *core, struct maybe sp, access_list *out)
{
	AUTO_ARRAY range_list ranges = { 0 };

	array_add(&ranges, 0, reading->extent == CHIP_MEMORY ? LOCAL_SIZE : LOADER_END);
	array_each(range, &reading->code)
		if (reading->extent >= CHIP_CODE)
			array_push(&ranges, *range);
	if (reading->extent >= CHIP_STACKS && sp.value && sp.value < LOCAL_SIZE)
		array_add(&ranges, sp.value - MIN(sp.value, BELOW_STACK), LOCAL_SIZE);
	range_list_merge(&ranges, sizeof(uint64_t));
	add_reads(chip, core, &ranges, out);
}

static void keep(struct reading *reading, const access_list *reads, const struct source *source,
		 extent_list *memory)
{
	uint64_t offset = 0;

	array_each(read, reads) {
		uint64_t start =
			read->where |
			(read->where < LOCAL_SIZE ? read->core->id.value << CORE_SHIFT : 0);
		struct extent *last = array_last(memory);

		if (!read->done)
			reading->missed += read->size;
		else if (last && last->range.end == start &&
			 last->offset + range_size(last->range) == offset)
			last->range.end += read->size;
		else
			array_add(memory, { start, start + read->size }, source, offset);
		offset += read->size;
	}
	memory_sort(memory);
}

struct error *chip_read(struct chip *chip, struct reading *reading, struct snapshot *snapshot,
			struct device *device)
{
	AUTO_ARRAY access_list reads = { 0 };
	struct buffer contents = { 0 };
	size_t size = 0;

	TRY(read_registers(chip, reading, snapshot, device));
	for (size_t i = 0; i < chip->cores.count; i++)
		if (chip->cores.items[i].answers)
			add_local_reads(chip, reading, &chip->cores.items[i],
					thread_sp(device, &device->threads.items[i]), &reads);
	if (reads.count)
		add_reads(chip, array_last(&reads)->core, &reading->dram, &reads);
	array_each(read, &reads)
		size += read->size;
	buffer_room(&contents, size);
	array_each(read, &reads) {
		read->data = contents.data + contents.size;
		contents.size += read->size;
	}

	struct error *error = chip->perform(chip, &reads, true);

	keep(reading, &reads, *array_add(&snapshot->sources, source_from_buffer(&contents)),
	     &device->spaces.items[0]->memory);
	return error;
}
