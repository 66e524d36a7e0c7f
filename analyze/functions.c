#include "analyze/functions.h"

#include "analyze/source_lines.h"
#include "analyze/strands.h"
#include "lib/base/cancel.h"
#include "lib/base/text.h"
#include "lib/debuginfo/eval.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define READ_LIMIT (256 * MIB)
#define USUAL_CONTEXT 2

static const struct render_limits eval_limits = { .elements = 10000,
						  .characters = MIB,
						  .parts = 100000 };

struct function;

/* One call of a function. */
struct request {
	const struct function *function;
	struct world *world;
	sqlite3_value **arguments;
	int count;
	struct lane_trace *trace;
	bool absent; /* the result is NULL */
	struct error *error;
	struct arena scratch;
	struct rendering rendering;
};

struct function {
	const char *name;
	int fewest, most; /* arguments */
	struct cell (*call)(struct request *request);
	struct type *type; /* that it reads */
};

struct binding {
	const struct function *function;
	struct world *world;
	struct lane_trace trace;
	uint64_t generation; /* of the world that the trace is from */
};

static bool is_settled(const struct request *request)
{
	return request->absent || request->error;
}

/* Text such as '0x1f' counts too, since that is how addresses are printed. */
static struct maybe number_argument(struct request *request, int index, const char *meaning)
{
	if (index >= request->count || is_settled(request))
		return (struct maybe){ 0 };

	struct cell cell = cell_from_sql(request->arguments[index]);
	const char *text = cell.type == SQLITE_TEXT ? (const char *)cell.bytes.data : "";
	struct maybe number = cell_as_integer(cell);
	char *end;

	errno = 0;
	if (*text >= '0' && *text <= '9') {
		number.value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
		number.known = !*end && !errno;
	}
	request->absent |= !cell.type;
	if (cell.type && !number.known)
		request->error = error_new("the %s must be an integer, not '%s'", meaning,
					   sqlite3_value_text(request->arguments[index]));
	return number;
}

static const struct lane *choose_lane(const struct thread *thread, struct maybe number)
{
	return number.known ? thread_lane(thread, number.value) : thread_first_lane(thread);
}

/* Sets `actor` if the call names a thread. */
static struct context find_context(struct request *request, int thread_at, int lane_at,
				   struct actor **actor)
{
	struct world *world = request->world;
	struct maybe id = number_argument(request, thread_at, "thread"),
		     lane = number_argument(request, lane_at, "lane");

	*actor = id.known ? world_actor(world, (int64_t)id.value) : NULL;
	if (is_settled(request))
		return (struct context){ 0 };
	if (!world->inputs.count && !world->saved.count)
		request->error = error_new("no input is open");
	else if (!*actor && (id.known ? id.value - 1 < (uint64_t)world->counts[ID_THREAD]
				      : !world->inputs.count))
		request->error = error_new("a saved database holds no memory; query the snapshot, "
					   "or save the table variables");
	else if (id.known && !*actor)
		request->error =
			error_new("there is no thread %" PRId64 "; use threads.thread, not tid",
				  (int64_t)id.value);
	else if (!id.known && world->counts[ID_SNAPSHOT] != 1)
		request->error = error_new("with several snapshots, give a thread");
	else if (!id.known && !snapshot_has_host(world->inputs.items[0]->snapshot) &&
		 world->inputs.items[0]->snapshot->devices.count > 2)
		request->error = error_new("with several GPUs, give a thread");
	else if (!id.known)
		return (struct context){
			world->inputs.items[0]->programs.items[snapshot_main_device(
				world->inputs.items[0]->snapshot)],
			.arena = &request->scratch
		};
	else if (choose_lane((*actor)->thread, lane))
		return lane_context(*actor, choose_lane((*actor)->thread, lane), NULL, NULL,
				    &request->scratch);
	request->absent = true;
	return (struct context){ 0 };
}

/* For arguments that are an address, `extra` others, then [thread [, lane [, space]]]. */
static struct pointer find_address(struct request *request, int extra, struct context *context)
{
	uint64_t address = number_argument(request, 0, "address").value;
	const char *space =
		request->count > extra + 3
			? (const char *)sqlite3_value_text(request->arguments[extra + 3])
			: NULL;
	struct actor *actor;

	*context = find_context(request, extra + 1, extra + 2, &actor);
	if (!space || is_settled(request))
		return (struct pointer){ SPACE_MEMORY, address };
	if (space_named(space) && !program_dialect(context->program))
		request->error =
			error_new("a CPU thread has no address space '%s', only 'memory'", space);
	else if (space_named(space) == SPACE_UNKNOWN)
		request->error = error_new(
			"a GPU has no address space '%s'; use 'global', 'constant', 'shared', "
			"'local' or 'parameter', or 'memory' for a generic pointer",
			space);
	return (struct pointer){ space_named(space), address };
}

static struct cell rendered(struct request *request, const struct value *value)
{
	value_render(value, &eval_limits, &request->rendering);
	return cell_rendered(request->world, &request->rendering);
}

static struct cell read_typed(struct request *request)
{
	struct context context;
	struct pointer at = find_address(request, 0, &context);

