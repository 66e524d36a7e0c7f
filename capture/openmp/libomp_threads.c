/* libomp's threads and teams. */
#include "capture/openmp/libomp.h"

#include "capture/openmp/states.h"

/* The array has holes, and is followed by other pointers. */
#define MOST_THREAD_SLOTS (1 << 20)

static uint64_t thread_slot(const struct omp_runtime *runtime, uint32_t global_number)
{
	const struct libomp *layout = runtime->layout;

	return omp_word(runtime, layout->threads) + 8UL * global_number;
}

struct omp_thread *libomp_thread_numbered(const struct omp_runtime *runtime, uint32_t global_number)
{
	return global_number < MOST_THREAD_SLOTS
		       ? map_get(&runtime->threads,
				 omp_word(runtime, thread_slot(runtime, global_number)))
		       : NULL;
}

static void read_tool_state(struct omp_thread *thread)
{
	const struct omp_runtime *runtime = thread->runtime;
	uint64_t tool = thread->address + kmp_offset(runtime, KMP_TOOL_THREAD);
	uint32_t state = omp_int(runtime, tool + kmp_offset(runtime, KMP_STATE));

	thread->recorded_state = tool_state_name(state);
	thread->tool_data = omp_word(runtime, tool + kmp_offset(runtime, KMP_THREAD_DATA));
	if (tool_state_has_wait_id(state))
		thread->wait_id = omp_word(runtime, tool + kmp_offset(runtime, KMP_WAIT_ID));
}

static void add_threads(struct omp_runtime *runtime, const struct device *host)
{
	struct map by_pointer = { 0 };

	array_each(thread, &host->threads)
		map_put(&by_pointer, thread_pointer(host, thread).value, thread);
	for (uint32_t number = 0; number < MOST_THREAD_SLOTS; number++) {
		struct maybe record = omp_variable(runtime, thread_slot(runtime, number), 8);

		if (!record.known ||
		    (record.value &&
		     omp_int(runtime, record.value + KMP_THREAD_GLOBAL_NUMBER) != number))
			break;

		uint64_t pointer =
			record.value ? omp_word(runtime, record.value + KMP_THREAD_PTHREAD) : 0;
		const struct thread *thread = pointer ? map_get(&by_pointer, pointer) : NULL;

		if (thread)
			omp_add_thread(runtime, thread, record.value)->global_number =
				known(number);
	}
	map_free(&by_pointer, NULL);
}

static uint64_t member_record(const struct omp_runtime *runtime, uint64_t team, uint32_t number)
{
	return omp_word(runtime, omp_word(runtime, team + KMP_TEAM_THREADS) + 8UL * number);
}

static bool is_root_team(const struct omp_runtime *runtime, uint64_t team)
{
	uint64_t root = omp_word(runtime, member_record(runtime, team, 0) + KMP_THREAD_ROOT);

	return team && omp_word(runtime, root + KMP_ROOT_TEAM) == team;
}

/* For GCC's code the team runs a wrapper, whose first argument is the program's function. */
static uint64_t team_entry(const struct omp_runtime *runtime, uint64_t team)
{
	struct program *program = runtime->openmp->program;
	uint64_t entry = omp_word(runtime, team + KMP_TEAM_ENTRY);

	if (!runtime->is_linked_in && range_has(runtime->module->module.range, entry))
		entry = omp_word(runtime, omp_word(runtime, team + KMP_TEAM_ARGUMENTS));

	const struct mapping *mapping = range_find(&program->space->mappings, entry);

	return mapping && (mapping->flags & MAPPING_EXECUTE ||
			   !(mapping->flags & MAPPING_ACCESS_KNOWN))
		       ? entry
		       : 0;
}

/* One team serves a whole stack of one-thread regions. It is filed under the innermost. */
static struct omp_region *add_regions_of(struct omp_runtime *runtime, uint64_t team,
					 struct omp_region *parent)
{
	uint32_t size = omp_int(runtime, team + KMP_TEAM_SIZE),
		 level = omp_int(runtime, team + KMP_TEAM_LEVEL);
	uint32_t depth = omp_int(runtime, team + KMP_TEAM_SERIAL_DEPTH);
	struct omp_thread *leader = map_get(&runtime->threads, member_record(runtime, team, 0));
	/* A league of teams does not count as a level. */
	bool is_league = level == parent->level;
	uint32_t count = is_league ? 1 : level - parent->level;
	struct omp_region *region = parent;

