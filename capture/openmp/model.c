#include "capture/openmp/model.h"

#include <inttypes.h>

#define TEXT_LIMIT (64 * KIB)
/* A runtime's own data is a few hundred KiB; one that is linked in shares the program's. */
#define DATA_LIMIT (256 * MIB)

static uint64_t read_counted(const struct omp_runtime *runtime, uint64_t address, size_t size)
{
	struct openmp *openmp = runtime->openmp;

	if (!openmp->reads_left) {
		openmp->over_limit = true;
		return 0;
	}
	openmp->reads_left--;
	return program_read_number(openmp->program, address, size).value;
}

uint64_t omp_word(const struct omp_runtime *runtime, uint64_t address)
{
	return read_counted(runtime, address, 8);
}

uint32_t omp_int(const struct omp_runtime *runtime, uint64_t address)
{
	return (uint32_t)read_counted(runtime, address, 4);
}

uint64_t omp_function(const struct omp_runtime *runtime, const char *name)
{
	return program_symbol_in(runtime->openmp->program, runtime->module, name,
				 !runtime->is_linked_in);
}

uint64_t omp_private_symbol(const struct omp_runtime *runtime, const char *name)
{
	return program_symbol_in(runtime->openmp->program, runtime->module, name, false);
}

struct maybe omp_variable(const struct omp_runtime *runtime, uint64_t address, size_t size)
{
	return address ? program_read_number(runtime->openmp->program, address, size)
		       : (struct maybe){ 0 };
}

const char *omp_text_variable(const struct omp_runtime *runtime, uint64_t address)
{
	uint64_t start = omp_variable(runtime, address, 8).value;
	AUTO_BUFFER text = { 0 };

	return start && program_read_text(runtime->openmp->program, start, TEXT_LIMIT, &text)
		       ? arena_text(&runtime->openmp->state, buffer_text(&text))
		       : NULL;
}

const char *omp_text_in_file(const struct omp_runtime *runtime, const char *start)
{
	struct elf_file *file = runtime->module->image->main;
	struct bytes constants = file ? elf_file_section(file, ".rodata") : (struct bytes){ 0 };
	const char *found = constants.size
				    ? memmem(constants.data, constants.size, start, strlen(start))
				    : NULL;

	if (!found)
		return NULL;
	found += strlen(start);

	size_t left = (size_t)((const char *)constants.data + constants.size - found);
	char *text = arena_copy(&runtime->openmp->arena, found, strnlen(found, left));

	return strsep(&text, "\n");
}

struct bytes omp_writable_data(const struct omp_runtime *runtime, uint64_t *address)
{
	struct program *program = runtime->openmp->program;
	struct range span = { UINT64_MAX, 0 };
	GElf_Phdr segment;

	/* The one that ends with zeros: the tool that renames a wheel's copy adds another after it.
	 */
	for (int i = 0; gelf_getphdr(image_headers(runtime->module->image)->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
		    segment.p_memsz > segment.p_filesz)
			span = (struct range){ segment.p_vaddr, segment.p_vaddr + segment.p_memsz };
	*address = round_up(runtime->module->bias + span.start, 8);

	size_t size = to_size(span.start < span.end ? MIN(range_size(span), DATA_LIMIT) : 0);
	uint8_t *data = must_alloc(size + 1, 1);

	return (struct bytes){ data, program_read(program, *address, data, size) };
}

struct omp_thread *omp_add_thread(struct omp_runtime *runtime, const struct thread *thread,
				  uint64_t address)
{
	struct openmp *openmp = runtime->openmp;
	struct omp_thread *found = arena_alloc(&openmp->state, sizeof(*found));

	*found = (struct omp_thread){ runtime, thread, address,
				      .blockage = thread_blockage(openmp->program, thread) };
	map_put(&runtime->threads, address, found);
	return *array_add(&openmp->threads, found);
}

struct omp_region *omp_add_region(struct omp_runtime *runtime, uint64_t team,
				  struct omp_region *parent, uint32_t team_size)
{
	struct openmp *openmp = runtime->openmp;

	if (!team_size || team_size > MIN(OMP_TEAM_LIMIT, openmp->seats_left))
		return NULL;
	openmp->seats_left -= team_size;

	struct omp_region *region = arena_alloc(&openmp->state, sizeof(*region));

