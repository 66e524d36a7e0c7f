/* Reads lines from a terminal, with editing, history and completion. */
#pragma once

#include "analyze/vocabulary.h"

struct editor;

/* Adds every word that may stand at the end of `before`, the line up to the word being typed. */
typedef void completer(void *context, const char *before, const char *line, struct words *out);

struct editor *editor_open(completer *complete, void *context);
void editor_close(struct editor *editor);

enum reading { READ_LINE, READ_CANCELLED, READ_END };

/* The line lasts until the next is read. */
enum reading editor_read(struct editor *editor, const char *prompt, const char **line);
void editor_remember(struct editor *editor, const char *entry);
