/* e-server prints these lists from fixed strings, so their markers are enough to read them. */
#include "capture/epiphany/server_lists.h"

#include <ctype.h>

#define SEPARATORS ", \t\r\n"
#define LABEL_SIZE 4
#define MESH_SIZE (1U << COLUMN_BITS)

static const char *after(const char *text, const char *marker)
{
	const char *found = text ? strstr(text, marker) : NULL;

	return found ? found + strlen(marker) : NULL;
}

/* Two digits for the row, and two for the column: decimal, but hexadecimal in a list of threads. */
static bool parse_label(const char *text, uint64_t base, struct core *ret)
{
	char *end;
	uint64_t number = strtoull(text, &end, (int)base);

	ret->row = number / (base * base);
	ret->column = number % (base * base);
	return isxdigit((unsigned char)*text) && end == text + LABEL_SIZE && ret->row < MESH_SIZE &&
	       ret->column < MESH_SIZE;
}

static int compare_cores(const void *a, const void *b)
{
	const struct core *left = a, *right = b;

	return COMPARE(left->row, right->row) ?: COMPARE(left->column, right->column);
}

static bool read_processes(const char *text, struct chip *chip)
{
	for (const char *item = text; (item = after(item, "name=\"pid\">"));) {
		struct core core = { .workgroup = known(strtoull(item, NULL, 10)) };

		/* A pid of 0 would mean any thread, which crashes the server if none is attached.
		 */
		if (!(item = after(item, "name=\"cores\">")) || !core.workgroup.value ||
		    core.workgroup.value > INT32_MAX)
			return false;
		for (; *(item += strspn(item, SEPARATORS)) != '<'; item += LABEL_SIZE) {
			if (!parse_label(item, 10, &core) || chip->cores.count == MOST_CORES)
				return false;
			array_push(&chip->cores, core);
		}
	}
	array_sort(&chip->cores, compare_cores);
	for (size_t i = 1; i < chip->cores.count; i++)
		if (!compare_cores(&chip->cores.items[i - 1], &chip->cores.items[i]))
			return false;
	return chip->cores.count && strstr(text, "</osdata>");
}

struct error *server_lists_read(const char *processes, const char *threads, struct chip *chip)
{
	struct core listed = { 0 };

	if (!read_processes(processes, chip) || !strstr(threads, "</threads>"))
		return error_new("it does not list its cores as e-server does");
	for (const char *label = threads; (label = after(label, "core=\""));) {
		struct core *core = parse_label(label, 16, &listed)
					    ? bsearch(&listed, chip->cores.items, chip->cores.count,
						      sizeof(listed), compare_cores)
					    : NULL;

		if (core)
			core->attached = true;
	}
	return NULL;
}
