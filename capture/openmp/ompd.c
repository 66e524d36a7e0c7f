#include "capture/openmp/ompd_library.h"

#include "capture/openmp/states.h"
#include "lib/base/text.h"

#define MOST_ICVS 1024
#define READS_PER_THREAD 100000
#define MOST_ANCESTORS 1024

struct known_task {
	void *handle;
	struct omp_task *task;
};

struct session {
	const struct ompd_library *library;
	struct omp_runtime *runtime;
	void *process;
	struct map icv_ids; /* by name */
	ARRAY(struct known_task) tasks;
};

static void list_icvs(struct session *session)
{
	struct arena *arena = &session->runtime->openmp->state;
	uint64_t id = 0;
	const char *name;

	for (int more = 1, scope, count = 0;
	     more && count < MOST_ICVS &&
	     !session->library->enumerate_icvs(session->process, id, &id, &name, &scope, &more);
	     count++) {
		map_put(&session->icv_ids, hash_text(0, name), arena_copy(arena, &id, sizeof(id)));
		free((void *)name);
	}
}

static struct maybe number_icv(const struct session *session, void *handle, enum ompd_scope scope,
			       const char *name)
{
	const uint64_t *id = map_get(&session->icv_ids, hash_text(0, name));
	int64_t value = 0;
	int status = id && handle
			     ? session->library->get_icv_from_scope(handle, (int)scope, *id, &value)
			     : OMPD_UNAVAILABLE;

	/* "Incomplete" comes with the first item of a list. */
	return (struct maybe){ (uint64_t)value, status == OMPD_OK || status == OMPD_INCOMPLETE };
}

static const char *keep_text(const struct session *session, const char *text)
{
	return arena_adopt(&session->runtime->openmp->state, (void *)text);
}

static const char *text_icv(const struct session *session, void *handle, enum ompd_scope scope,
			    const char *name)
{
	const uint64_t *id = map_get(&session->icv_ids, hash_text(0, name));
	const char *text;

	return id && !session->library->get_icv_string_from_scope(handle, (int)scope, *id, &text) &&
			       *keep_text(session, text)
		       ? text
		       : NULL;
}

static uint64_t tool_data(const struct session *session, void *handle, enum ompd_scope scope)
{
	int64_t value;
	struct ompd_address pointer;

	return !session->runtime->tracks_states ||
			       session->library->get_tool_data(handle, (int)scope, &value, &pointer)
		       ? 0
		       : (uint64_t)value;
}

static struct omp_thread *member_of(const struct session *session, void *region, uint32_t number)
{
	const struct ompd_library *library = session->library;
	uint64_t id = 0;
	void *handle;

	if (library->get_thread_in_parallel(region, (int)number, &handle))
		return NULL;
	if (library->get_thread_id(handle, OMPD_ID_PTHREAD, sizeof(id), &id))
		id = 0;
	library->rel_thread_handle(handle);
	return map_get(&session->runtime->threads, id);
}

static void describe_task(struct session *session, void *handle, struct omp_task *task)
{
	const struct ompd_library *library = session->library;
	struct task_icvs icvs = {
		.thread_limit = number_icv(session, handle, OMPD_TASK, "thread-limit-var"),
		.max_active_levels =
			number_icv(session, handle, OMPD_TASK, "max-active-levels-var"),
		.bind = number_icv(session, handle, OMPD_TASK, "bind-var"),
		.schedule = text_icv(session, handle, OMPD_TASK, "run-sched-var"),
	};
	struct ompd_address entry;
	struct ompd_frame exit, enter;

	task->icvs = arena_copy(&session->runtime->openmp->state, &icvs, sizeof(icvs));
	task->final = number_icv(session, handle, OMPD_TASK, "final-task-var");
	task->tool_data = tool_data(session, handle, OMPD_TASK);
	/* For an implicit task it gives the team's function, which a one-thread region leaves
	 * stale. */
	if ((task->is_explicit || task->region->team_size > 1) &&
	    !library->get_task_function(handle, &entry) &&
	    !range_has(session->runtime->module->module.range, entry.address))
		*(task->is_explicit ? &task->entry : &task->region->entry) = entry.address;
	if (!library->get_task_frame(handle, &exit, &enter)) {
		task->exit_frame = exit.address.address;
		task->enter_frame = enter.address.address;
	}
	array_add(&session->tasks, handle, task);
}

