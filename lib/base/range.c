#include "lib/base/range.h"

#include "lib/base/bytes.h"

#include <ctype.h>
#include <inttypes.h>

void range_list_add(range_list *list, struct range range)
{
	struct range *last = array_last(list);

	if (range.start >= range.end)
		return;
	if (last && last->start <= range.start && range.start <= last->end)
		last->end = MAX(last->end, range.end);
	else
		array_push(list, range);
}

void range_list_merge(range_list *list, uint64_t unit)
{
	range_list merged = { 0 };

	array_sort(list, range_compare);
	array_each(range, list)
		range_list_add(&merged, (struct range){ round_down(range->start, unit),
							round_up(range->end, unit) });
	array_free(list);
	*list = merged;
}

uint64_t range_list_size(const range_list *list)
{
	uint64_t size = 0;

	array_each(range, list)
		size += range_size(*range);
	return size;
}

bool range_list_meets(const range_list *list, struct range range)
{
	return range_size(range) && list->count &&
	       range_size(range_overlap(list->items[range_scan_start(list, range.end - 1)], range));
}

void range_list_keep(range_list *list, const range_list *kept)
{
	range_list both = { 0 };

	array_each(range, list)
		for (size_t i = range_scan_start(kept, range->start);
		     i < kept->count && kept->items[i].start < range->end; i++)
			range_list_add(&both, range_overlap(*range, kept->items[i]));
	array_free(list);
	*list = both;
}

void range_list_remove(range_list *list, const range_list *removed)
{
	AUTO_ARRAY range_list between = { 0 };
	uint64_t from = 0;

	array_each(range, removed) {
		range_list_add(&between, (struct range){ from, range->start });
		from = range->end;
	}
	range_list_add(&between, (struct range){ from, UINT64_MAX });
	range_list_keep(list, &between);
}

char *range_list_text(range_list *list)
{
	struct buffer text = { 0 };

	range_list_merge(list, 1);
	array_each(run, list) {
		buffer_format(&text, "%s%" PRIu64, text.size ? "," : "", run->start);
		if (range_size(*run) > 1)
			buffer_format(&text, "-%" PRIu64, run->end - 1);
	}
	return buffer_text(&text);
}

static bool take_number(const char **text, uint64_t *ret)
{
	char *end;
	bool is_number = isdigit((unsigned char)**text);

	*ret = strtoull(*text, &end, 10);
	*text = end;
	return is_number && *ret < UINT64_MAX;
}

bool range_list_parse(const char *text, range_list *list)
{
	for (uint64_t first, last; *text; text += *text == ',') {
		if (!take_number(&text, &first))
			return false;
		last = first;
		if (*text == '-' && (text++, !take_number(&text, &last) || last < first))
			return false;
		range_list_add(list, (struct range){ first, last + 1 });
	}
	return true;
}

int address_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int range_compare(const void *a, const void *b)
{
	const struct range *left = a, *right = b;

	return COMPARE(left->start, right->start) ?: COMPARE(right->end, left->end);
}

static struct range *range_at(const void *items, size_t item_size, size_t index)
{
	return (struct range *)((const char *)items + index * item_size);
}

size_t range_count_up_to(const void *items, size_t count, size_t item_size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (range_at(items, item_size, middle)->start <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void *range_search(const void *items, size_t count, size_t item_size, uint64_t address)
{
	size_t before = range_count_up_to(items, count, item_size, address);
	struct range *found = before ? range_at(items, item_size, before - 1) : NULL;

	return found && address < found->end ? found : NULL;
}

static int compare_entries(const void *a, const void *b)
{
	const struct range_entry *left = a, *right = b;

	return range_compare(a, b) ?: COMPARE(right->value, left->value);
}

void range_index_finish(range_index *index)
{
	uint64_t reach = 0;

	array_sort(index, compare_entries);
	array_each(entry, index)
		entry->reach = reach = MAX(reach, entry->range.end);
}

const struct range_entry *range_index_find(const range_index *index, uint64_t address)
{
	size_t before =
		range_count_up_to(index->items, index->count, sizeof(*index->items), address);

	while (before-- && index->items[before].reach > address)
		if (address < index->items[before].range.end)
			return &index->items[before];
	return NULL;
}
