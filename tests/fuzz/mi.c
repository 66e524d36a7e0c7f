/*
 * A whole capture through a gdb-oneapi whose answers are the input: MI, registers as text, and a
 * kernel with its .ze_info. Each line is a command and then its answer, or else a notice. What
 * follows the first NUL is the GPU's memory, which repeats every 64 KiB.
 */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/parts.h"

#include "capture/gpu/tool.h"
#include "capture/intel/routes.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEMORY_PERIOD (64 * KIB)
#define MOST_COMMANDS 200

struct error *start_nothing(struct tool *tool,
			    const struct tool_command *command) __asm__("__wrap_tool_start");
struct error *answer_from_input(struct tool *tool, const char *text) __asm__("__wrap_tool_send");

static struct bytes lines, memory;
static int commands;

struct error *start_nothing(struct tool *tool, const struct tool_command *command)
{
	*tool = (struct tool){ command->program, .input = -1, .output = -1, .complaints = -1,
			       .reports = -1 };
	return NULL;
}

static bool answer_read(struct buffer *out, const char *command)
{
	uint64_t address, size;

	if (sscanf(command, "-data-read-memory-bytes --thread %*u %" SCNx64 " %" SCNu64, &address,
		   &size) != 2 ||
	    address % MEMORY_PERIOD + size > memory.size)
		return false;

	AUTO_FREE char *hex =
		bytes_to_hex((struct bytes){ memory.data + address % MEMORY_PERIOD, size });

	buffer_format(out, "^done,memory=[{contents=\"%s\"}]\n", hex);
	return true;
}

static bool answer_from_lines(struct buffer *out, const char *command)
{
	size_t length = strcspn(command, " \n");

	for (struct bytes rest = lines; rest.size;) {
		struct bytes line = text_take_line(&rest);

		if (line.size > length && !memcmp(line.data, command, length)) {
			buffer_add(out, line.data + length, line.size - length);
			buffer_add_text(out, "\n");
			return true;
		}
	}
	return false;
}

struct error *answer_from_input(struct tool *tool, const char *text)
{
	const char *command = strchr(text, '-');
	struct buffer *out = &tool->received;

	if (++commands > MOST_COMMANDS)
		return error_new("enough");
	for (struct bytes rest = lines; text_starts_with(command, "-target-attach") && rest.size;) {
		struct bytes line = text_take_line(&rest);

		if (line.size && *line.data != '-') {
			buffer_add(out, line.data, line.size);
			buffer_add_text(out, "\n");
		}
	}
	buffer_add(out, text, (size_t)(command - text));
	if (!answer_read(out, command) && !answer_from_lines(out, command))
		buffer_add_text(out, "^error\n");
	return NULL;
}

void fuzz_make_seeds(void)
{
	fuzz_shell("python3 -B $SOURCE/tests/fuzz/support/mi_seeds.py");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	size_t text = strnlen((const char *)data, size), tail = size - text;

	if (!text || seed % 3 == 0) {
		fuzz_mutate_a_part(data + text, tail, MIN(tail, 2 * KIB), seed / 3);
		return size;
	}
	memmove(data + most - tail, data + text, tail);
	text = LLVMFuzzerMutate(data, text, most - tail);
	memmove(data + text, data + most - tail, tail);
	return text + tail;
}

void fuzz_one(struct bytes input)
{
	AUTO_CLOSE devices = memfd_create("devices", MFD_CLOEXEC);
	AUTO_CLOSE problems = memfd_create("problems", MFD_CLOEXEC);
	struct cursor rest = { input };

	lines = cursor_take(&rest, strnlen((const char *)input.data, input.size));
	cursor_take(&rest, 1);
	memory = rest.overrun ? (struct bytes){ 0 } : rest.left;
	commands = 0;
	gdb_oneapi_route(&(struct work){ 1, false, NULL, "/dev/shm",
					 .deadline = clock_now() + 600 * SECOND, devices,
					 problems });
}
