#include "capture/linux/procfs.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXITING_FLAG 0x4

/* Field numbers from proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_GROUP,
	STAT_FLAGS = 9,
	STAT_USER = 14,
	STAT_SYSTEM,
	STAT_STARTED = 22,
	STAT_RESIDENT = 24,
	STAT_PENDING = 31,
	STAT_BLOCKED,
	STAT_CPU = 39
};

int proc_open(pid_t id)
{
	AUTO_FREE char *path = must_format("/proc/%d", id);

	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool proc_list(int directory, const char *name, id_list *out)
{
	int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	int id;

	if (!listing) {
		close_pointee(&fd);
		return false;
	}
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (text_to_int(entry->d_name, &id))
			array_add(out, id);
	closedir(listing);
	return true;
}

char *proc_link(int directory, const char *name)
{
	char target[PATH_MAX + sizeof(DELETED_SUFFIX)];
	ssize_t size = readlinkat(directory, name, target, sizeof(target));

	return size < 0 ? NULL : must_format("%.*s", (int)size, target);
}

struct maybe proc_file_number(int directory, const char *name)
{
	AUTO_FREE char *text = file_read(directory, name, NULL);

	return text && isdigit((unsigned char)*text) ? known(strtoull(text, NULL, 10))
						     : (struct maybe){ 0 };
}

const char *proc_field(const char *text, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!strncmp(line, name, length) && (line[length] == ':' || line[length] == ' '))
			return line + length + strspn(line + length, ": \t");
	}
	return NULL;
}

uint64_t proc_number(const char *text, const char *name)
{
	char *unit;
	uint64_t number = strtoull(proc_field(text, name) ?: "", &unit, 10);

	return text_starts_with(unit, " kB") ? number * KIB : number;
}

uint64_t proc_inner_id(const char *status, const char *name)
{
	const char *ids = proc_field(status, name) ?: "";
	const char *last = memrchr(ids, '\t', strcspn(ids, "\n"));

	return strtoull(last ?: ids, NULL, 10);
}

char *proc_task_file(int directory, pid_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "task/%d/%s", tid, name);
	return file_read(directory, path, NULL);
}

bool proc_task_stat(int directory, pid_t tid, struct task_stat *ret)
{
	AUTO_FREE char *text = proc_task_file(directory, tid, "stat");
	/* The name may hold anything, brackets included. */
	char *name = text ? strchr(text, '(') : NULL, *next = text ? strrchr(text, ')') : NULL;
	uint64_t fields[STAT_CPU + 1] = { 0 };

	if (!name || !next || strlen(next) < sizeof(") S"))
		return false;
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(next - name - 1), name + 1);
	ret->state = next[2];
	next += 3;
	for (size_t number = 4; number < COUNT_OF(fields); number++)
		fields[number] = strtoull(next, &next, 10);
	ret->parent = fields[STAT_PARENT];
	ret->group = fields[STAT_GROUP];
	ret->started = fields[STAT_STARTED];
	ret->resident = fields[STAT_RESIDENT];
	ret->flags = fields[STAT_FLAGS];
	ret->user_ticks = fields[STAT_USER];
	ret->system_ticks = fields[STAT_SYSTEM];
	ret->pending = fields[STAT_PENDING];
	ret->blocked = fields[STAT_BLOCKED];
	ret->cpu = fields[STAT_CPU];
	return true;
}

static bool task_is_ending(const struct task_stat *stat)
{
	return stat->flags & EXITING_FLAG || stat->pending >> (SIGKILL - 1) & 1;
}

bool proc_lives(pid_t pid, uint64_t started)
{
	AUTO_CLOSE directory = proc_open(pid);
	AUTO_ARRAY id_list tids = { 0 };
	struct task_stat stat;

	if (!proc_task_stat(directory, pid, &stat) || stat.started != started)
		return false;
	if (!task_is_ending(&stat))
		return true;
	proc_list(directory, "task", &tids);
	array_each(tid, &tids)
		if (proc_task_stat(directory, *tid, &stat) && !task_is_ending(&stat))
			return true;
	return false;
}

bool proc_has_thread_in_state(int directory, char state)
{
	AUTO_ARRAY id_list tids = { 0 };
	struct task_stat stat;

	proc_list(directory, "task", &tids);
	array_each(tid, &tids)
		if (proc_task_stat(directory, *tid, &stat) && stat.state == state)
			return true;
	return false;
}
