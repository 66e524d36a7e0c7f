#include "analyze/layers.h"
#include "analyze/table.h"
#include "lib/debuginfo/unwind.h"

static const char *const origin_names[] = {
	[FROM_REGISTERS] = "registers",
	[FROM_UNWIND_TABLE] = "unwind-table",
	[FROM_SIGNAL_CONTEXT] = "signal-context",
	[FROM_FRAME_POINTER] = "frame-pointer",
	[FROM_CALL] = "call",
	[FROM_DRIVER] = "driver",
	[FROM_INTERRUPT] = "interrupt",
	[FROM_EPILOGUE] = "epilogue",
};

static const char *const layer_names[] = {
	[LAYER_PROGRAM] = "program",
	[LAYER_SYSTEM] = "system",
	[LAYER_OPENMP] = "openmp",
	[LAYER_MPI] = "mpi",
};

static struct rows list_frames(const struct part *part, const struct lane *lane)
{
	const struct strand *strand = lane_strand(part->world, part->actor, lane);

	return ROWS_OF(&strand->calls);
}

static struct cell stack_pointer(struct row *row, const struct call *call)
{
	const struct arch *arch = row->part->program->arch;
	struct bytes bytes;

	if (!arch->dialect)
		return cell_maybe(frame_register(call->frame, (uint64_t)arch->sp));

	struct context context =
		lane_context(row->part->actor, row->lane, call, &row->trace, &row->scratch);

	return frame_gpu_register(&context, (uint64_t)arch->sp, &bytes)
		       ? NULL_CELL
		       : cell_bits(bytes_to_number(bytes.data, bytes.size, false));
}

static const char *why_broken(const struct row *row)
{
	const struct strand *strand = lane_strand(row->part->world, row->part->actor, row->lane);

	return row->index + 1 == strand->calls.count ? strand->trace->broken : NULL;
}

static struct cell frame_cell(struct row *row, int column)
{
	const struct actor *actor = row->part->actor;
	const struct call *call = row->item;

	switch (column) {

	case frames_depth:
		return cell_bits(row->index);
	case frames_pc:
		return call->displaced ? NULL_CELL : cell_bits(call->frame->pc);
	case frames_function:
		return cell_text(call_function(call));
	case frames_module:
		return cell_text(call->module ? call->module->module.path : NULL);
	case frames_file:
		return cell_text(call->place->file);
	case frames_line:
		return cell_nonzero(call->place->line);
	case frames_inlined:
		return cell_integer(call->place->inlined);
	case frames_sp:
		return stack_pointer(row, call);
	case frames_layer:
		return cell_text(layer_names[call_layer(actor, call)]);
	case frames_in_handler:
		return cell_integer(!row->lane->own && call->frame < trace_scene(&actor->trace));
	case frames_found_by:
		return cell_text(origin_names[call->frame->origin]);
	default:
		return cell_text(why_broken(row));
	}
}

const struct table frames_table = { &frames_schema, PER_THREAD, 25, NULL, frame_cell, list_frames };