	if (is_settled(request))
		return NULL_CELL;

	struct value value = { request->function->type, STATUS_OK,	   &context,
			       .in_memory = true,	.space = at.space, .address = at.address };
	uint64_t bits;

	/* As with addresses, 64 bits are a pattern, so that read_u64(read_u64(p)) follows a
	 * pointer. */
	if (value.type->kind == TYPE_INTEGER)
		return value_number(&value, &bits) ? NULL_CELL : cell_bits(bits);
	return rendered(request, &value);
}

static struct cell read_string(struct request *request)
{
	static struct type character = { TYPE_INTEGER, 1, .is_text = true };
	struct context context;
	struct pointer at = find_address(request, 0, &context);

	if (is_settled(request) || !context_read(&context, at.space, at.address, &(char){ 0 }, 1))
		return NULL_CELL;

	struct type pointer = { TYPE_POINTER, context.program->device->encoding.word_size,
				.space = at.space, .target = &character };
	struct value value = value_from_number(&context, &pointer, at.address);

	return rendered(request, &value);
}

static struct cell read_bytes(struct request *request)
{
	struct context context;
	struct pointer at = find_address(request, 1, &context);
	uint64_t size = number_argument(request, 1, "length").value;

	if (!is_settled(request) && size > READ_LIMIT)
		request->error = error_new("the length must be from 0 to %" PRIu64, READ_LIMIT);
	if (is_settled(request))
		return NULL_CELL;

	uint8_t *data = arena_alloc(&request->scratch, size);

	return context_read(&context, at.space, at.address, data, to_size(size)) < size
		       ? NULL_CELL
		       : (struct cell){ SQLITE_BLOB, .bytes = { data, to_size(size) } };
}

static struct cell name_address(struct request *request)
{
	struct context context;
	struct pointer at = find_address(request, 0, &context);

	return is_settled(request) ? NULL_CELL
				   : cell_text(arena_adopt(&request->scratch,
							   program_describe_address(context.program,
										    at.address)));
}

/* A name that the host lacks may be a GPU's global. With several GPUs, each has its own. */
static struct evaluation eval_on_gpu(const struct input *input, struct context *context,
				     const char *expression, struct evaluation on_host)
{
	if (input->programs.count != 2)
		return on_host;
	error_free(on_host.error);
	context->program = input->programs.items[1];
	return eval(context, NULL, expression);
}

static struct cell evaluate(struct request *request)
{
	const char *expression = (const char *)sqlite3_value_text(request->arguments[0]);
	uint64_t depth = number_argument(request, 2, "depth").value;
	struct actor *actor;
	struct context context = find_context(request, 1, 3, &actor);
	const struct call *call = NULL;

	if (is_settled(request) || !expression)
		return NULL_CELL;

	const struct strand *strand =
		actor ? lane_strand(request->world, actor, context.lane) : NULL;

	if (strand && depth < strand->calls.count) {
		call = &strand->calls.items[depth];
		context =
			lane_context(actor, context.lane, call, request->trace, &request->scratch);
	} else if (depth) {
		return NULL_CELL;
	}

	struct evaluation result = eval(&context, call ? call->place : NULL, expression);

	if (!actor && result.name_unknown)
		result = eval_on_gpu(request->world->inputs.items[0], &context, expression, result);

	request->error = error_wrap(result.error, "'%s'", expression);
	/* Over many threads or frames, most will lack any one local. */
	if (request->error && result.name_unknown && actor) {
		if (!request->world->unknown_name)
			request->world->unknown_name =
				must_format("eval: in some frames, %s", request->error->message);
		error_free(request->error);
		request->error = NULL;
		return NULL_CELL;
	}
	return request->error ? NULL_CELL : rendered(request, &result.value);
}

/* For arguments that start with a thread and a file. A saved database has no debug info. */
static const struct source_file *find_source(struct request *request)
{
	struct maybe id = number_argument(request, 0, "thread");
	const char *file = (const char *)sqlite3_value_text(request->arguments[1]);
	struct actor *actor = world_actor(request->world, (int64_t)id.value);

	return actor && file ? actor_source(request->world, actor, file) : NULL;
}

static struct cell source_lines(struct request *request)
{
	const struct source_file *source = find_source(request);
	struct maybe line = number_argument(request, 2, "line");
	struct maybe context = number_argument(request, 3, "context");
	struct buffer *text = &request->rendering.text;

	if (source && !is_settled(request))
		source_excerpt(text, source, line.value,
			       context.known ? context.value : USUAL_CONTEXT);
	return cell_text(text->size ? buffer_text(text) : NULL);
}

static struct cell source_status(struct request *request)
{
	const struct source_file *source = find_source(request);

	return cell_text(source ? source->source.status : NULL);
}

static struct cell to_hex(struct request *request, int width)
{
	struct maybe number = number_argument(request, 0, "argument");

	return number.known ? cell_text(arena_format(&request->scratch, "0x%0*" PRIx64, width,
						     number.value))
			    : NULL_CELL;
}

static struct cell short_hex(struct request *request)
{
	return to_hex(request, 1);
}

