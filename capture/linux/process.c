#include "capture/linux/process.h"

#include "capture/linux/procfs.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A launcher's own variable comes before the batch system's, which every rank may inherit. */
static const char *const rank_variables[] = {
	"OMPI_COMM_WORLD_RANK=", "PMIX_RANK=",	    "PMI_RANK=",     "MV2_COMM_WORLD_RANK=",
	"PALS_RANKID=",		 "FLUX_TASK_RANK=", "SLURM_PROCID=",
};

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

static struct maybe find_rank(const struct snapshot *snapshot)
{
	int rank;

	for (size_t i = 0; i < COUNT_OF(rank_variables); i++)
		array_each(entry, &snapshot->environment)
			if (text_starts_with(*entry, rank_variables[i]) &&
			    text_to_int(*entry + strlen(rank_variables[i]), &rank))
				return known((uint64_t)rank);
	return (struct maybe){ 0 };
}

static void read_environment(const struct target *target, struct snapshot *snapshot)
{
	struct bytes block = read_into_arena(target, "environ", snapshot);
	const char *entries = (const char *)block.data;

	for (size_t at = 0; at < block.size; at += strlen(entries + at) + 1)
		if (entries[at])
			array_add(&snapshot->environment, entries + at);
	snapshot->rank = find_rank(snapshot);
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
	read_environment(target, snapshot);
	if (!proc_list(target->directory, "fd", &fds))
		snapshot_add_problem(snapshot, "process",
				     "run pcap as the process's user, or as root",
				     "its open files could not be listed: %m");
	array_each(fd, &fds)
		read_open_file(target, *fd, snapshot);
}

void machine_read(struct snapshot *snapshot)
{
	AUTO_CLOSE cpus = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	char first_cpu[512] = "";
	struct utsname system;

	snapshot->producer = "pcap " VERSION;
	snapshot->page_size = (uint64_t)getpagesize();
	if (!uname(&system))
		snapshot->host = arena_text(&snapshot->arena, system.nodename);
	if (read(cpus, first_cpu, sizeof(first_cpu) - 1) > 0) {
		const char *line = strstr(first_cpu, "model name");
		const char *name = line ? strstr(line, ": ") : NULL;

		if (name)
			snapshot_host(snapshot)->name =
				arena_copy(&snapshot->arena, name + 2, strcspn(name + 2, "\n"));
	}
}
