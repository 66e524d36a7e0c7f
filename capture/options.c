#include "capture/options.h"

#include "capture/naming.h"
#include "lib/base/text.h"
#include "lib/base/usage.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_PATTERN "pcap.%p.core"
#define JOB_FOLDER "pcap.job"
#define CHIP_PATTERN "pcap.epiphany.%t.core"

static const char help[] =
	"Usage: pcap --pid PID [-o FILE] [OPTION]...\n"
	"       pcap [-o FILE] [--timeout SECONDS] [OPTION]... -- COMMAND...\n"
	"       pcap --job PID|--job-name NAME [-o DIR] [OPTION]...\n"
	"       pcap --epiphany HOST:PORT|NODE [--device-exe FILE]... [-o FILE | --resume]\n"
	"Take a snapshot of a running process, as a core file for panalyze and debuggers.\n"
	"Or run a command, and take one if it crashes or exits with a failure.\n"
	"\n"
	"  -p, --pid PID      the process\n"
	"  -o, --output FILE  where to write it (default " DEFAULT_PATTERN
	"); - is standard output.\n"
	"                     %p pid, %r MPI rank, %h host, %t time, %% a percent sign\n"
	"                     A name that ends in .zst or .xz is compressed\n"
	"      --stacks-only  registers, stacks and small globals; no bulk memory\n"
	"      --bundle       embed the program, its libraries and their debug info\n"
	"      --debug-dir DIR  more debug files for --bundle; may be repeated\n"
	"      --freeze       keep the process stopped for the whole copy\n"
	"      --every SECONDS  take a numbered series, until the target ends or Ctrl-C\n"
	"      --count N      or until there are N\n"
	"      --timeout SECONDS  take a snapshot of the command after this long, then end it\n"
	"  -h, --help         show this help\n"
	"      --version      show the version\n"
	"\n" JOB_HELP "  -o DIR                     a folder (default " JOB_FOLDER
	"), which all nodes may share;\n"
	"                             DIR.zst or DIR.xz compresses the files in it\n"
	"\n" GPU_HELP "\n" EPIPHANY_HELP
	"      --resume[=all]         release the cores that a killed pcap left halted; or all\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage. With a command: its own, or 124 after a\n"
	"timeout, 125 if pcap cannot watch it, 126 if it cannot be run, 127 if it is not found.\n";

static void check_job(struct pcap_options *options)
{
	if (options->request.pid || options->request.epiphany.chip)
		usage_error("a job goes without --pid and --epiphany");
	options->pattern = options->pattern ?: JOB_FOLDER;
	if (text_equal(options->pattern, "-") || strstr(options->pattern, "%r") ||
	    strstr(options->pattern, "%p"))
		usage_error("for a job, -o names a folder, and pcap names the files in it");
}

static void check_command(const struct pcap_options *options)
{
	if (options->request.pid || job_is_named(&options->job) || options->resume)
		usage_error("a command goes without --pid, --job and --resume");
	if (text_equal(options->pattern, "-"))
		usage_error("standard output is the command's; name a file with -o");
}

static void check_series(const struct pcap_options *options)
{
	if (options->series.count && !options->series.every)
		usage_error("--count goes with --every SECONDS");
	if (options->series.every && (options->resume || text_equal(options->pattern, "-")))
		usage_error("--every writes a file for each snapshot; name them with -o");
}

