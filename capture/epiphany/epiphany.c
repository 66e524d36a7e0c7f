#include "capture/epiphany/epiphany.h"

#include "capture/epiphany/halting.h"
#include "capture/epiphany/programs.h"
#include "capture/epiphany/route.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/snapshot/device_file.h"

#include <inttypes.h>
#include <sys/mman.h>

#define AGAIN "take another snapshot"

struct session {
	struct chip *chip;
	struct journal journal;
};

/* End it even if this fails. */
static struct error *session_begin(struct session *session, const struct epiphany_options *options,
				   const struct target *target, const struct snapshot *snapshot)
{
	*session = (struct session){ .journal = { -1 } };
	interruptions_defer();
	TRY(route_open(options, target, snapshot, &session->chip));
	TRY(journal_open(&session->journal, session->chip));
	return cores_survey(session->chip);
}

static void session_end(struct session *session)
{
	if (session->chip)
		journal_close(&session->journal, session->chip);
	chip_close(session->chip);
	interruptions_allow();
}

static bool server_will_resume(const struct core *core)
{
	return core->attached && core->was_halted;
}

/* The user hears of it before any core is touched. */
static void warn_of_server(const struct chip *chip, struct snapshot *snapshot)
{
	AUTO_FREE char *doomed = cores_named(chip, server_will_resume);

	if (!doomed)
		return;

	struct problem *problem = snapshot_add_problem(
		snapshot, PROBLEM_EPIPHANY,
		"start e-server with --multiprocess, and detach in gdb before leaving it",
		"%s: %s cannot stay halted: e-server resumes attached cores whenever a client "
		"leaves",
		chip->name, doomed);

	text_notice("%s; %s", problem->message, problem->advice);
	problem->said = true;
}

static struct error *choose_ranges(const struct chip_request *request, const struct chip *chip,
				   const struct space *mesh, struct reading *reading)
{
	AUTO_ARRAY range_list code = { 0 }, all = { 0 }, shared = { 0 };

	programs_find_ranges(mesh, &code, &all);
	array_each(range, &code)
		if (range->end <= LOCAL_SIZE)
			array_push(&reading->code, *range);
	array_each(range, request->extent == CHIP_MEMORY ? &all : &code)
		if (request->extent >= CHIP_CODE)
			array_push(&shared, *range);
	/* Anything else may be a register, or a core that is not there. */
	array_each(range, &request->options->ranges) {
		bool is_dram = false;

		array_each(dram, &chip->dram)
			is_dram |= range_covers(
				(struct range){ dram->start, round_up(dram->end, 4) }, *range);
		if (!is_dram)
			return error_new("--epiphany-range %#" PRIx64 ",%#" PRIx64
					 " is not in its shared DRAM",
					 range->start, range_size(*range));
		array_push(&shared, *range);
	}
	range_list_merge(&shared, sizeof(uint64_t));
	array_each(dram, &chip->dram)
		array_each(range, &shared)
			range_list_add(&reading->dram, range_overlap(*range, *dram));
	return NULL;
}

static bool is_silent(const struct core *core)
{
	return !core->answers;
}

/* Takes over the error, which may be NULL. */
static void report_gaps(const struct chip *chip, const struct reading *reading, struct error *error,
			struct snapshot *snapshot)
{
	AUTO_FREE char *running = cores_named(chip, core_is_running),
		       *silent = cores_named(chip, is_silent);

	if (running)
		snapshot_add_problem(snapshot, PROBLEM_EPIPHANY,
				     "a core that waits for ever for a read from the mesh cannot "
				     "halt; see its pc",
				     "%s: %s would not halt, so general registers were left alone, "
				     "and memory may have changed as it was read",
				     chip->name, running);
	if (silent)
		snapshot_add_problem(snapshot, PROBLEM_EPIPHANY, AGAIN, "%s: %s did not answer",
				     chip->name, silent);
	if (error)
		snapshot_add_problem(snapshot, PROBLEM_EPIPHANY, AGAIN,
				     "%s: the snapshot is partial: %s", chip->name, error->message);
	else if (reading->missed && !running && !silent)
		snapshot_add_problem(snapshot, PROBLEM_EPIPHANY, AGAIN,
				     "%s: the snapshot is partial: %" PRIu64
				     " bytes could not be read",
				     chip->name, reading->missed);
	snapshot->partial |= error || reading->missed;
	error_free(error);
}

static struct error *read_halted(struct session *session, struct reading *reading,
				 struct snapshot *parts, struct device *device,
				 struct snapshot *snapshot)
{
	struct chip *chip = session->chip;
	uint64_t began = clock_now();

	device->taken_at = known(clock_nanoseconds(CLOCK_REALTIME));

