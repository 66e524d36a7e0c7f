#include "lib/base/alloc.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

REPLACEABLE void out_of_memory(void)
{
	errx(EXIT_FAILURE, "out of memory");
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *must_alloc(uint64_t count, uint64_t size)
{
	return checked(calloc(to_size(MAX(count, 1)), to_size(MAX(size, 1))));
}

void *must_resize(void *memory, uint64_t count, uint64_t size)
{
	return checked(reallocarray(memory, to_size(MAX(count, 1)), to_size(size)));
}

void *must_align(size_t size)
{
	return checked(aligned_alloc(4 * KIB, to_size(round_up(size, 4 * KIB))));
}

void *must_share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return checked(memory == MAP_FAILED ? NULL : memory);
}

char *must_copy(const char *text)
{
	return checked(strdup(text));
}

char *must_vformat(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = must_vformat(format, arguments);
	va_end(arguments);
	return text;
}

void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}
