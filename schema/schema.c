#include "schema/schema.h"

#include "lib/base/bytes.h"

/* clang-format off */
#define TABLE(name, description) \
	const struct table_schema name##_schema = { #name, description, (const struct column[]){
#define COLUMN(table, name, type, description) { #name, COLUMN_##type, description },
#define END { 0 } } };
#include "schema/tables.def"

static const struct table_schema *const all_tables[] = {
#define TABLE(name, description) &name##_schema,
#define COLUMN(table, name, type, description)
#define END
#include "schema/tables.def"
};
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

const char *column_type_name(enum column_type type)
{
	return type_names[type].declared;
}

char *schema_declaration(const struct table_schema *table)
{
	struct buffer text = { 0 };

	buffer_format(&text, "CREATE TABLE %s(", table->name);
	for (const struct column *column = table->columns; column->name; column++)
		buffer_format(&text, "\"%s\" %s%s", column->name, column_type_name(column->type),
			      column[1].name ? ", " : ")");
	return buffer_text(&text);
}

void schema_print(FILE *out)
{
	fputs("# Tables\n\n`panalyze --schema` prints this page. Unknown is NULL.\n", out);
	for (size_t i = 0; i < COUNT_OF(all_tables); i++) {
		fprintf(out, "\n## %s\n\n%s\n\n| column | type | meaning |\n|---|---|---|\n",
			all_tables[i]->name, all_tables[i]->description);
		for (const struct column *column = all_tables[i]->columns; column->name; column++)
			fprintf(out, "| `%s` | %s | %s |\n", column->name,
				type_names[column->type].shown, column->description);
	}
}
