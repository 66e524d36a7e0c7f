/* A stripped library gives its private variables away in the small functions that read them. */
#pragma once

#include "lib/debuginfo/program.h"

struct access {
	enum access_kind {
		ACCESS_GLOBAL,	     /* reads or writes at `number` */
		ACCESS_ADDRESS,	     /* takes the address `number` */
		ACCESS_THREAD_LOCAL, /* at `number` from the thread pointer */
		ACCESS_FIELD,	     /* at `number` from some pointer */
	} kind;
	uint64_t number;
};

typedef ARRAY(struct access) access_list;

/* What a function touches, in order, apart from the linker's tables. */
access_list getter_accesses(struct program *program, uint64_t function);
/* The first or last of one kind, up to its first return; 0 if there is none. */
uint64_t getter_first(struct program *program, uint64_t function, enum access_kind kind);
uint64_t getter_last(struct program *program, uint64_t function, enum access_kind kind);
