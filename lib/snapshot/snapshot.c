#include "lib/snapshot/snapshot.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <signal.h>
#include <string.h>

struct snapshot *snapshot_create(void)
{
	struct snapshot *snapshot = NEW(struct snapshot);

	snapshot->complete = true;
	device_add_space(snapshot_add_device(snapshot, "cpu"));
	return snapshot;
}

static void device_destroy(struct device *device)
{
	array_each(space, &device->spaces) {
		array_free(&(*space)->memory);
		array_free(&(*space)->mappings);
		array_free(&(*space)->files);
		array_free(&(*space)->modules);
		array_free(&(*space)->images);
		free(*space);
	}
	array_each(thread, &device->threads) {
		array_free(&thread->registers);
		array_free(&thread->lanes);
	}
	array_each(kernel, &device->kernels) {
		array_free(&(*kernel)->parameters);

		free(*kernel);
	}
	array_each(group, &device->groups) {
		array_free(&(*group)->shared);
		free(*group);
	}
	array_free(&device->kernels);
	array_free(&device->groups);
	array_free(&device->faults);
	array_free(&device->spaces);
	array_free(&device->threads);
	free(device);
}

void snapshot_destroy(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	array_each(device, &snapshot->devices)
		device_destroy(*device);
	array_each(source, &snapshot->sources)
		(*source)->destroy(*source);
	if (snapshot->opener)
		snapshot->opener->destroy(snapshot->opener);
	array_free(&snapshot->devices);
	array_free(&snapshot->dumps);
	array_free(&snapshot->open_files);
	array_free(&snapshot->environment);
	array_free(&snapshot->problems);
	array_free(&snapshot->stalls);
	array_free(&snapshot->sources);
	arena_free(&snapshot->arena);
	free(snapshot);
}

int snapshot_open_file(const struct snapshot *snapshot, const char *path, uint64_t *size)
{
	return snapshot->opener ? snapshot->opener->open(snapshot->opener, path, size)
				: file_open_regular(path, size);
}

struct device *snapshot_add_device(struct snapshot *snapshot, const char *kind)
{
	struct device *device = NEW(struct device);

	device->kind = kind;
	return *array_add(&snapshot->devices, device);
}

struct space *device_add_space(struct device *device)
{
	return *array_add(&device->spaces, NEW(struct space));
}

struct thread *device_add_scalar_thread(struct device *device, struct space *space, uint64_t tid)
{
	struct thread *thread = array_add(&device->threads, .space = space, .tid = tid,
					  .inner_tid = tid, .simd_width = 1);

	array_add(&thread->lanes, .active = true);
	return thread;
}

struct kernel *device_add_kernel(struct device *device)
{
	struct kernel *kernel = NEW(struct kernel);

	kernel->number = device->kernels.count;
	return *array_add(&device->kernels, kernel);
}

struct work_group *device_add_group(struct device *device, const struct kernel *kernel)
{
	struct work_group *group = NEW(struct work_group);

	group->kernel = kernel;
	return *array_add(&device->groups, group);
}

const struct source *snapshot_add_source(struct snapshot *snapshot, int fd)
{
	return *array_add(&snapshot->sources, source_from_fd(fd));
}

struct problem *snapshot_add_problem(struct snapshot *snapshot, const char *kind,
				     const char *advice, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = arena_adopt(&snapshot->arena, must_vformat(format, arguments));
	va_end(arguments);
	return array_add(&snapshot->problems, .kind = kind, .message = message, .advice = advice);
}

const struct dump *snapshot_dump(const struct snapshot *snapshot, const char *format)
{
	array_each(dump, &snapshot->dumps)
		if (text_equal(dump->format, format))
			return dump;
	return NULL;
}

const struct register_set *thread_register_set(const struct thread *thread, uint32_t type)
{
	array_each(set, &thread->registers)
		if (set->type == type)
			return set;
	return NULL;
}

struct bytes thread_registers(const struct thread *thread, uint32_t type)
{
	const struct register_set *set = thread_register_set(thread, type);

	return set ? set->bytes : (struct bytes){ 0 };
}

uint64_t thread_mask(const struct thread *thread, bool only_active)
{
	uint64_t mask = 0;

	array_each(lane, &thread->lanes)
		mask |= (uint64_t)(lane->active || !only_active) << lane->number;
	return mask;
}

const struct lane *thread_first_lane(const struct thread *thread)
{
	array_each(lane, &thread->lanes)
		if (lane->active)
			return lane;
	return thread->lanes.count ? thread->lanes.items : NULL;
}

const struct lane *thread_lane(const struct thread *thread, uint64_t number)
{
	for (size_t i = to_size(MIN(number + 1, thread->lanes.count)); i--;)
		if (thread->lanes.items[i].number == number)
			return &thread->lanes.items[i];
	return NULL;
}

struct maybe snapshot_auxv_entry(const struct snapshot *snapshot, uint64_t type)
{
	struct cursor cursor = { snapshot->auxv, snapshot_host(snapshot)->encoding };

	while (cursor.left.size) {
		uint64_t key = cursor_word(&cursor), value = cursor_word(&cursor);

		if (key == type && !cursor.overrun)
			return known(value);
	}
	return (struct maybe){ 0 };
}

void snapshot_set_signal_origin(struct snapshot *snapshot, int signal, int code, uint64_t address,
				uint64_t sender)
{
	bool is_fault =
		signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;

	snapshot->signal_code = code;
	/* A signal that was sent, or a fault that the CPU gave no address for, has none. */
	if (is_fault && code > 0 && code != SI_KERNEL)
		snapshot->fault_address = known(address);
	if (code == SI_USER || code == SI_TKILL || code == SI_QUEUE)
		snapshot->signal_sender = known(sender);
}

void snapshot_blame_first_thread(struct snapshot *snapshot)
{
	const char *name = sigabbrev_np((int)snapshot->signal.value);

	snapshot_host(snapshot)->threads.items->fault =
		name ? arena_format(&snapshot->arena, "SIG%s", name) : "signal";
}

const char *environment_find(const text_list *environment, const char *name)
{
	array_each(entry, environment)
		if (text_starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
			return *entry + strlen(name) + 1;
	return NULL;
}

const char *snapshot_variable(const struct snapshot *snapshot, const char *name)
{
	return environment_find(&snapshot->environment, name);
}

const struct kept_file *space_kept_file(const struct space *space, const struct module *module)
{
	array_each(file, &space->files)
		if (file->address == module->range.start)
			return file;
	return NULL;
}

bool mapping_has_file(const struct mapping *mapping)
{
	return mapping->path && mapping->path[0] != '[';
}

void mapping_set_path(struct mapping *mapping, struct arena *arena, const char *shown)
{
	size_t length = strlen(shown);

	if (text_ends_with(shown, DELETED_SUFFIX)) {
		mapping->flags |= MAPPING_DELETED;
		length -= strlen(DELETED_SUFFIX);
	}
	mapping->path = length ? arena_copy(arena, shown, length) : NULL;
}
