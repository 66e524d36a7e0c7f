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

struct sql_needs sql_needs(const char *sql)
{
	static const char *const memory[] = { "variables", "globals",	  "eval",	"read_u",
					      "read_f",	   "read_string", "read_bytes", NULL };
	static const char *const openmp[] = { "omp_", "regions", "task", "icvs", "problems", NULL };
	static const char *const causes[] = { "waits", "findings", "stalled_seconds", NULL };
	static const char *const gpu[] = { "devices",	"threads", "lanes",  "kernels",
					   "registers", "frames",  "stack",  "mappings",
					   "faults",	"modules", "symbol", "findings",
					   "problems",	NULL };

	return (struct sql_needs){ mentions(sql, memory),
				   mentions(sql, openmp) || mentions(sql, causes),
				   mentions(sql, causes),
				   mentions(sql, gpu) || mentions(sql, memory) };
}
