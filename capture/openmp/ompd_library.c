#include "capture/openmp/ompd_library.h"

#include "lib/debuginfo/tls.h"

#include <dlfcn.h>

static int allocate(uint64_t size, void **ret)
{
	return (*ret = calloc(1, to_size(size))) ? OMPD_OK : OMPD_ERROR;
}

static int release(void *memory)
{
	free(memory);
	return OMPD_OK;
}

static int print(const char *text, int category)
{
	(void)text, (void)category;
	return OMPD_OK;
}

static int type_sizes(struct ompd_target *target, uint8_t *ret)
{
	uint8_t word = target->host->encoding.word_size;

	memcpy(ret, (uint8_t[]){ 1, 2, 4, word, 8, word }, 6);
	return OMPD_OK;
}

static int find_symbol(struct ompd_target *target, const struct thread *thread, const char *name,
		       struct ompd_address *ret, const char *file)
{
	struct loaded_module *module = target->runtime->module;
	const struct symbol *symbol = symbol_named(image_symbols(module->image), name);
	struct context context = { target->runtime->openmp->program, module, .thread = thread };

	(void)file;
	if (!symbol) {
		if (!target->missing_symbol)
			target->missing_symbol = arena_text(&target->runtime->openmp->arena, name);
		return OMPD_ERROR;
	}
	*ret = (struct ompd_address){ 0, module->bias + symbol->address };
	return symbol->type == STT_TLS &&
			       tls_address(&context, symbol->address, false, &ret->address)
		       ? OMPD_UNAVAILABLE
		       : OMPD_OK;
}

static size_t read_some(struct ompd_target *target, uint64_t address, void *data, uint64_t size)
{
	if (!target->reads_left)
		return 0;
	target->reads_left--;
	return program_read(target->runtime->openmp->program, address, data, to_size(size));
}

static int read_memory(struct ompd_target *target, const struct thread *thread,
		       const struct ompd_address *from, uint64_t size, void *data)
{
	(void)thread;
	return read_some(target, from->address, data, size) == size ? OMPD_OK : OMPD_ERROR;
}

static int read_string(struct ompd_target *target, const struct thread *thread,
		       const struct ompd_address *from, uint64_t size, void *data)
{
	size_t got = read_some(target, from->address, data, size);

	(void)thread;
	return strnlen(data, got) < got ? OMPD_OK : got == size ? OMPD_INCOMPLETE : OMPD_ERROR;
}

static int refuse_to_write(void)
{
	return OMPD_ERROR;
}

static int convert_order(struct ompd_target *target, const uint8_t *from, uint64_t unit,
			 uint64_t count, uint8_t *to)
{
	bool swapped = target->host->encoding.big_endian != (BYTE_ORDER == BIG_ENDIAN);
	AUTO_FREE uint8_t *copy =
		memcpy(must_alloc(count + 1, unit + 1), from, (size_t)(unit * count));

	for (uint64_t i = 0; i < unit * count; i++)
		to[i] = copy[swapped ? i - i % unit + unit - 1 - i % unit : i];
	return OMPD_OK;
}

static int find_thread(struct ompd_target *target, uint64_t kind, uint64_t size, const void *id,
		       const struct thread **ret)
{
	uint64_t wanted = bytes_to_number(id, to_size(MIN(size, 8)), BYTE_ORDER == BIG_ENDIAN);

	array_each(thread, &target->host->threads) {
		if (wanted == (kind == OMPD_ID_LWP ? thread->inner_tid
						   : thread_pointer(target->host, thread).value)) {
			*ret = thread;
			return OMPD_OK;
		}
	}
	return OMPD_UNAVAILABLE;
}

static const void *const callbacks[] = { allocate,	release,       print,		type_sizes,
					 find_symbol,	read_memory,   refuse_to_write, read_string,
					 convert_order, convert_order, find_thread };

struct error *ompd_open(const char *path, struct ompd_library **ret)
{
	static struct ompd_library library; /* OMPD allows one start in a process */
	/* Without a slash, dlopen would search the system's folders instead. */
	AUTO_FREE char *exact = must_format("%s%s", strchr(path, '/') ? "" : "./", path);
	void *handle = dlopen(exact, RTLD_NOW | RTLD_LOCAL);

	if (!handle)
		return error_new("%s", dlerror());
#define BIND(name, ...)                                                                            \
	if (!(library.name = dlsym(handle, "ompd_" #name)))                                        \
		return error_new("%s is not an OMPD library: it lacks ompd_" #name, path);
	OMPD_FUNCTIONS(BIND)
#undef BIND
	library.get_version_string(&library.version_text);

	int status = library.get_api_version(&library.api_version)
			     ?: library.initialize(library.api_version, callbacks);

	*ret = &library;
	return status ? error_new("%s failed to start, with OMPD status %d", path, status) : NULL;
}
