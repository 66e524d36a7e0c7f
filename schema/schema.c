#include "schema/schema.h"

#include "lib/base/bytes.h"

/* clang-format off */
#define TABLE(name, description) \
	const struct table_schema name##_schema = { #name, description, (const struct column[]){
#define COLUMN(table, name, type, description) { #name, COLUMN_##type, description, ID_NONE },
#define ID(table, name, kind, description) { #name, COLUMN_INTEGER, description, ID_##kind },
#define END { 0 } } };
#include "schema/tables.def"

const struct table_schema *const schema_tables[] = {
#define TABLE(name, description) &name##_schema,
#define COLUMN(table, name, type, description)
#define ID(table, name, kind, description)
#define END
#include "schema/tables.def"
	NULL
};

#define TABLE(name, description) _Static_assert(0
#define COLUMN(table, name, type, description) + 1
#define ID(table, name, kind, description) + 1
#define END <= MOST_TABLE_COLUMNS, "too many columns");
#include "schema/tables.def"
/* clang-format on */

/* SQLite takes a column's affinity from words in these; BLOB means none. */
static const struct {
	const char *declared, *shown;
} type_names[] = {
	[COLUMN_INTEGER] = { "INTEGER", "integer" },
	[COLUMN_ADDRESS] = { "ADDRESS INTEGER", "address" },
	[COLUMN_REAL] = { "REAL", "real" },
	[COLUMN_TEXT] = { "TEXT", "text" },
	[COLUMN_BLOB] = { "BLOB", "blob" },
	[COLUMN_VALUE] = { "VALUE BLOB", "any" },
};

const struct table_schema *schema_named(const char *name)
{
	const struct table_schema *const *table = schema_tables;

	while (*table && strcasecmp((*table)->name, name) != 0)
		table++;
	return *table;
}

bool schema_is_huge(const struct table_schema *table)
{
	return table == &registers_schema || table == &variables_schema ||
	       table == &symbols_schema || table == &events_schema;
}

const char *column_type_name(enum column_type type)
{
	return type_names[type].declared;
}

const char *column_type_shown(enum column_type type)
{
	return type_names[type].shown;
}

char *schema_declaration(const struct table_schema *table, const char *database, bool explained)
{
	struct buffer text = { 0 };

	buffer_format(&text, "CREATE TABLE %s.%s(", database, table->name);
	if (explained)
		buffer_format(&text, " -- %s\n", table->description);
	for (const struct column *column = table->columns; column->name; column++) {
		buffer_format(&text, "  \"%s\" %s%s", column->name, column_type_name(column->type),
			      column[1].name ? "," : "");
		if (explained)
			buffer_format(&text, " -- %s\n", column->description);
	}
	buffer_add_text(&text, ")");
	return buffer_text(&text);
}

void schema_print(FILE *out)
{
	fputs("# Tables\n\n`panalyze --schema` prints this page. Unknown is NULL.\n", out);
	for (const struct table_schema *const *table = schema_tables; *table; table++) {
		fprintf(out, "\n## %s\n\n%s\n\n| column | type | meaning |\n|---|---|---|\n",
			(*table)->name, (*table)->description);
		for (const struct column *column = (*table)->columns; column->name; column++)
			fprintf(out, "| `%s` | %s | %s |\n", column->name,
				type_names[column->type].shown, column->description);
	}
}
