#include "analyze/needs.h"

#include <ctype.h>
#include <string.h>

/* Each word counts only at the start of a name, so that control_variables is not `variables`. */
static bool mentions(const char *sql, const char *const *words)
{
	for (; *words; words++)
		for (const char *at = sql; (at = strcasestr(at, *words)); at++)
			if (at == sql || !(isalnum((unsigned char)at[-1]) || at[-1] == '_'))
				return true;
	return false;
}

/* Any star but that of count(*). */
static bool selects_all(const char *sql)
{
	for (const char *star = sql; (star = strchr(star, '*')); star++)
		if (star[1] != ')')
			return true;
	return false;
}

static enum chip_extent chip_extent(const char *sql, bool needs_memory)
{
	static const char *const stacks[] = { "frames",	  "stack",    "call_tree",
					      "findings", "problems", NULL };
	static const char *const code[] = { "function", "file",	  "line", "program",
					    "module",	"symbol", "trap", NULL };

	if (needs_memory || strcasestr(sql, "mappings"))
		return CHIP_MEMORY;
	if (mentions(sql, stacks))
		return CHIP_STACKS;
	return mentions(sql, code) || selects_all(sql) ? CHIP_CODE : CHIP_REGISTERS;
}

struct sql_needs sql_needs(const char *sql)
{
	static const char *const memory[] = { "variables", "globals",	  "eval",	"read_u",
					      "read_f",	   "read_string", "read_bytes", NULL };
	static const char *const openmp[] = { "omp_",	  "regions",	"task", "icvs",
					      "problems", "rank_state", NULL };
	static const char *const causes[] = { "waits", "findings", "stalled_seconds", NULL };
	static const char *const chapel[] = { "task",  "locale", "tag",	     "transfer",
					      "links", "events", "problems", NULL };
	static const char *const gpu[] = { "devices",	"threads",  "lanes",	 "kernels",
					   "registers", "frames",   "stack",	 "mappings",
					   "call_tree", "faults",   "epiphany_", "modules",
					   "symbol",	"findings", "problems",	 NULL };

	if (!sql)
		return (struct sql_needs){ true, true, true, true, CHIP_MEMORY };
	return (struct sql_needs){ mentions(sql, memory),
				   mentions(sql, openmp) || mentions(sql, causes) ||
					   (strcasestr(sql, "ranks") && selects_all(sql)),
				   mentions(sql, causes),
				   mentions(sql, gpu) || mentions(sql, memory),
				   chip_extent(sql, mentions(sql, memory)),
				   !mentions(sql, chapel) };
}
