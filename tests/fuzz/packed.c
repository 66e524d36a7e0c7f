/* Compressed files: zstd's seek table, xz's index, and streams of those and of gzip. */
#include "tests/fuzz/support/fuzz.h"

#include "lib/snapshot/packing.h"

#include <fcntl.h>

#define MOST_UNPACKED MIB

const char *sanitizer_options(void) __asm__("__asan_default_options");

/* A stream may ask for a window of 2 GiB, which costs nothing until it is filled, except under
 * ASan. */
const char *sanitizer_options(void)
{
	return "max_allocation_size_mb=160:allocator_may_return_null=1";
}

static void add_seed(const struct codec *codec, size_t block_count)
{
	static const struct bytes plain = LITERAL_BYTES("\177ELF, and again ELF, and again ELF");
	AUTO_ARRAY block_list blocks = { 0 };
	AUTO_BUFFER file = { 0 }, index = { 0 };
	void *state = NULL;

	if (codec->write_start)
		codec->write_start(&file);
	for (size_t i = 0; i < block_count; i++) {
		AUTO_BUFFER packed = { 0 };
		struct block *block = array_add(&blocks, { i * plain.size, (i + 1) * plain.size });

		FUZZ_CHECK(codec->pack_block(&state, plain, &packed, &block->detail));
		block->packed = (struct range){ file.size, file.size + packed.size };
		buffer_add(&file, packed.data, packed.size);
	}
	codec->pack_end(state);
	FUZZ_CHECK(codec->write_index(&blocks, &index));
	buffer_add(&file, index.data, index.size);
	fuzz_add_seed((struct bytes){ file.data, file.size });
}

void fuzz_make_seeds(void)
{
	for (size_t blocks = 1; blocks < 6; blocks += 2) {
		add_seed(&zstd_codec, blocks);
		add_seed(&xz_codec, blocks);
	}
	fuzz_shell("head -c 300 $PROGRAMS/pcap >plain; for tool in gzip 'xz -0' zstd; do "
		   "$tool <plain >one; cat one one >\"corpus/two-$tool\"; "
		   "mv one \"corpus/one-$tool\"; done");
}

void fuzz_one(struct bytes input)
{
	struct opened_file file;
	uint8_t piece[100];
	struct error *error = packed_open(open(fuzz_file(input), O_RDONLY | O_CLOEXEC), input.size,
					  MOST_UNPACKED, &file);

	if (error) {
		error_free(error);
		return;
	}
	for (uint64_t eighths = 0; eighths <= 8; eighths++) {
		uint64_t offset = file.size / 8 * eighths;
		size_t got = source_read(file.source, piece, sizeof(piece), offset);

		FUZZ_CHECK(file.source->damaged || got == MIN(sizeof(piece), file.size - offset));
	}
	file.source->destroy(file.source);
}
