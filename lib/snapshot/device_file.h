/*
 * Our own dump format, DUMP_DEVICES, for devices whose vendor has none. A file is a series of parts
 * that stand alone, so one device is saved before the next is read. See docs/file-format.md.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

/*
 * Writes one part at `*size`, and advances that if all went well. The part holds the snapshot's
 * problems and `device`, which may be NULL. What only CUDA has, such as a lane's own
 * state or a kernel's parameters, is not kept.
 */
struct error *device_file_append(int fd, uint64_t *size, const struct snapshot *snapshot,
				 const struct device *device);

/* Adds all the devices and problems that are readable, even if it fails. */
struct error *device_file_read(struct snapshot *snapshot, const struct dump *dump);
