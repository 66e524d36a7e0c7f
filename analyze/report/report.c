#include "analyze/report/report.h"

#include "analyze/report/parts.h"
#include "analyze/saved/reading.h"
#include "capture/output.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#include <inttypes.h>
#include <unistd.h>

#define DOCTYPE "<!doctype html>"

/* A part stops at its size, after one more row. Their sum keeps the page under 5 MB. */
#define SMALL (60 * KIB)
#define MEDIUM (250 * KIB)
#define LARGE (700 * KIB)

/* Enough of their names for needs.c and views.c. */
#define TABLES "findings call_tree waits lanes tasks mesh_cores links problems"

static const struct section {
	const char *id, *title;
	struct page_part parts[7]; /* up to one without a file */
} sections[] = {
	{ "findings",
	  "Findings",
	  { { "findings", NULL, "-q findings", put_findings, MEDIUM },
	    { "source", "Source", "-q backtrace", put_source, SMALL, WITH_SOURCE },
	    { "values", "Variables", "-q locals", put_table, SMALL, WITH_VALUES },
	    { "ranks", "Ranks by state", "-q ranks", put_table, SMALL } } },
	{ "calls", "Call tree", { { "calls", NULL, "-q tree", put_call_tree, LARGE } } },
	{ "waits",
	  "Waits",
	  { { "wait-graph", "Who waits for whom", "-q waits", put_wait_graph, MEDIUM },
	    { "waits", "All waits", "-q waits", put_table, SMALL } } },
	{ "lanes",
	  "GPU lanes",
	  { { "kernels", "Kernels", "-q kernels", put_table, SMALL },
	    { "lanes", "Lanes by activity and source line", "select * from lanes", put_lane_map,
	      MEDIUM } } },
	{ "openmp",
	  "OpenMP",
	  { { "tasks", "Regions and tasks", "-q task-tree", put_task_tree, LARGE } } },
	{ "mesh", "Epiphany mesh", { { "mesh", NULL, "-q mesh", put_mesh, MEDIUM } } },
	{ "chapel",
	  "Chapel",
	  { { "traffic", "Traffic between locales", "-q chapel-matrix", put_traffic, MEDIUM },
	    { "chapel-links", "The ten busiest links", "-q chapel-matrix", put_table, SMALL },
	    { "chapel-lines", "Busiest lines", "-q chapel-lines", put_table, SMALL },
	    { "chapel-tasks", "Live tasks", "-q chapel-tasks", put_table, SMALL },
	    { "chapel-tags", "Tags", "-q chapel-tags", put_table, SMALL },
	    { "chapel-locales", "Locales, the busiest first", "-q chapel-locales", put_table,
	      SMALL } } },
	{ "captured",
	  "Captured",
	  { { "snapshots", "Snapshots", "select * from snapshots", put_table, SMALL },
	    { "devices", "Devices", "select * from devices", put_table, SMALL },
	    { "environment", "Environment", "select * from environment", put_long_table, MEDIUM,
	      WITH_ENVIRONMENT } } },
	{ "problems", "Problems", { { "problems", NULL, "-q problems", put_table, SMALL } } },
};

static const struct {
	enum report_extra extra;
	const char *name, *holds;
} extras[] = {
	{ WITH_SOURCE, "source", "Source code" },
	{ WITH_VALUES, "values", "Memory contents" },
	{ WITH_ENVIRONMENT, "environment", "Environment values and command lines" },
};

struct error *report_set_path(struct report_options *options, const char *path)
{
	char start[sizeof(DOCTYPE)] = { 0 };
	AUTO_CLOSE fd = text_equal(path, "-") ? -1 : file_open_regular(path, &(uint64_t){ 0 });

	if (fd >= 0 && read(fd, start, sizeof(start) - 1) && strcasecmp(start, DOCTYPE) != 0)
		return error_new("--html will not replace %s, which is not an HTML page", path);
	options->path = path;
	return NULL;
}

static struct error *add_extra(struct report_options *options, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(extras); i++) {
		if (!strcasecmp(name, extras[i].name)) {
			options->extras |= extras[i].extra;
			return NULL;
		}
	}
	return error_new("--html-with takes source, values and environment, not '%s'", name);
}

struct error *report_add_extras(struct report_options *options, const char *list)
{
	AUTO_FREE char *names = must_copy(list);
	char *rest;

	for (const char *name = strtok_r(names, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest))
		TRY(add_extra(options, name));
	return NULL;
}

const char *report_tables(const struct report_options *options)
{
	return !options->path ? "" : options->extras & WITH_VALUES ? TABLES " variables" : TABLES;
}

static void put_section(struct page *page, const struct section *section, struct buffer *contents,
			struct buffer *out)
{
	AUTO_BUFFER body = { 0 };

