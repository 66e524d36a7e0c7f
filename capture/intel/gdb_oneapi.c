/*
 * The route through gdb-oneapi. Its own script attaches to the host first, reaches the GPU only at
 * a prompt, and quits on any failure. So we connect to gdbserver-ze as the script would, and the
 * host is never stopped. All tiles are stopped together.
 */
#include "capture/intel/routes.h"

#include "capture/gpu/debugger.h"
#include "capture/intel/gdb_registers.h"
#include "capture/intel/tile.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* gdbserver-ze takes this for a generic pointer into local memory. */
#define LOCAL_TAG (UINT64_C(2) << 61)
#define INSTALL_ADVICE "put gdb-oneapi and gdbserver-ze on PATH, or name it with --gdb-oneapi"

struct gdb_tile {
	struct tile tile;
	uint64_t inferior;
};

struct route {
	struct work *work;
	struct debugger debugger;
	ARRAY(struct gdb_tile) tiles;
	struct error *failure; /* of the debugger itself */
	bool attached;
	struct maybe faulted; /* the one thread whose exception gdb announces */
	const char *fault;
};

/* NULL if it failed. */
static PRINTF_LIKE(2) const struct mi_value *ask(struct route *route, const char *format, ...)
{
	const struct mi_value *results = NULL;
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *command = must_vformat(format, arguments);
	va_end(arguments);
	if (route->failure)
		return NULL;

	struct error *error = debugger_ask(&route->debugger, &results, "%s", command);

	if (route->debugger.refused)
		error_free(error);
	else
		route->failure = error;
	return results;
}

static bool read_memory(struct tile *tile, size_t thread, enum tile_memory memory, uint64_t address,
			void *data, size_t size)
{
	if (memory == TILE_LOCAL)
		address |= LOCAL_TAG | LOCAL_ADDRESS_MARK;

	const struct mi_value *results =
		ask(tile->route, "-data-read-memory-bytes --thread %" PRIu64 " %#" PRIx64 " %zu",
		    tile->sightings.items[thread == ANY_THREAD ? 0 : thread].handle, address, size);
	const char *contents = mi_text(mi_first(mi_field(results, "memory")), "contents");

	return contents && bytes_from_hex(text_bytes(contents), data, size);
}

/* gdbserver-ze takes the exception out of cr0 as it reports it. */
static void note_stop(const struct mi_record *notice, void *context)
{
	struct route *route = context;
	const char *signal = mi_text(&notice->value, "signal-name");
	const char *fault = exception_name(text_equal(signal, "SIGSEGV")  ? STATUS_PAGE_FAULT
					   : text_equal(signal, "SIGILL") ? STATUS_ILLEGAL_OPCODE
					   : text_equal(signal, "EXC_SOFTWARE") ? STATUS_SOFTWARE
										: 0);

	if (fault && text_equal(notice->class, "stopped")) {
		route->fault = fault;
		route->faulted = mi_number(&notice->value, "thread-id");
	}
}

static bool has_lanes(const struct mi_value *features)
{
	mi_each(feature, features)
		if (text_equal(feature->text, "simd-lanes"))
			return true;
	return false;
}

/* gdbserver-ze lies beside gdb-oneapi, unless the user has said where. */
static char *server_path(const char *program)
{
	const char *chosen = getenv("INTELGT_AUTO_ATTACH_GDBSERVER_PATH");
	const char *slash = strrchr(program, '/');
	struct buffer path = { 0 };

	buffer_add_text(&path, "PATH=");
	if (chosen && *chosen)
		buffer_format(&path, "%s:", chosen);
	if (slash)
		buffer_format(&path, "%.*s:", (int)(slash + 1 - program), program);
	buffer_add_text(&path, getenv("PATH") ?: "/usr/bin:/bin");
	return buffer_text(&path);
}

