/* Finds the OpenMP runtimes of a process, and reads them. */
#pragma once

#include "capture/openmp/model.h"

/* Lists the runtimes and learns their layouts. The process may be running. */
struct openmp *openmp_find(struct program *program);
/* Reads their state afresh, with at most `task_limit` tasks. With 0, it reads no task at all. */
void openmp_read(struct openmp *openmp, const struct device *host, size_t task_limit);
/* Works out the thread of each suspended task, which takes their stacks. */
void openmp_place_tasks(struct openmp *openmp);
void openmp_destroy(struct openmp *openmp);

/* Whether a library, or a program with a symbol table, holds a runtime. `file` may be NULL. */
bool openmp_is_in_file(const struct elf_file *file, bool is_program);
