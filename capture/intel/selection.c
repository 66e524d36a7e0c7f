#include "capture/intel/selection.h"

#include "lib/base/clock.h"
#include "lib/debuginfo/scopes.h"
#include "lib/debuginfo/unwind.h"

/* For each tile. docs/gpu-intel.md states these. */
#define STACK_ALLOWANCE (1024 * MIB)
#define POINTED_ALLOWANCE (64 * MIB)
#define LOCAL_ALLOWANCE (4 * MIB)
#define POINTER_TIME SECOND

#define OBJECT_LIMIT MIB    /* of one thread's private memory, or one variable's */
#define DATA_LIMIT MIB	    /* of each section of an image */
#define ARGUMENTS_SIZE 2304 /* the most that a kernel takes, after the implicit ones */
#define ARGUMENT_REACH (256 * KIB)
#define POINTER_REACH (4 * KIB)
#define POINTER_DEPTH 4
#define STEPS_PER_VARIABLE 256
/* That a GPU has for a work-group. How much a launch has set aside cannot be seen. */
#define SMALLEST_LOCAL_MEMORY (64 * KIB)
#define LARGEST_LOCAL_MEMORY (384 * KIB)

struct selection {
	struct tile *tile;
	struct pages *global;
	struct map locals; /* a struct pages for each work-group */
	uint64_t stack_allowance, pointed_allowance, local_allowance;
	ARRAY(size_t) order; /* of the threads: those with a fault come first */
	struct catalog catalog;
	struct program *program;
	struct arena scratch;
	struct map followed;
	unsigned steps;
};

static const struct thread *choose_thread(struct selection *selection, size_t place)
{
	selection->global->thread = place;
	return &selection->tile->device->threads.items[place];
}

static void keep(struct selection *selection, const struct context *context, struct pointer at,
		 uint64_t size)
{
	at = context_resolve(context, at);

	struct pages *pages = at.space == SPACE_SHARED ? map_get(&selection->locals,
								 (uintptr_t)context->thread->group)
						       : selection->global;
	const extent_list *local = &context->thread->group->shared;
	uint64_t end = at.address + MIN(size, UINT64_MAX - at.address);

	if (at.space == SPACE_SHARED)
		end = MIN(end, local->count ? local->items[0].range.end : 0);
	if (at.space != SPACE_UNKNOWN && at.address < end)
		pages_keep(pages, (struct range){ at.address, end });
}

static void keep_global(struct selection *selection, const struct thread *thread, uint64_t address,
			uint64_t size)
{
	keep(selection, &(struct context){ selection->program, .thread = thread },
	     (struct pointer){ SPACE_GLOBAL, address }, size);
}

static void serve_local_memory(struct selection *selection)
{
	struct tile *tile = selection->tile;

	array_each(group, &tile->device->groups) {
		struct pages *pages = NEW(struct pages);

		*pages =
			(struct pages){ tile, TILE_LOCAL, ANY_THREAD, &selection->local_allowance };
		map_put(&selection->locals, (uintptr_t)*group, pages);
	}
	for (size_t i = 0; i < tile->device->threads.count; i++) {
		struct work_group *group =
			(struct work_group *)tile->device->threads.items[i].group;
		struct pages *pages = map_get(&selection->locals, (uintptr_t)group);
		const struct kernel_code *code = tile->sightings.items[i].code;
		bool sized = code && code->name && code->simd_width && !code->local_arguments;

		if (pages->thread != ANY_THREAD)
			continue;
		pages->thread = i;
		pages_serve(pages, &group->shared, sized ? code->local_size : LARGEST_LOCAL_MEMORY);
	}
}

static void keep_local_memory(struct selection *selection, size_t place)
{
	const struct kernel_code *code = selection->tile->sightings.items[place].code;
	bool all = selection->tile->work->all_memory && code && code->local_arguments;

	if (code)
		keep(selection,
		     &(struct context){ selection->program,
					.thread = choose_thread(selection, place) },
		     (struct pointer){ SPACE_SHARED },
		     MAX(code->local_size, all ? SMALLEST_LOCAL_MEMORY : 0));
}

/* The start of the last GRF, in a kernel that makes calls. */
struct frame_record {
	uint32_t return_offset, call_mask, scratch_end, scratch_start;
	uint64_t private_start, private_end;
};