	struct error *error =
		cores_halt(chip, &session->journal) ?: chip_read(chip, reading, parts, device);
	struct error *held = cores_release(chip, !error || text_equal(error->message, INTERRUPTED));
	bool has_registers = false;

	device->pause = known(clock_now() - began);
	if (held)
		snapshot_add_problem(
			snapshot, PROBLEM_EPIPHANY,
			arena_format(&snapshot->arena,
				     "once it is in reach, run pcap --epiphany %s --resume",
				     chip->name),
			"%s: %s", chip->name, held->message);
	error_free(held);
	array_each(thread, &device->threads)
		has_registers |= thread->registers.count > 0;
	if (error && (!has_registers || was_interrupted()))
		return error;
	report_gaps(chip, reading, error, snapshot);
	return NULL;
}

static struct error *save(struct snapshot *parts, struct device *device, const struct chip *chip,
			  struct snapshot *snapshot)
{
	const struct core *last = array_last(&chip->cores);
	int fd = memfd_create("epiphany", MFD_CLOEXEC);
	struct dump dump = { DUMP_DEVICES, .taken_at = device->taken_at, .pause = device->pause,
			     .holds = "Epiphany" };

	if (fd < 0)
		return error_system("cannot set its state aside");
	dump.source = snapshot_add_source(snapshot, fd);
	device->name = chip->model
			       ?: arena_format(&parts->arena, "%" PRIu64 " by %" PRIu64 " cores",
					       last->row + 1, last->column + 1);
	TRY(device_file_append(fd, &dump.size, parts, device));
	array_push(&snapshot->dumps, dump);
	return NULL;
}

static struct error *take_from(struct session *session, const struct chip_request *request,
			       struct snapshot *parts, struct device *device,
			       struct snapshot *snapshot)
{
	struct reading reading = { request->extent };

	warn_of_server(session->chip, snapshot);

	struct error *error =
		choose_ranges(request, session->chip, device->spaces.items[0], &reading);

	error = error ?: read_halted(session, &reading, parts, device, snapshot);
	array_free(&reading.code);
	array_free(&reading.dram);
	return error ?: save(parts, device, session->chip, snapshot);
}

/* `parts` holds the device until it is a dump. */
static struct error *take(const struct chip_request *request, struct snapshot *parts,
			  struct device *device, struct snapshot *snapshot)
{
	struct session session;
	struct error *error = session_begin(&session, request->options, request->target, snapshot);

	if (session.chip && error)
		warn_of_server(session.chip, snapshot);
	else if (session.chip)
		error = take_from(&session, request, parts, device, snapshot);
	session_end(&session);
	return error;
}

struct error *epiphany_capture(const struct chip_request *request, struct snapshot *snapshot)
{
	const struct epiphany_options *options = request->options;
	const struct open_file *node = options->disabled ? NULL : route_node_of(snapshot);

	if (!options->chip && !node)
		return options->programs.count && !options->disabled && request->target
			       ? error_new("the process has no Epiphany node open; name the chip "
					   "with --epiphany")
			       : NULL;

	struct snapshot *parts = snapshot_create();
	struct device *device = snapshot_add_device(parts, "epiphany");
	struct space *mesh = device_add_space(device);
	struct error *error = NULL;

	device->machine = EM_EPIPHANY;
	device->encoding = (struct encoding){ 4 };
	array_each(path, &options->programs)
		if (request->extent >= CHIP_CODE)
			error = error ?: programs_add(parts, mesh, *path);
	error = error
			?: error_wrap(take(request, parts, device, snapshot), "%s",
				      options->chip ?: node->path);
	if (!error && !snapshot->partial) {
		AUTO_FREE const struct kept_file **matches = programs_match(device);

		programs_report_unused(snapshot, device, matches, 0);
	}
	snapshot_destroy(parts);
	return error;
}

static bool was_halted(const struct core *core)
{
	return core->was_halted;
}

static struct error *resume(struct chip *chip, bool all, struct snapshot *snapshot)
{
	array_each(core, &chip->cores) {
		core->ours |= all && core->halted;
		core->was_halted &= !all;
	}
	warn_of_server(chip, snapshot);

	AUTO_FREE char *held = cores_named(chip, core_is_ours),
		       *others = cores_named(chip, was_halted);

	TRY(cores_release(chip, true));
	text_notice("resumed %s", held ?: "no core");
	if (others)
		text_notice("left %s halted: no pcap of yours on this machine did that; "
			    "--resume=all releases every core",
			    others);
	return NULL;
}

struct error *epiphany_resume(const struct epiphany_options *options, bool all)
{
	struct snapshot *snapshot = snapshot_create();
	struct session session;
	struct error *error = session_begin(&session, options, NULL, snapshot)
				      ?: resume(session.chip, all, snapshot);

	session_end(&session);
	snapshot_destroy(snapshot);
	return error_wrap(error, "%s", options->chip);
}