static void add_members(struct session *session, void *handle, struct omp_region *region)
{
	for (uint32_t i = 0; i < region->team_size; i++) {
		void *task;

		region->members[i] = member_of(session, handle, i);
		if (region->members[i] &&
		    !session->library->get_task_in_parallel(handle, (int)i, &task))
			describe_task(session, task, omp_add_implicit_task(region, i, 0));
	}
}

/* Releases the handle. A leader and a level name a region; LLVM's comparison of handles is unsound.
 */
static struct omp_region *region_of(struct session *session, void *handle, uint64_t deepest)
{
	struct omp_runtime *runtime = session->runtime;
	struct maybe level = number_icv(session, handle, OMPD_REGION, "levels-var");
	uint64_t size = number_icv(session, handle, OMPD_REGION, "team-size-var").value;
	const struct omp_thread *leader = member_of(session, handle, 0);
	uint64_t key = leader ? hash_number(leader->address, level.value) : 0;
	struct omp_region *region = map_get(&runtime->regions, key), *parent = NULL;
	void *outer;

	if (!region && leader && level.known && level.value <= deepest) {
		if (level.value && !session->library->get_enclosing_parallel_handle(handle, &outer))
			parent = region_of(session, outer, level.value - 1);
		region = omp_add_region(runtime, 0, parent, (uint32_t)MIN(size, UINT32_MAX));
	}
	if (region && !map_get(&runtime->regions, key)) {
		region->level = (uint32_t)level.value;
		region->active_level =
			(uint32_t)number_icv(session, handle, OMPD_REGION, "active-levels-var")
				.value;
		region->tool_data = tool_data(session, handle, OMPD_REGION);
		map_put(&runtime->regions, key, region);
		add_members(session, handle, region);
	}
	session->library->rel_parallel_handle(handle);
	return region;
}

/* Takes over the handle. */
static struct omp_task *task_of(struct session *session, void *handle)
{
	const struct ompd_library *library = session->library;
	struct maybe implicit = number_icv(session, handle, OMPD_TASK, "implicit-task-var");
	void *parallel;
	struct omp_region *region = library->get_task_parallel_handle(handle, &parallel)
					    ? NULL
					    : region_of(session, parallel, OMP_LEVEL_LIMIT);
	struct omp_task *task = NULL;
	int order;

	array_each(seen, &session->tasks)
		if (!task && seen->task->region == region &&
		    !library->task_handle_compare(seen->handle, handle, &order) && !order)
			task = seen->task;
	if (!task && region && implicit.known && !implicit.value &&
	    session->tasks.count < MOST_ANCESTORS * session->runtime->threads.count &&
	    (task = omp_add_task(session->runtime, 0, region, true)))
		describe_task(session, handle, task);
	else
		library->rel_task_handle(handle);
	return task;
}

static void link_tasks(struct session *session)
{
	const struct ompd_library *library = session->library;

	for (size_t i = 0; i < session->tasks.count; i++) {
		struct known_task each = session->tasks.items[i];
		void *other;

		if (!library->get_generating_task_handle(each.handle, &other))
			each.task->parent = task_of(session, other);
		if (each.task->is_explicit &&
		    !library->get_scheduling_task_handle(each.handle, &other))
			each.task->scheduler = task_of(session, other);
	}
}

static void read_thread(struct session *session, struct omp_thread *thread, void *handle)
{
	const struct ompd_library *library = session->library;
	struct maybe number = number_icv(session, handle, OMPD_THREAD, "thread-num-var");
	int64_t state;
	uint64_t wait_id;
	void *part;

	if (!library->get_state(handle, &state, &wait_id)) {
		thread->recorded_state = tool_state_name((uint64_t)state);
		thread->wait_id = tool_state_has_wait_id((uint64_t)state) ? wait_id : 0;
	}

	struct omp_region *region = library->get_curr_parallel_handle(handle, &part)
					    ? NULL
					    : region_of(session, part, OMP_LEVEL_LIMIT);

	if (!region || !number.known)
		return;
	omp_join(thread, region, (uint32_t)number.value);
	if (!library->get_curr_task_handle(handle, &part))
		omp_set_current_task(thread, task_of(session, part));
	if (thread->task) {
		struct task_icvs *icvs = (struct task_icvs *)thread->task->icvs;

		icvs->dynamic = number_icv(session, handle, OMPD_THREAD, "dyn-var");
		icvs->threads = number_icv(session, handle, OMPD_THREAD, "nthreads-var");
		icvs->default_device =
			number_icv(session, handle, OMPD_THREAD, "default-device-var");
	}
}

