/* Finds the word that a misspelt one was meant to be. */
#pragma once

#include "lib/base/alloc.h"

#define LONGEST_SPELT 64

/* Set `typed`, and offer every word that would have been right. */
struct spelling {
	const char *typed;
	size_t distance;
	char advice[2 * LONGEST_SPELT]; /* "; did you mean 'x'?", or empty if none is close */
};

void spelling_offer(struct spelling *spelling, const char *word);
/* The index of `typed` among the words, in any letter case; or -1, after offering them all. */
int spelling_choose(struct spelling *spelling, const char *const *words, size_t count);
