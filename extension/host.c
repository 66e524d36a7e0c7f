#include "extension/host.h"

#include "extension/jump.h"

#include <pthread.h>
#include <stddef.h>

/* The first to give sqlite3_deserialize to extensions. */
#define OLDEST_NUMBER 3039000
#define OLDEST_NAME "3.39"

const sqlite3_api_routines *host;

/* Weak, since guard.c steps into some. */
#define FORWARD(name, member)                                                                      \
	__asm__(".pushsection .text." #name ", \"ax\"\n.balign 4\n"                                \
		".weak " #name "\n.hidden " #name "\n.type " #name ", %%function\n" #name          \
		":\n" JUMP_THROUGH_HOST                                                            \
		".popsection" ::"i"(offsetof(sqlite3_api_routines, member)));

__attribute__((used)) static void define_forwarders(void)
{
#include "sqlite_api.inc"
}

char *host_adopt(const sqlite3_api_routines *api)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (api->libversion_number() < OLDEST_NUMBER)
		return api->mprintf("panalyze needs SQLite " OLDEST_NAME
				    " or later, and this is %s",
				    api->libversion());
	if (!api->deserialize || !api->create_module_v2)
		return api->mprintf("panalyze needs virtual tables and sqlite3_deserialize, and "
				    "this SQLite was built without one of them");
	pthread_mutex_lock(&lock);
	if (!host)
		host = api;
	pthread_mutex_unlock(&lock);
	return host == api
		       ? NULL
		       : api->mprintf("this file already serves another SQLite in this process; "
				      "load a copy of it from another folder");
}
