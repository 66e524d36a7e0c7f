#include "capture/wrapper/trap.h"

#include "lib/base/file.h"
#include "lib/base/map.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define TRAP_SIZE (sizeof(CPU_BREAKPOINT) - 1)

/* An exec changes it, and a fork does not. */
static uint64_t program_run(int directory)
{
	size_t size = 0;
	AUTO_FREE char *auxv = file_read(directory, "auxv", &size);

	return hash_bytes(0, auxv, size);
}

void trap_place(struct trap *trap, int directory, uint64_t address)
{
	AUTO_CLOSE memory = openat(directory, "mem", O_RDONLY | O_CLOEXEC);

	if (pread(memory, trap->code, TRAP_CONTEXT, (off_t)address) != TRAP_CONTEXT)
		return;
	trap->address = address;
	trap->run = program_run(directory);
	trap_arm(trap, directory, true);
}

void trap_arm(const struct trap *trap, int directory, bool armed)
{
	AUTO_CLOSE memory = trap->address ? openat(directory, "mem", O_RDWR | O_CLOEXEC) : -1;
	uint8_t code[TRAP_CONTEXT];

	if (memory >= 0 && program_run(directory) == trap->run &&
	    pread(memory, code, TRAP_CONTEXT, (off_t)trap->address) == TRAP_CONTEXT &&
	    !memcmp(code + TRAP_SIZE, trap->code + TRAP_SIZE, TRAP_CONTEXT - TRAP_SIZE))
		file_write_at(memory, armed ? (const uint8_t *)CPU_BREAKPOINT : trap->code,
			      TRAP_SIZE, trap->address);
}

bool trap_has_sprung(const struct trap *trap, pid_t tid, struct cpu_state *state)
{
	if (!trap->address || cpu_pc(state) != trap->address + CPU_PAST_BREAKPOINT)
		return false;
	cpu_set_pc(state, trap->address);
	return cpu_write(tid, state);
}