/* References and `this` lead to parts of the stack that no variable names. */
static void keep_stack(struct selection *selection, size_t place)
{
	const struct thread *thread = choose_thread(selection, place);
	const struct kernel_code *code = selection->tile->sightings.items[place].code;
	const struct register_set *general = thread_register_set(thread, INTEL_GRF);
	uint64_t scratch = intel_scratch_base(thread);
	struct frame_record innermost, outer;

	if (!code || !code->stack_calls || !general || general->width < sizeof(innermost))
		return;
	memcpy(&innermost, general->bytes.data + general->bytes.size - general->width,
	       sizeof(innermost));
	outer = innermost;
	if (scratch && innermost.scratch_end <= OBJECT_LIMIT) {
		keep_global(selection, thread, scratch, innermost.scratch_end);
		/* Each callee has saved its caller's record at the start of its own scratch. */
		for (uint32_t above = innermost.scratch_end;
		     outer.scratch_start && outer.scratch_start < above;) {
			above = outer.scratch_start;
			pages_read(selection->global, scratch + above, &outer, sizeof(outer));
		}
	}
	if (innermost.private_end - outer.private_start <= OBJECT_LIMIT)
		keep_global(selection, thread, outer.private_start,
			    innermost.private_end - outer.private_start);
}

/* Arguments are untyped here, so each word that could be an address is tried. */
static void keep_arguments(struct selection *selection, const struct kernel *kernel)
{
	uint64_t words[ARGUMENTS_SIZE / sizeof(uint64_t)];
	size_t size =
		source_read(&selection->global->source, words, sizeof(words), kernel->id.value);

	for (size_t i = 0; i < size / sizeof(*words); i++) {
		uint64_t address = intel_canonical(words[i]);

		if (address > UINT32_MAX &&
		    (words[i] == address || words[i] >> INTEL_ADDRESS_BITS == 0 ||
		     words[i] >> 56 == 0xff))
			pages_keep(selection->global,
				   (struct range){ address, address + ARGUMENT_REACH });
	}
}

typedef void variable_visitor(struct selection *selection, struct context *context,
			      const struct variable *variable);

static void visit_variables(struct selection *selection, size_t place, variable_visitor *visit)
{
	const struct thread *thread = choose_thread(selection, place);
	struct trace trace;

	trace_unwind_lane(&trace, selection->program, thread, NULL, &selection->scratch);
	array_each(frame, &trace.frames) {
		struct context context = { selection->program, .thread = thread, .trace = &trace,
					   .arena = &selection->scratch };

		context_enter(&context, frame);
		for (size_t i = 0; thread->lanes.count && i < context.places->count; i++) {
			const struct variable_list *list =
				place_variables(&context, &context.places->items[i]);

			for (size_t k = 0; k < list->count; k++)
				visit(selection, &context, &list->items[k]);
		}
	}
	array_free(&trace.frames);
	arena_reset(&selection->scratch);
}

static struct value value_in_lane(struct context *context, const struct variable *variable,
				  const struct lane *lane)
{
	context->lane = lane;
	return variable_value(context, variable);
}

/* The lanes' copies lie side by side as a rule, so the first and the last find them all. */
static void keep_variable(struct selection *selection, struct context *context,
			  const struct variable *variable)
{
	const struct thread *thread = context->thread;
	struct value first = value_in_lane(context, variable, thread->lanes.items);
	struct value last = value_in_lane(context, variable, array_last(&thread->lanes));
	uint64_t size = MIN(variable->type->size ?: POINTER_REACH, OBJECT_LIMIT);

	if (first.in_memory && last.in_memory && last.address - first.address <= OBJECT_LIMIT) {
		keep(selection, context, (struct pointer){ first.space, first.address },
		     last.address - first.address + size);
		return;
	}
	/* One that is in pieces may have some spilled to scratch; evaluating it reads those. */
	array_each(lane, &thread->lanes) {
		struct value value = value_in_lane(context, variable, lane);

		if (value.in_memory)
			keep(selection, context, (struct pointer){ value.space, value.address },
			     size);
	}
}

