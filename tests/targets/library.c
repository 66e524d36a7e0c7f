/* Built twice: as a library, and with -DUSER as the program that links one copy and loads another.
 */
#include "common.h"

#include <dlfcn.h>

extern int copied_into_program;
void set_own(int value);

#ifndef USER

int copied_into_program = 1;
extern int other_name __attribute__((alias("copied_into_program")));
static __thread int library_own = 5;

void set_own(int value)
{
	library_own += value + copied_into_program;
}

#else

static void *rest(void *setter)
{
	if (setter)
		((void (*)(int))setter)(200);
	pause();
	return NULL;
}

int main(void)
{
	copied_into_program = 10;
	set_own(100);
	start_thread(rest, dlsym(dlopen("./loaded.so", RTLD_NOW), "set_own"));
	announce_when_asleep();
	pause();
}

#endif
