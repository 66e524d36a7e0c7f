#include "analyze/cell.h"

#include "lib/base/text.h"

#include <string.h>

/* Smaller numbers are far more often counts than addresses. */
#define LOWEST_ADDRESS 0x10000

struct cell cell_text(const char *text)
{
	return text ? (struct cell){ SQLITE_TEXT, .bytes = text_bytes(text) } : NULL_CELL;
}

struct cell cell_mask_ranges(struct arena *arena, uint64_t mask)
{
	AUTO_ARRAY range_list runs = { 0 };

	for (; mask; mask &= mask - 1) {
		uint64_t bit = (uint64_t)__builtin_ctzll(mask);

		range_list_add(&runs, (struct range){ bit, bit + 1 });
	}
	return cell_text(arena_adopt(arena, range_list_text(&runs)));
}

struct cell cell_duration(struct maybe nanoseconds, uint64_t unit)
{
	uint64_t thousandths = nanoseconds.value / (unit / 1000);

	return nanoseconds.known ? cell_real((double)thousandths / 1000) : NULL_CELL;
}

struct cell cell_rendered(struct world *world, const struct rendering *rendering)
{
	switch (rendering->form) {
	case RENDERED_ADDRESS:
		if ((uint64_t)rendering->integer >= LOWEST_ADDRESS)
			map_put(&world->pointers, (uint64_t)rendering->integer, world);
		return cell_integer(rendering->integer);
	case RENDERED_INTEGER:
		return cell_integer(rendering->integer);
	case RENDERED_REAL:
		return cell_real(rendering->real);
	case RENDERED_TEXT:
		return (struct cell){ SQLITE_TEXT,
				      .bytes = { rendering->text.data, rendering->text.size } };
	default:
		return NULL_CELL;
	}
}

struct cell cell_from_sql(sqlite3_value *value)
{
	int type = sqlite3_value_type(value);

	if (type == SQLITE_INTEGER)
		return cell_integer(sqlite3_value_int64(value));
	if (type == SQLITE_FLOAT)
		return cell_real(sqlite3_value_double(value));
	if (type == SQLITE_NULL)
		return NULL_CELL;

	const uint8_t *data =
		type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);

	return (struct cell){ type, .bytes = { data, (size_t)sqlite3_value_bytes(value) } };
}

void cell_result(sqlite3_context *sql, struct cell cell)
{
	if (cell.type == SQLITE_INTEGER)
		sqlite3_result_int64(sql, cell.integer);
	else if (cell.type == SQLITE_FLOAT)
		sqlite3_result_double(sql, cell.real);
	else if (cell.type == SQLITE_TEXT)
		sqlite3_result_text64(sql, (const char *)cell.bytes.data ?: "", cell.bytes.size,
				      SQLITE_TRANSIENT, SQLITE_UTF8);
	else if (cell.type == SQLITE_BLOB)
		sqlite3_result_blob64(sql, (const char *)cell.bytes.data ?: "", cell.bytes.size,
				      SQLITE_TRANSIENT);
	else
		sqlite3_result_null(sql);
}

static bool as_number(struct cell cell, double *ret)
{
	char *end;

	if (cell.type == SQLITE_INTEGER || cell.type == SQLITE_FLOAT) {
		*ret = cell.type == SQLITE_FLOAT ? cell.real : (double)cell.integer;
		return true;
	}
	if (cell.type != SQLITE_TEXT || !cell.bytes.size || *cell.bytes.data > '9' ||
	    *cell.bytes.data == '/')
		return false;

	AUTO_FREE char *text = must_format("%.*s", (int)cell.bytes.size, cell.bytes.data);

	*ret = strtod(text, &end);
	return end > text && !end[strspn(end, " \t\n\v\f\r")];
}

uint64_t cell_hash(uint64_t seed, struct cell cell)
{
	double number;

	if (as_number(cell, &number)) {
		number += 0.0; /* -0 equals 0 */
		return hash_bytes(seed, &number, sizeof(number));
	}
	return cell.type ? hash_bytes(seed, cell.bytes.data, cell.bytes.size) : seed;
}

struct maybe cell_as_integer(struct cell cell)
{
	double number;

	if (cell.type == SQLITE_INTEGER)
		return known((uint64_t)cell.integer);
	if (as_number(cell, &number) && number > -0x1p53 && number < 0x1p53 &&
	    number == (double)(int64_t)number)
		return known((uint64_t)(int64_t)number);
	return (struct maybe){ 0 };
}
