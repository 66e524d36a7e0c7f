/* copy_chip NODE OUT DRAM_BYTES: the least that a snapshot of 16 cores must do, as a yardstick. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel cannot write straight from a device's pages, so they pass through a buffer. */
static void copy(int node, off_t address, size_t size, int out)
{
	static char buffer[1 << 16];
	const char *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, node, address);

	for (size_t done = 0, step; done < size; done += step) {
		step = size - done < sizeof(buffer) ? size - done : sizeof(buffer);
		if (write(out, memcpy(buffer, mapped + done, step), step) < 0)
			exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return EXIT_FAILURE;

	int node = open(argv[1], O_RDONLY), out = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0600);

	for (off_t core = 0; core < 16; core++) {
		off_t base = ((32 + core / 4) << 6 | (8 + core % 4)) << 20;

		copy(node, base, 0x8000, out);
		copy(node, base + 0xf0000, 106UL * 4, out);
	}
	copy(node, 0x8e000000, strtoul(argv[3], NULL, 0), out);
}