static void follow(struct selection *selection, const struct value *value, unsigned depth)
{
	struct type *type = value->type;

	if (value->status || ++selection->steps > STEPS_PER_VARIABLE)
		return;
	if (type->kind == TYPE_RECORD && type_read_members(type)) {
		for (size_t i = 0; i < type->member_count; i++) {
			struct value member = value_member(value, &type->members[i]);

			follow(selection, &member, depth);
		}
	}
	if (type->kind != TYPE_POINTER && type->kind != TYPE_REFERENCE)
		return;

	struct value target = value_dereference(value);
	struct pointer at = { target.space, target.address };
	uint64_t key = hash_number(hash_number(at.space, at.address), (uintptr_t)target.type);

	if (target.status || (!at.address && at.space != SPACE_SHARED) ||
	    map_get(&selection->followed, key))
		return;
	map_put(&selection->followed, key, selection);
	keep(selection, value->context, at,
	     MIN(MAX(target.type->size, POINTER_REACH), OBJECT_LIMIT));
	if (depth + 1 < POINTER_DEPTH)
		follow(selection, &target, depth + 1);
}

static void follow_variable(struct selection *selection, struct context *context,
			    const struct variable *variable)
{
	enum type_kind kind = variable->type->kind;

	if (kind != TYPE_RECORD && kind != TYPE_POINTER && kind != TYPE_REFERENCE)
		return;
	array_each(lane, &context->thread->lanes) {
		struct value value = value_in_lane(context, variable, lane);

		selection->steps = 0;
		follow(selection, &value, 0);
	}
}

static void keep_variables(struct selection *selection, size_t place)
{
	visit_variables(selection, place, keep_variable);
}

static void follow_pointers(struct selection *selection, size_t place)
{
	visit_variables(selection, place, follow_variable);
	map_free(&selection->followed, NULL);
}

static void for_each_thread(struct selection *selection, void (*work)(struct selection *, size_t),
			    uint64_t deadline)
{
	array_each(place, &selection->order)
		if (clock_now() < deadline && tile_may_read(selection->tile))
			work(selection, *place);
}

static void read_all(struct selection *selection)
{
	struct tile *tile = selection->tile;
	bool all = tile->work->all_memory;

	selection->global->allowance = &selection->stack_allowance;
	for_each_thread(selection, keep_stack, UINT64_MAX);
	for_each_thread(selection, keep_variables, UINT64_MAX);
	for_each_thread(selection, keep_local_memory, UINT64_MAX);

	/* Which thread's view hardly matters: a process has its addresses for all its contexts. */
	selection->global->thread = ANY_THREAD;
	selection->global->allowance = &selection->pointed_allowance;
	array_each(section, &tile->codes.data)
		keep_global(selection, tile->device->threads.items, section->start,
			    all ? range_size(*section) : MIN(range_size(*section), DATA_LIMIT));
	array_each(kernel, &tile->device->kernels)
		if ((*kernel)->id.known)
			keep_arguments(selection, *kernel);
	for_each_thread(selection, follow_pointers, all ? UINT64_MAX : clock_now() + POINTER_TIME);
	selection->global->thread = ANY_THREAD;
	if (all)
		pages_spread(selection->global);
	selection->global->allowance = NULL;
}

void selection_read(struct tile *tile, struct pages *global)
{
	struct device *device = tile->device;
	uint64_t unlimited = tile->work->all_memory ? UINT64_MAX : 0;
	struct selection selection = { tile, global,
				       .stack_allowance = unlimited ?: STACK_ALLOWANCE,
				       unlimited ?: POINTED_ALLOWANCE,
				       unlimited ?: LOCAL_ALLOWANCE };

	if (!device->threads.count)
		return;
	for (int faulted = 1; faulted >= 0; faulted--)
		for (size_t i = 0; i < device->threads.count; i++)
			if ((device->threads.items[i].fault != NULL) == faulted)
				array_add(&selection.order, i);
	selection.program = program_create(&selection.catalog, tile->snapshot, device, tile->space);
	serve_local_memory(&selection);
	read_all(&selection);
	if (!selection.local_allowance || selection.stack_allowance < GLOBAL_PAGE_SIZE)
		work_report(tile->work, "use --device-memory to take all of it",
			    "only part of the %s memory of %s was saved, to keep the pause short",
			    selection.local_allowance ? "private" : "local", device->name);
	array_each(group, &device->groups)
		pages_finish(map_get(&selection.locals, (uintptr_t)*group), &(*group)->shared);
	map_free(&selection.locals, free);
	program_destroy(selection.program);
	catalog_free(&selection.catalog);
	arena_free(&selection.scratch);
	array_free(&selection.order);
}
