#include "lib/snapshot/packing.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_ONLY (16 + MAX_WBITS)

static ssize_t unpack_more(struct unpacker *unpacker, uint8_t *out, size_t size)
{
	if (!unpacker->state && inflateInit2(unpacker->state = NEW(z_stream), GZIP_ONLY))
		return -1;

	z_stream *stream = unpacker->state;

	if (unpacker->ended && unpacker->input.size) /* another member follows */
		inflateReset(stream);
	stream->next_in = unpacker->input.data;
	stream->avail_in = (uInt)unpacker->input.size;
	stream->next_out = out;
	stream->avail_out = (uInt)size;

	int status = inflate(stream, Z_NO_FLUSH);

	unpacker->ended = status == Z_STREAM_END;
	unpacker->input = (struct bytes){ stream->next_in, stream->avail_in };
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR
		       ? (ssize_t)(size - stream->avail_out)
		       : -1;
}

static void unpack_end(struct unpacker *unpacker)
{
	inflateEnd(unpacker->state);
	free(unpacker->state);
}

const struct codec gzip_codec = { ".gz", { LITERAL_BYTES("\x1f\x8b") }, unpack_more, unpack_end };
