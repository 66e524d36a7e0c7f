#include "lib/base/map.h"
#include "lib/debuginfo/arch.h"

#include <pthread.h>
#include <seccomp.h>

/* libseccomp has every architecture's table; the kernel's headers have only this machine's. */
const char *arch_syscall_name(const struct arch *arch, uint64_t number)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct map names;
	uint64_t key = (uint64_t)arch->syscall_table << 32 | number;

	if (!arch->syscall_table || number > INT32_MAX)
		return NULL;
	pthread_mutex_lock(&lock);

	char *name = map_get(&names, key);

	if (!name && (name = seccomp_syscall_resolve_num_arch(arch->syscall_table, (int)number)))
		map_put(&names, key, name);
	pthread_mutex_unlock(&lock);
	return name;
}
