/* pcap's command line. */
#pragma once

#include "capture/job/options.h"
#include "capture/request.h"
#include "capture/series.h"

struct pcap_options {
	struct capture_request request;
	const char *pattern; /* of the file's name; see output.h */
	char **command;	     /* to run and watch; or NULL */
	uint64_t timeout;    /* of that, in nanoseconds; or 0 */
	struct job_options job;
	struct series series;
	bool resume, resume_all;
};

/* Ends the program on wrong usage, --help and --version. */
struct pcap_options pcap_options_parse(int argc, char **argv);
