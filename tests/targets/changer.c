/*
 * changer OPTION...: changes a 48 MiB arena in seeded ways, and keeps in `expected` what the first
 * word of each page should be. SIGUSR1 is the cue for the changes, and the file "changed" follows.
 *   pages      writes, reads into and discards pages
 *   mappings   also unmaps, replaces, moves and protects them
 *   racing     does so all the time, to a few pages, and reads into them with O_DIRECT
 *   rewrite, discard, move, hide, fork    do that to the whole arena
 *   aio, io_uring, userfaultfd, shared, fragments    give the process such things at its start
 */
#include "common.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/syscall.h>

#define PAGES 12288
#define RACED_PAGES 24
#define CHANGING (-1)
#define ABSENT (-2)
#define IN_FILE 77
#define READ_WRITE (PROT_READ | PROT_WRITE)

char *arena;
volatile long expected[PAGES];
static char **options;
static size_t page_size;
static int direct_file = -1;
static long version = 100;

static bool has(const char *name)
{
	char **option = options;

	while (*option && strcmp(*option, name) != 0)
		option++;
	return *option;
}

static volatile long *page(size_t index)
{
	return (long *)(arena + index * page_size);
}

static long write_page(size_t index)
{
	return *page(index) = ++version;
}

static long have_kernel_write(size_t index)
{
	int ends[2];

	version++;
	CHECK(!pipe(ends) && write(ends[1], &version, sizeof(version)) > 0 &&
	      read(ends[0], (void *)page(index), sizeof(version)) > 0);
	close(ends[0]);
	close(ends[1]);
	return version;
}

static long read_directly(size_t index)
{
	return pread(direct_file, (void *)page(index), page_size, 0) > 0 ? IN_FILE
									 : write_page(index);
}

static long discard_page(size_t index)
{
	CHECK(!madvise((void *)page(index), page_size, MADV_DONTNEED));
	return index % 2 ? *page(index) : 0; /* a read maps the page of zeros */
}

static long free_lazily(size_t index)
{
	CHECK(!madvise((void *)page(index), page_size, MADV_FREE));
	madvise((void *)page(index), page_size, MADV_PAGEOUT);
	return *page(index) ? write_page(index) : 0;
}

static long replace_page(size_t index)
{
	CHECK(mmap((void *)page(index), page_size, READ_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
	return 0;
}

static long unmap_page(size_t index)
{
	CHECK(!munmap((void *)page(index), page_size));
	return ABSENT;
}

static long move_another_here(size_t index)
{
	size_t other = index ^ 1;
	long value = expected[other];

	if (value == ABSENT)
		return write_page(index);
	expected[other] = CHANGING;
	CHECK(mremap((void *)page(other), page_size, page_size, MREMAP_MAYMOVE | MREMAP_FIXED,
		     page(index)) != MAP_FAILED);
	expected[other] = ABSENT;
	return value;
}

static long protect_and_write(size_t index)
{
	CHECK(!mprotect((void *)page(index), page_size, PROT_NONE) &&
	      !mprotect((void *)page(index), page_size, READ_WRITE));
	return write_page(index);
}

static void change_one_of(size_t pages)
{
	static long (*const changes[])(size_t) = {
		write_page,   have_kernel_write, read_directly,	    discard_page,      free_lazily,
		replace_page, unmap_page,	 move_another_here, protect_and_write,
	};
	size_t index = (size_t)random() % pages;
	bool absent = expected[index] == ABSENT;

	expected[index] = CHANGING;
	expected[index] =
		absent ? replace_page(index) : changes[random() % (has("mappings") ? 9 : 5)](index);
}

static void *race(void *unused)
{
	for (;;)
		change_one_of(RACED_PAGES);
	return unused;
}

static void fill(void)
{
	for (size_t i = 0; i < PAGES; i++)
		expected[i] = write_page(i);
}

static void expect_everywhere(long value)
{
	for (size_t i = 0; i < PAGES; i++)
		expected[i] = value;
}

static void change_on_cue(int number)
{
	size_t size = PAGES * page_size;

	(void)number;
	for (int i = 0; i < 300 && (has("pages") || has("mappings")); i++)
		change_one_of(PAGES);
	if (has("rewrite"))
		fill();
	if (has("discard") || has("hide")) {
		CHECK(!madvise(arena, size, has("hide") ? MADV_DONTDUMP : MADV_DONTNEED));
		expect_everywhere(has("hide") ? ABSENT : 0);
	}
	if (has("move"))
		CHECK((arena = mremap(arena, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
				      map_memory(size, MAP_PRIVATE))) != MAP_FAILED);
	if (has("fork") && !fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		closefrom(0);
		for (;;)
			pause();
	}
	close(creat("changed", 0600));
}

static void open_direct_file(void)
{
	int file = creat("direct.bin", 0600);

	CHECK(write(file, &(long){ IN_FILE }, sizeof(long)) > 0 &&
	      !ftruncate(file, (off_t)page_size));
	close(file);
	direct_file = open("direct.bin", O_RDONLY | O_DIRECT);
}

static bool acquire_things(void)
{
	if (has("shared"))
		memset(map_memory(8 * MEGABYTE, MAP_SHARED), 1, 8 * MEGABYTE);
	for (int i = 0; has("fragments") && i < 200; i++)
		mprotect(map_memory(2 * page_size, MAP_PRIVATE), page_size, PROT_NONE);
	return (!has("aio") || !syscall(SYS_io_setup, 1, &(unsigned long){ 0 })) &&
	       (!has("io_uring") ||
		syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){ 0 }) >= 0) &&
	       (!has("userfaultfd") || syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY) >= 0);
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	options = argv;
	page_size = (size_t)getpagesize();
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	arena = map_memory((PAGES + 2) * page_size, MAP_PRIVATE) + page_size;
	CHECK(!mprotect(arena - page_size, page_size, PROT_NONE) &&
	      !mprotect(arena + PAGES * page_size, page_size, PROT_NONE));
	fill();
	/* Built here, so that the program's file does not hold it. */
	for (int i = 0; i < 26; i++)
		((volatile char *)page(PAGES / 2) + sizeof(long))[i] = (char)('z' - i);
	if (!acquire_things())
		say("unavailable");
	signal(SIGUSR1, change_on_cue);
	if (has("racing")) {
		open_direct_file();
		start_thread(race, NULL);
	}
	stay_until_released();
}
