#include "analyze/source_lines.h"

#include "analyze/strands.h"
#include "lib/base/text.h"

#include <inttypes.h>

#define MOST_CONTEXT 50
#define LONGEST_LINE 200
#define TAB_STOP 4

/* Ranks share an image, and so read each file once. */
static const struct source_text *source_of(struct world *world, struct program *program,
					   const struct call *call)
{
	uint64_t key = hash_text((uintptr_t)call->module->image, call->place->file);
	struct source_text *source = map_get(&world->sources, key);

	if (!source) {
		source = arena_alloc(&world->arena, sizeof(*source));
		*source = source_find(program, call->module, call->places->unit, call->place->file);
		map_put(&world->sources, key, source);
	}
	return source;
}

const struct source_text *actor_source(struct world *world, struct actor *actor, const char *file)
{
	array_each(lane, &actor->thread->lanes)
		array_each(call, &lane_strand(world, actor, lane)->calls)
			if (text_equal(call->place->file, file))
				return source_of(world, actor->program, call);
	return NULL;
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

void source_excerpt(struct buffer *out, const struct source_text *source, uint64_t line,
		    uint64_t context)
{
	AUTO_ARRAY ARRAY(char *) lines = { 0 };
	uint64_t first = line - MIN(MIN(context, MOST_CONTEXT), line - 1);
	uint64_t last = line + MIN(context, MOST_CONTEXT);
	struct bytes rest = text_without_mark(source->text);
	size_t indent = SIZE_MAX;

	for (uint64_t number = 1; rest.size && number <= last; number++) {
		struct bytes text = text_take_line(&rest);

		if (number >= first)
			array_add(&lines, without_tabs(text));
	}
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
	if (out->size && source->doubtful)
		buffer_add_text(out, "\n(from a copy, which may differ from what was compiled)");
}
