/* Seeded property tests of the device file's writer and reader. */
#include "tests/support/harness.h"

#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/snapshot/device_file.h"
#include "lib/snapshot/device_records.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>

#define POOL_SIZE 4096
#define NEIGHBOUR_SIZE 100

static uint8_t pool_bytes[POOL_SIZE];

static const char *random_text(void)
{
	return random_below(4) ? text("text %" PRIu64, random_below(1000)) : NULL;
}

static struct maybe random_maybe(void)
{
	return random_below(3) ? known(random_below(UINT64_MAX)) : (struct maybe){ 0 };
}

static void random_memory(extent_list *memory, const struct source *pool)
{
	uint64_t address = random_below(2) ? 0 : UINT64_C(0xffff800000000000);

	for (uint64_t runs = random_below(4); runs--;) {
		uint64_t start = address + random_below(2) * 64;

		address = start + 1 + random_below(100);
		array_add(memory, { start, address }, random_below(4) ? pool : NULL,
			  random_below(POOL_SIZE - 100));
	}
}

static void add_random_thread(struct device *device)
{
	struct thread *thread = array_add(
		&device->threads, device->spaces.items[random_below(device->spaces.count)],
		.tid = random_below(9), .name = random_text(), .state = random_text(),
		.fault = random_text(), .pc = random_maybe(), .sp = random_maybe(),
		.unit = random_maybe(), .slot = random_maybe(), .fault_pc = random_maybe(),
		.fault_address = random_maybe(), .simd_width = 1U << random_below(7));

	if (device->groups.count && random_below(3))
		thread->group = device->groups.items[random_below(device->groups.count)];
	for (uint32_t number = 0; number < thread->simd_width; number++)
		if (random_below(3))
			array_add(&thread->lanes, (uint8_t)number, random_below(2), random_below(2),
				  { (uint32_t)random_below(UINT32_MAX), number, 7 },
				  random_below(9) ? NULL : "lane fault");
	for (uint32_t type = (uint32_t)random_below(4); type; type--)
		array_add(&thread->registers, type,
			  { pool_bytes + random_below(POOL_SIZE - 64), 8 + random_below(56) },
			  (uint32_t)random_below(9));
}

static void add_random_device(struct snapshot *snapshot, const struct source *pool)
{
	struct device *device = snapshot_add_device(snapshot, "kind");

	*device = (struct device){ "kind",
				   random_text(),
				   random_maybe(),
				   random_maybe(),
				   random_text(),
				   (uint16_t)random_below(UINT16_MAX),
				   .encoding = { random_below(2) ? 8 : 4, random_below(2) } };
	for (uint64_t count = 1 + random_below(3); count--;) {
		struct space *space = device_add_space(device);

		random_memory(&space->memory, pool);
		for (uint64_t images = random_below(3); images--;)
			array_add(&space->images, "image", random_below(UINT64_MAX),
				  .offset = random_below(99), 1 + random_below(99), pool);
	}
	for (uint64_t count = random_below(3); count--;) {
		struct kernel *kernel = device_add_kernel(device);

		*kernel = (struct kernel){ kernel->number, random_maybe(), random_text(),
					   random_text(),  random_maybe(), random_maybe() };
		kernel->groups[random_below(3)] = random_maybe();
		kernel->group_size[random_below(3)] = random_maybe();
	}
	for (uint64_t count = random_below(4); count--;) {
		uint64_t kernel = random_below(device->kernels.count + 1);
		struct work_group *group =
			device_add_group(device, kernel ? device->kernels.items[kernel - 1] : NULL);

		group->id[random_below(3)] = random_maybe();
		random_memory(&group->shared, pool);
	}
	for (uint64_t count = random_below(5); count--;)
		add_random_thread(device);
	if (random_below(2))
		array_add(&device->faults, "stray", random_maybe(), random_maybe(), random_maybe());
}

/* A line for each thing that a snapshot states. What damage leaves must be among them. */
struct facts {
	struct map hashes;
	const struct facts *within; /* if set, has every one of them */
	uint64_t device;
};

static PRINTF_LIKE(2) void state(struct facts *facts, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *line = must_vformat(format, arguments);
	va_end(arguments);

	uint64_t hash = hash_text(facts->device, line);

	if (facts->within && !map_get(&facts->within->hashes, hash))
		fail_msg("this was never written: %s", line);
	map_put(&facts->hashes, hash, facts);
}

static uint64_t hash_maybes(const struct maybe *numbers, size_t count)
{
	uint64_t hash = 0;

	while (count--)
		hash = hash_number(hash_number(hash, numbers[count].known), numbers[count].value);
	return hash;
}

#define MAYBES(...)                                                                                \
	hash_maybes((struct maybe[]){ __VA_ARGS__ }, COUNT_OF(((struct maybe[]){ __VA_ARGS__ })))
