#include "lib/snapshot/packing.h"

#include "lib/base/file.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Larger blocks than this are as slow as no index. */
#define BLOCK_LIMIT (64 * MIB)
#define CACHED_BLOCKS (2 * PACKED_READERS)
#define PIECE_SIZE (256 * KIB)
#define STREAM_LIMIT (MIB * MIB)
#define DISK_RESERVE (1024 * MIB)

static const struct codec *const codecs[] = { &zstd_codec, &xz_codec, &gzip_codec };

const struct codec *codec_for_name(const char *path)
{
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < COUNT_OF(codecs); i++)
		if (!strcasecmp(suffix, codecs[i]->suffix))
			return codecs[i];
	return NULL;
}

static const struct codec *codec_for_contents(const struct source *file)
{
	uint8_t start[8] = { 0 };

	source_read(file, start, sizeof(start), 0);
	for (size_t i = 0; i < COUNT_OF(codecs); i++) {
		const struct bytes *magics = codecs[i]->magics;

		for (size_t j = 0; j < COUNT_OF(codecs[i]->magics); j++)
			if (magics[j].size && !memcmp(start, magics[j].data, magics[j].size))
				return codecs[i];
	}
	return NULL;
}

struct indexed_source {
	struct source source;
	struct source *file;
	const struct codec *codec;
	block_list blocks;
};

/* One for all files, most recent first, so that memory does not grow with their number. */
static struct cached_block {
	const struct block *block;
	uint8_t *plain;
} cache[CACHED_BLOCKS];
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

/* Removes the block, or else the oldest, so that it can be used without the lock. */
static struct cached_block take_cached(const struct block *block)
{
	size_t slot = 0;

	pthread_mutex_lock(&cache_lock);
	while (slot < CACHED_BLOCKS - 1 && cache[slot].block != block)
		slot++;

	struct cached_block found = cache[slot];

	memmove(cache + slot, cache + slot + 1, (CACHED_BLOCKS - 1 - slot) * sizeof(*cache));
	cache[CACHED_BLOCKS - 1] = (struct cached_block){ 0 };
	pthread_mutex_unlock(&cache_lock);
	return found;
}

static void put_cached(struct cached_block newest)
{
	pthread_mutex_lock(&cache_lock);
	free(cache[CACHED_BLOCKS - 1].plain);
	memmove(cache + 1, cache, (CACHED_BLOCKS - 1) * sizeof(*cache));
	cache[0] = newest;
	pthread_mutex_unlock(&cache_lock);
}

static uint8_t *unpack_block(const struct indexed_source *indexed, const struct block *block,
			     uint8_t *reused)
{
	size_t size = to_size(range_size(block->packed));
	AUTO_FREE uint8_t *packed = must_resize(NULL, size, 1);
	uint8_t *plain = must_resize(reused, range_size(block->plain), 1);

	if (source_read(indexed->file, packed, size, block->packed.start) == size &&
	    indexed->codec->unpack_block(block, (struct bytes){ packed, size }, plain))
		return plain;
	free(plain);
	return NULL;
}

static ssize_t read_indexed(const struct source *source, void *data, size_t size, uint64_t offset)
{
	struct indexed_source *indexed = (struct indexed_source *)source;
	const struct block *block = range_find(&indexed->blocks, offset);

	if (!block)
		return 0;

	struct cached_block found = take_cached(block);

	if (found.block != block)
		found = (struct cached_block){ block, unpack_block(indexed, block, found.plain) };
	size = to_size(MIN(size, block->plain.end - offset));
	if (found.plain)
		memcpy(data, found.plain + (offset - block->plain.start), size);
	else
		indexed->source.damaged = true;
	put_cached(found);
	return found.plain ? (ssize_t)size : -1;
}

static void destroy_indexed(struct source *source)
{
	struct indexed_source *indexed = (struct indexed_source *)source;

	pthread_mutex_lock(&cache_lock);
	for (size_t slot = 0; slot < CACHED_BLOCKS; slot++) {
		free(cache[slot].plain);
		cache[slot] = (struct cached_block){ 0 };
	}
	pthread_mutex_unlock(&cache_lock);
	indexed->file->destroy(indexed->file);
	array_free(&indexed->blocks);
	free(indexed);
}

