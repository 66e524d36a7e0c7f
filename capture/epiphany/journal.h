/* A file that says which cores pcap holds, for the next run if this one is killed. */
#pragma once

#include "capture/epiphany/chip.h"

struct journal {
	int fd;
	char *path;
};

/* Marks the cores that an earlier run left as `ours`, with `halted_at`. Close it in any case. */
struct error *journal_open(struct journal *journal, struct chip *chip);
struct error *journal_write(const struct journal *journal, const struct chip *chip);
/* Keeps the file only if it lists a core. */
void journal_close(struct journal *journal, const struct chip *chip);