#define SHOWN(text) ((text) ?: "(none)")

static void state_memory(struct facts *facts, char owner, size_t index, const extent_list *memory)
{
	array_each(extent, memory) {
		for (uint64_t i = 0; i < MIN(range_size(extent->range), 200); i += 7) {
			uint8_t byte;

			assert_int_equal(memory_read(memory, extent->range.start + i, &byte, 1), 1);
			state(facts, "%c%zu[%" PRIx64 "] = %d", owner, index,
			      extent->range.start + i, byte);
		}
	}
}

static void state_thread(struct facts *facts, const struct device *device, size_t index)
{
	const struct thread *thread = &device->threads.items[index];

	state(facts, "thread %zu %" PRIu64 " %s %s %s %u %" PRIx64, index, thread->tid,
	      SHOWN(thread->name), SHOWN(thread->state), SHOWN(thread->fault), thread->simd_width,
	      MAYBES(thread->pc, thread->sp, thread->unit, thread->slot, thread->fault_pc,
		     thread->fault_address));
	for (size_t i = 0; i < device->spaces.count; i++)
		state(facts, "thread %zu in space %zu: %d", index, i,
		      thread->space == device->spaces.items[i]);
	for (size_t i = 0; i < device->groups.count; i++)
		state(facts, "thread %zu in group %zu: %d", index, i,
		      thread->group == device->groups.items[i]);
	array_each(set, &thread->registers)
		state(facts, "thread %zu set %u %u %" PRIx64, index, set->type, set->width,
		      hash_bytes(0, set->bytes.data, set->bytes.size));
	array_each(lane, &thread->lanes) {
		assert_true(lane->number < (thread->simd_width ?: MOST_LANES));
		state(facts, "lane %zu.%d %d %s", index, lane->number, lane->active,
		      SHOWN(lane->fault));
		if (lane->item_known)
			state(facts, "lane %zu.%d at %u %u %u", index, lane->number, lane->item[0],
			      lane->item[1], lane->item[2]);
	}
}

static void state_device(struct facts *facts, const struct device *device)
{
	facts->device = hash_number(MAYBES(device->taken_at, device->pause), device->machine);
	state(facts, "%s %s %s %d %d", device->kind, SHOWN(device->name), SHOWN(device->isa),
	      device->encoding.word_size, device->encoding.big_endian);
	for (size_t i = 0; i < device->spaces.count; i++) {
		state_memory(facts, 's', i, &device->spaces.items[i]->memory);
		array_each(image, &device->spaces.items[i]->images) {
			AUTO_FREE void *bytes = must_alloc(image->size, 1);

			assert_int_equal(
				source_read(image->source, bytes, image->size, image->offset),
				image->size);
			state(facts, "image %zu %s %" PRIx64 " %" PRIx64, i, image->path,
			      image->address, hash_bytes(0, bytes, image->size));
		}
	}
	array_each(each, &device->kernels) {
		const struct kernel *kernel = *each;

		state(facts, "kernel %zu %s %s %" PRIx64, kernel->number, SHOWN(kernel->name),
		      SHOWN(kernel->status),
		      MAYBES(kernel->id, kernel->entry, kernel->host_tid,
			     known(hash_maybes(kernel->groups, 3)),
			     known(hash_maybes(kernel->group_size, 3))));
	}
	for (size_t i = 0; i < device->groups.count; i++) {
		const struct work_group *group = device->groups.items[i];

		state(facts, "group %zu %zu %" PRIx64, i,
		      group->kernel ? group->kernel->number : SIZE_MAX, hash_maybes(group->id, 3));
		state_memory(facts, 'g', i, &group->shared);
	}
	for (size_t i = 0; i < device->threads.count; i++)
		state_thread(facts, device, i);
	array_each(fault, &device->faults)
		state(facts, "%s %" PRIx64, fault->name,
		      MAYBES(fault->unit, fault->pc, fault->address));
}

static void state_all(struct facts *facts, const struct snapshot *snapshot)
{
	array_each(problem, &snapshot->problems)
		state(facts, "%s %s %s", problem->kind, problem->message, SHOWN(problem->advice));
	for (size_t i = 1; i < snapshot->devices.count; i++)
		state_device(facts, snapshot->devices.items[i]);
}

