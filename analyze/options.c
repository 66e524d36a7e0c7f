#include "analyze/options.h"

#include "analyze/named.h"
#include "analyze/saved/reading.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/usage.h"
#include "lib/snapshot/core_read.h"
#include "schema/schema.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
	"Usage: panalyze INPUT... [SQL]\n"
	"       panalyze --pid PID [SQL]\n"
	"       panalyze --job PID|--job-name NAME [SQL]\n"
	"       panalyze --epiphany HOST:PORT|NODE [SQL]\n"
	"Ask in SQL what a program was doing. An input is a core file or CUDA dump, plain or\n"
	"compressed, a Chapel VisualDebug log, a saved database, or a folder of them.\n"
	"With no SQL, print a summary.\n"
	"\n"
	"  -p, --pid PID         a running process; it is stopped only while it is copied\n"
	"      --sql SQL         the SQL, if it has no white space or is also a file's name\n"
	"  -q, --query NAME      a named query, from the list below\n"
	"  -f, --file FILE       SQL from a file; - is standard input\n"
	"      --param NAME=TEXT a value for :NAME in the SQL\n"
	"  -i, --interactive     a shell, with history and completion\n"
	"      --watch SECONDS   run the query again and again, on a fresh snapshot each time\n"
	"      --format FORMAT   table (the default), csv or json\n"
	"      --detail LEVEL    tell stacks apart by function, line (the default) or address\n"
	"      --unfold          show the frames inside an MPI call too\n"
	"      --dot FILE        write the merged call tree for Graphviz\n"
	"      --html FILE       write a report: one page to read in a browser, or attach to a "
	"bug\n"
	"      --html-with LIST  what it otherwise leaves out: source,values,environment\n"
	"      --db FILE         save the tables as a plain SQLite file; %h is the host\n"
	"      --tables LIST     only these, as in ranks,stacks; or all\n"
	"      --exe FILE        the program, if it has moved\n"
	"      --sysroot DIR     a copy of the file system that the process saw\n"
	"      --debug-dir DIR   more debug files and libraries; may be repeated\n"
	"      --source-dir DIR  where the source is now; may be repeated\n"
	"      --debuginfod      ask the servers in DEBUGINFOD_URLS for what is missing\n"
	"      --ompd-library FILE\n"
	"                        load this to read an OpenMP runtime of unknown layout\n"
	"      --extract DIR     write the plain core, a sysroot and the devices' dumps and "
	"memory\n"
	"      --schema          describe every table and column\n"
	"  -h, --help            show this help\n"
	"      --version         show the version\n"
	"\n" JOB_HELP "\n" GPU_HELP "\n" EPIPHANY_HELP "\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage.\n"
	"\n"
	"Your own named queries are the .sql files in ~/.config/panalyze/queries, and in\n"
	"the folders that PANALYZE_QUERIES lists. NO_COLOR turns colour off.\n"
	"\n"
	"Named queries:\n";

enum {
	SQL = 256,
	PARAM,
	WATCH,
	FORMAT,
	DETAIL,
	UNFOLD,
	DOT,
	HTML,
	HTML_WITH,
	DATABASE,
	TABLES,
	EXE,
	SYSROOT,
	DEBUG_DIR,
	SOURCE_DIR,
	DEBUGINFOD,
	OMPD_LIBRARY,
	EXTRACT,
	SCHEMA,
	SHOW_VERSION
};

