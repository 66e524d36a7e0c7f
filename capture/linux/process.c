#include "capture/linux/process.h"

#include "capture/linux/procfs.h"
#include "capture/linux/reach.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/snapshot/rank.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static struct bytes read_into_arena(const struct target *target, const char *name,
				    struct snapshot *snapshot)
{
	size_t size = 0;
	char *text = file_read(target->directory, name, &size);

	return (struct bytes){ arena_adopt(&snapshot->arena, text), size };
}

static void read_command(const struct target *target, struct snapshot *snapshot)
{
	struct bytes words = read_into_arena(target, "cmdline", snapshot);
	char *text = (char *)words.data;

	while (words.size && !text[words.size - 1])
		words.size--;
	for (size_t i = 0; i < words.size; i++)
		if (!text[i])
			text[i] = ' ';
	snapshot->command = text;
}

bool process_words(int directory, const char *name, struct arena *arena, text_list *out)
{
	size_t size = 0;
	const char *words = arena_adopt(arena, file_read(directory, name, &size));

	for (size_t at = 0; at < size; at += strlen(words + at) + 1)
		if (words[at])
			array_add(out, words + at);
	return size;
}

/* The nearest ancestor that lacks some of the variables shows which launcher is the innermost. */
pid_t process_find_rank(struct snapshot *snapshot)
{
	struct job_place place = rank_find(&snapshot->environment, NULL), inner = { 0 };
	pid_t ancestor = (pid_t)snapshot->ppid.value, launcher = 0;
	struct arena arena = { 0 };

	while (place.rank.known && !inner.rank.known && ancestor) {
		AUTO_CLOSE directory = proc_open(ancestor);
		AUTO_FREE char *status = file_read(directory, "status", NULL);
		AUTO_ARRAY text_list inherited = { 0 };

		process_words(directory, "environ", &arena, &inherited);
		inner = rank_find(&snapshot->environment, &inherited);
		launcher = ancestor;
		ancestor = (pid_t)proc_number(status, "PPid");
	}
	arena_free(&arena);
	place = inner.rank.known ? inner : place;
	snapshot->rank = place.rank;
	snapshot->job_size = place.size;
	return launcher;
}

static void read_open_file(const struct target *target, int fd, struct snapshot *snapshot)
{
	struct open_file *file = array_add(&snapshot->open_files, (uint64_t)fd);
	char name[32];

	snprintf(name, sizeof(name), "fd/%d", fd);
	file->path = arena_adopt(&snapshot->arena, proc_link(target->directory, name));
	snprintf(name, sizeof(name), "fdinfo/%d", fd);

	/* Only the first lines: for an epoll descriptor the rest lists everything that it watches.
	 */
	AUTO_CLOSE details = openat(target->directory, name, O_RDONLY | O_CLOEXEC);
	char text[128] = "";

	if (read(details, text, sizeof(text) - 1) > 0) {
		file->position = known(proc_number(text, "pos"));
		file->flags = known(strtoull(proc_field(text, "flags") ?: "", NULL, 8));
	}
}

void process_identify(const struct target *target, struct snapshot *snapshot)
{
	AUTO_FREE char *executable = proc_link(target->directory, "exe");
	struct mapping program = { 0 };

	snapshot->pid = known((uint64_t)target->pid);
	snapshot->inner_pid = known(proc_inner_id(target->status, "NStgid") ?: snapshot->pid.value);
	snapshot->ppid = known(proc_number(target->status, "PPid"));
	snapshot->uid = known(proc_number(target->status, "Uid"));
	snapshot->gid = known(proc_number(target->status, "Gid"));
	snapshot->opener = snapshot->opener ?: reach_opener(target);
	snapshot->auxv = read_into_arena(target, "auxv", snapshot);
	mapping_set_path(&program, &snapshot->arena, executable ?: "");
	snapshot->executable = program.path;
}

void process_read(const struct target *target, struct snapshot *snapshot)
{
	AUTO_ARRAY id_list fds = { 0 };

	snapshot_host(snapshot)->taken_at = known(clock_nanoseconds(CLOCK_REALTIME));
	process_identify(target, snapshot);
	read_command(target, snapshot);
	process_words(target->directory, "environ", &snapshot->arena, &snapshot->environment);
	if (!proc_list(target->directory, "fd", &fds))
		snapshot_add_problem(snapshot, "process",
				     "run pcap as the process's user, or as root",
				     "its open files could not be listed: %m");
	array_each(fd, &fds)
		read_open_file(target, *fd, snapshot);
}

static void name_host(struct snapshot *snapshot)
{
	struct utsname system;

	if (!uname(&system))
		snapshot->host = arena_text(&snapshot->arena, system.nodename);
}

struct snapshot *process_outline(pid_t pid)
{
	AUTO_CLOSE directory = proc_open(pid);
	AUTO_FREE char *status = file_read(directory, "status", NULL);
	struct snapshot *outline = snapshot_create();

	outline->pid = known((uint64_t)pid);
	outline->ppid = known(proc_number(status, "PPid"));
	process_words(directory, "environ", &outline->arena, &outline->environment);
	name_host(outline);
	return outline;
}

void machine_read(struct snapshot *snapshot)
{
	AUTO_CLOSE cpus = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	char first_cpu[512] = "";

	snapshot->producer = "pcap " VERSION;
	snapshot->page_size = (uint64_t)getpagesize();
	name_host(snapshot);
	if (read(cpus, first_cpu, sizeof(first_cpu) - 1) > 0) {
		const char *line = strstr(first_cpu, "model name");
		const char *name = line ? strstr(line, ": ") : NULL;

		if (name)
			snapshot_host(snapshot)->name =
				arena_copy(&snapshot->arena, name + 2, strcspn(name + 2, "\n"));
	}
}
