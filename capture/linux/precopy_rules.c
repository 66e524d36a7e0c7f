#include "capture/linux/precopy_rules.h"

#include "capture/linux/direct_memory.h"
#include "capture/linux/fork_rules.h"
#include "capture/linux/mapped_files.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/snapshot/rank.h"

#include <fcntl.h>
#include <linux/ioctl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <unistd.h>

/* To copy less takes no longer than the two further stops. */
#define SMALLEST_SIZE (32 * MIB)
/* Those stops take time for each thread, and less for each open file and mapping. */
#define BYTES_PER_THREAD (2 * MIB)
#define BYTES_PER_ITEM (256 * KIB)
/* A mapping made beside a tracked one may stay apart from it, so keep far from the limit. */
#define MOST_MAPPINGS 4096

#define CODE_PIECE (64 * KIB)

#define SAMPLES 512
#define SAMPLE_SIZE 256
#define MOST_CHANGED_SAMPLES 4
/* The readings lie apart by about that share of the time that the copy will take. */
#define WAITS_IN_A_COPY 30
#define BYTES_PER_MICROSECOND (256 * KIB)
#define LONGEST_WAIT_MICROSECONDS 100000

bool precopy_suits_process(const struct target *target)
{
	uint64_t size = proc_number(target->status, "RssAnon");

	return size >= SMALLEST_SIZE && !proc_number(target->status, "Seccomp") &&
	       proc_number(target->status, "Threads") <= size / BYTES_PER_THREAD &&
	       !fork_rules_for_pages(target);
}

bool precopy_has_few_mappings(const struct target *target)
{
	AUTO_CLOSE fd = openat(target->directory, "maps", O_RDONLY | O_CLOEXEC);
	char piece[4 * KIB];
	size_t lines = 0;

	for (ssize_t got; lines <= MOST_MAPPINGS && (got = read(fd, piece, sizeof(piece))) > 0;)
		while (got--)
			lines += piece[got] == '\n';
	return lines <= MOST_MAPPINGS;
}

/* A write to a page that the kernel has pinned passes no page table, and would go unnoticed. */
static bool may_pin_pages(const char *path)
{
	static const char *const suspect[] = { "/dev/", "anon_inode:", "/[aio]", NULL };
	static const char *const harmless[] = {
		"/dev/null",
		"/dev/zero",
		"/dev/random",
		"/dev/urandom",
		"/dev/tty",
		"/dev/pts/",
		"/dev/ptmx",
		"/dev/console",
		"/dev/shm/",
		"anon_inode:[event",
		"anon_inode:[timerfd",
		"anon_inode:[signalfd",
		"anon_inode:[pidfd",
		"anon_inode:inotify",
		NULL,
	};

	return text_starts_with_any(path, suspect) && !text_starts_with_any(path, harmless);
}

bool precopy_suits_contents(const struct target *target, const struct regions *regions,
			    const struct snapshot *snapshot)
{
	size_t items = regions->list.count + snapshot->open_files.count;

	array_each(file, &snapshot->open_files)
		if (may_pin_pages(file->path))
			return false;
	array_each(region, &regions->list)
		if (may_pin_pages(region->mapping.path) ||
		    text_starts_with(region->mapping.path, "socket:"))
			return false;
	/* Ranks write to one another through process_vm_writev, which pins pages too. */
	return !rank_find(&snapshot->environment, NULL).rank.known && !snapshot->problems.count &&
	       precopy_suits_process(target) && !fork_rules_for_regions(regions) &&
	       !fork_rules_for_files(snapshot) && regions->list.count <= MOST_MAPPINGS &&
	       items <= proc_number(target->status, "RssAnon") / BYTES_PER_ITEM;
}

/* Also true if the code cannot be read. */
static bool may_ask_for_userfaults(const struct target *target, const struct snapshot *snapshot,
				   const struct region *region)
{
	const uint32_t request = UFFDIO_API;
	uint64_t size = 0, at = region->mapping.file_offset;
	AUTO_CLOSE fd = mapped_file_open(target, snapshot, region, &size);
	AUTO_FREE uint8_t *piece = must_align(CODE_PIECE + sizeof(request));

	for (size = MIN(size, at + range_size(region->mapping.range)); at < size;
	     at += CODE_PIECE) {
		ssize_t got = pread(fd, piece, CODE_PIECE + sizeof(request), (off_t)at);

		if (got <= 0 || memmem(piece, (size_t)got, &request, sizeof(request)))
			return true;
	}
	return fd < 0;
}

/* Memory can have only one userfaultfd, so ours would make the program's own fail. */
bool precopy_suits_code(const struct target *target, const struct regions *regions,
			const struct snapshot *snapshot)
{
	uint64_t budget = proc_number(target->status, "RssAnon");

	array_each(region, &regions->list) {
		if (!(region->mapping.flags & MAPPING_EXECUTE) ||
		    !mapping_has_file(&region->mapping))
			continue;
		if (range_size(region->mapping.range) > budget ||
		    may_ask_for_userfaults(target, snapshot, region))
			return false;
		budget -= range_size(region->mapping.range);
	}
	return true;
}

struct sample {
	uint8_t bytes[SAMPLE_SIZE];
};

/* At even steps through the memory. */
static struct sample *take_samples(const struct target *target, const range_list *memory)
{
	struct sample *samples = must_alloc(SAMPLES, sizeof(*samples));
	uint64_t step = range_list_size(memory) / SAMPLES, at = 0;
	size_t count = 0;

	array_each(range, memory) {
		for (; at < range_size(*range) && count < SAMPLES; at += step)
			direct_memory_read_own(
				target, samples[count++].bytes, SAMPLE_SIZE,
				round_down(range->start + at, (uint64_t)getpagesize()));
		at -= range_size(*range);
	}
	return samples;
}

static struct sample *take_later_samples(const struct target *target, const range_list *memory)
{
	usleep((useconds_t)MIN(range_list_size(memory) / BYTES_PER_MICROSECOND,
			       LONGEST_WAIT_MICROSECONDS));
	return take_samples(target, memory);
}

static bool differ(const struct sample *a, const struct sample *b)
{
	return memcmp(a, b, sizeof(*a)) != 0;
}

enum pace precopy_measure_pace(const struct target *target, const range_list *memory)
{
	AUTO_FREE struct sample *first = take_samples(target, memory);
	AUTO_FREE struct sample *second = take_later_samples(target, memory);
	size_t changed = 0;

	for (size_t i = 0; i < SAMPLES; i++)
		changed += differ(&first[i], &second[i]);
	if (changed <= MOST_CHANGED_SAMPLES)
		return PACE_SLOW;

	/* Writes that keep to a few busy pages reach no new ones. */
	AUTO_FREE struct sample *third = take_later_samples(target, memory);

	for (size_t i = 0; i < SAMPLES; i++)
		if (!differ(&first[i], &second[i]) && differ(&second[i], &third[i]))
			changed += WAITS_IN_A_COPY;
	return changed < SAMPLES / 2 ? PACE_BRISK : PACE_SWEEPING;
}