static bool open_indexed(const struct codec *codec, struct opened_file *opened)
{
	struct indexed_source indexed = { { read_indexed, destroy_indexed, -1 },
					  opened->source,
					  codec };
	bool usable = codec->read_index &&
		      codec->read_index(opened->source, opened->size, &indexed.blocks) &&
		      indexed.blocks.count;

	array_each(block, &indexed.blocks)
		usable &= range_size(block->plain) <= BLOCK_LIMIT &&
			  range_size(block->packed) <= 2 * BLOCK_LIMIT &&
			  block->packed.end <= opened->size;
	if (!usable) {
		array_free(&indexed.blocks);
		return false;
	}
	opened->source = memcpy(NEW(struct indexed_source), &indexed, sizeof(indexed));
	opened->size = indexed.blocks.items[indexed.blocks.count - 1].plain.end;
	return true;
}

static uint64_t free_space(int fd)
{
	struct statvfs disk;

	return fstatvfs(fd, &disk) ? 0 : (uint64_t)disk.f_bavail * disk.f_frsize;
}

/* A small file may unpack without end, and must not fill a disk that others need. */
static bool may_grow(int fd, uint64_t size, uint64_t reserve)
{
	errno = size >= STREAM_LIMIT ? EFBIG : ENOSPC;
	return size < STREAM_LIMIT && free_space(fd) >= reserve;
}

static struct error *unpack_stream(const struct codec *codec, const struct source *file,
				   uint64_t limit, int fd, struct opened_file *opened)
{
	AUTO_FREE uint8_t *packed = must_resize(NULL, PIECE_SIZE, 1),
			  *plain = must_resize(NULL, PIECE_SIZE, 1);
	struct unpacker unpacker = { 0 };
	uint64_t consumed = 0, reserve = MIN(free_space(fd) / 8, DISK_RESERVE);
	bool written = true;
	ssize_t size = 0;

	for (opened->size = 0; written && opened->size < limit; opened->size += (size_t)size) {
		if (!unpacker.input.size) {
			unpacker.input =
				(struct bytes){ packed,
						source_read(file, packed, PIECE_SIZE, consumed) };
			consumed += unpacker.input.size;
		}

		size_t offered = unpacker.input.size;

		size = codec->unpack_more(&unpacker, plain, PIECE_SIZE);
		if (size < 0 || (!size && unpacker.input.size == offered))
			break;
		/* The bound is for input that is no core, and may never end. */
		if (!opened->size && size >= 4 && memcmp(plain, "\177ELF", 4) != 0)
			limit = 0;
		written = may_grow(fd, opened->size, reserve) &&
			  file_write_sparse(fd, plain, (size_t)size, opened->size);
	}
	if (size < 0 || !unpacker.ended)
		opened->damage = size < 0 ? "its compressed data is damaged, so what precedes the "
					    "damage may be wrong too"
					  : "its compressed data is cut";
	codec->unpack_end(&unpacker);
	return written && !ftruncate(fd, (off_t)opened->size)
		       ? NULL
		       : error_system("cannot unpack it into %s", scratch_directory());
}

struct error *packed_open(int fd, uint64_t size, uint64_t limit, struct opened_file *ret)
{
	struct source *file = source_from_input(fd, size);
	const struct codec *codec = codec_for_contents(file);

	*ret = (struct opened_file){ file, size };
	if (!codec || open_indexed(codec, ret))
		return NULL;

	int plain = file_open_scratch(scratch_directory());
	struct error *error =
		plain < 0 ? error_system("cannot unpack it into %s", scratch_directory())
			  : unpack_stream(codec, file, limit, plain, ret);

	file->destroy(file);
	if (error)
		close_pointee(&plain);
	else
		ret->source = source_from_input(plain, ret->size);
	return error;
}
