#include "analyze/named.h"

#include "analyze/vocabulary.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".sql"

/* The build lists these from the queries folder. */
static const struct named_query built_in[] = {
#include "queries.inc"
};

const struct named_query *named_find(const struct named_queries *queries, const char *name)
{
	array_each(query, &queries->list)
		if (!strcasecmp(query->name, name))
			return query;
	return NULL;
}

static void add(struct named_queries *queries, struct named_query query)
{
	if (!named_find(queries, query.name))
		array_push(&queries->list, query);
}

static int is_sql(const struct dirent *entry)
{
	return *entry->d_name != '.' && !strcasecmp(strrchr(entry->d_name, '.') ?: "", SUFFIX);
}

static void add_folder(struct named_queries *queries, const char *folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	struct stat status;

	for (int i = 0, count = scandir(folder, &entries, is_sql, alphasort); i < count; i++) {
		const char *file = entries[i]->d_name;
		const char *path = arena_format(&queries->arena, "%s/%s", folder, file);
		const char *name = arena_copy(&queries->arena, file, strlen(file) - strlen(SUFFIX));

		if (!stat(path, &status) && S_ISREG(status.st_mode))
			add(queries, (struct named_query){ name, .path = path });
		free(entries[i]);
	}
}

/* A relative folder would let whatever lies beside a core pass for the user's own SQL. */
static void add_users(struct named_queries *queries)
{
	AUTO_FREE char *folders = must_copy(getenv("PANALYZE_QUERIES") ?: "");
	AUTO_FREE char *usual = user_path("XDG_CONFIG_HOME", ".config", "panalyze/queries");
	char *rest;

	for (char *folder = strtok_r(folders, ":", &rest); folder;
	     folder = strtok_r(NULL, ":", &rest)) {
		if (*folder != '/')
			text_notice("PANALYZE_QUERIES: %s is ignored, as it is not absolute",
				    folder);
		else if (access(folder, R_OK))
			text_notice("PANALYZE_QUERIES: %s: %m", folder);
		else
			add_folder(queries, folder);
	}
	if (usual)
		add_folder(queries, usual);
}

void named_add_built_in(struct named_queries *queries)
{
	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		add(queries, built_in[i]);
}

static int compare_names(const void *a, const void *b)
{
	return strcasecmp(((const struct named_query *)a)->name,
			  ((const struct named_query *)b)->name);
}

struct named_queries named_all(void)
{
	struct named_queries queries = { 0 };

	/* The user's come first, so that they replace ours. */
	add_users(&queries);
	named_add_built_in(&queries);
	array_sort(&queries.list, compare_names);
	return queries;
}

void named_free(struct named_queries *queries)
{
	array_free(&queries->list);
	arena_free(&queries->arena);
}

struct error *sql_tidy(char *sql, size_t size, const char *origin)
{
	char *end = sql;

	if (strlen(sql) < size)
		return error_new("%s " TEXT_HAS_NULS, origin);
	for (const char *next = sql; *next; next++)
		if (*next != '\r' || next[1] != '\n')
			*end++ = (char)(*next == '\r' ? '\n' : *next);
	*end = '\0';
	return NULL;
}

struct error *sql_read_file(const char *path, char **sql)
{
	AUTO_CLOSE fd =
		text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct buffer text = { 0 };
	struct error *error =
		fd < 0 || !file_read_rest(fd, &text) ? error_system("%s", path) : NULL;

	*sql = buffer_text(&text);
	return error ?: sql_tidy(*sql, text.size, path);
}

struct error *named_read(const struct named_query *query, char **sql)
{
	if (query->path)
		return sql_read_file(query->path, sql);
	*sql = must_copy(query->sql);
	return NULL;
}

struct query_description named_describe(struct named_queries *queries,
					const struct named_query *query)
{
	AUTO_FREE char *sql = NULL;
	struct error *error = named_read(query, &sql);
	const char *first = (const char *)text_without_mark(text_bytes(sql)).data;
	struct buffer meaning = { 0 }, names = { 0 };
	AUTO_WORDS parameters = { 0 };

	first += strspn(first, " \t\r\n");
	first = error				? error->message
		: text_starts_with(first, "--") ? first + strspn(first, "- \t")
						: "";
	text_escape(&meaning, (struct bytes){ (const uint8_t *)first, strcspn(first, "\r\n") }, "");
	words_add_parameters(&parameters, sql);
	array_each(name, &parameters.list) {
		buffer_add_text(&names, names.size ? ", " : "");
		text_escape(&names, text_bytes(*name), "");
	}
	error_free(error);
	return (struct query_description){ arena_adopt(&queries->arena, buffer_text(&meaning)),
					   arena_adopt(&queries->arena, buffer_text(&names)) };
}

void named_print(FILE *out)
{
	AUTO_NAMED queries = named_all();

	array_each(query, &queries.list) {
		struct query_description description = named_describe(&queries, query);
		AUTO_BUFFER name = { 0 };

		text_escape(&name, text_bytes(query->name), "");
		fprintf(out, "  %-16s  %s\n", buffer_text(&name), description.meaning);
		if (*description.parameters)
			fprintf(out, "  %-16s  Takes %s.\n", "", description.parameters);
	}
}
