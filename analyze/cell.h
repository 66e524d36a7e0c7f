/* One SQL value, as a table or function hands it over. */
#pragma once

#include "analyze/world.h"
#include "lib/debuginfo/render.h"

#include <sqlite3.h>

struct cell {
	int type; /* SQLITE_INTEGER and so on; 0 for NULL */
	union {
		int64_t integer;
		double real;
		struct bytes bytes;
	};
};

#define NULL_CELL ((struct cell){ 0 })

static inline struct cell cell_integer(int64_t value)
{
	return (struct cell){ SQLITE_INTEGER, .integer = value };
}

static inline struct cell cell_bits(uint64_t value)
{
	return cell_integer((int64_t)value);
}

static inline struct cell cell_maybe(struct maybe value)
{
	return value.known ? cell_bits(value.value) : NULL_CELL;
}

/* For a number of which 0 means unknown. */
static inline struct cell cell_nonzero(uint64_t value)
{
	return cell_maybe((struct maybe){ value, value != 0 });
}

static inline struct cell cell_real(double value)
{
	return (struct cell){ SQLITE_FLOAT, .real = value };
}

/* NULL passes through. */
struct cell cell_text(const char *text);
/* The numbers of its bits, as "0-7,12". */
struct cell cell_mask_ranges(struct arena *arena, uint64_t mask);
/* Nanoseconds, in units of `unit` of them. */
struct cell cell_duration(struct maybe nanoseconds, uint64_t unit);
/* Valid as long as the rendering is. */
struct cell cell_rendered(struct world *world, const struct rendering *rendering);
struct cell cell_from_sql(sqlite3_value *value);
void cell_result(sqlite3_context *sql, struct cell cell);

/* The same for any two cells that SQL may find equal, whatever the affinity. */
uint64_t cell_hash(uint64_t seed, struct cell cell);
/* The integer that it equals, if any. */
struct maybe cell_as_integer(struct cell cell);
