/*
 * epiphany_host IMAGE NODE [SIDE]: stands in for a board and its host program. It makes NODE a
 * sparse file that holds the recorded chip, keeps it open and mapped, and lets its cores follow
 * DEBUGCMD. A NODE under /dev is made in a mount namespace of its own.
 */
#include "common.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum {
	SRAM = 0x8000,
	REGISTERS = 106,
	DEBUGSTATUS = 0xf040c,
	DEBUGCMD = 0xf0448,
	COREID = 0xf0704
};

/* Of the registers after r63, in the order of the image. */
static const uint16_t offsets[REGISTERS - 64] = {
	0x400, 0x404, 0x408, 0x40c, 0x414, 0x418, 0x41c, 0x420, 0x424, 0x428, 0x42c,
	0x430, 0x434, 0x440, 0x448, 0x70c, 0x438, 0x43c, 0x604, 0x608, 0x500, 0x504,
	0x508, 0x50c, 0x510, 0x514, 0x518, 0x51c, 0x520, 0x524, 0x528, 0x52c, 0x530,
	0x534, 0x538, 0x53c, 0x700, 0x704, 0x708, 0x710, 0x714, 0x718,
};

static int node;
static long side = 4;

static off_t base_of(long core)
{
	return (off_t)((32 + core / side) << 6 | (8 + core % side)) << 20;
}

static long recorded_as(long core)
{
	return core / side % 4 * 4 + core % 4;
}

static bool starts_halted(long core)
{
	return recorded_as(core) == 12;
}

static void put(off_t address, uint32_t word)
{
	CHECK(pwrite(node, &word, sizeof(word), address) == sizeof(word));
}

/* A test may have cut the file short. */
static uint32_t get(off_t address)
{
	uint32_t word = 0;

	CHECK(pread(node, &word, sizeof(word), address) >= 0);
	return word;
}

static void read_image(int folder, const char *name, void *data, size_t size)
{
	int fd = openat(folder, name, O_RDONLY);

	CHECK(read(fd, data, size) == (ssize_t)size && !close(fd));
}

static void load(int folder)
{
	static uint32_t registers[16][REGISTERS];
	static char memory[16][SRAM], results[64];

	read_image(folder, "regs.bin", registers, sizeof(registers));
	read_image(folder, "sram.bin", memory, sizeof(memory));
	read_image(folder, "dram-8f000000.bin", results, sizeof(results));
	CHECK(!ftruncate(node, (off_t)1 << 32) &&
	      pwrite(node, results, sizeof(results), 0x8f000000) > 0);
	for (long core = 0; core < side * side; core++) {
		off_t base = base_of(core);

		CHECK(pwrite(node, memory[recorded_as(core)], SRAM, base) == SRAM);
		for (long i = 0; i < REGISTERS; i++)
			put(base + 0xf0000 + (i < 64 ? 4 * i : offsets[i - 64]),
			    registers[recorded_as(core)][i]);
		put(base + COREID, (uint32_t)(base >> 20));
		put(base + DEBUGCMD, starts_halted(core));
		put(base + DEBUGSTATUS, starts_halted(core));
	}
}

static void *follow_commands(void *unused)
{
	for (;; usleep(50))
		for (long core = 0; core < side * side; core++)
			if (get(base_of(core) + DEBUGCMD) != get(base_of(core) + DEBUGSTATUS))
				put(base_of(core) + DEBUGSTATUS, get(base_of(core) + DEBUGCMD));
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);

	int folder = open(argv[1], O_RDONLY | O_DIRECTORY);

	side = argc > 3 ? strtol(argv[3], NULL, 10) : side;
	if (!strncmp(argv[2], "/dev/", 5))
		CHECK(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
		      !mount("none", "/dev", "tmpfs", 0, NULL) && !mkdir("/dev/epiphany", 0755));
	node = open(argv[2], O_RDWR | O_CREAT | O_TRUNC, 0600);
	load(folder);

	volatile uint32_t *page =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, node, base_of(0) + 0xf0000);

	CHECK(page != MAP_FAILED && page[COREID % PAGE / 4] == 0x808);
	start_thread(follow_commands, NULL);
	say_ready();
	while (getchar() != EOF)
		continue;
	for (long core = 0; core < side * side; core++)
		CHECK(get(base_of(core) + DEBUGCMD) == starts_halted(core));
	say("ok");
}
