#include "capture/job/folder.h"

#include "capture/naming.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For a file server whose clock is behind. */
#define CLOCK_SLACK_SECONDS 5

/* rank00005.HOST.PID.NUMBER.core, or process.HOST.PID.NUMBER.core */
#define FILE_NAME "^(rank([0-9]+)|process)\\.(.+)\\.([0-9]+)\\.([0-9]+)\\.core"
enum { PART_RANK = 2, PART_HOST, PART_PID, PART_NUMBER, PARTS };

char *folder_file(const struct folder *folder, const struct job_process *process,
		  const char *suffix)
{
	AUTO_FREE char *kind = process && process->rank.known
				       ? must_format("rank%05" PRIu64, process->rank.value)
				       : must_copy("process");

	return must_format("%s/%s.%s.%d." SERIES_NUMBER "%s", folder->path, kind, job_host(),
			   process ? process->pid : 0, folder->number, suffix);
}

struct survey {
	struct map pids, ranks; /* of the job */
	char *stranger;		/* a file of this node and of another process */
	char *rival;		/* a file of one of our ranks and of another process */
	bool knows_job;
};

/* In a container, each run of a job may get the same ids. */
static bool is_of(const struct job_process *process, const struct folder *folder, const char *name)
{
	AUTO_FREE char *path = must_format("%s/%s", folder->path, name);
	uint64_t booted = clock_nanoseconds(CLOCK_REALTIME) - clock_nanoseconds(CLOCK_BOOTTIME);
	struct stat file;

	if (!process || stat(path, &file))
		return process;
	return (uint64_t)file.st_mtime + CLOCK_SLACK_SECONDS >=
	       booted / SECOND + process->started / (uint64_t)sysconf(_SC_CLK_TCK);
}

static void consider(struct survey *survey, const char *name, const regmatch_t *parts,
		     struct folder *folder)
{
	const regmatch_t *host = &parts[PART_HOST];
	AUTO_FREE char *node =
		must_format("%.*s", (int)(host->rm_eo - host->rm_so), name + host->rm_so);
	uint64_t pid = strtoull(name + parts[PART_PID].rm_so, NULL, 10);
	bool local = text_equal(node, job_host());

	if (local)
		folder->number = MAX(folder->number,
				     (unsigned)strtoul(name + parts[PART_NUMBER].rm_so, NULL, 10));
	if (local && is_of(map_get(&survey->pids, pid), folder, name))
		survey->knows_job = true;
	else if (parts[PART_RANK].rm_so >= 0 &&
		 map_get(&survey->ranks, strtoull(name + parts[PART_RANK].rm_so, NULL, 10)))
		survey->rival = survey->rival ?: must_copy(name);
	else if (local)
		survey->stranger = survey->stranger ?: must_copy(name);
}

static struct error *check_contents(const struct job *job, struct folder *folder)
{
	DIR *listing = opendir(folder->path);
	struct survey survey = { 0 };
	regmatch_t parts[PARTS];
	regex_t file_name;

	if (!listing)
		return error_system("cannot use %s as the job's folder", folder->path);
	array_each(process, &job->processes) {
		map_put(&survey.pids, (uint64_t)process->pid, process);
		if (process->rank.known)
			map_put(&survey.ranks, process->rank.value, process);
	}
	regcomp(&file_name, FILE_NAME, REG_EXTENDED);
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (!regexec(&file_name, entry->d_name, PARTS, parts, 0))
			consider(&survey, entry->d_name, parts, folder);
	regfree(&file_name);
	closedir(listing);
	map_free(&survey.pids, NULL);
	map_free(&survey.ranks, NULL);

	AUTO_FREE char *rival = survey.rival, *stranger = survey.stranger;

	if (rival || (stranger && !survey.knows_job))
		return error_new("%s holds another job's snapshots, such as %s; name a new folder",
				 folder->path, rival ?: stranger);
	return NULL;
}

struct error *folder_open(const char *pattern, const struct job *job, struct folder *folder)
{
	struct snapshot *now = snapshot_create();

	now->host = job_host();
	snapshot_host(now)->taken_at = known(clock_nanoseconds(CLOCK_REALTIME));

	struct error *error = output_name(pattern, now, &folder->path);

	snapshot_destroy(now);
	if (!error && !file_make_folders(folder->path, 0777))
		error = error_system("cannot create the folder %s", folder->path);
	return error ?: check_contents(job, folder);
}
