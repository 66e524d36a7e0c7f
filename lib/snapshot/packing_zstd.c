/* The index is the seek table of zstd's seekable format, in a frame that other readers skip. */
#include "lib/snapshot/packing.h"

#include <zstd.h>

#define SEEK_TABLE_FRAME 0x184d2a5e
#define SEEK_TABLE_MAGIC 0x8f92eab1
#define FRAME_HEADER_SIZE 8
#define FOOTER_SIZE 9
#define ENTRY_SIZE 8
#define HAS_CHECKSUMS 0x80
#define RESERVED_BITS 0x7c
#define CHECKSUM_SIZE 4
/* Of a frame's own header. */
#define DESCRIPTOR_AT 4
#define ENDS_WITH_CHECKSUM 0x04
/* In a block's detail, above the checksum from the table. */
#define CHECKSUM_KNOWN (UINT64_C(1) << 32)
#define LARGEST_WINDOW_LOG 31

static ssize_t unpack_more(struct unpacker *unpacker, uint8_t *out, size_t size)
{
	ZSTD_inBuffer input = { unpacker->input.data, unpacker->input.size };
	ZSTD_outBuffer output = { out, size };

	if (!unpacker->state && (unpacker->state = ZSTD_createDCtx()))
		ZSTD_DCtx_setParameter(unpacker->state, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
	if (!unpacker->state)
		return -1;

	size_t wanted = ZSTD_decompressStream(unpacker->state, &output, &input);

	if (input.pos || output.pos)
		unpacker->ended = !wanted;
	unpacker->input =
		(struct bytes){ unpacker->input.data + input.pos, input.size - input.pos };
	return ZSTD_isError(wanted) ? -1 : (ssize_t)output.pos;
}

static void unpack_end(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->state);
}

static bool read_index(const struct source *file, uint64_t size, block_list *out)
{
	uint8_t end[FOOTER_SIZE];
	struct cursor footer = { { end, size < FOOTER_SIZE ? 0
							   : source_read(file, end, FOOTER_SIZE,
									 size - FOOTER_SIZE) } };
	uint64_t count = cursor_number(&footer, 4), flags = cursor_number(&footer, 1);
	size_t extra = flags & HAS_CHECKSUMS ? CHECKSUM_SIZE : 0;
	uint64_t table_size = count * (ENTRY_SIZE + extra);
	struct block block = { 0 };

	if (cursor_number(&footer, 4) != SEEK_TABLE_MAGIC || flags & RESERVED_BITS ||
	    table_size > INDEX_LIMIT || table_size + FOOTER_SIZE + FRAME_HEADER_SIZE > size)
		return false;

	uint64_t table_at = size - FOOTER_SIZE - table_size;
	AUTO_FREE uint8_t *entries = must_resize(NULL, table_size, 1);
	struct cursor table = { { entries,
				  source_read(file, entries, to_size(table_size), table_at) } };

	while (table.left.size) {
		block.packed = (struct range){ block.packed.end,
					       block.packed.end + cursor_number(&table, 4) };
		block.plain = (struct range){ block.plain.end,
					      block.plain.end + cursor_number(&table, 4) };
		block.detail = extra ? CHECKSUM_KNOWN | cursor_number(&table, extra) : 0;
		if (range_size(block.plain))
			array_push(out, block);
	}
	return block.packed.end == table_at - FRAME_HEADER_SIZE;
}

static bool unpack_block(const struct block *block, struct bytes packed, uint8_t *out)
{
	AUTO_BUFFER checked = { 0 };

	/* The table's checksum is the kind that a frame may end with, and libzstd tests only that.
	 */
	if (block->detail && packed.size > DESCRIPTOR_AT &&
	    !(packed.data[DESCRIPTOR_AT] & ENDS_WITH_CHECKSUM)) {
		buffer_add(&checked, packed.data, packed.size);
		buffer_add_number(&checked, block->detail, CHECKSUM_SIZE);
		checked.data[DESCRIPTOR_AT] |= ENDS_WITH_CHECKSUM;
		packed = (struct bytes){ checked.data, checked.size };
	}
	return ZSTD_decompress(out, to_size(range_size(block->plain)), packed.data, packed.size) ==
	       range_size(block->plain);
}

static bool pack_block(void **state, struct bytes plain, struct buffer *out, uint64_t *detail)
{
	size_t room = ZSTD_compressBound(plain.size);

	*detail = 0;
	if (!*state && (*state = ZSTD_createCCtx()))
		ZSTD_CCtx_setParameter(*state, ZSTD_c_checksumFlag, 1);
	if (!*state)
		return false;
	out->size = ZSTD_compress2(*state, buffer_room(out, room), room, plain.data, plain.size);
	return !ZSTD_isError(out->size);
}

static void pack_end(void *state)
{
	ZSTD_freeCCtx(state);
}

static bool write_index(const block_list *blocks, struct buffer *out)
{
	buffer_add_number(out, SEEK_TABLE_FRAME, 4);
	buffer_add_number(out, blocks->count * ENTRY_SIZE + FOOTER_SIZE, 4);
	array_each(block, blocks) {
		buffer_add_number(out, range_size(block->packed), 4);
		buffer_add_number(out, range_size(block->plain), 4);
	}
	buffer_add_number(out, blocks->count, 4);
	buffer_add_number(out, 0, 1);
	buffer_add_number(out, SEEK_TABLE_MAGIC, 4);
	return true;
}

/* pzstd starts with a frame that readers skip. */
const struct codec zstd_codec = {
	".zst",	     { LITERAL_BYTES("\x28\xb5\x2f\xfd"), LITERAL_BYTES("\x50\x2a\x4d\x18") },
	unpack_more, unpack_end,
	read_index,  unpack_block,
	NULL,	     pack_block,
	pack_end,    write_index,
};
