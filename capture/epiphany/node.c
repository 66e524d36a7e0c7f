#include "capture/epiphany/node.h"

#include "capture/linux/procfs.h"
#include "capture/waiting.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REGISTERS_SIZE (4 * KIB)

struct window {
	struct range range; /* of global addresses */
	uint8_t *mapped;
};

struct node {
	struct chip chip;
	int fd;
	ARRAY(struct window) windows;
};

static bool same_node(const struct stat *a, const struct stat *b)
{
	return S_ISCHR(a->st_mode) ? S_ISCHR(b->st_mode) && a->st_rdev == b->st_rdev
				   : a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool holds(pid_t pid, const struct stat *node)
{
	AUTO_CLOSE process = proc_open(pid);
	AUTO_ARRAY id_list descriptors = { 0 };
	struct stat status;

	proc_list(process, "fd", &descriptors);
	array_each(fd, &descriptors) {
		AUTO_FREE char *name = must_format("fd/%d", *fd);

		/* A descriptor that is only a path has not opened the device, and has no access
		 * mode. */
		if (!fstatat(process, name, &status, 0) && same_node(node, &status) &&
		    !fstatat(process, name, &status, AT_SYMLINK_NOFOLLOW) &&
		    status.st_mode & S_IRWXU)
			return true;
	}
	return false;
}

/* The likely holders are recent, so the search goes down from our id, and wraps as ids do. */
static bool has_holder(const struct stat *node)
{
	AUTO_ARRAY id_list processes = { 0 };
	pid_t own = getpid();

	proc_list(AT_FDCWD, "/proc", &processes);
	for (int side = -1; side <= 1; side += 2)
		for (size_t i = processes.count; i--;)
			if (COMPARE(processes.items[i], own) == side &&
			    holds(processes.items[i], node))
				return true;
	return false;
}

static __thread sigjmp_buf *recovery;

/* The driver raises it for a chip that is too hot, and for a link that times out. */
static void on_bus_error(int number)
{
	if (recovery)
		siglongjmp(*recovery, 1);
	signal(number, SIG_DFL);
}

static volatile uint32_t *word_at(const struct node *node, const struct core *core,
				  uint64_t address)
{
	address |= address >> CORE_SHIFT ? 0 : core->id.value << CORE_SHIFT;

	const struct window *window = range_find(&node->windows, address);

	return (volatile uint32_t *)(window->mapped + (address - window->range.start));
}

/* Registers must be read a word at a time, and bursts from some rows of an E64 go wrong. */
static void copy_words(uint8_t *to, const volatile uint32_t *from, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*from); i++) {
		uint32_t word = from[i];

		memcpy(to + i * sizeof(word), &word, sizeof(word));
	}
}

static void touch(const struct node *node, const struct access *access)
{
	const struct core *core = access->core;

	switch (access->kind) {
	case READ_REGISTER:
		copy_words(access->data, word_at(node, core, register_address(access->where)), 4);
		break;
	case READ_ALL_REGISTERS:
		for (unsigned number = 0; number < CORE_REGISTERS; number++)
			copy_words(access->data + number * 4UL,
				   word_at(node, core, register_address(number)), 4);
		break;
	case WRITE_DEBUGCMD:
		*word_at(node, core, register_address(CORE_DEBUGCMD)) = access->where;
		break;
	default:
		if (access->where >> CORE_SHIFT)
			memcpy(access->data, (const void *)word_at(node, core, access->where),
			       access->size);
		else
			copy_words(access->data, word_at(node, core, access->where), access->size);
	}
}

static bool try_to_touch(const struct node *node, const struct access *access)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0)) {
		recovery = NULL;
		return false;
	}
	recovery = &here;
	atomic_signal_fence(memory_order_seq_cst);
	touch(node, access);
	atomic_signal_fence(memory_order_seq_cst);
	recovery = NULL;
	return true;
}

static struct error *perform(struct chip *chip, access_list *accesses, bool may_give_up)
{
	struct sigaction action = { .sa_handler = on_bus_error, .sa_flags = SA_NODEFER }, before;
	sigset_t bus_error, blocked;
	bool gave_up = false;

	sigemptyset(&bus_error);
	sigaddset(&bus_error, SIGBUS);
	sigaction(SIGBUS, &action, &before);
	pthread_sigmask(SIG_UNBLOCK, &bus_error, &blocked);
	array_each(access, accesses) {
		gave_up |= may_give_up && was_interrupted();
		access->done =
			access->done || (!gave_up && try_to_touch((struct node *)chip, access));
	}
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGBUS, &before, NULL);
	return gave_up ? error_new(INTERRUPTED) : NULL;
}

static struct error *stay_in_reach(struct chip *chip)
{
	(void)chip;
	return NULL;
}

static void close_node(struct chip *chip)
{
	struct node *node = (struct node *)chip;

	array_each(window, &node->windows)
		munmap(window->mapped, to_size(range_size(window->range)));
	array_free(&node->windows);
	close_pointee(&node->fd);
}

static struct error *map(struct node *node, uint64_t address, uint64_t size, uint64_t offset,
			 int protection)
{
	uint8_t *mapped =
		mmap(NULL, to_size(size), protection, MAP_SHARED, node->fd, (off_t)offset);

	if (mapped == MAP_FAILED)
		return error_system("cannot map it where the HDF file says");
	array_add(&node->windows, { address, address + size }, mapped);
	return NULL;
}

static struct error *map_platform(struct node *node, const struct platform *platform)
{
	for (uint64_t i = 0; i < platform->side * platform->side; i++) {
		uint64_t row = i / platform->side, column = i % platform->side;
		uint64_t id = (platform->row + row) << COLUMN_BITS | (platform->column + column);
		uint64_t base = id << CORE_SHIFT, registers = base + REGISTERS_START;

		array_add(&node->chip.cores, row, column, known(id));
		TRY(map(node, base, LOCAL_SIZE, base, PROT_READ));
		TRY(map(node, registers, REGISTERS_SIZE, registers, PROT_READ | PROT_WRITE));
	}
	array_each(memory, &platform->memories)
		TRY(map(node, memory->range.start, range_size(memory->range), memory->offset,
			PROT_READ));
	array_sort(&node->windows, range_compare);
	for (size_t i = 1; i < node->windows.count; i++)
		if (node->windows.items[i].range.start < node->windows.items[i - 1].range.end)
			return error_new("the HDF file's memories overlap each other, or the chip");
	return NULL;
}

struct error *node_open(const char *path, const char *name, const struct platform *platform,
			struct chip **ret)
{
	struct node *node = NEW(struct node);
	struct stat status;

	*node = (struct node){ { perform, stay_in_reach, close_node, name, platform->chip,
				 .largest_read = LOCAL_SIZE },
			       -1 };
	*ret = &node->chip;
	if (stat(path, &status))
		return error_system("cannot find it");
	if (!has_holder(&status))
		return error_new(
			"no program has it open, and the first to open it resets the chip, so "
			"it was left alone%s",
			geteuid() ? "; if another user's program does, run pcap as root" : "");
	node->fd = open(path, O_RDWR | O_SYNC | O_CLOEXEC | O_NONBLOCK);
	if (node->fd < 0)
		return error_system("cannot open it");
	node->chip.identity = S_ISCHR(status.st_mode)
				      ? must_format("device-%jx", (uintmax_t)status.st_rdev)
				      : must_format("file-%jx-%jx", (uintmax_t)status.st_dev,
						    (uintmax_t)status.st_ino);
	return map_platform(node, platform);
}