/* A file of one to three devices. */
static void random_file(struct buffer *file, struct facts *facts)
{
	struct snapshot *snapshot = snapshot_create();
	struct buffer pool = { 0 };
	AUTO_CLOSE fd = memfd_create("devices", 0);
	uint64_t size = 0;

	for (size_t i = 0; i < POOL_SIZE; i++)
		pool_bytes[i] = (uint8_t)random_below(256);
	buffer_add(&pool, pool_bytes, POOL_SIZE);
	array_add(&snapshot->sources, source_from_buffer(&pool));
	for (uint64_t count = 1 + random_below(3); count--;) {
		add_random_device(snapshot, snapshot->sources.items[0]);
		assert_null(
			device_file_append(fd, &size, snapshot, *array_last(&snapshot->devices)));
	}
	snapshot_add_problem(snapshot, "gpu", random_text(), "a problem");
	assert_null(device_file_append(fd, &size, snapshot, NULL));
	assert_true(file_read_rest(fd, file));
	assert_int_equal(file->size, size);
	state_all(facts, snapshot);
	snapshot_destroy(snapshot);
}

/* As in a core, other bytes lie on both sides. Returns how many facts it states. */
static size_t read_back(struct bytes file, const struct facts *within, bool *failed)
{
	struct snapshot *snapshot = snapshot_create();
	struct facts facts = { .within = within };
	struct buffer whole = { 0 };
	struct dump dump = { DUMP_DEVICES, NEIGHBOUR_SIZE, file.size };

	buffer_add(&whole, NULL, NEIGHBOUR_SIZE);
	buffer_add(&whole, file.data, file.size);
	buffer_add(&whole, NULL, NEIGHBOUR_SIZE);
	if (random_below(2)) {
		dump.source = snapshot_add_source(snapshot, memfd_create("core", 0));
		assert_true(file_write_at(dump.source->fd, whole.data, whole.size, 0));
		buffer_free(&whole);
	} else {
		dump.source = *array_add(&snapshot->sources, source_from_buffer(&whole));
	}

	struct error *error = device_file_read(snapshot, &dump);

	*failed = error != NULL;
	error_free(error);
	state_all(&facts, snapshot);

	size_t count = facts.hashes.count;

	map_free(&facts.hashes, NULL);
	snapshot_destroy(snapshot);
	return count;
}

TEST(devices_come_back_whole_and_a_cut_file_states_nothing_new)
{
	for (int round = 0; round < 100; round++) {
		AUTO_BUFFER file = { 0 };
		struct facts written = { 0 };
		bool failed;

		random_file(&file, &written);
		assert_int_equal(
			read_back((struct bytes){ file.data, file.size }, &written, &failed),
			written.hashes.count);
		assert_false(failed);
		for (int cuts = 0; cuts < 10; cuts++)
			assert_true(read_back((struct bytes){ file.data, random_below(file.size) },
					      &written, &failed) < written.hashes.count);
		/* Only the last part, with the problem, is lost. */
		assert_int_equal(
			read_back((struct bytes){ file.data, file.size - 1 }, &written, &failed),
			written.hashes.count - 1);
		assert_true(failed);
		map_free(&written.hashes, NULL);
	}
}

static size_t first_index_size(const struct buffer *file)
{
	return bytes_to_number(file->data + strlen(PART_MAGIC) + 4, 8, false);
}

TEST(damage_to_a_header_or_index_is_reported_and_spares_other_parts)
{
	for (int round = 0; round < 200; round++) {
		AUTO_BUFFER file = { 0 };
		struct facts written = { 0 };
		bool failed;

		random_file(&file, &written);

		size_t at = random_below(PART_HEADER_SIZE + first_index_size(&file));

		file.data[at] ^= (uint8_t)(1 + random_below(255));
		assert_int_equal(
			read_back((struct bytes){ file.data, file.size }, &written, &failed) > 0,
			at >= PART_HEADER_SIZE);
		assert_true(failed);
		map_free(&written.hashes, NULL);
	}
}

TEST(a_hostile_index_gives_a_model_that_is_safe_to_walk)
{
	size_t refused = 0;

	for (int round = 0; round < 1000; round++) {
		AUTO_BUFFER file = { .encoding = PART_ENCODING };
		struct facts written = { 0 };
		bool failed;

		random_file(&file, &written);

		uint8_t *index = file.data + PART_HEADER_SIZE;
		size_t size = first_index_size(&file);

		for (uint64_t changes = 1 + random_below(4); changes--;)
			index[random_below(size)] =
				(uint8_t)(random_below(2) ? random_below(256) : 0);
		buffer_set_number(&file, PART_HEADER_SIZE - 8, libdeflate_crc32(0, index, size), 4);
		buffer_set_number(&file, PART_HEADER_SIZE - 4,
				  libdeflate_crc32(0, file.data, PART_HEADER_SIZE - 4), 4);
		/* The last part is always read. */
		assert_true(read_back((struct bytes){ file.data, file.size }, NULL, &failed));
		refused += failed;
		map_free(&written.hashes, NULL);
	}
	assert_in_range(refused, 100, 900);
}
