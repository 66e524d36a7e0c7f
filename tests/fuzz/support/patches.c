#include "tests/fuzz/support/patches.h"

#include "lib/base/map.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/queries.h"

#define MOST_PATCHES 12

enum change { SET_1, SET_4, SET_8, ADD_1, ADD_8, COPY_1, COPY_8, POINT_AT, CHANGES };

/* An input is a byte that chooses the subject, and then these. */
struct __attribute__((packed)) patch {
	uint8_t group, change;
	uint32_t spot;
	uint64_t value;
};

void subject_add_group(struct subject *subject, spot_list group)
{
	if (group.count)
		array_push(&subject->groups, group);
}

void patches_add_seeds(size_t subjects)
{
	for (size_t i = 0; i < subjects; i++)
		fuzz_add_seed((struct bytes){ &(uint8_t){ (uint8_t)i }, 1 });
}

/* Half of the time it is a neighbour, which is likely to be of the same sort. */
static const struct spot *other_spot(const spot_list *group, const struct patch *patch)
{
	uint64_t index = patch->value & 1
				 ? patch->spot % group->count + (patch->value >> 1) % 64 - 32
				 : patch->value >> 1;

	return &group->items[index % group->count];
}

static uint64_t word_at(const struct subject *subject, uint64_t offset)
{
	return bytes_to_number(subject->file.data + offset, 8, false);
}

struct undo {
	uint64_t offset, word;
};

static struct undo apply(struct subject *subject, const struct patch *patch)
{
	static const uint8_t sizes[CHANGES] = { 1, 4, 8, 1, 8, 1, 8, 8 };
	const spot_list *group = &subject->groups.items[patch->group % subject->groups.count];
	const struct spot *spot = &group->items[patch->spot % group->count],
			  *other = other_spot(group, patch);
	enum change change = patch->change % CHANGES;
	/* Where a spot has an address, what lies there is aligned. */
	uint64_t unit = spot->address ? sizes[change] : 1;
	struct undo undo = { MIN(round_down(spot->offset, unit), subject->file.size - 8) };
	uint64_t value = patch->value;

	undo.word = word_at(subject, undo.offset);
	if (change == ADD_1 || change == ADD_8)
		value = undo.word + (uint64_t)sign_extend(value, 7);
	else if (change == COPY_1 || change == COPY_8)
		value = word_at(subject,
				MIN(round_down(other->offset, unit), subject->file.size - 8));
	else if (change == POINT_AT)
		value = round_down(other->address, 8);
	buffer_set_number(&subject->file, undo.offset, value, sizes[change]);
	return undo;
}

void patches_answer(const subject_list *subjects, struct bytes input)
{
	struct cursor cursor = { input };
	struct subject *subject = &subjects->items[cursor_number(&cursor, 1) % subjects->count];
	AUTO_ARRAY ARRAY(struct undo) undos = { 0 };

	while (cursor.left.size >= sizeof(struct patch))
		array_push(&undos, apply(subject, (const struct patch *)cursor_take(
							  &cursor, sizeof(struct patch))
							  .data));
	queries_answer((struct bytes){ subject->file.data, subject->file.size });
	for (size_t i = undos.count; i--;)
		buffer_set_number(&subject->file, undos.items[i].offset, undos.items[i].word, 8);
}

static uint64_t random_number(uint64_t *state)
{
	return *state = hash_number(*state, 1);
}

static struct patch random_patch(uint64_t *state)
{
	static const uint64_t edges[] = { 0, 1, 0x7fffffff, 0x80000000, INT64_MAX, UINT64_MAX };
	struct patch patch = { (uint8_t)(random_number(state) >> 32),
			       (uint8_t)(random_number(state) >> 32),
			       (uint32_t)(random_number(state) >> 32) };
	uint64_t way = random_number(state) >> 32;

	patch.value =
		way % 3 ? random_number(state) >> (way / 3 % 64) : edges[way / 3 % COUNT_OF(edges)];
	return patch;
}

size_t patches_mutate(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	struct patch *patches = (struct patch *)(data + 1);
	size_t count = size ? (size - 1) / sizeof(*patches) : 0;
	size_t room = MIN(MOST_PATCHES, most ? (most - 1) / sizeof(*patches) : 0);
	uint64_t state = seed, way = random_number(&state) >> 32;

	if (!room)
		return size;

	struct patch *chosen = &patches[way / 8 % MAX(count, 1)];

	if (!count || (way % 8 < 4 && count < room))
		patches[count++] = random_patch(&state);
	else if (way % 8 < 5)
		*chosen = random_patch(&state);
	else if (way % 8 < 6)
		*chosen = patches[--count];
	else
		LLVMFuzzerMutate((uint8_t *)chosen, sizeof(*chosen), sizeof(*chosen));
	return 1 + count * sizeof(*patches);
}
