#include "lib/base/spelling.h"

#include <stdio.h>
#include <string.h>

/* Letters added, dropped, changed, or swapped with a neighbour. */
static size_t edits_between(const char *a, size_t rows, const char *b, size_t columns)
{
	uint8_t cost[LONGEST_SPELT + 1][LONGEST_SPELT + 1] = { 0 };

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			int least = (int)(i + j);

			if (i && j)
				least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					    cost[i - 1][j - 1] +
						    !!strncasecmp(a + i - 1, b + j - 1, 1));
			if (i > 1 && j > 1 && !strncasecmp(a + i - 1, b + j - 2, 1) &&
			    !strncasecmp(a + i - 2, b + j - 1, 1))
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)least;
		}
	}
	return cost[rows][columns];
}

void spelling_offer(struct spelling *spelling, const char *word)
{
	const char *typed = spelling->typed;
	size_t typed_size = strlen(typed), size = strlen(word), marks = strspn(typed, "-.");

	if (MAX(typed_size, size) > LONGEST_SPELT)
		return;

	size_t distance = edits_between(typed, typed_size, word, size),
	       letters = typed_size - marks;
	bool is_part = letters > 2 && strcasestr(word, typed + marks);

	if (!distance && !strcmp(typed, word))
		return;
	if ((distance > (letters + 1) / 3 && !is_part) ||
	    (*spelling->advice && distance >= spelling->distance))
		return;
	spelling->distance = distance;
	snprintf(spelling->advice, sizeof(spelling->advice), "; did you mean '%s'?", word);
}

int spelling_choose(struct spelling *spelling, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (words[i] && !strcasecmp(spelling->typed, words[i]))
			return (int)i;
		if (words[i])
			spelling_offer(spelling, words[i]);
	}
	return -1;
}
