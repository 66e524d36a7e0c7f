/* The Epiphany options that both commands take. */
#pragma once

#include "lib/base/range.h"

#include <getopt.h>

/* Or /dev/epiphany/mesh0. */
#define EPIPHANY_NODE "/dev/epiphany"

/* How much of a chip is read. Each holds what the one before it does. */
enum chip_extent { CHIP_REGISTERS, CHIP_CODE, CHIP_STACKS, CHIP_MEMORY };

struct epiphany_options {
	const char *chip; /* HOST:PORT or a node; NULL for the node that the process has open */
	const char *hdf;
	ARRAY(const char *) programs;
	range_list ranges; /* of shared DRAM, beyond what the programs use */
	bool disabled;
	uint64_t timeout; /* nanoseconds; 0 for the default */
};

enum { EPIPHANY = 768, NO_EPIPHANY, DEVICE_EXE, HDF, EPIPHANY_RANGE, EPIPHANY_TIMEOUT };

/* clang-format off */
#define EPIPHANY_LONG_OPTIONS                                                                      \
	{ "epiphany", required_argument, NULL, EPIPHANY },                                         \
	{ "no-epiphany", no_argument, NULL, NO_EPIPHANY },                                         \
	{ "device-exe", required_argument, NULL, DEVICE_EXE },                                     \
	{ "hdf", required_argument, NULL, HDF },                                                   \
	{ "epiphany-range", required_argument, NULL, EPIPHANY_RANGE },                             \
	{ "epiphany-timeout", required_argument, NULL, EPIPHANY_TIMEOUT }

#define EPIPHANY_HELP                                                                              \
	"An Epiphany chip is captured if it is named, or if the process has its node open:\n"       \
	"      --epiphany HOST:PORT|NODE  through e-server, or on the board itself\n"               \
	"      --no-epiphany          leave it alone\n"                                            \
	"      --device-exe FILE      a program that its cores run; may be repeated\n"             \
	"      --hdf FILE             the platform's description (default $EPIPHANY_HDF)\n"        \
	"      --epiphany-range ADDRESS,SIZE\n"                                                    \
	"                             more of the shared DRAM; may be repeated\n"                  \
	"      --epiphany-timeout SECONDS\n"                                                       \
	"                             how long e-server may stay silent (default 5)\n"
/* clang-format on */

/* False if the option is not one of these. Ends the program if the usage is wrong. */
bool epiphany_option_apply(struct epiphany_options *options, int option, const char *argument);
uint64_t epiphany_timeout(const struct epiphany_options *options);
/* Any that mean something only while capturing. */
bool epiphany_capture_options_given(const struct epiphany_options *options);
