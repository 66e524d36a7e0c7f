/* pcap's command line. */
#pragma once

#include "capture/request.h"

struct pcap_options {
	struct capture_request request;
	const char *pattern; /* of the file's name; see output.h */
	bool resume, resume_all;
};

/* Ends the program on wrong usage, --help and --version. */
struct pcap_options pcap_options_parse(int argc, char **argv);
