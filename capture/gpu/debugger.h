/* Commands and answers over MI, with a gdb that loads no code of the target's choosing. */
#pragma once

#include "capture/gpu/mi.h"
#include "capture/gpu/tool.h"

struct debugger {
	struct tool tool;
	uint64_t token;
	/* These three are about the last command. */
	struct arena arena;
	struct buffer said; /* its console and log text */
	bool refused;	    /* it failed with ^error, and the debugger can go on */
	bool running;	    /* by the last *running or *stopped */
	/* If set, sees each * + and = record. */
	void (*on_notice)(const struct mi_record *notice, void *context);
	void *context;
	const char *const *last_words; /* if set, lines that start so mean that it is stuck */
};

/* Adds the arguments that choose MI and make gdb safe. Finish it even if this fails. */
struct error *debugger_start(struct debugger *debugger, const struct tool_command *command);
/* An MI command. `results` may be NULL; what it gets lasts until the next command. */
struct error *debugger_ask(struct debugger *debugger, const struct mi_value **results,
			   const char *format, ...) PRINTF_LIKE(3);
/* A command as a user would type it. */
struct error *debugger_type(struct debugger *debugger, const char *format, ...) PRINTF_LIKE(2);
/* After a command that has left threads running. */
struct error *debugger_await_stop(struct debugger *debugger);
/* gdb detaches from all that it attached to. Fails as tool_finish does. */
struct error *debugger_finish(struct debugger *debugger);