	*region = (struct omp_region){
		runtime,
		(uint32_t)openmp->regions.count,
		team,
		parent,
		parent ? parent->level + 1 : 0,
		parent ? parent->active_level + (team_size > 1) : 0,
		team_size,
		arena_alloc(&openmp->state, team_size * sizeof(*region->members)),
		arena_alloc(&openmp->state, team_size * sizeof(*region->implicit_tasks)),
	};
	if (team)
		map_put(&runtime->regions, team, region);
	return *array_add(&openmp->regions, region);
}

void omp_join(struct omp_thread *thread, struct omp_region *region, uint32_t thread_number)
{
	if (!region || thread_number >= region->team_size ||
	    (region->members[thread_number] && region->members[thread_number] != thread)) {
		thread->runtime->torn = true;
		return;
	}
	region->members[thread_number] = thread;
	if (!thread->region) {
		thread->region = region;
		thread->thread_number = thread_number;
	}
}

struct omp_task *omp_add_task(struct omp_runtime *runtime, uint64_t address,
			      struct omp_region *region, bool is_explicit)
{
	struct openmp *openmp = runtime->openmp;

	if (is_explicit && openmp->tasks.count >= openmp->task_limit) {
		openmp->over_limit = true;
		return NULL;
	}

	struct omp_task *task = arena_alloc(&openmp->state, sizeof(*task));

	*task = (struct omp_task){ runtime,
				   (uint32_t)openmp->tasks.count,
				   .state = TASK_SUSPENDED,
				   .is_explicit = is_explicit,
				   .address = address,
				   .region = region };
	if (address)
		map_put(&runtime->tasks, address, task);

	return *array_add(&openmp->tasks, task);
}

struct omp_task *omp_add_implicit_task(struct omp_region *region, uint32_t thread_number,
				       uint64_t address)
{
	struct omp_task *task = omp_add_task(region->runtime, address, region, false);

	task->thread = region->members[thread_number];
	task->thread_number = thread_number;
	task->final = known(false);
	task->tied = known(true);
	return region->implicit_tasks[thread_number] = task;
}

void omp_set_current_task(struct omp_thread *thread, struct omp_task *task)
{
	/* Between two regions, a thread changes its team and its task one after the other. */
	if (!task || task->state == TASK_RUNNING ||
	    (task->region && task->region != thread->region) ||
	    (!task->is_explicit && task->thread != thread)) {
		thread->runtime->torn |= !thread->runtime->openmp->over_limit;
		return;
	}
	thread->task = task;
	task->thread = thread;
	task->state = TASK_RUNNING;
}

const struct task_icvs *omp_share_icvs(struct omp_runtime *runtime, struct task_icvs icvs,
				       uint32_t schedule_kind, bool monotonic, uint32_t chunk)
{
	/* As omp_sched_t numbers them. */
	static const char *const kinds[] = { NULL, "static", "dynamic", "guided", "auto" };
	const struct maybe numbers[] = { icvs.dynamic,		 icvs.threads,
					 icvs.default_device,	 icvs.thread_limit,
					 icvs.max_active_levels, icvs.bind };
	uint64_t key = hash_number(hash_number(monotonic, schedule_kind), chunk);
	struct arena *arena = &runtime->openmp->state;

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		key = hash_number(key, numbers[i].value << 1 | numbers[i].known);

	struct task_icvs *shared = map_get(&runtime->shared_icvs, key);

	if (shared)
		return shared;
	if (schedule_kind && schedule_kind < COUNT_OF(kinds))
		icvs.schedule = arena_format(arena, "%s%s,%" PRId32, monotonic ? "monotonic:" : "",
					     kinds[schedule_kind], (int32_t)chunk);
	shared = arena_copy(arena, &icvs, sizeof(icvs));
	map_put(&runtime->shared_icvs, key, shared);
	return shared;
}

void omp_note_progress(struct omp_region *region, uint64_t address, size_t size)
{
	for (size_t done = 0; done < size; done += 4)
		region->fingerprint =
			hash_number(region->fingerprint, omp_int(region->runtime, address + done));
}

void omp_cut_cycles(struct openmp *openmp)
{
	AUTO_FREE uint32_t *visited_from = must_alloc(openmp->tasks.count + 1, sizeof(uint32_t));

	array_each(start, &openmp->tasks) {
		uint32_t mark = (*start)->number + 1;

		for (struct omp_task *task = *start; task && !visited_from[task->number];
		     task = task->parent) {
			visited_from[task->number] = mark;
			if (task->parent && visited_from[task->parent->number] == mark)
				task->parent = NULL;
		}
	}
}
