/* Our device files, with Intel's kernels and Epiphany programs, through to frames and variables. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/parts.h"
#include "tests/fuzz/support/queries.h"

#include "capture/epiphany/programs.h"
#include "capture/intel/routes.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/debuginfo/epiphany.h"
#include "lib/snapshot/device_file.h"
#include "lib/snapshot/device_records.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHIP_DATA "%s/../shared/data/epiphany/%s"
#define INDEX_SIZE_AT 12

static void add_seed(struct snapshot *snapshot)
{
	AUTO_CLOSE fd = memfd_create("seed", MFD_CLOEXEC);
	AUTO_BUFFER file = { 0 };

	snapshot_add_problem(snapshot, "gpu", "advice", "message");
	FUZZ_CHECK(
		!device_file_append(fd, &(uint64_t){ 0 }, snapshot, snapshot->devices.items[1]) &&
		file_read_rest(fd, &file));
	fuzz_add_seed((struct bytes){ file.data, file.size });
	snapshot_destroy(snapshot);
}

/* A capture through the stand-in for gdb-oneapi, cut down to two lanes of two threads. */
static void add_intel_seed(const char *ways)
{
	AUTO_FREE char *gdb = must_format("%s/tests/support/intel/gdb-oneapi", getenv("SOURCE"));
	struct snapshot *snapshot = snapshot_create();
	struct work work = { getpid(), false, gdb, ".", .deadline = clock_now() + 600 * SECOND };

	work.devices = memfd_create("devices", MFD_CLOEXEC);
	work.problems = snapshot_add_source(snapshot, memfd_create("problems", MFD_CLOEXEC))->fd;
	fuzz_shell("echo %s >ways", ways);
	gdb_oneapi_route(&work);
	FUZZ_CHECK(!device_file_read(
		snapshot, &(struct dump){ DUMP_DEVICES, 0, work.devices_size,
					  snapshot_add_source(snapshot, work.devices) }));

	struct device *device = snapshot->devices.items[1];

	for (; device->threads.count > 2; device->threads.count--) {
		array_free(&array_last(&device->threads)->lanes);
		array_free(&array_last(&device->threads)->registers);
	}
	array_each(thread, &device->threads)
		thread->lanes.count = 2;
	array_each(extent, &device->spaces.items[0]->memory)
		extent->range.end = MIN(extent->range.end, extent->range.start + 4 * KIB);
	add_seed(snapshot);
}

static char *chip_file(const char *name)
{
	return must_format(CHIP_DATA, getenv("SOURCE"), name);
}

/* Two cores of the recorded image, from `first` on. */
static void add_epiphany_seed(const char *program, uint64_t first)
{
	AUTO_FREE char *path = chip_file(program), *sram_path = chip_file("image/sram.bin"),
		       *registers_path = chip_file("image/regs.bin");
	AUTO_FREE uint8_t *registers = (uint8_t *)file_read(AT_FDCWD, registers_path, NULL);

	if (!registers) {
		printf("no Epiphany seed: %s is absent\n", registers_path);
		return;
	}

	struct snapshot *snapshot = snapshot_create();
	struct device *device = snapshot_add_device(snapshot, "epiphany");
	struct space *mesh = device_add_space(device);
	const struct source *sram =
		snapshot_add_source(snapshot, open(sram_path, O_RDONLY | O_CLOEXEC));

	device->machine = EM_EPIPHANY;
	device->encoding = (struct encoding){ 4 };
	FUZZ_CHECK(!programs_add(snapshot, mesh, path));
	for (uint64_t place = first; place < first + 2; place++) {
		struct thread *core =
			device_add_scalar_thread(device, mesh, epiphany_tid(place / 4, place % 4));
		const uint8_t *own = registers + place * CORE_REGISTERS * 4;
		uint64_t id = 0x808 + (place / 4 << COLUMN_BITS) + place % 4;
		static const struct range used[] = { { 0, 0x800 },
						     { 0x2000, 0x2080 },
						     { 0x7f00, LOCAL_SIZE } };

		core->unit = known(id);
		array_add(&core->registers, EPIPHANY_GENERAL, { own, CORE_CONFIG * 4UL });
		array_add(&core->registers, EPIPHANY_SPECIAL,
			  { own + CORE_CONFIG * 4UL, (CORE_REGISTERS - CORE_CONFIG) * 4UL });
		for (size_t i = 0; i < COUNT_OF(used); i++)
			array_add(&mesh->memory,
				  { (id << CORE_SHIFT) + used[i].start,
				    (id << CORE_SHIFT) + used[i].end },
				  sram, place * LOCAL_SIZE + used[i].start);
	}
	add_seed(snapshot);
}

void fuzz_make_seeds(void)
{
	add_intel_seed("dg2-O0");
	add_intel_seed("dg2-O0 current faults");
	add_intel_seed("pvc-O2");
	add_epiphany_seed("program/primes-O0.elf", 1);
	add_epiphany_seed("program/primes-O2-dwarf5.elf", 9);
}

/* Also makes the checksums right. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	struct buffer file = { data, size, most, PART_ENCODING };

	if (size < PART_HEADER_SIZE)
		return size;

	size_t room = size - PART_HEADER_SIZE;
	size_t index_size = MIN(bytes_to_number(data + INDEX_SIZE_AT, 8, false), room);

	fuzz_mutate_a_part(data, size, PART_HEADER_SIZE + index_size, seed);
	buffer_set_number(&file, PART_HEADER_SIZE - 8,
			  libdeflate_crc32(0, data + PART_HEADER_SIZE, index_size), 4);
	buffer_set_number(&file, PART_HEADER_SIZE - 4,
			  libdeflate_crc32(0, data, PART_HEADER_SIZE - 4), 4);
	return size;
}

void fuzz_start(void)
{
	queries_prepare(device_queries);
}

void fuzz_one(struct bytes input)
{
	queries_answer_dumps(DUMP_DEVICES, &input, 1);
}
