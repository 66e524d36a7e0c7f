#include "analyze/source_lines.h"

#include "analyze/strands.h"
#include "lib/base/text.h"

#include <inttypes.h>

#define MOST_CONTEXT 50
#define LONGEST_LINE 200
#define TAB_STOP 4

static struct source_file no_file;

/* Ranks share an image, and so read each file once. */
static struct source_file *source_of(struct world *world, struct program *program,
				     const struct call *call)
{
	uint64_t key = hash_text((uintptr_t)call->module->image, call->place->file);
	struct source_file *file = map_get(&world->sources, key);

	if (file)
		return file;
	file = arena_alloc(&world->arena, sizeof(*file));
	file->source = source_find(program, call->module, call->places->unit, call->place->file);
	for (struct bytes rest = text_without_mark(file->source.text); rest.size;)
		array_push(&file->lines, text_take_line(&rest));
	arena_adopt(&world->arena, file->lines.items);
	map_put(&world->sources, key, file);
	return file;
}

static struct source_file *search_frames(struct world *world, struct actor *actor, const char *file)
{
	array_each(lane, &actor->thread->lanes)
		array_each(call, &lane_strand(world, actor, lane)->calls)
			if (text_equal(call->place->file, file))
				return source_of(world, actor->program, call);
	return &no_file;
}

const struct source_file *actor_source(struct world *world, struct actor *actor, const char *name)
{
	uint64_t key = hash_text((uintptr_t)actor, name);
	struct source_file *file =
		map_get(&world->sources, key) ?: search_frames(world, actor, name);

	map_put(&world->sources, key, file);
	return file == &no_file ? NULL : file;
}

static char *without_tabs(struct bytes line)
{
	struct buffer out = { 0 };

	while (line.size && strchr(" \t\r", line.data[line.size - 1]))
		line.size--;
	for (size_t i = 0; i < line.size; i++) {
		if (i >= LONGEST_LINE && (line.data[i] & 0xc0) != 0x80) {
			buffer_add_text(&out, "...");
			break;
		}
		if (line.data[i] == '\t')
			buffer_format(&out, "%*s", (int)(TAB_STOP - out.size % TAB_STOP), "");
		else
			buffer_add(&out, &line.data[i], 1);
	}
	return buffer_text(&out);
}

void source_excerpt(struct buffer *out, const struct source_file *file, uint64_t line,
		    uint64_t context)
{
	AUTO_ARRAY ARRAY(char *) lines = { 0 };
	uint64_t first = line - MIN(MIN(context, MOST_CONTEXT), line - 1);
	uint64_t last = line + MIN(context, MOST_CONTEXT);
	size_t indent = SIZE_MAX;

	for (uint64_t number = MAX(first, 1); number <= MIN(last, file->lines.count); number++)
		array_add(&lines, without_tabs(file->lines.items[number - 1]));
	array_each(text, &lines)
		indent = **text ? MIN(indent, strspn(*text, " ")) : indent;
	for (size_t i = 0; i < lines.count; i++) {
		const char *text = lines.items[i];

		if (line && line < first + lines.count)
			buffer_format(out, "%s%c %*" PRIu64 "%s%s", i ? "\n" : "",
				      first + i == line ? '>' : ' ',
				      snprintf(NULL, 0, "%" PRIu64, last), first + i,
				      *text ? "  " : "", *text ? text + indent : "");
		free(lines.items[i]);
	}
	if (out->size && file->source.doubtful)
		buffer_add_text(out, "\n(from a copy, which may differ from what was compiled)");
}
