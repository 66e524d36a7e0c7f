/* Device files and CUDA dumps that are small, and claim or repeat far more than any real one. */
#include "tests/support/harness.h"

#include "capture/dumps.h"
#include "capture/epiphany/server_lists.h"
#include "capture/nvidia/sections.h"
#include "lib/base/file.h"
#include "lib/snapshot/device_file.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Writes the device that many times, and reads the file back. Returns the error or problem. */
static const char *read_back(struct snapshot *written, int parts)
{
	struct snapshot *snapshot = snapshot_create();
	struct dump dump = { DUMP_DEVICES };

	dump.source = snapshot_add_source(snapshot, memfd_create("devices", 0));
	while (parts--)
		assert_null(device_file_append(dump.source->fd, &dump.size, written,
					       written->devices.items[1]));
	array_push(&snapshot->dumps, dump);

	struct error *error = dumps_read(snapshot, &(struct epiphany_options){ 0 });
	const char *message =
		text("%s", error		      ? error->message
			   : snapshot->problems.count ? snapshot->problems.items->message
						      : "");

	error_free(error);
	snapshot_destroy(snapshot);
	return message;
}

static struct device *add_device(struct snapshot *snapshot, uint16_t machine)
{
	struct device *device = snapshot_add_device(snapshot, "kind");

	device->machine = machine;
	device->encoding = (struct encoding){ 4 };
	device_add_scalar_thread(device, device_add_space(device), 1);
	return device;
}

TEST(a_limit_holds_for_all_parts_together)
{
	struct snapshot *snapshot = snapshot_create();
	struct device *device = add_device(snapshot, EM_NONE);

	while (device->spaces.count < 2048)
		device_add_space(device);
	assert_string_equal(read_back(snapshot, 2), "");
	assert_contains(read_back(snapshot, 3), "limit of 4096 address spaces");
	snapshot_destroy(snapshot);
}

TEST(a_thread_has_at_most_64_register_sets)
{
	struct snapshot *snapshot = snapshot_create();
	struct thread *thread = add_device(snapshot, EM_NONE)->threads.items;

	for (uint32_t type = 0; type < 64; type++)
		array_add(&thread->registers, type, LITERAL_BYTES("word"));
	assert_string_equal(read_back(snapshot, 1), "");
	array_add(&thread->registers, 64, LITERAL_BYTES("word"));
	assert_contains(read_back(snapshot, 1), "malformed");
	snapshot_destroy(snapshot);
}

TEST(a_snapshot_has_at_most_4_chips_which_need_no_program)
{
	struct snapshot *snapshot = snapshot_create();

	add_device(snapshot, EM_EPIPHANY);
	assert_string_equal(read_back(snapshot, 4), "");
	assert_contains(read_back(snapshot, 5), "too many Epiphany chips");
	snapshot_destroy(snapshot);
}

TEST(e_server_lists_its_threads_in_hexadecimal)
{
	struct chip chip = { 0 };

	assert_null(server_lists_read("name=\"pid\">1 name=\"cores\">0010,0016</osdata>",
				      "<thread core=\"0010\"></threads>", &chip));
	assert_false(chip.cores.items[0].attached);
	assert_true(chip.cores.items[1].attached);
	array_free(&chip.cores);
}

static void add_section(struct buffer *file, Elf64_Shdr section)
{
	buffer_add(file, &section, sizeof(section));
}

/* The table of devices is the start of the file, over again. */
static void write_cuda_dump(uint64_t claimed, uint64_t devices, uint64_t allocations)
{
	AUTO_BUFFER file = { 0 };
	AUTO_CLOSE fd = open("dump", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	Elf64_Ehdr header = { "\177ELF\2\1\1\x33\7", ET_CORE, EM_CUDA, 1,
			      .e_shoff = sizeof(header) };

	buffer_add(&file, &header, sizeof(header));
	add_section(&file, (Elf64_Shdr){ .sh_size = claimed ?: 2 + allocations });
	add_section(&file, (Elf64_Shdr){ .sh_type = SHT_LOUSER + CUDA_DEVICES,
					 .sh_size = devices * DEVICE_ROW,
					 .sh_entsize = DEVICE_ROW });
	for (uint64_t i = 0; i < allocations; i++)
		add_section(&file, (Elf64_Shdr){ .sh_type = SHT_LOUSER + CUDA_GLOBAL_MEMORY,
						 .sh_addr = 16 * i,
						 .sh_size = 8 });
	assert_true(file_write_at(fd, file.data, file.size, 0));
}

TEST(a_cuda_dump_is_held_to_its_limits)
{
	write_cuda_dump(33 * MIB, 1, 1);
	assert_fails(run("panalyze dump"), 1, "the limit is 33554432");
	write_cuda_dump(0, 129, 200);
	assert_fails(run("panalyze dump"), 1, "lists no device");
	write_cuda_dump(0, 128, 33000);
	assert_contains(query("dump", "select message from problems"), "232 sections");
}
