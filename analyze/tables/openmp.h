/* Cells that the OpenMP tables share. Each gives NULL for NULL. */
#pragma once

#include "analyze/openmp.h"
#include "analyze/table.h"

struct cell runtime_id(const struct part *part, const struct omp_runtime *runtime);
struct cell region_id(const struct part *part, const struct omp_region *region);
struct cell task_id(const struct part *part, const struct omp_task *task);
struct cell thread_id(const struct part *part, const struct omp_thread *thread);
/* A column of `tasks`. */
struct cell omp_task_cell(const struct part *part, const struct omp_task *task, int column);
