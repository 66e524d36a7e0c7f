#include "capture/epiphany/journal.h"

#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Not $TMPDIR, which the run that resumes may not share with a batch job. */
#define PATH_FORMAT "/var/tmp/pcap-%ju-epiphany-%s"

/* One for each core, so that each version of the file replaces the last in a single write. */
struct entry {
	uint32_t tid, held, pc_known, pc;
};

static struct error *open_locked(struct journal *journal)
{
	struct stat status = { 0 };

	/* The last holder may have removed it in between. */
	while (!status.st_nlink) {
		close_pointee(&journal->fd);
		journal->fd = open(journal->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (journal->fd < 0 || flock(journal->fd, LOCK_EX | LOCK_NB) ||
		    fstat(journal->fd, &status))
			return errno == EWOULDBLOCK
				       ? error_new("another pcap is capturing it")
				       : error_system("cannot note the halted cores in %s",
						      journal->path);
	}
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink > 1)
		return error_new("%s is not ours; remove it", journal->path);
	return NULL;
}

struct error *journal_open(struct journal *journal, struct chip *chip)
{
	*journal = (struct journal){ -1, must_format(PATH_FORMAT, (uintmax_t)geteuid(),
						     chip->identity) };

	struct error *error = open_locked(journal);
	struct entry entry;

	if (error) {
		close_pointee(&journal->fd);
		journal->fd = -1;
		return error;
	}
	array_each(core, &chip->cores) {
		if (read(journal->fd, &entry, sizeof(entry)) != sizeof(entry) ||
		    entry.tid != epiphany_tid(core->row, core->column))
			break;
		core->ours = entry.held;
		core->halted_at = (struct maybe){ entry.pc, entry.pc_known };
	}
	return NULL;
}

struct error *journal_write(const struct journal *journal, const struct chip *chip)
{
	AUTO_ARRAY ARRAY(struct entry) entries = { 0 };

	array_each(core, &chip->cores)
		array_add(&entries, (uint32_t)epiphany_tid(core->row, core->column), core->ours,
			  core->halted_at.known, (uint32_t)core->halted_at.value);
	return file_write_at(journal->fd, entries.items, entries.count * sizeof(struct entry), 0)
		       ? NULL
		       : error_system("cannot note the halted cores in %s", journal->path);
}

void journal_close(struct journal *journal, const struct chip *chip)
{
	bool holds_any = false;

	array_each(core, &chip->cores)
		holds_any |= core->ours;
	if (journal->fd >= 0 && holds_any)
		error_free(journal_write(journal, chip));
	else if (journal->fd >= 0)
		unlink(journal->path);
	close_pointee(&journal->fd);
	free(journal->path);
}