	if (!leader || level > OMP_LEVEL_LIMIT || count > OMP_LEVEL_LIMIT ||
	    (count > 1 && (size > 1 || !depth)))
		return NULL;
	for (uint32_t i = 0; i < count; i++) {
		region = omp_add_region(runtime, i + 1 == count ? team : 0, region, size);
		if (!region)
			return NULL;
		region->members[0] = leader;
		if (!i)
			region->source =
				kmp_source_text(runtime, omp_word(runtime, team + KMP_TEAM_SOURCE));
	}
	region->level = level;
	region->active_level = omp_int(runtime, team + KMP_TEAM_ACTIVE_LEVEL);
	region->entry = depth ? 0 : team_entry(runtime, team);
	if (runtime->tracks_states)
		region->tool_data = omp_word(runtime, team + kmp_offset(runtime, KMP_TOOL_TEAM) +
							      kmp_offset(runtime, KMP_TEAM_DATA));
	return region;
}

/* With `target nowait`, libomp starts a team of its own, which only sleeps. */
static bool is_helper_team(const struct omp_runtime *runtime, uint64_t root_team)
{
	uint64_t leader = member_record(runtime, root_team, 0);
	uint64_t team = omp_word(runtime, leader + KMP_THREAD_TEAM);

	return omp_int(runtime, leader + KMP_THREAD_GLOBAL_NUMBER) == 1 && team != root_team &&
	       !omp_word(runtime, team + KMP_TEAM_SOURCE);
}

/* A team is live only while its leader is in it: a worker keeps pointing at its last one. */
static void add_led_regions(struct omp_thread *thread)
{
	struct omp_runtime *runtime = thread->runtime;
	uint64_t team = omp_word(runtime, thread->address + KMP_THREAD_TEAM);
	AUTO_ARRAY ARRAY(uint64_t) teams = { 0 };
	struct omp_region *region;

	if (!team || member_record(runtime, team, 0) != thread->address)
		return;
	while (!(region = map_get(&runtime->regions, team)) && team &&
	       !is_root_team(runtime, team) && teams.count < OMP_LEVEL_LIMIT) {
		array_add(&teams, team);
		team = omp_word(runtime, team + KMP_TEAM_PARENT);
	}
	if (!region && is_root_team(runtime, team)) {
		if (is_helper_team(runtime, team)) {
			thread->wait = OMP_IDLE;
			return;
		}
		region = omp_add_region(runtime, team, NULL, 1);
	}
	while (region && teams.count)
		region = add_regions_of(runtime, teams.items[--teams.count], region);
	runtime->torn |= !region;
}

/* Inner regions come later, so going backwards finds each thread's innermost first. */
static void add_members(struct omp_runtime *runtime)
{
	const struct openmp *openmp = runtime->openmp;

	for (size_t i = openmp->regions.count;
	     i-- && openmp->regions.items[i]->runtime == runtime;) {
		struct omp_region *region = openmp->regions.items[i];

		for (uint32_t number = 0; region->team && number < region->team_size; number++) {
			struct omp_thread *member = map_get(
				&runtime->threads, member_record(runtime, region->team, number));

			if (member &&
			    (member->region ||
			     omp_word(runtime, member->address + KMP_THREAD_TEAM) == region->team))
				omp_join(member, region, number);
		}
	}
}

static bool is_idle(const struct omp_thread *thread)
{
	const struct omp_runtime *runtime = thread->runtime;
	uint64_t team = omp_word(runtime, thread->address + KMP_THREAD_TEAM);
	const struct omp_thread *leader =
		map_get(&runtime->threads, member_record(runtime, team, 0));

	return !team || (leader && (leader->region || leader->wait == OMP_IDLE));
}

void libomp_read_threads(struct omp_runtime *runtime, const struct device *host)
{
	const struct libomp *layout = runtime->layout;
	struct openmp *openmp = runtime->openmp;

	runtime->tracks_states = omp_variable(runtime, layout->debugging, 8).value ||
				 omp_variable(runtime, layout->tool_flags, 1).value & 1;
	add_threads(runtime, host);
	omp_each(thread, &openmp->threads, runtime)
		add_led_regions(thread);
	add_members(runtime);
	omp_each(thread, &openmp->threads, runtime) {
		if (!thread->region && is_idle(thread))
			thread->wait = OMP_IDLE;
		if (runtime->tracks_states)
			read_tool_state(thread);
	}
	libomp_read_waits(runtime);
}
