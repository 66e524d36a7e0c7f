#include "capture/job/srun.h"

#include "capture/linux/process.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

#define LISTENING "0A"

static bool has_socket(int directory, const id_list *fds, const char *inode)
{
	AUTO_FREE char *wanted = must_format("socket:[%s]", inode);

	array_each(fd, fds) {
		AUTO_FREE char *name = must_format("fd/%d", *fd);
		AUTO_FREE char *link = proc_link(directory, name);

		if (text_equal(link, wanted))
			return true;
	}
	return false;
}

static void add_ports(int directory, const char *table, id_list *ports)
{
	AUTO_FREE char *sockets = file_read(directory, table, NULL);
	AUTO_ARRAY id_list fds = { 0 };
	char port[8], state[4], inode[24];

	proc_list(directory, "fd", &fds);
	for (char *rest = sockets, *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line, "%*s %*[0-9A-F]:%7s %*s %3s %*s %*s %*s %*s %*s %23s", port, state,
			   inode) == 3 &&
		    text_equal(state, LISTENING) && has_socket(directory, &fds, inode))
			array_add(ports, (int)strtol(port, NULL, 16));
}

/* A task is told the port on which its srun listens. */
static bool reports_to(const struct process *task, const id_list *ports, struct arena *arena)
{
	AUTO_CLOSE directory = proc_open(task->pid);
	AUTO_ARRAY text_list environment = { 0 };
	int told;

	process_words(directory, "environ", arena, &environment);
	if (text_to_int(environment_find(&environment, "SLURM_SRUN_COMM_PORT") ?: "", &told))
		array_each(port, ports)
			if (*port == told)
				return true;
	return false;
}

void srun_adopt_tasks(struct processes *processes, struct process *srun)
{
	AUTO_CLOSE directory = proc_open(srun->pid);
	AUTO_ARRAY id_list ports = { 0 };

	add_ports(directory, "net/tcp", &ports);
	add_ports(directory, "net/tcp6", &ports);
	array_each(task, &processes->all)
		if (ports.count && (*task)->parent &&
		    text_equal((*task)->parent->stat.name, "slurmstepd") &&
		    reports_to(*task, &ports, &processes->arena))
			process_move(*task, srun);
}
