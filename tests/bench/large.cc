// With -DUNIT, a unit full of templates; without, a program whose threads sleep in copies of it.
#include "../targets/common.h"

#ifdef UNIT

#include <functional>
#include <map>
#include <regex>
#include <unordered_map>

extern "C" void enter_unit()
{
	std::map<std::string, std::vector<double>> table{ { "a1", { 1 } } };
	std::unordered_map<std::string, std::function<void()>> actions{ { "a1", [] { pause(); } } };

	std::for_each(table.begin(), table.end(), [&](const auto &entry) {
		if (std::regex_match(entry.first, std::regex("[a-z][0-9]+")))
			actions[entry.first]();
	});
}

#else

#include <thread>

#define ENTER(copy)                                                                                \
	void enter_##copy() __asm__("enter_unit." #copy);                                          \
	static std::thread thread_##copy(enter_##copy)

ENTER(0);
ENTER(7);
ENTER(14);
ENTER(21);

int main()
{
	announce_when_asleep();
	pause();
}

#endif
