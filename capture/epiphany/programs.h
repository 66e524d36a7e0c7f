/* The ELF files of a chip's programs. Nothing on the chip names them, so they are told by content.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

/* Reads the file whole, and adds it to the space's images. */
struct error *programs_add(struct snapshot *snapshot, struct space *mesh, const char *path);

/* What the images load: their unchanging parts, and everything. As the cores see addresses. */
void programs_find_ranges(const struct space *mesh, range_list *code, range_list *all);

/* For each core of the device, the image that it runs; or NULL. To free. */
const struct kept_file **programs_match(const struct device *device);
/* Adds a problem for each image from `first` on that no core runs. */
void programs_report_unused(struct snapshot *snapshot, const struct device *device,
			    const struct kept_file *const *matches, size_t first);
