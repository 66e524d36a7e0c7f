#include "analyze/layers.h"
#include "analyze/table.h"

static const char *const origin_names[] = {
	[FROM_REGISTERS] = "registers",
	[FROM_UNWIND_TABLE] = "unwind-table",
	[FROM_SIGNAL_CONTEXT] = "signal-context",
	[FROM_FRAME_POINTER] = "frame-pointer",
	[FROM_CALL] = "call",
};

static const char *const layer_names[] = {
	[LAYER_PROGRAM] = "program", [LAYER_SYSTEM] = "system", [LAYER_OPENMP] = "openmp"
};

static struct rows list_frames(const struct part *part)
{
	actor_unwind(part->actor);
	return ROWS_OF(&part->actor->calls);
}

static struct cell frame_cell(struct row *row, int column)
{
	const struct actor *actor = row->part->actor;
	const struct call *call = row->item;

	switch (column) {
	case frames_lane:
		return cell_integer(0);
	case frames_depth:
		return cell_bits(row->index);
	case frames_pc:
		return cell_bits(call->frame->pc);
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
		return cell_maybe(frame_register(call->frame, (uint64_t)actor->program->arch->sp));
	case frames_layer:
		return cell_text(layer_names[call_layer(actor, call)]);
	case frames_found_by:
		return cell_text(origin_names[call->frame->origin]);
	default:
		return cell_text(row->index + 1 == actor->calls.count ? actor->trace.broken : NULL);
	}
}

const struct table frames_table = { &frames_schema, PER_THREAD, 25, list_frames, frame_cell };
