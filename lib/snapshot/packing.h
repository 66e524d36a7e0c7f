/*
 * Compressed cores. Ours are standard zstd or xz streams made of independent blocks, with an index,
 * so that a query unpacks only what it reads. Anyone else's is unpacked whole.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/error.h"
#include "lib/snapshot/memory.h"

struct block {
	struct range plain, packed;
	uint64_t detail; /* whatever else the format's index records */
};

typedef ARRAY(struct block) block_list;

/* A larger one is not used. At 8 bytes for each block of 4 MiB, this is enough for 32 TiB. */
#define INDEX_LIMIT (64 * MIB)

/* Unpacks a stream piece by piece. */
struct unpacker {
	void *state;
	struct bytes input;
	bool ended; /* the input so far ends where a stream may */
};

struct codec {
	const char *suffix;
	struct bytes magics[2]; /* that a file may start with */

	/* Fills `out` as far as it can. Returns how much it wrote, or -1 if the data is damaged. */
	ssize_t (*unpack_more)(struct unpacker *unpacker, uint8_t *out, size_t size);
	void (*unpack_end)(struct unpacker *unpacker);

	/* The rest is NULL for a format that has no index. */
	bool (*read_index)(const struct source *file, uint64_t size, block_list *out);
	bool (*unpack_block)(const struct block *block, struct bytes packed, uint8_t *out);

	void (*write_start)(struct buffer *out);
	/* `state` starts as NULL, belongs to one thread, and goes to pack_end. */
	bool (*pack_block)(void **state, struct bytes plain, struct buffer *out, uint64_t *detail);
	void (*pack_end)(void *state);
	bool (*write_index)(const block_list *blocks, struct buffer *out);
};

extern const struct codec zstd_codec, xz_codec, gzip_codec;

/* NULL if the name has no such suffix. */
const struct codec *codec_for_name(const char *path);

/* So many threads can read compressed files at once without evicting each other's blocks. */
#define PACKED_READERS 8UL

struct opened_file {
	struct source *source; /* of the plain bytes */
	uint64_t size;
	const char *damage; /* why it may lack its end */
};

/* Takes over the descriptor. Stops after about `limit` bytes of a stream that has no index. */
struct error *packed_open(int fd, uint64_t size, uint64_t limit, struct opened_file *ret);
