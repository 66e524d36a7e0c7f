#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void close_pointee(const int *fd)
{
	int cause = errno;

	if (*fd >= 0)
		close(*fd);
	errno = cause;
}

bool file_read_rest(int fd, struct buffer *out)
{
	for (;;) {
		uint8_t *room = buffer_room(out, 2 * KIB);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, out->capacity - out->size));

		if (got <= 0)
			return got == 0;
		out->size += (size_t)got;
	}
}

char *file_read(int directory, const char *path, size_t *size)
{
	AUTO_CLOSE fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	struct buffer contents = { 0 };

	if (fd < 0 || !file_read_rest(fd, &contents)) {
		buffer_free(&contents);
		return NULL;
	}
	if (size)
		*size = contents.size;
	return buffer_text(&contents);
}

bool file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = TEMP_FAILURE_RETRY(
			pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done)));

		if (wrote < 0)
			return false;
		done += (size_t)wrote;
	}
	return true;
}

int file_open_regular(const char *path, uint64_t *size)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = ESPIPE;
		return -1;
	}
	*size = (uint64_t)status.st_size;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

void file_raise_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

bool file_is_one_too_many(int fd)
{
	return fd >= getdtablesize() / 2;
}

bool file_checksum(int fd, uint64_t *ret)
{
	uint8_t piece[64 * KIB];
	uint32_t checksum = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, piece, sizeof(piece), at)) > 0; at += got)
		checksum = libdeflate_crc32(checksum, piece, (size_t)got);
	*ret = checksum;
	return got == 0;
}

bool file_write_sparse(int fd, const uint8_t *data, size_t size, uint64_t offset)
{
	static const uint8_t zeros[4 * KIB];
	size_t start = 0;

	for (size_t at = 0; at + sizeof(zeros) <= size; at += sizeof(zeros)) {
		if (memcmp(data + at, zeros, sizeof(zeros)) != 0)
			continue;
		if (!file_write_at(fd, data + start, at - start, offset + start))
			return false;
		start = at + sizeof(zeros);
	}
	return file_write_at(fd, data + start, size - start, offset + start);
}

bool file_make_folders(const char *path, unsigned mode)
{
	AUTO_FREE char *above = must_copy(path);

	for (char *slash = above; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(above, mode);
	}
	return !mkdir(path, mode) || errno == EEXIST;
}

int file_open_scratch(const char *directory)
{
	AUTO_FREE char *name = must_format("%s/.pcap-scratch-XXXXXX", directory);
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd >= 0)
		unlink(name);
	return fd;
}

const char *scratch_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/var/tmp";
}

char *user_path(const char *variable, const char *usual, const char *name)
{
	const char *folder = getenv(variable), *home = getenv("HOME");

	if (folder && *folder == '/')
		return must_format("%s/%s", folder, name);
	return home && *home == '/' ? must_format("%s/%s/%s", home, usual, name) : NULL;
}
