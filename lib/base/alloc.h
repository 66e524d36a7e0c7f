/* Allocation that ends the program when memory runs out, and scope-bound cleanup. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))
/* The SQLite extension, a guest in another program, has its own. */
#define REPLACEABLE __attribute__((weak))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointee)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(type) ((type *)must_alloc(1, sizeof(type)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

__attribute__((noreturn)) void out_of_memory(void);
void *must_alloc(uint64_t count, uint64_t size); /* zeroed */
void *must_resize(void *memory, uint64_t count, uint64_t size);
/* For bulk reads. Some CPUs copy pages four times slower to where malloc puts a large block. */
void *must_align(size_t size);
void *must_share(size_t size); /* zeroed, and shared with later forks; munmap frees it */
char *must_copy(const char *text);
char *must_format(const char *format, ...) PRINTF_LIKE(1);
char *must_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
void free_pointee(void *pointer);

/* On a 32-bit machine, too much becomes a size that cannot be allocated or mapped. */
static inline size_t to_size(uint64_t value)
{
	return value == (size_t)value ? (size_t)value : SIZE_MAX;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
	return value / unit * unit;
}