static struct error *start(struct route *route, uint64_t deadline)
{
	const char *program = route->work->gdb_oneapi ?: "gdb-oneapi";
	struct debugger *debugger = &route->debugger;
	AUTO_FREE char *path = server_path(program);
	const char *environment[] = { path, DEBUGGING_VARIABLE "=1",
				      "INTELGT_AUTO_ATTACH_DISABLE=1", NULL };
	const struct mi_value *results = NULL;

	unsetenv("ZE_AFFINITY_MASK");
	TRY(debugger_start(debugger, &(struct tool_command){
					     program, NULL, environment, route->work->pid, deadline,
					     .user_status = route->work->user_status }));
	debugger->on_notice = note_stop;
	debugger->context = route;
	TRY(debugger_ask(debugger, &results, "-list-features"));
	if (!has_lanes(mi_field(results, "features")))
		return error_new("%s is not Intel's gdb: it knows no SIMD lanes", program);
	/* Registers come as text, which must not be shortened. */
	TRY(debugger_ask(debugger, NULL, "-gdb-set print repeats unlimited"));
	TRY(debugger_ask(debugger, NULL, "-gdb-set print elements unlimited"));
	TRY(debugger_ask(debugger, NULL, "-gdb-set print frame-arguments none"));
	return debugger_type(debugger, "target extended-remote | gdbserver-ze --multi --once -");
}

/* Of "i2". The manual shows a list of them, and the code gives one. */
static struct maybe inferior_number(const struct mi_value *group)
{
	const char *text = group && !group->text && group->first ? group->first->text
			   : group				 ? group->text
								 : NULL;
	int number;

	return text_starts_with(text, "i") && text_to_int(text + 1, &number)
		       ? known((uint64_t)number)
		       : (struct maybe){ 0 };
}

static struct error *list_tiles(struct route *route)
{
	const struct mi_value *results = NULL;
	struct error *error = NULL;

	TRY(debugger_ask(&route->debugger, &results, "-device-info"));
	mi_each(device, mi_field(results, "devices")) {
		struct maybe inferior = inferior_number(mi_field(device, "thread-groups"));
		struct maybe number = mi_number(device, "sub-device");
		AUTO_FREE char *name = tile_name(mi_text(device, "device-name") ?: "Intel GPU",
						 mi_text(device, "location"), number);

		if (!inferior.known)
			continue;

		struct gdb_tile *each = array_add(
			&route->tiles, { route->work, read_memory, route }, inferior.value);

		error_keep_first(&error, tile_begin(&each->tile, name));
	}
	return error;
}

static void add_thread(struct route *route, struct tile *tile, const struct mi_value *entry)
{
	const char *name = mi_text(entry, "name") ?: "",
		   *target = mi_text(entry, "target-id") ?: "";
	const char *hardware = strstr(name, "ZE ") ?: strstr(target, "ZE ");
	uint32_t id[4];
	bool named =
		hardware && sscanf(hardware, "ZE %u.%u.%u.%u", id, id + 1, id + 2, id + 3) == 4;
	/* simd-width is what the DWARF says, and 1 without it; it never cuts the mask. */
	struct sighting sighting = { mi_number(entry, "id").value,
				     mi_number(entry, "execution-mask"),
				     (uint32_t)MIN(mi_number(entry, "simd-width").value, 32) };
	struct thread *thread = tile_add_thread(tile, sighting, named ? id : NULL);

	if (!named)
		thread->name = arena_text(&tile->snapshot->arena, target);
	thread->pc = mi_number(mi_field(entry, "frame"), "addr");
	if (route->faulted.known && route->faulted.value == sighting.handle)
		thread->fault = route->fault;
}

static struct error *list_threads(struct route *route)
{
	/* Older releases lack the option, and list each idle thread too. */
	const struct mi_value *results = ask(route, "-thread-info --stopped");

