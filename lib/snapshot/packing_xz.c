#include "lib/snapshot/packing.h"

#include <lzma.h>

/* The default, 6, is ten times slower for a few percent. */
#define PRESET 1
#define CHECK LZMA_CHECK_CRC32
#define MEMORY_LIMIT (2048 * MIB)

static ssize_t unpack_more(struct unpacker *unpacker, uint8_t *out, size_t size)
{
	if (!unpacker->state && lzma_stream_decoder(unpacker->state = NEW(lzma_stream),
						    MEMORY_LIMIT, LZMA_CONCATENATED))
		return -1;

	lzma_stream *stream = unpacker->state;

	stream->next_in = unpacker->input.data;
	stream->avail_in = unpacker->input.size;
	stream->next_out = out;
	stream->avail_out = size;

	lzma_ret status = lzma_code(stream, stream->avail_in ? LZMA_RUN : LZMA_FINISH);

	unpacker->ended = status == LZMA_STREAM_END;
	unpacker->input = (struct bytes){ stream->next_in, stream->avail_in };
	return status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR
		       ? (ssize_t)(size - stream->avail_out)
		       : -1;
}

static void unpack_end(struct unpacker *unpacker)
{
	lzma_end(unpacker->state);
	free(unpacker->state);
}

static bool read_index(const struct source *file, uint64_t size, block_list *out)
{
	uint8_t footer[LZMA_STREAM_HEADER_SIZE];
	lzma_stream_flags flags;

	if (size < sizeof(footer) ||
	    source_read(file, footer, sizeof(footer), size - sizeof(footer)) < sizeof(footer) ||
	    lzma_stream_footer_decode(&flags, footer) ||
	    flags.backward_size > MIN(size - sizeof(footer), INDEX_LIMIT))
		return false;

	AUTO_FREE uint8_t *packed = must_resize(NULL, flags.backward_size, 1);
	size_t got = source_read(file, packed, to_size(flags.backward_size),
				 size - sizeof(footer) - flags.backward_size);
	lzma_index *index = NULL;
	lzma_index_iter at;

	if (lzma_index_buffer_decode(&index, &(uint64_t){ 2 * INDEX_LIMIT }, NULL, packed,
				     &(size_t){ 0 }, got))
		return false;

	bool only_stream = lzma_index_file_size(index) == size;

	for (lzma_index_iter_init(&at, index);
	     !lzma_index_iter_next(&at, LZMA_INDEX_ITER_NONEMPTY_BLOCK);)
		array_add(out,
			  { at.block.uncompressed_file_offset,
			    at.block.uncompressed_file_offset + at.block.uncompressed_size },
			  { at.block.compressed_file_offset,
			    at.block.compressed_file_offset + at.block.total_size },
			  flags.check);
	lzma_index_end(index, NULL);
	return only_stream;
}

static bool unpack_block(const struct block *block, struct bytes packed, uint8_t *out)
{
	lzma_filter filters[LZMA_FILTERS_MAX + 1];
	lzma_block header = { .header_size = lzma_block_header_size_decode(*packed.data),
			      .check = (lzma_check)block->detail,
			      .filters = filters };
	size_t taken = header.header_size, given = 0;

	if (header.header_size > packed.size ||
	    lzma_block_header_decode(&header, NULL, packed.data))
		return false;

	/* Without a check that liblzma knows, it would pass over damage in silence. */
	bool whole = lzma_check_is_supported(header.check) &&
		     lzma_raw_decoder_memusage(filters) <= MEMORY_LIMIT &&
		     !lzma_block_buffer_decode(&header, NULL, packed.data, &taken, packed.size, out,
					       &given, to_size(range_size(block->plain)));

	for (size_t i = 0; filters[i].id != LZMA_VLI_UNKNOWN; i++)
		free(filters[i].options);
	return whole && given == range_size(block->plain);
}

static void write_start(struct buffer *out)
{
	if (!lzma_stream_header_encode(&(lzma_stream_flags){ .check = CHECK },
				       buffer_room(out, LZMA_STREAM_HEADER_SIZE)))
		out->size += LZMA_STREAM_HEADER_SIZE;
}

static bool pack_block(void **state, struct bytes plain, struct buffer *out, uint64_t *detail)
{
	lzma_options_lzma options;
	lzma_filter filters[] = { { LZMA_FILTER_LZMA2, &options }, { LZMA_VLI_UNKNOWN } };
	lzma_block header = { .check = CHECK, .filters = filters };
	size_t room = lzma_block_buffer_bound(plain.size);
	uint8_t *packed = buffer_room(out, room);

	(void)state;
	if (lzma_lzma_preset(&options, PRESET) ||
	    lzma_block_buffer_encode(&header, NULL, plain.data, plain.size, packed, &out->size,
				     room))
		return false;
	*detail = lzma_block_unpadded_size(&header);
	return true;
}

static bool write_index(const block_list *blocks, struct buffer *out)
{
	lzma_index *index = lzma_index_init(NULL);
	bool fine = index;

	array_each(block, blocks)
		fine = fine &&
		       !lzma_index_append(index, NULL, block->detail, range_size(block->plain));

	size_t size = to_size(fine ? lzma_index_size(index) : 0);
	uint8_t *room = buffer_room(out, size + LZMA_STREAM_HEADER_SIZE);

	fine = fine && !lzma_index_buffer_encode(index, room, &(size_t){ 0 }, size) &&
	       !lzma_stream_footer_encode(
		       &(lzma_stream_flags){ .backward_size = size, .check = CHECK }, room + size);
	out->size += size + LZMA_STREAM_HEADER_SIZE;
	lzma_index_end(index, NULL);
	return fine;
}

const struct codec xz_codec = {
	".xz",	     { LITERAL_BYTES("\3757zXZ\0") },
	unpack_more, unpack_end,
	read_index,  unpack_block,
	write_start, pack_block,
	free,	     write_index,
};
