/* Whole reads and writes. Failures set errno. */
#pragma once

#include "lib/base/bytes.h"

#include <sys/types.h>

#define AUTO_CLOSE CLEANUP(close_pointee) int

void close_pointee(const int *fd);

/* Appends all that is left in `fd`. */
bool file_read_rest(int fd, struct buffer *out);
/* The file at a path relative to `directory`, as text to free; or NULL. `size` may be NULL. */
char *file_read(int directory, const char *path, size_t *size);
bool file_write_at(int fd, const void *data, size_t size, uint64_t offset);
/* Opens a regular file for reading. A device or pipe is never opened: that alone can act or block.
 */
int file_open_regular(const char *path, uint64_t *size);
/* Each input and each module may hold a descriptor. */
void file_raise_limit(void);
/* Whether a new descriptor shows that half of all are in use, so that it should not be kept. */
bool file_is_one_too_many(int fd);
/* The CRC-32 of the whole file. */
bool file_checksum(int fd, uint64_t *ret);
/* Leaves holes where the data has pages of zeros. */
bool file_write_sparse(int fd, const uint8_t *data, size_t size, uint64_t offset);
/* Makes the folder and those above it, even if others are doing so too. */
bool file_make_folders(const char *path, unsigned mode);
/* A private file that has no name. */
int file_open_scratch(const char *directory);
/* For large temporary files: /tmp often lives in memory. */
const char *scratch_directory(void);
/* `name` in the XDG folder that `variable` gives, or else in `usual` under home; to free, or NULL.
 */
char *user_path(const char *variable, const char *usual, const char *name);
