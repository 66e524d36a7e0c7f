/* A hash map from 64-bit keys to pointers. A zeroed map is empty. */
#pragma once

#include "lib/base/alloc.h"

struct map_slot {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
/* `free_value` may be NULL. */
void map_free(struct map *map, void (*free_value)(void *));

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);
uint64_t hash_number(uint64_t seed, uint64_t number);
uint64_t hash_text(uint64_t seed, const char *text); /* NULL is allowed */
