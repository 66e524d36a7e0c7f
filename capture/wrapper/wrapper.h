/*
 * pcap -- COMMAND. pcap starts a watcher in a session of its own, and then becomes the command. So
 * descriptors, signals, job control and the exit status need no passing on, and a launcher that
 * kills the command's process group leaves the watcher to finish its snapshot.
 */
#pragma once

#include "capture/options.h"

/* As timeout(1) has them. */
enum { EXIT_TIMEOUT = 124, EXIT_OWN_FAILURE, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

/* Returns an exit status only if the command could not be watched. */
int wrapper_run(const struct pcap_options *options);
