// Values of every kind, in a program that sleeps with all of them live.
#include "common.h"

#include <climits>
#include <cmath>
#include <immintrin.h>
#include <string>
#include <vector>

enum Colour { RED, GREEN = 5, BLUE = -1 };
enum class Phase : unsigned char { IDLE, BUSY = 200 };

struct Bits {
	unsigned low : 3;
	int negative : 5;
	unsigned long long wide : 40;
	bool flag : 1;
};

struct Node {
	int count;
	Node *next;
	Node &self;
};

struct Base {
	int id = 1;
};
struct Left : virtual Base {
	short left = 2;
};
struct Derived : Left {
	union {
		int whole = 0x01020304;
		unsigned char parts[4];
	};
	static int instances;
	NOINLINE void sleep_inside(const std::string &label);
};

struct Pair {
	long first;
	double second;
};

int Derived::instances = 9;
Bits bits = { 5, -7, 0xfedcba9876, true };
Colour colour = BLUE, unnamed_colour = Colour(3);
Phase phase = Phase::BUSY;
unsigned long long largest = ULLONG_MAX;
long long smallest = LLONG_MIN;
__int128 enormous = -(__int128(1) << 100);
double not_a_number = NAN, infinite = -INFINITY;
float tenth = 0.1F;
long double extended = 1.5L, beyond_double = 1e400L;
_Complex double wave = { 1.0, -2.0 };
int grid[2][3] = { { 1, 2, 3 }, { 4, 5, 6 } };
int large[100000];
char name[8] = "abc";
const char *greeting = "h\xc3\xa9llo \"you\"\n", *no_text, *bad_text = (const char *)8;
extern Node second;
Node first = { 1, &second, first }, second = { 2, &first, second };
std::string short_string = "short", long_string(5000, 'x'), with_nul("a\0b", 3);
std::vector<int> numbers = { 3, 1, 4 }, none;
std::vector<std::vector<std::string>> nested = { { "a", "b" }, {} };
std::vector<bool> truths = { true, false, true };
thread_local int per_thread = 11;
volatile int seed = 6;
volatile bool spinning;

namespace solver
{
int steps = 12;
}

extern "C" NOINLINE void rest()
{
	while (seed)
		pause();
}

void Derived::sleep_inside(const std::string &label)
{
	rest();
	KEEP(label.size() + (size_t)left);
}

static NOINLINE void with_locals(int forgotten)
{
	Derived derived;
	int length = seed / 2, varying[length];
	static int calls = 77;
	const int constant = 1234;

	for (int i = 0; i < length; i++)
		varying[i] = i * forgotten;
	{
		volatile int length = -1;

		derived.sleep_inside("label");
		KEEP(length);
	}
	KEEP(varying);
	KEEP(constant + calls++);
}

// At -O2 its argument survives only in the caller, as an entry value.
extern "C" NOINLINE void forgets(int argument)
{
	with_locals(argument + 1);
	KEEP(0);
}

__attribute__((target("avx"))) static NOINLINE void spin(double scalar, __m256d wide, Pair pair)
{
	for (spinning = true; seed;)
		__asm__ volatile("" : "+x"(scalar), "+x"(wide) : "r"(pair.first), "x"(pair.second));
}

__attribute__((target("avx"))) static void *spinner(void *unused)
{
	per_thread = 22;
	spin(seed / 8.0, _mm256_set_pd(4, 3, 2, seed), { seed * 100L, seed / 4.0 });
	return unused;
}

static void *announce_late(void *unused)
{
	usleep(100000);
	say_ready();
	rest();
	return unused;
}

int main()
{
	int kept = seed * 7;

	start_thread(spinner, nullptr);
	while (!spinning)
		usleep(1000);
	start_thread(announce_late, nullptr);
	forgets(kept);
	KEEP(kept);
}
