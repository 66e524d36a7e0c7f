/* e-server prints these lists from fixed strings, so their markers are enough to read them. */
#include "capture/epiphany/server_lists.h"

#define SEPARATORS ", \t\r\n"
#define LABEL_SIZE 4
#define MESH_SIZE (1U << COLUMN_BITS)

static const char *after(const char *text, const char *marker)
{
	const char *found = text ? strstr(text, marker) : NULL;

	return found ? found + strlen(marker) : NULL;
}

/* Two decimal digits for the row, and two for the column. */
static bool parse_label(const char *text, struct core *ret)
{
	uint64_t number = strtoull(text, NULL, 10);

	ret->row = number / 100;
	ret->column = number % 100;
	return strspn(text, "0123456789") == LABEL_SIZE && ret->row < MESH_SIZE &&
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
			if (!parse_label(item, &core) || chip->cores.count == MOST_CORES)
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
	for (const char *label = threads; (label = after(label, "core=\""));)
		array_each(core, &chip->cores)
			core->attached |=
				parse_label(label, &listed) && !compare_cores(core, &listed);
	return NULL;
}
