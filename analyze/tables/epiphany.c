/* An Epiphany core's place on the chip, and what its special registers mean. */
#include "lib/debuginfo/epiphany.h"
#include "analyze/table.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epiphany_code.h"

static const char *const interrupt_names[] = { "sync",	 "exception", "memory-protection",
					       "timer0", "timer1",    "message",
					       "dma0",	 "dma1",      "wand",
					       "user",	 NULL };

/* By bit of STATUS, from 2 on. */
static const char *const flag_names[] = { "kernel", "wand", "az",  "an",  "ac",	 "av",	"bz", "bn",
					  "bv",	    "",	    "avs", "bis", "bvs", "bus", NULL };

static const char *const timer_modes[16] = {
	"off",
	"clock",
	"idle",
	[4] = "integer-instructions",
	"float-instructions",
	"dual-issues",
	"load-stalls",
	"register-stalls",
	[10] = "local-fetch-stalls",
	[12] = "external-fetch-stalls",
	"external-load-stalls",
	"mesh-traffic-0",
	"mesh-traffic-1",
};

static const char *const dma_states[16] = {
	[0] = "idle",	   [5] = "active",   [6] = "slave",
	[0xa] = "waiting", [0xb] = "paused", [0xd] = "error",
};

static struct maybe bits_of(struct maybe word, unsigned first, unsigned count)
{
	return (struct maybe){ low_bits(word.value >> first, count), word.known };
}

static struct cell names_of_bits(struct row *row, struct maybe bits, const char *const *names)
{
	struct buffer text = { 0 };

	if (!bits.known)
		return NULL_CELL;
	for (unsigned bit = 0; names[bit]; bit++)
		if (bits.value >> bit & 1 && *names[bit])
			buffer_format(&text, "%s%s", text.size ? "," : "", names[bit]);
	return cell_text(arena_adopt(&row->scratch, buffer_text(&text)));
}

static struct cell name_of_code(struct row *row, struct maybe code, const char *const names[16])
{
	if (!code.known)
		return NULL_CELL;
	return cell_text(names[code.value]
				 ?: arena_format(&row->scratch, "code %d", (int)code.value));
}

static bool is_core(const struct part *part)
{
	return part->program->arch == &arch_epiphany;
}

static struct rows list_core(const struct part *part)
{
	return (struct rows){ part, is_core(part) };
}

static struct cell loader_cell(const struct part *part, enum loader_word word)
{
	return epiphany_is_loaded(&part->program->space->memory, 0)
		       ? cell_maybe(program_read_word(part->program, word))
		       : NULL_CELL;
}

/* A trap halts the core just past it. */
static struct cell trap_cell(const struct part *part)
{
	struct maybe pc = epiphany_register(part->actor->thread, CORE_PC);

	return text_equal(part->actor->thread->state, "halted") && pc.value >= 2
		       ? cell_maybe(epiphany_decode(part->program, pc.value - 2).trap)
		       : NULL_CELL;
}

static struct cell status_cell(struct row *row, int column)
{
	const struct thread *core = row->part->actor->thread;
	struct maybe status = epiphany_register(core, CORE_STATUS);

	if (!status.known)
		return NULL_CELL;
	switch (column) {
	case epiphany_cores_idle:
		return cell_integer(!(status.value & CORE_ACTIVE));
	case epiphany_cores_status_flags:
		return names_of_bits(row, bits_of(status, 2, 14), flag_names);
	case epiphany_cores_exception:
		return cell_text(epiphany_exception(status.value));
	case epiphany_cores_trap:
		return trap_cell(row->part);
	case epiphany_cores_interrupts_enabled:
		return cell_integer(!(status.value & CORE_INTERRUPTS_OFF));
	case epiphany_cores_pending_interrupts:
		return names_of_bits(row, epiphany_register(core, CORE_ILAT), interrupt_names);
	case epiphany_cores_serving_interrupts:
		return names_of_bits(row, epiphany_register(core, CORE_IPEND), interrupt_names);
	case epiphany_cores_masked_interrupts:
		return names_of_bits(row, epiphany_register(core, CORE_IMASK), interrupt_names);
	case epiphany_cores_timer0:
	case epiphany_cores_timer1:
		return cell_maybe(
			epiphany_register(core, CORE_TIMER + (column == epiphany_cores_timer1)));
	default:
		return name_of_code(row,
				    bits_of(epiphany_register(core, CORE_CONFIG),
					    column == epiphany_cores_timer0_mode ? 4 : 8, 4),
				    timer_modes);
	}
}