static const struct option known_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "sql", required_argument, NULL, SQL },
	{ "query", required_argument, NULL, 'q' },
	{ "file", required_argument, NULL, 'f' },
	{ "param", required_argument, NULL, PARAM },
	{ "interactive", no_argument, NULL, 'i' },
	{ "watch", required_argument, NULL, WATCH },
	{ "format", required_argument, NULL, FORMAT },
	{ "detail", required_argument, NULL, DETAIL },
	{ "unfold", no_argument, NULL, UNFOLD },
	{ "dot", required_argument, NULL, DOT },
	{ "html", required_argument, NULL, HTML },
	{ "html-with", required_argument, NULL, HTML_WITH },
	{ "db", required_argument, NULL, DATABASE },
	{ "tables", required_argument, NULL, TABLES },
	{ "exe", required_argument, NULL, EXE },
	{ "sysroot", required_argument, NULL, SYSROOT },
	{ "debug-dir", required_argument, NULL, DEBUG_DIR },
	{ "source-dir", required_argument, NULL, SOURCE_DIR },
	{ "debuginfod", no_argument, NULL, DEBUGINFOD },
	{ "ompd-library", required_argument, NULL, OMPD_LIBRARY },
	{ "extract", required_argument, NULL, EXTRACT },
	JOB_LONG_OPTIONS,
	GPU_LONG_OPTIONS,
	EPIPHANY_LONG_OPTIONS,
	{ "schema", no_argument, NULL, SCHEMA },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, SHOW_VERSION },
	{ 0 },
};

static enum detail parse_detail(const char *name)
{
	struct spelling spelling = { name };
	int detail = spelling_choose(&spelling, detail_names, DETAIL_ADDRESS + 1);

	if (detail < 0)
		usage_error("--detail takes function, line or address, not '%s'%s", name,
			    spelling.advice);
	return (enum detail)detail;
}

static const char *existing(const char *option, const char *path, mode_t kind)
{
	struct stat status;

	if (stat(path, &status))
		usage_error("%s %s: %m", option, path);
	if ((status.st_mode & S_IFMT) != kind)
		usage_error("%s needs a %s, and %s is not one", option,
			    kind == S_IFDIR ? "directory" : "file", path);
	return path;
}

static bool has_task(const struct options *options)
{
	return options->sql || options->named_query || options->sql_file || options->extract_to;
}

static bool writes_files(const struct options *options)
{
	return options->database || options->dot || options->report.path || options->extract_to;
}

bool options_have_query(const struct options *options)
{
	return !options->extract_to && !options->interactive &&
	       (has_task(options) || !writes_files(options));
}

static void set_task(struct options *options, const char **task)
{
	if (has_task(options))
		usage_error("give only one of SQL, --sql, -q, -f and --extract");
	*task = optarg;
}

bool options_apply_reading(struct options *options, int option, const char *argument)
{
	switch (option) {
	case DETAIL:
		options->detail = parse_detail(argument);
		break;
	case UNFOLD:
		options->unfold = true;
		break;
	case EXE:
		options->paths.executable = existing("--exe", argument, S_IFREG);
		break;
	case SYSROOT:
		options->paths.sysroot = existing("--sysroot", argument, S_IFDIR);
		break;
	case DEBUG_DIR:
		array_add(&options->paths.debug_directories,
			  existing("--debug-dir", argument, S_IFDIR));
		break;
	case SOURCE_DIR:
		array_add(&options->paths.source_directories,
			  existing("--source-dir", argument, S_IFDIR));
		break;
	case DEBUGINFOD:
		options->paths.debuginfod = true;
		break;
	default:
		return option == DEVICE_EXE &&
		       epiphany_option_apply(&options->epiphany, option, argument);
	}
	return true;
}

const struct option *options_named(const char *word)
{
	for (const struct option *option = known_options; option->name; option++)
		if (text_starts_with(word, "--") && text_equal(word + 2, option->name))
			return option;
	return NULL;
}