static void complete_options(struct pcap_options *options)
{
	struct capture_request *request = &options->request;
	AUTO_FREE char *checked = NULL;

	if (options->resume && (!request->epiphany.chip || request->pid || options->pattern))
		usage_error("--resume takes no snapshot; give it with --epiphany alone");
	check_series(options);
	if (options->timeout && !options->command)
		usage_error("--timeout goes with -- COMMAND");
	if (options->command)
		check_command(options);
	else if (job_is_named(&options->job))
		check_job(options);
	else if (!request->pid && !request->epiphany.chip)
		usage_error("name the process with --pid, a job with --job, or a command after --");
	options->pattern = options->pattern
				   ?: request->pid || options->command ? DEFAULT_PATTERN
								       : CHIP_PATTERN;
	if (!*options->pattern)
		usage_error("-o needs a file name");
	if (error_report(output_name(options->pattern, NULL, &checked)))
		usage_hint();
	request->chip_extent = request->stacks_only ? CHIP_STACKS : CHIP_MEMORY;
	request->codec = codec_for_name(options->pattern);
	if (request->codec && !request->codec->pack_block)
		usage_error("pcap compresses to .zst or .xz, which can be queried in place, but "
			    "not to %s",
			    request->codec->suffix);
}

static char **split_command_off(int *argc, char **argv)
{
	for (int i = 1; i + 1 < *argc; i++) {
		if (text_equal(argv[i], "--")) {
			*argc = i;
			return argv + i + 1;
		}
	}
	return NULL;
}

struct pcap_options pcap_options_parse(int argc, char **argv)
{
	enum {
		FREEZE = 256,
		STACKS_ONLY,
		BUNDLE,
		DEBUG_DIR,
		RESUME,
		EVERY,
		COUNT,
		TIMEOUT,
		SHOW_VERSION
	};
	static const struct option known_options[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "output", required_argument, NULL, 'o' },
		{ "freeze", no_argument, NULL, FREEZE },
		{ "stacks-only", no_argument, NULL, STACKS_ONLY },
		{ "bundle", no_argument, NULL, BUNDLE },
		{ "debug-dir", required_argument, NULL, DEBUG_DIR },
		{ "resume", optional_argument, NULL, RESUME },
		{ "every", required_argument, NULL, EVERY },
		{ "count", required_argument, NULL, COUNT },
		{ "timeout", required_argument, NULL, TIMEOUT },
		JOB_LONG_OPTIONS,
		GPU_LONG_OPTIONS,
		EPIPHANY_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, SHOW_VERSION },
		{ 0 },
	};
	static struct search_paths bundle_paths;
	struct pcap_options options = { .command = split_command_off(&argc, argv) };

	for (int option; (option = usage_next_option(argc, argv, "p:o:h", known_options)) != -1;) {
		switch (option) {
		case 'p':
			if (options.request.pid)
				usage_error("give --pid only once");
			options.request.pid = usage_pid(optarg);
			break;
		case 'o':
			options.pattern = optarg;
			break;
		case FREEZE:
			options.request.freeze = true;
			break;
		case STACKS_ONLY:
			options.request.stacks_only = true;
			break;
		case BUNDLE:
			options.request.bundle = &bundle_paths;
			break;
		case DEBUG_DIR:
			array_add(&bundle_paths.debug_directories, optarg);
			break;
		case RESUME:
			options.resume = true;
			options.resume_all = optarg;
			if (optarg && !text_equal(optarg, "all"))
				usage_error("--resume takes nothing, or =all");
			break;
		case EVERY:
			options.series.every = usage_seconds("--every", optarg);
			break;
		case COUNT:
			if (!text_to_int(optarg, &options.series.count) || !options.series.count)
				usage_error("--count takes a number from 1 up, not '%s'", optarg);
			break;
		case TIMEOUT:
			options.timeout = usage_seconds("--timeout", optarg);
			break;
		case 'h':
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		case SHOW_VERSION:
			print_version();
		default:
			if (!job_option_apply(&options.job, option, optarg) &&
			    !gpu_option_apply(&options.request.gpu, option, optarg) &&
			    !epiphany_option_apply(&options.request.epiphany, option, optarg))
				usage_hint();
		}
	}
	if (optind < argc)
		usage_error("unexpected argument '%s'; name the process with --pid, or put -- "
			    "before a command",
			    argv[optind]);
	if (bundle_paths.debug_directories.count && !options.request.bundle)
		usage_error("--debug-dir is for --bundle");
	complete_options(&options);
	return options;
}
