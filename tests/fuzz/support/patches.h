/*
 * For what is too large to be an input. The input is instead a list of changes to a real core, at
 * the spots that matter.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/range.h"

struct spot {
	uint64_t offset, address; /* in the file, and in the target */
};

typedef ARRAY(struct spot) spot_list;

struct subject {
	struct buffer file;
	ARRAY(spot_list) groups; /* each is chosen as often, however large */
};

typedef ARRAY(struct subject) subject_list;

/* Takes over a group, unless it is empty. */
void subject_add_group(struct subject *subject, spot_list group);
void patches_add_seeds(size_t subjects);
/* Changes the subject that the input chooses, runs the queries on it, and restores it. */
void patches_answer(const subject_list *subjects, struct bytes input);
size_t patches_mutate(uint8_t *data, size_t size, size_t most, unsigned seed);
