/* The binary interface of OMPD, from the OpenMP standard, and our side of it. */
#pragma once

#include "capture/openmp/ompd.h"

enum { OMPD_OK = 0, OMPD_UNAVAILABLE = 1, OMPD_ERROR = 4, OMPD_INCOMPLETE = 11 };
enum { OMPD_ID_PTHREAD = 0, OMPD_ID_LWP = 1 };
enum ompd_scope { OMPD_PROCESS = 2, OMPD_THREAD, OMPD_REGION, OMPD_IMPLICIT_TASK, OMPD_TASK };

struct ompd_address {
	uint64_t segment, address;
};

struct ompd_frame {
	struct ompd_address address;
	int64_t flags;
};

/* Every handle is opaque, and every function returns a status. */
#define OMPD_FUNCTIONS(X)                                                                          \
	X(get_api_version, int64_t *)                                                              \
	X(get_version_string, const char **)                                                       \
	X(initialize, int64_t, const void *)                                                       \
	X(process_initialize, void *, void **)                                                     \
	X(rel_address_space_handle, void *)                                                        \
	X(get_omp_version, void *, int64_t *)                                                      \
	X(get_omp_version_string, void *, const char **)                                           \
	X(get_thread_handle, void *, uint64_t, uint64_t, const void *, void **)                    \
	X(get_thread_in_parallel, void *, int, void **)                                            \
	X(get_thread_id, void *, uint64_t, uint64_t, void *)                                       \
	X(rel_thread_handle, void *)                                                               \
	X(get_state, void *, int64_t *, uint64_t *)                                                \
	X(get_curr_parallel_handle, void *, void **)                                               \
	X(get_enclosing_parallel_handle, void *, void **)                                          \
	X(get_task_parallel_handle, void *, void **)                                               \
	X(rel_parallel_handle, void *)                                                             \
	X(get_curr_task_handle, void *, void **)                                                   \
	X(get_generating_task_handle, void *, void **)                                             \
	X(get_scheduling_task_handle, void *, void **)                                             \
	X(get_task_in_parallel, void *, int, void **)                                              \
	X(task_handle_compare, void *, void *, int *)                                              \
	X(rel_task_handle, void *)                                                                 \
	X(get_task_function, void *, struct ompd_address *)                                        \
	X(get_task_frame, void *, struct ompd_frame *, struct ompd_frame *)                        \
	X(enumerate_icvs, void *, uint64_t, uint64_t *, const char **, int *, int *)               \
	X(get_icv_from_scope, void *, int, uint64_t, int64_t *)                                    \
	X(get_icv_string_from_scope, void *, int, uint64_t, const char **)                         \
	X(get_tool_data, void *, int, int64_t *, struct ompd_address *)

struct ompd_library {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
	OMPD_FUNCTIONS(DECLARE)
#undef DECLARE
	int64_t api_version;
	const char *version_text;
};

/* What the library hands back to our callbacks. It may keep notes by its address, for good. */
struct ompd_target {
	struct omp_runtime *runtime;
	const struct device *host;
	const char *missing_symbol; /* the first that it asked for in vain */
	uint64_t reads_left;	    /* a library follows damaged lists for ever */
};
