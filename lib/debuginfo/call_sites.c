#include "lib/debuginfo/call_sites.h"

static bool first_of(Dwarf_Die *die, unsigned standard, unsigned older, Dwarf_Attribute *ret)
{
	return dwarf_attr(die, standard, ret) || dwarf_attr(die, older, ret);
}

/* The calls in a function, by return address. */
struct calls {
	bool has_tail_call;
	size_t count;
	struct call {
		uint64_t return_address;
		Dwarf_Die site;
	} items[];
};

static void collect_sites(Dwarf_Die *parent, die_list *out, unsigned depth, uintptr_t *reached)
{
	die_each_child(child, parent) {
		int tag = die_is_new(&child, reached) ? dwarf_tag(&child) : 0;

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			array_push(out, child);
		else if (depth < DIE_DEPTH_LIMIT &&
			 (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
			collect_sites(&child, out, depth + 1, reached);
	}
}

static Dwarf_Die *function_of(const struct context *context)
{
	Dwarf_Die *function = &context->places->items[context->places->count - 1].scope;

	return function->addr ? function : NULL;
}

static const struct calls *calls_in(const struct context *context)
{
	struct image *image = context->unit->image;
	struct calls *calls = map_get(&image->calls, die_key(function_of(context)));
	AUTO_ARRAY die_list sites = { 0 };
	Dwarf_Attribute attribute;

	if (calls)
		return calls;
	collect_sites(function_of(context), &sites, 0, &(uintptr_t){ 0 });
	calls = arena_alloc(&image->arena, sizeof(*calls) + sites.count * sizeof(*calls->items));
	array_each(site, &sites) {
		struct call *call = &calls->items[calls->count++];

		call->site = *site;
		if (first_of(site, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute))
			calls->has_tail_call = true;
		else if (first_of(site, DW_AT_call_return_pc, DW_AT_low_pc, &attribute))
			dwarf_formaddr(&attribute, &call->return_address);
	}
	map_put(&image->calls, die_key(function_of(context)), calls);
	return calls;
}

static uint64_t entry_of(Dwarf_Die *function)
{
	Dwarf_Addr base, start = 0, end;

	if (dwarf_entrypc(function, &start))
		dwarf_ranges(function, 0, &base, &start, &end);
	return start;
}

/* If the call went elsewhere, a tail call led here, and the arguments were another function's. */
static bool calls_directly(const struct context *caller, Dwarf_Die *site,
			   const struct context *callee)
{
	uint64_t entry = entry_of(function_of(callee)), target = 0;
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (first_of(site, DW_AT_call_target, DW_AT_GNU_call_site_target, &attribute))
		return !expression_evaluate(caller, context_expression(caller, &attribute),
					    (struct maybe){ 0 }, &target) &&
		       target == entry + callee->module->bias;
	if (!first_of(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute) ||
	    !dwarf_formref_die(&attribute, &origin))
		return false;
	if (entry_of(&origin))
		return caller->module == callee->module && entry_of(&origin) == entry;

	const char *name = die_linkage_name(&origin) ?: die_text(&origin, DW_AT_name);
	const struct symbol *symbol =
		name ? symbol_named(image_symbols(callee->unit->image), name) : NULL;

	return symbol && symbol->address == entry;
}

static bool is_parameter(const struct context *caller, Dwarf_Die *candidate,
			 const struct parameter *wanted)
{
	Dwarf_Attribute attribute;
	Dwarf_Die declared;

	if (wanted->die.addr)
		return first_of(candidate, DW_AT_call_parameter, DW_AT_abstract_origin,
				&attribute) &&
		       dwarf_formref_die(&attribute, &declared) &&
		       declared.addr == wanted->die.addr;
	if (!wanted->in_register.known || !dwarf_attr(candidate, DW_AT_location, &attribute))
		return false;

	struct piece place = location_evaluate(caller, context_expression(caller, &attribute),
					       (struct maybe){ 0 })
				     .whole;

	return place.kind == PIECE_REGISTER && place.number == wanted->in_register.value;
}

static enum status argument_at(const struct context *caller, Dwarf_Die *site,
			       const struct parameter *wanted, uint64_t *ret)
{
	Dwarf_Attribute value;

	die_each_child(candidate, site)
		if (is_parameter(caller, &candidate, wanted) &&
		    first_of(&candidate, DW_AT_call_value, DW_AT_GNU_call_site_value, &value))
			return expression_evaluate(caller, context_expression(caller, &value),
						   (struct maybe){ 0 }, ret);
	return STATUS_OPTIMIZED_OUT;
}

enum status value_at_entry(const struct context *context, const struct parameter *parameter,
			   uint64_t *ret)
{
	struct context caller = *context;

	if (!context->trace || !context->places || !function_of(context) ||
	    context->frame == array_last(&context->trace->frames))
		return STATUS_OPTIMIZED_OUT;
	context_enter(&caller, context->frame + 1);
	/* A function that makes a tail call may have come back to itself with other arguments. */
	if (caller.frame->origin != FROM_UNWIND_TABLE || !function_of(&caller) ||
	    calls_in(context)->has_tail_call)
		return STATUS_OPTIMIZED_OUT;

	const struct calls *calls = calls_in(&caller);

	for (size_t i = 0; i < calls->count; i++) {
		struct call call = calls->items[i];

		if (call.return_address == caller.frame->pc - caller.module->bias &&
		    calls_directly(&caller, &call.site, context))
			return argument_at(&caller, &call.site, parameter, ret);
	}
	return STATUS_OPTIMIZED_OUT;
}

enum status variable_number(const struct context *context, Dwarf_Die *variable, uint64_t *ret)
{
	struct maybe constant = die_number(variable, DW_AT_const_value);
	Dwarf_Word size = context->program->device->encoding.word_size;
	Dwarf_Attribute attribute;
	Dwarf_Die type;
	bool is_signed = false;

	*ret = constant.value;
	if (constant.known)
		return STATUS_OK;
	if (!dwarf_attr_integrate(variable, DW_AT_location, &attribute))
		return STATUS_OPTIMIZED_OUT;
	if (die_reference(variable, DW_AT_type, &type) && !dwarf_peel_type(&type, &type)) {
		size = die_number(&type, DW_AT_byte_size).value ?: size;
		is_signed = die_number(&type, DW_AT_encoding).value == DW_ATE_signed;
	}

	struct location location = location_evaluate(
		context, context_expression(context, &attribute), (struct maybe){ 0 });
	enum status status = location_read_number(context, &location, to_size(size), ret);

	if (is_signed && !status)
		*ret = (uint64_t)sign_extend(*ret, (unsigned)size * 8);
	return status;
}