/* Text of one width sorts as the unsigned numbers do. */
static struct cell unsigned_key(struct request *request)
{
	return to_hex(request, 16);
}

static struct cell parse_address(struct request *request)
{
	return cell_maybe(number_argument(request, 0, "argument"));
}

/* A path's last part, as a message shows a source file. */
static struct cell base_name(struct request *request)
{
	const char *path = (const char *)sqlite3_value_text(request->arguments[0]);

	return cell_text(path ? basename(path) : NULL);
}

/* The numbers below a count that are not in a list of ranges. */
static struct cell other_ranges(struct request *request)
{
	const char *text = (const char *)sqlite3_value_text(request->arguments[0]);
	uint64_t count = number_argument(request, 1, "count").value, from = 0;
	AUTO_ARRAY range_list given = { 0 }, others = { 0 };

	if (!is_settled(request) && !range_list_parse(text ?: "", &given))
		request->error = error_new("'%s' is not a list such as 0-7,12", text);
	if (is_settled(request))
		return NULL_CELL;
	range_list_merge(&given, 1);
	array_each(run, &given) {
		range_list_add(&others, (struct range){ from, MIN(run->start, count) });
		from = run->end;
	}
	range_list_add(&others, (struct range){ from, count });
	return others.count ? cell_text(arena_adopt(&request->scratch, range_list_text(&others)))
			    : NULL_CELL;
}

static const struct function functions[] = {
	{ "eval", 1, 4, evaluate },
	{ "symbol", 1, 4, name_address },
	{ "read_u8", 1, 4, read_typed, &(struct type){ TYPE_INTEGER, 1 } },
	{ "read_u16", 1, 4, read_typed, &(struct type){ TYPE_INTEGER, 2 } },
	{ "read_u32", 1, 4, read_typed, &(struct type){ TYPE_INTEGER, 4 } },
	{ "read_u64", 1, 4, read_typed, &(struct type){ TYPE_INTEGER, 8 } },
	{ "read_f32", 1, 4, read_typed, &(struct type){ TYPE_FLOAT, 4 } },
	{ "read_f64", 1, 4, read_typed, &(struct type){ TYPE_FLOAT, 8 } },
	{ "read_string", 1, 4, read_string },
	{ "read_bytes", 2, 5, read_bytes },
	{ "source", 3, 4, source_lines },
	{ "source_status", 2, 2, source_status },
	{ "hex64", 1, 1, short_hex },
	{ "unsigned", 1, 1, unsigned_key },
	{ "address", 1, 1, parse_address },
	{ "basename", 1, 1, base_name },
	{ "other_ranges", 2, 2, other_ranges },
};

static void dispatch(sqlite3_context *sql, int count, sqlite3_value **arguments)
{
	struct binding *binding = sqlite3_user_data(sql);

	if (binding->generation != binding->world->generation) {
		lane_trace_free(&binding->trace);
		*binding = (struct binding){ binding->function, binding->world,
					     .generation = binding->world->generation };
	}

	struct request request = { binding->function, binding->world, arguments, count,
				   &binding->trace };
	struct cell result = binding->function->call(&request);

	if (work_cancelled)
		sqlite3_result_error_code(sql, SQLITE_INTERRUPT);
	else if (error_wrap(request.error, "%s", binding->function->name))
		sqlite3_result_error(sql, request.error->message, -1);
	else
		cell_result(sql, result);
	error_free(request.error);
	buffer_free(&request.rendering.text);
	arena_free(&request.scratch);
}

static void add_to_ranges(sqlite3_context *sql, int count, sqlite3_value **arguments)
{
	range_list *runs = sqlite3_aggregate_context(sql, sizeof(*runs));
	struct cell cell = cell_from_sql(*arguments);
	struct maybe number = cell_as_integer(cell);

	(void)count;
	if (number.known && number.value <= INT64_MAX)
		range_list_add(runs, (struct range){ number.value, number.value + 1 });
	else if (cell.type)
		sqlite3_result_error(sql, "ranges: it takes whole numbers from 0 up", -1);
}

static void finish_ranges(sqlite3_context *sql)
{
	range_list *runs = sqlite3_aggregate_context(sql, sizeof(*runs));

	if (runs->count)
		sqlite3_result_text(sql, range_list_text(runs), -1, free);
	array_free(runs);
}

static void free_binding(void *binding)
{
	lane_trace_free(&((struct binding *)binding)->trace);
	free(binding);
}

int functions_register(sqlite3 *database, struct world *world)
{
	int status =
		sqlite3_create_function(database, "ranges", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
					NULL, NULL, add_to_ranges, finish_ranges);

	for (const struct function *function = functions;
	     function < functions + COUNT_OF(functions); function++) {
		for (int count = function->fewest; status == SQLITE_OK && count <= function->most;
		     count++) {
			struct binding *binding = NEW(struct binding);

			*binding = (struct binding){ function, world };
			status = sqlite3_create_function_v2(
				database, function->name, count, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
				binding, dispatch, NULL, NULL, free_binding);
		}
	}
	return status;
}
