/* Waits in the C library. The stack says which kind; glibc's structures say who holds it. */
#include "analyze/waits/waits.h"

#include "lib/base/text.h"

#include <linux/futex.h>

enum {
	MUTEX_OWNER = 8,
	MUTEX_CONTENDED = 2,
	STREAM_LOCK_OWNER = 8,
	RWLOCK_PHASE_WORD = 8,
	RWLOCK_WRITERS_WORD = 12,
	RWLOCK_WRITER = 24,
	RWLOCK_HIGHEST_PHASE = 3,
	BARRIER_ROUND_WORD = 4,
	/* A thread's record starts at its thread pointer on x86, and ends there on ARM. */
	THREAD_RECORD_SIZE = 2304,
	CONDITION_SIZE = 48,
};

static uint32_t read_int(const struct inquiry *inquiry, uint64_t address)
{
	return (uint32_t)program_read_number(inquiry->program, address, 4).value;
}

static bool is_in_glibc(const struct wait *wait)
{
	const struct loaded_module *module =
		program_module_at(wait->actor->program, wait->blockage.pc);

	return !module || !strstr(module->module.path, "musl");
}

/* The kernel clears a word in a thread's record when the thread ends. */
static struct actor *joined_thread(const struct inquiry *inquiry, const struct wait *wait)
{
	uint64_t word = round_down(wait->blockage.word, 16);
	bool starts_there = inquiry->program->arch->tls.blocks_below;

	for (uint64_t back = 0; back < THREAD_RECORD_SIZE; back += 16) {
		struct actor *actor =
			map_get(&inquiry->by_pointer, starts_there ? word - back : word + back);

		if (actor && actor != wait->actor)
			return actor;
	}
	return NULL;
}

/* A robust or priority mutex has its owner in the word itself. */
static struct actor *mutex_owner(const struct inquiry *inquiry, const struct wait *wait)
{
	uint32_t in_word = wait->blockage.value & FUTEX_TID_MASK;

	return map_get(&inquiry->by_tid,
		       wait->blockage.value & FUTEX_WAITERS && in_word > MUTEX_CONTENDED
			       ? in_word
			       : read_int(inquiry, wait->blockage.word + MUTEX_OWNER));
}

static void describe_rwlock(const struct inquiry *inquiry, struct wait *wait)
{
	uint64_t word = wait->blockage.word;

	if (inquiry->program->device->encoding.word_size != 8)
		return;
	/* It has three words to sleep on. The first counts readers, and so is larger. */
	wait->address = word % 8				       ? word - RWLOCK_WRITERS_WORD
			: wait->blockage.value <= RWLOCK_HIGHEST_PHASE ? word - RWLOCK_PHASE_WORD
								       : word;
	wait->owner = map_get(&inquiry->by_tid, read_int(inquiry, wait->address + RWLOCK_WRITER));
}

/* Where the word lies in it differs between releases, but the waiter keeps its address. */
static uint64_t condition_address(const struct wait *wait)
{
	uint64_t word = wait->blockage.word, found = 0;

	for (const struct frame *frame = wait->excursion.first; frame != wait->excursion.end;
	     frame++) {
		for (uint64_t number = 0; number < wait->actor->program->arch->frame_registers;
		     number++) {
			struct maybe value = frame_register(frame, number);

			if (value.known && word - value.value < CONDITION_SIZE &&
			    word - value.value >= CONDITION_SIZE - 16 &&
			    (!found || value.value < found))
				found = value.value;
		}
	}
	return found;
}

static enum wait_kind kind_by_name(const struct wait *wait)
{
	/* A wait for a condition ends by taking a mutex, so that comes first. */
	static const struct {
		const char *part;
		enum wait_kind kind;
	} names[] = {
		{ "pthread_mutex_", WAIT_MUTEX },
		{ "lll_lock_wait", WAIT_MUTEX },
		{ "mtx_lock", WAIT_MUTEX },
		{ "pthread_rwlock_", WAIT_RWLOCK },
		{ "pthread_cond_", WAIT_CONDITION },
		{ "cnd_", WAIT_CONDITION },
		{ "sem_wait", WAIT_SEMAPHORE },
		{ "sem_timedwait", WAIT_SEMAPHORE },
		{ "sem_clockwait", WAIT_SEMAPHORE },
		{ "pthread_join", WAIT_JOIN },
		{ "join_np", WAIT_JOIN },
		{ "pthread_clockjoin", WAIT_JOIN },
		{ "thrd_join", WAIT_JOIN },
		{ "pthread_barrier_wait", WAIT_BARRIER },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (wait_passes_through(wait, names[i].part))
			return names[i].kind;
	return WAIT_NONE;
}

/* A jump to the library, and another inside it, leave a stripped one no name at all. */
static enum wait_kind kind_by_contents(const struct inquiry *inquiry, const struct wait *wait)
{
	const struct actor *joined = joined_thread(inquiry, wait);

	if (joined && wait->blockage.value == joined->thread->inner_tid)
		return WAIT_JOIN;
	return wait->blockage.value & FUTEX_WAITERS && mutex_owner(inquiry, wait) &&
			       mutex_owner(inquiry, wait)->thread->inner_tid ==
				       read_int(inquiry, wait->blockage.word + MUTEX_OWNER)
		       ? WAIT_MUTEX
		       : WAIT_NONE;
}

static void describe(const struct inquiry *inquiry, struct wait *wait)
{
	uint64_t word = wait->blockage.word;

	wait->address = word;
	if (wait->kind == WAIT_MUTEX &&
	    (wait_passes_through(wait, "mutex") || wait_passes_through(wait, "mtx_") ||
	     wait->blockage.value & FUTEX_WAITERS)) {
		wait->owner = mutex_owner(inquiry, wait);
	} else if (wait->kind ==
		   WAIT_MUTEX) { /* one of the library's own; a stream's has an owner */
		uint64_t owner =
			program_read_word(inquiry->program, word + STREAM_LOCK_OWNER).value;

		wait->owner = owner ? map_get(&inquiry->by_pointer, owner) : NULL;
	} else if (wait->kind == WAIT_RWLOCK) {
		wait->address = 0;
		describe_rwlock(inquiry, wait);
	} else if (wait->kind == WAIT_CONDITION) {
		wait->address = condition_address(wait);
	} else if (wait->kind == WAIT_BARRIER) {
		wait->address = word - BARRIER_ROUND_WORD;
	} else if (wait->kind == WAIT_JOIN) {
		wait->address = 0;
		wait->owner = joined_thread(inquiry, wait);
	}
}

/* Without the number of its system call, only the stack says that a thread sleeps on a futex. */
static bool may_sleep_on_futex(const struct wait *wait)
{
	const struct arch *arch = wait->actor->program->arch;

	return wait->blockage.syscall ? wait->blockage.word != 0
				      : arch && !arch->syscall_number_name &&
						(wait_passes_through(wait, "futex_") ||
						 wait_passes_through(wait, "lll_lock_wait"));
}

void classify_pthread(const struct inquiry *inquiry, struct wait *wait)
{
	if (wait->blockage.spinning && wait_passes_through(wait, "pthread_spin_lock")) {
		wait->kind = WAIT_SPINLOCK;
		wait->address = wait->blockage.word;
	}
	if (!may_sleep_on_futex(wait))
		return;
	wait->kind = kind_by_name(wait);
	if (!wait->blockage.word || !is_in_glibc(wait))
		return;
	wait->kind = wait->kind ?: kind_by_contents(inquiry, wait);
	describe(inquiry, wait);
}
