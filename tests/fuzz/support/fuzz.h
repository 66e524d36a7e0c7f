/* What every fuzzer shares. It runs in a folder of its own, which lasts from one run to the next.
 */
#pragma once

#include "lib/base/bytes.h"

/*
 * A fuzzer defines these. The first runs once in a new folder, and makes seeds and other files from
 * our own programs and writers. The second, which is optional, runs at every start.
 */
void fuzz_make_seeds(void);
void fuzz_start(void);
void fuzz_one(struct bytes input);

/* A fuzzer may define the first, which libFuzzer then calls in place of the second. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

void fuzz_add_seed(struct bytes seed);
/* Must succeed. pcap, panalyze and snapshot-of are on its PATH, and $SOURCE names the project. */
void fuzz_shell(const char *format, ...) PRINTF_LIKE(1);
/* A path to a file in memory with these contents, until the next call. */
const char *fuzz_file(struct bytes contents);
/* From now on, a path that an input names is opened only in our folder, or if it is a library's. */
void fuzz_confine_files(void);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) void fuzz_fail(const char *condition, const char *file, int line);
