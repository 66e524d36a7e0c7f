#include "capture/output.h"

#include "capture/naming.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE 0600
#define PARTIAL_NAME "%s/.pcap-partial-XXXXXX"

static const char *volatile remove_on_signal;

static void on_fatal_signal(int number)
{
	if (remove_on_signal)
		unlink(remove_on_signal);
	raise(number);
}

/* NFS and Lustre have no unnamed files. */
static void open_partial(struct output *output)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action = { .sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND };
	struct sigaction before;

	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		if (!sigaction(fatal[i], NULL, &before) && before.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	output->partial = must_format(PARTIAL_NAME, output->directory);
	output->fd = mkostemp(output->partial, O_CLOEXEC);
	if (output->fd >= 0)
		remove_on_signal = output->partial;
}

/* Another user's link could lead to any device. */
static int open_pipe_or_device(const char *path)
{
	struct stat link;
	bool is_ours = !lstat(path, &link) && S_ISLNK(link.st_mode) &&
		       (!link.st_uid || link.st_uid == geteuid());

	return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (is_ours ? 0 : O_NOFOLLOW));
}

/* A reader that is slow must not hold the target up, so the core is finished in a file first. */
static struct error *open_stream(const char *path, struct output *output)
{
	output->stream = text_equal(path, "-") ? dup(STDOUT_FILENO) : open_pipe_or_device(path);
	if (output->stream < 0 && errno == ELOOP)
		return error_new("%s is another user's link to a pipe or device; name a file",
				 path);
	if (output->stream < 0)
		return error_system("cannot write to %s", path);
	if (isatty(output->stream))
		return error_new(
			"will not write a core to a terminal; redirect it, or name a file");
	output->directory = must_copy(scratch_directory());
	output->fd = file_open_scratch(output->directory);
	return output->fd < 0 ? error_system("cannot create a file in %s", output->directory)
			      : NULL;
}

/* The deepest directory of the pattern that has no % sequence in it. */
static char *fixed_directory(const char *pattern)
{
	AUTO_FREE char *fixed = must_format("%.*s_", (int)strcspn(pattern, "%"), pattern);

	return must_copy(dirname(fixed));
}

static struct error *refuse_directory(const char *pattern)
{
	struct stat status;

	if (text_ends_with(pattern, "/") || (!stat(pattern, &status) && S_ISDIR(status.st_mode)))
		return error_new("%s is a directory; name a file in it", pattern);
	return NULL;
}

struct error *output_require_file(const char *pattern, char **directory)
{
	TRY(refuse_directory(pattern));
	if (names_stream(pattern))
		return error_new("%s is a pipe or device; name a file", pattern);
	*directory = fixed_directory(pattern);
	return NULL;
}

struct error *output_open(const char *pattern, struct output *output)
{
	*output = (struct output){ .fd = -1, .stream = -1 };
	TRY(refuse_directory(pattern));
	if (names_stream(pattern))
		return open_stream(text_equal(pattern, "/dev/stdout") ? "-" : pattern, output);

	AUTO_FREE char *directory = fixed_directory(pattern);

	return output_open_in(directory, output);
}

struct error *output_open_in(const char *directory, struct output *output)
{
	*output = (struct output){ .stream = -1, .directory = must_copy(directory) };
	output->fd = open(output->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE);
	if (output->fd < 0)
		open_partial(output);
	if (output->fd < 0)
		return error_system("cannot create a file in %s", output->directory);
	fchmod(output->fd, PRIVATE); /* whatever the umask */
	return NULL;
}

struct error *output_open_named(const char *path, struct output *output)
{
	AUTO_FREE char *copy = must_copy(path);

	*output = (struct output){ .stream = -1, .directory = must_copy(dirname(copy)) };
	open_partial(output);
	return output->fd < 0 ? error_system("cannot create a file in %s", output->directory)
			      : NULL;
}

static struct error *pass_on(const struct output *output)
{
	AUTO_FREE uint8_t *piece = must_align(MIB);
	struct stat status;
	ssize_t got;

	if (!fstat(output->stream, &status) && S_ISREG(status.st_mode))
		fchmod(output->stream, PRIVATE);
	while ((got = read(output->fd, piece, MIB)) > 0)
		for (ssize_t done = 0, wrote; done < got; done += wrote)
			if ((wrote = write(output->stream, piece + done, (size_t)(got - done))) < 0)
				return error_system("cannot write the snapshot");
	return got ? error_system("cannot read the snapshot back") : NULL;
}

/* A link cannot replace a file, so one that exists is replaced by renaming. */
static bool link_into_place(struct output *output, const char *path)
{
	AUTO_FREE char *unnamed = must_format("/proc/self/fd/%d", output->fd);

	if (!linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		return true;
	if (errno != EEXIST)
		return false;
	output->partial = must_format("%s/.pcap-partial-%" PRIx64, output->directory, clock_now());
	if (linkat(AT_FDCWD, unnamed, AT_FDCWD, output->partial, AT_SYMLINK_FOLLOW))
		return false;
	remove_on_signal = output->partial;
	return !rename(output->partial, path);
}

struct error *output_publish(struct output *output, const char *path)
{
	if (output->stream >= 0)
		return pass_on(output);
	/* A network file system reports a failed write only when a descriptor is closed. */
	if (close(dup(output->fd)))
		return error_system("cannot write %s", path);
	if (output->partial ? rename(output->partial, path) != 0 : !link_into_place(output, path))
		return error_system("cannot create %s", path);
	remove_on_signal = NULL;
	return NULL;
}

bool output_publish_new(const struct output *output, const char *path)
{
	AUTO_FREE char *unnamed = must_format("/proc/self/fd/%d", output->fd);

	if (close(dup(output->fd)))
		return false;
	if (!linkat(AT_FDCWD, output->partial ?: unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		return true;
	/* Some file systems have no links. */
	return errno != EEXIST && output->partial &&
	       !renameat2(AT_FDCWD, output->partial, AT_FDCWD, path, RENAME_NOREPLACE);
}

static struct error *publish_first_free(const struct output *output, char **path, unsigned *number,
					char *(*name)(const char *path, unsigned number))
{
	AUTO_FREE char *plain = *path;

	*path = NULL;
	do {
		free(*path);
		*path = name(plain, ++*number);
		if (output_publish_new(output, *path))
			return NULL;
	} while (errno == EEXIST);
	return error_system("cannot create %s", *path);
}

struct error *output_publish_numbered(const struct output *output, char **path, unsigned *number)
{
	if (output->stream >= 0)
		return error_new("a series needs files, and %s is a pipe or device", *path);
	return publish_first_free(output, path, number, output_in_series);
}

struct error *output_publish_beside(const struct output *output, char **path)
{
	return output->stream >= 0
		       ? pass_on(output)
		       : publish_first_free(output, path, &(unsigned){ 0 }, output_variant);
}

void output_close(struct output *output)
{
	if (output->partial && output->fd >= 0)
		unlink(output->partial);
	remove_on_signal = NULL;
	close_pointee(&output->fd);
	close_pointee(&output->stream);
	free(output->directory);
	free(output->partial);
}