	if (!results && !route->failure)
		TRY(debugger_ask(&route->debugger, &results, "-thread-info"));
	mi_each(entry, mi_field(results, "threads")) {
		struct maybe inferior = inferior_number(mi_field(entry, "thread-group"));

		if (!text_equal(mi_text(entry, "state"), "stopped") ||
		    !text_equal(mi_text(mi_field(entry, "frame"), "arch"), "intelgt"))
			continue;
		array_each(each, &route->tiles)
			if (inferior.known ? each->inferior == inferior.value
					   : route->tiles.count == 1)
				add_thread(route, &each->tile, entry);
	}
	return NULL;
}

static void read_images(struct route *route, struct gdb_tile *each)
{
	const struct mi_value *results =
		ask(route, "-file-list-shared-libraries --thread-group i%" PRIu64, each->inferior);
	AUTO_ARRAY range_list places = { 0 };
	struct range place;

	mi_each(library, mi_field(results, "shared-libraries"))
		if (sscanf(mi_text(library, "target-name") ?: "", "in-memory-%" SCNx64 "-%" SCNx64,
			   &place.start, &place.end) == 2)
			array_push(&places, place);
	array_each(image, &places)
		tile_add_image(&each->tile, *image);
	tile_index_images(&each->tile);
}

static void read_tile(struct route *route, struct gdb_tile *each)
{
	struct tile *tile = &each->tile;
	size_t lacking = 0;

	read_images(route, each);
	for (size_t i = 0; i < tile->sightings.count && tile_may_read(tile); i++) {
		uint64_t id = tile->sightings.items[i].handle;
		AUTO_ARRAY register_places places = { 0 };

		gdb_place_registers(ask(route, "-data-list-register-names --thread %" PRIu64, id),
				    &places);
		lacking += !gdb_read_registers(
			ask(route,
			    "-data-list-register-values --thread %" PRIu64 " --skip-unavailable r",
			    id),
			&places, &tile->device->threads.items[i], &tile->snapshot->arena);
	}
	if (lacking && !route->failure)
		work_report(route->work, NULL,
			    "gdb-oneapi withheld some registers of %zu threads of %s", lacking,
			    tile->device->name);
	tile_study(tile);
}

static struct error *attach_and_read(struct route *route)
{
	struct debugger *debugger = &route->debugger;
	struct error *error = debugger_ask(debugger, NULL, "-target-attach %d", route->work->pid);

	route->attached = !debugger->refused;
	TRY(error);
	TRY(debugger_await_stop(debugger));
	TRY(list_tiles(route));
	if (route->work->rescuing)
		return NULL;
	TRY(list_threads(route));
	array_each(each, &route->tiles)
		if (each->tile.sightings.count)
			read_tile(route, each);
	return NULL;
}

/* One tile that will not let go must not keep the others. */
static bool detach(struct route *route)
{
	bool all = route->tiles.count != 0;

	array_each(each, &route->tiles)
		all &= ask(route, "-target-detach i%" PRIu64, each->inferior) != NULL;
	return all;
}

void gdb_oneapi_route(struct work *work)
{
	struct route route = { work };
	uint64_t deadline = work->deadline, now = clock_now();

	/* The debugger is ended at the deadline, so detaching needs its share of the time. */
	work->deadline -= (MAX(deadline, now) - now) / 4;

	struct error *error = start(&route, deadline);
	const char *advice = error ? INSTALL_ADVICE : NULL;
	uint64_t stopped_at = clock_now();

	if (!error && work_may_read(work))
		error = attach_and_read(&route);

	bool detached = route.attached && detach(&route);

	array_each(each, &route.tiles)
		tile_note_pause(&each->tile, stopped_at);
	work_show_life(work);
	error_keep_first(&error, route.failure);

	/* On its way out, gdb detaches from whatever is left. */
	struct error *forced = debugger_finish(&route.debugger);

	work->holding = route.attached ? !detached : work->holding;
	array_each(each, &route.tiles)
		tile_finish(&each->tile, each->tile.sightings.count || !error);
	array_free(&route.tiles);
	error_keep_first(&error, forced);
	work_report_error(work, route.debugger.tool.late ? GPU_LATE_ADVICE : advice, error);
}