	for (page->part = section->parts; page->part->file; page->part++) {
		page->html.size = 0;
		if (!page->part->extra || page->part->extra & page->extras)
			page->part->put(page);
		if (page->html.size && page->part->heading)
			buffer_format(&body, "<h3>%s</h3>\n", page->part->heading);
		buffer_add_text(&body, buffer_text(&page->html));
	}
	if (!body.size)
		return;
	buffer_format(contents, "<a href=#%s>%s</a>\n", section->id, section->title);
	buffer_format(out, "<section id=%s>\n<h2>%s</h2>\n%s</section>\n", section->id,
		      section->title, buffer_text(&body));
}

static void put_warning(struct buffer *out, const char *text)
{
	if (!text)
		return;
	buffer_add_text(out, "<p class=warning><b>Incomplete:</b> <bdi>");
	html_text(out, text, true);
	buffer_add_text(out, "</bdi>.</p>\n");
}

/* Known only once the queries have run. */
static void put_warnings(struct buffer *out, const struct world *world, size_t unreadable)
{
	AUTO_FREE char *missing = saved_missing(world);
	AUTO_FREE char *unread =
		unreadable ? must_format("%zu of the inputs could not be read", unreadable) : NULL;
	struct error *damage = saved_damage(world);

	put_warning(out, unread);
	put_warning(out, damage ? damage->message : NULL);
	put_warning(out, missing);
	error_free(damage);
}

static void put_footer(struct buffer *out, unsigned chosen)
{
	buffer_add_text(out, "<footer>Written by panalyze " VERSION
			     ". This page names hosts, files, functions and locks.<br>");
	for (size_t i = 0; i < COUNT_OF(extras); i++)
		buffer_format(out, "%s%s: %s.", i ? " " : "", extras[i].holds,
			      chosen & extras[i].extra ? "<b>included</b>" : "left out");
	buffer_add_text(out, "</footer>\n");
}

static void put_page(struct buffer *out, struct page *page, const struct world *world,
		     size_t unreadable)
{
	AUTO_BUFFER contents = { 0 };
	AUTO_BUFFER body = { 0 };
	AUTO_STATEMENT about = page_query(page, "about");

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		put_section(page, &sections[i], &contents, &body);
	if (!page_step(page, about))
		return;

	/* The policy admits our style sheet and nothing else. */
	uint64_t nonce = hash_bytes(0, body.data, body.size);

	buffer_format(out,
		      DOCTYPE
		      "\n<html lang=en>\n<meta charset=utf-8>\n"
		      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
		      "style-src 'nonce-%016" PRIx64 "'; base-uri 'none'; form-action 'none'\">\n"
		      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
		      "<style nonce=%016" PRIx64 ">\n%s</style>\n",
		      nonce, nonce, page_file("report.css"));
	html_row(out, about,
		 "<title>[{program} – ]panalyze report</title>\n"
		 "<header>\n<h1><bdi>{title}</bdi></h1>\n"
		 "<p>[<span>{snapshots snapshot}</span> ][<span>{ranks rank}</span> ]"
		 "[<span>{locales locale}</span> ][<span>{hosts host}</span> ]"
		 "[<span>{threads thread}</span> ][<span>{lanes GPU lane}</span> ]"
		 "[<span>{taken_at} UTC</span>]</p>\n</header>\n");
	buffer_format(out, "<nav>\n%s</nav>\n<main>\n", buffer_text(&contents));
	html_row(out, about,
		 "[<p class=warning><b>Incomplete:</b> {incomplete snapshot} could not be read in "
		 "full; see <a href=#problems>Problems</a>.</p>\n]");
	put_warnings(out, world, unreadable);
	buffer_format(out, "%s</main>\n", buffer_text(&body));
	put_footer(out, page->extras);
}

static struct error *save(const char *path, const struct buffer *text)
{
	struct output output;
	struct error *error = output_open(path, &output);

	if (!error && !file_write_at(output.fd, text->data, text->size, 0))
		error = error_system("cannot write %s", path);
	error = error ?: output_publish(&output, path);
	output_close(&output);
	return error;
}

struct error *report_write(const struct report_options *options, sqlite3 *database,
			   struct world *world, size_t unreadable)
{
	struct page page = { database, options->extras };
	AUTO_BUFFER text = { 0 };
	bool problems_shown = world->problems_shown;

	/* Working tables go here, out of the way of the user's SQL. */
	sqlite3_exec(database, "attach ':memory:' as report", NULL, NULL, NULL);
	put_page(&text, &page, world, unreadable);
	sqlite3_exec(database, "detach report", NULL, NULL, NULL);
	buffer_free(&page.html);
	world->problems_shown = problems_shown; /* the terminal has not seen them */
	return error_wrap(page.error, "--html") ?: save(options->path, &text);
}
