/* Chapel's VisualDebug logs, through to each table. A form feed starts the next locale's log. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/queries.h"

#define MOST_LOGS 3

/* Of each log, the first two lines of each kind. */
void fuzz_make_seeds(void)
{
	fuzz_shell("tar xf $SOURCE/tests/data/chapel/synthetic.tar.xz; "
		   "few() { awk 'seen[$1]++ < 2' $1; }; for run in halo1?; do "
		   "few $run/$run-0 >corpus/$run; "
		   "{ few $run/$run-0; printf '\\f'; few $run/$run-1; } >corpus/$run-two; done");
}

void fuzz_start(void)
{
	queries_prepare("select * from locales; select * from tags; select * from locale_tags;"
			"select * from transfers; select * from links; select * from tag_links;"
			"select * from transfer_sites; select * from task_sites;"
			"select * from task_traffic; select * from task_functions;"
			"select * from events; select * from tasks; select * from problems");
}

void fuzz_one(struct bytes input)
{
	struct cursor rest = { input };
	struct bytes logs[MOST_LOGS];
	size_t count = 0;

	for (; rest.left.size && !rest.overrun && count < MOST_LOGS; cursor_take(&rest, 1)) {
		const uint8_t *end = memchr(rest.left.data, '\f', rest.left.size);

		logs[count++] =
			cursor_take(&rest, end ? (size_t)(end - rest.left.data) : rest.left.size);
	}
	queries_answer_dumps(DUMP_CHAPEL, logs, count);
}