static struct cell core_cell(struct row *row, int column)
{
	static const enum loader_word words[] = { LOADER_FIRST_CORE, LOADER_ROWS, LOADER_COLUMNS,
						  LOADER_ROW, LOADER_COLUMN };
	const struct thread *core = row->part->actor->thread;
	const struct space *space = core->space;

	switch (column) {
	case epiphany_cores_coreid:
		return cell_maybe(core->unit);
	case epiphany_cores_mesh_row:
		return cell_bits(epiphany_row(core->tid));
	case epiphany_cores_mesh_col:
		return cell_bits(epiphany_column(core->tid));
	case epiphany_cores_workgroup:
		return cell_maybe(core->workgroup);
	case epiphany_cores_halted:
		return core->state ? cell_integer(text_equal(core->state, "halted")) : NULL_CELL;
	case epiphany_cores_program:
		return cell_text(space->images.count ? space->images.items->path : NULL);
	case epiphany_cores_loaded:
		return range_find(&space->memory, LOADER_MARK)
			       ? cell_integer(epiphany_is_loaded(&space->memory, 0))
			       : NULL_CELL;
	case epiphany_cores_group_coreid ... epiphany_cores_group_col:
		return loader_cell(row->part, words[column - epiphany_cores_group_coreid]);
	default:
		return status_cell(row, column);
	}
}

const struct table epiphany_cores_table = { &epiphany_cores_schema, PER_THREAD, 1, list_core,
					    core_cell };

static struct rows list_channels(const struct part *part)
{
	return (struct rows){
		part,
		is_core(part) && epiphany_register(part->actor->thread, CORE_DMA).known ? 2 : 0
	};
}

static struct cell channel_cell(struct row *row, int column)
{
	static const struct {
		uint8_t word, first, bits;
	} fields[] = {
		[epiphany_dma_state] = { DMA_STATUS, 0, 4 },
		[epiphany_dma_enabled] = { DMA_CONFIG, 0, 1 },
		[epiphany_dma_master] = { DMA_CONFIG, 1, 1 },
		[epiphany_dma_chained] = { DMA_CONFIG, 2, 1 },
		[epiphany_dma_interrupts] = { DMA_CONFIG, 4, 1 },
		[epiphany_dma_item_size] = { DMA_CONFIG, 5, 2 },
		[epiphany_dma_source] = { DMA_SOURCE, 0, 32 },
		[epiphany_dma_destination] = { DMA_DESTINATION, 0, 32 },
		[epiphany_dma_source_stride] = { DMA_STRIDE, 0, 16 },
		[epiphany_dma_destination_stride] = { DMA_STRIDE, 16, 16 },
		[epiphany_dma_inner_count] = { DMA_COUNT, 0, 16 },
		[epiphany_dma_outer_count] = { DMA_COUNT, 16, 16 },
		[epiphany_dma_descriptor] = { DMA_STATUS, 16, 16 },
		[epiphany_dma_next_descriptor] = { DMA_CONFIG, 16, 16 },
	};
	unsigned number = CORE_DMA + (unsigned)row->index * DMA_REGISTERS + fields[column].word;
	struct maybe value = bits_of(epiphany_register(row->part->actor->thread, number),
				     fields[column].first, fields[column].bits);

	if (column == epiphany_dma_channel)
		return cell_bits(row->index);
	if (column == epiphany_dma_state)
		return name_of_code(row, value, dma_states);
	if (column == epiphany_dma_item_size)
		value.value = 1U << value.value;
	else if (fields[column].word == DMA_STRIDE)
		value.value = (uint64_t)sign_extend(value.value, 16);
	return cell_maybe(value);
}

const struct table epiphany_dma_table = { &epiphany_dma_schema, PER_THREAD, 2, list_channels,
					  channel_cell };
