#include "lib/snapshot/pack_write.h"

#include "lib/base/file.h"
#include "lib/base/workers.h"

#include <unistd.h>

/* Large enough to lose little to the lack of history, small enough to unpack in milliseconds. */
#define BLOCK_SIZE (4 * MIB)
#define BULK_SIZE (1 * MIB)
#define MOST_WORKERS 32

struct packer {
	const struct codec *codec;
	const placement_list *placements;
	int fd;
	struct progress *progress;
	block_list blocks;
	_Atomic size_t next;
	pthread_mutex_t lock; /* guards what follows */
	pthread_cond_t turn_passed;
	size_t turn;  /* the block whose place in the file comes next */
	uint64_t end; /* of the file so far */
	range_list *unreadable;
	struct error *error;
};

static void add_blocks_up_to(block_list *blocks, uint64_t end)
{
	uint64_t start = blocks->count ? blocks->items[blocks->count - 1].plain.end : 0;

	for (; start < end; start += BLOCK_SIZE)
		array_add(blocks, { start, MIN(start + BLOCK_SIZE, end) });
}

/* Stacks and headers share no block with bulk memory, so that reading them unpacks none of it. */
static void plan_blocks(struct packer *packer, uint64_t size)
{
	uint64_t reached = 0;

	array_each(placement, packer->placements) {
		struct range span = placement->in_file;

		if (span.start - reached >= BULK_SIZE)
			add_blocks_up_to(&packer->blocks, reached);
		if (span.start - reached >= BULK_SIZE || range_size(span) >= BULK_SIZE)
			add_blocks_up_to(&packer->blocks, span.start);
		if (range_size(span) >= BULK_SIZE)
			add_blocks_up_to(&packer->blocks, span.end);
		reached = span.end;
	}
	add_blocks_up_to(&packer->blocks, size);
}

/* Every block takes its turn, even a failed one, or those after it would wait for ever. */
static struct error *write_in_turn(struct packer *packer, size_t index, const struct buffer *packed)
{
	struct block *block = &packer->blocks.items[index];

	pthread_mutex_lock(&packer->lock);
	while (packer->turn != index)
		pthread_cond_wait(&packer->turn_passed, &packer->lock);
	block->packed = (struct range){ packer->end, packer->end + packed->size };
	packer->end = block->packed.end;
	packer->turn++;
	pthread_cond_broadcast(&packer->turn_passed);
	pthread_mutex_unlock(&packer->lock);
	packer->progress->done += range_size(block->plain);
	return file_write_at(packer->fd, packed->data, packed->size, block->packed.start)
		       ? NULL
		       : error_system("cannot write the snapshot");
}

static void pack_blocks(void *context)
{
	struct packer *packer = context;
	AUTO_FREE uint8_t *plain = must_align(BLOCK_SIZE);
	AUTO_ARRAY range_list unreadable = { 0 };
	AUTO_BUFFER packed = { 0 };
	struct error *error = NULL;
	void *state = NULL;

	for (size_t index; !error && (index = packer->next++) < packer->blocks.count;) {
		struct block *block = &packer->blocks.items[index];

		packed.size = 0;
		error = placements_read(packer->placements, block->plain, plain, &unreadable);
		if (!error &&
		    !packer->codec->pack_block(
			    &state, (struct bytes){ plain, to_size(range_size(block->plain)) },
			    &packed, &block->detail))
			error = error_new("cannot compress the snapshot: out of memory");
		packed.size = error ? 0 : packed.size;
		error_keep_first(&error, write_in_turn(packer, index, &packed));
	}
	packer->codec->pack_end(state);
	pthread_mutex_lock(&packer->lock);
	if (error)
		packer->next = packer->blocks.count;
	error_keep_first(&packer->error, error);
	array_each(gap, &unreadable)
		array_push(packer->unreadable, *gap);
	pthread_mutex_unlock(&packer->lock);
}

struct error *pack_write(const struct codec *codec, const placement_list *placements, uint64_t size,
			 int fd, struct progress *progress, range_list *unreadable)
{
	struct packer packer = { codec,
				 placements,
				 fd,
				 progress,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .turn_passed = PTHREAD_COND_INITIALIZER,
				 .unreadable = unreadable };
	AUTO_BUFFER start = { 0 }, index = { 0 };

	if (codec->write_start)
		codec->write_start(&start);
	packer.end = start.size;
	progress->total += size;
	plan_blocks(&packer, size);
	workers_run(MIN(MOST_WORKERS, packer.blocks.count), pack_blocks, &packer);
	array_sort(unreadable, range_compare);
	if (!packer.error && (!codec->write_index(&packer.blocks, &index) ||
			      !file_write_at(fd, start.data, start.size, 0) ||
			      !file_write_at(fd, index.data, index.size, packer.end) ||
			      ftruncate(fd, (off_t)(packer.end + index.size))))
		packer.error = error_system("cannot write the snapshot");
	array_free(&packer.blocks);
	return packer.error;
}