static void apply(int option, struct options *options, struct script *script)
{
	switch (option) {
	case 'p':
		array_add(&options->pids, usage_pid(optarg));
		break;
	case SQL:
		return set_task(options, &options->sql);
	case 'q':
		return set_task(options, &options->named_query);
	case 'f':
		return set_task(options, &options->sql_file);
	case EXTRACT:
		return set_task(options, &options->extract_to);
	case PARAM:
		if (error_report(error_wrap(script_add_parameter(script, optarg), "--param")))
			usage_hint();
		break;
	case 'i':
		options->interactive = true;
		break;
	case WATCH:
		options->watch = usage_seconds("--watch", optarg);
		break;
	case FORMAT:
		if (error_report(error_wrap(format_parse(optarg, &options->format), "--format")))
			usage_hint();
		break;
	case DOT:
		if (core_is_at(optarg) || saved_kind_at(optarg))
			usage_error("--dot will not replace %s, which is a core or a database",
				    optarg);
		options->dot = optarg;
		break;
	case HTML:
		if (error_report(report_set_path(&options->report, optarg)))
			usage_hint();
		break;
	case HTML_WITH:
		if (error_report(report_add_extras(&options->report, optarg)))
			usage_hint();
		break;
	case DATABASE:
		if (error_report(saved_check_destination(optarg)))
			usage_hint();
		options->database = optarg;
		break;
	case TABLES:
		if (error_report(table_choice_add(&options->tables, optarg)))
			usage_hint();
		break;
	case OMPD_LIBRARY:
		options->ompd_library = existing("--ompd-library", optarg, S_IFREG);
		break;
	case SCHEMA:
		schema_print(stdout);
		exit(EXIT_SUCCESS);
	case 'h':
		fputs(help, stdout);
		named_print(stdout);
		exit(EXIT_SUCCESS);
	case SHOW_VERSION:
		print_version();
	default:
		if (!options_apply_reading(options, option, optarg) &&
		    !job_option_apply(&options->job, option, optarg) &&
		    !gpu_option_apply(&options->gpu, option, optarg) &&
		    !epiphany_option_apply(&options->epiphany, option, optarg))
			usage_hint();
	}
}

static bool looks_like_sql(const char *argument)
{
	return strpbrk(argument, " \t\r\n") && access(argument, F_OK);
}

static bool has_processes(const struct options *options)
{
	return options->pids.count || job_is_named(&options->job);
}

bool options_are_live(const struct options *options)
{
	return has_processes(options) || options->epiphany.chip;
}

static void check_report(const struct options *options)
{
	const char *path = options->report.path;

	if (options->report.extras && !path)
		usage_error("--html-with is for --html");
	if (text_equal(path, "-") && options_have_query(options))
		usage_error("with --html -, standard output has no room for a query");
	if (path && (text_equal(path, options->dot) || text_equal(path, options->database)))
		usage_error("--html needs a file of its own, not %s", path);
}

static void check_repetition(const struct options *options, const struct script *script)
{
	if (options->interactive &&
	    (has_task(options) || options->watch || script->parameters.count))
		usage_error("-i goes without SQL, -q, -f, --param, --watch and --extract");
	if ((options->interactive || options->watch) && writes_files(options))
		usage_error("-i and --watch write no files");
}

struct options options_parse(int argc, char **argv, struct script *script)
{
	struct options options = { 0 };

	for (int option; (option = usage_next_option(argc, argv, "p:q:f:ih", known_options)) != -1;)
		apply(option, &options, script);
	if (optind < argc && looks_like_sql(argv[argc - 1]) &&
	    (argc - optind > 1 || has_processes(&options))) {
		optarg = argv[--argc];
		set_task(&options, &options.sql);
	}
	while (optind < argc)
		array_add(&options.inputs, argv[optind++]);
	if (options.inputs.count == 1 && !has_processes(&options) &&
	    looks_like_sql(options.inputs.items[0]))
		usage_error("there is no file '%s'; if that is SQL, put a core file before it",
			    options.inputs.items[0]);
	if (!options.inputs.count && !options_are_live(&options))
		usage_error("name a core file, or a process with --pid");
	if (gpu_options_given(&options.gpu) && !has_processes(&options))
		usage_error("the options for capturing GPUs are for --pid and --job");
	if (epiphany_capture_options_given(&options.epiphany) && !options_are_live(&options))
		usage_error("the options for capturing a chip are for --epiphany or --pid");
	if (options.epiphany.chip && (options.pids.count > 1 || job_is_named(&options.job)))
		usage_error("--epiphany goes with one --pid");
	if (options.extract_to && options_are_live(&options))
		usage_error("--extract takes a core file");
	if (options.tables.by_name && !options.database)
		usage_error("--tables is for --db");
	if (text_equal(options.dot, "-") && options_have_query(&options))
		usage_error("with --dot -, standard output has no room for a query");
	check_report(&options);
	check_repetition(&options, script);
	if (options.database)
		table_choice_complete(&options.tables);
	return options;
}
