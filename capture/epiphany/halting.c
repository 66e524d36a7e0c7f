#include "capture/epiphany/halting.h"

#include "lib/base/clock.h"

#include <inttypes.h>
#include <unistd.h>

/* e-hal gives a core 100 ms before it calls it stuck. */
#define HALT_PATIENCE (200 * MILLISECOND)
#define FIRST_POLL_MICROSECONDS 20
#define RELEASE_TRIES 3
#define MOST_NAMED 8

enum { RESUME, HALT };
enum { IS_HALTED = 1 << 0 };

/* These can be read while a core runs. */
static const unsigned probed[] = { CORE_DEBUGSTATUS, CORE_PC, CORE_COREID, CORE_STATUS };

struct probe {
	struct maybe debug, pc, id, status;
};

typedef ARRAY(struct probe) probe_list;

static struct maybe word_of(const struct access *access)
{
	return (struct maybe){ bytes_to_number(access->data, 4, false), access->done };
}

/* Gives a probe for each core. Those for which `which` does not hold are blank. */
static struct error *probe(struct chip *chip, bool (*which)(const struct core *), probe_list *out)
{
	AUTO_FREE uint8_t *words = must_alloc(chip->cores.count * COUNT_OF(probed), 4);
	AUTO_ARRAY access_list accesses = { 0 };

	array_each(core, &chip->cores)
		for (size_t i = 0; i < COUNT_OF(probed) && which(core); i++)
			array_add(&accesses, READ_REGISTER, core, probed[i],
				  .data = words + accesses.count * 4);
	TRY(chip->perform(chip, &accesses, true));

	const struct access *next = accesses.items;

	array_each(core, &chip->cores) {
		struct probe *found = array_add(out, 0);

		if (!next || !which(core))
			continue;
		*found = (struct probe){ word_of(next), word_of(next + 1), word_of(next + 2),
					 word_of(next + 3) };
		/* A read that fails can give all ones. */
		found->debug.known &= found->pc.known && found->id.known && found->status.known &&
				      found->debug.value != UINT32_MAX;
		next += COUNT_OF(probed);
	}
	return NULL;
}

static bool any_core(const struct core *core)
{
	(void)core;
	return true;
}

/* The chip may have been loaded afresh since a run was killed. Such a core waits at 0, awake. */
static bool is_as_left(const struct core *core, const struct probe *found)
{
	return (found->pc.value || !(found->status.value & CORE_ACTIVE)) &&
	       (!core->halted_at.known || core->halted_at.value == found->pc.value);
}

struct error *cores_survey(struct chip *chip)
{
	AUTO_ARRAY probe_list probes = { 0 };
	bool any_answers = false;

	TRY(probe(chip, any_core, &probes));
	array_each(found, &probes) {
		struct core *core = &chip->cores.items[found - probes.items];
		uint64_t id = low_bits(found->id.value, 2 * COLUMN_BITS);

		if (!found->debug.known)
			continue;
		if (core->id.known && id && id != core->id.value)
			return error_new("core %#" PRIx64 " says that it is %#" PRIx64
					 ", so the HDF file "
					 "is not this platform's",
					 core->id.value, id);
		any_answers = core->answers = true;
		core->id = core->id.known ? core->id : known(id);
		core->halted = found->debug.value & IS_HALTED;
		core->ours &= core->halted && is_as_left(core, found);
		core->was_halted = core->halted && !core->ours;
		core->halted_at = (struct maybe){ found->pc.value, core->halted };
	}
	return any_answers ? NULL
			   : error_new("no core's registers can be read; e-server says at its "
				       "start whether it could open the chip");
}

bool core_is_running(const struct core *core)
{
	return core->answers && !core->halted;
}

static struct error *await_halts(struct chip *chip, bool *waiting)
{
	AUTO_ARRAY probe_list probes = { 0 };

	TRY(probe(chip, core_is_running, &probes));
	*waiting = false;
	array_each(found, &probes) {
		struct core *core = &chip->cores.items[found - probes.items];

		if (found->debug.known && found->debug.value & IS_HALTED) {
			core->halted = true;
			core->halted_at = found->pc;
		}
		*waiting |= core_is_running(core);
	}
	return NULL;
}

struct error *cores_halt(struct chip *chip, const struct journal *journal)
{
	AUTO_ARRAY access_list halts = { 0 };
	bool waiting;

	array_each(core, &chip->cores) {
		core->ours |= core_is_running(core);
		if (core_is_running(core))
			array_add(&halts, WRITE_DEBUGCMD, core, HALT);
	}
	TRY(journal_write(journal, chip));
	TRY(chip->perform(chip, &halts, true));
	TRY(await_halts(chip, &waiting));
	for (uint64_t deadline = clock_now() + HALT_PATIENCE, pause = FIRST_POLL_MICROSECONDS;
	     waiting && clock_now() < deadline; pause *= 2) {
		usleep((useconds_t)pause);
		TRY(await_halts(chip, &waiting));
	}
	return journal_write(journal, chip);
}

bool core_is_ours(const struct core *core)
{
	return core->ours;
}

static struct error *resume(struct chip *chip)
{
	AUTO_ARRAY access_list resumes = { 0 };

	array_each(core, &chip->cores)
		if (core->ours)
			array_add(&resumes, WRITE_DEBUGCMD, core, RESUME);

	struct error *error = chip->perform(chip, &resumes, false);

	array_each(access, &resumes)
		chip->cores.items[access->core - chip->cores.items].ours = !access->done;
	return error;
}

struct error *cores_release(struct chip *chip, bool in_reach)
{
	AUTO_FREE char *held = cores_named(chip, core_is_ours);
	struct error *error = NULL;

	for (int try = 0; held && try < RELEASE_TRIES; try++, in_reach = false) {
		error_free(error);
		if (!in_reach && (error = chip->reach_again(chip)))
			break;
		error = resume(chip);
		free(held);
		held = cores_named(chip, core_is_ours);
		if (!error)
			break;
	}
	if (!held) {
		error_free(error);
		return NULL;
	}
	return error_wrap(error ?: error_new("they did not take the command"),
			  "%s may still be halted", held);
}

char *cores_named(const struct chip *chip, bool (*which)(const struct core *))
{
	AUTO_BUFFER names = { 0 };
	size_t count = 0;

	array_each(core, &chip->cores)
		if (which(core) && count++ < MOST_NAMED)
			buffer_format(&names, " (%" PRIu64 ",%" PRIu64 ")", core->row,
				      core->column);
	if (count > MOST_NAMED)
		return must_format("%zu cores", count);
	return count ? must_format("core%s%s", count > 1 ? "s" : "", buffer_text(&names)) : NULL;
}
