#include "lib/base/map.h"

#include <string.h>

static uint64_t mix(uint64_t bits)
{
	bits = bits * UINT64_C(0x9e3779b97f4a7c15) + 1;
	return bits ^ bits >> 32;
}

/* The seed is mixed alone first, so that it can be a plain number too. */
uint64_t hash_number(uint64_t seed, uint64_t number)
{
	return mix(mix(seed) ^ number);
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)data + at, MIN(sizeof(word), size - at));
		seed = hash_number(seed, word);
	}
	return hash_number(seed, size);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text, text ? strlen(text) : 0);
}

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
	for (size_t at = (size_t)hash_number(0, key);; at++) {
		struct map_slot *slot = &map->slots[at & (map->capacity - 1)];

		if (!slot->value || slot->key == key)
			return slot;
	}
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? find_slot(map, key)->value : NULL;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(old.capacity * 2, 16);
	map->slots = must_alloc(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].value)
			*find_slot(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * 2 >= map->capacity)
		grow(map);

	struct map_slot *slot = find_slot(map, key);

	map->count += !slot->value;
	*slot = (struct map_slot){ key, value };
}

void map_free(struct map *map, void (*free_value)(void *))
{
	for (size_t i = 0; free_value && i < map->capacity; i++)
		if (map->slots[i].value)
			free_value(map->slots[i].value);
	free(map->slots);
	*map = (struct map){ 0 };
}
