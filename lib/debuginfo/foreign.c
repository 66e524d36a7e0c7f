#include "lib/debuginfo/foreign.h"

#include "lib/debuginfo/arch.h"
#include "lib/snapshot/rank.h"

/* Linux allows a program three quarters of 8 MiB for its arguments and environment. */
#define START_UP_LIMIT (8 * MIB)
#define FIRST_SEARCH (16 * KIB)

static void find_syscall(const struct device *host, struct thread *thread)
{
	const struct arch *arch = arch_of(host);
	unsigned bits = arch->word_size * 8U;
	struct maybe number = thread_named_register(host, thread, arch->syscall_number_name);
	int64_t result = sign_extend(thread_numbered_register(host, thread, 0).value, bits);

	if (!number.known || sign_extend(number.value, bits) < 0 ||
	    !syscall_was_waiting(arch_syscall_name(arch, number.value), result))
		return;
	thread->syscall = number;
	thread->syscall_name = arch_syscall_name(arch, number.value);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		thread->syscall_arguments[i] =
			thread_numbered_register(host, thread, arch->syscall_arguments[i]);
}

/* The kernel lays out the entries' addresses, a null, the auxiliary vector, and later the text. */
static bool find_environment(struct snapshot *snapshot, struct range stack)
{
	struct encoding encoding = snapshot_host(snapshot)->encoding;
	size_t word = encoding.word_size, size = to_size(range_size(stack));
	AUTO_FREE uint8_t *bytes = must_alloc(size + 1, 1);

	if (memory_read(&snapshot_host_space(snapshot)->memory, stack.start, bytes, size) < size)
		return false;

	const uint8_t *vector = memmem(bytes, size, snapshot->auxv.data, snapshot->auxv.size);

	if (!vector || (size_t)(vector - bytes) < 2 * word)
		return false;

	const uint8_t *end = vector - word, *first = end;

	while (first >= bytes + word && bytes_to_number(first - word, word, encoding.big_endian))
		first -= word;
	if (first < bytes + word)
		return false;

	const char *kept = arena_copy(&snapshot->arena, bytes, size);

	for (; first < end; first += word) {
		uint64_t entry = bytes_to_number(first, word, encoding.big_endian);

		/* setenv may have replaced an entry with one in the heap. */
		if (range_has(stack, entry) && kept[entry - stack.start])
			array_add(&snapshot->environment, kept + (entry - stack.start));
	}
	return true;
}

void foreign_core_complete(struct snapshot *snapshot)
{
	struct device *host = snapshot_host(snapshot);
	uint64_t top = snapshot_auxv_entry(snapshot, AT_EXECFN).value;
	const struct mapping *stack = range_find(&snapshot_host_space(snapshot)->mappings, top);

	if (arch_of(host) && arch_of(host)->syscall_number_name)
		array_each(thread, &host->threads)
			find_syscall(host, thread);
	for (uint64_t reach = FIRST_SEARCH; top && stack && reach <= START_UP_LIMIT; reach *= 8)
		if (find_environment(snapshot,
				     range_overlap(stack->range,
						   (struct range){ top - MIN(top, reach), top })))
			break;

	struct job_place place = rank_find(&snapshot->environment, NULL);

	snapshot->rank = place.rank;
	snapshot->job_size = place.size;
}
