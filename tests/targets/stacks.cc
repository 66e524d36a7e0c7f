// Threads that sleep in stacks of every kind. Each call of HERE() prints where it stands.
#include "common.h"

#include <csignal>
#include <thread>

#define HERE(name, call) (printf("%s,%d\n", name, __LINE__), call)
#define ALWAYS_INLINE inline __attribute__((always_inline))

volatile int never;

extern "C" NOINLINE void rest()
{
	while (!never)
		pause();
}

static ALWAYS_INLINE void inner()
{
	HERE("inner", rest());
	KEEP(1);
}

static ALWAYS_INLINE void middle()
{
	HERE("middle", inner());
	KEEP(2);
}

namespace physics
{
template <typename Cell> struct Grid {
	NOINLINE void relax(Cell)
	{
		HERE("physics::Grid<double>::relax", middle());
		KEEP(3);
	}
};
} // namespace physics

namespace
{
NOINLINE void hidden()
{
	HERE("(anonymous namespace)::hidden", physics::Grid<double>().relax(never));
	KEEP(4);
}
} // namespace

static void on_signal(int)
{
	rest();
	KEEP(5);
}

extern "C" NOINLINE void call_nowhere(void (*volatile function)())
{
	static char alternate[16 * PAGE];
	stack_t stack = { alternate, 0, sizeof(alternate) };

	sigaltstack(&stack, nullptr);
	function();
	KEEP(6);
}

extern "C" NOINLINE void recurse(int levels)
{
	if (levels > 1)
		recurse(levels - 1);
	else
		rest();
	KEEP(7);
}

int main(int argc, char **argv)
{
	struct sigaction action = {};

	action.sa_handler = on_signal;
	action.sa_flags = SA_ONSTACK;
	sigaction(SIGSEGV, &action, nullptr);
	std::thread(hidden).detach();
	std::thread(call_nowhere, nullptr).detach();
	std::thread([] {
		rest();
		KEEP(8);
	}).detach();
	announce_when_asleep();
	recurse(argc > 1 ? atoi(argv[1]) : 3);
	return never;
}