/* LLVM's library shows an idle worker in its last team, whose leader has left. */
static bool is_in_live_region(const struct session *session, void *handle,
			      const struct map *handles)
{
	const struct ompd_library *library = session->library;
	void *region, *current;

	if (library->get_curr_parallel_handle(handle, &region))
		return false;

	const struct omp_thread *leader = member_of(session, region, 0);
	uint64_t level = number_icv(session, region, OMPD_REGION, "levels-var").value;

	library->rel_parallel_handle(region);
	if (!leader ||
	    library->get_curr_parallel_handle(map_get(handles, leader->address), &current))
		return false;

	bool live = number_icv(session, current, OMPD_REGION, "levels-var").value >= level;

	library->rel_parallel_handle(current);
	return live;
}

static void read_threads(struct session *session, const struct device *host)
{
	struct omp_runtime *runtime = session->runtime;
	struct map handles = { 0 };

	array_each(thread, &host->threads) {
		uint64_t id = thread_pointer(host, thread).value;
		void *handle;

		if (id && !map_get(&handles, id) &&
		    !session->library->get_thread_handle(session->process, OMPD_ID_PTHREAD,
							 sizeof(id), &id, &handle)) {
			omp_add_thread(runtime, thread, id)->tool_data =
				tool_data(session, handle, OMPD_THREAD);
			map_put(&handles, id, handle);
		}
	}
	omp_each(thread, &runtime->openmp->threads, runtime) {
		if (is_in_live_region(session, map_get(&handles, thread->address), &handles))
			read_thread(session, thread, map_get(&handles, thread->address));
		else
			thread->wait = OMP_IDLE;
	}
	omp_each(thread, &runtime->openmp->threads, runtime)
		session->library->rel_thread_handle(map_get(&handles, thread->address));
	map_free(&handles, NULL);
}

static void read_process(struct session *session)
{
	struct omp_runtime *runtime = session->runtime;
	void *process = session->process;
	int64_t version;
	const char *text;

	runtime->icvs = (struct process_icvs){
		number_icv(session, process, OMPD_PROCESS, "stacksize-var"),
		number_icv(session, process, OMPD_PROCESS, "cancel-var"),
		number_icv(session, process, OMPD_PROCESS, "max-task-priority-var"),
		number_icv(session, process, OMPD_PROCESS, "debug-var"),
		number_icv(session, process, OMPD_PROCESS, "display-affinity-var"),
		number_icv(session, process, OMPD_PROCESS, "tool-var"),
		number_icv(session, process, OMPD_PROCESS, "num-procs-var"),
		text_icv(session, process, OMPD_PROCESS, "affinity-format-var"),
		text_icv(session, process, OMPD_PROCESS, "tool-libraries-var"),
		text_icv(session, process, OMPD_PROCESS, "tool-verbose-init-var"),
	};
	runtime->tracks_states = runtime->icvs.debug.value;
	runtime->ompd_api_version = known((uint64_t)session->library->api_version);
	runtime->ompd_version_text = session->library->version_text;
	if (!session->library->get_omp_version(process, &version))
		runtime->openmp_version = known((uint64_t)version);
	if (!session->library->get_omp_version_string(process, &text))
		runtime->version_text = keep_text(session, text);
}

void ompd_read(const struct ompd_library *library, struct omp_runtime *runtime,
	       const struct device *host)
{
	struct arena *arena = &runtime->openmp->arena;
	struct ompd_target *target = arena_alloc(arena, sizeof(*target));
	struct session session = { library, runtime };

	*target =
		(struct ompd_target){ runtime, host,
				      .reads_left = READS_PER_THREAD * (host->threads.count + 1) };

	int status = library->process_initialize(target, &session.process);

	if (status) {
		runtime->failure =
			target->missing_symbol
				? arena_format(arena,
					       "it needs the symbol %s, which the runtime lacks",
					       target->missing_symbol)
				: arena_format(arena, "it gave OMPD status %d", status);
		return;
	}
	runtime->status = OMP_READ;
	runtime->by_ompd = true;
	list_icvs(&session);
	read_process(&session);
	read_threads(&session, host);
	link_tasks(&session);
	omp_cut_cycles(runtime->openmp);
	runtime->torn |= !target->reads_left;
	array_each(seen, &session.tasks)
		library->rel_task_handle(seen->handle);
	array_free(&session.tasks);
	map_free(&session.icv_ids, NULL);
	library->rel_address_space_handle(session.process);
}
