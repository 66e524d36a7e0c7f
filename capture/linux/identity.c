#include "capture/linux/identity.h"

#include "capture/linux/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uid_t id_of(const char *status, const char *name)
{
	return (uid_t)proc_number(status, name);
}

static uint64_t capabilities_of(const char *status)
{
	return strtoull(proc_field(status, "CapPrm") ?: "", NULL, 16);
}

static uint64_t own_capabilities(struct __user_cap_data_struct sets[2])
{
	syscall(SYS_capget, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3 },
		sets);
	return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

/* Of this thread alone. */
static void use_capabilities(uint64_t effective)
{
	struct __user_cap_data_struct sets[2] = { 0 };

	own_capabilities(sets);
	sets[0].effective = (uint32_t)effective;
	sets[1].effective = (uint32_t)(effective >> 32);
	syscall(SYS_capset, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3 },
		sets);
}

bool identity_is_lesser(const char *status)
{
	struct __user_cap_data_struct sets[2] = { 0 };

	return !geteuid() &&
	       (id_of(status, "Uid") || own_capabilities(sets) & ~capabilities_of(status));
}

/* On 32-bit ARM, the plain call takes ids of 16 bits. */
#ifndef SYS_setgroups32
#define SYS_setgroups32 SYS_setgroups
#endif

/* The C library's call would change every thread. */
static bool set_groups(size_t count, const gid_t *groups)
{
	return !syscall(SYS_setgroups32, count, groups);
}

static bool take_groups(const char *status)
{
	AUTO_ARRAY ARRAY(gid_t) groups = { 0 };

	for (char *next = (char *)proc_field(status, "Groups");
	     next && isdigit((unsigned char)*next); next += *next == ' ')
		array_add(&groups, (gid_t)strtoul(next, &next, 10));
	return set_groups(groups.count, groups.items);
}

bool identity_become(const char *status)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	uint32_t trace = 1U << CAP_SYS_PTRACE;
	struct __user_cap_data_struct rights[2] = { { trace, trace, trace } };

	if (geteuid() || !id_of(status, "Uid"))
		return true;
	return !prctl(PR_SET_KEEPCAPS, 1) && take_groups(status) && !setgid(id_of(status, "Gid")) &&
	       !setuid(id_of(status, "Uid")) && !syscall(SYS_capset, &header, rights) &&
	       !prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_PTRACE, 0, 0);
}

struct own_identity identity_borrow(const char *status)
{
	struct own_identity own = { identity_is_lesser(status) };
	struct __user_cap_data_struct sets[2] = { 0 };

	if (!own.set_aside)
		return own;
	own.capabilities = own_capabilities(sets);
	prctl(PR_GET_PDEATHSIG, &own.parent_death_signal);
	own.groups.count = (size_t)getgroups(0, NULL);
	own.groups.items = must_alloc(own.groups.count + 1, sizeof(gid_t));
	own.groups.count = (size_t)getgroups((int)own.groups.count, own.groups.items);
	take_groups(status);
	setfsgid(id_of(status, "Gid"));
	setfsuid(id_of(status, "Uid"));
	/* Another user's capabilities may hold only within a namespace of its own. */
	use_capabilities(id_of(status, "Uid") ? 0 : own.capabilities & capabilities_of(status));
	return own;
}

void identity_restore(struct own_identity *own)
{
	int cause = errno;

	if (own->set_aside) {
		setfsuid(geteuid());
		setfsgid(getegid());
		use_capabilities(own->capabilities);
		set_groups(own->groups.count, own->groups.items);
		prctl(PR_SET_PDEATHSIG, own->parent_death_signal); /* any change of ids clears it */
	}
	array_free(&own->groups);
	errno = cause;
}
